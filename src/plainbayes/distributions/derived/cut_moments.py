"""The mean and variance of a cut Normal, Gamma or Beta, by one formula.

Each has a quadratic g with (g·f)′ = (μ − x)·f, where f is its density. Integrating by parts over
the range, with f normalised there and g₂ the leading coefficient of g, gives

    mean = μ − [g·f]
    var  = (g(mean) − [(x − mean)·g·f]) / (1 − g₂)
"""

from typing import Any

import numpy as np

from plainbayes.distributions.arguments import everywhere, select
from plainbayes.distributions.base import Distribution
from plainbayes.numerics import Array
from plainbayes.numerics.quadrature import integrate

# How many times the variance the cancelling terms may be.
_MOST_CANCELLATION = 1e3


def moments(
    base: Distribution, lower: Array, upper: Array, log_mass: Array
) -> tuple[Any, Any] | None:
    """The mean and variance, or None if `base` has no such g."""
    kernel = getattr(base, "_stein_kernel", None)
    if kernel is None:
        return None
    least, greatest = base.support()
    lower_in, upper_in = np.where(lower > least, lower, 0), np.where(upper < greatest, upper, 0)

    def flux(edge: Array, cuts: Any) -> Array:
        return np.where(cuts, kernel(edge)[0] * np.exp(base.log_density(edge) - log_mass), 0)

    left, right = flux(lower_in, lower > least), flux(upper_in, upper < greatest)
    centre, shift = base._mean(), left - right
    mean = centre + shift
    height, curvature = kernel(mean)
    edges = (lower_in - centre) * left - (upper_in - centre) * right
    var = (height + edges - shift**2) / (1 - curvature)
    cancelled = ~((left + right) ** 2 <= _MOST_CANCELLATION * var) & (log_mass > -np.inf)
    if everywhere(~cancelled):
        return mean, var
    mean, var = np.array(mean), np.array(var)
    bounds = select(lower, cancelled), select(upper, cancelled)
    mean[cancelled], var[cancelled] = _integrated(base._where(cancelled), *bounds)
    return mean, var


def _integrated(batch: Distribution, lower: Array, upper: Array) -> tuple[Array, Array]:
    """The moments by quadrature, for ranges that are narrow or far out in a tail."""

    def log_f(x: Array, owner: Array) -> Array:
        return batch[owner[:, None]].log_density(x)

    peak = np.clip(batch._mean(), lower, upper)
    width = np.minimum(batch._stein_kernel(peak)[0] / abs(peak - batch._mean()), batch._std())  # type: ignore[attr-defined]
    panels = integrate(
        log_f,
        np.column_stack([lower, upper]),
        centre=peak,
        scale=np.minimum(width, upper - lower),
        tol=1e-12,
    )
    owner = panels.owner
    weights = np.exp(panels.log_weights - panels.log_total[owner, None])
    offsets = panels.nodes - peak[owner, None]
    total, shift, square = (
        np.bincount(owner, (weights * offsets**j).sum(1), len(peak)) for j in range(3)
    )
    return peak + shift / total, square / total - (shift / total) ** 2
