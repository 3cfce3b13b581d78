"""Expressions as tables of rows: taking some rows, and finding whose rows they are."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.display.formulas import Formula
from plainbayes.expressions.base import Constant, Expression, Shape, Variable
from plainbayes.expressions.layout import Layout
from plainbayes.expressions.vectors import Index, MatMul, Segments, Total
from plainbayes.numerics import Array
from plainbayes.numerics.group_index import GroupIndex


class Ravel(Expression):
    """A table with its first `axes` axes run together."""

    def __init__(self, table: Expression, axes: int) -> None:
        super().__init__((table,), (math.prod(table.shape[:axes]), *table.shape[axes:]))
        self.axes = axes

    def compute(self, layout: Layout, *values: Array) -> Array:
        return values[0].reshape(self.shape[0], *values[0].shape[self.axes :])

    def rebuilt(self, *children: Expression) -> Expression:
        return Ravel(children[0], self.axes)

    def write(self, *parts: Formula) -> Formula:
        return parts[0]


def take(
    expression: Expression, rows: ArrayLike, shape: Shape | None = None, inner: int = 0
) -> Expression:
    """Some rows (or one), computed without the rest where that can be done.

    `rows` count through `shape`, to which the expression is first broadcast. Its last `inner`
    axes belong to one row.
    """
    shape = expression.shape if shape is None else shape
    return _take(expression, np.asarray(rows), shape, inner, {})


def _take(
    node: Expression,
    rows: Array,
    shape: Shape,
    inner: int,
    taken: dict[tuple[Expression, int], Expression],
) -> Expression:
    own = node.shape[: node.ndim - inner]
    if not own:
        return node
    if (node, inner) not in taken:
        if node.row_axes is not None and not inner:
            pairs = zip(node.children, node.row_axes, strict=True)
            part = node.rebuilt(*[_take(child, rows, shape, axes, taken) for child, axes in pairs])
        else:
            if own != shape:
                rows = np.broadcast_to(np.arange(math.prod(own)).reshape(own), shape).flat[rows]
            part = _rows_of(node, np.asarray(rows), len(own))
        taken[node, inner] = part.folded()
    return taken[node, inner]


def _rows_of(node: Expression, rows: Array, axes: int) -> Expression:
    if isinstance(node, Constant):
        # Consecutive rows are a view, so that data in chunks are not held twice.
        is_run = rows.ndim == 1 and len(rows) > 1 and rows[0] >= 0 and (np.diff(rows) == 1).all()
        index = slice(rows[0], rows[-1] + 1) if is_run else rows
        return Constant(node.value.reshape(-1, *node.shape[axes:])[index, ...], node.name)
    if isinstance(node, Index) and node.children[1].ndim == axes:
        vector, positions = node.children
        if node.positions is not None and vector.ndim == 1:
            return take(vector, node.positions.flat[rows])
        return Index.of(vector, take(positions, rows))
    if isinstance(node, Segments) and len(member := np.unique(rows)) == 1:
        own = np.flatnonzero(node.owners.index == member)
        if len(own) and (owned := take(node.children[0], own)).shape:
            total = Total(owned, node.operation)
            return total + np.zeros(rows.shape) if rows.shape else total
    if isinstance(node, MatMul) and isinstance(node.children[0], Constant) and axes == 1:
        matrix, vector = node.children
        if matrix.ndim == 2:
            return MatMul(_rows_of(matrix, rows, 1), vector)
    return Index.of(Ravel(node, axes) if axes > 1 else node, Constant(rows))


def row_constants(expression: Expression) -> list[Array] | None:
    """The arrays that tell one row from another, or None if an unknown does so too."""
    found, pending, seen = [], [(expression, 0)], set()
    while pending:
        node, inner = pending.pop()
        if node.ndim == inner or node in seen:
            continue
        seen.add(node)
        if isinstance(node, Constant):
            found.append(node.value)
        elif isinstance(node, Index) and node.children[0].ndim == 1 + inner:
            pending.append((node.children[1], 0))
        elif isinstance(node, MatMul) and node.children[0].ndim == 2:
            pending.append((node.children[0], 1))
        elif node.row_axes is not None and not inner:
            pending += zip(node.children, node.row_axes, strict=True)
        else:
            return None
    return found


def owners_of(expression: Expression, group: Variable) -> GroupIndex | None:
    """Which member of the group each row depends on, or None if a row depends on several."""

    def visit(node: Expression, *of_children: Array | None) -> Array | None:
        if node is group:
            return np.arange(group.shape[0])
        # Only a child that holds the group has owners, and each that does must have them.
        parts = [part for part in of_children if part is not None]
        if not parts or len(parts) < sum(group in child.variables for child in node.children):
            return None
        if isinstance(node, Index) and node.positions is not None:
            return parts[0][node.positions]
        if isinstance(node, Segments):
            return merged_owners(node.owners, parts[0])
        if hasattr(node, "owners_in"):
            return node.owners_in(group)
        if node.row_axes is None:
            return None
        pairs = zip(node.children, node.row_axes, strict=True)
        if any(axes and child.ndim == axes and group in child.variables for child, axes in pairs):
            return None  # every row takes that whole vector
        index = np.broadcast_to(parts[0], node.shape) if np.ndim(parts[0]) <= node.ndim else None
        return index if all(np.all(part == index) for part in parts) else None

    index = expression.fold(visit)
    return None if index is None else GroupIndex(np.atleast_1d(index), group.shape[0])


def merged_owners(segments: GroupIndex, index: Array) -> Array | None:
    """The one owner of each segment's rows, or None if a segment has several."""
    least, greatest = segments.reduce(index, np.minimum), segments.reduce(index, np.maximum)
    if np.any(least < greatest):
        return None
    return np.where(np.isfinite(least), least, 0).astype(np.intp)
