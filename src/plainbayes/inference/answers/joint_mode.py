"""The joint mode: the values of all the unknowns at which the posterior density is highest."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.display.formulas import listed
from plainbayes.distributions import Distribution
from plainbayes.distributions.parametric.family import Family
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.expressions import Points, Variable
from plainbayes.expressions.core import boxed
from plainbayes.inference.cores.domains import Domains
from plainbayes.inference.cores.elimination import Domain
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.evidence import Evidence
from plainbayes.inference.graph import Graph
from plainbayes.inference.plan import Plan, connected
from plainbayes.inference.rules import split_vectors
from plainbayes.inference.rules.gaussian import compress_normal_rows
from plainbayes.inference.rules.reduction import reduce_rows, use_logits
from plainbayes.inference.statement import state
from plainbayes.limits import MAX_IN_JOINT_MODE
from plainbayes.numerics import Array
from plainbayes.numerics.modes import climb

_WIDEST_SEARCH = 200_000


def joint_mode(
    graph: Graph, evidence: Evidence, marginal: Callable[[Variable], Distribution]
) -> Points:
    """The mode in the user's own unknowns, so no exact step may be used, and no Jacobian counts."""
    plan, values = Plan(graph.tol), {}
    plan.most_coupled = MAX_IN_JOINT_MODE
    state(graph, evidence, plan, keep_all=True)
    for variables, terms in connected(plan.terms, plan.unknowns):
        first = variables[0]
        alone = marginal(first) if len(variables) == 1 and first in graph.priors else None
        if alone is not None and (not first.shape or isinstance(alone, Family)):
            mode = alone.mode()
            values[first] = boxed(mode) if first.categories else np.asarray(mode) * 1.0
            continue
        part = plan.copy()
        part.unknowns, part.terms = dict.fromkeys(variables), list(terms)
        count = sum(math.prod(v.shape) for v in variables if not v.is_discrete)
        if count > MAX_IN_JOINT_MODE:
            raise LimitError(
                f"A joint mode takes at most {MAX_IN_JOINT_MODE} coupled unknowns, and "
                f'{listed(variables)} make {count:,}. Ask for post["name"].mode().'
            )
        split_vectors(part)
        part.terms = [part.expand(term) for term in terms]
        reduce_rows(part)
        compress_normal_rows(part)
        use_logits(part)
        found = _highest(part, lambda v: marginal(v) if v in graph.priors else None)
        values |= {variable: found[part.expand(variable)] for variable in variables}
    return Points(values | {v: Points(values, 0)[e] for v, e in plan.definitions.items()}, 0)


def _highest(plan: Plan, marginal: Callable[[Variable], Any]) -> Points:
    unsummed = Integrand(plan, list(plan.unknowns), plan.terms)
    ranges = Domains(unsummed)
    domains = dict(ranges.listed)
    for variable, window in ranges.windows.items():
        known = marginal(variable)
        first, last = window if known is None else known.quantile(np.array([1e-9, 1 - 1e-4]))
        domains[variable] = Domain(np.arange(first, min(last, first + _WIDEST_SEARCH) + 1.0))
    integrand = unsummed.over(domains)
    u = np.zeros((0, 1))
    if integrand.dims:

        def log_f(u: Array) -> Array:
            return integrand.tables(u, frozenset(), reduce=np.max)

        # With the Jacobian every peak is inside the limits, and so is a sound place to start.
        peaks = integrand.peaks()
        starts, axes = (
            np.array([getattr(peak, name) for peak in peaks]) for name in ("centre", "axes")
        )
        rough = max(climb(log_f, starts, axes), key=lambda peak: peak.height)
        best = climb(log_f, rough.centre[None], rough.axes[None], spacing=3e-4, gap=1e-15)[0]
        u = (best if best.height >= rough.height else rough).centre[:, None]
        if best.height > log_f(peaks[0].centre[:, None])[0] + 20 + 3 * integrand.dims:
            raise PlainBayesError(
                f"{listed(integrand.continuous)} have no joint mode: their density grows without "
                'limit, as it does when a scale shrinks to zero. Ask for post["name"].mode().'
            )
    points, _ = integrand.coordinates.place(u)
    values = {variable: points.values[variable][0] for variable in integrand.continuous}
    chosen = integrand.sums.choose(points, 1, None) if domains else {}
    return Points(values | {v: domains[v].values[at].reshape(()) for v, at in chosen.items()}, 0)
