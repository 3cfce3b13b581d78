"""Roots and peaks of many one-dimensional functions at once.

Each round calls the function once, on an array with one entry for each problem. The caller
silences NumPy's warnings.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from plainbayes.numerics import Array

Function = Callable[[Any], Any]

MAX_ROUNDS = 200
_HUGE = np.finfo(float).max
_TINY = np.finfo(float).tiny


class Bracket(NamedTuple):
    """Points on the two sides of a root, with f(below) < 0 ≤ f(above), unless they coincide."""

    below: Any
    above: Any
    f_below: Any
    f_above: Any


def find_bracket(f: Function, start: Any, step: Any, lower: Any, upper: Any) -> Bracket:
    """Walk from `start`, in ever longer steps, until the increasing function `f` changes sign.

    Where it does not do so between `lower` and `upper`, the bracket closes on that limit.
    """
    lower, upper = np.maximum(lower, -_HUGE), np.minimum(upper, _HUGE)
    near = np.minimum(np.maximum(start, lower), upper)
    f_near = f(near)
    rising = f_near < 0
    step, limit = np.where(rising, step, -step), np.where(rising, upper, lower)
    far, f_far, searching = near, f_near, np.ones_like(rising)
    for attempt in range(MAX_ROUNDS):
        far = np.where(searching, np.minimum(np.maximum(near + step, lower), upper), far)
        f_far = f(far)
        searching = (f_far < 0) == rising
        near, f_near = np.where(searching, far, near), np.where(searching, f_far, f_near)
        searching = searching & (far != limit)
        if not searching.any():
            break
        step = step * 2.0 ** (1 + attempt)
    return Bracket(
        np.where(rising, near, far),
        np.where(rising, far, near),
        np.where(rising, f_near, f_far),
        np.where(rising, f_far, f_near),
    )


def find_root(f: Function, bracket: Bracket, ftol: float = 0.0) -> Bracket:
    """Narrow a bracket to rounding error, by Chandrupatla's blend of bisection and interpolation.

    A bracket also closes on a point where 0 < |f| ≤ `ftol`. An exact 0 does not end the search,
    so that `above` is the start of a stretch where f is 0.
    """
    # a is the newest point, b is on the other side of the root, and c was dropped last.
    a, b, fa, fb = np.broadcast_arrays(*bracket)
    t, smooth = fa / (fa - fb), np.isfinite(fa - fb)
    for _ in range(MAX_ROUNDS):
        width = b - a
        least = (4e-16 * np.maximum(abs(a), abs(b)) + _TINY) / abs(width)
        active = least < 0.5
        if not active.any():
            break
        x = a + np.minimum(np.maximum(t, least), 1 - least) * width
        if not smooth.all():
            x = np.where(smooth, x, _halfway(a, b))
        x = np.where(active, x, a)
        fx = f(x)
        crossed = (fx < 0) != (fa < 0)
        c, fc = np.where(crossed, b, a), np.where(crossed, fb, fa)
        b, fb = np.where(crossed, a, b), np.where(crossed, fa, fb)
        a, fa = x, fx
        if ftol:
            b = np.where((abs(fa) <= ftol) & (fa != 0), a, b)
        xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
        smooth = (phi * phi < xi) & ((1 - phi) ** 2 < 1 - xi)
        t = fa / (fb - fa) * fc / (fb - fc) + (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
    low = fa < 0
    return Bracket(
        np.where(low, a, b), np.where(low, b, a), np.where(low, fa, fb), np.where(low, fb, fa)
    )


def first_whole(f: Function, bracket: Bracket) -> Array:
    """The least whole number where the increasing `f` reaches 0, in a bracket with whole ends."""
    below, above = bracket.below, bracket.above
    for _ in range(MAX_ROUNDS):
        middle = np.maximum(np.floor(_halfway(below, above)), below + 1)
        active = (middle > below) & (middle < above)
        if not active.any():
            break
        middle = np.where(active, middle, above)
        short = f(middle) < 0
        below, above = np.where(short, middle, below), np.where(short, above, middle)
    return above


def _halfway(a: Array, b: Array) -> Array:
    """The midpoint, taken on a log scale where the ends differ by many powers of ten."""
    small, large = np.minimum(abs(a), abs(b)), np.maximum(abs(a), abs(b))
    # From an end at 0, a few moderate steps usually do; the leap is for roots like 1e-200.
    small = np.where(small > 0, small, np.minimum(large * 1e-3, large * large).clip(_TINY))
    geometric = np.sign(a + b) * np.sqrt(small) * np.sqrt(large)
    return np.where(large > 100 * small, geometric, a / 2 + b / 2)


def find_peaks(log_f: Function, left: Array, best: Array, right: Array, flat: Any = 1e-4) -> Array:
    """The highest point between each `left` and `right`, where `best` is the highest known.

    `log_f` takes an array of shape (peaks, points). Where it varies by only `flat`, a parabola
    finishes the search.
    """
    rows, fractions = np.arange(len(best)), np.linspace(0, 1, 9)
    for _ in range(MAX_ROUNDS):
        x = np.hstack(
            [
                left[:, None] + (best - left)[:, None] * fractions[:-1],
                best[:, None] + (right - best)[:, None] * fractions,
            ]
        ).clip(left[:, None], right[:, None])
        logs = log_f(x)
        top = np.where(logs[:, 8] >= logs.max(axis=1), 8, logs.argmax(axis=1))
        best, height = x[rows, top], logs[rows, top]
        left = np.where(x < best[:, None], x, x[:, :1]).max(axis=1)
        right = np.where(x > best[:, None], x, x[:, -1:]).min(axis=1)
        steep = (height - logs.min(axis=1) > flat) & (height < np.inf)
        if not (steep & (right - left > 1e-15 * abs(best) + 1e-100)).any():
            break
    return _polish(log_f, best, height, (right - left) / 2)


def _polish(log_f: Function, best: Array, height: Array, h: Array) -> Array:
    """Newton steps, since comparing heights places a smooth peak to only half the digits."""
    x = best
    for _ in range(2):
        y = log_f(x[:, None] + h[:, None] * np.arange(-2, 3)).T
        slope, bend = (y[0] - y[4] + 8 * (y[3] - y[1])) / 12, y[1] - 2 * y[2] + y[3]
        x = np.where(abs(slope) < -2 * bend, x - h * slope / bend, x)
    x = np.where(np.isfinite(x), x, best)
    return np.where(log_f(x[:, None])[:, 0] >= height - 1e-14 * (1 + abs(height)), x, best)
