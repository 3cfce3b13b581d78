"""The sums, multiples and maps of families that are families again.

Each rule returns None where it does not apply. Parameters may be arrays or unknowns.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.known import is_positive, is_same
from plainbayes.distributions.families.bernoulli import Bernoulli
from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.families.binomial import Binomial
from plainbayes.distributions.families.cauchy import Cauchy
from plainbayes.distributions.families.discrete_uniform import DiscreteUniform
from plainbayes.distributions.families.exponential import Exponential
from plainbayes.distributions.families.gamma import Gamma
from plainbayes.distributions.families.geometric import Geometric
from plainbayes.distributions.families.half_cauchy import HalfCauchy
from plainbayes.distributions.families.half_normal import HalfNormal
from plainbayes.distributions.families.inverse_gamma import InverseGamma
from plainbayes.distributions.families.laplace import Laplace
from plainbayes.distributions.families.log_normal import LogNormal
from plainbayes.distributions.families.multivariate_normal import MultivariateNormal
from plainbayes.distributions.families.negative_binomial import ByMean, NegativeBinomial
from plainbayes.distributions.families.normal import Normal
from plainbayes.distributions.families.pareto import Pareto
from plainbayes.distributions.families.poisson import Poisson
from plainbayes.distributions.families.student_t import StudentT
from plainbayes.distributions.families.uniform import Uniform
from plainbayes.distributions.families.weibull import Weibull
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.family import Family
from plainbayes.expressions import has_unknowns
from plainbayes.numerics import Numbers

Rules = dict[type, Callable[..., Distribution | None]]

# The families that are closed under sums. For each parameter: the power in which it adds, or that
# all the terms must share it.
_ADDS, _IN_SQUARES, _SHARED = 1, 2, 0
_SUMS: dict[type, tuple[int, ...]] = {
    Normal: (_ADDS, _IN_SQUARES),
    Cauchy: (_ADDS, _ADDS),
    Poisson: (_ADDS,),
    Gamma: (_ADDS, _SHARED),
    Binomial: (_ADDS, _SHARED),
    NegativeBinomial: (_ADDS, _SHARED),
    MultivariateNormal: (_ADDS, _ADDS),
}

# shift + factor · d, for a factor of either sign.
AFFINE: Rules = {
    Normal: lambda d, s, f: Normal(s + f * d.loc, abs(f) * d.scale),
    Cauchy: lambda d, s, f: Cauchy(s + f * d.loc, abs(f) * d.scale),
    Laplace: lambda d, s, f: Laplace(s + f * d.loc, abs(f) * d.scale),
    StudentT: lambda d, s, f: StudentT(d.df, s + f * d.loc, abs(f) * d.scale),
    Uniform: lambda d, s, f: _ends(d, s, f),
    DiscreteUniform: lambda d, s, f: (
        _ends(d, s, f) if is_same(abs(f), 1) and is_same(s % 1, 0) else None
    ),
}

# factor · d, for a positive factor.
MULTIPLES: Rules = {
    Gamma: lambda d, f: Gamma(d.alpha, rate=d.rate / f),
    Exponential: lambda d, f: Exponential(rate=d.rate / f),
    LogNormal: lambda d, f: LogNormal(d.mu + np.log(f), d.sigma),
    HalfNormal: lambda d, f: HalfNormal(f * d.scale),
    HalfCauchy: lambda d, f: HalfCauchy(f * d.scale),
    InverseGamma: lambda d, f: InverseGamma(d.alpha, f * d.scale),
    Weibull: lambda d, f: Weibull(d.alpha, f * d.scale),
    Pareto: lambda d, f: Pareto(d.alpha, f * d.scale),
}

RECIPROCALS: Rules = {
    Gamma: lambda d: InverseGamma(d.alpha, d.rate),
    InverseGamma: lambda d: Gamma(d.alpha, rate=d.scale),
    LogNormal: lambda d: LogNormal(-d.mu, d.sigma),
}

COMPLEMENTS: Rules = {
    Beta: lambda d: Beta(d.beta, d.alpha),
    Bernoulli: lambda d: None if _is_lost_beside_one(d.p) else Bernoulli(1 - d.p),
}

MINIMA: Rules = {
    Exponential: lambda d, n: Exponential(rate=n * d.rate),
    Pareto: lambda d, n: Pareto(n * d.alpha, d.scale),
    Weibull: lambda d, n: Weibull(d.alpha, d.scale * n ** (-1 / d.alpha)),
}

MAPS: dict[np.ufunc, Rules] = {
    np.exp: {Normal: lambda d: LogNormal(d.loc, d.scale)},
    np.log: {LogNormal: lambda d: Normal(d.mu, d.sigma)},
}


def by_rule(rules: Rules, d: Distribution, *arguments: Numbers) -> Distribution | None:
    """What the rule for the family of `d` gives, or None."""
    d = d if type(d) in rules else _widened(d)
    return rules[type(d)](d, *arguments) if type(d) in rules else None


def sum_of_pair(a: Distribution, b: Distribution) -> Family | None:
    """The family of `a + b`, for independent draws."""
    a, b = _widened(a), _widened(b)
    if isinstance(a, NegativeBinomial) and isinstance(b, NegativeBinomial):
        return a.with_successes(a.n + b.n) if _share_p(a, b) else None
    if not (isinstance(a, Family) and type(a) is type(b) and type(a) in _SUMS):
        return None
    pairs = list(zip(_SUMS[type(a)], a.parameters, b.parameters, strict=True))
    if a.event_shape != b.event_shape or any(
        p == _SHARED and not is_same(x, y) for p, x, y in pairs
    ):
        return None
    return a.with_parameters(
        *[x if p == _SHARED else x + y if p == _ADDS else np.hypot(x, y) for p, x, y in pairs]
    )


def sum_of_repeats(d: Distribution, n: int) -> Distribution | None:
    """The family of the sum of `n` independent draws."""
    d = _widened(d)
    if isinstance(d, Geometric):
        return n + NegativeBinomial(n, d.p)
    if isinstance(d, NegativeBinomial):
        return d.with_successes(n * d.n)
    if not (isinstance(d, Family) and type(d) in _SUMS):
        return None
    pairs = zip(_SUMS[type(d)], d.parameters, strict=True)
    return d.with_parameters(*[x if p == _SHARED else n ** (1 / p) * x for p, x in pairs])


def sum_of_members(d: Distribution, size: int) -> Family | None:
    """The family of the total of `size` independent members, whose parameters broadcast to that.

    Nothing is validated, so the parameters stay expressions if they were.
    """
    d = _widened(d)
    if not (isinstance(d, Family) and type(d) in _SUMS) or d.event_shape:
        return None
    pairs, ones = list(zip(_SUMS[type(d)], d.parameters, strict=True)), np.ones(size)
    if any(p == _SHARED and x.shape for p, x in pairs):
        return None
    return d.unchecked(
        *[
            x if p == _SHARED else (ones * x).sum() if p == _ADDS else np.sqrt((ones * x**2).sum())
            for p, x in pairs
        ]
    )


def product_of_pair(a: Distribution, b: Distribution) -> Family | None:
    """The family of `a · b`, for independent draws."""
    if isinstance(a, LogNormal) and isinstance(b, LogNormal):
        return LogNormal(a.mu + b.mu, np.hypot(a.sigma, b.sigma))
    return None


def _share_p(a: NegativeBinomial, b: NegativeBinomial) -> bool:
    """Judged by the odds, since two chances can both round to 1."""
    if has_unknowns([a.p, b.p]) or type(a) is type(b) is NegativeBinomial:
        return is_same(a.p, b.p)
    first, second = (d.mu / d.n if isinstance(d, ByMean) else (1 - d.p) / d.p for d in (a, b))
    return everywhere(abs(first - second) <= 1e-15 * first)


def _is_lost_beside_one(p: Parameter) -> bool:
    return not has_unknowns(p) and not everywhere(abs(1 - (1 - p) - p) <= 1e-12 * p)


def _widened(d: Distribution) -> Distribution:
    """The same as a member of a wider family, which is the one that the rules know."""
    if type(d) is Bernoulli:
        return Binomial(1, d.p)
    return Gamma(1, rate=d.rate) if type(d) is Exponential else d


def _ends(d: Uniform | DiscreteUniform, shift: Parameter, factor: Parameter) -> Family | None:
    ends = shift + factor * d.lower, shift + factor * d.upper
    if is_positive(factor):
        return d.with_parameters(*ends)
    return d.with_parameters(*ends[::-1]) if is_positive(-factor) else None
