"""The distribution of an expression in a core's own unknowns."""

from __future__ import annotations

from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np
from scipy.special import ndtr

from plainbayes.distributions import Distribution, Mixture, Pmf, Uniform
from plainbayes.distributions.accuracy import inherit
from plainbayes.distributions.mixtures.atoms import mixture_of
from plainbayes.errors import AccuracyError, LimitError, PlainBayesError
from plainbayes.expressions import Apply, Expression, Points, Variable, as_expression, in_order
from plainbayes.expressions.core import is_call
from plainbayes.expressions.whole import has_separate_values
from plainbayes.expressions.workload import blocks, work_of
from plainbayes.inference.answers.draws import proposal_for
from plainbayes.inference.answers.marginal import Marginal, Resolved, table_of_values
from plainbayes.inference.answers.slices import density_of, values_at
from plainbayes.inference.answers.smoothing import smoothed
from plainbayes.inference.cores.core import Core
from plainbayes.inference.cores.moments import moments
from plainbayes.inference.traits import Traits, is_rough
from plainbayes.numerics import Array
from plainbayes.numerics.cubature import Rule, weighted_quantiles

_COARSE = 1e-3
_CLOUD, _BARS = 1 << 19, 500
_TESTS = ndtr(np.linspace(-3.3, 3.2, 24))


def discrete_marginal(core: Core, quantity: Expression, about: Any) -> Distribution:
    """For an expression in discrete unknowns alone."""
    long_sum = core.long_sum_in([quantity])
    if long_sum is None:
        return _table(core, quantity, about)
    if long_sum.variable is quantity:
        return inherit(long_sum.marginal, core.error)

    def resolve() -> Resolved:
        if len(quantity.variables) == 1 and not long_sum.is_rough_in([quantity]):
            with suppress(LimitError):
                return _mapped(long_sum.marginal, quantity), core.error
        size = long_sum.most_values(core.rule)
        lumps = long_sum.lumps(size)
        # A quantity that goes up and down gathers an error from each lump, and not only from one.
        is_uneven = any(
            isinstance(node, Apply) or is_call(node, np.mod) for node in quantity.nodes()
        )
        error = 3 * np.linalg.norm(lumps) if is_uneven else lumps.max(initial=0)
        table = _table_of_nodes(core, core.resummed(core.rule, size), quantity)
        return table, core.checked(max(float(error), core.error), about)

    return Marginal(quantity, lambda: moments(core, quantity, as_expression(0), about), resolve)


def _table(core: Core, quantity: Expression, about: Any) -> Pmf:
    rule, error, first = core.rule, 0.0, in_order(quantity.variables)[0]
    if core.dims:

        def measure(rule: Rule) -> tuple[Array, Any]:
            return np.exp(core.log_shares_of(first, rule)).cumsum(), 0.5

        _, error, rule = core.refine(measure, [])
    error = core.checked(max(error, core.error), about)
    if not isinstance(quantity, Variable):
        return inherit(_table_of_nodes(core, rule, quantity), error)
    values = core.integrand.sums.domains[quantity].values
    return inherit(table_of_values(values, core.log_shares_of(quantity, rule)), error)


def _table_of_nodes(core: Core, rule: Rule, quantity: Expression) -> Pmf:
    nodes = core.nodes(rule, quantity.variables)
    parts = blocks(len(nodes.log_shares), work_of([quantity]))
    values = np.concatenate([nodes.points(block)[quantity] for block in parts])
    return table_of_values(values, nodes.log_shares)


def continuous_density(core: Core, quantity: Expression) -> Resolved | None:
    """From the nodes at hand if the density is smooth, and else slice by slice.

    None if that will not do and the quantity holds discrete unknowns, which slices cannot take.
    """
    if not quantity.variables:
        return Pmf([quantity.range[0]]), 0.0
    has_discrete = any(variable.is_discrete for variable in quantity.variables)
    if core.dims and quantity.children and not has_discrete:
        values = values_at(core, quantity, core.rule.thinned(256)[0])
        if np.all(values == values[0]) and not is_rough(quantity):
            return Pmf(values[:1]), 0.0
    may_smooth = core.dims > 1 and "from_nodes" not in core.plan.skipped
    found = from_nodes(core, quantity) if may_smooth or has_discrete else None
    # Slices cost far more through a derived quantity, and in many dimensions.
    slack = 4 if core.dims > 3 else 1 if isinstance(quantity, Variable) or core.dims == 2 else 20
    if found is not None and found[1] <= min(core.good_enough * slack, core.limit):
        return found
    options = [found]
    if not has_discrete:
        options.append(mapped := _by_mapping(core, quantity))
        if mapped is not None and mapped[1] <= core.good_enough:
            return mapped
        sliced = _with_outermost(core, quantity)
        options.append(density_of(sliced, quantity, _limits(sliced, quantity)))
    best: Any = min(filter(None, options), key=itemgetter(1), default=(None, np.inf))
    if best[1] > _COARSE and core.dims > 1 and not has_discrete:
        best = min(best, _histogram(core, quantity), key=itemgetter(1))
    return None if has_discrete else (best[0], core.checked(best[1], quantity))


