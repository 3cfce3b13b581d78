"""Multiplying weights by likelihoods and scaling them to sum to 1, in logs where that is needed."""

import math
from operator import mul
from typing import Any

import numpy as np

from plainbayes import ImpossibleDataError
from plainbayes.numerics import Array
from thinkbayes2.columns import Floats
from thinkbayes2.weights import SMALL, Extreme, from_log, logs_of

Weights = list[Any] | Floats

# With no more weights than this, a list is faster than an array.
_SHORT = 100
_ONE = Floats(np.ones(1))


def normalised(weights: Weights, likes: list[Any] | None = None) -> tuple[Weights, Any]:
    """The weights, times any likelihoods, scaled to sum to 1; and their total before that."""
    if isinstance(weights, list):
        is_long = len(weights) > _SHORT and _gives_floats(weights, likes)
        if not is_long and (result := _in_lists(weights, likes)):
            return result
        weights = Floats.of(weights)
    factors = _ONE if likes is None else Floats.of(likes, "likelihood")
    if result := _in_arrays(weights, factors):
        return result
    logs = _logs(weights, "weight") + _logs(factors, "likelihood")
    if logs.max(initial=-np.inf) == -np.inf:
        raise ImpossibleDataError(
            "The total probability is zero, so the table cannot be normalised."
            if likes is None
            else "The data are impossible: they have zero probability under every hypothesis. "
            "Check the data and the hypotheses, and that Likelihood does not underflow to 0."
        )
    return in_proportion(logs)


def in_proportion(logs: Array) -> tuple[Floats, float]:
    """The weights with these logs, scaled to sum to 1; and their total before that."""
    top = float(logs.max())
    logs = logs - top
    log_total = math.log(np.exp(logs).sum())
    return Floats.from_logs(logs - log_total), from_log(top + log_total)


def _gives_floats(weights: list[Any], likes: list[Any] | None) -> bool:
    """Whether the weights will come out as floats, and not as Fractions."""
    if isinstance(weights[0], float):
        return True
    return likes is None and isinstance(total := sum(weights), (int, float)) and total < 2**53


def _in_lists(weights: list[Any], likes: list[Any] | None) -> tuple[Weights, Any] | None:
    """The result of plain arithmetic, if every product is of a fair size or truly zero."""
    try:
        products = weights if likes is None else list(map(mul, weights, likes))
        total = sum(products)
    except OverflowError:
        return None
    if type(total) is np.ndarray or not 0 < total < math.inf:
        return None
    floor = SMALL * max(total, 1.0) if isinstance(total, float) else 0
    for i, product in enumerate(products):
        if product < floor:
            weight, like = weights[i], likes[i] if likes else 1
            if Extreme in (type(weight), type(like)) or min(weight, like) != 0:
                return None
    return [product / total for product in products], total


def _in_arrays(weights: Floats, likes: Floats) -> tuple[Weights, float] | None:
    """The same as `_in_lists`."""
    if weights.logs is not None or likes.logs is not None:
        return None
    with np.errstate(all="ignore"):
        products = weights.array * likes.array
        total = float(products.sum())
    if not 0 < total < math.inf:
        return None
    if np.minimum(weights.array, likes.array)[products < SMALL * max(total, 1.0)].any():
        return None
    return Floats(products / total), total


def _logs(weights: Floats, name: str) -> Array:
    return logs_of(weights.array, name) if weights.logs is None else weights.logs
