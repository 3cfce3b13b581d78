"""A continuous distribution that is known only up to a constant."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.display.formulas import Formula, call, number
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.distributions.numerical.base import Numerical
from plainbayes.distributions.parameterised import Places
from plainbayes.distributions.parametric.family import Family
from plainbayes.errors import AccuracyError, ImproperError
from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.far_tails import FarTail, far_tail
from plainbayes.numerics.interpolation import Interpolant
from plainbayes.numerics.maximum import valley_depths
from plainbayes.numerics.quadrature import in_rows, integrate
from plainbayes.numerics.special import repair
from plainbayes.numerics.tolerances import AIM, LOG_NEGLIGIBLE, TOLERANCE

# Tails are far from this probability on. There the log density exceeds its log by less than this.
_FAR, _STEEPEST = 1e-20, 10.0
# Without its far tails, a density keeps few digits near an edge below these two.
_NEAR_EDGE, _FLOOR = 1e-11, 1e-24
_HIGHEST_FLOOR = 1e-17
# Relatively closer than this to an edge, floats leave no room for a far tail.
_LEAST_ROOM = 1e-5
# Far tails are found by recursion through nested sums, which the stack must hold.
MOST_NESTING = 16


class Density(Numerical):
    """The distribution from `lower` to `upper` with a density in proportion to exp(log_f(x)).

    The function is evaluated on adaptive panels, and interpolated after that. Past the last panel a
    power law is used, unless `following` or `with_far_tails` has given it the true tails.

    Parameters
    ----------
    log_f
        Takes a 1-D array. It is not kept.
    centre, scale
        A rough guess of where the mass is.
    breaks
        Known jumps, kinks or peaks.
    tol
        The relative error to aim for, and the noise that `log_f` may have.
    depth
        Tails keep a small relative error down to about this probability.

    Examples
    --------
    >>> round(Density(lambda x: -x, 0, np.inf, centre=1, scale=1).median(), 6)
    0.693147
    """

    # The log density that gives the far tails, when they are first needed.
    _log_source: ArrayFunction | None = None

    def __init__(
        self,
        log_f: ArrayFunction,
        lower: float,
        upper: float,
        *,
        centre: float = 0.0,
        scale: float = 1.0,
        breaks: ArrayLike = (),
        tol: float = TOLERANCE,
        depth: float = 1.0,
        max_panels: int = 400,
    ) -> None:
        edges = edges_of(lower, upper, breaks)
        panels = integrate(
            in_rows(log_f),
            edges,
            centre=centre,
            scale=scale,
            tol=tol,
            noise=3 * tol,
            depth=depth,
            searches=3,
            max_panels=max_panels,
        )
        super().__init__(lower, upper, panels.log_total[0], panels.error[0])
        self._breaks, self._depth = edges[1:-1], depth
        self._found: dict[float, FarTail | None] = {}
        with np.errstate(all="ignore"):
            self._curve = Interpolant(panels)
            self.finite_moments = self._curve.finite_moments()

    @property
    def tail_error(self) -> float:
        if self._depth == 1:
            return self._error
        # Far tails that are still to be found are not worth finding for this.
        return _FLOOR if self._log_source else self.probability_floor

    @property
    def probability_floor(self) -> float:
        if self._depth == 1:
            return 0.0
        floors = [_FLOOR if tail is None else tail.floor for tail in self._far_tails()]
        return max([*floors, _FLOOR * self._has_deep_valley])

    @property
    def _has_deep_valley(self) -> bool:
        logs = self._sorted[2]
        is_low = (logs < np.log(self._depth / self._middle[1])) & (logs > -np.inf)
        return bool((is_low & (valley_depths(logs) > 1)).any())

    def may_be_below_floor(self, x: Array) -> bool:
        """A density of 0 is the function's own."""
        return False

    @cached_property
    def _sorted(self) -> list[Array]:
        """The nodes from left to right, their shares, and the log density there."""
        curve, order = self._curve, np.argsort(self._curve.nodes, axis=None)
        return [table.ravel()[order] for table in (curve.nodes, curve.shares, curve.logs)]

    def following(self, source: Distribution) -> Density:
        """A copy whose far tails come from the distribution that it stands for, when needed."""
        copy = self.shallow_copy()
        copy._found, copy.nesting_depth = {}, source.nesting_depth
        copy._log_source = source.log_density if source.nesting_depth <= MOST_NESTING else None
        return copy

    def with_far_tails(self, log_f: ArrayFunction) -> Density:
        """A copy with the far tails of the same `log_f`, found now, since it is not kept."""
        copy = self.shallow_copy()
        copy._log_source, copy._found = (lambda x: log_f(x) - self.log_total), {}
        copy._far_tails()
        copy._log_source = None
        return copy

    @property
    def without_far_tails(self) -> Density:
        if self._log_source is None:
            return self
        copy = self.shallow_copy()
        copy._log_source, copy._found = None, {}
        return copy

    @cached_property
    @np.errstate(all="ignore")
    def _far_starts(self) -> dict[float, float]:
        """For each edge towards which the density fades, the point where its far tail starts."""
        x, shares, logs = self._sorted
        starts = {}
        for edge, way in ((self.lower, 1), (self.upper, -1)):
            last = max(int(shares[::way].cumsum().searchsorted(_FAR)) - 1, 0)
            start, log = x[::way][last], logs[::way][last]
            if not last and edge and abs(edge) < np.inf and log < logs[::way][1] - _STEEPEST:
                # The panels do not follow a density that fades towards an edge other than 0.
                start = float(self._curve.quantile(_NEAR_EDGE if way > 0 else 1 - _NEAR_EDGE))
                least = min(10 * _LEAST_ROOM * abs(edge), self._middle[1] / 100)
                start = edge + way * max(abs(start - edge), least)
            room = abs(start - edge)
            # The panels end sooner at an edge, or once the tail is a power law.
            is_faded = not last or log + np.log(min(self._middle[1], room) / _FAR) < _STEEPEST
            if is_faded and log > -np.inf and room > _LEAST_ROOM * abs(start):
                starts[edge] = start
        return starts

    @np.errstate(all="ignore")
    def _far_tails(self, x: Array | None = None) -> list[FarTail | None]:
        """The tails that hold any of `x`, or all. None stands for one that cannot be had."""
        tails = []
        for edge, start in self._far_starts.items():
            if x is None or np.any((x > min(start, edge)) & (x < max(start, edge))):
                if edge not in self._found and self._log_source:
                    tail = far_tail(self._log_source, self._middle[0], start, edge)
                    # Near an edge, one that is rough would be worse than the panels.
                    is_worse = tail and np.isfinite(edge) and tail.floor > _HIGHEST_FLOOR
                    self._found[edge] = None if is_worse else tail
                tails.append(self._found.get(edge))
        return tails

    def _tails_holding(self, x: Array) -> Iterable[FarTail]:
        return filter(None, self._far_tails(x)) if self._has_far_tails else ()

    @property
    def _has_far_tails(self) -> bool:
        return bool(self._found or self._log_source)

    def kinks(self) -> Places:
        return tuple(self._breaks.tolist())

    def log_density(self, x: Numbers) -> Array:
        x = np.asarray(x)
        inside = (x >= self.lower) & (x <= self.upper) & (abs(x) < np.inf)
        logs = np.where(inside, self._curve.log_value(x), -np.inf)
        for far in self._tails_holding(x):
            logs = repair(logs, far.holds(x), far.log_value, x)
        return logs

    def raw_tail(self, x: Array, upper: bool) -> Array:
        share = np.where(x >= self.upper, not upper, self._curve.share(x, upper))
        share = np.where(x <= self.lower, upper, share)
        return self._with_far(share, x, upper, np.exp)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return self._with_far(super().raw_log_tail(x, upper), x, upper, np.positive)

    def _with_far(self, answers: Array, x: Array, upper: bool, from_logs: np.ufunc) -> Array:
        """The answers, with those of the far tail on this side in their place."""
        own = np.where((x > self._middle[0]) == upper, x, np.nan) if self._has_far_tails else x
        for far in self._tails_holding(own):
            logs = repair(np.zeros(own.shape), far.holds(own), far.log_mass, own)
            answers = np.where(far.holds(own), from_logs(logs), answers)
        return answers

    def raw_quantile(self, q: Array) -> Array:
        found = self._curve.quantile(q).clip(self.lower, self.upper)
        if self._has_far_tails:
            is_far = (found < self._far_starts.get(self.lower, -np.inf)) & (q > 0)
            found = repair(found, is_far, super().raw_quantile, q)
        return np.where(q == 0, self.lower, np.where(q == 1, self.upper, found))

    @property
    def _moments_need_far_tails(self) -> bool:
        return self._has_far_tails and self._curve.is_heavy_and_curved()

    def formula(self) -> Formula:
        if self._moments_need_far_tails:
            return call("Density", median=number(self.median(), 4))
        return super().formula()

    def _moment(self, order: int, about: float, unit: float = 1.0) -> float:
        if self._moments_need_far_tails:
            return float(self.raw_expect(lambda x: ((x - about) / unit) ** order))
        return self._curve.moment(order, about, unit)

    def _points_and_shares(self) -> tuple[Array, Array]:
        return self._curve.nodes.ravel(), self._curve.shares.ravel()

    def landmarks(self) -> Array:
        x, _, logs = self._sorted
        is_peak = (logs[1:-1] > logs[:-2] + 1e-9) & (logs[1:-1] >= logs[2:])
        return x[1:-1][is_peak & (logs[1:-1] > logs.max() + LOG_NEGLIGIBLE)]


