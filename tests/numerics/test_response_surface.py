import numpy as np
import pytest
from numpy.testing import assert_allclose

from plainbayes.numerics.response_surface import Regression, exponents, polynomial


@pytest.mark.parametrize("dims", [1, 2, 3, 5])
def test_a_polynomial_is_its_sum_of_chebyshev_products(dims):
    rng, powers = np.random.default_rng(dims), exponents(dims, 4)
    x, coefficients = rng.uniform(-1, 1, (dims, 7)), rng.normal(size=len(powers))
    terms = np.cos(powers[..., None] * np.arccos(x)).prod(axis=1)
    assert_allclose(polynomial(coefficients, dims, 4)(x), coefficients @ terms)


def test_the_error_of_a_fit_is_near_what_new_points_show():
    rng = np.random.default_rng(0)
    x, new = rng.uniform(-1, 1, (2, 2, 200))
    values, truth = (np.sin(2 * a) * np.exp(b) for a, b in (x, new))
    fit = Regression(x, np.zeros(200), 6, values)
    misses = polynomial(fit.coefficients(values), 2, 6)(new) - truth
    stated = fit.error(values, fit.spread(new, np.full(200, 1 / 200)))
    assert 0.5 < np.sqrt(np.mean(misses**2)) / stated < 2 and stated < 1e-2
