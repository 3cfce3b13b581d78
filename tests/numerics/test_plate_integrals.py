import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from plainbayes.numerics.plate_integrals import PlateIntegrals

COUNTS = np.array([0.0, 3, 250])[:, None, None]
LINE = [np.array(-np.inf), np.array(np.inf)]


def gamma_poisson(x, _, with_prior):
    return stats.poisson.logpmf(COUNTS, x) + (stats.gamma.logpdf(x, 2) if with_prior else 0)


@pytest.mark.parametrize("edges", [[0, np.inf], [0, 2, np.inf]])
def test_gamma_poisson_members_have_negative_binomial_totals(edges):
    integrals = PlateIntegrals(
        gamma_poisson, list(map(np.array, edges)), (2, 1.4), (3, 1), False, []
    )
    truth = stats.nbinom.logpmf(COUNTS[:, 0], 2, 0.5)
    assert_allclose(integrals.rules(0.1).log_totals, truth, atol=1e-7)


def test_a_prior_and_a_likelihood_in_conflict_keep_both_modes():
    def log_f(x, _, with_prior):
        return stats.cauchy.logpdf(x, 80, 0.5) + (stats.cauchy.logpdf(x) if with_prior else 0)

    integrals = PlateIntegrals(log_f, LINE, (0, 1), (1, 1), True, [])
    coarse, fine = (integrals.rules(step).log_totals.item() for step in (0.05, 0.02))
    assert abs(fine - stats.cauchy.logpdf(80, 0, 1.5)) < abs(fine - coarse) < 1e-5


def test_a_prior_too_narrow_for_floats_acts_as_a_point():
    def log_f(x, _, with_prior):
        return -x + (stats.norm.logpdf(x, 5, 1e-18) if with_prior else 0)

    rules = PlateIntegrals(log_f, LINE, (5, 1e-18), (1, 1), False, []).rules(0.4)
    assert rules.log_totals == pytest.approx(-5, abs=1e-6)


@pytest.mark.parametrize("spread", [4, 100, 1e4])
@pytest.mark.parametrize(
    "likelihood",
    [
        lambda x: 120 * special.log_expit(-x),
        special.log_expit,
        lambda x: 3 * special.log_ndtr(x),
        lambda x: -np.exp(np.minimum(x, 500)),
        lambda x: x + 7 * special.log_expit(-x),
    ],
)
def test_a_coarse_rule_resolves_a_wall_however_wide_the_prior(likelihood, spread):
    centres = np.array([-9, -6, -2, 0, 1.5, 4])

    def log_f(x, centre):
        return likelihood(x) - ((x - centre) / spread) ** 2 / 2

    cuts = np.union1d(spread * np.arange(-12, 13), np.arange(-30, 31, 3))
    truth, _ = integrate.quad_vec(
        lambda x: np.exp(log_f(x, centres)), cuts[0], cuts[-1], epsrel=1e-13, points=cuts
    )
    integrals = PlateIntegrals(
        lambda x, *_: log_f(x, centres[:, None, None]),
        *(LINE, (centres[:, None, None], spread), (len(centres), 1), False, []),
    )
    assert_allclose(integrals.rules(0.56).log_totals[:, 0], np.log(truth), atol=1e-4)
