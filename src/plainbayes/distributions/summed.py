"""Families of whole numbers whose cdf has no closed form, and has to be summed."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from plainbayes.distributions.family import Discrete
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_complement

_MOST_CELLS = 1_000_000


class Summed(Discrete):
    """A family with a finite support, whose tails come from running sums of its probabilities."""

    def _log_tail(self, x: Array, upper: bool) -> Array:
        lower, greatest = self._support()
        if np.max(greatest - lower) * math.prod(self.shape) < _MOST_CELLS:
            table = self._tables[upper]
            rank = np.fmin(np.fmax(x - lower, 0), len(table) - 1).astype(np.intp)
            return table[(rank, *np.indices(self.shape, sparse=True))]
        if not self.shape:
            return self._series._logsf(x) if upper else self._series._logcdf(x)
        x = np.broadcast_to(x, np.broadcast_shapes(x.shape, self.shape))
        logs = np.empty(x.shape)
        for index in np.ndindex(self.shape):
            logs[(..., *index)] = self[index]._log_tail(x[(..., *index)], upper)
        return logs

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        """The log cdf and log sf, with the values along the first axis."""
        lower, upper = self._support()
        ranks = np.arange(np.max(upper - lower) + 1).reshape((-1,) + (1,) * len(self.shape))
        logs = self.log_density(lower + ranks)
        below = np.logaddexp.accumulate(logs)
        above = np.full(logs.shape, -np.inf)
        above[:-1] = np.logaddexp.accumulate(logs[:0:-1])[::-1]
        below, above = below - below[-1], above - below[-1]
        left = below < above
        return np.where(left, below, log_complement(above)), np.where(
            left, log_complement(below), above
        )

    @cached_property
    def _series(self) -> Any:
        from plainbayes.distributions.series import Series

        return Series(self.log_density, *self._support(), start=np.round(self._mean()))
