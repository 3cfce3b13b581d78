"""How the values of an expression at many points are held, and compared."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plainbayes.expressions.operations import Function
from plainbayes.numerics import Array


class Layout(NamedTuple):
    """A value's own axes come first and `rank` axes of points last, so broadcasting lines up both.

    `snaps_ties` makes 0.1 + 0.2 equal 0.3, as a grid needs.
    """

    rank: int = 1
    snaps_ties: bool = True

    def lift(self, array: Array) -> Array:
        """A constant array, with the axes of the points added."""
        return array.reshape(array.shape + (1,) * self.rank) if self.rank else array


def compare_loosely(comparison: Function, left: Array, right: Array) -> Array:
    """The comparison, with numbers that differ only by rounding taken as equal."""
    if left.dtype.kind != "f" or right.dtype.kind != "f":
        return comparison(left, right)
    is_left_smaller = left.size < right.size
    size = np.abs(left if is_left_smaller else right)
    slack = np.minimum(1e-12 * size + 1e-15 * (size == 0), 0.25)
    if comparison in (np.equal, np.not_equal):
        return comparison(np.abs(left - right) <= slack, True)
    slack = slack if comparison in (np.greater, np.less_equal) else -slack
    return comparison(left - slack, right) if is_left_smaller else comparison(left, right + slack)
