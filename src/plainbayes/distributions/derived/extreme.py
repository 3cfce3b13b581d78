"""The maximum or minimum of several draws: the extreme order statistics."""

from __future__ import annotations

from functools import cached_property
from typing import Self

import numpy as np

from plainbayes.display.formulas import Binding, Formula, call, template
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.base import Integrated
from plainbayes.distributions.derived.known import is_infinite
from plainbayes.distributions.derived.ranges import smooth_log_tail
from plainbayes.distributions.parameterised import Interval, ParameterMap
from plainbayes.distributions.protocol import Bulk
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import log_any


class Extreme(Integrated):
    """The greatest, or else the least, of `n` independent draws from `base`."""

    def __init__(self, base: Distribution, n: float, greatest: bool) -> None:
        super().__init__(base)
        self.n, self.greatest = float(n), greatest

    def map_parameters(self, fn: ParameterMap) -> Self:
        return type(self)(self.base.map_parameters(fn), self.n, self.greatest)

    def just_below(self, x: Array) -> Array:
        return self.base.just_below(x)

    def formula(self) -> Formula:
        method = call("max_of" if self.greatest else "min_of", self.n)
        return template("{}.{}", None, self.base.formula().within(Binding.ATOM), method)

    @property
    def finite_moments(self) -> Numbers:
        is_tamed = not is_infinite(self.support()[self.greatest])
        return self.base.finite_moments * (self.n if is_tamed else 1)

    def support(self) -> Interval:
        return self.base.support()

    def _log_inside(self, x: Array) -> Array:
        """The log probability that one draw is on the side of `x` where all must be."""
        return smooth_log_tail(self.base, x, upper=not self.greatest)

    def log_density(self, x: Array) -> Array:
        own = self.base.log_density(x)
        if not self.is_discrete:
            return np.fmax(np.log(self.n) + own + (self.n - 1) * self._log_inside(x), -np.inf)
        # Fⁿ − (F − p)ⁿ, in a form that does not cancel.
        reach = self._log_inside(x if self.greatest else x - 1)
        return self.n * reach + log_any(np.fmin(own - reach, 0), self.n)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        if upper != self.greatest:
            return self.n * self._log_inside(np.floor(x) if self.is_discrete else x)
        return log_any(self.base.raw_logsf(x) if upper else self.base.raw_logcdf(x), self.n)

    @cached_property
    def _middle(self) -> Bulk:
        tails = -np.expm1(np.log([0.16, 0.5, 0.84]) / max(self.n, 1)).clip(max=-1e-15)
        levels = (1 - tails if self.greatest else tails).reshape(3, *[1] * len(self.shape))
        low, middle, high = self.base.raw_quantile(levels) * 1.0
        return middle, np.maximum(abs(high - low) / 2, self.is_discrete)

    def bulk(self) -> Bulk:
        return self._middle

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if self.n > 1e9:
            return super().raw_sample(shape, rng)
        log_levels = np.log(rng.random(shape)) / self.n
        return self.base.raw_quantile(
            np.exp(log_levels) if self.greatest else -np.expm1(log_levels)
        )
