import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from plainbayes.numerics.cubature import Integral
from plainbayes.numerics.cubature_kinds import (
    HERMITE,
    LATTICE,
    NESTED,
    SOBOL,
    DivergesError,
    methods_for,
)
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.weighted_points import weighted_quantiles

SHAPE = 30


def log_gammas(u):
    return stats.loggamma.logpdf(u, SHAPE).sum(axis=0)


def total_and_means(rule):
    return np.append(rule.log_total, rule.points @ rule.shares), 1.0


@pytest.mark.parametrize(
    ("method", "dims", "tol"),
    [
        (HERMITE, 2, 1e-6),
        (LATTICE, 1, 1e-8),
        (LATTICE, 3, 1e-6),
        (NESTED, 2, 1e-6),
        (SOBOL, 6, 2e-3),
    ],
)
def test_each_kind_of_rule_is_within_its_stated_error(method, dims, tol):
    fit = LaplaceFit(np.full(dims, np.log(SHAPE)), np.eye(dims) / SHAPE**0.5)
    found = Integral(log_gammas, [fit], [method], 10**6).settle(total_and_means, tol)
    truth = [0, *[special.digamma(SHAPE)] * dims]
    assert abs(found.value - truth).max() <= found.error + 1e-10
    assert found.error <= tol


def test_a_kink_moves_it_on_to_the_adaptive_rule():
    integral = Integral(
        lambda u: -abs(u[0] - 0.3),
        [LaplaceFit(np.zeros(1), np.eye(1))],
        methods_for(1, True, True),
        10**6,
    )
    found = integral.settle(total_and_means, 1e-8)
    assert found.rule.method == NESTED
    assert_allclose(found.value, [np.log(2), 0.3], atol=1e-8)


def test_several_modes_share_out_the_integrand():
    fits = [
        LaplaceFit(np.array([0.0]), np.eye(1)),
        LaplaceFit(np.array([30.0]), np.eye(1) / 100, 4.6),
    ]

    def log_f(u):
        return np.logaddexp(stats.norm.logpdf(u[0]), stats.norm.logpdf(u[0], 30, 0.01))

    found = Integral(log_f, fits, [LATTICE], 10**5).settle(total_and_means, 1e-8)
    assert_allclose(found.value, [np.log(2), 15], atol=1e-8)


def test_an_infinite_integral_raises():
    integral = Integral(
        lambda u: -np.log1p(abs(u[0])), [LaplaceFit(np.zeros(1), np.eye(1))], [NESTED], 10**6
    )
    with pytest.raises(DivergesError):
        integral.settle(total_and_means, 1e-6)


def test_quantiles_follow_the_weights():
    x = np.random.default_rng(0).permutation(np.linspace(-6, 6, 2001))
    found = weighted_quantiles(x, special.softmax(-x * x / 2), [0.1, 0.5])
    assert_allclose(found, special.ndtri([0.1, 0.5]), atol=1e-4)
