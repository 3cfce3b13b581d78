"""Shapes with two unknowns: edges, kinks, constraints, ridges and mixtures."""

import numpy as np
from brute_force import Axis
from scipy import stats
from scipy.special import log_ndtr

import plainbayes as pb

from .likelihoods import normal, poisson_log, student


def both_edges(t):
    y = t.rng.uniform(-1, 1, t.count(2, 20))
    a = t.declare("a", t.smooth_prior(), breaks=[y.min()])
    t.observe(pb.Uniform(a, t.declare("b", t.smooth_prior(), lower=y.max())), y)
    t.log_likelihood = lambda a, b: [np.where(a < y.min(), -len(y) * np.log(b - a), -np.inf)]


def kinks(t):
    y = t.rng.laplace(t.rng.normal(), 1, t.count(2, 12))
    x = t.declare("x", t.real_prior(), breaks=y)
    t.observe(pb.Laplace(x, t.declare("s", t.positive_prior()) if t.pick(0, 1) else 1), y)
    t.log_likelihood = lambda x, s=1: [-abs(each - x) / s - np.log(2 * s) for each in y]


def location_and_scale(t):
    unit, df = t.size(1e-3, 1e3), t.pick(3, 8, None, None)
    y = unit * t.rng.normal(t.rng.normal(), 1, t.count(2, 40))
    mu = t.declare("mu", t.real_prior(unit), centre=y.mean(), scale=unit)
    s = t.declare("s", t.positive_prior(unit))
    t.observe(pb.StudentT(df, mu, s) if df else pb.Normal(mu, s), y)
    t.log_likelihood = lambda mu, s: (student(x, df, mu, s) if df else normal(x, mu, s) for x in y)


def lifetimes(t):
    ours, theirs = t.pick(
        (pb.Weibull, stats.weibull_min), (lambda k, s: pb.LogNormal(np.log(s), k), stats.lognorm)
    )
    y, stop = 100 * t.rng.weibull(1.5, t.count(4, 15)), t.size(60, 200)
    exact, late = y[(y > 30) & (y <= stop)], np.sum(y > stop)
    lower = np.where(y > stop, stop, np.where(y > 30, y, 0))
    upper = np.where(y > stop, np.inf, np.maximum(y, 30))
    life = ours(t.declare("k", t.positive_prior()), t.declare("s", t.positive_prior(100)))
    t.observe(life, pb.Censored.between(lower, upper))
    t.log_likelihood = lambda k, s: [
        *(theirs.logpdf(each, k, 0, s) for each in exact),
        *[theirs.logsf(stop, k, 0, s)] * late,
        *[theirs.logcdf(30, k, 0, s)] * np.sum(y <= 30),
    ]


def ordered_pair(t):
    (t.m.b, prior), y, df = t.smooth_prior(), t.rng.normal(0, 1.5, 2), t.pick(5, None)
    a = t.declare("a", t.smooth_prior())
    t.m.gap, t.axes["gap"], t.expressions = t.m.b - a, Axis(0), {"gap"}
    t.observe(pb.StudentT(df, [a, t.m.b], 1) if df else pb.Normal([a, t.m.b], 1), y, a < t.m.b)
    noise = (stats.t(df) if df else stats.norm).logpdf
    t.log_likelihood = lambda a, gap: [
        prior.logpdf(a + gap),
        noise(y[0] - a),
        noise(y[1] - a - gap),
    ]
    t.derived = lambda a, gap: {"b": ([a + gap], 0)}


def curved_ridge(t):
    a, b = (t.declare(name, (pb.Normal(0.4, 1), stats.norm(0.4))) for name in "ab")
    y, noise, curve = t.rng.normal(1), t.size(0.2, 1), t.pick(np.multiply, lambda a, b: a * a + b)
    t.observe(pb.Normal(curve(a, b), noise), y)
    t.log_likelihood = lambda a, b: [normal(y, curve(a, b), noise)]


def two_clusters(t):
    y = t.rng.normal(t.rng.choice([0, t.size(1, 5)], t.count(3, 20)))
    w, mu = t.declare("w", t.share_prior()), t.declare("mu", t.real_prior(2))
    t.observe(pb.Mixture([pb.Normal(0, 1), pb.Normal(mu, 1)], [w, 1 - w]), y)
    t.log_likelihood = lambda w, mu: (
        np.log(w * np.exp(normal(x, 0, 1)) + (1 - w) * np.exp(normal(x, mu, 1))) for x in y
    )


def zero_inflated(t):
    k = t.rng.poisson(t.size(0.5, 6), 15) * (t.rng.uniform(size=15) < 0.7)
    w, rate = t.declare("w", t.share_prior()), t.declare("rate", t.positive_prior(3))
    t.observe(pb.Mixture([pb.Pmf([0]), pb.Poisson(rate)], [w, 1 - w]), k)
    t.log_likelihood = lambda w, rate: (
        np.log(w * (y == 0) + (1 - w) * np.exp(poisson_log(y, np.log(rate)))) for y in k
    )


def cut_readings(t):
    y = abs(t.rng.normal(t.rng.uniform(0, 2), 1, t.count(3, 20)))
    mu, s = t.declare("mu", t.real_prior()), t.declare("s", t.positive_prior())
    t.observe(pb.Normal(mu, s).truncate(0, np.inf), y)
    t.log_likelihood = lambda mu, s: (normal(x, mu, s) - log_ndtr(mu / s) for x in y)


def delayed_waits(t):
    y = 1 + t.rng.exponential(1, t.count(1, 25))
    delay = t.declare("delay", t.smooth_prior(), breaks=[y.min()])
    t.observe(delay + pb.Exponential(rate=t.declare("rate", t.positive_prior())), y)
    t.log_likelihood = lambda delay, rate: (
        np.where(delay < x, np.log(rate) - rate * (x - delay), -np.inf) for x in y
    )


def swapped_labels(t):
    y = t.rng.normal(t.rng.choice([-1, 1], t.count(3, 20)) * t.size(1, 4))
    a, b = (t.declare(name, t.smooth_prior(2), breaks=range(-5, 6)) for name in "ab")
    t.observe(pb.Mixture([pb.Normal(a, 1), pb.Normal(b, 1)], [0.45, 0.55]), y)
    t.log_likelihood = lambda a, b: (
        np.logaddexp(np.log(0.45) + normal(x, a, 1), np.log(0.55) + normal(x, b, 1)) for x in y
    )


def within_a_disc(t):
    (t.m.a, first), (t.m.b, second) = t.smooth_prior(), t.smooth_prior()
    radius, y = t.size(0.5, 3), t.rng.normal()
    t.observe(pb.Normal(t.m.a + t.m.b, 1), y, t.m.a**2 + t.m.b**2 < radius**2)
    t.axes = {"r": Axis(0, radius), "angle": Axis(-np.pi, np.pi)}

    def log_likelihood(r, angle):
        a, b = r * np.cos(angle), r * np.sin(angle)
        return [np.log(r), first.logpdf(a), second.logpdf(b), normal(y, a + b, 1)]

    t.log_likelihood = log_likelihood
    t.derived = lambda r, angle: {"a": ([r * np.cos(angle)], 0), "b": ([r * np.sin(angle)], 0)}
