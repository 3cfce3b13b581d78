import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from plainbayes.numerics.tail_decay import tail_decay

FOLDS = np.array([20.0, 30, 45])


def of_tail(d):
    return tail_decay(FOLDS, d.logpdf(np.exp(FOLDS)) + FOLDS)


def test_the_rate_of_a_power_tail_is_its_index():
    assert of_tail(stats.t(2.5)) == pytest.approx((2.5, 0), abs=1e-12)


def test_a_lighter_tail_drifts():
    assert of_tail(stats.lognorm(10)).drift == pytest.approx(0.125)


def test_a_pole_is_a_tail_in_the_log_of_the_distance():
    powers = np.array([[0.99], [1], [1.5]])
    decay = tail_decay(-FOLDS, (powers - 1) * FOLDS)
    assert_allclose(decay.rate, [0.01, 0, -0.5], atol=1e-14)
    assert decay.is_level().tolist() == [False, True, True]
