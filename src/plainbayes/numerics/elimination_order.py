"""The symbolic part of a sparse QR factorisation: which unknowns go when, and with which rows.

Each level removes unknowns that share no row, by multiple minimum degree. A group's members all go
in one level, and a nested factor's in the next. Ties are broken so that a chain is halved again
and again, which is cyclic reduction.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array

# A level's fronts are padded to the tallest, so one with this many times the average rows waits.
_MOST_PADDING = 4
# So many entries are rotated in the time that a density takes for one number.
_TURNS_A_NUMBER = 7


class Level(NamedTuple):
    """Some fronts, along the last axis. Each is all the rows that hold one unknown, its pivot.

    Rows and their entries are numbered as they arise: first the patterns', then those that each
    level leaves. Everywhere, -1 is padding.
    """

    pivots: Array
    # The other unknowns in those rows.
    neighbours: Array
    rows: Array
    # For the pivot and then each neighbour, its entry in each row.
    entries: Array


class Elimination:
    """For `size` unknowns. A pattern lists the unknowns of some rows, with a column for each row.

    The work stops short of a front that is wider than `widest`, and `is_complete` is then false.
    """

    def __init__(self, patterns: list[Array], size: int, widest: float) -> None:
        self.size, self.width, self.rows, self.entries = size, 0, 0, 0
        self.levels: list[Level] = []
        # The rows that come to hold none of these unknowns.
        self.spent = np.zeros(0, np.intp)
        # Each waiting entry's unknown, row and number; and the pairs of unknowns that share a row.
        self._waiting, self._pairs = np.zeros((3, 0), np.intp), np.zeros(0, np.intp)
        for pattern in patterns:
            self._add(pattern)
            self._join(pattern)
        self._is_left, self._ties = np.ones(size, bool), _van_der_corput(size)
        while self._is_left.any() and self.width <= widest:
            self._eliminate(widest)
        self.is_complete = self.width <= widest
        del self._waiting, self._pairs, self._is_left, self._ties

    def _add(self, pattern: Array) -> None:
        width, count = pattern.shape
        (places,) = np.nonzero(pattern.ravel() >= 0)
        new = pattern.ravel()[places], self.rows + places % count, self.entries + places
        self._waiting = np.concatenate([self._waiting, new], axis=1)
        self.rows, self.entries = self.rows + count, self.entries + width * count

    def _join(self, cliques: Array) -> None:
        if len(cliques) > 1:
            first, second = cliques[:, None], cliques
            pairs = (first * self.size + second)[(first != second) & (first >= 0) & (second >= 0)]
            pairs = np.sort(np.concatenate([self._pairs, pairs]))
            self._pairs = pairs[np.diff(pairs, prepend=-1) > 0]

    def _eliminate(self, widest: float) -> None:
        first, second = np.divmod(self._pairs, self.size)
        degrees = np.bincount(first, minlength=self.size)
        heights = np.bincount(self._waiting[0], minlength=self.size)
        priority, is_pivot = degrees + self._ties, self._is_left.copy()
        is_pivot[first[priority[second] < priority[first]]] = False
        is_pivot &= heights <= _MOST_PADDING * heights[is_pivot].mean()
        (pivots,) = np.nonzero(is_pivot)
        width = int(degrees[pivots].max()) + 1
        self.width = max(self.width, width)
        if width > widest:
            return
        self._is_left[pivots] = False
        front, height = is_pivot.cumsum() - 1, max(int(heights[pivots].max()), 1)

        # The rows that hold a pivot, one above another in its front.
        unknown, row, entry = self._waiting
        (own,) = np.nonzero(is_pivot[unknown])
        own = own[unknown[own].argsort(kind="stable")]
        places = _ranks(unknown[own]), front[unknown[own]]
        rows = np.full((height, len(pivots)), -1)
        entries = np.full((width, *rows.shape), -1)
        rows[places], entries[0][places] = row[own], entry[own]
        pivot_of, layer_of = np.full((2, self.rows), -1)
        pivot_of[row[own]], layer_of[row[own]] = unknown[own], places[0]
        is_taken = pivot_of[row] >= 0
        self._waiting = self._waiting[:, ~is_taken]

        neighbours = np.full((width - 1, len(pivots)), -1)
        if width > 1:
            # Those likely to go first come first, which keeps the rows that are left short.
            (pairs,) = np.nonzero(is_pivot[first])
            order, columns = np.lexsort((self._ties[second[pairs]], first[pairs])), 0 * pairs
            columns[order] = _ranks(first[pairs])
            neighbours[columns, front[first[pairs]]] = second[pairs]
            is_other = is_taken & ~is_pivot[unknown]
            unknown, row, entry = unknown[is_other], row[is_other], entry[is_other]
            at = columns[self._pairs[pairs].searchsorted(pivot_of[row] * self.size + unknown)]
            entries[1 + at, layer_of[row], front[pivot_of[row]]] = entry
            self._pairs = self._pairs[~(is_pivot[first] | is_pivot[second])]
            self._join(neighbours)
        self.levels.append(Level(pivots, neighbours, rows, entries))

        # Below its pivot's row a front leaves a triangle, and then rows that are spent.
        layers, is_real = np.arange(height - 1)[:, None], rows[1:] >= 0
        spent = np.flatnonzero(is_real & (layers >= degrees[pivots]))
        self.spent = np.concatenate([self.spent, self.rows + spent])
        is_held = is_real & (layers <= np.arange(width - 1)[:, None, None])
        self._add(np.where(is_held, neighbours[:, None], -1).reshape(width - 1, is_real.size))

    def work(self, columns: int) -> int:
        """That of rotating the fronts beside so many shared columns, in numbers evaluated."""
        turns = sum((len(level.entries) + columns) * level.entries.size for level in self.levels)
        return turns // _TURNS_A_NUMBER

    @cached_property
    def ancestors(self) -> Array:
        """For each level and unknown, the one pivot there whose noise moves that unknown, or -1."""
        found = np.full((len(self.levels), self.size + 1), -1)
        for depth, level in reversed(list(enumerate(self.levels))):
            found[depth:, level.pivots] = found[depth:, level.neighbours].max(axis=1, initial=-1)
            found[depth, level.pivots] = level.pivots
        return found


def _ranks(keys: Array) -> Array:
    """The place of each sorted key among those that equal it."""
    return np.arange(len(keys)) - keys.searchsorted(keys)


def _van_der_corput(size: int) -> Array:
    """Fractions that are least at every other place, then at every other of the rest, and so on."""
    values = np.zeros(1)
    while len(values) < size:
        values = np.concatenate([values, values + 0.5 / len(values)])
    return values[:size]
