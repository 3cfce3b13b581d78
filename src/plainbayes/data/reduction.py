"""Checking every row and adding up each group, by one set of queries for every engine."""

from __future__ import annotations

from itertools import combinations_with_replacement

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

# Its cube, summed over any table, does not overflow.
_LARGEST_GAP = 1e90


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
        totals.sums.update(_spread(table, rows))
    return totals


def _add_up(table: nw.LazyFrame, rows: Rows) -> tuple[Totals, bool]:
    """The totals of a table that was read, and whether all of its rows are valid."""
    request = rows.request
    summed = [*request.numbers, *request.terms]
    copies = {} if rows.keys else {f"{role}_key": nw.col(role) for role in request.numbers}
    keys = [*rows.keys, *copies]
    flawed = ~rows.meets_checks() if request.numbers else nw.lit(False)
    table = table.with_columns(**_terms(request), **copies, flawed=flawed)
    parts = [nw.len().alias("rows"), nw.col("flawed").max(), *(nw.col(x).sum() for x in summed)]
    found = fetch(table.group_by(keys).agg(parts).head(request.limit.groups + 1))
    if len(found) > request.limit.groups:
        raise LimitError(request.limit.refusal)
    groups, (sizes, flaws, *columns) = _gathered(found, len(keys), len(parts))
    sums = dict(zip(["rows", *summed], map(groups.sum, [sizes, *columns]), strict=True))
    # A NaN in a Parquet file can pass DuckDB's checks, but it shows in the sums.
    is_valid = not flaws.any() and bool(np.isfinite(columns).all())
    return Totals(groups.labels, sums), is_valid and groups.are_named


def _terms(request: Request) -> dict[str, nw.Expr]:
    """Not every engine can aggregate an expression, so each becomes a column first."""
    return {name: term(nw.col).cast(nw.Float64) for name, term in request.terms.items()}


def _spread(table: nw.LazyFrame, rows: Rows) -> dict[str, Array]:
    """The two-pass algorithm for covariances: each group's centre, then the deviations from it."""
    keys, names, terms = rows.keys, rows.request.spread, _terms(rows.request)
    joinable = [nw.col(x).cast(nw.String) if rows.dtypes[x] in TEXTUAL else x for x in keys]
    table = table.select(*joinable, *(terms.get(x, nw.col(x)).alias(x) for x in names))
    centres = {f"centre{i}": nw.col(x).mean() for i, x in enumerate(names)}
    gaps = {f"gap{i}": nw.col(x) - nw.col(f"centre{i}") for i, x in enumerate(names)}
    pairs = combinations_with_replacement(gaps, 2)
    powers = {first + second: nw.col(first) * nw.col(second) for first, second in pairs}
    bounded = nw.col("gap0").clip(-_LARGEST_GAP, _LARGEST_GAP)
    powers["cube"] = bounded * bounded * bounded
    table = table.join(table.group_by(keys).agg(**centres), on=keys)
    table = table.with_columns(**gaps).with_columns(**powers)
    parts = [nw.len(), *(nw.col(x).max() for x in centres)]
    parts += [nw.col(x).sum() for x in gaps | powers]
    groups, columns = _gathered(fetch(table.group_by(keys).agg(parts)), len(keys), len(parts))
    size, *sums, cubes = columns
    k = len(names)
    centre, gap, triangle = np.split(np.transpose(sums), [k, 2 * k], axis=1)
    products, (i, j) = np.empty((len(size), k, k)), np.triu_indices(k)
    products[:, i, j] = products[:, j, i] = triangle
    return groups.spread(size, centre, gap, products, cubes)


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
