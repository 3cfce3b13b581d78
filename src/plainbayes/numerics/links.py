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
    """A rough centre and spread, as they are on the line. Both are smooth in every argument."""

    def room(gap: Any) -> Any:
        """The gap to a limit, but never much less than the spread, and positive even beyond it."""
        reach = np.hypot(gap, spread)
        return np.where(gap > 0, (reach + gap) / 2, spread * (spread / (reach - gap)) / 2)

    def bounded(w: Any, width: Any) -> tuple[Any, Any]:
        return w, width / np.sqrt(1 + width * width / 4)

    def both() -> tuple[Any, Any]:
        left, right = room(centre - lower), room(upper - centre)
        return bounded(np.log(left / right), spread / left + spread / right)

    def above() -> tuple[Any, Any]:
        return bounded(np.log(left := room(centre - lower)), spread / left)

    def below() -> tuple[Any, Any]:
        return bounded(-np.log(right := room(upper - centre)), spread / right)

    w, width = _by_ends(lower, upper, both, above, below, lambda: (centre, spread))
    return np.where(np.isfinite(w), w, 0.0), np.where((width > 0) & (width < np.inf), width, 1.0)


def _by_ends(lower: Any, upper: Any, *cases: Any) -> tuple[Array, Any]:
    kind = 2 * (lower == -np.inf) + (upper == np.inf)
    first = int(kind.flat[0] if isinstance(kind, np.ndarray) else kind)
    if not isinstance(kind, np.ndarray) or (kind == first).all():
        return cases[first]()
    values, log_slopes = zip(*[case() for case in cases], strict=True)
    return np.choose(kind, values), np.choose(kind, log_slopes)
