import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions import searches
from plainbayes.distributions.arguments import as_whole
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import positive_probability
from plainbayes.distributions.parametric.family import Discrete, Pearson
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.log_arrays import log_complement_of, log_of, shortfall
from plainbayes.numerics.logsums import log_complement
from plainbayes.numerics.special import times_log_complement, within


class Geometric(Discrete, Pearson):
    """The trials up to and including the first success: P(k) = (1−p)^(k−1) · p, for k ≥ 1.

    Examples
    --------
    >>> Geometric(0.25).mean()
    4.0
    """

    p: Parameter = positive_probability()

    def _support(self) -> Interval:
        return 1, np.inf

    def log_density(self, x: Array) -> Array:
        return within(x >= 1, times_log_complement(x - 1, self.p) + log_of(self.p))

    def density_formula(self, x: Formula) -> Formula:
        (p,) = self.parameter_formulas()
        return (1 - p) ** (x - 1) * p

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        log_sf = x * log_complement_of(self.p)
        return log_sf if upper else log_complement(log_sf) + shortfall(self.p)

    def raw_quantile(self, q: Array) -> Array:
        return searches.quantile(self, q, guess=np.log1p(-q) / np.log1p(-self.p))

    def raw_mean(self) -> Array:
        return 1 / self.p

    def raw_var(self) -> Array:
        return (1 - self.p) / self.p**2

    def raw_std(self) -> Array:
        return np.sqrt(1 - self.p) / self.p

    def stein_kernel(self, x: Array) -> tuple[Numbers, Numbers]:
        return (x - 1) / self.p, 0.0

    def raw_mode(self) -> int:
        return 1

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        # NumPy's own generator stops at the largest int64.
        return as_whole(np.floor(rng.standard_exponential(shape) / -np.log1p(-self.p)) + 1)
