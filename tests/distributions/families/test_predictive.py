"""The families that conjugate updates and their predictions give keep their digits at extremes."""

import mpmath
import pytest

from plainbayes.distributions.families.beta_geometric import BetaGeometric
from plainbayes.distributions.families.gamma_power import GammaPower


@pytest.mark.parametrize("power", [-2, -0.5, 0.3, 2, 50])
@pytest.mark.parametrize("shape", [0.2, 1.2, 4.5, 30, 3e4, 1e14])
def test_the_moments_of_a_power_of_a_gamma(shape, power):
    def moment(order):
        step = mpmath.mpf(order) / power
        return mpmath.rf(shape, step) / 3**step if shape + step > 0 else mpmath.inf

    with mpmath.workdps(60):
        mean, square = moment(1), moment(2)
        std = mpmath.sqrt(square - mean**2) if square < mpmath.inf else square
    d = GammaPower(shape, 3, power)
    assert (d.mean(), d.std()) == pytest.approx((float(mean), float(std)), rel=1e-9, abs=0)


@pytest.mark.parametrize("k", [1, 7, 1e4, 1e15])
@pytest.mark.parametrize(("a", "b"), [(0.01, 0.3), (2, 1e12), (1e9, 3), (3e10, 5e10), (40, 900)])
def test_the_tails_of_a_beta_geometric(a, b, k):
    with mpmath.workdps(80):
        x, y = mpmath.mpf(a), mpmath.mpf(b)
        total = mpmath.beta(x, y)
        exact, more = mpmath.beta(x + 1, y + k - 1) / total, mpmath.beta(x, y + k) / total
        expected = [float(mpmath.log(p)) for p in (exact, more, 1 - more)]
    d = BetaGeometric(a, b)
    assert [d.logpmf(k), d.logsf(k), d.logcdf(k)] == pytest.approx(expected, rel=1e-8, abs=1e-12)
