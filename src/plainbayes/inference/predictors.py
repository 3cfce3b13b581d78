"""Expressions whose rows each depend on some unknowns through one linear predictor."""

from __future__ import annotations

from collections.abc import Set

import numpy as np

from plainbayes.expressions import Expression, Index, Variable
from plainbayes.expressions.linear import linear_parts
from plainbayes.expressions.rows import owners_of, take


def predictors_of(expressions: list[Expression], unknowns: Set[Variable]) -> list[Expression]:
    """Their largest linear parts, with those that were written alike given once."""
    return list({part.signature: part for part in linear_parts(expressions, unknowns)}.values())


def may_vary_by_row(expression: Expression, predictor: Expression) -> bool:
    """Whether a vector could take the predictor's place. It cannot in a list of single values."""
    signature = predictor.signature

    def visit(node: Expression, *holders: bool | None) -> bool | None:
        if node.variables == predictor.variables and node.signature == signature:
            return True
        found = [each for each in holders if each is not None]
        return all(found) and node.row_axes is not None if found else None

    return bool(predictor.shape) or expression.fold(visit) is not False


def with_stand_in(
    expressions: list[Expression], predictor: Expression, shape: tuple[int, ...]
) -> tuple[list[Expression], Variable]:
    """The expressions with a new unknown in the predictor's place, and that unknown."""
    stand_in, signature = Variable("predictor", shape), predictor.signature
    nodes = (x for each in expressions for x in each.nodes() if x.variables == predictor.variables)
    changes = {x: stand_in for x in nodes if x.signature == signature}
    return [each.substitute(changes) for each in expressions], stand_in


def is_by_row(expression: Expression, vector: Variable) -> bool:
    """Whether each row holds just the member at its own position."""
    owners = owners_of(expression, vector) if expression.ndim == 1 else None
    return owners is not None and np.array_equal(owners.index, np.arange(len(vector)))


def with_rows_taken(expression: Expression) -> Expression:
    """f(vector)[i] as f(vector[i]), so that it depends on one predictor and not on them all.

    A vector that is also used whole stays, so that its members round alike in both places.
    """
    whole = {x for node in expression.nodes() if not isinstance(node, Index) for x in node.children}
    changes = {
        node: take(node.children[0], node.positions)
        for node in expression.nodes()
        if isinstance(node, Index)
        and node.positions is not None
        and node.children[0] not in whole
        and node.children[0].ndim == 1
        and (node.children[0].row_axes is not None or isinstance(node.children[0], Index))
        and node.positions.size < len(node.children[0])
    }
    return expression.substitute(changes) if changes else expression
