import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from plainbayes.numerics.windows import widening_sum, window

ZERO, INF = np.zeros((1, 1)), np.full((1, 1), np.inf)


def test_each_window_moves_to_its_own_mass():
    rates = np.array([[0.5, 30], [900, 4000]])
    zeros = np.zeros((2, 2))
    found = widening_sum(lambda k: stats.poisson.logpmf(k, rates[:, None]), zeros, INF, zeros)
    assert_allclose(found.log_totals, 0, atol=1e-10)
    assert_allclose((found.values * np.exp(found.logs)).sum(axis=1), rates, rtol=1e-10)
    assert (found.error < 1e-15).all()


def test_terms_past_a_limit_do_not_count():
    upper = np.array([[3.0], [10.0]])
    found = window(np.log, np.ones((2, 1)), upper, upper, 64)
    assert_allclose(np.exp(found.log_totals), [[6], [55]])
    assert not found.error.any()


def test_gaps_at_the_rim_are_not_taken_for_the_end():
    found = widening_sum(
        lambda k: np.where(k % 4 == 0, -k / 50, -np.inf), ZERO, INF, ZERO, rim=0.05
    )
    assert np.exp(found.log_totals) == pytest.approx(-1 / np.expm1(-4 / 50), rel=1e-13)


def test_a_heavy_tail_and_an_empty_window_do_not_pass_as_faded():
    heavy = widening_sum(lambda k: -2 * np.log1p(k), ZERO, INF, ZERO, widest=1000)
    assert heavy.error == pytest.approx(1000**-2 / special.zeta(2), rel=1e-3)
    assert np.isnan(widening_sum(lambda k: k - np.inf, ZERO, INF, ZERO).error)
