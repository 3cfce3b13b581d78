"""The steps of an observed time series as rows: each is Normal, given those on both sides of it."""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import Distribution, Flat, Normal
from plainbayes.distributions.parametric.autoregressive import Autoregressive
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, as_expression


def given_neighbours(series: Autoregressive, values: Expression) -> Distribution:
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
