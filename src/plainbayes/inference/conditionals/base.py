"""What every conditional does: it gives distributions and draws, or unfolds into unknowns again."""

from __future__ import annotations

from collections.abc import Hashable, MutableMapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from plainbayes.distributions import Distribution, LogNormal, Normal
from plainbayes.distributions.symbolic import Answer
from plainbayes.expressions import (
    Constant,
    Expression,
    Index,
    Points,
    Stack,
    Variable,
    as_expression,
)
from plainbayes.expressions.workload import blocks
from plainbayes.inference.graph import variable_for
from plainbayes.inference.traits import Traits
from plainbayes.numerics import Array


class Context(Protocol):
    """What a conditional needs of a plan, which holds conditionals and so cannot be named here."""

    @property
    def traits(self) -> MutableMapping[Variable, Traits]: ...

    def expand(self, expression: Expression) -> Expression: ...

    def expand_distribution(self, distribution: Distribution) -> Distribution: ...

    def declare(self, variable: Variable, distribution: Distribution) -> None: ...

    def add(self, term: Expression) -> None: ...

    def check_size(self, variables: list[Variable], count: int) -> None: ...


class ConditionalDistribution(NamedTuple):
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
    def of(cls, distribution: Distribution) -> ConditionalDistribution:
        if isinstance(distribution, Normal):
            return cls(
                distribution, as_expression(distribution.loc), as_expression(distribution.scale**2)
            )
        if isinstance(distribution, LogNormal):
            # As formulas, whose logs can be followed past overflow.
            moments = distribution.raw_mean(), distribution.raw_var()
            return cls(distribution, *map(as_expression, moments))
        return cls(distribution, Answer(distribution, "mean"), Answer(distribution, "var"))


class Conditional:
    """The distribution of `variables`, given unknowns that were removed later or not at all."""

    variables: tuple[Variable, ...]
    # About how many numbers one draw takes.
    work: int

    def parents(self, plan: Context) -> frozenset[Variable]:
        """The unknowns that it is conditional on."""
        raise NotImplementedError

    def draws_on(
        self, expression: Expression, plan: Context
    ) -> tuple[set[Hashable], list[Expression]]:
        """Tokens for the randomness of its own that an expression uses, and what that is given."""
        return {self}, list(self.parents(plan))

    def distribution_of(
        self, expression: Expression, plan: Context
    ) -> ConditionalDistribution | None:
        """The distribution of an expression in these variables, if it can be had directly."""
        raise NotImplementedError

    def unfold(
        self, expressions: list[Expression], plan: Context, into: Context
    ) -> dict[Expression, Expression]:
        """Declare, `into` another plan, the fewest unknowns that stand in for these variables.

        Returns what to put in place of which parts of the expressions.
        """
        raise NotImplementedError

    def draw(
        self, points: Points, size: int, rng: np.random.Generator, plan: Context
    ) -> list[Array]:
        """One draw of each variable at each point."""
        raise NotImplementedError

    def draws(
        self, given: dict[Variable, Array], size: int, rng: np.random.Generator, plan: Context
    ) -> list[Array]:
        """The same for any number of draws of its parents, a block at a time."""
        parts = []
        for block in blocks(size, self.work):
            points = Points({variable: values[..., block] for variable, values in given.items()})
            parts.append(self.draw(points, len(range(size)[block]), rng, plan))
        return [np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)]


class Memberwise(Conditional):
    """One variable, whose members are independent of one another given the rest."""

    variable: Variable

    def member(self, position: int | None, plan: Context) -> Distribution:
        """The distribution of one member, or with None that of a variable that is no group."""
        raise NotImplementedError

    def is_group(self) -> bool:
        return bool(self.variable.shape)

    def _picked(self, expressions: list[Expression]) -> tuple[list[Index] | None, Array]:
        """The places where members are picked, if the whole is not used, and which members."""
        picks = picks_of(self.variable, expressions)
        if picks is None:
            return None, np.arange(self.variable.shape[0])
        return picks, members_picked(picks)

    def draws_on(
        self, expression: Expression, plan: Context
    ) -> tuple[set[Hashable], list[Expression]]:
        if not self.is_group():
            return super().draws_on(expression, plan)
        positions = self._picked([expression])[1]
        return {(self, i) for i in positions.tolist()}, self.givens_of(positions, plan)

    def givens_of(self, positions: Array, plan: Context) -> list[Expression]:
        """What the members at these positions are conditional on."""
        return list(self.parents(plan))

    def unfold(
        self, expressions: list[Expression], plan: Context, into: Context
    ) -> dict[Expression, Expression]:
        variable = self.variable
        if not self.is_group():
            declare_follower(into, variable, self.member(None, plan))
            return {}
        picks, positions = self._picked(expressions)
        into.check_size([variable], len(positions))
        members = []
        names = member_names(variable.name, variable, positions)
        for position, name in zip(positions.tolist(), names, strict=True):
            distribution = self.member(position, plan)
            members.append(variable_for(name, distribution, ()))
            declare_follower(into, members[-1], distribution)
        stack = Stack(*members)
        if picks is None:
            return {variable: stack}
        return {pick: stack.at(np.searchsorted(positions, pick.positions)) for pick in picks}


def members_picked(picks: list[Index]) -> Array:
    """Their positions in order, each once."""
    return np.unique(np.concatenate([np.ravel(pick.positions) for pick in picks]))


def picks_of(variable: Variable, expressions: list[Expression]) -> list[Index] | None:
    """The places where known members are picked, or None if the whole vector is used too."""
    picks: dict[Index, None] = {}
    for expression in expressions:
        if expression is variable:
            return None
        for node in expression.nodes() if variable in expression.variables else ():
            if any(child is variable for child in node.children):
                if not (isinstance(node, Index) and isinstance(node.children[1], Constant)):
                    return None
                picks[node] = None
    return list(picks)


def member_names(name: str, group: Expression, positions: Array | None = None) -> list[str]:
    """What to call all the members, or those at some positions."""
    labels = group.labels or range(group.shape[0])
    return [
        f"{name}[{labels[i]}]" for i in (range(len(labels)) if positions is None else positions)
    ]


def declare_follower(plan: Context, variable: Variable, distribution: Distribution) -> None:
    plan.declare(variable, distribution)
    plan.traits[variable] |= Traits.NON_CENTRED
