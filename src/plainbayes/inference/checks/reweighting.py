"""Averaging over the unknowns that rows share, under the posterior without each row in turn.

    1 / p(yᵢ | y₋ᵢ) = E[1 / p(yᵢ | θ, y₋ᵢ)]

The expectation is over the posterior of θ. Its rules were made for all the rows, so each row's
error also counts the signs that they do not reach where its own posterior lies.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from plainbayes.errors import AccuracyError, LimitError
from plainbayes.expressions import Expression, Points, in_order
from plainbayes.expressions.workload import blocks
from plainbayes.inference.answers.draws import draw, work_of_draw
from plainbayes.inference.checks.grids import Cavity, mass_beyond
from plainbayes.inference.cores.core import Core
from plainbayes.inference.cores.nodes import Nodes
from plainbayes.inference.solution import Solution
from plainbayes.inference.terms import size_of
from plainbayes.numerics import Array
from plainbayes.numerics.budget import SECOND
from plainbayes.numerics.cubature_kinds import QuadratureRule
from plainbayes.numerics.tolerances import DEPTH, FAIR_ERROR, HUGE

# A few more dimensions are worth a new core, as are a few discrete unknowns' joint values.
_FEW_UNKNOWNS = 3
# The lightest nodes, which together hold this share of the posterior, are the rim of a rule.
_RIM = 1e-8
# A row that moves the posterior by more than this divergence, which is that of a shift of 2 sds,
# may have found mass that no rule looked for.
_MOST_DIVERGENCE = 2.0
# The fewest and the most.
_DRAWS = 4000, 40_000


class Scores(NamedTuple):
    """Each row's log probability given the others, and the `chances` that were asked about.

    An `error` is infinite where nothing is known. The `drift` is the part of it, with its sign,
    that may add up over the rows.
    """

    log_density: Array
    chances: Array
    error: Array
    drift: Array

    @classmethod
    def unknown(cls, rows: int, chances: int) -> Scores:
        return cls(np.zeros(rows), np.zeros((chances, rows)), np.full(rows, np.inf), np.zeros(rows))

    def at(self, rows: Array) -> Scores:
        return Scores(*[part[..., rows] for part in self])

    def put(self, rows: Array | int, found: Scores) -> None:
        for whole, part in zip(self, found, strict=True):
            whole[..., rows] = part


def reweighted(solution: Solution, cavity: Cavity, aim: float) -> Scores | None:
    """By the rules of one core; or failing that, by independent draws."""
    parents: list[Expression] = list(in_order(cavity.parents))
    if not parents:
        found = _average(cavity, Nodes({}, np.zeros(1)), {})[0]
    elif both := _core_for(solution, parents):
        found = _by_rules(cavity, both[0], dict(zip(parents, both[1], strict=True)), aim)
    elif any(variable.is_discrete for variable in cavity.parents):
        # No draw might have the value that is likely once a row is gone.
        return None
    else:
        count = int(np.clip(SECOND / (cavity.work + work_of_draw(solution, parents[0])), *_DRAWS))
        values = draw(solution, parents, count, np.random.default_rng(0))
        nodes = Nodes(dict(zip(parents, values, strict=True)), np.full(count, -np.log(count)))
        found, spread = _average(cavity, nodes, {x: x for x in parents})
        found = found._replace(error=found.error + 4 * spread / np.sqrt(count))
    error = np.where(np.isfinite(found.log_density), found.error, np.inf)
    return found._replace(error=np.nan_to_num(error, nan=np.inf, posinf=np.inf))


def _core_for(
    solution: Solution, parents: list[Expression]
) -> tuple[Core, list[Expression]] | None:
    cores = {solution.core_of.get(variable) for each in parents for variable in each.variables}
    is_shared = len(cores) == 1 and None not in cores
    if size_of(x for x in parents if x.is_all_discrete or not is_shared) > _FEW_UNKNOWNS:
        return None
    try:
        return solution.core_for(parents)
    except (AccuracyError, LimitError):
        return None


def _by_rules(
    cavity: Cavity, core: Core, parents: dict[Expression, Expression], aim: float
) -> Scores:
    """Under ever finer rules, until the rows in reach have settled or the work is too much."""
    variables = frozenset().union(*[each.variables for each in parents.values()])
    last, spent = None, 0.0
    for rule in _rules(core, cavity.work):
        nodes = core.nodes(rule, variables)
        nodes = nodes.where(nodes.log_shares > (-DEPTH if core.dims else -np.inf))
        spent += cavity.work * len(nodes.log_shares)
        found, spread = _average(cavity, nodes, parents, core.is_finite_sum)
        drift = found.log_density - (found if last is None else last).log_density
        gaps = 2 * np.abs(drift) + 2 * core.error * spread
        best = found._replace(error=found.error + gaps, drift=drift)
        unsettled = np.any((np.abs(drift) > aim) & (found.error < 1))
        budget = SECOND * (3 if np.any((np.abs(drift) > FAIR_ERROR) & (found.error < 1)) else 0.5)
        if last is not None and (not unsettled or 2 * spent > budget):
            break
        last = found
    return best


def _rules(core: Core, work: int) -> Iterator[QuadratureRule]:
    """At least two, unless the sum is exact; and small ones first, if the core's own are costly."""
    if core.dims and work * len(core.rule.shares) > SECOND / 5:
        small = core.integral.reduced_rules()
        if len(first := [x for _, x in zip(range(2), small, strict=False)]) == 2:
            return chain(first, small, [core.rule])
    before = core.integral.rule_before(core.rule)
    return chain(
        [before] if before is not core.rule else [],
        core.finer_rules() if core.dims else [core.rule],
    )


