"""Tables by their columns: transposing and stacking; and running totals."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.expressions.base import Constant, Expression, Operand, implements
from plainbayes.expressions.calls import Columns, Stack, as_expression
from plainbayes.expressions.order import padded, require_one_order
from plainbayes.expressions.vectors import Component, MatMul

# Running totals are a triangular matrix, which is how the linear rules see them.
_LONGEST_TOTALS = 5000


@implements(np.transpose)
def transposed(table: Expression) -> Expression:
    if table.ndim < 2:
        return table
    if table.ndim > 2:
        raise PlainBayesError(f"`{table}` has shape {table.shape}, but .T takes at most two axes.")
    rows, columns = table.shape
    is_wide = rows < columns and not (table.labels or isinstance(table, Columns))
    parts = table if is_wide else (Component.of(table, j) for j in range(columns))
    return (Columns if is_wide else Stack)(*parts).ordered(padded(table.order, 2)[::-1])


@implements(np.stack)
def _stack(parts: Iterable[Operand], axis: int = 0) -> Expression:
    members = [as_expression(part) for part in parts]
    rows = as_expression(members)
    if axis in (0, -rows.ndim):
        return rows
    if rows.ndim != 2 or axis not in (1, -1):
        raise PlainBayesError(f"`{rows}` has shape {rows.shape}, so leave out axis={axis}.")
    members = [x if x.shape == rows.shape[1:] else x + np.zeros(rows.shape[1:]) for x in members]
    columns = Columns(*members).ordered((*padded(require_one_order(*members), 1), None))
    columns.labels = next((member.labels for member in members if member.labels), None)
    return columns


@implements(np.column_stack)
def _column_stack(parts: Iterable[Operand]) -> Expression:
    return _stack(parts, axis=1)


class _RunningTotals(MatMul):
    def rebuilt(self, *children: Expression) -> Expression:
        return _RunningTotals(*children)

    def write(self, *parts: Formula) -> Formula:
        return call("cumsum", parts[1])


@implements(np.cumsum)
def _cumsum(vector: Expression, axis: int | None = None) -> Expression:
    if vector.ndim == 2 and axis in (1, -1):
        return _cumsum(vector.T, 0).T
    if (vector.ndim, axis) not in ((1, None), (1, 0), (1, -1), (2, 0), (2, -2)):
        raise PlainBayesError(
            f"cumsum takes a vector, or a table and one of its axes, but `{vector}` has shape "
            f"{vector.shape} and axis={axis}."
        )
    if len(vector) > _LONGEST_TOTALS:
        raise LimitError(
            f"cumsum takes up to {_LONGEST_TOTALS:,} unknowns, and `{vector}` has "
            f"{len(vector):,}. For a longer series, use pb.RandomWalk."
        )
    totals = _RunningTotals(Constant(np.tri(len(vector))), vector).ordered(vector.order)
    totals.labels = vector.labels
    return totals
