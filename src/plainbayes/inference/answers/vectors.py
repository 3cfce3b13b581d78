"""A vector from a posterior: the marginals of its members, and their joint distribution."""

from __future__ import annotations

from operator import attrgetter
from typing import Any, Protocol, Self

import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions import Distribution, MultivariateNormal
from plainbayes.distributions.accuracy import Errors, inherit, inherit_density
from plainbayes.distributions.arguments import Seed, Size
from plainbayes.distributions.parameterised import Origin, ParameterMap
from plainbayes.distributions.symbolic import concrete
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.order import Order
from plainbayes.inference.conditionals.closed_form import components
from plainbayes.numerics import Array


class JointOrigin(Origin, Protocol):
    """An origin that can answer for the whole vector."""

    @property
    def order(self) -> Order: ...

    @property
    def is_independent(self) -> bool: ...

    def draws(self, size: Size, rng: Seed) -> Array: ...

    def log_density(self, value: Array) -> float: ...

    @property
    def normal(self) -> MultivariateNormal | None: ...


class Vector(Distribution):
    """A batch whose draws, sums and contests are joint. Other questions are about each member.

    Attributes
    ----------
    marginals
        The members as a plain batch: independent, and indexed by position.
    """

    origin: JointOrigin
    is_exact = False

    def __init__(self, marginals: Distribution, origin: JointOrigin) -> None:
        self.marginals, self.origin = marginals.with_origin(None, origin.order), origin

    def __getattr__(self, name: str) -> Any:
        """What only the marginals' own class has, such as a Normal's `loc`."""
        if name.startswith("_") or name == "marginals":
            raise AttributeError(name)
        return getattr(self.marginals, name)

    def __len__(self) -> int:
        return len(self.marginals)

    def sample(self, size: Size = None, rng: Seed = None) -> Array:
        """Independent draws of the whole vector, along the first axes."""
        if self.origin.is_independent:
            return self.marginals.sample(size, rng)
        return self.origin.draws(size, rng)

    def map_parameters(self, fn: ParameterMap) -> Any:
        mapped = inherit_density(self.marginals.map_parameters(fn), self.marginals)
        return mapped if self.origin.is_independent else self.origin.detached(mapped)

    def adopt_errors(self, errors: Errors) -> Self:
        self.marginals = inherit(self.marginals, errors)
        return self


# All else that a distribution has, hooks included, is left to the marginals.
_OF_THE_WHOLE = {*vars(Vector), "origin", "shallow_copy", "inherited_errors", "each", "sum"}
_OF_THE_WHOLE |= {"map", "sum_of", "max_of", "min_of", "truncate"}
for _name in dir(Distribution):
    if not _name.startswith("__") and _name not in _OF_THE_WHOLE:
        setattr(Vector, _name, property(attrgetter(f"marginals.{_name}")))


class MultivariateVector(Vector):
    """One draw of a multivariate family, so its density too is that of the whole vector."""

    shape = ()

    @property
    def event_shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.marginals.shape

    def log_density(self, x: Array) -> Array:
        if np.shape(x)[-1:] != self.event_shape:
            raise PlainBayesError(
                f"A value of {self.origin.expression} is a list of {len(self)} numbers. "
                "For one component, pick it first, as in d[0]."
            )
        return np.apply_along_axis(self.origin.log_density, -1, x)

    def __getattr__(self, name: str) -> Any:
        normal = self.origin.normal if name == "cov" else None
        return super().__getattr__(name) if normal is None else normal.cov

    def formula(self) -> Formula:
        normal = self.origin.normal
        return (self.marginals if normal is None else normal).formula()

    def mode(self) -> Array:
        if self.origin.normal is not None:
            return self.origin.normal.loc
        raise PlainBayesError(
            f"{self.origin.expression} has no closed form, and the modes of its components need "
            "not fit together. Ask for post.mode(), or for one component's, as in d[0].mode()."
        )

    raw_logpmf = log_density
    pdf, logpdf = Distribution.pdf, Distribution.logpdf
    pmf, logpmf = Distribution.pmf, Distribution.logpmf
    checked_answer, checked_points = Distribution.checked_answer, Distribution.checked_points


def marginals_of(distribution: Distribution) -> Distribution:
    """The members of a vector as a plain batch: independent, and indexed by position."""
    if isinstance(distribution, Vector):
        return distribution.marginals
    if distribution.event_shape and (parts := components(distribution)):
        return concrete(parts)
    is_vector = distribution.origin is not None and distribution.origin.expression.shape
    return distribution.with_origin(None) if is_vector else distribution
