"""A distribution that is shifted and scaled."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula, as_formula
from plainbayes.distributions import searches
from plainbayes.distributions.arguments import as_whole, everywhere, plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.base import Derived
from plainbayes.distributions.derived.known import is_infinite, is_positive
from plainbayes.distributions.functions import Function, applied
from plainbayes.distributions.parameterised import Interval, Parameter, ParameterMap, Places
from plainbayes.distributions.parametric.notation import absolute
from plainbayes.distributions.protocol import Bulk
from plainbayes.distributions.tables import keys
from plainbayes.distributions.tables.conversion import as_table
from plainbayes.expressions import Expression
from plainbayes.expressions.discreteness import is_always_whole
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import Mask


class Affine(Derived):
    """`shift + factor · base`, where the factor is not 0.

    Examples
    --------
    >>> from plainbayes import Poisson
    >>> 15 + Poisson(90)
    15 + Poisson(90)
    """

    shift: Parameter
    factor: Parameter

    def __init__(
        self,
        base: Distribution,
        shift: Numbers | Expression = 0.0,
        factor: Numbers | Expression = 1.0,
    ) -> None:
        super().__init__(base)
        vars(self).update(shift=shift, factor=factor, is_proper=base.is_proper)

    def map_parameters(self, fn: ParameterMap) -> Self:
        return type(self)(self.base.map_parameters(fn), fn(self.shift, 0), fn(self.factor, 0))

    def valid(self) -> Mask:
        return self.base.valid() & (self.factor != 0)

    @cached_property
    def is_integer_valued(self) -> bool:
        return self.base.is_integer_valued and all(
            is_always_whole(v) if isinstance(v, Expression) else everywhere(v == np.round(v))
            for v in (self.shift, self.factor)
        )

    def formula(self) -> Formula:
        factor, shift = as_formula(plain(self.factor)), as_formula(plain(self.shift))
        if factor.text == "−1":
            return shift - self.base.formula()
        return shift + factor * self.base.formula()

    def density_formula(self, x: Formula) -> Formula:
        factor = as_formula(plain(self.factor))
        density = self.base.density_formula((x - as_formula(plain(self.shift))) / factor)
        is_plain = self.is_discrete or factor.text in ("1", "−1")
        return density if is_plain else density / absolute(factor)

    def support(self) -> Interval:
        if isinstance(self.factor, Expression):
            return -np.inf, np.inf
        lower, upper = self.base.support()
        if not everywhere(self.factor > 0):
            if not everywhere(self.factor < 0):
                ends = self.from_base(lower), self.from_base(upper)
                return self.plain_support(np.minimum(*ends), np.maximum(*ends))
            lower, upper = upper, lower
        return self.plain_support(self.from_base(lower), self.from_base(upper))

    def kinks(self) -> Places:
        edges: Places = self.base.support() if isinstance(self.factor, Expression) else ()
        places = (*self.base.kinks(), *(edge for edge in edges if not is_infinite(edge)))
        return tuple(plain(self.from_base(place)) for place in places)

    def from_base(self, x: Numbers) -> Array:
        scaled = self._scaled(x)
        return scaled if is_infinite(scaled) else scaled + self.shift

    def scaled(self, x: Any) -> Any:
        """The value that goes with a value of the base."""
        return self.shift + self._scaled(x)

    def _scaled(self, x: Numbers) -> Array:
        if (
            self.is_discrete
            and not self.is_integer_valued
            and not isinstance(self.factor, Expression)
        ):
            # 3 / 10 is the 0.3 that a user types, and 3 · 0.1 is not.
            divisor = np.maximum(np.round(1 / abs(self.factor)), 1) * np.sign(self.factor)
            if everywhere(1 / divisor == self.factor):
                return x / divisor
        return x * self.factor

    def to_base(self, x: Numbers) -> Array:
        k = (x - self.shift) / self.factor
        if self.has_atoms and self.base.is_single:
            near, slack = keys.nearest(self._base_places, k), 0.0
        elif self.base.is_integer_valued and not self.is_integer_valued:
            near, slack = np.round(k), 1e-9
        else:
            return k
        return np.where(abs(k - near) < slack + self._rounding(x) / abs(self.factor), near, k)

    def _rounding(self, x: Numbers) -> Array:
        return 3e-16 * (np.abs(x) + abs(self.shift))

    @cached_property
    def _base_places(self) -> Array:
        """Where the base may have atoms."""
        places = np.unique([0.0, *self.base.support(), *self.base.kinks()])
        return places[np.isfinite(places)]

    def just_below(self, x: Array) -> Array:
        if self.is_integer_valued or not self.has_jumps:
            return super().just_below(x)
        # Further than rounding, which `to_base` and a table both forgive.
        k = self.to_base(x)
        step = 1e-8 if self.base.is_integer_valued else k - self.base.just_below(k)
        return np.where(np.isinf(x), x, x - step * abs(self.factor) - 3 * self._rounding(x))

    def log_density(self, x: Array) -> Array:
        if not self.is_discrete:
            return self.base.log_density(self.to_base(x)) - np.log(abs(self.factor))
        if everywhere(abs(self.factor) == 1):
            return self.base.log_density(self.to_base(x))
        return self.raw_logpmf(x)

    def raw_logpmf(self, x: Array) -> Array:
        return self.base.raw_logpmf(self.to_base(x))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        k, base, rising = self.to_base(x), self.base, self.factor > 0
        if everywhere(rising):
            return base.raw_logsf(k) if upper else base.raw_logcdf(k)
        mirrored = (base.raw_logcdf if upper else base.raw_logsf)(base.just_below(k))
        if not np.any(rising):
            return mirrored
        return np.where(rising, base.raw_logsf(k) if upper else base.raw_logcdf(k), mirrored)

    def raw_quantile(self, q: Array) -> Array:
        if everywhere(self.factor > 0):
            return self._values(self.base.raw_quantile(q))
        mirror = Affine(self.base, 0.0, np.sign(self.factor))
        found = searches.quantile(mirror, q) * mirror.factor
        if self.is_discrete and not self.base.is_integer_valued:
            # The search ends just beside a value of the base.
            found = self.base.raw_quantile(self.base.raw_cdf(found))
        return self._values(found)

    def _values(self, x: Numbers) -> Array:
        values = self.scaled(x)
        return as_whole(values) if self.is_integer_valued else values

    def raw_mean(self) -> Numbers:
        return self.shift + self.factor * self.base.raw_mean()

    def raw_var(self) -> Numbers:
        return self.factor**2 * self.base.raw_var()

    def raw_std(self) -> Numbers:
        return abs(self.factor) * self.base.raw_std()

    def raw_mode(self) -> Numbers:
        return self._values(self.base.raw_mode())

    def raw_hdi(self, mass: float) -> Interval:
        lower, upper = np.sort(self._values(np.array(self.base.raw_hdi(mass))))
        return lower, upper

    def raw_hdr(self, mass: float) -> list[Interval]:
        ends = np.sort(self._values(np.array(self.base.raw_hdr(mass)).ravel()))
        return list(zip(ends[::2], ends[1::2], strict=True))

    def bulk(self) -> Bulk:
        centre, width = self.base.bulk()
        return self.shift + self.factor * centre, abs(self.factor) * width

    def landmarks(self) -> Array:
        return np.empty(0) if self.shape else self._values(self.base.landmarks())

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self._values(self.base.raw_sample(shape, rng))

    def to_table(self, most: int, exact: bool) -> Distribution | None:
        table = as_table(self.base, most, exact)
        return table and table.map(self._values)

    def raw_truncate(self, lower: Parameter, upper: Parameter) -> Distribution:
        rising, falling = is_positive(self.factor), is_positive(-self.factor)
        is_plain = self.is_proper and not self.is_discrete
        if is_plain or self.has_unknowns or not (rising or falling):
            return super().raw_truncate(lower, upper)
        ends = (self.to_base(lower), self.to_base(upper))[:: 1 if rising else -1]
        return Affine(self.base.raw_truncate(*ends), self.shift, self.factor)

    def raw_expect(self, fn: Function) -> Numbers:
        if not self.is_single:
            return super().raw_expect(fn)
        return self.base.expect(self._of_base(fn))

    def raw_reweight(self, fn: Function) -> Distribution:
        if not self.is_discrete or self.shape or self.has_unknowns:
            return super().raw_reweight(fn)
        return self.shift + self.factor * self.base.reweight(self._of_base(fn))

    def _of_base(self, fn: Function) -> Function:
        return lambda x: applied(fn, self._values(np.atleast_1d(x)))
