import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import plainbayes as pb
from plainbayes.distributions.searches import smooth_quantile

LEVELS = np.array([0, 1e-12, 0.05, 0.5, 0.99, 1 - 2.0**-30, 1])


@pytest.mark.parametrize(
    ("d", "twin"),
    [
        (pb.Gamma(0.3, rate=1), stats.gamma(0.3)),
        (pb.Beta(2, 400), stats.beta(2, 400)),
        (pb.Cauchy(1, 1), stats.cauchy(1)),
        (pb.Normal(np.array([[1.0], [50]]), 2), stats.norm([[1], [50]], 2)),
    ],
)
def test_newton_and_the_search_behind_it_give_every_quantile(d, twin):
    with np.errstate(all="ignore"):
        assert_allclose(smooth_quantile(d, LEVELS), twin.ppf(LEVELS), rtol=2e-7)
        assert_allclose(smooth_quantile(d, LEVELS[2:5]), twin.ppf(LEVELS[2:5]), rtol=1e-11)


def test_a_short_step_on_a_spike_is_not_taken_for_the_answer():
    d = pb.Mixture(pb.Normal(0, [1e-12, 1]), [0.5, 0.5])
    with np.errstate(all="ignore"):
        found = smooth_quantile(d, np.array([0.5, 0.5 + 1e-9, 0.7]))
    assert_allclose(d.cdf(found), [0.5, 0.5 + 1e-9, 0.7], atol=1e-12)


def test_the_mode_of_a_sum_may_be_in_its_first_thousandth():
    assert (pb.Geometric(4e-4) + pb.Bernoulli(0.5)).mode() == 2


def test_a_small_hdi_finds_a_narrow_peak():
    d = pb.Mixture([pb.Normal(), pb.Normal(1.1, 1e-4)], [0.98, 0.02])
    assert d.hdi(0.015) == approx((1.1, 1.1), abs=2e-4)


def test_a_point_where_two_pieces_meet_is_not_a_peak():
    bins = pb.Mixture(pb.Uniform([0, 1, 5], [1, 2, 6]), [2, 2, 3])
    assert 5 <= bins.mode() <= 6
    assert bins.hdr(0.4) == [approx((5, 6))]


def test_a_quantile_within_an_atom_is_that_atom():
    d = pb.Gamma(0.5, rate=2).map(lambda x: np.maximum(x, 1)) * pb.Pmf([-6, 0, 1])
    assert d.quantile(0.45) == 0


def test_the_densest_region_of_a_long_count_includes_a_spike():
    spike, bulk = pb.Mixture([pb.Pmf([0]), pb.Poisson(1e10)]).hdr(0.7)
    assert spike == (0, 0)
    assert np.diff(stats.poisson.cdf(bulk, 1e10)) == approx(0.4, abs=1e-4)
