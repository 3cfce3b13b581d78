"""The ranges that required events leave to whole numbers, by propagating their bounds."""

from __future__ import annotations

import numpy as np

from plainbayes.expressions import Expression, Variable, as_expression
from plainbayes.expressions.intervals import Span
from plainbayes.expressions.solving import Limit, limits_on
from plainbayes.inference.rules.barren import tightest

Ranges = dict[Variable, Span]

# Enough for the depth of a tree of subtotals. Events such as a < b < a would go on for ever.
_MOST_ROUNDS = 12


def whole_limits(variables: list[Variable], events: list[Expression]) -> tuple[Ranges, Ranges]:
    """Each one's range given the others' declared ranges, and given their narrowed ones."""
    limits: dict[Variable, list[Limit]] = {variable: [] for variable in variables}
    for event in events:
        for variable in (each for each in event.variables if each in limits):
            limits[variable] += limits_on(variable, event) or []
    stated = ranges = {v: _range(v, own, {}) for v, own in limits.items()}
    tied = [v for v, own in limits.items() if any(limit.bound.variables for limit in own)]
    for _ in range(_MOST_ROUNDS):
        before, ranges = ranges, dict(ranges)
        for variable in reversed(tied):
            lower, upper = ranges[variable] = _range(variable, limits[variable], ranges)
            if lower > upper:
                # No setting is possible, so any one will do to show that.
                anywhere = {v: (float(np.clip(0, *v.range)),) * 2 for v in variables}
                return anywhere, anywhere
        if ranges == before:
            break
    return stated, ranges


def _range(variable: Variable, limits: list[Limit], ranges: Ranges) -> Span:
    def span(node: Expression, *spans: Span) -> Span:
        return ranges.get(node, node.range) if isinstance(node, Variable) else node.span(*spans)

    def loosest(limit: Limit) -> Limit:
        if not limit.bound.variables:
            return limit
        with np.errstate(all="ignore"):
            ends = limit.bound.fold(span)
        return limit._replace(bound=as_expression(ends[not limit.is_lower]))

    if not limits:
        return variable.range
    lower, upper = tightest(
        variable, list(map(loosest, limits)), *map(as_expression, variable.range)
    )
    return lower.range[0], upper.range[1]
