"""Awkward posteriors, with default settings and no hints."""

import numpy as np
import pytest
from scipy.special import expit

import plainbayes as pb


@pytest.fixture
def m():
    return pb.Model()


@pytest.fixture
def check(reference, request):
    """Compare with the record that the test is named for, to 1e-5 standard deviations.

    Means and standard deviations are read from the posterior; other answers are passed in.
    """
    expected = reference("hard_models")[request.node.name.removeprefix("test_")]["expected"]

    def compare(post, **others):
        assert others.keys() <= expected.keys()
        for key, value in expected.items():
            if key in others:
                assert others[key] == pytest.approx(value, abs=1e-5), key
            else:
                moment, name = key.split("_", 1)
                found = {"mean": post[name].mean(), "sd": post[name].std()}
                assert found[moment] == pytest.approx(value, abs=1e-5 * found["sd"]), key
        assert post.error <= 1e-5
        assert all(name in str(post) for name in post)
        assert post.explain().latex()

    return compare


def test_two_modes(m, check):
    m.x = pb.Normal(0.5, 3)
    m.y = pb.Normal(m.x**2, 0.1)
    post = m.given(y=4)
    check(post, P_x_positive=post.prob(m.x > 0), log_evidence=post.log_evidence)


def test_far_clusters(m, check):
    m.x = pb.Normal(0, 100)
    m.y = pb.Cauchy(m.x, 1)
    post = m.given(y=[-40, -39, 55, 56.5])
    check(post, P_x_positive=post.prob(m.x > 0))


def test_hidden_frequency(m, check):
    m.f = pb.Uniform(0, 10)
    m.y = pb.Normal(np.sin(m.f * np.array([0.5, 3, 7.5, 12, 21, 34])), 0.4)
    post = m.given(y=[-0.3, 0.5, -0.9, 0.6, 0.9, -0.2])
    check(post, P_f_above_5=post.prob(m.f > 5))


def test_curved_ridge(m, check):
    m.a = pb.Normal(0.5, 1)
    m.b = pb.Normal(0.3, 1)
    m.y = pb.Normal(m.a * m.b, 0.1)
    post = m.given(y=1.5)
    check(post, P_a_positive=post.prob(m.a > 0))


def test_both_edges(m, check):
    m.a = pb.Normal(0, 10)
    m.b = pb.Normal(0, 10)
    m.y = pb.Uniform(m.a, m.b)
    check(m.given(y=[2.1, 7.9, 4.4, 5.0]))


def test_kinks(m, check):
    m.x = pb.Normal(0, 10)
    m.y = pb.Laplace(m.x, 1)
    check(m.given(y=[-1.2, 0.3, 0.4, 2.5, 9]))


def test_separated_logistic(m, check):
    m.a = pb.Normal(0, 10)
    m.b = pb.Normal(0, 10)
    m.y = pb.Bernoulli(expit(m.a + m.b * np.array([-2, -1, -0.5, 0.5, 1, 3])))
    check(m.given(y=[0, 0, 0, 1, 1, 1]))


def test_mostly_censored(m, check):
    m.shape = pb.Gamma(2, rate=1)
    m.scale = pb.LogNormal(5, 1.5)
    m.t = pb.Weibull(m.shape, m.scale)
    m.log_scale = np.log(m.scale)
    m.survival_at_200 = pb.Weibull(m.shape, m.scale).sf(200)
    times = pb.Censored([31, 74, 100], right=[False, False, True])
    check(m.given(t=pb.Repeated(times, [1, 1, 48])))


def test_pooled_rates(m, check):
    m.m = pb.Beta(1, 1)
    m.c = pb.Exponential(scale=50)
    m.p = pb.Beta(m.m * m.c, (1 - m.m) * m.c).each(8)
    m.k = pb.Binomial([12, 40, 7, 150, 33, 20, 5, 64], m.p)
    m.p1 = m.p[0]
    check(m.given(k=[0, 6, 3, 14, 2, 5, 0, 11]))


def test_logit_groups(m, check):
    m.mu = pb.Normal(0, 2)
    m.tau = pb.HalfNormal(1)
    m.e = pb.Normal(m.mu, m.tau).each(5)
    m.k = pb.Binomial([10, 25, 8, 40, 15], expit(m.e))
    m.first = expit(m.e[0])
    check(m.given(k=[0, 9, 7, 12, 3]))


def test_change_point(m, check):
    m.s = pb.DiscreteUniform(1, 13)
    m.early = pb.Gamma(2, rate=0.5)
    m.late = pb.Gamma(2, rate=0.5)
    m.counts = pb.Poisson(pb.where(np.arange(14) < m.s, m.early, m.late))
    check(m.given(counts=[4, 6, 3, 5, 7, 4, 2, 3, 0, 1, 2, 0, 1, 1]))


def test_unknown_trials(m, check):
    m.N = pb.PowerLaw(1)
    m.p = pb.Uniform(0, 1)
    m.k = pb.Binomial(m.N, m.p)
    post = m.given(k=[16, 18, 22, 25, 27])
    check(post, median_N=post["N"].median(), P_N_at_most_100=post.prob(m.N <= 100))
    assert post["N"].mean() == np.inf


def test_two_readings(m, check):
    m.mu = pb.Flat()
    m.s = pb.Flat()
    m.y = pb.Normal(m.mu, np.exp(m.s))
    post = m.given(y=[3.1, 4.7])
    check(post, median_mu=post["mu"].median(), **{"quantile_0.95_mu": post["mu"].quantile(0.95)})
    assert np.isnan(post["mu"].mean())


def test_a_posterior_with_no_finite_total_is_refused(m):
    m.e = pb.Flat()
    m.k = pb.Binomial(10, expit(m.e))
    with pytest.raises(pb.ImproperError, match=r"\be\b.*cannot be normalised"):
        m.given(k=0)


def test_unknowns_that_nothing_pins_down_are_named(m):
    m.a = pb.Flat()
    m.b = pb.Flat()
    m.y = pb.Normal(m.a + m.b, 1)
    with pytest.raises(pb.ImproperError, match="pin down a and b"):
        m.given(y=3)


def test_a_value_outside_the_support_is_named(m):
    m.p = pb.Beta(1, 1)
    m.k = pb.Binomial(10, m.p)
    with pytest.raises(pb.ImpossibleDataError, match="k = 11 is impossible"):
        m.given(k=11)


def test_a_bad_constant_beside_an_unknown_is_refused_at_once(m):
    m.mu = pb.Normal(0, 1)
    with pytest.raises(pb.PlainBayesError, match=r"Normal.*scale.*positive.*[-−]2"):
        pb.Normal(m.mu, -2)
