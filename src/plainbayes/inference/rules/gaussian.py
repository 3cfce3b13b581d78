"""Finding linear-Gaussian blocks: unknowns that are Normal given the scales."""

from __future__ import annotations

from collections.abc import Set
from typing import NamedTuple

import numpy as np

from plainbayes.distributions import (
    Distribution,
    Flat,
    HalfNormal,
    LogNormal,
    MultivariateNormal,
    Normal,
    Uniform,
)
from plainbayes.distributions.symbolic import concrete, parents, uncut
from plainbayes.expressions import Constant, Expression, Variable, as_expression
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.intervals import EVERYWHERE
from plainbayes.expressions.linear import linear_pieces, slopes_of
from plainbayes.expressions.powers import as_multiple, at_one, power_in
from plainbayes.expressions.solving import limits_on, may_vanish
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.conditionals.linear_gaussian_rows import Residual
from plainbayes.inference.conditionals.scaled_gaussian import ScaledBlock
from plainbayes.inference.narration.regression import gaussian_block
from plainbayes.inference.plan import MOST_TIED_DISCRETE, Plan, connected
from plainbayes.inference.rules.exponential_families import GAMMA
from plainbayes.inference.rules.mixtures import family_of
from plainbayes.inference.rules.vectors import cholesky
from plainbayes.inference.terms import (
    LogDensity,
    Validity,
    is_density_of,
    size_of,
    unweighted,
    variables_of,
)
from plainbayes.numerics import Array

_MANY_ROWS, _MOST_SWITCHES, _SHORT = 64, 12, 10
_NORMAL = Normal, MultivariateNormal


class NormalRows(NamedTuple):
    """A term that says `difference` ~ Normal(0, `scale`), but for a constant factor."""

    difference: Expression
    scale: Expression
    counts: Array
    log_constant: float = 0.0

    @staticmethod
    def of(term: Expression) -> NormalRows | None:
        counts, density = unweighted(term)
        if not isinstance(density, LogDensity) or not isinstance(counts, Constant) or term.ndim > 1:
            return None
        family, value = density.distribution, density.value
        if isinstance(family, MultivariateNormal):
            return NormalRows.decorrelated(family, value, counts.value + np.zeros(term.shape))
        if not isinstance(family, Normal | LogNormal):
            return None
        (centre, scale), weights = family.parameters, np.broadcast_to(counts.value, term.shape or 1)
        if isinstance(family, Normal):
            return NormalRows(centre - value, scale, weights)
        if not isinstance(value, Constant) or not value.range[0] > 0:
            return None
        logs = np.log(value.value)
        return NormalRows(centre - logs, scale, weights, -float(np.sum(counts.value * logs)))

    @staticmethod
    def decorrelated(
        family: MultivariateNormal, value: Expression, counts: Array
    ) -> NormalRows | None:
        """Rows that are independent, if the covariance is known up to a factor."""
        parts = None if family.shape else as_multiple(as_expression(family.cov))
        if parts is None or (counts.ndim and not isinstance(value, Constant)):
            return None
        matrix, factor = parts
        root, total = cholesky(matrix[None])[0], counts.sum()
        if np.isnan(root).any() or not total > 0:
            return None
        inverse, size = np.linalg.inv(root.T).T, len(root)
        log_constant = -total * float(np.log(root.diagonal()).sum())
        if not counts.ndim:
            difference = Constant(inverse) @ (family.loc - value)
            return NormalRows(difference, factor**0.5, np.full(size, total), log_constant)
        # Repeats count only through their mean and their scatter, which each take half the weight.
        assert isinstance(value, Constant)
        mean = counts @ value.value / total
        scatter = counts @ ((value.value - mean) @ inverse.T) ** 2 / total
        slopes = Constant(np.sqrt(2) * np.vstack([inverse, np.zeros_like(inverse)]))
        difference = slopes @ (family.loc - mean) + np.append(np.zeros(size), np.sqrt(2 * scatter))
        return NormalRows(difference, factor**0.5, np.full(2 * size, total / 2), log_constant)

    def residual(self, unknowns: Set[Variable]) -> Residual:
        pieces = linear_pieces(self.difference, unknowns)
        assert pieces is not None
        return Residual.of(pieces, self.scale, self.counts, self.log_constant)


