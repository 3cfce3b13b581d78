import numpy as np
from scipy.special import erf, erfc, erfinv, log_ndtr

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import positive
from plainbayes.distributions.parametric.family import Positive
from plainbayes.distributions.parametric.notation import PI, root
from plainbayes.numerics import Array
from plainbayes.numerics.incomplete_functions import FAR
from plainbayes.numerics.special import repair, within


class HalfNormal(Positive):
    """The size of a Normal(0, scale), without its sign: a usual prior for a spread.

    Examples
    --------
    >>> round(HalfNormal(1).median(), 4)
    0.6745
    """

    scale: Parameter = positive(default=1.0)

    def log_density(self, x: Array) -> Array:
        z = x / self.scale
        return within(x >= 0, -0.5 * z * z - np.log(self.scale * np.sqrt(np.pi / 2)))

    def density_formula(self, x: Formula) -> Formula:
        (scale,) = self.parameter_formulas()
        return root(2 / PI) * call("exp", -((x / scale) ** 2 / 2)) / scale

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return (erfc if upper else erf)(x / (self.scale * np.sqrt(2)))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        logs = super().raw_log_tail(x, upper)
        return repair(
            logs, upper & (logs < FAR), lambda z: np.log(2) + log_ndtr(-z), x / self.scale
        )

    def raw_quantile(self, q: Array) -> Array:
        return self.scale * np.sqrt(2) * erfinv(q)

    def raw_mean(self) -> Array:
        return self.scale * np.sqrt(2 / np.pi)

    def raw_var(self) -> Array:
        return self.scale**2 * (1 - 2 / np.pi)

    def raw_mode(self) -> float:
        return 0.0
