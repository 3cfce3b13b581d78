"""Where each of many functions of one number crosses zero, or comes nearest to it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.maximum import zoom
from plainbayes.numerics.roots import Bracket, find_root

# How closely the bottom of a dip is placed, relative to the cells around it.
_ROUGHLY = 1e-4


def crossings(f: Callable[[Array, Array], Array], grid: Array, values: Array) -> Array:
    """The places, in a row for each function, padded with NaN.

    `f(x, which)` evaluates those functions at x, and `values` are theirs on the sorted `grid`. Two
    roots in one cell show as a dip in |f|, whose bottom lies between them.
    """
    sides, sizes = np.sign(values), np.abs(values)
    rows, cells = np.nonzero(sides[:, :-1] * sides[:, 1:] < 0)
    ends = cells + (sides[rows, cells] > 0), cells + (sides[rows, cells] < 0)
    bracket = Bracket(*[grid[rows, end] for end in ends], *[values[rows, end] for end in ends])
    roots = find_root(lambda x: f(x, rows), bracket).above if len(rows) else np.zeros(0)

    left, here, right = sizes[:, :-2], sizes[:, 1:-1], sizes[:, 2:]
    is_dip = (here <= np.minimum(left, right)) & (np.maximum(left, right) > 1.5 * here)
    is_dip &= (sides[:, :-2] == sides[:, 2:]) & (sides[:, :-2] * sides[:, 1:-1] >= 0)
    dips, cells = np.nonzero(is_dip | (here == 0) & (left + right > 0))
    lower, bottoms, upper = (grid[dips, cells + i] for i in range(3))

    def depth(x: Array) -> Array:
        return -f(x.ravel(), dips.repeat(x.shape[1])).reshape(x.shape) * sides[dips, cells, None]

    if len(dips):
        narrowest = 10 * _ROUGHLY * (upper - lower)
        bottoms = zoom(
            depth, lower, bottoms, upper, tol=_ROUGHLY, flat=0, narrowest=narrowest
        ).place
    return _padded(np.append(rows, dips), np.append(roots, bottoms), len(grid))


def _padded(rows: Array, places: Array, count: int) -> Array:
    order, sizes = np.argsort(rows, kind="stable"), np.bincount(rows, minlength=count)
    table = np.full((count, sizes.max(initial=0)), np.nan)
    table[np.arange(table.shape[1]) < sizes[:, None]] = places[order]
    return table
