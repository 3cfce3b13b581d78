"""How often `post.check()` raises an alarm: on data from the model itself, and from another.

    python benchmarks/false_alarms.py [replicates]

Unknowns are drawn from their priors and data from the model, in plain NumPy, with fixed seeds.
"""

import sys

import numpy as np
from scipy.special import expit
from timing import markdown

import plainbayes as pb


def known_spread(m, rng, size=5):
    m.mu = pb.Normal(0, 3)
    m.y = pb.Normal(m.mu, 1)
    return rng.normal(rng.normal(0, 3), 1, size)


def line(m, rng, noise="standard_normal"):
    x = rng.normal(size=100)
    m.a, m.b, m.sigma = pb.Normal(0, 3), pb.Normal(0, 3), pb.HalfNormal(2)
    m.y = pb.Normal(m.a + m.b * x, m.sigma)
    a, b, sigma = rng.normal(0, [3, 3, 2])
    return a + b * x + abs(sigma) * getattr(rng, noise)(size=100)


def pairs(m, rng):
    """The worst case: the two rows of each group have opposite residuals."""
    group = np.arange(200) // 2
    m.mu = pb.Normal(0, 10).each(100)
    m.y = pb.Normal(m.mu[group], 1)
    return rng.normal(rng.normal(0, 10, 100)[group], 1)


def smooth(m, rng):
    m.level = pb.RandomWalk(80, 3, start=pb.Normal(0, 5), order=2)
    m.y = pb.Normal(m.level, 1)
    first, second = rng.normal(0, 5, 2)
    steps = np.cumsum([second - first, *rng.normal(0, 3, 78)])
    return rng.normal(np.cumsum([first, *steps]), 1)


def poisson_regression(m, rng, spoil=lambda rate: rate):
    x = rng.normal(size=(150, 3))
    m.a, m.b = pb.Normal(1, 0.5), pb.Normal(0, 0.3).each(3)
    m.y = pb.Poisson(np.exp(m.a + x @ m.b))
    return rng.poisson(spoil(np.exp(rng.normal(1, 0.5) + x @ rng.normal(0, 0.3, 3))))


def negative_binomial(m, rng):
    m.mean, m.shape = pb.LogNormal(1, 1), pb.LogNormal(0.5, 0.5)
    m.y = pb.NegativeBinomial(mean=m.mean, shape=m.shape)
    mean, shape = rng.lognormal([1, 0.5], [1, 0.5])
    return rng.poisson(rng.gamma(shape, mean / shape, 100))


def group_rates(m, rng):
    trials = rng.integers(5, 100, 40)
    m.centre = pb.Normal(-1, 1)
    m.odds = pb.Normal(m.centre, 0.7).each(40)
    m.y = pb.Binomial(trials, expit(m.odds))
    return rng.binomial(trials, expit(rng.normal(rng.normal(-1, 1), 0.7, 40)))


def censored_lives(m, rng):
    m.shape, m.scale = pb.LogNormal(0.3, 0.4), pb.LogNormal(0, 0.5)
    m.y = pb.Weibull(m.shape, m.scale)
    shape, scale = rng.lognormal([0.3, 0], [0.4, 0.5])
    lives, ends = scale * rng.weibull(shape, 80), rng.uniform(0.3, 3, 80)
    return pb.Censored(np.minimum(lives, ends), right=lives > ends)


def categories(m, rng):
    m.p = pb.Dirichlet([20, 20, 20])
    m.y = pb.Categorical(m.p)
    return rng.choice(3, 60, p=rng.dirichlet([20, 20, 20]))


def hidden_chain(m, rng):
    m.gap, m.state = pb.Normal(3, 1), pb.MarkovChain(100, [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]])
    m.y = pb.Normal(m.gap * m.state, 1)
    states = (rng.integers(2) + np.cumsum(rng.random(100) < 0.1)) % 2
    return rng.normal(rng.normal(3, 1) * states, 1)


def gaussian_process(m, rng):
    x = np.linspace(0, 10, 30)
    kernel = np.exp(-((x[:, None] - x) ** 2)) + 1e-4 * np.eye(30)
    m.y = pb.MultivariateNormal(np.zeros(30), kernel)
    return np.linalg.cholesky(kernel) @ rng.normal(size=30)


def skewed_noise(m, rng):
    return line(m, rng, "exponential")


def overdispersed(m, rng):
    return poisson_regression(m, rng, lambda rate: rate * rng.gamma(2, 1 / 2, 150))


def extra_zeros(m, rng):
    return poisson_regression(m, rng, lambda rate: rate * (rng.random(150) > 0.25))


RIGHT = [
    known_spread,
    line,
    pairs,
    smooth,
    poisson_regression,
    negative_binomial,
    group_rates,
    censored_lives,
    categories,
    hidden_chain,
    gaussian_process,
]
WRONG = [skewed_noise, overdispersed, extra_zeros]


def alarms(simulate, replicates):
    """The share of data sets that are flagged."""
    flagged = 0
    for seed in range(replicates):
        m = pb.Model()
        data = simulate(m, np.random.default_rng(seed))
        flagged += not m.given(y=data).check().passed
    return flagged / replicates


def run(replicates=400):
    return [
        {
            "Data": each.__name__.replace("_", " "),
            "The model is": "right" if each in RIGHT else "wrong",
            "Flagged": f"{alarms(each, replicates):.1%}",
        }
        for each in RIGHT + WRONG
    ]


if __name__ == "__main__":
    print(markdown(run(*map(int, sys.argv[1:]))))
