from collections.abc import Collection
from typing import Self

import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.families.normal import Normal
from plainbayes.distributions.parameterised import Parameter, ParameterMap
from plainbayes.distributions.parametric.autoregressive import Autoregressive
from plainbayes.distributions.parametric.constraints import Argument, Constraint
from plainbayes.expressions.labels import Label
from plainbayes.numerics import Numbers
from plainbayes.numerics.special import Mask

_STATIONARY = Constraint("between −1 and 1, and neither", lambda x: abs(x) < 1)


class AR1(Autoregressive):
    """A stationary series with mean 0, in which x[t] ~ Normal(rho · x[t − 1], scale).

    `steps` is a count or labels, which are taken as evenly spaced.

    Examples
    --------
    >>> AR1(10, 0.6, 4)[3]
    Normal(0, 5)
    """

    def __init__(self, steps: int | Collection[Label], rho: Argument, scale: Argument) -> None:
        super().__init__(steps, scale)
        self.rho = self._single(_STATIONARY, rho, "rho")

    @property
    def start(self) -> Normal:  # type: ignore[override]
        return Normal.unchecked(0, self.scale / np.sqrt(1 - self.rho**2))

    @property
    def weights(self) -> list[Parameter]:  # type: ignore[override]
        return [self.rho]

    def map_parameters(self, fn: ParameterMap) -> Self:
        return self._with(rho=fn(self.rho, 0), scale=fn(self.scale, 0))

    def valid(self) -> Mask:
        return _STATIONARY.holds(self.rho) & (self.scale > 0) & (self.scale < np.inf)

    def formula(self) -> Formula:
        return call("AR1", self._members_formula(), plain(self.rho), plain(self.scale))

    def marginals(self) -> Normal:
        zeros = np.zeros(self.event_shape)
        return Normal.unchecked(zeros, self._by_member().start.scale + zeros)

    def raw_mean(self) -> Numbers:
        return np.zeros(self.event_shape)

    def raw_var(self) -> Numbers:
        return self.marginals().raw_var()

    raw_mode = raw_mean
