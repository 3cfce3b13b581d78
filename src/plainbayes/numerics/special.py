"""Special functions that stay accurate for huge arguments, where differences of `gammaln` cancel.

Each uses the plain formula first, and repairs only the entries that need it. None silences NumPy's
warnings.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.log_arrays import log_complement_of, log_of

Mask = bool | np.bool_ | Array

LOG_2PI = float(np.log(2 * np.pi))

# Below this, rounding costs the plain formulas under 1e-10. Above it, Stirling's series is exact.
LARGE = 1e4


def repair(values: Array, mask: Mask, fn: Callable[..., Array], *arguments: Numbers) -> Array:
    """`values`, with `fn(*arguments)` in place of the entries where `mask` holds."""
    if not (mask.any() if isinstance(mask, np.ndarray) else mask):
        return values
    if np.ndim(values) == 0:
        return fn(*arguments)
    values, mask, *spread = np.broadcast_arrays(values, mask, *arguments)
    values = values.copy()
    values[mask] = fn(*(argument[mask] for argument in spread))
    return values


def within(inside: Mask, logs: Array) -> Array:
    """`logs` where `inside` holds, and −inf elsewhere."""
    if inside.all() if isinstance(inside, np.ndarray) else inside:
        return logs
    return np.where(inside, logs, -np.inf)


def is_resolved(lower: Numbers, upper: Numbers) -> Array:
    """Whether floats hold the difference of two whole numbers: exactly, or to nine digits."""
    return (np.abs(lower) < 2.0**53) | (upper - lower > 1e-7 * np.abs(lower))


def unit_for(width: Numbers) -> Array:
    """A power of two near each width, in units of which squares neither overflow nor underflow."""
    return np.ldexp(0.5, np.frexp(width)[1])


def times_log(a: Numbers, x: Numbers) -> Array:
    """a · log(x), and 0 where a is 0. On arrays it is several times faster than `xlogy`."""
    return xlogy(a, x) if isinstance(x, float) and isinstance(a, float) else times(a, log_of(x))


def times_log_complement(a: Numbers, x: Numbers) -> Array:
    """a · log(1 − x), and 0 where a is 0."""
    if isinstance(x, float) and isinstance(a, float):
        return xlog1py(a, -x)
    return times(a, log_complement_of(x))


def times(a: Numbers, logs: Array) -> Array:
    """a · logs, and 0 where a is 0."""
    return a * logs if np.isfinite(logs).all() else np.where(a == 0, 0.0, a * logs)


def log1p_square(z: Numbers) -> Array:
    """log(1 + z²), even where z² overflows."""
    logs = np.log1p(z * z)
    return repair(logs, logs == np.inf, lambda z: 2 * np.log(abs(z)), z)


def log_rising(a: Numbers, n: Numbers) -> Array:
    """log Γ(a + n) − log Γ(a): the log of a · (a+1) ⋯ (a+n−1), for n ≥ 0."""
    if isinstance(a, np.ndarray) and isinstance(n, np.ndarray) and a.size * n.size > 2000:
        most, cells = n.max(), np.broadcast(a, n).size
        if most < min(4 * cells / a.size, 300) and n.min() >= 0 and not (n % 1).any():
            return _log_rising_by_table(a, n.astype(np.intp), int(most))
    return repair(gammaln(a + n) - gammaln(a), a > LARGE, _log_rising_large, a, n)


def _log_rising_by_table(a: Array, n: Array, most: int) -> Array:
    """Many small counts share each a's running sum of logs, which costs less than `gammaln`."""
    table = np.zeros((most + 1, a.size))
    np.log(a.ravel() + np.arange(most)[:, None], out=table[1:]).cumsum(axis=0, out=table[1:])
    return table.take(n * a.size + np.arange(a.size).reshape(a.shape))


def _log_rising_large(a: Numbers, n: Numbers) -> Array:
    return (a - 0.5) * np.log1p(n / a) + n * (np.log(a + n) - 1) - n / (a + n) / (12 * a)


def log_rising_ratio(a: Numbers, shift: Numbers, n: Numbers) -> Array:
    """log_rising(a + shift, n) − log_rising(a, n), accurate even when it is tiny."""

    def large(a: Numbers, shift: Numbers, n: Numbers) -> Array:
        def remainder(a: Numbers) -> Array:
            return -deviance(a, a + n, -n) - np.log1p(n / a) / 2 - n / (a + n) / (12 * a)

        return n * np.log1p(shift / (a + n)) + remainder(a + shift) - remainder(a)

    return repair(log_rising(a + shift, n) - log_rising(a, n), a > LARGE, large, a, shift, n)


def log_beta(a: Numbers, b: Numbers) -> Array:
    """log B(a, b)."""
    plain = gammaln(a) + gammaln(b) - gammaln(a + b)
    return repair(plain, a + b > LARGE, _log_beta_large, a, b)


