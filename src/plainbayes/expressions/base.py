"""Expressions: immutable graphs of operations, whose leaves are unknowns and constants.

`Expression` knows none of the operations. As in NumPy's own protocol for other kinds of array,
each operator looks up a function that a module above has registered with `implements`.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from functools import partial
from typing import Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from plainbayes.display.formulas import Formula, as_formula, symbol, template
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.expressions.intervals import EVERYWHERE, Span
from plainbayes.expressions.labels import Label, boxed
from plainbayes.expressions.layout import Layout
from plainbayes.expressions.operations import Function
from plainbayes.expressions.order import Axis, Labels, Order
from plainbayes.limits import MAX_DEPTH
from plainbayes.numerics import Array

Shape = tuple[int, ...]
# What can meet an expression in an operation.
Operand: TypeAlias = "Expression | ArrayLike"
# What can pick from a vector: labels, positions, a mask, or one of those for each axis.
Key: TypeAlias = "Operand | Label | slice | tuple[object, ...]"

T = TypeVar("T")
Part = TypeVar("Part", bound="Expression")
Builder = TypeVar("Builder", bound=Callable[..., "Expression"])

_LONGEST_FORMULA = 300
_LOGICAL: dict[np.ufunc, np.ufunc] = {
    np.bitwise_and: np.logical_and,
    np.bitwise_or: np.logical_or,
    np.bitwise_xor: np.logical_xor,
    np.invert: np.logical_not,
}
_IMPLEMENTATIONS: dict[Hashable, Callable[..., Expression]] = {}
_serials = itertools.count()


def implements(*functions: Hashable) -> Callable[[Builder], Builder]:
    """Register what these functions build from unknowns. `np.ufunc` stands for every ufunc."""

    def register(build: Builder) -> Builder:
        _IMPLEMENTATIONS.update(dict.fromkeys(functions, build))
        return build

    return register


def _operator(function: np.ufunc, reflected: bool = False) -> Callable[..., Expression]:
    def method(self: Expression, *others: Operand) -> Expression:
        if others and hasattr(others[0], "log_density"):
            return NotImplemented
        if others and isinstance(others[0], tuple) and getattr(self, "categories", None):
            others = (as_one_value(others[0]),)
        operands = (*others, self) if reflected else (self, *others)
        return _IMPLEMENTATIONS[np.ufunc](function, *operands)

    return method


def _reduction(function: Hashable) -> Callable[..., Expression]:
    def method(self: Expression, axis: int | None = None) -> Expression:
        """The same of all the members, or of those along one axis of a table."""
        return _IMPLEMENTATIONS[function](self, axis)

    return method


class _OnClassOnly(property):
    """A method that instances see as None.

    As a property it is found on the class without running Python code. NumPy would discard an
    interrupt that arrived during that lookup.
    """

    def __init__(self, method: Callable[..., object]) -> None:
        super().__init__(lambda _: None)
        self.method = method

    def __call__(self, *arguments: object, **options: object) -> object:
        return self.method(*arguments, **options)


class Expression:
    """A quantity that depends on unknowns. An event is one whose value is true or false."""

    is_event = False
    # Whether rounding can take its value all the way to 0, 1 or infinity, as in expit(40).
    is_rounded = False
    # What the members of a group are called.
    labels: tuple[Label, ...] | None = None
    # The labels of its axes, and of any along which its children paired up and that it has lost.
    # They are for checking what users write, and nodes that the engine builds may have none.
    order: Order = ()
    inner_order: Order = ()
    # For an operation that works row by row: how many axes of each child belong to one row.
    row_axes: tuple[int, ...] | None = None
    # How many numbers it takes to compute the value at one point, beyond the value itself.
    workspace = 0
    # Whether many questions need this costly array, so that it is worth keeping.
    is_shared = False
    has_logs = False
    depth = 0
    _nodes: list[Expression] | None = None
    _range: Span | None = None

    def __init__(self, children: tuple[Expression, ...], shape: Shape) -> None:
        self.children, self.shape, self._nodes, self._range = children, shape, None, None
        self.variables: frozenset[Variable] = frozenset().union(*[c.variables for c in children])
        self.depth = 1 + max([child.depth for child in children], default=0)
        if self.depth > MAX_DEPTH:
            raise LimitError(
                f"An expression may be {MAX_DEPTH:,} operations deep. In place of a loop, use "
                "arrays (`X @ m.beta`, `.sum()`), or put the loop in a function for pb.apply."
            )

    def ordered(self, order: Order, inner_order: Order = ()) -> Self:
        """This node, which must be new, with its axes labelled."""
        self.order, self.inner_order = order, inner_order
        return self

    # What each kind of operation defines.

    def compute(self, layout: Layout, *values: Array) -> Array:
        """This node's value, from its children's."""
        raise NotImplementedError

    def compiled(self, layout: Layout) -> Function:
        """`compute` as one call. A node overrides this if it has work to do beforehand."""
        return partial(self.compute, layout)

    def rebuilt(self, *children: Expression) -> Expression:
        """The same operation on other children."""
        raise NotImplementedError

    def write(self, *parts: Formula) -> Formula:
        """This node's formula, from its children's."""
        raise NotImplementedError

    def span(self, *spans: Span) -> Span:
        """Limits on this node's value, from those on its children's."""
        return EVERYWHERE

    def log(self, is_complement: bool) -> Expression:
        """For a node that `has_logs`: the log of its value, or of 1 less its value."""
        raise NotImplementedError

    @property
    def kind(self) -> Hashable:
        """What two nodes share if they do the same to their children."""
        return id(self)

    # Walks over the graph.

    def nodes(self) -> list[Expression]:
        """Every part of this expression, children first."""
        if self._nodes is None:
            # Without itself, since a cycle would keep large arrays alive until a collection.
            self._nodes = self._descendants(()) if self.children else []
        return [*self._nodes, self]

    def nodes_above(self, known: Container[Expression]) -> list[Expression]:
        """The same, without those that are known or that only those need."""
        return [] if self in known else [*self._descendants(known), self]

    def _descendants(self, known: Container[Expression]) -> list[Expression]:
        """A depth-first walk, with no recursion, that does not enter the nodes that are known."""
        found: dict[Expression, None] = {}
        path = [(self, reversed(self.children))]
        while path:
            for child in path[-1][1]:
                if child not in found and child not in known:
                    path.append((child, reversed(child.children)))
                    break
            else:
                found[path.pop()[0]] = None
        return list(found)[:-1]

    def fold(self, visit: Callable[..., T], known: dict[Expression, T] | None = None) -> T:
        """`visit(node, *results for its children)`, once for each node that is not known."""
        known = {} if known is None else known
        if self not in known:
            for node in self.nodes_above(known) if known else self.nodes():
                known[node] = visit(node, *map(known.__getitem__, node.children))
        return known[self]

    def substitute(self, replacements: Mapping[Part, Expression]) -> Expression:
        """This expression with some of its parts replaced."""

        def visit(node: Expression, *children: Expression) -> Expression:
            if all(new is old for new, old in zip(children, node.children, strict=True)):
                return node
            return node.rebuilt(*children).folded()

        return self.fold(visit, dict(replacements.items()))

    def formula(self, known: Mapping[Part, Formula] | None = None) -> Formula:
        """How it is written, given how some `known` parts are."""

        def visit(node: Expression, *parts: Formula) -> Formula:
            formula = node.write(*parts)
            return formula if len(formula.text) <= _LONGEST_FORMULA else template("(…)", None)

        return self.fold(visit, dict((known or {}).items()))

    def folded(self) -> Expression:
        """Constant folding: its value, if no unknown is left in this expression."""
        if self.variables:
            return self
        layout = Layout(rank=0)
        with np.errstate(all="ignore"):
            value: Array = self.fold(lambda node, *values: node.compiled(layout)(*values))
        constant = Constant(value).ordered(self.order)
        constant.is_rounded = self.is_rounded or any(child.is_rounded for child in self.children)
        return constant

    @property
    def signature(self) -> int:
        """What is equal for two expressions that were written alike."""
        return self.fold(lambda node, *parts: hash((node.kind, parts)))

    @property
    def range(self) -> Span:
        """Two numbers that every member lies between, by interval arithmetic."""
        pending = [self]
        while self._range is None:
            node = pending[-1]
            spans = [child._range for child in node.children if child._range is not None]
            if len(spans) < len(node.children):
                pending += [child for child in node.children if child._range is None]
                continue
            with np.errstate(all="ignore"):
                pending.pop()._range = node.span(*spans)
        return self._range

    @property
    def is_all_discrete(self) -> bool:
        """Whether it holds no continuous unknown."""
        return all(variable.is_discrete for variable in self.variables)

    # What users write.

    __pandas_priority__ = 5000

    def __repr__(self) -> str:
        return self.formula().text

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
    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Operand, **options: object
    ) -> Expression:
        if method != "__call__" or options or ufunc.nout != 1:
            return NotImplemented
        if ufunc is np.matmul:
            return _IMPLEMENTATIONS[np.matmul](*inputs)
        return _IMPLEMENTATIONS[np.ufunc](_LOGICAL.get(ufunc, ufunc), *inputs)

    def __array_function__(
        self,
        function: Function,
        types: Iterable[type],
        arguments: Iterable[Operand],
        options: Mapping[str, Operand],
    ) -> Expression | Shape | int:
        if function is np.shape or function is np.ndim:
            return self.shape if function is np.shape else self.ndim
        try:
            return _IMPLEMENTATIONS[function](*arguments, **options)
        except (KeyError, TypeError):  # the latter for arguments that only NumPy knows
            raise PlainBayesError(
                f"np.{function.__name__} cannot take the unknown `{self}`. "
                "Wrap the call in pb.apply(fn, ...)."
            ) from None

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

    def __getitem__(self, key: Key) -> Expression:
        return _IMPLEMENTATIONS[operator.getitem](self, key)

    def at(self, positions: Operand) -> Expression:
        """The members at these positions, whatever the labels are."""
        return _IMPLEMENTATIONS[Expression.at](self, positions)

    def __matmul__(self, other: Operand) -> Expression:
        return _IMPLEMENTATIONS[np.matmul](self, other)

    def __rmatmul__(self, other: Operand) -> Expression:
        return _IMPLEMENTATIONS[np.matmul](other, self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if self.shape:
            raise PlainBayesError(
                f"`{self}` is unknown, so it is no array. For a dataframe X, write "
                f"np.dot(X, {self}), which checks its labels, or X.to_numpy() @ {self}. For "
                f"X[{self}], write pb.choose({self}, {{0: ..., 1: ...}}). For a function of your "
                "own, use pb.apply(fn, ...)."
            )
        return boxed(self)

    def __round__(self, digits: int = 0) -> Expression:
        return _IMPLEMENTATIONS[np.round](self, digits)

    @property
    def T(self) -> Expression:
        return _IMPLEMENTATIONS[np.transpose](self)

    def argmax(self) -> Expression:
        """The position of the greatest member, or of the first if several tie."""
        return _IMPLEMENTATIONS[np.argmax](self)

    def argmin(self) -> Expression:
        return _IMPLEMENTATIONS[np.argmin](self)

    def mean(self, axis: int | None = None) -> Expression:
        """The average of the members (not the posterior mean)."""
        return _IMPLEMENTATIONS[np.mean](self, axis)

    sum, prod = _reduction(np.sum), _reduction(np.prod)
    cumsum = _reduction(np.cumsum)
    min, max = _reduction(np.min), _reduction(np.max)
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
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)  # type: ignore[assignment]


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
        labels: tuple[Label, ...] | None = None,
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

    def compute(self, layout: Layout, *values: Array) -> Array:
        raise PlainBayesError(f"{self.name} belongs to another model. Use this model's variables.")

    def write(self, *parts: Formula) -> Formula:
        return symbol(self.name)

    def span(self, *spans: Span) -> Span:
        return self.within


class Constant(Expression):
    """A known number, label or array. An array with a `name` is written as that."""

    def __init__(self, value: ArrayLike, name: str | None = None) -> None:
        self.value: Array = np.asarray(value)
        self.name = name
        self.children, self.shape, self.variables = (), self.value.shape, frozenset()
        self.is_event = self.value.dtype == bool

    def compute(self, layout: Layout, *values: Array) -> Array:
        return layout.lift(self.value)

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


def as_one_value(key: T) -> T | Constant:
    """A label as one value, even if it is a tuple."""
    return Constant(boxed(key)) if isinstance(key, tuple) else key


def in_order(variables: Iterable[Variable]) -> list[Variable]:
    """The variables in the order in which they were declared."""
    return sorted(variables, key=lambda variable: variable.serial)
