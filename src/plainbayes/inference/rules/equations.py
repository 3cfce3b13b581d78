"""Removing an unknown that an equation fixes, given the others."""

from __future__ import annotations

import math

import numpy as np

from plainbayes.display.formulas import as_formula
from plainbayes.errors import ImpossibleDataError, PlainBayesError
from plainbayes.expressions import Call, Expression, Variable, as_expression, in_order, where
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.discreteness import is_always_whole
from plainbayes.expressions.linear import linear_pieces, offset_of, slopes_of, total_slope
from plainbayes.expressions.solving import derivative, limits_on, may_vanish
from plainbayes.inference import narration
from plainbayes.inference.plan import Plan
from plainbayes.inference.rules.vectors import split_normal, unpack_vector
from plainbayes.inference.terms import Indicator, Sealed, variables_of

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
        left, right = event.children
        if event.shape or not (is_always_whole(left) and is_always_whole(right)):
            continue
        gap = left - right
        pieces = linear_pieces(gap, {variable})
        slope = total_slope(pieces)
        if pieces and slope.range in ((1, 1), (-1, -1)):
            solution = -slope.range[0] * offset_of(pieces)
            plan.replace([term for term in others if getattr(term, "event", None) is event])
            plan.define(variable, solution)
            plan.say(narration.solved_for, variable, gap, 0, solution)
            return True
    return False


def condition_on_value(plan: Plan, expression: Expression, value: float) -> None:
    """A change of variables: solve for one continuous unknown, and divide by the Jacobian."""
    written, expression = expression, plan.expand(expression)
    if expression.shape:
        raise PlainBayesError(f"`{expression}` has many values, so it cannot be one reading.")
    if not expression.range[0] <= value <= expression.range[1]:
        raise ImpossibleDataError(f"`{written}` cannot be {as_formula(value)}. Check the data.")
    candidates = [v for v in in_order(expression.variables) if not v.is_discrete and not v.shape]
    for variable in reversed(candidates):
        slope = _linear_slope(expression, variable)
        if slope is None:
            continue
        rest = expression.substitute({variable: as_expression(0)})
        # Where the slope is 0 the expression is just the rest, which may be unable to fit.
        if not may_vanish(slope) or not rest.range[0] <= value <= rest.range[1]:
            return _solved(plan, expression, value, variable, (value - rest) / slope, slope)
    for variable in reversed(candidates):
        limits = limits_on(variable, expression > value) or []
        if len(limits) == 1:
            slope = derivative(expression, variable).substitute({variable: limits[0].bound})
            return _solved(plan, expression, value, variable, limits[0].bound, slope)
    for vector in in_order(expression.variables):
        if vector.shape and not vector.is_discrete:
            if not split_normal(plan, vector):
                unpack_vector(plan, vector)
            return condition_on_value(plan, written, value)
    raise PlainBayesError(
        f"`{written}` = {as_formula(value)} cannot be solved for one of its unknowns. Give it "
        "some noise, as in m.y = pb.Normal(expression, 0.01), and observe that; or, if it has "
        "cases, make it a pb.choose between distributions."
    )


def _linear_slope(expression: Expression, variable: Variable) -> Expression | None:
    if is_call(expression, np.where) and variable not in expression.children[0].variables:
        case, *options = expression.children
        first, second = (_linear_slope(option, variable) for option in options)
        return None if first is None or second is None else where(case, first, second)
    pieces = slopes_of(linear_pieces(expression, {variable}))
    return total_slope(pieces) if pieces else None


def _solved(
    plan: Plan,
    expression: Expression,
    value: float,
    variable: Variable,
    solution: Expression,
    slope: Expression,
) -> None:
    plan.define(variable, solution)
    plan.learn(Sealed(-Call.of(np.log, abs(slope))))
    if may_vanish(slope):
        plan.require(slope != 0)
    plan.say(narration.solved_for, variable, expression, value, solution)
