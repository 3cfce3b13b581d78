import numpy as np
from scipy.special import gammaln, zeta

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import positive
from plainbayes.distributions.parametric.family import Positive
from plainbayes.distributions.protocol import Bulk
from plainbayes.numerics import Array
from plainbayes.numerics.incomplete_functions import FAR
from plainbayes.numerics.logsums import log_complement
from plainbayes.numerics.special import times, within


class Weibull(Positive):
    """A lifetime, with P(X > x) = exp(−(x / scale)^α).

    The first parameter is kept as `alpha`, because `shape` is the shape of a batch.

    Examples
    --------
    >>> Weibull(2, 10).logsf(10)
    -1.0
    """

    alpha: Parameter = positive(alias="shape")
    scale: Parameter = positive(default=1.0)

    def log_density(self, x: Array) -> Array:
        z = np.log(x) - np.log(self.scale)
        logs = times(self.alpha - 1, z) - np.exp(self.alpha * z) + np.log(self.alpha / self.scale)
        return within((x >= 0) & (x < np.inf), logs)

    def density_formula(self, x: Formula) -> Formula:
        alpha, scale = self.parameter_formulas()
        return alpha / scale * (x / scale) ** (alpha - 1) * call("exp", -((x / scale) ** alpha))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        log_hazard = self.alpha * (np.log(x) - np.log(self.scale))
        if upper:
            return -np.exp(log_hazard)
        return np.where(log_hazard < FAR, log_hazard, log_complement(-np.exp(log_hazard)))

    def raw_quantile(self, q: Array) -> Array:
        return self.scale * (-np.log1p(-q)) ** (1 / self.alpha)

    def bulk(self) -> Bulk:
        """Under a small shape, the mean lies far out in the tail."""
        return self.scale * np.log(2) ** (1 / np.maximum(self.alpha, 1)), self.scale / self.alpha

    def raw_mean(self) -> Array:
        return self.scale * np.exp(gammaln(1 + 1 / self.alpha))

    def raw_var(self) -> Array:
        h = 1 / self.alpha
        # For a narrow peak the two terms cancel, so there we use the series of their difference.
        series = sum((-h) ** j * zeta(j) * (2**j - 2) / j for j in range(2, 7))
        log_ratio = np.where(h < 1e-3, series, gammaln(1 + 2 * h) - 2 * gammaln(1 + h))
        return self.raw_mean() ** 2 * np.expm1(log_ratio)

    def raw_mode(self) -> Array:
        return self.scale * np.maximum(1 - 1 / self.alpha, 0) ** (1 / self.alpha)
