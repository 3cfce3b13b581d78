"""Operations that mix the members of a vector: indexing, matrix products and totals."""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable
from functools import partial, reduce
from numbers import Integral
from typing import Any

import numpy as np

from plainbayes.display.formulas import Binding, Formula, as_formula, call, template
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.base import Constant, Expression, Operand, Variable, implements
from plainbayes.expressions.calls import Call, Columns, Stack, as_expression, is_call
from plainbayes.expressions.intervals import Span, product, repeated_product, weighted_sum
from plainbayes.expressions.layout import Layout
from plainbayes.expressions.order import padded, paired
from plainbayes.numerics import Array
from plainbayes.numerics.group_index import GroupIndex


class Index(Expression):
    """The members of a vector at some positions, which may be unknown."""

    kind = "index"

    def __init__(self, vector: Expression, positions: Expression) -> None:
        super().__init__((vector, positions), positions.shape + vector.shape[1:])
        self.is_event = vector.is_event
        self.positions: Any = (
            positions.value.astype(np.intp) if isinstance(positions, Constant) else None
        )

    @staticmethod
    @implements(Expression.at)
    def of(vector: Expression, positions: Operand) -> Expression:
        positions = as_expression(positions)
        if isinstance(positions, Constant) and not positions.shape:
            if isinstance(vector, Index) and np.ndim(vector.positions) == 1:
                return Index.of(vector.children[0], vector.positions[int(positions.value)])
            if isinstance(vector, Stack):
                member = vector.children[int(positions.value)]
                if member.shape == vector.shape[1:]:
                    return member
        if isinstance(positions, Constant) and (side := _one_side(vector, positions)) is not None:
            return side
        order = positions.order + padded(vector.order, vector.ndim)[1:]
        if isinstance(vector, Columns) and positions.ndim < 2:
            cells = [column.at(positions) for column in vector.children]
            return (Columns if positions.ndim else Stack)(*cells).ordered(order).folded()
        if isinstance(vector, Stack) and isinstance(positions, Constant):
            used, places = np.unique(positions.value.astype(np.intp), return_inverse=True)
            if len(used) == 1 and vector.ndim == 1 and not vector.children[used[0]].is_all_discrete:
                return vector.children[used[0]] + Constant(np.zeros(positions.shape))
            kept = Stack(*[vector.children[i] for i in used]) if len(used) else vector
            if len(used) < len(vector.children) and kept.shape[1:] == vector.shape[1:]:
                vector, positions = kept, Constant(places.reshape(positions.shape))
        return Index(vector, positions).ordered(order if any(order) else ()).folded()

    def compute(self, layout: Layout, *values: Array) -> Array:
        vector, positions = values
        if self.positions is not None:
            return vector[self.positions]
        _check_positions(self.children[0], self.children[1], positions)
        positions = positions.astype(np.intp)
        own_axes = self.children[1].ndim
        member_axes = vector.ndim - 1 - layout.rank
        positions = np.expand_dims(positions, tuple(range(own_axes, own_axes + member_axes)))
        vector = np.expand_dims(vector, tuple(range(1, 1 + own_axes)))
        return np.take_along_axis(vector, positions[None], axis=0)[0]

    def rebuilt(self, *children: Expression) -> Expression:
        vector, positions = children
        if isinstance(positions, Constant) and self.positions is None:
            _check_positions(vector, self.children[1], positions.value)
        return Index.of(vector, positions)

    def span(self, *spans: Span) -> Span:
        return spans[0]

    def write(self, *parts: Formula) -> Formula:
        labels, key = self.children[0].labels, parts[1]
        if labels and self.positions is not None:
            key = as_formula(np.array([*labels, None], dtype=object)[:-1][self.positions])
        pattern = "{}{}" if key.text.startswith("[") else "{}[{}]"
        return template(pattern, None, parts[0].within(Binding.ATOM), key)


def _one_side(vector: Expression, positions: Constant) -> Expression | None:
    """Members of data with gaps, if all that are picked are gaps or none is."""
    if not is_call(vector, np.where) or vector.ndim != 1:
        return None
    case, gaps, seen = vector.children
    if not (isinstance(case, Constant) and isinstance(gaps, Index) and isinstance(seen, Constant)):
        return None
    if gaps.positions is None or not case.shape == gaps.shape == seen.shape:
        return None
    rows = positions.value.astype(np.intp)
    if case.value[rows].all():
        return gaps.children[0].at(Constant(gaps.positions[rows]).ordered(positions.order))
    return None if case.value[rows].any() else seen.at(positions)


def _check_positions(vector: Expression, positions: Expression, values: Array) -> None:
    size = vector.shape[0]
    if values.dtype == object or not np.all((values >= 0) & (values < size) & (values % 1 == 0)):
        raise PlainBayesError(
            f"`{vector}[{positions}]` reaches outside the whole positions 0 to {size - 1}. "
            f"Check the values that {positions} can take."
        )


