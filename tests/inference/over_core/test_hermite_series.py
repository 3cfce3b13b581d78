import numpy as np
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.inference.over_core.hermite_series import by_hermite_series

LEVELS = np.array([0.01, 0.05, 0.5, 0.95, 0.99])


def three_rates(counts):
    """Under flat priors, each rate is a Gamma, so each log ratio is that of a Beta prime."""
    m = pb.Model()
    m.a, m.b, m.c = pb.Flat(), pb.Flat(), pb.Flat()
    m.y = pb.Poisson(np.exp(m.a + m.b * np.array([0, 1, 0]) + m.c * np.array([0, 0, 1])))
    (core,) = m.given(y=counts).solution.cores
    return core, *core.variables


@pytest.mark.parametrize(("count", "accuracy"), [(60, 1e-3), (2000, 2e-6)])
@np.errstate(all="ignore")
def test_quantiles_are_within_the_stated_error(count, accuracy):
    core, a, b, _ = three_rates([count, 2 * count, 3 * count])
    rate, ratio = stats.gamma(count), stats.betaprime(2 * count, count)
    for quantity, right, sd in [
        (a, np.log(rate.ppf(LEVELS)), count**-0.5),
        (b, np.log(ratio.ppf(LEVELS)), (1.5 / count) ** 0.5),
        (np.exp(b), ratio.ppf(LEVELS), ratio.std()),
    ]:
        found, error = by_hermite_series(core, quantity)
        assert error < accuracy
        assert found.quantile(LEVELS) == pytest.approx(right, abs=error * sd)


@np.errstate(all="ignore")
def test_a_quantity_that_is_far_from_normal_has_a_large_error():
    core, _, b, c = three_rates([500, 500, 500])
    assert by_hermite_series(core, b * c).error > 0.05
