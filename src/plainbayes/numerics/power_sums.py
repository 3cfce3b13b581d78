"""Sums of powers over ranges of whole numbers that may be huge or infinite."""

import numpy as np
from scipy.special import exprel, zeta

from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import repair

# Terms summed exactly at an end. Past them, either the terms are negligible or they vary so slowly
# that the Euler-Maclaurin corrections converge.
_HEAD = np.arange(48.0)
# B(2j) / (2j)!, for j from 1 to 8.
_ORDERS = np.arange(2.0, 17, 2)
_BERNOULLI = -2 * zeta(_ORDERS) / (-4 * np.pi**2) ** (_ORDERS / 2)


def power_sum(s: Numbers, first: Numbers, last: Numbers, unit: Numbers) -> Array:
    """Σ (k / unit)^−s for k from `first` to `last`, for any real s; inf where it diverges.

    A `unit` near the largest term's k keeps the sum from overflowing.
    """
    whole, beyond = zeta(s, first), np.where(last < np.inf, zeta(s, last + 1), 0)
    diverges = (s <= 1) & (last == np.inf)
    total = np.where(diverges, np.inf, (whole - beyond) * unit**s)[()]
    # Hurwitz's zeta needs s > 1, and can underflow or cancel.
    trusted = (whole > 1e-280) & (beyond < 0.9 * whole) & (total < np.inf) & (first > s / 8)
    return repair(total, ~(trusted | diverges), _euler_maclaurin, s, first, last, unit)


def _euler_maclaurin(s: Numbers, first: Numbers, last: Numbers, unit: Numbers) -> Array:
    s, first, last, unit = (np.asarray(value)[..., None] for value in (s, first, last, unit))
    k = first + _HEAD
    total = np.where(last - first >= _HEAD, (k / unit) ** -s, 0).sum(-1, keepdims=True)
    a, b = first + len(_HEAD), last
    if (s < 0).any():
        rising = (s < 0) & (last - a >= _HEAD)
        total = total + np.where(rising, ((last - _HEAD) / unit) ** -s, 0).sum(-1, keepdims=True)
        b = np.where(s < 0, last - len(_HEAD), last)
    at_a, at_b = (a / unit) ** -s, (b / unit) ** -s
    span = np.log1p((b - a) / a)
    area = np.where(b < np.inf, span * exprel(-abs(1 - s) * span), 1 / (s - 1))
    middle = area * np.where(s < 1, b * at_b, a * at_a)
    # Where a term has underflowed, its correction may have overflowed.
    middle = middle + np.where(at_a > 0, at_a * (0.5 + _correction(s, a)), 0)
    middle = middle + np.where(at_b > 0, at_b * (0.5 - _correction(s, b)), 0)
    return (total + np.where(b >= a, middle, 0))[..., 0]


def _correction(s: Numbers, k: Numbers) -> Array:
    """−Σ B(2j) / (2j)! · f^(2j−1)(k) / f(k), for f(k) = k^−s."""
    derivatives = np.cumprod((s + np.arange(15)) / k, axis=-1)[..., ::2]
    return (derivatives @ _BERNOULLI)[..., None]
