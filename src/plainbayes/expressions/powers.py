"""Finding that an expression is a multiple of a power of one unknown, however it was written."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plainbayes.expressions.base import Constant, Expression, Variable
from plainbayes.expressions.calls import Call, Stack, is_call
from plainbayes.expressions.program import Points
from plainbayes.expressions.vectors import Index
from plainbayes.numerics import Array

_EXPONENTS = {np.sqrt: 0.5, np.square: 2.0, np.reciprocal: -1.0}
# f(c·u, c·v) = c·f(u, v), for a positive c.
_HOMOGENEOUS = np.add, np.subtract, np.negative, np.abs, np.hypot


class Power(NamedTuple):
    """variable[positions] ** exponent, in each row. For a single number, the positions are 0."""

    exponent: float
    positions: Array | int


_FREE = Power(0.0, 0)


def power_in(expression: Expression, variable: Variable) -> Power | None:
    """The power of a positive unknown to which the expression is proportional, if there is one."""

    def visit(node: Expression, *parts: Power | None) -> Power | None:
        if node is variable:
            return Power(1.0, np.arange(variable.shape[0]) if variable.shape else 0)
        if variable not in node.variables:
            return _FREE
        known = [part for part in parts if part is not None]
        return _combined(node, known, variable) if len(known) == len(parts) else None

    found = expression.fold(visit) if variable.range[0] >= 0 and variable.ndim < 2 else None
    return found if found and found.exponent else None


def at_one(expression: Expression, variable: Variable) -> Expression:
    """The expression where the unknown is 1: the coefficient of its power."""
    return expression.substitute({variable: Constant(np.ones(variable.shape))})


def as_multiple(expression: Expression) -> tuple[Array, Expression] | None:
    """Known numbers, and the one factor that they are all multiplied by: 1, or a power."""
    if not expression.variables:
        return Points({}, 0)[expression], Constant(1.0)
    variable, *others = expression.variables
    power = None if others or variable.shape else power_in(expression, variable)
    return power and (Points({}, 0)[at_one(expression, variable)], variable**power.exponent)


def tidy(exponent: float) -> float:
    """The exponent without its rounding, so that (x^(1/k))^k is seen to be x."""
    nearest = round(2 * exponent) / 2
    return nearest if abs(exponent - nearest) < 1e-15 * abs(exponent) else exponent


def _combined(node: Expression, parts: list[Power], variable: Variable) -> Power | None:
    first, last = parts[0], parts[-1]
    positions = next((part.positions for part in parts if part is not _FREE), 0)
    if isinstance(node, Index) and node.positions is not None:
        if not variable.shape:
            return first
        rows = np.broadcast_to(positions, node.children[0].shape)
        return Power(first.exponent, rows[node.positions]) if rows.ndim == 1 else None
    if any(part is not _FREE and not np.array_equal(part.positions, positions) for part in parts):
        return None
    if is_call(node, *_HOMOGENEOUS) or (isinstance(node, Stack) and not variable.shape):
        return first if all(part.exponent == first.exponent for part in parts) else None
    if not isinstance(node, Call):
        return None
    if node.function is np.multiply or node.function is np.divide:
        sign = 1 if node.function is np.multiply else -1
        return Power(first.exponent + sign * last.exponent, positions)
    by = _EXPONENTS.get(node.function)  # type: ignore[call-overload]
    if node.function is np.power and isinstance(node.children[1], Constant):
        least, greatest = node.children[1].range
        by = least if least == greatest and np.isfinite(least) else None
    return None if by is None else Power(tidy(first.exponent * by), positions)
