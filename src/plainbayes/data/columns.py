"""From any table to whole columns, for a model that needs every row."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias, Unpack

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike

from plainbayes.data.engines import fetch
from plainbayes.data.flaws import error_for, find_flaws
from plainbayes.data.groups import as_label, note_look_alikes
from plainbayes.data.notation import MISSING_NUMBER, NO, SPACES, YES
from plainbayes.data.request import (
    MEASUREMENT,
    OUTCOME,
    Data,
    Options,
    Request,
    Totals,
    as_text,
)
from plainbayes.data.rows import TEXTUAL, Rows
from plainbayes.data.scans import with_frame
from plainbayes.data.sources import Source
from plainbayes.data.total_rows import without_total
from plainbayes.data.totals import ReadHeader, opened
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.limits import MAX_ROWS_READ
from plainbayes.numerics import Array

Tabular: TypeAlias = "Data | dict[str, ArrayLike]"
# How a column is read. "flags" are yes or no, as 1 or 0, if that is all that the column holds.
Reading = Literal["numbers", "flags", "labels", "either"]
Readings = Mapping[str, Reading]

_ROWS_SAMPLED = 2000
_MOST_BANDS = 12
# A number in any notation, with any currency sign or unit mark.
_NUMBER = re.compile(r"[^\w<>]{0,3}\d[\d.,'’\s]*(e[-+]?\d+)?[^\w+]{0,2}")
_FLAGS = OUTCOME._replace(meaning="yes or no, true or false, 1 or 0 (or write a condition: y == 2)")


class Order(NamedTuple):
    """A column's `categories`, and whether they are ranked, and not only sorted."""

    categories: list[str]
    is_ranked: bool


class Columns(NamedTuple):
    """Columns of a table, each of floats or of text.

    Attributes
    ----------
    values
        By the names that were asked for.
    readings
        How each was read, which reads more rows of the same kind.
    orders
        Of those that are categorical.
    rows, size
        The place of each row in the table, from 0, and how many rows the table has.
    """

    values: dict[str, Array]
    readings: dict[str, Reading]
    orders: dict[str, Order]
    rows: Array
    size: int
    notes: tuple[str, ...] = ()

    def order_of(self, name: str) -> Order:
        return self.orders.get(name, Order([], False))

    def where(self, kept: Array) -> Columns:
        """Some of the rows."""
        values = {name: column[kept] for name, column in self.values.items()}
        return self._replace(values=values, rows=self.rows[kept])


def read_columns(
    data: Tabular, wanted: Readings | Callable[[ReadHeader], Readings], **options: Unpack[Options]
) -> Columns:
    """Check every row of a dataframe or file, and bring back the `wanted` columns.

    `wanted` may be a function that chooses them, as in `read_totals`.
    """
    with opened(_as_table(data), options) as (table, read_header):
        asked = wanted(read_header) if callable(wanted) else wanted
        first = Source(table, list(asked), options)
        readings, orders = with_frame(first, lambda frame, _: _settled(frame, first, asked))
        kinds = {"numbers": MEASUREMENT, "flags": _FLAGS}
        numbers = [(name, kinds[how]) for name, how in readings.items() if how in kinds]
        labels = [name for name, how in readings.items() if how == "labels"]
        request = Request(labels, {f"number{i}": each for i, each in enumerate(numbers)})
        source = Source(table, request.columns, options, request.labels)
        values, is_kept, notes = with_frame(source, lambda frame, _: _read(frame, source, request))
        rows = np.flatnonzero(is_kept)
        values = {name: values[name] for name in asked}
        columns = Columns(values, readings, orders, rows, len(is_kept), source.notes + notes)
        if not options.get("keep_totals"):
            columns = _without_total(columns, source, request)
    for name in labels:
        words = np.unique(columns.values[name]).tolist()
        remarks = [*note_look_alikes([(word,) for word in words])]
        if "NA" in words:
            remarks.append(f"'NA' in {name!r} is taken as a label. Leave a missing value empty.")
        columns = columns._replace(notes=(*columns.notes, *remarks))
    return columns


def _as_table(data: Tabular) -> Data:
    """A dict of columns as a dataframe, in which a lone value is repeated."""
    if not isinstance(data, dict):
        return data
    import pandas as pd

    try:
        return pd.DataFrame(data, index=None if any(map(np.ndim, data.values())) else [0])
    except ValueError as error:
        raise PlainBayesError(f"The columns do not make a table: {error}.") from None


