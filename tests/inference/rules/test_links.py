"""Chances near 0 and 1 stay in logs, however a link is spelt."""

import numpy as np
import pytest
from scipy import special, stats
from scipy.special import erf, erfc, expit, log_expit, log_ndtr, ndtr

import plainbayes as pb


def cloglog(e):
    return np.where(e < -30, e, np.log(-np.expm1(-np.exp(e)))), -np.exp(e)


def logistic(e):
    return log_expit(e), log_expit(-e)


def probit(e):
    return log_ndtr(e), log_ndtr(-e)


def guessing(e):
    return np.log(0.25 + 0.75 * expit(e)), np.log(0.75) + log_expit(-e)


LINKS = [
    (expit, logistic),
    (lambda e: 1 / (1 + np.exp(-e)), logistic),
    (lambda e: np.exp(e) / (1 + np.exp(e)), logistic),
    (lambda e: 1 - 1 / (np.exp(e) + 1), logistic),
    (lambda e: 0.5 + 0.5 * np.tanh(e / 2), logistic),
    (lambda e: (1 + np.exp(-e)) ** -1, logistic),
    (lambda e: 1 / (1 + 10 ** (-e / np.log(10))), logistic),
    (lambda e: np.exp(e - np.logaddexp(0, e)), logistic),
    (lambda e: np.exp(-np.log1p(np.exp(-e))), logistic),
    (ndtr, probit),
    (lambda e: 1 - ndtr(-e), probit),
    (lambda e: (1 + erf(e / 2**0.5)) / 2, probit),
    (lambda e: erfc(-e / 2**0.5) / 2, probit),
    (lambda e: pb.Normal(0, 1).cdf(e), probit),
    (lambda e: 1 - np.exp(-np.exp(e)), cloglog),
    (lambda e: -np.expm1(-np.exp(e)), cloglog),
    (lambda e: 1 - 0.5 ** (np.exp(e) / np.log(2)), cloglog),
    (lambda e: 0.25 + 0.75 * expit(e), guessing),
    (lambda e: 0.25 + (1 - 0.25) / (1 + np.exp(-e)), guessing),
]
SLOPES = np.linspace(0.01, 3, 30_001)[:, None]


def mean_slope(logs):
    return special.softmax(logs.sum(axis=1) + stats.norm.logpdf(SLOPES[:, 0], 0, 5)) @ SLOPES[:, 0]


@pytest.mark.parametrize(("link", "logs"), LINKS)
@pytest.mark.parametrize("form", ["binomial", "nested", "censored"])
@np.errstate(all="ignore")
def test_one_failure_at_a_far_dose_counts_in_full(link, logs, form):
    far = {logistic: 900, guessing: 900, probit: 45, cloglog: 7}[logs]
    x, n = np.array([-1, 1, far]), np.array([40_000, 40_000, 1])
    k = np.append(np.round(n[:2] * np.exp(logs(x[:2])[0])), 0)
    m = pb.Model()
    m.b = pb.Normal(0, 5)
    trials = pb.Binomial(n, link(m.b * x))
    m.k = pb.Mixture([trials, trials]) if form == "nested" else trials
    data = pb.Censored(k, left=[False, False, True]) if form == "censored" else k
    wins, losses = logs(SLOPES * x)
    assert m.given(k=data)["b"].mean() == pytest.approx(
        mean_slope(k * wins + (n - k) * losses), abs=1e-6
    )


@pytest.mark.parametrize(
    ("family", "seen"),
    [
        (lambda e: pb.Poisson(np.exp(-e)), 1),
        (lambda e: pb.Geometric(expit(e)), 2),
        (lambda e: pb.NegativeBinomial(3, expit(e)), 1),
        (lambda e: pb.Categorical([expit(e), 1 - expit(e)]), 1),
        (lambda e: pb.Categorical(softmax(e)), 1),
        (lambda e: pb.Multinomial(2, [expit(e), 1 - expit(e)]), [1, 1]),
        (lambda e: pb.Categorical([expit(-e), expit(1 - e) - expit(-e), expit(e - 1)]), 1),
        (lambda e: pb.BetaBinomial(3, 8 * expit(e), 8 * (1 - expit(e))), 2),
        (lambda e: pb.Mixture([pb.Pmf([0]), pb.Poisson(2)], [expit(e), 1 - expit(e)]), 1),
    ],
)
def test_every_family_reads_a_chance_too_small_for_a_float(family, seen):
    m = pb.Model()
    m.e = pb.Normal(2000, 3)
    m.y = family(m.e)
    # A factor exp(−e) moves a Normal by its variance.
    assert m.given(y=seen)["e"].mean() == pytest.approx(2000 - 9, abs=1e-5)


def softmax(e):
    weights = np.exp(e * np.array([1.0, 0.0, -1.0]))
    return weights / weights.sum()


def test_an_overflow_is_not_read_as_no_mass():
    m = pb.Model()
    m.b = pb.Normal(0, 10)
    odds = np.exp(m.b * np.array([-300.0, 400]))
    m.k, m.chance = pb.Bernoulli(odds / (1 + odds)), np.exp(400 * m.b) / (1 + np.exp(400 * m.b))
    b = np.sinh(np.linspace(-12, 12, 200_001)) / 1000
    weights = special.softmax(
        stats.norm.logpdf(b, 0, 10)
        + log_expit(300 * b)
        + log_expit(400 * b)
        + np.log(np.gradient(b))
    )
    post = m.given(k=[0, 1])
    assert post["b"].mean() == pytest.approx(weights @ b, rel=1e-6)
    assert post["chance"].mean() == pytest.approx(weights @ expit(400 * b), rel=1e-6)


def test_a_chance_outside_its_range_has_no_mass():
    m = pb.Model()
    m.e = pb.Normal(0, 1)
    m.k = pb.Bernoulli(np.exp(m.e))
    assert m.given(k=1)["e"].mean() == pytest.approx(stats.truncnorm(-np.inf, -1, 1).mean())


def test_a_share_of_a_sum_keeps_its_power_tail():
    m = pb.Model()
    m.skill = pb.HalfCauchy(0.3)
    # A jump elsewhere means that a density which ends is not taken to have overflowed.
    m.y = pb.Normal(pb.where(m.skill > 0.7, 1, 0), 1)
    m.wins = pb.Binomial(10, 1 / (1 + 0.14 / m.skill))
    # One loss makes the density fall as 1 / skill³.
    assert m.given(y=0.5, wins=9)["skill"].std() == np.inf
