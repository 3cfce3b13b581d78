from functools import cached_property
from typing import Self

import numpy as np

from plainbayes.display.formulas import Formula, as_formula, call, symbol
from plainbayes.distributions import searches
from plainbayes.distributions.arguments import everywhere, plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.truncated import narrowed
from plainbayes.distributions.parameterised import Interval, Parameter, ParameterMap
from plainbayes.distributions.parametric.constraints import bound, count, real
from plainbayes.distributions.parametric.family import Discrete
from plainbayes.distributions.parametric.notation import summed
from plainbayes.distributions.protocol import Bulk
from plainbayes.expressions import has_unknowns
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import sharpen_log_tail
from plainbayes.numerics.power_sums import power_sum
from plainbayes.numerics.special import Mask, is_resolved, within


class PowerLaw(Discrete):
    """Whole numbers from `lower` to `upper`, with weight k^−exponent.

    With no upper bound and an exponent of at most 1 it is improper, and serves only as a prior.

    Examples
    --------
    >>> PowerLaw(4, lower=90).interval(0.9)
    (91, 243)
    """

    exponent: Parameter = real()
    lower: Parameter = count(1, default=1)
    upper: Parameter = bound(default=np.inf, whole=True)
    _relation = (
        "lower must be at most upper, past 2^53 floats must still tell them apart, "
        "and a batch must be all proper or all improper"
    )

    @cached_property
    def is_proper(self) -> bool:  # type: ignore[override]
        if has_unknowns([self.exponent, self.upper]):
            return True
        return bool(np.any(self._converges()))

    def map_parameters(self, fn: ParameterMap) -> Self:
        # An unknown exponent that comes out too low is invalid, rather than an improper prior.
        mapped = super().map_parameters(fn)
        vars(mapped)["is_proper"] = self.is_proper
        return mapped

    def _converges(self) -> Mask:
        return (self.exponent > 1) | (self.upper < np.inf)

    def _related(self) -> Mask:
        is_range = (self.lower <= self.upper) & is_resolved(self.lower, self.upper)
        return is_range & (self._converges() == self.is_proper)

    @property
    def finite_moments(self) -> Numbers:
        if has_unknowns(self.upper) or everywhere(self.upper < np.inf):
            return np.inf
        return plain(self.exponent - 1 + np.where(self.upper < np.inf, np.inf, 0))

    def _support(self) -> Interval:
        return self.lower, self.upper

    def log_density(self, x: Array) -> Array:
        if self.is_proper:
            logs = -self.exponent * np.log(x / self._peak) - np.log(self._total)
        else:
            logs = -self.exponent * np.log(x)
        return within((x >= self.lower) & (x <= self.upper) & (x < np.inf), logs)

    def formula(self) -> Formula:
        exponent, lower, upper = self.parameter_formulas()
        bounds = {"lower": (lower, "1"), "upper": (upper, "∞")}
        given = {name: edge for name, (edge, default) in bounds.items() if edge.text != default}
        return call("PowerLaw", exponent, **given)

    def density_formula(self, x: Formula) -> Formula:
        exponent, lower, upper = self.parameter_formulas()
        power = as_formula(-self.exponent)
        if not self.is_proper:
            return x**power
        if upper.text == "∞":
            return x**power / call("ζ", exponent, lower)
        used = {each.text for part in (x, power, lower, upper) for each in part.symbols()}
        j = symbol(next(name for name in ("j", "k", "i", "j′", "k′") if name not in used))
        return x**power / summed(j, lower, upper, j**power)

    @cached_property
    def _peak(self) -> Parameter:
        return np.where(self.exponent < 0, self.upper, self.lower)

    @cached_property
    def _total(self) -> Array:
        """The sum of the weights, over the greatest of them."""
        return power_sum(self.exponent, self.lower, self.upper, self._peak)

    def _log_share(self, x: Array, upper: bool) -> Array:
        first, last = (x + 1, self.upper) if upper else (self.lower, x)
        peak = np.where(self.exponent < 0, last, first)
        share = power_sum(self.exponent, first, last, peak) / self._total
        return np.log(share) - self.exponent * np.log(peak / self._peak)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return np.minimum(np.exp(self._log_share(x, upper)), 1)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return sharpen_log_tail(self._log_share(x, upper), lambda: self._log_share(x, not upper))

    def raw_quantile(self, q: Array) -> Array:
        # The guess is the quantile of the continuous power law.
        power = np.where(self.exponent == 1, 1e-9, 1 - self.exponent)
        start, stop = (
            ((edge / self._peak) ** power) for edge in (self.lower - 0.5, self.upper + 0.5)
        )
        guess = self._peak * (start + q * (stop - start)) ** (1 / power)
        return searches.quantile(self, q, guess)

    def _moment(self, order: int) -> Array:
        scaled = power_sum(self.exponent - order, self.lower, self.upper, self._peak)
        return self._peak**order * scaled / self._total

    def raw_mean(self) -> Array:
        return self._moment(1)

    def raw_var(self) -> Numbers:
        square = self._moment(2)
        var = np.where(square < np.inf, square - self.raw_mean() ** 2, np.inf)
        # Where the difference has lost its digits, sum the squared distances themselves.
        return var if everywhere(var >= 1e-5 * square) else super().raw_var()

    def raw_mode(self) -> Array:
        return self._peak

    def bulk(self) -> Bulk:
        return self._peak, self._peak / np.maximum(abs(self.exponent), 1)

    def raw_truncate(self, lower: Parameter, upper: Parameter) -> Distribution:
        return PowerLaw(self.exponent, *narrowed(self, lower, upper))
