import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from plainbayes.numerics.cubature_rules import hermite_rules, sobol_rules


def normal(z):
    return stats.norm.logpdf(z).sum(axis=0)


def test_the_first_hermite_rule_is_exact_for_low_moments():
    z, logs = next(hermite_rules(normal, 2, 1000))
    assert np.exp(logs) @ (z[0] ** 8 * z[1] ** 2) == pytest.approx(105, rel=1e-12)


def test_rules_stop_at_the_budget():
    assert [len(logs) for _, logs in hermite_rules(normal, 2, 60)] == [25, 49]


def test_the_sobol_proposal_moves_to_the_mass():
    *_, (z, logs) = sobol_rules(lambda z: normal((z - 3) / 2), 5, 8192)
    assert np.exp(logs).sum() == pytest.approx(2**5, rel=3e-3)
    assert_allclose(z @ special.softmax(logs), 3, atol=0.02)
