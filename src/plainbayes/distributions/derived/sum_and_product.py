"""The sum and the product of two independent draws, where they have no closed form."""

from __future__ import annotations

from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived import rates
from plainbayes.distributions.derived.affine import Affine
from plainbayes.distributions.derived.closed_forms import RECIPROCALS, by_rule
from plainbayes.distributions.derived.combined import Combined
from plainbayes.distributions.derived.known import is_infinite
from plainbayes.distributions.derived.ranges import smooth_log_tail
from plainbayes.distributions.derived.reciprocal import Reciprocal
from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.parameterised import Interval, Places
from plainbayes.distributions.protocol import Bulk
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.expressions import has_unknowns
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import Mask, repair


class Sum(Combined):
    """`first + second`. If both are discrete, their values are whole numbers."""

    _operation = np.add

    def formula(self) -> Formula:
        return self.first.formula() + self.second.formula()

    def support(self) -> Interval:
        pairs = zip(self.first.support(), self.second.support(), strict=True)
        return self.plain_support(
            *(a if is_infinite(a) else b if is_infinite(b) else a + b for a, b in pairs)
        )

    def _log_density(self, x: Array) -> Array:
        outer, inner = self._operands
        if outer.is_discrete:
            logs = super()._log_density(x)
            if inner.is_discrete or self.shape or isinstance(outer, Pmf):
                return logs
            # Far enough out floats hold no fractions, and the sum is as smooth as an integral.
            return repair(logs, abs(x) > 1e14, self._by_halves, x)
        return self._by_halves(x)

    def _by_halves(self, x: Array) -> Array:
        """Each operand is integrated on its own side, since far out x − y has too few digits."""
        outer, inner = self._operands
        z, centres = np.asarray(x), (outer.bulk()[0], inner.bulk()[0])
        excess = (z - centres[0] - centres[1]) / 2

        def half(swap: bool) -> Array:
            cut = (z + (centres[swap] - centres[not swap])) / 2
            side = np.where(excess < 0, cut, -np.inf), np.where(excess < 0, np.inf, cut)
            return self._average(z, None, swap, side)

        first = half(False)
        return np.logaddexp(first, first if outer is inner else half(True))

    @cached_property
    def _rates(self) -> rates.Pair | None:
        b: Any = self.second
        return rates.with_poles(self.first, b.base) if is_beta_difference(self.first, b) else None

    def raw_mean(self) -> Numbers:
        return self.first.raw_mean() + self.second.raw_mean()

    def raw_var(self) -> Numbers:
        return np.where(
            np.isnan(self.raw_mean()), np.nan, self.first.raw_var() + self.second.raw_var()
        )

    def raw_std(self) -> Numbers:
        std = np.hypot(self.first.raw_std(), self.second.raw_std())
        return np.where(np.isnan(self.raw_mean()), np.nan, std)

    def bulk(self) -> Bulk:
        (a, a_width), (b, b_width) = self.first.bulk(), self.second.bulk()
        return a + b, np.hypot(a_width, b_width)

    def _spread(self, d: Distribution) -> Numbers:
        return d.bulk()[1]

    def _given(self, inner: Distribution, z: Array, y: Array, upper: bool | None) -> Array:
        if upper is None:
            return inner.log_density(z - y)
        return smooth_log_tail(inner, z - y, upper)

    def _layout(
        self, z: Array, marks: list[Numbers], upper: bool | None
    ) -> tuple[Interval, list[Numbers]]:
        places: list[Numbers] = [z - mark for mark in marks]
        limits = -np.inf if upper is False else places[1], np.inf if upper else places[0]
        return limits, places


