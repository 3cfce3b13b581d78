import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.arguments import as_whole
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import count, probability
from plainbayes.distributions.parametric.family import Discrete, Pearson
from plainbayes.distributions.parametric.notation import choose
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.incomplete_functions import beta_tail, log_beta_tail
from plainbayes.numerics.special import log_binomial, within


class Binomial(Discrete, Pearson):
    """The successes in n independent trials, with P(k) = C(n, k) · p^k · (1−p)^(n−k).

    Examples
    --------
    >>> round(Binomial(4, 0.5).pmf(2), 6)
    0.375
    """

    n: Parameter = count()
    p: Parameter = probability()

    def _support(self) -> Interval:
        return 0, self.n

    def parameter_floor(self, x: Array) -> dict[str, Numbers]:
        return {"n": np.max(x)}

    def log_density(self, x: Array) -> Array:
        return within((x >= 0) & (x <= self.n), log_binomial(x, self.n - x, self.p))

    def density_formula(self, x: Formula) -> Formula:
        n, p = self.parameter_formulas()
        return choose(n, x) * p**x * (1 - p) ** (n - x)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return beta_tail(x + 1, self.n - x, self.p, not upper)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return log_beta_tail(x + 1, self.n - x, self.p, not upper)

    def raw_mean(self) -> Array:
        return self.n * self.p

    def raw_var(self) -> Array:
        return self.n * self.p * (1 - self.p)

    def stein_kernel(self, x: Array) -> tuple[Numbers, Numbers]:
        return x * (1 - self.p), 0.0

    def raw_mode(self) -> Array:
        return np.maximum(np.ceil((self.n + 1) * self.p) - 1, 0)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if np.max(self.n, initial=0) > 1e15:
            return super().raw_sample(shape, rng)
        return rng.binomial(as_whole(self.n), self.p, shape)
