import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import probability
from plainbayes.distributions.parametric.family import Discrete
from plainbayes.numerics import Array
from plainbayes.numerics.log_arrays import log_complement_of, log_of
from plainbayes.numerics.special import within


class Bernoulli(Discrete):
    """One trial, which gives 1 with probability p, and else 0.

    Examples
    --------
    >>> Bernoulli(0.25).cdf(0)
    0.75
    """

    p: Parameter = probability()

    def _support(self) -> Interval:
        return 0, 1

    def log_density(self, x: Array) -> Array:
        return within(
            (x >= 0) & (x <= 1), np.where(x > 0.5, log_of(self.p), log_complement_of(self.p))
        )

    def density_formula(self, x: Formula) -> Formula:
        (p,) = self.parameter_formulas()
        return p**x * (1 - p) ** (1 - x)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return (self.p if upper else 1 - self.p) * np.ones_like(x)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return (log_of if upper else log_complement_of)(self.p) + np.zeros_like(x)

    def raw_mean(self) -> Array:
        return self.p

    def raw_var(self) -> Array:
        return self.p * (1 - self.p)

    def raw_mode(self) -> Array:
        return self.p > 0.5

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.binomial(1, self.p, shape)