class Product(Combined):
    """`first · second`, of which at least one is continuous."""

    _operation = np.multiply

    def formula(self) -> Formula:
        if isinstance(self.second, Reciprocal):
            return self.first.formula() / self.second.base.formula()
        return self.first.formula() * self.second.formula()

    def support(self) -> Interval:
        first, second = self.first.support(), self.second.support()
        if has_unknowns([*first, *second]):
            return -np.inf, np.inf
        with np.errstate(invalid="ignore"):
            ends = np.broadcast_arrays(*(np.multiply(a, b) for a, b in product(first, second)))
        products = np.where(np.isnan(ends), 0.0, ends)
        return self.plain_support(products.min(axis=0), products.max(axis=0))

    def kinks(self) -> Places:
        return (0.0, *super().kinks())

    @cached_property
    def has_atoms(self) -> bool:
        factors = (d for d in (self.first, self.second) if d.is_discrete)
        with np.errstate(all="ignore"):
            return any(
                d.has_unknowns or np.any(d.raw_logpmf(np.zeros(())) > -np.inf) for d in factors
            )

    @cached_property
    def _rates(self) -> rates.Pair | None:
        b = self.second
        divisor = b.base if isinstance(b, Reciprocal) else by_rule(RECIPROCALS, b)
        return rates.with_poles(self.first, divisor)

    def raw_mean(self) -> Numbers:
        a, b = self.first.raw_mean(), self.second.raw_mean()
        # An infinite mean times a factor of either sign leaves both tails infinite.
        is_undefined = np.isinf(a) & _has_both_signs(self.second)
        mean = np.where(is_undefined | np.isinf(b) & _has_both_signs(self.first), np.nan, a * b)
        return np.where(self._is_zero(), 0.0, mean)

    def raw_var(self) -> Numbers:
        return self.raw_std() ** 2

    def raw_std(self) -> Numbers:
        a, b = self.first, self.second
        a_std, b_std, mean = a.raw_std(), b.raw_std(), self.raw_mean()
        std = np.hypot(a_std * np.hypot(b.raw_mean(), b_std), a.raw_mean() * b_std)
        return np.where(
            self._is_zero(), 0.0, np.where(np.isfinite(std), std, np.abs(mean) + np.inf)
        )

    def _is_zero(self) -> Mask:
        """Whether a factor is surely 0, which outweighs any infinite moment of the other."""
        counts = [d for d in (self.first, self.second) if d.is_discrete]
        return np.any([(d.raw_mean() == 0) & (d.raw_var() == 0) for d in counts], axis=0)

    def bulk(self) -> Bulk:
        (a, a_width), (b, b_width) = self.first.bulk(), self.second.bulk()
        return a * b, np.hypot(a_width * np.hypot(b, b_width), a * b_width)

    def _spread(self, d: Distribution) -> Numbers:
        centre, width = d.bulk()
        return width / np.hypot(centre, width)

    def _given(self, inner: Distribution, z: Array, y: Array, upper: bool | None) -> Array:
        x = np.where(y == 0, np.where(z >= 0, np.inf, -np.inf), z / y)
        if upper is None:
            return np.fmax(inner.log_density(x) - np.log(abs(y)), -np.inf)
        same, other = (
            (inner.raw_logsf, inner.raw_logcdf) if upper else (inner.raw_logcdf, inner.raw_logsf)
        )
        return same(x) if everywhere(y >= 0) else np.where(y >= 0, same(x), other(x))

    def _layout(
        self, z: Array, marks: list[Numbers], upper: bool | None
    ) -> tuple[Interval, list[Numbers]]:
        places: list[Numbers] = [0.0, *(z / mark for mark in marks)]
        outer_size, inner_size = (np.hypot(*d.bulk()) for d in self._operands)
        depth = abs(z) / outer_size / inner_size
        if upper is None and np.any((depth > 0) & (depth < 1e-40)):
            # Over so many powers of ten, the integrand would be taken for a pole.
            places += [s * outer_size * depth ** (k / 40) for k in range(1, 41) for s in (-1, 1)]
        return (-np.inf, np.inf), places


def _has_both_signs(d: Distribution) -> Mask:
    lower, upper = d.support()
    return np.logical_and(lower < 0, upper > 0)


def is_beta_difference(a: Distribution, b: Distribution) -> bool:
    """Whether a + b is one Beta less another."""
    if type(a) is not Beta or not isinstance(b, Affine) or type(b.base) is not Beta:
        return False
    return not b.has_unknowns and everywhere((b.shift == 0) & (b.factor == -1))
