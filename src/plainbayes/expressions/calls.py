"""Elementwise operations on expressions, and making an expression of what a user passes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import partial

import numpy as np

from plainbayes.display.formulas import Formula, as_formula, call, template
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.base import Constant, Expression, Operand, Shape, implements
from plainbayes.expressions.intervals import Span, hull
from plainbayes.expressions.labels import as_labels
from plainbayes.expressions.layout import Layout, compare_loosely
from plainbayes.expressions.missing import as_array, is_masked, missing_in
from plainbayes.expressions.operations import (
    ARITHMETIC,
    COMPARISONS,
    Function,
    Operation,
    operation_of,
    span_of_call,
)
from plainbayes.expressions.order import broadcast_orders, order_of, require_one_order
from plainbayes.numerics import Array


class Call(Expression):
    """A function applied member by member, with NumPy's broadcasting."""

    def __init__(self, function: Function, *children: Expression) -> None:
        super().__init__(children, broadcast_shape(children))
        self.function, self.row_axes = function, (0,) * len(children)
        self.is_event = operation_of(function).is_event
        if function is np.where:
            self.is_event = children[1].is_event and children[2].is_event
        self.labels = next((c.labels for c in children if c.labels and c.shape == self.shape), None)
        # NumPy adds booleans as `or`, and refuses to subtract them.
        self._counts_events = not self.is_event and function is not np.where
        self._counts_events &= any(child.is_event for child in children)

    @staticmethod
    @implements(np.ufunc)
    def of(function: Function, *arguments: Operand) -> Expression:
        """The call, simplified where an argument is a plain 0 or 1, or makes a square."""
        children = [as_expression(argument) for argument in arguments]
        order = broadcast_orders([child.order for child in children])
        known = [x.value for x in children if type(x) is Constant and x.value.dtype == float]
        if len(known) == len(children):
            broadcast_shape(children)
            with np.errstate(all="ignore"):
                return Constant(function(*known)).ordered(order)
        if function in ARITHMETIC:
            _check_numbers(children)
        if function is np.sqrt and is_square(children[0]):
            return Call.of(np.abs, children[0].children[0])
        if len(children) == 2:
            left, right = children
            if function in (np.equal, np.not_equal):
                _check_category(left, right)
            if function is np.divide and is_constant(left, 1) and is_call(right, np.divide):
                return Call.of(np.divide, *reversed(right.children))
            if function is np.multiply and _are_alike(left, right) and not left.is_event:
                return Call.of(np.power, left, 2)
            if (identity := operation_of(function).identity) is not None:
                if is_constant(right, identity) and not left.is_event:
                    return left
                commutes = function is np.add or function is np.multiply
                if commutes and is_constant(left, identity) and not right.is_event:
                    return right
        return Call(function, *children).ordered(order).folded()

    @property
    def kind(self) -> Hashable:
        return self.function

    @property
    def is_rounded(self) -> bool:  # type: ignore[override]
        return not (self.is_event or operation_of(self.function).is_exact)

    def compiled(self, layout: Layout) -> Function:
        function = self.function
        if self._counts_events:
            return lambda *values: function(*[value * 1.0 for value in values])
        is_loose = layout.snaps_ties and function in COMPARISONS
        return partial(compare_loosely, function) if is_loose else function

    def rebuilt(self, *children: Expression) -> Expression:
        if self.function is np.subtract and children[0] is children[1]:
            return Constant(np.zeros(children[0].shape))
        condition = children[0]
        if self.function is np.where and isinstance(condition, Constant) and not condition.shape:
            chosen = children[1 if condition.value else 2]
            if chosen.shape == broadcast_shape(children):
                return chosen
        return Call(self.function, *children)

    def write(self, *parts: Formula) -> Formula:
        write = operation_of(self.function).write
        return write(*parts) if write else call(self.function.__name__, *parts)

    def span(self, *spans: Span) -> Span:
        return (0.0, 1.0) if self.is_event else span_of_call(self.function, spans)


class Stack(Expression):
    """A list of expressions, as a vector."""

    kind = "stack"

    def __init__(self, *children: Expression) -> None:
        super().__init__(children, (len(children), *broadcast_shape(children)))
        self.is_event = all(child.is_event for child in children)

    def compute(self, layout: Layout, *values: Array) -> Array:
        return np.stack(np.broadcast_arrays(*values))

    def rebuilt(self, *children: Expression) -> Expression:
        return Stack(*children)

    def write(self, *parts: Formula) -> Formula:
        return as_formula(parts)

    def span(self, *spans: Span) -> Span:
        return hull(*spans)


