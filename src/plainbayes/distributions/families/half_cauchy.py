import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import positive
from plainbayes.distributions.parametric.family import Positive
from plainbayes.distributions.parametric.notation import PI
from plainbayes.distributions.protocol import Bulk
from plainbayes.numerics import Array
from plainbayes.numerics.special import log1p_square, within


class HalfCauchy(Positive):
    """The size of a Cauchy(0, scale), without its sign: a prior for a spread that may be huge.

    Examples
    --------
    >>> HalfCauchy(5).cdf(5)
    0.5
    """

    scale: Parameter = positive(default=1.0)
    finite_moments = 1.0

    def log_density(self, x: Array) -> Array:
        return within(x >= 0, -log1p_square(x / self.scale) - np.log(np.pi / 2 * self.scale))

    def density_formula(self, x: Formula) -> Formula:
        (scale,) = self.parameter_formulas()
        return 2 / (PI * scale * (1 + (x / scale) ** 2))

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return (np.arctan2(self.scale, x) if upper else np.arctan2(x, self.scale)) / (np.pi / 2)

    def raw_quantile(self, q: Array) -> Array:
        return self.scale * np.sin(np.pi / 2 * q) / np.sin(np.pi / 2 * (1 - q))

    def raw_mean(self) -> float:
        return np.inf

    def raw_var(self) -> float:
        return np.inf

    def raw_mode(self) -> float:
        return 0.0

    def bulk(self) -> Bulk:
        return self.scale, self.scale
