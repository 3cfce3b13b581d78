"""The posterior probability of an event."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.distributions import Distribution, comparison
from plainbayes.errors import ImpossibleDataError
from plainbayes.expressions import Call, Constant, Expression
from plainbayes.expressions.core import COMPARISONS
from plainbayes.expressions.rows import take
from plainbayes.expressions.solving import is_call, limits_on, normalised
from plainbayes.inference import narration
from plainbayes.inference.marginal import Marginal
from plainbayes.inference.statement import linear_in_continuous

if TYPE_CHECKING:
    from plainbayes.inference.queries import Query


def chance(query: Query, event: Expression) -> Any:
    """The probability of the event, or of each in a vector of them."""
    about, event = event, normalised(query.solution.plan.expand(event))
    if isinstance(event, Constant):
        return event.value * 1.0 if event.shape else float(event.value)
    found = _by_comparison(query, event, about)
    if found is not None:
        return found
    if event.shape:
        rows = [chance(query.aside(), take(event, row)) for row in range(np.prod(event.shape))]
        return np.reshape(rows, event.shape)
    is_discrete = all(variable.is_discrete for variable in event.variables)
    if is_call(event, np.logical_or) and not is_discrete:
        first, second = event.children
        query.say(narration.either, first, second)
        return min(
            chance(query, first) + chance(query, second) - chance(query, first & second), 1.0
        )
    if is_call(event, np.equal, np.not_equal) and any(map(linear_in_continuous, event.children)):
        return float(is_call(event, np.not_equal))
    try:
        solution, _, log_chance = query.solution.given(event, [])
    except ImpossibleDataError:
        query.say(narration.chance_by_evidence, about, None, 0.0)
        return 0.0
    probability = min(float(np.exp(log_chance)), 1.0)
    query.say(narration.chance_by_evidence, about, solution, probability)
    return probability


def _by_comparison(query: Query, event: Expression, about: Expression) -> Any:
    """Compare two marginals, where they are independent and exact, or that is the smoother way."""
    if not isinstance(event, Call) or event.function not in COMPARISONS:
        return None
    solution, (left, right) = query.solution, event.children
    is_order = event.function not in (np.equal, np.not_equal)
    if (
        left.variables
        and right.variables
        and (event.shape or solution.sources(left) & solution.sources(right))
    ):
        if not is_order or all(variable.is_discrete for variable in event.variables):
            return None
        left, right = left - right, Constant(0.0)
    unknown = left if left.variables else right
    # An event that cannot be solved for any unknown would be a jump inside the integrand.
    is_tangled = is_order and _is_tangled(query, event)
    if not is_tangled and any(_needs_core(query, side) for side in (left, right) if side.variables):
        return None
    steps = len(query.steps)
    a, b = (query.marginal(side) if side.variables else side.value[()] for side in (left, right))  # type: ignore[attr-defined]
    if not is_tangled and not unknown.shape and any(isinstance(side, Marginal) for side in (a, b)):
        del query.steps[steps:]
        return None
    if is_order:
        a, b = (a, b) if event.function in (np.greater, np.less_equal) else (b, a)
        is_strict = event.function in (np.greater, np.less)
        probability = comparison.prob_gt(a, b) if is_strict else _at_least(b, a)
    else:
        probability = comparison.prob_eq(*((a, b) if isinstance(a, Distribution) else (b, a)))
        probability = probability if event.function is np.equal else 1 - probability
    query.say(narration.compared, about, (left, right), (a, b), event.function, probability)
    return probability


def _at_least(a: Any, b: Any) -> Any:
    """P(a ≥ b), with no subtraction from one to spoil a small probability."""
    greater = comparison.prob_gt(a, b)
    return greater + comparison.prob_eq(*((a, b) if isinstance(a, Distribution) else (b, a)))


def _needs_core(query: Query, side: Expression) -> bool:
    """Whether the side is worked out numerically, and is more than a table's own unknown."""
    cores = [query.solution.core_of[v] for v in side.variables if v in query.solution.core_of]
    return not side.shape and any(core.dims or side.children for core in cores)


def _is_tangled(query: Query, event: Expression) -> bool:
    variables, core_of = event.variables, query.solution.core_of
    if event.shape or any(v.is_discrete or v not in core_of for v in variables):
        return False
    return max(core_of[v].dims for v in variables) > 1 and not any(
        limits_on(v, event) for v in variables
    )
