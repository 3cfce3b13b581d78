"""A continuous distribution that is known only up to a constant."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from plainbayes.distributions.base import TOLERANCE, Distribution
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.distributions.numerical.base import Numerical
from plainbayes.distributions.parametric.family import Family
from plainbayes.errors import AccuracyError, ImpossibleDataError, ImproperError
from plainbayes.numerics import Array
from plainbayes.numerics.interpolation import Interpolant
from plainbayes.numerics.quadrature import integrate

# An answer whose estimated relative error is above this is refused.
WORST_ERROR = 1e-6


class Density(Numerical):
    """The distribution from `lower` to `upper` with a density in proportion to exp(log_f(x)).

    The function is evaluated on adaptive panels, and interpolated after that. Past the last panel,
    where the mass is negligible or follows a power law, a power law is used.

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

    def __init__(
        self,
        log_f: Callable[[Array], Any],
        lower: float,
        upper: float,
        *,
        centre: float = 0.0,
        scale: float = 1.0,
        breaks: Any = (),
        tol: float = TOLERANCE,
        depth: float = 1.0,
        max_panels: int = 400,
    ) -> None:
        edges = edges_of(lower, upper, breaks)
        panels = integrate(
            lambda x, _: np.reshape(log_f(x.ravel()), x.shape),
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
        with np.errstate(all="ignore"):
            self._curve = Interpolant(panels)
            self.finite_moments = self._curve.finite_moments()

    @property
    def _tail_error(self) -> float:
        return self._error if self._depth == 1 else self._depth

    def kinks(self) -> tuple[Any, ...]:
        return tuple(self._breaks.tolist())

    def log_density(self, x: Any) -> Any:
        inside = (x >= self.lower) & (x <= self.upper) & (abs(x) < np.inf)
        return np.where(inside, self._curve.log_value(x), -np.inf)

    def _tail(self, x: Array, upper: bool) -> Array:
        share = np.where(x >= self.upper, not upper, self._curve.share(x, upper))
        return np.where(x <= self.lower, upper, share)

    def _quantile(self, q: Array) -> Any:
        found = self._curve.quantile(q).clip(self.lower, self.upper)
        return np.where(q == 0, self.lower, np.where(q == 1, self.upper, found))

    def _moment(self, order: int, about: float) -> float:
        return self._curve.moment(order, about)

    def _points_and_shares(self) -> tuple[Array, Array]:
        return self._curve.nodes.ravel(), self._curve.shares.ravel()

    def _landmarks(self) -> Any:
        order = np.argsort(self._curve.nodes, axis=None)
        x, logs = self._curve.nodes.ravel()[order], self._curve.logs.ravel()[order]
        is_peak = (logs[1:-1] > logs[:-2] + 1e-9) & (logs[1:-1] >= logs[2:])
        return x[1:-1][is_peak & (logs[1:-1] > logs.max() - 40)]


def interpolated(d: Distribution) -> Distribution:
    """The same distribution in a form whose density is cheap, where interpolation gives one."""
    if isinstance(d, (Family, Density)) or d.is_discrete or d.shape or d._has_atoms:
        return d
    centre, scale = d._bulk()
    options: Any = {"centre": centre, "scale": scale, "depth": 1e-30}
    for breaks in (d.kinks(), cuts(d)):
        with suppress(AccuracyError, ImpossibleDataError, ImproperError):
            budget = 200 + 10 * len(breaks)
            table = Density(
                d.log_density, *d.support(), breaks=breaks, max_panels=budget, **options
            )
            if max(abs(table.log_total), table.error) < WORST_ERROR:
                table._error = max(abs(table.log_total), table.error)
                return table
    return d


def cuts(d: Distribution) -> Array:
    """The kinks of a single distribution, and the peaks that an integral must not miss."""
    peaks = np.sort(np.ravel(d._landmarks()))
    # A mixture names several places around each peak, and a panel can span a few of them.
    is_mixture = isinstance(d, Mixture)
    return np.append(np.array(d.kinks(), dtype=float), peaks[::3] if is_mixture else peaks)


def edges_of(lower: float, upper: float, breaks: Any) -> Array:
    """The limits, and in order between them the breaks that lie there."""
    breaks = np.unique(np.asarray(breaks, dtype=float))
    # A break that floats can hardly tell from a limit would hide the power law of a pole there.
    room = 1e-9 * np.minimum(abs(breaks), upper - lower) + 1e-200
    return np.concatenate(
        [[lower], breaks[(breaks - room > lower) & (breaks + room < upper)], [upper]]
    )
