"""Logs of the incomplete gamma and beta functions, right where the functions underflow."""

from collections.abc import Callable

import numpy as np
from scipy.special import betainc, betaincc, gammainc, gammaincc, ndtr

from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.log_arrays import Logged, from_logs, log_of, shortfall
from plainbayes.numerics.special import LOG_2PI, deviance, log_beta_density, log_poisson, repair

# Under this log probability the continued fractions converge in a few terms.
FAR = -200.0
_MOST_TERMS = 500
# Past this, a Beta is so nearly Normal that one correction gives its tails to about 1e-12.
HUGE_SHAPE = 1e7


def gamma_tail(a: Numbers, x: Numbers, upper: bool) -> Array:
    """The probability that a Gamma(a, rate=1) is above x if `upper`, else below."""
    tail = gammaincc(a, x) if upper else gammainc(a, x)

    def asymptotic(a: Numbers, x: Numbers) -> Array:
        return _saddle_point(deviance(a, x, a - x), (x - a) / np.sqrt(a), 2 / np.sqrt(a), upper)

    # Well below a large mean, SciPy cuts its series short.
    return repair(tail, (a > 2e5) & (x < a - 4 * np.sqrt(a)), asymptotic, a, x)


def beta_tail(a: Numbers, b: Numbers, x: Numbers, upper: bool) -> Array:
    """The probability that a Beta(a, b) is above x if `upper`, else below."""
    huge = (a > HUGE_SHAPE) & (b > HUGE_SHAPE)

    def asymptotic(a: Numbers, b: Numbers, x: Numbers) -> Array:
        n, gap, sd = a + b, a * (1 - x) - b * x, np.sqrt(a / (a + b) * b)
        distance = deviance(a, n * x, gap) + deviance(b, n * (1 - x), -gap)
        return _saddle_point(distance, -gap / sd, 2 * (b - a) / n / sd, upper)

    # With two huge shapes SciPy takes up to seconds for each value, so it is not asked.
    asked = x * np.logical_not(huge)
    tail = (_upper_beta if upper else betainc)(a, b, asked)
    return repair(tail, huge, asymptotic, a, b, x)


def _upper_beta(a: Numbers, b: Numbers, x: Numbers) -> Array:
    """`betaincc` is ten or more times slower than `betainc`, so it is the last resort."""

    def complement(a: Numbers, b: Numbers, x: Numbers) -> Array:
        tail = 1 - betainc(a, b, x)
        return repair(tail, tail < 0.01, betaincc, a, b, x)

    # The mirror image serves unless the rounding of 1 − x matters.
    rounded = (x < 1e-3) | ((b > 1e3) & (x < 0.5))
    return repair(betainc(b, a, 1 - x), rounded, complement, a, b, x)


def _saddle_point(distance: Array, z: Array, skewness: Numbers, upper: bool) -> Array:
    """The Lugannani-Rice tail, given the deviance, whose error falls as the shape to the −3/2."""
    w = np.sign(z) * np.sqrt(2 * distance)
    shift = np.exp(-distance - LOG_2PI / 2) * np.where(abs(z) < 1e-4, skewness / 6, 1 / w - 1 / z)
    return np.maximum(ndtr(-w) - shift if upper else ndtr(w) + shift, 0)


def _log_tail(tail_of: Callable[..., Array], upper: bool, *arguments: Numbers) -> Array:
    """Tails are costly, so the other one is asked only where this one is close to 1."""
    tail = tail_of(*arguments, upper)
    return repair(
        np.log(tail), tail > 0.999, lambda *own: np.log1p(-tail_of(*own, not upper)), *arguments
    )


def log_gamma_tail(a: Numbers, x: Numbers, upper: bool) -> Array:
    """The log of `gamma_tail`."""
    logs = _log_tail(gamma_tail, upper, a, x)
    far = (logs < FAR) & (x > 0) & (x < np.inf)
    return repair(logs, far, _far_upper_gamma if upper else _far_lower_gamma, a, x)


def log_beta_tail(a: Numbers, b: Numbers, x: Numbers, upper: bool) -> Array:
    """The log of `beta_tail`."""
    if isinstance(x, Logged) and x.log_complements is not None:
        # From the nearer end, where the tail is a power of the distance.
        is_high, gap = x > 0.5, from_logs(np.minimum(log_of(x), x.log_complements))
        a, b = np.where(is_high, b, a), np.where(is_high, a, b)
        near, far = (log_beta_tail(a, b, np.asarray(gap), side) for side in (False, True))
        return np.where(is_high == upper, near + a * shortfall(gap), far)
    logs = _log_tail(beta_tail, upper, a, b, x)

    def far_tail(a: Numbers, b: Numbers, x: Numbers) -> Array:
        fraction = _beta_fraction(b, a, 1 - x, x) if upper else _beta_fraction(a, b, x, 1 - x)
        return log_beta_density(a, b, x) + np.log(x) + np.log1p(-x) - np.log(fraction)

    return repair(logs, (logs < FAR) & (x > 0) & (x < 1), far_tail, a, b, x)


def _far_upper_gamma(a: Numbers, x: Numbers) -> Array:
    fraction = _continued_fraction(x - a + 1, lambda j: (j * (a - j), x - a + 1 + 2 * j))
    return log_poisson(a, x) + np.log(a / fraction)


def _far_lower_gamma(a: Numbers, x: Numbers) -> Array:
    fraction = _continued_fraction(a - x, lambda j: (j * x, a - x + j))
    return log_poisson(a, x) + np.log(a / fraction)


def _beta_fraction(a: Numbers, b: Numbers, x: Numbers, y: Numbers) -> Array:
    """x^a · y^b / B(a, b) over the lower tail, with y = 1 − x (DiDonato and Morris, 1992)."""
    gap = a * y - b * x + 1

    def term(j: int) -> tuple[Numbers, Numbers]:
        odd = a + 2 * j - 1
        shared = j * (b - j) * x / odd
        top = (a + j - 1) / odd * (a + b + j - 1) * x * shared
        return top, j + shared + (a + j) / (odd + 2) * (gap + j * (1 + y))

    return _continued_fraction(a / (a + 1) * gap, term)


def _continued_fraction(first: Numbers, term: Callable[[int], tuple[Numbers, Numbers]]) -> Array:
    """b₀ + a₁ / (b₁ + a₂ / (b₂ + …)), where `term(j)` is (aⱼ, bⱼ), by Lentz's method."""
    value = c = np.asarray(first)
    d = np.zeros_like(value)
    for j in range(1, _MOST_TERMS):
        top, bottom = term(j)
        c, d = bottom + top / c, 1 / (bottom + top * d)
        value = value * (c * d)
        if not np.any(abs(c * d - 1) > 1e-15):
            break
    return value