def _log_beta_large(a: Numbers, b: Numbers) -> Array:
    small = np.minimum(a, b)
    return gammaln(small) - log_rising(np.maximum(a, b), small)


def log_choose(n: Numbers, k: Numbers) -> Array:
    """log C(n, k), smooth in both, for 0 ≤ k ≤ n."""
    plain = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    return repair(plain, n > LARGE, _log_choose_large, n, k)


def _log_choose_large(n: Numbers, k: Numbers) -> Array:
    small = np.minimum(k, n - k)
    return log_rising(n - small + 1, small) - gammaln(small + 1)


def _log_orders(k: Numbers, rest: Numbers) -> Array:
    """log C(k + rest, k). Where the two lie along different axes, only one term needs both."""

    def large(k: Array, rest: Array) -> Array:
        return _log_choose_large(k + rest, np.minimum(k, rest))

    plain = gammaln(k + rest + 1) - gammaln(k + 1) - gammaln(rest + 1)
    return repair(plain, k + rest > LARGE, large, k, rest)


def log_poisson(k: Numbers, rate: Numbers) -> Array:
    """log(rate^k · exp(−rate) / k!), smooth in k > −1."""
    plain = times_log(k, rate) - rate - gammaln(k + 1)
    return repair(plain, k > LARGE, _log_poisson_large, k, rate)


def log_gamma_density(a: Numbers, x: Numbers) -> Array:
    """log(x^(a−1) · exp(−x) / Γ(a)). Unlike `log_poisson(a − 1, x)`, it keeps a tiny a's digits."""
    plain = times_log(a - 1, x) - x - gammaln(a)
    return repair(plain, a > LARGE, _log_poisson_large, a - 1, x)


def _log_poisson_large(k: Numbers, rate: Numbers) -> Array:
    return _log_peak(k) - deviance(k, rate, k - rate)


def log_binomial(k: Numbers, rest: Numbers, p: Numbers) -> Array:
    """The log probability of k successes and `rest` failures in any order, smooth in both."""
    plain = _log_orders(k, rest) + times_log(k, p) + times_log_complement(rest, p)
    return repair(plain, (k > LARGE) & (rest > LARGE), _log_binomial_large, k, rest, p)


def log_binomial_by_odds(k: Numbers, rest: Numbers, odds: Numbers) -> Array:
    """The same where p / (1 − p) is given, which loses the digits of neither."""

    def large(k: Array, rest: Array, odds: Array) -> Array:
        own, other = np.where(odds < 1, [k, rest], [rest, k])
        return _log_binomial_large(own, other, np.minimum(odds, 1) / (1 + odds))

    powers = times(k, np.log1p(np.divide(1, odds))) + rest * np.log1p(odds)
    plain = _log_orders(k, rest) - powers
    return repair(plain, (k > LARGE) & (rest > LARGE), large, k, rest, odds)


def _log_binomial_large(k: Numbers, rest: Numbers, p: Numbers) -> Array:
    # The saddle-point form (Loader, 2000), in which every term is small near the peak.
    n, gap = k + rest, k * (1 - p) - rest * p
    peak = _log_peak(k) + _log_peak(rest) - _log_peak(n)
    return peak - deviance(k, n * p, gap) - deviance(rest, n * (1 - p), -gap)


def log_beta_density(a: Numbers, b: Numbers, x: Numbers) -> Array:
    """log(x^(a−1) · (1−x)^(b−1) / B(a, b))."""
    plain = times_log(a - 1, x) + times_log_complement(b - 1, x) - log_beta(a, b)
    return repair(plain, (a > LARGE) & (b > LARGE), _log_beta_density_large, a, b, x)


def _log_beta_density_large(a: Numbers, b: Numbers, x: Numbers) -> Array:
    return np.log(a + b - 1) + _log_binomial_large(a - 1, b - 1, x)


def log_poisson_peak(k: Numbers) -> Array:
    """log(k^k · exp(−k) / k!), for k > 0."""
    return np.where(k > LARGE, _log_peak(k), k * np.log(k) - k - gammaln(k + 1))


def _log_peak(k: Numbers) -> Array:
    """log(k^k · exp(−k) / k!) for large k, by Stirling's series."""
    return -0.5 * (LOG_2PI + np.log(k)) - 1 / (12 * k)


def deviance(k: Numbers, mean: Numbers, gap: Numbers) -> Array:
    """k · log(k / mean) − gap, where gap is k − mean, without cancellation."""
    v = np.divide(gap, k + mean)
    series: Numbers = 0.0
    for odd in range(17, 1, -2):
        series = (series + 1 / odd) * v * v
    return np.where(abs(v) < 0.1, v * (gap + 2 * k * series), k * np.log(k / mean) - gap)
