import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.truncated import narrowed
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import real
from plainbayes.distributions.parametric.family import Continuous
from plainbayes.numerics import Array
from plainbayes.numerics.special import Mask


class Uniform(Continuous):
    """Every value from `lower` to `upper` is equally likely.

    Examples
    --------
    >>> Uniform(0, 4).cdf(1)
    0.25
    """

    lower: Parameter = real(default=0.0)
    upper: Parameter = real(default=1.0)
    _relation = "lower must be less than upper, by a distance that a float can hold"

    def _related(self) -> Mask:
        return (self.lower < self.upper) & (self.upper / 2 - self.lower / 2 < 8.9e307)

    def support(self) -> Interval:
        return plain(self.lower), plain(self.upper)

    def log_density(self, x: Array) -> Array:
        inside = (x >= self.lower) & (x <= self.upper)
        return np.where(inside, -np.log(self.upper - self.lower), -np.inf)

    def density_formula(self, x: Formula) -> Formula:
        lower, upper = self.parameter_formulas()
        return 1 / (upper - lower)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return (self.upper - x if upper else x - self.lower) / (self.upper - self.lower)

    def raw_quantile(self, q: Array) -> Array:
        return np.where(q == 1, self.upper, self.lower + q * (self.upper - self.lower))

    def raw_mean(self) -> Array:
        return (self.lower + self.upper) / 2

    def raw_var(self) -> Array:
        return (self.upper - self.lower) ** 2 / 12

    def raw_std(self) -> Array:
        return (self.upper - self.lower) / np.sqrt(12)

    def raw_mode(self) -> Array:
        return self.raw_mean()

    def raw_truncate(self, lower: Parameter, upper: Parameter) -> Distribution:
        if self.has_unknowns:
            # Unknown edges may cross the cut, and the general form keeps the formula readable.
            return super().raw_truncate(lower, upper)
        return Uniform(*narrowed(self, lower, upper))
