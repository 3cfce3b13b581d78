import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import positive
from plainbayes.distributions.parametric.family import Positive
from plainbayes.distributions.protocol import Bulk
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import log_complement
from plainbayes.numerics.special import within


class Lomax(Positive):
    """The wait for an event whose rate is Gamma(α, rate=scale): P(X > x) = (1 + x / scale)^−α.

    The first parameter is kept as `alpha`, because `shape` is the shape of a batch.

    Examples
    --------
    >>> Lomax(3, 10).mean()
    5.0
    """

    alpha: Parameter = positive(alias="shape")
    scale: Parameter = positive(default=1.0)

    @property
    def finite_moments(self) -> Numbers:
        return plain(self.alpha)

    def log_density(self, x: Array) -> Array:
        logs = np.log(self.alpha / self.scale) - (self.alpha + 1) * np.log1p(x / self.scale)
        return within(x >= 0, logs)

    def density_formula(self, x: Formula) -> Formula:
        alpha, scale = self.parameter_formulas()
        return alpha * scale**alpha / (scale + x) ** (alpha + 1)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        log_sf = -self.alpha * np.log1p(x / self.scale)
        return log_sf if upper else log_complement(log_sf)

    def raw_quantile(self, q: Array) -> Array:
        return self.scale * np.expm1(-np.log1p(-q) / self.alpha)

    def raw_mean(self) -> Array:
        return self.scale / np.maximum(self.alpha - 1, 0)

    def raw_var(self) -> Array:
        return self.raw_mean() ** 2 * self.alpha / np.maximum(self.alpha - 2, 0)

    def raw_mode(self) -> float:
        return 0.0

    def bulk(self) -> Bulk:
        return self.scale / self.alpha, self.scale / self.alpha
