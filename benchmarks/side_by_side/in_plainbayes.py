"""The six models in plainbayes."""

from functools import partial

from scipy.special import expit

import plainbayes as pb

from . import data


def eight_schools(m):
    m.mu, m.tau = pb.Normal(0, 5), pb.HalfCauchy(5)
    m.theta = pb.Normal(m.mu, m.tau).each(8)
    m.y = pb.Normal(m.theta, data.ERRORS)
    return m.given(y=data.EFFECTS)


def beta_binomial(m):
    m.centre, m.strength = pb.Uniform(0, 1), pb.Pareto(1.5, 1)
    m.rate = pb.Beta(m.centre * m.strength, (1 - m.centre) * m.strength).each(71)
    m.k = pb.Binomial(data.FEW_TRIALS, m.rate)
    return m.given(k=data.FEW_SUCCESSES)


def logit_normal(m):
    m.mu, m.tau = pb.Normal(0, 2), pb.HalfNormal(1)
    m.effect = pb.Normal(m.mu, m.tau).each(1000)
    m.k = pb.Binomial(data.MANY_TRIALS, expit(m.effect))
    return m.given(k=data.MANY_SUCCESSES)


def censored_weibull(m):
    m.k, m.scale = pb.LogNormal(0, 1), pb.LogNormal(2, 1)
    m.t = pb.Weibull(m.k, m.scale)
    return m.given(t=pb.Censored(data.TIMES, right=data.IS_CENSORED))


def logistic(m):
    m.a, m.b = pb.Normal(0, 5), pb.Normal(0, 5)
    m.y = pb.Bernoulli(expit(m.a + m.b * data.X))
    return m.given(y=data.OUTCOMES)


def linear(m):
    m.a, m.b, m.sigma = pb.Normal(0, 5), pb.Normal(0, 5), pb.HalfNormal(5)
    m.y = pb.Normal(m.a + m.b * data.X, m.sigma)
    return m.given(y=data.Y)


def prepare(name, folder=None):
    """A function that declares and solves the model, and reads every mean and sd, or is refused.

    It prints the table too if it is asked to, and always for a model from the `folder`.
    """
    if folder:
        from posteriordb_models import MODELS

        solve = partial(MODELS[name], folder)
    else:

        def solve():
            return globals()[name](pb.Model())

    def answer(prints=bool(folder)):
        try:
            post = solve()
        except pb.AccuracyError:
            return None
        if prints:
            repr(post)
        return {name: (post[name].mean(), post[name].std(), post.error) for name in post.names}

    return answer
