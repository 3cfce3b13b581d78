"""The families of a regression: each one's link, likelihood, range and default priors."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, gammaln, logit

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
    likelihood
        A function of `eta`, of the family's `others`, and of any trials.
    others
        The family's own unknowns, each with its default prior for a typical change in `eta`.
        It is cut short where its far tail would make a predicted mean infinite.
    link
        From the outcome to `eta`.
    shift
        A function of the `others`: what `eta` lacks to be the link of the mean.
    has_units
        Whether each outcome has such a value, whose sd is then that typical change. Else it is 1.
    """

    scale: str
    likelihood: Callable[..., Traced]
    link: Callable[[Array], Array]
    range: Range | None = None
    others: Mapping[str, Callable[[float], pb.Distribution]] = {}
    has_units: bool = False
    shift: Callable[..., Any] = lambda *_: 0

    @property
    def inverse_link(self) -> Callable[[Any], Any]:
        return _INVERSES[self.link]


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
_INVERSES: dict[object, Callable[[Any], Any]] = {
    np.positive: lambda x: x,
    np.log: np.exp,
    logit: expit,
}
_SIGMA = {"sigma": pb.HalfNormal}
_SHAPE = {"shape": lambda _: pb.LogNormal(1, 2)}


def _exp(eta: Traced) -> Traced:
    return call(np.exp, eta)


FAMILIES = {
    "normal": Family(
        "the mean",
        lambda eta, sigma: call(pb.Normal, eta, sigma),
        np.positive,
        others=_SIGMA,
        has_units=True,
    ),
    "student": Family(
        "the mean",
        lambda eta, sigma, df: call(pb.StudentT, df, eta, sigma),
        np.positive,
        others=_SIGMA | {"df": lambda _: pb.Gamma(2, rate=0.1)},
        has_units=True,
    ),
    "lognormal": Family(
        "the log of the median",
        lambda eta, sigma: call(pb.LogNormal, eta, sigma),
        np.log,
        _POSITIVE,
        {"sigma": lambda unit: pb.HalfNormal(unit).truncate(0, 3 * unit)},
        has_units=True,
        shift=lambda sigma: sigma**2 / 2,
    ),
    "gamma": Family(
        "the log of the mean",
        lambda eta, shape: call(pb.Gamma, shape, mean=_exp(eta)),
        np.log,
        _POSITIVE,
        _SHAPE,
    ),
    "beta": Family(
        "the log odds of the mean",
        lambda eta, strength: call(pb.Beta, mean=call(expit, eta), strength=strength),
        logit,
        _SHARES,
        {"strength": lambda _: pb.LogNormal(2, 2)},
    ),
    "bernoulli": Family("the log odds", lambda eta: call(pb.Bernoulli, call(expit, eta)), logit),
    "binomial": Family(
        "the log odds",
        lambda eta, trials: call(pb.Binomial, trials, call(expit, eta)),
        logit,
        COUNTS,
    ),
    "poisson": Family(
        "the log of the mean", lambda eta: call(pb.Poisson, _exp(eta)), np.log, COUNTS
    ),
    "negbinomial": Family(
        "the log of the mean",
        lambda eta, shape: call(pb.NegativeBinomial, mean=_exp(eta), shape=shape),
        np.log,
        COUNTS,
        _SHAPE,
    ),
    "zeroinflated": Family(
        "the log of the mean, apart from the extra zeros",
        lambda eta, p_zero: call(pb.ZeroInflated, call(pb.Poisson, _exp(eta)), p_zero),
        np.log,
        COUNTS,
        {"p_zero": lambda _: pb.Uniform(0, 1)},
        shift=lambda p_zero: np.log1p(-p_zero),
    ),
    "ordinal": Family(
        "the log odds of a higher category",
        lambda eta, cuts: call(pb.OrderedLogit, eta, cuts),
        np.zeros_like,
    ),
    "weibull": Family(
        "the log of the time's scale",
        lambda eta, shape: call(pb.Weibull, shape, _exp(eta)),
        np.log,
        _POSITIVE,
        {"shape": lambda _: pb.LogNormal(0, 1).truncate(0.1, np.inf)},
        shift=lambda shape: gammaln(1 + 1 / shape),
    ),
}
