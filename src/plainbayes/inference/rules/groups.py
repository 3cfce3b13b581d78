"""Integrating out group effects that have no closed form, each member on its own."""

from __future__ import annotations

import numpy as np

from plainbayes.errors import AccuracyError
from plainbayes.expressions import Expression, Points, Variable, as_expression
from plainbayes.expressions.rows import owners_of
from plainbayes.expressions.solving import Limit, limits_on
from plainbayes.expressions.vectors import Segments
from plainbayes.inference import narration
from plainbayes.inference.conditionals import picks_of
from plainbayes.inference.effects import Members
from plainbayes.inference.members import MemberTerms
from plainbayes.inference.plan import Plan
from plainbayes.inference.rules.leaves import tightest
from plainbayes.inference.rules.reduction import reduced, with_logits
from plainbayes.inference.shapes import Traits
from plainbayes.inference.terms import Indicator
from plainbayes.limits import WORST_ERROR
from plainbayes.numerics.owners import Owners


def integrate_members(plan: Plan, keep: frozenset[Variable]) -> bool:
    """Given everything else, the members of a group are independent if no row holds two of them."""
    groups = [
        variable
        for variable in reversed(plan.unknowns)
        if variable.ndim == 1 and variable not in keep
    ]
    for variable in sorted(groups, key=lambda group: -group.shape[0]):
        own, others = plan.uses(variable)
        if own is None or own.distribution.event_shape:
            continue
        if any(term.ndim > 1 or owners_of(term, variable) is None for term in others):
            continue
        traits = plan.traits.get(variable, Traits.NONE)
        is_rough = Traits.ROUGH in traits and not variable.is_discrete
        if is_rough and len(plan.unknowns) + variable.shape[0] <= 4:
            continue  # so few unknowns are better left to adaptive quadrature, which follows kinks
        terms = [own, *(with_logits(reduced(plan, term)) for term in others)]
        events = [term.event for term in others if isinstance(term, Indicator)]
        limits = [x for event in events + plan.edges for x in _member_limits(variable, event)]
        lower, upper = tightest(variable, limits, *map(as_expression, variable.range))
        rows = [(term, owners_of(term, variable)) for term in terms]
        members = Members(
            MemberTerms(variable, rows, own.distribution, lower, upper, Traits.PEAKED in traits)
        )
        if not members.log_integrals.variables and not variable.is_discrete:
            error = members.log_integrals.calibrate(Points({}), np.ones(1), (plan.tol or 1e-7) / 4)
            if error > (plan.tol or WORST_ERROR):
                raise AccuracyError(
                    narration.inaccurate([variable], [variable], error, plan.tol or WORST_ERROR)
                )
            plan.inner_error = max(plan.inner_error, error)
        plan.replace([own, *others], members.log_integrals)
        plan.remove(members)
        plan.say(narration.members_integrated, variable, [own, *others])
        return True
    return False


def _member_limits(variable: Variable, event: Expression) -> list[Limit]:
    picks = picks_of(variable, [event]) if variable in event.variables else []
    if picks is None:
        limits = limits_on(variable, event) or []
        return [limit for limit in limits if limit.bound.shape in ((), variable.shape)]
    if len(picks) != 1 or event.ndim != 1 or picks[0].shape != event.shape:
        return []
    picked = Variable(
        "member", event.shape, is_discrete=variable.is_discrete, within=variable.range
    )
    owners = Owners(picks[0].positions, variable.shape[0])  # type: ignore[arg-type]
    return [
        limit._replace(
            bound=Segments(
                limit.bound + np.zeros(event.shape),
                owners,
                np.maximum if limit.is_lower else np.minimum,
            ).folded()
        )
        for limit in limits_on(picked, event.substitute({picks[0]: picked})) or ()
    ]
