"""The data of an analysis: typed numbers, or a table that is reduced where it lives."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeGuard

from plainbayes.analyses.arguments import checked
from plainbayes.data.request import Data, Kind, Options, Request, is_number, option, simplified
from plainbayes.data.totals import ReadHeader, read_totals
from plainbayes.errors import PlainBayesError

# One number or several, which on the command line are text.
Typed = float | str | Iterable[float | str]


def is_table(data: Data | Typed) -> TypeGuard[Data]:
    """Whether this is a dataframe or a path, and not a number or several."""
    if isinstance(data, str):
        is_like_a_path = data == "-" or re.search(r"[./\\*?]", data) or os.path.exists(data)
        return bool(is_like_a_path) and not is_number(data)
    return isinstance(data, os.PathLike) or hasattr(type(data), "columns")


def as_several(data: object) -> Iterable[Any]:
    """Typed numbers, of which there may be just one. They are yet to be checked."""
    if isinstance(data, str | bytes | dict) or getattr(data, "shape", None) == ():
        return [data]
    return data if isinstance(data, Iterable) else [data]


def refuse_table_options(**options: object) -> None:
    """Raise if an option for a table came with typed numbers."""
    for name, value in options.items():
        if value is not None:
            raise PlainBayesError(f"{name!r} is an option for a file or a dataframe. Leave it out.")


def tally(
    data: Data | Typed, column: str | None, name: str, kind: Kind, reading: Options
) -> tuple[dict[int, int], tuple[str, ...]]:
    """How often each whole number is given, typed or in a column; and notes on the table."""
    if not is_table(data):
        refuse_table_options(column=column, **reading)
        return Counter(int(checked(x, name, kind)) for x in as_several(data)), ()

    def request(read_header: ReadHeader) -> Request:
        wanted = _only_column(read_header([])) if column is None else column
        return Request([], {"number": (wanted, kind)})

    totals = read_totals(data, request, **reading)
    pairs = zip(totals.labels, totals.sums["rows"].tolist(), strict=True)
    return {int(number): int(times) for (number,), times in pairs}, totals.notes


def named_columns(header: Sequence[str]) -> list[str]:
    """The names in a header that was found with no name to go by, and so may be a row of data."""
    names = [name for name in header if simplified(name)]
    if any(isinstance(name, str) and is_number(name) for name in names):
        raise PlainBayesError("The first row holds a number. Add a header that names each column.")
    return names


def _only_column(header: Sequence[str]) -> str:
    names = named_columns(header)
    if len(names) != 1:
        raise PlainBayesError(
            f"The columns are {', '.join(map(repr, names))}. "
            f"Say which holds the numbers, with {option('column', 'NAME')}."
        )
    return names[0]
