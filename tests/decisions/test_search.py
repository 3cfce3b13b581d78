"""The best action is found wherever it is, and a loss is infinite only if a mean is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plainbayes as pb


def test_the_best_of_many_peaks_is_found():
    def gain(action, x):
        # The scan sees the best peak, at 79.5, lower than most of the other eighteen.
        return np.cos(action * 2 * np.pi / 5.3) * (1 + 1e-3 * (abs(action - 79.5) < 2)) + 0 * x

    assert pb.decide(pb.Normal(), pb.Between(0, 100), gain).best == pytest.approx(79.5)


def test_a_large_prize_in_the_far_tail_is_seen():
    def gain(action, x):
        return -((action - 1) ** 2) + 1e14 * (x > 7) * (abs(action - 8) < 0.5)

    assert pb.decide(pb.Normal(), pb.Between(0, 10), gain).best == pytest.approx(7.5)


@pytest.mark.parametrize("seed", [3, 6, 7])
def test_the_best_price_for_a_long_table_is_the_best_of_all_its_values(seed):
    worths = np.sort(np.random.default_rng(seed).uniform(0, 100, 20_000))
    choice = pb.decide(pb.Pmf(worths), pb.Between(0, 100), lambda price, x: price * (x >= price))
    assert choice.gain == pytest.approx((worths * np.arange(20_000, 0, -1)).max() / 20_000, 1e-11)


def test_losses_among_independent_copies_of_the_eight_schools_are_finite():
    m = pb.Model()
    m.mu, m.tau = pb.Normal(0, 5), pb.HalfCauchy(5)
    m.theta = pb.Normal(m.mu, m.tau).each(8)
    m.y = pb.Normal(m.theta, [15, 10, 16, 11, 9, 11, 10, 18])
    post, rng = m.given(y=[28, 8, -3, 7, -1, 1, 18, 12]), np.random.default_rng(0)
    options = [post[m.theta[i]].resolved for i in range(8)]
    draws = np.array([option.sample(200_000, rng) for option in options])
    assert_allclose(pb.expected_loss(options), (draws.max(axis=0) - draws).mean(axis=1), atol=0.06)


def test_a_loss_is_infinite_where_a_mean_is():
    rising, falling, light = pb.HalfCauchy(), -pb.HalfCauchy(), pb.Normal()
    assert np.isinf(pb.expected_loss([rising, light, light])).tolist() == [False, True, True]
    assert np.isinf(pb.expected_loss([falling, light, light])).tolist() == [True, False, False]
    counts = pb.PowerLaw(5) * pb.Bernoulli(0.5)
    assert np.isfinite(pb.expected_loss([counts, light])).all()
