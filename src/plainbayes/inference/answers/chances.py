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
from plainbayes.expressions.solving import conjuncts, limits_on, normalised
from plainbayes.expressions.workload import work_of
from plainbayes.inference import narration
from plainbayes.inference.answers.direct import continuous_density, from_nodes
from plainbayes.inference.answers.draws import draw
from plainbayes.inference.conditionals.block import Block
from plainbayes.inference.statement import never_tie
from plainbayes.numerics import Array
from plainbayes.numerics.cubature import Rule

if TYPE_CHECKING:
    from plainbayes.inference.answers.queries import Query

_MOST_SIDES, _WORK_OF_DRAWS, _FEWEST_HITS = 4, 1e8, 1000


def chance(query: Query, event: Expression) -> Any:
    """The probability of the event, or of each in a vector of them."""
    about, event = event, normalised(query.solution.plan.expand(event))
    if isinstance(event, Constant):
        return event.value * 1.0 if event.shape else float(event.value)
    event = member_by_member(event)
    found = _by_comparison(query, event, about)
    if found is not None:
        return found
    if event.shape:
        rows = [chance(query.aside(), take(event, row)) for row in range(np.prod(event.shape))]
        return np.reshape(rows, event.shape)
    if _is_many_sided(query, event) and (found := _by_draws(query, event, about)):
        return found
    if cases := _separate_cases(event):
        query.say(narration.either, about, *cases)
        return min(sum(chance(query, case) for case in cases), 1.0)
    if is_call(event, np.equal, np.not_equal) and never_tie(*event.children):
        return float(is_call(event, np.not_equal))
    try:
        return _by_share_of_nodes(query, event, about) or _as_evidence(query, event, about)
    except (AccuracyError, LimitError):
        # As evidence, an event keeps every unknown that it holds; a marginal may need far fewer.
        found = _by_comparison(query, event, about, is_last_resort=True)
        found = _by_draws(query, event, about) if found is None else found
        if found is None:
            raise
        return found


def _is_many_sided(query: Query, event: Expression) -> bool:
    """Whether it compares many members of a Gaussian block, which no rule takes one by one."""
    sides = sum(is_call(node, *ORDERINGS) for node in event.nodes())
    return sides > _MOST_SIDES and isinstance(query.solution.youngest(event.variables), Block)