def integrate_gaussian_blocks(plan: Plan, keep: frozenset[Variable]) -> bool:
    """Integrate out every set of unknowns that only enters the means of Normals, and linearly."""
    priors = {
        term.value: term
        for term in plan.terms
        if isinstance(term, LogDensity) and isinstance(term.value, Variable)
        if _is_candidate(term.value, term.distribution)
        if term.value not in keep and _may_ignore_bounds(plan, term.value)
    }
    if not priors:
        return False
    bounded = {term for term in priors.values() if not isinstance(term.distribution, _NORMAL)}
    others = [term for term in plan.terms if term not in bounded]
    cuts = {term for term in others if _is_linear_bound(plan, term)}
    normal = {
        term: rows
        for term in others
        if not term.variables.isdisjoint(priors) and (rows := NormalRows.of(term))
    }
    while True:
        unusable = variables_of(term for term in others if term not in cuts and term not in normal)
        chosen = _linear_unknowns(priors, set(priors) - unusable, normal)
        if variables_of(cuts) <= chosen:
            break
        cuts = {cut for cut in cuts if cut.variables <= chosen}
    found = False
    for variables, held in connected(others, [v for v in plan.unknowns if v in chosen]):
        own = [priors[variable] for variable in variables if priors[variable] in bounded]
        terms = [term for term in held if term not in cuts]
        bounds = [term.children[0] for term in held if term in cuts]
        are_limits = all(limits_on(variables[0], event) for event in bounds)
        shared = _shared_scale(plan, variables, [normal[term] for term in terms], own)
        if not terms or (are_limits and not shared and _is_one_update(variables, terms, bool(own))):
            continue
        residuals = [normal[term].residual(chosen) for term in terms]
        log_constant = 0.0
        for term in own:
            stand_in, log_ratio = _without_bounds(term)
            residuals += [stand_in.residual(chosen)] if stand_in else []
            log_constant += log_ratio
        for term in own:
            if np.isfinite(term.value.range).any():
                plan.assumed_within[term.value] = concrete(term.distribution).support()
        for event in bounds:
            _assume(plan, event)
        scaled = shared and ScaledBlock(variables, residuals, *shared)
        block = scaled or Block(variables, residuals)
        if own:
            block.check_identified()
        plan.replace(held + own, scaled.residuals if scaled else block.log_integral)
        plan.log_constant += log_constant + (scaled.log_rest if scaled else 0.0)
        plan.remove(block)
        plan.say(gaussian_block, block, {term: normal[term] for term in terms}, own)
        found = True
    return found


def correlated_coefficients(plan: Plan) -> frozenset[Variable]:
    """The MultivariateNormal unknowns that are only in Normal terms, as a block needs."""
    found = set()
    for variable in (v for v in plan.unknowns if v.ndim == 1):
        own, others = plan.uses(variable)
        if own is not None and isinstance(own.distribution, MultivariateNormal):
            found |= {variable} if all(map(_is_normal, [own, *others])) else set()
    return frozenset(found)


def _is_normal(term: Expression) -> bool:
    density = unweighted(term)[1]
    family = density.distribution if isinstance(density, LogDensity) else None
    if isinstance(family, MultivariateNormal):
        return not family.shape and as_multiple(as_expression(family.cov)) is not None
    return isinstance(family, Normal | LogNormal)


def compress_normal_rows(plan: Plan) -> None:
    """Many Normal rows, whose means are linear in a few unknown numbers, reduce to a few rows."""
    for term in plan.terms[:]:
        rows = NormalRows.of(term) if term.ndim == 1 and term.shape[0] > _MANY_ROWS else None
        residual = rows.residual(set()) if rows else None
        if residual is not None and residual.is_separable:
            plan.replace([term], Block([], [residual]).log_integral)


def _shared_scale(
    plan: Plan, variables: list[Variable], rows: list[NormalRows], bounded: list[LogDensity]
) -> tuple[Variable, float] | None:
    """The one other unknown in the rows, and its power in all their scales, if it is conjugate."""
    others = variables_of(each.scale for each in rows)
    if len(others) != 1:
        return None
    (scale,) = others
    exponent = conjugate_exponent(plan, scale, [each.scale for each in rows])
    if exponent is None or not variables_of(each.difference for each in rows) <= set(variables):
        return None
    are_flat = all(isinstance(uncut(term.distribution), Flat | Uniform) for term in bounded)
    return (scale, exponent) if are_flat else None


def conjugate_exponent(plan: Plan, variable: Variable, scales: list[Expression]) -> float | None:
    """The power of an unknown in all these Normal scales, if its prior is conjugate to that."""
    own = plan.uses(variable)[0] if variable.range == (0, np.inf) and not variable.shape else None
    start = None if own is None else GAMMA.start(family_of(own.distribution))
    if start is None or (first := power_in(scales[0], variable)) is None:
        return None
    if start.power not in (None, -2 * first.exponent):
        return None
    are_alike = all(power_in(each, variable) == first for each in scales)
    are_positive = are_alike and all(at_one(each, variable).range[0] > 0 for each in scales)
    return first.exponent if are_positive else None


def _is_candidate(variable: Variable, distribution: Distribution) -> bool:
    if variable.is_discrete or variable.ndim > 1:
        return False
    if isinstance(distribution, _NORMAL):
        return True
    base = uncut(distribution)
    return isinstance(base, Normal | HalfNormal | Flat | Uniform) and not parents(distribution)


