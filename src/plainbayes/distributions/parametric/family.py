"""What all named families share: a constructor, validation, and the edges of the support."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from plainbayes.display.formulas import Formula, as_formula, call
from plainbayes.distributions.arguments import as_whole, everywhere, plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.parameterised import Interval, ParameterMap
from plainbayes.distributions.parametric.constraints import Argument, Constraint
from plainbayes.distributions.parametric.fitting import fitted
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.expressions.order import order_of, order_of_draws
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import log_tail
from plainbayes.numerics.special import Mask


class Family(Distribution):
    """A distribution given by a formula and a few parameters, each declared with its constraint.

    A family's `raw_tail` and `raw_log_tail` are asked only about points within the support.
    """

    constraints: ClassVar[dict[str, Constraint]] = {}
    # What `_related` demands, for the error message.
    _relation: ClassVar[str] = ""
    # Parameters that print with their keyword.
    _named: ClassVar[tuple[str, ...]] = ()
    turns_once = True

    def __init_subclass__(cls) -> None:
        declared = {name: c for name, c in vars(cls).items() if isinstance(c, Constraint)}
        cls.constraints = cls.constraints | declared
        if declared and "__init__" not in vars(cls):
            cls.__signature__ = _signature(cls.constraints)  # type: ignore[attr-defined]

    def __init__(self, *args: Argument, **kwargs: Argument) -> None:
        family = type(self).__name__
        if kwargs or len(args) != len(self.constraints):
            args = self._bind(args, kwargs)
        state, unknown, batch = vars(self), False, False
        for (name, constraint), value in zip(self.constraints.items(), args, strict=True):
            state[name] = value = constraint.accept(value, f"{family}'s {constraint.alias or name}")
            unknown = unknown or isinstance(value, Expression)
            batch = batch or len(value.shape) > constraint.event_ndim
        state["has_unknowns"] = unknown
        try:
            state["shape"] = self.shape if batch else ()
        except ValueError:
            shapes = " and ".join(str(value.shape) for value in self.parameters)
            raise PlainBayesError(
                f"{family}'s parameters have shapes {shapes}, which do not broadcast together."
            ) from None
        # Vectors are always the last parameter.
        if (batch or constraint.event_ndim) and any(orders := list(map(order_of, args))):
            ndims = [constraint.event_ndim for constraint in self.constraints.values()]
            order = order_of_draws(zip(orders, ndims, strict=True), self.event_shape)
            state["order"] = order or None
        # Vectors are related by their shapes, which are known even where their values are not.
        can_check = not unknown or self.event_shape
        if self._relation and can_check and not everywhere(self._related()):
            raise PlainBayesError(f"{self!r} is not valid: {self._relation}.")

    @classmethod
    def _bind(cls, args: tuple, kwargs: dict[str, Argument]) -> tuple[Argument, ...]:
        rest = list(cls.constraints.items())[len(args) :]
        given = dict(kwargs)
        args += tuple(given.pop(c.alias or name, c.default) for name, c in rest)
        if given or len(args) > len(cls.constraints) or any(value is None for value in args):
            raise PlainBayesError(f"The call must be {cls.__name__}{_signature(cls.constraints)}.")
        return args

    @classmethod
    def unchecked(cls, *parameters: Argument) -> Self:
        """The member with these parameters, all given and in order, without validation."""
        member = object.__new__(cls)
        for name, value in zip(cls.constraints, parameters, strict=True):
            member.__dict__[name] = (
                np.float64(value) if type(value) is int or type(value) is float else value
            )
        return member

    def with_parameters(self, *parameters: Argument) -> Self:
        """The member with these parameters, all given and in order, which are validated."""
        member = object.__new__(type(self))
        Family.__init__(member, *parameters)
        return member

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, float]) -> Self:
        """The member with these quantiles, as in `from_quantiles({0.05: 0.01, 0.95: 0.08})`."""
        names = tuple(cls.constraints) if cls.is_proper and not cls.is_discrete else ()
        return fitted(cls.__name__, names, cls.unchecked, quantiles)

    @property
    def parameters(self) -> tuple[Any, ...]:
        return tuple([self.__dict__[name] for name in self.constraints])

    def parameters_with_ndim(self) -> list[tuple[Any, int]]:
        return [(self.__dict__[name], c.event_ndim) for name, c in self.constraints.items()]

    def map_parameters(self, fn: ParameterMap) -> Self:
        return self.unchecked(*[fn(value, ndim) for value, ndim in self.parameters_with_ndim()])

    def valid(self) -> Mask:
        valid = self._related()
        for name, constraint in self.constraints.items():
            valid = valid & constraint.holds(self.__dict__[name])
        return valid

    def _related(self) -> Mask:
        """Where the parameters agree with one another."""
        return True

    def formula(self) -> Formula:
        formulas = dict(zip(self.constraints, self.parameter_formulas(), strict=True))
        named = {name: formulas.pop(name) for name in self._named}
        return call(type(self).__name__, *formulas.values(), **named)

    def parameter_formulas(self) -> list[Formula]:
        return [as_formula(plain(value)) for value in self.parameters]

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A {type(self).__name__} cannot be changed. Make a new one.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Family) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[object, ...]:
        return type(self), *(
            id(value) if isinstance(value, Expression) else (value.shape, (value + 0.0).tobytes())
            for value in self.parameters
        )

    def raw_cdf(self, x: Array) -> Array:
        return self._tail_anywhere(x, upper=False, log=False)

    def raw_sf(self, x: Array) -> Array:
        return self._tail_anywhere(x, upper=True, log=False)

    def raw_logcdf(self, x: Array) -> Array:
        return self._tail_anywhere(x, upper=False, log=True)

    def raw_logsf(self, x: Array) -> Array:
        return self._tail_anywhere(x, upper=True, log=True)

    def _tail_anywhere(self, x: Array, upper: bool, log: bool) -> Array:
        least, greatest = self._support()
        if self.is_discrete:
            x = np.floor(x)
        below, above = x < least if self.is_discrete else x <= least, x >= greatest
        tail = self.raw_log_tail if log else self.raw_tail
        if everywhere(~(below | above)):
            return tail(x, upper)
        none, whole = (-np.inf, 0.0) if log else (0.0, 1.0)
        inside = tail(np.minimum(np.maximum(x, least), greatest), upper)
        inside = np.where(below, whole if upper else none, inside)
        return np.where(above, none if upper else whole, inside)

    def _support(self) -> Interval:
        """The support in floats."""
        return self.support()

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return log_tail(self.raw_tail(x, upper), lambda: self.raw_tail(x, not upper))


class Continuous(Family):
    """A family of real numbers."""

    def raw_std(self) -> Numbers:
        var = self.raw_var()
        if "scale" not in self.constraints or everywhere((var > 1e-290) & (var < np.inf)):
            return np.sqrt(var)
        # The square of the scale may be out of a float's range.
        unit = {**vars(self), "scale": 1.0}
        return vars(self)["scale"] * np.sqrt(
            self.unchecked(*[unit[name] for name in self.constraints]).raw_var()
        )


class Positive(Continuous):
    """A family of amounts from 0 up."""

    def support(self) -> Interval:
        return 0.0, np.inf


class Discrete(Family):
    """A family of whole numbers."""

    is_discrete = is_integer_valued = True

    def support(self) -> Interval:
        return self.plain_support(*self._support())

    def _support(self) -> Interval:
        return 0, np.inf

    def mode(self) -> Any:
        mode = super().mode()
        return mode if self.has_unknowns else plain(as_whole(mode))


class Pearson(Family):
    """A family of Pearson's system (Ord's, for whole numbers), with a quadratic Stein kernel."""

    def stein_kernel(self, x: Array) -> tuple[Numbers, Numbers]:
        """The g with (g·f)′ = (μ − x)·f, where f is the density; and its coefficient of x²."""
        raise NotImplementedError


def stacked(members: Sequence[Distribution]) -> Family | None:
    """One batch of the members, if they are all of one family."""
    first = members[0]
    if not isinstance(first, Family) or any(type(each) is not type(first) for each in members):
        return None
    columns = zip(*[member.parameters for member in members], strict=True)
    return first.unchecked(*map(np.array, columns))


def _signature(constraints: dict[str, Constraint]) -> inspect.Signature:
    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    return inspect.Signature(
        [
            inspect.Parameter(
                c.alias or name, kind, default=empty if c.default is None else c.default
            )
            for name, c in constraints.items()
        ]
    )
