"""A continuous distribution known only up to a constant, and integrals against any distribution."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.arguments import as_floats
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.distributions.numerical.base import Numerical
from plainbayes.distributions.numerical.series import Series
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.tables.conversion import as_table, has_atoms, is_whole
from plainbayes.distributions.tables.likelihoods import applied
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import AccuracyError, ImpossibleDataError, PlainBayesError
from plainbayes.numerics import Array
from plainbayes.numerics.interpolation import Interpolant
from plainbayes.numerics.quadrature import integrate
from plainbayes.numerics.series import summation_rule

Function = Callable[[Array], Any]

TOLERANCE = 1e-10
# An answer whose estimated relative error is above this is refused.
WORST_ERROR = 1e-6
# A user's function may have narrow features, so the first look at it is a close one.
_CLOSE_LOOK = np.sinh(np.linspace(-2.5, 2.5, 33))
# It may also have hundreds of jumps, each of which takes a few dozen panels.
_MOST_PANELS = 40_000
# This many terms on each side of the centre are added one by one.
_HEAD = 50_000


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
        log_f: Function,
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
        edges = _edges(lower, upper, breaks)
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
        self._breaks = edges[1:-1]
        with np.errstate(all="ignore"):
            self._curve = Interpolant(panels)
            self.finite_moments = self._curve.finite_moments()

    def support(self) -> tuple[Any, Any]:
        return self.lower, self.upper

    def kinks(self) -> tuple[Any, ...]:
        return tuple(self._breaks.tolist())

    def formula(self) -> Formula:
        return self._described("Density")

    def log_density(self, x: Any) -> Any:
        inside = (x >= self.lower) & (x <= self.upper) & (abs(x) < np.inf)
        return np.where(inside, self._curve.log_value(x), -np.inf)

    def _share(self, x: Array, upper: bool) -> Array:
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


def tabulated(d: Distribution) -> Distribution:
    """The same distribution in a form whose density is cheap, where interpolation gives one."""
    if isinstance(d, (Family, Density)) or d.is_discrete or d.shape or has_atoms(d):
        return d
    centre, scale = d._bulk()
    options: Any = {"centre": centre, "scale": scale, "depth": 1e-30}
    for breaks in (d.kinks(), cuts(d)):
        with suppress(AccuracyError, ImpossibleDataError):
            budget = 200 + 10 * len(breaks)
            table = Density(
                d.log_density, *d.support(), breaks=breaks, max_panels=budget, **options
            )
            if max(abs(table.log_total), table.error) < WORST_ERROR:
                return table
    return d


def cuts(d: Distribution) -> Array:
    """The kinks of a single distribution, and the peaks that an integral must not miss."""
    peaks = np.sort(np.ravel(d._landmarks()))
    # A mixture names several places around each peak, and a panel can span a few of them.
    is_mixture = isinstance(d, Mixture)
    return np.append(np.array(d.kinks(), dtype=float), peaks[::3] if is_mixture else peaks)


def expect(d: Distribution, fn: Function, breaks: Any = None, tol: float = TOLERANCE) -> Any:
    """The mean of `fn(x)`. If given, `breaks` are the places where `fn` jumps."""
    d._require_order("expect")
    if d.shape:
        return d._each_member(lambda one: one.expect(fn))
    with np.errstate(all="ignore"):
        if table := _sufficient_table(d, fn):
            return table.expect(fn)
        mean = _signed_mean(d, fn, breaks, tol)
        if abs(mean) < np.inf:
            return mean
        gains = _signed_mean(d, lambda x: np.maximum(values_of(fn, x), 0), breaks, tol)
        return gains - _signed_mean(d, lambda x: np.maximum(-values_of(fn, x), 0), breaks, tol)


def _sufficient_table(d: Distribution, fn: Function) -> Pmf | None:
    """A table of `d`, unless `fn` grows fast enough for the tails that it leaves out to matter."""
    table = as_table(d, most=2 * _HEAD, exact=True) if d.is_discrete and d.is_proper else None
    if table is None:
        return None
    terms = abs(values_of(fn, table.values)) * table.probs
    share = 1e-30 if is_whole(d) else 1e-12
    is_cut = table.values[[0, -1]] != d.support()
    return table if np.all(terms[[0, -1]][is_cut] < share * terms.sum() + 1e-320) else None


def _signed_mean(d: Distribution, fn: Function, breaks: Any, tol: float) -> float:
    """The mean of `fn(x)`, or +inf if that of |fn(x)| diverges."""
    lower, upper = d.support()
    centre, scale = d._bulk()

    def log_f(x: Array) -> tuple[Array, Array]:
        logs = d.log_density(x)
        values = _where_possible(d, fn, x, logs)
        return logs + np.log(np.minimum(abs(values), 1e308)), np.where(values < 0, -1, 1)

    def in_rows(x: Array, _: Array) -> tuple[Array, Array]:
        logs, signs = log_f(x.ravel())
        return logs.reshape(x.shape), signs.reshape(x.shape)

    if d.is_discrete:
        _require_whole(d, "expect")
        rule = summation_rule(log_f, lower, upper, start=centre, head=_HEAD, tol=tol)
        x, log_weights, signs, log_total, error = rule[:5]
    else:
        known = centre + scale * _CLOSE_LOOK if breaks is None else breaks
        panels = integrate(
            in_rows,
            _edges(lower, upper, np.append(cuts(d), known)),
            centre=centre,
            scale=scale,
            tol=tol,
            noise=tol / 10,
            depth=1.0,
            searches=3,
            max_panels=_MOST_PANELS,
        )
        x, log_weights, signs = panels.nodes, panels.log_weights, panels.signs
        log_total, error = panels.log_total[0], panels.error[0]
    if not np.isfinite(log_total):
        return float(np.exp(log_total))
    shares = np.exp(log_weights - log_total)
    # If values near overflow still count, then only overflow has ended the integral.
    counts = shares > 1e-9
    if abs(values_of(fn, np.round(x[counts]) if d.is_discrete else x[counts])).max() > 1e280:
        return np.inf
    if not error < max(WORST_ERROR, 100 * tol):
        raise _inaccurate(f"The mean of this function under {d!r}", error)
    return float((shares * signs).sum() * np.exp(log_total))


def reweight(d: Distribution, fn: Function) -> Distribution:
    """The distribution in proportion to `d` times `fn(x)`."""
    d._require_order("reweight")
    require_single(d, "reweight")

    def log_f(x: Array) -> Array:
        logs = d.log_density(x)
        weights = _where_possible(d, fn, x, logs)
        if (weights < 0).any():
            raise PlainBayesError(
                f"The weight is negative at {x[weights < 0][0]:g}. It must be at least 0."
            )
        return logs + np.log(np.minimum(weights, 1e308))

    with np.errstate(all="ignore"):
        lower, upper = d.support()
        centre, scale = d._bulk() if d.is_proper else (0.0, 1.0)
        if d.is_discrete:
            if table := _sufficient_table(d, fn):
                return table.reweight(fn)
            _require_whole(d, "reweight")
            result: Numerical = Series(log_f, lower, upper, start=centre, head=_HEAD)
        else:
            breaks = np.append(cuts(d), centre + scale * _CLOSE_LOOK)
            options: Any = {"centre": centre, "scale": scale, "max_panels": _MOST_PANELS}
            result = Density(log_f, lower, upper, breaks=breaks, depth=1e-12, **options)
    if result.error > WORST_ERROR:
        raise _inaccurate(f"{d!r} times this weight", result.error)
    return result


def require_single(d: Distribution, question: str) -> None:
    """Raise unless `d` is one distribution whose parameters are known."""
    if d.has_unknowns:
        d._require(question)
    if d.shape:
        raise PlainBayesError(
            f"{question} takes one distribution, not a batch of shape {d.shape}. Use batch[i]."
        )


def values_of(fn: Function, x: Array) -> Array:
    """A user's function at the points of a 1-D array, as floats."""
    return as_floats(applied(fn, x), "The function's result") if x.size else x


