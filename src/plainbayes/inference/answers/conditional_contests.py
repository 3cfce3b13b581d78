"""A contest between options that are independent, given the few unknowns that they share."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.distributions.contest import contest
from plainbayes.distributions.contest.unconstrained import UNCONSTRAINED
from plainbayes.distributions.symbolic import at_points
from plainbayes.distributions.tables.conversion import table_for
from plainbayes.expressions import Expression, Points, Variable
from plainbayes.expressions.rows import take
from plainbayes.expressions.workload import work_of
from plainbayes.inference.answers.dependence import Source, members_share
from plainbayes.inference.answers.marginalization import PosteriorQuery
from plainbayes.inference.answers.member_distributions import (
    MOST_SHARED,
    distribution_given,
    inputs_of,
    on_one_core,
)
from plainbayes.inference.answers.origins import Origin
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.cores.core import Core
from plainbayes.inference.over_core.expectation import (
    LIGHTEST,
    NodeFunction,
    count_of_nodes,
    some_nodes,
)
from plainbayes.inference.solution import Solution
from plainbayes.inference.terms import variables_of
from plainbayes.numerics import Array

# About how many numbers can be worked out in half a second, and the work at one node: for each of
# several like members of a family that has a fast contest, and else for each pair of options.
_FAIR_WORK, _WORK_OF_ONE, _WORK_OF_PAIR = 5e6, 100, 2000
# How many times as much is worth it where draws will not do.
_PATIENCE = 40
# Options are alike if their spreads differ by less than this factor.
_ALIKE = 10


class Conditioned(NamedTuple):
    """The standings `at` a core's nodes, as a function `of` these of its expressions."""

    core: Core
    at: NodeFunction
    of: list[Expression]
    work: int
    most_nodes: float


def contest_given_parents(origin: Origin, with_losses: bool) -> Conditioned | None:
    """None unless each option's distribution given what they share is known, and quick to use."""
    solution, shared = _with_parents_kept(origin)
    vector = solution.plan.expand(origin.expression)
    options, laws = [take(vector, i) for i in range(vector.shape[0])], []
    for option in options:
        if (law := distribution_given(solution, shared, option)) is None:
            return None
        laws.append(law)
    are_counts = all(law.distribution.is_discrete for law in laws)
    has_sources = any(law.source is not None for law in laws)
    if not are_counts and (has_sources or solution.dims_of(inputs_of(laws)) > MOST_SHARED):
        return None
    core, laws = on_one_core(solution, laws)
    moved = inputs_of(laws)
    variables = variables_of(moved)
    if are_counts:
        values = _likely_values([PosteriorQuery(solution).marginal(option) for option in options])
        work = len(laws) * len(values) * (1 + len(laws) / 20 + 50 * has_sources)
    else:
        work = _work_of_densities([law.distribution for law in laws], core, variables)
    fair = _FAIR_WORK / work * (_PATIENCE if solution.plan.settings.tol else 1)
    if count_of_nodes(core, variables) > fair * (_PATIENCE if are_counts else 1):
        return None

    def at(points: Points, closeness: float) -> Array:
        if are_counts:
            probs = [law.probs(values, points, closeness) for law in laws]
            return _of_tables(np.array(np.broadcast_arrays(*probs)), values)
        found = contest([at_points(law.distribution, points) for law in laws], with_losses)
        return found.reshape(2, len(laws), -1)

    return Conditioned(core, at, moved, int(work if are_counts else work_of(moved)), fair / 4)


def _work_of_densities(
    laws: list[Distribution], core: Core, variables: Iterable[Variable]
) -> float:
    """The work of one contest, on average over the nodes."""
    unlike = 1.0
    if type(laws[0]) in UNCONSTRAINED and len({type(law) for law in laws}) == 1:
        points = some_nodes(core, variables, 64)
        widths = np.broadcast_arrays(*[at_points(law, points).bulk()[1] for law in laws])
        unlike = float(np.mean(np.max(widths, axis=0) > _ALIKE * np.min(widths, axis=0)))
    return len(laws) * (_WORK_OF_ONE + unlike * len(laws) * _WORK_OF_PAIR)


def _with_parents_kept(origin: Origin) -> tuple[Solution, set[Source]]:
    """The solution and what the options share, with no group's mean inside the group's block."""
    solution, fit = origin.solution, origin.required_fit()
    shared = members_share(solution, origin.expression)
    layouts = [each.layout for each in shared if isinstance(each, Block) and each.layout.local]
    keep = frozenset(v for layout in layouts for v in layout.columns if v is not None)
    is_as_written = origin.expression.variables <= {*fit.graph.priors, *origin.new}
    dims = sum(math.prod(variable.shape) for variable in keep)
    dims += sum(each.dims for each in shared if isinstance(each, Core))
    if keep and is_as_written and dims <= MOST_SHARED:
        solution = fit.solution_with(origin.new, keep)
    return solution, members_share(solution, origin.expression)


def _likely_values(marginals: list[Distribution]) -> Array:
    tables = [table_for(marginal, "A contest") for marginal in marginals]
    return np.unique(np.concatenate([t.values[t.log_probs > LIGHTEST] * 1.0 for t in tables]))


def _of_tables(probs: Array, values: Array) -> Array:
    """The chances and losses of options whose probabilities have the axes: option, value, node."""
    cdfs, chances = probs.cumsum(axis=1), np.zeros(probs[:, 0].shape)
    # Ties are broken by a uniform draw u for each option; the mean over u is of a polynomial.
    for u, weight in zip(*np.polynomial.legendre.leggauss(len(probs) // 2 + 1), strict=True):
        beaten = np.maximum(cdfs - probs * (1 + u) / 2, 1e-300)
        chances += weight / 2 * (probs / beaten * beaten.prod(axis=0)).sum(axis=1)
    shortfalls = np.maximum(cdfs - cdfs.prod(axis=0), 0)[:, :-1]
    return np.array([chances, np.diff(values) @ shortfalls])
