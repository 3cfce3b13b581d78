"""The chance that all, or any, of some events hold, each on its own member of a group."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainbayes.expressions import Expression, as_expression
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.extremes import member_by_member
from plainbayes.expressions.operations import ORDERINGS
from plainbayes.expressions.solving import conjuncts, normalised
from plainbayes.inference import narration
from plainbayes.inference.answers.dependence import is_of_drawn_members, rows_share
from plainbayes.inference.answers.member_distributions import (
    MOST_EVENTS,
    MOST_SHARED,
    distribution_given,
)
from plainbayes.inference.answers.query import Query
from plainbayes.inference.over_core.expectation import expectation
from plainbayes.inference.routes import Approximation
from plainbayes.inference.traits import is_rough
from plainbayes.numerics.tolerances import AIM, DEPTH, TINY


def by_members(query: Query, event: Expression, about: Expression) -> Approximation[float] | None:
    """Given what the members share, the chances of their events multiply."""
    solution, event = query.solution, member_by_member(event, MOST_EVENTS)
    parts = conjuncts(event)
    if is_any := len(parts) == 1:
        parts = [normalised(part, negate=True) for part in conjuncts(~event)]
    are_simple = all(is_call(part, *ORDERINGS) and not part.is_all_discrete for part in parts)
    if not (len(parts) > 1 and are_simple and is_of_drawn_members(solution, event)):
        return None
    shared = rows_share(solution, parts)
    laws: list[Any] = [distribution_given(solution, shared, part) for part in parts]
    if not all(laws):
        return None
    chances = as_expression([law.distribution.p for law in laws])
    if solution.dims_of([chances]) > max(MOST_SHARED, sum(core.dims for core in solution.cores)):
        return None
    core, (chances,) = solution.core_for([chances])
    given = -np.expm1(np.log1p(-chances).sum()) if is_any else chances.prod()
    core = core.with_breaks_of(given)
    share, error = expectation(
        core,
        lambda points, _: points[given],
        [given],
        units=lambda total: np.maximum(total, TINY),
        is_smooth=not is_rough(given),
    )
    # Much of a rare event's mass may lie beyond the nodes.
    if not share * AIM > np.exp(-DEPTH):
        return None
    found = Approximation(float(share), share * max(error, core.error) + np.exp(-DEPTH))
    query.say(narration.multiplied, about, is_any, *found)
    return found
