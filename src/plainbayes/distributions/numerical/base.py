"""What the distributions that are normalised numerically have in common."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from plainbayes.display.formulas import Formula, call, number
from plainbayes.distributions import searches
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.parameterised import Interval
from plainbayes.distributions.protocol import Bulk
from plainbayes.errors import AccuracyError, ImproperError
from plainbayes.limits import WORST_ERROR
from plainbayes.numerics import Array
from plainbayes.numerics.special import unit_for


class Numerical(Distribution):
    """A single distribution made from weights, whose sum or integral is exp(`log_total`).

    `error` is the estimated relative error of that total and of the first two moments.
    """

    has_unknowns = False
    shape = ()

    def __init__(self, lower: float, upper: float, log_total: float, error: float) -> None:
        self.lower, self.upper = float(lower), float(upper)
        self.log_total, self._error = float(log_total), float(error)
        where = f"from {self.lower:g} to {self.upper:g}"
        if log_total == np.inf:
            raise ImproperError(
                f"The weights {where} have an infinite total, so they cannot be normalised. "
                "Give bounds, or weights that fall faster."
            )
        if log_total == -np.inf:
            raise AccuracyError(
                f"No weight was found {where}. If it is all in a narrow range, truncate to that."
            )
        if not error < WORST_ERROR:
            raise AccuracyError(
                f"The weights {where} are too irregular to add up: the error is about {error:.1g}. "
                "Use a table, from on_grid, instead."
            )

    @property
    def error(self) -> float:
        return self._error

    def support(self) -> Interval:
        return self.plain_support(self.lower, self.upper)

    def formula(self) -> Formula:
        name = type(self).__name__
        with np.errstate(all="ignore"):
            return call(name, mean=number(self.raw_mean(), 4), sd=number(self.raw_std(), 4))

    def raw_mean(self) -> float:
        centre = self._middle[0]
        return centre + self._moment(1, centre)

    def raw_var(self) -> float:
        return np.square(self.raw_std())

    def raw_std(self) -> float:
        mean, unit = self.raw_mean(), float(unit_for(self._middle[1]))
        return unit * np.sqrt(self._moment(2, mean, unit)) if np.isfinite(mean) else abs(mean)

    def bulk(self) -> Bulk:
        return self._middle

    @cached_property
    def _middle(self) -> tuple[float, float]:
        centre, width = searches.bulk_of(*self._points_and_shares())
        return centre, max(width, float(self.is_discrete))

    def _moment(self, order: int, about: float, unit: float = 1.0) -> float:
        """The mean of ((x − about) / unit)^order."""
        raise NotImplementedError

    def _points_and_shares(self) -> tuple[Array, Array]:
        raise NotImplementedError
