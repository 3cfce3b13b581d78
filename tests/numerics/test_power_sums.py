import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from plainbayes.numerics.power_sums import power_sum


@pytest.mark.parametrize("s", [-7.5, 0, 0.5, 1, 1.001, 3, 60])
@pytest.mark.parametrize(("first", "last"), [(1, 20), (5, 3000), (10**9, 10**9 + 500)])
def test_finite_sums_match_adding_every_term(s, first, last):
    truth = ((np.arange(first, last + 1) / first) ** -float(s)).sum()
    assert power_sum(*np.array([s, first, last, first], float)) == pytest.approx(truth, rel=1e-12)


def test_huge_and_infinite_ranges():
    s, last = np.array([1, 0.5, 1.0001, 1]), np.array([1e30, 1e18, np.inf, np.inf])
    truth = [mpmath.harmonic(1e30), 2e9 + mpmath.zeta(0.5), mpmath.zeta(1.0001), np.inf]
    assert_allclose(power_sum(s, 1.0, last, 1.0), np.array(truth, float), rtol=1e-12)
