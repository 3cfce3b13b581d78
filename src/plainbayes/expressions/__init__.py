"""Variables, and the expressions and events that are built from them."""

from plainbayes.expressions.base import Constant, Expression, Operand, Variable, in_order
from plainbayes.expressions.calls import Call, Stack, as_expression, has_unknowns, where
from plainbayes.expressions.functions import Apply, apply
from plainbayes.expressions.indexing import pick  # noqa: F401 (importing it registers indexing)
from plainbayes.expressions.layout import Layout
from plainbayes.expressions.matrices import transposed  # noqa: F401 (likewise)
from plainbayes.expressions.program import Points
from plainbayes.expressions.vectors import Index, MatMul, Total

__all__ = [
    "Apply",
    "Call",
    "Constant",
    "Expression",
    "Index",
    "Layout",
    "MatMul",
    "Operand",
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
