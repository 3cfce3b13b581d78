"""The distribution of an expression from those of its parts, or of its cases."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from plainbayes.distributions import Bernoulli, Distribution, Pmf
from plainbayes.distributions.accuracy import inherit
from plainbayes.distributions.derived.closed_forms import sum_of_pair
from plainbayes.distributions.mixtures.atoms import WithAtoms, mixture_of
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.errors import AccuracyError, ImpossibleDataError, LimitError
from plainbayes.expressions import (
    Call,
    Constant,
    Expression,
    Total,
    Variable,
    as_expression,
)
from plainbayes.expressions.calls import is_call, is_constant
from plainbayes.expressions.discreteness import is_step
from plainbayes.expressions.operations import Function
from plainbayes.expressions.solving import may_vanish
from plainbayes.expressions.vectors import Position
from plainbayes.inference import narration
from plainbayes.inference.answers.corners import Case, smooth_cases
from plainbayes.inference.answers.marginal import Marginal
from plainbayes.inference.answers.probabilities import as_sum, chance
from plainbayes.inference.answers.query import Query
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.cores.core import Core
from plainbayes.inference.over_core.moments import Moments
from plainbayes.inference.over_core.tables import likely_settings
from plainbayes.inference.routes import Approximation
from plainbayes.inference.solution import Solution
from plainbayes.numerics.estimates import Estimate
from plainbayes.numerics.tolerances import AIM, EPS, FAIR_ERROR, LEAST_SPREAD

# One minus a smaller chance keeps too few of its digits.
_LOST_BESIDE_ONE = EPS / AIM
_ARITHMETIC: dict[Function, Callable] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
}
_OF_MANY: dict[np.ufunc, str] = {np.add: "sum_of", np.minimum: "min_of", np.maximum: "max_of"}


def by_parts(query: Query, expression: Expression, about: Expression) -> Distribution | None:
    """Combine the marginals of independent parts, as distributions combine."""
    if expression.is_event:
        return _of_event(query, expression)
    if isinstance(expression, Position):
        positions = range(expression.children[0].shape[0])
        chances = [chance(query.aside(), expression == i) for i in positions]
        return inherit(Pmf(positions, chances), _in_spreads(chances))
    if isinstance(expression, Total):
        return _of_independent_members(query, expression)
    return _of_arguments(query, expression, about) if isinstance(expression, Call) else None


def _of_event(query: Query, event: Expression) -> Distribution:
    """The sd of an event that is all but certain rests on the digits of its opposite's chance."""
    found = chance(query, event)
    if found > 1 - FAIR_ERROR and 1 - found < max(found.error / FAIR_ERROR, _LOST_BESIDE_ONE):
        with suppress(AccuracyError, LimitError):
            rare = chance(query.aside(), ~event)
            if 0 < rare < _LOST_BESIDE_ONE:
                return inherit(Pmf([0, 1], [rare, 1 - rare]), _in_spreads([rare]))
            found = Estimate(1 - rare, rare.error)
    return inherit(Bernoulli(found), _in_spreads([found]))


def _in_spreads(chances: list[Estimate]) -> float:
    """Their errors in standard deviations. What is all but certain has no spread to go by."""
    return sum(p.error / max((p * (1 - p)) ** 0.5, LEAST_SPREAD) for p in chances)


def _of_arguments(query: Query, call: Call, about: Expression) -> Distribution | None:
    solution, function = query.solution, call.function
    first, *others = [child for child in call.children if child.variables]
    is_reciprocal = function is np.divide and first is not call.children[0]
    is_arithmetic = function in _ARITHMETIC and not is_reciprocal
    if others and (not is_arithmetic or solution.sources(first) & solution.sources(others[0])):
        return None
    # A smooth function of anything but one closed form is better taken at the nodes themselves.
    prefers_nodes = not is_arithmetic and not is_step(call)
    if prefers_nodes and (len(first.variables) > 1 or first.variables <= solution.core_of.keys()):
        return None
    inner = query.aside()
    parts: Any = [
        c.value[()] if isinstance(c, Constant) else inner.marginal(c) for c in call.children
    ]
    own = next(part for part in parts if isinstance(part, Distribution))
    if prefers_nodes and (not inner.is_exact or (own.is_discrete and own.finite_moments < np.inf)):
        return None
    try:
        if is_arithmetic:
            result = _ARITHMETIC[function](*parts)
        else:
            inside = _within(own, *first.range)
            result = inside.map(lambda x: function(*[x if part is own else part for part in parts]))
    except (AccuracyError, LimitError):  # cases, or a core's nodes, may still serve
        return None
    query.adopt(inner)
    query.say(narration.combined, about, call, parts, result)
    return result


