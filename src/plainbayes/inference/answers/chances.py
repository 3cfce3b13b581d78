"""The posterior probability of an event."""

from __future__ import annotations

import math
import operator
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.distributions.derived.comparison import prob_gt
from plainbayes.errors import AccuracyError, ImpossibleDataError, LimitError
from plainbayes.expressions import Call, Constant, Expression
from plainbayes.expressions.core import COMPARISONS, ORDERINGS, is_call
from plainbayes.expressions.extremes import member_by_member
from plainbayes.expressions.linear import linear_pieces, offset_of, slopes_of
from plainbayes.expressions.rows import take
from plainbayes.expressions.solving import conjuncts, normalised
from plainbayes.expressions.workload import work_of
from plainbayes.inference import narration
from plainbayes.inference.answers.direct import from_nodes
from plainbayes.inference.answers.draws import draw
from plainbayes.inference.conditionals.block import Block
from plainbayes.inference.cores.core import Core
from plainbayes.inference.statement import never_tie
from plainbayes.inference.traits import is_rough
from plainbayes.limits import WORST_ERROR
from plainbayes.numerics import Array
from plainbayes.numerics.cubature import Rule
from plainbayes.numerics.estimates import Estimate, estimate
from plainbayes.numerics.proposals import UNCOVERED

if TYPE_CHECKING:
    from plainbayes.inference.answers.queries import Query

_MOST_SIDES, _WORK_OF_DRAWS, _FEWEST_HITS = 4, 1e8, 1000
_MOST_UNEQUAL = 10
# A rare event keeps about three digits where that is cheap, and is refused with under one.
_GOOD_SHARE, _WORST_SHARE = 1e-3, 0.1


def chance(query: Query, event: Expression) -> Any:
    """The probability of the event, or of each in a vector of them, with its error."""
    solution, about = query.solution, event
    event = normalised(solution.plan.expand(event))
    if isinstance(event, Constant):
        return estimate(event.value * 1.0, 0.0)
    event = member_by_member(event)
    if event.shape:
        return _of_each(query, event, about)
    if is_call(event, np.equal, np.not_equal) and never_tie(*event.children):
        return Estimate(is_call(event, np.not_equal), 0.0)
    aim = max([core.good_enough for core in solution.cores], default=solution.plan.tol or 1e-6)
    limit = solution.plan.tol or WORST_ERROR
    best: tuple[Estimate, Query] | None = None
    refusal: Exception | None = None
    for route in _SHORTCUTS + _THOROUGH:
        inner = query.aside()
        try:
            found = None if route.__name__ in solution.plan.skipped else route(inner, event, about)
        except (AccuracyError, LimitError) as reason:
            found, refusal = None, refusal if route in _SHORTCUTS else refusal or reason
        if found is not None and (best is None or found.error < best[0].error):
            best = found, inner
        is_good = best and _is_within(best[0], 3 * aim, max(_GOOD_SHARE, 10 * aim))
        if best and (is_good or (route in _THOROUGH and _is_within(best[0], limit, _WORST_SHARE))):
            query.adopt(best[1])
            return Estimate(min(max(best[0], 0.0), 1.0), best[0].error)
    raise refusal or AccuracyError(narration.chance_out_of_reach(about))


def _is_within(found: Estimate, error: float, share: float) -> bool:
    return found.error <= min(error, share * found)


def _of_each(query: Query, events: Expression, about: Expression) -> Any:
    inner = query.aside()
    found = _compare_marginals(inner, events, about, must_be_exact=False)
    if found is not None:
        query.adopt(inner)
        return found
    rows = [chance(query.aside(), take(events, row)) for row in range(np.prod(events.shape))]
    return estimate(np.reshape(rows, events.shape), [row.error for row in rows])


# Each route gives a chance with its error, or None where it does not apply.


def by_closed_forms(query: Query, event: Expression, about: Expression) -> Estimate | None:
    """Compare exact marginals; or numerical ones, if the event would need a huge table."""
    return _compare_marginals(query, event, about, must_be_exact=not _sums_many_counts(event))


