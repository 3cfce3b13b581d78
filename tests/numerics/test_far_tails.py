import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from plainbayes.numerics.far_tails import far_tail


@pytest.mark.parametrize(
    ("d", "start", "x"),
    [
        (stats.norm(), 9, [10, 30, 300]),
        (stats.expon(), 45, [50, 900]),
        (stats.t(4), 1e5, [1e6, 1e60]),
    ],
)
def test_a_tail_keeps_its_digits_far_past_where_it_is_negligible(d, start, x):
    tail, x = far_tail(d.logpdf, 0, start, np.inf), np.array(x, float)
    assert_allclose(tail.log_value(x), d.logpdf(x), rtol=1e-9)
    assert_allclose(tail.log_mass(x), d.logsf(x), rtol=1e-9)


def test_a_tail_may_end_at_an_edge():
    d, x = stats.gamma(3), np.array([1e-8, 1e-80])
    assert_allclose(far_tail(d.logpdf, 3, 1e-7, 0).log_mass(x), d.logcdf(x), rtol=1e-9)


def test_a_rough_tail_reports_the_floor_below_which_it_is_unknown():
    assert far_tail(lambda x: np.sin(40 * x) - x, 0, 45, np.inf).floor > 1e-25


def test_a_function_that_fails_there_has_no_far_tail():
    assert far_tail(lambda x: np.zeros(5)[x.astype(int)], 0, 45, np.inf) is None
