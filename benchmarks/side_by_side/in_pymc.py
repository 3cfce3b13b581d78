"""The six models in PyMC, run by its own NUTS."""

import pymc as pm

from . import data
from .chains import CHAINS, DRAWS, TUNING, answering

SETTINGS = {"draws": DRAWS, "tune": TUNING, "chains": CHAINS, "cores": 1}


def _non_centred(name, mu, tau, size):
    return pm.Deterministic(name, mu + tau * pm.Normal("z", shape=size))


def eight_schools():
    theta = _non_centred("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), 8)
    pm.Normal("y", theta, data.ERRORS, observed=data.EFFECTS)


def _beta_parameters():
    centre, strength = pm.Uniform("centre"), pm.Pareto("strength", 1.5, 1)
    return {"alpha": centre * strength, "beta": (1 - centre) * strength}


def beta_binomial():
    rate = pm.Beta("rate", **_beta_parameters(), shape=71)
    pm.Binomial("k", data.FEW_TRIALS, rate, observed=data.FEW_SUCCESSES)


def beta_binomial_by_hand():
    pm.BetaBinomial("k", n=data.FEW_TRIALS, **_beta_parameters(), observed=data.FEW_SUCCESSES)


def logit_normal():
    effect = _non_centred("effect", pm.Normal("mu", 0, 2), pm.HalfNormal("tau", 1), 1000)
    pm.Binomial("k", data.MANY_TRIALS, logit_p=effect, observed=data.MANY_SUCCESSES)


def censored_weibull():
    k, scale = pm.LogNormal("k", 0, 1), pm.LogNormal("scale", 2, 1)
    pm.Weibull("t", k, scale, observed=data.TIMES[~data.IS_CENSORED])
    pm.Potential("survivors", -data.IS_CENSORED.sum() * (data.STUDY_END / scale) ** k)


def logistic():
    a, b = pm.Normal("a", 0, 5), pm.Normal("b", 0, 5)
    pm.Bernoulli("y", logit_p=a + b * data.X, observed=data.OUTCOMES)


def linear():
    a, b = pm.Normal("a", 0, 5), pm.Normal("b", 0, 5)
    pm.Normal("y", a + b * data.X, pm.HalfNormal("sigma", 5), observed=data.Y)


def declare(name):
    """The model, and the names of the unknowns that are wanted."""
    with pm.Model() as model:
        globals()[name]()
    return model, [each.name for each in model.unobserved_RVs if each.name != "z"]


def prepare(name):
    model, names = declare(name)
    quiet = {"progressbar": False, "compute_convergence_checks": False}

    def draws(seed):
        trace = pm.sample(model=model, nuts_sampler="pymc", random_seed=seed, **SETTINGS, **quiet)
        return {name: trace.posterior[name] for name in names}

    return answering(draws)
