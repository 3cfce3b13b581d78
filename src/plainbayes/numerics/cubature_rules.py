"""Gauss-Hermite rules for ∫ exp(log_f) in a mode's standard coordinates, and Sobol points.

A rule is a pair: points as columns, and the log of weight times integrand. `cubature.py` compares
ever finer ones for the error.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.cornish_fisher import cornish_fisher
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.tolerances import DEPTH

Nodes = tuple[Array, Array]

# By dimension. Three nodes show a skew poorly, but in six dimensions a first rule of four is dear.
_ORDERS = {
    3: (5, 7, 10, 14, 19),
    4: (4, 5, 6, 8, 10, 13, 16),
    5: (4, 5, 6, 8, 10),
    6: (3, 4, 5, 6, 8),
}


def hermite_rules(log_f: ArrayFunction, dims: int, most_points: int) -> Iterator[Nodes]:
    """Gauss-Hermite products, which need the fewest points where the peak is nearly Gaussian.

    Each is shaped by the moments that the one before found, as in Naylor and Smith (1982).
    """
    earlier = None
    for order in _ORDERS[max(dims, 3)]:
        if order**dims > min(most_points, 1 << 18):
            return
        z, weights, log_weights = _hermite(order, dims)
        shaped = earlier and cornish_fisher(z, weights, *earlier)
        z, log_jacobians = shaped or (z, 0.0)
        logs = log_weights + log_jacobians + log_f(z)
        yield z, logs
        earlier = z, np.exp(logs - log_sum(logs))


@cache
def _hermite(order: int, dims: int) -> tuple[Array, Array, Array]:
    """The nodes, their weights for a standard Normal, and their log weights for a flat measure."""
    z, weights = np.polynomial.hermite_e.hermegauss(order)
    index = np.indices((order,) * dims).reshape(dims, -1)
    index = index[:, np.log(weights)[index].sum(axis=0) > -DEPTH]
    shares = (weights / weights.sum())[index].prod(axis=0)
    return z[index], shares, (np.log(weights) + z * z / 2)[index].sum(axis=0)


def sobol_uniforms(dims: int, count: int, seed: int) -> Array:
    """Scrambled Sobol points inside the unit cube, as columns."""
    from scipy.stats import qmc

    return qmc.Sobol(dims, rng=np.random.default_rng(seed)).random(count).T + 2.0**-31


def kronecker_uniforms(dims: int, count: int) -> Array:
    """Evenly spread points from the generalised golden ratio. They spare the slow import above."""
    ratio = np.roots([1, *[0] * (dims - 1), -1, -1]).real.max()
    return (0.5 + np.outer(ratio ** -np.arange(1.0, dims + 1), np.arange(1, count + 1))) % 1
