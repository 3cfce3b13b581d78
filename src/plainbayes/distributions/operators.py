"""Arithmetic and comparisons that treat distributions as independent draws."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.distributions.core import Core


def _arithmetic() -> Any:
    # That module builds distributions, so it cannot be imported before they are defined.
    from plainbayes.distributions.derived import arithmetic

    return arithmetic


def _comparison() -> Any:
    from plainbayes.distributions.derived import comparison

    return comparison


class IndependentDraws(Core):
    """The operators of a distribution: `a + a` is the sum of two independent draws."""

    # NumPy and pandas then leave `array + distribution` to us.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    def __add__(self, other: Any) -> Any:
        return _arithmetic().combine(np.add, self, other)

    def __radd__(self, other: Any) -> Any:
        return _arithmetic().combine(np.add, other, self)

    def __sub__(self, other: Any) -> Any:
        return _arithmetic().combine(np.subtract, self, other)

    def __rsub__(self, other: Any) -> Any:
        return _arithmetic().combine(np.subtract, other, self)

    def __mul__(self, other: Any) -> Any:
        return _arithmetic().combine(np.multiply, self, other)

    def __rmul__(self, other: Any) -> Any:
        return _arithmetic().combine(np.multiply, other, self)

    def __truediv__(self, other: Any) -> Any:
        return _arithmetic().combine(np.divide, self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return _arithmetic().combine(np.divide, other, self)

    def __neg__(self) -> Any:
        return self * -1

    def sum_of(self, n: int) -> Any:
        """The distribution of the sum of `n` independent draws."""
        return _arithmetic().sum_of(self, n)

    def max_of(self, n: int) -> Any:
        """The distribution of the greatest of `n` independent draws."""
        return _arithmetic().max_of(self, n)

    def min_of(self, n: int) -> Any:
        """The distribution of the least of `n` independent draws."""
        return _arithmetic().min_of(self, n)

    def map(self, fn: Callable[[Any], Any]) -> Any:
        """The distribution of `fn(x)`."""
        return _arithmetic().transform(self, fn)

    def prob_gt(self, other: Any) -> Any:
        """The probability that a draw exceeds `other`, a number or an independent draw."""
        return _comparison().prob_gt(self, other)

    def prob_lt(self, other: Any) -> Any:
        """The probability that a draw is below `other`, a number or an independent draw."""
        return _comparison().prob_gt(other, self)

    def prob_eq(self, other: Any) -> Any:
        """The probability that a draw equals `other`, a number or an independent draw."""
        return _comparison().prob_eq(self, other)
