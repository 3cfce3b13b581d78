"""Conjugate pairs that do not fit the table of kernels, and how any update is recorded."""

from __future__ import annotations

import math

import numpy as np

from plainbayes.distributions import (
    Categorical,
    Cauchy,
    Dirichlet,
    DiscreteUniform,
    Distribution,
    Flat,
    Laplace,
    Multinomial,
    Pareto,
    PowerLaw,
    StudentT,
    Uniform,
)
from plainbayes.distributions.symbolic import (
    concrete,
    substituted,
    symbolic,
    uncut,
)
from plainbayes.errors import ImproperError
from plainbayes.expressions import Constant, Expression, Variable, as_expression
from plainbayes.expressions.calls import is_constant
from plainbayes.expressions.intervals import EVERYWHERE
from plainbayes.inference import narration
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import LogDensity, Sealed, UpdatedPrior, is_density_of, unweighted
from plainbayes.numerics.tolerances import TINY


def by_bayes_rule(
    variable: Variable,
    fit: Expression | float,
    prior: Distribution,
    posterior: Distribution,
    point: Expression,
) -> Expression:
    """p(data) = p(data | x) · p(x) / p(x | data), which holds at any one x (Chib's identity)."""
    logs = fit + LogDensity(prior, point) - LogDensity(posterior, point)
    return Sealed(logs, lambda: narration.marginal_likelihood(variable, logs.variables))


def finish(
    plan: Plan,
    variable: Variable,
    old: list[Expression],
    posterior: Distribution,
    *terms: Expression,
) -> None:
    own = UpdatedPrior(posterior, variable)
    plan.replace(old, own, *terms)
    plan.initial_distributions[variable] = own.distribution


def swap_location(
    plan: Plan, variable: Variable, own: LogDensity, likelihoods: list[Expression]
) -> bool:
    """With a flat prior and one reading from a symmetric family, the two can change places."""
    reading = likelihoods[0]
    is_flat = isinstance(own.distribution, Flat) and variable.range == EVERYWHERE
    if not (is_flat and len(likelihoods) == 1 and isinstance(reading, LogDensity)):
        return False
    family = reading.distribution
    if not isinstance(family, StudentT | Cauchy | Laplace):
        return False
    holders = [child for child in reading.children if variable in child.variables]
    is_only_centre = as_expression(family.loc) is variable and len(holders) == 1
    if not is_only_centre or reading.shape != variable.shape or reading.may_be_invalid:
        return False
    posterior = substituted(family, {variable: reading.value})
    finish(plan, variable, [own, reading], posterior)
    plan.say(narration.mirrored, variable, posterior)
    return True


def update_shares(
    plan: Plan, variable: Variable, own: LogDensity, likelihoods: list[Expression]
) -> bool:
    """A Dirichlet adds the counts of each kind."""
    prior = own.distribution
    assert isinstance(prior, Dirichlet)
    totals, kinds = np.zeros(variable.shape), variable.shape[-1]
    for term in likelihoods:
        counts, density = unweighted(term)
        if not isinstance(density, LogDensity) or not isinstance(counts, Constant):
            return False
        family = density.distribution
        if (
            not isinstance(family, Categorical | Multinomial)
            or as_expression(family.probs) is not variable
        ):
            return False
        if not isinstance(density.value, Constant) or np.isnan(density.value.value).any():
            return False
        seen = density.value.value
        if isinstance(family, Categorical) and variable.ndim == 1:
            weights = np.ravel(counts.value * np.ones(seen.shape))
            totals += np.bincount(np.ravel(seen).astype(int), weights, kinds)
        else:
            seen = seen[..., None] == np.arange(kinds) if isinstance(family, Categorical) else seen
            totals += (counts.value[..., None] * seen).reshape(-1, *variable.shape).sum(axis=0)
    posterior = Dirichlet.unchecked(prior.alphas + totals)
    alphas = as_expression(posterior.alphas)
    if alphas.variables and variable.ndim == 1:
        point = alphas / alphas.sum()
    else:
        sizes = alphas.value if isinstance(alphas, Constant) else totals + 1
        point = Constant(sizes / sizes.sum(-1, keepdims=True))
    fit = sum(term.substitute({variable: point}).sum() for term in likelihoods)
    marginal = by_bayes_rule(
        variable, fit / math.prod(variable.shape[:-1]), prior, posterior, point
    )
    finish(plan, variable, [own, *likelihoods], posterior, marginal)
    plan.say(narration.updated_dirichlet, variable, prior, totals, posterior)
    return True


def update_largest(
    plan: Plan, variable: Variable, own: LogDensity, likelihoods: list[Expression]
) -> bool:
    """Values drawn evenly from below an unknown x have likelihood x^−m, for x over the largest."""
    prior = concrete(own.distribution)
    family = uncut(prior)
    power, even = (PowerLaw, DiscreteUniform) if variable.is_discrete else (Pareto, Uniform)
    if variable.shape or prior.has_unknowns or not isinstance(family, power | even | Flat):
        return False
    seen, largest = 0.0, -np.inf
    for term in likelihoods:
        counts, density = unweighted(term)
        if not is_density_of(density, even) or len(term.variables) > 1:
            return False
        least, greatest = density.distribution.parameters
        if greatest is not variable or not is_constant(least, int(variable.is_discrete)):
            return False
        seen += float((counts + np.zeros(term.shape)).sum().range[0])
        largest = max(largest, density.value.range[1])
    # The power with which the prior falls.
    before = float(
        family.alpha + 1 if isinstance(family, Pareto) else getattr(family, "exponent", 0)
    )
    lower, upper = max(prior.support()[0], largest), prior.support()[1]
    if lower > upper - TINY * (not variable.is_discrete) or lower <= 0:
        return False
    if before + seen <= 1 and upper == np.inf:
        raise ImproperError(
            f"The posterior of {variable} cannot be normalised: it falls only as {variable}^−"
            f"{before + seen:g}, whose total is infinite. Cap the prior, make it fall faster, or "
            "add more data."
        )
    if variable.is_discrete:
        posterior: Distribution = PowerLaw(before + seen, lower, upper)
    elif before + seen > 1 and lower < upper:
        posterior = Pareto(before + seen - 1, lower).truncate(None, upper)
    else:
        return False
    point = as_expression(lower)
    fit = sum(term.substitute({variable: point}).sum() for term in likelihoods)
    marginal = by_bayes_rule(variable, fit, prior, symbolic(posterior), point)
    finish(plan, variable, [own, *likelihoods], posterior, marginal)
    plan.say(narration.updated_power_law, variable, before, seen, largest, posterior)
    return True
