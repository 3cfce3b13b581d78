"""Expressions: immutable graphs over named unknowns, evaluated at many points at once."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula, as_formula, symbol
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.labels import as_labels, boxed
from plainbayes.expressions.missing import as_array, is_masked, missing_in
from plainbayes.expressions.node import Node, Shape
from plainbayes.expressions.notation import write_call
from plainbayes.expressions.operations import EVERYWHERE, Span, span_of_call
from plainbayes.expressions.order import Axis, Labels, broadcast_orders, order_of, require_one_order
from plainbayes.expressions.points import Points, compare_loosely
from plainbayes.numerics import Array

ARITHMETIC = frozenset({np.add, np.subtract, np.negative, np.multiply, np.divide})
ORDERINGS = frozenset({np.less, np.less_equal, np.greater, np.greater_equal})
COMPARISONS = ORDERINGS | {np.equal, np.not_equal}
CONNECTIVES = frozenset({np.logical_and, np.logical_or, np.logical_xor, np.logical_not})
_LOGICAL = {
    np.bitwise_and: np.logical_and,
    np.bitwise_or: np.logical_or,
    np.bitwise_xor: np.logical_xor,
    np.invert: np.logical_not,
}
_serials = itertools.count()


def _operator(function: Any, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Expression, *others: Any) -> Any:
        if any(hasattr(other, "log_density") for other in others):
            return NotImplemented
        if others and isinstance(others[0], tuple) and getattr(self, "categories", None):
            others = (as_one_value(others[0]),)
        return Call.of(function, *((*others, self) if reflected else (self, *others)))

    return method


def _reduction(operation: Any) -> Callable[..., Expression]:
    def method(self: Expression, axis: int | None = None) -> Expression:
        """The same of all the members, or of those along one axis of a table."""
        from plainbayes.expressions.vectors import total_of

        return total_of(self, operation, axis)

    return method


class _OnClassOnly:
    """A method that instances see as None."""

    def __init__(self, method: Callable[..., object]) -> None:
        self.method = method

    def __get__(self, instance: object, owner: type) -> Callable[..., object] | None:
        return self.method if instance is None else None


class Expression(Node):
    """A quantity that depends on unknowns. An event is one whose value is true or false."""

    __pandas_priority__ = 5000
    is_event = False
    # Whether rounding can take its value all the way to 0, 1 or infinity, as in expit(40).
    is_rounded = False

    def folded(self) -> Expression:
        """A constant, if no unknown is left in this expression."""
        if self.variables:
            return self
        with np.errstate(all="ignore"):
            constant = Constant(Points({}, 0)[self]).ordered(self.order)
        constant.is_rounded = self.is_rounded or any(child.is_rounded for child in self.children)
        return constant

    def __bool__(self) -> bool:
        raise PlainBayesError(
            f"`{self}` is unknown, so it is neither true nor false. Use post.prob(event) for its "
            "chance, pb.where(event, a, b) for `if`, and & | ~ for `and`, `or` and `not`."
        )

    def __float__(self) -> float:
        raise PlainBayesError(
            f"`{self}` is unknown, so it is not one number. Use NumPy's functions on it "
            "(np.exp, not math.exp), or pb.apply(fn, ...)."
        )

    __hash__ = object.__hash__

    # Ufuncs look this up on the class. A masked array asks the instance, and only on finding None
    # does it leave `masked * unknown` to us.
    @_OnClassOnly
    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.nout != 1:
            return NotImplemented
        if ufunc is np.matmul:
            return as_expression(inputs[0]) @ inputs[1]
        return Call.of(_LOGICAL.get(ufunc, ufunc), *inputs)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        from plainbayes.expressions.translations import translated

        return translated(function, self, arguments, options)

    @property
    def _data(self) -> Array:
        """What the other masked operations ask for, before they drop the mask."""
        raise PlainBayesError(
            f"NumPy's masked operations cannot take the unknown `{self}`. In a comparison put the "
            f"unknown first, as in {self} > masked; and use np.exp and pb.where, not np.ma's."
        )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"`{self}` is a single unknown, not a vector")
        return self.shape[0]

    def __iter__(self) -> Iterator[Expression]:
        return map(self.at, range(len(self)))

    def __getitem__(self, key: Any) -> Expression:
        from plainbayes.expressions.picking import pick

        return pick(self, key)

    def at(self, positions: Any) -> Expression:
        """The members at these positions, whatever the labels are."""
        from plainbayes.expressions.vectors import Index

        return Index.of(self, as_expression(positions))

    def __matmul__(self, other: Any) -> Expression:
        from plainbayes.expressions.vectors import MatMul

        return MatMul.of(self, as_expression(other))

    def __rmatmul__(self, other: Any) -> Expression:
        return as_expression(other) @ self

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        if self.shape:
            raise PlainBayesError(
                f"`{self}` is unknown, so it is no array. For a dataframe X, write "
                f"np.dot(X, {self}), which checks its labels, or X.to_numpy() @ {self}. For a "
                "function of your own, use pb.apply(fn, ...)."
            )
        return boxed(self)

    def __round__(self, digits: int = 0) -> Expression:
        return Call.of(np.rint, self * 10.0**digits) / 10.0**digits

    def argmax(self) -> Expression:
        """The position of the greatest member, or of the first if several tie."""
        from plainbayes.expressions.vectors import Position

        return Position(self)

    def argmin(self) -> Expression:
        return (-self).argmax()

    def mean(self, axis: int | None = None) -> Expression:
        """The average of the members (not the posterior mean)."""
        total = self.sum(axis)
        return total / (np.prod(self.shape) / np.prod(total.shape))

    sum, prod = _reduction(np.add), _reduction(np.multiply)
    min, max = _reduction(np.minimum), _reduction(np.maximum)
    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide), _operator(np.floor_divide, True)
    __mod__, __rmod__ = _operator(np.mod), _operator(np.mod, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, True)
    __and__, __rand__ = _operator(np.logical_and), _operator(np.logical_and, True)
    __or__, __ror__ = _operator(np.logical_or), _operator(np.logical_or, True)
    __xor__, __invert__ = _operator(np.logical_xor), _operator(np.logical_not)
    __neg__, __pos__, __abs__ = _operator(np.negative), _operator(np.positive), _operator(np.abs)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)


class Variable(Expression):
    """A named unknown.

    `labels` name the members of a group. Its values lie `within` two numbers, and are those in
    `table` if it has one; else a discrete unknown is a whole number.
    """

    def __init__(
        self,
        name: str,
        shape: Shape = (),
        *,
        is_discrete: bool = False,
        labels: tuple[Any, ...] | None = None,
        table: Array | None = None,
        within: Span = EVERYWHERE,
    ) -> None:
        self.within = within
        if shape:
            named = (Labels(labels, f"`{name}`"),) if labels else ()
            self.order = tuple(
                Axis(size, () if axis else named, frozenset([object()]))
                for axis, size in enumerate(shape)
            )
        self.name, self.shape, self.children = name, shape, ()
        self.is_discrete, self.labels, self.table = is_discrete, labels, table
        self.categories = tuple(table) if table is not None and table.dtype == object else None
        self.serial = next(_serials)
        self.variables = frozenset([self])

    def compute(self, points: Points, *values: Any) -> Any:
        raise PlainBayesError(f"{self.name} belongs to another model. Use this model's variables.")

    def write(self, *parts: Formula) -> Formula:
        return symbol(self.name)

    def span(self, *spans: Span) -> Span:
        return self.within


class Constant(Expression):
    """A known number, label or array. An array with a `name` is written as that."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        self.value: Array = np.asarray(value)
        self.name = name
        self.children, self.shape, self.variables = (), self.value.shape, frozenset()
        self.is_event = self.value.dtype == bool

    def compute(self, points: Points, *values: Any) -> Any:
        return points.lift(self.value)

    def folded(self) -> Expression:
        return self

    @property
    def kind(self) -> Hashable:
        return id(self) if self.value.dtype == object else (self.shape, self.value.tobytes())

    def write(self, *parts: Formula) -> Formula:
        return symbol(self.name) if self.name and self.shape else as_formula(self.value)

    def span(self, *spans: Span) -> Span:
        if self.value.dtype == object or not self.value.size:
            return EVERYWHERE
        ends = (self.value.min(), self.value.max()) if self.shape else (self.value, self.value)
        lower, upper = map(float, ends)
        return (lower, upper) if lower <= upper else EVERYWHERE


