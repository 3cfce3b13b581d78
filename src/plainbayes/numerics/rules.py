"""Sequences of ever finer rules for ∫ exp(log_f) around one peak, in that peak's own units.

Each function yields rules as pairs: points as columns, and the log of weight times integrand.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.special import ndtri

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.links import stretch
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import Frame, fit_frame
from plainbayes.numerics.tolerances import DEPTH

Nodes = tuple[Array, Array]


def hermite_rules(log_f: ArrayFunction, dims: int, most_points: int) -> Iterator[Nodes]:
    """Gauss-Hermite products, which need the fewest points where the peak is nearly a bell."""
    for order in (5, 7, 10, 14, 19) if dims <= 3 else (3, 4, 5, 7, 9, 12, 16):
        if order**dims > min(most_points, 1 << 18):
            return
        z, log_weights = _hermite(order, dims)
        yield z, log_weights + log_f(z)


@cache
def _hermite(order: int, dims: int) -> Nodes:
    z, weights = np.polynomial.hermite_e.hermegauss(order)
    index = np.indices((order,) * dims).reshape(dims, -1)
    index = index[:, np.log(weights)[index].sum(axis=0) > -DEPTH]
    return z[index], (np.log(weights) + z * z / 2)[index].sum(axis=0)


def sobol_uniforms(dims: int, count: int, seed: int) -> Array:
    """Scrambled Sobol points inside the unit cube, as columns."""
    from scipy.stats import qmc

    return qmc.Sobol(dims, rng=np.random.default_rng(seed)).random(count).T + 2.0**-31


def bell_bend(dims: int) -> float:
    """Tails that are too heavy waste points, and the waste multiplies over the dimensions."""
    return 1 + dims**0.5


def heavy_bell(normal: Array, bend: float) -> Nodes:
    """Standard Normal points, stretched, and the log of 1 / their density."""
    z, log_slopes = stretch(normal, bend)
    return z, (log_slopes + (normal * normal + np.log(2 * np.pi)) / 2).sum(axis=0)


def sobol_rules(log_f: ArrayFunction, dims: int, most_points: int) -> Iterator[Nodes]:
    """Quasi-random rules, under a bell that is fitted to the mass and not just to the peak."""
    frame, count = Frame(np.zeros(dims), np.eye(dims)), 2048

    def rule(seed: int) -> Nodes:
        z, log_weights = heavy_bell(ndtri(sobol_uniforms(dims, count, seed)), bell_bend(dims))
        points = frame.place(z)
        return points, log_weights + log_f(points) + frame.log_volume - np.log(count)

    for seed in range(8):
        points, log_weights = rule(seed)
        if not np.isfinite(log_weights).sum() > 4 * dims:
            frame = frame._replace(axes=2 * frame.axes)
            continue
        power = 1.0
        while effective_share(power * log_weights) * count < 8 * dims and power > 1e-3:
            power /= 2
        fitted = fit_frame(points, np.exp(power * log_weights - log_sum(power * log_weights)))
        frame = fitted.triangular()
        if effective_share(log_weights) > 0.3:
            break
    while count <= most_points:
        yield rule(count)
        count *= 2 if count < 16384 else 4


def effective_share(log_weights: Array) -> float:
    """The effective number of points, as a share of their number."""
    return float(np.exp(2 * log_sum(log_weights) - log_sum(2 * log_weights))) / len(log_weights)
