"""Distributions whose parameters are unknown: their answers, and groups of draws from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeGuard

import numpy as np

from plainbayes.display.formulas import Binding, Formula, as_formula, call, template
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.affine import Affine
from plainbayes.distributions.derived.truncated import Truncated
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import Argument
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.expressions import Constant, Expression, Layout, Points, Variable, as_expression
from plainbayes.expressions.labels import Label, as_labels, is_shuffled
from plainbayes.expressions.missing import CODE_OF_MISSING, is_masked, is_missing, may_be_codes
from plainbayes.expressions.operations import EVERYWHERE, Span
from plainbayes.expressions.order import (
    Axis,
    Labels,
    Order,
    broadcast_orders,
    order_of,
    order_of_draws,
)
from plainbayes.expressions.rows import take
from plainbayes.limits import MAX_MEMBERS
from plainbayes.numerics import Array, Numbers


def at_points(distribution: Distribution, points: Points) -> Distribution:
    """The batch of plain distributions that this one is at each point."""

    def evaluate(given: Parameter, event_ndim: int) -> Numbers:
        parameter = as_expression(given)
        if isinstance(parameter, Constant) and not parameter.shape:
            return np.float64(parameter.value)
        value = points[parameter]
        return event_last(value * 1.0 if value.dtype == bool else value, event_ndim, points.rank)

    return distribution.map_parameters(evaluate)


def event_last(value: Array, event_ndim: int, rank: int) -> Array:
    """Move the axes of one draw behind those of the points, as distributions expect."""
    if not event_ndim or not rank:
        return value
    return np.moveaxis(value, range(-rank - event_ndim, -rank), range(-event_ndim, 0))


def points_last(value: Array, event_ndim: int, rank: int) -> Array:
    """Undo `event_last`."""
    if not event_ndim or not rank:
        return value
    return np.moveaxis(value, range(-event_ndim, 0), range(-rank - event_ndim, -rank))


def symbolic(distribution: Distribution) -> Distribution:
    """The distribution with every parameter as an expression, constants too."""
    return distribution.map_parameters(lambda value, _: as_expression(value))


def concrete(distribution: Distribution) -> Distribution:
    """Undo `symbolic`, for the parameters that are constant."""

    def unwrap(value: Parameter, _: int) -> Parameter:
        return value.value.astype(float)[()] if isinstance(value, Constant) else value

    return distribution.map_parameters(unwrap)


def uncut(distribution: Distribution) -> Any:
    """The distribution that this one is a truncation of, or else itself."""
    return distribution.base if isinstance(distribution, Truncated) else distribution


def is_fraction_of_count(distribution: object) -> TypeGuard[Affine]:
    """Whether it is like `Binomial(10, m.p) / 10`, for which a model needs the count itself."""
    if not isinstance(distribution, Affine):
        return False
    return distribution.is_discrete and not distribution.is_integer_valued


def support_of(distribution: Distribution) -> tuple[Expression, Expression]:
    """The least and greatest values, which may depend on unknowns."""
    lower, upper = concrete(distribution).support()
    return as_expression(lower), as_expression(upper)


def parents(distribution: Distribution) -> frozenset[Variable]:
    """The variables that a distribution's parameters depend on."""
    found = [value.variables for value in distribution.parameters if isinstance(value, Expression)]
    return frozenset().union(*found)


def order_of_values(distribution: Distribution) -> Order:
    """The order of a draw. It raises if the parts of the distribution disagree about it."""
    if not distribution.shape and not distribution.event_shape:
        return ()
    parameters = [(order_of(value), ndim) for value, ndim in distribution.parameters_with_ndim()]
    own = order_of(distribution)
    return broadcast_orders([own, order_of_draws(parameters, distribution.event_shape)])


def substituted(distribution: Distribution, replacements: dict[Any, Expression]) -> Distribution:
    """The distribution with parts of its parameters replaced."""
    return distribution.map_parameters(
        lambda value, _: as_expression(value).substitute(replacements)
    )


def members_of(distribution: Distribution, rows: Any, shape: tuple[int, ...]) -> Distribution:
    """Some members (or one) of a batch of this shape, counted in order."""

    def pick(value: Parameter, event_ndim: int) -> Expression:
        return take(as_expression(value), rows, shape, event_ndim)

    return distribution.map_parameters(pick)


class OfDistribution(Expression):
    """An expression whose children are some `arguments` and then a distribution's parameters.

    The first argument, if there is one, is a value that the distribution can take.
    """

    def __init__(self, distribution: Distribution, *arguments: Expression) -> None:
        children, axes = list(arguments), [0] * len(arguments)
        if arguments:
            axes[0] = len(distribution.event_shape)

        def adopt(value: Parameter, event_ndim: int) -> Expression:
            children.append(as_expression(value))
            axes.append(event_ndim)
            return children[-1]

        self.distribution, self.arguments = distribution.map_parameters(adopt), arguments
        self.row_axes = tuple(axes)
        shapes = {child.shape[: child.ndim - n] for child, n in zip(children, axes, strict=True)}
        shapes.discard(())
        shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
        super().__init__(tuple(children), shape)

    def rebuilt(self, *children: Expression) -> Expression:
        count = len(self.arguments)
        parameters = iter(children[count:])
        distribution = self.distribution.map_parameters(lambda *_: next(parameters))
        return self.with_parts(distribution, *children[:count])

    def with_parts(self, distribution: Distribution, *arguments: Expression) -> Expression:
        return type(self)(distribution, *arguments)


