"""Indexing a vector as users write it: by label, by position, or by an unknown."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula, as_formula
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.core import Expression, Stack
from plainbayes.expressions.labels import as_labels, check_order, lookup_key
from plainbayes.expressions.points import Points
from plainbayes.expressions.spans import Span
from plainbayes.expressions.vectors import Index, Position
from plainbayes.numerics import Array


def pick(vector: Expression, key: Any) -> Expression:
    """`vector[key]`: by label where the vector has labels, else by position."""
    if not vector.shape:
        raise PlainBayesError(f"`{vector}` is a single unknown. Declare a group with .each(n).")
    is_position = isinstance(key, Position)
    if is_position or _is_mask(key, vector.shape[0]):
        check_order([vector, key.children[0] if is_position else key])
    if not isinstance(key, Expression):
        if isinstance(key, tuple) and not (vector.labels and key in vector.labels):
            return _pick_cells(vector, key)
        return vector.at(_positions(vector, key))
    if key.is_event and key.shape == vector.shape[:1]:
        raise PlainBayesError(
            f"An unknown mask would pick an unknown number of members of `{vector}`. "
            f"Use pb.where({key}, {vector}, 0)."
        )
    return Index.of(vector, key if is_position or not vector.labels else _PositionOf(key, vector))


def _positions(vector: Expression, key: Any) -> Array:
    size = vector.shape[0]
    if isinstance(key, slice):
        if not all(x is None or isinstance(x, Integral) for x in (key.start, key.stop, key.step)):
            raise PlainBayesError(
                f"A slice of `{vector}` needs known whole positions. For an unknown end k, use "
                f"pb.where(np.arange({size}) < k, {vector}, 0); for labels, use a list of them."
            )
        positions = np.arange(size)[key]
    else:
        positions = positions_of(key, vector.labels, size, f"`{vector}`")
    if not positions.size:
        raise PlainBayesError(f"{key} picks no member of `{vector}`. Pick at least one.")
    return positions


def _pick_cells(table: Expression, key: tuple[Any, ...]) -> Expression:
    """`table[rows, columns]`, as NumPy means it."""
    if len(key) != 2 or table.ndim < 2:
        raise PlainBayesError(f"`{table}` has shape {table.shape}, so {key} is no index of it.")
    rows, columns = key
    if table[rows].ndim < table.ndim:
        return table[rows][columns]
    if isinstance(rows, Expression):
        raise PlainBayesError(f"`{table}` cannot be indexed so. Pick one row at a time.")
    places = _positions(table, rows)
    # Two lists pair up; anything else takes the same columns from every row.
    if isinstance(rows, slice) or isinstance(columns, slice | Expression) or not np.ndim(columns):
        used, which = np.unique(places, return_inverse=True)
        return Stack(*[table.at(row)[columns] for row in used]).at(which)
    pairs = np.stack(np.broadcast_arrays(places, _positions(table.at(0), columns)))
    used, which = np.unique(pairs, axis=1, return_inverse=True)
    return Stack(*[table.at(row).at(column) for row, column in used.T]).at(which.ravel())


def positions_of(key: Any, labels: tuple[Any, ...] | None, size: int, owner: str) -> Array:
    """The positions that one key, or an array of keys, stands for."""
    if _is_mask(key, size) and not (labels and isinstance(labels[0], bool)):
        return np.flatnonzero(key)
    if labels is not None:
        keys = as_labels(list(key) if isinstance(key, range) else key)
        items = keys.ravel().tolist()
        if lookup_key(labels[0]) is not labels[0]:
            labels, items = tuple(map(lookup_key, labels)), list(map(lookup_key, items))
        table = {label: position for position, label in enumerate(labels)}
        try:
            return np.array([table[item] for item in items], np.intp).reshape(keys.shape)
        except KeyError as missing:
            raise PlainBayesError(
                f"{owner} has no member {missing}: its labels are {as_formula(labels)}. "
                "Check the spelling, or add the label to .each()."
            ) from None
    positions = np.asarray(key)
    is_whole = positions.dtype.kind in "iuf" and np.all(positions == np.floor(positions))
    if not is_whole or np.any((positions < -size) | (positions >= size)):
        raise PlainBayesError(
            f"{owner} has positions 0 to {size - 1}, so it cannot be indexed by "
            f"{as_formula(positions)}. To pick by label, declare it with .each(labels)."
        )
    return positions.astype(np.intp) % size


def _is_mask(key: Any, size: int) -> bool:
    is_list = isinstance(key, list) or (hasattr(key, "dtype") and np.ndim(key) == 1)
    return is_list and len(key) == size and all(isinstance(x, bool | np.bool_) for x in key)


class _PositionOf(Expression):
    """Where an unknown label is among those of a vector."""

    row_axes = (0,)

    def __init__(self, label: Expression, vector: Expression) -> None:
        super().__init__((label,), label.shape)
        self.vector = vector

    def compute(self, points: Points, *values: Any) -> Any:
        labels, owner = self.vector.labels, f"`{self.vector}`"
        return positions_of(values[0], labels, self.vector.shape[0], owner) * 1.0

    def rebuilt(self, *children: Expression) -> Expression:
        return _PositionOf(children[0], self.vector)

    def write(self, *parts: Formula) -> Formula:
        return parts[0]

    def span(self, *spans: Span) -> Span:
        return 0, self.vector.shape[0] - 1
