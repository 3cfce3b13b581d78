"""Bayesian inference without sampling."""

from importlib import import_module
from typing import TYPE_CHECKING

from plainbayes.distributions import (
    AR1,
    LKJ,
    Bernoulli,
    Beta,
    BetaBinomial,
    BetaGeometric,
    Binomial,
    Categorical,
    Cauchy,
    Dirichlet,
    DiscreteUniform,
    Distribution,
    Exponential,
    Flat,
    Gamma,
    Geometric,
    HalfCauchy,
    HalfNormal,
    Hypergeometric,
    InverseGamma,
    Kde,
    Laplace,
    LogNormal,
    LogUniform,
    Lomax,
    MarkovChain,
    Mixture,
    Multinomial,
    MultivariateNormal,
    NegativeBinomial,
    Normal,
    OrderedLogit,
    Pareto,
    Pmf,
    Poisson,
    PowerLaw,
    RandomWalk,
    SpeciesCounts,
    StudentT,
    Uniform,
    Weibull,
    WithoutReplacement,
    ZeroInflated,
    bayes_table,
    from_scipy,
)
from plainbayes.distributions.choice import choose
from plainbayes.errors import (
    AccuracyError,
    ImpossibleDataError,
    ImproperError,
    LimitError,
    PlainBayesError,
)
from plainbayes.expressions import Expression, apply, where

if TYPE_CHECKING:
    from plainbayes.decisions import Between, best_and_loss, decide, expected_loss, prob_best
    from plainbayes.inference.checks.loo import compare_models
    from plainbayes.inference.evidence import Censored, LogLikelihood, Repeated
    from plainbayes.inference.explanation import bayes_factor
    from plainbayes.inference.posterior import Posterior
    from plainbayes.model import Model

# These load on first use, so that work with tables and distributions does not wait for the engine.
_LATER = {
    **dict.fromkeys(["Between", "decide"], "plainbayes.decisions"),
    **dict.fromkeys(["best_and_loss", "expected_loss", "prob_best"], "plainbayes.decisions"),
    **dict.fromkeys(["Censored", "LogLikelihood", "Repeated"], "plainbayes.inference.evidence"),
    "bayes_factor": "plainbayes.inference.explanation",
    "compare_models": "plainbayes.inference.checks.loo",
    "Posterior": "plainbayes.inference.posterior",
    "Model": "plainbayes.model",
}

__all__ = [
    "AR1",
    "LKJ",
    "AccuracyError",
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "BetaGeometric",
    "Between",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Censored",
    "Dirichlet",
    "DiscreteUniform",
    "Distribution",
    "Exponential",
    "Expression",
    "Flat",
    "Gamma",
    "Geometric",
    "HalfCauchy",
    "HalfNormal",
    "Hypergeometric",
    "ImpossibleDataError",
    "ImproperError",
    "InverseGamma",
    "Kde",
    "Laplace",
    "LimitError",
    "LogLikelihood",
    "LogNormal",
    "LogUniform",
    "Lomax",
    "MarkovChain",
    "Mixture",
    "Model",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "OrderedLogit",
    "Pareto",
    "PlainBayesError",
    "Pmf",
    "Poisson",
    "Posterior",
    "PowerLaw",
    "RandomWalk",
    "Repeated",
    "SpeciesCounts",
    "StudentT",
    "Uniform",
    "Weibull",
    "WithoutReplacement",
    "ZeroInflated",
    "apply",
    "bayes_factor",
    "bayes_table",
    "best_and_loss",
    "choose",
    "compare_models",
    "decide",
    "expected_loss",
    "from_scipy",
    "prob_best",
    "where",
]


def __getattr__(name: str) -> object:
    if name == "analyses":
        return import_module("plainbayes.analyses")
    if name not in _LATER:
        raise AttributeError(f"module 'plainbayes' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(_LATER[name]), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *_LATER, "analyses"})
