from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import (
    Argument,
    Constraint,
    non_negative,
    positive,
    positive_probability,
)
from plainbayes.distributions.parametric.family import Discrete, Pearson
from plainbayes.distributions.parametric.notation import choose
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, as_expression
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.incomplete_functions import beta_tail, log_beta_tail
from plainbayes.numerics.special import log_binomial, log_binomial_by_odds, repair, within

# Up to this, a float's p holds thirteen digits of 1 − p, and a printed one three.
_LARGEST_CLEAR = 0.999


class NegativeBinomial(Discrete, Pearson):
    """The failures before the n-th success: P(k) = C(k+n−1, k) · p^n · (1−p)^k.

    `n` need not be whole. Or give `mean=` and `shape=`, for a count whose variance is
    mean + mean² / shape. Then n is the shape, and p is shape / (shape + mean).

    Examples
    --------
    >>> NegativeBinomial(3, 0.25).mean()
    9.0
    >>> NegativeBinomial(mean=9, shape=3).p.item()
    0.25
    """

    n: Parameter = positive()
    p: Parameter = positive_probability()

    def __new__(cls, *args: Argument, **kwargs: Argument) -> Any:
        return object.__new__(ByMean if kwargs.keys() & {"mean", "shape"} else cls)

    def with_successes(self, n: Parameter) -> NegativeBinomial:
        """The member with another n and the same p."""
        return NegativeBinomial(n, self.p)

    def log_density(self, x: Array) -> Array:
        logs = log_binomial(self.n, x, self.p) - np.log1p(x / self.n)
        return within((x >= 0) & (x < np.inf), logs)

    def density_formula(self, x: Formula) -> Formula:
        n, p = self.parameter_formulas()
        return choose(x + n - 1, x) * p**n * (1 - p) ** x

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return beta_tail(self.n, x + 1, self.p, upper)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return log_beta_tail(self.n, x + 1, self.p, upper)

    def raw_mean(self) -> Array:
        return self.n * (1 - self.p) / self.p

    def raw_var(self) -> Array:
        return self.raw_mean() / self.p

    def raw_std(self) -> Array:
        return np.sqrt(self.raw_mean()) / np.sqrt(self.p)

    def stein_kernel(self, x: Array) -> tuple[Numbers, Numbers]:
        return x / self.p, 0.0

    def raw_mode(self) -> Array:
        return np.maximum(np.ceil((self.n - 1) * (1 - self.p) / self.p) - 1, 0)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if np.max(self.raw_mean() + 20 * self.raw_std(), initial=0) > 1e14:
            return super().raw_sample(shape, rng)
        return self._draw(shape, rng)

    def _draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.negative_binomial(self.n, self.p, shape)


class ByMean(NegativeBinomial):
    """The form with a mean, which keeps the digits of 1 − p however close to a Poisson it is."""

    constraints: ClassVar[dict[str, Constraint]] = {}
    n: Parameter = positive(alias="shape")
    mu: Parameter = non_negative(alias="mean")

    def __init__(
        self,
        *unnamed: Argument,
        mean: Argument | None = None,
        shape: Argument | None = None,
        **others: Argument,
    ) -> None:
        if unnamed or others or mean is None or shape is None:
            raise PlainBayesError("NegativeBinomial takes either n and p, or mean= and shape=.")
        super().__init__(shape, mean)

    @cached_property
    def p(self) -> Parameter:  # type: ignore[override]
        return self.n / (self.n + self.mu)

    @property
    def alpha(self) -> Parameter:
        return self.n

    def with_successes(self, n: Parameter) -> NegativeBinomial:
        return ByMean(mean=self.mu * (n / self.n), shape=n)

    def formula(self) -> Formula:
        shape, mean = self.parameter_formulas()
        return call("NegativeBinomial", mean=mean, shape=shape)

    def density_formula(self, x: Formula) -> Formula:
        n, mean = self.parameter_formulas()
        return choose(x + n - 1, x) * (n / (n + mean)) ** n * (mean / (n + mean)) ** x

    def log_density(self, x: Array) -> Array:
        logs = log_binomial_by_odds(x, self.n, self.mu / self.n) - np.log1p(x / self.n)
        return within((x >= 0) & (x < np.inf), logs)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return self._from_nearer_end(beta_tail, x, upper)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return self._from_nearer_end(log_beta_tail, x, upper)

    def _from_nearer_end(self, tail: Callable[..., Array], x: Array, upper: bool) -> Array:
        """A tail of the Beta that gives this one's, at whichever of p and 1 − p is smaller."""
        n, is_high = self.n, self.p > 0.5
        mirrored = partial(tail, upper=not upper), x + 1, n, self.mu / (n + self.mu)
        if everywhere(is_high):
            return mirrored[0](*mirrored[1:])
        return repair(tail(n, x + 1, self.p, upper), is_high, *mirrored)

    def raw_mean(self) -> Array:
        return self.mu

    def raw_mode(self) -> Array:
        return np.maximum(np.ceil(self.mu - self.mu / self.n) - 1, 0)

    def _draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.poisson(rng.gamma(self.n, self.mu / self.n, shape))


# Messages and derivations name a family by its class, and to users the two forms are one.
ByMean.__name__ = NegativeBinomial.__name__


def gamma_poisson(
    shape: Numbers | Expression, rate: Numbers | Expression, exposure: Numbers | Expression
) -> NegativeBinomial:
    """The events in an exposure, at a Gamma(shape, rate) rate. Nothing is checked."""
    p = rate / (rate + exposure)
    if as_expression(p).range[1] <= _LARGEST_CLEAR:
        return NegativeBinomial.unchecked(shape, p)
    return ByMean.unchecked(shape, shape * exposure / rate)
