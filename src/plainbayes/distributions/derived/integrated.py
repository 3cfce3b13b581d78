"""The error of a distribution whose probabilities are exact, and whose moments are integrals."""

import numpy as np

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
        if self.shape or not 0 < (var := self._integrated_var) < np.inf:
            return TOLERANCE
        return max(self._integrated_mean.error / var**0.5, var.error / var / 2)

    @property
    def quantile_error(self) -> float:
        return 0.0

    @property
    def _tail_error(self) -> float:
        return 0.0
