"""Where a model's modes come from: discrete cases, mixture components, and symmetries."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from plainbayes.distributions import Cauchy, Laplace, Normal, StudentT
from plainbayes.distributions.symbolic import parents, uncut
from plainbayes.expressions import Constant, Expression, Points, Variable, as_expression, in_order
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.linear import linear_pieces, offset_of, total_slope
from plainbayes.expressions.operations import ORDERINGS
from plainbayes.expressions.solving import is_even
from plainbayes.inference.conditionals.chain_expressions import ChainTotal
from plainbayes.inference.conditionals.plate_expressions import LogIntegrals
from plainbayes.inference.cores.coordinates import Symmetry
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.terms import MOST_COMPONENTS, LogDensity, summands_of, variables_of
from plainbayes.numerics import Array


def components_of(terms: list[Expression]) -> Iterator[tuple[Expression, list[Expression]]]:
    """Each part of the terms that is the log of a sum, with the logs of its summands."""
    for node in {node: None for term in terms for node in term.nodes()}:
        if not node.is_all_discrete and (found := _summands(node)):
            yield node, found


def _summands(node: Expression) -> list[Expression]:
    if isinstance(node, LogIntegrals | ChainTotal):
        return node.by_value(MOST_COMPONENTS)
    if not isinstance(node, LogDensity):
        return []
    whole, value = uncut(node.distribution), node.value
    if isinstance(whole, Cauchy | StudentT) and not as_expression(whole.scale).variables:
        # It is a mixture of Normals, of which the narrow ones make a peak at each datum.
        is_plain_prior = isinstance(value, Variable) and not as_expression(whole.loc).variables
        return (
            [] if is_plain_prior else [LogDensity(Normal.unchecked(whole.loc, whole.scale), value)]
        )
    return summands_of(node)


def comparisons_in(integrand: Integrand) -> list[Expression]:
    """The comparisons of continuous unknowns that switch a whole term, not one of many rows."""
    nodes = {node: None for term in integrand.terms for node in term.nodes()}
    return [
        node
        for node in nodes
        if is_call(node, *ORDERINGS) and not node.shape
        if node.variables and node.variables <= {*integrand.continuous}
    ]


def with_heaviest_tails(terms: list[Expression]) -> dict[Expression, Expression]:
    """For rows of data with power tails, the same rows under half a degree of freedom."""
    nodes = {node: None for term in terms for node in term.nodes() if isinstance(node, LogDensity)}
    return {
        node: LogDensity(StudentT.unchecked(as_expression(0.5), own.loc, own.scale), node.value)
        for node in nodes
        if isinstance(own := uncut(node.distribution), Cauchy | StudentT)
        if node.ndim == 1 and not node.value.variables and as_expression(own.loc).variables
    }


def scales_that_follow(terms: list[Expression]) -> dict[Expression, Expression]:
    """Each density of data whose scale moves with its own location, and that scale."""
    nodes = (node for term in terms for node in term.nodes() if isinstance(node, LogDensity))
    return {
        node: as_expression(own.scale)
        for node in nodes
        if not node.value.variables
        if isinstance(own := uncut(node.distribution), Normal | Cauchy | StudentT | Laplace)
        if as_expression(own.scale).variables & as_expression(own.loc).variables
    }


def settings_of(integrand: Integrand, most: int) -> dict[Variable, Array]:
    """Settings of the discrete unknowns that can move a peak far: those in the priors of continuous
    ones, or else all. Where there are too many, one of each case is kept, and others evenly."""
    domains = integrand.sums.domains
    moving = {
        v
        for each in integrand.continuous
        for v in parents(integrand.plan.initial_distributions[each])
    }
    switches = [v for v in domains if v in moving] or list(domains)
    sizes = [len(domains[v].values) for v in switches]
    count = math.prod(sizes)
    if count < 2:
        return {}
    rng, listed = np.random.default_rng(0), 1 << 20
    rows = (
        np.indices(sizes).reshape(len(sizes), -1)
        if count <= listed
        else [rng.integers(n, size=most) for n in sizes]
    )
    values = {v: domains[v].values[own] for v, own in zip(switches, rows, strict=True)}
    if len(rows[0]) <= most:
        return values
    nodes = {node: None for term in integrand.terms for node in term.nodes()}
    events = [
        e
        for e in nodes
        if e.is_event and not e.shape and e.variables and e.variables <= values.keys()
    ]
    points = Points(values)
    cases = sum((points[event] * rng.random() for event in events), np.zeros(count))
    kept = np.union1d(
        np.unique(cases, return_index=True)[1][:most], np.linspace(0, count - 1, most).astype(int)
    )
    return {variable: x[kept] for variable, x in values.items()}


def swaps_in(integrand: Integrand) -> list[Symmetry]:
    """The exchanges of all the unknowns of one component or case for those of another."""
    rivals = [[_without_weight(x) for x in parts] for _, parts in components_of(integrand.terms)]
    for term in integrand.terms:
        labels = [v for v in term.variables if v in integrand.sums.domains]
        values = integrand.sums.domains[labels[0]].values if len(labels) == 1 else ()
        if len(values) <= MOST_COMPONENTS and len(term.variables) > 2:
            rivals.append([term.substitute({labels[0]: Constant(x)}) for x in values])
    found: dict[tuple[int, ...], Symmetry] = {}
    continuous = frozenset(integrand.continuous)
    for first, second in (pair for each in rivals for pair in itertools.combinations(each, 2)):
        a, b = first.variables & continuous, second.variables & continuous
        swap: Symmetry = {}
        for x, y in zip(in_order(a - b), in_order(b - a), strict=False):
            swap |= {x: y, y: x}
        found[tuple(v.serial for v in swap)] = swap
    return [swap for swap in found.values() if swap]


def reflections_in(integrand: Integrand) -> list[Symmetry]:
    """The moves of one unknown that change the sign of what is squared, as in (x − 100)²."""
    nodes = (node for term in integrand.terms for node in term.nodes())
    folded = {node.children[0]: None for node in nodes if not node.shape and is_even(node)}
    continuous = frozenset(integrand.continuous)
    return [
        {variable: -variable - 2 * offset_of(pieces) / total_slope(pieces)}
        for inner in folded
        if inner.variables <= continuous
        for variable in in_order(inner.variables)
        if (pieces := linear_pieces(inner, {variable}))
    ]


def _without_weight(summand: Expression) -> Expression:
    """The density of the data, which comes before the weight."""
    densities = (x for x in summand.nodes() if isinstance(x, LogDensity) and variables_of([x]))
    return next(densities, summand)
