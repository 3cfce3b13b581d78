"""Naming the component of a mixed prior, so that each component is updated on its own."""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import Distribution, Kde, Mixture, Pmf, Truncated, Uniform
from plainbayes.distributions.parametric.family import Family, stacked
from plainbayes.distributions.symbolic import concrete, members_of, parents, uncut
from plainbayes.expressions import Expression, Operand, Variable, as_expression
from plainbayes.inference import narration
from plainbayes.inference.graph import variable_for
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import LogDensity


def family_of(prior: Distribution) -> Distribution:
    """The prior without any cut; for a mixture from one family, its components as a batch."""
    prior = uncut(prior)
    if not isinstance(prior, Mixture | Kde) or parents(prior):
        return prior
    parts = prior.components
    if isinstance(parts, Distribution):
        return parts
    if prior.shape or isinstance(parts[0], Uniform):
        return prior
    return stacked([concrete(part) for part in parts]) or prior


def unmix(plan: Plan, variable: Variable, own: LogDensity) -> bool:
    """For a mixture whose components are of one family."""
    prior = concrete(own.distribution)
    parts, (lower, upper) = family_of(prior), prior.support()
    log_weights = np.log(uncut(prior).weights)
    if np.any(lower > parts.support()[0]) or np.any(upper < parts.support()[1]):
        parts = Truncated(parts, lower, upper)
        log_weights = log_weights + parts.log_mass
    count = len(log_weights)
    chooser = Pmf.from_logs(np.arange(count), log_weights)
    component = variable_for(f"component of {variable}", chooser)
    plan.declare(component, chooser)

    def chosen(value: Operand, event_ndim: int) -> Expression:
        value = as_expression(value)
        return value.at(component) if value.ndim > event_ndim else value

    plan.replace([own], LogDensity(parts.map_parameters(chosen), variable))
    plan.say(narration.unmixed, variable, prior, members_of(parts, 0, (count,)), count)
    return True


def unmix_vector(plan: Plan, variable: Variable) -> bool:
    """The other rules for vectors know only families, such as Dirichlet, and not their mixtures."""
    own = plan.uses(variable)[0] if variable.ndim == 1 else None
    if own is None or not isinstance(own.distribution, Mixture) or not own.distribution.event_shape:
        return False
    return isinstance(family_of(own.distribution), Family) and unmix(plan, variable, own)
