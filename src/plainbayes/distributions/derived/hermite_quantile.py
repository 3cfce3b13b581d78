"""Quantiles of a sum or product of families, with a few integrals in place of a dozen.

Newton's method runs on a short Gauss-Hermite rule over one operand. The true cdf then corrects the
answer, so the rule decides only the speed.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr, ndtri

from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.affine import Affine
from plainbayes.distributions.derived.reciprocal import Reciprocal
from plainbayes.distributions.parametric.family import Continuous
from plainbayes.numerics import Array
from plainbayes.numerics.newton import invert_scores

_SCORES, _WEIGHTS = hermegauss(20)
_LEVELS, _SHARES = ndtr(_SCORES), _WEIGHTS / _WEIGHTS.sum()
_MOST_CORRECTIONS = 6


def hermite_quantile(
    d: Distribution, q: Array, outer: Distribution, log_given: Callable[..., Array]
) -> Array | None:
    """The quantiles of `d`, or None where this way does not suit it.

    `log_given(z, y, upper)` is the log tail at z, or the log density if `upper` is None, given
    that the draw from `outer` is y.
    """
    q = np.broadcast_to(q, np.broadcast_shapes(q.shape, d.shape))
    y = _nodes(outer, _LEVELS.reshape(-1, *[1] * len(d.shape)))
    if y is None or not everywhere(q < 0.9999):
        return None

    def average(z: Array, upper: bool | None) -> Array:
        nodes = y.reshape(len(y), *[1] * (np.ndim(z) - len(d.shape)), *y.shape[1:])
        terms = np.exp(log_given(z, nodes, upper))
        return (_SHARES @ terms.reshape(len(y), -1)).reshape(np.shape(z))

    cdf, pdf = partial(average, upper=False), partial(average, upper=None)
    x, _ = invert_scores(
        lambda z: ndtri(cdf(z)), lambda z: np.log(pdf(z)), ndtri(q), d.bulk(), d.support()
    )
    return _corrected(d, q, x, pdf(x)) if np.isfinite(x).all() else None


def _corrected(d: Distribution, q: Array, x: Array, slope: Array) -> Array | None:
    """The secant method on the true cdf, from a close start and a rough slope."""
    tail, gap = np.minimum(q, 1 - q), q - d.raw_cdf(x)
    # A step multiplies the error by about the error before it, or at first by that of the slope.
    gain = 1e3 * abs(gap) / tail
    for _ in range(_MOST_CORRECTIONS):
        step, miss = gap / slope, abs(gap) / tail
        if not everywhere((miss < 0.3) & np.isfinite(step)):
            break
        x = x + step
        if everywhere(miss * np.minimum(gain, 1) < 1e-12):
            return x
        gap, last_gap, gain = q - d.raw_cdf(x), gap, 10 * miss
        slope = np.where(miss > 1e-9, (last_gap - gap) / step, slope)
    return None


def _nodes(d: Distribution, levels: Array) -> Array | None:
    """The values of `d` at the quantiles of the continuous family that it is made from, if any."""
    if isinstance(d, Continuous):
        return d.raw_quantile(levels)
    if not isinstance(d, (Affine, Reciprocal)) or (x := _nodes(d.base, levels)) is None:
        return None
    return d.shift + d.factor * x if isinstance(d, Affine) else 1 / x
