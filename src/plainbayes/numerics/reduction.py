"""Rules of a few nodes, for costly smooth functions, from one of many.

Some of its nodes are picked, and their weights are raked: tilted until they give its moments.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from plainbayes.numerics import Array
from plainbayes.numerics.cubature_rules import Nodes
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import match_moments
from plainbayes.numerics.monomials import count_of_monomials, monomials
from plainbayes.numerics.tolerances import TINY
from plainbayes.numerics.transforms import unstretch
from plainbayes.numerics.weighted_points import effective_count

_FEWEST, _MOST = 32, 2048
_NODES_A_MOMENT, _MOST_MOMENTS, _HIGHEST_DEGREE = 2.2, 220, 8
_BLOCK = 1024
_RIDGE, _MOST_STEPS, _LENGTHS = 1e-4, 30, 0.5 ** np.arange(16)[:, None]


def reduced_rules(points: Array, shares: Array) -> Iterator[Nodes]:
    """Ever larger ones, while they are far smaller than the whole. Their weights sum to one."""
    whole, dims = match_moments(points, shares), len(points)
    if not np.isfinite(whole.log_volume):
        return
    z = whole.whiten(points)
    squares = (z * z).mean(axis=0)
    # The tails get more than their share, and each distance gets its own.
    chances, order = np.sqrt(shares) * (1 + np.minimum(squares, 10)), np.argsort(squares)
    ends, z = chances[order].cumsum(), unstretch(z) / 2
    count, degree, goals = _FEWEST, 0, np.ones(1)
    while count <= min(_MOST, len(shares) / 4):
        most = min(count / _NODES_A_MOMENT, _MOST_MOMENTS)
        while degree < _HIGHEST_DEGREE and count_of_monomials(dims, degree + 1) <= most:
            degree += 1
        if degree >= 2:
            if len(goals) < count_of_monomials(dims, degree):
                parts = (slice(i, i + _BLOCK) for i in range(0, len(shares), _BLOCK))
                goals = np.sum([monomials(z[:, own], degree) @ shares[own] for own in parts], 0)
            chosen = order[ends.searchsorted((np.arange(count) + 0.5) / count * ends[-1])]
            misses = monomials(z[:, chosen], degree) - goals[:, None]
            logs = np.log(shares[chosen] / chances[chosen])
            # Too many moments for these nodes leave the weight on a few of them.
            for lower in range(degree, 1, -1):
                fewest = effective_count(logs) / 2 * (lower > 2)
                raked = _raked(misses[1 : count_of_monomials(dims, lower)], logs, fewest)
                if raked is not None:
                    yield points[:, chosen], raked
                    break
        count *= 2


def _raked(x: Array, logs: Array, fewest: float) -> Array | None:
    """The log weights nearest to `logs` under which each row of x has a mean of about 0.

    This is Newton's method on the dual, whose ridge gives way where no positive weights would do.
    None if it does not converge, or once the effective count of the weights is under `fewest`.
    """
    sizes, turn = np.linalg.eigh((x * softmax(logs)) @ x.T)
    x = (turn / np.sqrt(np.maximum(sizes, 1e-12 * sizes[-1]))).T @ x
    tilt = np.zeros(len(x))
    for _ in range(_MOST_STEPS):
        weights = softmax(logs + tilt @ x)
        if fewest * (weights @ weights) > 1:
            return None
        mean, scaled = x @ weights, x * np.sqrt(weights)
        slope = mean + _RIDGE * tilt
        bend = scaled @ scaled.T - np.outer(mean, mean) + _RIDGE * np.eye(len(x))
        step = np.linalg.solve(bend, slope)
        # A light weight may leap up, of which the quadratic takes no heed: so search the line.
        trials = tilt - _LENGTHS * step
        duals = log_sum(logs + trials @ x, axis=1) + _RIDGE / 2 * (trials * trials).sum(axis=1)
        tilt = trials[duals.argmin()]
        if step @ slope < 1e-8:
            return np.log(np.maximum(softmax(logs + tilt @ x), TINY))
    return None
