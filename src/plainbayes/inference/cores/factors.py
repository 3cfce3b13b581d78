"""Factors over discrete unknowns, as tables of logs, and one step of variable elimination."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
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
    cells, shape = sparse.possible, sparse.logs.shape[:axis] + sparse.logs.shape[axis + 1 : -1]
    logs: Any = sum(factor.at(cells) for factor in factors)
    owners = GroupIndex(
        np.ravel_multi_index([cells[each] for each in rest], shape), math.prod(shape)
    )
    top = owners.reduce(logs, np.maximum)
    if reduce is log_sum:
        top = top + np.log(owners.reduce(np.exp(logs - owners.spread(np.fmax(top, -HUGE)))))
    return Factor(rest, top.reshape(*shape, -1))
