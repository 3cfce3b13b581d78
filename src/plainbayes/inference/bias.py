"""The errors that an approximate step leaves in every answer, however fine the rules after it."""

from __future__ import annotations

from dataclasses import astuple, dataclass

import numpy as np

from plainbayes.distributions.accuracy import Errors
from plainbayes.numerics import Numbers


@dataclass(frozen=True)
class Bias:
    """That of means and sds, and of quantiles, in sds; and that of the log evidence."""

    moments: float = 0.0
    quantiles: float = 0.0
    evidence: float = 0.0

    def __add__(self, other: Bias) -> Bias:
        return Bias(*np.add(astuple(self), astuple(other)).tolist())

    def errors(self, is_linear: bool) -> Errors:
        """As a quantity inherits them. The moments of a curved one depend on the whole shape."""
        own = dict.fromkeys(["error", "quantile_error", "tail_error"], self.quantiles)
        own["error"] = self.moments if is_linear else self.quantiles
        return Errors(lambda kind: own.get(kind, 0.0))

    def of_chance(self, p: Numbers) -> Numbers:
        """A shift moves less mass in a tail, but what lies far out in one is not known at all."""
        return self.quantiles * (2 * np.sqrt(p * (1 - p)) + 0.01)
