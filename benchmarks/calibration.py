"""Simulation-based calibration.

    python benchmarks/calibration.py [replicates]

Unknowns are drawn from their priors and data from the model, in plain NumPy. If the posterior is
right, its cdf at the true value is uniform, which a Kolmogorov-Smirnov test checks.
"""

import sys
from collections import defaultdict

import numpy as np
from scipy import stats
from scipy.special import expit
from timing import markdown

import plainbayes as pb

X = np.linspace(-1, 2, 8)


def thinned_count(m, rng):
    m.rate, rate = pb.Uniform(1, 60), rng.uniform(1, 60)
    m.n, n = pb.Poisson(m.rate), rng.poisson(rate)
    m.k = pb.Binomial(m.n, 0.3)
    return m.given(k=rng.binomial(n, 0.3)), {m.rate: rate, m.n: n}


def heavy_tails(m, rng):
    m.x, x = pb.Cauchy(0, 5), 5 * rng.standard_cauchy()
    m.y = pb.Cauchy(m.x, 1)
    return m.given(y=x + rng.standard_cauchy(2)), {m.x: x}


def two_modes(m, rng):
    m.x, x = pb.Normal(0.5, 2), rng.normal(0.5, 2)
    m.y = pb.Normal(m.x**2, 0.3)
    return m.given(y=rng.normal(x**2, 0.3)), {m.x: x}


def straight_line(m, rng):
    m.beta, beta = pb.Normal(0, 2).each(2), rng.normal(0, 2, 2)
    m.sigma, sigma = pb.HalfNormal(1), abs(rng.normal())
    m.y = pb.Normal(m.beta[0] + m.beta[1] * X, m.sigma)
    post = m.given(y=rng.normal(beta[0] + beta[1] * X, sigma))
    return post, {m.beta[1]: beta[1], m.beta.sum(): beta.sum(), m.sigma: sigma}


def logistic_regression(m, rng):
    m.a, a = pb.Normal(0, 2), rng.normal(0, 2)
    m.b, b = pb.Normal(0, 2), rng.normal(0, 2)
    m.y = pb.Bernoulli(expit(m.a + m.b * X))
    return m.given(y=rng.binomial(1, expit(a + b * X))), {m.a: a, m.b: b}


def censored_lifetimes(m, rng):
    m.shape, shape = pb.Gamma(6, rate=4), rng.gamma(6, 1 / 4)
    m.scale, scale = pb.LogNormal(0, 0.5), rng.lognormal(0, 0.5)
    m.life, life = pb.Weibull(m.shape, m.scale), scale * rng.weibull(shape, 10)
    post = m.given(life=pb.Censored(np.minimum(life, 1), right=life > 1))
    return post, {m.shape: shape, m.scale: scale}


def normal_groups(m, rng):
    m.mu, mu = pb.Normal(0, 5), rng.normal(0, 5)
    m.tau, tau = pb.HalfCauchy(2), abs(2 * rng.standard_cauchy())
    m.theta, theta = pb.Normal(m.mu, m.tau).each(6), rng.normal(mu, tau, 6)
    m.y = pb.Normal(m.theta, 2)
    return m.given(y=rng.normal(theta, 2)), {m.mu: mu, m.tau: tau, m.theta[0]: theta[0]}


def logit_groups(m, rng):
    m.tau, tau = pb.HalfNormal(1), abs(rng.normal())
    m.effect, effect = pb.Normal(0, m.tau).each(5), rng.normal(0, tau, 5)
    m.k = pb.Binomial(12, expit(m.effect))
    return m.given(k=rng.binomial(12, expit(effect))), {m.tau: tau, m.effect[0]: effect[0]}


def change_point(m, rng):
    m.day, day = pb.DiscreteUniform(1, 9), rng.integers(1, 10)
    m.early, early = pb.Gamma(2, rate=0.5), rng.gamma(2, 2)
    m.late, late = pb.LogNormal(1, 0.7), rng.lognormal(1, 0.7)
    m.k = pb.Poisson(pb.where(np.arange(10) < m.day, m.early, m.late))
    post = m.given(k=rng.poisson(np.where(np.arange(10) < day, early, late)))
    return post, {m.day: day, m.early: early, m.late: late}


def ordered_rates(m, rng):
    m.low = m.high = pb.Beta(2, 2)
    m.k, (low, high) = pb.Binomial(6, [m.low, m.high]), np.sort(rng.beta(2, 2, 2))
    return m.given(m.low < m.high, k=rng.binomial(6, [low, high])), {m.low: low, m.high: high}


MODELS = (
    *(thinned_count, heavy_tails, two_modes, straight_line, logistic_regression),
    *(censored_lifetimes, normal_groups, logit_groups, change_point, ordered_rates),
)


def p_values(model, replicates):
    """For each quantity, the p-value of the hypothesis that its posterior is calibrated."""
    rng, levels = np.random.default_rng(0), defaultdict(list)
    for _ in range(replicates):
        post, truths = model(pb.Model(), rng)
        for quantity, truth in truths.items():
            marginal = post[quantity]
            # A whole number's level is spread evenly over its step of the cdf.
            step = marginal.pmf(truth) if marginal.is_discrete else 0
            levels[str(quantity)].append(marginal.cdf(truth) - rng.uniform() * step)
    return {name: stats.kstest(each, "uniform").pvalue for name, each in levels.items()}


def run(replicates=500):
    """One row for each quantity. If all is well, the p-values are themselves uniform."""
    return [
        {"model": model.__name__, "quantity": name, "replicates": replicates, "p": f"{p:.2g}"}
        for model in MODELS
        for name, p in p_values(model, replicates).items()
    ]


if __name__ == "__main__":
    print(markdown(run(*map(int, sys.argv[1:]))))
