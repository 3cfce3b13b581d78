"""A model with its priors raised to a power, which makes them weaker or stronger."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from plainbayes.distributions import (
    LKJ,
    Beta,
    Cauchy,
    Dirichlet,
    DiscreteUniform,
    Distribution,
    Exponential,
    Flat,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Laplace,
    LogNormal,
    MultivariateNormal,
    Normal,
    RandomWalk,
    StudentT,
    Uniform,
)
from plainbayes.distributions.derived.ordered import Ordered
from plainbayes.distributions.derived.truncated import Truncated
from plainbayes.distributions.families.markov_chain import MarkovChain
from plainbayes.distributions.symbolic import concrete, parents, symbolic
from plainbayes.expressions import Variable
from plainbayes.inference.checks.rows import informed
from plainbayes.inference.evidence import Evidence
from plainbayes.inference.graph import Graph
from plainbayes.inference.queries import Queries
from plainbayes.inference.terms import LogDensity
from plainbayes.numerics import Numbers

# The square root of a Cauchy density is only just improper, and this is all but the same.
_LEAST_DF = 1e-3


def _student(power: float, df: Numbers, loc: Numbers, scale: Numbers) -> Distribution:
    own = power * (df + 1) - 1
    own = np.where(own == 0, _LEAST_DF, own)[()]
    return StudentT.unchecked(own, loc, scale * np.sqrt(df / own))


# For a power `a` and a family's parameters, the same density to that power. These keep the exact
# steps that the prior allowed.
_POWERS: dict[type, Callable[..., Distribution]] = {
    Normal: lambda a, loc, scale: Normal.unchecked(loc, scale / a**0.5),
    HalfNormal: lambda a, scale: HalfNormal.unchecked(scale / a**0.5),
    LogNormal: lambda a, mu, s: LogNormal.unchecked(mu + s * s * (1 / a - 1), s / a**0.5),
    MultivariateNormal: lambda a, loc, cov: MultivariateNormal.unchecked(loc, cov / a),
    Laplace: lambda a, loc, scale: Laplace.unchecked(loc, scale / a),
    Exponential: lambda a, rate: Exponential.unchecked(a * rate),
    Gamma: lambda a, shape, rate: Gamma.unchecked(a * (shape - 1) + 1, a * rate),
    InverseGamma: lambda a, shape, scale: InverseGamma.unchecked(a * (shape + 1) - 1, a * scale),
    Beta: lambda a, *counts: Beta.unchecked(*[a * (count - 1) + 1 for count in counts]),
    Dirichlet: lambda a, counts: Dirichlet.unchecked(a * (counts - 1) + 1),
    StudentT: _student,
    Cauchy: lambda a, loc, scale: _student(a, 1.0, loc, scale),
    HalfCauchy: lambda a, scale: Truncated(_student(a, 1.0, 0.0, scale), 0, np.inf),
}


def scalable(post: Queries) -> list[Variable]:
    """The unknowns that bear on the evidence, and whose priors are not made from other unknowns.

    The distribution of a group's effects, or of a chain's states, is part of the model, and is not
    a prior to be scaled.
    """
    used = informed(post).difference(post.evidence.data)
    return [
        variable
        for variable, prior in post.graph.priors.items()
        if variable in used and not isinstance(prior, MarkovChain)
        if not parents(prior.start if isinstance(prior, RandomWalk) else prior)
    ]


def with_powers(post: Queries, power: float) -> tuple[Graph, Evidence]:
    """A power that is in no family is the prior itself, times one more factor."""
    graph, evidence = post.graph, post.evidence
    priors, factors = dict(graph.priors), []
    for variable in scalable(post):
        prior = priors[variable]
        if found := _raised(concrete(prior), power):
            priors[variable] = symbolic(found)
        elif isinstance(prior, RandomWalk):
            first = variable.at(np.arange(len(prior.weights)))
            factors.append((power - 1) * LogDensity(prior.start, first))
        else:
            factors.append((power - 1) * LogDensity(prior, variable))
    more = evidence._replace(log_likelihoods=(*evidence.log_likelihoods, *factors))
    return graph._replace(priors=priors), more


def _raised(prior: Distribution, power: float) -> Distribution | None:
    """The power, up to a constant, if it has a closed form."""
    if isinstance(prior, Flat | Uniform | DiscreteUniform):
        return prior
    if isinstance(prior, LKJ):
        eta = power * (prior.eta - 1) + 1
        return LKJ(prior.event_shape[0], eta) if eta > 0 else None
    if isinstance(prior, Truncated):
        base = _raised(prior.base, power)
        return base and base.truncate(prior.lower, prior.upper)
    if isinstance(prior, Ordered):
        base = _raised(prior.base, power)
        return base and Ordered(base, prior.member_labels or prior.event_shape[0])
    if isinstance(prior, RandomWalk):
        steps, start = prior.member_labels or prior.event_shape[0], _raised(prior.start, power)
        return start and RandomWalk(steps, prior.scale, start, len(prior.weights))
    found = _POWERS[type(prior)](power, *prior.parameters) if type(prior) in _POWERS else None
    return found if found and np.all(found.valid()) else None
