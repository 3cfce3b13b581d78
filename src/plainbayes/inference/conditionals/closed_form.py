"""An unknown whose full conditional distribution is known in closed form."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plainbayes.distributions import Dirichlet, Distribution, Exponential, Gamma, Normal
from plainbayes.distributions.derived.closed_forms import sum_of_members
from plainbayes.distributions.families.gamma_power import as_gamma_power, gamma_power
from plainbayes.distributions.symbolic import at_points, members_of, parents, points_last, symbolic
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Call, Expression, Index, Points, Variable, as_expression
from plainbayes.expressions.calls import is_constant
from plainbayes.expressions.linear import linear_parts, linear_pieces, offset_of, slopes_of
from plainbayes.expressions.powers import at_one, power_in, tidy
from plainbayes.expressions.solving import may_vanish, sign_of
from plainbayes.inference.conditionals.base import (
    ConditionalDistribution,
    Context,
    Memberwise,
    declare_follower,
)
from plainbayes.inference.graph import variable_for
from plainbayes.numerics import Array
from plainbayes.numerics.tolerances import HUGE, TINY


class Closed(Memberwise):
    """A variable whose conditional distribution is known in closed form."""

    def __init__(self, variable: Variable, distribution: Distribution) -> None:
        self.variable, self.variables = variable, (variable,)
        self.distribution, self.work = symbolic(distribution), math.prod(variable.shape)
        self.shape = variable.shape[: variable.ndim - len(distribution.event_shape)]

    def is_group(self) -> bool:
        return bool(self.shape)

    def givens_of(self, positions: Array, plan: Context) -> list[Expression]:
        if len(positions) == 1 and self.parents(plan):
            return list(self.member(positions[0], plan).parameters)
        return super().givens_of(positions, plan)

    def parents(self, plan: Context) -> frozenset[Variable]:
        return parents(self.member(None, plan))

    def member(self, position: int | Array | None, plan: Context) -> Distribution:
        distribution = plan.expand_distribution(self.distribution)
        return distribution if position is None else members_of(distribution, position, self.shape)

    def distribution_of(
        self, expression: Expression, plan: Context
    ) -> ConditionalDistribution | None:
        if expression is self.variable:
            return ConditionalDistribution.of(self.member(None, plan))
        if isinstance(expression, Index) and expression.positions is not None:
            vector, positions = expression.children[0], expression.positions
            if vector is self.variable and self.shape:
                return ConditionalDistribution.of(self.member(positions, plan))
            whole = self.distribution_of(vector, plan) if vector.ndim == 1 else None
            parts = components(whole.distribution) if whole and whole.distribution else None
            if parts is not None:
                return ConditionalDistribution.of(members_of(parts, positions, vector.shape))
        is_scalable = isinstance(self.distribution, Normal | Gamma)
        linear = self._of_linear(expression, plan) if is_scalable else None
        return linear or self._of_power(expression, plan) or self._of_sum(expression, plan)

    def unfold(
        self, expressions: list[Expression], plan: Context, into: Context
    ) -> dict[Expression, Expression]:
        """The shares of a Dirichlet that the expressions do not tell apart are added into one."""
        own, variable = self.member(None, plan), self.variable
        if not isinstance(own, Dirichlet) or self.shape:
            return super().unfold(expressions, plan, into)
        weights = [_weights_of(part, variable) for part in linear_parts(expressions, {variable})]
        columns = np.vstack([np.zeros(variable.shape), *weights])
        _, firsts, kinds = np.unique(columns, axis=1, return_index=True, return_inverse=True)
        if not 1 < len(firsts) < len(variable):
            return super().unfold(expressions, plan, into)
        alphas = (kinds == np.arange(len(firsts))[:, None]) * 1.0 @ as_expression(own.alphas)
        merged = symbolic(Dirichlet.unchecked(alphas))
        totals = variable_for(f"totals of {variable}", merged)
        declare_follower(into, totals, merged)
        shares = [totals.at(k) if i == firsts[k] else 0 for i, k in enumerate(kinds.tolist())]
        return {variable: as_expression(shares)}

    def _of_power(self, expression: Expression, plan: Context) -> ConditionalDistribution | None:
        """A multiple of a power of a Gamma is another such."""
        power = power_in(expression, self.variable) if as_gamma_power(self.distribution) else None
        if power is None or (isinstance(self.distribution, Exponential) and power.exponent == 1):
            return None
        found = as_gamma_power(self.member(power.positions if self.shape else None, plan))
        assert found is not None
        (shape, rate, before), factor = found, at_one(expression, self.variable)
        # An unknown shape decides which moments there are, which an average over it cannot tell.
        if sign_of(factor) <= 0 or as_expression(shape).variables:
            return None
        after = tidy(before / power.exponent)
        scaled = as_expression(rate) / factor**after
        if not scaled.variables and not TINY < scaled.range[0] <= scaled.range[1] < HUGE:
            return None
        return ConditionalDistribution.of(symbolic(gamma_power(shape, scaled, after)))

    def _of_sum(self, expression: Expression, plan: Context) -> ConditionalDistribution | None:
        """A weighted sum of members, whose means and variances add once their parents are given."""
        is_sum_of_members = self.shape == self.variable.shape != () and not expression.shape
        if not is_sum_of_members or self.variable.categories or not self.parents(plan):
            return None
        pieces = linear_pieces(expression, {self.variable}) or []
        slopes = slopes_of(pieces)
        if not slopes or any(piece.factor.variables for piece in slopes):
            return None
        weights = sum(piece.times(piece.factor).matrix(1)[0] for piece in slopes) + np.zeros(1)
        positions = np.flatnonzero(weights)
        if len(positions) < 2:
            return None
        each, weights = ConditionalDistribution.of(self.member(positions, plan)), weights[positions]
        mean = offset_of(pieces) + (weights * each.mean).sum()
        variance = (weights**2 * each.variance).sum()
        if isinstance(each.distribution, Normal):
            return ConditionalDistribution.of(Normal.unchecked(mean, variance**0.5))
        is_total = np.all(weights == 1) and is_constant(offset_of(pieces), 0)
        if (
            is_total
            and each.distribution
            and (total := sum_of_members(each.distribution, len(weights)))
        ):
            return ConditionalDistribution.of(symbolic(total))
        # A few counts are better tabulated, and a total is better found first and then rescaled.
        is_rescaled = isinstance(expression, Call) and not all(
            child.variables for child in expression.children
        )
        is_left = is_rescaled or (self.variable.is_discrete and len(positions) < 3)
        return None if is_left else ConditionalDistribution(None, mean, variance)

    def _of_linear(self, expression: Expression, plan: Context) -> ConditionalDistribution | None:
        pieces = linear_pieces(expression, {self.variable}) or []
        slopes = slopes_of(pieces)
        if not slopes or slopes[0].is_matrix or (self.variable.shape and slopes[1:]):
            return None
        own: Any = self.member(slopes[0].positions if self.shape else None, plan)
        slope = sum((piece.coefficient for piece in slopes[1:]), slopes[0].coefficient)
        offset = offset_of(pieces)
        if isinstance(own, Normal) and not may_vanish(slope):
            return ConditionalDistribution.of(
                Normal.unchecked(offset + slope * own.loc, abs(slope) * own.scale)
            )
        if isinstance(own, Gamma) and sign_of(slope) > 0 and is_constant(offset, 0):
            return ConditionalDistribution.of(Gamma.unchecked(own.alpha, own.rate / slope))
        return None

    def draw(
        self, points: Points, size: int, rng: np.random.Generator, plan: Context
    ) -> list[Array]:
        batch = at_points(self.member(None, plan), points)
        if not np.all(batch.valid()):
            raise PlainBayesError(
                f"Some draws make a parameter of {self.variable} invalid, and nothing observed "
                "rules them out. Give its parameters priors that keep them valid."
            )
        batch.require_proper("sample", numeric=False)
        draws = np.asarray(batch.raw_sample((*self.shape, size), rng))
        draws = draws if draws.dtype == object or self.variable.categories else draws.astype(float)
        return [points_last(draws, len(batch.event_shape), 1)]


def _weights_of(part: Expression, variable: Variable) -> Array:
    """Rows of weights for the members. The part depends only on the sums that these give."""
    slopes = slopes_of(linear_pieces(part, {variable}))
    if any(piece.factor.variables for piece in slopes):
        return np.eye(len(variable))
    rows = math.prod(part.shape)
    return sum((x.times(x.factor).matrix(rows) for x in slopes), np.zeros((rows, len(variable))))


def components(distribution: Distribution) -> Distribution | None:
    """The marginals of a single multivariate distribution, as a batch."""
    if hasattr(distribution, "marginals") and not distribution.shape:
        return symbolic(distribution.marginals())
    return None
