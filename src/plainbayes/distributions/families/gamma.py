import numpy as np
from scipy.special import gammaincinv

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions import searches
from plainbayes.distributions.core import Parameter
from plainbayes.distributions.parametric.constraints import Argument, positive, rate_or_scale
from plainbayes.distributions.parametric.family import Pearson, Positive
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import log_gamma_density, within
from plainbayes.numerics.tails import gamma_tail, log_gamma_tail


class Gamma(Positive, Pearson):
    """A positive amount, with density ∝ x^(α−1) · exp(−rate · x).

    Give `rate=` or its inverse, `scale=`, by name. The first parameter is kept as `alpha`, because
    `shape` is the shape of a batch.

    Examples
    --------
    >>> Gamma(16, rate=0.1).mean()
    160.0
    """

    alpha: Parameter = positive(alias="shape")
    rate: Parameter = positive()
    _named = ("rate",)

    def __init__(
        self,
        shape: Argument,
        *unnamed: Argument,
        rate: Argument | None = None,
        scale: Argument | None = None,
    ) -> None:
        super().__init__(shape, rate_or_scale("Gamma", unnamed, rate, scale))

    @property
    def scale(self) -> Parameter:
        return 1 / self.rate

    def log_density(self, x: Array) -> Array:
        events = self.rate * x
        logs = log_gamma_density(self.alpha, events) + np.log(self.rate)
        return within((x >= 0) & (events < np.inf), logs)

    def density_formula(self, x: Formula) -> Formula:
        alpha, rate = self._formulas()
        return rate**alpha * x ** (alpha - 1) * call("exp", -(rate * x)) / call("Γ", alpha)

    def _tail(self, x: Array, upper: bool) -> Array:
        return gamma_tail(self.alpha, self.rate * x, upper)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return log_gamma_tail(self.alpha, self.rate * x, upper)

    def _quantile(self, q: Array) -> Array:
        return searches.checked_quantile(self, q, gammaincinv(self.alpha, q) / self.rate)

    def _mean(self) -> Array:
        return self.alpha / self.rate

    def _var(self) -> Array:
        return self.alpha / self.rate**2

    def _std(self) -> Array:
        return np.sqrt(self.alpha) / self.rate

    def _mode(self) -> Array:
        return np.maximum(self.alpha - 1, 0) / self.rate

    def _stein_kernel(self, x: Array) -> tuple[Numbers, Numbers]:
        return x / self.rate, 0.0

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.gamma(self.alpha, 1 / self.rate, shape)
