"""What is asked of each component of a vector: its tail, or its distribution given the others."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions import Distribution, Flat, Normal
from plainbayes.distributions.parametric.autoregressive import Autoregressive
from plainbayes.distributions.symbolic import OfDistribution, at_points, event_last, points_last
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Constant, Expression, Layout, Points, as_expression
from plainbayes.numerics import Array


class _ByComponent(OfDistribution):
    """A function of a batch of multivariate distributions and of their values, as long as those."""

    def __init__(self, vectors: Distribution, x: Expression, fn: Callable[[Any, Array], Array]):
        super().__init__(vectors, x)
        self.fn, self.shape, self.row_axes = fn, self.shape + vectors.event_shape, None

    def compute(self, layout: Layout, *values: Array) -> Array:
        points = Points(dict(zip(self.children, values, strict=True)), layout.rank)
        x = event_last(values[0], 1, points.rank)
        return points_last(self.fn(at_points(self.distribution, points), x), 1, points.rank)

    def with_parts(self, distribution: Distribution, *arguments: Expression) -> Expression:
        return _ByComponent(distribution, arguments[0], self.fn)

    def write(self, *parts: Formula) -> Formula:
        return call(self.fn.__name__.strip("_"), *parts)


def log_tails(vectors: Distribution, ends: Array) -> list[Expression]:
    """For each component, the log of each row's chance of at most its end."""
    tails = _ByComponent(vectors, Constant(ends), _logcdf).T
    return [tails.at(component) for component in range(len(tails))]


def _logcdf(batch: Any, x: Array) -> Array:
    return np.asarray(batch.marginals().raw_logcdf(x))


def given_the_others(vector: Distribution, x: Expression) -> Distribution:
    """With precision P, component i is Normal(xᵢ − (P·(x − loc))ᵢ / Pᵢᵢ, 1/√Pᵢᵢ)."""
    if isinstance(vector, Autoregressive):
        return _given_neighbours(vector, x)
    return Normal.unchecked(_ByComponent(vector, x, _mean), _ByComponent(vector, x, _sd))


def _given_neighbours(series: Autoregressive, values: Expression) -> Distribution:
    """The log density is quadratic in each step, so its slope and curvature there give that."""
    if not isinstance(series.start, Normal | Flat):
        raise PlainBayesError("To leave out steps of a series, its start must be Normal or Flat.")
    steps, lags = np.arange(len(values)), len(series.weights)
    # Each step is in its own innovation, and in those of the next few steps.
    weights = [as_expression(1.0), *(-as_expression(weight) for weight in series.weights)]
    innovations = slope = precision = as_expression(0.0)
    for lag, weight in enumerate(weights):
        innovations += weight * values.at(np.maximum(steps - lag, 0))
    for lag, weight in enumerate(weights):
        share = weight * ((lags <= steps + lag) & (steps + lag < len(steps))) / series.scale**2
        slope += share * innovations.at(np.minimum(steps + lag, len(steps) - 1))
        precision += share * weight
    if isinstance(series.start, Normal):
        own = (steps < lags) / series.start.scale**2
        slope, precision = slope + own * (values - series.start.loc), precision + own
    return Normal.unchecked(values - slope / precision, precision**-0.5)


def _precision(batch: Any) -> Array:
    is_valid = np.asarray(batch.valid())[..., None, None]
    return np.linalg.inv(np.where(is_valid, batch.cov, np.eye(batch.cov.shape[-1])))


def _mean(batch: Any, x: Array) -> Array:
    precision = _precision(batch)
    slope = (precision @ (x - batch.loc)[..., None])[..., 0]
    return np.asarray(x - slope / precision.diagonal(axis1=-2, axis2=-1))


def _sd(batch: Any, x: Array) -> Array:
    return np.asarray(_precision(batch).diagonal(axis1=-2, axis2=-1) ** -0.5 + 0 * x)


def without_component(vector: Distribution, kept: Array) -> Distribution:
    """A multivariate Normal's margin, with the same rows and columns of each parameter."""

    def kept_part(value: Any, axes: int) -> Expression:
        rows = as_expression(value).at(kept)
        return rows if axes == 1 else rows.T.at(kept)

    return vector.map_parameters(kept_part)
