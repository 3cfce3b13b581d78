import numpy as np
import pytest
from scipy import integrate

from plainbayes.distributions.numerical.skewed import Skewed


@pytest.mark.parametrize("skewness", [-0.9, -0.01, 0, 0.3])
def test_it_has_the_moments_that_it_was_given(skewness):
    d = Skewed(2, 3, skewness)
    found = [
        integrate.quad(lambda x, k=k: ((x - 2) / 3) ** k * d.pdf(x), -60, 60)[0] for k in range(4)
    ]
    assert found == pytest.approx([1, 0, 1, skewness], abs=1e-5)


@pytest.mark.parametrize("skewness", [-5, -0.5, 0, 1e-9, 0.5])
def test_its_cdf_inverts_its_quantiles(skewness):
    d, levels = Skewed(2, 3, skewness), np.array([0, 1e-30, 1e-3, 0.4, 0.99, 1])
    assert d.cdf(d.quantile(levels)) == pytest.approx(levels, rel=1e-9, abs=0)
