"""Which parts of a posterior several quantities have in common."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from plainbayes.expressions import Expression, Index, Stack, Total, Variable
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.linear import ONE
from plainbayes.expressions.rows import owners_of
from plainbayes.expressions.vectors import MatMul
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
    return rows_share(solution, [vector])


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
        is_call(expression, np.add, np.subtract)
        or is_total(expression)
        or isinstance(expression, MatMul)
    )


def rescaled_part(expression: Expression) -> Expression | None:
    """The one unknown operand, if the expression only shifts or scales it by a constant."""
    if not is_call(expression, np.add, np.subtract, np.multiply, np.divide):
        return None
    part, *others = [child for child in expression.children if child.variables]
    is_reciprocal = is_call(expression, np.divide) and part is expression.children[1]
    return None if others or is_reciprocal else part


def terms_of(total: Expression) -> list[Expression]:
    """Single terms, and vectors whose members are all terms."""
    terms, pending = [], [(ONE, total)]
    while pending:
        weight, part = pending.pop()
        if is_call(part, np.add, np.subtract) and not part.shape:
            weights = weight, weight if is_call(part, np.add) else -weight
            pending += zip(weights, part.children, strict=True)
        elif not part.shape and (inner := rescaled_part(part)) is not None:
            pending.append((weight * part.substitute({inner: ONE}), inner))
        elif isinstance(part, MatMul):
            terms.append(weight * (part.children[0] * part.children[1]))
        else:
            terms.append(weight * (part.children[0] if is_total(part) else part))
    return terms


def rows_share(solution: Solution, parts: list[Expression]) -> set[Source]:
    """`shared_sources` of all the rows of all the parts."""
    sizes = [math.prod(part.shape) for part in parts]
    numbers = np.split(np.arange(sum(sizes), dtype=float), np.cumsum(sizes)[:-1])
    pairs = zip(parts, numbers, strict=True)
    return shared_sources(solution, [(part, own.reshape(part.shape)) for part, own in pairs])


def is_of_drawn_members(solution: Solution, expression: Expression) -> bool:
    """Whether it holds members of a group that are independent given continuous unknowns."""
    own = solution.first_eliminated(expression.variables)
    return isinstance(own, Memberwise) and own.is_group() and any(x.dims for x in solution.cores)


def is_sum_of_drawn_counts(solution: Solution, expression: Expression) -> bool:
    """Whether it adds members of a vector of counts, whose joint table would be far too large."""
    is_of_counts = is_sum(expression) and expression.is_all_discrete
    return is_of_counts and is_of_drawn_members(solution, expression)


def is_sum_of_members(solution: Solution, expression: Expression) -> bool:
    """Whether it adds functions of several continuous members, with no member in two terms."""
    if not (is_sum(expression) and is_of_drawn_members(solution, expression)):
        return False
    own: Any = solution.first_eliminated(expression.variables)
    terms = [term for term in terms_of(expression) if own.variable in term.variables]
    are_several = sum(math.prod(term.shape) for term in terms) > 1
    return are_several and not own.variable.is_discrete and own not in rows_share(solution, terms)
