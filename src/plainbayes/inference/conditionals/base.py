"""How an unknown that was integrated out follows from those that are left."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plainbayes.distributions import Bernoulli, Binomial, Distribution, Gamma, Normal, Poisson
from plainbayes.distributions.symbolic import (
    Answer,
    at_points,
    members_of,
    parents,
    points_last,
    symbolic,
)
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import (
    Constant,
    Expression,
    Index,
    Points,
    Stack,
    Variable,
    as_expression,
)
from plainbayes.expressions.core import is_constant
from plainbayes.expressions.linear import linear_pieces, offset_of, slopes_of
from plainbayes.expressions.solving import may_vanish, sign_of
from plainbayes.inference.graph import variable_for
from plainbayes.inference.traits import Traits
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from plainbayes.inference.plan import Plan


class Law(NamedTuple):
    """How a quantity is distributed, given other unknowns.

    For a function of members that have their own rules, there is no distribution, but a `source`
    that holds those rules.
    """

    distribution: Distribution | None
    mean: Expression
    variance: Expression
    source: Any = None

    @property
    def parents(self) -> frozenset[Variable]:
        return self.mean.variables | self.variance.variables

    @classmethod
    def of(cls, distribution: Distribution) -> Law:
        if isinstance(distribution, Normal):
            return cls(distribution, distribution.loc, distribution.scale**2)
        return cls(distribution, Answer(distribution, "mean"), Answer(distribution, "var"))


class Conditional:
    """The distribution of `variables`, given unknowns that were removed later or not at all."""

    variables: tuple[Variable, ...]
    # About how many numbers one draw takes.
    work: int

    def parents(self, plan: Plan) -> frozenset[Variable]:
        """The unknowns that it is conditional on."""
        raise NotImplementedError

    def draws_on(self, expression: Expression, plan: Plan) -> tuple[set[Any], list[Expression]]:
        """Tokens for the randomness of its own that an expression uses, and what that is given."""
        return {self}, list(self.parents(plan))

    def law(self, expression: Expression, plan: Plan) -> Law | None:
        """The law of an expression in these variables, where there is a direct way to it."""
        raise NotImplementedError

    def unfold(
        self, expressions: list[Expression], plan: Plan, into: Plan
    ) -> dict[Any, Expression]:
        """Declare, `into` another plan, the fewest unknowns that stand in for these variables.

        Returns what to put in place of which parts of the expressions.
        """
        raise NotImplementedError

    def draw(self, points: Points, size: int, rng: np.random.Generator, plan: Plan) -> list[Array]:
        """One draw of each variable at each point."""
        raise NotImplementedError


class Memberwise(Conditional):
    """One variable, whose members are independent of one another given the rest."""

    variable: Variable

    def member(self, position: int | None, plan: Plan) -> Distribution:
        """The distribution of one member, or with None that of a variable that is no group."""
        raise NotImplementedError

    def is_group(self) -> bool:
        return bool(self.variable.shape)

    def _picked(self, expressions: list[Expression]) -> tuple[list[Index] | None, Array]:
        """The places where members are picked, if the whole is not used, and which members."""
        picks = picks_of(self.variable, expressions)
        if picks is None:
            return None, np.arange(self.variable.shape[0])
        return picks, np.unique(np.concatenate([np.ravel(pick.positions) for pick in picks]))

    def draws_on(self, expression: Expression, plan: Plan) -> tuple[set[Any], list[Expression]]:
        if not self.is_group():
            return super().draws_on(expression, plan)
        positions, givens = self._picked([expression])[1], list(self.parents(plan))
        if isinstance(self, Closed) and len(positions) == 1 and givens:
            givens = list(self.member(positions[0], plan).parameters)
        return {(self, position) for position in positions.tolist()}, givens  # type: ignore[return-value]

    def unfold(
        self, expressions: list[Expression], plan: Plan, into: Plan
    ) -> dict[Any, Expression]:
        variable = self.variable
        if not self.is_group():
            declare_follower(into, variable, self.member(None, plan))
            return {}
        picks, positions = self._picked(expressions)
        into.check_size([variable], len(positions))
        members = []
        for position in positions.tolist():
            distribution = self.member(position, plan)
            members.append(variable_for(member_name(variable, position), distribution, ()))
            declare_follower(into, members[-1], distribution)
        stack = Stack(*members)
        if picks is None:
            return {variable: stack}
        return {pick: stack.at(np.searchsorted(positions, pick.positions)) for pick in picks}


class Closed(Memberwise):
    """A variable whose conditional distribution is known in closed form."""

    def __init__(self, variable: Variable, distribution: Distribution) -> None:
        self.variable, self.variables = variable, (variable,)
        self.distribution, self.work = symbolic(distribution), math.prod(variable.shape)
        self.shape = variable.shape[: variable.ndim - len(distribution.event_shape)]

    def is_group(self) -> bool:
        return bool(self.shape)

    def parents(self, plan: Plan) -> frozenset[Variable]:
        return parents(self.member(None, plan))

    def member(self, position: Any, plan: Plan) -> Distribution:
        distribution = plan.expand_distribution(self.distribution)
        return distribution if position is None else members_of(distribution, position, self.shape)

    def law(self, expression: Expression, plan: Plan) -> Law | None:
        if expression is self.variable:
            return Law.of(self.member(None, plan))
        if isinstance(expression, Index) and expression.positions is not None:
            vector, positions = expression.children[0], expression.positions
            if vector is self.variable and self.shape:
                return Law.of(self.member(positions, plan))
            whole = self.law(vector, plan) if vector.ndim == 1 else None
            parts = components(whole.distribution) if whole and whole.distribution else None
            if parts is not None:
                return Law.of(members_of(parts, positions, vector.shape))
        is_scalable = isinstance(self.distribution, Normal | Gamma)
        law = self._linear_law(expression, plan) if is_scalable else None
        return law or self._law_of_sum(expression, plan)

    def _law_of_sum(self, expression: Expression, plan: Plan) -> Law | None:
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
        each, weights = Law.of(self.member(positions, plan)), weights[positions]
        mean = offset_of(pieces) + (weights * each.mean).sum()
        variance = (weights**2 * each.variance).sum()
        if isinstance(each.distribution, Normal):
            return Law.of(Normal.unchecked(mean, variance**0.5))
        member = each.distribution
        if np.all(weights == 1) and is_constant(offset_of(pieces), 0):
            if isinstance(member, Poisson):
                return Law.of(Poisson.unchecked(mean))
            if isinstance(member, Bernoulli | Binomial) and not member.p.shape:
                trials = as_expression(weights * getattr(member, "n", 1)).sum()
                return Law.of(Binomial.unchecked(trials, member.p))
        # A few counts are better tabulated.
        is_few = self.variable.is_discrete and len(positions) < 3
        return None if is_few else Law(None, mean, variance)

    def _linear_law(self, expression: Expression, plan: Plan) -> Law | None:
        pieces = linear_pieces(expression, {self.variable}) or []
        slopes = slopes_of(pieces)
        if len(slopes) != 1 or slopes[0].is_matrix:
            return None
        own: Any = self.member(slopes[0].positions if self.shape else None, plan)
        slope = slopes[0].coefficient
        offset = offset_of(pieces)
        if isinstance(own, Normal) and not may_vanish(slope):
            return Law.of(Normal.unchecked(offset + slope * own.loc, abs(slope) * own.scale))
        if isinstance(own, Gamma) and sign_of(slope) > 0 and is_constant(offset, 0):
            return Law.of(Gamma.unchecked(own.alpha, own.rate / slope))
        return None

    def draw(self, points: Points, size: int, rng: np.random.Generator, plan: Plan) -> list[Array]:
        batch = at_points(self.member(None, plan), points)
        if not np.all(batch.valid()):
            raise PlainBayesError(
                f"Some draws make a parameter of {self.variable} invalid, and nothing observed "
                "rules them out. Give its parameters priors that keep them valid."
            )
        batch._require("sample", numeric=False)
        draws = np.asarray(batch._sample((*self.shape, size), rng))
        draws = draws if draws.dtype == object or self.variable.categories else draws.astype(float)
        return [points_last(draws, len(batch.event_shape), 1)]


def components(distribution: Distribution) -> Distribution | None:
    """The marginals of a single multivariate distribution, as a batch."""
    if hasattr(distribution, "marginals") and not distribution.shape:
        return symbolic(distribution.marginals())
    return None


def picks_of(variable: Variable, expressions: list[Expression]) -> list[Index] | None:
    """The places where known members are picked, or None if the whole vector is used too."""
    picks: dict[Any, None] = {}
    for expression in expressions:
        if expression is variable:
            return None
        for node in expression.nodes() if variable in expression.variables else ():
            if any(child is variable for child in node.children):
                if not (isinstance(node, Index) and isinstance(node.children[1], Constant)):
                    return None
                picks[node] = None
    return list(picks)


def member_name(variable: Variable, position: int) -> str:
    return f"{variable.name}[{variable.labels[position] if variable.labels else position}]"


def declare_follower(plan: Plan, variable: Variable, distribution: Distribution) -> None:
    plan.declare(variable, distribution)
    plan.traits[variable] |= Traits.FOLLOWS
