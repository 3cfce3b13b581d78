import numpy as np
import pytest
from scipy import stats

from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.rejection_sampling import Proposal

UNIT = LaplaceFit(np.zeros(2), np.eye(2))


def log_f(u):
    return stats.loggamma.logpdf(u[0], 2) + stats.t.logpdf(u[1], 3)


def test_draws_follow_a_skewed_and_a_heavy_margin():
    draws = Proposal(log_f, [UNIT], UNIT, True).draw(5000, np.random.default_rng(0), 10**6)
    assert stats.kstest(draws[0], stats.loggamma(2).cdf).pvalue > 0.01
    assert stats.kstest(draws[1], stats.t(3).cdf).pvalue > 0.01


def test_the_weights_of_a_cloud_average_to_the_total():
    _, logs = Proposal(log_f, [UNIT], UNIT, True).cloud(8192, 10**6)
    assert np.exp(logs).mean() == pytest.approx(1, rel=3e-3)


def test_it_declines_when_too_few_points_would_be_kept():
    proposal = Proposal(lambda u: log_f(100 * u), [UNIT], UNIT, False)
    assert proposal.draw(5000, np.random.default_rng(0), 10**5) is None