def interpolated(d: Distribution) -> Distribution:
    """The same distribution in a form whose density is cheap, where interpolation gives one."""
    if isinstance(d, (Family, Density)) or d.is_discrete or d.shape or d.has_atoms:
        return d
    (centre, scale), (lower, upper) = map(float, d.bulk()), map(float, d.support())
    tabulate = partial(
        Density, d.without_far_tails.log_density, lower, upper, centre=centre, scale=scale
    )
    for breaks in (np.array(d.kinks(), dtype=float), cuts(d)):
        with suppress(AccuracyError, ImproperError):
            table = tabulate(breaks=breaks, depth=1e-30, max_panels=200 + 10 * len(breaks))
            if max(abs(table.log_total), table.error) < AIM:
                table._error = max(abs(table.log_total), table.error)
                return table.following(d)
    return d


def cuts(d: Distribution) -> Array:
    """The kinks of a single distribution, and the peaks that an integral must not miss."""
    peaks = np.sort(d.landmarks())
    # A mixture names several places around each peak, and a panel can span a few of them.
    is_mixture = isinstance(d, Mixture)
    return np.append(np.array(d.kinks(), dtype=float), peaks[::3] if is_mixture else peaks)


def edges_of(lower: float, upper: float, breaks: ArrayLike) -> Array:
    """The limits, and in order between them the breaks that lie there."""
    breaks = np.unique(np.asarray(breaks, dtype=float))
    # A break that floats can hardly tell from a limit would hide the power law of a pole there.
    room = 1e-9 * np.minimum(abs(breaks), upper - lower) + 1e-200
    return np.concatenate(
        [[lower], breaks[(breaks - room > lower) & (breaks + room < upper)], [upper]]
    )