class Columns(Expression):
    """Vectors of one length, side by side as a table."""

    kind = "columns"

    def __init__(self, *children: Expression) -> None:
        super().__init__(children, (*broadcast_shape(children), len(children)))
        self.is_event = all(child.is_event for child in children)

    def compute(self, layout: Layout, *values: Array) -> Array:
        return np.stack(np.broadcast_arrays(*values), axis=1)

    def rebuilt(self, *children: Expression) -> Expression:
        return Columns(*children)

    def write(self, *parts: Formula) -> Formula:
        return template("{}ᵀ", r"{}^\top", as_formula(parts))

    def span(self, *spans: Span) -> Span:
        return hull(*spans)


def properties_of(node: Expression) -> Operation:
    """What the table of operations says of the node's own."""
    return operation_of(node.function if isinstance(node, Call) else None)


def is_call(expression: Expression, *functions: Function) -> bool:
    """Whether the expression's last operation is one of these."""
    return isinstance(expression, Call) and expression.function in functions


def _are_alike(a: Expression, b: Expression) -> bool:
    may_be = bool(a.variables) and a.depth == b.depth < 20 and a.variables == b.variables
    return may_be and a.signature == b.signature


def is_square(expression: Expression) -> bool:
    is_power = is_call(expression, np.power) and is_constant(expression.children[1], 2)
    return is_power or is_call(expression, np.square)


def is_constant(expression: Expression, value: float) -> bool:
    """Whether the expression is just this one number."""
    return isinstance(expression, Constant) and not expression.shape and expression.value == value


def has_unknowns(value: object) -> bool:
    """Whether the value is an expression, or a nested list that holds one."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if isinstance(value, list | tuple):
        return any(has_unknowns(item) for item in value if not isinstance(item, int | float))
    return isinstance(value, Expression)


def as_expression(value: object) -> Expression:
    """An expression for a number, a label, an array, a column or a list of expressions."""
    if isinstance(value, Expression):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Constant(float(value))
    if isinstance(value, Iterable) and has_unknowns(value):
        members = [as_expression(item) for item in value]
        return Stack(*members).ordered(require_one_order(*members))
    if hasattr(value, "log_density"):
        raise PlainBayesError(
            f"{value} is a distribution, not an unknown. Name it first, as in m.x = {value}."
        )
    array = as_array(value)
    if not array.ndim and is_masked(value):
        raise PlainBayesError("A masked value is missing, so it is no number. Drop it, or fill it.")
    if array.dtype.kind in "iuf":
        array = array.astype(float, copy=False)
    elif array.dtype != bool:
        array = as_labels(array)
    return Constant(array).ordered(order_of(value))


@implements(np.where)
def where(condition: Operand, if_true: Operand, if_false: Operand) -> Expression:
    """`if_true` where the event holds, and `if_false` where it does not."""
    condition = as_expression(condition)
    if isinstance(condition, Constant) and missing_in(condition.value).any():
        raise PlainBayesError(
            "The condition of pb.where is missing in some rows. Drop them, or fill it."
        )
    return Call.of(np.where, condition if condition.is_event else condition != 0, if_true, if_false)


@implements(np.clip)
def _clip(value: Operand, lower: Operand | None, upper: Operand | None) -> Expression:
    value = as_expression(value) if lower is None else Call.of(np.maximum, value, lower)
    return value if upper is None else Call.of(np.minimum, value, upper)


@implements(np.round)
def _round(value: Expression, decimals: int = 0) -> Expression:
    return Call.of(np.rint, value * 10.0**decimals) / 10.0**decimals


def broadcast_shape(children: Sequence[Expression]) -> Shape:
    shapes = {child.shape for child in children} - {()}
    if len(shapes) < 2:
        return shapes.pop() if shapes else ()
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        sizes = " and ".join(f"`{child}` has shape {child.shape}" for child in children)
        raise PlainBayesError(f"These do not line up: {sizes}. Check their lengths.") from None


def _check_numbers(operands: Sequence[Expression]) -> None:
    for operand in operands:
        if isinstance(operand, Constant) and operand.value.dtype == object:
            raise PlainBayesError(
                f"Arithmetic needs numbers, and not `{operand}`. Convert text and dates, drop "
                "missing values, or use labels to index a group, as in m.effect[labels]."
            )


def _check_category(variable: Expression, label: Expression) -> None:
    categories = getattr(variable, "categories", None)
    if not categories or not isinstance(label, Constant) or label.shape:
        return
    if label.value.item() not in categories:
        raise PlainBayesError(
            f"{variable} is never {label}: it is one of {as_formula(categories)}. Check the label."
        )
