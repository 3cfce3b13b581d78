"""Weights that cannot underflow, in tables that are plain dicts of numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from plainbayes import PlainBayesError
from plainbayes.numerics import Array

# A smaller weight carries its log. The room left below it is for a user's own multiplications.
SMALL = 1e-200
_LOG_SMALL, _LOG_LARGE = math.log(SMALL), 709.0


class Extreme(float):
    """A float that also knows its log, and so can grow back after it has been rounded to 0."""

    __slots__ = ("log",)
    log: float

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Extreme) or (isinstance(other, (int, float)) and other > 0):
            return from_log(self.log + log_of(other))
        return float(self) * other

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Any:
        if isinstance(other, Extreme) or (isinstance(other, (int, float)) and other > 0):
            return from_log(self.log - log_of(other))
        return float(self) / other

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Extreme) or (isinstance(other, (int, float)) and 0 <= other < SMALL):
            return from_log(float(np.logaddexp(self.log, log_of(other))))
        return float(self) + other

    __radd__ = __add__


def log_of(weight: Any) -> float:
    if isinstance(weight, Extreme):
        return weight.log
    return math.log(weight) if weight else -math.inf


def from_log(log: float) -> float:
    if _LOG_SMALL < log < _LOG_LARGE or not math.isfinite(log):
        return math.exp(log)
    weight = Extreme(math.exp(log) if log < 0 else math.inf)
    weight.log = log
    return weight


def as_float(weight: Any) -> Any:
    """A float for an array of one number, as SciPy's densities return, or for a huge int."""
    if isinstance(weight, np.ndarray) and weight.size == 1:
        return weight.item()
    return from_log(math.log(weight)) if isinstance(weight, int) and weight > 2**1000 else weight


def logs_of(weights: Sequence[Any] | Array, name: str = "weight") -> Array:
    """The logs of the weights, which must be finite and not negative beyond rounding."""
    floats = np.asarray(weights, float)
    logs = np.log(floats, out=np.full(len(floats), -np.inf), where=floats > 0)
    lowest = -1e-12 * np.fmax.reduce(floats, initial=0)
    for place in np.flatnonzero(~((floats > 2 * SMALL) & (floats < np.inf))).tolist():
        weight = weights[place]
        if type(weight) is Extreme:
            logs[place] = weight.log
        elif weight != 0 and not lowest <= floats[place] < np.inf:
            raise PlainBayesError(f"A {name} must be finite and not negative, but one is {weight}.")
    return logs
