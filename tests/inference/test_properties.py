"""What must hold for any model, on seeded random ones."""

import calibration
import numpy as np
import pytest

import plainbayes as pb

# Either side may be off by the aim.
TOLERANCE = 2e-6
# A right engine fails a test of randomness this seldom, and the seeds are fixed.
RARE = 1e-4


def normal(m, unit):
    m.a, m.b = pb.Normal(unit, 3 * unit), pb.HalfNormal(2 * unit)
    m.y = pb.Normal(m.a, m.b)


def robust(m, unit):
    m.a, m.b = pb.Laplace(0, 3 * unit), pb.Exponential(scale=unit)
    m.y = pb.StudentT(3, m.a, m.b)


def flat(m, unit):
    m.a, m.b = pb.Flat(), pb.Flat(0)
    m.y = pb.Normal(m.a, m.b)


def kinked(m, unit):
    m.a = pb.Cauchy(0, unit)
    m.y = pb.Laplace(m.a, unit)


def edges(m, unit):
    m.a, m.b = pb.Normal(0, 2 * unit), pb.Gamma(3, scale=2 * unit)
    m.y = pb.Uniform(m.a, m.b)


def lifetimes(m, unit):
    m.a, m.b = pb.Uniform(0.5 * unit, 4 * unit), pb.LogNormal(np.log(unit), 1)
    m.y = pb.Weibull(m.a / unit, m.b)


def waits(m, unit):
    m.a = pb.InverseGamma(2, unit)
    m.y = pb.Exponential(scale=m.a)


def grid(m, unit):
    m.a, m.b = pb.Pmf(unit * np.linspace(0, 4, 41)), pb.Pmf(unit * np.linspace(0.2, 3, 15))
    m.y = pb.Normal(m.a, m.b)


def clusters(m, unit):
    m.a = pb.Kde(unit * np.array([0.5, 1, 4]))
    m.y = pb.Mixture([pb.Normal(m.a, unit), pb.Normal(0, 5 * unit)], [0.8, 0.2])


def chain(m, unit):
    m.a = pb.HalfNormal(unit)
    m.b = pb.Normal(unit, m.a)
    m.y = pb.Normal(m.b, unit)


MODELS = [normal, robust, flat, kinked, edges, lifetimes, waits, grid, clusters, chain]


def declared(model, unit=1.0):
    m = pb.Model()
    model(m, unit)
    return m


def assert_same(post, expected, unit=1.0):
    for name in expected:
        figures = [[d.mean(), d.std(), d.quantile(0.3)] for d in (post[name], expected[name])]
        error = TOLERANCE * expected[name].std()
        assert np.divide(figures[0], unit) == pytest.approx(figures[1], abs=error), name


@pytest.mark.parametrize("model", MODELS)
def test_the_order_and_batching_of_data_do_not_matter(model):
    rng, m = np.random.default_rng(1), declared(model)
    y = rng.gamma(4, 0.5, 24).round(1)
    first, second, *rest = rng.permutation(y)
    whole = m.given(y=y)
    for post in (
        m.given(y=np.sort(y)),
        m.given(y=rest).given(y=first).given(y=[second]),
        m.given(y=pb.Repeated(*np.unique(y, return_counts=True))),
        m.given(y=pb.Censored(y, right=np.zeros(24, bool))),
    ):
        assert_same(post, whole)
        if model is not flat:
            assert post.log_evidence == pytest.approx(whole.log_evidence, abs=TOLERANCE)


@pytest.mark.parametrize("model", [kinked, waits, clusters])
def test_a_posterior_serves_as_the_next_prior(model):
    y, m, later = np.random.default_rng(2).gamma(4, 0.5, 8), declared(model), pb.Model()
    m.other = pb.Normal(m.a, 2)
    later.a = m.given(y=y[:4])["a"]
    later.other = pb.Normal(later.a, 2)
    assert_same(later.given(other=y[4:]), m.given(y=y[:4], other=y[4:]))


@pytest.mark.parametrize("unit", [1e-12, 1e-3, 1e12])
@pytest.mark.parametrize("model", MODELS)
def test_a_change_of_units_changes_only_the_units(model, unit):
    y = np.random.default_rng(3).gamma(4, 0.5, 10)
    plain, scaled = declared(model).given(y=y), declared(model, unit).given(y=unit * y)
    assert_same(scaled, plain, unit)
    if model is not flat:
        expected = plain.log_evidence - len(y) * np.log(unit)
        assert scaled.log_evidence == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize("model", calibration.MODELS)
def test_posteriors_are_calibrated(model):
    assert min(calibration.p_values(model, replicates=40).values()) > RARE