def _settled(
    frame: nw.LazyFrame, source: Source, asked: Readings
) -> tuple[dict[str, Reading], dict[str, Order]]:
    """How to read each column, from its type or its first cells; and the orders of categories."""
    dtypes, readings, orders = frame.collect_schema(), dict(asked), dict[str, Order]()
    first = fetch(frame.select(source.cells).head(_ROWS_SAMPLED))
    for i, (name, cell) in enumerate(zip(asked, source.cells, strict=True)):
        dtype = dtypes[cell]
        words = [as_text(row[i]).strip(SPACES).lower() for row in first]
        words = [word for word in words if word not in MISSING_NUMBER]
        if dtype in (nw.Categorical, nw.Enum):
            orders[name] = _order_of(frame, cell)
        if asked[name] == "flags":
            is_flags = sum(word in {*YES, *NO, "0", "1"} or _is_number(word) for word in words)
            readings[name] = "flags" if 2 * is_flags > len(words) else "labels"
        elif asked[name] != "either":
            continue
        elif dtype in (nw.Categorical, nw.Enum):
            readings[name] = "labels"
        elif words and set(words) <= {"true", "false"}:
            readings[name] = "flags"
        elif dtype in TEXTUAL:
            readings[name] = "numbers" if _are_numbers(words, bool(source.sheets)) else "labels"
        else:
            readings[name] = "numbers" if dtype.is_numeric() else "labels"
    return readings, orders


def _is_number(word: str) -> bool:
    return _NUMBER.fullmatch(word) is not None


def _are_numbers(words: list[str], is_file: bool) -> bool:
    """Whether text is meant as numbers. A slip among them is then an error, and not a label."""
    others = [word for word in words if not _is_number(word)]
    is_few = len(set(words)) <= _MOST_BANDS
    if is_few and not is_file and all(map(str.isdigit, words)):
        return False  # A dataframe could have held them as numbers, so these are codes.
    are_bands = all(re.search(r"\d", word) and others.count(word) > 1 for word in set(others))
    return 2 * len(others) <= len(words) and not (others and is_few and are_bands)  # 0, 1, 2, 3+


def _order_of(frame: nw.LazyFrame, cell: str) -> Order:
    """A column's categories, where its library keeps them in an order that someone chose."""
    dtype = frame.collect_schema()[cell]
    if isinstance(dtype, nw.Enum):
        return Order(_labels(dtype.categories).tolist(), True)
    if not frame.implementation.is_pandas_like():
        return Order([], False)
    categories = frame.to_native()[cell].cat
    is_ranked = categories.ordered or not categories.categories.is_monotonic_increasing
    return Order(_labels(categories.categories.tolist()).tolist(), is_ranked)


def _read(
    frame: nw.LazyFrame, source: Source, request: Request
) -> tuple[dict[str, Array], Array, tuple[str, ...]]:
    """The valid rows by column, which those are, and a note on any that were skipped."""
    rows = Rows(frame, source, request)
    table = rows.read(frame.select(rows.cells)).with_columns(valid=rows.is_valid())
    found = fetch(table.select(*rows.keys, *request.numbers, "valid").head(MAX_ROWS_READ + 1))
    if len(found) > MAX_ROWS_READ:
        raise LimitError(
            f"There are more than {MAX_ROWS_READ:,} rows in {source.name}. Merge rows that are "
            "alike, and give their numbers as weights, or take a sample."
        )
    valid, notes = [row for row in found if row[-1]], []
    if len(valid) < len(found) and (flaws := find_flaws(frame, rows)):
        if flaws[0].breach or not source.options.get("skip_missing"):
            cells = zip(request.columns, flaws[0].example, strict=True)
            gaps = [name for name, text in cells if text.lower() in MISSING_NUMBER]
            where = f"There is a gap in {gaps[0]!r}. " if gaps and not flaws[0].breach else ""
            raise PlainBayesError(f"{where}{error_for(flaws, source, rows)}")
        count = flaws[0].rows
        notes.append(f"Skipped {count:,} {'row' if count == 1 else 'rows'} with a missing value.")
    if not valid:
        raise PlainBayesError("The table has no complete row of data. Check the file.")
    columns = zip(request.columns, zip(*valid, strict=True), strict=False)
    values = {
        name: _labels(column) if name in request.labels else np.array(column, float)
        for name, column in columns
    }
    return values, np.array([row[-1] for row in found], bool), tuple(notes)


def _labels(cells: Sequence[object]) -> Array:
    """Cells as text. Codes that were saved as 7.0 and 8.0 are 7 and 8, as in a dataframe."""
    distinct = list(dict.fromkeys(cells))
    words = [as_label(cell) for cell in distinct]
    if all(re.fullmatch(r"-?\d+\.0", word) for word in words):
        words = [word.removesuffix(".0") for word in words]
    word_of = dict(zip(distinct, words, strict=True))
    return np.array([word_of[cell] for cell in cells])


def _without_total(columns: Columns, source: Source, request: Request) -> Columns:
    """The search for a row of totals, with each row as a group of its own."""
    if not request.numbers:
        return columns
    count = len(columns.rows)
    sums = {role: columns.values[name] for role, (name, _) in request.numbers.items()}
    keys = [columns.values[name].tolist() for name in request.labels] or [[""] * count]
    sums |= {"rows": np.ones(count), "place": np.arange(count)}
    kept = without_total(Totals(list(zip(*keys, strict=True)), sums), source, request)
    return columns.where(kept.sums["place"])._replace(notes=columns.notes + kept.notes)
