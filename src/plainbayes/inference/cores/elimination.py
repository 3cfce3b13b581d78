"""Summing out discrete unknowns by variable elimination, at many continuous points at once."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plainbayes.display.formulas import as_formula
from plainbayes.errors import LimitError
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.expressions.rows import take
from plainbayes.expressions.workload import steps_in, work_of
from plainbayes.inference.cores.factors import BucketTree, Cells, Equation, Factor
from plainbayes.inference.rules.subtotals import Definition
from plainbayes.inference.terms import Density
from plainbayes.limits import MAX_JOINT_CELLS
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum

Variables = frozenset[Variable]

_MOST_AT_ONCE = 1 << 22
# A number of work is one row of a plain density, which takes about so many steps.
_STEPS_A_NUMBER = 8


class Domain(NamedTuple):
    """The values that a discrete unknown is summed over, with weights if they stand for a tail."""

    values: Array
    log_weights: Array | None = None


class Ordering(NamedTuple):
    """The order in which unknowns go; the cells in all the tables, and in the largest."""

    variables: list[Variable]
    work: int
    largest: int


class Sums:
    """The terms of a log density, with its discrete unknowns summed over their domains."""

    def __init__(self, terms: list[Expression], domains: dict[Variable, Domain]) -> None:
        self._terms, self.domains = terms, domains
        self._sizes = {variable: len(domain.values) for variable, domain in domains.items()}
        # By their discrete unknowns: the terms that hold no others, and those that do.
        self._fixed: dict[Variables, list[Expression]] = {}
        self._moving: dict[Variables, list[Expression]] = {} if domains else {frozenset(): []}
        self._equations: list[Equation] = []
        for term in terms:
            scope = frozenset(variable for variable in term.variables if variable in domains)
            if isinstance(term, Definition) and scope == term.variables:
                self._equations.append(self._equation(term))
                continue
            table = self._fixed if scope == term.variables else self._moving
            table.setdefault(scope, []).extend(_in_chunks(term, self._cells(scope)))
        self._orders: dict[Variables, Ordering] = {}
        # Each unknown's marginal, under each rule for the continuous ones that has been asked.
        self.shares: dict[Hashable, dict[Variable, Array]] = {}
        self._term_work = work_of(itertools.chain(*self._moving.values()), self._sizes)
        self._densities = {scope: Density(terms) for scope, terms in self._moving.items()}

    def work(self, keep: Variables = frozenset()) -> int:
        """About how many numbers one point takes."""
        return max(self._term_work, self._order_for(keep).work)

    @cached_property
    def work_of_steps(self) -> int:
        """The same by the length of the terms, for formulas such as a differential equation's."""
        return steps_in(itertools.chain(*self._moving.values()), self._sizes) // _STEPS_A_NUMBER

    def largest(self, keep: Variables = frozenset()) -> int:
        """The most of those that are in one array."""
        return max(self._term_work, self._order_for(keep).largest)

    def _order_for(self, keep: Variables) -> Ordering:
        return self._order(frozenset() if self._holds(keep) else keep)

    def table(
        self, given: Points, keep: Variables = frozenset(), reduce: Callable[..., Array] = log_sum
    ) -> Array:
        """The log density with an axis for each kept unknown, in order, and one for points."""
        if not self.domains and not self._fixed:
            return self._factor(frozenset(), self._densities[frozenset()], given).logs
        if reduce is log_sum and not given.values and (not keep or self._holds(keep)):
            return (self._tree.table(keep) if keep else self._tree.left).copy()
        return self._eliminate(given, keep, reduce).left

    def marginals(self, given: Points) -> dict[Variable, Array]:
        """The `table` that keeps each unknown alone, all from one pass forward and one back."""
        tree = self._eliminate(given, frozenset(), log_sum)
        return {variable: tree.table(frozenset([variable])) for variable in self.domains}

    @cached_property
    def _tree(self) -> BucketTree:
        """With no continuous unknown, one elimination serves every question."""
        return self._eliminate(Points({}), frozenset(), log_sum)

    def _holds(self, keep: Variables) -> bool:
        """Whether that tree has a table over these unknowns."""
        return bool(keep and not self._moving and self._cells(keep) and self._tree.has_table(keep))

    @property
    def rule_out_every_setting(self) -> bool:
        """Whether the terms that hold only discrete unknowns do."""
        fixed = Sums([x for x in self._terms if x.variables <= self.domains.keys()], self.domains)
        return bool(self.domains) and bool(np.all(fixed.table(Points({})) == -np.inf))

    def choose(self, given: Points, count: int, rng: np.random.Generator | None) -> Cells:
        """A position in each domain at each point: drawn, or with no `rng` the likeliest."""
        chosen: Cells = {}
        tree = self._eliminate(given, frozenset(), log_sum if rng else np.max)
        for variable, factors in reversed(tree.buckets.items()):
            chosen[variable] = np.arange(self._sizes[variable])[:, None]
            logs: Any = sum(f.at(chosen, np.arange(f.shape[-1])) for f in factors)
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

    def _order(self, keep: Variables) -> Ordering:
        if keep not in self._orders:
            sparse = dict.fromkeys(factor.variables for factor in self._equations)
            scopes, sizes = [*self._fixed, *self._moving, *sparse], self._sizes

            def visited(steps: list[tuple[Variable, Variables]]) -> dict[Variables, Variables]:
                return {x: x - {gone} if x in sparse else x for gone, x in steps}

            # An equation's clique overstates its work, so the size of messages may guide better.
            steps = min(
                (_elimination_order(scopes, sizes, keep, left) for left in {False, bool(sparse)}),
                key=lambda steps: sum(
                    math.prod(map(sizes.__getitem__, x)) for x in visited(steps).values()
                ),
            )
            cells = {clique: self._cells(x) for clique, x in visited(steps).items()}
            cells |= {keep: self._cells(keep)} if keep or not cells else {}
            for factor in self._fixed_factors:
                if factor.possible and factor.variables in cells:
                    # Only its possible cells are visited: in a + b = c, one for each a and b.
                    cells[factor.variables] = math.prod(factor.shape) // (
                        min(factor.shape[:-1]) or 1
                    )
            order = [variable for variable, _ in steps]
            self._orders[keep] = Ordering(order, sum(cells.values()), max(cells.values()))
        return self._orders[keep]

    @cached_property
    def _fixed_factors(self) -> list[Factor]:
        factors = [
            self._factor(scope, Density(own), Points({})) for scope, own in self._fixed.items()
        ]
        for variable, (values, log_weights) in self.domains.items():
            logs = np.zeros(len(values)) if log_weights is None else log_weights
            factors.append(Factor((variable,), logs[:, None]))
        return [f.noting_possible() if len(f.scope) > 1 else f for f in factors] + self._equations

    def _equation(self, definition: Definition) -> Equation:
        subtotal, part, scope = definition.subtotal, definition.part, in_order(definition.variables)
        others, values = in_order(part.variables), self.domains[subtotal].values
        self._cells(others)
        grid = np.meshgrid(*[self.domains[v].values for v in others], indexing="ij", sparse=True)
        solutions = Points(dict(zip(others, grid, strict=True)), len(others))[part]
        places = np.minimum(values.searchsorted(solutions), len(values) - 1)
        places = np.where(values[places] == solutions, places, -1)
        return Equation(tuple(scope), [self._sizes[v] for v in scope], subtotal, places)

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
    ) -> BucketTree:
        order = self._order(keep).variables
        factors = [self._factor(*pair, given) for pair in self._densities.items()]
        return BucketTree(factors + self._fixed_factors, order, reduce)


