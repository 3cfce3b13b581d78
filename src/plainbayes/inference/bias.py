"""The errors that an approximate step leaves in every answer, however fine the rules after it."""

from __future__ import annotations

from dataclasses import astuple, dataclass

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.distributions.accuracy import Errors
from plainbayes.numerics import Numbers

_WITHIN_ONE_SD = 0.6827
# About the most by which exp magnifies a shift at the 95% point, in sds before and after.
_STRETCH = 2.0


@dataclass(frozen=True)
class Bias:
    """That of means and sds, and of quantiles, in sds; and that of the log evidence."""

    moments: float = 0.0
    quantiles: float = 0.0
    evidence: float = 0.0

    def __add__(self, other: Bias) -> Bias:
        return Bias(*np.add(astuple(self), astuple(other)).tolist())

    def errors(self, curved: Distribution | None) -> Errors:
        """As a quantity inherits them, given its distribution if it is no linear combination.

        The moments of a curved quantity depend on the whole shape, and all the more if they come
        from a long tail, as those of an odds ratio may.
        """

        def find(kind: str) -> float:
            if kind == "probability_floor":
                return float(self.of_chance(0.0))
            if curved is None:
                return self.moments if kind == "error" else self.quantiles
            if all(np.isfinite(end).all() for end in curved.support()):
                return self.quantiles
            return self.quantiles * (_tail_weight(curved) if kind == "error" else _STRETCH)

        return Errors(find)

    def of_chance(self, p: Numbers) -> Numbers:
        """A shift moves less mass in a tail, but what lies far out in one is not known at all."""
        return self.quantiles * (2 * np.sqrt(p * (1 - p)) + 0.01)


def _tail_weight(found: Distribution) -> float:
    """The cube of the sd over the half-width of the middle, which is 1 for a Normal."""
    lower, upper = found.interval(_WITHIN_ONE_SD)
    ratios = 2 * found.std() / (upper - lower + 2 * found.is_discrete)
    return float(np.max(ratios, initial=1, where=np.isfinite(ratios))) ** 3
