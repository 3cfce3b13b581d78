"""Expressions whose values are separate, or whole, though their unknowns need not be."""

from __future__ import annotations

import numpy as np

from plainbayes.errors import PlainBayesError
from plainbayes.expressions.base import Constant, Expression, Variable
from plainbayes.expressions.calls import Call, Columns, Stack, is_call, properties_of
from plainbayes.expressions.operations import OPERATIONS, Operation, Smoothness
from plainbayes.expressions.vectors import Component, Index, MatMul, Position, Total
from plainbayes.numerics import Array


def is_step(node: Expression) -> bool:
    """Whether the operation gives whole numbers, whatever it is given."""
    return isinstance(node, Position) or properties_of(node).smoothness is Smoothness.STEPPED


def has_separate_values(expression: Expression) -> bool:
    """Whether the expression is discrete."""

    def visit(node: Expression, *parts: bool) -> bool:
        if isinstance(node, Variable):
            return node.is_discrete
        return node.is_event or is_step(node) or all(parts)

    return expression.fold(visit)


def is_always_whole(expression: Expression) -> bool:
    """Whether its form shows that it is a whole number."""

    def visit(node: Expression, *parts: bool) -> bool:
        if isinstance(node, Variable):
            return node.is_discrete and (node.table is None or _are_whole(node.table))
        if isinstance(node, Constant):
            return _are_whole(node.value)
        if is_call(node, np.where):
            return all(parts[1:])
        if isinstance(node, Index | Component):
            return parts[0]
        keeps = properties_of(node).keeps_whole or isinstance(
            node, Stack | Columns | Total | MatMul
        )
        return node.is_event or is_step(node) or (keeps and all(parts))

    return expression.fold(visit)


def _are_whole(values: Array) -> bool:
    return values.dtype != object and bool(np.all(values == np.floor(values * 1.0)))


def as_count(expression: Expression, name: str) -> Expression:
    """The expression as a parameter that is valid only where it is a whole number."""
    if is_always_whole(expression):
        return expression
    if not has_separate_values(expression):
        raise PlainBayesError(
            f"{name} must be a whole number, but `{expression}` is continuous. Give it a discrete "
            "prior, such as DiscreteUniform, or round it with np.rint."
        )
    return Call(whole, expression)


def whole(x: Array) -> Array:
    """x where it is a whole number, but for rounding, and NaN elsewhere."""
    nearest = np.rint(x)
    return np.where(np.abs(x - nearest) <= 1e-12 * np.abs(x), nearest, np.nan)


OPERATIONS[whole] = Operation(span=lambda x: x, smoothness=Smoothness.STEPPED)
