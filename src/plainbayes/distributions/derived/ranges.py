"""The probability that a distribution gives to a range, with care for its ends and its steps."""

import numpy as np

from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.protocol import Primitives
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import log_difference, log_sum

# Gauss-Legendre with three points, on [0, 1].
_NODES = 0.5 + np.sqrt(0.15) * np.array([-1.0, 0.0, 1.0])
_LOG_WEIGHTS = np.log(np.array([5, 8, 5]) / 18)


def log_between(d: Primitives, a: Array, b: Array) -> Array:
    """log P(a < X ≤ b): its own integral, or else a difference of whichever tails are smaller."""
    if (whole := d.integrated_between(a, b)) is not None:
        return whole
    outer, inner = d.raw_logcdf(b), d.raw_logcdf(a)
    right = inner > np.log(0.5)
    if not everywhere(~right):
        outer, inner = (
            np.where(right, d.raw_logsf(a), outer),
            np.where(right, d.raw_logsf(b), inner),
        )
    logs = log_difference(outer, inner)
    cancels = (outer - inner < 1e-3) & (b > a)
    if d.has_jumps or everywhere(~cancels):
        return logs
    # Over so short a stretch the density is nearly constant, and is better integrated.
    axes = (3,) + (1,) * np.ndim(logs)
    heights = d.log_density(a + (b - a) * _NODES.reshape(axes))
    integral = log_sum(heights + _LOG_WEIGHTS.reshape(axes), axis=0) + np.log(b - a)
    return np.where(cancels & (np.ptp(heights, axis=0) < 0.01), integral, logs)


def outward(edge: Numbers, end: float, step: float) -> Array:
    """Points from beyond `end` to the `edge` of a support, at doubling or halving distances."""
    if np.isfinite(edge):
        points = edge + (end - edge) * 0.5 ** np.arange(1, 1000)
    else:
        points = end + np.copysign(step, edge) * 2.0 ** np.arange(1000)
    return points[np.isfinite(points) & (points != edge)]


def mass_beyond(d: Primitives, x: float, upper: bool) -> float:
    """Roughly the mass of a far tail."""
    return float(
        d.without_far_tails.raw_sf(np.asarray(x))
        if upper
        else d.without_far_tails.raw_cdf(np.asarray(x))
    )


def smooth_log_tail(d: Primitives, x: Array, upper: bool) -> Array:
    """The log sf or cdf, with a cubic in place of its steps, so that sums can be integrated."""
    log_tail, k = d.raw_logsf if upper else d.raw_logcdf, np.floor(x)
    if not d.is_discrete or np.all(k == x):
        return log_tail(x)
    t, (a, b, c, e) = x - k, (log_tail(k + step) for step in (-1, 0, 1, 2))
    bend = (a - 2 * b + c) * (2 - t) + (b - 2 * c + e) * (1 + t)
    logs = b + t * (c - b) - t * (1 - t) * bend / 6
    return np.where(abs(bend) < 1, logs, b)
