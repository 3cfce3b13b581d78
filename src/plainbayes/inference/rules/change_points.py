"""An unknown that is only compared with fixed numbers, as a change point is with the times."""

from __future__ import annotations

import operator
from functools import reduce

import numpy as np

from plainbayes.distributions import DiscreteUniform, Truncated
from plainbayes.distributions.symbolic import parents, uncut
from plainbayes.expressions import Constant, Expression, Points, Variable
from plainbayes.expressions.solving import Limit, limits_on
from plainbayes.inference import narration
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.graph import variable_for
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import Indicator, LogMass
from plainbayes.inference.traits import Traits

_MOST_STRETCHES = 5000


def sum_over_stretches(plan: Plan, variable: Variable) -> bool:
    """The other terms are level between those numbers, so the integral is a sum of prior masses."""
    if Traits.NON_SMOOTH not in plan.traits[variable] or variable.is_discrete or variable.shape:
        return False
    own, others = plan.uses(variable)
    if own is None or parents(own.distribution) or not own.distribution.is_proper:
        return False
    if all(isinstance(term, Indicator) for term in others):
        return False
    limits = _limits(variable, others)
    if limits is None:
        return False
    bounds = [np.ravel(Points({}, 0)[limit.bound]) for each in limits.values() for limit in each]
    edges = np.unique(np.clip(np.concatenate([variable.range, *bounds]), *variable.range))
    if len(edges) > _MOST_STRETCHES:
        return False
    prior, counter = own.distribution, DiscreteUniform(0, len(edges) - 2)
    stretch = variable_for(f"stretch of {variable}", counter)

    def holds(limit: Limit) -> Expression:
        first_above = edges.searchsorted(np.clip(Points({}, 0)[limit.bound], *variable.range))
        return stretch >= first_above if limit.is_lower else stretch < first_above

    truths = {event: reduce(operator.and_, map(holds, each)) for event, each in limits.items()}
    lower, upper = Constant(edges[:-1]).at(stretch), Constant(edges[1:]).at(stretch)
    plan.replace([own], LogMass(prior, lower, upper))
    plan.unknowns[stretch], plan.initial_distributions[stretch] = None, counter
    plan.traits[stretch] |= Traits.NON_SMOOTH
    plan.replace(others, *[term.substitute(truths) for term in others])
    plan.remove(Closed(variable, Truncated(uncut(prior), lower, upper)))
    plan.say(narration.stretched, variable, stretch, edges)
    return True


def _limits(variable: Variable, terms: list[Expression]) -> dict[Expression, list[Limit]] | None:
    """Each comparison as limits on the unknown, or None if a term holds it in any other way."""
    events = (node for term in terms for node in term.nodes() if node.is_event)
    limits = {
        e: found for e in events if e.variables == {variable} if (found := limits_on(variable, e))
    }
    blanks = {event: Variable("side", event.shape) for event in limits}
    return None if any(variable in term.substitute(blanks).variables for term in terms) else limits
