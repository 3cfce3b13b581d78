"""The sums, multiples and maps of families that are families again.

Each rule returns None where it does not apply. Parameters may be arrays or unknowns.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.distributions.arguments import everywhere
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
from plainbayes.expressions import has_unknowns

Rules = dict[type, Callable[..., Any]]

# Members of a wider family, which is the one that the rules know.
_WIDER: Rules = {
    Bernoulli: lambda d: Binomial(1, d.p),
    Exponential: lambda d: Gamma(1, rate=d.rate),
}

SUMS: Rules = {
    Normal: lambda a, b: Normal(a.loc + b.loc, np.hypot(a.scale, b.scale)),
    Cauchy: lambda a, b: Cauchy(a.loc + b.loc, a.scale + b.scale),
    Poisson: lambda a, b: Poisson(a.rate + b.rate),
    Gamma: lambda a, b: Gamma(a.alpha + b.alpha, rate=a.rate) if is_same(a.rate, b.rate) else None,
    Binomial: lambda a, b: Binomial(a.n + b.n, a.p) if is_same(a.p, b.p) else None,
    NegativeBinomial: lambda a, b: a.with_successes(a.n + b.n) if _share_p(a, b) else None,
    MultivariateNormal: lambda a, b: MultivariateNormal(a.loc + b.loc, a.cov + b.cov),
}

PRODUCTS: Rules = {LogNormal: lambda a, b: LogNormal(a.mu + b.mu, np.hypot(a.sigma, b.sigma))}

REPEATED_SUMS: Rules = {
    Normal: lambda d, n: Normal(n * d.loc, n**0.5 * d.scale),
    Cauchy: lambda d, n: Cauchy(n * d.loc, n * d.scale),
    Poisson: lambda d, n: Poisson(n * d.rate),
    Gamma: lambda d, n: Gamma(n * d.alpha, rate=d.rate),
    Binomial: lambda d, n: Binomial(n * d.n, d.p),
    NegativeBinomial: lambda d, n: d.with_successes(n * d.n),
    Geometric: lambda d, n: n + NegativeBinomial(n, d.p),
}

# shift + factor · d, for a factor of either sign.
AFFINE: Rules = {
    Normal: lambda d, s, f: Normal(s + f * d.loc, abs(f) * d.scale),
    Cauchy: lambda d, s, f: Cauchy(s + f * d.loc, abs(f) * d.scale),
    Laplace: lambda d, s, f: Laplace(s + f * d.loc, abs(f) * d.scale),
    StudentT: lambda d, s, f: StudentT(d.df, s + f * d.loc, abs(f) * d.scale),
    Uniform: lambda d, s, f: _ends(Uniform, d, s, f),
    DiscreteUniform: lambda d, s, f: (
        _ends(DiscreteUniform, d, s, f) if is_same(abs(f), 1) and is_same(s % 1, 0) else None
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

MAPS: dict[Any, Rules] = {
    np.exp: {Normal: lambda d: LogNormal(d.loc, d.scale)},
    np.log: {LogNormal: lambda d: Normal(d.mu, d.sigma)},
}


def by_rule(rules: Rules, d: Any, *arguments: Any) -> Any:
    """What the rule for the family of `d` gives, or None."""
    d = d if type(d) in rules else _widened(d)
    rule = rules.get(_family(d))
    return rule and rule(d, *arguments)


def by_pair_rule(rules: Rules, a: Any, b: Any) -> Any:
    """The same, for a rule on two members of one family."""
    a, b = _widened(a), _widened(b)
    family = _family(a)
    is_pair = family is _family(b) and family in rules and a.event_shape == b.event_shape
    return rules[family](a, b) if is_pair else None


def _family(d: Any) -> type:
    return NegativeBinomial if type(d) is ByMean else type(d)


def _share_p(a: NegativeBinomial, b: NegativeBinomial) -> bool:
    """Judged by the odds, since two chances can both round to 1."""
    if has_unknowns([a.p, b.p]) or type(a) is type(b) is NegativeBinomial:
        return is_same(a.p, b.p)
    first, second = (d.mu / d.n if isinstance(d, ByMean) else (1 - d.p) / d.p for d in (a, b))
    return everywhere(abs(first - second) <= 1e-15 * first)


def _is_lost_beside_one(p: Any) -> bool:
    return not has_unknowns(p) and not everywhere(abs(1 - (1 - p) - p) <= 1e-12 * p)


def _widened(d: Any) -> Any:
    return _WIDER[type(d)](d) if type(d) in _WIDER else d


def _ends(family: Any, d: Any, shift: Any, factor: Any) -> Any:
    ends = shift + factor * d.lower, shift + factor * d.upper
    if is_positive(factor):
        return family(*ends)
    return family(*ends[::-1]) if is_positive(-factor) else None
