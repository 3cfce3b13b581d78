import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.core import Parameter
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
        (scale,) = self._formulas()
        return 2 / (PI * scale * (1 + (x / scale) ** 2))

    def _tail(self, x: Array, upper: bool) -> Array:
        return (np.arctan2(self.scale, x) if upper else np.arctan2(x, self.scale)) / (np.pi / 2)

    def _quantile(self, q: Array) -> Array:
        return self.scale * np.sin(np.pi / 2 * q) / np.sin(np.pi / 2 * (1 - q))

    def _mean(self) -> float:
        return np.inf

    def _var(self) -> float:
        return np.inf

    def _mode(self) -> float:
        return 0.0

    def _bulk(self) -> Bulk:
        return self.scale, self.scale
