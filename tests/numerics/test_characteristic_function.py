import numpy as np
from numpy.testing import assert_allclose
from scipy import special, stats

from plainbayes.numerics.characteristic_function import (
    STEP,
    CharacteristicFunctions,
    _with_clean_tails,
    cloud_of_sum,
)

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


def test_the_error_at_a_kink_is_bounded_within_a_factor_of_four():
    t, density, error = recovered(stats.laplace)
    actual = abs(STEP * (density - stats.laplace.pdf(t)).cumsum()).max()
    assert error / 4 < actual < error


def test_a_sum_of_terms_is_given_up_only_where_they_have_two_lumps():
    z = np.linspace(-8, 8, 161)[None, :, None]
    shares = np.exp(-z * z / 2) / np.exp(-z * z / 2).sum()
    # At the second point, each of 20 terms is nearly −1 or 1.
    terms = np.concatenate([z, np.tanh(9 * z)], axis=2).repeat(20, axis=0)
    values, found = cloud_of_sum([(terms, shares)], 1.0)
    x = values[:, 0]
    density = np.exp(-x * x / 40) / np.sqrt(40 * np.pi)
    assert np.abs(found[:, 0] - density * (x[1] - x[0])).max() < 1e-10
    assert np.isnan(values[:, 1]).all()


def test_the_tails_of_a_noisy_spectrum_keep_their_mass():
    noise = np.full(1, 5e-4)
    t = np.arange(-1024, 1024) / 32
    true = np.exp(-1.5 * np.abs(t)) * 0.75
    cleaned = _with_clean_tails((true + 2e-3 * np.cos(12.7 * t))[None], noise, 8)[0]
    assert np.abs((cleaned - true).cumsum()).max() / 32 < noise[0]
