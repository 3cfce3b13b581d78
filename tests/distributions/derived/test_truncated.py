import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import plainbayes as pb
from plainbayes.expressions import Variable


def normal(x):
    return -(x**2) / 2


@pytest.mark.parametrize(
    ("base", "log_f", "lower", "upper"),
    [
        (pb.Normal(), normal, -1, 2),
        (pb.Normal(), normal, 4, 9),
        (pb.Normal(), normal, 40, 42),
        (pb.Normal(), normal, -1000.05, -1000),
        (pb.Normal(), normal, 0.5, 0.5 + 1e-7),
        (pb.Normal(0, 1e6), lambda x: normal(x / 1e6), 0, 1),
        (pb.Gamma(16, rate=0.1), lambda x: 15 * mp.log(x) - x / 10, 1, 500),
        (pb.Gamma(2000, rate=1), lambda x: 1999 * mp.log(x) - x, 480, 500),
        (pb.Gamma(3, rate=2), lambda x: 2 * mp.log(x) - 2 * x, 900, 930),
        (pb.Gamma(0.5, rate=1), lambda x: -mp.log(x) / 2 - x, 0, 1e-3),
        (pb.Beta(5, 10), lambda x: 4 * mp.log(x) + 9 * mp.log(1 - x), 0.2, 0.6),
        (pb.Beta(3, 5000), lambda x: 2 * mp.log(x) + 4999 * mp.log(1 - x), 0.5, 0.505),
        (pb.Exponential(rate=2), lambda x: -2 * x, 1, 3),
        (pb.Weibull(2, 1), lambda x: mp.log(x) - x**2, 30, 31),
    ],
    ids=lambda value: "" if callable(value) else str(value),
)
def test_it_is_accurate_in_far_tails_and_narrow_ranges(base, log_f, lower, upper):
    d = base.truncate(lower, upper)
    with mp.workdps(30):
        top = log_f(mp.mpf(d.median()))

        def integral(g, stop=upper):
            return mp.quad(lambda x: g(x) * mp.exp(log_f(x) - top), mp.linspace(lower, stop, 3))

        total = integral(lambda x: 1)
        mean = integral(lambda x: x) / total
        sd = float(mp.sqrt(integral(lambda x: (x - mean) ** 2) / total))
        assert integral(lambda x: 1, d.quantile(0.05)) / total == pytest.approx(0.05, abs=1e-8)
    assert d.mean() == pytest.approx(float(mean), rel=0, abs=1e-8 * sd)
    assert d.std() == pytest.approx(sd, rel=1e-8, abs=0)
    assert d.pdf(d.median()) == pytest.approx(float(1 / total), rel=1e-9)


def test_a_cut_count_is_accurate_far_out():
    k = np.arange(400, 450)
    probs = np.cumprod(3 / k) / np.cumprod(3 / k).sum()
    d = pb.Poisson(3).truncate(400)
    assert d.pmf(k) == pytest.approx(probs, rel=1e-9, abs=0)
    assert (d.mean(), d.mode(), d.quantile(0.999)) == pytest.approx(
        (k @ probs, 400, 401), rel=1e-11
    )


def test_the_result_is_the_simplest_form():
    gamma = pb.Gamma(16, rate=0.1)
    assert gamma.truncate(0) is gamma is gamma.truncate()
    assert pb.Uniform(0, 10).truncate(2, 20) == pb.Flat(2).truncate(upper=10) == pb.Uniform(2, 10)
    assert pb.Flat().truncate(0) == pb.Flat(0)
    assert pb.DiscreteUniform(1, 10).truncate(2.5, 7.5) == pb.DiscreteUniform(3, 7)
    assert pb.Pareto(2, 1).truncate(5) == pb.Pareto(2, 5)
    assert repr(gamma.truncate(1).truncate(0, 500)) == "Gamma(16, rate=0.1), cut to [1, 500]"
    assert repr(pb.Normal().truncate(upper=Variable("top"))) == "Normal(0, 1), cut to (−∞, top]"


