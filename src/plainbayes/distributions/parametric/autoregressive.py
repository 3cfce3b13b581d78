"""What time series share: each value is Normal about a weighted sum of those just before it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula, as_formula
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.families.normal import Normal
from plainbayes.distributions.parameterised import Parameter, ParameterMap
from plainbayes.distributions.parametric.constraints import Argument, Constraint, positive
from plainbayes.distributions.parametric.multivariate import Vectors
from plainbayes.distributions.symbolic import members_named
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.indexing import positions_of
from plainbayes.expressions.labels import Label
from plainbayes.numerics import Array


class Autoregressive(Distribution):
    """x[t] ~ Normal(Σ weights[j] · x[t − 1 − j], scale), after as many values from `start`."""

    scale: Parameter
    start: Distribution
    weights: list[Parameter]
    # What the steps are called, if they were not only counted.
    steps: tuple[Label, ...] | None

    _allows_gaps = False
    checked_points = Vectors.checked_points

    def __init__(self, steps: int | Collection[Label], scale: Argument) -> None:
        size, self.steps = members_named(steps, type(self).__name__)
        if self.steps and len(self.steps) < len(steps) and not _are_sorted(self.steps):  # type: ignore[arg-type]
            raise PlainBayesError(
                f"The labels of {type(self).__name__} repeat, and first appear as "
                f"{as_formula(self.steps)}. List each step once, in the order of time."
            )
        self.event_shape, self.scale = (size,), self._single(positive(), scale, "scale")

    def _single(self, constraint: Constraint, value: Argument, name: str) -> Parameter:
        name = f"{type(self).__name__}'s {name}"
        if (accepted := constraint.accept(value, name)).shape:
            raise PlainBayesError(
                f"{name} must be one number, but its shape is {accepted.shape}. For several "
                "series, use .each(n)."
            )
        return accepted

    def _with(self, **parameters: object) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(parameters, steps=self.steps, event_shape=self.event_shape)
        return copy

    def map_parameters(self, fn: ParameterMap) -> Self:
        raise NotImplementedError

    def _by_step(self) -> Self:
        """The same, with parameters that broadcast along the steps."""
        return (
            self if self.has_unknowns else self.map_parameters(lambda x, _: np.expand_dims(x, -1))
        )

    def factors(self, at: Callable[[Array], Any]) -> list[tuple[Distribution, Any]]:
        """Distributions of single numbers, and their values, given how to pick some steps."""
        first, later = np.split(np.arange(self.event_shape[0]), [len(self.weights)])
        if not len(later):
            return [(self.start, at(first))]
        expected = sum(weight * at(later - lag) for lag, weight in enumerate(self.weights, 1))
        return [(self.start, at(first)), (Normal.unchecked(expected, self.scale), at(later))]

    def log_density(self, x: Array) -> Array:
        factors = self._by_step().factors(lambda steps: x[..., steps])
        return np.fmax(sum(each.log_density(values).sum(-1) for each, values in factors), -np.inf)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        draws = self.scale * rng.standard_normal(self.event_shape + shape)
        lags = len(self.weights)
        draws[:lags] = self.start.raw_sample((lags, *shape), rng)
        for step in range(lags, len(draws)):
            for lag, weight in enumerate(self.weights, 1):
                draws[step] += weight * draws[step - lag]
        return np.moveaxis(draws, 0, -1)

    def marginals(self) -> Distribution:
        """The distributions of the values, as a batch."""
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        if self.shape or self.origin:
            return super().__getitem__(index)
        if not isinstance(index, slice | tuple):
            index = positions_of(index, self.steps, len(self), repr(self))[()]
        return self.marginals()[index]

    def __iter__(self) -> Any:
        return super().__iter__() if self.shape or self.origin else iter(self.marginals())

    def __len__(self) -> int:
        return (self.shape + self.event_shape)[0]

    def _steps_formula(self) -> Formula:
        return as_formula(self.steps or self.event_shape[0])


def _are_sorted(labels: tuple[Any, ...]) -> bool:
    try:
        return list(labels) == sorted(labels)
    except TypeError:
        return False
