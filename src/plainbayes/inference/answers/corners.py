"""Taking an abs, a minimum or a maximum apart, into cases in each of which it is smooth."""

from __future__ import annotations

import math
import operator
from functools import reduce
from typing import Any

import numpy as np

from plainbayes.expressions import Call, Expression, Total
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.rows import take
from plainbayes.expressions.solving import FOR_ALL
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.solution import Solution

# An event, and the parts of an expression that it makes known.
Case = tuple[Expression, dict[Expression, Expression]]

_MOST_MEMBERS, _MOST_DIMS = 8, 3


def smooth_cases(solution: Solution, expression: Expression) -> list[Case]:
    """For the outermost corner: each contender, with the event that it is the one taken.

    That event is a chain of `and`, so it becomes limits on the others, or else their cdfs.
    """
    nodes = expression.nodes()
    for node in reversed(nodes):
        if node.shape or node.is_all_discrete or not (cases := _contest(solution, node)):
            continue
        alike = [x for x in nodes if x.kind == node.kind and x.signature == node.signature]
        return [(event, dict.fromkeys(alike, winner)) for event, winner in cases]
    return []


def _contest(solution: Solution, node: Expression) -> list[tuple[Expression, Expression]]:
    if is_call(node, np.abs):
        (x,) = node.children
        return [(x > 0, x), (x <= 0, -x)]
    pick: Any = node.operation if isinstance(node, Total) else getattr(node, "function", None)
    if pick not in FOR_ALL or len(contenders := _contenders(solution, node, pick)) < 2:
        return []
    return [(wins(contenders, i, pick), x) for i, x in enumerate(contenders)]


def wins(contenders: list[Expression], i: int, pick: np.ufunc = np.maximum) -> Expression:
    """The event that this one is picked. A tie goes to the earlier."""
    rivals = ((FOR_ALL[pick][j < i], x) for j, x in enumerate(contenders) if j != i)
    return reduce(operator.and_, [Call.of(loses, x, contenders[i]) for loses, x in rivals])


def is_worth_cases(solution: Solution, vector: Expression) -> bool:
    """Whether each case has a small integral. In a large one, Sobol points take a kink as it is."""
    if len(vector) > _MOST_MEMBERS:
        return False
    owners = {v: solution.first_eliminated([v]) for v in vector.variables}
    loose = [
        v
        for v, own in owners.items()
        if isinstance(own, Closed) and not own.distribution.event_shape
    ]
    # In each case, those with a closed form leave only the winner.
    saved = max(sum(math.prod(variable.shape) for variable in loose) - 1, 0)
    return solution.dims_of([vector]) - min(saved, len(vector) - 1) <= _MOST_DIMS


def _contenders(solution: Solution, node: Expression, pick: np.ufunc) -> list[Expression]:
    if is_call(node, pick):
        return [x for child in node.children for x in _contenders(solution, child, pick)]
    if not isinstance(node, Total) or node.operation is not pick or node.children[0].ndim != 1:
        return [node]
    (vector,) = node.children
    is_split = is_worth_cases(solution, vector)
    return [take(vector, i) for i in range(len(vector))] if is_split else [node]
