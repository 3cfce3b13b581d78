"""Numbers with only their sure digits, and labels that stay text."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Hashable
from numbers import Integral, Real
from typing import Protocol

# What a table holds: mostly numbers, but also labels, and None for a blank.
Cell = Hashable

_FIXED_POINT_RANGE = (1e-5, 1e15)
_HIDDEN_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_WIDTHLESS_CATEGORIES = ("Mn", "Me", "Cf")
_DIRECTION_OVERRIDES = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


class Printer(Protocol):
    """What IPython hands to `_repr_pretty_`."""

    def text(self, text: str, /) -> None: ...


def in_words(items: list[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b, c and 7 more"."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def printable(label: object) -> str:
    """A label on one line, with the characters that would steer a terminal spelled out."""
    text = str(label)
    if text.isprintable():
        return text
    return "".join(ascii(sign)[1:-1] if _steers(sign) else sign for sign in text)


def _steers(sign: str) -> bool:
    return unicodedata.category(sign) in _HIDDEN_CATEGORIES or sign in _DIRECTION_OVERRIDES


def width(text: str) -> int:
    """How many cells of a terminal the text takes."""
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(sign) in "WF" else 1
        for sign in text
        if unicodedata.category(sign) not in _WIDTHLESS_CATEGORIES
    )


def last_place(size: float, digits: int) -> int:
    """The power of ten of the last of `digits` significant digits of `size`."""
    return math.floor(math.log10(abs(size))) - digits + 1


def rounded(value: Cell, place: int | None = None, digits: int = 4) -> str:
    """`value` down to the digit worth 10^`place`, or else to `digits` significant digits."""
    if value is None:
        return ""
    if isinstance(value, bool | Integral) or not isinstance(value, Real):
        return printable(value)
    value = float(value)
    if not math.isfinite(value):
        return str(value)
    if place is None:
        if value.is_integer() and abs(value) < _FIXED_POINT_RANGE[1]:
            return str(int(value))
        place = min(last_place(value, digits), 0) if abs(value) < 1e9 else last_place(value, digits)
    # Rounding up could overflow, and the format below rounds such a number anyway.
    value = round(value, -place) + 0.0 if abs(value) < 1e308 else value
    size = max(abs(value), 10.0 ** (place + digits - 1))
    if _FIXED_POINT_RANGE[0] <= size < _FIXED_POINT_RANGE[1]:
        return f"{value:.{max(-place, 0)}f}"
    return f"{value:.{min(max(last_place(value, 1) - place, 0), 15)}e}" if value else "0"


def percent(share: float) -> str:
    """A chance as a sentence gives it: never a flat 0% or 100% for what is merely near them."""
    if share > 0.999:
        return "over 99.9%"
    if 1e-9 < share < 0.001:
        return f"about 1 in {round(1 / share, -last_place(1 / share, 2)):,.0f}"
    return "under 1 in a billion" if share < 0.001 else f"{share:.1%}"