class Component(Expression):
    """One column of a table."""

    row_axes = (1,)

    def __init__(self, table: Expression, column: int) -> None:
        super().__init__((table,), table.shape[:-1])
        self.column, self.is_event, self.labels = column, table.is_event, table.labels

    @staticmethod
    def of(table: Expression, column: int) -> Expression:
        """`table[..., column]`, in terms of columns of its parts, where those are at hand."""
        if table.ndim < 2:
            return table.at(column if table.shape != (1,) else 0) if table.shape else table
        column, parts = min(column, table.shape[-1] - 1), table.children
        if isinstance(table, Columns):
            return parts[column]
        found: Expression = Component(table, column)
        if isinstance(table, Stack | Call):
            found = table.rebuilt(*[Component.of(part, column) for part in parts])
        elif isinstance(table, MatMul):
            found = table.rebuilt(parts[0], Component.of(parts[1], column))
        elif isinstance(table, Index) and parts[0].ndim > 1 and not isinstance(parts[0], Variable):
            found = Index.of(Component.of(parts[0], column), parts[1])
        order = padded(table.order, table.ndim)[:-1]
        return (found if found.order or not any(order) else found.ordered(order)).folded()

    @property
    def kind(self) -> Hashable:
        return "component", self.column

    def compute(self, layout: Layout, *values: Array) -> Array:
        return values[0].take(self.column, axis=-1 - layout.rank)

    def rebuilt(self, *children: Expression) -> Expression:
        return Component.of(children[0], self.column)

    def write(self, *parts: Formula) -> Formula:
        return template("{}[:, {}]", None, parts[0].within(Binding.ATOM), self.column)

    def span(self, *spans: Span) -> Span:
        return spans[0]


class MatMul(Expression):
    """The product of matrices or vectors."""

    kind = "matrix product"

    def __init__(self, left: Expression, right: Expression) -> None:
        if not (0 < left.ndim < 3 and 0 < right.ndim < 3 and left.shape[-1] == right.shape[0]):
            raise PlainBayesError(
                f"`{left} @ {right}` does not line up: the shapes are {left.shape} and "
                f"{right.shape}. The left needs one column for each row on the right."
            )
        super().__init__((left, right), left.shape[:-1] + right.shape[1:])

    @staticmethod
    @implements(np.matmul, np.dot)
    def of(left: Operand, right: Operand) -> Expression:
        left, right = as_expression(left), as_expression(right)
        product = MatMul(left, right)
        rows, columns = padded(left.order, left.ndim), padded(right.order, right.ndim)
        return product.ordered(rows[:-1] + columns[1:], (paired([rows[-1], columns[0]]),))

    def compute(self, layout: Layout, *values: Array) -> Array:
        left, right = self.children
        # NumPy's product of booleans is `any`, and not a count.
        values = tuple(x * 1.0 if x.dtype == bool else x for x in values)
        if isinstance(left, Constant):
            return np.tensordot(left.value, values[1], axes=1)
        rows, columns = "i" * (left.ndim - 1), "k" * (right.ndim - 1)
        return np.einsum(f"{rows}j...,j{columns}...->{rows}{columns}...", *values)

    def rebuilt(self, *children: Expression) -> Expression:
        left, right = children
        if isinstance(left, Columns) and right.ndim == 1:
            return as_expression(sum(x * w for x, w in zip(left.children, right, strict=True)))
        return MatMul(left, right)

    def write(self, *parts: Formula) -> Formula:
        return parts[0] * parts[1]

    def span(self, *spans: Span) -> Span:
        left, right = self.children
        if isinstance(left, Constant) and right.ndim == 1:
            return weighted_sum(left.value, _spans_of(right))
        if isinstance(right, Constant) and left.ndim == 1:
            return weighted_sum(right.value.T, _spans_of(left))
        return weighted_sum(np.ones(left.shape[-1]), [product(*spans)])


class Total(Expression):
    """The sum (or product, or greatest, or least) of all the members."""

    def __init__(self, vector: Expression, operation: np.ufunc = np.add) -> None:
        super().__init__((vector,), ())
        self.operation = operation

    @property
    def kind(self) -> Hashable:
        return "total", self.operation

    def compute(self, layout: Layout, *values: Array) -> Array:
        shape = self.children[0].shape
        full = np.broadcast_to(values[0], shape + values[0].shape[len(shape) :])
        return self.operation.reduce(full, axis=tuple(range(len(shape))), dtype=float)

    def rebuilt(self, *children: Expression) -> Expression:
        return Total(children[0], self.operation)

    def write(self, *parts: Formula) -> Formula:
        return _write_total(self.operation, parts[0])

    def span(self, *spans: Span) -> Span:
        if self.operation in (np.minimum, np.maximum):
            return spans[0]
        (vector,) = self.children
        if self.operation is np.multiply:
            return repeated_product(spans[0], math.prod(vector.shape))
        if is_call(vector, np.multiply) and vector.ndim == 1:
            for weights, other in (vector.children, vector.children[::-1]):
                if isinstance(weights, Constant):
                    return weighted_sum(weights.value + np.zeros(vector.shape), _spans_of(other))
        return weighted_sum(np.ones(math.prod(vector.shape)), _spans_of(vector))