def _where_possible(d: Distribution, fn: Function, x: Array, logs: Array) -> Array:
    """`fn` where `d` has any weight, else 0. Between whole numbers, it is a straight line."""
    values, possible = np.zeros(x.shape), logs > -np.inf
    at = x[possible]
    if d.is_discrete:
        below, above = values_of(fn, np.floor(at)), values_of(fn, np.ceil(at))
        values[possible] = np.where(below == above, below, below + (at % 1) * (above - below))
    else:
        values[possible] = values_of(fn, at)
    missing = np.isnan(values)
    if (logs[missing] > -100).any():
        where = x[missing][logs[missing].argmax()]
        raise PlainBayesError(f"The function gives NaN at {where:g}, which {d!r} can take.")
    return np.where(missing, 0.0, values)


def _require_whole(d: Distribution, question: str) -> None:
    if not is_whole(d):
        raise PlainBayesError(f"{d!r} has too many values for {question}. Truncate it first.")


def _edges(lower: float, upper: float, breaks: Any) -> Array:
    breaks = np.unique(np.asarray(breaks, dtype=float))
    return np.concatenate([[lower], breaks[(breaks > lower) & (breaks < upper)], [upper]])


def _inaccurate(what: str, error: float) -> AccuracyError:
    return AccuracyError(
        f"{what} could not be integrated: the relative error is still about {error:.1g}. "
        "Truncate the distribution, or use a table, from on_grid."
    )
