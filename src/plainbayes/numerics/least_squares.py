"""QR factors of block-arrowhead least-squares problems: a Gaussian in square-root form.

Each row is a residual: its entries times the unknowns, plus its last entry. The first `local`
columns are those of the one member of a group that the row touches, and the rest are shared.
Rows have shape (rows, columns, points): there is a separate problem at each point.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.group_index import GroupIndex

# A tall matrix is factorised in blocks that stay in the processor's cache.
_ROWS_AT_ONCE = 4096


def triangle(matrices: Array) -> Array:
    """The R of a QR factorisation, with a diagonal ≥ 0, for a matrix or a stack of them."""
    rows, columns = matrices.shape[-2:]
    if rows > 4 * _ROWS_AT_ONCE and columns < _ROWS_AT_ONCE / 16:
        blocks = np.array_split(matrices, rows // _ROWS_AT_ONCE, axis=-2)
        return triangle(np.concatenate([triangle(block) for block in blocks], axis=-2))
    factor = np.asarray(np.linalg.qr(matrices, mode="r"))
    return factor * np.copysign(1, factor.diagonal(axis1=-2, axis2=-1))[..., None]


class Rows(NamedTuple):
    """Rows with the same sum of squares as some longer list of rows."""

    # One array of shape (members, columns, points) for each local column.
    per_member: list[Array]
    shared: Array


def compress(rows: Array, owners: GroupIndex | None, local: int) -> Rows:
    """Reduce to at most `local` rows per member and a triangle, by modified Gram-Schmidt."""
    if owners is not None and owners.is_one_each:
        return Rows([rows], rows[:0, local:])
    per_member = []
    for column in range(local):
        assert owners is not None
        norm = np.sqrt(owners.reduce(rows[:, column] ** 2))
        unit = (rows[:, column] / owners.spread(np.where(norm > 0, norm, 1.0)))[:, None]
        per_member.append(owners.reduce(unit * rows))
        rows = rows - unit * owners.spread(per_member[-1])
    shared = rows[:, local:]
    if len(shared) > shared.shape[1]:
        shared = triangle(shared.transpose(2, 0, 1)).transpose(1, 2, 0)
    return Rows(per_member, shared)


class Arrow:
    """The factor R of all the rows together, so that R·x + last column is standard Normal."""

    def __init__(self, parts: list[Rows], local: int) -> None:
        self.local = local
        self.pivots: list[Array] = []
        shared = [part.shared for part in parts]
        for part in parts:
            shared += [self._absorb(rows) for rows in part.per_member]
        rows = np.concatenate(shared).transpose(2, 0, 1)
        points, count, columns = rows.shape
        if count < columns:
            rows = np.concatenate([rows, np.zeros((points, columns - count, columns))], axis=1)
        elif count < 4 * columns:
            # Householder's method loses small rows that come before huge ones.
            order = np.argsort(-np.abs(rows[:, :, :-1]).max(axis=2, initial=0), axis=1)
            rows = rows[np.arange(points)[:, None], order]
        if not np.isfinite(rows).all():
            rows = np.nan_to_num(rows, nan=1e150, posinf=1e150, neginf=-1e150)
        self.shared = triangle(rows)

    def _absorb(self, rows: Array) -> Array:
        """Givens rotations of one row per member into the pivots. Returns the shared rest."""
        for column in range(self.local):
            if column == len(self.pivots):
                self.pivots.append(rows)
                return rows[:0, self.local :]
            pivot = self.pivots[column]
            ours, theirs = pivot[:, column, None], rows[:, column, None]
            norm = np.sqrt(ours * ours + theirs * theirs)
            is_empty = norm == 0
            cos, sin = (ours + is_empty) / (norm + is_empty), theirs / (norm + is_empty)
            self.pivots[column], rows = cos * pivot + sin * rows, cos * rows - sin * pivot
        return rows[:, self.local :]

    def at(self, points: Array) -> Arrow:
        """The factors at some of the points, which may repeat."""
        part = object.__new__(Arrow)
        part.local, part.shared = self.local, self.shared[points]
        part.pivots = [pivot[..., points] for pivot in self.pivots]
        return part

    def log_integral(self) -> Array:
        """log ∫ exp(−½ Σ residual²) over all the unknowns."""
        diagonal = np.abs(self.shared.diagonal(axis1=1, axis2=2))
        total = (np.log(2 * np.pi) / 2 - np.log(diagonal[:, :-1])).sum(axis=1)
        for column, pivot in enumerate(self.pivots):
            total += (np.log(2 * np.pi) / 2 - np.log(np.abs(pivot[:, column]))).sum(axis=0)
        return total - diagonal[:, -1] ** 2 / 2

    @cached_property
    def _inverse(self) -> Array:
        factor = self.shared[:, :-1, :-1]
        is_singular = (factor.diagonal(axis1=1, axis2=2) == 0).sum(axis=1) > 0
        return np.linalg.inv(factor + is_singular[:, None, None] * np.eye(factor.shape[1]))

    def project(self, members: Array, local: Array, shared: Array) -> tuple[Array, Array]:
        """The means of some linear combinations, and their loadings on independent noise.

        Combination i has weights `local[:, i, j]` on member `members[i, j]`, and `shared[i]` on
        the shared columns. The loadings have shape (combinations, noises, points).
        """
        loadings: list[Array] = []
        remainder = np.concatenate(
            [shared, np.zeros_like(shared, shape=(len(shared), 1, shared.shape[2]))], axis=1
        )
        pivots = [pivot[members] for pivot in self.pivots] if members.size else []
        for column, pivot in enumerate(pivots):
            earlier = sum(w * p[:, :, column] for w, p in zip(loadings, pivots, strict=False))
            loadings.append((local[column] - earlier) / pivot[:, :, column])
            remainder = remainder - (loadings[-1][:, :, None] * pivot[:, :, self.local :]).sum(1)
        noise = (remainder[:, :-1].transpose(2, 0, 1) @ self._inverse).transpose(1, 2, 0)
        means = remainder[:, -1] - (noise * self.shared[:, :-1, -1].T).sum(axis=1)
        return means, np.concatenate([*loadings, noise], axis=1)

    def solve(self, noise: Array) -> tuple[list[Array], Array]:
        """The unknowns that have this noise: an array for each local column, and the shared ones.

        The noise has a column for each point, with that of each member and then the shared noise.
        """
        own, rest = np.split(noise, [len(noise) - self.shared.shape[1] + 1])
        shared = (self._inverse @ (rest.T - self.shared[:, :-1, -1])[:, :, None])[:, :, 0].T
        local: list[Array] = []
        for column, pivot in reversed(list(enumerate(self.pivots))):
            known = pivot[:, -1] + (pivot[:, self.local : -1] * shared).sum(axis=1)
            known = known + sum(pivot[:, column + 1 + i] * later for i, later in enumerate(local))
            local.insert(0, (own[column :: self.local] - known) / pivot[:, column])
        return local, shared
