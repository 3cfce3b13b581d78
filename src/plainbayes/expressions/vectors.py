"""Operations that mix the members of a vector: indexing, matrix products and totals."""

from __future__ import annotations

import operator
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np

from plainbayes.display.formulas import Binding, Formula, as_formula, call, template
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.core import Constant, Expression, Stack, as_expression
from plainbayes.expressions.points import Points
from plainbayes.expressions.spans import EVERYWHERE, Span
from plainbayes.numerics import Array
from plainbayes.numerics.owners import Owners


class Index(Expression):
    """The members of a vector at some positions, which may be unknown."""

    def __init__(self, vector: Expression, positions: Expression) -> None:
        super().__init__((vector, positions), positions.shape + vector.shape[1:])
        self.is_event = vector.is_event
        self.positions: Any = (
            positions.value.astype(np.intp) if isinstance(positions, Constant) else None
        )

    @staticmethod
    def of(vector: Expression, positions: Expression) -> Expression:
        if isinstance(vector, Stack) and isinstance(positions, Constant) and not positions.shape:
            member = vector.children[int(positions.value)]
            if member.shape == vector.shape[1:]:
                return member
        if isinstance(vector, Stack) and isinstance(positions, Constant):
            used, places = np.unique(positions.value.astype(np.intp), return_inverse=True)
            kept = Stack(*[vector.children[i] for i in used]) if len(used) else vector
            if len(used) < len(vector.children) and kept.shape[1:] == vector.shape[1:]:
                vector, positions = kept, Constant(places.reshape(positions.shape))
        return Index(vector, positions).folded()

    def compute(self, points: Points, *values: Any) -> Any:
        vector, positions = values
        if self.positions is not None:
            return vector[self.positions]
        positions = positions.astype(np.intp)
        if positions.size and not 0 <= positions.min() <= positions.max() < len(vector):
            raise PlainBayesError(
                f"`{self}` reaches outside positions 0 to {len(vector) - 1}. "
                f"Check the range of {self.children[1]}."
            )
        own_axes = self.children[1].ndim
        member_axes = vector.ndim - 1 - points.rank
        positions = np.expand_dims(positions, tuple(range(own_axes, own_axes + member_axes)))
        vector = np.expand_dims(vector, tuple(range(1, 1 + own_axes)))
        return np.take_along_axis(vector, positions[None], axis=0)[0]

    def rebuilt(self, *children: Expression) -> Expression:
        return Index.of(*children)

    def span(self, *spans: Span) -> Span:
        return spans[0]

    def write(self, *parts: Formula) -> Formula:
        labels, key = self.children[0].labels, parts[1]
        if labels and self.positions is not None:
            key = as_formula(np.array([*labels, None], dtype=object)[:-1][self.positions])
        pattern = "{}{}" if key.text.startswith("[") else "{}[{}]"
        return template(pattern, None, parts[0].within(Binding.ATOM), key)


class MatMul(Expression):
    """The product of matrices or vectors."""

    def __init__(self, left: Expression, right: Expression) -> None:
        if not (0 < left.ndim < 3 and 0 < right.ndim < 3 and left.shape[-1] == right.shape[0]):
            raise PlainBayesError(
                f"`{left} @ {right}` does not line up: the shapes are {left.shape} and "
                f"{right.shape}. The left needs one column for each row on the right."
            )
        super().__init__((left, right), left.shape[:-1] + right.shape[1:])

    def compute(self, points: Points, *values: Any) -> Any:
        left, right = self.children
        if isinstance(left, Constant):
            return np.tensordot(left.value, values[1], axes=1)
        rows, columns = "i" * (left.ndim - 1), "k" * (right.ndim - 1)
        return np.einsum(f"{rows}j...,j{columns}...->{rows}{columns}...", *values)

    def rebuilt(self, *children: Expression) -> Expression:
        return MatMul(*children)

    def write(self, *parts: Formula) -> Formula:
        return parts[0] * parts[1]


class Total(Expression):
    """The sum (or product, or greatest, or least) of all the members."""

    def __init__(self, vector: Expression, operation: Any = np.add) -> None:
        super().__init__((vector,), ())
        self.operation = operation

    def compute(self, points: Points, *values: Any) -> Any:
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
        return (0.0, np.inf) if spans[0][0] >= 0 else EVERYWHERE


