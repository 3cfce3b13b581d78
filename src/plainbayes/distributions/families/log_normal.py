import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import positive, real
from plainbayes.distributions.parametric.family import Positive
from plainbayes.distributions.parametric.notation import PI, root
from plainbayes.distributions.protocol import Bulk
from plainbayes.numerics import Array
from plainbayes.numerics.special import LOG_2PI, within


class LogNormal(Positive):
    """A positive amount whose log is Normal(mu, sigma).

    Examples
    --------
    >>> LogNormal(0, 2).median()
    1.0
    """

    mu: Parameter = real(default=0.0)
    sigma: Parameter = positive(default=1.0)

    def log_density(self, x: Array) -> Array:
        z = self._score(x)
        return within(x > 0, -0.5 * z * z - np.log(x) - (np.log(self.sigma) + LOG_2PI / 2))

    def density_formula(self, x: Formula) -> Formula:
        mu, sigma = self.parameter_formulas()
        z = (call("log", x) - mu) / sigma
        return call("exp", -(z**2 / 2)) / (x * sigma * root(2 * PI))

    def _score(self, x: Array) -> Array:
        return (np.log(x) - self.mu) / self.sigma

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return ndtr(-self._score(x) if upper else self._score(x))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return log_ndtr(-self._score(x) if upper else self._score(x))

    def raw_quantile(self, q: Array) -> Array:
        return np.exp(self.mu + self.sigma * ndtri(q))

    def bulk(self) -> Bulk:
        """Under a large sigma, the mean lies far out in the tail."""
        return np.exp(self.mu), np.exp(self.mu) * self.sigma

    def raw_mean(self) -> Array:
        return np.exp(self.mu + self.sigma**2 / 2)

    def raw_var(self) -> Array:
        return np.expm1(self.sigma**2) * self.raw_mean() ** 2

    def raw_std(self) -> Array:
        return np.exp(self.mu + self.sigma**2) * np.sqrt(-np.expm1(-(self.sigma**2)))

    def raw_mode(self) -> Array:
        return np.exp(self.mu - self.sigma**2)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.lognormal(self.mu, self.sigma, shape)
