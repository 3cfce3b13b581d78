"""Priors are raised to their powers, and a conflict is told from mere want of data."""

import numpy as np
import pytest
from scipy.integrate import quad

import plainbayes as pb


def fitted(prior, y, scale=1):
    m = pb.Model()
    m.x = prior
    m.y = pb.Normal(m.x, scale)
    return m.given(y=y)


@pytest.mark.parametrize(
    "prior",
    [
        pb.Normal(1, 0.5),
        pb.Normal(1, 0.5).truncate(0, 2),
        pb.HalfNormal(0.5),
        pb.LogNormal(0, 0.5),
        pb.Laplace(1, 0.5),
        pb.Exponential(rate=3),
        pb.Gamma(3, rate=2),
        pb.InverseGamma(3, 2),
        pb.Beta(3, 2),
        pb.StudentT(4, 1, 0.5),
        pb.Cauchy(1, 0.5),
        pb.HalfCauchy(0.5),
        pb.Weibull(2, 1),
        pb.Uniform(0, 2),
    ],
    ids=repr,
)
def test_moves_are_those_of_the_density_to_each_power(prior):
    def moments(power):
        def integral(k):
            def f(x):
                return x**k * prior.pdf(x) ** power * np.exp(-2 * (x - 0.6) ** 2)

            lower, upper = np.clip(prior.support(), -6, 7)
            return quad(f, lower, 1)[0] + quad(f, 1, upper)[0]

        total, first, second = map(integral, range(3))
        return first / total, np.sqrt(second / total - (first / total) ** 2)

    (mean, sd), row = moments(1), fitted(prior, 0.6, 0.5).sensitivity()["x"]
    truth = [(moments(power)[0] - mean) / sd for power in (0.5, 2)]
    assert [row["weaker"], row["stronger"]] == pytest.approx(truth, abs=2e-3)


@pytest.mark.parametrize(
    ("prior", "y", "scale", "verdict"),
    [
        (pb.Normal(0, 10), [3, 4, 5], 1, None),
        (pb.Normal(0, 1), [6, 7], 1, "conflict"),
        (pb.Normal(0, 1), [20], 3, "conflict"),
        (pb.Normal(0, 1), [0.1], 5, "prior matters"),
        (pb.Uniform(0, 1e6), [3, 4, 5], 1, None),
    ],
)
def test_verdicts(prior, y, scale, verdict):
    assert fitted(prior, y, scale).sensitivity()["x"]["verdict"] == verdict


def test_the_distribution_of_group_effects_is_not_scaled():
    def fit(scale):
        m = pb.Model()
        m.mu = pb.Normal(0, scale)
        m.u = pb.Normal(m.mu, 1).each(["a", "b"])
        m.gap = m.u["a"] - m.u["b"]
        m.y, m.later = pb.Normal(m.u, 1), pb.Cauchy(0, 1)
        return m.given(y=[1, 4])

    found = fit(1).sensitivity("u", "gap")
    move = (fit(2**0.5)["u"]["a"].mean() - fit(1)["u"]["a"].mean()) / fit(1)["u"]["a"].std()
    assert found["u[a]"]["weaker"] == pytest.approx(move)
    assert found["gap"]["stronger"] == pytest.approx(0, abs=1e-9)
    assert len(found.plot().get_yticklabels()) == 3


def test_hypotheses_have_their_probabilities_moved():
    m = pb.Model()
    m.coin = pb.Pmf({"fair": 9, "bent": 1})
    m.y = pb.choose(m.coin, {"fair": pb.Bernoulli(0.5), "bent": pb.Bernoulli(0.75)})
    row = m.given(y=1).sensitivity()["coin = bent"]
    assert row["weaker"] == pytest.approx((1 / 3 - 1 / 7) / np.sqrt(6 / 49))


def test_a_power_that_leaves_no_posterior_is_said_to():
    m = pb.Model()
    m.p = pb.Beta(0.4, 0.4)
    m.y = pb.Binomial(5, m.p)
    found = m.given(y=0).sensitivity()
    assert found["p"]["stronger"] is None
    assert "The posterior under stronger priors is" in found.answer
    assert found["p"]["verdict"] == "prior matters"
    assert found.plot().has_data()


def test_a_heavy_tailed_prior_keeps_a_large_mixed_model_in_reach():
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 30, (2, 300))
    m = pb.Model()
    m.tau = pb.HalfCauchy(1)
    m.u, m.v = pb.Normal(0, m.tau).each(30), pb.Normal(0, m.tau).each(30)
    m.y = pb.Poisson(np.exp(2 + m.u[first] + m.v[second]))
    y = rng.poisson(np.exp(2 + rng.normal(0, 0.5, 30)[first] + rng.normal(0, 0.5, 30)[second]))
    row = m.given(y=y).sensitivity("tau")["tau"]
    assert -0.1 < row["stronger"] < 0 < row["weaker"] < 0.05


def test_what_no_power_can_test_is_said():
    m = pb.Model()
    m.n = pb.DiscreteUniform(1, 1000)
    m.y = pb.DiscreteUniform(1, m.n)
    assert "No power moves the bounds of n" in m.given(y=60).sensitivity().answer
    m.state = pb.MarkovChain(50, [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]])
    m.reading = pb.Normal(m.state, 1)
    with pytest.raises(pb.PlainBayesError, match="has a prior to make weaker"):
        m.given(reading=np.zeros(50)).sensitivity()
