"""Mixtures that have both point masses and a density."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum


class WithAtoms(Distribution):
    """A mixture of which some parts are discrete. Its density is that of the other parts."""

    has_unknowns, shape, _has_atoms = False, (), True

    def __init__(self, parts: list[Distribution], weights: Array) -> None:
        self.parts, self.weights = parts, weights

    def _average(self, answer: Callable[[Distribution], Any]) -> Any:
        return sum(
            weight * answer(part) for weight, part in zip(self.weights, self.parts, strict=True)
        )

    def support(self) -> tuple[Any, Any]:
        lowers, uppers = zip(*[part.support() for part in self.parts], strict=True)
        return float(min(lowers)), float(max(uppers))

    def formula(self) -> Formula:
        return call("Mixture", self.parts, self.weights)

    def log_density(self, x: Any) -> Any:
        return np.log(
            self._average(lambda part: 0.0 if part.is_discrete else np.exp(part.log_density(x)))
        )

    def expect(self, fn: Callable[[Array], Any]) -> Any:
        return self._average(lambda part: part.expect(fn))

    def _tail(self, x: Array, upper: bool) -> Any:
        return self._average(lambda part: part._sf(x) if upper else part._cdf(x))

    def _mean(self) -> Any:
        return self._average(lambda part: part._mean())

    def _var(self) -> Any:
        return self._average(lambda part: part._var() + (part._mean() - self._mean()) ** 2)

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
        chosen = rng.choice(len(self.parts), shape, p=self.weights)
        return np.select(
            [chosen == i for i in range(len(self.parts))],
            [part._sample(shape, rng) for part in self.parts],
        )


def mixture_of(parts: list[Distribution], log_weights: list[float]) -> Distribution:
    """The mixture of single distributions, which may be of any kinds."""
    if len({part.is_discrete for part in parts}) == 1 and not any(
        part._has_atoms for part in parts
    ):
        return Mixture.from_logs(parts, log_weights)
    return WithAtoms(parts, np.exp(log_weights - log_sum(log_weights)))
