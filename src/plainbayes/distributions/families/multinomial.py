import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.accuracy import keeps_errors
from plainbayes.distributions.arguments import as_whole, whole_edge
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.families.binomial import Binomial
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import count, simplex
from plainbayes.distributions.parametric.multivariate import Multivariate
from plainbayes.distributions.parametric.notation import factorial, product
from plainbayes.errors import LimitError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.log_arrays import shortfall
from plainbayes.numerics.special import log_binomial, log_poisson, within


class Multinomial(Multivariate):
    """The counts of each kind in n trials: P(x) = n! · ∏ probs[i]^x[i] / x[i]!.

    A count of None or NaN is one that was not seen, and is summed out.

    Examples
    --------
    >>> Multinomial(10, [0.2, 0.5, 0.3])[1]
    Binomial(10, 0.5)
    """

    n: Parameter = count()
    probs: Parameter = simplex()
    is_discrete = True
    _allows_gaps = True

    def support(self) -> Interval:
        return 0, whole_edge(self.n)

    def parameter_floor(self, x: Array) -> dict[str, Numbers]:
        return {"n": np.nansum(x, axis=-1).max()}

    @keeps_errors
    def marginals(self) -> Binomial:
        return Binomial.unchecked(self.n[..., None] if self.n.shape else self.n, self.probs)

    def log_density(self, x: Array) -> Array:
        # How many trials fell in the cells that were seen, and then how they split among them.
        seen = ~np.isnan(x)
        counts, probs = np.where(seen, x, 0), self.probs * seen
        hits, chance = counts.sum(-1), probs.sum(-1)
        means = probs * np.where(chance > 0, hits / chance, 0)[..., None]
        split = log_poisson(counts, means).sum(-1) - log_poisson(hits, hits)
        # This is exactly 1 when every cell was seen.
        chance = chance / (chance + (self.probs * ~seen).sum(-1))
        logs = log_binomial(hits, self.n - hits, chance) + split
        logs = logs + (counts * shortfall(self.probs)).sum(-1)
        return within((counts >= 0).all(-1) & (hits <= self.n), logs)

    def density_formula(self, x: Formula) -> Formula:
        n, probs = self.parameter_formulas()
        return factorial(n) * product(probs**x / factorial(x))

    def raw_mode(self) -> Array:
        if self.shape:
            return self.map_members(Distribution.mode)
        # The mode is at least this, and each further trial goes where it gains most.
        counts = np.floor(self.n * self.probs)
        for _ in range(min(int(self.n - counts.sum()), len(counts))):
            counts[np.argmax(self.probs / (counts + 1))] += 1
        return as_whole(counts)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if np.max(self.n, initial=0) >= 2.0**63:
            raise LimitError("A Multinomial of over 9e18 trials cannot be drawn from.")
        return rng.multinomial(as_whole(self.n), self.probs, shape)
