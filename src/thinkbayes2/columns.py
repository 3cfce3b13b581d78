"""Long tables of numbers as arrays, which are faster to work on than dicts."""

from __future__ import annotations

import struct
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from plainbayes.numerics import Array
from thinkbayes2.weights import SMALL, Extreme, as_float, logs_of


class Floats(NamedTuple):
    """Weights in an array, and their logs too if any of them is `Extreme`."""

    array: Array
    logs: Array | None = None

    @classmethod
    def of(cls, weights: Sequence[Any], name: str = "weight") -> Floats:
        try:
            array = _packed(weights, "d")
        except TypeError:
            weights = list(map(as_float, weights))
            array = _packed(weights, "d")
        is_plain = array.min(initial=1) > 2 * SMALL and array.max(initial=1) < np.inf
        if is_plain or Extreme not in set(map(type, weights)):
            return cls(array)
        return cls(array, logs_of(weights, name))

    @classmethod
    def from_logs(cls, logs: Array) -> Floats:
        """The weights with these logs, none of which is large."""
        array = np.exp(logs)
        return cls(array, logs if logs[array <= SMALL].max(initial=-np.inf) > -np.inf else None)

    def tolist(self) -> list[float]:
        weights = self.array.tolist()
        if self.logs is not None:
            places = np.flatnonzero((self.array <= SMALL) & (self.logs > -np.inf))
            for place, log in zip(places.tolist(), self.logs[places].tolist(), strict=True):
                weights[place] = weight = Extreme(weights[place])
                weight.log = log
        return weights


class Columns(NamedTuple):
    """Distinct values, of type int64 or float64, and their weights. Neither is ever written to."""

    values: Array
    weights: Floats

    def to_dict(self) -> dict[Any, Any]:
        return dict(zip(self.values.tolist(), self.weights.tolist(), strict=True))


def numbers_in(values: Collection[Any]) -> Array | None:
    """The values as an array, if they are all ints or all floats."""
    first = next(iter(values), None)
    if isinstance(first, float) and all(issubclass(t, float) for t in set(map(type, values))):
        return _packed(values, "d")
    try:
        return _packed(values, "q") if isinstance(first, (int, np.integer)) else None
    except TypeError:
        return None


def _packed(numbers: Collection[Any], code: str) -> Array:
    # struct reads Python numbers faster than NumPy does, and refuses a float for an int.
    try:
        return np.frombuffer(struct.Struct(f"{len(numbers)}{code}").pack(*numbers), code)
    except struct.error as error:
        raise TypeError(error) from error
