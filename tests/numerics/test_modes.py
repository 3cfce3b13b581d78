import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from plainbayes.numerics.modes import LaplaceFit, climb, distinct, evolve, find_modes, match_moments

MEAN, COV = np.array([40.0, -3]), np.array([[4, 0.019], [0.019, 1e-4]])
UNIT, REACH = LaplaceFit(np.zeros(2), np.eye(2)), np.full(2, 1e3)


def gaussian(u):
    return np.atleast_1d(stats.multivariate_normal.logpdf(u.T, MEAN, COV))


def test_the_laplace_approximation_of_a_gaussian_is_exact():
    (fit,) = find_modes(gaussian, REACH, 0)
    assert_allclose(fit.centre, MEAN, rtol=1e-8)
    assert_allclose(fit.axes @ fit.axes.T, COV, rtol=1e-6)


def test_newton_follows_a_curved_valley():
    def rosenbrock(u):
        return -100 * (u[1] - u[0] ** 2) ** 2 - (1 - u[0]) ** 2

    (fit,) = climb(rosenbrock, [UNIT._replace(centre=np.array([-1.2, 1]))], spacing=1e-4, gap=1e-12)
    assert_allclose(fit.centre, 1, atol=1e-5)


def test_a_scan_finds_both_modes_and_puts_the_heavier_first():
    def log_f(u):
        narrow, wide = stats.norm.logpdf(u, -2, 0.1), stats.norm.logpdf(u, 2, 0.5)
        return np.logaddexp(narrow.sum(axis=0), wide.sum(axis=0) + 1)

    fits = find_modes(log_f, REACH, 400)
    assert_allclose([fit.centre for fit in fits], [[2, 2], [-2, -2]], atol=1e-6)


def test_nothing_is_found_where_there_is_no_mass():
    assert find_modes(lambda u: u[0] - np.inf, REACH, 0) == []


def test_repeated_and_negligible_modes_are_dropped():
    near, far = (
        LaplaceFit(np.full(2, 0.1), np.eye(2), -0.01),
        LaplaceFit(np.full(2, 9), np.eye(2), -50),
    )
    assert [fit.height for fit in distinct([near, far, UNIT])] == [0]


def test_the_cross_entropy_method_finds_a_corner():
    fit = evolve(lambda u: np.where(u.sum(axis=0) < 1, u[1] - 3 * abs(u[0] - 2), -np.inf), UNIT)
    assert_allclose(fit.centre, [2, -1], atol=1e-9)


def test_moments_are_matched_and_kept_in_triangular_form():
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(3, 50)), rng.dirichlet(np.ones(50))
    axes = match_moments(points, weights).triangular().axes
    assert_allclose(axes, np.linalg.cholesky(np.cov(points, aweights=weights, ddof=0)), atol=1e-14)
