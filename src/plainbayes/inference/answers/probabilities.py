"""The posterior probability of an event."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.distributions.derived.comparison import prob_gt
from plainbayes.errors import AccuracyError, ImpossibleDataError
from plainbayes.expressions import Call, Constant, Expression, Variable
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.extremes import member_by_member
from plainbayes.expressions.feasibility import are_contradictory
from plainbayes.expressions.linear import linear_pieces, offset_of, slopes_of
from plainbayes.expressions.operations import COMPARISONS, ORDERINGS, Function
from plainbayes.expressions.rows import take
from plainbayes.expressions.solving import conjuncts, limits_on, normalised
from plainbayes.inference import narration
from plainbayes.inference.answers.chains import chance_of_steps
from plainbayes.inference.answers.corners import smooth_cases
from plainbayes.inference.answers.dependence import (
    is_sum,
    is_sum_of_drawn_counts,
    is_sum_of_members,
    terms_of,
)
from plainbayes.inference.answers.member_events import by_members
from plainbayes.inference.answers.monte_carlo import (
    STANDARD_ERRORS,
    bias_of_draws,
    can_draw,
    monte_carlo,
)
from plainbayes.inference.answers.query import Query
from plainbayes.inference.conditionals.base import Memberwise
from plainbayes.inference.conditionals.latent import Latent
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.conditionals.plate import Plate
from plainbayes.inference.log_joint import never_tie
from plainbayes.inference.over_core.expectation import mean_of
from plainbayes.inference.routes import Approximation, Route, most_accurate
from plainbayes.inference.solution import Solution
from plainbayes.inference.terms import size_of
from plainbayes.limits import WORST_ERROR
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.estimates import Estimate, Estimates, estimate

Side = Distribution | Numbers
Chance = Approximation[float]
Finder = Callable[[Query, Expression, Expression], Chance | None]

_MOST_SIDES, _FEWEST_HITS, _COMMON = 4, 1000, 0.025
_MOST_UNEQUAL = 10
# A rare event is refused with less than one sure digit.
_WORST_SHARE = 0.1


def chance(query: Query, event: Expression) -> Any:
    """The probability of the event, or of each in a vector of them, with its error."""
    solution, about = query.solution, event
    event = normalised(solution.plan.expand(event))
    if isinstance(event, Constant):
        return estimate(event.value * 1.0, 0.0)
    event = member_by_member(event)
    if event.shape:
        found = chance_of_steps(query, event, about)
        return _of_each(query, event, about) if found is None else found
    if is_call(event, np.equal, np.not_equal) and never_tie(*event.children):
        return Estimate(is_call(event, np.not_equal), 0.0)
    limit = solution.plan.settings.tol or WORST_ERROR

    def is_allowed(found: Chance) -> bool:
        return found.error <= min(limit, _WORST_SHARE * found.value)

    asides = {find.__name__: (find, query.aside()) for find in _routes(solution, event)}
    routes = (Route(partial(find, own, event, about), is_allowed) for find, own in asides.values())
    best, method, reason = most_accurate(routes, solution.plan.settings.skipped)
    if best is None or not is_allowed(best):
        raise reason or AccuracyError(narration.chance_out_of_reach(about))
    query.adopt(asides[method][1])
    return Estimate(min(max(best.value, 0.0), 1.0), best.error)


def _routes(solution: Solution, event: Expression) -> list[Finder]:
    if event.is_all_discrete:
        # Where one table would be too large, each case may have a smaller one.
        return [by_chain, by_closed_forms, by_ratio_of_totals, by_form, by_cases, by_marginals]
    # An `or` cannot become a limit of an integral, but each case of it can.
    integrals: list[Finder] = [by_cases, by_ratio_of_totals, by_form, by_marginals]
    # No rule takes many comparisons among the members of a Gaussian block one by one.
    sides = sum(is_call(node, *ORDERINGS) for node in event.nodes())
    is_wide = sides > _MOST_SIDES and isinstance(
        solution.first_eliminated(event.variables), Block | Latent
    )
    thorough = [by_draws, *integrals] if is_wide else [*integrals, by_draws]
    return [by_closed_forms, by_expectation, by_members, *thorough]


def _of_each(query: Query, events: Expression, about: Expression) -> Estimate | Estimates:
    inner = query.aside()
    found = _compare_marginals(inner, events, about, must_be_exact=False)
    if found is not None:
        query.adopt(inner)
        return found
    rows = [chance(query.aside(), take(events, row)) for row in range(np.prod(events.shape))]
    return estimate(np.reshape(rows, events.shape), [row.error for row in rows])


def by_closed_forms(query: Query, event: Expression, about: Expression) -> Chance | None:
    """Compare exact marginals; or numerical ones, if the event would need a huge table or rule."""
    solution = query.solution
    is_huge = any(is_sum_of_drawn_counts(solution, side) for side in event.children)
    is_huge = is_huge or _sums_many_counts(event) or _sums_costly_members(solution, event)
    found = _compare_marginals(query, event, about, must_be_exact=not is_huge)
    return None if found is None else Approximation(float(found), found.error)


def by_chain(query: Query, event: Expression, about: Expression) -> Chance | None:
    found = chance_of_steps(query, event, about)
    return None if found is None else Approximation(float(found), found.error)


def by_marginals(query: Query, event: Expression, about: Expression) -> Chance | None:
    """As evidence, an event keeps every unknown that it holds; a marginal may need far fewer."""
    found = _compare_marginals(query, event, about, must_be_exact=False)
    return None if found is None else Approximation(float(found), found.error)


def by_expectation(query: Query, event: Expression, about: Expression) -> Chance | None:
    """In many dimensions, a middling chance is best found as a share of quasi-random nodes."""
    core, *others = {query.solution.core_of.get(variable) for variable in event.variables}
    if others or core is None or core.dims <= 3:
        return None
    share, error = mean_of(core, event, is_smooth=False)
    probability = float(share)
    query.say(narration.counted, about, core, probability, error)
    return Approximation(probability, max(error, core.error * probability)) if share else None


def by_ratio_of_totals(query: Query, event: Expression, about: Expression) -> Chance:
    """The share of the evidence that is left given the event; a tiny one keeps its digits."""
    try:
        solution, _, log_chance = query.solution.given(event, [], _WORST_SHARE)
    except ImpossibleDataError:
        query.say(narration.chance_by_evidence, about, None, 0.0)
        return Approximation(0.0, 0.0)
    probability = min(float(np.exp(log_chance)), 1.0)
    query.say(narration.chance_by_evidence, about, solution, probability)
    return Approximation(probability, probability * (solution.error + query.solution.error))


def by_form(query: Query, event: Expression, about: Expression) -> Chance | None:
    """An event that contradicts itself, or its unknowns' ranges, needs no integral."""
    if not are_contradictory([event]):
        return None
    query.say(narration.chance_by_evidence, about, None, 0.0)
    return Approximation(0.0, 0.0)


