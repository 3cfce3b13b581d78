"""The form with a mean and a shape."""

import pickle

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import plainbayes as pb


def log_pmf(k, mean, shape):
    k, mean, n = map(mp.mpf, (k, mean, shape))
    ways = mp.loggamma(k + n) - mp.loggamma(n) - mp.loggamma(k + 1)
    return ways - n * mp.log1p(mean / n) - k * mp.log1p(n / mean)


@pytest.mark.parametrize("shape", [1e-12, 0.3, 7, 2e4, 3e13, 1e30])
@pytest.mark.parametrize("mean", [1e-20, 0.2, 3, 5e4, 1e12])
def test_probabilities_keep_their_digits(mean, shape):
    d = pb.NegativeBinomial(mean=mean, shape=shape)
    k = np.unique(np.round([0, 1, 7, mean, mean + 3 * d.std()]))
    with mp.workdps(80):
        truth = [float(log_pmf(each, mean, shape)) for each in k]
    # At a mean of 1e12, its last binary digit alone moves the log by 4e-10.
    assert_allclose(d.logpmf(k), truth, rtol=1e-12, atol=5e-10)
    assert (d.mean(), d.var()) == pytest.approx((mean, mean + mean**2 / shape), rel=1e-14, abs=0)


@pytest.mark.parametrize("shape", [0.3, 7, 2e4, 3e13, 1e30])
@pytest.mark.parametrize("mean", [1e-20, 0.2, 3])
def test_tails_keep_their_digits(mean, shape):
    d = pb.NegativeBinomial(mean=mean, shape=shape)
    with mp.workdps(80):
        terms = [mp.exp(log_pmf(k, mean, shape)) for k in range(600)]
        for k in (0, 2, 9, 150):
            assert d.logsf(k) == pytest.approx(float(mp.log(mp.fsum(terms[k + 1 :]))), rel=1e-10)
            assert d.cdf(k) == pytest.approx(float(mp.fsum(terms[: k + 1])), rel=1e-10)


def test_a_batch_may_lie_on_both_sides_of_even_odds():
    mean, shape, levels = np.array([0.5, 40, 3]), np.array([9, 2, 3]), [[0.01], [0.5], [0.99]]
    d = pb.NegativeBinomial(mean=mean, shape=shape)
    truth, k = stats.nbinom(shape, shape / (shape + mean)), np.array([[0], [3], [50]])
    assert_allclose([d.cdf(k), d.sf(k)], [truth.cdf(k), truth.sf(k)], rtol=1e-11)
    assert_array_equal(d.quantile(levels), truth.ppf(levels))
    assert_array_equal(d.mode(), truth.pmf(np.arange(99)[:, None]).round(12).argmax(axis=0))
    assert pickle.loads(pickle.dumps(d))[1] == pb.NegativeBinomial(mean=40, shape=2)


@pytest.mark.parametrize("shape", [2, 1e30])
def test_draws_follow_the_probabilities(shape):
    d = pb.NegativeBinomial(mean=3, shape=shape)
    counts = np.bincount(d.sample(20_000, rng=0).clip(max=8))
    assert stats.chisquare(counts, 20_000 * np.append(d.pmf(range(8)), d.sf(7))).pvalue > 0.01


def test_a_mean_of_zero_is_certain():
    assert pb.NegativeBinomial(mean=0, shape=2).pmf([0, 1]).tolist() == [1, 0]


def test_sums_are_closed_only_where_the_odds_agree():
    d = pb.NegativeBinomial(mean=3, shape=1e30)
    assert repr(d.sum_of(2)) == repr(d + d) == "NegativeBinomial(mean=6, shape=2e+30)"
    other = pb.NegativeBinomial(mean=4, shape=1e30)
    assert (d + other).pmf(5) == pytest.approx(stats.poisson.pmf(5, 7))
    mixed = pb.NegativeBinomial(mean=7 / 3, shape=7) + pb.NegativeBinomial(2, 0.75)
    assert repr(mixed) == "NegativeBinomial(mean=3, shape=9)"


@pytest.mark.parametrize("given", [{"mean": 3}, {"shape": 2, "p": 0.5}, {"mean": -1, "shape": 2}])
def test_a_bad_call_is_named(given):
    with pytest.raises(pb.PlainBayesError, match=r"NegativeBinomial.*mean"):
        pb.NegativeBinomial(**given)


def test_both_parameters_may_be_unknown():
    y, m = np.array([0, 3, 9, 1, 14, 2]), pb.Model()
    m.a, m.shape = pb.Normal(1, 1), pb.LogNormal(0, 1)
    m.y = pb.NegativeBinomial(mean=np.exp(m.a), shape=m.shape)
    a, s = np.meshgrid(np.linspace(-4, 7, 300), np.linspace(-6, 7, 300))
    logs = stats.nbinom.logpmf(y[:, None, None], np.exp(s), 1 / (1 + np.exp(a - s))).sum(axis=0)
    weights = np.exp(logs - (a - 1) ** 2 / 2 - s**2 / 2)
    post = m.given(y=y)
    assert post["a"].mean() == pytest.approx(np.average(a, weights=weights), abs=1e-6)
    assert "NegativeBinomial(mean=exp(a), shape=shape)" in str(post.explain())


def test_a_prediction_from_a_very_sure_rate_is_a_poisson():
    m = pb.Model()
    m.rate = pb.Gamma(3e13, rate=1e13)
    m.k = pb.Poisson(m.rate)
    assert m.given()["k"].pmf(7) == pytest.approx(stats.poisson.pmf(7, 3), rel=1e-10)
    assert m.given(k=7).log_evidence == pytest.approx(stats.poisson.logpmf(7, 3), rel=1e-10)


def test_the_complement_of_a_tiny_chance_keeps_it():
    assert (1 - pb.Bernoulli(1e-20)).pmf(0) == pytest.approx(1e-20, rel=1e-12, abs=0)
    assert 1 - pb.Bernoulli(0.25) == pb.Bernoulli(0.75)
