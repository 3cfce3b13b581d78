"""Weights that cannot underflow, in tables that are plain dicts of numbers."""

from __future__ import annotations

import math
import struct
from collections.abc import Collection, Sequence
from operator import mul
from typing import Literal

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

    def __mul__(self, other: float) -> float:
        if isinstance(other, Extreme) or (isinstance(other, (int, float)) and other > 0):
            return from_log(self.log + log_of(other))
        return float(self) * other

    __rmul__ = __mul__

    def __truediv__(self, other: float) -> float:
        if isinstance(other, Extreme) or (isinstance(other, (int, float)) and other > 0):
            return from_log(self.log - log_of(other))
        return float(self) / other

    def __add__(self, other: float) -> float:
        if isinstance(other, Extreme) or (isinstance(other, (int, float)) and 0 <= other < SMALL):
            return from_log(float(np.logaddexp(self.log, log_of(other))))
        return float(self) + other

    __radd__ = __add__


def are_symbolic(weights: Collection[object]) -> bool:
    """Whether any is a formula with symbols in it, as SymPy's are."""
    kinds = set(map(type, weights))
    return any(hasattr(kind, "free_symbols") for kind in kinds) and any(
        getattr(weight, "free_symbols", None) for weight in weights
    )


def require_numbers(weights: Collection[object], name: str = "weight") -> None:
    if are_symbolic(weights):
        raise PlainBayesError(
            f"This needs numbers, but a {name} has symbols in it. Put numbers in their place "
            "first, with its subs method."
        )


def log_of(weight: float) -> float:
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
    """`from_log` of each, where none is large."""
    weights = np.exp(logs).tolist()
    (places,) = ((logs <= _LOG_SMALL) & (logs > -np.inf)).nonzero()
    for place, log in zip(places.tolist(), logs[places].tolist(), strict=True):
        weights[place] = weight = Extreme(weights[place])
        weight.log = log
    return weights


def logs_of(weights: Sequence[float], name: str = "weight") -> Array:
    """The logs of the weights, which must be finite and not negative beyond rounding."""
    try:
        floats = packed(weights, "d")
    except TypeError:
        require_numbers(weights, name)
        weights = list(map(_as_float, weights))
        floats = packed(weights, "d")
    is_plain = (floats > 2 * SMALL) & (floats < np.inf)
    logs = np.log(np.where(is_plain, floats, 1.0))
    (places,) = (~is_plain).nonzero()
    logs[places] = [
        weight.log if type(weight) is Extreme else _checked_log(weight, floats, name)
        for weight in map(weights.__getitem__, places.tolist())
    ]
    return logs


def _checked_log(weight: float, all_weights: Array, name: str) -> float:
    if 0 <= weight < math.inf:
        return log_of(float(weight))
    if not -1e-12 * np.fmax.reduce(all_weights) <= weight < 0:
        raise PlainBayesError(f"A {name} must be finite and not negative, but one is {weight}.")
    return -math.inf


def _as_float(weight: float | Array) -> float:
    """A float for an array of one number, as SciPy's densities return, or for a huge int."""
    if isinstance(weight, np.ndarray):
        return weight.item() if weight.size == 1 else weight.tolist()
    return from_log(math.log(weight)) if isinstance(weight, int) and weight > 2**1000 else weight


def packed(numbers: Collection[object], code: Literal["d", "q"]) -> Array:
    """An array of float64 or of int64, or a TypeError if some item is not such a number."""
    # struct reads Python numbers faster than NumPy does, and refuses a float for an int.
    try:
        return np.frombuffer(struct.Struct(f"{len(numbers)}{code}").pack(*numbers), code)
    except struct.error as error:
        raise TypeError(error) from error


def normalised(weights: list[float], likes: list[float] | None = None) -> tuple[list[float], float]:
    """The weights, times any likelihoods, scaled to sum to 1; and their total before that."""
    if result := _without_logs(weights, likes):
        return result
    if likes is not None and are_symbolic(weights) and not any(likes):
        weights = likes
    logs = logs_of(weights) if likes is None else logs_of(weights) + logs_of(likes, "likelihood")
    if logs.max(initial=-np.inf) == -np.inf:
        raise ImpossibleDataError(
            "The total probability is zero, so the table cannot be normalised."
            if likes is None
            else "The data are impossible: they have zero probability under every hypothesis. "
            "Check the data and the hypotheses, and that Likelihood does not underflow to 0."
        )
    return normalised_logs(logs)


def normalised_logs(logs: Array) -> tuple[list[float], float]:
    """The weights with these logs, scaled to sum to 1; and their total before that."""
    top = float(logs.max())
    logs = logs - top
    log_total = math.log(np.exp(logs).sum())
    return from_logs(logs - log_total), from_log(top + log_total)


def _without_logs(
    weights: list[float], likes: list[float] | None
) -> tuple[list[float], float] | None:
    """Python's own arithmetic, which keeps Fractions exact; None if a product may underflow."""
    if Extreme in map(type, weights):
        return None
    try:
        products = weights if likes is None else list(map(mul, weights, likes))
        total = sum(products)
    except OverflowError:
        return None
    if hasattr(total, "free_symbols") and total != 0 and are_symbolic(products):
        return [product / total for product in products], total
    if type(total) is np.ndarray or not 0 < total < math.inf:
        return None
    floor = SMALL * max(total, 1.0) if isinstance(total, float) else 0
    for i, product in enumerate(products):
        if product < floor:
            like = likes[i] if likes else 1
            if type(like) is Extreme or min(weights[i], like) != 0:
                return None
    return [product / total for product in products], total
