"""Proving that an expression is convex, concave or affine, by the rules of composition."""

from __future__ import annotations

import operator
from collections.abc import Set
from functools import reduce

import numpy as np

from plainbayes.expressions.base import Expression, Variable
from plainbayes.expressions.calls import Stack, is_call, properties_of
from plainbayes.expressions.operations import Curvature
from plainbayes.expressions.vectors import Index, MatMul, Total

AFFINE, UNKNOWN = Curvature.AFFINE, Curvature.UNKNOWN
_FLIPPED = {Curvature.CONVEX: Curvature.CONCAVE, Curvature.CONCAVE: Curvature.CONVEX}


def curvature_of(expression: Expression, unknowns: Set[Variable]) -> Curvature:
    """Its curvature in the unknowns together, with any others held fixed."""

    def visit(node: Expression, *parts: Curvature) -> Curvature:
        held = [not child.variables.isdisjoint(unknowns) for child in node.children]
        if not any(held):
            return AFFINE
        if isinstance(node, MatMul) or is_call(node, np.multiply, np.divide):
            if all(held) or (held[1] and is_call(node, np.divide)):
                return UNKNOWN
            lower, upper = node.children[held[0]].range
            return _through(parts[held[1]], (lower >= 0) - (upper <= 0))
        if isinstance(node, Index) or is_call(node, np.where):
            chooser = int(isinstance(node, Index))
            return UNKNOWN if held[chooser] else reduce(operator.and_, parts)
        if isinstance(node, Stack) or (isinstance(node, Total) and node.operation is np.add):
            return reduce(operator.and_, parts)
        row = properties_of(node)
        return reduce(operator.and_, map(_through, parts, row.trends), row.curvature)

    return expression.fold(visit)


def _through(inner: Curvature, trend: int) -> Curvature:
    """The curvatures that survive an outer function with this trend."""
    if inner is AFFINE or trend > 0:
        return inner
    return _FLIPPED.get(inner, UNKNOWN) if trend < 0 else UNKNOWN
