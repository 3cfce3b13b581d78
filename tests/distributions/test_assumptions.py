"""Inputs that pass the test for a shortcut, and break what the shortcut would like to assume."""

import math

import numpy as np
import pandas as pd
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


def test_a_multiple_of_a_heavy_count_can_be_maximised_and_reweighted():
    base = pb.PowerLaw(3)
    assert (-2 * base).min_of(2).cdf(-20) == approx(1 - stats.zipf.cdf(9, 3) ** 2)
    assert (2 * base).reweight(lambda x: x).sf(1e6) == approx(
        special.zeta(2, 500001) / np.pi**2 * 6
    )


def test_a_far_spike_beside_an_endless_tail_is_counted():
    d = pb.Mixture([pb.Pmf([10**6]), pb.PowerLaw(3)])
    assert d.expect(lambda k: k) == approx((1e6 + stats.zipf.mean(3)) / 2)
    assert d.truncate(2).expect(lambda k: k == 1e6) == approx(1 / (1 + stats.zipf.sf(1, 3)))


def test_a_count_over_a_whole_number_has_the_values_that_one_types():
    assert (pb.Binomial(10, 0.5) / 10).expect(lambda p: p > 0.3) == approx(848 / 1024)
    assert (pb.Binomial(49, 0.9) / 49).support() == (0, 1)


def test_close_values_at_a_large_offset_are_told_apart():
    times = pb.Mixture([pb.Pmf([1.7e9 + 0.1, 1.7e9 + 0.2]), pb.Pmf([1.7e9 + 0.25])])
    assert times.prob_lt(1.7e9 + 0.2) == approx(0.25)
    assert (1e8 + 0.1 * pb.Poisson([3, 4])).cdf(1e8 + 0.3) == approx(stats.poisson.cdf(3, [3, 4]))


def test_a_function_of_a_shifted_count_gets_whole_numbers():
    assert (pb.Binomial(3, 0.5) + 1).expect(lambda k: [0, 1, 2, 3, 4][k]) == approx(2.5)


def test_a_shifted_improper_prior_can_be_cut():
    assert (pb.Flat(0) + 1).truncate(upper=5).mean() == approx(3)


def test_a_fraction_of_a_count_is_not_taken_for_a_count_in_a_model():
    m = pb.Model()
    m.p = pb.Beta(2, 2)
    m.share = pb.Binomial(10, m.p) / 10
    chance = pb.BetaBinomial(10, 2, 2).sf(3)
    assert m.given().prob(m.share > 0.3) == approx(chance)
    assert m.given().predict(pb.Binomial(10, m.p) / 10).sf(0.3) == approx(chance)
    assert m.given(share=0.3)["p"].mean() == approx(5 / 14)


def test_a_number_among_labels_can_equal_a_count():
    assert pb.Pmf([1, "a"]).prob_eq(pb.Bernoulli(0.5)) == approx(0.25)


def test_the_mode_of_a_sum_may_be_in_its_first_thousandth():
    assert (pb.Geometric(4e-4) + pb.Bernoulli(0.5)).mode() == 2


def test_a_function_may_overflow_where_a_short_count_has_no_mass():
    d, growth = pb.Binomial(1000, 0.01), 0.99 + 0.01 * np.e
    assert d.expect(np.exp) == approx(growth**1000)
    assert d.reweight(np.exp).mean() == approx(10 * np.e / growth)


def test_steps_that_come_back_between_grid_points_are_found():
    weekday = pb.Uniform(0, 3650).map(lambda day: np.floor(day) % 7)
    assert weekday.probs == approx(np.bincount(np.arange(3650) % 7) / 3650)


def test_a_map_that_jumps_leaves_a_gap_that_integrals_cross():
    base = stats.gamma(0.5, scale=0.5)
    d = pb.Gamma(0.5, rate=2).map(lambda x: np.where(x > 1, x + 1, -x))
    assert d.max_of(2).expect(lambda y: y > 1) == approx(1 - base.cdf(1) ** 2)


def test_a_map_that_is_mostly_flat_keeps_its_support_and_its_atom():
    assert pb.Normal().map(lambda x: np.clip(abs(x), 2, 3)).support() == (2, 3)
    excess = pb.Normal().map(lambda x: np.maximum(x, 1)) - 1
    assert excess.prob_eq(0) == approx(stats.norm.cdf(1))


def test_an_atom_is_on_the_right_side_of_a_shifted_bound():
    d = pb.Normal().map(lambda x: np.maximum(x, 0.1)) + 0.2
    assert (d.prob_lt(0.3), d.cdf(0.3)) == approx((0, stats.norm.cdf(0.1)))
    assert (3 * (pb.Bernoulli(0.5) * pb.Normal())).prob_lt(0) == approx(0.25)
    late = pb.Normal(1.7e9, 1).map(lambda x: np.maximum(x, 1.7e9))
    assert late.prob_lt(1.7e9 + 1) == approx(stats.norm.cdf(1), abs=1e-5)
    cut = (1 + pb.Bernoulli(0.5) * pb.Normal()).truncate(1)
    assert (cut.prob_lt(1), (-cut).cdf(-1), cut.max_of(2).prob_lt(1)) == approx((0, 1, 0))


def test_a_small_hdi_finds_a_narrow_peak():
    d = pb.Mixture([pb.Normal(), pb.Normal(1.1, 1e-4)], [0.98, 0.02])
    assert d.hdi(0.015) == approx((1.1, 1.1), abs=2e-4)