class Position(Expression):
    """Where a vector's greatest member is. To equal a position is an event about the members."""

    __hash__ = Expression.__hash__

    def __init__(self, vector: Expression) -> None:
        if vector.ndim != 1:
            raise PlainBayesError(f"argmax needs a vector, and `{vector}` is not one.")
        super().__init__((vector,), ())

    def __eq__(self, other: Any) -> Any:
        members = list(self.children[0])
        if not isinstance(other, Integral) or not 0 <= int(other) < len(members) > 1:
            return super().__eq__(other)
        best, before, after = members[other], members[:other], members[int(other) + 1 :]
        return reduce(operator.and_, [best > x for x in before] + [best >= x for x in after])

    def compute(self, points: Points, *values: Any) -> Any:
        return values[0].argmax(axis=0) * 1.0

    def rebuilt(self, *children: Expression) -> Expression:
        return Position(*children)

    def write(self, *parts: Formula) -> Formula:
        return call("argmax", *parts)

    def span(self, *spans: Span) -> Span:
        return 0, self.children[0].shape[0] - 1


class Segments(Expression):
    """For each member of a group, the sum (or greatest, or least) of the rows that it owns."""

    def __init__(self, rows: Expression, owners: Owners, operation: Any = np.add) -> None:
        super().__init__((rows,), (owners.size,))
        self.owners, self.operation = owners, operation

    def compute(self, points: Points, *values: Any) -> Any:
        return self.owners.reduce(values[0] * 1.0, self.operation)

    def rebuilt(self, *children: Expression) -> Expression:
        return Segments(children[0], self.owners, self.operation)

    def write(self, *parts: Formula) -> Formula:
        return _write_total(self.operation, parts[0])


def _write_total(operation: Any, rows: Formula) -> Formula:
    if operation is not np.add:
        return call("prod" if operation is np.multiply else operation.__name__[:3], rows)
    return template("Σ {}", None, rows.within(Binding.PRODUCT), binding=Binding.PRODUCT)


def pick(vector: Expression, key: Any) -> Expression:
    """`vector[key]`: by label where the vector has labels, else by position."""
    if not vector.shape:
        raise PlainBayesError(f"`{vector}` is a single unknown. Declare a group with .each(n).")
    if isinstance(key, Expression):
        return Index.of(vector, _unknown_positions(vector, key))
    if isinstance(key, slice):
        return vector.at(np.arange(vector.shape[0])[key])
    if isinstance(key, tuple) and not (vector.labels and key in vector.labels):
        return vector[key[0]][key[1] if len(key) == 2 else key[1:]]
    return vector.at(positions_of(key, vector.labels, vector.shape[0], f"`{vector}`"))


def positions_of(key: Any, labels: tuple[Any, ...] | None, size: int, owner: str) -> Array:
    """The positions that one key, or an array of keys, stands for."""
    if labels is not None:
        table = {label: position for position, label in enumerate(labels)}
        is_one = isinstance(key, str | tuple) or not hasattr(key, "__len__")
        try:
            if is_one:
                return np.array(table[key])
            items = key if isinstance(key, list) else np.asarray(key).tolist()
            return np.array([table[item] for item in items], dtype=np.intp)
        except KeyError as missing:
            raise PlainBayesError(
                f"{owner} has no member {missing}: its labels are {as_formula(labels)}. "
                "Check the spelling, or add the label to .each()."
            ) from None
    positions = np.asarray(key)
    if positions.dtype == bool and positions.shape == (size,):
        return np.flatnonzero(positions)
    is_whole = positions.dtype.kind in "iuf" and np.all(positions == np.floor(positions))
    if not is_whole or np.any((positions < -size) | (positions >= size)):
        raise PlainBayesError(
            f"{owner} has positions 0 to {size - 1}, so it cannot be indexed by "
            f"{as_formula(positions)}. To pick by label, declare it with .each(labels)."
        )
    return positions.astype(np.intp) % size


def _unknown_positions(vector: Expression, key: Expression) -> Expression:
    if vector.labels is None:
        return key
    positions = as_expression(0)
    for position, label in enumerate(vector.labels[1:], start=1):
        positions = positions + position * (key == label)
    return positions
