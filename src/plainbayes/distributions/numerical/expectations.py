"""The mean of a user's function under any distribution, and the distribution times it."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from plainbayes.distributions.accuracy import leaving_out
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.functions import NEAR_OVERFLOW, Function, values_of
from plainbayes.distributions.mixtures.atoms import part_by_part, separated
from plainbayes.distributions.numerical.base import Numerical
from plainbayes.distributions.numerical.density import Density, cuts, edges_of
from plainbayes.distributions.numerical.growth import LOST, Growth, later_peak
from plainbayes.distributions.numerical.series import Series
from plainbayes.distributions.sensitivity import error_of, overflows, require_known_tails
from plainbayes.distributions.tables.conversion import as_table, leaves_out_little
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import AccuracyError, PlainBayesError
from plainbayes.numerics import Array
from plainbayes.numerics.estimates import Estimate, estimate
from plainbayes.numerics.quadrature import in_rows, integrate
from plainbayes.numerics.series import summation_rule
from plainbayes.numerics.tolerances import AIM, TOLERANCE

# A user's function may have narrow features, so the first look at it is a close one.
_CLOSE_LOOK = np.sinh(np.linspace(-2.5, 2.5, 33))
# It may also have hundreds of jumps, each of which takes a few dozen panels.
_MOST_PANELS = 40_000
# This many terms on each side of the centre are added one by one.
_HEAD = 50_000
# No floor is higher than this.
_DEEP = 1e-14
# A floor above this means that the form of a tail was not found.
_ROUGH = 1e-30


def expect(
    d: Distribution, fn: Function, breaks: Array | None = None, tol: float = TOLERANCE
) -> Any:
    """The mean of `fn(x)`. If given, `breaks` are the places where `fn` jumps."""
    d.require_ordered("expect")
    if d.shape:
        means = [d[index].expect(fn) for index in np.ndindex(d.shape)]
        return estimate(np.reshape(means, d.shape), [error_of(mean) for mean in means])
    if d.has_atoms:
        whole = separated(d)
        return (
            whole.expect(fn)
            if breaks is None
            else whole.average(lambda p: expect(p, fn, breaks, tol))
        )
    with np.errstate(all="ignore"):
        if table := _sufficient_table(d, fn):
            return table.raw_expect(fn)
        mean = _signed_mean(d, fn, breaks, tol)
        if d.may_hide_mass or not abs(mean) < np.inf:
            _require_integrable(d)
        if abs(mean) < np.inf:
            return mean
        gains = _signed_mean(d, lambda x: np.maximum(values_of(fn, x), 0), breaks, tol)
        return gains - _signed_mean(d, lambda x: np.maximum(-values_of(fn, x), 0), breaks, tol)


def _require_integrable(d: Distribution) -> None:
    """Refuse a density whose own integral is not 1."""
    if "_total_found" not in vars(d):
        vars(d)["_total_found"] = _signed_mean(d, np.ones_like, None, TOLERANCE)
    if not (error := abs(vars(d)["_total_found"] - 1)) < 10 * AIM:
        raise _inaccurate(f"The density of {d!r}", min(error, 1.0))


def _sufficient_table(d: Distribution, fn: Function) -> Pmf | None:
    """A table of `d`, unless `fn` grows fast enough for the tails that it leaves out to matter."""
    table = as_table(d, most=2 * _HEAD, exact=True) if d.is_discrete and d.is_proper else None
    if table is None or table is d:
        return table
    sizes = abs(values_of(fn, table.values))
    is_lost = np.isinf(sizes).any() and (sizes[sizes < np.inf] > NEAR_OVERFLOW).any()
    return table if leaves_out_little(d, table, sizes) and not is_lost else None


def _signed_mean(d: Distribution, fn: Function, breaks: Array | None, tol: float) -> float:
    """The mean of `fn(x)`, or +inf if that of |fn(x)| diverges."""
    growth = Growth(d, fn, *map(float, d.bulk()))
    if not growth.is_fast and (shallow := d.without_far_tails) is not d:
        # Far tails are costly, and with this floor an integral that needs them is refused.
        vars(shallow).update(inherited_errors=leaving_out(_DEEP), is_exact=False)
        with suppress(AccuracyError):
            if 0 < abs(mean := _integral(shallow, fn, growth, breaks, tol)) < np.inf:
                return mean
    return _integral(d, fn, growth, breaks, tol)


def _integral(
    d: Distribution, fn: Function, growth: Growth, breaks: Array | None, tol: float
) -> float:
    lower, upper = map(float, d.support())
    centre, scale = map(float, d.bulk())

    def log_f(x: Array) -> tuple[Array, Array]:
        logs = d.log_density(x)
        sizes, signs = growth.logs_and_signs(x, _where_possible(d, fn, x, logs))
        return logs + sizes, signs

    if d.is_discrete:
        _require_whole(d, "expect")
        marks = np.append(cuts(d), () if breaks is None else breaks)
        rule = summation_rule(log_f, lower, upper, start=centre, head=_HEAD, tol=tol, marks=marks)
        x, log_weights, signs, log_total, error = rule[:5]
    else:
        known = centre + scale * _CLOSE_LOOK if breaks is None else breaks
        rises = growth.rises(lambda x: log_f(x)[0])
        panels = integrate(
            in_rows(log_f),
            edges_of(lower, upper, np.concatenate([cuts(d), known, rises])),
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
    x = np.round(x) if d.is_discrete else x

    def peak_beyond_floats(side: int) -> float | None:
        known = np.sort(x[side * (x - centre) > 0])[::side]
        known = known[np.logical_and.accumulate(abs(values_of(fn, known)) < LOST)]
        return later_peak(lambda x: log_f(x)[0], centre, known[-1]) if known.size else np.inf

    if log_total == np.inf:
        # An integrand that still rises where the floats end may have a finite total.
        peaks = [peak_beyond_floats(side) for side in (-1, 1) if (side * x > LOST).any()]
        if np.inf not in peaks and any(peaks):
            raise overflows(d)
    if not 0 < np.exp(log_total) < np.inf:
        return _infinite(d, fn) if log_total > 0 else 0.0
    shares = np.exp(log_weights - log_total)
    counts = shares > 1e-9
    values = values_of(fn, x[counts])
    if growth.is_lost(x[counts], values):
        # Values near overflow still count, so only overflow has ended the integral.
        if peak_beyond_floats(1 if x[counts][abs(values).argmax()] > centre else -1) != np.inf:
            raise overflows(d)
        return _infinite(d, fn)
    if not d.is_exact:
        logs = log_weights[counts] - np.log(abs(values))
        error = max(error, _share_below_floor(d, logs, shares[counts]))
    if not error < max(AIM, 100 * tol):
        raise _inaccurate(f"The mean of this function under {d!r}", error)
    return Estimate((shares * signs).sum() * np.exp(log_total), error * np.exp(log_total))


def _infinite(d: Distribution, fn: Function) -> float:
    """Infinity, unless that rests on a tail that is only extrapolated."""
    if d.tail_error > _DEEP or d.probability_floor > _ROUGH:
        # A heavy tail explains no pole at an edge.
        edges = np.array(d.support(), float)
        edges = edges[np.isfinite(edges)]
        has_pole = edges.size and np.isinf(values_of(fn, edges)).any()
        require_known_tails(d, float(d.finite_moments == np.inf or has_pole))
    return np.inf


def _share_below_floor(d: Distribution, log_masses: Array, shares: Array) -> float:
    """The share of an integral that is at nodes whose own mass under `d` is hardly known."""
    if not log_masses.min(initial=0) < np.log(_DEEP) or not d.probability_floor:
        return 0.0
    share = float(shares[log_masses < np.log(d.probability_floor)].sum())
    require_known_tails(d, share)
    return share


def reweight(d: Distribution, fn: Function) -> Distribution:
    """The distribution in proportion to `d` times `fn(x)`."""
    d.require_ordered("reweight")
    d.require_single("reweight")
    if d.has_atoms:
        return part_by_part(
            d, lambda part: part.reweight(fn), lambda part: part.expect(lambda x: abs(fn(x)))
        )

    def log_f(x: Array) -> Array:
        logs = d.log_density(x)
        weights = _where_possible(d, fn, x, logs)
        if (weights < 0).any():
            raise PlainBayesError(
                f"The weight is negative at {x[weights < 0][0]:g}. It must be at least 0."
            )
        return logs + growth.logs_and_signs(x, weights)[0]

    with np.errstate(all="ignore"):
        lower, upper = map(float, d.support())
        centre, scale = map(float, d.bulk()) if d.is_proper else (0.0, 1.0)
        growth = Growth(d, fn, centre, scale)
        if d.is_discrete:
            if table := _sufficient_table(d, fn):
                return table.reweight(fn)
            _require_whole(d, "reweight")
            result: Numerical = Series(log_f, lower, upper, start=centre, head=_HEAD, marks=cuts(d))
        else:
            if d.may_hide_mass:
                _require_integrable(d)
            breaks = np.concatenate([cuts(d), centre + scale * _CLOSE_LOOK, growth.rises(log_f)])
            result = Density(
                log_f,
                lower,
                upper,
                centre=centre,
                scale=scale,
                breaks=breaks,
                depth=1e-24,
                max_panels=_MOST_PANELS,
            ).with_far_tails(log_f)
        ends = np.asarray(result.raw_quantile(np.array([1e-9, 1 - 1e-9])), dtype=float)
        if growth.is_lost(ends, values_of(fn, ends)):
            raise PlainBayesError(
                f"The weight overflows where {d!r} times it still has mass. Divide it by a "
                "constant inside the function, as in exp(x − 700) for exp(x), or truncate first."
            )
        if not d.is_exact:
            logs = d.log_density(ends) + np.log(1 if d.is_discrete else result.bulk()[1])
            _share_below_floor(d, logs, np.ones(2))
    if result.error > AIM:
        raise _inaccurate(f"{d!r} times this weight", result.error)
    return result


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
    if not d.is_integer_valued:
        raise PlainBayesError(f"{d!r} has too many values for {question}. Truncate it first.")


def _inaccurate(what: str, error: float) -> AccuracyError:
    return AccuracyError(
        f"{what} could not be integrated: the relative error is still about {error:.1g}. "
        "Truncate the distribution, or use a table, from on_grid."
    )
