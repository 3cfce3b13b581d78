"""Derivations show the working that a teacher would, with numbers that are found here apart."""

import numpy as np
import pytest
from honesty.formulas import faults
from scipy import special, stats

import plainbayes as pb

X = np.arange(1.0, 9)
Y = np.array([3.9, 4.1, 6.2, 5.8, 7.4, 7.1, 9.3, 9.0])


def told(post, query=None):
    """The derivation's text with single spaces, once it is found to have no fault."""
    derivation = post.explain(query)
    assert faults(derivation, post) == []
    return " ".join(str(derivation).split())


def test_monty_hall_ends_in_two_thirds():
    m = pb.Model()
    m.car = pb.Pmf([1, 2, 3])
    m.opened = pb.choose(m.car, {1: pb.Pmf([2, 3]), 2: 3, 3: 2})
    text = told(m.given(opened=3))
    assert "car prior likelihood product posterior 1 1/3 1/2 1/6 1/3 2 1/3 1 1/3 2/3" in text
    assert "p(data) = the total of the products = 1/2" in text
    assert text.endswith("P(car = 2 | data) = 2/3 = 0.666667")


def test_a_density_keeps_its_support():
    m = pb.Model()
    m.sides = pb.Pmf([4, 6, 8])
    m.roll = pb.DiscreteUniform(1, m.sides)
    assert "p(roll | sides) = 1 / sides if roll ≤ sides, else 0" in told(m.given(roll=6))


def test_nested_cases_keep_their_brackets():
    m = pb.Model()
    m.s, m.r = pb.Bernoulli(0.3), pb.Bernoulli(0.2)
    rain = m.r == 1
    m.wet = pb.Bernoulli(pb.where(m.s == 1, pb.where(rain, 0.99, 0.9), pb.where(rain, 0.8, 0)))
    text = told(m.given(wet=1), rain)
    assert "(0.99 if r = 1, else 0.9) if s = 1, else (0.8 if r = 1, else 0)" in text
    assert "1 1 0.06 0.99 0.0594" in text


def test_a_long_table_accounts_for_the_rows_that_it_leaves_out():
    m = pb.Model()
    m.n = pb.Poisson(10)
    m.k = pb.Binomial(m.n, 0.5)
    m.z = pb.Poisson(m.n)
    table = next(x for x in m.given(k=6, z=9).explain().steps[1].formulas if hasattr(x, "rows"))
    assert table.rows[-1][0].text == "others"
    for column in (1, 4):
        assert sum(row[column].value for row in table.rows) == pytest.approx(1)


def test_a_die_that_is_only_bounded_gets_a_table_too():
    m = pb.Model()
    m.die = pb.DiscreteUniform(1, 6)
    assert "3 1/6 0 0 0 4 1/6 1 1/6 1/3" in told(m.given(m.die > 3))


def test_letters_avoid_the_names_of_the_model():
    m = pb.Model()
    m.a, m.b, m.alpha = pb.Beta(1, 2), pb.Beta(1, 1), pb.Normal(0, 1)
    m.sold = pb.Binomial(1000, m.a)
    text = told(m.given(sold=120), "a")
    assert "α0 = 1, β = 2" in text
    assert "a | data ~ Beta(α0 + s, β + f) = Beta(121, 882)" in text


def test_data_always_means_all_of_the_evidence():
    m = pb.Model()
    m.p = pb.Beta(2, 2)
    m.k = pb.Binomial(10, m.p)
    text = told(m.given(m.p > 0.5, k=3))
    assert "p | k ~ Beta(α + a, β + b) = Beta(5, 9)" in text
    assert "p | data ~ Beta(5, 9), cut to [0.5, 1]" in text
    asked = told(m.given(k=3), (m.p > 0.5) & (m.p < 0.7))
    assert asked.count("p | data ~") == 1
    assert asked.endswith(f"{np.diff(stats.beta(5, 9).cdf([0.5, 0.7]))[0]:.6g}")


def test_a_normal_mean_shows_its_weights():
    m = pb.Model()
    m.mu = pb.Normal(0, 5)
    m.y = pb.Normal(m.mu, 3)
    text = told(m.given(y=10.4 + np.arange(-4, 5)))
    assert "ȳ = the mean of y = 10.4" in text
    assert "precision = 1 / τ² + n / σ² = 1 / 5² + 9 / 3² = 1.04" in text
    assert f"(9 / 3²) / 1.04 = {1 / 1.04:.6g}" in text


def test_a_hierarchy_shows_how_far_each_group_is_shrunk():
    m = pb.Model()
    m.mu = pb.Normal(0, 5)
    m.theta = pb.Normal(m.mu, 2).each(["A", "B"])
    m.y = pb.Normal(m.theta[["A", "B", "B", "B"]], 4)
    post = m.given(y=[9, 1, 2, 6])
    a, b = post["theta"].mean()
    assert told(post).endswith(f"A 9 {16 / 20:.4g} {a:.4g} B 3 {16 / 28:.4g} {b:.4g}")


def test_a_regression_shows_its_normal_equations():
    m = pb.Model()
    m.a, m.b = pb.Normal(1, 10), pb.Flat()
    m.y = pb.Normal(m.a + m.b * X, 2)
    text = told(m.given(y=Y), (m.a > 3) & (m.b > 0.5))
    a, b = np.linalg.solve([[8.04, 36], [36, 204]], [Y.sum() + 0.04, X @ Y])
    assert "XᵀX = [[8, 36], [36, 204]]" in text
    assert f"(XᵀX + Λ)⁻¹·(Xᵀy + Λ·m0) = [{a:.6g}, {b:.6g}]" in text
    assert "noise of" not in text


def test_a_bayes_factor_works_out_both_evidences():
    fair, bent = pb.Model(), pb.Model()
    fair.heads = pb.Binomial(250, 0.5)
    bent.x = pb.Beta(2, 3)
    bent.heads = pb.Binomial(250, bent.x)
    posts = fair.given(heads=140), bent.given(heads=140)
    derivation = pb.bayes_factor(*posts).explain()
    first, second = stats.binom(250, 0.5).pmf(140), stats.betabinom(250, 2, 3).pmf(140)
    assert f"C(250, 140) · 0.5^140 · 0.5^110 = {first:.6g}" in derivation
    assert f"C(250, 140) · B(142, 113) / B(2, 3) = {second:.6g}" in derivation
    assert str(derivation).endswith(f"= {first / second:.6g}")
    assert faults(derivation, *posts) == []


def test_evidence_too_small_for_a_float_is_shown_by_its_log():
    data = np.arange(3000) % 7
    posts = []
    for shape in (1, 30):
        m = pb.Model()
        m.rate = pb.Gamma(shape, rate=1)
        m.y = pb.Poisson(m.rate)
        posts.append(m.given(y=data))
    log = special.gammaln(1 + data.sum()) - (1 + data.sum()) * np.log(3001)
    log -= special.gammaln(data + 1).sum()
    assert f"p(data | first model) = exp(−{-log:.6g})" in pb.bayes_factor(*posts).explain()