def by_cases(query: Query, event: Expression, about: Expression) -> Chance | None:
    """The inclusion-exclusion principle, on an `or`, a maximum or an inequation.

    P(A or B) is P(A) + P(B and not A). P(A and x ≠ y) is P(A) − P(A and x = y), in which the
    equation removes an unknown.
    """
    parts = conjuncts(event)
    is_discrete = event.is_all_discrete
    either = [p for p in parts if is_call(p, np.logical_or) and p.is_all_discrete == is_discrete]
    unequal = [part for part in parts if is_call(part, np.not_equal)]
    if either:
        # A chain of `or` grows on its left, and its opposite is then a plain chain of `and`.
        (earlier, last), rest = either[0].children, [p for p in parts if p is not either[0]]
        cases = [reduce(operator.and_, rest, case) for case in (earlier, ~earlier & last)]
    else:
        cases = _without_corner(query.solution, parts)
    if cases:
        query.say(narration.either, about, cases[0], reduce(operator.or_, cases[1:]))
        chances = [chance(query, case) for case in cases]
        return Approximation(sum(chances), sum(each.error for each in chances))
    if is_discrete and 0 < len(unequal) < _MOST_UNEQUAL and len(parts) > 1:
        others = reduce(operator.and_, [part for part in parts if part is not unequal[-1]])
        whole, less = (chance(query, each) for each in (others, others & ~unequal[-1]))
        return Approximation(whole - less, whole.error + less.error + 1e-15 * whole)
    return None


def _without_corner(solution: Solution, parts: list[Expression]) -> list[Expression]:
    """The event in cases, if one corner is what keeps its parts from becoming limits."""
    stuck = [x for x in parts if not any(limits_on(variable, x) for variable in x.variables)]
    cases = smooth_cases(solution, reduce(operator.and_, stuck)) if stuck else []
    if any(smooth_cases(solution, x.substitute(known)) for _, known in cases for x in stuck):
        return []
    return [reduce(operator.and_, parts, event).substitute(known) for event, known in cases]


