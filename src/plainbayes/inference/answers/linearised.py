"""Smooth functions of too many unknowns to integrate over, with a linear part as control variate.

The marginal of the linear part L is known. Draws only have to tell how the quantity departs from
it: by a polynomial in L, and by a residual whose spread changes with L. With a residual of r sds,
n draws do the work of n / r². A quantity that is far from linear, or whose residual has heavy
tails, takes its quantiles from draws.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial.polynomial import polyfit, polyval
from scipy.special import ndtr

from plainbayes.display.formulas import Formula, call, number
from plainbayes.distributions import Distribution, Mixture
from plainbayes.distributions.accuracy import Errors, inherit
from plainbayes.distributions.numerical.skewed import Skewed
from plainbayes.expressions import Expression, as_expression
from plainbayes.inference.answers.batches import Batch
from plainbayes.inference.answers.draws import finite_draws, work_of_draw
from plainbayes.inference.answers.query import Query
from plainbayes.inference.terms import size_of
from plainbayes.numerics import Array

# A mixture has a component at each Normal score. Their own width makes up for the narrower grid.
_Z, _WIDTH = np.linspace(-4.2, 4.2, 71), 0.08
_LEVELS = ndtr(_Z * np.sqrt(1 - _WIDTH**2))
_WEIGHTS = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()
# A quantile is a smooth function of its score, so only one in so many is searched for.
_PER_KNOT = 5
# Three standard errors of a 5% quantile, in sds, times the root of the number of draws.
_NOISE = 6.3
# What the mixture's own form may cost, in sds; and the residual past which it is not used.
_MISFIT, _FAR_FROM_LINEAR = 0.01, 0.6
# A good error is worth a modest amount of work, and a fair one the most.
_GOOD, _FAIR, _MODEST_WORK, _MOST_WORK = 0.015, 0.04, 1e7, 3e8
_AT_ONCE, _PILOT = 5000, 2000
_TESTED = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


class _Smoothed(Mixture):
    @property
    def quantile_error(self) -> float:
        """It has only what it inherits, and none from its moments."""
        return 0.0

    def formula(self) -> Formula:
        return call("Marginal", mean=number(self.mean(), 3), sd=number(self.std(), 2))


def beside_best_line(
    query: Query, quantity: Expression, parts: Sequence[Expression]
) -> Distribution:
    """One quantity, whose linear part is its regression on Gaussian `parts`, in pilot draws."""
    solution, rng = query.solution, np.random.default_rng(0)
    values, *pilot = finite_draws(solution, [quantity, *parts], _PILOT, rng)
    x = np.vstack(pilot).T
    slopes = np.linalg.lstsq(x - x.mean(axis=0), values - values.mean(), rcond=1e-6)[0]
    pairs = zip(np.split(slopes, np.cumsum([size_of([x]) for x in parts])), parts, strict=False)
    linear = as_expression(sum(own @ part if part.shape else own[0] * part for own, part in pairs))
    return with_linear_part(
        Batch([query.marginal(linear)]),
        lambda size, _: np.array([finite_draws(solution, [linear, quantity], size, rng)]),
        work_of_draw(solution, quantity),
        solution.error,
    )[0]


def with_linear_part(
    linear: Distribution, draw: Callable[[int, list[int]], Array], work: int, bias: float
) -> Distribution:
    """A batch of quantities, given the batch of their `linear` parts.

    `draw(n, places)` gives new draws of some linear parts and their quantities, with the shape
    (places, 2, n). One draw of them all takes this much `work`, and is off by `bias` sds.
    """
    from scipy.interpolate import PchipInterpolator  # slow to import

    knots = np.asarray(linear.quantile(_LEVELS[::_PER_KNOT, None]))
    nodes = PchipInterpolator(_Z[::_PER_KNOT], knots)(_Z).T
    bias = max(linear.quantile_error, bias, _MISFIT)
    modest, most = np.clip(np.array([_MODEST_WORK, _MOST_WORK * len(nodes)]) / work, 40, 40_000)
    # There is little gain in noise that is below the bias.
    aims = np.array([_FAIR, np.clip(bias, _GOOD, _FAIR)])
    places, size = list(range(len(nodes))), int(min(modest, 1000))
    draws, found = draw(size, places), dict[int, Distribution]()
    while True:
        needs = []
        for place, own in zip(places, draws, strict=True):
            fitted, share = _fitted(nodes[place], *own)
            found[place] = inherit(fitted, _errors(own[1], share, bias))
            needs.append(np.clip(modest, *(_NOISE * share / aims) ** 2))
        is_short = np.minimum(needs, most) > 1.2 * size
        if not is_short.any():
            return Batch(list(found.values()))
        places, more = np.array(places)[is_short].tolist(), int(min(max(needs), most) - size)
        draws = np.concatenate([draws[is_short], draw(min(more, _AT_ONCE), places)], axis=-1)
        size = draws.shape[-1]


def _errors(values: Array, share: float, bias: float) -> Errors:
    """Heavy tails make the sd less sure than the quantiles."""
    kurtosis = np.mean(((values - values.mean()) / (values.std() or 1)) ** 4)
    usual, of_sd = np.array([_NOISE, 1.5 * kurtosis**0.5]) * share / len(values) ** 0.5
    return Errors(lambda kind: np.hypot(max(usual, of_sd) if kind == "error" else usual, bias))


def _fitted(nodes: Array, linear: Array, values: Array) -> tuple[Distribution, float]:
    """One quantity's distribution, and the share of its sd that rests on the draws."""
    t, at = ((x - linear.mean()) / (linear.std() or 1) for x in (linear, nodes))
    if not linear.std() or np.corrcoef(t, values)[0, 1] ** 2 < 1 - _FAR_FROM_LINEAR**2:
        return _from_draws(values)
    trend = polyfit(t, values, 3)
    rest, within = values - polyval(t, trend), np.clip(at, t.min(), t.max())
    variance = np.maximum(polyval(within, polyfit(t, np.abs(rest), 3)), 0) ** 2
    variance *= rest.var() / (_WEIGHTS @ variance or 1)
    skewness = np.mean(rest**3) / (_WEIGHTS @ variance**1.5 or 1)
    if rest.var() > _MISFIT * values.var() / 4:
        # Heavy tails put the residual's variance where its fitted form does not.
        modelled = _mixture(np.zeros(len(_Z)), variance, skewness).quantile(_TESTED)
        if (
            np.abs(np.quantile(rest, _TESTED) - modelled).max() * rest.std()
            > _MISFIT * values.var()
        ):
            return _from_draws(values)
    in_tails = variance[abs(_Z) < 2].max() ** 0.5
    return _mixture(polyval(at, trend), variance, skewness), min(in_tails / values.std(), 1.0)


def _from_draws(values: Array) -> tuple[Distribution, float]:
    lower, upper = np.diff(np.quantile(values, ndtr([[-2, -1], [1, 2]])))[:, 0]
    fitted = _mixture(np.quantile(values, _LEVELS), np.zeros(1), 0.0)
    return fitted, max(lower, upper, values.std()) / (values.std() or 1)


def _mixture(centres: Array, variance: Array, skewness: float) -> Distribution:
    gaps = np.gradient(centres, _Z) * _WIDTH
    scale = np.sqrt(variance + gaps**2) + 1e-9 * np.ptp(centres) + 1e-150
    return _Smoothed(Skewed(centres, scale, skewness * (variance / scale**2) ** 1.5), _WEIGHTS)
