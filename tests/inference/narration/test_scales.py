"""The derivations of the textbook's results are true, and reach its formulas."""

import numpy as np
import pytest
from honesty.formulas import faults

import plainbayes as pb

Y, T = np.array([9.8, 11.2, 10.4, 12.1, 8.7, 10.9, 11.5, 9.3]), np.arange(8.0)
X, GROUP, COV = np.c_[np.ones(8), T], np.arange(8) % 2, np.array([[1, 0.5], [0.5, 2]])
INVERSE = pb.InverseGamma(3, 4)
CASES = []


def shows(*lines):
    def register(model):
        CASES.append(pytest.param(model, lines, id=model.__name__))

    return register


@shows("b = Σ (y − 10)", "v | data ~ InverseGamma(α + a, β + b) = InverseGamma(7, 9.645)")
def variance(m):
    m.v = INVERSE
    m.y = pb.Normal(10, np.sqrt(m.v))
    return m.given(y=Y)


@shows("Gamma(7, rate=4.12222)")
def censored_pareto(m):
    m.t = pb.Gamma(3, rate=2)
    m.y = pb.Pareto(m.t, 8)
    return m.given(y=pb.Censored(Y, right=GROUP == 1))


@shows("b = Σ y^1.7", "cut to [0, 12]")
def bounded_weibull(m):
    m.t = pb.Uniform(0, 12)
    m.y = pb.Weibull(1.7, m.t)
    return m.given(y=Y)


@shows("m = (κ·μ0 + n·ȳ) / (κ + n)", "= StudentT(14, 10.19, 0.347738)")
def normal_gamma(m):
    m.tau = pb.Gamma(3, rate=2)
    m.mu = pb.Normal(9, 1 / np.sqrt(2 * m.tau))
    m.y = pb.Normal(m.mu, m.tau**-0.5)
    return m.given(y=Y)


@shows("Σ (y − ȳ)²", "√InverseGamma(3.5, 4.6943", "= StudentT(7, 10.4875, 0.409458)")
def reference(m):
    m.mu, m.sigma = pb.Flat(), pb.LogUniform()
    m.y = pb.Normal(m.mu, m.sigma)
    return m.given(y=Y)


@shows("= StudentT(6, 9, 0.816497)")
def no_data(m):
    m.v = INVERSE
    m.mu = pb.Normal(9, np.sqrt(m.v / 2))
    m.y = pb.Normal(m.mu, np.sqrt(m.v))
    return m.given()


@shows("= [[8, 28], [28, 140]]", " + Λ)⁻¹", "StudentT(")
def regression(m):
    m.v = INVERSE
    m.beta = pb.MultivariateNormal([1, 0], 10 * m.v * COV)
    m.y = pb.Normal(X @ m.beta, np.sqrt(m.v))
    return m.given(y=Y)


@shows("Λ = the prior's precision matrix")
def regression_with_other_noise(m):
    m.s, m.beta = pb.HalfNormal(2), pb.MultivariateNormal([1, 0], 10 * COV)
    m.y = pb.LogNormal(X @ m.beta + 1, m.s)
    return m.given(y=Y)


@shows("ȳ = their mean = [10.1, 10.875]", "(n·A⁻¹ + Λ)⁻¹")
def mean_vector(m):
    m.mu = pb.MultivariateNormal([0, 0], [[4, 1], [1, 4]])
    m.y = pb.MultivariateNormal(m.mu, COV)
    return m.given(y=pb.Repeated(Y.reshape(4, 2), [1, 1, 1, 1]))


@shows("(y − m)ᵀC⁻¹·(y − m)")
def mean_vector_and_size(m):
    m.v = INVERSE
    m.mu = pb.MultivariateNormal([0, 0], 10 * m.v * COV)
    m.y = pb.MultivariateNormal(m.mu, m.v * COV)
    return m.given(y=Y[:2])


@shows("y | mu ~ StudentT(4, mu, 1)")
def scale_mixture(m):
    m.mu, m.w = pb.Normal(10, 3), pb.Gamma(2, rate=2).each(2)
    m.y = pb.Normal(m.mu, m.w**-0.5)
    return m.given(y=Y[:2])


@shows("Z[v](k)")
def change_in_variance(m):
    m.k, m.v, m.w = pb.DiscreteUniform(1, 7), INVERSE, INVERSE
    m.y = pb.Normal(10, pb.where(m.k > T, m.v**0.5, m.w**0.5))
    return m.given(y=Y)


@shows("Z[v](b)")
def unknown_prior_scale(m):
    m.b = pb.Gamma(3, rate=2)
    m.v = pb.InverseGamma(3, m.b)
    m.mu = pb.Normal(9, m.v**0.5)
    m.y = pb.Normal(m.mu, m.v**0.5)
    return m.given(y=pb.Repeated(Y, GROUP + 1))


@pytest.mark.parametrize(("model", "lines"), CASES)
def test_the_derivation_is_true_and_reaches_the_textbook(model, lines):
    post = model(pb.Model())
    derivations = [post.explain()]
    assert [line for line in lines if line not in str(derivations[0])] == []
    if post.evidence and not post.graph.improper:
        derivations.append(pb.bayes_factor(post, post).explain())
    for derivation in derivations:
        assert faults(derivation, post) == []