def by_marginals(query: Query, event: Expression, about: Expression) -> Estimate | None:
    """As evidence, an event keeps every unknown that it holds; a marginal may need far fewer."""
    return _compare_marginals(query, event, about, must_be_exact=False)


def by_density_of_gap(query: Query, event: Expression, about: Expression) -> Estimate | None:
    """Read the chance from the density of the gap between the sides: no new integral."""
    core = _only_core(query, event)
    if core is None or core.dims < 2 or event.is_all_discrete or not is_call(event, *ORDERINGS):
        return None
    assert isinstance(event, Call)
    gap = event.children[0] - event.children[1]
    if is_rough(gap):
        return None
    density, error = from_nodes(core, gap)
    probability = _compared(density, event.function, 0.0)
    query.say(
        narration.compared, about, (gap, Constant(0.0)), (density, 0.0), event.function, probability
    )
    return Estimate(probability, error / 2)


def by_share_of_nodes(query: Query, event: Expression, about: Expression) -> Estimate | None:
    """In many dimensions, a middling chance is best found by counting quasi-random nodes."""
    core = _only_core(query, event)
    if core is None or core.dims <= 3 or event.is_all_discrete:
        return None

    def measure(rule: Rule) -> tuple[Array, Any]:
        nodes = core.nodes(rule, event.variables)
        return nodes.points()[event] @ np.exp(nodes.log_shares), 1.0

    probability, error, _ = core.refine(measure, [event], is_smooth=False)
    query.say(narration.counted, about, core, probability, error)
    return Estimate(probability, max(error, core.error * probability)) if probability else None


def by_separate_cases(query: Query, event: Expression, about: Expression) -> Estimate | None:
    """An `or` could not become a limit, but the two cases of it can."""
    cases = _separate_cases(event, with_discrete=False)
    return _sum_of_cases(query, about, cases) if cases else None


def as_evidence(query: Query, event: Expression, about: Expression) -> Estimate | None:
    """The share of the total that is left given the event; a tiny one keeps its digits."""
    try:
        solution, _, log_chance = query.solution.given(event, [], _WORST_SHARE)
    except ImpossibleDataError:
        query.say(narration.chance_by_evidence, about, None, 0.0)
        return Estimate(0.0, 0.0)
    probability = min(float(np.exp(log_chance)), 1.0)
    query.say(narration.chance_by_evidence, about, solution, probability)
    return Estimate(probability, probability * (solution.error + query.solution.error))


def by_discrete_cases(query: Query, event: Expression, about: Expression) -> Estimate | None:
    """Where one table would be too large, each case of an `or` may have a smaller one."""
    cases = _separate_cases(event, with_discrete=True) if event.is_all_discrete else []
    return _sum_of_cases(query, about, cases) if cases else None


