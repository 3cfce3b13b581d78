"""Breaking up a table over many whole numbers, such as their sum, by naming its subtotals."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from plainbayes.distributions import DiscreteUniform
from plainbayes.expressions import Call, Expression, MatMul, Total, Variable
from plainbayes.expressions.discreteness import is_always_whole
from plainbayes.expressions.rows import take
from plainbayes.inference import narration
from plainbayes.inference.graph import variable_for
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import Indicator
from plainbayes.limits import MAX_COEFFICIENTS

_FEW_UNKNOWNS, _FEW_CELLS = 4, 20_000
# A part gets a name once that makes a table over it this many times smaller.
_GAIN = 8


def is_wide(expression: Expression) -> bool:
    """Whether a table over its discrete unknowns is large, through their being many."""
    discrete = [variable for variable in expression.variables if variable.is_discrete]
    return len(discrete) > _FEW_UNKNOWNS and _cells(discrete) > _FEW_CELLS


def narrow_tables(plan: Plan) -> None:
    for term in filter(is_wide, plan.terms[:]):
        is_divisible = term.ndim == 1 and term.shape[0] <= MAX_COEFFICIENTS
        rows = [take(term, row) for row in range(term.shape[0])] if is_divisible else [term]
        plan.replace([term], *[with_subtotals(plan, row) for row in rows])


def with_subtotals(plan: Plan, expression: Expression) -> Expression:
    """The expression in a few subtotals, which join the plan, if that makes its table smaller."""
    if not is_wide(expression):
        return expression
    subtotals: dict[Variable, Expression] = {}

    def named(part: Expression) -> Expression:
        if part.shape or part.is_event or len(part.variables) < 2 or not part.is_all_discrete:
            return part
        lower, upper = part.range
        if upper - lower == np.inf:
            return part
        if not _GAIN * (upper - lower + 1) <= _cells(part.variables) or not is_always_whole(part):
            return part
        values = DiscreteUniform(math.floor(lower), math.ceil(upper))
        subtotal = variable_for(f"subtotal {len(subtotals) + 1}", values)
        subtotals[subtotal] = part
        return subtotal

    def by_halves(operation: np.ufunc, rows: list[Expression]) -> Expression:
        if len(rows) == 1:
            return rows[0]
        halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        return named(Call.of(operation, *[by_halves(operation, half) for half in halves]))

    def visit(node: Expression, *children: Expression) -> Expression:
        if any(new is not old for new, old in zip(children, node.children, strict=True)):
            node = node.rebuilt(*children)
        if isinstance(node, MatMul) and not node.shape:
            node = (node.children[0] * node.children[1]).sum()
        if isinstance(node, Total) and is_wide(node) and node.is_all_discrete:
            (vector,) = node.children
            return by_halves(
                node.operation, [take(vector, i) for i in range(np.prod(vector.shape))]
            )
        return named(node)

    narrowed = expression.fold(visit)
    if not _cells(narrowed.variables) < _cells(expression.variables) / _GAIN:
        return expression
    for subtotal, part in subtotals.items():
        plan.unknowns[subtotal], plan.initial_distributions[subtotal] = (
            None,
            DiscreteUniform(*subtotal.range),
        )
        plan.add(Indicator(subtotal == part))
    plan.say(narration.subtotalled, expression, len(subtotals))
    return narrowed


def _cells(variables: Iterable[Variable]) -> float:
    return math.prod(
        float(len(v.table)) if v.table is not None else v.range[1] - v.range[0] + 1
        for v in variables
        if v.is_discrete
    )
