import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from plainbayes.numerics import special
from plainbayes.numerics.special import log_rising


@pytest.mark.parametrize("fraction", [0, 0.5])
def test_rising_products_of_many_counts_are_accurate_at_every_scale(fraction):
    a, n = np.logspace(-12, 30, 43), np.arange(60.0)[:, None] + fraction
    with mpmath.workdps(60):
        truth = [[float(mpmath.log(mpmath.rf(mpmath.mpf(x), k))) for x in a] for k in n[::7, 0]]
    assert_allclose(log_rising(a, n)[::7], truth, rtol=1e-13, atol=1e-10)
    assert_allclose(log_rising(a[:, None], n.T).T[::7], truth, rtol=1e-13, atol=1e-10)


def log_choose(n, k):
    return mpmath.log(mpmath.binomial(n, k))


FORMULAS = {
    "log_beta": (lambda a, b: mpmath.log(mpmath.beta(a, b)), [(0.5, 3), (1e15, 2.5), (1e-9, 1e7)]),
    "log_choose": (log_choose, [(10, 3), (1e15, 4), (1e12, 1e12 - 2)]),
    "log_poisson": (
        lambda k, rate: k * mpmath.log(rate) - rate - mpmath.loggamma(k + 1),
        [(0, 2), (7, 3.5), (1e14, 1e14 + 2e7)],
    ),
    "log_binomial": (
        lambda k, rest, p: log_choose(k + rest, k) + k * mpmath.log(p) + rest * mpmath.log(1 - p),
        [(3, 7, 0.2), (2, 1e13, 1e-13), (25e10, 75e10 + 1e6, 0.25)],
    ),
    "log_beta_density": (
        lambda a, b, x: mpmath.log(x ** (a - 1) * (1 - x) ** (b - 1) / mpmath.beta(a, b)),
        [(0.1, 0.2, 1e-200), (2, 5, 0.3), (1e12, 1e12 + 1e6, 0.5)],
    ),
    "log1p_square": (lambda z: mpmath.log1p(z * z), [(0.5,), (-1e250,)]),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_logs_do_not_cancel_at_huge_arguments(name):
    formula, cases = FORMULAS[name]
    with mpmath.workdps(60):
        truth = [float(formula(*map(mpmath.mpf, case))) for case in cases]
    assert_allclose(getattr(special, name)(*np.array(cases, float).T), truth, rtol=0, atol=1e-9)
