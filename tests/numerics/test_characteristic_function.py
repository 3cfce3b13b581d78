import numpy as np
from numpy.testing import assert_allclose
from scipy import special, stats

from plainbayes.numerics.characteristic_function import STEP, CharacteristicFunctions

NODES = np.arange(-9, 9, 0.31)


def recovered(d):
    spectra = CharacteristicFunctions(1, 16)
    spectra.add(NODES[None], special.softmax(d.logpdf(NODES))[None])
    (density,), (error,) = spectra.densities(1)
    return spectra.t, density, error


def test_a_smooth_density_comes_back_between_coarse_nodes():
    d = stats.skewnorm(1, -0.5, 1.3)
    t, density, error = recovered(d)
    assert_allclose(density, d.pdf(t), atol=1e-7)
    assert error < 1e-7


def test_the_error_at_a_kink_is_estimated_within_a_factor_of_two():
    t, density, error = recovered(stats.laplace)
    actual = abs(STEP * (density - stats.laplace.pdf(t)).cumsum()).max()
    assert error / 2 < actual < 2 * error
