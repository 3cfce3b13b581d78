"""Numbers that come with their errors."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainbayes.numerics import Array


class Estimate(float):
    """A float whose `error` is its estimated absolute error. Arithmetic gives plain floats.

    Examples
    --------
    >>> chance = Estimate(0.25, 1e-7)
    >>> chance, chance.error
    (0.25, 1e-07)
    """

    error: float

    def __new__(cls, value: float, error: float) -> Estimate:
        number = super().__new__(cls, value)
        number.error = float(error)
        return number

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimate, (float(self), self.error)


class Estimates(np.ndarray):
    """An array whose `error` is the largest absolute error of its numbers."""

    error: float

    def __array_finalize__(self, source: Any) -> None:
        self.error = getattr(source, "error", 0.0)

    def __array_wrap__(self, array: Array, context: Any = None, return_scalar: bool = False) -> Any:
        """The error is not that of what is computed from these, so such a result is plain."""
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return estimate, (np.asarray(self), self.error)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return self.__reduce__()


def estimate(value: Any, error: Any) -> Any:
    """A number or an array, with the largest of these absolute errors."""
    largest = float(np.max(error, initial=0.0))
    if not np.ndim(value):
        return Estimate(float(value), largest)
    array = np.asarray(value, dtype=float).view(Estimates)
    array.error = largest
    return array
