"""Removing a barren node, on which nothing else depends, or one that events only confine."""

from __future__ import annotations

import math

import numpy as np

from plainbayes.distributions import Truncated
from plainbayes.distributions.symbolic import parents, support_of, uncut
from plainbayes.expressions import Call, Expression, Total, Variable, as_expression
from plainbayes.expressions.solving import Limit, greater, lesser, limits_on
from plainbayes.inference import narration
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.conditionals.plate import MemberPosterior
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import Indicator, LogMass, variables_of

# A whole number with more values than this is not enumerated if its cdf can be used.
_FEW_VALUES = 2000


def remove_barren(plan: Plan, variable: Variable) -> bool:
    """An unknown that is in no term but its own integrates to one."""
    own, others = plan.uses(variable)
    if own is None or others or not own.distribution.is_proper:
        return False
    plan.replace([own])
    plan.remove(Closed(variable, own.distribution))
    return True


def integrate_confined(plan: Plan, keep: frozenset[Variable]) -> bool:
    """An unknown that events only confine integrates to a difference of its cdf."""
    uses = [(variable, *plan.uses(variable)) for variable in reversed(plan.unknowns)]
    # The fewest events first: for a > b and a > c, removing a would leave the kink max(b, c).
    for variable, own, others in sorted(uses, key=lambda use: len(use[2])):
        if own is None or variable in keep or not all(isinstance(t, Indicator) for t in others):
            continue
        distribution = own.distribution
        if variable.table is not None or distribution.event_shape or not distribution.is_proper:
            continue
        if variable.is_discrete and isinstance(distribution, MemberPosterior):
            continue
        found = [limits_on(variable, term.children[0]) for term in others]
        if not others or any(limits is None for limits in found):
            continue
        everywhere = as_expression(-np.inf), as_expression(np.inf)
        lower, upper = tightest(
            variable, [x for limits in found for x in limits or ()], *everywhere
        )
        is_few = variable.is_discrete and variable.range[1] - variable.range[0] < _FEW_VALUES
        are_alike = {lower.shape, upper.shape} <= {(), variable.shape}
        if (is_few and lower.variables | upper.variables) or not are_alike:
            continue
        least, greatest = support_of(distribution)
        cut = Truncated(uncut(distribution), greater(least, lower), lesser(greatest, upper))
        mass: Expression = LogMass(distribution, lower, upper)
        if mass.shape != variable.shape:
            mass = mass + np.zeros(variable.shape)
        plan.replace([own, *others], mass)
        if variable.is_discrete:
            plan.note_traits(mass)
        plan.remove(Closed(variable, cut))
        plan.say(narration.confined, variable, [term.children[0] for term in others], cut, mass)
        return True
    return False


def are_many_confined(plan: Plan) -> bool:
    """Whether more unknowns are only confined than they have parents, which should then stay."""
    confined = set()
    for variable in variables_of(term for term in plan.terms if isinstance(term, Indicator)):
        own, others = plan.uses(variable)
        if own is not None and all(isinstance(term, Indicator) for term in others):
            confined.add(own)
    above = frozenset().union(*[parents(own.distribution) for own in confined])
    return len(confined) > sum(math.prod(variable.shape) for variable in above) > 0


def tightest(
    variable: Variable, limits: list[Limit], lower: Expression, upper: Expression
) -> tuple[Expression, Expression]:
    """The least and greatest values that the limits allow, starting from `lower` and `upper`."""
    for bound, is_lower, is_strict in limits:
        if bound.shape and not variable.shape:
            bound = Total(bound, np.maximum if is_lower else np.minimum).folded()
        if variable.is_discrete:
            bound = _whole(bound, is_strict) if is_lower else -_whole(-bound, is_strict)
        lower, upper = (greater(lower, bound), upper) if is_lower else (lower, lesser(upper, bound))
    return lower, upper


def _whole(bound: Expression, is_strict: bool) -> Expression:
    """The least whole number above a bound, which may carry rounding from being rearranged."""
    if isinstance(bound, Variable) and bound.is_discrete and bound.table is None:
        return bound + is_strict * 1.0
    return Call.of(np.floor, bound + 1e-9) + 1 if is_strict else Call.of(np.ceil, bound - 1e-9)