class Call(Expression):
    """A function applied member by member, with NumPy's broadcasting."""

    def __init__(self, function: Any, *children: Expression) -> None:
        super().__init__(children, broadcast_shape(children))
        self.function, self.row_axes = function, (0,) * len(children)
        self.is_event = function in COMPARISONS or function in CONNECTIVES
        if function is np.where:
            self.is_event = children[1].is_event and children[2].is_event
        self.labels = next((c.labels for c in children if c.labels and c.shape == self.shape), None)
        # NumPy adds booleans as `or`, and refuses to subtract them.
        self._counts_events = not self.is_event and function is not np.where
        self._counts_events &= any(child.is_event for child in children)

    @staticmethod
    def of(function: Any, *arguments: Any) -> Expression:
        """The call, simplified where an argument is a plain 0 or 1, or makes a square."""
        children = [as_expression(argument) for argument in arguments]
        order = broadcast_orders([child.order for child in children])
        if all(type(child) is Constant and child.value.dtype == float for child in children):
            broadcast_shape(children)
            with np.errstate(all="ignore"):
                value = function(*[child.value for child in children])  # type: ignore[attr-defined]
            return Constant(value).ordered(order)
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
            neutral = _NEUTRAL.get(function)
            if neutral is not None and is_constant(right, neutral) and not left.is_event:
                return left
            commutes = function is np.add or function is np.multiply
            if commutes and is_constant(left, neutral) and not right.is_event:
                return right
        return Call(function, *children).ordered(order).folded()

    @property
    def kind(self) -> Hashable:
        return self.function

    @property
    def is_rounded(self) -> bool:  # type: ignore[override]
        return not (self.is_event or self.function in _EXACT)

    def compute(self, points: Points, *values: Any) -> Any:
        if self._counts_events:
            values = tuple(value * 1.0 for value in values)
        elif self.function in COMPARISONS and points.snaps_ties:
            return compare_loosely(self.function, *values)
        return self.function(*values)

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
        return write_call(self.function, parts)

    def span(self, *spans: Span) -> Span:
        return (0.0, 1.0) if self.is_event else span_of_call(self.function, spans)


