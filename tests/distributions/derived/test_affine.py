"""Shifts and multiples whose values rounding could confuse."""

import numpy as np
from pytest import approx
from scipy import special, stats

import plainbayes as pb


def test_a_multiple_of_a_heavy_count_can_be_maximised_and_reweighted():
    base = pb.PowerLaw(3)
    assert (-2 * base).min_of(2).cdf(-20) == approx(1 - stats.zipf.cdf(9, 3) ** 2)
    assert (2 * base).reweight(lambda x: x).sf(1e6) == approx(
        special.zeta(2, 500001) / np.pi**2 * 6
    )


def test_a_count_over_a_whole_number_has_the_values_that_one_types():
    assert (pb.Binomial(10, 0.5) / 10).expect(lambda p: p > 0.3) == approx(848 / 1024)
    assert (pb.Binomial(49, 0.9) / 49).support() == (0, 1)


def test_close_values_at_a_large_offset_are_told_apart():
    times = pb.Mixture([pb.Pmf([1.7e9 + 0.1, 1.7e9 + 0.2]), pb.Pmf([1.7e9 + 0.25])])
    assert times.prob_lt(1.7e9 + 0.2) == approx(0.25)
    assert (1e8 + 0.1 * pb.Poisson([3, 4])).cdf(1e8 + 0.3) == approx(stats.poisson.cdf(3, [3, 4]))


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


def test_an_atom_is_on_the_right_side_of_a_shifted_bound():
    d = pb.Normal().map(lambda x: np.maximum(x, 0.1)) + 0.2
    assert (d.prob_lt(0.3), d.cdf(0.3)) == approx((0, stats.norm.cdf(0.1)))
    assert (3 * (pb.Bernoulli(0.5) * pb.Normal())).prob_lt(0) == approx(0.25)
    late = pb.Normal(1.7e9, 1).map(lambda x: np.maximum(x, 1.7e9))
    assert late.prob_lt(1.7e9 + 1) == approx(stats.norm.cdf(1), abs=1e-5)
    cut = (1 + pb.Bernoulli(0.5) * pb.Normal()).truncate(1)
    assert (cut.prob_lt(1), (-cut).cdf(-1), cut.max_of(2).prob_lt(1)) == approx((0, 1, 0))
