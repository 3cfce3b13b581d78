"""Reference priors: no answers of their own, and the textbook's posteriors."""

import pickle

import mpmath
import pytest
from scipy import stats

import plainbayes as pb

SCALE_PRIORS = pb.LogUniform(), pb.Gamma(0, rate=0), pb.InverseGamma(0, 0)


def posterior(prior, likelihood, y, event=None):
    m = pb.Model()
    m.x = prior
    m.y = likelihood(m.x)
    return m.given(*([event(m.x)] if event else []), y=y)


@pytest.mark.parametrize(
    "prior",
    [*SCALE_PRIORS, pb.LogUniform(1), pb.Beta(0, 0), pb.Beta([0, 1], 2), pb.Gamma(1, rate=0)],
)
def test_an_improper_prior_has_no_answers(prior):
    assert pickle.loads(pickle.dumps(prior)) == prior
    for question in (prior.mean, prior.interval, prior.sample, lambda: prior.cdf(0.5)):
        with pytest.raises(pb.ImproperError):
            question()


def test_they_print_as_they_were_written():
    assert repr([pb.Beta(0, 0), pb.Gamma(0.5, rate=0)]) == "[Beta(0, 0), Gamma(0.5, rate=0)]"


@pytest.mark.parametrize(
    "make",
    [
        lambda: pb.Beta(0, -1),
        lambda: pb.Beta("0", 1),
        lambda: pb.Gamma(0, 0),
        lambda: pb.Gamma(1, scale=0),
        lambda: pb.InverseGamma(0, rate=0),
        lambda: pb.LogUniform(-1, 2),
        lambda: pb.LogUniform(2, 1),
        lambda: pb.LogUniform([0, 1], 2),
        lambda: pb.Beta(0, 0).truncate(0.1, 0.9),
    ],
)
def test_bad_parameters_are_still_refused(make):
    with pytest.raises(pb.PlainBayesError):
        make()


@pytest.mark.parametrize("upper", [1 + 1e-9, 1.003, 1.005, 1e200])
def test_a_log_uniform_keeps_its_digits(upper):
    with mpmath.workdps(60):
        top = mpmath.mpf(upper)
        mean, square = (top - 1) / mpmath.log(top), (top**2 - 1) / (2 * mpmath.log(top))
        expected = float(mean), float(mpmath.sqrt(square - mean**2))
    d = pb.LogUniform().truncate(1, upper)
    assert (d.mean(), d.std()) == pytest.approx(expected, rel=1e-9, abs=0)


def test_haldanes_prior_adds_nothing_to_the_counts():
    post = posterior(pb.Beta(0, 0), lambda p: pb.Binomial(10, p), 3)
    assert post["x"] == pb.Beta(3, 7)
    with pytest.raises(pb.ImproperError, match="evidence is not defined"):
        _ = post.log_evidence


def test_an_improper_prior_needs_no_conjugate_likelihood():
    found = posterior(pb.Beta(0, 0), lambda p: pb.Binomial(10, p * p), 3)["x"]

    def moment(j):
        return mpmath.quad(lambda p: p ** (5 + j) * (1 - p * p) ** 7 / (1 - p), [0, 1])

    assert found.mean() == pytest.approx(float(moment(1) / moment(0)), abs=1e-6)


@pytest.mark.parametrize("prior", SCALE_PRIORS)
def test_the_three_priors_for_a_scale_are_one(prior):
    found = posterior(prior, pb.Poisson, [2, 3])["x"]
    assert found.interval() == pytest.approx(stats.gamma(5, 0, 0.5).interval(0.9), abs=1e-5)


@pytest.mark.parametrize(
    ("prior", "likelihood", "y"),
    [
        (pb.Beta(0, 0), lambda p: pb.Binomial(10, p), 0),
        (pb.Beta(0, 0), lambda p: pb.Binomial(10, p), 10),
        (pb.Beta(0, 0), lambda p: pb.Binomial(1000, 0.1 + 0.8 * p), 300),
        (pb.LogUniform(), pb.Poisson, [0, 0]),
        (pb.LogUniform(), lambda x: pb.Poisson(x + 1), [20, 30]),
    ],
)
def test_an_improper_posterior_is_refused(prior, likelihood, y):
    with pytest.raises(pb.ImproperError, match="posterior of x cannot be normalised"):
        posterior(prior, likelihood, y)


def test_an_event_can_make_the_posterior_proper():
    found = posterior(pb.Beta(0, 0), lambda p: pb.Binomial(10, p), 0, lambda p: p > 0.1)["x"]
    total = mpmath.quad(lambda p: (1 - p) ** 9 / p, [0.1, 1])
    assert found.mean() == pytest.approx(float(0.9**10 / 10 / total), abs=1e-7)
