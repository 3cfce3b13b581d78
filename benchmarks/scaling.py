"""How time and memory grow with the number of groups, rows or steps. All data are simulated.

The work is to declare and solve the model, and to read the mean and sd of every unknown. Groups
with the same counts share their work, which is why the time for each logit-normal group falls.
"""

from functools import partial

import numpy as np
from scipy.special import expit
from timing import best_time, peak_memory

import plainbayes as pb

GROUPS, ROWS = (100, 1000, 10_000, 100_000), (1000, 10_000, 100_000, 1_000_000)


def normal_groups(size, rng):
    errors = rng.uniform(0.5, 2, size)

    def declare(m):
        m.mu, m.tau = pb.Normal(0, 5), pb.HalfNormal(2)
        m.theta = pb.Normal(m.mu, m.tau).each(size)
        m.y = pb.Normal(m.theta, errors)

    return declare, rng.normal(rng.normal(1, 1, size), errors)


def beta_groups(size, rng):
    trials = rng.integers(10, 101, size)

    def declare(m):
        m.centre, m.strength = pb.Uniform(0, 1), pb.Pareto(1.5, 1)
        m.rate = pb.Beta(m.centre * m.strength, (1 - m.centre) * m.strength).each(size)
        m.y = pb.Binomial(trials, m.rate)

    return declare, rng.binomial(trials, rng.beta(2.4, 14, size))


def logit_groups(size, rng):
    trials = rng.integers(10, 101, size)

    def declare(m):
        m.mu, m.tau = pb.Normal(0, 2), pb.HalfNormal(1)
        m.effect = pb.Normal(m.mu, m.tau).each(size)
        m.y = pb.Binomial(trials, expit(m.effect))

    return declare, rng.binomial(trials, expit(rng.normal(-1, 0.6, size)))


def linear_rows(size, rng):
    x = rng.normal(size=(size, 10))

    def declare(m):
        m.beta, m.sigma = pb.Normal(0, 5).each(10), pb.HalfNormal(5)
        m.y = pb.Normal(x @ m.beta, m.sigma)

    return declare, rng.normal(x @ rng.normal(size=10))


def logistic_rows(size, rng):
    x = rng.normal(size=size)

    def declare(m):
        m.a, m.b = pb.Normal(0, 5), pb.Normal(0, 5)
        m.y = pb.Bernoulli(expit(m.a + m.b * x))

    return declare, rng.binomial(1, expit(0.3 + x))


def wide_logistic_rows(size, rng):
    x = rng.normal(size=(size, 20))

    def declare(m):
        m.beta = pb.Normal(0, 2).each(20)
        m.y = pb.Bernoulli(expit(x @ m.beta))

    return declare, rng.binomial(1, expit(x @ rng.normal(0, 0.3, 20)))


def crossed_rows(size, rng):
    people, items = size // 20, 200
    person, item = rng.integers(people, size=size), rng.integers(items, size=size)

    def declare(m):
        m.a, m.sd_person, m.sd_item = pb.Normal(0, 2), pb.HalfNormal(1), pb.HalfNormal(1)
        m.ability = pb.Normal(0, m.sd_person).each(people)
        m.ease = pb.Normal(0, m.sd_item).each(items)
        m.y = pb.Bernoulli(expit(m.a + m.ability[person] + m.ease[item]))

    odds = rng.normal(0, 0.5, people)[person] + rng.normal(0, 0.5, items)[item]
    return declare, rng.binomial(1, expit(odds))


def walk_steps(size, rng):
    def declare(m):
        m.step, m.sigma = pb.HalfNormal(1), pb.HalfNormal(2)
        m.level = pb.RandomWalk(size, m.step, start=pb.Normal(0, 10))
        m.y = pb.Normal(m.level, m.sigma)

    return declare, rng.normal(rng.normal(0, 0.3, size).cumsum())


CASES = {
    "Normal groups": (normal_groups, GROUPS),
    "Beta-binomial groups": (beta_groups, GROUPS),
    "Logit-normal groups": (logit_groups, GROUPS),
    "Linear regression, 10 coefficients": (linear_rows, ROWS),
    "Logistic regression, 2 coefficients": (logistic_rows, ROWS),
    "Logistic regression, 20 coefficients": (wide_logistic_rows, ROWS),
    "Logistic, rows / 20 by 200 crossed levels": (crossed_rows, ROWS[1:3]),
    "Random walk": (walk_steps, GROUPS),
}


def solved(declare, y):
    m = pb.Model()
    declare(m)
    return m.given(y=y)


def _moments(declare, y):
    post = solved(declare, y)
    return [(post[name].mean(), post[name].std()) for name in post.names], post.error


def measure(name, case, size):
    work = partial(_moments, *case(size, np.random.default_rng(size)))
    seconds, (_, error) = best_time(work)
    row = {"model": name, "size": f"{size:,}", "time": seconds, "for each": seconds / size}
    return row | {"peak memory": peak_memory(work), "error, sd": f"{error:.0e}"}


def run(only=""):
    """One row for each model whose name holds `only`, at each size."""
    chosen = {name: each for name, each in CASES.items() if only in name}
    return [measure(name, case, size) for name, (case, sizes) in chosen.items() for size in sizes]
