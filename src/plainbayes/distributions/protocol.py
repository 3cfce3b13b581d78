"""The primitives of a distribution: what a subclass supplies, and what algorithms call.

A primitive gets checked float arrays, runs with NumPy's warnings off, and is never called while a
parameter is unknown. Its answer broadcasts to the batch's shape. The public methods, which check
their arguments and then call these, are in `base.py`, with the five primitives that make a new
distribution. What holds while parameters are unknown is in `Parameterised`, and the errors are in
`Approximate`.
"""

from __future__ import annotations

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions.accuracy import Approximate
from plainbayes.distributions.arguments import as_points
from plainbayes.distributions.functions import Function
from plainbayes.distributions.parameterised import Interval
from plainbayes.numerics import Array, Numbers, logsums

# A rough centre and width.
Bulk = tuple[Numbers, Numbers]


class Primitives(Approximate):
    """A subclass gives `log_density`, `support`, `formula`, and `raw_tail` or `raw_log_tail`.

    The rest have defaults: here, or in `Distribution` where they take a search or an integral.
    """

    # Whether the density has at most one peak or valley between the ends of its support.
    turns_once = False

    # Probabilities

    def checked_points(self, x: ArrayLike, question: str) -> Array:
        """The argument of a question, checked and converted."""
        return as_points(x, question, self.shape)

    def raw_logpmf(self, x: Array) -> Array:
        return np.where(x == np.floor(x), self.log_density(x), -np.inf)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        """P(X > x) if `upper`, else P(X ≤ x)."""
        return np.exp(self.raw_log_tail(x, upper))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        """The log of that, accurate in both tails."""
        own, other = (self.raw_sf, self.raw_cdf) if upper else (self.raw_cdf, self.raw_sf)
        return logsums.log_tail(own(x), lambda: other(x))

    def raw_cdf(self, x: Array) -> Array:
        return self.raw_tail(x, upper=False)

    def raw_sf(self, x: Array) -> Array:
        return self.raw_tail(x, upper=True)

    def raw_logcdf(self, x: Array) -> Array:
        return self.raw_log_tail(x, upper=False)

    def raw_logsf(self, x: Array) -> Array:
        return self.raw_log_tail(x, upper=True)

    def integrated_between(self, a: Array, b: Array) -> Array | None:
        """log P(a < X ≤ b), where a difference of two tails would lose its digits."""
        return None

    def raw_quantile(self, q: Array) -> Array:
        raise NotImplementedError

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Draws of shape `shape + event_shape`, where `shape` ends with the batch's."""
        return self.raw_quantile(rng.random(shape))

    # Summaries

    def raw_expect(self, fn: Function) -> Numbers:
        raise NotImplementedError

    def raw_mean(self) -> Numbers:
        raise NotImplementedError

    def raw_var(self) -> Numbers:
        raise NotImplementedError

    def raw_std(self) -> Numbers:
        return np.sqrt(self.raw_var())

    def raw_mode(self) -> Numbers:
        raise NotImplementedError

    def raw_hdi(self, mass: float) -> Interval:
        raise NotImplementedError

    def raw_hdr(self, mass: float) -> list[Interval]:
        raise NotImplementedError

    # Hints for searches and integrals

    def bulk(self) -> Bulk:
        """A cheap, rough centre and width, from which searches start."""
        if np.all(self.finite_moments > 2):
            return self.raw_mean(), self.raw_std()
        return 0.0, 1.0

    def landmarks(self) -> Array:
        """Places where a search should look for peaks, such as the centres of a mixture's parts."""
        return np.empty(0)

    def sketch(self) -> Primitives:
        """A distribution with roughly the same quantiles, and cheaper ones if there can be."""
        return self

    @property
    def may_hide_mass(self) -> bool:
        """Whether an integral could miss part of the density, so its total is checked first."""
        return False

    # Far tails

    @cached_property
    def nesting_depth(self) -> int:
        """How many sums and products, one inside another, its far tails come through."""
        return 0

    @property
    def without_far_tails(self) -> Self:
        """The same distribution with a higher floor, if that makes its far tails cheaper."""
        return self

    def may_be_below_floor(self, x: Array) -> Array | bool:
        """Where a probability of 0 may be only for want of a lower floor."""
        lower, upper = self.support()
        is_inside = (x > lower) & (x < upper)
        return is_inside & (x == np.floor(x)) if self.is_integer_valued else is_inside
