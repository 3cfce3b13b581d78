import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from plainbayes.numerics.interpolation import Interpolant
from plainbayes.numerics.quadrature import in_rows, integrate

LEVELS = np.array([1e-8, 0.01, 0.3, 0.9, 1 - 1e-6])


def rebuilt(d):
    return Interpolant(integrate(in_rows(d.logpdf), d.support(), centre=1, scale=1, depth=1e-20))


@pytest.mark.parametrize("d", [stats.norm(3, 0.1), stats.gamma(0.3), stats.t(3), stats.beta(2, 5)])
def test_values_tails_quantiles_and_moments_match_scipy(d):
    curve, x = rebuilt(d), d.ppf(LEVELS)
    assert_allclose(curve.log_value(x), d.logpdf(x), atol=1e-7)
    assert_allclose(curve.share(x, upper=False), LEVELS, rtol=1e-7)
    assert_allclose(curve.share(x, upper=True), d.sf(x), rtol=1e-7)
    assert_allclose(curve.quantile(LEVELS), x, rtol=1e-7)
    assert curve.moment(2, d.mean()) == pytest.approx(d.var(), rel=1e-8)


def test_moments_past_the_tail_index_diverge():
    curve = rebuilt(stats.pareto(1.5))
    assert curve.finite_moments() == 1.5
    assert curve.moment(1, 0) == pytest.approx(3, rel=1e-8)
    assert curve.moment(2, 0) == np.inf
