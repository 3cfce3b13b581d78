"""Removing a whole number that an equation fixes, given the others."""

from __future__ import annotations

import math

import numpy as np

from plainbayes.expressions import Variable, as_expression
from plainbayes.expressions.core import is_call
from plainbayes.expressions.linear import linear_pieces, offset_of, total_slope
from plainbayes.expressions.whole import is_always_whole
from plainbayes.inference import narration
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import Indicator, variables_of

_SMALL_TABLE = 1e6


def solve_equation(plan: Plan, variable: Variable) -> bool:
    """In a + b = c, put c − a in the place of b, where a table over them all would be large."""
    if not variable.is_discrete or variable.shape or variable.table is not None:
        return False
    own, others = plan.uses(variable)
    equations = [t.event for t in others if isinstance(t, Indicator) and is_call(t.event, np.equal)]
    if own is None or not equations:
        return False
    sizes = [np.ptp(v.range) + 1 for v in variables_of([own, *others]) if v.is_discrete]
    if not _SMALL_TABLE < math.prod(sizes) < np.inf:
        return False
    for event in equations:
        gap = event.children[0] - event.children[1] if is_always_whole(event.children[0]) else None
        pieces = linear_pieces(gap, {variable}) if gap is not None and not gap.shape else None
        slope = total_slope(pieces)
        if pieces and slope.range in ((1, 1), (-1, -1)) and is_always_whole(event.children[1]):
            solution = as_expression(-slope.range[0] * offset_of(pieces))
            plan.replace([term for term in others if getattr(term, "event", None) is event])
            plan.define(variable, solution)
            plan.say(narration.solved_for, variable, gap, 0, solution)
            return True
    return False
