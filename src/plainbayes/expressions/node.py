"""What every part of an expression does, and the ways to walk over those parts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from plainbayes.display.formulas import Formula, template
from plainbayes.errors import LimitError
from plainbayes.expressions.operations import EVERYWHERE, Span
from plainbayes.limits import MAX_DEPTH

if TYPE_CHECKING:
    from plainbayes.expressions.core import Expression, Variable
    from plainbayes.expressions.order import Order
    from plainbayes.expressions.points import Points

T = TypeVar("T")
Shape = tuple[int, ...]

_LONGEST_FORMULA = 300


class Node:
    """An immutable operation on its `children`, in a graph over unknowns and constants."""

    # What the members of a group are called.
    labels: tuple[Any, ...] | None = None
    # The labels of its axes, and of any along which its children paired up and that it has lost.
    # They are for checking what users write, and nodes that the engine builds may have none.
    order: Order = ()
    inner_order: Order = ()
    # For an operation that works row by row: how many axes of each child belong to one row.
    row_axes: tuple[int, ...] | None = None
    # How many numbers it takes to compute the value at one point, beyond the value itself.
    workspace = 0
    # Whether many questions need this costly value, so that it is worth keeping.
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

    def compute(self, points: Points, *values: Any) -> Any:
        """This node's value, from its children's."""
        raise NotImplementedError

    def rebuilt(self, *children: Expression) -> Expression:
        """The same operation on other children."""
        raise NotImplementedError

    def write(self, *parts: Formula) -> Formula:
        """This node's formula, from its children's."""
        raise NotImplementedError

    def log(self, is_complement: bool) -> Expression:
        """For a node that `has_logs`: the log of its value, or of 1 less its value."""
        raise NotImplementedError

    @property
    def kind(self) -> Hashable:
        """What two nodes share if they do the same to their children."""
        return id(self)

    @property
    def signature(self) -> int:
        """What is equal for two expressions that were written alike."""
        return self.fold(lambda node, *parts: hash((node.kind, parts)))

    def span(self, *spans: Span) -> Span:
        """Limits on this node's value, from those on its children's."""
        return EVERYWHERE

    @property
    def range(self: Any) -> Span:
        """Two numbers that every member lies between."""
        pending = [self]
        while self._range is None:
            node = pending[-1]
            missing = [child for child in node.children if child._range is None]
            pending += missing
            if not missing:
                with np.errstate(all="ignore"):
                    pending.pop()._range = node.span(*[child._range for child in node.children])
        return self._range

    @property
    def is_all_discrete(self) -> bool:
        """Whether it holds no continuous unknown."""
        return all(variable.is_discrete for variable in self.variables)

    def fold(self: Any, visit: Callable[..., T], known: dict[Any, T] | None = None) -> T:
        """`visit(node, *results for its children)`, once a node and with no recursion."""
        known = {} if known is None else known
        pending = [self]
        while pending:
            node = pending[-1]
            if node not in known:
                missing = [child for child in node.children if child not in known]
                if missing:
                    pending += missing
                    continue
                known[node] = visit(node, *[known[child] for child in node.children])
            pending.pop()
        return known[self]

    def nodes(self: Any) -> list[Expression]:
        """Every part of this expression, children first."""
        if self._nodes is None:
            seen: dict[Expression, None] = {}
            self.fold(lambda *_: None, seen)
            # Without itself, since a cycle would keep large arrays alive until a collection.
            self._nodes = list(seen)[:-1]
        return [*self._nodes, self]

    def substitute(self, replacements: Mapping[Any, Expression]) -> Expression:
        """This expression with some of its parts replaced."""

        def visit(node: Expression, *children: Expression) -> Expression:
            if all(new is old for new, old in zip(children, node.children, strict=True)):
                return node
            return node.rebuilt(*children).folded()

        return self.fold(visit, dict(replacements))

    def formula(self, known: Mapping[Any, Formula] | None = None) -> Formula:
        """How it is written, given how some `known` parts are."""

        def visit(node: Expression, *parts: Formula) -> Formula:
            formula = node.write(*parts)
            return formula if len(formula.text) <= _LONGEST_FORMULA else template("(…)", None)

        return self.fold(visit, dict(known or {}))

    def __repr__(self) -> str:
        return self.formula().text
