"""QR factors of sparse least-squares problems: a Gaussian in square-root form.

Each row is a residual: its entries times the unknowns, plus its last entry. Its first entries are
for the few local unknowns that it holds, and the rest for the shared ones, which any row may hold.
Rows have shape (points, entries, rows): there is a separate problem at each point.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.elimination_order import Elimination

# About how many numbers are rotated together, and the fewest that lie side by side among them.
_IN_CACHE, _LEAST_RUN = 1 << 17, 512
# A tall matrix is factorised in blocks that stay in the processor's cache.
_ROWS_AT_ONCE = 4096
# Normal equations lose four digits where a column has this share of its length outside the others.
_LEAST_SINE = 1e-2


def triangle(matrices: Array) -> Array:
    """The R of a QR factorisation, with a diagonal ≥ 0, for a matrix or a stack of them."""
    rows, columns = matrices.shape[-2:]
    if rows > 4 * _ROWS_AT_ONCE and columns < _ROWS_AT_ONCE / 16:
        blocks = np.array_split(matrices, rows // _ROWS_AT_ONCE, axis=-2)
        return triangle(np.concatenate([triangle(block) for block in blocks], axis=-2))
    factor = np.asarray(np.linalg.qr(matrices, mode="r"))
    return factor * np.copysign(1, factor.diagonal(axis1=-2, axis2=-1))[..., None]


class Remainder(NamedTuple):
    """Rows that are costly to write out, and their Gram matrix, which is a difference.

    Its diagonal was taken from the `squares`, which tell how much rounding it holds.
    """

    gram: Array
    squares: Array
    rows: Callable[[], Array]

    @classmethod
    def of(cls, rows: Array | Remainder) -> Remainder:
        if isinstance(rows, Remainder):
            return rows
        gram = rows @ rows.mT
        return cls(gram, gram.diagonal(axis1=1, axis2=2), lambda: rows)


class Rows(NamedTuple):
    """Rows that hold local unknowns, and rows that have no entries for any."""

    local: Array
    shared: Array | Remainder


def compress(rows: Array, sizes: Array, local: int) -> Rows:
    """Leave `local` entries in only that many rows of each run, by modified Gram-Schmidt.

    The rows come in runs of these `sizes`, which each hold the same unknowns. They are overwritten:
    each local entry by its part that is orthogonal to those before.
    """
    starts = sizes.cumsum() - sizes
    kept = np.zeros((*rows.shape[:2], local, len(sizes)))
    for column in range(local):
        norm = np.sqrt(np.add.reduceat(rows[:, column] ** 2, starts, axis=1))
        unit = (rows[:, column] / np.where(norm > 0, norm, 1.0).repeat(sizes, axis=1))[:, None]
        rest = rows[:, column + 1 :]
        along = np.add.reduceat(unit * rest, starts, axis=2)
        kept[:, column, column], kept[:, column + 1 :, column] = norm, along
        along = along.repeat(sizes, axis=2)
        along *= unit
        rest -= along
    return Rows(kept.reshape(*rows.shape[:2], -1), rows[:, local:])


def _dense_factor(parts: list[Array | Remainder]) -> Array:
    """The square R of all these rows, at each point."""
    if any(isinstance(x, Remainder) or x.shape[2] >= 4 * x.shape[1] for x in parts):
        # The normal equations are many times quicker, and tell when they are not accurate.
        some = [Remainder.of(x) for x in parts if isinstance(x, Remainder) or x.size]
        grams, squares, _ = zip(*some, strict=True)
        with suppress(np.linalg.LinAlgError):
            factor = np.linalg.cholesky(sum(grams)).mT
            if (factor.diagonal(axis1=1, axis2=2) > _LEAST_SINE * np.sqrt(sum(squares))).all():
                return factor
    arrays = [x.rows() if isinstance(x, Remainder) else x for x in parts]
    (points, columns, _), count = arrays[0].shape, sum(x.shape[2] for x in arrays)
    padding = np.zeros((points, columns, max(columns - count, 0)))
    rows = np.concatenate([*arrays, padding], axis=2).mT
    if columns <= count < 4 * columns:
        # Householder's method loses small rows that come before huge ones.
        order = np.argsort(-np.abs(rows[:, :, :-1]).max(axis=2, initial=0), axis=1)
        rows = rows[np.arange(points)[:, None], order]
    if not np.isfinite(rows).all():
        rows = np.nan_to_num(rows, nan=1e150, posinf=1e150, neginf=-1e150)
    return triangle(rows)


def _rotate(fronts: Array, width: int) -> None:
    """Make the first columns triangular in place, for fronts of shape (columns, rows, ...).

    Givens rotations keep a small row's digits beside a huge one's, in whichever order they come.
    What lies below the diagonal is left as it was, and means nothing.
    """
    for column in range(width):
        end = fronts.shape[1]
        while (half := (end - column) // 2) > 0:
            upper, lower = (
                fronts[column:, column : column + half],
                fronts[column:, end - half : end],
            )
            ours, theirs, upper, lower = upper[0], lower[0], upper[1:], lower[1:]
            norm = np.sqrt(ours * ours + theirs * theirs)
            is_empty = norm == 0
            length = norm + is_empty
            cos, sin = (ours + is_empty) / length, theirs / length
            ours[...], moved = norm, sin * upper
            upper *= cos
            upper += sin * lower
            lower *= cos
            lower -= moved
            end -= half


class SparseQR:
    """The factor R of all the rows together, so that R·x + last column is standard Normal.

    It is multifrontal: each level's fronts are rotated at once, and the shared columns come last.
    The local rows of the parts are those of the patterns from which the `order` was found. The
    shared `columns` include the last.
    """

    def __init__(self, parts: list[Rows], order: Elimination, columns: int) -> None:
        self.order, dense = order, [part.shared for part in parts]
        # For each level, its rows of R, with the shape (entries, pivots, points).
        self._pivots: list[Array] = []
        if order.levels:
            dense.append(self._eliminate([part.local for part in parts], columns))
        self.shared = _dense_factor(dense)

    def _eliminate(self, parts: list[Array], columns: int) -> Array:
        order, points, entry, row = self.order, len(parts[0]), 0, 0
        # As one array, this is most of what a call needs, so the allocator keeps it for the next.
        first, second = order.entries + 1, order.entries + 1 + columns * (order.rows + 1)
        largest = max(level.rows.size for level in order.levels)
        pool = np.empty((second + (order.width + columns) * largest, points))
        local, shared = pool[:first], pool[first:second].reshape(columns, -1, points)
        local[-1] = shared[:, -1] = 0

        def room(width: int, *shape: int) -> tuple[Array, Array]:
            """The places of the next rows' local and shared entries."""
            nonlocal entry, row
            count = math.prod(shape)
            own, rest = local[entry : entry + width * count], shared[:, row : row + count]
            entry, row = entry + width * count, row + count
            return own.reshape(width, *shape, points), rest.reshape(columns, *shape, points)

        for part in (each.transpose(1, 2, 0) for each in parts if each.size):
            own, rest = room(len(part) - columns, part.shape[1])
            own[...], rest[...] = part[:-columns], part[-columns:]
        for level in order.levels:
            width, height, count = level.entries.shape
            own, rest = room(width - 1, height - 1, count)
            self._pivots.append(np.empty((width + columns, count, points)))
            step = max(_IN_CACHE // ((width + columns) * height * points), -(-_LEAST_RUN // points))
            for some in (slice(start, start + step) for start in range(0, count, step)):
                entries, rows = level.entries[..., some], level.rows[:, some]
                fronts = pool[second:][: (width + columns) * rows.size].reshape(
                    -1, *rows.shape, points
                )
                local.take(entries, axis=0, out=fronts[:width], mode="wrap")
                shared.take(rows, axis=1, out=fronts[width:], mode="wrap")
                _rotate(fronts, width)
                self._pivots[-1][:, some] = fronts[:, 0]
                own[:, :, some], rest[:, :, some] = fronts[1:width, 1:], fronts[width:, 1:]
        return np.ascontiguousarray(shared.take(order.spent, axis=1).transpose(2, 0, 1))

    def log_integral(self) -> Array:
        """log ∫ exp(−½ Σ residual²) over all the unknowns."""
        diagonal = np.abs(self.shared.diagonal(axis1=1, axis2=2))
        total = (np.log(2 * np.pi) / 2 - np.log(diagonal[:, :-1])).sum(axis=1)
        for rows in self._pivots:
            total += (np.log(2 * np.pi) / 2 - np.log(np.abs(rows[0]))).sum(axis=0)
        return total - diagonal[:, -1] ** 2 / 2

    def undetermined(self) -> Array:
        """Which unknowns, local and then shared, the rows leave free at the first point."""
        factor, size = self.shared[0, :-1, :-1], self.order.size
        diagonal, squares, above = np.zeros(size), np.zeros(size + 1), (factor**2).sum(axis=0)
        for level, rows in zip(self.order.levels, self._pivots, strict=True):
            width = len(level.entries)
            diagonal[level.pivots] = np.abs(rows[0, :, 0])
            np.add.at(squares, level.neighbours, rows[1:width, :, 0] ** 2)
            above += (rows[width:-1, :, 0] ** 2).sum(axis=1)
        factor, moves = factor / np.sqrt(np.maximum(above, 1e-300)), np.zeros(len(factor), bool)
        if np.abs(factor.diagonal()).min(initial=1) < 1e-13:
            _, strengths, directions = np.linalg.svd(factor)
            weakest = directions[strengths < max(1e-13, 2 * strengths[-1])]
            moves = np.abs(weakest).max(axis=0) > 1e-6
        return np.append(diagonal <= 1e-13 * np.sqrt(squares[:-1]), moves)

    @cached_property
    def _inverse(self) -> Array:
        """The shared unknowns as rows, in terms of their noise and then of 1."""
        factor = self.shared[:, :-1, :-1]
        is_singular = (factor.diagonal(axis1=1, axis2=2) == 0).sum(axis=1) > 0
        inverse = np.linalg.inv(factor + is_singular[:, None, None] * np.eye(factor.shape[1]))
        return np.concatenate([inverse, -inverse @ self.shared[:, :-1, -1:]], axis=2)

    @cached_property
    def loadings(self) -> Array:
        """The rows of R⁻¹, and the means, with the shape (noises + 1, unknowns, points).

        A local unknown moves with one noise from each level, that of its ancestor there. The shared
        noises follow, and last is the mean. After the shared unknowns is one that is always 0.
        """
        (points, shared, _), depths = self._inverse.shape, len(self._pivots)
        noises, unknowns = depths + shared + 1, self.order.size + shared + 1
        # Each unknown's numbers lie together, and the longer of their axes is last in memory.
        found = (
            np.zeros((unknowns, points, noises)).transpose(2, 0, 1)
            if noises > points
            else np.zeros((unknowns, noises, points)).swapaxes(0, 1)
        )
        found[depths:, self.order.size : -1] = self._inverse.T
        for depth, level in reversed(list(enumerate(self.order.levels))):
            rows, width = self._pivots[depth], len(level.entries)
            slopes, later = rows[1:] / -rows[0], found[depth + 1 :]
            own = np.zeros_like(later, shape=(len(later), *rows.shape[1:]))
            if shared:
                own[-shared - 1 :] = (slopes[width - 1 : -1].T.copy() @ self._inverse).T
            own[-1] += slopes[-1]
            for neighbours, slope in zip(level.neighbours, slopes, strict=False):
                theirs = later[:, neighbours]
                theirs *= slope
                own += theirs
            later[:, level.pivots], found[depth, level.pivots] = own, 1 / np.abs(rows[0])
        return found

    def solve(self, noise: Array) -> Array:
        """The unknowns, local and then shared, that have this noise: a column for each point."""
        size, found = self.order.size, np.zeros((len(noise) + 1, noise.shape[1]))
        inverse, shared = self._inverse, found[size:-1]
        shared[:] = (inverse[..., :-1] @ noise[size:].T[..., None] + inverse[..., -1:])[..., 0].T
        for level, rows in zip(self.order.levels[::-1], self._pivots[::-1], strict=True):
            width = len(level.entries)
            known = rows[-1] + np.einsum("ij...,i...->j...", rows[width:-1], shared)
            known += (rows[1:width] * found[level.neighbours]).sum(axis=0)
            found[level.pivots] = noise[level.pivots] / np.abs(rows[0]) - known / rows[0]
        return found[:-1]
