from typing import Any

import numpy as np
from scipy.special import gammaincinv

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions import searches
from plainbayes.distributions.families.improper import ImproperGamma, is_limit
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import (
    Argument,
    accepted,
    positive,
    rate_or_scale,
)
from plainbayes.distributions.parametric.family import Pearson, Positive
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.incomplete_functions import gamma_tail, log_gamma_tail
from plainbayes.numerics.special import log_gamma_density, within


class Gamma(Positive, Pearson):
    """A positive amount, with density ∝ x^(α−1) · exp(−rate · x).

    Give `rate=`, its inverse `scale=`, or `mean=`, by name. The first parameter is kept as `alpha`,
    because `shape` is the shape of a batch. With a shape or a rate of 0 it is improper, and serves
    only as a prior.

    Examples
    --------
    >>> Gamma(16, rate=0.1).mean()
    160.0
    """

    alpha: Parameter = positive(alias="shape")
    rate: Parameter = positive()
    _named = ("rate",)

    def __new__(cls, shape: Argument = 1, *unnamed: Argument, **named: Argument | None) -> Any:
        if not unnamed and named.keys() == {"rate"} and is_limit(shape, named["rate"]):
            return ImproperGamma(shape, named["rate"])  # type: ignore[arg-type]
        return object.__new__(cls)

    def __init__(
        self,
        shape: Argument,
        *unnamed: Argument,
        rate: Argument | None = None,
        scale: Argument | None = None,
        mean: Argument | None = None,
    ) -> None:
        if mean is not None:
            if unnamed or rate is not None or scale is not None:
                raise PlainBayesError("Gamma takes only one of rate=, scale= and mean=, by name.")
            alpha, mean = accepted("Gamma", shape=(positive(), shape), mean=(positive(), mean))
            rate = alpha / mean
        super().__init__(shape, rate_or_scale("Gamma", unnamed, rate, scale))

    @property
    def scale(self) -> Parameter:
        return 1 / self.rate

    def log_density(self, x: Array) -> Array:
        events = self.rate * x
        logs = log_gamma_density(self.alpha, events) + np.log(self.rate)
        return within((x >= 0) & (events < np.inf), logs)

    def density_formula(self, x: Formula) -> Formula:
        alpha, rate = self.parameter_formulas()
        return rate**alpha * x ** (alpha - 1) * call("exp", -(rate * x)) / call("Γ", alpha)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return gamma_tail(self.alpha, self.rate * x, upper)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return log_gamma_tail(self.alpha, self.rate * x, upper)

    def raw_quantile(self, q: Array) -> Array:
        return searches.checked_quantile(self, q, gammaincinv(self.alpha, q) / self.rate)

    def raw_mean(self) -> Array:
        return self.alpha / self.rate

    def raw_var(self) -> Array:
        return self.alpha / self.rate**2

    def raw_std(self) -> Array:
        return np.sqrt(self.alpha) / self.rate

    def raw_mode(self) -> Array:
        return np.maximum(self.alpha - 1, 0) / self.rate

    def stein_kernel(self, x: Array) -> tuple[Numbers, Numbers]:
        return x / self.rate, 0.0

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.gamma(self.alpha, 1 / self.rate, shape)