def test_the_mode_of_a_cut_valley_is_its_higher_edge():
    assert pb.Beta(0.5, 0.5).truncate(0.3, 0.9).mode() == 0.9
    assert pb.Categorical([0.5, 0.1, 0.3, 0.1]).truncate(1).mode() == 2


@pytest.mark.parametrize(
    ("d", "lower", "upper"),
    [
        (pb.Beta(2, 2), 2, 3),
        (pb.Normal(), 1, -1),
        (pb.Normal(), 1, 1),
        (pb.Poisson(3), 1.2, 1.8),
        (pb.Poisson(0), 1, None),
        (pb.Uniform(0, 1), 2, None),
    ],
)
def test_an_empty_range_is_refused(d, lower, upper):
    with pytest.raises(pb.PlainBayesError, match="no probability from"):
        d.truncate(lower, upper)


def test_a_large_offset_costs_no_accuracy():
    found = pb.Normal(1.7e9, 1e-3).truncate(1.7e9).std()
    assert found == pytest.approx(1e-3 * np.sqrt(1 - 2 / np.pi), rel=1e-12)


@pytest.mark.parametrize(
    "base",
    [
        pb.Poisson(40),
        pb.Binomial(300, 0.2),
        pb.NegativeBinomial(2.5, 0.05),
        pb.Geometric(0.02),
        pb.BetaBinomial(300, 2, 5),
    ],
    ids=repr,
)
def test_a_batch_of_cut_counts_has_the_moments_of_its_sums(base):
    lower = np.array([0, 0, 1, 30, 30, 50, 70, 200, 290.0])
    upper = np.array([3, 60, np.inf, 31, 90, 50, np.inf, 260, np.inf])
    k = np.arange(4000.0)[:, None]
    probs = softmax(np.where((k >= lower) & (k <= upper), base.logpmf(k), -np.inf), axis=0)
    mean = (probs * k).sum(0)
    cut = base.truncate(lower, upper)
    assert_allclose(cut.mean(), mean, rtol=1e-11)
    assert_allclose(cut.var(), (probs * (k - mean) ** 2).sum(0), rtol=1e-9, atol=1e-20)


def test_a_batch_of_any_cut_family_has_the_moments_of_its_members():
    cut = pb.Weibull(2, 1).truncate([0.1, 1, 6], [0.2, np.inf, np.inf])
    assert_allclose(cut.mean(), [member.mean() for member in cut], rtol=1e-10)
    assert_allclose(cut.var(), [member.var() for member in cut], rtol=1e-9)


def test_the_greater_of_two_wide_counts_has_its_exact_mean():
    m = pb.Model()
    m.a, m.b = pb.Geometric(0.002), pb.Geometric(0.001)
    post = m.given(m.a > m.b)
    assert post["a"].mean() == pytest.approx(1 / (1 - 0.998 * 0.999) + 500, rel=1e-9)


def test_values_that_are_not_whole_are_cut_where_they_are():
    halves = (pb.Poisson([1, 2]) * 0.5).truncate(0.5, 1.5)
    assert_allclose(halves.mean(), pb.Poisson([1, 2]).truncate(1, 3).mean() / 2)
    mixed = pb.Mixture(pb.Bernoulli(0.5) * [0.25, 0.5])
    assert mixed.truncate(0.1, 0.6).mean() == pytest.approx(0.375)
    assert mixed.quantile(0.7) == 0.25


def test_rounding_far_in_a_tail_does_not_pass_for_mass():
    scale = np.geomspace(1e-30, 1e-6, 2000)
    cut = pb.HalfNormal(scale).truncate(0.5, np.inf)
    # At its edge the density is the Normal's hazard, which is about x / scale².
    assert np.all(cut.logpdf(0.5) <= np.log(0.5 / scale**2) + 1e-3)
