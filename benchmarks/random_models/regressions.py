"""Regressions, with two to six unknowns."""

import numpy as np
from scipy import stats
from scipy.special import log_ndtr

import plainbayes as pb

from .likelihoods import counts_with_link, normal, student


def linked_regression(t):
    x = t.rng.normal(t.rng.normal(), 1, t.count(3, 25))
    a, b = t.declare("a", t.real_prior()), t.declare("b", t.real_prior())
    row = counts_with_link(t, a + b * x, t.rng.normal(0, 0.7) * x)
    t.log_likelihood = lambda a, b: (row(i, a + b * x[i]) for i in range(len(x)))


def hinge(t):
    x = t.rng.uniform(0, 1, t.count(4, 10))
    y = t.rng.normal(2 * np.maximum(x - 0.5, 0), 0.3)
    knot, slope = t.declare("knot", t.share_prior(), breaks=x), t.declare("slope", t.real_prior())
    t.observe(pb.Normal(slope * np.maximum(x - knot, 0), 0.3), y)
    t.log_likelihood = lambda knot, slope: (
        normal(y[i], slope * np.maximum(x[i] - knot, 0), 0.3) for i in range(len(x))
    )


def saturation(t):
    x = t.rng.uniform(0.1, 5, t.count(4, 15))
    y = t.rng.normal(2 * x / (1 + x), noise := t.size(0.1, 0.5))
    top, half = t.declare("top", t.positive_prior(2)), t.declare("half", t.positive_prior())
    t.observe(pb.Normal(top * x / (half + x), noise), y)
    t.log_likelihood = lambda top, half: (
        normal(y[i], top * x[i] / (half + x[i]), noise) for i in range(len(x))
    )


def censored_line(t):
    x = t.rng.normal(0, 1, t.count(5, 30))
    y = t.rng.normal(t.rng.normal() * x)
    line = t.declare("a", t.real_prior()) + t.declare("b", t.real_prior()) * x
    t.observe(pb.Normal(line, 1), pb.Censored(np.maximum(y, 0), left=y <= 0))
    t.log_likelihood = lambda a, b: (
        normal(y[i], a + b * x[i], 1) if y[i] > 0 else log_ndtr(-a - b * x[i])
        for i in range(len(x))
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
