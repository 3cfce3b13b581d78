"""The joint mode: the values of all the unknowns at which the posterior density is highest."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np

from plainbayes.display.formulas import listed
from plainbayes.distributions import Distribution, Uniform
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import concrete, uncut
from plainbayes.errors import AccuracyError, LimitError, PlainBayesError
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.expressions.labels import boxed
from plainbayes.expressions.rows import take
from plainbayes.inference.conditionals.closed_form import components
from plainbayes.inference.cores.domains import Domains
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.cores.mode_search import search_modes
from plainbayes.inference.evidence import Evidence
from plainbayes.inference.graph import Graph
from plainbayes.inference.log_joint import state
from plainbayes.inference.plan import Plan, Settings, connected
from plainbayes.inference.rules import shorten_terms, split_vectors
from plainbayes.inference.rules.barren import remove_barren
from plainbayes.inference.rules.chains import maximise_chain, sum_chain
from plainbayes.inference.rules.gaussian import integrate_gaussian_blocks
from plainbayes.inference.terms import Indicator, variables_of
from plainbayes.inference.traits import Traits
from plainbayes.limits import MAX_IN_JOINT_MODE
from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.maximum import zoom
from plainbayes.numerics.modes import LaplaceFit, climb, evolve

_WIDEST_SEARCH = 200_000
# A whole number with more likely values than this is first taken as continuous.
_MOST_LISTED, _NEARBY = 2000, 12
_MOST_CLOUDS = 3
# In sds, how far to each side of a peak its mass lies.
_ACROSS = 4
_SCANNED = 129
# In e-folds, how near to each limit the density is probed for a pole.
_TO_EDGE, _NEAR_LIMIT = 200, np.exp([-14.0, -17.0, -20.0])
_HEIGHT = attrgetter("height")

Window = tuple[float, float]


def joint_mode(
    graph: Graph, evidence: Evidence, marginal: Callable[[Variable], Distribution]
) -> Points:
    """The mode in the user's own unknowns, so no exact step may be used, and no Jacobian counts."""
    plan, values = Plan(Settings(graph.tol, most_coupled=MAX_IN_JOINT_MODE)), {}
    state(graph, evidence, plan, keep_all=True)
    _without_gaps(graph, evidence, plan)
    for variable in list(plan.unknowns):
        maximise_chain(plan, variable)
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
            priors = {v: graph.priors[v] for v in variables if v in graph.priors}
            likely = _likely_values(part, list(priors), marginal)
            found = _highest(part, likely | _narrowed(part, likely), _hints(priors, marginal))
        except LimitError:
            raise LimitError(
                f"{listed(variables)} are too many, or have too many values, for a joint mode, "
                f'which takes at most {MAX_IN_JOINT_MODE} numbers. Ask for post["name"].mode().'
            ) from None
        values |= {variable: found[part.expand(variable)] for variable in variables}
    defined = {v: e for v, e in plan.definitions.items() if e.variables <= values.keys()}
    return Points(values | {v: Points(values, 0)[e] for v, e in defined.items()}, 0)


def unknown_names(graph: Graph, evidence: Evidence, plan: Plan) -> dict[str, Expression]:
    """The unknowns, and the named expressions that hold one of them or a gap in the data."""

    def holds_gap(quantity: Expression) -> bool:
        is_derived = bool(quantity.children) and quantity.variables <= plan.definitions.keys()
        return is_derived and bool(plan.expand(quantity).variables)

    return {
        name: quantity
        for name, quantity in graph.names.items()
        if not quantity.variables <= evidence.data.keys() or holds_gap(quantity)
    }


def _without_gaps(graph: Graph, evidence: Evidence, plan: Plan) -> None:
    """Data that were not seen drop out of the likelihood, unless a name needs their values."""
    named = unknown_names(graph, evidence, plan).values()
    gaps = variables_of(map(plan.expand, evidence.data)) - variables_of(map(plan.expand, named))
    for variable in reversed(in_order(gaps.intersection(plan.unknowns))):
        if not sum_chain(plan, variable):
            remove_barren(plan, variable)
    integrate_gaussian_blocks(plan, frozenset(plan.unknowns) - gaps)


