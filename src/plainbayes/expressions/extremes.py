"""Totals of a vector, and events about its greatest or least member, in terms of its members."""

from __future__ import annotations

import operator
from functools import reduce

import numpy as np

from plainbayes.expressions.base import Expression
from plainbayes.expressions.calls import Call
from plainbayes.expressions.operations import COMPARISONS, mirrored
from plainbayes.expressions.rows import take
from plainbayes.expressions.solving import FOR_ALL, normalised
from plainbayes.expressions.vectors import Index, MatMul, Total
from plainbayes.limits import MAX_COUPLED

_TOTALS = (np.add, np.multiply, np.maximum, np.minimum)


def for_all_members(event: Expression) -> Expression | None:
    """The vector of events that must all hold, as `x > 0` must for `x.min() > 0`."""
    if not isinstance(event, Call) or event.function not in COMPARISONS:
        return None
    if event.shape or event.is_all_discrete:
        return None
    (left, right), function = event.children, event.function
    for total, sign, other in ((left, function, right), (right, mirrored(function), left)):
        signs = FOR_ALL.get(total.operation, ()) if isinstance(total, Total) else ()
        if not signs or total.children[0].ndim != 1:
            continue
        (vector,) = total.children
        if (
            not isinstance(other, Index)
            or other.children[0] is not vector
            or other.positions is None
        ):
            if sign in signs:
                return Call.of(sign, vector, other)
        elif (function is np.equal or sign is signs[0]) and vector.shape[0] > 1:
            rivals = np.delete(np.arange(vector.shape[0]), other.positions)
            return Call.of(signs[0], vector.at(rivals), other)
    return None


def unrolled(
    expression: Expression, most: int, operations: tuple[np.ufunc, ...] = _TOTALS
) -> Expression:
    """Totals of a few continuous members as chains, which can be solved for each member."""
    changes: dict[Expression, Expression] = {}
    picks = [x for x in expression.nodes() if isinstance(x, Index) and not x.shape]
    for node in expression.nodes():
        is_dot = isinstance(node, MatMul) and not node.shape
        total = (node.children[0] * node.children[1]).sum() if is_dot else node
        if isinstance(total, Total) and total.operation in operations and not node.is_all_discrete:
            (vector,) = total.children
            if vector.ndim == 1 and len(vector) <= most:
                members = [take(vector, i).substitute(changes) for i in range(len(vector))]
                changes[node] = reduce(total.operation, members)
                # A member must round alike wherever it stands, or it may not tie with the greatest.
                for pick in picks:
                    if pick.children[0] is vector and pick.positions is not None:
                        changes[pick] = members[int(pick.positions)]
    return expression.substitute(changes) if changes else expression


def member_by_member(event: Expression, most: int = MAX_COUPLED) -> Expression:
    """The event as a chain of `and`, or of `or`, if it is about the extreme of a short vector."""
    for is_negated in (False, True):
        rows = for_all_members(normalised(event, is_negated))
        if rows is not None and rows.shape[0] <= most:
            chain = reduce(operator.and_, [take(rows, i) for i in range(rows.shape[0])])
            return normalised(chain, is_negated)
    return event
