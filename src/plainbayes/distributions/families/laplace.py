import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.parameterised import Parameter, Places
from plainbayes.distributions.parametric.constraints import positive, real
from plainbayes.distributions.parametric.family import Continuous
from plainbayes.distributions.parametric.notation import absolute
from plainbayes.numerics import Array


class Laplace(Continuous):
    """A peak with exponential tails: density ∝ exp(−|x − loc| / scale).

    Examples
    --------
    >>> Laplace(0, 3).var()
    18.0
    """

    loc: Parameter = real(default=0.0)
    scale: Parameter = positive(default=1.0)

    def kinks(self) -> Places:
        return (plain(self.loc),)

    def log_density(self, x: Array) -> Array:
        return -abs(x - self.loc) / self.scale - np.log(2 * self.scale)

    def density_formula(self, x: Formula) -> Formula:
        loc, scale = self.parameter_formulas()
        distance = absolute(x - loc)
        return call("exp", -(distance / scale)) / (2 * scale)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        z = (self.loc - x if upper else x - self.loc) / self.scale
        return np.where(z < 0, z - np.log(2), np.log1p(-np.exp(-z) / 2))

    def raw_quantile(self, q: Array) -> Array:
        return self.loc + self.scale * np.where(q < 0.5, np.log(2 * q), -np.log(2 * (1 - q)))

    def raw_mean(self) -> Array:
        return self.loc

    def raw_var(self) -> Array:
        return 2 * self.scale**2

    def raw_mode(self) -> Array:
        return self.loc
