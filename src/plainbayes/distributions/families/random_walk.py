from collections.abc import Collection
from math import comb
from numbers import Integral
from typing import Self

import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.families.flat import Flat
from plainbayes.distributions.families.normal import Normal
from plainbayes.distributions.parameterised import ParameterMap
from plainbayes.distributions.parametric.autoregressive import Autoregressive
from plainbayes.distributions.parametric.constraints import Argument
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.labels import Label
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import Mask

_FLAT = Flat()


class RandomWalk(Autoregressive):
    """A vector whose differences, taken `order` times, are independent Normal(0, scale).

    `steps` is a count or labels, which are taken as evenly spaced. `start` is the prior of each of
    the first `order` values. Order 1 is a wandering level, and order 2 a smooth curve.

    Examples
    --------
    >>> RandomWalk(5, 2, start=Normal(10, 3))[4]
    Normal(10, 5)
    """

    def __init__(
        self,
        steps: int | Collection[Label],
        scale: Argument,
        start: Distribution = _FLAT,
        order: int = 1,
    ) -> None:
        super().__init__(steps, scale)
        if not isinstance(order, Integral) or not 1 <= order <= self.event_shape[0]:
            raise PlainBayesError(
                "RandomWalk's order must be a whole number from 1 to the number of steps, "
                f"{self.event_shape[0]}, and not {order!r}."
            )
        if (
            not isinstance(start, Distribution)
            or start.has_jumps
            or start.shape + start.event_shape
        ):
            raise PlainBayesError(
                "RandomWalk's start must be a continuous distribution of one number, such as "
                f"pb.Normal(0, 10), and not {start!r}."
            )
        self.start = start
        self.weights = [-np.float64((-1) ** j * comb(order, j)) for j in range(1, order + 1)]

    @property
    def is_proper(self) -> bool:  # type: ignore[override]
        return self.start.is_proper

    def map_parameters(self, fn: ParameterMap) -> Self:
        scale = fn(self.scale, 0)
        return self._with(scale=scale, start=self.start.map_parameters(fn), weights=self.weights)

    def valid(self) -> Mask:
        return (self.scale > 0) & (self.scale < np.inf) & self.start.valid()

    def formula(self) -> Formula:
        named = {} if self.start == _FLAT else {"start": self.start}
        order = {"order": len(self.weights)} if self.weights[1:] else {}
        return call("RandomWalk", self._members_formula(), plain(self.scale), **named, **order)

    def marginals(self) -> Normal:
        if not self.is_proper:
            self.require_proper("marginals")
        if not isinstance(self.start, Normal):
            raise PlainBayesError(
                f"The values of {self!r} have no closed form, since its start is not Normal. "
                "Declare it in a model and ask the posterior, or use sample()."
            )
        return Normal.unchecked(self.raw_mean(), np.sqrt(self.raw_var()))

    def raw_mean(self) -> Numbers:
        return self._by_member().start.raw_mean() + np.zeros(self.event_shape)

    def raw_var(self) -> Numbers:
        # With no innovations the walk is the polynomial through its first values.
        order, steps, own = len(self.weights), np.arange(self.event_shape[0]), self._by_member()
        lagrange = [
            np.prod([(steps - j) / (i - j) for j in range(order) if j != i], axis=0)
            for i in range(order)
        ]
        response: Array = (steps == order) * 1.0
        for _ in range(order):
            response = response.cumsum()
        from_start = own.start.raw_var() * sum(each**2 for each in lagrange)
        return from_start + own.scale**2 * np.cumsum(response**2)

    def raw_mode(self) -> Numbers:
        return np.expand_dims(self.start.raw_mode(), -1) + np.zeros(self.event_shape)
