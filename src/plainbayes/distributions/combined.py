"""The sum or product of two independent draws, where it has no closed form."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.arguments import as_whole, everywhere
from plainbayes.distributions.averages import corners, flat, log_average, members
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.density import tabulated
from plainbayes.distributions.derived import Derived, is_infinite
from plainbayes.distributions.mixture import Mixture
from plainbayes.distributions.pmf import Pmf
from plainbayes.distributions.reciprocal import Reciprocal
from plainbayes.distributions.tabulation import as_table, has_atoms, table_for
from plainbayes.expressions import has_unknowns
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import sharpen_log_tail

_MOST_KINKS, _MOST_VALUES = 64, 20_000


class Combined(Derived):
    """A function of independent draws from `first` and `second`, in which their order is no matter.

    Its moments follow from theirs. Each density or tail is an average, over the outer operand, of
    the inner operand's own, so small probabilities keep their relative accuracy.
    """

    _operation: Any

    def __init__(self, first: Distribution, second: Distribution) -> None:
        self.first, self.second = first, second
        self.is_discrete = first.is_discrete and second.is_discrete

    def map_parameters(self, fn: Callable[[Any, int], Any]) -> Self:
        if not self._is_variable:
            return self
        return type(self)(self.first.map_parameters(fn), self.second.map_parameters(fn))

    @cached_property
    def _is_variable(self) -> bool:
        """Whether this is a batch or has unknowns. If not, it is a constant, and keeps its tables."""
        return any(d.shape or d.has_unknowns for d in (self.first, self.second))

    def valid(self) -> Any:
        return self.first.valid() & self.second.valid()

    @property
    def finite_moments(self) -> Any:
        return np.minimum(self.first.finite_moments, self.second.finite_moments)

    def kinks(self) -> tuple[Any, ...]:
        if self.is_discrete:
            return ()
        pairs = list(product(_breaks(self.first), _breaks(self.second)))
        return tuple(self._operation(*pair) for pair in pairs[:_MOST_KINKS])

    def _landmarks(self) -> Any:
        peaks = [
            np.append(d.values if isinstance(d, Pmf) else d._landmarks(), d._bulk()[0])
            for d in self._operands
        ]
        step = max(len(peaks[0]) * len(peaks[1]) // 2000, 1)
        return np.unique(self._operation.outer(*peaks))[::step]

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
        return self._operation(self.first._sample(shape, rng), self.second._sample(shape, rng))

    @cached_property
    def _operands(self) -> tuple[Distribution, Distribution]:
        """The outer operand and the inner. Outside goes the one with poles or steps, or the narrower."""

        def rank(d: Distribution) -> tuple[Any, ...]:
            kinds = isinstance(d, Pmf), d.is_discrete, isinstance(d, Reciprocal)
            return *(not kind for kind in kinds), np.mean(self._spread(d))

        outer, inner = sorted((_cheap(self.first), _cheap(self.second)), key=rank)
        return outer, inner

    @cached_property
    def _outline(self) -> Distribution:
        """A cheap stand-in, for searches that ask for the density many times."""
        if not self.is_discrete:
            return tabulated(self)
        first, last = np.asarray(self._quantile(np.array([1e-3, 1 - 1e-3])), dtype=float)
        values = np.arange(first, min(last, first + _MOST_VALUES) + 1)
        return (
            Pmf.from_logs(as_whole(values), self.log_density(values))
            if values[-1] == last
            else self
        )

    def _mode(self) -> Any:
        return super()._mode() if self.shape or self._outline is self else self._outline._mode()

    def _hdi(self, mass: float) -> tuple[Any, Any]:
        if self.is_discrete or self._outline is self:
            return super()._hdi(mass)
        return self._outline._hdi(mass)

    def _hdr(self, mass: float) -> list[tuple[Any, Any]]:
        if self.is_discrete or self._outline is self:
            return super()._hdr(mass)
        return self._outline._hdr(mass)

    def log_density(self, x: Any) -> Any:
        return self._average(np.asarray(x), None)

    def _log_tail(self, x: Array, upper: bool) -> Any:
        x = np.floor(x) if self.is_discrete else x
        lower, greatest = self.support()
        is_below, is_above = x < lower, x >= greatest
        logs = self._average(np.where(is_below | is_above, self._bulk()[0], x), upper)
        logs = np.where(is_below, 0.0 if upper else -np.inf, np.minimum(logs, 0))
        return np.where(is_above, -np.inf if upper else 0.0, logs)

    def _logcdf(self, x: Array) -> Any:
        return sharpen_log_tail(self._log_tail(x, False), lambda: self._log_tail(x, True))

    def _logsf(self, x: Array) -> Any:
        return sharpen_log_tail(self._log_tail(x, True), lambda: self._log_tail(x, False))

    def _average(self, z: Array, upper: bool | None) -> Array:
        """The log of the upper or lower tail at `z`, or of the density if `upper` is None."""
        outer, inner = self._operands
        shape = np.broadcast_shapes(z.shape, self.shape)
        member, targets = members(inner, shape), flat(z, shape)[:, None]
        centre, width = inner._bulk()
        marks = [*corners(inner), centre - 5 * width, centre, centre + 5 * width]
        return log_average(
            outer,
            lambda y, rows: self._given(member(rows), targets[rows], y, upper),
            shape,
            *self._layout(z, marks, upper),
        )

    def _given(self, inner: Distribution, z: Array, y: Array, upper: bool | None) -> Array:
        """The answer of `_average` where the outer draw is `y`."""
        raise NotImplementedError

    def _layout(self, z: Array, marks: list[Any], upper: bool | None) -> tuple[Any, list[Any]]:
        """The limits of the outer draw, and where it puts the inner one on each of the marks."""
        raise NotImplementedError

    def _spread(self, d: Distribution) -> Any:
        """How much of the result's width is due to this operand."""
        raise NotImplementedError


