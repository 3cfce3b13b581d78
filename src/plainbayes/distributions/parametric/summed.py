"""Families of whole numbers whose cdf has no closed form, and has to be summed."""

import math
from functools import cached_property

import numpy as np

from plainbayes.distributions.numerical.series import Series
from plainbayes.distributions.parametric.family import Discrete
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_complement
from plainbayes.numerics.series import summation_rule
from plainbayes.numerics.special import repair

_MOST_CELLS = 1_000_000
# A tail with a lower log probability than this is summed afresh.
_TRUSTED = -25.0


class Summed(Discrete):
    """A family with a finite support, whose tails come from running sums of its probabilities."""

    # Whether the parameters already list every probability, so that no table is too large.
    lists_probabilities = False

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        if self._width * math.prod(self.shape) < _MOST_CELLS or self.lists_probabilities:
            table = self._tables[upper]
            rank = np.fmin(np.fmax(x - self._support()[0], 0), len(table) - 1).astype(np.intp)
            return table[(rank, *np.indices(self.shape, sparse=True))]
        if self.shape:
            return self._in_parts(x, upper)
        logs = self._series.raw_logsf(x) if upper else self._series.raw_logcdf(x)
        return repair(logs, logs < _TRUSTED, np.vectorize(self._far_tail), x, upper)

    def _in_parts(self, x: Array, upper: bool) -> Array:
        """The tails of a batch that is too large to tabulate at once."""
        x = np.broadcast_to(x, np.broadcast_shapes(x.shape, self.shape))
        logs, rest = np.empty(x.shape), (slice(None),) * (len(self.shape) - 1)
        half = len(self) // 2
        for part in (slice(half), slice(half, None)) if half else (0,):
            # An axis of length 1 may have been stretched to fit x.
            index = (..., part if half else slice(None), *rest)
            logs[index] = self[part].raw_log_tail(x[index], upper)
        return logs

    def _far_tail(self, x: float, upper: bool) -> float:
        least, greatest = map(float, self._support())
        first, last = (x + 1, greatest) if upper else (least, x)
        if first > last:
            return -np.inf
        return summation_rule(self.log_density, first, last, start=x).log_total

    @cached_property
    def _width(self) -> float:
        """The widest support among the valid members."""
        lower, upper = self._support()
        return np.where(self.valid(), upper - lower, 0).max(initial=0)

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        """The log cdf and log sf, with the values along the first axis."""
        ranks = np.arange(self._width + 1).reshape((-1,) + (1,) * len(self.shape))
        logs = self.log_density(self._support()[0] + ranks)
        below = np.logaddexp.accumulate(logs)
        above = np.full(logs.shape, -np.inf)
        above[:-1] = np.logaddexp.accumulate(logs[:0:-1])[::-1]
        below, above = below - below[-1], above - below[-1]
        left = below < above
        log_cdf = np.where(left, below, log_complement(above))
        return log_cdf, np.where(left, log_complement(below), above)

    @cached_property
    def _series(self) -> Series:
        lower, upper = map(float, self._support())
        return Series(self.log_density, lower, upper, start=round(float(self.raw_mean()), 0))
