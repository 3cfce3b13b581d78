"""The mean and variance of a truncated family, by Stein's identity.

Many families have a quadratic g, their `stein_kernel`, with (g·f)′ = (μ − x)·f, where f is the
density. Integrating by parts over the range, with f normalised there and g₂ the leading
coefficient of g, gives

    mean = μ − [g·f]
    var  = (g(mean) − [(x − mean)·g·f]) / (1 − g₂)

For whole numbers the derivative is the difference from k to k + 1, and the sum goes the same way.
"""

import numpy as np

from plainbayes.distributions.families.geometric import Geometric
from plainbayes.distributions.parametric.family import Pearson
from plainbayes.numerics import Array
from plainbayes.numerics.special import Mask

# How many times the variance the cancelling terms may be.
_MOST_CANCELLATION = 2e3


def moments(
    base: Pearson, lower: Array, upper: Array, log_mass: Array
) -> tuple[Array, Array, Array]:
    """The mean, the variance, and where they have lost their digits: on a narrow or far range."""
    if isinstance(base, Geometric) and np.any(lower > 1):
        # It has no memory, so a range that is far out can be moved to the start.
        width = upper - lower + 1
        mean, var, lost = moments(base, np.ones(()), width, base.raw_logcdf(width))
        return mean + lower - 1, var, lost
    (least, greatest), step = base.support(), base.is_discrete

    def flux(edge: Array, cuts: Mask) -> Array:
        height = base.stein_kernel(edge)[0]
        return np.where(cuts, height * np.exp(base.log_density(edge) - log_mass), 0)

    first, last = np.where(lower > least, lower, 0), np.where(upper < greatest, upper, 0)
    left, right = flux(first, lower > least), flux(last + step, upper < greatest)
    centre, shift = base.raw_mean(), left - right
    mean = centre + shift
    height, curvature = base.stein_kernel(mean)
    edges = (first - step - centre) * left - (last - centre) * right
    var = (height + edges - shift**2) / (1 - curvature)
    is_kept = ((left + right) ** 2 <= _MOST_CANCELLATION * var) & (var < np.inf)
    # The square of a continuous scale may be out of a float's range.
    return mean, var, ~(is_kept & ((var > 1e-290) | step)) & (log_mass > -np.inf)
