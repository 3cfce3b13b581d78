"""Checking every row and adding up each group, by one set of queries for every engine."""

from __future__ import annotations

import narwhals as nw
import numpy as np

from plainbayes.data.engines import fetch
from plainbayes.data.flaws import Flaw, error_for, find_flaws
from plainbayes.data.groups import Groups
from plainbayes.data.request import Record, Request, Totals
from plainbayes.data.rows import TEXTUAL, Rows
from plainbayes.data.sources import Source
from plainbayes.data.total_rows import LEFT_OUT, is_total
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.numerics import Array


def reduced(frame: nw.LazyFrame, source: Source, request: Request) -> Totals:
    """A clean table takes one pass. Only one with flaws takes more, to name or skip them."""
    rows = Rows(frame, source, request)
    table = rows.read(frame.select(rows.cells))
    totals, is_clean = _add_up(table, rows)
    if not is_clean:
        table = table.filter(rows.is_valid())
        totals, _ = _add_up(table, rows)
        if flaws := find_flaws(frame, rows):
            totals = totals._replace(notes=(_excuse(flaws, source, rows, totals),))
    if not totals.labels:
        raise PlainBayesError("The table has no complete row of data. Check the file.")
    if request.spread:
        totals.sums.update(_spread(table, rows, request.spread))
    return totals


def _add_up(table: nw.LazyFrame, rows: Rows) -> tuple[Totals, bool]:
    """The totals of a table that was read, and whether all of its rows are valid."""
    request = rows.request
    summed = [*request.numbers, *request.terms]
    copies = {} if rows.keys else {f"{role}_key": nw.col(role) for role in request.numbers}
    keys = [*rows.keys, *copies]
    # Not every engine can aggregate an expression, so each becomes a column first.
    terms = {name: term(nw.col).cast(nw.Float64) for name, term in request.terms.items()}
    flawed = ~rows.meets_checks() if request.numbers else nw.lit(False)
    table = table.with_columns(**terms, **copies, flawed=flawed)
    parts = [nw.len().alias("rows"), nw.col("flawed").max(), *(nw.col(x).sum() for x in summed)]
    found = fetch(table.group_by(keys).agg(parts).head(request.limit.groups + 1))
    if len(found) > request.limit.groups:
        raise LimitError(request.limit.refusal)
    groups, (sizes, flaws, *columns) = _gathered(found, len(keys), len(parts))
    sums = dict(zip(["rows", *summed], map(groups.sum, [sizes, *columns]), strict=True))
    # A NaN in a Parquet file can pass DuckDB's checks, but it shows in the sums.
    is_valid = not flaws.any() and bool(np.isfinite(columns).all())
    return Totals(groups.labels, sums), is_valid and groups.are_named


def _spread(table: nw.LazyFrame, rows: Rows, role: str) -> dict[str, Array]:
    """The two-pass algorithm for a variance: each group's centre, then the deviations from it."""
    keys = rows.keys
    joinable = [nw.col(x).cast(nw.String) if rows.dtypes[x] in TEXTUAL else x for x in keys]
    table = table.select(*joinable, role)
    centres = table.group_by(keys).agg(centre=nw.col(role).mean())
    table = table.join(centres, on=keys).with_columns(gap=nw.col(role) - nw.col("centre"))
    table = table.with_columns(square=nw.col("gap") * nw.col("gap"))
    parts = [nw.len(), nw.col("centre").max(), nw.col("gap").sum(), nw.col("square").sum()]
    groups, columns = _gathered(fetch(table.group_by(keys).agg(parts)), len(keys), len(parts))
    return groups.spread(*columns)


def _gathered(found: list[Record], keys: int, numbers: int) -> tuple[Groups, Array]:
    """The groups of the records that an engine gave, and their columns of numbers."""
    table = np.array([row[keys:] for row in found], float).reshape(-1, numbers)
    return Groups([row[:keys] for row in found]), table.T


def _excuse(flaws: list[Flaw], source: Source, rows: Rows, valid: Totals) -> str:
    """The note that says why the flawed rows are left out. Without a reason, it raises."""
    first, options = flaws[0], source.options
    if len(flaws) == 1 and not options.get("keep_totals") and is_total(first, valid, rows.request):
        return f"{source.describe(first.example)} {LEFT_OUT}"
    if first.breach or not options.get("skip_missing"):
        raise error_for(flaws, source, rows)
    return f"Skipped {first.rows:,} {'row' if first.rows == 1 else 'rows'} with a missing value."
