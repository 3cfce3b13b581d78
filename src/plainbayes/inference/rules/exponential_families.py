"""The table of conjugate pairs in exponential families.

As a function of its unknown x, each likelihood here is a kernel with two sufficient statistics
(a, b), which add up over the rows. A prior of the same kernel adds its own two, and the sum is the
posterior.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plainbayes.distributions import (
    Bernoulli,
    Beta,
    BetaBinomial,
    Binomial,
    Distribution,
    Exponential,
    Gamma,
    Geometric,
    HalfNormal,
    NegativeBinomial,
    Normal,
    Poisson,
)
from plainbayes.distributions.families.improper import ImproperBeta, ImproperGamma
from plainbayes.distributions.families.log_uniform import LogUniform
from plainbayes.distributions.families.negative_binomial import gamma_poisson
from plainbayes.expressions import Expression, as_expression
from plainbayes.expressions.calls import is_constant
from plainbayes.numerics import Numbers

Statistic = Expression | Numbers
Statistics = tuple[Statistic, Statistic]


class Kernel(NamedTuple):
    # For each likelihood: the parameter that is slope·x + offset,
    # and (family, y, slope, offset) → (a, b).
    likelihoods: dict[type, tuple[str, Callable[..., Statistics]]]
    # For each prior, its (a, b). A uniform or flat prior has `flat`, and cuts the posterior.
    priors: dict[type, Callable[..., Statistics]]
    flat: tuple[float, float]
    posterior: Callable[[Expression, Expression], Distribution]
    # A point where the posterior is not small.
    centre: Callable[[Expression, Expression], Expression]
    allows: Callable[[Expression, Expression], bool]


# The ranges of the slope and the offset in x, and in 1 − x.
_CHANCE_OR_COMPLEMENT = (((1, 1), (0, 0)), ((-1, -1), (1, 1)))


def _either_way(slope: Statistic, successes: Statistic, failures: Statistic) -> Statistics:
    """A success with chance 1 − x is a failure with chance x."""
    return (successes, failures) if as_expression(slope).range[0] > 0 else (failures, successes)


BETA = Kernel(
    likelihoods={
        Bernoulli: ("p", lambda d, y, slope, _: _either_way(slope, y, 1 - y)),
        Binomial: ("p", lambda d, y, slope, _: _either_way(slope, y, d.n - y)),
        Geometric: ("p", lambda d, y, slope, _: _either_way(slope, 1, y - 1)),
        NegativeBinomial: ("p", lambda d, y, slope, _: _either_way(slope, d.n, y)),
    },
    priors=dict.fromkeys((Beta, ImproperBeta), lambda d: (d.alpha, d.beta)),
    flat=(1, 1),
    posterior=Beta.unchecked,
    centre=lambda a, b: a / (a + b),
    allows=lambda slope, offset: (slope.range, offset.range) in _CHANCE_OR_COMPLEMENT,
)

GAMMA = Kernel(
    likelihoods={
        Poisson: ("rate", lambda d, y, slope, _: (y, slope)),
        Exponential: ("rate", lambda d, y, slope, _: (1, slope * y)),
        Gamma: ("rate", lambda d, y, slope, _: (d.alpha, slope * y)),
    },
    priors={
        **dict.fromkeys((Gamma, ImproperGamma), lambda d: (d.alpha, d.rate)),
        Exponential: lambda d: (1, d.rate),
        LogUniform: lambda d: (0, 0),
    },
    flat=(1, 0),
    posterior=Gamma.unchecked,
    centre=lambda a, b: a / b,
    allows=lambda slope, offset: slope.range[0] >= 0 and is_constant(offset, 0),
)

NORMAL = Kernel(
    likelihoods={
        Normal: (
            "loc",
            lambda d, y, slope, offset: ((slope / d.scale) ** 2, slope * (y - offset) / d.scale**2),
        )
    },
    priors={
        Normal: lambda d: (1 / d.scale**2, d.loc / d.scale**2),
        HalfNormal: lambda d: (1 / d.scale**2, 0),
    },
    flat=(0, 0),
    posterior=lambda a, b: Normal.unchecked(b / a, 1 / np.sqrt(a)),
    centre=lambda a, b: b / a,
    allows=lambda slope, offset: True,
)

KERNELS = (BETA, GAMMA, NORMAL)


def compound(
    prior: Distribution | None, family: Distribution, slope: Statistic, offset: Statistic
) -> Distribution | None:
    """The distribution of one draw from `family`, averaged over the prior, if it has a name."""
    if isinstance(prior, Beta) and isinstance(family, Binomial):
        return BetaBinomial.unchecked(family.n, *_either_way(slope, prior.alpha, prior.beta))
    if isinstance(prior, Beta) and isinstance(family, Bernoulli):
        chance = offset + slope * prior.alpha / (prior.alpha + prior.beta)
        if as_expression(chance).range[0] > 1 - 1e-6:  # a float would lose the chance of 0
            return BetaBinomial.unchecked(1, *_either_way(slope, prior.alpha, prior.beta))
        return Bernoulli.unchecked(chance)
    if isinstance(prior, Gamma | Exponential) and isinstance(family, Poisson):
        shape, rate = GAMMA.priors[type(prior)](prior)
        return gamma_poisson(shape, rate, slope)
    if isinstance(prior, Normal) and isinstance(family, Normal):
        return Normal.unchecked(
            slope * prior.loc + offset, np.hypot(slope * prior.scale, family.scale)
        )
    return None
