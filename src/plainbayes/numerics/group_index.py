"""A group index: which member of a group each row of data belongs to, with segment sums."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from plainbayes.numerics import Array

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_EMPTY: dict[np.ufunc, float] = {np.maximum: -np.inf, np.minimum: np.inf}


class GroupIndex:
    """Row i belongs to member `index[i]` of a group of `size`."""

    def __init__(self, index: Array, size: int) -> None:
        self.index, self.size = index, size
        self.is_one_each = len(index) == size and bool((index == np.arange(size)).all())
        if not self.is_one_each:
            self._order = np.argsort(index, kind="stable")
            self._present, self._starts = np.unique(index[self._order], return_index=True)

    @cached_property
    def _members(self) -> csc_array:
        """A 1 for each row at its member. A product with it is ten times as quick as reduceat."""
        from scipy.sparse import csc_array

        count = len(self.index)
        return csc_array((np.ones(count), self.index, np.arange(count + 1)), (self.size, count))

    def reduce(self, rows: Array, operation: np.ufunc = np.add) -> Array:
        """Combine each member's rows, which run along the first axis."""
        if self.is_one_each:
            return rows
        shape = rows.shape[1:]
        rows = np.broadcast_to(rows, (len(self.index), *shape))
        if operation is np.add:
            sums = self._members @ rows.reshape(len(rows), math.prod(shape))
            return sums.reshape(self.size, *shape)
        result = np.full((self.size, *shape), _EMPTY[operation])
        result[self._present] = operation.reduceat(rows[self._order], self._starts, axis=0)
        return result

    def padded(self, rows: Array, filler: float) -> Array:
        """Each member's rows along a second axis, filled up to the longest."""
        if self.is_one_each:
            return rows[:, None]
        ranks = np.arange(len(rows)) - np.repeat(
            self._starts, np.diff(self._starts, append=len(rows))
        )
        table = np.full((self.size, ranks.max() + 1, *rows.shape[1:]), filler)
        table[self.index[self._order], ranks] = rows[self._order]
        return table

    def spread(self, members: Array) -> Array:
        """Each member's value, repeated for its rows."""
        return members if self.is_one_each else members[self.index]
