import numpy as np
import pytest
from scipy import special

from plainbayes.numerics.cornish_fisher import cornish_fisher
from plainbayes.numerics.cubature_rules import hermite_rules


def normal_rule(order):
    z, weights = np.polynomial.hermite_e.hermegauss(order)
    index = np.indices((order, order)).reshape(2, -1)
    return z[index], (weights / weights.sum())[index].prod(axis=0)


def test_the_images_have_the_moments_of_the_points():
    z, weights = normal_rule(12)
    points = np.array([z[0] + 0.03 * z[0] ** 2, 0.05 * z[0] ** 2 + np.exp(0.1 * z[0]) * z[1]])
    images, _ = cornish_fisher(z, weights, points, weights)
    found, wanted = (x - (x @ weights)[:, None] for x in (images, points))
    assert images @ weights == pytest.approx(points @ weights, abs=1e-12)
    assert found * weights @ found.T == pytest.approx(wanted * weights @ wanted.T, abs=1e-12)
    assert found**2 * weights @ found.T == pytest.approx(wanted**2 * weights @ wanted.T, abs=0.01)


def test_weight_on_one_node_shows_no_shape():
    z, weights = normal_rule(5)
    assert cornish_fisher(z, weights, z, np.arange(25) == 12) is None


def test_a_skewed_and_curved_peak_needs_few_nodes():
    def log_f(z):
        """The log of a Gamma(30), and a Normal whose mean and spread move with it."""
        x = z[0] / 30**0.5
        return 30 * (x - np.expm1(x)) - ((z[1] - 2 * x * x) * np.exp(-x / 2)) ** 2 / 2 - x / 2

    truth = special.gammaln(30) - 29.5 * np.log(30) + 30 + np.log(2 * np.pi) / 2
    plain, shaped = (special.logsumexp(logs) for _, logs in hermite_rules(log_f, 2, 60))
    assert abs(shaped - truth) < 1e-6 < 1e-4 < abs(plain - truth)
