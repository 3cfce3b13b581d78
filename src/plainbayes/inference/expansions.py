"""Unknowns that are written as expressions in simpler ones, before any rule sees them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import sub
from typing import NamedTuple

import numpy as np

from plainbayes.distributions import (
    LKJ,
    Bernoulli,
    Beta,
    Distribution,
    Flat,
    MultivariateNormal,
    Normal,
    ZeroInflated,
)
from plainbayes.distributions.derived.sum_and_product import Sum
from plainbayes.distributions.symbolic import members_of, parents, symbolic
from plainbayes.expressions import Constant, Expression, Variable, as_expression, where
from plainbayes.expressions.calls import Columns
from plainbayes.expressions.vectors import Component
from plainbayes.inference.evidence import Data
from plainbayes.inference.graph import variable_for
from plainbayes.inference.validity import is_symmetric

# The formulas for a component given the earlier ones grow as the cube of their number.
_MOST_COMPONENTS = 8


class Expansion(NamedTuple):
    """An unknown's `value` in terms of new unknowns, which have these `priors`."""

    value: Expression
    priors: dict[Variable, Distribution]


def expansion_of(
    variable: Variable, distribution: Distribution, is_for_mode: bool
) -> Expansion | None:
    if isinstance(distribution, LKJ) and variable.ndim == 2:
        return _by_vine(variable, distribution, is_for_mode)
    if isinstance(distribution, MultivariateNormal) and variable.ndim == 2:
        return _by_component(variable, distribution)
    if isinstance(distribution, ZeroInflated) and distribution.has_atoms:
        return _by_switch(variable, distribution)
    if isinstance(distribution, Sum) and not (variable.shape or is_for_mode):
        return _by_summand(variable, distribution)
    return None


def _by_vine(matrix: Variable, prior: LKJ, is_for_mode: bool) -> Expansion:
    """A mode is that of the entries, so it leaves out the Jacobian of the partial correlations."""
    priors: dict[Variable, Distribution] = {}
    shares = {}
    for (i, j), beta in prior.vine().items():
        share = symbolic(Beta.unchecked(prior.eta, prior.eta) if is_for_mode else beta)
        name = f"share of {matrix}[{i}, {j}]"
        shares[i, j] = variable_for(name, share)
        priors[shares[i, j]] = share
    return Expansion(as_expression(prior.from_vine(shares)), priors)


def _by_component(group: Variable, prior: MultivariateNormal) -> Expansion | None:
    """A vector for each component, which is Normal given the earlier ones."""
    names = (f"{group}[:, {j}]" for j in range(group.shape[1]))
    columns = [Variable(name, group.shape[:1], labels=group.labels) for name in names]
    normals = conditionals_of(prior, columns)
    if not normals:
        return None
    return Expansion(Columns(*columns), dict(zip(columns, normals, strict=True)))


def conditionals_of(joint: MultivariateNormal, values: Sequence[Expression]) -> list[Distribution]:
    """The distribution of each component given the earlier ones, if they are few and it is valid.

    Each row holds a component's regression on those, which Gram-Schmidt builds from earlier rows.
    """
    units, matrix = map(as_expression, joint.standardised())
    if len(values) > _MOST_COMPONENTS or matrix.ndim > 2 or not is_symmetric(matrix):
        return []
    loc, unit = (
        [Component.of(as_expression(x), j) for j in range(len(values))] for x in (joint.loc, units)
    )
    rows: list[list[Expression]] = []
    variances: list[Expression] = []
    normals = []
    for j, entries in enumerate(matrix):
        row: list[Expression] = []
        variance = entries.at(j)
        for i, (earlier, own) in enumerate(zip(rows, variances, strict=True)):
            shared = reduce(sub, [w * entries.at(k) for k, w in enumerate(earlier)], entries.at(i))
            variance = variance - shared**2 / own
            row = [*[x - shared / own * w for x, w in zip(row, earlier, strict=True)], shared / own]
        slopes = [weight * unit[j] / unit[k] for k, weight in enumerate(row)]
        mean = loc[j] + sum(slope * (values[k] - loc[k]) for k, slope in enumerate(slopes))
        normals.append(symbolic(Normal.unchecked(mean, unit[j] * np.sqrt(variance))))
        rows.append(row)
        variances.append(variance)
    return normals


def _by_switch(variable: Variable, prior: ZeroInflated) -> Expansion:
    parts = {f"{variable} is 0": Bernoulli.unchecked(prior.p), f"{variable} if not 0": prior.dist}
    priors = {
        variable_for(name, part, variable.shape, variable.labels): symbolic(part)
        for name, part in parts.items()
    }
    is_zero, otherwise = priors
    return Expansion(where(is_zero == 1, 0, otherwise), priors)


def _by_summand(variable: Variable, prior: Sum) -> Expansion | None:
    """Two tables, where a count's density would be a convolution for each value of its parents."""
    first, second = sorted((prior.first, prior.second), key=lambda x: not _has_count_parent(x))
    if not (prior.is_integer_valued and _has_count_parent(first)):
        return None
    part = variable_for(f"part of {variable}", first)
    inner = (_by_summand(part, first) if isinstance(first, Sum) else None) or Expansion(
        part, {part: first}
    )
    return Expansion(variable, inner.priors | {variable: symbolic(second + part)})


def _has_count_parent(distribution: Distribution) -> bool:
    return any(parent.is_discrete and parent.table is None for parent in parents(distribution))


def with_gaps(variable: Variable, distribution: Distribution, data: Data) -> Expansion:
    """The data, with an unknown for the members that were not seen."""
    unseen, is_series = np.flatnonzero(data.unseen), bool(distribution.event_shape)
    # A series' own terms hold its gaps.
    prior = symbolic(Flat()) if is_series else members_of(distribution, unseen, variable.shape)
    labels = tuple((variable.labels or range(len(variable)))[i] for i in unseen)
    gaps = variable_for(f"unseen {variable}", prior, unseen.shape, labels)
    inner = expansion_of(gaps, prior, False) or Expansion(gaps, {gaps: prior})
    seen = np.where(data.unseen, data.lower[np.argmin(data.unseen)], data.lower)
    filling = inner.value.at(np.maximum(np.cumsum(data.unseen) - 1, 0))
    return inner._replace(value=where(data.unseen, filling, Constant(seen, variable.name)))
