"""Correlated effects, ordered members, ratings and extra zeros, against direct sums."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import plainbayes as pb

RNG = np.random.default_rng(0)
SITE, X = np.repeat(list("abcde"), 4), RNG.normal(size=20)
Y = np.repeat(RNG.normal(size=5), 4) * (1 + X) + 0.5 * RNG.normal(size=20)
MEMBERS = np.array(list("abcde")) == SITE[:, None]
CORR = np.array([[1, 0.5, -0.3], [0.5, 1, 0.2], [-0.3, 0.2, 1]])


def moments(values, weights):
    mean = np.sum(values * weights) / np.sum(weights)
    return mean, np.sqrt(np.sum((values - mean) ** 2 * weights) / np.sum(weights))


def summary(d):
    return d.mean(), d.std()


SPELLINGS = {
    "cells": lambda u, Z: sum(u[SITE, j] * Z[:, j] for j in range(3)),
    "columns": lambda u, Z: sum(u[:, j][SITE] * Z[:, j] for j in range(3)),
    "transposed": lambda u, Z: sum(u.T[j][SITE] * Z[:, j] for j in range(3)),
    "totals": lambda u, Z: (u[SITE] * Z).sum(axis=1),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_three_correlated_effects_are_exact(spelling):
    Z, scales, loc = np.column_stack([X**0, X, X**2]), np.array([1, 0.5, 2]), [1, 0, -1]
    m = pb.Model()
    m.u = pb.MultivariateNormal(loc, scales=scales, corr=CORR).each(SITE)
    m.y = pb.Normal(SPELLINGS[spelling](m.u, Z), 0.5)
    post = m.given(y=Y)
    design = (MEMBERS[:, :, None] * Z[:, None]).reshape(20, 15)
    prior, centre = np.kron(np.eye(5), CORR * np.outer(scales, scales)), np.tile(loc, 5)
    seen = design @ prior @ design.T + 0.25 * np.eye(20)
    gain = prior @ design.T @ np.linalg.inv(seen)
    mean, cov = centre + gain @ (Y - design @ centre), prior - gain @ design @ prior
    assert_allclose([post["u"].mean().ravel(), post["u"].var().ravel()], [mean, cov.diagonal()])
    assert post["u"]["b", 2].mean() == pytest.approx(mean[5])
    assert post["u"]["b"].mean() == pytest.approx(mean[3:6])
    assert post[m.u["a", 0] - m.u["a", 1]].var() == pytest.approx([1, -1] @ cov[:2, :2] @ [1, -1])
    assert post.log_evidence == pytest.approx(
        stats.multivariate_normal(design @ centre, seen).logpdf(Y)
    )
    assert post.error == 0


def test_an_unknown_correlation_of_slopes_and_intercepts():
    m = pb.Model()
    m.R = pb.LKJ(2, eta=2)
    m.u = pb.MultivariateNormal(0, scales=[1, 0.8], corr=m.R).each(SITE)
    m.y = pb.Normal(m.u[SITE, 0] + m.u[SITE, 1] * X, 0.5)
    post = m.given(y=Y)
    rhos, weights = np.polynomial.legendre.leggauss(80)
    same = MEMBERS @ MEMBERS.T
    for i, rho in enumerate(rhos):
        cov = same * (1 + 0.8 * rho * np.add.outer(X, X) + 0.64 * np.outer(X, X))
        weights[i] *= (
            0.75 * (1 - rho**2) * stats.multivariate_normal(cov=cov + np.eye(20) / 4).pdf(Y)
        )
    mean, sd = moments(rhos, weights)
    assert_allclose(summary(post[m.R[0, 1]]), (mean, sd), atol=1e-6)
    assert_allclose(post["R"].mean(), [[1, mean], [mean, 1]], atol=1e-6)
    assert post.log_evidence == pytest.approx(np.log(weights.sum()))
    table = post.summary()
    assert table["R[0][1]"]["mean"] == pytest.approx(mean, abs=1e-6)
    assert table["u[c][1]"]["sd"] == pytest.approx(post[m.u["c", 1]].std())
    draws = post.sample(4000, rng=0)
    assert_allclose(draws["u"].mean(0), post["u"].mean(), atol=0.04)
    assert draws["R"][:, 1, 0].mean() == pytest.approx(mean, abs=0.03)
    new = post.predict(pb.MultivariateNormal(0, scales=[1, 0.8], corr=m.R))
    assert np.corrcoef(new.sample(4000, rng=0).T)[0, 1] == pytest.approx(mean, abs=0.05)
    assert_allclose(post.predict("u").std(), np.tile([1, 0.8], (5, 1)), rtol=1e-5)
    assert "u[:, 1] ~ Normal" in str(post.explain())
    # Where the slopes follow the intercepts, the density is (1 − ρ²)^−1.5, without limit.
    with pytest.raises(pb.PlainBayesError, match="no joint mode"):
        post.mode()
    assert post.error < 1e-5
    post.plot()


def test_the_prior_of_correlated_effects():
    m = pb.Model()
    m.R, m.a, m.b = pb.LKJ(2), pb.HalfNormal(1), pb.HalfNormal(2)
    m.u = pb.MultivariateNormal(0, scales=[m.a, m.b], corr=m.R).each(12)
    assert_allclose(m.given()["u"].std(), np.tile([1, 2], (12, 1)), rtol=1e-5)


def test_lkj_alone():
    d = pb.LKJ(3, eta=1.5)
    draws = d.sample(20_000, rng=0)
    assert_allclose([draws.mean(0), draws.var(0)], [d.mean(), d.var()], atol=0.012)
    assert stats.kstest(draws[:, 1, 2], d[1, 2].cdf).pvalue > 1e-3
    # The correlation matrices of size 3 fill a volume of π² / 2.
    assert pb.LKJ(3).pdf(CORR) == pytest.approx(2 / np.pi**2)
    assert d.pdf(CORR) / d.pdf(np.eye(3)) == pytest.approx(np.linalg.det(CORR) ** 0.5)
    assert d.pdf(2 * CORR) == 0
    assert repr(pickle.loads(pickle.dumps(d))) == "LKJ(3, eta=1.5)"
    m = pb.Model()
    m.R = d
    assert m.given()[m.R[1, 2]].var() == pytest.approx(1 / 5, abs=1e-5)


def test_scales_and_correlations_make_the_covariance():
    d = pb.MultivariateNormal([0, 1, 2], scales=[1, 2, 3], corr=CORR)
    twin = stats.multivariate_normal([0, 1, 2], CORR * np.outer([1, 2, 3], [1, 2, 3]))
    assert d.logpdf([1, 0, 1]) == pytest.approx(twin.logpdf([1, 0, 1]))
    assert d[2] == pb.Normal(2, 3)
    assert_allclose(d.cov, twin.cov)


def test_the_correlation_of_pairs_with_unknown_means():
    pairs = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 12)
    m = pb.Model()
    m.r, m.mu = pb.Uniform(-1, 1), pb.Normal(0, 10).each(2)
    m.x = pb.MultivariateNormal(m.mu, [[1, 2 * m.r], [m.r * 2, 4]])
    rhos, weights = np.polynomial.legendre.leggauss(200)
    for i, rho in enumerate(rhos):
        cov = np.kron(np.eye(12), [[1, 2 * rho], [2 * rho, 4]]) + np.tile(100 * np.eye(2), (12, 12))
        weights[i] *= stats.multivariate_normal(cov=cov).pdf(pairs.ravel())
    assert_allclose(summary(m.given(x=pairs)["r"]), moments(rhos, weights), atol=1e-6)


@pytest.mark.parametrize("means", [0, [-1, 0.5]])
def test_ordered_members_are_draws_given_that_they_rise(means):
    m = pb.Model()
    m.x = pb.Normal(means, 1).each(["low", "high"], ordered=True)
    m.y = pb.Normal(m.x["high"] - m.x["low"], 1)
    shift = np.ptp(means)
    gap = stats.truncnorm(-shift / 2**0.5, np.inf, shift, 2**0.5)
    evidence = gap.expect(lambda g: stats.norm(g).pdf(0.3))
    mean = gap.expect(lambda g: g * stats.norm(g).pdf(0.3)) / evidence
    post = m.given(y=0.3)
    assert post.log_evidence == pytest.approx(np.log(evidence), abs=1e-6)
    assert post[m.x["high"] - m.x["low"]].mean() == pytest.approx(mean, abs=1e-5)
    assert np.diff(m.given()["x"].mean()) == pytest.approx(gap.mean(), abs=1e-5)
    draws = pb.Normal(means, 1).each(2, ordered=True).sample(4000, rng=0)
    assert stats.kstest(np.diff(draws)[:, 0], gap.cdf).pvalue > 1e-3


def test_ratings_with_unknown_cuts():
    ratings = np.digitize(X + np.random.default_rng(1).logistic(size=20), [-1, 1])
    m = pb.Model()
    m.cuts = pb.Normal(0, 2).each(2, ordered=True)
    m.y = pb.OrderedLogit(X, m.cuts)
    post = m.given(y=ratings)
    low, gap = np.meshgrid(np.linspace(-6, 4, 300), np.linspace(0, 9, 300))
    cdf = expit(np.array([low - np.inf, low, low + gap, low + np.inf])[..., None] - X)
    weights = np.prod([cdf[k + 1, ..., i] - cdf[k, ..., i] for i, k in enumerate(ratings)], axis=0)
    weights *= stats.norm(0, 2).pdf(low) * stats.norm(0, 2).pdf(low + gap)
    assert_allclose(summary(post["cuts"][1]), moments(low + gap, weights), atol=1e-4)
    new = post.predict(pb.OrderedLogit(0, m.cuts))
    assert new.pmf(0) == pytest.approx(moments(expit(low), weights)[0], abs=1e-4)


def test_ratings_with_many_coefficients_agree_with_importance_sampling():
    rng = np.random.default_rng(2)
    design = rng.normal(size=(200, 5))
    ratings = np.digitize(design.sum(1) / 2 + rng.logistic(size=200), [-1.5, 0, 1.5])
    m = pb.Model()
    m.b, m.cuts = pb.Normal(0, 2).each(5), pb.Normal(0, 5).each(3, ordered=True)
    m.y = pb.OrderedLogit(design @ m.b, m.cuts)
    post = m.given(y=ratings)
    rough = np.hstack([*post.sample(2000, rng=0).values()])
    proposal = stats.multivariate_normal(rough.mean(0), 1.2 * np.cov(rough.T), seed=0)
    draws = proposal.rvs(40_000)
    cuts = np.pad(draws[:, 5:], ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    eta = draws[:, :5] @ design.T
    logs = np.log(expit(cuts[:, ratings + 1] - eta) - expit(cuts[:, ratings] - eta)).sum(1)
    logs += stats.norm(0, [2] * 5 + [5] * 3).logpdf(draws).sum(1) + np.log(6)
    weights = np.exp(logs - proposal.logpdf(draws))
    assert post.log_evidence == pytest.approx(np.log(weights.mean()), abs=0.02)
    for found, values in zip([*post["b"], *post["cuts"]], draws.T, strict=True):
        assert_allclose(summary(found), moments(values, weights), atol=0.02 * found.std())
    below = expit(draws[:, 6:7] - eta)
    assert_allclose(post.predict("y").cdf(1), weights @ below / weights.sum(), atol=0.002)
    assert "expectation propagation" in str(post.explain())


def test_a_rating_that_nobody_gave():
    ratings = 2 * (X > Y)
    m = pb.Model()
    m.b, m.cuts = pb.Normal(0, 1).each(2), pb.Normal(0, 1).each(2, ordered=True)
    m.y = pb.OrderedLogit(m.b[0] * X + m.b[1] * Y, m.cuts)
    draws = np.random.default_rng(0).normal(size=(4, 400_000, 1))
    eta, (low, high) = draws[0] * X + draws[1] * Y, np.sort(draws[2:], axis=0)
    weights = expit(np.where(ratings, eta - high, low - eta)).prod(1)
    found = m.given(y=ratings)[m.cuts[1] - m.cuts[0]]
    assert_allclose(summary(found), moments((high - low)[:, 0], weights), atol=0.01)


def test_far_from_its_cuts_a_rating_keeps_its_digits():
    assert pb.OrderedLogit(-800, [0, 1]).logpmf(1) == pytest.approx(-800 + np.log(1 - np.exp(-1)))


def test_extra_zeros_among_counts():
    counts = np.array([0, 0, 0, 3, 5, 0, 2, 1])
    m = pb.Model()
    m.p, m.rate = pb.Beta(2, 2), pb.Gamma(2, rate=1)
    m.k = pb.ZeroInflated(pb.Poisson(m.rate), m.p)
    post = m.given(k=counts)
    p, rate = np.meshgrid(np.linspace(0, 1, 401), np.linspace(0, 15, 401))
    weights = np.prod([p * (k == 0) + (1 - p) * stats.poisson(rate).pmf(k) for k in counts], axis=0)
    weights *= p * (1 - p) * rate * np.exp(-rate)
    assert_allclose(summary(post["p"]), moments(p, weights), atol=1e-5)
    zero = moments(p + (1 - p) * np.exp(-rate), weights)[0]
    assert post.predict("k").pmf(0) == pytest.approx(zero, abs=1e-5)


def test_zeros_among_amounts_are_told_apart():
    m = pb.Model()
    m.p, m.rate = pb.Beta(1, 1), pb.Gamma(2, rate=1)
    m.spend = pb.ZeroInflated(pb.Exponential(rate=m.rate), m.p)
    post = m.given(spend=[0, 2.5, 0, 0, 0.5])
    assert (post["p"], post["rate"]) == (pb.Beta(4, 3), pb.Gamma(4, rate=4))
    new = post.predict("spend")
    assert_allclose([new.cdf(0), new.mean()], [4 / 7, 4 / 7], rtol=1e-6)
    assert pb.ZeroInflated(pb.Exponential(rate=1), 0.5).quantile([0.3, 0.75]) == pytest.approx(
        [0, np.log(2)]
    )


def test_a_spike_and_slab_prior():
    m = pb.Model()
    m.effect = pb.ZeroInflated(pb.Normal(0, 2), 0.7)
    m.y = pb.Normal(m.effect, 1)
    spike, slab = 0.7 * stats.norm.pdf(2), 0.3 * stats.norm(0, 5**0.5).pdf(2)
    assert m.given(y=2).prob(m.effect == 0) == pytest.approx(spike / (spike + slab))


@pytest.mark.parametrize(
    ("family", "twin"),
    [
        (lambda eta: pb.Gamma(3, mean=np.exp(eta)), lambda eta: stats.gamma(3, 0, np.exp(eta) / 3)),
        (
            lambda eta: pb.Beta(mean=expit(eta), strength=5),
            lambda eta: stats.beta(5 * expit(eta), 5 * expit(-eta)),
        ),
    ],
    ids=["Gamma", "Beta"],
)
def test_a_regression_on_the_mean(family, twin):
    m = pb.Model()
    m.b = pb.Normal(0, 100)
    m.y = family(m.b * X)
    slopes = np.linspace(-4, 4, 2001)
    weights = twin(np.outer(slopes, X)).pdf(expit(Y)).prod(1) * stats.norm(0, 100).pdf(slopes)
    assert_allclose(summary(m.given(y=expit(Y))["b"]), moments(slopes, weights), atol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a.cumsum(),
        lambda a, b: np.cumsum(a * b),
        lambda a, b: np.stack([a, b]).T,
        lambda a, b: np.stack([a, b], axis=1) @ np.array([2.0, -1.0]),
        lambda a, b: np.column_stack([a, b]).T,
        lambda a, b: np.stack([a, b], axis=-1)[[2, 0], 1],
        lambda a, b: np.stack([a, b]).cumsum(axis=1),
        lambda a, b: np.stack([a, b], 1).cumsum(axis=0),
        lambda a, b: np.stack([a, b]).T @ np.stack([a, b]),
        lambda a, b: (np.stack([a, b], 1) @ CORR[:2])[:, 2],
        lambda a, b: a.T,
    ],
)
def test_vectors_combine_as_in_numpy(function):
    m = pb.Model()
    m.a, m.b = pb.Normal(0, 1).each(3), pb.Normal(1, 2).each(3)
    m.c = function(m.a, m.b)
    draws = m.given().sample(2, rng=0)
    assert_allclose(draws["c"], list(map(function, draws["a"], draws["b"])))


def test_running_totals_are_linear():
    m = pb.Model()
    m.step = pb.Normal(0, 1).each(range(2000, 2040))
    m.total = m.step.cumsum()
    m.y = pb.Normal(m.total[2009], 1)
    post = m.given(y=11)
    assert_allclose(post["total"].mean(), np.minimum(np.arange(1, 41), 10))
    assert "cumsum(step)" in repr(m)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda m: pb.LKJ(1), "at least 2"),
        (lambda m: pb.LKJ(2, eta=0), "eta must be positive"),
        (lambda m: pb.LKJ(2)[0, 2], "one entry"),
        (lambda m: m.R[0, 2], "positions 0 to 1"),
        (lambda m: m.u["z", 0], "no member"),
        (lambda m: m.u[SITE, 2], "positions 0 to 1"),
        (lambda m: pb.MultivariateNormal([0, 0], scales=[1, 1]), "either cov"),
        (lambda m: pb.MultivariateNormal(0, scales=[1, 1, 1], corr=m.R), "one scale"),
        (lambda m: pb.MultivariateNormal(0, scales=[1, -1], corr=m.R), "scales must be"),
        (lambda m: pb.MultivariateNormal(0, scales=[1, 1], corr=2 * np.eye(2)), "1s on its"),
        (lambda m: pb.MultivariateNormal(0, scales=[1, 1], corr=[[2, m.R[0, 1]], [0, 1]]), "1s on"),
        (lambda m: pb.OrderedLogit(0, [1, 1]), "rise"),
        (lambda m: pb.OrderedLogit(0, 1), "list"),
        (lambda m: pb.Poisson(1).each(2, ordered=True), "continuous"),
        (lambda m: pb.Normal([9, -9], 1).each(2, ordered=True), "unlikely to rise"),
        (lambda m: pb.ZeroInflated(3, 0.5), "distribution of counts"),
        (lambda m: pb.ZeroInflated(pb.Poisson(1), 2), "from 0 to 1"),
        (lambda m: pb.ZeroInflated(pb.Poisson([1, 2]), [0.1] * 3), "one for each"),
        (lambda m: pb.Gamma(2, rate=1, mean=1), "only one"),
        (lambda m: pb.Gamma(2, mean=0), "mean must be positive"),
        (lambda m: pb.Gamma([1, 2], mean=[1, 2, 3]), "line up"),
        (lambda m: pb.Beta(mean=1, strength=2), "mean must be"),
        (lambda m: pb.Beta(2, strength=2), "call must be"),
        (lambda m: m.u.cumsum(), "one of its axes"),
        (lambda m: np.stack([m.R[0, 1], 1], axis=1), "leave out axis"),
    ],
)
def test_bad_arguments_are_refused(make, words):
    m = pb.Model()
    m.R = pb.LKJ(2)
    m.u = pb.MultivariateNormal(0, scales=[1, 1], corr=m.R).each(SITE)
    with pytest.raises(pb.PlainBayesError, match=words):
        make(m)
