import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import plainbayes as pb
from plainbayes.distributions.searches import smooth_quantile

LEVELS = np.array([0, 1e-12, 0.05, 0.5, 0.99, 1 - 2.0**-30, 1])


@pytest.mark.parametrize(
    ("d", "twin"),
    [
        (pb.Gamma(0.3, rate=1), stats.gamma(0.3)),
        (pb.Beta(2, 400), stats.beta(2, 400)),
        (pb.Cauchy(1, 1), stats.cauchy(1)),
        (pb.Normal(np.array([[1.0], [50]]), 2), stats.norm([[1], [50]], 2)),
    ],
)
def test_newton_and_the_search_behind_it_give_every_quantile(d, twin):
    with np.errstate(all="ignore"):
        assert_allclose(smooth_quantile(d, LEVELS), twin.ppf(LEVELS), rtol=2e-7)
        assert_allclose(smooth_quantile(d, LEVELS[2:5]), twin.ppf(LEVELS[2:5]), rtol=1e-11)


def test_a_short_step_on_a_spike_is_not_taken_for_the_answer():
    d = pb.Mixture(pb.Normal(0, [1e-12, 1]), [0.5, 0.5])
    with np.errstate(all="ignore"):
        found = smooth_quantile(d, np.array([0.5, 0.5 + 1e-9, 0.7]))
    assert_allclose(d.cdf(found), [0.5, 0.5 + 1e-9, 0.7], atol=1e-12)
