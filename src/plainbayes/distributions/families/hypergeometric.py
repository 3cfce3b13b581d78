import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import count
from plainbayes.distributions.parametric.notation import choose
from plainbayes.distributions.parametric.summed import Summed
from plainbayes.expressions import has_unknowns
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import Mask, is_resolved, log_binomial, within


class Hypergeometric(Summed):
    """The marked items among `draws` taken without replacement from `population`.

    P(k) = C(marked, k) · C(population − marked, draws − k) / C(population, draws).

    Examples
    --------
    >>> Hypergeometric(50, 10, 5).mean()
    1.0
    """

    population: Parameter = count()
    marked: Parameter = count()
    draws: Parameter = count()
    _relation = (
        "marked and draws must each be at most the population, "
        "and past 2^53 floats must still tell them from it"
    )

    def _related(self) -> Mask:
        most = np.maximum(self.marked, self.draws)
        return (most <= self.population) & is_resolved(most, self.population)

    def _support(self) -> Interval:
        unmarked = self.population - self.marked
        return np.maximum(self.draws - unmarked, 0), np.minimum(self.marked, self.draws)

    def parameter_floor(self, x: Array) -> dict[str, Numbers]:
        marked, draws = (x if has_unknowns(n) else n for n in (self.marked, self.draws))
        return {"population": np.max(marked + draws - x), "marked": np.max(x), "draws": np.max(x)}

    def log_density(self, x: Array) -> Array:
        # The four cells of the table of marked or not against drawn or not.
        missed, others = self.marked - x, self.draws - x
        rest = self.population - self.marked - others
        # A ratio of binomials, in which p cancels. This p keeps every term small.
        p = self.draws / np.maximum(self.population, 1)
        logs = log_binomial(x, missed, p) + log_binomial(others, rest, p)
        logs = logs - log_binomial(self.draws, self.population - self.draws, p)
        return within((x >= 0) & (missed >= 0) & (others >= 0) & (rest >= 0), logs)

    def density_formula(self, x: Formula) -> Formula:
        population, marked, draws = self.parameter_formulas()
        return (
            choose(marked, x) * choose(population - marked, draws - x) / choose(population, draws)
        )

    def raw_mean(self) -> Array:
        return self.draws * self.marked / np.maximum(self.population, 1)

    def raw_var(self) -> Array:
        n = self.population
        return self.raw_mean() * (n - self.marked) * (n - self.draws) / np.maximum(n * (n - 1), 1)

    def raw_mode(self) -> Array:
        return np.ceil((self.draws + 1) * (self.marked + 1) / (self.population + 2)) - 1
