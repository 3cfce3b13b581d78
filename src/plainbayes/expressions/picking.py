"""Indexing a vector as users write it: by label, by position, or by an unknown."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula, as_formula
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.core import Expression, Stack
from plainbayes.expressions.labels import as_labels, lookup_key
from plainbayes.expressions.points import Points
from plainbayes.expressions.spans import Span
from plainbayes.expressions.vectors import Index
from plainbayes.numerics import Array


def pick(vector: Expression, key: Any) -> Expression:
    """`vector[key]`: by label where the vector has labels, else by position."""
    if not vector.shape:
        raise PlainBayesError(f"`{vector}` is a single unknown. Declare a group with .each(n).")
    if isinstance(key, Expression):
        return Index.of(vector, key if vector.labels is None else _PositionOf(key, vector))
    if isinstance(key, slice):
        return vector.at(np.arange(vector.shape[0])[key])
    if isinstance(key, tuple) and not (vector.labels and key in vector.labels):
        return _pick_cells(vector, key)
    return vector.at(positions_of(key, vector.labels, vector.shape[0], f"`{vector}`"))


def _pick_cells(table: Expression, key: tuple[Any, ...]) -> Expression:
    """`table[rows, columns]`, as NumPy means it."""
    if not 0 < len(key) <= table.ndim:
        raise PlainBayesError(f"`{table}` has shape {table.shape}, so {key} is no index of it.")
    rows, rest = table[key[0]], key[1] if len(key) == 2 else key[1:]
    if len(key) == 1:
        return rows
    if rows.ndim < table.ndim:
        return rows[rest]
    if len(key) > 2 or any(isinstance(each, Expression) and each.shape for each in key):
        raise PlainBayesError(f"`{table}` cannot be indexed so. Pick one row at a time.")
    places: Any = getattr(rows, "positions", None)
    if isinstance(key[0], slice) or isinstance(rest, slice | Expression) or not np.ndim(rest):
        used, which = np.unique(places, return_inverse=True)
        return Stack(*[table.at(row)[rest] for row in used]).at(which)
    pairs = np.stack(np.broadcast_arrays(places, positions_of(rest, None, table.shape[1], "A row")))
    used, which = np.unique(pairs, axis=1, return_inverse=True)
    return Stack(*[table.at(row).at(column) for row, column in used.T]).at(which.ravel())


def positions_of(key: Any, labels: tuple[Any, ...] | None, size: int, owner: str) -> Array:
    """The positions that one key, or an array of keys, stands for."""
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
    if positions.dtype == bool and positions.shape == (size,):
        return np.flatnonzero(positions)
    is_whole = positions.dtype.kind in "iuf" and np.all(positions == np.floor(positions))
    if not is_whole or np.any((positions < -size) | (positions >= size)):
        raise PlainBayesError(
            f"{owner} has positions 0 to {size - 1}, so it cannot be indexed by "
            f"{as_formula(positions)}. To pick by label, declare it with .each(labels)."
        )
    return positions.astype(np.intp) % size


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
