"""What time series share: each value is Normal about a weighted sum of those just before it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.families.normal import Normal
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import Argument, Constraint, positive
from plainbayes.distributions.parametric.plated import Series
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.labels import Label
from plainbayes.numerics import Array


class Autoregressive(Series):
    """x[t] ~ Normal(Σ weights[j] · x[t − 1 − j], scale), after as many values from `start`."""

    scale: Parameter
    start: Distribution
    weights: list[Parameter]

    def __init__(self, steps: int | Collection[Label], scale: Argument) -> None:
        super().__init__(steps)
        self.scale = self._single(positive(), scale, "scale")

    @property
    def may_be_barren(self) -> bool:  # type: ignore[override]
        """Questions on several steps are answered best by a Gaussian block."""
        return not self.is_proper

    def _single(self, constraint: Constraint, value: Argument, name: str) -> Parameter:
        name = f"{type(self).__name__}'s {name}"
        if (accepted := constraint.accept(value, name)).shape:
            raise PlainBayesError(
                f"{name} must be one number, but its shape is {accepted.shape}. For several "
                "series, use .each(n)."
            )
        return accepted

    def factors(self, at: Callable[[Array], Any]) -> list[tuple[Distribution, Any]]:
        """Distributions of single numbers, and their values, given how to pick some steps."""
        first, later = np.split(np.arange(self.event_shape[0]), [len(self.weights)])
        if not len(later):
            return [(self.start, at(first))]
        expected = sum(weight * at(later - lag) for lag, weight in enumerate(self.weights, 1))
        return [(self.start, at(first)), (Normal.unchecked(expected, self.scale), at(later))]

    def log_density(self, x: Array) -> Array:
        factors = self._by_member().factors(lambda steps: x[..., steps])
        return np.fmax(sum(each.log_density(values).sum(-1) for each, values in factors), -np.inf)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        draws = self.scale * rng.standard_normal(self.event_shape + shape)
        lags = len(self.weights)
        draws[:lags] = self.start.raw_sample((lags, *shape), rng)
        for step in range(lags, len(draws)):
            for lag, weight in enumerate(self.weights, 1):
                draws[step] += weight * draws[step - lag]
        return np.moveaxis(draws, 0, -1)