def test_the_mode_of_a_widely_spread_kde_is_at_its_cluster():
    samples = np.append(np.arange(2000.0), [1700] * 5)
    assert pb.Kde(samples, bandwidth=0.5).mode() == approx(1700)


def test_a_series_of_likelihoods_goes_by_its_index():
    counts = pd.Series([3, 3, 3, 2, 2, 1]).value_counts()
    assert pb.Pmf([1, 2, 3]).update(counts).probs == approx([1 / 6, 2 / 6, 3 / 6])
    assert pb.Pmf(["a", "b"], pd.Series({"b": 3, "a": 1}))["b"] == 0.75
    with pytest.raises(pb.PlainBayesError, match="no entry for 'a'"):
        pb.Pmf(["a", "b"]).update(pd.Series({"b": 0.3, "A": 0.2}))


@pytest.mark.parametrize(
    "pair_up",
    [
        pb.Beta,
        pb.Pmf,
        lambda a, b: pb.Kde(a, weights=b),
        lambda a, b: pb.Normal(a) - pb.Normal(b),
        lambda a, b: pb.Normal(a).cdf(b),
        lambda a, b: pb.Beta(a, 1).prob_gt(pb.Beta(b, 1)),
        lambda a, b: pb.Mixture(pb.Normal(a), b),
        lambda a, b: pb.Multinomial(3, a / 3).pmf(b),
    ],
)
def test_series_in_different_orders_are_refused(pair_up):
    series = pd.Series({"a": 1, "b": 2})
    pair_up(series, series)
    with pytest.raises(pb.PlainBayesError, match="different orders"):
        pair_up(series, series[::-1])


def test_a_bayes_table_pairs_likelihoods_with_hypotheses_as_typed():
    assert pb.bayes_table([3, 1], [0.9, 0.1]).posterior[3] == approx(0.9)


def test_vectors_of_different_lengths_do_not_add():
    with pytest.raises(pb.PlainBayesError):
        pb.MultivariateNormal([0], [[1]]) + pb.MultivariateNormal([0, 0], np.eye(2))


def test_a_point_where_two_pieces_meet_is_not_a_peak():
    bins = pb.Mixture(pb.Uniform([0, 1, 5], [1, 2, 6]), [2, 2, 3])
    assert 5 <= bins.mode() <= 6
    assert bins.hdr(0.4) == [approx((5, 6))]


def test_a_map_is_exact_at_a_sharp_turn_and_at_the_end_of_its_range():
    assert pb.Normal(0.3, 1).map(abs).support() == (0, np.inf)
    near_edge = 1 + np.array([1e-15, 1e-13, 1e-10, 1e-7])
    assert pb.Pareto(3).map(np.square).pdf(near_edge) == approx(1.5, rel=1e-5)


def test_a_mean_far_from_zero_is_accurate_beside_the_spread():
    mean = (2**24 + pb.Weibull(2)).truncate(upper=2**24 + 1.6).mean() - 2**24
    assert mean == approx(stats.weibull_min(2).expect(ub=1.6, conditional=True))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_std_holds_where_the_variance_is_out_of_range(unit):
    families = pb.Laplace(), pb.StudentT(5), pb.Pareto(3), pb.Weibull(2), pb.HalfNormal()
    for d in (*families, pb.InverseGamma(4), pb.Uniform()):
        assert (unit * d).std() / unit == approx(d.std())


def test_a_quantile_within_an_atom_is_that_atom():
    d = pb.Gamma(0.5, rate=2).map(lambda x: np.maximum(x, 1)) * pb.Pmf([-6, 0, 1])
    assert d.quantile(0.45) == 0


def test_a_sum_may_start_where_floats_hold_no_fractions():
    far = (pb.PowerLaw(2.5) - pb.Pareto(1.5)).logpdf(1e20)
    assert far == approx(-2.5 * np.log(1e20) - np.log(special.zeta(2.5)))
    rule = summation_rule(lambda k: -2 * np.log(k), 1e20, np.inf)
    assert rule.log_total == approx(np.log(1e-20))


def test_the_densest_region_of_a_long_count_includes_a_spike():
    spike, bulk = pb.Mixture([pb.Pmf([0]), pb.Poisson(1e10)]).hdr(0.7)
    assert spike == (0, 0)
    assert np.diff(stats.poisson.cdf(bulk, 1e10)) == approx(0.4, abs=1e-4)


def test_a_single_precision_value_is_found_in_its_own_table():
    values = np.float32([0.2, 0.7])
    assert pb.Pmf(values).cdf(values).tolist() == [0.5, 1]


def test_a_grid_as_fine_as_rounding_does_not_collapse():
    assert len(pb.Pmf(1.7e9 + np.arange(1000) * 1e-6)) == 1000


def test_a_set_cannot_be_given_weights():
    with pytest.raises(pb.PlainBayesError, match="no order"):
        pb.Pmf({"a", "b"}, [1, 2])


def test_an_integral_that_misses_lone_kernels_is_refused():
    samples = np.random.default_rng(1).standard_cauchy(1000) * 1e3
    with pytest.raises(pb.PlainBayesError, match="could not be integrated"):
        pb.Kde(samples, bandwidth=0.1).expect(lambda x: x)


def test_a_factor_that_is_surely_zero_outweighs_infinite_moments():
    for heavy in (pb.Pareto(0.5), pb.Cauchy(0, 1)):
        nothing = pb.Bernoulli(0) * heavy
        assert (nothing.mean(), nothing.var()) == (0, 0)
    assert (pb.Bernoulli(0.1) * pb.Pareto(0.5)).mean() == np.inf
