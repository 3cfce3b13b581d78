"""Rearranging events, so that they become limits on one unknown."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plainbayes.expressions.base import Constant, Expression, Variable
from plainbayes.expressions.calls import (
    Call,
    Stack,
    as_expression,
    is_call,
    is_constant,
    is_square,
    properties_of,
)
from plainbayes.expressions.discreteness import is_step
from plainbayes.expressions.functions import Apply
from plainbayes.expressions.intervals import EVERYWHERE
from plainbayes.expressions.operations import (
    ARITHMETIC,
    ORDERINGS,
    Function,
    Smoothness,
    mirrored,
    operation_of,
    span_of_call,
)
from plainbayes.expressions.vectors import Index
from plainbayes.numerics import Array

# The comparisons of the greatest, and of the least, that hold only if they do for every member.
FOR_ALL: dict[Function, tuple[Function, ...]] = {
    np.maximum: (np.less_equal, np.less),
    np.minimum: (np.greater_equal, np.greater),
}


class Limit(NamedTuple):
    """An unknown is above (or below) `bound`."""

    bound: Expression
    is_lower: bool
    is_strict: bool


def normalised(event: Expression, negate: bool = False) -> Expression:
    """The event (or its opposite), with no `not` above a comparison and no |x| in one."""
    if is_call(event, np.logical_not):
        return normalised(event.children[0], not negate)
    opposite = properties_of(event).opposite
    if not (isinstance(event, Call) and opposite):
        return ~event if negate else event
    function = opposite if negate else event.function
    left, right = event.children
    if function in (np.logical_and, np.logical_or):
        return Call.of(function, normalised(left, negate), normalised(right, negate))
    if _is_rounded_to_digits(left) and isinstance(right, Constant):
        steps = right.value * left.children[1].range[0]
        steps = np.where(np.isclose(steps, np.rint(steps), 1e-12, 0), np.rint(steps), steps)
        return normalised(Call.of(function, left.children[0], steps))
    is_rounded = is_call(left, np.ceil, np.floor, np.rint) and not any(
        v.is_discrete for v in left.variables
    )
    if is_rounded and isinstance(right, Constant):
        return _unrounded(function, left, right.value)
    if (
        _is_signed_square(left)
        and function in (np.greater, np.greater_equal)
        and right.range[0] >= 0
    ):
        left, right = abs(left.children[0]), Call.of(np.sqrt, right)
    if is_call(left, np.abs) and function not in (np.equal, np.not_equal):
        join = np.logical_and if function in (np.less, np.less_equal) else np.logical_or
        inner = left.children[0]
        return Call.of(join, Call.of(function, inner, right), Call.of(function, -inner, right))
    return Call.of(function, left, right) if negate else event


def _is_signed_square(side: Expression) -> bool:
    """Whether it is the square of a continuous quantity that can have either sign."""
    is_continuous = is_square(side) and not side.is_all_discrete
    return is_continuous and side.children[0].range[0] < 0 < side.children[0].range[1]


def _is_rounded_to_digits(side: Expression) -> bool:
    if not is_call(side, np.divide) or not is_call(side.children[0], np.rint):
        return False
    lower, upper = side.children[1].range
    return 0 < lower == upper


def _unrounded(function: Function, rounded: Expression, k: Array) -> Expression:
    """A comparison of a rounded continuous quantity with k, as one of the quantity itself."""
    (x,) = rounded.children
    if is_call(rounded, np.ceil):
        return _unrounded(mirrored(function), Call.of(np.floor, -x), -k)
    # Either way of rounding is floor(x + shift).
    shift = 0.5 if is_call(rounded, np.rint) else 0.0
    start, stop = np.ceil(k) - shift, np.floor(k) + 1 - shift
    events: dict[Function, Expression] = {
        np.less: x < start,
        np.less_equal: x < stop,
        np.greater: x >= stop,
        np.greater_equal: x >= start,
        np.equal: (x >= start) & (x < stop),
        np.not_equal: (x < start) | (x >= stop),
    }
    return events[function]


def conjuncts(event: Expression) -> list[Expression]:
    """The simplest events that must all hold for this one to hold."""
    parts, pending = [], [normalised(event)]
    while pending:
        part = pending.pop()
        if is_call(part, np.logical_and):
            pending += reversed(part.children)
        elif both := _for_both(part):
            pending += map(normalised, reversed(both))
        else:
            parts.append(part)
    return parts


def _for_both(event: Expression) -> list[Expression]:
    """`max(a, b) < c` as `a < c` and `b < c`, which can each be a limit; else nothing."""
    if isinstance(event, Call) and event.function in ORDERINGS:
        (left, right), sign = event.children, event.function
        for side, comparison, other in ((left, sign, right), (right, mirrored(sign), left)):
            if isinstance(side, Call) and comparison in FOR_ALL.get(side.function, ()):
                return [Call.of(comparison, each, other) for each in side.children]
    return []


def limits_on(variable: Variable, event: Expression) -> list[Limit] | None:
    """The event as limits on the variable, or None if it cannot be rearranged so."""
    if not isinstance(event, Call) or variable.categories:
        return None
    if event.function is np.equal:
        sides = [Call(sign, *event.children) for sign in (np.greater_equal, np.less_equal)]
        limits = [limits_on(variable, side) for side in sides] if variable.is_discrete else [None]
        return None if None in limits else [limit for side in limits for limit in side or ()]
    if not is_call(event, *ORDERINGS):
        return None
    side, bound = event.children
    is_lower = event.function in (np.greater, np.greater_equal)
    if variable in bound.variables:
        side, bound, is_lower = bound, side, not is_lower
    if variable in bound.variables:
        return None
    while side is not variable:
        # A whole number can sit exactly on a limit, which only plain arithmetic keeps exact.
        if variable.is_discrete and not is_call(side, *ARITHMETIC):
            return None
        if is_even(side) and not is_lower and side.children[0].range[0] < 0:
            reach = _even_root(side, bound)
            ends = [limits_on(variable, sign * side.children[0] < reach) for sign in (1, -1)]
            return None if None in ends else [limit for end in ends for limit in end or ()]
        undone = _undo(side, bound, variable)
        if undone is None:
            return None
        side, bound, is_rising = undone
        is_lower = is_lower == is_rising
    return [Limit(bound, is_lower, event.function in (np.less, np.greater))]


def roots_of(variable: Variable, side: Expression, bound: Expression) -> list[Expression] | None:
    """Values of a continuous variable, among which are all that make two expressions equal."""
    side, bound = (bound, side) if variable in bound.variables else (side, bound)
    if variable in bound.variables:
        return None
    if side is variable:
        return [bound]
    if is_even(side) and side.children[0].range[0] < 0:
        reach = _even_root(side, bound)
        above, below = (roots_of(variable, side.children[0], end) for end in (reach, -reach))
        return above and below and above + below
    undone = _undo(side, bound, variable)
    return undone and roots_of(variable, *undone[:2])


def _even_root(side: Expression, bound: Expression) -> Expression:
    """The size of the argument at which an even function reaches the bound."""
    power = side.children[1] if is_call(side, np.power) else 2 - is_call(side, np.abs)
    return _clipped(bound, 0, np.inf) ** (1 / power)


def is_even(side: Expression) -> bool:
    exponent = side.children[1] if is_call(side, np.power) else None
    is_fourth = exponent is not None and is_constant(exponent, 4)
    return is_fourth or is_square(side) or is_call(side, np.abs)


def _undo(
    side: Expression, bound: Expression, variable: Variable
) -> tuple[Expression, Expression, bool] | None:
    """Move the outermost operation to the other side, and say whether it kept the order."""
    holders = [child for child in side.children if variable in child.variables]
    if not isinstance(side, Call) or len(holders) != 1:
        return None
    function, inner = side.function, holders[0]
    if (row := operation_of(function)).inverse:
        with np.errstate(all="ignore"):
            reached = _clipped(bound, *span_of_call(function, (EVERYWHERE,)))
        return inner, Call.of(row.inverse, reached), row.trends[0] > 0
    if len(side.children) != 2:
        return None
    is_first = inner is side.children[0]
    other = side.children[is_first]
    if function is np.add:
        return inner, bound - other, True
    if function is np.subtract:
        return (inner, bound + other, True) if is_first else (inner, other - bound, False)
    sign = sign_of(other)
    if function is np.multiply and sign:
        return inner, bound / other, sign > 0
    if function is np.divide and is_first and sign:
        return inner, bound * other, sign > 0
    if function is np.divide and sign > 0 and sign_of(inner) > 0:
        return inner, other / _clipped(bound, 0, np.inf), False
    if function is np.power and is_first and sign and inner.range[0] >= 0:
        return inner, _clipped(bound, 0, np.inf) ** (1 / other), sign > 0
    if function is np.power and not is_first and other.range[0] > 1:
        return inner, Call.of(np.log, _clipped(bound, 0, np.inf)) / np.log(other), True
    return None


def derivative(expression: Expression, variable: Variable) -> Expression:
    """The slope in the variable, for an expression that `limits_on` can solve for it."""
    slope, node = as_expression(1), expression
    while isinstance(node, Call):
        place = int(variable not in node.children[0].variables)
        slopes = operation_of(node.function).slopes
        assert slopes is not None
        slope = slope * slopes(*node.children)[place]
        node = node.children[place]
    return slope


def sign_of(expression: Expression) -> int:
    """+1 or −1 if the expression always has that sign, and 0 otherwise."""
    lower, upper = expression.range
    is_never_zero = not may_vanish(expression)
    if lower > 0 or (lower == 0 < upper and is_never_zero):
        return 1
    return -1 if upper < 0 or (lower < 0 == upper and is_never_zero) else 0


def may_vanish(expression: Expression) -> bool:
    """Whether the expression may be exactly zero with a chance above zero."""
    return _spans_zero(expression) and has_point_masses(expression)


def has_point_masses(expression: Expression) -> bool:
    """Whether some one value may have a chance above zero."""
    return expression.fold(_has_point_masses)


def _spans_zero(expression: Expression) -> bool:
    if isinstance(expression, Constant) and expression.value.dtype != object:
        return not expression.value.all()
    return expression.range[0] <= 0 <= expression.range[1]


def _has_point_masses(node: Expression, *parts: bool) -> bool:
    if isinstance(node, Variable):
        return node.is_discrete
    if node.is_event or isinstance(node, Apply | Constant) or is_step(node):
        return True
    if is_call(node, np.multiply, np.divide, np.power):
        zeros = [
            has and _spans_zero(child) for child, has in zip(node.children, parts, strict=True)
        ]
        return all(parts) or zeros[0] or (zeros[1] and not is_call(node, np.divide))
    if is_call(node, np.where):
        return any(parts[1:])
    if isinstance(node, Index):
        return parts[0]
    if isinstance(node, Call) and not is_call(node, np.maximum, np.minimum):
        if operation_of(node.function).smoothness is Smoothness.UNKNOWN:
            return True
        return all(parts)
    is_picked = isinstance(node, Call | Stack)
    return any(has for x, has in zip(node.children, parts, strict=True) if x.variables or is_picked)


def _clipped(expression: Expression, least: float, greatest: float) -> Expression:
    return lesser(greater(expression, as_expression(least)), as_expression(greatest))


def greater(a: Expression, b: Expression) -> Expression:
    """max(a, b), with no kink where one of them always wins."""
    if a.range[0] >= b.range[1]:
        return a
    return b if b.range[0] >= a.range[1] else Call.of(np.maximum, a, b)


def lesser(a: Expression, b: Expression) -> Expression:
    """min(a, b), with no kink where one of them always wins."""
    if a.range[1] <= b.range[0]:
        return a
    return b if b.range[1] <= a.range[0] else Call.of(np.minimum, a, b)
