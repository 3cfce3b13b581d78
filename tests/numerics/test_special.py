import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from plainbayes.numerics.special import log_rising


@pytest.mark.parametrize("fraction", [0, 0.5])
def test_rising_products_of_many_counts_are_accurate_at_every_scale(fraction):
    a, n = np.logspace(-12, 30, 43), np.arange(60.0)[:, None] + fraction
    with mpmath.workdps(60):
        truth = [[float(mpmath.log(mpmath.rf(mpmath.mpf(x), k))) for x in a] for k in n[::7, 0]]
    assert_allclose(log_rising(a, n)[::7], truth, rtol=1e-13, atol=1e-10)
    assert_allclose(log_rising(a[:, None], n.T).T[::7], truth, rtol=1e-13, atol=1e-10)
