"""Functions, such as exp, that grow fast enough to outrun a tail, or to overflow before it ends."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.functions import NEAR_OVERFLOW, Function, values_of
from plainbayes.numerics import Array
from plainbayes.numerics.roots import Bracket, find_root
from plainbayes.numerics.tail_decay import tail_decay
from plainbayes.numerics.tolerances import LOG_NOISY

# How far from the centre a function is tried, in widths of the distribution.
_DISTANCES = np.outer([-1, 1], 2.0 ** np.r_[3:22, 24:44:4]).ravel()
# The place where it overflows is found to one of this many cells.
_CELLS = 1 << 15
_FAST, _LARGEST, LOST = 1e50, 1e308, 1e280


class _Line(NamedTuple):
    """log |f| = height + slope · (x − start) beyond `start`, or a `power` of that below 1."""

    start: float
    height: float
    slope: float
    power: float
    # How far `start` is from the centre, times the slope.
    reach: float
    # If not, the function bends, and this is only a rough floor.
    is_exact: bool

    def at(self, rise: Array) -> Array:
        """log |f| where the straight line has risen by this much."""
        if self.power < 1:
            rise = self.reach * np.expm1(self.power * np.log1p(rise / self.reach)) / self.power
        return self.height + rise


class Growth:
    """The size of a function far out in the tails of `d`. The caller silences NumPy's warnings."""

    def __init__(self, d: Distribution, fn: Function, centre: float, width: float) -> None:
        self._probes, self._lines = np.empty(0), []
        if not d.is_proper:
            return
        lower, upper = d.support()
        x = centre + max(width, d.is_discrete) * _DISTANCES
        x = np.round(x) if d.is_discrete else x
        x = x[(x > lower) & (x < upper)]
        for side in (x[x < centre], x[x > centre]):
            # A function need not be defined where there is next to no probability.
            with suppress(ArithmeticError, LookupError, ValueError):
                if side.size and ((sizes := abs(values_of(fn, side))) > _FAST).any():
                    self._probes = np.append(self._probes, side)
                    overflows = side[sizes == np.inf]
                    if overflows.size and (line := _line(fn, centre, overflows[0], d.is_discrete)):
                        self._lines.append(line)

    @property
    def is_fast(self) -> bool:
        return bool(self._probes.size)

    def rises(self, log_f: Function) -> Array:
        """The far places where an integrand that may have faded rises again."""
        x = self._probes
        if not x.size:
            return x
        logs = log_f(x)
        return x[1:][(np.diff(logs) > 0) & (logs[1:] > LOG_NOISY)]

    def logs_and_signs(self, x: Array, values: Array) -> tuple[Array, Array]:
        """log |values| and their signs, carried on past overflow where the growth is known."""
        logs, signs = np.log(np.minimum(abs(values), _LARGEST)), np.where(values < 0, -1, 1)
        for line in self._lines:
            rise = line.slope * (x - line.start)
            logs = np.where((rise > 0) & np.isinf(values), line.at(rise), logs)
        return logs, signs

    def is_lost(self, x: Array, values: Array) -> bool:
        """Whether any of the values is near overflow, or past it, with its growth unknown."""
        is_lost = abs(values) > LOST
        for line in self._lines:
            is_lost &= ~(line.is_exact & (line.slope * (x - line.start) > -100))
        return bool(is_lost.any())


def later_peak(log_f: Function, centre: float, last: float) -> float | None:
    """The height that an integrand would reach beyond `last`, or None if it is falling there.

    In the log of the distance, its log is carried on as a parabola.
    """
    distances = (last - centre) * np.array([0.25, 0.5, 1.0])
    logs = log_f(centre + distances) + np.log(abs(distances))
    fall, bend = tail_decay(np.arange(3.0), logs)
    if not fall < 1e-9:
        return None
    return np.inf if bend < 1e-9 else np.exp(logs[-1] + (fall + bend / 2) ** 2 / (2 * bend))


def _line(fn: Function, centre: float, overflow: float, is_whole: bool) -> _Line | None:
    """How `fn` grows as it nears overflow, if that is faster than any power."""
    step = (overflow - centre) / _CELLS

    def overflows(cell: Array) -> Array:
        x = np.atleast_1d(centre + step * cell)
        return np.where(np.isinf(values_of(fn, np.round(x) if is_whole else x))[0], 1.0, -1.0)

    cells = Bracket(*np.array([0.0, _CELLS, -1, 1]))
    inner = centre + step * find_root(overflows, cells, is_whole=True).below
    x = inner - (inner - centre) * np.array([0.2, 0.1, 0.0])
    x = np.round(x) if is_whole else x
    values = values_of(fn, x)
    before, slope = np.diff(np.log(abs(values))) / np.diff(x)
    power = 1 + np.log(slope / before) / np.log(0.95 / 0.85)
    if not (abs(values[-1]) > NEAR_OVERFLOW and 0.1 < power < np.inf):
        return None
    height, is_exact = np.log(abs(values[-1])), abs(slope / before - 1) < 1e-10
    return _Line(
        x[-1], height, slope, 1.0 if is_exact else power, slope * (x[-1] - centre), is_exact
    )
