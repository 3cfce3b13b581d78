"""Chances and amounts that carry their logs, which stay exact where the numbers round to 0 or 1."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.tolerances import LOG_TINY


class Logged(np.ndarray):
    """Positive numbers, which never underflow to 0. What is computed from them is a plain array."""

    logs: Array | None = None
    log_complements: Array | None = None
    __array_priority__ = -1

    def __array_wrap__(self, array: Array, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def transpose(self, *axes: Any) -> Logged:
        return from_logs(log_of(self).transpose(*axes))


def from_logs(logs: Array) -> Logged:
    plain = np.asarray(np.maximum(logs, LOG_TINY))
    np.exp(plain, out=plain)
    np.copyto(plain, 0.0, where=logs == -np.inf)
    values = plain.view(Logged)
    values.logs = logs
    return values


def bounded_exp(logs: Array) -> Array:
    """An amount that neither overflows nor underflows, even when it is squared."""
    return np.exp(np.where(np.isinf(logs), logs, np.clip(logs, LOG_TINY / 2, -LOG_TINY / 2)))


def from_log_odds(log_odds: Array) -> Logged:
    cost = np.log1p(np.exp(-np.abs(log_odds)))
    chances = from_logs(np.minimum(log_odds, 0) - cost)
    chances.log_complements = np.minimum(-log_odds, 0) - cost
    return chances


def log_of(x: Numbers) -> Array:
    """log x."""
    logs = getattr(x, "logs", None)
    return np.log(x) if logs is None else logs


def log_complement_of(p: Numbers) -> Array:
    """log(1 − p)."""
    logs = getattr(p, "log_complements", None)
    return np.log1p(-p) if logs is None else logs


def shortfall(x: Numbers) -> Numbers:
    """How far the true log is below that of a number which was kept from underflow."""
    logs = getattr(x, "logs", None)
    return 0.0 if logs is None else np.where(logs > -np.inf, np.minimum(logs - LOG_TINY, 0), 0.0)
