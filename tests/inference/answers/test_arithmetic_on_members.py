"""Arithmetic on what a posterior gives keeps its labels and its dependence."""

import numpy as np
import pytest
from scipy.special import ndtr

import plainbayes as pb


def hierarchy():
    m = pb.Model()
    m.mu = pb.Normal(0, 3)
    m.theta = pb.Normal(m.mu, 1).each(4)
    m.a, m.b = pb.Normal(m.mu, 1), pb.Normal(m.mu + 1, 1)
    return m.given()


def test_members_of_one_vector_add_with_their_dependence():
    theta = hierarchy()["theta"]
    assert sum(theta).var() == pytest.approx(16 * 9 + 4)
    assert (theta[0] - theta[1]).var() == pytest.approx(2)
    assert (pb.Normal(0, 1) + theta).marginals.var() == pytest.approx(11)


def test_separate_marginals_and_one_member_twice_are_independent_draws():
    post = hierarchy()
    assert (post["a"] - post["b"]).var() == pytest.approx(20)
    assert (post["theta"][0] + post["theta"][0]).var() == pytest.approx(20)
    later = pb.Model()
    later.x, later.y = post["theta"][:2]
    assert later.given()[later.x - later.y].var() == pytest.approx(20)


def test_tables_and_shares_add_with_their_dependence():
    m = pb.Model()
    m.dice, m.p = pb.DiscreteUniform(1, 6).each(2), pb.Dirichlet([2, 3, 4])
    post = m.given(m.dice.sum() == 7)
    assert sum(post["dice"]).pmf(7) == pytest.approx(1)
    assert (post["p"][0] + post["p"][1]).var() == pytest.approx(pb.Beta(5, 4).var())


def test_options_stay_dependent_where_less_is_better():
    post = hierarchy()
    assert pb.prob_best({name: -post[name] for name in "ab"})["a"] == pytest.approx(ndtr(0.5**0.5))


def test_independent_members_keep_their_labels():
    m = pb.Model()
    m.p = pb.Beta([1, 2, 3], 4).each([2, 1, 0])
    p = m.given()["p"]
    assert (1 - p)[0] == pb.Beta(4, 3)
    assert (p + pb.Normal(0, 1))[0].mean() == pytest.approx(3 / 7)
    assert p.truncate(0.5)[0].mean() == pytest.approx(pb.Beta(3, 4).truncate(0.5).mean())


def test_a_mixture_of_members_takes_them_by_position():
    m, centres = pb.Model(), np.linspace(-1, 1, 60)
    m.x = pb.Normal(centres, 1).each(range(100, 160))
    assert pb.Mixture(m.given()["x"]).sketch().mean() == pytest.approx(0, abs=0.02)


def test_independent_members_with_no_closed_form_can_be_a_prior():
    m, later = pb.Model(), pb.Model()
    m.x = pb.Normal(0, 1).each(2)
    m.k = pb.Poisson(np.exp(m.x))
    post = m.given(k=[1, 3])
    later.x = post["x"]
    later.k = pb.Poisson(np.exp(later.x))
    truth = post.given(k=[2, 0])["x"].mean()
    assert later.given(k=[2, 0])["x"].mean() == pytest.approx(truth, abs=1e-4)
