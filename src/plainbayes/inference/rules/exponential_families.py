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
    Categorical,
    Dirichlet,
    Distribution,
    Exponential,
    Flat,
    Gamma,
    Geometric,
    HalfNormal,
    InverseGamma,
    Laplace,
    LogNormal,
    LogUniform,
    NegativeBinomial,
    Normal,
    Pareto,
    Poisson,
    StudentT,
    Uniform,
    Weibull,
)
from plainbayes.distributions.families.beta_geometric import BetaGeometric
from plainbayes.distributions.families.gamma_power import GammaPower, as_gamma_power, gamma_power
from plainbayes.distributions.families.improper import (
    ImproperBeta,
    ImproperGamma,
    ImproperInverseGamma,
)
from plainbayes.distributions.families.lomax import Lomax
from plainbayes.distributions.families.negative_binomial import gamma_poisson
from plainbayes.expressions import Call, Expression, as_expression
from plainbayes.expressions.calls import is_constant
from plainbayes.expressions.powers import tidy
from plainbayes.numerics import Numbers

Statistic = Expression | Numbers


class Statistics(NamedTuple):
    """What a likelihood or a prior adds. In the Gamma kernel, b multiplies x^power."""

    a: Statistic
    b: Statistic
    # None if any power will do, as where b is 0.
    power: float | None = None


class Link(NamedTuple):
    """A parameter, as slope · x^exponent + offset."""

    slope: Expression
    offset: Expression
    exponent: float = 1.0


class Likelihood(NamedTuple):
    """The parameter that holds x, and the statistics of a value y, from (family, y, link)."""

    parameter: str
    seen: Callable[..., Statistics | None]
    # The same for a value that is only known to be over y.
    outlasted: Callable[..., Statistics | None] | None = None


class Kernel(NamedTuple):
    likelihoods: dict[type, Likelihood]
    # For each prior, its statistics. A uniform or flat prior has `flat`, and cuts the posterior.
    priors: dict[type, Callable[..., Statistics]]
    flat: Statistics
    # The next three take the statistics. The posterior exists where `positives` are positive.
    posterior: Callable[..., Distribution]
    positives: Callable[..., tuple[Statistic, ...]]
    # A point where the posterior is not small.
    centre: Callable[..., Expression]
    allows: Callable[[Link], bool]

    def start(self, prior: Distribution) -> Statistics | None:
        """The statistics of a prior, if it is of this kernel."""
        if isinstance(prior, Uniform | Flat):
            return self.flat
        return self.priors[type(prior)](prior) if type(prior) in self.priors else None


# The slope, offset and exponent in x, and in 1 − x.
_CHANCE_OR_COMPLEMENT = (((1, 1), (0, 0), 1), ((-1, -1), (1, 1), 1))


def _either_way(slope: Statistic, successes: Statistic, failures: Statistic) -> Statistics:
    """A success with chance 1 − x is a failure with chance x."""
    is_direct = as_expression(slope).range[0] > 0
    return Statistics(successes, failures) if is_direct else Statistics(failures, successes)


# x^(a−1) · (1−x)^(b−1)
BETA = Kernel(
    likelihoods={
        Bernoulli: Likelihood("p", lambda d, y, to: _either_way(to.slope, y, 1 - y)),
        Binomial: Likelihood("p", lambda d, y, to: _either_way(to.slope, y, d.n - y)),
        Geometric: Likelihood("p", lambda d, y, to: _either_way(to.slope, 1, y - 1)),
        NegativeBinomial: Likelihood("p", lambda d, y, to: _either_way(to.slope, d.n, y)),
    },
    priors=dict.fromkeys((Beta, ImproperBeta), lambda d: Statistics(d.alpha, d.beta)),
    flat=Statistics(1, 1),
    posterior=lambda a, b, _: Beta.unchecked(a, b),
    positives=lambda a, b, _: (a, b),
    centre=lambda a, b, _: a / (a + b),
    allows=lambda to: (to.slope.range, to.offset.range, to.exponent) in _CHANCE_OR_COMPLEMENT,
)


def _rate(link: Link, events: Statistic, exposure: Statistic) -> Statistics:
    """The likelihood θ^events · exp(−exposure · θ), where θ is the parameter."""
    return Statistics(link.exponent * events, link.slope * exposure, link.exponent)


def _scale(link: Link, events: int, size: Statistic, order: Statistic) -> Statistics | None:
    """The likelihood θ^−events · exp(−(size / θ)^order), if the order is one known number."""
    least, greatest = as_expression(order).range
    if least != greatest:
        return None
    b = (as_expression(size) / link.slope) ** least
    return Statistics(-link.exponent * events, b, tidy(-link.exponent * least))


def _squared(link: Link, gap: Expression) -> Statistics:
    """The likelihood of a Normal's sd."""
    return Statistics(-link.exponent, (gap / link.slope) ** 2 / 2, -2 * link.exponent)


def _weibull(d: Weibull, y: Expression, link: Link, is_seen: bool) -> Statistics | None:
    found = _scale(link, 1, y, d.alpha)
    return found and found._replace(a=is_seen * (found.power or 0.0))


def _over(y: Expression, least: float) -> Expression:
    return y if y.range[0] >= least else Call.of(np.maximum, y, least)


def _as_prior(shape: Statistic, rate: Statistic, power: float) -> Statistics:
    return Statistics(shape * power, rate, None if is_constant(as_expression(rate), 0) else power)


