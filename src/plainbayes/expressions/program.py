"""Evaluating expressions at many points at once, by compiling them to a flat list of calls."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from functools import cached_property

from plainbayes.expressions.base import Constant, Expression, Part
from plainbayes.expressions.layout import Layout
from plainbayes.expressions.operations import Function
from plainbayes.numerics import Array

Values = dict[Expression, Array]
# A node, the call that gives its value, and the nodes whose values that call takes. With no call,
# the node is an output.
Step = tuple[Expression, Function | None, tuple[Expression, ...]]


class Program:
    """Some expressions as straight-line code, from the values of the nodes that are `given`.

    Parts that were written alike are computed once (common subexpression elimination), and those
    that hold no unknown are computed now (constant folding).
    """

    def __init__(
        self, outputs: Iterable[Expression], given: Container[Expression], layout: Layout
    ) -> None:
        self.constants: Values = {}
        self.steps: list[Step] = []
        first_alike: dict[Hashable, Expression] = {}
        source: dict[Expression, Expression] = {}
        for output in outputs:
            for node in output.nodes_above(given):
                if node not in source:
                    arguments = tuple([source.get(child, child) for child in node.children])
                    source[node] = first_alike.setdefault((_kind(node), arguments), node)
                    if source[node] is node:
                        self._add(node, node.compiled(layout), arguments)
            self.steps.append((output, None, (source.get(output, output),)))

    def _add(self, node: Expression, call: Function, arguments: tuple[Expression, ...]) -> None:
        if node.variables or not all(argument in self.constants for argument in arguments):
            self.steps.append((node, call, arguments))
        else:
            self.constants[node] = call(*[self.constants[argument] for argument in arguments])

    @cached_property
    def _last_uses(self) -> list[list[Expression]]:
        """For each step, the values that no later one takes (liveness analysis)."""
        last = {node: place for place, step in enumerate(self.steps) for node in step[2]}
        spent: list[list[Expression]] = [[] for _ in self.steps]
        for node, place in last.items():
            spent[place].append(node)
        return spent

    def run(self, values: Values, keep: bool = False) -> Iterator[Array]:
        """Each output in turn. Every part's value goes into `values`, if they are to be kept.

        Otherwise each is dropped after its last use, so that the next array can take its memory.
        """
        values = values if keep else values.copy()
        values.update(self.constants)
        for place, (node, call, arguments) in enumerate(self.steps):
            if call is None:
                yield values[arguments[0]]
            else:
                values[node] = call(*[values[argument] for argument in arguments])
            for spent in () if keep else self._last_uses[place]:
                del values[spent]


def _kind(node: Expression) -> Hashable:
    if not isinstance(node, Constant):
        return node.kind
    # To compare arrays of data would take as long as to use them.
    return id(node.value) if node.shape else (node.kind, node.value.dtype)


class Points:
    """Values of the unknowns at many points, and of the expressions that have been asked for."""

    def __init__(
        self, values: Mapping[Part, Array], rank: int = 1, snaps_ties: bool = True
    ) -> None:
        self.values: Values = dict(values.items())
        self.rank, self.layout = rank, Layout(rank, snaps_ties)

    def __getitem__(self, expression: Expression) -> Array:
        if expression not in self.values:
            program = Program([expression], self.values, self.layout)
            (self.values[expression],) = program.run(self.values, keep=True)
        return self.values[expression]
