"""The error of a distribution whose probabilities are exact, and whose moments are integrals."""

from typing import Any

import numpy as np

from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.base import TOLERANCE, Distribution


class Integrated(Distribution):
    """A function of another distribution, with no formula for its mean and variance."""

    @property
    def _integrates_moments(self) -> bool:
        return True

    @property
    @np.errstate(all="ignore")
    def error(self) -> float:
        if self.has_unknowns or not self._integrates_moments:
            return 0.0
        if self.shape or not 0 < (std := self._integrated_std) < np.inf:
            return TOLERANCE
        return max(self._integrated_mean.error, std.error) / std

    @property
    def quantile_error(self) -> float:
        return 0.0

    @property
    def _tail_error(self) -> float:
        return 0.0

    def _std(self) -> Any:
        var = self._var()
        if everywhere(~((var < 1e-290) | (var == np.inf))) or not np.all(self._bulk()[1] > 0):
            return np.sqrt(var)
        # The square may be out of a float's range.
        if self.shape:
            return self._each_member(Distribution.std)
        return float(self._integrated_std) if self.finite_moments > 2 else np.sqrt(var)
