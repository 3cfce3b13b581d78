"""Families on a scale that covers the whole line, where they are smooth bells.

Which of several draws is greatest does not depend on the scale, and on this one neither a pole nor
the spacing of floats near 1 gets in the way. The two parameters come as one array, whose next axis
runs over the options.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from scipy.special import betainc, betaincc, expit, gammainc, gammaincc, gammaln, ndtr

from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.families.gamma import Gamma
from plainbayes.distributions.families.normal import Normal
from plainbayes.numerics import Array
from plainbayes.numerics.special import LOG_2PI, log_beta, log_poisson, log_poisson_peak
from plainbayes.numerics.tails import HUGE_SHAPE, beta_tail

# Past this, exp(−t) nears underflow, and the first term of a tail's series is exact.
_FAR = 600.0
# Past this distance from its peak, only a Beta with a small parameter has any density.
_NEAR = 10.0


class Score:
    """A family's two parameters, and the rough `centre` and `width` of t."""

    centre: Array
    width: Array
    # How far past the bell an exponential tail takes to fade by one e-fold, on the left and right.
    tails: Any = (0.0, 0.0)

    @property
    def mean(self) -> Array:
        """The mean of x, up to a shift that all the options share."""
        raise NotImplementedError

    def evaluate(self, t: Array) -> tuple[Array, Array, Array, Any]:
        """At `t`: the density, the cdf, its complement, and dx/dt."""
        raise NotImplementedError


class BetaScore(Score):
    """t = log(x / (1 − x))."""

    def __init__(self, parameters: Array) -> None:
        self.parameters, self.tails = parameters, 1 / parameters
        self.centre = np.log(parameters[0] / parameters[1])
        self.width = np.sqrt(self.tails[0] + self.tails[1])

    @property
    def mean(self) -> Array:
        return self.parameters[0] / (self.parameters[0] + self.parameters[1])

    def evaluate(self, t: Array) -> tuple[Array, Array, Array, Any]:
        both, gap = self.parameters[..., None], t - self.centre[..., None]
        a, b, high, x, y = both[0], both[1], gap > 0, expit(t), expit(-t)
        swapped, slope, total = np.where(high, both[::-1], both), x * y, a + b
        lower_tail = betainc if total.max() < HUGE_SHAPE else partial(beta_tail, upper=False)
        tail = lower_tail(swapped[0], swapped[1], np.where(high, y, x))
        # Measured from the peak, the log density does not cancel, however large a and b are.
        fall = a * np.log1p(b / total * np.expm1(-gap)) + b * np.log1p(a / total * np.expm1(gap))
        peaks = log_poisson_peak(np.array([a, b, total]))
        density = np.exp(peaks[0] + peaks[1] - peaks[2] - fall) * (a / total * b)
        if slope.min() < 1e-5:
            # An argument that is close to 1 has lost digits, so the other one is used.
            small, (p, q) = np.minimum(x, y), np.where(t > 0, both[::-1], both)
            is_outer = high == (t > 0)
            lossy = ~is_outer & (small < 1e-5)
            tail[lossy] = betaincc(p[lossy], q[lossy], np.broadcast_to(small, p.shape)[lossy])
            density = np.where(abs(gap) < _NEAR, density, _far_density(p, q, abs(t)))
            end = density / p
            tail = np.where(abs(t) < _FAR, tail, np.where(is_outer, end, 1 - end))
        return density, *_both_tails(tail, high), slope


def _far_density(p: Array, q: Array, t: Array) -> Array:
    return np.exp(-p * t - (p + q) * np.log1p(np.exp(-t)) - log_beta(p, q))


class GammaScore(Score):
    """t = log(x)."""

    def __init__(self, parameters: Array) -> None:
        self.parameters, alpha = parameters, parameters[0]
        self.centre, self.width, self.tails = np.log(self.mean), alpha**-0.5, (1 / alpha, 0.0)

    @property
    def mean(self) -> Array:
        return self.parameters[0] / self.parameters[1]

    def evaluate(self, t: Array) -> tuple[Array, Array, Array, Any]:
        shape, rate = self.parameters[..., None]
        log_z, high = np.minimum(t + np.log(rate), _FAR), t > self.centre[..., None]
        alpha, z, far = np.broadcast_to(shape, log_z.shape), np.exp(log_z), log_z < -_FAR
        terms = np.exp(np.where(far, alpha * log_z - gammaln(shape + 1), log_poisson(alpha, z)))
        tail = np.empty(z.shape)
        tail[high], tail[~high] = gammaincc(alpha[high], z[high]), gammainc(alpha[~high], z[~high])
        slope = np.exp(np.minimum(t, _FAR))
        return alpha * terms, *_both_tails(np.where(far, terms, tail), high), slope


class NormalScore(Score):
    """t = x, measured from the narrowest option, where floats must be closest together."""

    def __init__(self, parameters: Array) -> None:
        means, self.width = parameters
        self.centre = means - np.take_along_axis(means, self.width.argmin(axis=0)[None], 0)

    @property
    def mean(self) -> Array:
        return self.centre

    def evaluate(self, t: Array) -> tuple[Array, Array, Array, Any]:
        scale = self.width[..., None]
        z = (t - self.centre[..., None]) / scale
        density = np.exp(-(z * z + LOG_2PI) / 2) / scale
        return density, *_both_tails(ndtr(-abs(z)), z > 0), 1.0


SCORES: dict[type, Any] = {Beta: BetaScore, Gamma: GammaScore, Normal: NormalScore}


def _both_tails(tail: Array, is_upper: Array) -> tuple[Array, Array]:
    other = 1 - tail
    return np.where(is_upper, other, tail), np.where(is_upper, tail, other)
