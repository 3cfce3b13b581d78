"""Changes of variable: between an interval and the whole line, and to shorten heavy tails.

The first is a logit, a log or nothing, by which ends are finite. The ends may be arrays.
"""

from collections.abc import Callable

import numpy as np

from plainbayes.numerics import Array, Numbers

Pair = tuple[Numbers, Numbers]

# `stretch` is nearly even within this many standard deviations, and geometric beyond.
_BEND = 3.0


def from_line(w: Array, lower: Numbers, upper: Numbers) -> tuple[Array, Array]:
    """The point of the interval that w stands for, and log dx/dw."""

    def both() -> Pair:
        small = np.exp(-np.abs(w))
        gap = (upper - lower) * small / (1 + small)
        log_slope = np.log(upper - lower) - np.abs(w) - 2 * np.log1p(small)
        return np.where(w < 0, lower + gap, upper - gap), log_slope

    def above() -> Pair:
        return lower + np.exp(w), w

    def below() -> Pair:
        return upper - np.exp(-w), -w

    return _by_ends(lower, upper, both, above, below, lambda: (w, 0.0))


def to_line(x: Numbers, lower: Numbers, upper: Numbers) -> tuple[Array, Array]:
    """The inverse of `from_line`, and again log dx/dw."""

    def both() -> Pair:
        left, right = np.log(x - lower), np.log(upper - x)
        return left - right, left + right - np.log(upper - lower)

    def above() -> Pair:
        return np.log(x - lower), np.log(x - lower)

    def below() -> Pair:
        return -np.log(upper - x), np.log(upper - x)

    return _by_ends(lower, upper, both, above, below, lambda: (x, 0.0))


def guess_on_line(
    centre: Numbers, spread: Numbers, lower: Numbers, upper: Numbers
) -> tuple[Array, Array]:
    """A rough centre and spread, as they are on the line. Both are smooth in every argument."""

    def room(gap: Numbers) -> Numbers:
        """The gap to a limit, but never much less than the spread, and positive even beyond it."""
        reach = np.hypot(gap, spread)
        return np.where(gap > 0, (reach + gap) / 2, spread * (spread / (reach - gap)) / 2)

    def bounded(w: Numbers, width: Numbers) -> Pair:
        return w, width / np.sqrt(1 + width * width / 4)

    def both() -> Pair:
        left, right = room(centre - lower), room(upper - centre)
        return bounded(np.log(left / right), spread / left + spread / right)

    def above() -> Pair:
        return bounded(np.log(left := room(centre - lower)), spread / left)

    def below() -> Pair:
        return bounded(-np.log(right := room(upper - centre)), spread / right)

    w, width = _by_ends(lower, upper, both, above, below, lambda: (centre, spread))
    return np.where(np.isfinite(w), w, 0.0), np.where((width > 0) & (width < np.inf), width, 1.0)


def stretch(t: Array, bend: float = _BEND) -> tuple[Array, Array]:
    """z = bend · sinh(t / bend), which makes heavy tails short, and log dz/dt."""
    return bend * np.sinh(t / bend), np.log(np.cosh(t / bend))


def unstretch(z: Array, bend: float = _BEND) -> Array:
    return bend * np.arcsinh(z / bend)


def _by_ends(lower: Numbers, upper: Numbers, *cases: Callable[[], Pair]) -> tuple[Array, Array]:
    kind = 2 * (lower == -np.inf) + (upper == np.inf)
    first = int(kind.flat[0] if isinstance(kind, np.ndarray) else kind)
    if not isinstance(kind, np.ndarray) or (kind == first).all():
        value, log_slope = cases[first]()
        return np.asarray(value), np.asarray(log_slope)
    values, log_slopes = zip(*[case() for case in cases], strict=True)
    return np.choose(kind, values), np.choose(kind, log_slopes)
