from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions import searches
from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.families.improper import ImproperBeta, is_limit
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import Argument, Constraint, accepted, positive
from plainbayes.distributions.parametric.family import Continuous, Pearson
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.incomplete_functions import HUGE_SHAPE, beta_tail, log_beta_tail
from plainbayes.numerics.special import log_beta_density, within

_INSIDE = Constraint("above 0 and below 1", lambda x: (x > 0) & (x < 1))


class Beta(Continuous, Pearson):
    """A rate between 0 and 1, with density ∝ x^(α−1) · (1−x)^(β−1).

    Or give `mean=` and `strength=`, which is α + β. With a parameter of 0 it is improper, and
    serves only as a prior.

    Examples
    --------
    >>> Beta(2, 6).mean()
    0.25
    """

    alpha: Parameter = positive()
    beta: Parameter = positive()

    def __new__(
        cls,
        alpha: Argument | None = None,
        beta: Argument | None = None,
        *unnamed: Argument,
        **named: Argument | None,
    ) -> Any:
        is_improper = not (unnamed or named) and is_limit(alpha, beta)
        return ImproperBeta(alpha, beta) if is_improper else object.__new__(cls)  # type: ignore[arg-type]

    def __init__(
        self,
        alpha: Argument | None = None,
        beta: Argument | None = None,
        *unnamed: Argument,
        mean: Argument | None = None,
        strength: Argument | None = None,
    ) -> None:
        if mean is not None and strength is not None and alpha is None and beta is None:
            share, total = accepted("Beta", mean=(_INSIDE, mean), strength=(positive(), strength))
            alpha, beta, mean, strength = share * total, (1 - share) * total, None, None
        if alpha is None or beta is None or unnamed or mean is not None or strength is not None:
            raise PlainBayesError("The call must be Beta(alpha, beta) or Beta(mean=, strength=).")
        super().__init__(alpha, beta)

    def support(self) -> Interval:
        return 0.0, 1.0

    def log_density(self, x: Array) -> Array:
        return within((x >= 0) & (x <= 1), log_beta_density(self.alpha, self.beta, x))

    def density_formula(self, x: Formula) -> Formula:
        alpha, beta = self.parameter_formulas()
        return x ** (alpha - 1) * (1 - x) ** (beta - 1) / call("B", alpha, beta)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return beta_tail(self.alpha, self.beta, x, upper)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return log_beta_tail(self.alpha, self.beta, x, upper)

    def raw_quantile(self, q: Array) -> Array:
        a, b = self.alpha, self.beta
        if not everywhere(np.minimum(a, b) < HUGE_SHAPE):
            return super().raw_quantile(q)
        guess = betaincinv(a, b, q)
        return searches.checked_quantile(self, q, guess, betainc(a, b, guess))

    def raw_mean(self) -> Array:
        return self.alpha / (self.alpha + self.beta)

    def raw_var(self) -> Array:
        total = self.alpha + self.beta
        return (self.alpha / total) * (self.beta / total) / (total + 1)

    def raw_std(self) -> Array:
        total = self.alpha + self.beta
        return np.sqrt(self.alpha / total) * np.sqrt(self.beta / total) / np.sqrt(total + 1)

    def raw_mode(self) -> Array:
        a, b = self.alpha, self.beta
        edge = np.where((a == 1) & (b == 1), 0.5, a > b)
        return np.where((a > 1) & (b > 1), (a - 1) / (a + b - 2), edge)

    def stein_kernel(self, x: Array) -> tuple[Numbers, Numbers]:
        return x * (1 - x) / (self.alpha + self.beta), -1 / (self.alpha + self.beta)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.beta(self.alpha, self.beta, shape)
