"""Checks on what is given to an analysis."""

from __future__ import annotations

import math
import re
from typing import SupportsFloat

from plainbayes.data.request import COUNT, Kind
from plainbayes.errors import PlainBayesError

POSITIVE = Kind("a finite number above 0", 1e-150, 1e150, False)
POSITIVE_COUNT = Kind("a whole number, 1 or more", 1, COUNT.most, True)
CHANCE = Kind("above 0 and at most 1", 1e-150, 1, False)
MASS = Kind("between 0 and 1, such as 0.9", 1e-6, 1 - 1e-9, False)


def checked(value: SupportsFloat | str, name: str, kind: Kind) -> float:
    """`value` as a number of this kind, an int if whole. It may be text, as on the command line."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not kind.least <= number <= kind.most or (kind.is_whole and not number.is_integer()):
        limit = f", and at most {kind.most:.4g}" if 1 < kind.most < number < math.inf else ""
        shown = repr(value) if isinstance(value, str) else value
        raise PlainBayesError(f"{name} must be {kind.meaning}{limit}, not {shown}.")
    return int(number) if kind.is_whole else number


def share(value: SupportsFloat | str, name: str, kind: Kind) -> float:
    """`checked`, where text may also be a percentage, such as "5%"."""
    if isinstance(value, str) and (match := re.fullmatch(r"\s*([-+]?[\d.]+)\s*%", value)):
        value = match[1] + "e-2"
    return checked(value, name, kind)


def if_given(value: SupportsFloat | str | None, name: str, kind: Kind) -> float | None:
    """`checked`, for an option that may be None."""
    return None if value is None else checked(value, name, kind)