def by_draws(query: Query, event: Expression, about: Expression) -> Estimate | None:
    """The last resort for continuous unknowns: a share of independent draws with a fixed seed."""
    solution = query.solution
    work = work_of([event]) + sum(each.work for each in solution.plan.conditionals)
    count, rng = int(np.clip(_WORK_OF_DRAWS / work, 40_000, 1_000_000)), np.random.default_rng(0)
    if solution.plan.tol or event.is_all_discrete or count * work > 20 * _WORK_OF_DRAWS:
        return None
    hits = sum(draw(solution, [event], count // 20, rng)[0].sum() for _ in range(20))
    if min(hits, count - hits) < _FEWEST_HITS:
        return None
    share = float(hits / (count // 20 * 20))
    error = 3 * (share * (1 - share) / count) ** 0.5 + UNCOVERED * bool(solution.cores)
    query.say(narration.drawn, about, count, share, error)
    return Estimate(share, error)


def by_draws_of_block(query: Query, event: Expression, about: Expression) -> Estimate | None:
    """No rule takes many comparisons among the members of a Gaussian block one by one."""
    sides = sum(is_call(node, *ORDERINGS) for node in event.nodes())
    is_block = isinstance(query.solution.youngest(event.variables), Block)
    return by_draws(query, event, about) if sides > _MOST_SIDES and is_block else None


def by_inclusion_exclusion(query: Query, event: Expression, about: Expression) -> Estimate | None:
    """P(A and x ≠ y) is P(A) − P(A and x = y), in which an equation removes an unknown."""
    parts = conjuncts(event)
    unequal = [part for part in parts if is_call(part, np.not_equal)]
    if not event.is_all_discrete or not 0 < len(unequal) < _MOST_UNEQUAL or len(parts) < 2:
        return None
    rest = reduce(operator.and_, [part for part in parts if part is not unequal[-1]])
    whole, less = (chance(query, each) for each in (rest, rest & ~unequal[-1]))
    return Estimate(whole - less, whole.error + less.error + 1e-15 * whole)


_SHORTCUTS = (by_closed_forms, by_density_of_gap, by_share_of_nodes)
_THOROUGH = (
    by_draws_of_block,
    by_separate_cases,
    as_evidence,
    by_discrete_cases,
    by_inclusion_exclusion,
    by_marginals,
    by_draws,
)


def _only_core(query: Query, event: Expression) -> Core | None:
    cores = {query.solution.core_of.get(variable) for variable in event.variables}
    return cores.pop() if len(cores) == 1 else None


def _sum_of_cases(query: Query, about: Expression, cases: list[Expression]) -> Estimate:
    query.say(narration.either, about, *cases)
    chances = [chance(query, case) for case in cases]
    return Estimate(sum(chances), sum(each.error for each in chances))


def _separate_cases(event: Expression, with_discrete: bool) -> list[Expression]:
    """Two events with no overlap, if it has an `or`."""
    parts = conjuncts(event)
    for part in parts:
        if is_call(part, np.logical_or) and (with_discrete or not part.is_all_discrete):
            # A chain of `or` grows on its left, and its opposite is then a plain chain of `and`.
            earlier, last = part.children
            rest = [other for other in parts if other is not part]
            return [reduce(operator.and_, rest, case) for case in (earlier, ~earlier & last)]
    return []


def _compare_marginals(
    query: Query, event: Expression, about: Expression, must_be_exact: bool
) -> Any:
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
    endless = sum(math.prod(v.shape) for v in event.variables if v.range[1] == np.inf)
    if not event.is_all_discrete or endless <= 2 or not is_call(event, *COMPARISONS):
        return False
    weights, _ = as_sum(operator.sub(*event.children))
    return weights is not None and len({w for own in weights.values() for w in own if w}) == 1


def as_sum(expression: Expression) -> tuple[dict[Any, Array] | None, Expression]:
    """If it is linear, the weights of the unknowns that do not cancel, and the offset."""
    pieces = linear_pieces(expression, expression.variables)
    if pieces is None or any(piece.factor.variables for piece in pieces):
        return None, expression
    weights: dict[Any, Any] = {}
    for piece in slopes_of(pieces):
        own = piece.times(piece.factor).matrix(1)[0]
        weights[piece.variable] = weights.get(piece.variable, 0) + own
    return {variable: own for variable, own in weights.items() if own.any()}, offset_of(pieces)


def _compared(a: Any, comparison: Any, b: Any) -> Any:
    """The chance that independent draws, or a draw and a number, compare in this way."""
    if comparison not in ORDERINGS:
        return _tie(a, b) if comparison is np.equal else 1 - _tie(a, b)
    a, b = (a, b) if comparison in (np.greater, np.greater_equal) else (b, a)
    return prob_gt(a, b) + (0.0 if comparison in (np.greater, np.less) else _tie(a, b))


def _tie(a: Any, b: Any) -> Any:
    return a.prob_eq(b) if isinstance(a, Distribution) else b.prob_eq(a)
