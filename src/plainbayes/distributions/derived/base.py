"""What the distributions that are made from one other have in common."""

from typing import Self

import numpy as np

from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.parameterised import Places
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import Mask
from plainbayes.numerics.tolerances import TOLERANCE


class Derived(Distribution):
    """A distribution that is made from `base`, and is like it except where a subclass says."""

    base: Distribution

    def __init__(self, base: Distribution) -> None:
        vars(self).update(base=base, is_discrete=base.is_discrete, nesting_depth=base.nesting_depth)

    def valid(self) -> Mask:
        return self.base.valid()

    def kinks(self) -> Places:
        return self.base.kinks()

    @property
    def finite_moments(self) -> Numbers:
        return self.base.finite_moments

    @property
    def has_atoms(self) -> bool:
        return self.base.has_atoms

    def landmarks(self) -> Array:
        return self.base.landmarks()

    @property
    def may_hide_mass(self) -> bool:
        return self.base.may_hide_mass

    @property
    def without_far_tails(self) -> Self:
        if (shallow := self.base.without_far_tails) is self.base:
            return self
        copy = self.shallow_copy()
        vars(copy)["base"] = shallow
        return copy


class Integrated(Derived):
    """One whose probabilities are as exact as its base's, and whose moments are integrals."""

    @property
    def _integrates_moments(self) -> bool:
        return True

    @property
    def _integrated_moments(self) -> float:
        """`finite_moments`, as far as the integrals for the mean and the sd show it."""
        if np.isfinite(self._integrated_std):
            return np.inf
        return 2.0 if np.isfinite(self.mean()) else 1.0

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
    def tail_error(self) -> float:
        return 0.0

    def raw_std(self) -> Numbers:
        var = self.raw_var()
        if everywhere(np.logical_not((var < 1e-290) | (var == np.inf))) or not np.all(
            self.bulk()[1] > 0
        ):
            return np.sqrt(var)
        # The square may be out of a float's range.
        if self.shape:
            return self.map_members(Distribution.std)
        return float(self._integrated_std) if self.finite_moments > 2 else np.sqrt(var)
