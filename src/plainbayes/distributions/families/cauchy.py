import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import positive, real
from plainbayes.distributions.parametric.family import Continuous
from plainbayes.distributions.parametric.notation import PI
from plainbayes.distributions.protocol import Bulk
from plainbayes.numerics import Array
from plainbayes.numerics.special import log1p_square


class Cauchy(Continuous):
    """Symmetric, with tails so heavy that it has no mean: density ∝ 1 / (1 + ((x − loc) / scale)²).

    Examples
    --------
    >>> Cauchy(0, 1).cdf(1)
    0.75
    """

    loc: Parameter = real(default=0.0)
    scale: Parameter = positive(default=1.0)
    finite_moments = 1.0

    def log_density(self, x: Array) -> Array:
        return -log1p_square((x - self.loc) / self.scale) - np.log(np.pi * self.scale)

    def density_formula(self, x: Formula) -> Formula:
        loc, scale = self.parameter_formulas()
        return 1 / (PI * scale * (1 + ((x - loc) / scale) ** 2))

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return np.arctan2(self.scale, x - self.loc if upper else self.loc - x) / np.pi

    def raw_quantile(self, q: Array) -> Array:
        # The ratio of sines is a tangent that is exact at the median and in both tails.
        return self.loc + self.scale * np.sin(np.pi * (q - 0.5)) / np.sin(
            np.pi * np.minimum(q, 1 - q)
        )

    def raw_mean(self) -> float:
        return np.nan

    def raw_var(self) -> float:
        return np.nan

    def raw_mode(self) -> Array:
        return self.loc

    def bulk(self) -> Bulk:
        return self.loc, self.scale
