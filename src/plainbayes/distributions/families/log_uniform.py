from functools import cached_property
from typing import Self

import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.truncated import narrowed
from plainbayes.distributions.families.improper import is_any
from plainbayes.distributions.parameterised import Interval, Parameter, ParameterMap
from plainbayes.distributions.parametric.constraints import bound, non_negative
from plainbayes.distributions.parametric.family import Continuous
from plainbayes.numerics import Array
from plainbayes.numerics.special import Mask, within


class LogUniform(Continuous):
    """A positive amount whose log is uniform: density ∝ 1 / x, from `lower` to `upper`.

    It is the reference prior for a scale. If it reaches 0 or has no upper bound it is improper,
    and serves only as a prior.

    Examples
    --------
    >>> round(LogUniform(1, 100).median(), 9)
    10.0
    """

    lower: Parameter = non_negative(default=0.0)
    upper: Parameter = bound(default=np.inf)
    _relation = "lower must be less than upper, and a batch must be all proper or all improper"

    @cached_property
    def is_proper(self) -> bool:  # type: ignore[override]
        return not (is_any(self.lower, 0) or is_any(self.upper, np.inf))

    def map_parameters(self, fn: ParameterMap) -> Self:
        # An unknown bound that comes out as 0 is invalid, rather than an improper prior.
        mapped = super().map_parameters(fn)
        vars(mapped)["is_proper"] = self.is_proper
        return mapped

    def _related(self) -> Mask:
        is_bounded = (self.lower > 0) & (self.upper < np.inf)
        return (self.lower < self.upper) & (is_bounded == self.is_proper)

    def support(self) -> Interval:
        return plain(self.lower), plain(self.upper)

    @cached_property
    def _width(self) -> Array:
        return _log_ratio(self.upper, self.lower)

    def log_density(self, x: Array) -> Array:
        logs = -np.log(x) - (np.log(self._width) if self.is_proper else 0.0)
        return within((x >= self.lower) & (x <= self.upper), logs)

    def density_formula(self, x: Formula) -> Formula:
        lower, upper = self.parameter_formulas()
        return 1 / (x * call("log", upper / lower)) if self.is_proper else 1 / x

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return (_log_ratio(self.upper, x) if upper else _log_ratio(x, self.lower)) / self._width

    def raw_quantile(self, q: Array) -> Array:
        inside = np.minimum(self.lower ** (1 - q) * self.upper**q, self.upper)
        return np.maximum(inside, self.lower)

    def raw_mean(self) -> Array:
        return (self.upper - self.lower) / self._width

    def raw_var(self) -> Array:
        return self.raw_std() ** 2

    def raw_std(self) -> Array:
        half = self._width / 2
        # For a narrow range the two terms cancel, so there we use the series of their difference.
        series = half**2 / 3 * (1 - half**2 / 15)
        return self.raw_mean() * np.sqrt(np.where(half < 2e-3, series, half / np.tanh(half) - 1))

    def raw_mode(self) -> Array:
        return self.lower

    def raw_truncate(self, lower: Parameter, upper: Parameter) -> Distribution:
        if self.has_unknowns and self.is_proper:
            return super().raw_truncate(lower, upper)
        return LogUniform(*narrowed(self, lower, upper))


def _log_ratio(greater: Array, lesser: Array) -> Array:
    near = np.log1p((greater - lesser) / lesser)
    return np.where(near < np.inf, near, np.log(greater) - np.log(lesser))
