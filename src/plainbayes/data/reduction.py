"""Checking every row and adding up each group, by one set of queries for every engine."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import narwhals as nw
import numpy as np

from plainbayes.data.engines import Records, fetch, fetch_sums
from plainbayes.data.flaws import Flaw, error_for, find_flaws
from plainbayes.data.groups import Groups
from plainbayes.data.request import Options, Request, Totals
from plainbayes.data.rows import Rows
from plainbayes.data.sources import Source
from plainbayes.data.total_rows import LEFT_OUT, is_total
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array


def reduced(frame: Any, source: Source, request: Request, options: Options) -> Totals:
    """A clean table takes one pass. Only one with flaws takes more, to name or skip them."""
    rows = Rows(frame, source, request, options)
    table, read = frame.select(rows.cells), rows.read
    totals, is_clean = _add_up(table, rows, read)
    if not is_clean:
        read = rows.read_sound
        totals, _ = _add_up(table, rows, read)
        if flaws := find_flaws(frame, rows):
            totals = totals._replace(notes=(_excuse(flaws, source, rows, totals, options),))
    if not totals.labels:
        raise PlainBayesError("The table has no complete row of data. Check the file.")
    if request.spread:
        totals.sums.update(_spread(read(table), rows, request.spread))
    return totals


def _add_up(table: Any, rows: Rows, read: Callable[[Any], Any]) -> tuple[Totals, bool]:
    """The totals of `read(table)`, and whether all of its rows are sound."""
    request = rows.request
    summed = [*request.numbers, *request.tallies]
    copies = {} if rows.keys else {f"{role}_key": nw.col(role) for role in request.numbers}
    keys = [*rows.keys, *copies]

    def query(frame: Any) -> Any:
        # Not every engine can aggregate an expression, so each becomes a column first.
        tallies = {name: holds(nw.col).cast(nw.Float64) for name, holds in request.tallies.items()}
        flawed = ~rows.meets_checks() if request.numbers else nw.lit(False)
        frame = read(frame).with_columns(**tallies, **copies, flawed=flawed)
        parts = [nw.len().alias("rows"), *(nw.col(name).sum() for name in summed)]
        if isinstance(frame, nw.LazyFrame):
            return frame.group_by(keys).agg(*parts, nw.col("flawed").max())
        # For a block in memory, one answer for all its groups is cheaper.
        return (
            frame.group_by(keys).agg(parts).with_columns(flawed=nw.lit(int(frame["flawed"].any())))
        )

    found = fetch_sums(table, query, keys, request.ceiling)
    groups, (*columns, flawed) = _gathered(found, len(keys), len(summed) + 2)
    sums = dict(zip(["rows", *summed], map(groups.sum, columns), strict=True))
    # A NaN in a Parquet file can pass DuckDB's checks, but it shows in the sums.
    is_sound = not flawed.any() and bool(np.isfinite(columns).all())
    return Totals(groups.labels, sums), is_sound and groups.are_named


def _spread(frame: Any, rows: Rows, role: str) -> dict[str, Array]:
    """One pass finds each group's centre, and another the deviations from it."""
    keys = rows.keys
    frame = frame.select(*(nw.col(key).cast(_joinable(rows.dtypes[key])) for key in keys), role)
    centres = frame.group_by(keys).agg(centre=nw.col(role).mean())
    frame = frame.join(centres, on=keys).with_columns(gap=nw.col(role) - nw.col("centre"))
    frame = frame.with_columns(square=nw.col("gap") * nw.col("gap"))
    parts = [nw.len(), nw.col("centre").max(), nw.col("gap").sum(), nw.col("square").sum()]
    found = fetch(frame.group_by(keys).agg(parts))
    groups, columns = _gathered(found, len(keys), len(parts))
    return groups.spread(*columns)


def _joinable(dtype: Any) -> Any:
    return nw.String if dtype in (nw.Categorical, nw.Enum, nw.Object, nw.Unknown) else dtype


def _gathered(found: Records, keys: int, numbers: int) -> tuple[Groups, Array]:
    """The groups of the records that an engine gave, and their columns of numbers."""
    table = np.array([row[keys:] for row in found], float).reshape(-1, numbers)
    return Groups([row[:keys] for row in found]), table.T


def _excuse(flaws: list[Flaw], source: Source, rows: Rows, sound: Totals, options: Options) -> str:
    """The note that says why the flawed rows are left out. Without a reason, it raises."""
    first = flaws[0]
    if len(flaws) == 1 and not options.keep_totals and is_total(first, sound, rows.request):
        return f"{source.describe(first.example)} {LEFT_OUT}"
    if first.breach or not options.skip_missing:
        raise error_for(flaws, source, rows)
    return f"Skipped {first.rows:,} {'row' if first.rows == 1 else 'rows'} with a missing value."
