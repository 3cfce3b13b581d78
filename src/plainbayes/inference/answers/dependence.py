"""Which parts of a posterior several quantities have in common."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from plainbayes.expressions import Expression, Index, Stack, Total, Variable
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.rows import owners_of
from plainbayes.inference.conditionals.base import Conditional, Memberwise, picks_of
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.conditionals.plate import Plate
from plainbayes.inference.cores.core import Core
from plainbayes.inference.solution import Solution
from plainbayes.numerics import Array

Source = Conditional | Core


def shared_sources(
    solution: Solution, quantities: Iterable[tuple[Expression, Array]]
) -> set[Source]:
    """The cores and conditionals that tie quantities together. With none, they are independent.

    Each expression comes with the number of the quantity that each of its members belongs to.
    """
    users = _Users(solution)
    for expression, numbers in quantities:
        users.add(solution.plan.expand(expression), numbers, numbers)
    # In elimination order, each has all of its users before they are passed to its parents.
    for conditional in solution.plan.conditionals:
        if conditional in users.ranges:
            users.pass_on(conditional)
    return {source for source, (first, last) in users.ranges.items() if np.any(first < last)}


def members_share(solution: Solution, vector: Expression) -> set[Source]:
    """`shared_sources` of the members of one vector."""
    numbers = np.arange(math.prod(vector.shape), dtype=float).reshape(vector.shape)
    return shared_sources(solution, [(vector, numbers)])


class _Users:
    """For each independent member of each source, the first and last quantity that depend on it."""

    def __init__(self, solution: Solution) -> None:
        self.solution = solution
        self.ranges: dict[Source, tuple[Array, Array]] = {}

    def add(self, expression: Expression, first: Array, last: Array) -> None:
        if isinstance(expression, Stack) and np.shape(first) == expression.shape:
            for row in zip(expression.children, first, last, strict=True):
                self.add(*row)
            return
        for variable in expression.variables:
            source = self.solution.first_eliminated([variable]) or self.solution.core_of[variable]
            plate = _plate(source)
            if source not in self.ranges:
                self.ranges[source] = np.full(plate, np.inf), np.full(plate, -np.inf)
            members = _member_of_each_row(expression, variable, plate)
            for ends, own, pick in zip(self.ranges[source], (first, last), _ENDS, strict=True):
                if members is None:
                    used = _picked(expression, variable) if plate else ...
                    ends[used] = pick(ends[used], pick.reduce(own, axis=None))
                else:
                    pick.at(ends.reshape(-1), *map(np.ravel, np.broadcast_arrays(members, own)))

    def pass_on(self, conditional: Conditional) -> None:
        plan, (first, last) = self.solution.plan, self.ranges[conditional]
        if not (parents := conditional.parents(plan)):
            return
        if isinstance(conditional, Closed):
            for parameter, event_ndim in conditional.member(None, plan).parameters_with_ndim():
                lift = (..., *[None] * event_ndim)
                self.add(parameter, first[lift], last[lift])
        else:
            for parent in parents:
                self.add(parent, first.min(), last.max())


_ENDS = np.minimum, np.maximum


def _plate(source: Source) -> tuple[int, ...]:
    """The shape of the members of a source that are independent, given its parents."""
    if isinstance(source, Closed):
        return source.shape
    if isinstance(source, Plate):
        return source.variable.shape
    if isinstance(source, Block) and not source.layout.shared:
        return (source.layout.members,)
    return ()


def _member_of_each_row(
    expression: Expression, variable: Variable, plate: tuple[int, ...]
) -> Array | None:
    """The one member of the plate that each row depends on, if no row depends on several."""
    if plate and expression is variable:
        return np.arange(math.prod(plate)).reshape(plate + (1,) * (variable.ndim - len(plate)))
    if not plate or variable.ndim > 1:
        return None
    if isinstance(expression, Index) and expression.children[0] is variable:
        return expression.positions
    owners = owners_of(expression, variable) if expression.ndim < 2 else None
    return None if owners is None else owners.index


def _picked(expression: Expression, variable: Variable) -> Array | slice:
    picks = picks_of(variable, [expression])
    return slice(None) if picks is None else np.concatenate([np.ravel(p.positions) for p in picks])


def is_total(expression: Expression) -> bool:
    return isinstance(expression, Total) and expression.operation is np.add


def is_sum(expression: Expression) -> bool:
    return not expression.shape and (
        is_call(expression, np.add, np.subtract) or is_total(expression)
    )


def is_sum_of_drawn_counts(solution: Solution, expression: Expression) -> bool:
    """Whether it adds members of a vector of counts, whose joint table would be far too large."""
    if not (is_sum(expression) and expression.is_all_discrete):
        return False
    own = solution.first_eliminated(expression.variables)
    return isinstance(own, Memberwise) and own.is_group() and any(x.dims for x in solution.cores)
