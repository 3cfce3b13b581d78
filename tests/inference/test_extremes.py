"""Posteriors near the limits of floats, and members whose peaks are far apart."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import plainbayes as pb


def test_mass_beyond_floats_is_not_called_infinite():
    m = pb.Model()
    m.a = pb.Beta(1, 0.5)
    m.share = pb.Mixture([pb.Beta(0.02, 2), pb.Beta(1, 1)], [0.9, 0.1])
    m.y = pb.Mixture([pb.Binomial(10, m.a), pb.Binomial(10, 0.5)], [1 - m.share, m.share])
    with pytest.raises(pb.AccuracyError, match="floats can reach"):
        m.given(y=[7, 6])


def test_a_likelihood_without_bound_is_improper_under_proper_priors():
    m = pb.Model()
    m.a, m.sd = pb.StudentT(5, 1, 0.3), pb.HalfCauchy(3)
    m.y = pb.Normal(np.sin(m.a), m.sd)
    with pytest.raises(pb.ImproperError):
        m.given(y=[0.5] * 40)


def test_a_huge_exponent_does_not_cut_off_a_tail():
    assert pb.PowerLaw(1e100).pmf(1) == 1
    m = pb.Model()
    m.a = pb.Mixture([pb.Pareto(5, 0.02), pb.Pareto(2, 3)], [0.02, 0.98])
    m.y = pb.PowerLaw(1 + m.a)
    assert m.given(y=1)["a"].std() == np.inf


def test_a_narrow_prior_under_a_moving_limit_keeps_its_far_corner():
    m = pb.Model()
    m.a, m.b = pb.Cauchy(-2, 1), pb.Laplace(0, 0.3)
    m.z = pb.Normal(m.a, 1)
    post, b = m.given(np.maximum(m.a, -m.a) > m.b, z=[1.3, 0]), stats.laplace(0, 0.3)

    def mass(least):
        def f(a):
            share = max(b.sf(least) - b.sf(abs(a)), 0)
            return stats.cauchy.pdf(a, -2) * stats.norm.pdf([1.3, 0], a).prod() * share

        return integrate.quad(f, -12, 12, points=[-2.6, 0, 2.6], epsabs=0)[0]

    found = post.prob(np.where(m.b > 0.9, m.b + m.b, m.b) > 5.2)
    assert found == pytest.approx(mass(2.6) / mass(-np.inf), rel=1e-4)


def test_a_members_false_peak_takes_none_of_its_mass():
    y = np.array([[1e5, -8e4, 7e5], [-2e3, 5.5e5, 5e4]])
    m = pb.Model()
    m.a, m.b = pb.Gamma(5, rate=0.3), pb.Laplace(30, 3).each(2)
    b = m.b[np.repeat([0, 1], 3)]
    m.y = pb.Mixture([pb.Uniform(-3, m.a), pb.Normal(b * b, 0.5 + b**4)], [0.02, 0.98])
    x, step = np.linspace(-100, 200, 30001, retstep=True)
    logs = np.log(0.98) + stats.norm.logpdf(y[..., None], x * x, 0.5 + x**4)
    totals = special.logsumexp(logs.sum(axis=1) + stats.laplace.logpdf(x, 30, 3), axis=1, b=step)
    assert m.given(y=y.ravel()).log_evidence == pytest.approx(totals.sum(), abs=1e-5)


def test_a_sum_of_predicted_members_needs_no_joint_table():
    m = pb.Model()
    m.a = pb.Gamma(2, rate=0.3)
    m.p = pb.Beta(m.a, 12).each(4)
    m.y, m.k = pb.Binomial([50, 60, 70, 80], m.p), pb.Binomial(100, m.p)
    post = m.given(y=[10, 20, 15, 30])
    total, draws = post[m.k.sum()], post.sample(40_000, rng=0)["k"].sum(axis=1)
    assert total.mean() == pytest.approx(100 * post["p"].mean().sum())
    assert total.cdf(100) == pytest.approx(np.mean(draws <= 100), abs=0.01)


def test_a_posterior_vector_refuses_the_code_of_a_missing_label():
    m = pb.Model()
    m.p = pb.Beta(1, 1).each(["a", "b", "c"])
    m.y = pb.Binomial(10, m.p)
    p = m.given(y=[1, 5, 9])["p"]
    with pytest.raises(pb.PlainBayesError, match="code −1"):
        p[pd.Series(["a", None, "b", "c", "a"], dtype="category").cat.codes]
    np.testing.assert_allclose(p[[0, -1]].mean(), [2 / 12, 10 / 12])


def test_a_summed_tail_gives_the_chance_of_one_value_or_refuses():
    m = pb.Model()
    m.n = pb.PowerLaw(1.5)
    m.k = pb.Binomial(m.n, 0.99)
    k = m.given()["k"]
    n = np.arange(1, 2001)
    assert k.cdf(1000) == pytest.approx(
        stats.zipf.pmf(n, 1.5) @ stats.binom.cdf(1000, n, 0.99), 1e-4
    )
    with pytest.raises(pb.AccuracyError):
        k.pmf(1000)


def test_a_limit_that_would_overflow_loses_none_of_a_heavy_tail():
    def log_evidence(link):
        m = pb.Model()
        m.a, m.b = pb.Beta(30, 5).truncate(0.1, 0.7), pb.Cauchy(0.7, 2)
        m.y = pb.Binomial(10, m.a * link(m.b))
        return m.given(y=2).log_evidence

    plain, ratio = map(log_evidence, (special.expit, lambda x: np.exp(x) / (1 + np.exp(x))))
    assert abs(plain - ratio) <= plain.error + ratio.error


def test_data_censored_in_the_valley_of_a_mixture_keep_their_chance():
    m = pb.Model()
    m.w = pb.Beta(1, 1)
    m.y = pb.Mixture([pb.Normal(0, 1), pb.Normal(40, 1)], [m.w, 1 - m.w])
    post = m.given(y=pb.Censored.between([12.0], [13.0]))
    truth = np.log((stats.norm.sf(12) - stats.norm.sf(13)) / 2)
    assert post.log_evidence == pytest.approx(truth, abs=1e-6)
    assert post["w"].mean() == pytest.approx(2 / 3)
