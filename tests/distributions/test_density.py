import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import ndtr, zeta

import plainbayes as pb
from plainbayes.distributions.numerical.density import Density
from plainbayes.distributions.numerical.series import Series

INF = np.inf
LEVELS = np.array([1e-6, 0.001, 0.05, 0.5, 0.9, 0.9999])


@pytest.mark.parametrize(
    "truth",
    [
        stats.norm(700, 0.002),
        stats.t(2.2),
        stats.t(1.1),
        stats.gamma(0.5),
        stats.beta(0.3, 0.4),
        stats.lognorm(2),
        stats.laplace(0.3),
        stats.pareto(1),
    ],
    ids=lambda truth: f"{truth.dist.name}{truth.args}",
)
def test_a_density_matches_its_family_after_pickling(truth):
    d = pickle.loads(pickle.dumps(Density(lambda x: truth.logpdf(x) + 7, *truth.support())))
    assert d.log_total == pytest.approx(7, abs=1e-9)
    assert_allclose(d.cdf(truth.ppf(LEVELS)), LEVELS, atol=1e-8)
    assert_allclose(truth.cdf(d.quantile(LEVELS)), LEVELS, atol=1e-8)
    assert d.mean() == pytest.approx(truth.mean(), rel=1e-9, abs=1e-9)
    if np.isfinite(truth.mean()):
        assert d.var() == pytest.approx(truth.var(), rel=1e-9)


def test_a_density_with_two_heavy_tails_has_no_mean():
    assert np.isnan(Density(stats.cauchy.logpdf, -INF, INF).mean())


def test_a_costly_noisy_density_is_asked_little():
    rng, sizes = np.random.default_rng(0), []
    d = Density(lambda x: sizes.append(x.size) or rng.normal(-x * x / 2, 1e-7), -INF, INF, tol=1e-7)
    assert sum(sizes) <= 300
    assert d.std() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("kind", [Density, Series])
def test_weights_that_cannot_be_normalised_raise(kind):
    with pytest.raises(pb.ImproperError, match="infinite total"):
        kind(lambda x: -np.log(x), 1, INF)
    with pytest.raises(pb.AccuracyError, match="No weight"):
        kind(lambda x: x - INF, 1, INF)


@pytest.mark.parametrize("power", [2, 3, 3.2])
def test_a_series_with_a_power_tail(power):
    d, k = Series(lambda k: -power * np.log(k), 60, INF), np.array([60, 200, 204, 205, 999, 1e9])
    total = zeta(power, 60)
    assert_allclose(d.sf(k), zeta(power, k + 1) / total, rtol=1e-9)
    assert_allclose(d.cdf(k) + d.sf(k), 1, rtol=1e-12)
    assert_allclose(d.pmf(k), k**-power / total, rtol=1e-9)
    assert d.mean() == pytest.approx(zeta(power - 1, 60) / total, rel=1e-10)
    assert np.isfinite(d.var()) == (power > 3)


@pytest.mark.parametrize("rate", [3, 1000, 1e5])
def test_a_series_finds_its_mass(rate):
    d = Series(pb.Poisson(rate).log_density, 0, INF)
    assert_array_equal(d.quantile(LEVELS), stats.poisson(rate).ppf(LEVELS))
    assert_allclose([d.mean(), d.var()], rate, rtol=1e-9)


MEANS = {
    "smooth": (pb.Normal(), np.exp, np.exp(0.5)),
    "signed": (pb.Normal(), np.cos, np.exp(-0.5)),
    "rare event": (pb.Normal(), lambda x: x > 20, ndtr(-20)),
    "one value at a time": (pb.Normal(), lambda x: max(x, 0), (2 * np.pi) ** -0.5),
    "many steps": (pb.Exponential(scale=30), np.floor, 1 / np.expm1(1 / 30)),
    "narrow component": (pb.Mixture([pb.Normal(), pb.Normal(1e4, 1e-3)]), lambda x: x, 5000),
    "infinite": (pb.Cauchy(), lambda x: -abs(x), -INF),
    "undefined": (pb.Cauchy(), lambda x: x, np.nan),
    "overflows": (pb.Exponential(rate=1), np.exp, INF),
    "parity": (pb.PowerLaw(3), lambda k: k % 2 == 0, 1 / 8),
    "heavy sum": (pb.PowerLaw(2.5), lambda k: k, zeta(1.5) / zeta(2.5)),
    "infinite sum": (pb.Geometric(0.5), lambda k: 2.0**k, INF),
    "batch": (pb.Normal(np.array([0, 1]), 1), np.square, [1, 2]),
}


@pytest.mark.parametrize(("d", "fn", "truth"), MEANS.values(), ids=MEANS)
def test_expect(d, fn, truth):
    assert_allclose(d.expect(fn), truth, rtol=1e-9)


def test_reweight_multiplies_the_density():
    x = np.array([-2.0, 1, 5])
    assert_allclose(pb.Normal().reweight(np.exp).cdf(x), ndtr(x - 1), rtol=1e-9)
    assert pb.Flat().reweight(lambda x: np.exp(-abs(x))).var() == pytest.approx(2, rel=1e-9)
    assert pb.Poisson(3).reweight(lambda k: k).mean() == pytest.approx(4, rel=1e-12)
    assert pb.PowerLaw(1).reweight(lambda k: (k >= 90) / k**3).interval(0.9) == (91, 243)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: pb.Normal().expect(np.log), "NaN"),
        (lambda: pb.Normal().reweight(lambda x: x), "negative"),
        (lambda: pb.Cauchy().reweight(abs), "infinite total"),
        (lambda: pb.Normal(np.zeros(2), 1).reweight(abs), "batch"),
    ],
)
def test_bad_functions_are_named(ask, message):
    with pytest.raises(pb.PlainBayesError, match=message):
        ask()
