from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.parametric.constraints import (
    Parameter,
    positive,
    positive_probability,
)
from plainbayes.distributions.parametric.family import Discrete
from plainbayes.distributions.parametric.notation import choose
from plainbayes.numerics import Array
from plainbayes.numerics.special import log_binomial, within
from plainbayes.numerics.tails import beta_tail, log_beta_tail


class NegativeBinomial(Discrete):
    """The failures before the n-th success: P(k) = C(k+n−1, k) · p^n · (1−p)^k.

    `n` need not be whole.

    Examples
    --------
    >>> NegativeBinomial(3, 0.25).mean()
    9.0
    """

    n: Parameter = positive()
    p: Parameter = positive_probability()

    def log_density(self, x: Array) -> Array:
        logs = log_binomial(self.n, x, self.p) - np.log1p(x / self.n)
        return within((x >= 0) & (x < np.inf), logs)

    def density_formula(self, x: Formula) -> Formula:
        n, p = self._formulas()
        return choose(x + n - 1, x) * p**n * (1 - p) ** x

    def _tail(self, x: Array, upper: bool) -> Array:
        return beta_tail(self.n, x + 1, self.p, upper)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        return log_beta_tail(self.n, x + 1, self.p, upper)

    def _mean(self) -> Array:
        return self.n * (1 - self.p) / self.p

    def _var(self) -> Array:
        return self._mean() / self.p

    def _stein_kernel(self, x: Array) -> tuple[Any, Any]:
        return x / self.p, 0.0

    def _mode(self) -> Array:
        return np.maximum(np.ceil((self.n - 1) * (1 - self.p) / self.p) - 1, 0)

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
        if np.max(self._mean() + 20 * self._std(), initial=0) > 1e14:
            return super()._sample(shape, rng)
        return rng.negative_binomial(self.n, self.p, shape)