def _within(marginal: Distribution, lower: float, upper: float) -> Distribution:
    """The marginal, with any bounds put back that were dropped since they hold next to no mass."""
    if marginal.is_discrete:
        return marginal
    least, greatest = marginal.support()
    return marginal.truncate(lower, upper) if least < lower or greatest > upper else marginal


def _of_independent_members(query: Query, total: Total) -> Distribution | None:
    """The sum, least or greatest of a group whose members share nothing."""
    vector, name = total.children[0], _OF_MANY.get(total.operation)
    group = query.solution.first_eliminated([vector]) if isinstance(vector, Variable) else None
    if not isinstance(group, Closed) or group.shape != vector.shape or name is None:
        return None
    each = concrete(group.member(None, query.solution.plan))
    if each.has_unknowns or (each.shape and name != "sum_of"):
        return None
    query.say(narration.of_members, total)
    return reduce(operator.add, each) if each.shape else getattr(each, name)(vector.shape[0])


def by_terms(query: Query, expression: Expression, about: Expression) -> Distribution | None:
    """For dependent terms that cancel, as in t[0] - t[0] or t[0] / t[0], or whose families add."""
    solution = query.solution
    if is_call(expression, np.divide) and not may_vanish(expression.children[1]):
        weights, offset = as_sum(operator.sub(*expression.children))
        if weights == {} and is_constant(offset, 0):
            return Pmf([1])
    weights, offset = as_sum(expression)
    if weights is None or not expression.children:
        return None
    if not weights:
        return query.marginal(offset, about)
    counts: list[Any] = [solution.first_eliminated([variable]) for variable in weights]
    are_single = all(isinstance(each, Closed) and not each.shape for each in counts)
    if not (are_single and all(np.all(own == 1) for own in weights.values())):
        return None
    total, *others = [each.member(None, solution.plan) for each in counts]
    for other in others:
        total = total and sum_of_pair(total, other)
    if total is None or not others or not is_constant(offset, 0):
        return None
    is_apart = all(solution.sources(parent).isdisjoint(counts) for parent in parents(total))
    return query.predict(total, str(about)) if is_apart else None


def by_cases(query: Query, expression: Expression, about: Expression) -> Distribution | None:
    """Where continuous unknowns switch the expression between forms, take each form in turn."""
    cases = smooth_cases(query.solution, expression)
    for event in () if cases else expression.nodes():
        if event.is_event and not event.shape and not event.is_all_discrete:
            cases = [(event, {event: Constant(True)}), (~event, {event: Constant(False)})]
    if not cases:
        return None
    query.is_exact = False
    query.say(narration.by_cases, about, cases[0][0])
    return _mixed(_given_each(query, cases, expression), query.solution.error, expression)


def by_values(query: Query, core: Core, expression: Expression) -> Approximation[Distribution]:
    """A mixture over the values of the discrete unknowns in an expression over one core."""
    cases = [
        (as_expression([variable == value for variable, value in known.items()]), known)
        for known in likely_settings(core, expression)
    ]
    mixed = _mixed(
        _given_each(query.aside(Solution.of(core)), cases, expression), core.error, expression
    )
    found = mixed.resolved if isinstance(mixed, Marginal) else mixed
    return Approximation(found, max(core.error, mixed.quantile_error))


class _Given(NamedTuple):
    """The posterior in one case, an expression as it is there, and the log chance of the case."""

    query: Query
    expression: Expression
    log_chance: float


def _given_each(query: Query, cases: list[Case], expression: Expression) -> list[_Given]:
    found = []
    for event, known in cases:
        with suppress(ImpossibleDataError):
            solution, (moved,), logs = query.solution.given(event, [expression.substitute(known)])
            found.append(_Given(query.aside(solution), moved, logs))
    return found


def _mixed(cases: list[_Given], error: float, expression: Expression) -> Distribution:
    """The law of total probability: a mixture of the expression's distributions in the cases."""
    parts = [case.query.marginal(case.expression) for case in cases]
    if len(parts) == 1:
        return parts[0]
    log_weights = [case.log_chance for case in cases]
    of_weights = error + sum(x.query.solution.error * np.exp(x.log_chance / 2) for x in cases)

    def whole() -> Approximation[Distribution]:
        found = inherit(mixture_of(parts, log_weights), of_weights)
        return Approximation(found, found.quantile_error)

    def moments() -> Moments:
        """These take no density, as it would to find out whether a part has atoms."""
        found = inherit(WithAtoms(parts, softmax(log_weights)), of_weights)
        return Moments(np.asarray(found.mean()), np.asarray(found.var()), found.error)

    def transformed(function: Callable[[Expression], Expression]) -> Distribution:
        moved = [x._replace(expression=function(x.expression)) for x in cases]
        return _mixed(moved, error, function(expression))

    if not any(isinstance(part, Marginal) for part in parts):
        return whole().value
    marginal = Marginal(expression, moments, whole)
    marginal.transformed = transformed
    return marginal