def _by_draws(query: Query, event: Expression, about: Expression) -> float | None:
    """The last resort, for a middling chance: its share of independent draws with a fixed seed."""
    solution = query.solution
    work = work_of([event]) + sum(each.work for each in solution.plan.conditionals)
    count, rng = int(np.clip(_WORK_OF_DRAWS / work, 40_000, 1_000_000)), np.random.default_rng(0)
    if solution.plan.tol or count * work > 20 * _WORK_OF_DRAWS:
        return None
    hits = sum(draw(solution, [event], count // 20, rng)[0].sum() for _ in range(20))
    if min(hits, count - hits) < _FEWEST_HITS:
        return None
    share = float(hits / (count // 20 * 20))
    query.say(narration.drawn, about, count, share, 2 * (share * (1 - share) / count) ** 0.5)
    return share


def _separate_cases(event: Expression) -> list[Expression]:
    """Two events with no overlap, if it has an `or`, which could not become a limit."""
    parts = conjuncts(event)
    for part in parts:
        if is_call(part, np.logical_or) and not part.is_all_discrete:
            # A chain of `or` grows on its left, and its opposite is then a plain chain of `and`.
            earlier, last = part.children
            rest = [other for other in parts if other is not part]
            return [reduce(operator.and_, rest, case) for case in (earlier, ~earlier & last)]
    return []


def _as_evidence(query: Query, event: Expression, about: Expression) -> float:
    """The share of the total that is left given the event; a tiny one keeps its digits."""
    try:
        solution, _, log_chance = query.solution.given(event, [])
    except ImpossibleDataError:
        query.say(narration.chance_by_evidence, about, None, 0.0)
        return 0.0
    probability = min(float(np.exp(log_chance)), 1.0)
    query.say(narration.chance_by_evidence, about, solution, probability)
    return probability


def _by_share_of_nodes(query: Query, event: Expression, about: Expression) -> float | None:
    """In many dimensions, a middling chance is best found by counting quasi-random nodes."""
    cores = {query.solution.core_of.get(variable) for variable in event.variables}
    core = cores.pop()
    if cores or core is None or core.dims <= 3 or event.is_all_discrete:
        return None

    def measure(rule: Rule) -> tuple[Array, Any]:
        nodes = core.nodes(rule, event.variables)
        return nodes.points()[event] @ np.exp(nodes.log_shares), 1.0

    chance, error, _ = core.refine(measure, [event], is_smooth=False)
    if chance < 10 * error or error > core.limit:
        return None
    query.say(narration.counted, about, core, chance, error)
    return min(float(chance), 1.0)


def _by_comparison(
    query: Query, event: Expression, about: Expression, is_last_resort: bool = False
) -> Any:
    """Compare two independent marginals, or one with a number, where that is as good as any way."""
    if not isinstance(event, Call) or event.function not in COMPARISONS:
        return None
    solution, (left, right) = query.solution, event.children
    is_order, is_discrete = event.function in ORDERINGS, event.is_all_discrete
    are_unknown = bool(left.variables and right.variables)
    if are_unknown and (event.shape or solution.sources(left) & solution.sources(right)):
        if not is_order or is_discrete:
            return None
        left, right = left - right, Constant(0.0)
    cores = {solution.core_of.get(variable) for variable in event.variables}
    is_in_cores, is_derived = None not in cores, bool(left.children or right.children)
    if not event.shape and is_discrete and is_in_cores and is_derived:
        return None
    inner = query.aside()
    a, b = (x.value[()] if isinstance(x, Constant) else inner.marginal(x) for x in (left, right))
    is_long_sum = not (event.shape or inner.is_exact) and _sums_many_counts(event)
    if not (event.shape or inner.is_exact or is_last_resort or is_long_sum):
        is_smooth_gap = is_order and is_in_cores and len(cores) == 1 and not is_discrete
        return _from_nodes(query, event, about) if is_smooth_gap else None
    probability = _compared(a, event.function, b)
    errors = (getattr(side, "quantile_error", 0.0) for side in (a, b))
    margin = 10 if is_last_resort else 100 if is_long_sum else 0
    if margin and probability < margin * max(errors):
        return None
    query.adopt(inner)
    pair = (b, a) if event.function in (np.less, np.greater_equal) else (a, b)
    query.say(narration.compared, about, (left, right), pair, event.function, probability)
    return probability


def _sums_many_counts(event: Call) -> bool:
    """Whether, as evidence, the comparison would need one table over many counts with no cap."""
    endless = sum(math.prod(v.shape) for v in event.variables if v.range[1] == np.inf)
    if not event.is_all_discrete or endless <= 2:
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


def _from_nodes(query: Query, event: Any, about: Expression) -> float | None:
    """Read a middling chance from the density of the gap between the sides: no new integral.

    An event that cannot be solved for any unknown would be a jump in that integral, so it is read
    from this density however small its chance.
    """
    core = query.solution.core_of[next(iter(event.variables))]
    if core.dims < 2:
        return None
    gap = event.children[0] - event.children[1]
    is_solvable = any(limits_on(variable, event) for variable in event.variables)
    found = from_nodes(core, gap) if is_solvable else continuous_density(core, gap)
    if found is None:
        return None
    density, error = found
    chance = _compared(density, event.function, 0.0)
    if is_solvable and (error > 3 * core.good_enough or min(chance, 1 - chance) < 100 * error):
        return None
    sides = gap, Constant(0.0)
    query.say(narration.compared, about, sides, (density, 0.0), event.function, chance)
    return chance