# x^(a−1) · exp(−b · x^power)
GAMMA = Kernel(
    likelihoods={
        Poisson: Likelihood("rate", lambda d, y, to: _rate(to, y, 1)),
        Exponential: Likelihood(
            "rate", lambda d, y, to: _rate(to, 1, y), lambda d, y, to: _rate(to, 0, _over(y, 0))
        ),
        Gamma: Likelihood("rate", lambda d, y, to: _rate(to, d.alpha, y)),
        InverseGamma: Likelihood("scale", lambda d, y, to: _rate(to, d.alpha, 1 / y)),
        Pareto: Likelihood(
            "alpha",
            lambda d, y, to: _rate(to, 1, np.log(_over(y / d.scale, 1))),
            lambda d, y, to: _rate(to, 0, np.log(_over(y / d.scale, 1))),
        ),
        Lomax: Likelihood(
            "alpha",
            lambda d, y, to: _rate(to, 1, np.log1p(y / d.scale)),
            lambda d, y, to: _rate(to, 0, np.log1p(_over(y, 0) / d.scale)),
        ),
        Weibull: Likelihood(
            "scale",
            lambda d, y, to: _weibull(d, y, to, is_seen=True),
            lambda d, y, to: _weibull(d, _over(y, 0), to, is_seen=False),
        ),
        Laplace: Likelihood("scale", lambda d, y, to: _scale(to, 1, abs(y - d.loc), 1)),
        Normal: Likelihood("scale", lambda d, y, to: _squared(to, y - d.loc)),
        HalfNormal: Likelihood("scale", lambda d, y, to: _squared(to, y)),
        LogNormal: Likelihood("sigma", lambda d, y, to: _squared(to, np.log(y) - d.mu)),
    },
    priors={
        **dict.fromkeys(
            (Gamma, InverseGamma, GammaPower, Exponential),
            lambda d: _as_prior(*as_gamma_power(d) or ()),
        ),
        ImproperGamma: lambda d: _as_prior(d.alpha, d.rate, 1),
        ImproperInverseGamma: lambda d: _as_prior(d.alpha, d.scale, -1),
        LogUniform: lambda d: Statistics(0, 0),
    },
    flat=Statistics(1, 0),
    posterior=lambda a, b, power: gamma_power(a / power, b, power),
    positives=lambda a, b, power: (a / power, b),
    centre=lambda a, b, power: (a / power / b) ** (1 / power),
    allows=lambda to: to.slope.range[0] >= 0 and is_constant(to.offset, 0),
)

# exp(−a · x²/2 + b · x)
NORMAL = Kernel(
    likelihoods={
        Normal: Likelihood(
            "loc",
            lambda d, y, to: Statistics(
                (to.slope / d.scale) ** 2, to.slope * (y - to.offset) / d.scale**2
            ),
        )
    },
    priors={
        Normal: lambda d: Statistics(1 / d.scale**2, d.loc / d.scale**2),
        HalfNormal: lambda d: Statistics(1 / d.scale**2, 0),
    },
    flat=Statistics(0, 0),
    posterior=lambda a, b, _: Normal.unchecked(b / a, 1 / np.sqrt(a)),
    positives=lambda a, b, _: (a,),
    centre=lambda a, b, _: b / a,
    allows=lambda to: to.exponent == 1,
)

KERNELS = (BETA, GAMMA, NORMAL)
# The Gamma kernel's likelihoods that have a rate.
RATES = Poisson, Exponential, Gamma

# The parameters that `compound` can average out.
COMPOUNDED: dict[type, tuple[str, ...]] = {
    Normal: ("loc", "scale"),
    Poisson: ("rate",),
    Exponential: ("rate",),
    Binomial: ("p",),
    Bernoulli: ("p",),
    Geometric: ("p",),
    Categorical: ("probs",),
}


def compound(
    prior: Distribution | None,
    family: Distribution,
    slope: Statistic,
    offset: Statistic,
    exponent: float = 1.0,
    parameter: str | None = None,
) -> Distribution | None:
    """The distribution of one draw from `family`, averaged over the prior of x, if it has a name.

    Its parameter is slope · x^exponent + offset. That of a Normal is its mean, unless it is named.
    """
    if isinstance(prior, Beta) and isinstance(family, Binomial | Bernoulli | Geometric):
        alpha, beta, _ = _either_way(slope, prior.alpha, prior.beta)
        if isinstance(family, Geometric):
            return BetaGeometric.unchecked(alpha, beta)
        if isinstance(family, Binomial):
            return BetaBinomial.unchecked(family.n, alpha, beta)
        chance = offset + slope * prior.alpha / (prior.alpha + prior.beta)
        if as_expression(chance).range[0] > 1 - 1e-6:  # a float would lose the chance of 0
            return BetaBinomial.unchecked(1, alpha, beta)
        return Bernoulli.unchecked(chance)
    if isinstance(prior, Dirichlet) and isinstance(family, Categorical) and not prior.shape:
        return Categorical.unchecked(prior.alphas / prior.alphas.sum())
    if isinstance(prior, Normal) and isinstance(family, Normal) and parameter != "scale":
        return Normal.unchecked(
            slope * prior.loc + offset, np.hypot(slope * prior.scale, family.scale)
        )
    if found := as_gamma_power(prior):
        shape, rate, power = found
        if isinstance(family, Poisson) and power == exponent:
            return gamma_poisson(shape, rate, slope)
        if isinstance(family, Exponential) and power == exponent:
            return Lomax.unchecked(shape, rate / slope)
        if isinstance(family, Normal) and parameter == "scale" and power == -2 * exponent:
            return StudentT.unchecked(2 * shape, family.loc, slope * np.sqrt(rate / shape))
    return None
