"""One over a continuous distribution."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.derived.base import Integrated
from plainbayes.distributions.derived.known import is_infinite
from plainbayes.distributions.derived.ranges import log_between
from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.functions import Function, values_of
from plainbayes.distributions.parameterised import Interval, ParameterMap, Places
from plainbayes.distributions.protocol import Bulk
from plainbayes.expressions import Expression
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.tolerances import ROUNDING


class Reciprocal(Integrated):
    """`1 / base`, for a continuous base."""

    def map_parameters(self, fn: ParameterMap) -> Self:
        return type(self)(self.base.map_parameters(fn))

    def formula(self) -> Formula:
        return 1 / self.base.formula()

    @property
    def finite_moments(self) -> Numbers:
        if self.has_unknowns:
            return 0.0
        if isinstance(self.base, Beta):
            return self.base.alpha
        return self._integrated_moments if self._has_rough_tail else np.minimum(*self._tail_powers)

    @cached_property
    @np.errstate(all="ignore")
    def _has_rough_tail(self) -> bool:
        """Whether the base reaches 0, and its density there is lost in its error."""
        base = self.base
        if not (base.is_single and base.tail_error > ROUNDING):
            return False
        (lower, upper), width = base.support(), base.bulk()[1]
        if lower < 0 < upper:
            return not np.exp(base.log_density(np.zeros(()))) * width > 10 * base.tail_error
        return 0 in (lower, upper)

    @cached_property
    @np.errstate(all="ignore")
    def _tail_powers(self) -> list[Array]:
        """On each side, a density like x^(a−1) near 0 leaves 1/x the moments below a."""
        (lower, upper), width = self.base.support(), self.base.bulk()[1]
        powers = []
        for side in (-1, 1):
            power: Any = np.inf
            # The closer look wins where the density is known there: a LogNormal steepens slowly.
            for depth in (1e-8, 1e-40, 1e-200):
                x = side * np.maximum(depth * width, 1e-300)
                rise = self.base.log_density(10 * x) - self.base.log_density(x)
                power = np.where(np.isfinite(rise), np.round(1 + rise / np.log(10), 6), power)
            reaches_zero = (lower <= 0) & (upper > 0) if side > 0 else (lower < 0) & (upper >= 0)
            powers.append(np.where(reaches_zero, power, np.inf))
        return powers

    def support(self) -> Interval:
        lower, upper = self.base.support()
        if isinstance(lower, Expression) or isinstance(upper, Expression):
            return -np.inf, np.inf
        with np.errstate(divide="ignore"):
            across = (lower < 0) & (upper > 0)
            least = np.where(across | (upper == 0), -np.inf, np.divide(1, upper))
            return self.plain_support(
                least, np.where(across | (lower == 0), np.inf, np.divide(1, lower))
            )

    def kinks(self) -> Places:
        with np.errstate(divide="ignore"):
            places = [np.divide(1, x) for x in (*self.base.kinks(), *self.base.support())]
        return (0.0, *(plain(place) for place in places if not is_infinite(place)))

    def log_density(self, x: Array) -> Array:
        x = np.where(x == 0, 1e-150, x)
        return np.fmax(self.base.log_density(1 / x) - 2 * np.log(abs(x)), -np.inf)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        # The tail that faces away from 0 is the base's mass between 0 and 1/x.
        y = 1 / (x + 0.0)
        a, b = np.minimum(y, 0), np.maximum(y, 0)
        rest = np.logaddexp(self.base.raw_logcdf(a), self.base.raw_logsf(b))
        return np.where((x >= 0) == upper, log_between(self.base, a, b), rest)

    def raw_expect(self, fn: Function) -> Numbers:
        if self._has_rough_tail:
            return self.base.expect(lambda x: values_of(fn, 1 / x))
        return super().raw_expect(fn)

    @property
    def _integrates_moments(self) -> bool:
        return not isinstance(self.base, Beta) and bool(np.all(self.finite_moments > 2))

    def raw_mean(self) -> Numbers:
        if isinstance(self.base, Beta):
            a, b = self.base.alpha, self.base.beta
            return np.where(a > 1, (a + b - 1) / (a - 1), np.inf)
        if self.shape or self._has_rough_tail or self.finite_moments > 1:
            return super().raw_mean()
        below, above = (np.inf if power <= 1 else 0.0 for power in self._tail_powers)
        return above - below

    def raw_var(self) -> Numbers:
        if isinstance(self.base, Beta):
            a, b = self.base.alpha, self.base.beta
            return np.where(a > 2, b * (a + b - 1) / ((a - 1) ** 2 * (a - 2)), np.inf)
        if self.shape or self.finite_moments > 2:
            return super().raw_var()
        return np.abs(self.raw_mean()) + np.inf

    def bulk(self) -> Bulk:
        centre, width = self.base.bulk()
        size = np.hypot(centre, width)
        return centre / size / size, width / size / size

    def landmarks(self) -> Array:
        return 1 / self.base.landmarks()

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return 1 / self.base.raw_sample(shape, rng)