def _likely_values(
    plan: Plan, variables: list[Variable], marginal: Callable[[Variable], Distribution]
) -> dict[Variable, Window]:
    """Where the posterior is, for each whole number or member of a group that has a long range."""
    windows: dict[Any, Window] = {}
    for variable in variables:
        lower, upper = variable.range
        if variable.is_discrete and variable.table is None and upper - lower > _MOST_LISTED:
            found = marginal(variable)
            found = concrete(components(found) or found) if found.event_shape else found
            ends = [np.ravel(found.quantile(level)) * 1.0 for level in (1e-9, 1 - 1e-4)]
            for row, (first, last) in enumerate(zip(*ends, strict=True)):
                windows[take(plan.expand(variable), row)] = first, last
    return {member: window for member, window in windows.items() if member in plan.unknowns}


def _hints(
    priors: dict[Variable, Distribution], marginal: Callable[[Variable], Distribution]
) -> dict[Variable, float]:
    """The modes of unknowns whose priors are no families, and so may have very narrow peaks."""
    hints = {}
    for variable, prior in priors.items():
        if not (variable.shape or variable.is_discrete or isinstance(uncut(prior), Family)):
            with suppress(PlainBayesError):
                hints[variable] = marginal(variable).mode()
    return hints


def _narrowed(plan: Plan, likely: dict[Variable, Window]) -> dict[Variable, Window]:
    """Short windows for the widely spread whole numbers in which the density is smooth."""
    tied = variables_of(t for t in plan.terms if isinstance(t, Indicator) and len(t.variables) > 1)
    stand_ins = {
        variable: Variable(variable.name, within=(first, last))
        for variable, (first, last) in likely.items()
        if last - first > _MOST_LISTED
        and variable not in tied
        and not plan.traits[variable] & (Traits.NON_SMOOTH | Traits.OPAQUE)
    }
    if not stand_ins:
        return {}
    relaxed = plan.copy()
    for variable, stand_in in stand_ins.items():
        relaxed.define(variable, stand_in)
        relaxed.unknowns[stand_in], relaxed.initial_distributions[stand_in] = (
            None,
            Uniform(*stand_in.range),
        )
    found = _highest(relaxed, likely, {})
    centres = {variable: np.rint(found[stand_in]) for variable, stand_in in stand_ins.items()}
    return {v: np.clip([x - _NEARBY, x + _NEARBY], *likely[v]) for v, x in centres.items()}


def _highest(plan: Plan, likely: dict[Variable, Window], hints: dict[Variable, float]) -> Points:
    """The mode. The search starts in the `likely` windows, which widen if it ends on a rim."""
    unsummed = Integrand(plan, list(plan.unknowns), plan.terms)
    ranges = Domains(unsummed, may_integrate=False)
    ranges.windows |= {v: likely[v] for v in ranges.windows if v in likely}
    while True:
        if any(last - first > _WIDEST_SEARCH for first, last in ranges.windows.values()):
            raise LimitError
        domains = ranges.current()
        integrand = unsummed.over(domains)
        u = _highest_point(integrand, hints) if integrand.dims else np.zeros(0)
        points, _ = integrand.coordinates.place(u[:, None])
        chosen = integrand.sums.choose(points, 1, None) if domains else {}
        values = {v: domains[v].values[at].reshape(()) for v, at in chosen.items()}
        is_on_rim = {v: np.equal(values[v], window) for v, window in ranges.windows.items()}
        if not ranges.widen(is_on_rim):
            return Points(values | {v: points.values[v][0] for v in integrand.continuous}, 0)


