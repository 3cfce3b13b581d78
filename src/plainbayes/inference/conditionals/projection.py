"""Linear combinations of a Gaussian block's unknowns: their means, and loadings on its noise."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plainbayes.expressions.linear import ONE, Piece, slopes_of
from plainbayes.inference.conditionals.linear_gaussian_rows import Columns
from plainbayes.numerics import Array
from plainbayes.numerics.group_index import GroupIndex
from plainbayes.numerics.least_squares import triangle

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# About how many loadings are worked out together, so that they stay in the processor's cache.
_AT_ONCE, _FEWEST_ROWS = 1 << 16, 256


class Loadings(NamedTuple):
    """Rows of unit length, over the noise of the members and then that of the shared unknowns."""

    local: csr_array
    shared: Array

    @classmethod
    def stacked(cls, parts: list[Loadings]) -> Loadings:
        from scipy.sparse import vstack

        local, shared = zip(*parts, strict=True)
        return parts[0] if len(parts) == 1 else cls(vstack(local, "csr"), np.vstack(shared))

    @property
    def noises(self) -> int:
        return self.local.shape[1] + self.shared.shape[1]

    def sparse(self) -> csr_array:
        from scipy.sparse import csr_array, hstack

        return hstack([self.local, csr_array(self.shared)], "csr")

    def dense(self, rows: Array) -> tuple[Array, Array]:
        """Some rows, in just the columns that they use, and those columns."""
        local = self.local[rows]
        used = np.unique(local.indices)
        columns = np.append(used, np.arange(local.shape[1], self.noises))
        return np.hstack([local[:, used].toarray(), self.shared[rows]]), columns

    def at(self, rows: Array | slice) -> Loadings:
        return Loadings(self.local[rows], self.shared[rows])

    def correlations(self, other: Loadings) -> Array:
        found = self.shared @ other.shared.T
        return found + (self.local @ other.local.T).toarray() if self.local.nnz else found

    def by_member(self) -> Array:
        """An order of the rows in which those of one member are together."""
        # A row's first noise is its own member's, and its last is that of the outermost group.
        noises, ends = np.append(self.local.indices, 0), self.local.indptr
        return np.lexsort((noises[ends[:-1]], noises[ends[1:] - 1]))


class Projection:
    """Some combinations at each of some points, whose axis is last."""

    def __init__(
        self, projector: Projector, of_rows: Callable[[slice], Array], points: int
    ) -> None:
        self._projector, self._of_rows = projector, of_rows
        size = max(projector.rows * _AT_ONCE // max(projector.work * points, 1), _FEWEST_ROWS)
        self._chunks = [slice(start, start + size) for start in range(0, projector.rows, size)]
        self.mean, self.variance = np.empty((2, projector.rows, points))
        for chunk in self._chunks:
            found = of_rows(chunk)
            self.mean[chunk] = found[-1]
            self.variance[chunk] = np.einsum("kip,kip->ip", found[:-1], found[:-1])

    @property
    def sd(self) -> Array:
        return np.sqrt(self.variance)

    @property
    def root(self) -> Array:
        """The Cholesky factor of the covariance, if the combinations were taken jointly."""
        rows, points = self.mean.shape
        loadings = np.nan_to_num(self._of_rows(slice(None))[:-1].transpose(2, 0, 1))
        return triangle(np.concatenate([loadings, np.zeros((points, rows, rows))], axis=1)).T

    def standardised(self) -> Loadings:
        """The loadings at the only point."""
        from scipy.sparse import csr_array

        noises, layout, sd = self._projector.noises.T, self._projector.layout, self.sd
        local, shared = np.empty(noises.shape), np.empty((len(noises), layout.dense))
        for chunk in self._chunks:
            found = self._of_rows(chunk)[:-1, :, 0].T / np.where(sd[chunk], sd[chunk], 1)
            local[chunk], shared[chunk] = np.split(found, [noises.shape[1]], axis=1)
        is_used = noises >= 0
        entries = local[is_used], noises[is_used], np.append(0, is_used.sum(axis=1).cumsum())
        return Loadings(csr_array(entries, shape=(len(noises), layout.order.size)), shared)


class _Term(NamedTuple):
    """Weights for each row on one of the `unknowns` each or, as a matrix, on all of them."""

    unknowns: Array
    weights: Array

    def times(self, loadings: Array, rows: slice) -> Array:
        if self.weights.ndim == 1:
            found = loadings[:, self.unknowns[rows]]
            weights = self.weights[rows, None]
            return found if (weights == 1).all() else found * weights
        noises, _, points = loadings.shape
        own = loadings[:, self.unknowns]
        if noises > points:
            found = self.weights[rows] @ own.transpose(1, 2, 0).reshape(-1, points * noises)
            return found.reshape(-1, points, noises).transpose(2, 0, 1)
        return self.weights[rows] @ own


class Projector:
    """The weights of some combinations. Unless they are `joint`, each has its own local noises."""

    def __init__(self, layout: Columns, pieces: list[Piece], rows: int, is_joint: bool) -> None:
        self.layout, self.rows = layout, rows
        self._terms, self.factors, plain = [], [], []
        for piece in slopes_of(pieces):
            start, weights = layout.starts[piece.variable], piece.weights
            if piece.is_matrix or (piece.span == 1 and start >= layout.order.size):
                term = _Term(start + np.arange(piece.span), piece.matrix(rows))
            else:
                term = _Term(np.full(rows, start) + piece.positions, np.broadcast_to(weights, rows))
            if term.weights.ndim > 1 and piece.factor is ONE:
                plain.append(term)
            else:
                self._terms.append(term)
                self.factors.append(piece.factor)
        if len(plain) > 1:
            plain = [_Term(*map(np.hstack, zip(*plain, strict=True)))]
        self._terms[:0], self.factors[:0] = plain, [ONE] * len(plain)
        # The local noise of each loading of each row, or -1; and sums, if the terms' differ.
        self._sums: list[tuple[Array, Array, GroupIndex]] = []
        self.noises = self._find_noises(is_joint)
        entries = sum(len(sources) for sources, _, _ in self._sums)
        self.work = rows * (len(self.noises) + layout.dense + 1) + entries

    def _find_noises(self, is_joint: bool) -> Array:
        ancestors, size, rows = self.layout.order.ancestors, self.layout.order.size, self.rows
        local = [term for term in self._terms if term.unknowns.min(initial=size) < size]
        if not local:
            return np.zeros((0, rows), np.intp)
        if not is_joint and all(term.weights.ndim == 1 for term in local):
            # The unknowns in a row of the model share their ancestors, so their loadings add.
            own = np.array([ancestors.take(term.unknowns, axis=1, mode="clip") for term in local])
            if ((own == (noises := own.max(axis=0))) | (own < 0)).all():
                return np.asarray(noises)
        found = []
        for unknowns, weights in self._terms:
            places = np.nonzero(weights)
            own = np.minimum(unknowns[places[-1]], size)
            depth, i = np.nonzero(ancestors[:, own] >= 0)
            sources = depth * (size + self.layout.dense + 1) + own[i]
            found.append(
                (sources, weights[places][i, None], places[0][i], ancestors[depth, own[i]])
            )
        keys = [row * (not is_joint) * size + noise for *_, row, noise in found]
        used = np.unique(np.concatenate(keys))
        ranks = np.arange(len(used)) - used.searchsorted(used - used % size)
        noises = np.full((ranks.max(initial=-1) + 1, 1 if is_joint else rows), -1)
        noises[ranks, used // size] = used % size
        for (sources, weights, row, _), key in zip(found, keys, strict=True):
            targets = GroupIndex(ranks[used.searchsorted(key)] * rows + row, len(noises) * rows)
            self._sums.append((sources, weights, targets))
        return np.broadcast_to(noises, (len(noises), rows))

    def at(self, loadings: Array, factors: list[Array]) -> Projection:
        """Given the loadings of the block's unknowns, and the value of each of the `factors`."""
        flat, count = loadings.reshape(-1, loadings.shape[2]), len(self.noises)
        points = max(each.shape[-1] for each in (loadings, *factors))
        summed = [
            targets.reduce(flat[sources] * weights).reshape(count, self.rows, flat.shape[1])
            for sources, weights, targets in self._sums
        ]
        aligned = loadings if count and not summed else loadings[-1 - self.layout.dense :]

        def of_rows(rows: slice) -> Array:
            total = None
            for i, (term, factor) in enumerate(zip(self._terms, factors, strict=True)):
                own = term.times(aligned, rows)
                own = np.concatenate([summed[i][:, rows], own]) if summed else own
                if self.factors[i] is not ONE or own.shape[2] < points:
                    factor = factor[rows] if factor.ndim > 1 and len(factor) > 1 else factor
                    own = own * np.broadcast_to(factor, (own.shape[1], points))
                total = own if total is None else np.add(total, own, out=total)
            return np.zeros((len(aligned), self.rows, points))[:, rows] if total is None else total

        return Projection(self, of_rows, points)
