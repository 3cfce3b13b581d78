import numpy as np
import pytest
from scipy import stats

from plainbayes.numerics.cubature_rules import hermite_rules


def normal(z):
    return stats.norm.logpdf(z).sum(axis=0)


def test_the_first_hermite_rule_is_exact_for_low_moments():
    z, logs = next(hermite_rules(normal, 2, 1000))
    assert np.exp(logs) @ (z[0] ** 8 * z[1] ** 2) == pytest.approx(105, rel=1e-12)


def test_rules_stop_at_the_budget():
    assert [len(logs) for _, logs in hermite_rules(normal, 2, 60)] == [25, 49]
