"""The density of a quantity of any shape, as narrow bars over quasi-random points."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from plainbayes.distributions import Distribution, Mixture, Pmf, Uniform
from plainbayes.distributions.mixtures.atoms import mixture_of
from plainbayes.expressions import Expression
from plainbayes.expressions.discreteness import has_separate_values
from plainbayes.inference.cores.core import Core
from plainbayes.inference.over_core.draws import cloud
from plainbayes.inference.routes import Approximation
from plainbayes.numerics import Array
from plainbayes.numerics.weighted_points import weighted_quantiles

POINTS, _BARS = 1 << 19, 500
_REACH = 2.6
_FAR = ndtr(np.linspace(-_REACH, _REACH, 27))
_TESTS = ndtr(np.linspace(-3.3, 3.2, 24))


def by_histogram(core: Core, count: int, quantity: Expression) -> Approximation[Distribution]:
    u, logs = cloud(core, min(count, core.integrand.most_points))
    values, weights = core.values_at(quantity, u), np.exp(logs - logs.max())
    weights = np.where(np.isfinite(values), weights, 0.0)
    values, weights = np.nan_to_num(values), weights / weights.sum()
    found = histogram_of(values, weights, has_separate_values(quantity))
    return Approximation(found, max(_error_of(found, values, weights), core.error))


def histogram_of(values: Array, weights: Array, is_discrete: bool) -> Distribution:
    # No two of the points share a coordinate, so a value that many have is a point mass.
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    is_atom, weights = (counts[places] > _BARS) | is_discrete, weights / weights.sum()
    parts = [
        (make(values[own], weights[own]), np.log(weights[own].sum()))
        for make, own in ((Pmf, is_atom), (_bars, ~is_atom))
        if weights[own].sum() > 1e-9
    ]
    pieces, log_weights = map(list, zip(*parts, strict=True))
    return mixture_of(pieces, log_weights)


def _error_of(whole: Distribution, values: Array, weights: Array) -> float:
    """It comes from the gap between the two halves of the points, and from their quarters."""
    first, second = (half / half.sum() for half in np.split(weights, 2))
    places = np.unique(values, return_inverse=True)[1]
    # One gap may be small by chance.
    quarters = np.eye(4).repeat(len(weights) // 4, axis=1) * weights
    gaps = [3 * np.append(first, -second), *(own / own.sum() - weights for own in quarters)]
    spread = max(np.abs(np.bincount(places, gap).cumsum()).max() for gap in gaps)
    # A bar is level, which the density may be far from, as beside a pole.
    tests = weighted_quantiles(values, weights, _TESTS)
    misfit = whole.raw_cdf(tests) - [weights[values <= x].sum() for x in tests]
    error = max(spread, 3 * np.abs(misfit).max())
    if whole.has_jumps:
        return error
    # Where the density is low, a small error in a probability moves a quantile far.
    quantiles, halves = (
        whole.raw_quantile(_FAR),
        zip(np.split(values, 2), (first, second), strict=True),
    )
    moves = [weighted_quantiles(*half, _FAR) - quantiles for half in halves]
    # A few far points could make any move look slight beside the sd. So it counts for no more
    # than it would winsorised, or than a Normal would need to reach that quantile.
    both = values, values.clip(*tests[[0, -1]])
    sd, winsorised = (np.sqrt((x - x @ weights) ** 2 @ weights) for x in both)
    units = np.clip(np.abs(quantiles - np.median(quantiles)) / _REACH, winsorised, sd)
    return max(error, np.abs(moves / units).max())


def _bars(values: Array, weights: Array) -> Distribution:
    levels = ndtr(np.linspace(-4, 4, _BARS))
    edges = np.unique(weighted_quantiles(values, weights / weights.sum(), levels))
    if len(edges) < 2:
        return Pmf(edges)
    return Mixture(Uniform(edges[:-1], edges[1:]), np.histogram(values, edges, weights=weights)[0])
