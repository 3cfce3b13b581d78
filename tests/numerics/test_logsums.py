import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from plainbayes.numerics import logsums


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_sums_match_scipy_even_with_nothing_in_them(axis):
    logs = np.random.default_rng(0).normal(0, 500, (300, 5))
    logs[7] = logs[:, 2] = -np.inf
    assert_allclose(logsums.log_sum(logs, axis), special.logsumexp(logs, axis), rtol=1e-14)


def test_complements_keep_their_digits_at_both_ends():
    logs = [-1e-200, -1e-9, -0.7, -40, -600]
    with mpmath.workdps(400):
        truth = [float(mpmath.log(1 - mpmath.exp(x))) for x in logs]
    assert_allclose(logsums.log_complement(np.array(logs)), truth, rtol=1e-14)


def test_differences_and_any_success_survive_underflow():
    assert logsums.log_difference(-1000, -1000 - np.log(4)) == pytest.approx(-1000 + np.log(0.75))
    assert logsums.log_difference(-5, -4) == -np.inf
    assert_allclose(logsums.log_any(np.array([-900, -np.log(2)]), 3), np.log([3, 7 / 8]) - [900, 0])


def test_groups_are_summed_each_on_its_own_scale():
    found = logsums.log_sum_by_group(np.array([-2000.0, 5, -2000]), np.array([0, 2, 0]), 3)
    assert_allclose(found, [np.log(2) - 2000, -np.inf, 5])


def test_a_tail_near_one_comes_from_the_other_tail():
    z = np.array([-3.0, 9])
    found = logsums.log_tail(special.ndtr(z), lambda: special.ndtr(-z))
    assert_allclose(found, special.log_ndtr(z), rtol=1e-13)
