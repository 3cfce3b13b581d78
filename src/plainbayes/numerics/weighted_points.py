"""What a set of points with weights tells: its quantiles, its worth in draws, and a few like it."""

from collections.abc import Sequence

import numpy as np

from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.cubature_rules import Nodes
from plainbayes.numerics.logsums import log_sum


def systematic_picks(weights: Array, count: int) -> Array:
    """The positions at even steps through the total weight, as in systematic resampling."""
    ends = weights.cumsum()
    return ends.searchsorted((np.arange(count) + 0.5) / count * ends[-1])


def thinned(points: Array, log_weights: Array, count: int) -> Nodes:
    """Some of the points with log weights, chosen so that the tails are among them."""
    chosen = systematic_picks(np.exp((log_weights - log_weights.max()) / 2), count)
    return points[:, chosen], log_weights[chosen] / 2


def effective_count(log_weights: Array) -> float:
    """The effective sample size."""
    return float(np.exp(2 * log_sum(log_weights) - log_sum(2 * log_weights)))


def sway_of_heaviest(points: Array, shares: Array) -> float:
    """How far a few heavy points move a mean or an sd, in sds. They show a missed shape."""
    squares = (points - (points @ shares)[:, None]) ** 2
    leverage = (squares / (squares @ shares)[:, None]).max(axis=0).clip(2, 40) / 2
    heaviest = -np.sort(np.partition(-shares * leverage, 200)[:201])
    return float(max(heaviest[0], (heaviest[:20] - 2 * heaviest[-1]).sum()))


def weighted_quantiles(values: Array, shares: Array, levels: Numbers | Sequence[float]) -> Array:
    order = np.argsort(values)
    middles = np.cumsum(shares[order]) - shares[order] / 2
    return np.asarray(np.interp(levels, middles, values[order]))[()]
