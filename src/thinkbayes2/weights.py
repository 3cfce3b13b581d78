"""Weights that cannot underflow, in tables that are plain dicts of numbers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import mul, truediv
from typing import Any

import numpy as np

from plainbayes import ImpossibleDataError, PlainBayesError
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


def from_logs(logs: Array) -> list[float]:
    """`from_log` of many logs, none of them large."""
    weights = np.exp(logs).tolist()
    places = np.flatnonzero((logs <= _LOG_SMALL) & (logs > -np.inf))
    for place, log in zip(places.tolist(), logs[places].tolist(), strict=True):
        weights[place] = weight = Extreme(weights[place])
        weight.log = log
    return weights


def logs_of(weights: Sequence[Any], name: str = "weight") -> Array:
    """The logs of the weights, which must be finite and not negative beyond rounding."""
    floats = np.fromiter(weights, float, len(weights))
    logs = np.log(floats, out=np.full(len(floats), -np.inf), where=floats > 0)
    places = np.flatnonzero(~((floats > 2 * SMALL) & (floats < 1e300)))
    for place in places.tolist():
        weight = weights[place]
        if type(weight) is Extreme:
            logs[place] = weight.log
        elif weight != 0 and not -1e-12 * abs(floats).max() <= floats[place] < np.inf:
            raise PlainBayesError(f"A {name} must be finite and not negative, but one is {weight}.")
    return logs


def normalised(weights: Sequence[Any], likes: Sequence[Any] | None = None) -> tuple[list, Any]:
    """The weights, times any likelihoods, scaled to sum to 1; and their total before that."""
    if Extreme not in set(map(type, weights)):
        products = weights if likes is None else list(map(mul, weights, likes))
        total = sum(products)
        if _is_safe(products, total, weights, repeat(1) if likes is None else likes):
            return list(map(truediv, products, repeat(total))), total
    logs = logs_of(weights) if likes is None else logs_of(weights) + logs_of(likes, "likelihood")
    top = logs.max(initial=-np.inf)
    if top == -np.inf:
        raise ImpossibleDataError(
            "The total probability is zero, so the table cannot be normalised."
            if likes is None
            else "The data are impossible: they have zero probability under every hypothesis. "
            "Check the data, the hypotheses and Likelihood."
        )
    logs -= top
    log_total = math.log(np.exp(logs).sum())
    return from_logs(logs - log_total), from_log(float(top) + log_total)


def _is_safe(products: Sequence[Any], total: Any, weights: Iterable, likes: Iterable) -> bool:
    """Whether plain arithmetic lost nothing: every product is of a fair size, or truly zero."""
    if not 0 < total < math.inf:
        return False
    if not isinstance(total, float):
        return min(products) >= 0
    floor = SMALL * max(total, 1.0)
    return all(
        type(like) is not Extreme and (weight == 0 <= like or like == 0 <= weight)
        for product, weight, like in zip(products, weights, likes, strict=False)
        if product < floor
    )
