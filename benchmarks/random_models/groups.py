"""Shapes with group effects, or with whole numbers among the unknowns."""

import numpy as np
from brute_force import Axis
from scipy import stats
from scipy.special import betaln

import plainbayes as pb

from .likelihoods import counts_with_link, log_choose, normal, poisson_log, student


def pooled_shares(t):
    n = t.rng.integers(1, 60, t.count(2, 12))
    k = t.rng.binomial(n, t.rng.beta(3, 6, len(n)))
    mean, c = t.declare("mean", t.share_prior()), t.declare("c", t.positive_prior(10))
    t.m.p = pb.Beta(mean * c, (1 - mean) * c).each(len(n))
    t.observe(pb.Binomial(n, t.m.p), k)

    def log_likelihood(mean, c):
        a, b = mean * c, (1 - mean) * c
        for won, lost in zip(k, n - k, strict=True):
            yield log_choose(won + lost, won) + betaln(a + won, b + lost) - betaln(a, b)

    def derived(mean, c):
        shares = [(mean * c + k[j]) / (c + n[j]) for j in range(len(n))]
        return {("p", j): ([p], p * (1 - p) / (c + n[j] + 1)) for j, p in enumerate(shares)}

    t.log_likelihood, t.derived = log_likelihood, derived


def pooled_means(t):
    se = t.rng.uniform(0.2, 2, t.count(2, 20))
    y, groups = t.rng.normal(0, np.hypot(se, t.size(0.1, 3))), range(len(se))
    mu, tau = t.declare("mu", t.real_prior()), t.declare("tau", t.positive_prior())
    t.m.theta = pb.Normal(mu, tau).each(len(se))
    t.observe(pb.Normal(t.m.theta, se), y)

    def derived(mu, tau):
        own = [tau**2 / (tau**2 + se[j] ** 2) for j in groups]
        return {("theta", j): ([mu + own[j] * (y[j] - mu)], own[j] * se[j] ** 2) for j in groups}

    t.log_likelihood = lambda mu, tau: (normal(y[j], mu, np.hypot(tau, se[j])) for j in groups)
    t.derived = derived


def two_scales(t):
    groups, size = t.count(2, 12), t.count(2, 6)
    y = t.rng.normal(t.rng.normal(0, t.size(0.1, 2), (groups, 1)), 1, (groups, size))
    tau, s = t.declare("tau", t.positive_prior()), t.declare("s", t.positive_prior())
    t.m.e = pb.Normal(0, tau).each(groups)
    t.observe(pb.Normal(t.m.e[np.repeat(np.arange(groups), size)], s), y.ravel())

    def log_likelihood(tau, s):
        for row in y:
            yield normal(row.mean(), 0, np.sqrt(tau**2 + s**2 / size))
            yield sum(normal(x, row.mean(), s) for x in row) - normal(0, 0, s / np.sqrt(size))

    def derived(tau, s):
        own = tau**2 / (tau**2 + s**2 / size)
        return {("e", j): ([own * y[j].mean()], own * s**2 / size) for j in range(groups)}

    t.log_likelihood, t.derived = log_likelihood, derived


def linked_groups(t):
    groups, at, width = range(t.count(2, 4)), t.rng.normal(0, 0.5), t.size(0.3, 1)
    mu = t.declare("mu", (pb.Normal(at, 1), stats.norm(at)))
    tau = t.declare("tau", (pb.Uniform(0, width), stats.uniform(0, width)))
    t.m.e = pb.Normal(mu, tau).each(len(groups))
    row = counts_with_link(t, t.m.e, t.rng.normal(0, 0.5, len(groups)))
    for j in groups:
        t.axis(f"z{j}", stats.norm(), reach=(-9, 9))
    t.log_likelihood = lambda mu, tau, **z: (row(j, mu + tau * z[f"z{j}"]) for j in groups)
    t.derived = lambda mu, tau, **z: {("e", j): ([mu + tau * z[f"z{j}"]], 0) for j in groups}


def robust_groups(t):
    """Group effects whose own posteriors may have two modes."""
    y, df = t.rng.normal(0, t.size(1, 5), t.count(2, 6)), t.pick(2, 5)
    t.m.e = pb.Normal(t.declare("mu", t.real_prior()), 1).each(len(y))
    t.observe(pb.StudentT(df, t.m.e, 0.5), y)
    t.axes |= {f"e{j}": Axis(breaks=(x - 1, x, x + 1), reach=(-30, 30)) for j, x in enumerate(y)}
    t.log_likelihood = lambda mu, **e: (
        normal(e[f"e{j}"], mu, 1) + student(x, df, e[f"e{j}"], 0.5) for j, x in enumerate(y)
    )
    t.derived = lambda mu, **e: {("e", j): ([e[f"e{j}"]], 0) for j in range(len(y))}


def unknown_trials(t):
    k, most = t.rng.binomial(30, 0.4, t.count(1, 6)), t.count(40, 400)
    n = t.declare("n", (pb.DiscreteUniform(1, most), stats.randint(1, most + 1)))
    t.observe(pb.Binomial(n, t.declare("p", t.share_prior())), k)
    t.log_likelihood = lambda n, p: (
        log_choose(n, y) + y * np.log(p) + (n - y) * np.log1p(-p) for y in k
    )


def unbounded_count(t):
    mean, y = t.size(3, 60), t.size(3, 60)
    n = t.declare("n", (pb.Poisson(mean), stats.poisson(mean)), upper=400)
    t.observe(pb.Normal(n * t.declare("each", t.positive_prior()), 8), y)
    t.log_likelihood = lambda n, each: [normal(y, n * each, 8)]


def change_point(t):
    days = np.arange(t.count(4, 14))
    k = t.rng.poisson(np.where(days < len(days) / 2, t.size(1, 6), t.size(1, 6)))
    s = t.declare("s", (pb.DiscreteUniform(1, days[-1]), stats.randint(1, len(days))))
    rates = [t.declare(name, t.positive_prior(3)) for name in ("early", "late")]
    t.observe(pb.Poisson(pb.where(days < s, *rates)), k)
    t.log_likelihood = lambda s, early, late: [
        *((day < s) * poisson_log(k[day], np.log(early)) for day in days),
        *((day >= s) * poisson_log(k[day], np.log(late)) for day in days),
    ]
