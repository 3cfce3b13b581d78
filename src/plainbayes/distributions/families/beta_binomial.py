import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.families.binomial import Binomial
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import count, positive
from plainbayes.distributions.parametric.notation import choose
from plainbayes.distributions.parametric.summed import Summed
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.log_arrays import Logged, shortfall
from plainbayes.numerics.special import (
    LARGE,
    log_beta,
    log_beta_density,
    log_binomial,
    log_choose,
    log_rising,
    repair,
    within,
)


class BetaBinomial(Summed):
    """The successes in n trials that share a Beta(α, β) chance.

    P(k) = C(n, k) · B(α + k, β + n − k) / B(α, β).

    Examples
    --------
    >>> BetaBinomial(10, 2, 3).mean()
    4.0
    """

    n: Parameter = count()
    alpha: Parameter = positive()
    beta: Parameter = positive()

    def _support(self) -> Interval:
        return 0, self.n

    def parameter_floor(self, x: Array) -> dict[str, Numbers]:
        return {"n": np.max(x)}

    def log_density(self, x: Array) -> Array:
        n, a, b, rest = self.n, self.alpha, self.beta, self.n - x
        logs = log_rising(a, x) + log_rising(b, rest) - log_rising(a + b, n) + log_choose(n, x)
        logs = repair(logs, n > LARGE, _of_many_trials, n, x, a, b)
        if isinstance(a, Logged) or isinstance(b, Logged):
            logs = logs + (x > 0) * shortfall(a) + (rest > 0) * shortfall(b)
        return within((x >= 0) & (rest >= 0), logs)

    def density_formula(self, x: Formula) -> Formula:
        n, alpha, beta = self.parameter_formulas()
        return choose(n, x) * call("B", alpha + x, beta + n - x) / call("B", alpha, beta)

    def raw_mean(self) -> Array:
        return self.n * self.alpha / (self.alpha + self.beta)

    def raw_var(self) -> Array:
        strength = self.alpha + self.beta
        return self.raw_mean() * (self.beta / strength) * (strength + self.n) / (strength + 1)

    def raw_std(self) -> Array:
        strength = self.alpha + self.beta
        inflation = (strength + self.n) / (strength + 1)
        return np.sqrt(self.raw_mean() * (self.beta / strength)) * np.sqrt(inflation)

    def raw_mode(self) -> Array:
        a, b = self.alpha, self.beta
        peak = np.clip(np.ceil((self.n + 1) * (a - 1) / (a + b - 2)) - 1, 0, self.n)
        return np.where((a > 1) & (b > 1), peak, self.n * (a > b))

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return Binomial.unchecked(self.n, rng.beta(self.alpha, self.beta, shape)).raw_sample(
            shape, rng
        )


def _of_many_trials(n: Array, k: Array, a: Array, b: Array) -> Array:
    """The log probability where the rising products are so long that their logs cancel."""
    rest = n - k
    logs = log_choose(n, k) + log_beta(a + k, b + rest) - log_beta(a, b)
    return repair(logs, (a + k > LARGE) & (b + rest > LARGE), _by_bayes_rule, k, rest, a, b)


def _by_bayes_rule(k: Array, rest: Array, a: Array, b: Array) -> Array:
    """Likelihood · prior / posterior, at the posterior's mean, where no term is large."""
    flip = a + k > b + rest
    k, rest, a, b = (np.where(flip, v, u) for u, v in ((k, rest), (rest, k), (a, b), (b, a)))
    p = (a + k) / (a + k + b + rest)
    return (
        log_binomial(k, rest, p) + log_beta_density(a, b, p) - log_beta_density(a + k, b + rest, p)
    )
