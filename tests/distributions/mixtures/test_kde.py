import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, stats

import plainbayes as pb


@pytest.mark.parametrize("weights", [None, np.arange(40)])
def test_the_default_is_scotts_rule(weights):
    samples, x = np.random.default_rng(0).gamma(3, size=40), np.linspace(-2, 12, 30)
    expected = stats.gaussian_kde(samples, weights=weights)(x)
    kde, fine = pb.Kde(samples, weights=weights), np.linspace(0, 8, 8001)
    assert_allclose(kde.pdf(x), expected, rtol=1e-10)
    assert kde.mode() == approx(fine[kde.pdf(fine).argmax()], abs=1e-3)


def test_kernels_are_reflected_at_a_bound(reference):
    kde = pb.Kde([0.02, 0.05, 0.11, 0.3, 0.42, 0.9, 1.7], bandwidth=0.25, lower=0)
    expected = reference("hard_inputs")["kde_waiting_times"]["expected"]
    assert_allclose([kde.cdf(0), kde.pdf(0), kde.cdf(0.1), kde.mean()], list(expected.values()))


@pytest.mark.parametrize("bandwidth", [0.05, 0.6, 1e9])
def test_two_bounds_fold_the_kernels_back_and_forth(bandwidth):
    samples, x, j = np.array([2.1, 2.2, 2.9]), np.linspace(2, 3, 9), np.arange(1, 200)
    kde = pb.Kde(samples, bandwidth, lower=2, upper=3)
    # The heat equation with insulated ends has this cosine series.
    terms = np.exp(-0.5 * (np.pi * j * bandwidth) ** 2) * np.cos(
        np.pi * j * np.c_[samples - 2]
    ).mean(0)
    assert_allclose(kde.pdf(x), 1 + 2 * np.cos(np.pi * j * np.c_[x - 2]) @ terms, atol=1e-11)
    assert kde.mean() == approx(integrate.quad(lambda x: x * kde.pdf(x), 2, 3)[0])
    assert kde.var() == approx(
        integrate.quad(lambda x: (x - kde.mean()) ** 2 * kde.pdf(x), 2, 3)[0]
    )
    assert kde.cdf(kde.quantile(0.3)) == approx(0.3)
    assert stats.kstest(kde.sample(2000, rng=0), kde.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"samples": [0.7] * 7}, "all equal.*bandwidth"),
        ({"samples": [1, 2], "weights": [1, 0]}, "all equal"),
        ({"samples": [1, np.nan]}, "finite"),
        ({"samples": []}, "samples"),
        ({"samples": [1, 2], "bandwidth": 0}, "positive"),
        ({"samples": [-1, 2], "lower": 0}, "bounds"),
        ({"samples": [1, 2], "weights": [1]}, "one weight for each"),
    ],
)
def test_bad_samples_are_refused(options, words):
    with pytest.raises(pb.PlainBayesError, match=words):
        pb.Kde(**options)


def test_the_mode_of_a_widely_spread_kde_is_at_its_cluster():
    samples = np.append(np.arange(2000.0), [1700] * 5)
    assert pb.Kde(samples, bandwidth=0.5).mode() == approx(1700)


def test_an_integral_that_misses_lone_kernels_is_refused():
    samples = np.random.default_rng(1).standard_cauchy(1000) * 1e3
    with pytest.raises(pb.PlainBayesError, match="could not be integrated"):
        pb.Kde(samples, bandwidth=0.1).expect(lambda x: x)
