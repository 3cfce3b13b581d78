"""Functions, such as exp, that grow fast enough to outrun a tail, or to overflow before it ends."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.functions import Function, values_of
from plainbayes.numerics import Array

# How far from the centre a function is tried, in widths of the distribution.
_DISTANCES = np.outer([-1, 1], 2.0 ** np.arange(3, 22)).ravel()
_FAST, NEAR_OVERFLOW, _LARGEST = 1e50, 1e250, 1e308


class _Line(NamedTuple):
    """log |f| = height + slope · (x − start), on the side of `start` where it rises."""

    start: float
    height: float
    slope: float
    # If not, the function bends upward, or nearly, and the line is only a rough floor.
    is_exact: bool


class Growth:
    """The size of a function far out in the tails of `d`. The caller silences NumPy's warnings."""

    def __init__(self, d: Distribution, fn: Function, centre: float, width: float) -> None:
        self._probes, self._lines = np.empty(0), []
        # The far tails of other distributions are costly, or only extrapolated.
        if not d.is_proper or not (d._turns_once or d.finite_moments < np.inf):
            return
        lower, upper = d.support()
        x = centre + max(width, d.is_discrete) * _DISTANCES
        x = np.round(x) if d.is_discrete else x
        x = x[(x > lower) & (x < upper)]
        x = x[d.log_density(x) > -1e6]
        for side in (x[x < centre], x[x > centre]):
            # A function need not be defined where there is next to no probability.
            with suppress(ArithmeticError, LookupError, ValueError):
                if side.size and ((sizes := abs(values_of(fn, side))) > _FAST).any():
                    self._probes = np.append(self._probes, side)
                    overflows = side[sizes == np.inf]
                    if overflows.size and (line := _line(fn, centre, overflows[0], d.is_discrete)):
                        self._lines.append(line)

    def rises(self, log_f: Function) -> Array:
        """The far places where an integrand that may have faded rises again."""
        x = self._probes
        return x[1:][np.diff(log_f(x)) > 0] if x.size else x

    def logs_and_signs(self, x: Array, values: Array) -> tuple[Array, Array]:
        """log |values| and their signs, carried on past overflow where the growth is known."""
        logs, signs = np.log(np.minimum(abs(values), _LARGEST)), np.where(values < 0, -1, 1)
        for line in self._lines:
            rise = line.slope * (x - line.start)
            logs = np.where((rise > 0) & np.isinf(values), line.height + rise, logs)
        return logs, signs

    def is_lost(self, x: Array, values: Array) -> bool:
        """Whether any of the values is near overflow, or past it, with its growth unknown."""
        is_lost = abs(values) > 1e280
        for line in self._lines:
            is_lost &= ~(line.is_exact & (line.slope * (x - line.start) > -100))
        return bool(is_lost.any())


def _line(fn: Function, centre: float, overflow: float, is_whole: bool) -> _Line | None:
    """How `fn` grows as it nears overflow, if that is at least exponentially."""
    inner = centre
    for _ in range(3):
        x = np.linspace(inner, overflow, 33)
        first = max(int(np.isinf(values_of(fn, np.round(x) if is_whole else x)).argmax()), 1)
        inner, overflow = x[first - 1], x[first]
    x = inner - (inner - centre) * np.array([0.2, 0.1, 0.0])
    x = np.round(x) if is_whole else x
    values = values_of(fn, x)
    before, slope = np.diff(np.log(abs(values))) / np.diff(x)
    if not (abs(values[-1]) > NEAR_OVERFLOW and 0.99 < slope / before < np.inf):
        return None
    height, is_exact = np.log(abs(values[-1])), abs(slope / before - 1) < 1e-10
    return _Line(x[-1], height, slope, is_exact)
