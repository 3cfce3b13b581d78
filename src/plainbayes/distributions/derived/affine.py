"""A distribution that is shifted and scaled."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula, as_formula, template
from plainbayes.distributions import searches
from plainbayes.distributions.arguments import as_whole, everywhere, plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.core import Interval, Parameter, ParameterMap, Places
from plainbayes.distributions.derived.base import Derived
from plainbayes.distributions.derived.known import is_infinite, is_positive
from plainbayes.distributions.functions import Function, applied
from plainbayes.distributions.protocol import Bulk
from plainbayes.distributions.tables import keys
from plainbayes.distributions.tables.conversion import as_table
from plainbayes.expressions import Expression
from plainbayes.expressions.whole import is_always_whole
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
    def _is_whole(self) -> bool:
        return self.base._is_whole and all(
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
        return density if is_plain else density / template("|{}|", "|{}|", factor)

    def support(self) -> Interval:
        if isinstance(self.factor, Expression):
            return -np.inf, np.inf
        lower, upper = self.base.support()
        if not everywhere(self.factor > 0):
            if not everywhere(self.factor < 0):
                ends = self._forward(lower), self._forward(upper)
                return self._as_support(np.minimum(*ends), np.maximum(*ends))
            lower, upper = upper, lower
        return self._as_support(self._forward(lower), self._forward(upper))

    def kinks(self) -> Places:
        edges: Places = self.base.support() if isinstance(self.factor, Expression) else ()
        places = (*self.base.kinks(), *(edge for edge in edges if not is_infinite(edge)))
        return tuple(plain(self._forward(place)) for place in places)

    def _forward(self, x: Numbers) -> Array:
        scaled = self._scaled(x)
        return scaled if is_infinite(scaled) else scaled + self.shift

    def scaled(self, x: Any) -> Any:
        """The value that goes with a value of the base."""
        return self.shift + self._scaled(x)

    def _scaled(self, x: Numbers) -> Array:
        if self.is_discrete and not self._is_whole and not isinstance(self.factor, Expression):
            # 3 / 10 is the 0.3 that a user types, and 3 · 0.1 is not.
            divisor = np.maximum(np.round(1 / abs(self.factor)), 1) * np.sign(self.factor)
            if everywhere(1 / divisor == self.factor):
                return x / divisor
        return x * self.factor

    def _backward(self, x: Numbers) -> Array:
        k = (x - self.shift) / self.factor
        if self._has_atoms and self.base._is_single:
            near, slack = keys.nearest(self._base_places, k), 0.0
        elif self.base._is_whole and not self._is_whole:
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

    def _just_below(self, x: Array) -> Array:
        if self._is_whole or not self.has_jumps:
            return super()._just_below(x)
        # Further than rounding, which `_backward` and a table both forgive.
        k = self._backward(x)
        step = 1e-8 if self.base._is_whole else k - self.base._just_below(k)
        return np.where(np.isinf(x), x, x - step * abs(self.factor) - 3 * self._rounding(x))

    def log_density(self, x: Array) -> Array:
        if not self.is_discrete:
            return self.base.log_density(self._backward(x)) - np.log(abs(self.factor))
        if everywhere(abs(self.factor) == 1):
            return self.base.log_density(self._backward(x))
        return self._logpmf(x)

    def _logpmf(self, x: Array) -> Array:
        return self.base._logpmf(self._backward(x))

    def _log_tail(self, x: Array, upper: bool) -> Array:
        k, base, rising = self._backward(x), self.base, self.factor > 0
        if everywhere(rising):
            return base._logsf(k) if upper else base._logcdf(k)
        mirrored = (base._logcdf if upper else base._logsf)(base._just_below(k))
        if not np.any(rising):
            return mirrored
        return np.where(rising, base._logsf(k) if upper else base._logcdf(k), mirrored)

    def _quantile(self, q: Array) -> Array:
        if everywhere(self.factor > 0):
            return self._values(self.base._quantile(q))
        mirror = Affine(self.base, 0.0, np.sign(self.factor))
        found = searches.quantile(mirror, q) * mirror.factor
        if self.is_discrete and not self.base._is_whole:
            # The search ends just beside a value of the base.
            found = self.base._quantile(self.base._cdf(found))
        return self._values(found)

    def _values(self, x: Numbers) -> Array:
        values = self.scaled(x)
        return as_whole(values) if self._is_whole else values

    def _mean(self) -> Numbers:
        return self.shift + self.factor * self.base._mean()

    def _var(self) -> Numbers:
        return self.factor**2 * self.base._var()

    def _std(self) -> Numbers:
        return abs(self.factor) * self.base._std()

    def _mode(self) -> Numbers:
        return self._values(self.base._mode())

    def _hdi(self, mass: float) -> Interval:
        lower, upper = np.sort(self._values(np.array(self.base._hdi(mass))))
        return lower, upper

    def _hdr(self, mass: float) -> list[Interval]:
        ends = np.sort(self._values(np.array(self.base._hdr(mass)).ravel()))
        return list(zip(ends[::2], ends[1::2], strict=True))

    def _bulk(self) -> Bulk:
        centre, width = self.base._bulk()
        return self.shift + self.factor * centre, abs(self.factor) * width

    def _landmarks(self) -> Array:
        return np.empty(0) if self.shape else self._values(self.base._landmarks())

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self._values(self.base._sample(shape, rng))

    def _as_table(self, most: int, exact: bool) -> Distribution | None:
        table = as_table(self.base, most, exact)
        return table and table.map(self._values)

    def _truncate(self, lower: Parameter, upper: Parameter) -> Distribution:
        rising, falling = is_positive(self.factor), is_positive(-self.factor)
        is_plain = self.is_proper and not self.is_discrete
        if is_plain or self.has_unknowns or not (rising or falling):
            return super()._truncate(lower, upper)
        ends = (self._backward(lower), self._backward(upper))[:: 1 if rising else -1]
        return Affine(self.base._truncate(*ends), self.shift, self.factor)

    def _expect(self, fn: Function) -> Numbers:
        if not self._is_single:
            return super()._expect(fn)
        return self.base.expect(self._of_base(fn))

    def _reweight(self, fn: Function) -> Distribution:
        if not self.is_discrete or self.shape or self.has_unknowns:
            return super()._reweight(fn)
        return self.shift + self.factor * self.base.reweight(self._of_base(fn))

    def _of_base(self, fn: Function) -> Function:
        return lambda x: applied(fn, self._values(np.atleast_1d(x)))
