"""Which likelihoods are proved to have one peak."""

import numpy as np
import pytest
from scipy.special import erf, expit, ndtr

import plainbayes as pb
from plainbayes.expressions import Constant, Variable
from plainbayes.inference.concavity import is_log_concave
from plainbayes.inference.terms import LogDensity

LINKS = {
    "logit": (expit, True),
    "probit": (ndtr, True),
    "probit, mirrored": (lambda e: 1 - ndtr(-e), True),
    "probit, by erf": (lambda e: (1 + erf(e / 2**0.5)) / 2, True),
    "probit, by a family": (pb.Normal(0, 1).cdf, True),
    "cloglog": (lambda e: 1 - np.exp(-np.exp(e)), True),
    "cloglog, by expm1": (lambda e: -np.expm1(-np.exp(e)), True),
    "loglog": (lambda e: np.exp(-np.exp(-e)), True),
    "cauchit": (pb.Cauchy(0, 1).cdf, False),
    "with guessing": (lambda e: 0.25 + 0.75 * ndtr(e), False),
    "squared": (lambda e: ndtr(e**2 / 8), False),
}


@pytest.mark.parametrize(("link", "is_concave"), LINKS.values(), ids=LINKS)
def test_a_link_is_proved_however_it_is_spelt(link, is_concave):
    eta, x = Variable("eta"), np.linspace(-4, 1.5, 50)
    assert is_log_concave(LogDensity(pb.Binomial(3, link(eta)), Constant(1.0)), {eta}) == is_concave
    assert np.all(np.diff(np.log([link(x), 1 - link(x)]), 2) < 1e-9) == is_concave


@pytest.mark.parametrize("link", ["cloglog", "probit, by a family"])
def test_a_regression_with_such_a_link_takes_many_coefficients(link):
    rng, chance = np.random.default_rng(0), LINKS[link][0]
    X, slopes = rng.normal(size=(600, 30)), rng.normal(0, 0.2, 30)
    m = pb.Model()
    m.b = pb.Normal(0, 0.2).each(30)
    m.y = pb.Bernoulli(chance(X @ m.b))
    found = m.given(y=rng.random(600) < chance(X @ slopes))["b"]
    assert 0.6 < np.std((found.mean() - slopes) / found.std()) < 1.4
    assert found.std().max() < 0.08
