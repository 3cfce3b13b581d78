"""The posterior of a vector whose prior is multivariate, such as shares or a vector of counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions import Distribution
from plainbayes.distributions.core import forwarded
from plainbayes.errors import ImpossibleDataError, PlainBayesError
from plainbayes.expressions import Variable
from plainbayes.inference.answers.draws import draw
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from collections.abc import Callable

    from plainbayes.inference.posterior import Posterior


def _by_component(question: str) -> Any:
    return lambda self, *args, **options: getattr(self.components, question)(*args, **options)


class WholeVector(Distribution):
    """Densities and draws are those of the whole vector; moments and quantiles are by component."""

    has_unknowns, shape = False, ()

    def __init__(
        self, components: Any, variable: Variable, find_posterior: Callable[[], Posterior]
    ) -> None:
        self.components, self._variable, self._find_posterior = components, variable, find_posterior
        self.event_shape, self.is_discrete = components.shape, components.is_discrete

    def __reduce__(self) -> Any:
        # The posterior stays behind, as it does for any marginal.
        return (tuple.__getitem__, ((self.components,), 0))

    @property
    def error(self) -> float:
        return self.components.error

    @property
    def finite_moments(self) -> Any:
        return self.components.finite_moments

    def formula(self) -> Formula:
        return self.components.formula()

    def log_density(self, x: Array) -> Array:
        """The density at x is the factor by which seeing x would change the evidence."""
        if np.shape(x)[-1:] != self.event_shape:
            raise PlainBayesError(
                f"A value of {self._variable} is a list of {len(self)} numbers. "
                "For one component, pick it first, as in d[0]."
            )
        before = self._find_posterior()

        def at(value: Array) -> float:
            try:
                after = before.given(**{self._variable.name: value})
            except ImpossibleDataError:
                return -np.inf
            return after.solution.log_total - before.solution.log_total

        return np.apply_along_axis(at, -1, x)

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        count = int(np.prod(shape))
        (draws,) = draw(self._find_posterior().solution, [self._variable], count, rng)
        return draws.T.reshape(shape + self.event_shape).astype(int if self.is_discrete else float)

    @property
    def quantile_error(self) -> float:
        return self.components.quantile_error

    def _mode(self) -> Any:
        raise PlainBayesError(
            f"{self._variable} has no closed form, and the modes of its components need not fit "
            "together. Ask for post.mode(), or for one component's, as in d[0].mode()."
        )

    _logpmf = log_density
    __getitem__, __len__, support = forwarded("components", "__getitem__", "__len__", "support")
    _mean, _var, _bulk = forwarded("components", "_mean", "_var", "_bulk")
    quantile, median, interval, hdi = map(_by_component, ("quantile", "median", "interval", "hdi"))
    cdf, sf, logcdf, logsf, plot = map(_by_component, ("cdf", "sf", "logcdf", "logsf", "plot"))