def _average(
    cavity: Cavity, nodes: Nodes, parents: dict[Expression, Expression], is_whole: bool = False
) -> tuple[Scores, Array]:
    """The scores under one rule; and the sd of each row's weights, relative to their mean."""
    shares, order = np.exp(nodes.log_shares), np.argsort(nodes.log_shares)
    is_rim = np.empty(len(shares), bool)
    is_rim[order] = (shares[order].cumsum() < _RIM) & (not is_whole)
    top, sums, squares, lost = np.full((1, 1), -HUGE), np.zeros(1), np.zeros(1), np.zeros(1)
    for block in blocks(len(shares), cavity.work):
        points = Points({variable: x[..., block] for variable, x in nodes.values.items()})
        logs, chances, error = cavity.at(Points({v: points[x] for v, x in parents.items()}))
        is_known = np.isfinite(logs)
        lost = lost + (~is_known * shares[block]).sum(axis=1)
        logs = np.where(is_known, logs, HUGE)
        weights = nodes.log_shares[block] - logs
        earlier, top = top, np.maximum(top, weights.max(axis=1, keepdims=True))
        weights, scale = np.exp(weights - top) * is_known, np.exp(earlier - top)[:, 0]
        parts = [1.0, logs, np.fmin(error, 1), is_rim[block], *np.nan_to_num(chances)]
        sums = sums * scale + np.array([(weights * part).sum(axis=1) for part in parts])
        squares = squares * scale**2 + weights**2 @ (1 / np.maximum(shares[block], 1 / HUGE))
    log_density = -top[:, 0] - np.log(sums[0])
    mean_log, error, at_rim, *chances = sums[1:] / sums[0]
    is_far = (log_density - mean_log > _MOST_DIVERGENCE) & (not is_whole)
    spread = np.sqrt(np.maximum(squares / sums[0] ** 2 - 1, 0))
    error = np.where(is_far, np.inf, error + mass_beyond(at_rim) + 100 * lost)
    return Scores(log_density, np.reshape(chances, (-1, len(error))), error, 0 * lost), spread
