"""The joint mode: the values of all the unknowns at which the posterior density is highest."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from plainbayes.display.formulas import listed
from plainbayes.distributions import Distribution, Uniform
from plainbayes.distributions.parametric.family import Family
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.expressions import Points, Variable
from plainbayes.expressions.labels import boxed
from plainbayes.inference.cores.domains import Domains
from plainbayes.inference.cores.elimination import Domain
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.evidence import Evidence
from plainbayes.inference.graph import Graph
from plainbayes.inference.plan import Plan, connected
from plainbayes.inference.rules import shorten_terms, split_vectors
from plainbayes.inference.statement import state
from plainbayes.inference.terms import Indicator, variables_of
from plainbayes.inference.traits import Traits
from plainbayes.limits import MAX_IN_JOINT_MODE
from plainbayes.numerics import Array
from plainbayes.numerics.modes import climb

_WIDEST_SEARCH = 200_000
# A whole number with more likely values than this is first taken as continuous.
_MOST_LISTED, _NEARBY = 2000, 12

Window = tuple[float, float]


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
        try:
            split_vectors(part)
            part.terms = [part.expand(term) for term in terms]
            shorten_terms(part)
            counts = [v for v in part.unknowns if v.is_discrete and v.table is None]
            likely = {v: _likely_values(marginal(v)) for v in counts if v in graph.priors}
            found = _highest(part, likely | _narrowed(part, likely))
        except LimitError:
            raise LimitError(
                f"{listed(variables)} are too many, or have too many values, for a joint mode, "
                f'which takes at most {MAX_IN_JOINT_MODE} numbers. Ask for post["name"].mode().'
            ) from None
        values |= {variable: found[part.expand(variable)] for variable in variables}
    return Points(values | {v: Points(values, 0)[e] for v, e in plan.definitions.items()}, 0)


def _likely_values(marginal: Distribution) -> Window:
    first, last = marginal.quantile(np.array([1e-9, 1 - 1e-4])).tolist()
    return float(first), float(last)


def _narrowed(plan: Plan, likely: dict[Variable, Window]) -> dict[Variable, Window]:
    """Short windows for the widely spread whole numbers in which the density is smooth."""
    tied = variables_of(t for t in plan.terms if isinstance(t, Indicator) and len(t.variables) > 1)
    stand_ins = {
        variable: Variable(variable.name, within=(first, last))
        for variable, (first, last) in likely.items()
        if last - first > _MOST_LISTED
        and variable not in tied
        and not plan.traits[variable] & (Traits.ROUGH | Traits.OPAQUE)
    }
    if not stand_ins:
        return {}
    relaxed = plan.copy()
    for variable, stand_in in stand_ins.items():
        relaxed.define(variable, stand_in)
        relaxed.unknowns[stand_in], relaxed.guides[stand_in] = None, Uniform(*stand_in.range)
    found = _highest(relaxed, likely)
    centres = {variable: np.rint(found[stand_in]) for variable, stand_in in stand_ins.items()}
    return {v: np.clip([x - _NEARBY, x + _NEARBY], *likely[v]) for v, x in centres.items()}


def _highest(plan: Plan, likely: dict[Variable, Window]) -> Points:
    unsummed = Integrand(plan, list(plan.unknowns), plan.terms)
    ranges = Domains(unsummed)
    domains = dict(ranges.listed)
    for variable, window in ranges.windows.items():
        first, last = likely.get(variable, window)
        if last - first > _WIDEST_SEARCH:
            raise LimitError
        domains[variable] = Domain(np.arange(first, last + 1.0))
    integrand = unsummed.over(domains)
    u = np.zeros((0, 1))
    if integrand.dims:

        def log_f(u: Array) -> Array:
            return integrand.tables(u, frozenset(), for_mode=True)

        # With the Jacobian every peak is inside the limits, and so is a sound place to start.
        peaks = integrand.peaks()
        starts, axes, _ = map(np.array, zip(*peaks, strict=True))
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
