"""Sums, products and ratios that break what a shortcut would like to assume."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import plainbayes as pb
from plainbayes.numerics.series import summation_rule

K = np.arange(1.0, 2001)


def test_an_infinite_mean_times_a_positive_draw_stays_infinite():
    assert ((pb.Pareto(0.5) - 5) * pb.Uniform(1, 2)).mean() == np.inf
    assert math.isnan((pb.Pareto(0.5) * pb.Uniform(-1, 2)).mean())


@pytest.mark.parametrize(
    ("divisor", "mean"),
    [
        (pb.Mixture([pb.Uniform(-2, -1), pb.Uniform(0, 1)]), np.inf),
        (pb.Mixture([pb.Uniform(-1, 0), pb.Uniform(1, 2)]), -np.inf),
        (pb.Pareto(3) - 1, np.inf),
        (-pb.LogNormal(0, 8), -np.exp(32)),
        (pb.Uniform(1e-50, 1), np.log(1e50)),
    ],
)
def test_a_reciprocal_diverges_only_on_the_side_that_reaches_zero(divisor, mean):
    assert (1 / divisor).mean() == approx(mean)


def test_a_product_has_a_finite_density_close_to_zero():
    x = np.array([1e-60, 1e-200])
    assert (pb.Normal() * pb.Normal()).pdf(x) == approx(special.k0(x) / np.pi)


def test_a_sum_runs_across_the_gaps_in_a_multiple_of_a_count():
    base = pb.PowerLaw(2)
    truth = base.pmf(K) @ stats.norm.sf(1000 - 2 * K) + stats.zipf.sf(2000, 2)
    assert (2 * base + pb.Normal()).sf(1000) == approx(truth)
    assert (pb.Normal() - 2 * base).cdf(-1000) == approx(truth)
    assert (0.5 * base + pb.Normal(0, 0.25)).sf(250) == approx(truth)
    assert (100 * pb.Bernoulli([1e-4, 0.5]) + pb.Normal()).sf(50) == approx([1e-4, 0.5])


def test_a_sum_crosses_the_valley_between_two_peaks():
    counts = pb.Mixture(pb.Poisson([[1, 1000], [2, 1000]]), [1, 1e-6])
    truth = 1e-6 / (1 + 1e-6) * stats.poisson.pmf(K, 1000) @ stats.norm.pdf(1000, K, 30)
    assert (counts + pb.Normal(0, 30)).pdf(1000) == approx([truth] * 2, rel=1e-9, abs=0)
    rare = pb.Categorical([[1 - 1e-4, *[0] * 300, 1e-4]])
    assert (rare + pb.Normal()).sf(200) == approx([1e-4])


def test_a_far_spike_beside_an_endless_tail_is_counted():
    d = pb.Mixture([pb.Pmf([10**6]), pb.PowerLaw(3)])
    assert d.expect(lambda k: k) == approx((1e6 + stats.zipf.mean(3)) / 2)
    assert d.truncate(2).expect(lambda k: k == 1e6) == approx(1 / (1 + stats.zipf.sf(1, 3)))


def test_vectors_of_different_lengths_do_not_add():
    with pytest.raises(pb.PlainBayesError):
        pb.MultivariateNormal([0], [[1]]) + pb.MultivariateNormal([0, 0], np.eye(2))


def test_a_mean_far_from_zero_is_accurate_beside_the_spread():
    mean = (2**24 + pb.Weibull(2)).truncate(upper=2**24 + 1.6).mean() - 2**24
    assert mean == approx(stats.weibull_min(2).expect(ub=1.6, conditional=True))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_std_holds_where_the_variance_is_out_of_range(unit):
    families = pb.Laplace(), pb.StudentT(5), pb.Pareto(3), pb.Weibull(2), pb.HalfNormal()
    for d in (*families, pb.InverseGamma(4), pb.Uniform()):
        assert (unit * d).std() / unit == approx(d.std())


def test_a_sum_may_start_where_floats_hold_no_fractions():
    far = (pb.PowerLaw(2.5) - pb.Pareto(1.5)).logpdf(1e20)
    assert far == approx(-2.5 * np.log(1e20) - np.log(special.zeta(2.5)))
    rule = summation_rule(lambda k: -2 * np.log(k), 1e20, np.inf)
    assert rule.log_total == approx(np.log(1e-20))


def test_a_factor_that_is_surely_zero_outweighs_infinite_moments():
    for heavy in (pb.Pareto(0.5), pb.Cauchy(0, 1)):
        nothing = pb.Bernoulli(0) * heavy
        assert (nothing.mean(), nothing.var()) == (0, 0)
    assert (pb.Bernoulli(0.1) * pb.Pareto(0.5)).mean() == np.inf
