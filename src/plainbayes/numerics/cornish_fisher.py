"""A smooth map from a standard Normal to a density with a given first three cumulants.

It is a triangular form of the Cornish-Fisher expansion. Given the earlier coordinates, each has a
quadratic mean, a log-linear scale and a skew. Through it, a Gauss-Hermite rule of low degree suits
a peak that is a little curved, flared or lopsided.
"""

from __future__ import annotations

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.modes import match_moments

# The expansion holds for small third cumulants, so larger ones are cut to this.
_LARGEST = 1.0
# Points of about unit size that spread less than this lie on one node.
_NARROWEST = 0.1


def cornish_fisher(
    normal: Array, normal_weights: Array, points: Array, shares: Array
) -> tuple[Array, Array] | None:
    """The images of a rule for a standard Normal, shaped as the `points` are; and log Jacobians.

    None if the points have their weight on too few to show a shape. The map is triangular, so
    nodes that shared their first coordinates still do.
    """
    target = match_moments(points, shares)
    if not target.axes.diagonal().min() > _NARROWEST:
        return None
    y = target.whiten(points)
    cumulants = ((y[:, None] * y) @ (y * shares).T).clip(-_LARGEST, _LARGEST)
    bent, log_jacobians = np.empty_like(normal), np.zeros(normal.shape[1])
    for i, (z, own) in enumerate(zip(normal, cumulants, strict=True)):
        earlier, skew = normal[:i], own[i, i] / 3
        mean = (own[:i, :i] @ earlier * earlier).sum(axis=0) / 2
        log_scale = own[i, :i] @ earlier / 2
        # With a cubic term, it rises all the way along the line.
        lean = skew * z
        bent[i] = mean + np.exp(log_scale) * z * (1 + lean / 2 + lean * lean / 6)
        log_jacobians += log_scale + np.log1p(lean + lean * lean / 2)
    actual = match_moments(bent, normal_weights)
    return target.place(actual.whiten(bent)), log_jacobians + target.log_volume - actual.log_volume
