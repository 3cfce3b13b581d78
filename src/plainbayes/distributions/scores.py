"""Families on a scale that covers the whole line, where they are smooth bells.

Which of several draws is greatest does not depend on the scale, and on this one neither a pole nor
the spacing of floats near 1 gets in the way. Parameters have the options along their first axis.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import betainc, betaincc, gammainc, gammaincc, gammaln, ndtr

from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.families.gamma import Gamma
from plainbayes.distributions.families.normal import Normal
from plainbayes.numerics import Array
from plainbayes.numerics.special import LOG_2PI, log_beta, log_beta_density, log_poisson

# Past this, exp(−t) nears underflow, and the first term of a tail's series is exact.
_FAR = 600.0


class Score:
    """A family's two parameters, with its `mean` and the rough `centre` and `width` of t."""

    mean: Array
    centre: Array
    width: Array
    # How far past the bell an exponential tail takes to fade by one e-fold, on the left and right.
    tails: tuple[Any, Any] = (0.0, 0.0)

    def evaluate(self, t: Array) -> tuple[Array, Array, Array, Any]:
        """At `t`: the density, the cdf, its complement, and dx/dt."""
        raise NotImplementedError


class BetaScore(Score):
    """t = log(x / (1 − x))."""

    def __init__(self, a: Array, b: Array) -> None:
        self.a, self.b, self.mean, self.tails = a, b, a / (a + b), (1 / a, 1 / b)
        self.centre, self.width = np.log(a / b), np.sqrt(self.tails[0] + self.tails[1])

    def evaluate(self, t: Array) -> tuple[Array, Array, Array, Any]:
        a, b, high = self.a, self.b, t > self.centre
        log_x, log_y = -np.logaddexp(0, -t), -np.logaddexp(0, t)
        x, y = np.exp(log_x), np.exp(log_y)
        logs = a * log_x + b * log_y - log_beta(a, b)
        first, second = np.where(high, b, a), np.where(high, a, b)
        tail = betainc(first, second, np.where(high, y, x))
        if (a + b).max() > 1e5 or abs(t).max() > 12:
            # The argument that is close to 1 has lost digits, so the other one is used.
            small, p, q = np.minimum(x, y), np.where(t > 0, b, a), np.where(t > 0, a, b)
            lossy = (high != (t > 0)) & (small < 1e-5)
            tail[lossy] = betaincc(p[lossy], q[lossy], np.broadcast_to(small, p.shape)[lossy])
            exact = log_beta_density(p, q, small) + log_x + log_y
            logs = np.where(abs(t) < _FAR, exact, logs)
            tail = np.where(abs(t) < _FAR, tail, np.exp(logs) / first)
        return np.exp(logs), *_both_tails(tail, high), x * y


class GammaScore(Score):
    """t = log(x)."""

    def __init__(self, alpha: Array, rate: Array) -> None:
        self.alpha, self.rate, self.mean, self.tails = alpha, rate, alpha / rate, (1 / alpha, 0.0)
        self.centre, self.width = np.log(self.mean), alpha**-0.5

    def evaluate(self, t: Array) -> tuple[Array, Array, Array, Any]:
        log_z, high = np.minimum(t + np.log(self.rate), _FAR), t > self.centre
        alpha, z, far = np.broadcast_to(self.alpha, log_z.shape), np.exp(log_z), log_z < -_FAR
        terms = np.exp(
            np.where(far, alpha * log_z - gammaln(self.alpha + 1), log_poisson(alpha, z))
        )
        tail = np.empty(z.shape)
        tail[high], tail[~high] = gammaincc(alpha[high], z[high]), gammainc(alpha[~high], z[~high])
        slope = np.exp(np.minimum(t, _FAR))
        return alpha * terms, *_both_tails(np.where(far, terms, tail), high), slope


class NormalScore(Score):
    """t = x."""

    def __init__(self, loc: Array, scale: Array) -> None:
        self.mean, self.centre, self.width = loc, loc, scale

    def evaluate(self, t: Array) -> tuple[Array, Array, Array, Any]:
        z = (t - self.centre) / self.width
        density = np.exp(-(z * z + LOG_2PI) / 2) / self.width
        return density, *_both_tails(ndtr(-abs(z)), z > 0), 1.0


SCORES: dict[type, Any] = {Beta: BetaScore, Gamma: GammaScore, Normal: NormalScore}


def _both_tails(tail: Array, is_upper: Array) -> tuple[Array, Array]:
    other = 1 - tail
    return np.where(is_upper, other, tail), np.where(is_upper, tail, other)
