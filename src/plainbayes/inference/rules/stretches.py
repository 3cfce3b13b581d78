"""An unknown that is only compared with fixed numbers, as a change point is with the times."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainbayes.distributions import DiscreteUniform, Truncated
from plainbayes.distributions.symbolic import parents, uncut
from plainbayes.expressions import Constant, Expression, Variable
from plainbayes.expressions.solving import limits_on
from plainbayes.inference import narration
from plainbayes.inference.conditionals.closed import Closed
from plainbayes.inference.graph import variable_for
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import Indicator, LogMass
from plainbayes.inference.traits import Traits
from plainbayes.numerics import Array

_MOST_STRETCHES = 5000


def sum_over_stretches(plan: Plan, variable: Variable) -> bool:
    """The other terms are level between those numbers, so the integral is a sum of prior masses."""
    is_rough = Traits.ROUGH in plan.traits[variable]
    if not is_rough or variable.is_discrete or variable.shape:
        return False
    own, others = plan.uses(variable)
    if own is None or parents(own.distribution) or not own.distribution.is_proper:
        return False
    if all(isinstance(term, Indicator) for term in others):
        return False
    prior, edges = own.distribution, _edges(variable, others)
    if edges is None or len(edges) > _MOST_STRETCHES:
        return False
    counter = DiscreteUniform(0, len(edges) - 2)
    stretch = variable_for(f"stretch of {variable}", counter)
    lower, upper, middle = (
        Constant(x).at(stretch) for x in (edges[:-1], edges[1:], _inside(edges))
    )
    plan.replace([own], LogMass(prior, lower, upper))
    plan.unknowns[stretch], plan.guides[stretch] = None, counter
    plan.traits[stretch] |= Traits.ROUGH
    plan.replace(others, *[term.substitute({variable: middle}) for term in others])
    base = uncut(prior)
    plan.remove(Closed(variable, Truncated(base, lower, upper)))
    plan.say(narration.stretched, variable, stretch, edges)
    return True


def _inside(edges: Array) -> Array:
    """A point in each stretch. Far out, a log or a root in a comparison may be undefined."""
    inner = edges[1:-1] if len(edges) > 2 else np.clip([0.0], *edges)
    nudges = 1e-6 * np.where(inner == 0, 1, np.abs(inner))
    ends = np.clip([inner[0] - nudges[0], *edges[1:-1], inner[-1] + nudges[-1]], *edges[[0, -1]])
    return (ends[:-1] + ends[1:]) / 2


def _edges(variable: Variable, terms: list[Expression]) -> Any:
    """The ends of the stretches, or None if a term holds the unknown in any other way."""
    events = (node for term in terms for node in term.nodes() if node.is_event)
    limits = {e: limits_on(variable, e) for e in events if e.variables == {variable}}
    blanks: Any = {event: Variable("side", event.shape) for event in limits if limits[event]}
    if any(variable in term.substitute(blanks).variables for term in terms):
        return None
    bounds: Any = [limit.bound for event in blanks for limit in limits[event] or ()]
    places = np.concatenate([variable.range, *[np.ravel(bound.value) for bound in bounds]])
    return np.unique(np.clip(places, *variable.range))
