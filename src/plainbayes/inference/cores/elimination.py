"""Summing out discrete unknowns by variable elimination, at many continuous points at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from plainbayes.display.formulas import as_formula
from plainbayes.errors import LimitError
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.expressions.rows import take
from plainbayes.inference.terms import log_total, work_of
from plainbayes.limits import MAX_JOINT_CELLS
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum

Scope = tuple[Variable, ...]

_MOST_AT_ONCE = 1 << 22


class Domain(NamedTuple):
    """The values that a discrete unknown is summed over, with weights if they stand for a tail."""

    values: Array
    log_weights: Array | None = None


class Factor(NamedTuple):
    """A table of logs with an axis for each unknown in `scope`, and a last one for the points."""

    scope: Scope
    logs: Array

    def spread_over(self, scope: Scope) -> Array:
        """The logs, with an axis of length one for each further unknown."""
        sizes = dict(zip(self.scope, self.logs.shape, strict=False))
        return self.logs.reshape(*[sizes.get(variable, 1) for variable in scope], -1)


class Sums:
    """The terms of a log density, with its discrete unknowns summed over their domains."""

    def __init__(self, terms: list[Expression], domains: dict[Variable, Domain]) -> None:
        self.domains = domains
        self._by_scope: dict[frozenset[Variable], list[Expression]] = {}
        for term in terms:
            scope = term.variables.intersection(domains)
            self._by_scope.setdefault(scope, []).extend(_in_chunks(term, self._cells(scope)))
        # With no continuous unknowns there is only one set of factors, which is kept.
        self._fixed_factors: list[Factor] | None = None
        self._orders: dict[frozenset[Variable], tuple[list[Variable], int]] = {}
        self._term_work = max(
            (work_of(t) * self._cells(s) for s, t in self._by_scope.items()), default=1
        )

    def work(self, keep: frozenset[Variable] = frozenset()) -> int:
        """About how many numbers one point takes."""
        return max(self._term_work, self._order(keep)[1])

    def _cells(self, scope: Any) -> int:
        cells = math.prod(len(self.domains[variable].values) for variable in scope)
        if cells > MAX_JOINT_CELLS:
            size = f"{cells:,}" if cells < 10**15 else f"about 1e{math.log10(cells):.0f}"
            raise LimitError(
                f"{as_formula(in_order(scope))} are coupled, and their table would have {size} "
                f"cells; the limit is {MAX_JOINT_CELLS:,}. Use continuous priors in place of "
                "grids, or fewer values."
            )
        return cells

    def _order(self, keep: frozenset[Variable]) -> tuple[list[Variable], int]:
        """The unknown whose table is smallest goes next. Also gives the largest table's size."""
        if keep not in self._orders:
            near: dict[Variable, set[Variable]] = {
                variable: {variable} for variable in self.domains
            }
            for scope in self._by_scope:
                for variable in scope:
                    near[variable] |= scope
            logs = {
                variable: math.log(len(domain.values)) for variable, domain in self.domains.items()
            }
            sizes = {
                v: sum(logs[other] for other in near[v]) for v in self.domains if v not in keep
            }
            order, largest = [], self._cells(keep)
            while sizes:
                order.append(min(sizes, key=sizes.__getitem__))
                bucket = near[order[-1]] - {order[-1]}
                largest = max(largest, self._cells(near[order[-1]]))
                del sizes[order[-1]]
                for variable in bucket:
                    near[variable] = (near[variable] | bucket) - {order[-1]}
                    if variable in sizes:
                        sizes[variable] = sum(logs[other] for other in near[variable])
            self._orders[keep] = order, largest
        return self._orders[keep]

    def _factors(self, given: Points) -> Iterator[Factor]:
        for variables, terms in self._by_scope.items():
            scope = tuple(in_order(variables))
            points = given
            if scope:
                lifted = {
                    v: x.reshape((1,) * len(scope) + x.shape)
                    for v, x in given.values.items()
                    if isinstance(v, Variable)
                }
                for axis, variable in enumerate(scope):
                    lifted[variable] = self.domains[variable].values.reshape(
                        *(1,) * axis, -1, *(1,) * (len(scope) - axis)
                    )
                points = Points(lifted, len(scope) + 1)
            logs: Any = 0.0
            for term in terms:
                # Chunks of rows share nothing, and keeping their parts would defeat the chunking.
                logs = logs + log_total(
                    term, Points(lifted, points.rank) if scope and term.shape else points
                )
            yield Factor(scope, np.where(logs < np.inf, logs, -np.inf))
        for variable, domain in self.domains.items():
            weights = (
                np.zeros(len(domain.values)) if domain.log_weights is None else domain.log_weights
            )
            yield Factor((variable,), weights[:, None])

    def _eliminate(
        self, given: Points, keep: frozenset[Variable], reduce: Callable[..., Array]
    ) -> tuple[Array, list[tuple[Variable, Factor]]]:
        if not given.values and self._fixed_factors is None:
            self._fixed_factors = list(self._factors(given))
        factors = list(self._factors(given) if given.values else self._fixed_factors or ())
        buckets = []
        for variable in self._order(keep)[0]:
            holders = [factor for factor in factors if variable in set(factor.scope)]
            factors = [factor for factor in factors if variable not in set(factor.scope)]
            bucket = _product(holders)
            axis = next(i for i, each in enumerate(bucket.scope) if each is variable)
            factors.append(
                Factor(
                    bucket.scope[:axis] + bucket.scope[axis + 1 :], reduce(bucket.logs, axis=axis)
                )
            )
            buckets.append((variable, bucket))
        return _product(factors).logs, buckets

    def table(
        self, given: Points, keep: frozenset[Variable] = frozenset(), reduce: Any = log_sum
    ) -> Array:
        """The log density with an axis for each kept unknown, in order, and one for points."""
        if not self.domains:
            return next(self._factors(given)).logs if self._by_scope else np.zeros(1)
        return self._eliminate(given, keep, reduce)[0]

    def choose(
        self, given: Points, count: int, rng: np.random.Generator | None
    ) -> dict[Variable, Array]:
        """A position in each domain at each point: drawn, or with no `rng` the likeliest."""
        chosen: dict[Variable, Array] = {}
        for variable, bucket in reversed(
            self._eliminate(given, frozenset(), log_sum if rng else np.max)[1]
        ):
            is_shared = len(bucket.scope) == 1 and bucket.logs.shape[1] == 1
            axis = next(i for i, each in enumerate(bucket.scope) if each is variable)
            index = [chosen[each] for each in bucket.scope if each is not variable]
            columns = np.arange(1 if is_shared else count) % bucket.logs.shape[-1]
            where: tuple[Any, ...] = (slice(None), *index, columns)
            logs = np.moveaxis(bucket.logs, axis, 0)[where]
            if rng is None:
                chosen[variable] = logs.argmax(axis=0)
                continue
            ends = np.exp(logs - logs.max(axis=0)).cumsum(axis=0)
            levels = rng.random(count) * ends[-1]
            chosen[variable] = (
                ends[:, 0].searchsorted(levels, "right")
                if is_shared
                else (ends <= levels).sum(axis=0)
            )
        return chosen


def _product(factors: list[Factor]) -> Factor:
    scope = tuple(in_order({variable for factor in factors for variable in factor.scope}))
    smallest_first = sorted(factors, key=lambda factor: factor.logs.size)
    return Factor(scope, sum(factor.spread_over(scope) for factor in smallest_first))  # type: ignore[arg-type]


def _in_chunks(term: Expression, cells: int) -> list[Expression]:
    """The term, in pieces of few enough rows to evaluate over a whole table."""
    if term.ndim != 1 or cells == 1 or term.shape[0] * cells <= _MOST_AT_ONCE:
        return [term]
    step = max(_MOST_AT_ONCE // cells, 1)
    return [
        take(term, np.arange(i, min(i + step, term.shape[0])))
        for i in range(0, term.shape[0], step)
    ]
