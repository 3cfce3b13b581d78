"""How far the error of a prior that was found numerically carries into a posterior."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from plainbayes.distributions import Distribution
from plainbayes.numerics import Array

_SCORES = np.arange(0.0, 5.0, 0.5)
# The share of a density's error that stays the same in absolute terms, however far out it is.
_LEVEL_SHARE = 0.02


def magnification(prior: Distribution, posterior: Distribution) -> float:
    """The factor by which the data magnify the error of a prior's probabilities.

    Where the prior has mass p, its error is taken to be ε·(√p + a small constant): the first part
    is that of a rule with few nodes there, and the second is the mass that a rule leaves out. The
    data multiply that mass, and so its error, by q / p, where q is the posterior's mass.
    """
    scores = _SCORES.reshape(-1, *[1] * len(posterior.shape))
    tails = ndtr(-scores)
    below = prior.cdf(posterior.quantile(tails))
    above = prior.sf(prior.just_below(posterior.quantile(1 - tails)))
    # The data may also fall in a valley between two peaks.
    (first, last), (start, end) = posterior.interval(0.5), prior.interval(0.5)
    inside = prior.cdf(last) - prior.cdf(prior.just_below(first))
    widening = (end - start + prior.is_discrete) / (last - first + prior.is_discrete)
    middle = inside * np.fmax(widening, 1)
    # Mass that is z sds out has the leverage 1 + z²/2 on the sd.
    weights = tails * (1 + scores**2 / 2)
    pairs = [(below, weights), (above, weights), (middle, 0.5)]
    return 2 * max(float(np.max(q * _relative_error(p))) for p, q in pairs)


def _relative_error(mass: Array) -> Array:
    return (np.sqrt(mass) + _LEVEL_SHARE) / np.maximum(mass, 1e-300)
