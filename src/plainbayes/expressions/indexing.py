"""Indexing a vector as users write it: by label, by position, or by an unknown."""

from __future__ import annotations

import operator
from numbers import Integral
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula, as_formula
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.base import Constant, Expression, Key, implements
from plainbayes.expressions.calls import Stack, as_expression
from plainbayes.expressions.intervals import Span
from plainbayes.expressions.labels import Label, as_labels, lookup_key
from plainbayes.expressions.layout import Layout
from plainbayes.expressions.missing import (
    CODE_OF_MISSING,
    is_masked,
    is_missing,
    may_be_codes,
    missing_in,
)
from plainbayes.expressions.order import Order, order_of, padded, paired, require_one_order
from plainbayes.expressions.vectors import Component, Index, Position
from plainbayes.numerics import Array


@implements(operator.getitem)
def pick(vector: Expression, key: Any) -> Expression:
    """`vector[key]`: by label where the vector has labels, else by position."""
    if not vector.shape:
        raise PlainBayesError(f"`{vector}` is a single unknown. Declare a group with .each(n).")
    if isinstance(key, tuple) and not (vector.labels and key in vector.labels):
        return _pick_cells(vector, key)
    members = padded(vector.order, vector.ndim)[0]
    if not isinstance(key, Expression):
        positions = Constant(_positions(vector, key))
        if _is_mask(key, vector.shape[0]) and (marks := order_of(key)):
            kept = order_of(key[np.asarray(key, bool)])
            return vector.at(positions.ordered(kept, (paired([members, *marks]),)))
        return vector.at(positions.ordered(_order_picked(vector, key)))
    if key.is_event and key.shape == vector.shape[:1]:
        raise PlainBayesError(
            f"An unknown mask would pick an unknown number of members of `{vector}`. "
            f"Use pb.where({key}, {vector}, 0)."
        )
    labels = key.labels
    if isinstance(key, Position):
        paired([members, *key.children[0].order])
    elif vector.labels:
        key = _PositionOf(key, vector).ordered(key.order)
    picked = Index.of(vector, key)
    picked.labels = labels
    return picked


def _order_picked(vector: Expression, key: Key) -> Order:
    """A slice loses the labels, so that lags can pair up, unless it takes every row."""
    is_all = isinstance(key, slice) and key == slice(None)
    return padded(vector.order, vector.ndim)[:1] if is_all else order_of(key)


def _positions(vector: Expression, key: Key) -> Array:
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
        raise PlainBayesError(f"{key!s} picks no member of `{vector}`. Pick at least one.")
    return positions


def _pick_cells(table: Expression, key: tuple[Key, ...]) -> Expression:
    """`table[rows, columns]`, as NumPy means it."""
    if table.ndim == 1 and len(key) == 2 and (key[0] is None) != (key[1] is None):
        row = as_expression([table[key[key[0] is None]]])
        return row if key[0] is None else row.T
    if len(key) != 2 or table.ndim < 2:
        raise PlainBayesError(f"`{table}` has shape {table.shape}, so {key} is no index of it.")
    rows, columns = key
    if table[rows].ndim < table.ndim:
        return table[rows][columns]
    if isinstance(rows, Expression):
        raise PlainBayesError(f"`{table}` cannot be indexed so. Pick one row at a time.")
    if table.ndim == 2 and isinstance(columns, Integral):
        is_all = isinstance(rows, slice) and rows == slice(None)
        column = int(positions_of(columns, None, table.shape[1], f"A row of `{table}`"))
        return Component.of(table if is_all else table[rows], column)
    places = _positions(table, rows)
    # Two lists pair up; anything else takes the same columns from every row.
    if (
        isinstance(rows, slice)
        or isinstance(columns, slice | Expression)
        or not np.asarray(columns).ndim
    ):
        used, which = np.unique(places, return_inverse=True)
        cells = as_expression([table.at(row)[columns] for row in used])
        return cells.at(Constant(which).ordered(_order_picked(table, rows)))
    pairs = np.stack(np.broadcast_arrays(places, _positions(table.at(0), columns)))
    used, which = np.unique(pairs, axis=1, return_inverse=True)
    cells = Stack(*[table.at(row).at(column) for row, column in used.T])
    return cells.at(Constant(which.ravel()).ordered(require_one_order(rows, columns)))


def positions_of(key: Any, labels: tuple[Label, ...] | None, size: int, owner: str) -> Array:
    """The positions that one key, or an array of keys, stands for."""
    if is_masked(key):
        raise PlainBayesError(f"The index of {owner} has masked, missing rows. Drop or fill them.")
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
            if is_missing(missing.args[0]) or missing.args[0] == -1:
                raise _missing_label(owner, missing.args[0]) from None
            raise PlainBayesError(
                f"{owner} has no member {missing}: its labels are {as_formula(labels)}. "
                "Check the spelling, or add the label to .each()."
            ) from None
    positions = np.asarray(key)
    if missing_in(positions).any():
        raise _missing_label(owner, None)
    is_whole = positions.dtype.kind in "iuf" and np.all(positions == np.floor(positions))
    if not is_whole or np.any((positions < -size) | (positions >= size)):
        raise PlainBayesError(
            f"{owner} has positions 0 to {size - 1}, so it cannot be indexed by "
            f"{as_formula(positions)}. To pick by label, declare it with .each(labels)."
        )
    wrapped = positions.astype(np.intp) % size
    if positions.ndim and np.any(positions < 0) and may_be_codes(key, np.unique(wrapped)):
        raise PlainBayesError(
            f"The index of {owner} has negative positions (the first in row "
            f"{np.argwhere(positions < 0)[0, 0]}), and {CODE_OF_MISSING}. Drop or fill those rows. "
            f"To count from the end, write positions % {size}."
        )
    return wrapped


def _missing_label(owner: str, label: object) -> PlainBayesError:
    why = "" if is_missing(label) else f" ({CODE_OF_MISSING})"
    return PlainBayesError(f"The index of {owner} is missing in some rows{why}. Drop or fill them.")


def _is_mask(key: Key, size: int) -> bool:
    if isinstance(key, list):
        return len(key) == size and all(isinstance(x, bool | np.bool_) for x in key)
    is_column = hasattr(key, "__array__") and np.asarray(key).shape == (size,)
    return is_column and not is_masked(key) and _is_mask(np.asarray(key).tolist(), size)


class _PositionOf(Expression):
    """Where an unknown label is among those of a vector."""

    row_axes = (0,)

    def __init__(self, label: Expression, vector: Expression) -> None:
        super().__init__((label,), label.shape)
        self.vector = vector

    def compute(self, layout: Layout, *values: Array) -> Array:
        labels, owner = self.vector.labels, f"`{self.vector}`"
        return positions_of(values[0], labels, self.vector.shape[0], owner) * 1.0

    def rebuilt(self, *children: Expression) -> Expression:
        return _PositionOf(children[0], self.vector)

    def write(self, *parts: Formula) -> Formula:
        return parts[0]

    def span(self, *spans: Span) -> Span:
        return 0, self.vector.shape[0] - 1