def by_draws(query: Query, event: Expression, about: Expression) -> Chance | None:
    """The last resort for continuous unknowns: a share of independent draws with a fixed seed."""
    solution, bias, hits, count = query.solution, bias_of_draws(query.solution), 0, 0
    if solution.plan.settings.tol or not can_draw(solution, event):
        return None

    def add(draws: Array) -> Chance:
        nonlocal hits, count
        hits, count = hits + int(draws.sum()), count + len(draws)
        share, rarer = hits / count, min(hits, count - hits)
        error = STANDARD_ERRORS * (max(share * (1 - share), 1 / count) / count) ** 0.5
        # An event that will soon have a sure digit is worth the work of a poor answer.
        is_short = rarer < _FEWEST_HITS or error + bias > _WORST_SHARE * share
        is_near = (
            rarer >= min(_FEWEST_HITS / 4, count * _COMMON) and bias < _WORST_SHARE * share / 2
        )
        return Approximation(share, np.inf if is_short and is_near else error)

    share, error = monte_carlo(solution, event, add)
    if min(hits, count - hits) < _FEWEST_HITS or error == np.inf:
        return None
    error += bias
    query.say(narration.drawn, about, count, share, error)
    return Approximation(share, error)


def _compare_marginals(
    query: Query, event: Expression, about: Expression, must_be_exact: bool
) -> Estimate | Estimates | None:
    """Compare two independent marginals, or one with a number."""
    if not isinstance(event, Call) or event.function not in COMPARISONS:
        return None
    solution, (left, right) = query.solution, event.children
    are_unknown, is_discrete = bool(left.variables and right.variables), event.is_all_discrete
    if are_unknown and (event.shape or solution.sources(left) & solution.sources(right)):
        if event.function not in ORDERINGS or is_discrete:
            return None
        left, right = left - right, Constant(0.0)
    is_in_cores, is_derived = (
        event.variables <= solution.core_of.keys(),
        left.children or right.children,
    )
    if not event.shape and is_discrete and is_in_cores and is_derived:
        return None
    a, b = (x.value[()] if isinstance(x, Constant) else query.marginal(x) for x in (left, right))
    if must_be_exact and not query.is_exact:
        return None
    # A marginal would itself come back here for a far tail.
    probability = _compared(getattr(a, "resolved", a), event.function, getattr(b, "resolved", b))
    pair = (b, a) if event.function in (np.less, np.greater_equal) else (a, b)
    query.say(narration.compared, about, (left, right), pair, event.function, probability)
    error = sum(side.quantile_error for side in (a, b) if isinstance(side, Distribution))
    return estimate(probability, error)


def _sums_many_counts(event: Expression) -> bool:
    """Whether, as evidence, the comparison would need one table over many counts with no cap."""
    endless = size_of(v for v in event.variables if v.table is None and v.range[1] == np.inf)
    if not event.is_all_discrete or endless <= 2 or not is_call(event, *COMPARISONS):
        return False
    weights, _ = as_sum(operator.sub(*event.children))
    return weights is not None and len({w for own in weights.values() for w in own if w}) == 1


def _sums_costly_members(solution: Solution, event: Expression) -> bool:
    """Whether it compares sums of more than three members, or of a plate's."""
    own = solution.first_eliminated(event.variables)
    # What is tested for equality may be a label, which cannot be subtracted.
    signs = COMPARISONS if any(map(is_sum, event.children)) else ORDERINGS
    if not isinstance(own, Memberwise) or own.variable.is_discrete or not is_call(event, *signs):
        return False
    gap = operator.sub(*event.children)
    is_costly = isinstance(own, Plate) or size_of(x for x in terms_of(gap) if x.variables) > 3
    return is_costly and is_sum_of_members(solution, gap)


def as_sum(expression: Expression) -> tuple[dict[Variable, Array] | None, Expression]:
    """If it is linear, the weights of the unknowns that do not cancel, and the offset."""
    pieces = linear_pieces(expression, expression.variables)
    if pieces is None or any(piece.factor.variables for piece in pieces):
        return None, expression
    weights: dict[Variable, Array] = {}
    for piece in slopes_of(pieces):
        assert piece.variable is not None
        own = piece.times(piece.factor).matrix(1)[0]
        weights[piece.variable] = weights.get(piece.variable, 0) + own
    return {variable: own for variable, own in weights.items() if own.any()}, offset_of(pieces)


def _compared(a: Side, comparison: Function, b: Side) -> Numbers:
    """The chance that independent draws, or a draw and a number, compare in this way."""
    if comparison not in ORDERINGS:
        return _tie(a, b) if comparison is np.equal else 1 - _tie(a, b)
    a, b = (a, b) if comparison in (np.greater, np.greater_equal) else (b, a)
    return prob_gt(a, b) + (0.0 if comparison in (np.greater, np.less) else _tie(a, b))


def _tie(a: Side, b: Side) -> Numbers:
    if isinstance(a, Distribution):
        return a.prob_eq(b)
    assert isinstance(b, Distribution)
    return b.prob_eq(a)