def _spans_of(vector: Expression) -> list[Span]:
    """A range for each item of a list, or else one for all the members."""
    is_list = isinstance(vector, Stack) and vector.ndim == 1
    return [part.range for part in (vector.children if is_list else [vector])]


def _total(operation: np.ufunc, vector: Expression, axis: int | None = None) -> Expression:
    """The total of all the members, or the totals along one axis of a table."""
    if axis is None or (vector.ndim == 1 and axis in (0, -1)):
        return Total(vector, operation).folded() if vector.shape else vector
    if vector.ndim != 2 or axis not in range(-2, 2):
        raise PlainBayesError(f"`{vector}` has shape {vector.shape}, so leave out axis={axis}.")
    if axis % 2 and vector.children and len(vector) > vector.shape[1]:
        return reduce(
            partial(Call.of, operation), [Component.of(vector, j) for j in range(vector.shape[1])]
        )
    if axis % 2:
        totals = Stack(*[_total(operation, row) for row in vector])
        return totals.ordered(padded(vector.order, 2)[:1])
    return reduce(partial(Call.of, operation), vector)


implements(np.sum)(partial(_total, np.add))
implements(np.prod)(partial(_total, np.multiply))
implements(np.min)(partial(_total, np.minimum))
implements(np.max)(partial(_total, np.maximum))


@implements(np.mean)
def _average(vector: Expression, axis: int | None = None) -> Expression:
    total = vector.sum(axis)
    return total / (math.prod(vector.shape) / math.prod(total.shape))


@implements(np.argmax)
class Position(Expression):
    """Where a vector's greatest member is. To equal a position is an event about the members."""

    __hash__ = Expression.__hash__

    def __init__(self, vector: Expression) -> None:
        if vector.ndim != 1:
            raise PlainBayesError(f"argmax needs a vector, and `{vector}` is not one.")
        super().__init__((vector,), ())

    def __eq__(self, other: object) -> Expression:  # type: ignore[override]
        members = list(self.children[0])
        if isinstance(other, str):
            raise PlainBayesError(
                f"`{self}` is a position, from 0, and not a label like {other!r}."
            )
        if not isinstance(other, Integral) or len(members) < 2 or other not in range(len(members)):
            return super().__eq__(other)
        best, before, after = members[int(other)], members[: int(other)], members[int(other) + 1 :]
        return reduce(operator.and_, [best > x for x in before] + [best >= x for x in after])

    def compute(self, layout: Layout, *values: Array) -> Array:
        return values[0].argmax(axis=0) * 1.0

    def rebuilt(self, *children: Expression) -> Expression:
        return Position(*children)

    def write(self, *parts: Formula) -> Formula:
        return call("argmax", *parts)

    def span(self, *spans: Span) -> Span:
        return 0, self.children[0].shape[0] - 1


@implements(np.argmin)
def _argmin(vector: Expression) -> Expression:
    return Position(-vector)


class Segments(Expression):
    """For each member of a group, the sum (or greatest, or least) of the rows that it owns."""

    def __init__(self, rows: Expression, owners: GroupIndex, operation: np.ufunc = np.add) -> None:
        super().__init__((rows,), (owners.size,))
        self.owners, self.operation = owners, operation

    def compute(self, layout: Layout, *values: Array) -> Array:
        return self.owners.reduce(values[0] * 1.0, self.operation)

    def rebuilt(self, *children: Expression) -> Expression:
        return Segments(children[0], self.owners, self.operation)

    def span(self, *spans: Span) -> Span:
        """Only a sum's sign is known, since a member may own any number of rows."""
        (lower, upper), is_sum = spans[0], self.operation is np.add
        return 0.0 if is_sum and lower >= 0 else -np.inf, 0.0 if is_sum and upper <= 0 else np.inf

    def write(self, *parts: Formula) -> Formula:
        return _write_total(self.operation, parts[0])


def _write_total(operation: np.ufunc, rows: Formula) -> Formula:
    if operation is not np.add:
        return call("prod" if operation is np.multiply else operation.__name__[:3], rows)
    return template("Σ {}", None, rows.within(Binding.OPERATOR), binding=Binding.OPERATOR)