def _highest_point(integrand: Integrand, hints: dict[Variable, float]) -> Array:
    def log_f(u: Array) -> Array:
        return integrand.tables(u, frozenset(), for_mode=True)

    # With the Jacobian every peak is inside the limits, and so is a sound place to start.
    peaks = search_modes(integrand)
    peaks += [_moved(integrand, peaks[0], *hint) for hint in hints.items()]
    starts = np.array([peak.centre for peak in peaks])
    rough = max(climb(log_f, peaks), key=_HEIGHT)
    found = [rough, *climb(log_f, [rough], spacing=3e-4, gap=1e-15)]
    if not integrand.is_analytic:
        found += [evolve(log_f, peak._replace(axes=2 * peak.axes)) for peak in peaks[:_MOST_CLOUDS]]
        found += [evolve(log_f, max(found, key=_HEIGHT)._replace(axes=peaks[0].axes / 10))]
    best = _off_plateaus(log_f, max(reversed(found), key=_HEIGHT), peaks[0])
    names = listed(integrand.continuous)
    if best.height == -np.inf:
        raise AccuracyError(
            f'The evidence leaves {names} too little room to search. Ask for post["name"].mode().'
        )
    start = integrand.without_constraints().tables(starts.T, frozenset(), for_mode=True).max()
    # A prior's pole may lie past a valley, where no climb goes.
    reach = np.diag([_TO_EDGE / axis.scale for axis in integrand.coordinates.axes])
    by_edges = log_f(best.centre[:, None] + np.hstack([reach, -reach]))
    is_soaring = max(best.height, by_edges.max()) > start + 20 + 3 * integrand.dims
    if is_soaring or _rises_to_a_limit(integrand, log_f, best.centre):
        raise PlainBayesError(
            f"{names} have no joint mode: their density grows without "
            'limit, as it does when a scale shrinks to zero. Ask for post["name"].mode().'
        )
    return best.centre


def _off_plateaus(log_f: ArrayFunction, best: LaplaceFit, peak: LaplaceFit) -> LaplaceFit:
    """With no Jacobian the density is level near each limit, where a search can come to rest.

    So each coordinate that ended far from the `peak` is searched again, across the mass.
    """
    reach = _ACROSS * peak.spread
    for row in np.flatnonzero(np.abs(best.centre - peak.centre) > reach).tolist():

        def along(x: Array, row: int = row, centre: Array = best.centre) -> Array:
            return log_f(np.where(np.arange(len(centre))[:, None] == row, x, centre[:, None]))[None]

        line = peak.centre[row] + reach[row] * np.linspace(-1, 1, _SCANNED)
        highest = 1 + along(line[1:-1]).argmax()
        top = zoom(along, *line[highest + np.c_[[-1, 0, 1]]])
        if top.height[0] > best.height:
            centre = np.where(np.arange(len(reach)) == row, top.place, best.centre)
            moved = LaplaceFit(centre, peak.axes / 10, float(top.height[0]))
            best = max(moved, *climb(log_f, [moved]), key=_HEIGHT)
    return best


def _rises_to_a_limit(integrand: Integrand, log_f: ArrayFunction, centre: Array) -> bool:
    """Floats end soon by a limit other than 0, so a pole there shows only as a steady rise."""
    for row, axis in enumerate(integrand.coordinates.axes):
        lower, upper = axis.lower.range[0], axis.upper.range[0]
        for limit, inward in ((lower, 1), (upper, -1)):
            if axis.is_fixed and 0 < abs(limit) < np.inf:
                u = np.tile(centre[:, None], len(_NEAR_LIMIT))
                steps = inward * min(abs(limit), upper - lower) * _NEAR_LIMIT
                u[row] = axis.locate(limit + steps, Points({}))[0]
                first, second = np.diff(log_f(u))
                if abs(second - first) + 1e-3 < first / 2:
                    return True
    return False


def _moved(integrand: Integrand, peak: LaplaceFit, variable: Variable, value: float) -> LaplaceFit:
    """The peak with one unknown moved to a value, and far narrower in it."""
    points, _ = integrand.coordinates.place(peak.centre[:, None])
    centre, axes = peak.centre.copy(), peak.axes.copy()
    for row, axis in enumerate(integrand.coordinates.axes):
        place = axis.locate(np.array([value]), points)[0][0]
        if axis.variable is variable and np.isfinite(place):
            centre[row], axes[row] = place, axes[row] / 1000
    return LaplaceFit(centre, axes)
