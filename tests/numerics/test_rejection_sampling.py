import numpy as np
import pytest
from scipy import stats

from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.rejection_sampling import rejection_sample
from plainbayes.numerics.transport import Map, Transport

UNIT = LaplaceFit(np.zeros(2), np.eye(2))
PROPOSAL = Transport([Map.around(UNIT), Map.around(UNIT, 1.0)], np.array([0.8, 0.2]))


def log_f(u):
    return stats.loggamma.logpdf(u[0], 2) + stats.t.logpdf(u[1], 3)


def test_draws_follow_a_skewed_and_a_heavy_margin():
    draws = rejection_sample(log_f, PROPOSAL, 5000, np.random.default_rng(0), 10**6)
    assert stats.kstest(draws[0], stats.loggamma(2).cdf).pvalue > 0.01
    assert stats.kstest(draws[1], stats.t(3).cdf).pvalue > 0.01


def test_a_proposal_states_the_density_of_its_own_sample():
    points, logs = PROPOSAL.sample(200_000, np.random.default_rng(0))
    weights = np.exp(log_f(points) - logs)
    assert weights @ points[0] / weights.sum() == pytest.approx(stats.loggamma.mean(2), abs=0.01)
    assert weights @ (points[1] > 5) / weights.sum() == pytest.approx(stats.t.sf(5, 3), rel=0.05)


def test_it_declines_when_too_few_points_would_be_kept():
    rng = np.random.default_rng(0)
    assert rejection_sample(lambda u: log_f(100 * u), PROPOSAL, 5000, rng, 10**5) is None
