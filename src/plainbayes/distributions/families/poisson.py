import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import non_negative
from plainbayes.distributions.parametric.family import Discrete, Pearson
from plainbayes.distributions.parametric.notation import factorial
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.incomplete_functions import gamma_tail, log_gamma_tail
from plainbayes.numerics.log_arrays import shortfall
from plainbayes.numerics.special import log_poisson, within


class Poisson(Discrete, Pearson):
    """A count of independent events, with P(k) = rate^k · exp(−rate) / k!.

    Examples
    --------
    >>> Poisson(10).interval(0.9)
    (5, 15)
    """

    rate: Parameter = non_negative()

    def log_density(self, x: Array) -> Array:
        return within((x >= 0) & (x < np.inf), log_poisson(x, self.rate))

    def density_formula(self, x: Formula) -> Formula:
        (rate,) = self.parameter_formulas()
        return rate**x * call("exp", -rate) / factorial(x)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return gamma_tail(x + 1, self.rate, not upper)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return log_gamma_tail(x + 1, self.rate, not upper) + upper * (x + 1) * shortfall(self.rate)

    def raw_mean(self) -> Array:
        return self.rate

    def raw_var(self) -> Array:
        return self.rate

    def stein_kernel(self, x: Array) -> tuple[Numbers, Numbers]:
        return x, 0.0

    def raw_mode(self) -> Array:
        return np.maximum(np.ceil(self.rate) - 1, 0)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if np.max(self.rate, initial=0) > 1e12:
            return super().raw_sample(shape, rng)
        return rng.poisson(self.rate, shape)
