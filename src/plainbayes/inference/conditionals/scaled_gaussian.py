"""A linear-Gaussian block in which every scale is a known multiple of one unknown."""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import Normal
from plainbayes.expressions import Constant, Expression, Points, Variable
from plainbayes.expressions.powers import at_one
from plainbayes.inference.conditionals.base import ConditionalDistribution, Context
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.conditionals.linear_gaussian_rows import Residual
from plainbayes.inference.terms import LogDensity, size_of, weighted

# A residual that is this small beside the data is their rounding.
_PERFECT_FIT = 4e-15


class ScaledBlock(Block):
    """Its scales are multiples of `unit`, which is a power of the unknown `scale`.

    So its means are those of least squares, whatever that unknown is, and its integral goes as
    unit^−degrees · exp(−squares / (2 · unit²)).
    """

    def __init__(
        self, variables: list[Variable], residuals: list[Residual], scale: Variable, exponent: float
    ) -> None:
        super().__init__(variables, residuals)
        self.scale, self.exponent, self.unit = scale, exponent, scale**exponent
        self.degrees = float(sum(each.counts.sum() for each in residuals)) - size_of(variables)
        last = np.abs(Points({scale: np.ones(1)})[self.factorised][0].shared[0, :, -1])
        self.squares = float(last[-1] ** 2) if last[-1] > _PERFECT_FIT * last.max() else 0.0
        self.residuals, self.log_rest = self._as_observations()

    def _as_observations(self) -> tuple[Expression, float]:
        """The integral, as so many Normal values with the same sum of squares and a constant."""
        if self.degrees < 0 or (self.squares and not self.degrees) or self.squares == np.inf:
            return self.log_integral, 0.0
        spread = np.sqrt(self.squares / (self.degrees or 1))
        term = weighted(LogDensity(Normal.unchecked(0, self.unit), Constant(spread)), self.degrees)
        # Where the two are matched, neither is large.
        point = np.array([spread or 1.0]) ** (1 / self.exponent)
        return term, float(Points({self.scale: point})[self.log_integral - term][0])

    def distribution_of(
        self, expression: Expression, plan: Context
    ) -> ConditionalDistribution | None:
        """As for any block, but written so that its dependence on the scale can be seen."""
        law, scale = super().distribution_of(expression, plan), self.scale
        if law is None or scale in expression.variables or plan.expand(scale) is not scale:
            return law
        assert isinstance(law.distribution, Normal)
        mean, sd = (at_one(each, scale) for each in law.distribution.parameters)
        return ConditionalDistribution.of(Normal.unchecked(mean, sd * self.unit))
