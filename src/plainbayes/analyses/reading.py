"""The data of an analysis: typed numbers, or a table that is reduced where it lives."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from plainbayes.analyses.arguments import checked
from plainbayes.data.request import Kind, Request, option, simplified
from plainbayes.data.totals import ReadHeader, read_totals
from plainbayes.errors import PlainBayesError

_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d\.?([eE][-+]?\d+)?\s*")


def is_table(data: Any) -> bool:
    """Whether this is a dataframe or a path, and not a number or several."""
    if isinstance(data, str):
        is_like_a_path = data == "-" or re.search(r"[./\\*?]", data) or os.path.exists(data)
        return bool(is_like_a_path) and not _NUMBER.fullmatch(data)
    return isinstance(data, os.PathLike) or hasattr(type(data), "columns")


def as_several(data: Any) -> Iterable[Any]:
    """Typed numbers, of which there may be just one."""
    is_several = isinstance(data, Iterable) and getattr(data, "shape", None) != ()
    return data if is_several and not isinstance(data, str | bytes | dict) else [data]


def refuse_table_options(**options: Any) -> None:
    """Raise if an option for a table came with typed numbers."""
    for name, value in options.items():
        if value is not None:
            raise PlainBayesError(f"{name!r} is an option for a file or a dataframe. Leave it out.")


def tally(
    data: Any, column: str | None, name: str, kind: Kind, reading: dict[str, Any]
) -> tuple[dict[int, int], tuple[str, ...]]:
    """How often each whole number is given, typed or in a column; and notes on the table."""
    if not is_table(data):
        refuse_table_options(column=column, **reading)
        return Counter(checked(number, name, kind) for number in as_several(data)), ()

    def request(read_header: ReadHeader) -> Request:
        wanted = _only_column(read_header([])) if column is None else column
        return Request([], {"number": (wanted, kind)})

    totals = read_totals(data, request, **reading)
    pairs = zip(totals.labels, totals.sums["rows"].tolist(), strict=True)
    return {int(number): int(times) for (number,), times in pairs}, totals.notes


def named_columns(header: list[str]) -> list[str]:
    """The names in a header that was found with no name to go by, and so may be a row of data."""
    names = [name for name in header if simplified(name)]
    if any(isinstance(name, str) and _NUMBER.fullmatch(name) for name in names):
        raise PlainBayesError("The first row holds a number. Add a header that names each column.")
    return names


def _only_column(header: list[str]) -> str:
    names = named_columns(header)
    if len(names) != 1:
        raise PlainBayesError(
            f"The columns are {', '.join(map(repr, names))}. "
            f"Say which holds the numbers, with {option('column', 'NAME')}."
        )
    return names[0]
