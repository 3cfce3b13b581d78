"""Factors over discrete unknowns, as tables of logs, and variable elimination on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from plainbayes.expressions import Variable, in_order
from plainbayes.numerics import Array
from plainbayes.numerics.group_index import GroupIndex
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.tolerances import HUGE

Scope = tuple[Variable, ...]
Cells = dict[Variable, Array]

_FEW_CELLS, _SPARSE_SHARE = 500, 1 / 8


class Factor:
    """A table of logs with an axis for each unknown in `scope`, and a last one for the points."""

    # For a table that is mostly impossible, such as that of a + b = c: the cells that are not.
    possible: Cells | None = None

    def __init__(self, scope: Scope, logs: Array) -> None:
        self.scope, self.logs, self.variables = scope, logs, frozenset(scope)
        self.shape = logs.shape

    def noting_possible(self) -> Factor:
        """Look for those cells, in a table that is the same at every point."""
        is_possible = self.logs[..., 0] > -np.inf
        if is_possible.size > _FEW_CELLS and 0 < is_possible.mean() < _SPARSE_SHARE:
            self.possible = dict(zip(self.scope, is_possible.nonzero(), strict=True))
        return self

    def spread_over(self, scope: Scope) -> Array:
        """The logs, with an axis of length one for each further unknown."""
        sizes = dict(zip(self.scope, self.logs.shape, strict=False))
        return self.logs.reshape(*[sizes.get(variable, 1) for variable in scope], -1)

    def at(self, cells: Cells, points: Array | slice = slice(None)) -> Array:
        """The logs at some positions of the unknowns."""
        return self.logs[(*[cells[variable] for variable in self.scope], points)]


class Equation(Factor):
    """That one unknown equals a function of the others. Its table is made only if it is needed.

    `places` has an axis for each other unknown, and holds the position of the solution, or -1.
    """

    def __init__(self, scope: Scope, sizes: list[int], solved: Variable, places: Array) -> None:
        self.scope, self.variables, self.shape = scope, frozenset(scope), (*sizes, 1)
        self._solved, self._places = solved, places
        self._others = [variable for variable in scope if variable is not solved]
        cells = (places >= 0).nonzero()
        self.possible = dict(zip(self._others, cells, strict=True)) | {solved: places[cells]}

    @cached_property
    def logs(self) -> Array:  # type: ignore[override]
        return self.at(dict(zip(self.scope, np.indices(self.shape[:-1], sparse=True), strict=True)))

    def at(self, cells: Cells, points: Array | slice = slice(None)) -> Array:
        holds = self._places[tuple(cells[each] for each in self._others)] == cells[self._solved]
        return np.where(holds[..., None] if isinstance(points, slice) else holds, 0.0, -np.inf)


def product(factors: Iterable[Factor]) -> Factor:
    factors = sorted(factors, key=lambda factor: factor.logs.size)
    scope = tuple(in_order({variable for factor in factors for variable in factor.scope}))
    logs: Any = sum(factor.spread_over(scope) for factor in factors)
    return Factor(scope, logs)


def without(variable: Variable, factors: list[Factor], reduce: Callable[..., Array]) -> Factor:
    """The product of the factors, with the variable summed or maximised out."""
    scope = tuple(in_order({each for factor in factors for each in factor.scope}))
    axis = next(i for i, each in enumerate(scope) if each is variable)
    rest = scope[:axis] + scope[axis + 1 :]
    sparse = next((f for f in factors if f.possible and len(f.scope) == len(scope) > 1), None)
    if sparse is None or sparse.possible is None:
        return Factor(rest, reduce(product(factors).logs, axis=axis))
    cells, shape = sparse.possible, sparse.shape[:axis] + sparse.shape[axis + 1 : -1]
    logs: Any = sum(factor.at(cells) for factor in factors)
    owners = GroupIndex(
        np.ravel_multi_index([cells[each] for each in rest], shape), math.prod(shape)
    )
    top = owners.reduce(logs, np.maximum)
    if reduce is log_sum:
        top = top + np.log(owners.reduce(np.exp(logs - owners.spread(np.fmax(top, -HUGE)))))
    return Factor(rest, top.reshape(*shape, -1))


class BucketTree:
    """Variable elimination, with a record from which a pass back gives every marginal.

    Each unknown has a bucket: the factors that held it when it was taken out. What that left is
    its message, which went to the bucket of the next of its unknowns.
    """

    def __init__(
        self, factors: list[Factor], order: list[Variable], reduce: Callable[..., Array]
    ) -> None:
        self._ranks = {variable: rank for rank, variable in enumerate(order)}
        self.buckets: dict[Variable, list[Factor]] = {variable: [] for variable in order}
        self._messages: dict[Variable, Factor] = {}
        left: list[Factor] = []

        def file(factor: Factor) -> None:
            first = self._first(factor.scope)
            (left if first is None else self.buckets[first]).append(factor)

        for factor in factors:
            file(factor)
        for variable, bucket in self.buckets.items():
            file(self._messages.setdefault(variable, without(variable, bucket, reduce)))
        # The table over the unknowns that were not taken out.
        self.left = product(left).logs

    def _first(self, variables: Iterable[Variable]) -> Variable | None:
        taken = (variable for variable in variables if variable in self._ranks)
        return min(taken, key=self._ranks.__getitem__, default=None)

    def has_table(self, keep: frozenset[Variable]) -> bool:
        """Whether the unknowns share a bucket."""
        first = self._first(keep)
        return first is not None and keep - {first} <= self._messages[first].variables

    def table(self, keep: frozenset[Variable]) -> Array:
        """The product of all the factors, summed over all but some unknowns that share a bucket."""
        return self._summed_to(keep, self._replies)

    def _summed_to(self, keep: frozenset[Variable], replies: dict[Variable, Factor]) -> Array:
        if (first := self._first(keep)) is None:
            return self.left
        reply = replies[first]
        factors, sizes = (
            [*self.buckets[first], reply],
            dict(zip(reply.scope, reply.shape, strict=False)),
        )
        # The longest goes first, since only the first sum can skip impossible cells.
        for variable in sorted(in_order(reply.variables - keep), key=lambda each: -sizes[each]):
            factors = [without(variable, factors, log_sum)]
        return product(factors).logs

    @cached_property
    def _replies(self) -> dict[Variable, Factor]:
        """For each bucket, the rest of the sum, as a factor on the unknowns of its message."""
        replies: dict[Variable, Factor] = {}
        tables: dict[frozenset[Variable], Array] = {}
        for variable, message in reversed(self._messages.items()):
            if message.variables not in tables:
                tables[message.variables] = self._summed_to(message.variables, replies)
            logs = tables[message.variables] - np.fmax(message.logs, -HUGE)
            replies[variable] = Factor(message.scope, logs)
        return replies
