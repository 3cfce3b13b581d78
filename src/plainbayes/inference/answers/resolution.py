"""Choosing how to find the density of an average: the cheapest way that is accurate enough."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.distributions.symbolic import concrete, parents, stacked
from plainbayes.errors import AccuracyError, ImproperError, LimitError
from plainbayes.expressions import Index
from plainbayes.expressions.whole import has_separate_values
from plainbayes.inference.answers.averaging import Average
from plainbayes.inference.answers.batches import Batch, spread_to
from plainbayes.inference.answers.marginal import Marginal, Resolved
from plainbayes.inference.answers.pruning import pruned
from plainbayes.inference.conditionals.base import Law
from plainbayes.inference.conditionals.members import Members
from plainbayes.limits import MAX_GROUP_DENSITIES

if TYPE_CHECKING:
    from plainbayes.inference.answers.queries import Query

Member = Callable[[int], Distribution]

# Past this many members, or at this error, one more integral a member is not worth its time.
_MANY_MEMBERS, _FAIR_ERROR = 100, 1e-3
# A mixture with few components is quick to query; one with many is a last resort.
_FEW_NODES, _MANY_NODES = 150, 1e5
# Members times nodes, past which quantiles take a noticeable time.
_MANY_COMPONENTS = 1e5
_MASS_AT_POLE = 1e-2


def resolve(query: Query, average: Average, member: Member) -> Resolved:
    core, shape = average.core, average.quantity.shape
    is_costly = bool(shape) or average.law.distribution is None
    fair = core.plan.tol or (_FAIR_ERROR if is_costly else 10 * core.good_enough)
    best: Any = (None, math.inf)
    for tried, found in enumerate(_from_nodes(average, fair)):
        best = min(found, best, key=itemgetter(1))
        if best[1] <= (fair if tried and is_costly else core.good_enough):
            break
    if best[0] is None:
        return _by_new_integrals(query, average, member)
    if best[1] > fair and math.prod(shape) <= _MANY_MEMBERS:
        # New integrals can fail on densities that a mixture takes in its stride, such as poles.
        with suppress(ImproperError, AccuracyError, LimitError):
            best = min(best, _by_new_integrals(query, average, member), key=itemgetter(1))
    return spread_to(best[0], shape), core.checked(best[1], average.about)


def resolve_members(member: Member, size: int) -> Resolved:
    members = [member(position) for position in range(size)]
    error = max(each.quantile_error for each in members)
    return stacked(members) or Batch(members), error


def _from_nodes(average: Average, fair: float) -> Iterator[Resolved]:
    """The densities that the core's own rules give, the cheapest first."""
    size, is_discrete = math.prod(average.quantity.shape), has_separate_values(average.quantity)
    if average.law.source is not None:
        yield average.from_members(is_discrete)
    elif average.law.distribution is not None:
        mixture: Any
        mixture, error = average.fine_mixture(_FEW_NODES)
        is_large = size * len(getattr(mixture, "weights", ())) > _MANY_COMPONENTS
        if is_large and not is_discrete and len(mixture.shape) == 1 and size > _MANY_MEMBERS:
            few, loss = pruned(mixture)
            if loss <= max(error, fair / 5):
                mixture, error = few, max(error, loss)
        yield mixture, error
        is_smooth = not (is_discrete or average.is_below_rounding or _has_pole(mixture))
        if error <= fair and (is_large or not is_smooth):
            return
        if is_smooth and size <= MAX_GROUP_DENSITIES:
            yield average.from_members(is_discrete)
        yield average.fine_mixture(_MANY_NODES / size)


def _has_pole(mixture: Any) -> bool:
    """Whether some member has real mass so near an edge that no grid could resolve it."""
    (lower, upper), near = mixture.support(), 1e-9 * mixture._bulk()[1]
    is_bounded = np.isfinite(lower).all(), np.isfinite(upper).all()
    below = is_bounded[0] and np.any(mixture._cdf(lower + near) > _MASS_AT_POLE)
    return bool(below or (is_bounded[1] and np.any(mixture._sf(upper - near) > _MASS_AT_POLE)))


def _by_new_integrals(query: Query, average: Average, member: Member) -> Resolved:
    expression, closed, solution = average.quantity, average.law.distribution, query.solution
    if expression.shape:
        return resolve_members(member, expression.shape[0])
    effects = solution.youngest(expression.variables)
    if isinstance(effects, Members) and isinstance(expression, Index) and closed is None:
        own = effects.member(expression.positions, solution.plan)
        if not parents(own):
            return concrete(own), solution.error
        return Average(solution, Law.of(own), expression, average.about).fine_mixture(_FEW_NODES)
    unknown = [value for value in closed.parameters if value.variables] if closed else []
    if has_separate_values(expression) and len(unknown) == 1 and not unknown[0].shape:
        parameter = query.marginal(unknown[0])
        counts, error = average.through(unknown[0], parameter)
        return counts, max(error, parameter.quantile_error)
    found = query.over_core(expression, average.about)
    return found.resolution if isinstance(found, Marginal) else (found, solution.error)