class Answer(OfDistribution):
    """What a method of a distribution gives, as in `pb.Weibull(m.k, m.s).sf(200)`."""

    is_rounded = True

    def __init__(
        self, distribution: Distribution, method: str, arguments: Sequence[Argument] = ()
    ) -> None:
        super().__init__(distribution, *[as_expression(argument) for argument in arguments])
        self.method, self.has_logs = method, method in ("cdf", "sf")
        self.labels = next((c.labels for c in self.children if c.shape == self.shape), None)
        if distribution.event_shape and not self.arguments:
            self.shape, self.row_axes = self.shape + distribution.event_shape, None
        order = broadcast_orders([order_of_values(distribution), *map(order_of, self.arguments)])
        cut = len(order) - len(distribution.event_shape) * bool(self.arguments)
        self.order, self.inner_order = order[:cut], order[cut:]

    def compute(self, layout: Layout, *values: Array) -> Array:
        points = Points(dict(zip(self.children, values, strict=True)), layout.rank)
        batch = at_points(self.distribution, points)
        event_ndim = len(batch.event_shape)
        arguments = [event_last(points[each], event_ndim, points.rank) for each in self.arguments]
        # A user's NaN is refused, but here it only marks a point where the answer is undefined.
        are_undefined = [x != x for x in arguments if not event_ndim]
        if any(x.any() for x in are_undefined):
            arguments = [np.where(x != x, 0.5, x) for x in arguments]
        result = np.asarray(getattr(batch, self.method)(*arguments), dtype=float)
        if event_ndim and not self.arguments:
            return points_last(result, event_ndim, points.rank)
        return np.where(batch.valid() & (sum(are_undefined) == 0), result, np.nan)

    def log(self, is_complement: bool) -> Expression:
        method = "logcdf" if (self.method == "cdf") != is_complement else "logsf"
        return Answer(self.distribution, method, self.arguments)

    def with_parts(self, distribution: Distribution, *arguments: Expression) -> Expression:
        return Answer(distribution, self.method, arguments)

    def span(self, *spans: Span) -> Span:
        if self.method in ("cdf", "sf"):
            return 0.0, 1.0
        return (0.0, np.inf) if self.method in ("var", "std") else EVERYWHERE

    def write(self, *parts: Formula) -> Formula:
        owner = concrete(self.distribution).formula().within(Binding.ATOM)
        return template("{}.{}", None, owner, call(self.method, *parts[: len(self.arguments)]))


class Group:
    """Independent draws from one distribution, one for each member: what `.each()` returns."""

    order: Order = ()

    def __init__(self, distribution: Distribution, members: Any) -> None:
        self.distribution = distribution
        self.size, self.labels = members_named(members, ".each()")
        if distribution.shape not in ((), (1,), (self.size,)):
            raise PlainBayesError(
                f"{distribution} has parameters of shape {distribution.shape}, but the group has "
                f"{self.size} members. Give one value of each parameter, or one a member."
            )
        axis = Axis.of(self.labels, "the group")
        # A column with one row a member says which row that is.
        is_column = hasattr(members, "axes") and len(members) == self.size
        if axis and is_column and not is_shuffled(self.labels, members.index):
            axis = replace(axis, labels=(*axis.labels, Labels(members.index, "the group", True)))
        own = (axis, *[None] * len(distribution.event_shape))
        self.order = broadcast_orders([own, order_of_values(distribution)])

    def __repr__(self) -> str:
        return f"{self.distribution}.each({as_formula(self.labels or self.size)})"


def members_named(members: Any, caller: str) -> tuple[int, tuple[Label, ...] | None]:
    """How many members a count or some labels stand for, and those labels."""
    if isinstance(members, Integral):
        size, labels = int(members), None
    elif hasattr(members, "__len__") and not isinstance(members, str | Expression):
        labels = _distinct_labels(members, caller)
        size = len(labels)
    else:
        raise PlainBayesError(f"{caller} takes a count or a list of labels, not {members!r}.")
    if size < 1:
        raise PlainBayesError(f"{caller} needs at least one member, and was given {members!r}.")
    if size > MAX_MEMBERS:
        raise LimitError(
            f"A group has at most {MAX_MEMBERS:,} members, and was given {size:,}. "
            "Repeats that share their parents need no .each(): pass them to given()."
        )
    return size, labels


def _distinct_labels(members: Any, caller: str) -> tuple[Label, ...]:
    is_plain = isinstance(members, list | tuple | dict | range)
    if len(getattr(members, "shape", ())) > 1:
        raise PlainBayesError(f"{caller} takes one column of labels, not a table. Pick the column.")
    items = members if is_plain or is_masked(members) else as_labels(members).tolist()
    if is_masked(items) or any(map(is_missing, labels := tuple(dict.fromkeys(items)))):
        raise PlainBayesError(f"A label in {caller} is missing. Drop or fill those rows.")
    are_codes = -1 in labels and all(isinstance(x, Integral) and int(x) >= -1 for x in labels)
    if are_codes and set(labels) != {-1, 1} and may_be_codes(members, labels):
        raise PlainBayesError(
            f"A label in {caller} is −1, and {CODE_OF_MISSING}. Drop or fill those rows. If −1 is "
            "a label like the others, list each label once, as in [-1, 0, 1]."
        )
    return tuple(dict.fromkeys([*labels, *levels_of(members)]))


def levels_of(column: object) -> list[Label]:
    """Every category that a pandas column declares, whether or not any row has it."""
    return list(getattr(getattr(column, "dtype", None), "categories", ()))
