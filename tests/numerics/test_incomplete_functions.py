import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from plainbayes.numerics.incomplete_functions import beta_tail, log_beta_tail, log_gamma_tail
from plainbayes.numerics.log_arrays import from_log_odds


@pytest.mark.parametrize(("a", "x"), [(2.5, 1), (2.5, 5000), (300, 1e-5), (1e4, 5e3), (1e-5, 40)])
@pytest.mark.parametrize("upper", [False, True])
def test_gamma_tails_keep_their_digits_past_underflow(a, x, upper):
    with mpmath.workdps(60):
        tail = mpmath.gammainc(a, *((x, mpmath.inf) if upper else (0, x)), regularized=True)
        truth = float(mpmath.log(tail))
    assert log_gamma_tail(*np.array([a, x]), upper) == pytest.approx(truth, rel=1e-11, abs=1e-50)


@pytest.mark.parametrize(("a", "b", "x"), [(2, 3, 0.4), (500, 3, 1e-3), (0.5, 4000, 0.3)])
@pytest.mark.parametrize("upper", [False, True])
def test_beta_tails_keep_their_digits_past_underflow(a, b, x, upper):
    with mpmath.workdps(60):
        arguments = (b, a, 0, 1 - mpmath.mpf(x)) if upper else (a, b, 0, x)
        truth = float(mpmath.log(mpmath.betainc(*arguments, regularized=True)))
    assert log_beta_tail(*np.array([a, b, x]), upper) == pytest.approx(truth, rel=1e-11, abs=1e-50)


def test_two_huge_equal_shapes_give_the_tail_of_a_student_t():
    a, x = np.array(1e9), 0.5 + np.array([-5e-5, 1e-6, 3e-5])
    t = np.sqrt(2 * a) * (x - 0.5) / np.sqrt(x * (1 - x))
    assert_allclose(beta_tail(a, a, x, upper=True), stats.t.sf(t, 2 * a), rtol=1e-9)


def test_a_chance_that_rounds_to_one_still_has_an_upper_tail():
    found = log_beta_tail(1.0, 3.0, from_log_odds(np.array([50.0, 2000])), upper=True)
    assert_allclose(found, [-150, -6000], rtol=1e-12)
