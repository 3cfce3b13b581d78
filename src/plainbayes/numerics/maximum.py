"""Maxima of functions of one number, without derivatives. The caller silences NumPy's warnings."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.newton import newton
from plainbayes.numerics.tolerances import AIM, ROUNDING, TINY, TOLERANCE

_MOST_ROUNDS = 200
_GRID, _POWERS = np.linspace(-1, 1, 9), np.arange(9)
_TO_POLYNOMIAL = np.linalg.inv(np.vander(_GRID, increasing=True)).T
_TO_DERIVATIVE = np.diag(_POWERS[1:], -1)


class Maxima(NamedTuple):
    """Where each maximum is, with the error in that; its height; and if a polynomial placed it."""

    place: Array
    error: Array
    height: Array
    is_smooth: Array


class Maximum(NamedTuple):
    """Where the greatest maximum is, its height, and whether a polynomial placed it."""

    place: float
    height: float
    is_smooth: bool


def local_maxima(heights: Array) -> Array:
    """Which heights along the last axis beat their neighbours. Of a plateau, the first does."""
    is_top = heights > -np.inf
    is_top[..., 1:] &= heights[..., 1:] > heights[..., :-1]
    is_top[..., :-1] &= heights[..., :-1] >= heights[..., 1:]
    return is_top


def valley_depths(heights: Array) -> Array:
    """How far each height along the last axis is below the lower of the summits on its sides."""
    left, right = (np.maximum.accumulate(heights[..., ::way], -1)[..., ::way] for way in (1, -1))
    return np.fmax(np.minimum(left, right) - heights, 0)


def zoom(
    f: ArrayFunction,
    left: Array,
    best: Array,
    right: Array,
    *,
    tol: float = 10 * TOLERANCE,
    flat: Numbers = 1e-4,
    narrowest: Numbers = 1e-100,
) -> Maxima:
    """The highest point in each bracket, where `best` is the highest known, by grid refinement.

    `f` takes an array of shape (brackets, points). Comparing heights finds a kink or a jump, but
    places a smooth peak to only half the digits. So a search ends at the top of the polynomial
    through the grid, once that is good to `tol` of the bracket or `f` varies by only `flat`. It
    also ends once the bracket is the `narrowest` that is worth having.
    """
    rows = np.arange(len(best))
    for _ in range(_MOST_ROUNDS):
        middle, reach = left / 2 + right / 2, right / 2 - left / 2
        x = np.column_stack([best, left, middle[:, None] + reach[:, None] * _GRID[1:-1], right])
        y = np.fmax(f(x), -np.inf)
        best, height = x[rows, y.argmax(axis=1)], y.max(axis=1)
        variation = height - y.min(axis=1)
        noise = 10 * ROUNDING * abs(height)
        slack = noise + tol * variation
        start = (best - middle) / reach
        top, rise, error = _polynomial_top(y[:, 1:] - height[:, None], start, noise)
        is_smooth, is_flat = (error <= tol) & (rise >= -slack), variation <= flat
        is_open = ~(is_smooth | is_flat) & np.isfinite(height)
        is_open &= reach > 1e-15 * abs(best) + narrowest
        if not is_open.any():
            break
        left = np.where(is_open, np.maximum(best - reach / 4, left), left)
        right = np.where(is_open, np.minimum(best + reach / 4, right), right)
    is_placed = (is_smooth | is_flat) & (abs(top) < 1)
    place = np.where(is_placed, middle + reach * top, best)
    at_place = f(place[:, None])[:, 0]
    is_kept = at_place >= height - slack
    is_smooth &= is_kept
    error = np.where(is_smooth, slack / variation, 0.25) * reach
    place, height = np.where(is_kept, [place, at_place], [best, height])
    return Maxima(place, error, height, is_smooth)


def _polynomial_top(y: Array, start: Array, noise: Array) -> tuple[Array, Array, Array]:
    """The top of the polynomial through each row that is next to `start`, its height and error."""
    curve = y @ _TO_POLYNOMIAL
    slope = curve @ _TO_DERIVATIVE
    fall = -slope @ _TO_DERIVATIVE

    def at(coefficients: Array, t: Array) -> Array:
        return (coefficients * t[:, None] ** _POWERS).sum(axis=1)

    lower, upper = np.maximum(start - 0.25, -1), np.minimum(start + 0.25, 1)
    top, is_settled = newton(
        lambda t: at(slope, t) / np.maximum(at(fall, t), TINY), start, lower, upper, most_steps=8
    )
    # The last two Chebyshev coefficients stand for what the polynomial leaves out.
    misfit = np.maximum(abs(curve[:, 7]) / 64 + abs(curve[:, 8]) / 128 - noise, 0)
    error = misfit / np.maximum(at(fall, top) / 4, abs(at(slope, top)))
    return top, at(curve, top), np.where(is_settled, error, np.inf)


def maximise(f: Callable[[float], float], scan: Array, heights: Array) -> Maximum:
    """The best of the peaks of a costly `f`, given rough `heights` along a sorted `scan`."""
    f, last = cache(f), len(scan) - 1
    padded = np.pad(heights, 1, mode="edge")
    # Between two points of the scan, a peak may rise by about as much as it falls beside them.
    hopes = 2 * heights - np.minimum(padded[:-2], padded[2:])
    peaks = np.union1d(np.flatnonzero(local_maxima(heights)), heights.argmax())
    peaks = peaks[~(hopes[peaks] < heights.max())]

    def around(i: int) -> list[int]:
        """The bracket at the nearest peak of `f` itself, since the heights were rough."""
        while True:
            before, after = max(i - 1, 0), min(i + 1, last)
            if (top := max(i, before, after, key=lambda j: f(float(scan[j])))) == i:
                return [before, i, after]
            i = top

    highest_first = peaks[np.argsort(-heights[peaks], kind="stable")]
    left, best, right = scan[[around(i) for i in highest_first]].T
    each = np.vectorize(f, otypes=[float])
    found = zoom(each, left, best, right, tol=AIM, flat=0.0, narrowest=AIM**2 * (right - left))
    i = found.height.argmax()
    return Maximum(float(found.place[i]), float(found.height[i]), bool(found.is_smooth[i]))
