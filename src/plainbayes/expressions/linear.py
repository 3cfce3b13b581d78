"""Finding that an expression is linear in some unknowns, however it was written."""

from __future__ import annotations

from collections.abc import Set
from typing import Any, NamedTuple

import numpy as np

from plainbayes.expressions.base import Constant, Expression, Variable
from plainbayes.expressions.calls import Call, Stack, as_expression, where
from plainbayes.expressions.rows import take
from plainbayes.expressions.vectors import Index, MatMul, Total
from plainbayes.numerics import Array

ONE, _MINUS_ONE = as_expression(1), as_expression(-1)
_LARGEST_MATRIX, _MOST_FACTORS = 50_000_000, 24


class Piece(NamedTuple):
    """One summand of each row: factor · weights · variable[positions].

    With no variable it is an offset. A vector with no positions is multiplied as a whole:
    `weights` then has a last axis that runs over its members.
    """

    variable: Variable | None
    positions: Any
    weights: Array
    factor: Expression

    @property
    def is_matrix(self) -> bool:
        return self.variable is not None and self.positions is None

    @property
    def coefficient(self) -> Expression:
        return self.factor * self.weights

    def times(self, other: Expression) -> Piece:
        if not isinstance(other, Constant):
            return self._replace(factor=self.factor * other)
        value = other.value[..., None] if self.is_matrix else other.value
        return self._replace(weights=self.weights * value)

    @property
    def span(self) -> int:
        """How many members the variable has; 1 for a number or an offset."""
        return self.variable.shape[0] if self.variable is not None and self.variable.shape else 1

    def matrix(self, rows: int) -> Array:
        """The weights, with a row for each row and a column for each member of the variable."""
        if self.is_matrix:
            return np.broadcast_to(self.weights, (rows, self.span))
        return self.add_to(np.zeros((rows, self.span)))

    def add_to(self, matrix: Array) -> Array:
        if self.is_matrix:
            matrix += self.weights
        elif self.span == 1:
            matrix[:, 0] += self.weights
        else:
            matrix[np.arange(len(matrix)), self.positions] += self.weights
        return matrix


Pieces = list[Piece] | None


def linear_pieces(expression: Expression, unknowns: Set[Variable]) -> Pieces:
    """Pieces that sum to the expression, with factors free of `unknowns`, if there are any."""
    return expression.fold(lambda node, *parts: pieces_of(node, parts, unknowns))


def linear_parts(
    expressions: list[Expression], unknowns: Set[Variable], given: Set[Variable] | None = None
) -> list[Expression]:
    """The largest parts that are linear in the unknowns, with slopes in any `given` alone."""
    known: dict[Expression, Pieces] = {}
    found: dict[Expression, None] = {}
    pending = list(expressions)
    while pending:
        node = pending.pop()
        if node.variables.isdisjoint(unknowns) or node in found:
            continue
        pieces = node.fold(lambda each, *parts: pieces_of(each, parts, unknowns), known)
        slopes = slopes_of(pieces)
        if pieces is None or not all(given is None or p.factor.variables <= given for p in slopes):
            pending += node.children
        else:
            found[node] = None
    return list(found)


def slopes_of(pieces: Pieces) -> list[Piece]:
    """The pieces that hold one of the unknowns."""
    return [piece for piece in pieces or () if piece.variable is not None]


def total_slope(pieces: Pieces) -> Expression:
    """The sum of the coefficients of the pieces that hold one of the unknowns."""
    return as_expression(sum(piece.coefficient for piece in slopes_of(pieces)))


def offset_of(pieces: list[Piece]) -> Expression:
    """The sum of the pieces that hold none of the unknowns."""
    return as_expression(sum(p.coefficient for p in pieces if p.variable is None))


def pieces_of(node: Expression, parts: tuple[Pieces, ...], unknowns: Set[Variable]) -> Pieces:
    """One step of `linear_pieces`, from the pieces of the node's children."""
    if isinstance(node, Constant):
        return None if node.value.dtype == object else [Piece(None, None, node.value * 1.0, ONE)]
    if isinstance(node, Variable) and node in unknowns:
        return [Piece(node, np.arange(node.shape[0]) if node.shape else 0, np.ones(()), ONE)]
    is_free = node.variables.isdisjoint(unknowns)
    # Splitting an offset only pays where it has rows, whose constants can then be reduced once.
    pieces = _split(node, parts, unknowns) if node.ndim == 1 or not (node.ndim or is_free) else None
    return [Piece(None, None, np.ones(()), node)] if pieces is None and is_free else pieces


