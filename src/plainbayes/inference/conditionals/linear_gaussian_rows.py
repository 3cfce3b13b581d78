"""The rows of a linear-Gaussian block, laid out as matrices and reduced once where they can be."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from plainbayes.display.formulas import listed
from plainbayes.errors import LimitError
from plainbayes.expressions import Constant, Expression, Variable
from plainbayes.expressions.linear import ONE, Piece, linear_pieces
from plainbayes.limits import MAX_BLOCK_CELLS, MAX_COEFFICIENTS, MAX_NEIGHBOURS
from plainbayes.numerics import Array
from plainbayes.numerics.elimination_order import Elimination
from plainbayes.numerics.least_squares import Rows, compress, triangle
from plainbayes.numerics.packed_rows import Packing

# A crossed factor with more levels than this is packed in rows that are compressed at each point.
_FEW_LEVELS = 8


class Residual(NamedTuple):
    """Rows of Σ pieces ~ Normal(0, scale), each counted so many times."""

    pieces: list[Piece]
    scale: Expression
    counts: Array
    log_constant: float

    @classmethod
    def of(
        cls, pieces: list[Piece], scale: Expression, counts: Array, log_constant: float
    ) -> Residual:
        """The residual, with the known part of each row's scale moved into the pieces."""
        parts = linear_pieces(scale, set()) or []
        if len(parts) == 1 and np.all(parts[0].weights > 0):
            known, scale = parts[0].weights, parts[0].factor
            if np.any(known != 1):
                pieces = [piece.times(Constant(1 / known)) for piece in pieces]
            log_constant -= float(np.sum(counts * np.log(known)))
        return cls(pieces, scale, counts, log_constant - counts.sum() * math.log(2 * math.pi) / 2)

    @property
    def is_separable(self) -> bool:
        """Whether the unknown factors are alike in every row, so the rows can be reduced once."""
        return not self.scale.shape and not any(piece.factor.shape for piece in self.pieces)


class Sparsity:
    """Which local unknowns the rows of a residual hold. Those are numbered from their `starts`."""

    def __init__(self, residual: Residual, starts: dict[Variable | None, int]) -> None:
        rows = len(residual.counts)
        slots: list[Array] = []
        # The pieces, split so that each takes one slot in every row, as an offset would.
        self.pieces: list[tuple[Piece, int]] = []
        for piece in (each for each in residual.pieces if each.variable in starts):
            own, is_new = starts[piece.variable] + piece.positions, np.ones(rows, bool)
            entry = piece._replace(variable=None)
            for slot, held in enumerate(slots):
                if (is_same := held == own).any():
                    self.pieces.append((entry._replace(weights=piece.weights * is_same), slot))
                    is_new &= ~is_same
            if is_new.any():
                self.pieces.append((entry._replace(weights=piece.weights * is_new), len(slots)))
                slots.append(np.where(is_new, own, -1))
        self.pattern = np.array(slots, np.intp).reshape(len(slots), rows if slots else 0)
        # Rows that hold the same unknowns are put in `order`, in runs of `sizes`, and compressed.
        self.order: Array | None = None
        self.sizes: Array | None = None
        if slots and not (slots[0][1:] > slots[0][:-1]).all():
            order = np.lexsort(self.pattern)
            (firsts,) = np.nonzero(np.diff(self.pattern[:, order], prepend=-2).any(axis=0))
            kept = len(slots) + len(_extras(self.pieces)) * residual.is_separable
            if kept * len(firsts) < rows:
                self.order, self.sizes = order, np.diff(firsts, append=rows)
                self.pattern = np.tile(self.pattern[:, order[firsts]], kept)


def _extras(pieces: list[tuple[Piece, int]]) -> list[int]:
    """Which pieces need columns of their own: they have a factor, and another is in their place."""
    spans, found = [range(place, place + piece.span) for piece, place in pieces], []
    plain = (own for own, (x, _) in zip(spans, pieces, strict=True) if not x.factor.variables)
    taken = set().union(*plain)
    for i, (piece, _) in enumerate(pieces):
        if piece.factor.variables and not taken.isdisjoint(spans[i]):
            found.append(i)
        taken.update(spans[i])
    return found


