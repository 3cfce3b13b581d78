"""What the distributions that are normalised numerically have in common."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula, call, number
from plainbayes.distributions.base import Distribution
from plainbayes.errors import AccuracyError, ImpossibleDataError, ImproperError
from plainbayes.numerics import Array

_WORST_ERROR = 1e-2


class Numerical(Distribution):
    """A single distribution made from weights, whose sum or integral is exp(`log_total`).

    `error` is the estimated relative error of that total and of the first two moments.
    """

    has_unknowns = False
    shape = ()

    def __init__(self, lower: float, upper: float, log_total: float, error: float) -> None:
        self.lower, self.upper = float(lower), float(upper)
        self.log_total, self.error = float(log_total), float(error)
        where = f"from {self.lower:g} to {self.upper:g}"
        if log_total == np.inf:
            raise ImproperError(
                f"The weights {where} have an infinite total, so they cannot be normalised. "
                "Give bounds, or weights that fall faster."
            )
        if log_total == -np.inf:
            raise ImpossibleDataError(
                f"No weight was found {where}. If it is all in a narrow range, truncate to that."
            )
        if not error < _WORST_ERROR:
            raise AccuracyError(
                f"The weights {where} are too irregular to add up: the error is about {error:.1g}. "
                "Use a table, from on_grid, instead."
            )

    def _described(self, name: str) -> Formula:
        with np.errstate(all="ignore"):
            return call(name, mean=number(self._mean(), 4), sd=number(self._std(), 4))

    def _cdf(self, x: Array) -> Any:
        return self._share(x, upper=False)

    def _sf(self, x: Array) -> Any:
        return self._share(x, upper=True)

    def _mean(self) -> Any:
        centre = self._middle[0]
        return centre + self._moment(1, centre)

    def _var(self) -> Any:
        mean = self._mean()
        return self._moment(2, mean) if np.isfinite(mean) else abs(mean)

    def _bulk(self) -> tuple[Any, Any]:
        return self._middle

    @cached_property
    def _middle(self) -> tuple[float, float]:
        points, shares = self._points_and_shares()
        order = np.argsort(points)
        low, middle, high = np.interp([0.16, 0.5, 0.84], shares[order].cumsum(), points[order])
        return middle, max((high - low) / 2, float(self.is_discrete))

    def _share(self, x: Array, upper: bool) -> Array:
        """The probability above `x` if `upper`, else up to it."""
        raise NotImplementedError

    def _moment(self, order: int, about: float) -> float:
        raise NotImplementedError

    def _points_and_shares(self) -> tuple[Array, Array]:
        raise NotImplementedError