def _split(node: Expression, parts: tuple[Pieces, ...], unknowns: Set[Variable]) -> Pieces:
    if isinstance(node, Call):
        return _split_call(node, parts, unknowns)
    if isinstance(node, MatMul):
        return _split_product(node, parts, unknowns)
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    if isinstance(node, Index) and node.positions is not None and node.children[0].ndim == 1:
        size = node.children[0].shape[0]
        return [_taken(piece, node.positions, size) for piece in known[0]]
    if isinstance(node, Stack):
        units = np.eye(len(parts))
        return [piece.times(Constant(units[i])) for i, part in enumerate(known) for piece in part]
    if isinstance(node, Total) and node.operation is np.add and node.children[0].ndim == 1:
        return _mixed(np.ones(node.children[0].shape), known[0])
    return None


def _split_call(node: Call, parts: tuple[Pieces, ...], unknowns: Set[Variable]) -> Pieces:
    function, children = node.function, node.children

    def scaled(position: int, by: Expression) -> Pieces:
        pieces = parts[position]
        if pieces is None or not by.variables.isdisjoint(unknowns):
            return None
        return [piece.times(by) for piece in pieces]

    def joined(first: Pieces, second: Pieces) -> Pieces:
        return None if first is None or second is None else first + second

    if function is np.add:
        return joined(*parts)
    if function is np.subtract:
        return joined(parts[0], scaled(1, _MINUS_ONE))
    if function is np.negative:
        return scaled(0, _MINUS_ONE)
    if function is np.divide:
        return scaled(0, 1 / children[1])
    if function is np.where:
        case = children[0]
        if not case.variables.isdisjoint(unknowns):
            return None
        return joined(_only_where(case, parts[1]), _only_where(~case, parts[2]))
    if function is not np.multiply:
        return None

    def simplicity(child: Expression) -> tuple[bool, ...]:
        return child.variables.isdisjoint(unknowns), isinstance(child, Constant), not child.shape

    multiplier = int(simplicity(children[1]) > simplicity(children[0]))
    return scaled(1 - multiplier, children[multiplier])


def _only_where(case: Expression, pieces: Pieces) -> Pieces:
    """The pieces, and 0 where the case fails, even if they are infinite or undefined there."""
    kept = []
    for piece in pieces or ():
        weights, factor = piece.weights, piece.factor
        if isinstance(case, Constant):
            weights = np.where(case.value[..., None] if piece.is_matrix else case.value, weights, 0)
        elif not np.isfinite(weights).all():
            if piece.is_matrix:
                return None
            weights, factor = np.ones(()), piece.coefficient
        if case.variables or factor.shape:
            factor = where(case, factor, 0)
        kept.append(piece._replace(weights=weights, factor=factor))
    return None if pieces is None else kept


def _split_product(node: MatMul, parts: tuple[Pieces, ...], unknowns: Set[Variable]) -> Pieces:
    left, right = node.children
    if isinstance(right, Constant) and left.ndim == 1 and parts[0] is not None:
        return _mixed(right.value.T * 1.0, parts[0])
    if parts[1] is None or right.ndim != 1 or not left.variables.isdisjoint(unknowns):
        return None
    if isinstance(left, Constant):
        return _mixed(left.value.astype(float, copy=False), parts[1])
    units = np.eye(right.shape[0])
    return [
        _taken(piece, np.array(i), len(units)).times(left @ unit)
        for i, unit in enumerate(units)
        for piece in parts[1]
    ]


def _taken(piece: Piece, rows: Array, size: int) -> Piece:
    members = piece.weights.shape[-1:] if piece.is_matrix else ()
    weights = np.broadcast_to(piece.weights, (size, *members))[rows]
    positions = piece.positions
    if np.ndim(positions):
        positions = np.broadcast_to(positions, size)[rows]
    return Piece(piece.variable, positions, weights, ONE).times(take(piece.factor, rows, (size,)))


def _mixed(mixer: Array, pieces: list[Piece]) -> Pieces:
    """The pieces of `mixer @ vector`, from those of the vector."""
    size, mixed = mixer.shape[-1], []
    for piece in pieces:
        variable = piece.variable
        if piece.factor.shape and variable is not None:
            # As in variable selection, each member has a factor of its own, and so is a piece.
            if size > _MOST_FACTORS:
                return None
            pairs = ((_taken(piece, np.array(i), size), x) for i, x in enumerate(mixer.T))
            mixed += [own.times(Constant(x)) for own, x in pairs if own.weights.any()]
        elif piece.factor.shape:
            offset = Constant(mixer) @ (piece.factor * np.broadcast_to(piece.weights, size))
            mixed.append(Piece(None, None, np.ones(()), offset))
        elif variable is None or not variable.shape:
            mixed.append(piece._replace(weights=mixer @ np.broadcast_to(piece.weights, size)))
        elif size == variable.shape[0] and np.array_equal(piece.positions, np.arange(size)):
            weights = mixer if np.all(piece.weights == 1) else mixer * piece.weights
            mixed.append(Piece(variable, None, weights, piece.factor))
        elif size * variable.shape[0] <= _LARGEST_MATRIX:
            mixed.append(Piece(variable, None, mixer @ piece.matrix(size), piece.factor))
        else:
            return None
    return mixed