class Columns:
    """The unknowns in order: first the `sparse` ones, of which each row holds few, then the rest.

    A variable is sparse if that saves more dense columns than it adds to the square of the widest
    front. So groups, their slopes, nested factors and chains are, and a crossed factor is not.
    """

    def __init__(self, variables: list[Variable], residuals: list[Residual]) -> None:
        self.starts: dict[Variable | None, int] = {}
        self.order, self.sparsities = Elimination([], 0, 0), [Sparsity(r, {}) for r in residuals]
        groups = sorted((v for v in variables if v.shape), key=lambda v: -v.shape[0])
        for variable in groups:
            self._try_as_sparse(variable, residuals)
        self.sparse = set(self.starts)
        start = self.order.size
        for variable in (v for v in variables if v not in self.starts):
            self.starts[variable], start = start, start + math.prod(variable.shape)
        self.starts[None], self.dense = start, start - self.order.size
        # One vector that stands for them all.
        self.whole = Variable("all", (start,))
        self.starts[self.whole] = 0
        self._check_size(variables, sum(len(residual.counts) for residual in residuals))
        # The `local` variables are a plate, whose `members` are independent given the `columns`.
        self.local: list[Variable] = []
        for variable in (v for v in groups if v in self.sparse):
            more = [*self.local, variable]
            if variable.shape == more[0].shape and all(_is_by_member(more, r) for r in residuals):
                self.local = more
        self.members = self.local[0].shape[0] if self.local else 0
        self.columns = [v for v in variables if v not in set(self.local)]
        self.shared = start - self.members * len(self.local)

    def _try_as_sparse(self, variable: Variable, residuals: list[Residual]) -> None:
        widest = min(math.sqrt(self.order.width**2 + variable.shape[0]), MAX_NEIGHBOURS + 1)
        for residual in residuals:
            own = [piece for piece in residual.pieces if piece.variable is variable]
            if len(own) > MAX_NEIGHBOURS or any(piece.is_matrix for piece in own):
                return
        starts = self.starts | {variable: self.order.size}
        sparsities = [Sparsity(residual, starts) for residual in residuals]
        patterns = [each.pattern for each in sparsities if each.pieces]
        order = Elimination(patterns, self.order.size + variable.shape[0], widest)
        if order.is_complete:
            self.starts, self.sparsities, self.order = starts, sparsities, order

    def _check_size(self, variables: list[Variable], rows: int) -> None:
        if self.dense <= MAX_COEFFICIENTS and rows * self.dense <= MAX_BLOCK_CELLS:
            return
        raise LimitError(
            f"There are {self.dense:,} coupled coefficients in "
            f"{listed([v for v in variables if v not in self.sparse])}, and {rows:,} rows. Apart "
            f"from chains and one set of nested group effects, the limit is {MAX_COEFFICIENTS:,} "
            f"coefficients, and {MAX_BLOCK_CELLS:,} of those times rows. Use fewer, or a sampler."
        )

    def of(self, variable: Variable) -> slice:
        return slice(self.starts[variable], self.starts[variable] + math.prod(variable.shape))

    def picked_by(self, slopes: list[Piece], shape: tuple[int, ...]) -> tuple[Array, Array] | None:
        """For rows that are each a known multiple of one unknown: its position, and the weight."""
        if not slopes or any(piece.is_matrix or piece.factor is not ONE for piece in slopes):
            return None
        positions, weights = np.zeros(shape, np.intp), np.zeros(shape)
        for piece in slopes:
            if np.any((weights != 0) & (piece.weights != 0)):
                return None
            own = self.starts[piece.variable] + piece.positions
            positions, weights = np.where(piece.weights, own, positions), weights + piece.weights
        return positions, weights


def _is_by_member(variables: list[Variable], residual: Residual) -> bool:
    pieces = [piece for piece in residual.pieces if piece.variable in set(variables)]
    return all(np.all(piece.positions == pieces[0].positions) for piece in pieces[1:])


def _placed(
    pieces: list[Piece], layout: Columns, sparsity: Sparsity, may_pack: bool
) -> tuple[list[tuple[Piece, int]], Packing | None]:
    """The pieces of dense unknowns, each with its first entry; and any packing of those entries."""
    local, starts = len(sparsity.pattern), []
    for piece in (each for each in pieces if each.variable not in layout.sparse):
        start = layout.starts[piece.variable] - layout.order.size
        # One member in every row takes one entry, as an offset does.
        is_one = (
            piece.variable is not None and not piece.is_matrix and np.size(piece.positions) == 1
        )
        starts.append(
            (piece._replace(variable=None), start + np.asarray(piece.positions).item())
            if is_one
            else (piece, start)
        )
    crossed = [(x, start) for x, start in starts if x.span > _FEW_LEVELS and not x.is_matrix]
    if not (may_pack and crossed) or sparsity.order is None:
        return [(piece, local + start) for piece, start in starts], None
    narrow = [(x, start) for x, start in starts if x.span <= _FEW_LEVELS or x.is_matrix]
    columns = np.array(sorted({start + i for x, start in narrow for i in range(x.span)}), np.intp)
    placed = [(piece, local + int(columns.searchsorted(start))) for piece, start in narrow]
    placed += [
        (x._replace(variable=None), local + len(columns) + i) for i, (x, _) in enumerate(crossed)
    ]
    positions = [np.broadcast_to(start + x.positions, len(sparsity.order)) for x, start in crossed]
    return placed, Packing(layout.dense + 1, columns, [x[sparsity.order] for x in positions])


