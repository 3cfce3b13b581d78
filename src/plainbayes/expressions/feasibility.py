"""Proving that some events cannot all hold, by ranges and Fourier-Motzkin elimination.

Any part that is not linear stands for a free number within its range, and an event that cannot be
read is left out. Both only add possibilities, so a contradiction is a proof.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from plainbayes.expressions.base import Constant, Expression, Variable
from plainbayes.expressions.calls import Call, is_call
from plainbayes.expressions.discreteness import is_always_whole
from plainbayes.expressions.extremes import member_by_member
from plainbayes.expressions.intervals import Span
from plainbayes.expressions.operations import ORDERINGS
from plainbayes.expressions.rows import take
from plainbayes.expressions.solving import conjuncts, limits_on
from plainbayes.expressions.vectors import Index, Total

_MOST_ROWS, _MOST_BRANCHES, _MOST_INEQUALITIES = 200, 8, 2000

# The coefficient of each part, with the constant under None.
Linear = dict[Hashable, Fraction]


class Inequality(NamedTuple):
    """The sum is at least 0, or above 0 if it is strict."""

    terms: Linear
    is_strict: bool


@np.errstate(all="ignore")
def are_contradictory(events: Iterable[Expression], branches: int = _MOST_BRANCHES) -> bool:
    """Whether their form proves that the events have no chance of holding together."""
    parts = [row for event in events for part in conjuncts(event) for row in _rows(part)]
    parts = [each for part in parts for each in conjuncts(member_by_member(part))]
    if any(isinstance(part, Constant) and not part.value for part in parts):
        return True
    if _is_infeasible(_System(parts).inequalities):
        return True
    for i, part in enumerate(parts if branches else ()):
        if cases := _cases(part):
            rest = parts[:i] + parts[i + 1 :]
            return all(are_contradictory([*rest, case], branches - 1) for case in cases)
    return False


def _rows(event: Expression) -> list[Expression]:
    size = math.prod(event.shape)
    return [take(event, row) for row in range(min(size, _MOST_ROWS))] if event.shape else [event]


def _cases(event: Expression) -> list[Expression]:
    """Simpler events, of which one holds if this one does."""
    if is_call(event, np.logical_or):
        return list(event.children)
    if is_call(event, np.not_equal):
        left, right = event.children
        return [left < right, left > right] if _is_numeric(event) else []
    for node in event.nodes():
        if is_call(node, np.where) and not node.shape:
            case, *options = node.children
            return [
                c & event.substitute({node: x}) for c, x in zip((case, ~case), options, strict=True)
            ]
    return []


def _is_numeric(event: Expression) -> bool:
    constants = (node for node in event.nodes() if isinstance(node, Constant))
    has_labels = any(variable.categories for variable in event.variables)
    return not has_labels and all(node.value.dtype != object for node in constants)


class _System:
    """The linear inequalities that some single events imply."""

    def __init__(self, events: list[Expression]) -> None:
        self.inequalities: list[Inequality] = []
        self._parts: dict[Hashable, Expression] = {}
        events = [e for e in events if is_call(e, np.equal, *ORDERINGS) and _is_numeric(e)]
        spans: dict[Expression, Span] = {}
        for event in events:
            self._add_comparison(event)
            variable, *others = event.variables
            for bound, is_lower, is_strict in () if others else limits_on(variable, event) or ():
                end, (lower, upper) = bound.range[0], spans.get(variable, variable.range)
                spans[variable] = (max(lower, end), upper) if is_lower else (lower, min(upper, end))
                if not variable.is_discrete:
                    greater, lesser = (variable, bound) if is_lower else (bound, variable)
                    self._add(greater, lesser, is_strict)
        for part in list(self._parts.values()):
            lower, upper = part.fold(lambda node, *own: node.span(*own), spans)
            # A continuous unknown never sits on its limit.
            is_open = _is_continuous(part)
            self._add(part, Constant(float(lower)), is_open)
            self._add(Constant(float(upper)), part, is_open)

    def _add_comparison(self, event: Expression) -> None:
        assert isinstance(event, Call)
        left, right = event.children
        if event.function in (np.equal, np.greater, np.greater_equal):
            self._add(left, right, event.function is np.greater)
        if event.function in (np.equal, np.less, np.less_equal):
            self._add(right, left, event.function is np.less)

    def _add(self, greater: Expression, lesser: Expression, is_strict: bool) -> None:
        if lesser.range[0] == np.inf or greater.range[1] == -np.inf:
            self.inequalities.append(Inequality({}, True))
        elif lesser.range[1] > -np.inf and greater.range[0] < np.inf:
            terms = _combined(self._linear(greater), self._linear(lesser), Fraction(-1))
            if is_strict and is_always_whole(greater) and is_always_whole(lesser):
                terms, is_strict = _combined(terms, {None: Fraction(1)}, Fraction(-1)), False
            self.inequalities.append(Inequality(terms, is_strict))

    def _linear(self, node: Expression) -> Linear:
        if isinstance(node, Constant) and np.isfinite(node.value):
            return {None: Fraction(float(node.value))}
        if (
            isinstance(node, Total)
            and node.operation is np.add
            and math.prod(node.children[0].shape) < _MOST_ROWS
        ):
            total: Linear = {}
            for row in _rows(node.children[0]):
                total = _combined(total, self._linear(row), Fraction(1))
            return total
        if is_call(node, np.negative):
            return _combined({}, self._linear(node.children[0]), Fraction(-1))
        if is_call(node, np.add, np.subtract, np.multiply, np.divide):
            a, b = map(self._linear, node.children)
            if is_call(node, np.add, np.subtract):
                return _combined(a, b, Fraction(1 if is_call(node, np.add) else -1))
            if b.keys() == {None} and b[None]:
                return _combined({}, a, b[None] if is_call(node, np.multiply) else 1 / b[None])
            if a.keys() == {None} and is_call(node, np.multiply):
                return _combined({}, b, a[None])
        self._parts[node.signature] = node
        return {node.signature: Fraction(1)}


def _is_continuous(part: Expression) -> bool:
    whole = part.children[0] if isinstance(part, Index) else part
    return isinstance(whole, Variable) and not whole.is_discrete


def _combined(a: Linear, b: Linear, factor: Fraction) -> Linear:
    total = {key: a.get(key, 0) + factor * b.get(key, 0) for key in a.keys() | b.keys()}
    return {key: size for key, size in total.items() if size}


def _is_infeasible(system: list[Inequality]) -> bool:
    while keys := list({key: None for row in system for key in row.terms if key is not None}):
        sides = [
            [[row for row in system if sign * row.terms.get(key, 0) > 0] for sign in (1, -1)]
            for key in keys
        ]
        key, (ups, downs) = min(
            zip(keys, sides, strict=True), key=lambda x: len(x[1][0]) * len(x[1][1])
        )
        if len(ups) * len(downs) > _MOST_INEQUALITIES:
            return False
        system = [row for row in system if key not in row.terms] + [
            Inequality(
                _combined(up.terms, down.terms, -up.terms[key] / down.terms[key]),
                up.is_strict or down.is_strict,
            )
            for up in ups
            for down in downs
        ]
    return any(row.terms.get(None, 0) < 0 or (row.is_strict and not row.terms) for row in system)
