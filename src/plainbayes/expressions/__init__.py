"""Variables, and the expressions and events that are built from them."""

from plainbayes.expressions.core import (
    Call,
    Constant,
    Expression,
    Stack,
    Variable,
    as_expression,
    has_unknowns,
    in_order,
    where,
)
from plainbayes.expressions.functions import Apply, apply
from plainbayes.expressions.points import Layout, Points
from plainbayes.expressions.vectors import Index, MatMul, Total

__all__ = [
    "Apply",
    "Call",
    "Constant",
    "Expression",
    "Index",
    "Layout",
    "MatMul",
    "Points",
    "Stack",
    "Total",
    "Variable",
    "apply",
    "as_expression",
    "has_unknowns",
    "in_order",
    "where",
]