class Sum(Combined):
    """`first + second`. If both are discrete, their values are whole numbers."""

    _operation = np.add

    def formula(self) -> Formula:
        return self.first.formula() + self.second.formula()

    def support(self) -> tuple[Any, Any]:
        pairs = zip(self.first.support(), self.second.support(), strict=True)
        return self._edges(
            *(a if is_infinite(a) else b if is_infinite(b) else a + b for a, b in pairs)
        )

    def _mean(self) -> Any:
        return self.first._mean() + self.second._mean()

    def _var(self) -> Any:
        return np.where(np.isnan(self._mean()), np.nan, self.first._var() + self.second._var())

    def _bulk(self) -> tuple[Any, Any]:
        (a, a_width), (b, b_width) = self.first._bulk(), self.second._bulk()
        return a + b, np.hypot(a_width, b_width)

    def _spread(self, d: Distribution) -> Any:
        return d._bulk()[1]

    def _given(self, inner: Distribution, z: Array, y: Array, upper: bool | None) -> Array:
        if upper is None:
            return inner.log_density(z - y)
        return inner._logsf(z - y) if upper else inner._logcdf(z - y)

    def _layout(self, z: Array, marks: list[Any], upper: bool | None) -> tuple[Any, list[Any]]:
        places = [z - mark for mark in marks]
        limits = -np.inf if upper is False else places[1], np.inf if upper else places[0]
        return limits, places


class Product(Combined):
    """`first · second`, of which at least one is continuous."""

    _operation = np.multiply

    def formula(self) -> Formula:
        if isinstance(self.second, Reciprocal):
            return self.first.formula() / self.second.base.formula()
        return self.first.formula() * self.second.formula()

    def support(self) -> tuple[Any, Any]:
        first, second = self.first.support(), self.second.support()
        if has_unknowns([*first, *second]):
            return -np.inf, np.inf
        with np.errstate(invalid="ignore"):
            ends = np.broadcast_arrays(*(np.multiply(a, b) for a, b in product(first, second)))
        products = np.where(np.isnan(ends), 0.0, ends)
        return self._edges(products.min(axis=0), products.max(axis=0))

    def kinks(self) -> tuple[Any, ...]:
        return (0.0, *super().kinks())

    @cached_property
    def _has_atoms(self) -> bool:
        factors = (d for d in (self.first, self.second) if d.is_discrete)
        with np.errstate(all="ignore"):
            return any(
                d.has_unknowns or np.any(d._logpmf(np.float64(0)) > -np.inf) for d in factors
            )

    def log_density(self, x: Any) -> Any:
        if self._has_atoms:
            raise self._refuse_density()
        return super().log_density(x)

    def expect(self, fn: Callable[[Array], Any]) -> Any:
        """The mean of `fn(x)`, where `fn` takes an array of values."""
        if not self._has_atoms or self._is_variable:
            return super().expect(fn)
        outer, inner = self._operands
        terms = (
            p * inner.expect(lambda x, y=y: fn(x * y))  # type: ignore[misc]
            for y, p in table_for(outer, "expect").items()
            if p > 1e-30
        )
        return sum(terms)

    def _quantile(self, q: Array) -> Any:
        found = super()._quantile(q)
        return np.where(abs(found) < 1e-300, 0.0, found)

    def _mean(self) -> Any:
        mean = self.first._mean() * self.second._mean()
        lower, upper = self.support()
        # An infinite mean times a factor of either sign leaves both tails infinite.
        return np.where(np.isinf(mean) & (lower < 0) & (upper > 0), np.nan, mean)

    def _var(self) -> Any:
        a, b = self.first, self.second
        a_var, b_var, mean = a._var(), b._var(), self._mean()
        var = a_var * b_var + a_var * b._mean() ** 2 + b_var * a._mean() ** 2
        return np.where(np.isfinite(var), var, abs(mean) + np.inf)

    def _bulk(self) -> tuple[Any, Any]:
        (a, a_width), (b, b_width) = self.first._bulk(), self.second._bulk()
        return a * b, np.hypot(a_width * np.hypot(b, b_width), a * b_width)

    def _spread(self, d: Distribution) -> Any:
        centre, width = d._bulk()
        return width / np.hypot(centre, width)

    def _given(self, inner: Distribution, z: Array, y: Array, upper: bool | None) -> Array:
        x = np.where(y == 0, np.where(z >= 0, np.inf, -np.inf), z / y)
        if upper is None:
            return np.fmax(inner.log_density(x) - np.log(abs(y)), -np.inf)
        same, other = (inner._logsf, inner._logcdf) if upper else (inner._logcdf, inner._logsf)
        return same(x) if everywhere(y >= 0) else np.where(y >= 0, same(x), other(x))

    def _layout(self, z: Array, marks: list[Any], upper: bool | None) -> tuple[Any, list[Any]]:
        return (-np.inf, np.inf), [0.0, *(z / mark for mark in marks)]


def _cheap(d: Distribution) -> Distribution:
    """An operand, tabulated if each of its own answers is a sum or an integral."""
    inside = d
    while hasattr(inside, "base"):
        inside = inside.base
    if d.shape or has_atoms(d) or not isinstance(inside, (Combined, Mixture)):
        return d
    if d.is_discrete:
        return as_table(d, most=_MOST_VALUES) or d
    return tabulated(d)


def _breaks(d: Distribution) -> list[Any]:
    if isinstance(d, Pmf):
        return d.values[:_MOST_KINKS].tolist()
    return [place for place in (*d.support(), *d.kinks()) if not is_infinite(place)]
