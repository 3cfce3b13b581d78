from typing import Any

import numpy as np
from scipy.special import gammainccinv

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions import searches
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.families.improper import ImproperInverseGamma, is_limit
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import Argument, positive
from plainbayes.distributions.parametric.family import Positive
from plainbayes.distributions.protocol import Bulk
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.incomplete_functions import gamma_tail, log_gamma_tail
from plainbayes.numerics.special import log_poisson, within


class InverseGamma(Positive):
    """The inverse of a Gamma(shape, rate=scale): density ∝ x^(−α−1) · exp(−scale / x).

    The first parameter is kept as `alpha`, because `shape` is the shape of a batch. With a
    parameter of 0 it is improper, and serves only as a prior.

    Examples
    --------
    >>> InverseGamma(3, 4).mean()
    2.0
    """

    alpha: Parameter = positive(alias="shape")
    scale: Parameter = positive(default=1.0)

    def __new__(
        cls, shape: Argument = 1, scale: Argument = 1, *unnamed: Argument, **named: Argument
    ) -> Any:
        is_improper = not (unnamed or named) and is_limit(shape, scale)
        return ImproperInverseGamma(shape, scale) if is_improper else object.__new__(cls)

    @property
    def finite_moments(self) -> Numbers:
        return plain(self.alpha)

    def log_density(self, x: Array) -> Array:
        events = self.scale / x
        logs = log_poisson(self.alpha, events) + np.log(self.alpha) - np.log(x)
        return within((x > 0) & (events < np.inf), logs)

    def density_formula(self, x: Formula) -> Formula:
        alpha, scale = self.parameter_formulas()
        return scale**alpha * x ** -(alpha + 1) * call("exp", -(scale / x)) / call("Γ", alpha)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return gamma_tail(self.alpha, self.scale / x, not upper)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return log_gamma_tail(self.alpha, self.scale / x, not upper)

    def raw_quantile(self, q: Array) -> Array:
        return searches.checked_quantile(self, q, self.scale / gammainccinv(self.alpha, q))

    def raw_mean(self) -> Array:
        return self.scale / np.maximum(self.alpha - 1, 0)

    def raw_var(self) -> Array:
        return self.raw_mean() ** 2 / np.maximum(self.alpha - 2, 0)

    def raw_mode(self) -> Array:
        return self.scale / (self.alpha + 1)

    def bulk(self) -> Bulk:
        return self.scale / self.alpha, self.scale / self.alpha**1.5

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self.scale / rng.gamma(self.alpha, 1.0, shape)
