import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.transport import sobol_rules
from plainbayes.numerics.weighted_points import effective_count

norm = stats.norm.logpdf


def last_rule(log_f, dims, most, centres=(0.0,)):
    fits = [LaplaceFit(np.full(dims, centre), np.eye(dims)) for centre in centres]
    with np.errstate(all="ignore"):
        *_, (*rule, _) = sobol_rules(log_f, fits, most)
    return rule


def test_the_sobol_proposal_moves_to_the_mass():
    z, logs = last_rule(lambda z: norm((z - 3) / 2).sum(axis=0), 5, 1 << 15)
    assert np.exp(logs).sum() == pytest.approx(2**5, rel=3e-3)
    assert_allclose(z @ special.softmax(logs), 3, atol=0.02)


def ridge(z):
    return norm(z[0], z[3] ** 2, 0.3) + norm(z[1:]).sum(axis=0)


def funnel(z):
    return norm(z[:3], 0, np.exp(z[3] / 2)).sum(axis=0) + norm(z[3])


def skewed(z):
    return stats.loggamma.logpdf(z, 3).sum(axis=0)


@pytest.mark.parametrize(
    ("log_f", "square"),
    [(ridge, 3.09), (funnel, np.exp(0.5)), (skewed, special.psi(3) ** 2 + special.zeta(2, 3))],
)
def test_a_map_straightens(log_f, square):
    z, logs = last_rule(log_f, 4, 1 << 16)
    assert effective_count(logs) > 0.6 * len(logs)
    assert np.exp(logs).sum() == pytest.approx(1, abs=1e-3)
    assert special.softmax(logs) @ z[0] ** 2 == pytest.approx(square, rel=5e-3)


def test_peaks_that_overlap_share_their_points():
    def log_f(z):
        return np.logaddexp(norm(z).sum(axis=0), norm(z, 2, 0.5).sum(axis=0) + np.log(3))

    z, logs = last_rule(log_f, 4, 1 << 15, centres=(0.0, 2.0))
    assert_allclose(z @ np.exp(logs), 6, rtol=2e-3)