class Part:
    """One residual as a matrix, with a row for each entry of its rows.

    The entries are for its local unknowns, the dense ones and the offset. Before and after those
    lie extra entries, local and dense, which are added to them once their factors are known.
    """

    def __init__(self, residual: Residual, sparsity: Sparsity, layout: Columns) -> None:
        rows, self.local, self._order = len(residual.counts), len(sparsity.pattern), sparsity.order
        dense, self._packing = _placed(residual.pieces, layout, sparsity, not residual.is_separable)
        self.width = self.local + (self._packing.entries if self._packing else layout.dense + 1)
        pieces = sparsity.pieces + dense
        extras, self._first = _extras(pieces), len(_extras(sparsity.pieces))
        matrix = np.zeros((self.width + sum(pieces[i][0].span for i in extras), rows))
        self.factors: list[Expression] = []
        # For each factor: the entries that it is for, and any extra ones that it multiplies.
        self._targets: list[tuple[slice, slice | None]] = []
        free = 0
        for i, (piece, place) in enumerate(pieces):
            start, span = self._first + place, piece.span
            if i in extras:
                start = free if free < self._first else free + self.width
                free += span
            source = slice(start, start + span)
            piece.add_to(matrix[source].T)
            if piece.factor.variables:
                self.factors.append(piece.factor)
                self._targets.append((slice(place, place + span), source if i in extras else None))
        matrix *= np.sqrt(residual.counts)
        self._sizes = sparsity.sizes
        self._matrix = (matrix if self._order is None else matrix.take(self._order, axis=1))[None]
        self.scale, self.counts, self.total = residual.scale, residual.counts, residual.counts.sum()
        # How many of the rows hold local unknowns.
        self._held = sparsity.pattern.shape[1]
        if residual.is_separable:
            self._matrix, self._sizes = self._reduced(self._first + self.local), None
        # How many numbers there are to factorise at each point.
        self.work = max(self._matrix.shape[2] * self.width, self._held * (layout.dense + 1))

    def _reduced(self, local: int) -> Array:
        matrix = self._matrix
        if self._sizes is None and (local or matrix.shape[2] <= matrix.shape[1]):
            return matrix
        lengths = np.sqrt(np.einsum("pij,pij->i", matrix[:, local:], matrix[:, local:]))
        kept, rest = (
            Rows(matrix[..., :0], matrix)
            if self._sizes is None
            else compress(matrix, self._sizes, local)
        )
        # Rounding would make a perfect fit, or equal columns, look like very good information.
        factor = triangle(np.asarray(rest)[0].T)
        factor = np.where(np.abs(factor) > 2e-15 * lengths, factor, 0.0)
        factor = factor[factor.any(axis=1)].T
        rest = np.concatenate([np.zeros((local, factor.shape[1])), factor])
        return np.concatenate([kept, rest[None]], axis=2)

    def at(self, scale: Array, factors: list[Array]) -> tuple[Rows, Array]:
        """The rows at some points, and the log of the Normals' constants there."""

        def by_point(values: Array) -> Array:
            if values.ndim == 1:
                return values[:, None, None]
            if self._order is not None and len(values) > 1:
                values = values.take(self._order, axis=0)
            return np.ascontiguousarray(values.T)[:, None]

        inverse = 1 / by_point(scale)
        rows = self._matrix[:, self._first : self._first + self.width] * inverse
        for (target, source), factor in zip(self._targets, factors, strict=True):
            if source is None:
                rows[:, target] *= by_point(factor)
            else:
                rows[:, target] += self._matrix[:, source] * (by_point(factor) * inverse)
        log_scale = self.counts @ np.log(scale) if scale.ndim > 1 else self.total * np.log(scale)
        if self._sizes is not None and self._packing:
            return self._packing.compress(rows, self._sizes), -log_scale
        if self._sizes is not None:
            return compress(rows, self._sizes, self.local), -log_scale
        return Rows(rows[..., : self._held], rows[:, self.local :, self._held :]), -log_scale
