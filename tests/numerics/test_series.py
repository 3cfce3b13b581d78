import numpy as np
import pytest
from scipy.special import digamma, gammaln, zeta

from plainbayes.numerics.series import summation_rule

INF = np.inf

SUMS = {
    "short": (np.log, 1, 100, 5050),
    "power tail": (lambda k: -1.1 * np.log(k), 60, INF, zeta(1.1, 60)),
    "long": (lambda k: -np.log(k), 1, 1e12, digamma(1e12 + 1) - digamma(1)),
    "slow decay": (lambda k: -1e-6 * k, 0, INF, -1 / np.expm1(-1e-6)),
    "both ways": (lambda k: -np.log1p(k * k), -INF, INF, np.pi / np.tanh(np.pi)),
    "far peak": (lambda k: k * np.log(5000) - 5000 - gammaln(k + 1), 0, INF, 1),
    "far spike": (lambda k: -((k - 1e6) ** 2), 0, INF, np.exp(-(np.arange(-9, 10) ** 2)).sum()),
    "jump": (lambda k: np.where(k >= 5000, -2 * np.log(k), -INF), 1, INF, zeta(2, 5000)),
    "gaps": (lambda k: np.where(k % 2 == 0, -k / 500, -INF), 0, INF, -1 / np.expm1(-1 / 250)),
}


@pytest.mark.parametrize(("log_f", "lower", "upper", "truth"), SUMS.values(), ids=SUMS)
def test_sums_are_right_with_no_hint(log_f, lower, upper, truth):
    rule = summation_rule(log_f, lower, upper)
    assert np.exp(rule.log_total) == pytest.approx(truth, rel=1e-10)
    assert np.exp(rule.log_weights).sum() == pytest.approx(truth, rel=1e-10)


def test_a_power_tail_takes_few_nodes_and_gives_its_moments():
    rule = summation_rule(lambda k: -3 * np.log(k), 90, INF)
    mean = np.exp(rule.log_weights - rule.log_total) @ rule.nodes
    assert mean == pytest.approx(zeta(2, 90) / zeta(3, 90), rel=1e-10)
    assert rule.finite_moments == 2
    assert len(rule.nodes) < 1000


def test_sums_that_diverge_or_are_zero_do_not_raise():
    assert summation_rule(lambda k: -np.log(k), 1, INF).diverges
    assert summation_rule(lambda k: k - INF, 1, INF).log_total == -INF


def test_a_heavy_tail_with_gaps_reports_a_large_error():
    assert summation_rule(lambda k: np.where(k % 2, -INF, -1.5 * np.log(k)), 1, INF).error > 1e-3
