"""Distributions whose parameters are unknown: their answers, and groups of draws from them."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.display.formulas import Binding, Formula, as_formula, call, template
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Constant, Expression, Points, as_expression
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from plainbayes.distributions.base import Distribution


def at_points(distribution: Distribution, points: Points) -> Distribution:
    """The batch of plain distributions that this one is at each point."""

    def evaluate(parameter: Any, event_ndim: int) -> Any:
        if isinstance(parameter, Expression):
            value = points[parameter]
        elif isinstance(parameter, float):
            return parameter
        else:
            value = points.lift(np.asarray(parameter))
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


def unknown_parameters(distribution: Distribution) -> tuple[Expression, ...]:
    return tuple(value for value in distribution.parameters if isinstance(value, Expression))


def parents(distribution: Distribution) -> frozenset[Any]:
    """The variables that a distribution's parameters depend on."""
    return frozenset().union(*[value.variables for value in unknown_parameters(distribution)])


def substituted(distribution: Distribution, replacements: dict[Any, Expression]) -> Distribution:
    """The distribution with parts of its parameters replaced."""

    def replace(parameter: Any, _: int) -> Any:
        is_unknown = isinstance(parameter, Expression)
        return plain(parameter.substitute(replacements)) if is_unknown else parameter

    return distribution.map_parameters(replace)


def plain(value: Any) -> Any:
    """A constant expression as its number or array; anything else as it is."""
    if not isinstance(value, Constant):
        return value
    return value.value.astype(float) if value.shape else float(value.value)


class Answer(Expression):
    """What a method of a distribution gives, as in `pb.Weibull(m.k, m.s).sf(200)`."""

    def __init__(self, distribution: Distribution, method: str, arguments: Any = ()) -> None:
        self.distribution, self.method = distribution, method
        self.arguments = tuple(as_expression(argument) for argument in arguments)
        event_ndim = len(distribution.event_shape)
        shapes = [argument.shape[: argument.ndim - event_ndim] for argument in self.arguments]
        shape = np.broadcast_shapes(distribution.shape, *shapes)
        if not self.arguments:
            shape += distribution.event_shape
        super().__init__(self.arguments + unknown_parameters(distribution), shape)

    def compute(self, points: Points, *values: Any) -> Any:
        batch = at_points(self.distribution, points)
        event_ndim = len(batch.event_shape)
        arguments = [event_last(points[each], event_ndim, points.rank) for each in self.arguments]
        result = np.asarray(getattr(batch, self.method)(*arguments), dtype=float)
        if not self.arguments:
            return points_last(result, event_ndim, points.rank)
        return np.where(batch.valid(), result, np.nan)

    def rebuilt(self, *children: Expression) -> Expression:
        replacements = dict(zip(self.children, children, strict=True))
        distribution = substituted(self.distribution, replacements)
        return Answer(distribution, self.method, children[: len(self.arguments)])

    def write(self, *parts: Formula) -> Formula:
        owner = self.distribution.formula().within(Binding.ATOM)
        return template("{}.{}", None, owner, call(self.method, *parts[: len(self.arguments)]))


class Group:
    """Independent draws from one distribution, one for each member: what `.each()` returns."""

    def __init__(self, distribution: Distribution, members: Any) -> None:
        self.distribution = distribution
        self.labels: tuple[Any, ...] | None = None
        if isinstance(members, Integral):
            self.size = int(members)
        elif hasattr(members, "__len__") and not isinstance(members, str):
            items = (
                members
                if isinstance(members, list | tuple | dict)
                else np.asarray(members).tolist()
            )
            self.labels = tuple(dict.fromkeys(items))
            self.size = len(self.labels)
        else:
            raise PlainBayesError(f".each() takes a count or a list of labels, not {members!r}.")
        if self.size < 1:
            raise PlainBayesError(f"A group needs at least one member, and was given {members!r}.")
        if distribution.shape not in ((), (1,), (self.size,)):
            raise PlainBayesError(
                f"{distribution} has parameters of shape {distribution.shape}, but the group has "
                f"{self.size} members. Give one value of each parameter, or one a member."
            )

    def __repr__(self) -> str:
        return f"{self.distribution}.each({as_formula(self.labels or self.size)})"
