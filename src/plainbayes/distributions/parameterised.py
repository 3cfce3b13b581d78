"""What inference needs of a distribution: its density, its support and its parameters."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import cached_property, reduce, wraps
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeVar, cast

import numpy as np

from plainbayes.display.formulas import Formula, call, symbol
from plainbayes.distributions.arguments import plain, whole_edge
from plainbayes.errors import ImproperError, PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.expressions.order import Order
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import Mask

# Floats, of any shape. While a parameter is unknown an `Expression` stands in for them, which
# takes the same arithmetic and NumPy functions; `as_expression` gives that view of it.
Parameter = Array
# Takes a parameter and its `event_ndim`. It may turn arrays into expressions, or back.
ParameterMap = Callable[[Parameter, int], Numbers | Expression]
# The least and the greatest value.
Interval = tuple[Numbers, Numbers]
# Where a density bends or jumps.
Places = tuple[Numbers, ...]


def as_parameter(unknown: Expression) -> Parameter:
    """An unknown, in the place of an array."""
    return cast(Parameter, unknown)


class Origin(Protocol):
    """Where in a posterior a distribution came from, which knows its labels and its dependence."""

    expression: Expression

    def pick(self, vector: Any, key: Any) -> Any: ...

    def members(self, vector: Any) -> Iterator[Any]: ...

    def detached(self, marginals: Any) -> Any: ...

    def total(self, vector: Any, axis: int | None) -> Any: ...

    def apply(self, function: Callable, independently: Callable, *operands: Any) -> Any: ...


class Parameterised:
    """A density with parameters, which may be arrays (a batch) or unknowns of a model."""

    is_discrete: bool = False
    is_proper: bool = True
    labels: tuple[Any, ...] | None = None
    event_shape: tuple[int, ...] = ()
    # The labels of a batch's members or a vector's components, where a parameter came with some.
    order: Any = None
    # The moment of order j exists if and only if j is less than this.
    finite_moments: Any = np.inf
    # Whether it is not discrete, and still gives some single values a probability. Those are among
    # its kinks or at its edges, and `log_density` is the density of the rest.
    has_atoms: Any = False
    origin: Origin | None = None

    def log_density(self, x: Array) -> Array:
        """The log density or probability, with no checks, and −inf outside the support.

        It is smooth between whole numbers, so that the tails of infinite sums can be integrated.
        The caller silences NumPy's warnings.
        """
        raise NotImplementedError

    def support(self) -> Interval:
        """The least and greatest possible values."""
        return -np.inf, np.inf

    def kinks(self) -> Places:
        """The places inside the support where the density is not smooth."""
        return ()

    def valid(self) -> Mask:
        """Where the parameters meet their constraints."""
        return True

    def parameter_floor(self, x: Array) -> dict[str, Numbers]:
        """The least value of each parameter that makes all of the data `x` possible."""
        return {}

    def formula(self) -> Formula:
        """The call that makes this distribution."""
        return symbol(type(self).__name__)

    def density_formula(self, x: Formula) -> Formula:
        """The density at `x`, as a textbook writes it."""
        return call("p", x)

    def __repr__(self) -> str:
        return self.formula().text

    def map_parameters(self, fn: ParameterMap) -> Self:
        """An unchecked copy in which each parameter is `fn(value, event_ndim)`.

        `event_ndim` says how many of the value's last axes belong to one distribution.
        """
        return self

    @property
    def parameters(self) -> tuple[Any, ...]:
        """The values of all the parameters, those of nested distributions too."""
        return tuple(value for value, _ in self.parameters_with_ndim())

    @cached_property
    def has_unknowns(self) -> bool:
        """Whether any parameter depends on a model's variables."""
        return any(isinstance(value, Expression) for value in self.parameters)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of the batch, which is () for a single distribution."""
        shapes = {_batch_shape(value, ndim) for value, ndim in self.parameters_with_ndim()}
        shapes.discard(())
        return np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())

    def __getitem__(self, index: Any) -> Any:
        if self.origin is not None and self.origin.expression.shape:
            return self.origin.pick(self, index)
        if not self.shape:
            raise PlainBayesError(f"{self!r} is a single distribution, so it cannot be indexed.")
        if isinstance(index, str):
            raise PlainBayesError(f"This batch has no labels, such as {index!r}. Give a position.")
        index = index if isinstance(index, tuple) else (index,)

        def pick(value: Parameter, ndim: int) -> Parameter:
            shape = getattr(value, "shape", ())
            whole = self.shape + shape[len(shape) - ndim :]
            if shape != whole and isinstance(value, Expression):
                value = value + np.zeros(whole)
            elif shape != whole:
                value = np.broadcast_to(value, whole)
            key = index + (slice(None),) * ndim
            return value[key[0] if len(key) == 1 else key]

        return self.map_parameters(pick)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"a single {type(self).__name__} is not a batch, so it has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        positions = range(len(self))
        return self.origin.members(self) if self.origin else (self[i] for i in positions)

    def sum(self, axis: int | None = None, out: None = None) -> Any:
        """The distribution of the total of the members, or of the totals along an axis."""
        if self.origin is not None and self.origin.expression.shape and self.labels is None:
            return self.origin.total(self, axis)
        self.require_ordered("sum")
        if not self.shape:
            return self
        before = (slice(None),) * ((axis or 0) % len(self.shape))
        parts = [self[(*before, i)] for i in range(self.shape[axis or 0])]
        while len(parts) > 1:  # in pairs, which keeps a long sum shallow
            parts = [reduce(operator.add, parts[i : i + 2]) for i in range(0, len(parts), 2)]
        return parts[0].sum() if axis is None else parts[0]

    def with_origin(self, origin: Origin | None, order: Order = ()) -> Self:
        """A copy with this origin, and perhaps order. It keeps what has been worked out so far."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), origin=origin, order=order or self.order)
        return copy

    def __bool__(self) -> bool:
        return True

    @property
    def is_single(self) -> bool:
        """Whether this is one proper distribution, with known parameters."""
        return not self.shape and not self.has_unknowns and self.is_proper

    @property
    def is_integer_valued(self) -> bool:
        """Whether every value is a whole number."""
        return self.is_discrete

    @property
    def has_jumps(self) -> bool:
        """Whether its cdf jumps: it is discrete, or has atoms."""
        return self.is_discrete or self.has_atoms

    def just_below(self, x: Array) -> Array:
        """A point whose cdf is the probability of less than `x`."""
        if not self.has_jumps:
            return x
        if self.is_integer_valued:
            return np.ceil(x) - 1
        # Further than rounding, which a table forgives.
        return x * (1 - (1e-10 if self.is_discrete else 2e-15) * np.sign(x)) - 1e-300

    def plain_support(self, lower: Numbers, upper: Numbers) -> Interval:
        """The two edges as users get them: Python numbers, and ints where the values are whole."""
        convert = whole_edge if self.is_integer_valued else plain
        return convert(lower), convert(upper)

    def require_proper(self, question: str, numeric: bool = True) -> None:
        """Raise unless this is a proper, fully known distribution (of numbers, if `numeric`)."""
        if self.has_unknowns:
            raise PlainBayesError(
                f"{self!r} has unknown parameters, so it has no {question} of its own. "
                "Ask post.predict(distribution) for it."
            )
        if not self.is_proper:
            raise ImproperError(
                f"{self!r} is improper (its total is infinite), so it has no {question}. "
                "Give it bounds, or use it as a prior and ask the posterior."
            )
        if numeric:
            self.require_ordered(question)

    def require_single(self, question: str) -> None:
        if self.has_unknowns:
            self.require_proper(question)
        if self.shape:
            raise PlainBayesError(
                f"{question} takes one distribution, not a batch of shape {self.shape}. "
                "Use batch[i]."
            )

    def require_density(self) -> None:
        if self.has_atoms:
            raise PlainBayesError(
                f"{self!r} is partly continuous, and partly piled on single values, so it has no "
                "density. Use its cdf, quantiles, moments or draws."
            )

    def require_ordered(self, question: str) -> None:
        if self.labels is not None:
            raise PlainBayesError(
                f"{question} needs numbers, but the values are labels, such as "
                f"{self.labels[0]!r}. Use pmf or mode, or map the labels to numbers."
            )
        if self.event_shape:
            raise PlainBayesError(
                f"{question} needs single numbers, but a value of {self!r} is a vector. "
                "Ask about one component."
            )

    def members_where(self, mask: Array) -> Self:
        """The members where `mask` holds, as a flat batch."""

        def pick(value: Parameter, ndim: int) -> Parameter:
            event = np.shape(value)[np.ndim(value) - ndim :]
            return np.broadcast_to(value, mask.shape + event)[mask]

        return self.map_parameters(pick)

    def map_members(self, fn: Callable[[Self], object]) -> Array:
        """`fn` of each distribution in the batch, for what cannot be done all at once."""
        answers = np.array([fn(self[index]) for index in np.ndindex(self.shape)])
        return answers.reshape(self.shape + answers.shape[1:])

    def parameters_with_ndim(self) -> list[tuple[Any, int]]:
        found = []

        def note(value: Parameter, ndim: int) -> Parameter:
            found.append((value, ndim))
            return value

        self.map_parameters(note)
        return found


D = TypeVar("D", bound=Parameterised)
P = ParamSpec("P")
R = TypeVar("R")


def keeps_labels(method: Callable[Concatenate[D, P], R]) -> Callable[Concatenate[D, P], R]:
    """For a method that makes a new batch member by member, and so loses any dependence."""

    @wraps(method)
    def keeping(self: D, /, *arguments: P.args, **options: P.kwargs) -> R:
        origin = self.origin
        if origin is None or not origin.expression.shape:
            return method(self, *arguments, **options)
        return origin.detached(method(self.with_origin(None), *arguments, **options))

    return keeping


def forwarded(attribute: str, *methods: str) -> list[Any]:
    """Methods that pass each call on to the distribution held in `attribute`."""

    def forward(method: str) -> Callable:
        return lambda self, *arguments: getattr(getattr(self, attribute), method)(*arguments)

    return [forward(method) for method in methods]


def _batch_shape(value: Parameter, event_ndim: int) -> tuple[int, ...]:
    shape = getattr(value, "shape", ())
    return shape[: len(shape) - event_ndim]
