import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from plainbayes.numerics.trapezoid import lattice_rules, trapezoid

START = np.arange(-3, 4)[None]


def totals(lattice):
    return np.exp(special.logsumexp(lattice.log_weights, axis=1))


def test_the_region_grows_until_the_widest_of_a_batch_has_faded():
    df = np.array([1.0, 3, 50])
    lattice = trapezoid(lambda z, at: stats.t.logpdf(z.T, df[at])[None], START, 0.2, leap=2)
    assert_allclose(totals(lattice), 1, rtol=1e-9)


def test_a_power_makes_it_reach_as_far_as_a_moment_needs():
    lattice = trapezoid(lambda z, _: stats.t.logpdf(z.T, 4)[None], START, 0.2, leap=2, power=2)
    assert np.exp(lattice.log_weights.ravel()) @ lattice.z[0] ** 2 == pytest.approx(2, rel=1e-9)


def test_a_least_reach_carries_it_across_a_valley():
    def log_f(z, _):
        return np.logaddexp(stats.norm.logpdf(z.T), stats.norm.logpdf(z.T, 60, 3))[None]

    assert totals(trapezoid(log_f, START, 0.1, leap=2)) == pytest.approx(1)
    assert totals(trapezoid(log_f, START, 0.1, leap=2, reach=(60, np.inf))) == pytest.approx(2)


def test_it_declines_when_the_points_run_out():
    assert trapezoid(lambda z, _: 0 * z.T[None], START, 0.1, leap=2, most_points=500) is None


@pytest.mark.parametrize("dims", [2, 3])
def test_finer_lattices_converge_on_a_curved_ridge(dims):
    def log_f(z):
        return stats.norm.logpdf([z[0], z[1] - z[0] ** 2 / 6, *z[2:]]).sum(axis=0)

    errors = [abs(special.logsumexp(logs)) for _, logs in lattice_rules(log_f, dims, 60_000)]
    assert errors[-1] < min(errors[0], 1e-9)
