"""Families on their unconstrained scale t, where they are analytic on the whole line.

Which of several draws is greatest does not depend on the scale, and on this one neither a pole nor
the spacing of floats near 1 gets in the way. Each class is an `Options`, and takes its parameters
as one array of shape (2, options, members).
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import betainc, betaincc, expit, gammaln, log_ndtr

from plainbayes.distributions.contest.integrals import Logs, Options
from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.families.gamma import Gamma
from plainbayes.distributions.families.normal import Normal
from plainbayes.numerics import Array
from plainbayes.numerics.incomplete_functions import HUGE_SHAPE, beta_tail, gamma_tail
from plainbayes.numerics.special import LOG_2PI, log_beta, log_poisson, log_poisson_peak

# Past this, exp(−t) nears underflow, and the first term of a tail's series is exact.
_FAR = 600.0
# Past this distance from its peak, only a Beta with a small parameter has any density.
_NEAR = 10.0


class LogitBeta:
    """t = log(x / (1 − x))."""

    def __init__(self, parameters: Array) -> None:
        self.parameters, (a, b) = parameters, parameters
        self.centre, self.width = np.log(a / b), np.sqrt(1 / a + 1 / b)
        # Measured from the end that is nearer to the favourite.
        self.mean = np.where(self.centre.max(axis=0) > 0, -b, a) / (a + b)

    def at(self, t: Array, members: Array) -> Logs:
        both, gap = self.parameters[:, :, members, None], t - self.centre[:, members, None]
        a, b, high, x, y = both[0], both[1], gap > 0, expit(t), expit(-t)
        swapped, slope, total = np.where(high, both[::-1], both), x * y, a + b
        lower_tail = betainc if total.max() < HUGE_SHAPE else partial(beta_tail, upper=False)
        tail = lower_tail(swapped[0], swapped[1], np.where(high, y, x))
        # Measured from the peak, the log density does not cancel, however large a and b are.
        fall = a * np.log1p(b / total * np.expm1(-gap)) + b * np.log1p(a / total * np.expm1(gap))
        peaks = log_poisson_peak(np.array([a, b, total]))
        logs = peaks[0] + peaks[1] - peaks[2] + np.log(a / total * b) - fall
        if slope.min() < 1e-5:
            # An argument that is close to 1 has lost digits, so the other one is used.
            small, (p, q) = np.minimum(x, y), np.where(t > 0, both[::-1], both)
            is_outer = high == (t > 0)
            lossy = ~is_outer & (small < 1e-5)
            tail[lossy] = betaincc(p[lossy], q[lossy], np.broadcast_to(small, p.shape)[lossy])
            far_logs = -p * abs(t) - total * np.log1p(np.exp(-abs(t))) - log_beta(a, b)
            logs = np.where(abs(gap) < _NEAR, logs, far_logs)
            end = np.exp(logs) / p
            tail = np.where(abs(t) < _FAR, tail, np.where(is_outer, end, 1 - end))
        return Logs(logs, _log_cdf(tail, high), np.log(slope))


class LogGamma:
    """t = log(x)."""

    def __init__(self, parameters: Array) -> None:
        self.parameters, self.mean = parameters, parameters[0] / parameters[1]
        self.centre, self.width = np.log(self.mean), parameters[0] ** -0.5

    def at(self, t: Array, members: Array) -> Logs:
        shape, rate = self.parameters[:, :, members, None]
        log_z, high = np.minimum(t + np.log(rate), _FAR), t > self.centre[:, members, None]
        alpha, z, far = np.broadcast_to(shape, log_z.shape), np.exp(log_z), log_z < -_FAR
        terms = np.where(far, alpha * log_z - gammaln(shape + 1), log_poisson(alpha, z))
        tail = np.empty(z.shape)
        for side, is_upper in ((high, True), (~high, False)):
            tail[side] = gamma_tail(alpha[side], z[side], is_upper)
        return Logs(np.log(shape) + terms, np.where(far, terms, _log_cdf(tail, high)), t)


class ShiftedNormal:
    """t = x, measured from the narrowest option, where floats must be closest together."""

    def __init__(self, parameters: Array) -> None:
        means, self.width = parameters
        origin = np.take_along_axis(means, self.width.argmin(axis=0)[None], 0)
        self.centre = self.mean = means - origin

    def at(self, t: Array, members: Array) -> Logs:
        scale = self.width[:, members, None]
        z = (t - self.centre[:, members, None]) / scale
        return Logs(-(z * z + LOG_2PI) / 2 - np.log(scale), log_ndtr(z), 0.0)


UNCONSTRAINED: dict[type, Callable[[Array], Options]] = {
    Beta: LogitBeta,
    Gamma: LogGamma,
    Normal: ShiftedNormal,
}


def _log_cdf(tail: Array, is_upper: Array) -> Array:
    return np.where(is_upper, np.log1p(-tail), np.log(tail))
