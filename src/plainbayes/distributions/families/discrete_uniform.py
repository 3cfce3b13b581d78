import numpy as np

from plainbayes.display.formulas import Formula, as_formula
from plainbayes.distributions.arguments import as_whole
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.truncated import narrowed
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import integer
from plainbayes.distributions.parametric.family import Discrete
from plainbayes.expressions import has_unknowns
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import Mask, is_resolved


class DiscreteUniform(Discrete):
    """Every whole number from `lower` to `upper`, both included, is equally likely.

    Examples
    --------
    >>> DiscreteUniform(1, 6).mean()
    3.5
    """

    lower: Parameter = integer()
    upper: Parameter = integer()
    _relation = "lower must be at most upper, and past 2^53 floats must still tell the ends apart"

    def _related(self) -> Mask:
        return (self.lower <= self.upper) & is_resolved(self.lower, self.upper)

    def _support(self) -> Interval:
        return self.lower, self.upper

    def parameter_floor(self, x: Array) -> dict[str, Numbers]:
        return {"upper": np.max(x)}

    @property
    def _count(self) -> Array:
        return self.upper - self.lower + 1

    def log_density(self, x: Array) -> Array:
        return np.where((x >= self.lower) & (x <= self.upper), -np.log(self._count), -np.inf)

    def density_formula(self, x: Formula) -> Formula:
        offset = 1 - self.lower
        return 1 / (as_formula(self.upper) + offset)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return (self.upper - x if upper else x - self.lower + 1) / self._count

    def raw_quantile(self, q: Array) -> Array:
        # A level within rounding of a step is on that step.
        rank = np.round(q * self._count)
        rank = np.maximum(rank + (rank / self._count < q * (1 - 4e-16)), 1)
        return as_whole(self.lower + rank - 1)

    def raw_mean(self) -> Array:
        return (self.lower + self.upper) / 2

    def raw_var(self) -> Array:
        return (self._count**2 - 1) / 12

    def raw_std(self) -> Array:
        return np.sqrt((self._count - 1) / 12) * np.sqrt(self._count + 1)

    def raw_mode(self) -> Array:
        return self.lower

    def raw_truncate(self, lower: Parameter, upper: Parameter) -> Distribution:
        if self.has_unknowns or has_unknowns([lower, upper]):
            return super().raw_truncate(lower, upper)
        return DiscreteUniform(*narrowed(self, lower, upper))
