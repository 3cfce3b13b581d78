"""The families of a regression: each one's link, likelihood, range and default priors."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, gamma, logit

from plainbayes import distributions as pb
from plainbayes.analyses.regression.traced import Traced, call
from plainbayes.numerics import Array


class Range(NamedTuple):
    """The values that an outcome can take, and what to do about others."""

    holds: Callable[[Array], Array]
    meaning: str
    advice: str = ""


class Family(NamedTuple):
    """How an outcome depends on the linear predictor `eta`.

    Attributes
    ----------
    scale
        What `eta` is, in words.
    likelihood, mean
        Functions of `eta` and of the family's `others`. The first takes any trials last.
    others
        The family's own unknowns, each with its default prior for a typical change in `eta`.
    link
        From the outcome to `eta`.
    has_units
        Whether each outcome has such a value, whose sd is then that typical change. Else it is 1.
    """

    scale: str
    likelihood: Callable[..., Traced]
    mean: Callable[..., Any]
    link: Callable[[Array], Array]
    range: Range | None = None
    others: Mapping[str, Callable[[float], pb.Distribution]] = {}
    has_units: bool = False


COUNTS = Range(lambda y: (y >= 0) & (y == np.floor(y)), "a whole number, 0 or more")
_POSITIVE = Range(
    lambda y: y > 0,
    "above 0",
    "If a 0 stands for less than the smallest step that is recorded, enter half that step.",
)
_SHARES = Range(
    lambda y: (y > 0) & (y < 1),
    "above 0 and below 1",
    "Give shares and not percentages. For counts out of a total, use the binomial family.",
)
_SIGMA = {"sigma": pb.HalfNormal}
_SHAPE = {"shape": lambda _: pb.LogNormal(1, 2)}


def _exp(eta: Traced) -> Traced:
    return call(np.exp, eta)


FAMILIES = {
    "normal": Family(
        "the mean",
        lambda eta, sigma: call(pb.Normal, eta, sigma),
        lambda eta, sigma: eta,
        np.positive,
        others=_SIGMA,
        has_units=True,
    ),
    "student": Family(
        "the mean",
        lambda eta, sigma, df: call(pb.StudentT, df, eta, sigma),
        lambda eta, sigma, df: eta,
        np.positive,
        others=_SIGMA | {"df": lambda _: pb.Gamma(2, rate=0.1)},
        has_units=True,
    ),
    "lognormal": Family(
        "the log of the median",
        lambda eta, sigma: call(pb.LogNormal, eta, sigma),
        lambda eta, sigma: np.exp(eta + sigma**2 / 2),
        np.log,
        _POSITIVE,
        _SIGMA,
        has_units=True,
    ),
    "gamma": Family(
        "the log of the mean",
        lambda eta, shape: call(pb.Gamma, shape, mean=_exp(eta)),
        lambda eta, shape: np.exp(eta),
        np.log,
        _POSITIVE,
        _SHAPE,
    ),
    "beta": Family(
        "the log odds of the mean",
        lambda eta, strength: call(pb.Beta, mean=call(expit, eta), strength=strength),
        lambda eta, strength: expit(eta),
        logit,
        _SHARES,
        {"strength": lambda _: pb.LogNormal(2, 2)},
    ),
    "bernoulli": Family(
        "the log odds", lambda eta: call(pb.Bernoulli, call(expit, eta)), expit, logit
    ),
    "binomial": Family(
        "the log odds",
        lambda eta, trials: call(pb.Binomial, trials, call(expit, eta)),
        expit,
        logit,
        COUNTS,
    ),
    "poisson": Family(
        "the log of the mean", lambda eta: call(pb.Poisson, _exp(eta)), np.exp, np.log, COUNTS
    ),
    "negbinomial": Family(
        "the log of the mean",
        lambda eta, shape: call(pb.NegativeBinomial, mean=_exp(eta), shape=shape),
        lambda eta, shape: np.exp(eta),
        np.log,
        COUNTS,
        _SHAPE,
    ),
    "zeroinflated": Family(
        "the log of the mean, apart from the extra zeros",
        lambda eta, p_zero: call(pb.ZeroInflated, call(pb.Poisson, _exp(eta)), p_zero),
        lambda eta, p_zero: (1 - p_zero) * np.exp(eta),
        np.log,
        COUNTS,
        {"p_zero": lambda _: pb.Uniform(0, 1)},
    ),
    "ordinal": Family(
        "the log odds of a higher category",
        lambda eta, cuts: call(pb.OrderedLogit, eta, cuts),
        lambda eta, cut: expit(eta - cut),  # of one step up
        np.zeros_like,
    ),
    "weibull": Family(
        "the log of the time's scale",
        lambda eta, shape: call(pb.Weibull, shape, _exp(eta)),
        lambda eta, shape: np.exp(eta) * gamma(1 + 1 / shape),
        np.log,
        _POSITIVE,
        {"shape": lambda _: pb.LogNormal(0, 1)},
    ),
}
