"""Users' own functions of unknowns."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.display.formulas import Formula, call
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.base import Expression, Operand, Shape, Variable
from plainbayes.expressions.calls import as_expression
from plainbayes.expressions.layout import Layout
from plainbayes.expressions.missing import is_masked
from plainbayes.expressions.order import paired_by_size
from plainbayes.expressions.program import Points
from plainbayes.numerics import Array

UserFunction = Callable[..., ArrayLike]

_TRIAL_POINTS = 7


class Apply(Expression):
    """A function that gets one array an argument, with the points along the first axis."""

    def __init__(self, function: UserFunction, shape: Shape, *children: Expression) -> None:
        super().__init__(children, shape)
        self.function = function

    @staticmethod
    def of(function: UserFunction, shape: Shape, children: list[Expression]) -> Expression:
        """The call. The function may pair up any two axes that have one length."""
        axes = paired_by_size(axis for child in children for axis in child.order)
        order = tuple(axes.get(size) for size in shape)
        return Apply(function, shape, *children).ordered(order, tuple(axes.values()))

    def compute(self, layout: Layout, *values: Array) -> Array:
        grid = np.broadcast_shapes(*[value.shape[value.ndim - layout.rank :] for value in values])
        count = math.prod(grid)
        arguments = []
        for child, value in zip(self.children, values, strict=True):
            flat = np.broadcast_to(value, child.shape + grid).reshape(*child.shape, count)
            arguments.append(np.moveaxis(flat, -1, 0))
        result = _call_at_points(self.function, self.children, arguments)
        if result.shape != (count, *self.shape):
            raise PlainBayesError(
                f"`{self}` returned shape {result.shape} for {count} points, not "
                f"{(count, *self.shape)}. Return one value a point, along the first axis."
            )
        return np.moveaxis(result, 0, -1).reshape(self.shape + grid)

    def rebuilt(self, *children: Expression) -> Expression:
        rebuilt = Apply(self.function, self.shape, *children)
        rebuilt.is_event = self.is_event
        return rebuilt

    def write(self, *parts: Formula) -> Formula:
        name = getattr(self.function, "__name__", "f")
        return call(name if name.isidentifier() else "f", *parts)


def apply(function: UserFunction, *arguments: Operand, shape: Shape | None = None) -> Expression:
    """The expression `function(*arguments)`, for a function that NumPy's ufuncs cannot spell.

    The function gets one array an argument, with the points along the first axis, and
    returns one value (or one array of `shape`) a point. A function of single numbers
    works too, but more slowly. `shape` is found by a trial call unless it is given.
    """
    children = as_arguments(arguments)
    trial = _trial_result(function, children)
    expression = Apply.of(function, trial.shape[1:] if shape is None else shape, children)
    expression.is_event = trial.dtype == bool
    return expression


def as_arguments(arguments: Sequence[Operand]) -> list[Expression]:
    """What a user's function is to be called on."""
    if any(map(is_masked, arguments)):
        raise PlainBayesError(
            "Your function gets plain arrays, so it would not see which values are masked. Drop "
            "those rows, or pass x.filled(...) and x.mask as two arguments."
        )
    return [as_expression(argument) for argument in arguments]


def traced(function: UserFunction, argument: Expression) -> Expression:
    """`function(argument)`: as a formula if NumPy's ufuncs spell it, so that its form is known."""
    with suppress(Exception):  # whatever stopped it, arrays may not
        if isinstance(result := function(argument), Expression) and result.shape == argument.shape:
            return result * 1.0 if result.is_event else result
    return apply(function, argument) * 1.0


def _trial_result(function: UserFunction, children: list[Expression]) -> Array:
    variables = frozenset().union(*[child.variables for child in children])
    points = Points({variable: _trial_value(variable) for variable in variables})
    try:
        with np.errstate(all="ignore"):
            values = [np.broadcast_to(points[c], (*c.shape, _TRIAL_POINTS)) for c in children]
            return _call_at_points(function, children, [np.moveaxis(x, -1, 0) for x in values])
    except Exception:  # made-up values may be outside its domain; a real fault shows again later
        return np.zeros(_TRIAL_POINTS)


def _trial_value(variable: Variable) -> Array:
    value = np.empty((*variable.shape, _TRIAL_POINTS), object if variable.categories else float)
    number = 1 if variable.is_discrete else 0.5
    value.fill(variable.categories[0] if variable.categories else number)
    return value


def _call_at_points(
    function: UserFunction, children: Sequence[Expression], values: list[Array]
) -> Array:
    """Floats go first, since a power of NumPy's integers overflows; an index needs integers."""
    as_integers = [_as_integers(child, x) for child, x in zip(children, values, strict=True)]
    has_integers = any(x is not y for x, y in zip(values, as_integers, strict=True))
    result = _all_at_once(function, values, (Exception,)) if has_integers else None
    if result is None or result.dtype.kind not in "iufb":
        result = _all_at_once(function, as_integers, (TypeError, ValueError))
    if result is None:
        result = np.array([_at_one(function, point) for point in zip(*as_integers, strict=True)])
    if result.dtype.kind in "iu":
        return result.astype(float)
    return result if result.dtype.kind in "fb" else result.astype(object)


def _as_integers(child: Expression, value: Array) -> Array:
    is_whole = child.is_all_discrete and value.dtype == float
    is_whole = is_whole and bool(np.all((value % 1 == 0) & (abs(value) < 2**31)))
    return value.astype(np.int64) if is_whole else value


def _all_at_once(
    function: UserFunction, values: list[Array], excuses: tuple[type[Exception], ...]
) -> Array | None:
    """The function's results, unless it cannot take these arrays."""
    try:
        result = np.asarray(function(*[np.array(value) for value in values]))
    except excuses:
        return None
    return result if result.shape[:1] == values[0].shape[:1] else None


def _at_one(function: UserFunction, point: tuple[ArrayLike, ...]) -> ArrayLike:
    """Python's integers never overflow, but they raise where NumPy's give inf or NaN."""
    point = tuple(x.copy() if isinstance(x, np.ndarray) else x for x in point)
    try:
        result = function(*[int(x) if isinstance(x, np.integer) else x for x in point])
        return float(result) if type(result) is int else result
    except (ArithmeticError, TypeError, AttributeError):
        return function(*point)
