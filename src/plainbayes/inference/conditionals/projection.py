"""Linear combinations of a Gaussian block's unknowns: their means, and loadings on its noise."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plainbayes.expressions.linear import Piece, slopes_of
from plainbayes.inference.conditionals.linear_gaussian_rows import Columns
from plainbayes.numerics import Array
from plainbayes.numerics.least_squares import Arrow, triangle

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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
        firsts = np.append(self.local.indices, 0)[self.local.indptr[:-1]]
        return np.argsort(firsts, kind="stable")


class Projection:
    """At each of some points, whose axis is last. The first `loadings` are on the `members`."""

    def __init__(self, mean: Array, loadings: Array, members: Array, layout: Columns) -> None:
        self.mean, self.loadings, self._members, self._layout = mean, loadings, members, layout

    @cached_property
    def variance(self) -> Array:
        return np.einsum("ijk,ijk->ik", self.loadings, self.loadings)

    @property
    def sd(self) -> Array:
        return np.sqrt(self.variance)

    @property
    def root(self) -> Array:
        """The Cholesky factor of the covariance, if the combinations were taken jointly."""
        rows, points = self.mean.shape
        padding = np.zeros((points, rows, rows))
        return triangle(np.concatenate([np.nan_to_num(self.loadings.T), padding], axis=1)).T

    def standardised(self) -> Loadings:
        """The loadings at the only point."""
        from scipy.sparse import csr_array

        sd = self.sd
        loadings, kinds = self.loadings[..., 0] / np.where(sd, sd, 1), len(self._layout.local)
        columns = np.hstack([self._members * kinds + kind for kind in range(kinds or 1)])
        rows, count = columns.shape
        entries = loadings[:, :count].ravel(), columns.ravel(), np.arange(rows + 1) * count
        local = csr_array(entries, shape=(rows, self._layout.members * kinds))
        return Loadings(local, loadings[:, count:])


class Projector:
    """The weights of some combinations. Unless they are `joint`, each has its own members."""

    def __init__(self, layout: Columns, pieces: list[Piece], rows: int, is_joint: bool) -> None:
        self.layout, self.pieces, self.rows = layout, slopes_of(pieces), rows
        local = [piece for piece in self.pieces if piece.variable in layout.place]
        is_rowwise = not is_joint and all(
            not p.is_matrix and np.all(p.positions == local[0].positions) for p in local
        )
        if not local:
            self.members = np.zeros((rows, 0), np.intp)
        elif is_rowwise:
            self.members = np.broadcast_to(local[0].positions, rows)[:, None]
        else:
            is_used = sum(np.abs(piece.matrix(rows)).sum(axis=0) for piece in local)
            self.members = np.tile(np.flatnonzero(is_used), (rows, 1))
        self._is_rowwise = is_rowwise
        self.work = rows * (self.members.shape[1] + 1) * (layout.shared + 2)

    @cached_property
    def _weights(self) -> list[Array]:
        def weights(piece: Piece) -> Array:
            if piece.variable not in self.layout.place:
                return piece.matrix(self.rows)
            if self._is_rowwise:
                return piece.weights.reshape(-1, 1)
            return piece.matrix(self.rows)[:, self.members[0]]

        return [weights(piece)[:, :, None] for piece in self.pieces]

    def at(self, arrow: Arrow, factors: list[Array], points: int) -> Projection:
        """Given the block's factorisation, and the value of each piece's factor."""
        layout = self.layout
        local = np.zeros((len(layout.local), *self.members.shape, points))
        shared = np.zeros((self.rows, layout.shared, points))
        for piece, weights, factor in zip(self.pieces, self._weights, factors, strict=True):
            assert piece.variable is not None
            is_local = piece.variable in layout.place
            target = (
                local[layout.place[piece.variable]]
                if is_local
                else shared[:, layout.columns[piece.variable]]
            )
            target += weights * factor[..., None, :]
        return Projection(*arrow.project(self.members, local, shared), self.members, layout)