def _may_ignore_bounds(plan: Plan, bounded: Expression) -> bool:
    if plan.settings.binding_bounds is None:
        return bounded.range == EVERYWHERE
    return not plan.settings.binding_bounds or str(bounded) not in plan.settings.binding_bounds


def _is_linear_bound(plan: Plan, term: Expression) -> bool:
    """Whether the term only bounds a linear parameter, such as the rate of a count yet to come."""
    if not isinstance(term, Validity) or plan.settings.binding_bounds is None:
        return False
    if not is_call(term.event, np.greater_equal, np.less_equal):
        return False
    value, edge = term.event.children
    is_linear = not edge.variables and linear_pieces(value, value.variables) is not None
    return is_linear and _may_ignore_bounds(plan, value)


def _assume(plan: Plan, event: Expression) -> None:
    value, edge = event.children
    lower, upper = plan.assumed_within.get(value, EVERYWHERE)
    if is_call(event, np.greater_equal):
        plan.assumed_within[value] = np.maximum(lower, edge.range[1]), upper
    else:
        plan.assumed_within[value] = lower, np.minimum(upper, edge.range[0])


def _without_bounds(term: LogDensity) -> tuple[NormalRows | None, float]:
    """A bounded or flat prior as a Normal or as nothing, and the log of the factor left."""
    prior = concrete(term.distribution)
    base = uncut(prior)
    centre = getattr(base, "loc", 0.0)
    inside = np.clip(centre + np.zeros(term.shape), *prior.support())
    if isinstance(base, Flat | Uniform):
        return None, float(np.sum(prior.log_density(inside)))
    normal = Normal.unchecked(centre, base.scale)
    log_factor = np.sum(prior.log_density(inside) - normal.log_density(inside))
    return NormalRows.of(LogDensity(normal, term.value)), float(log_factor)


def _linear_unknowns(
    priors: dict[Variable, LogDensity], usable: set[Variable], rows: dict[Expression, NormalRows]
) -> set[Variable]:
    """As many of them as can be had such that every term that holds one is linear in all."""
    chosen = usable - variables_of(each.scale for each in rows.values())
    normal = [(term, each.difference) for term, each in rows.items()]

    def is_linear(unknowns: set[Variable]) -> bool:
        differences = (d for _, d in normal if not d.variables.isdisjoint(unknowns))
        return all(linear_pieces(difference, unknowns) is not None for difference in differences)

    if chosen and not is_linear(chosen):
        ranked = sorted(
            chosen, key=lambda v: (-np.prod(v.shape), bool(np.isfinite(v.range).any()), v.serial)
        )
        chosen = set()
        for variable in ranked:
            chosen |= {variable} if is_linear(chosen | {variable}) else set()
    # With a flat prior, a coefficient that can be zero would leave its unknown with no Normal.
    flat = {v for v in chosen if not isinstance(priors[v].distribution, _NORMAL)}
    for _, difference in normal if flat else ():
        for piece in slopes_of(linear_pieces(difference, chosen)):
            if piece.variable in flat and piece.factor.variables and may_vanish(piece.factor):
                chosen = chosen - {piece.variable}

    def ties_a_group(term: Expression) -> bool:
        """A group that is left out is best left independent, unless it is the smaller and short."""
        groups = [v for v in term.variables - chosen if v.shape]
        is_short = size_of(groups) <= min(_SHORT, size_of(term.variables & chosen) - 1)
        return bool(groups) and (not is_short or any(v.is_discrete for v in groups))

    while tied := [t for t, _ in normal if not t.variables.isdisjoint(chosen) and ties_a_group(t)]:
        chosen -= variables_of(tied)
    touched = variables_of(term for term, _ in normal if not term.variables.isdisjoint(chosen))
    discrete = {v for v in touched if v.is_discrete}
    # Switches that one term holds already, as in variable selection, share a table anyway.
    are_tied = len(discrete) <= _MOST_SWITCHES and any(discrete <= t.variables for t, _ in normal)
    return chosen if are_tied or len(discrete) <= MOST_TIED_DISCRETE else set()


def _is_one_update(variables: list[Variable], terms: list[Expression], is_bounded: bool) -> bool:
    """Whether the conjugate rule will do, which keeps bounds exactly and reads more simply."""
    densities = [each for _, each in map(unweighted, terms) if is_density_of(each, Normal)]
    if len(variables) > 1 or len(densities) < len(terms):
        return False
    (variable,), rows = variables, sum(int(np.prod(term.shape)) for term in terms)
    if len(variables_of(terms)) > 1 and (variable.shape or rows > (2000 if is_bounded else 2)):
        return False
    for density in densities:
        value, loc, _ = density.children
        slopes = slopes_of(linear_pieces(loc - value, {variable}))
        is_in_value = variable in value.variables and value is not variable
        if len(slopes) != 1 or slopes[0].is_matrix or is_in_value:
            return False
    return True
