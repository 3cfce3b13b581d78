"""Maps that would mislead a search through the function."""

import numpy as np
from pytest import approx, raises
from scipy import stats

import plainbayes as pb


def test_a_function_of_a_shifted_count_gets_whole_numbers():
    assert (pb.Binomial(3, 0.5) + 1).expect(lambda k: [0, 1, 2, 3, 4][k]) == approx(2.5)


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


def test_a_map_is_exact_at_a_sharp_turn_and_at_the_end_of_its_range():
    assert pb.Normal(0.3, 1).map(abs).support() == (0, np.inf)
    near_edge = 1 + np.array([1e-15, 1e-13, 1e-10, 1e-7])
    assert pb.Pareto(3).map(np.square).pdf(near_edge) == approx(1.5, rel=1e-5)


def test_values_that_floats_cannot_tell_apart_are_not_taken_for_one():
    with raises(pb.AccuracyError, match="round to one float"):
        pb.Normal(1e20, 1).map(lambda x: x - 1e20)
