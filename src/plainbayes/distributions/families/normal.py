import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import positive, real
from plainbayes.distributions.parametric.family import Continuous, Pearson
from plainbayes.distributions.parametric.notation import PI, root
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import LOG_2PI


class Normal(Continuous, Pearson):
    """The bell curve with mean `loc` and standard deviation `scale`.

    Examples
    --------
    >>> round(Normal(100, 15).sf(130), 4)
    0.0228
    """

    loc: Parameter = real(default=0.0)
    scale: Parameter = positive(default=1.0)

    def log_density(self, x: Array) -> Array:
        z = (x - self.loc) / self.scale
        return -0.5 * z * z - (np.log(self.scale) + LOG_2PI / 2)

    def density_formula(self, x: Formula) -> Formula:
        loc, scale = self.parameter_formulas()
        return call("exp", -(((x - loc) / scale) ** 2 / 2)) / (scale * root(2 * PI))

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return ndtr((self.loc - x if upper else x - self.loc) / self.scale)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return log_ndtr((self.loc - x if upper else x - self.loc) / self.scale)

    def raw_quantile(self, q: Array) -> Array:
        return self.loc + self.scale * ndtri(q)

    def raw_mean(self) -> Array:
        return self.loc

    def raw_var(self) -> Array:
        return self.scale**2

    def raw_std(self) -> Array:
        return self.scale

    def raw_mode(self) -> Array:
        return self.loc

    def stein_kernel(self, x: Array) -> tuple[Numbers, Numbers]:
        return self.scale**2, 0.0

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.normal(self.loc, self.scale, shape)
