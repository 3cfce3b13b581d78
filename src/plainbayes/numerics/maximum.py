"""The maximum of a costly function of one number, which may have several peaks, kinks or jumps."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array

_MOST_ROUNDS = 80
_STEPS = np.linspace(-1, 1, 9)


class Maximum(NamedTuple):
    """Where the maximum is, its height, and whether a polynomial placed it."""

    place: float
    height: float
    is_smooth: bool


def maximise(f: Callable[[float], float], scan: Array, heights: Array) -> Maximum:
    """The best of the peaks of `f`, given rough `heights` at the sorted points of a `scan`."""
    f = cache(f)
    padded = np.concatenate([heights[:1], heights, heights[-1:]])
    left, right = padded[:-2], padded[2:]
    peaks = np.flatnonzero((heights > left) & (heights >= right))
    peaks = np.union1d(peaks, [heights.argmax(), *([0] if heights[0] > right[0] else [])])
    # Between two points of the scan, a peak may rise by about as much as it falls beside them.
    hopes = 2 * heights[peaks] - np.minimum(left, right)[peaks]
    hopeful, climbs = peaks[~(hopes < heights.max())], []
    for i in hopeful[np.argsort(-heights[hopeful], kind="stable")]:
        low, high = scan[max(i - 1, 0)], scan[min(i + 1, len(scan) - 1)]
        climbs += [zoom(f, low, high, scan[0], scan[-1]), Maximum(scan[i], f(scan[i]), False)]
    return max(climbs, key=lambda climb: climb.height)


def zoom(
    f: Callable[[float], float], low: float, high: float, least: float, most: float
) -> Maximum:
    """Narrow in on a peak near `low` to `high`, moving sideways within the limits if need be."""
    middle, reach = (low + high) / 2, (high - low) / 2
    smallest = 1e-12 * max(reach, abs(middle))
    for _ in range(_MOST_ROUNDS):
        x = (middle + reach * _STEPS).clip(least, most)
        y = np.array([f(point) for point in x.tolist()])
        best = 4 if y[4] == y.max() else int(y.argmax())
        if best in (0, 8) and least < x[best] < most:
            middle, reach = x[best], 2 * reach
            continue
        if reach <= smallest or not np.isfinite(y[best]) or y.min() == y.max():
            break
        top = _polynomial_peak(x, y)
        if top is not None:
            height = f(top)
            if height >= y[best] - 1e-9 * abs(y[best]):
                return Maximum(top, height, True)
        # At a limit, the next points all lie inside it.
        shift = 1 if x[best] == least else -1 if x[best] == most else 0
        reach /= 8 if shift else 4
        middle = x[best] + shift * reach
    return Maximum(float(x[best]), float(y[best]), False)


def _polynomial_peak(x: Array, y: Array) -> float | None:
    """The top of the polynomial through the points, or None unless a simpler one fits as well."""
    if len(np.unique(x)) < len(x) or not np.isfinite(y).all():
        return None
    curve = np.polynomial.Chebyshev.fit(x, y - y.max(), len(x) - 1)
    if np.abs(curve.coef[-2:]).sum() > 1e-6 * abs(curve.coef[2]) + 1e-13 * abs(y).max():
        return None
    roots = curve.deriv().roots()
    options = np.append(roots.real[(roots.real > x[0]) & (roots.real < x[-1])], x[[0, -1]])
    return float(options[curve(options).argmax()])