class Stack(Expression):
    """A list of expressions, as a vector."""

    kind = "stack"

    def __init__(self, *children: Expression) -> None:
        super().__init__(children, (len(children), *broadcast_shape(children)))
        self.is_event = all(child.is_event for child in children)

    def compute(self, points: Points, *values: Any) -> Any:
        return np.stack(np.broadcast_arrays(*values))

    def rebuilt(self, *children: Expression) -> Expression:
        return Stack(*children)

    def write(self, *parts: Formula) -> Formula:
        return as_formula(parts)

    def span(self, *spans: Span) -> Span:
        return span_of_call(np.where, (EVERYWHERE, *spans))


_EXACT = ARITHMETIC | {np.where, np.abs, np.maximum, np.minimum, np.floor, np.ceil, np.rint, np.mod}
_NEUTRAL = {np.add: 0, np.subtract: 0, np.multiply: 1, np.divide: 1, np.power: 1}


def is_call(expression: Expression, *functions: Any) -> bool:
    """Whether the expression's last operation is one of these."""
    return isinstance(expression, Call) and expression.function in functions


def _are_alike(a: Expression, b: Expression) -> bool:
    may_be = bool(a.variables) and a.depth == b.depth < 20 and a.variables == b.variables
    return may_be and a.signature == b.signature


def is_square(expression: Expression) -> bool:
    is_power = is_call(expression, np.power) and is_constant(expression.children[1], 2)
    return is_power or is_call(expression, np.square)


def is_constant(expression: Expression, value: Any) -> bool:
    """Whether the expression is just this one number."""
    return isinstance(expression, Constant) and not expression.shape and expression.value == value


def has_unknowns(value: Any) -> bool:
    """Whether the value is an expression, or a nested list that holds one."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if isinstance(value, list | tuple):
        return any(has_unknowns(item) for item in value if not isinstance(item, int | float))
    return isinstance(value, Expression)


def as_expression(value: Any) -> Expression:
    """An expression for a number, a label, an array, a column or a list of expressions."""
    if isinstance(value, Expression):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Constant(float(value))
    if has_unknowns(value):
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


def as_one_value(key: Any) -> Any:
    """A label as one value, even if it is a tuple."""
    return Constant(boxed(key)) if isinstance(key, tuple) else key


def where(condition: Any, if_true: Any, if_false: Any) -> Expression:
    """`if_true` where the event holds, and `if_false` where it does not."""
    condition = as_expression(condition)
    if isinstance(condition, Constant) and missing_in(condition.value).any():
        raise PlainBayesError(
            "The condition of pb.where is missing in some rows. Drop them, or fill it."
        )
    return Call.of(np.where, condition if condition.is_event else condition != 0, if_true, if_false)


def in_order(variables: Iterable[Variable]) -> list[Variable]:
    """The variables in the order in which they were declared."""
    return sorted(variables, key=lambda variable: variable.serial)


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
    is_one_label = isinstance(label, Constant) and not label.shape
    if categories and is_one_label and label.value.item() not in categories:  # type: ignore[attr-defined]
        raise PlainBayesError(
            f"{variable} is never {label}: it is one of {as_formula(categories)}. Check the label."
        )