def _by_mapping(core: Core, quantity: Expression) -> Resolved | None:
    """For a function of one unknown, which may turn or be flat: from that unknown's density."""
    variable, *others = quantity.variables
    if quantity.children and not others:
        with suppress(PlainBayesError):
            if found := continuous_density(core, variable):
                return _mapped(found[0], quantity), found[1]
    return None


def _mapped(distribution: Distribution, quantity: Expression) -> Distribution:
    """The distribution of an expression, from that of its only unknown."""
    (variable,) = quantity.variables
    return distribution.map(lambda x: Points({variable: x * 1.0}, np.ndim(x))[quantity])


def _histogram(core: Core, quantity: Expression) -> Resolved:
    """The last resort, which any shape allows: narrow bars over a cloud of quasi-random points."""
    u, logs = proposal_for(core).cloud(_CLOUD, core.integrand.most_points)
    values, weights = values_at(core, quantity, u), np.exp(logs - logs.max())
    weights = np.where(np.isfinite(values), weights, 0.0)
    values, weights = np.nan_to_num(values), weights / weights.sum()
    # No two of the points share a coordinate, so a value that many have is a point mass.
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    is_atom = (counts[places] > _BARS) | has_separate_values(quantity)
    parts = [
        (make(values[own], weights[own]), np.log(weights[own].sum()))
        for make, own in ((Pmf, is_atom), (_bars, ~is_atom))
        if weights[own].sum() > 1e-9
    ]
    first, second = (half / half.sum() for half in np.split(weights, 2))
    gaps = np.bincount(places, np.concatenate([first, -second]))
    error = max(3 * np.abs(gaps.cumsum()).max(), core.error)
    pieces, log_weights = map(list, zip(*parts, strict=True))
    whole, tests = mixture_of(pieces, log_weights), weighted_quantiles(values, weights, _TESTS)
    # A bar is level, which the density may be far from, as beside a pole.
    misfit = whole._cdf(tests) - [weights[values <= x].sum() for x in tests]
    return whole, max(error, 3 * np.abs(misfit).max())


def _bars(values: Array, weights: Array) -> Distribution:
    levels = ndtr(np.linspace(-4, 4, _BARS))
    edges = np.unique(weighted_quantiles(values, weights / weights.sum(), levels))
    if len(edges) < 2:
        return Pmf(edges)
    return Mixture(Uniform(edges[:-1], edges[1:]), np.histogram(values, edges, weights=weights)[0])


def _with_outermost(core: Core, quantity: Expression) -> Core:
    """The same core, in coordinates in which the quantity has an axis of its own, if it can."""
    for axis in core.integrand.coordinates.axes:
        if axis.variable is quantity and axis.guide is None and not axis.is_fixed:
            plan = core.plan.copy()
            plan.traits[axis.variable] |= Traits.OUTERMOST
            with suppress(AccuracyError):
                return Core(plan, core.variables, core.terms, core.aim)
    return core


def from_nodes(core: Core, quantity: Expression) -> Resolved:
    def cloud(points: Points, _: float) -> tuple[Array, Any]:
        return points[quantity][None, None], 1.0

    return smoothed(core, quantity, cloud, _limits(core, quantity), ())


def _limits(core: Core, quantity: Expression) -> tuple[float, float]:
    """The quantity's range, narrowed where it takes one value all along an unknown's limit."""
    (lower, upper), coordinates = quantity.range, core.integrand.coordinates
    if any(variable.is_discrete for variable in quantity.variables):
        return lower, upper
    u, _ = core.rule.thinned(32)
    inside = coordinates.place(u)[0][quantity]
    for row, axis in enumerate(coordinates.axes):
        for end in (-np.inf, np.inf) if axis.is_bounded else ():
            moved = u.copy()
            moved[row] = end
            edge = coordinates.place(moved)[0][quantity]
            if np.ptp(edge) <= 1e-12 * np.ptp(inside):
                lower = max(lower, edge[0]) if edge[0] <= inside.min() else lower
                upper = min(upper, edge[0]) if edge[0] >= inside.max() else upper
    values = core.nodes(core.rule, ()).points()[quantity]
    is_respected = lower <= np.nanmin(values) and np.nanmax(values) <= upper
    return (float(lower), float(upper)) if is_respected else quantity.range
