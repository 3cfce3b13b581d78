"""Data are called impossible only where that is proved."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import plainbayes as pb

NORMAL = pb.Normal(0, 1)


@pytest.fixture
def m():
    model = pb.Model()
    model.z = pb.Bernoulli(0.3)
    return model


def test_repeats_that_share_an_option_may_touch_the_point_of_another(m):
    m.y = pb.choose(m.z, {0: 0, 1: NORMAL})
    post = m.given(y=[0, 1.5])
    assert post["z"].mean() == 1
    assert post.log_evidence == pytest.approx(np.log(0.3) + stats.norm.logpdf([0, 1.5]).sum())


def test_other_evidence_may_rule_out_a_point(m):
    m.y, m.v = pb.choose(m.z, {0: 0, 1: NORMAL}), pb.choose(m.z, {0: 1, 1: NORMAL})
    assert m.given(m.z == 1, y=0).log_evidence == pytest.approx(np.log(0.3 * stats.norm.pdf(0)))
    assert m.given(y=0, v=0.5)["z"].mean() == m.given(y=0).given(y=1.5)["z"].mean() == 1


def test_a_whole_number_that_the_count_skips_comes_from_the_density(m):
    m.n = pb.Pmf([0, 2, 4])
    m.y = pb.choose(m.z, {0: m.n, 1: NORMAL})
    assert [m.given(y=y)["z"].mean() for y in (1, 2)] == [1, 0]


def test_a_point_forgives_rounding(m):
    m.x = NORMAL
    m.y = pb.choose(m.z, {0: -0.3, 1: pb.Exponential(rate=1)})
    m.v = pb.choose(m.z, {0: m.x * 0.1, 1: NORMAL})
    assert m.given(y=-0.1 - 0.2)["z"].mean() == m.given(x=3, v=0.3)["z"].mean() == 0


@pytest.mark.parametrize("seed", range(8))
def test_points_in_groups_agree_with_narrow_densities(seed):
    rng = np.random.default_rng(seed)
    site = np.r_[0, 1, 2, rng.integers(0, 3, 5)]
    y = np.where(rng.random(8) < 0.7, 0, rng.normal(size=8))
    m = pb.Model()
    m.mu, m.z = pb.Pmf([-1, 2]), pb.Bernoulli(0.3).each(3)
    m.y = pb.choose(m.z[site], {0: 0, 1: pb.Normal(m.mu, 1)})
    settings = np.array(list(itertools.product([-1, 2], *[[0, 1]] * 3)))
    mu, z = settings[:, :1], settings[:, 1:]
    rows = np.where(z[:, site], stats.norm.logpdf(y, mu), stats.norm.logpdf(y, 0, 1e-30))
    shares = special.softmax(rows.sum(axis=1) + stats.bernoulli.logpmf(z, 0.3).sum(axis=1))
    post = m.given(y=y)
    assert [post["mu"].mean(), *post["z"].mean()] == pytest.approx(shares @ settings, abs=1e-9)


def test_points_that_exclude_each_other_are_not_called_impossible(m):
    m.y, m.v = pb.choose(m.z, {0: 0, 1: NORMAL}), pb.choose(m.z, {0: NORMAL, 1: 0})
    with pytest.raises(pb.PlainBayesError, match="but not both"):
        m.given(y=0, v=0)


def test_data_that_no_option_gives_are_impossible(m):
    m.y = pb.choose(m.z, {0: 0, 1: pb.Uniform(1, 2)})
    with pytest.raises(pb.ImpossibleDataError):
        m.given(y=[0, 1.5])


@pytest.mark.parametrize(
    ("likelihood", "y"),
    [
        (lambda x: pb.Bernoulli(special.expit(x)), 0),
        (lambda x: pb.Bernoulli(1 / (1 + np.exp(-x))), 0),
        (lambda x: pb.Poisson(np.exp(-20 * x)), 1),
        (lambda x: pb.Normal(x, 1e-200), 1),
        (lambda x: pb.Weibull(400, x), pb.Censored(1e4, right=True)),
        (lambda x: pb.Mixture([pb.Normal(x, 1e-200), pb.Weibull(400, x)]), 1e4),
    ],
)
def test_a_chance_that_rounds_to_zero_is_no_proof(m, likelihood, y):
    m.x = pb.Exponential(scale=50)
    m.y = likelihood(m.x)
    with pytest.raises(pb.AccuracyError, match="too small"):
        m.given(x=50, y=y)


@pytest.mark.parametrize(
    ("likelihood", "y"),
    [
        (lambda x: pb.Poisson(2.5 * x), 1),
        (lambda x: pb.Bernoulli(pb.where(x > 0, 0.5, 1)), 0),
        (lambda x: pb.Normal(0, x - 1), 1),
        (lambda x: pb.Beta(2, 2), 1),
        (lambda x: pb.Pmf([1, 3]), 2),
        (lambda x: pb.Mixture(pb.Uniform([0, 2], [1, 3])), 1.5),
    ],
)
def test_a_chance_that_is_zero_is_a_proof(m, likelihood, y):
    m.y = likelihood(m.z)
    with pytest.raises(pb.ImpossibleDataError):
        m.given(z=0, y=y)


def test_a_table_without_its_far_tail_proves_nothing():
    m = pb.Model()
    m.grams = pb.Poisson(10_000) * 25
    with pytest.raises(pb.AccuracyError, match="beyond the table of grams"):
        m.given(m.grams == 25)
