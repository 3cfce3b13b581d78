"""Summing out discrete unknowns by variable elimination, at many continuous points at once."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plainbayes.display.formulas import as_formula
from plainbayes.errors import LimitError
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.expressions.rows import take
from plainbayes.expressions.workload import work_of
from plainbayes.inference.cores.factors import Cells, Factor, product, without
from plainbayes.inference.terms import Density
from plainbayes.limits import MAX_JOINT_CELLS
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum

Variables = frozenset[Variable]

_MOST_AT_ONCE = 1 << 22


class Domain(NamedTuple):
    """The values that a discrete unknown is summed over, with weights if they stand for a tail."""

    values: Array
    log_weights: Array | None = None


class Sums:
    """The terms of a log density, with its discrete unknowns summed over their domains."""

    def __init__(self, terms: list[Expression], domains: dict[Variable, Domain]) -> None:
        self.domains = domains
        self._sizes = {variable: len(domain.values) for variable, domain in domains.items()}
        # By their discrete unknowns: the terms that hold no others, and those that do.
        self._fixed: dict[Variables, list[Expression]] = {}
        self._moving: dict[Variables, list[Expression]] = {} if domains else {frozenset(): []}
        for term in terms:
            scope = term.variables.intersection(domains)
            table = self._fixed if scope == term.variables else self._moving
            table.setdefault(scope, []).extend(_in_chunks(term, self._cells(scope)))
        self._orders: dict[Variables, tuple[list[Variable], int]] = {}
        self._term_work = work_of(itertools.chain(*self._moving.values()), self._sizes)
        self._densities = {scope: Density(terms) for scope, terms in self._moving.items()}

    def work(self, keep: Variables = frozenset()) -> int:
        """About how many numbers one point takes."""
        return max(self._term_work, self._order(keep)[1])

    def table(
        self, given: Points, keep: Variables = frozenset(), reduce: Callable[..., Array] = log_sum
    ) -> Array:
        """The log density with an axis for each kept unknown, in order, and one for points."""
        if not self.domains and not self._fixed:
            return self._factor(frozenset(), self._densities[frozenset()], given).logs
        return self._eliminate(given, keep, reduce)[0]

    @property
    def rule_out_every_setting(self) -> bool:
        """Whether the terms that hold only discrete unknowns do."""
        fixed = Sums([term for terms in self._fixed.values() for term in terms], self.domains)
        return bool(self.domains) and bool(np.all(fixed.table(Points({})) == -np.inf))

    def choose(self, given: Points, count: int, rng: np.random.Generator | None) -> Cells:
        """A position in each domain at each point: drawn, or with no `rng` the likeliest."""
        chosen: Cells = {}
        _, buckets = self._eliminate(given, frozenset(), log_sum if rng else np.max)
        for variable, factors in reversed(buckets):
            chosen[variable] = np.arange(self._sizes[variable])[:, None]
            logs: Any = sum(f.at(chosen, np.arange(f.logs.shape[-1])) for f in factors)
            chosen[variable] = logs.argmax(axis=0) if rng is None else _draw(logs, count, rng)
        return chosen

    def _cells(self, scope: Iterable[Variable]) -> int:
        cells = math.prod(self._sizes[variable] for variable in scope)
        if cells > MAX_JOINT_CELLS:
            size = f"{cells:,}" if cells < 10**15 else f"about 1e{math.log10(cells):.0f}"
            raise LimitError(
                f"{as_formula(in_order(scope))} are coupled, and their table would have {size} "
                f"cells; the limit is {MAX_JOINT_CELLS:,}. Use continuous priors in place of "
                "grids, or fewer values."
            )
        return cells

    def _order(self, keep: Variables) -> tuple[list[Variable], int]:
        """The order in which to take the unknowns out, and the size of the largest table."""
        if keep not in self._orders:
            steps = _elimination_order([*self._fixed, *self._moving], self._sizes, keep)
            cells = {scope: self._cells(scope) for _, scope in steps} | {keep: self._cells(keep)}
            for factor in self._fixed_factors:
                if factor.possible and factor.variables in cells:
                    # Only its possible cells are visited: in a + b = c, one for each a and b.
                    cells[factor.variables] //= min(factor.logs.shape[:-1])
            self._orders[keep] = [variable for variable, _ in steps], max(cells.values())
        return self._orders[keep]

    @cached_property
    def _fixed_factors(self) -> list[Factor]:
        factors = [
            self._factor(scope, Density(own), Points({})) for scope, own in self._fixed.items()
        ]
        for variable, (values, log_weights) in self.domains.items():
            logs = np.zeros(len(values)) if log_weights is None else log_weights
            factors.append(Factor((variable,), logs[:, None]))
        return [f.noting_possible() if len(f.scope) > 1 else f for f in factors]

    def _factor(self, variables: Variables, density: Density, given: Points) -> Factor:
        scope, points = tuple(in_order(variables)), given
        if scope:
            values = {v: x for v, x in given.values.items() if isinstance(v, Variable)}
            lifted = {v: x.reshape((1,) * len(scope) + x.shape) for v, x in values.items()}
            for axis, variable in enumerate(scope):
                shape = *(1,) * axis, -1, *(1,) * (len(scope) - axis)
                lifted[variable] = self.domains[variable].values.reshape(shape)
            points = Points(lifted, len(scope) + 1)
        logs = density.total(points)
        logs = np.where(logs < np.inf, logs, -np.inf)
        if scope:
            logs = np.broadcast_to(logs, (*[self._sizes[v] for v in scope], logs.shape[-1]))
        return Factor(scope, logs)

    def _eliminate(
        self, given: Points, keep: Variables, reduce: Callable[..., Array]
    ) -> tuple[Array, list[tuple[Variable, list[Factor]]]]:
        """The table that is left, and the factors that held each unknown when it was taken out."""
        order, buckets = self._order(keep)[0], []
        factors = [self._factor(*pair, given) for pair in self._densities.items()]
        factors += self._fixed_factors
        for variable in order:
            holders = [factor for factor in factors if variable in factor.variables]
            factors = [factor for factor in factors if variable not in factor.variables]
            factors.append(without(variable, holders, reduce))
            buckets.append((variable, holders))
        return product(factors).logs, buckets


def _elimination_order(
    scopes: list[Variables], sizes: dict[Variable, int], keep: Variables
) -> list[tuple[Variable, Variables]]:
    """A greedy minimum-weight elimination order: each unknown not kept, with its clique."""
    near = {variable: frozenset([variable]) for variable in sizes}
    for scope in scopes:
        near |= {variable: near[variable] | scope for variable in scope}

    def cost(variable: Variable) -> int:
        return math.prod(sizes[other] for other in near[variable])

    costs, steps = {variable: cost(variable) for variable in sizes if variable not in keep}, []
    while costs:
        gone = min(costs, key=costs.__getitem__)
        del costs[gone]
        steps.append((gone, near[gone]))
        for variable in near[gone] - {gone}:
            near[variable] = (near[variable] | near[gone]) - {gone}
            if variable in costs:
                costs[variable] = cost(variable)
    return steps


def _draw(logs: Array, count: int, rng: np.random.Generator) -> Array:
    """A row for each of `count` columns, which may all be one."""
    ends = np.exp(logs - logs.max(axis=0)).cumsum(axis=0)
    levels = rng.random(count) * ends[-1]
    if ends.shape[1] == 1:
        return ends[:, 0].searchsorted(levels, "right")
    return (ends <= levels).sum(axis=0)


def _in_chunks(term: Expression, cells: int) -> list[Expression]:
    """The term, in pieces of few enough rows to evaluate over a whole table."""
    if term.ndim != 1 or cells == 1 or term.shape[0] * cells <= _MOST_AT_ONCE:
        return [term]
    rows, step = np.arange(term.shape[0]), max(_MOST_AT_ONCE // cells, 1)
    return [take(term, rows[first : first + step]) for first in rows[::step]]
