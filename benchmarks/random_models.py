"""Shapes of model. Each fills in a `Twin` with random priors, sizes and simulated data."""

import numpy as np
from brute_force import Axis
from scipy import stats
from scipy.special import betaln, expit, gammaln, log_expit

import plainbayes as pb


def normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * sd)


def student(x, df, centre, scale):
    peak = -betaln(0.5, df / 2) - np.log(np.sqrt(df) * scale)
    return peak - (df + 1) / 2 * np.log1p(((x - centre) / scale) ** 2 / df)


def log_choose(n, k):
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def binomial_logit(k, n, logit):
    return log_choose(n, k) + n * log_expit(logit) - (n - k) * logit


def poisson_log(k, log_rate):
    return k * log_rate - np.exp(log_rate) - gammaln(k + 1)


def counts_with_link(t, linear, truth):
    """Observe counts with a logit or a log link, and give the log likelihood of one row."""
    if t.pick(True, False):
        n = t.rng.integers(1, t.pick(2, 20), len(truth))
        y = t.rng.binomial(n, expit(truth))
        t.observe(pb.Binomial(n, expit(linear)), y)
        return lambda row, at: binomial_logit(y[row], n[row], at)
    y = t.rng.poisson(3 * np.exp(truth))
    t.observe(pb.Poisson(3 * np.exp(linear)), y)
    return lambda row, at: poisson_log(y[row], at + np.log(3))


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


def linked_regression(t):
    x = t.rng.normal(t.rng.normal(), 1, t.count(3, 25))
    a, b = t.declare("a", t.real_prior()), t.declare("b", t.real_prior())
    row = counts_with_link(t, a + b * x, t.rng.normal(0, 0.7) * x)
    t.log_likelihood = lambda a, b: (row(i, a + b * x[i]) for i in range(len(x)))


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


def unknown_trials(t):
    k, most = t.rng.binomial(30, 0.4, t.count(1, 6)), t.count(40, 400)
    n = t.declare("n", (pb.DiscreteUniform(1, most), stats.randint(1, most + 1)))
    t.observe(pb.Binomial(n, t.declare("p", t.share_prior())), k)
    t.log_likelihood = lambda n, p: (
        log_choose(n, y) + y * np.log(p) + (n - y) * np.log1p(-p) for y in k
    )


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


def hinge(t):
    x = t.rng.uniform(0, 1, t.count(4, 10))
    y = t.rng.normal(2 * np.maximum(x - 0.5, 0), 0.3)
    knot, slope = t.declare("knot", t.share_prior(), breaks=x), t.declare("slope", t.real_prior())
    t.observe(pb.Normal(slope * np.maximum(x - knot, 0), 0.3), y)
    t.log_likelihood = lambda knot, slope: (
        normal(y[i], slope * np.maximum(x[i] - knot, 0), 0.3) for i in range(len(x))
    )


def straight_line(t):
    x, df = t.rng.normal(0, 1, t.count(7, 12)), t.pick(5, None)
    y, x = t.rng.normal(t.rng.normal() * x), x - x.mean()
    line = t.declare("a", t.real_prior()) + t.declare("b", t.real_prior()) * x
    s = t.declare("s", t.positive_prior())
    t.observe(pb.StudentT(df, line, s) if df else pb.Normal(line, s), y)
    t.log_likelihood = lambda a, b, s: (
        student(y[i], df, a + b * x[i], s) if df else normal(y[i], a + b * x[i], s)
        for i in range(len(x))
    )


def three_links(t, size=3):
    """Each unknown meets the next, in a ring, as in a small tournament."""
    skills = [t.declare(f"x{i}", t.smooth_prior(0.4)) for i in range(size)]
    gaps = np.diff(np.eye(size), axis=0, append=np.eye(size)[:1])
    linear = sum(gaps[:, i] * skills[i] for i in range(size))
    row = counts_with_link(t, linear, gaps @ t.rng.normal(0, 0.5, size))
    t.log_likelihood = lambda **x: (
        row(i, x[f"x{(i + 1) % size}"] - x[f"x{i}"]) for i in range(size)
    )


def many_links(t):
    three_links(t, t.pick(4, 5, 6))
    t.aim = 1e-3


def many_coefficients(t):
    """A dense regression, which is a chain in axes that are turned, as only brute force knows."""
    size, width = t.pick(4, 5, 6), t.size(0.5, 3)
    turn = stats.ortho_group.rvs(size, random_state=t.rng)
    firsts = np.repeat(np.arange(size - 1), t.count(2, 8))
    pairs, rows = t.rng.normal(size=(len(firsts), 2)), np.arange(len(firsts))
    chain = np.zeros((len(firsts), size))
    chain[rows, firsts], chain[rows, firsts + 1] = pairs.T
    t.m.beta, t.aim = pb.Normal(0, width).each(size), 1e-3
    row = counts_with_link(t, (chain @ turn) @ t.m.beta, chain @ t.rng.normal(0, 0.4, size))
    for i in range(size):
        t.axis(f"z{i}", stats.norm(0, width), reach=(-9 * width, 9 * width))
    t.log_likelihood = lambda **z: (
        row(r, pairs[r, 0] * z[f"z{i}"] + pairs[r, 1] * z[f"z{i + 1}"])
        for r, i in enumerate(firsts)
    )
    t.derived = lambda **z: {
        ("beta", j): ([turn[i, j] * z[f"z{i}"] for i in range(size)], 0) for j in range(size)
    }


SHAPES = {
    shape.__name__: shape
    for shape in (
        *(one_share, one_rate, censored_counts, several_modes, periodic, narrow_peak, no_moments),
        *(moving_edge, both_edges, kinks, location_and_scale, lifetimes, linked_regression),
        *(ordered_pair, curved_ridge, two_clusters, pooled_shares, pooled_means, linked_groups),
        *(unknown_trials, change_point, hinge, straight_line, three_links, many_links),
        many_coefficients,
    )
}
