"""Arithmetic and comparisons that treat distributions as independent draws."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.distributions.accuracy import Approximate, inherit_density
from plainbayes.distributions.core import keeps_labels
from plainbayes.distributions.sensitivity import chance_with_error


def _arithmetic() -> Any:
    # That module builds distributions, so it cannot be imported before they are defined.
    from plainbayes.distributions.derived import arithmetic

    return arithmetic


def _comparison() -> Any:
    from plainbayes.distributions.derived import comparison

    return comparison


def _applied(function: Callable, independently: Callable, *operands: Any) -> Any:
    """What `independently` gives, unless an operand is from a posterior, which then has its say."""
    for operand in operands:
        if isinstance(operand, Approximate) and operand._origin is not None:
            return operand._origin.apply(function, independently, *operands)
    return independently(*operands)


def _operators(ufunc: np.ufunc) -> tuple[Any, Any]:
    """An operator's method, and its reflection."""

    def independently(a: Any, b: Any) -> Any:
        return _arithmetic().combine(ufunc, a, b)

    return (
        lambda self, other: _applied(ufunc, independently, self, other),
        lambda self, other: _applied(ufunc, independently, other, self),
    )


class IndependentDraws(Approximate):
    """The operators of a distribution: `a + a` is the sum of two independent draws."""

    # NumPy and pandas then leave `array + distribution` to us.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)

    def __neg__(self) -> Any:
        return self * -1

    @keeps_labels
    def sum_of(self, n: int) -> Any:
        """The distribution of the sum of `n` independent draws."""
        total = self._sum_of(n)
        return total if self._is_exact else _arithmetic().with_errors_of_terms(total, self, n)

    @keeps_labels
    def max_of(self, n: int) -> Any:
        """The distribution of the greatest of `n` independent draws."""
        return inherit_density(self._extreme_of(n, greatest=True), self, magnification=n)

    @keeps_labels
    def min_of(self, n: int) -> Any:
        """The distribution of the least of `n` independent draws."""
        return inherit_density(self._extreme_of(n, greatest=False), self, magnification=n)

    def map(self, fn: Callable[[Any], Any]) -> Any:
        """The distribution of `fn(x)`."""
        if not isinstance(fn, np.ufunc):
            return inherit_density(self._map(fn), self)
        return _applied(fn, lambda d: inherit_density(d._map(fn), d), self)

    def prob_gt(self, other: Any) -> Any:
        """The probability that a draw exceeds `other`, a number or an independent draw."""
        return chance_with_error(_comparison().prob_gt(self, other), self, other)

    def prob_lt(self, other: Any) -> Any:
        """The probability that a draw is below `other`, a number or an independent draw."""
        return chance_with_error(_comparison().prob_gt(other, self), self, other)

    def prob_eq(self, other: Any) -> Any:
        """The probability that a draw equals `other`, a number or an independent draw."""
        return chance_with_error(_comparison().prob_eq(self, other), self, other)

    def _sum_of(self, n: int) -> Any:
        return _arithmetic().sum_of(self, n)

    def _extreme_of(self, n: int, greatest: bool) -> Any:
        return _arithmetic().extreme_of(self, n, greatest)

    def _map(self, fn: Callable[[Any], Any]) -> Any:
        return _arithmetic().transform(self, fn)
