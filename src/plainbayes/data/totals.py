"""The one path from any table to the totals of its groups."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np

from plainbayes.data.engines import Records, fetch, fetch_sums
from plainbayes.data.flaws import error_for, find_flaws
from plainbayes.data.request import Options, Request, Totals
from plainbayes.data.rows import Rows
from plainbayes.data.sheets import as_text
from plainbayes.data.sources import Source, opened
from plainbayes.data.total_rows import LEFT_OUT, is_total, without_total
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array


def read_totals(
    data: Any, request: Request | Callable[[list[str]], Request], **options: Any
) -> Totals:
    """Check every row of a dataframe or file, and total each group. See `Options`.

    `request` may be a function that chooses one, given the table's header.
    """
    settings = _as_options(options)
    with opened(data) as use:
        if not isinstance(request, Request):
            request = request(use([], settings, lambda source: source.header))
        return use(request.columns, settings, partial(_totals_of, request, settings))


def _as_options(options: dict[str, Any]) -> Options:
    for name in options.keys() - set(Options._fields):
        raise PlainBayesError(
            f"There is no option {name!r}. Those for reading are {', '.join(Options._fields)}."
        )
    return Options(**options)


def _totals_of(request: Request, options: Options, source: Source) -> Totals:
    """A clean table takes one pass. Only one with flaws takes more, to name or skip them."""
    rows = Rows(source, request, options)
    table, read = source.frame.select(rows.cells), rows.read
    totals, is_clean = _add_up(table, rows, read)
    if not is_clean:
        read = rows.read_sound
        totals, _ = _add_up(table, rows, read)
        totals = totals._replace(notes=_account_for_flaws(source, rows, totals, options))
    if not totals.labels:
        raise PlainBayesError("The table has no complete row of data. Check the file.")
    if request.spread:
        totals.sums.update(_spread(read(table), rows, request.spread))
    return totals if options.keep_totals else without_total(totals, source, request)


def _add_up(table: Any, rows: Rows, read: Callable[[Any], Any]) -> tuple[Totals, bool]:
    """The totals of `read(table)`, and whether all of its rows are sound."""
    request = rows.request
    summed = [*request.numbers, *request.tallies]
    copies = {} if rows.keys else {f"{role}_key": nw.col(role) for role in request.numbers}
    keys = [*rows.keys, *copies]

    def query(frame: Any) -> Any:
        # Not every engine can aggregate an expression, so each becomes a column first.
        columns = {name: holds(nw.col).cast(nw.Float64) for name, holds in request.tallies.items()}
        columns["flawed"] = ~rows.meets_checks() if request.numbers else nw.lit(False)
        parts = [*(nw.col(name).sum() for name in summed), nw.col("flawed").max()]
        groups = read(frame).with_columns(**columns, **copies).group_by(keys)
        sums = groups.agg(nw.len().alias("rows"), *parts)
        return sums.with_columns(nw.col("flawed").cast(nw.Int64))

    found = fetch_sums(table, query, keys, request.ceiling)
    labels, index, (*columns, flawed) = _labelled(found, len(keys), len(summed) + 2)
    sums = {
        name: np.bincount(index, column, len(labels))
        for name, column in zip(["rows", *summed], columns, strict=True)
    }
    # A NaN in a Parquet file can pass DuckDB's checks, but it shows in the sums.
    is_clean = all(map(all, labels)) and not flawed.any() and bool(np.isfinite(columns).all())
    return Totals(labels, sums), is_clean


def _spread(frame: Any, rows: Rows, role: str) -> dict[str, Array]:
    """Squares about each group's own mean, which keep their digits for 1.7e9 ± 1."""
    keys = rows.keys
    frame = frame.select(*(nw.col(key).cast(_joinable(rows.dtypes[key])) for key in keys), role)
    centres = frame.group_by(keys).agg(centre=nw.col(role).mean())
    frame = frame.join(centres, on=keys).with_columns(gap=nw.col(role) - nw.col("centre"))
    frame = frame.with_columns(square=nw.col("gap") * nw.col("gap"))
    parts = [nw.len(), nw.col("centre").max(), nw.col("gap").sum(), nw.col("square").sum()]
    found = fetch(frame.group_by(keys).agg(parts))
    _, index, (size, centre, gap, square) = _labelled(found, len(keys), len(parts))
    # Labels that differ only in spaces are one group here, and were two in the engine.
    origin = centre[np.unique(index, return_index=True)[1]]
    offset = centre - origin[index] + gap / size
    shift = np.bincount(index, size * offset) / np.bincount(index, size)
    squares = np.maximum(square - gap**2 / size, 0) + size * (offset - shift[index]) ** 2
    return {"mean": origin + shift, "squares": np.bincount(index, squares)}


def _joinable(dtype: Any) -> Any:
    return nw.String if dtype in (nw.Categorical, nw.Enum, nw.Object, nw.Unknown) else dtype


def _labelled(found: Records, keys: int, numbers: int) -> tuple[list[tuple[str, ...]], Any, Array]:
    """The sorted labels; the place among them of each group found; and its columns of numbers."""
    names = [tuple(as_text(cell).strip() for cell in row[:keys]) for row in found]
    order = {word: _natural(word) for word in {word for name in names for word in name}}
    labels = sorted(set(names), key=lambda name: [order[word] for word in name])
    place = {label: i for i, label in enumerate(labels)}
    table = np.array([row[keys:] for row in found], float).reshape(-1, numbers)
    return labels, np.array([place[name] for name in names], int), table.T


def _natural(word: str) -> tuple[str, str]:
    """The order in which "arm 2" comes before "arm 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), word.casefold()), word


def _account_for_flaws(
    source: Source, rows: Rows, sound: Totals, options: Options
) -> tuple[str, ...]:
    """Raise for the flawed rows, or give the notes that say why they are left out."""
    flaws = find_flaws(source, rows)
    if not flaws:
        return ()
    first = flaws[0]
    if len(flaws) == 1 and not options.keep_totals and is_total(first, sound, rows.request):
        return (f"{source.describe(first.example)} {LEFT_OUT}",)
    if first.breach or not options.skip_missing:
        raise error_for(flaws, source, rows)
    return (f"Skipped {first.rows:,} {'row' if first.rows == 1 else 'rows'} with a missing value.",)
