"""Maps between the whole line and an interval, whose ends may be infinite and may be arrays."""

from typing import Any

import numpy as np

from plainbayes.numerics import Array


def from_line(w: Array, lower: Any, upper: Any) -> tuple[Array, Any]:
    """The point of the interval that w stands for, and log dx/dw."""

    def both() -> tuple[Array, Any]:
        small = np.exp(-np.abs(w))
        gap = (upper - lower) * small / (1 + small)
        log_slope = np.log(upper - lower) - np.abs(w) - 2 * np.log1p(small)
        return np.where(w < 0, lower + gap, upper - gap), log_slope

    def above() -> tuple[Array, Any]:
        return lower + np.exp(w), w

    def below() -> tuple[Array, Any]:
        return upper - np.exp(-w), -w

    return _by_ends(lower, upper, both, above, below, lambda: (w, 0.0))


def to_line(x: Any, lower: Any, upper: Any) -> tuple[Array, Any]:
    """The inverse of `from_line`, and again log dx/dw."""

    def both() -> tuple[Array, Any]:
        left, right = np.log(x - lower), np.log(upper - x)
        return left - right, left + right - np.log(upper - lower)

    def above() -> tuple[Array, Any]:
        return np.log(x - lower), np.log(x - lower)

    def below() -> tuple[Array, Any]:
        return -np.log(upper - x), np.log(upper - x)

    return _by_ends(lower, upper, both, above, below, lambda: (x, 0.0))


def guess_on_line(centre: Any, spread: Any, lower: Any, upper: Any) -> tuple[Any, Any]:
    """A rough centre and spread within the interval, as they are on the line."""
    margin = np.minimum(spread, upper - lower) / 2
    centre = np.where(centre > lower, centre, lower + margin)
    centre = np.where(centre < upper, centre, upper - margin)
    w, log_slope = to_line(centre, lower, upper)
    width = spread * np.exp(-log_slope)
    is_bounded = (lower > -np.inf) | (upper < np.inf)
    width = np.where(is_bounded, width / np.sqrt(1 + width * width / 9), width)
    return np.where(np.isfinite(w), w, 0.0), np.where((width > 0) & (width < np.inf), width, 1.0)


def _by_ends(lower: Any, upper: Any, *cases: Any) -> tuple[Array, Any]:
    kind = 2 * (lower == -np.inf) + (upper == np.inf)
    first = int(kind.flat[0] if isinstance(kind, np.ndarray) else kind)
    if not isinstance(kind, np.ndarray) or (kind == first).all():
        return cases[first]()
    values, log_slopes = zip(*[case() for case in cases], strict=True)
    return np.choose(kind, values), np.choose(kind, log_slopes)
