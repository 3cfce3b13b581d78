import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.families.geometric import Geometric
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import positive
from plainbayes.distributions.parametric.family import Discrete
from plainbayes.distributions.protocol import Bulk
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import log_complement
from plainbayes.numerics.special import log_rising_ratio, within
from plainbayes.numerics.tolerances import TINY


class BetaGeometric(Discrete):
    """The trials up to and including the first success, when they share a Beta(α, β) chance.

    P(k) = B(α + 1, β + k − 1) / B(α, β), for k ≥ 1.

    Examples
    --------
    >>> BetaGeometric(3, 4).mean()
    3.0
    """

    alpha: Parameter = positive()
    beta: Parameter = positive()

    @property
    def finite_moments(self) -> Numbers:
        return plain(self.alpha)

    def _support(self) -> Interval:
        return 1, np.inf

    def _log_failures(self, count: Array) -> Array:
        """The log chance that so many trials all fail. It is symmetric in the count and α."""
        fewer, more = np.minimum(self.alpha, count), np.maximum(self.alpha, count)
        return -log_rising_ratio(self.beta, more, fewer)

    def log_density(self, x: Array) -> Array:
        hazard = self.alpha / (self.alpha + self.beta + (x - 1))
        return within((x >= 1) & (x < np.inf), self._log_failures(x - 1) + np.log(hazard))

    def density_formula(self, x: Formula) -> Formula:
        alpha, beta = self.parameter_formulas()
        return call("B", alpha + 1, beta + x - 1) / call("B", alpha, beta)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        log_sf = self._log_failures(x)
        return log_sf if upper else log_complement(log_sf)

    def raw_mean(self) -> Array:
        return 1 + self.beta / np.maximum(self.alpha - 1, 0)

    def raw_var(self) -> Array:
        failures = self.beta / np.maximum(self.alpha - 1, 0)
        return failures * (1 + failures) * self.alpha / np.maximum(self.alpha - 2, 0)

    def raw_mode(self) -> int:
        return 1

    def bulk(self) -> Bulk:
        return 1 + self.beta / self.alpha, 1 + self.beta / self.alpha

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        chances = np.maximum(rng.beta(self.alpha, self.beta, shape), TINY)
        return Geometric.unchecked(chances).raw_sample(shape, rng)
