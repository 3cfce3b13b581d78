"""Roots of many functions of one number at once, by bracketing.

Each round calls the function once, on an array with one entry for each problem. The caller
silences NumPy's warnings.
"""

from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array, ArrayFunction, Numbers

_MOST_ROUNDS = 200
_HUGE = np.finfo(float).max
_TINY = np.finfo(float).tiny


class Bracket(NamedTuple):
    """Points on the two sides of a root, with f(below) < 0 ≤ f(above), unless they coincide.

    `above` serves as the root, and the width as its error.
    """

    below: Array
    above: Array
    f_below: Array
    f_above: Array


def find_bracket(
    f: ArrayFunction, start: Numbers, step: Numbers, lower: Numbers, upper: Numbers
) -> Bracket:
    """Walk from `start`, in ever longer steps, until the increasing function `f` changes sign.

    Where it does not do so between `lower` and `upper`, the bracket closes on that limit.
    """
    lower, upper = np.maximum(lower, -_HUGE), np.minimum(upper, _HUGE)
    near = np.minimum(np.maximum(start, lower), upper)
    f_near = f(near)
    rising = f_near < 0
    step, limit = np.where(rising, step, -step), np.where(rising, upper, lower)
    far, f_far, searching = near, f_near, np.ones_like(rising)
    for attempt in range(_MOST_ROUNDS):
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


def find_root(
    f: ArrayFunction, bracket: Bracket, ftol: float = 0.0, is_whole: bool = False
) -> Bracket:
    """Narrow a bracket to rounding error, by Chandrupatla's blend of bisection and interpolation.

    A bracket also closes on a point where 0 < |f| ≤ `ftol`. An exact 0 does not end the search,
    so that `above` is the start of a stretch where f is 0. If the root `is_whole`, the ends are
    whole numbers throughout, and finish as neighbours.
    """
    # a is the newest point, b is on the other side of the root, and c was dropped last.
    a, b, fa, fb = np.broadcast_arrays(*bracket)
    t, smooth = fa / (fa - fb), np.isfinite(fa - fb)
    for _ in range(_MOST_ROUNDS):
        width = b - a
        least = (4e-16 * np.maximum(abs(a), abs(b)) + _TINY) / abs(width)
        active = least < 0.5
        if is_whole:
            active = abs(width) > np.maximum(1, np.spacing(np.minimum(abs(a), abs(b))))
            least = np.minimum(least, 0.5)
        if not active.any():
            break
        x = a + np.minimum(np.maximum(t, least), 1 - least) * width
        if not smooth.all():
            x = np.where(smooth, x, _halfway(a, b))
        if is_whole:
            x = np.clip(np.round(x), np.minimum(a, b) + 1, np.maximum(a, b) - 1)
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


def _halfway(a: Array, b: Array) -> Array:
    """The midpoint, taken on a log scale where the ends differ by many powers of ten."""
    small, large = np.minimum(abs(a), abs(b)), np.maximum(abs(a), abs(b))
    # From an end at 0, a few moderate steps usually do; the leap is for roots like 1e-200.
    small = np.where(small > 0, small, np.minimum(large * 1e-3, large * large).clip(_TINY))
    geometric = np.sign(a + b) * np.sqrt(small) * np.sqrt(large)
    return np.where(large > 100 * small, geometric, a / 2 + b / 2)
