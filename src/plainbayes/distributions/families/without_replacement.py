import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.arguments import whole_edge
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import count
from plainbayes.distributions.parametric.multivariate import AnyLength
from plainbayes.distributions.parametric.notation import factorial
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import log_rising


class WithoutReplacement(AnyLength):
    """Distinct serial numbers from 1 to `population`, in the order seen.

    Any m of them have probability 1 / (N · (N−1) ⋯ (N−m+1)).

    Examples
    --------
    >>> round(WithoutReplacement(5).pmf([2, 4]), 6)
    0.05
    """

    population: Parameter = count(1)

    def support(self) -> Interval:
        return 1, whole_edge(self.population)

    def parameter_floor(self, x: Array) -> dict[str, Numbers]:
        return {"population": np.max(x, initial=1)}

    def log_density(self, x: Array) -> Array:
        seen = x.shape[-1]
        increasing = (np.diff(np.sort(x), prepend=0) >= 1).all(-1)
        possible = increasing & (x.max(-1, initial=1) <= self.population)
        return np.where(possible, -log_rising(self.population - seen + 1, seen), -np.inf)

    def density_formula(self, x: Formula) -> Formula:
        (population,) = self.parameter_formulas()
        return factorial(population - call("len", x)) / factorial(population)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if self.shape or len(shape) != 1 or shape[0] > self.population or self.population >= 2**63:
            raise PlainBayesError(
                f"{self!r}.sample(m) draws m distinct numbers from one population, so m must be a "
                "single number that is at most the population."
            )
        return rng.choice(int(self.population), shape[0], replace=False) + 1
