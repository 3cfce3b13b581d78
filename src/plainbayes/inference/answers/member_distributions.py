"""The distribution of a member of a vector, given the unknowns that all members share."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from plainbayes.distributions import Bernoulli, DiscreteUniform, Distribution
from plainbayes.distributions.derived.arithmetic import combine
from plainbayes.distributions.symbolic import (
    Answer,
    at_points,
    concrete,
    parents,
    substituted,
    symbolic,
)
from plainbayes.expressions import Constant, Expression, Points, Variable, as_expression
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.discreteness import is_always_whole
from plainbayes.expressions.operations import ORDERINGS
from plainbayes.expressions.solving import limits_on
from plainbayes.inference.answers.dependence import Source, rescaled_part
from plainbayes.inference.conditionals.base import Memberwise, members_picked, picks_of
from plainbayes.inference.cores.core import Core
from plainbayes.inference.rules.exponential_families import compound
from plainbayes.inference.solution import Solution
from plainbayes.numerics import Array

# Up to so many events on the members of a group are taken one by one.
MOST_EVENTS = 100
# Members are worked out at each node of a rule, in up to so many unknowns that they share.
MOST_SHARED = 3


class MemberDistribution(NamedTuple):
    """A member's distribution. Its `parameter` may be a stand-in for a member of a group with no
    closed form, whose quadrature rule is the `source`."""

    distribution: Distribution
    parameter: Variable | None = None
    source: Any = None

    @property
    def inputs(self) -> list[Expression]:
        own = [x for x in self.distribution.parameters if x.variables and x is not self.parameter]
        return own if self.source is None else [*own, self.source]

    def moved(self, changes: dict[Expression, Expression]) -> MemberDistribution:
        distribution = self.distribution.map_parameters(
            lambda x, _: changes.get(as_expression(x), x)
        )
        return MemberDistribution(distribution, self.parameter, changes.get(self.source))

    def probs(self, values: Array, points: Points, closeness: float) -> Array:
        """The probability of each value at each point."""
        if self.source is None:
            return np.exp(at_points(self.distribution, points).raw_logpmf(values[:, None]))
        (x,), (shares,) = self.source.cloud(points, closeness)
        given = {variable: points[variable][None] for variable in self.source.variables}
        given |= {each: points[each][None] for each in self.inputs[:-1]}
        assert self.parameter is not None
        batch = at_points(self.distribution, Points(given | {self.parameter: x}, 2))
        return np.nansum(np.exp(batch.raw_logpmf(values[:, None, None])) * shares, axis=1)


def distribution_given(
    solution: Solution, shared: set[Source], member: Expression
) -> MemberDistribution | None:
    """The distribution of one member, given the `shared` sources."""
    own = solution.first_eliminated(member.variables)
    if own is None or own in shared:
        return None
    if is_call(member, *ORDERINGS) and not member.is_all_discrete:
        return _of_comparison(solution, member)
    law = own.distribution_of(member, solution.plan)
    if law is not None and law.source is not None and is_always_whole(member):
        # A member that is summed out has its values at the nodes of its own rule.
        value = Variable("value", is_discrete=True)
        return MemberDistribution(symbolic(DiscreteUniform(value, value)), value, law.source)
    if law is None or law.distribution is None:
        return _rescaled(solution, shared, member)
    distribution = symbolic(law.distribution)
    # Parents that are this member's alone are averaged out.
    while (own := solution.first_eliminated(parents(distribution))) and own not in shared:
        holder, *others = [x for x in distribution.parameters if x.variables & {*own.variables}]
        if others or (prior := own.distribution_of(holder, solution.plan)) is None:
            return None
        if prior.source is not None:
            stand_in = Variable("parameter")
            return MemberDistribution(
                substituted(distribution, {holder: stand_in}), stand_in, prior.source
            )
        is_centre = any(getattr(distribution, x, None) is holder for x in ("loc", "rate", "p"))
        if not (is_centre and (named := compound(prior.distribution, distribution, 1.0, 0.0))):
            return None
        distribution = symbolic(named)
    return MemberDistribution(distribution)


def _of_comparison(solution: Solution, event: Expression) -> MemberDistribution | None:
    """Whether a continuous member is on one side of a level, which only what is shared may move."""
    group = solution.first_eliminated(event.variables)
    if not (isinstance(group, Memberwise) and group.is_group() and group.variable.ndim == 1):
        return None
    picks = picks_of(group.variable, [event])
    if not picks or event.shape or len(positions := members_picked(picks)) > 1:
        return None
    member = Variable("member", within=group.variable.range)
    limits = limits_on(member, event.substitute(dict.fromkeys(picks, member))) or []
    law = group.member(int(positions[0]), solution.plan)
    if len(limits) != 1 or any(pick.shape for pick in picks) or concrete(law).has_jumps:
        return None
    chance = Answer(law, "sf" if limits[0].is_lower else "cdf", [limits[0].bound])
    return MemberDistribution(Bernoulli.unchecked(chance))


def _rescaled(solution: Solution, shared: set[Source], member: Any) -> MemberDistribution | None:
    part = rescaled_part(member)
    if part is None or (law := distribution_given(solution, shared, part)) is None:
        return None
    parts = [x.value[()] if isinstance(x, Constant) else law.distribution for x in member.children]
    return law._replace(distribution=symbolic(combine(member.function, *parts)))


def on_one_core(
    solution: Solution, laws: list[MemberDistribution]
) -> tuple[Core, list[MemberDistribution]]:
    """A core over all that the laws are given, and the laws in its unknowns."""
    inputs = inputs_of(laws)
    core, moved = solution.core_for(inputs)
    changes = dict(zip(inputs, moved, strict=True))
    return core, [law.moved(changes) for law in laws]


def inputs_of(laws: list[MemberDistribution]) -> list[Expression]:
    return [each for law in laws for each in law.inputs]