def _elimination_order(
    scopes: list[Variables], sizes: dict[Variable, int], keep: Variables, by_message: bool
) -> list[tuple[Variable, Variables]]:
    """A greedy minimum-weight elimination order: each unknown not kept, with its clique.

    An unknown weighs as much as its clique's table, or as the message that it leaves.
    """
    near = {variable: {variable} for variable in sizes}
    for scope in scopes:
        for variable in scope:
            near[variable] |= scope
    variables, places = list(sizes), {variable: place for place, variable in enumerate(sizes)}
    weighed = {v: near[v] - {v} if by_message else near[v] for v in sizes if v not in keep}
    costs = {v: math.prod(map(sizes.__getitem__, scope)) for v, scope in weighed.items()}
    queue, steps = sorted((cost, places[variable]) for variable, cost in costs.items()), []
    while costs:
        cost, place = heapq.heappop(queue)
        if costs.get(gone := variables[place]) != cost:
            continue
        del costs[gone]
        steps.append((gone, frozenset(near[gone])))
        for variable in near[gone] - {gone}:
            gained = near[gone] - near[variable]
            near[variable] |= gained
            near[variable].remove(gone)
            if variable in costs:
                costs[variable] *= math.prod(map(sizes.__getitem__, gained))
                costs[variable] //= sizes[gone] or 1
                heapq.heappush(queue, (costs[variable], places[variable]))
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
