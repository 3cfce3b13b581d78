"""Sums and differences of numbers that are held as logarithms."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.numerics import Array, Numbers

Axes = int | tuple[int, ...] | None


def log_sum(logs: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Array:
    """log Σ exp(logs), at a tenth of the overhead of SciPy's `logsumexp`."""
    logs = np.asarray(logs)
    if logs.size > 1000 and axis in (-1, logs.ndim - 1) and logs.shape[-1] < 20:
        # NumPy reduces a short axis many times faster if it comes first in memory.
        logs = np.moveaxis(np.ascontiguousarray(np.moveaxis(logs, -1, 0)), 0, -1)
    top = logs.max(axis=axis, keepdims=True, initial=-np.inf)
    terms = np.asarray(logs - np.where(np.isfinite(top), top, 0.0))
    with np.errstate(divide="ignore", over="ignore"):
        # The floor is far below rounding, and keeps clear of large arguments, which are slow.
        np.exp(np.maximum(terms, -100.0, out=terms), out=terms)
        total = np.log(terms.sum(axis=axis, keepdims=True)) + top
    return total if keepdims else total.squeeze(axis)[()]


def log_complement(log_p: Numbers) -> Array:
    """log(1 − p), accurate for p near 0 and near 1."""
    log_p = np.minimum(log_p, 0.0)
    with np.errstate(divide="ignore"):
        return np.where(log_p > -0.693, np.log(-np.expm1(log_p)), np.log1p(-np.exp(log_p)))[()]


def log_difference(log_a: Numbers, log_b: Numbers) -> Array:
    """log(a − b), and −inf where b ≥ a."""
    with np.errstate(invalid="ignore"):
        return np.where(log_a > log_b, log_a + log_complement(log_b - log_a), -np.inf)[()]


def log_any(log_p: Numbers, n: float) -> Array:
    """log(1 − (1 − p)ⁿ), the chance of any success in n trials."""
    return np.where(log_p < -600, np.log(n) + log_p, log_complement(n * log_complement(log_p)))


def log_tail(tail: Numbers, other_tail: Callable[[], Numbers]) -> Array:
    """The log of a tail probability, taken from the other tail where it is close to 1."""
    close = np.asarray(tail > 0.999)
    return np.where(close, np.log1p(-other_tail()), np.log(tail)) if close.any() else np.log(tail)


def log_sum_by_group(logs: Array, groups: Array, count: int) -> Array:
    """log Σ exp(logs) within each of `count` groups; `groups` says where each entry belongs."""
    tops = np.full(count, -np.inf)
    np.maximum.at(tops, groups, logs)
    tops[tops == -np.inf] = 0.0
    with np.errstate(divide="ignore"):
        return np.log(np.bincount(groups, np.exp(logs - tops[groups]), count)) + tops


def sharpen_log_tail(logs: Array, other_logs: Callable[[], Numbers]) -> Array:
    """`log_tail`, for tails that are already logs."""
    close = np.asarray(logs > -1e-3)
    return np.where(close, log_complement(other_logs()), logs) if close.any() else logs
