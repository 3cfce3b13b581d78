"""Evaluating expressions at many points at once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.numerics import Array

if TYPE_CHECKING:
    from plainbayes.expressions.node import Node


class Layout:
    """How values at many points are held and compared.

    A value's own axes come first and `rank` axes of points come last, so that plain
    broadcasting lines up both. `snaps_ties` makes 0.1 + 0.2 equal 0.3, as a grid needs.
    """

    def __init__(self, rank: int = 1, snaps_ties: bool = True) -> None:
        self.rank, self.snaps_ties = rank, snaps_ties


class Points(Layout):
    """Values of the unknowns at many points, from which expressions are evaluated."""

    def __init__(self, values: Mapping[Any, Any], rank: int = 1, snaps_ties: bool = True) -> None:
        self.values, self.rank, self.snaps_ties = dict(values), rank, snaps_ties

    def __getitem__(self, expression: Node) -> Any:
        if expression in self.values:
            return self.values[expression]
        values = self.values
        for node in expression.nodes():
            if node not in values:
                values[node] = node.compute(self, *[values[child] for child in node.children])
        return values[expression]

    def lift(self, array: Array) -> Array:
        """A constant array, with the axes of the points added."""
        return array.reshape(array.shape + (1,) * self.rank) if self.rank else array


def compare_loosely(comparison: Any, left: Any, right: Any) -> Any:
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
