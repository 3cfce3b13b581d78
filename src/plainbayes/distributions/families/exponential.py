import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import Argument, positive, rate_or_scale
from plainbayes.distributions.parametric.family import Pearson, Positive
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import log_complement
from plainbayes.numerics.special import within


class Exponential(Positive, Pearson):
    """The wait for an event, with density rate · exp(−rate · x).

    Give `rate=` or its inverse, `scale=`, by name.

    Examples
    --------
    >>> Exponential(rate=4).mean()
    0.25
    """

    rate: Parameter = positive()
    _named = ("rate",)

    def __init__(
        self, *unnamed: Argument, rate: Argument | None = None, scale: Argument | None = None
    ) -> None:
        super().__init__(rate_or_scale("Exponential", unnamed, rate, scale))

    @property
    def scale(self) -> Parameter:
        return 1 / self.rate

    def log_density(self, x: Array) -> Array:
        return within(x >= 0, np.log(self.rate) - self.rate * x)

    def density_formula(self, x: Formula) -> Formula:
        (rate,) = self.parameter_formulas()
        return rate * call("exp", -(rate * x))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return -self.rate * x if upper else log_complement(-self.rate * x)

    def raw_quantile(self, q: Array) -> Array:
        return -np.log1p(-q) / self.rate

    def raw_mean(self) -> Array:
        return 1 / self.rate

    def raw_var(self) -> Array:
        return 1 / self.rate**2

    def raw_std(self) -> Array:
        return 1 / self.rate

    def raw_mode(self) -> float:
        return 0.0

    def stein_kernel(self, x: Array) -> tuple[Numbers, Numbers]:
        return x / self.rate, 0.0
