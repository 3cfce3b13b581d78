"""Shapes with one unknown."""

import numpy as np
from scipy import stats
from scipy.special import expit, log_expit

import plainbayes as pb

from .likelihoods import normal, poisson_log, student


def one_share(t):
    n = t.count(1, 100_000)
    k = t.rng.binomial(n, t.rng.beta(0.7, 0.7))
    t.observe(pb.Binomial(n, t.declare("p", t.share_prior())), k)
    t.log_likelihood = lambda p: [stats.binom.logpmf(k, n, p)]


def one_rate(t):
    unit = t.size(1e-4, 1e4)
    exposure = t.rng.uniform(0.2, 5, t.count(1, 50)) / unit
    k = t.rng.poisson(t.size(0.1, 3) * unit * exposure)
    t.observe(pb.Poisson(t.declare("rate", t.positive_prior(unit)) * exposure), k)
    t.log_likelihood = lambda rate: map(poisson_log, k, [np.log(rate * e) for e in exposure])


def censored_counts(t):
    k, most = t.rng.poisson(3, t.count(2, 20)), t.count(1, 4)
    seen = pb.Censored(np.minimum(k, most), right=k > most)
    t.observe(pb.Poisson(t.declare("rate", t.positive_prior(3))), seen)
    t.log_likelihood = lambda rate: [
        stats.poisson.logsf(most, rate) if y > most else stats.poisson.logpmf(y, rate) for y in k
    ]


def several_modes(t):
    df, y = t.pick(1, 2, 4), t.rng.normal(0, t.size(3, 40), t.count(2, 6))
    t.observe(pb.StudentT(df, t.declare("x", t.real_prior(20), breaks=y), 1), y)
    t.log_likelihood = lambda x: [student(each, df, x, 1) for each in y]


def periodic(t):
    times, noise = t.rng.uniform(0, t.size(3, 30), t.count(3, 8)), t.size(0.2, 0.8)
    y = t.rng.normal(np.sin(t.rng.uniform(0, 6) * times), noise)
    f = t.declare("f", (pb.Uniform(0, 6), stats.uniform(0, 6)), breaks=np.linspace(0, 6, 200))
    t.observe(pb.Normal(np.sin(f * times), noise), y)
    t.log_likelihood = lambda f: [normal(y[i], np.sin(f * times[i]), noise) for i in range(len(y))]


def narrow_peak(t):
    y, noise = t.rng.normal(0, 300), t.size(0.003, 1)
    x = t.declare("x", (pb.Cauchy(0, 50), stats.cauchy(0, 50)), centre=y, scale=noise)
    t.observe(pb.StudentT(8, x, noise), y)
    t.axes["x"] = t.axes["x"]._replace(breaks=tuple(np.linspace(-1000, 1000, 41)))
    t.log_likelihood = lambda x: [student(y, 8, x, noise)]


def no_moments(t):
    n, width = t.count(1, 20), t.size(0.5, 5)
    x = t.declare("x", (pb.Cauchy(0, width), stats.cauchy(0, width)))
    t.observe(pb.Binomial(n, expit(x)), 0)
    t.log_likelihood, t.has_moments = lambda x: [n * log_expit(-x)], False


def moving_edge(t):
    y = t.rng.uniform(0, 0.5, t.count(1, 30))
    t.observe(pb.Uniform(0, t.declare("top", t.positive_prior(), breaks=[y.max()])), y)
    t.log_likelihood = lambda top: [stats.uniform.logpdf(each, 0, top) for each in y]
