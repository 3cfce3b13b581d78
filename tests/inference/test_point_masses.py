"""Quantities of continuous unknowns that take one value with a chance above zero."""

import numpy as np
import pytest
from scipy import stats

import plainbayes as pb


def test_a_spike_and_slab_keeps_its_spike():
    m = pb.Model()
    m.z, m.b = pb.Bernoulli(0.5), pb.Normal(0, 2)
    m.effect = m.z * m.b
    m.y = pb.Normal(m.effect, 1)
    post = m.given(y=[1, 0.5])
    off, on = (stats.multivariate_normal(cov=np.eye(2) + v).pdf([1, 0.5]) for v in (0, 4))
    slab, effect = on / (on + off), post["effect"]
    assert effect.mean() == pytest.approx(slab * 2 / 3)
    assert post.prob(m.effect == 0) == pytest.approx(1 - slab)
    at_most_zero = 1 - slab * stats.norm.cdf(1)
    assert (effect.cdf(0), post.prob(m.effect <= 0)) == pytest.approx((at_most_zero,) * 2)


def test_two_rates_are_equal_when_a_switch_makes_them_one():
    m = pb.Model()
    m.is_same, m.a, m.other = pb.Bernoulli(0.5), pb.Beta(1, 1), pb.Beta(1, 1)
    m.b = pb.where(m.is_same == 1, m.a, m.other)
    m.x, m.y = pb.Binomial(20, m.a), pb.Binomial(20, m.b)
    same = stats.betabinom.pmf(10, 20, 9, 13)
    assert m.given(x=8, y=10).prob(m.a == m.b) == pytest.approx(same / (same + 1 / 21))


def test_the_greater_of_two_equals_one_of_them():
    m = pb.Model()
    m.a, m.b = pb.Normal(0, 1), pb.Normal(1, 1)
    prior, greater, truth = m.given(), np.maximum(m.a, m.b), stats.norm.cdf(-(0.5**0.5))
    assert prior.prob(greater == m.a) == pytest.approx(truth, abs=1e-6)
    assert prior[greater - m.a].cdf(0) == pytest.approx(truth, abs=1e-6)


def test_a_shortfall_from_the_best_is_zero_for_the_best():
    m = pb.Model()
    m.x = pb.Normal(0, 1).each(4)
    assert m.given()[m.x.max() - m.x[2]].cdf(0) == pytest.approx(1 / 4, abs=1e-3)


def test_a_line_through_the_origin_is_certain_there():
    x = np.arange(3.0)
    m = pb.Model()
    m.b, m.noise = pb.Normal(0, 10), pb.HalfNormal(2)
    m.y = pb.Normal(m.b * x, m.noise)
    post = m.given(y=[0.1, 0.7, 2.4])
    assert post[m.b * x].quantile(0.9) == pytest.approx(post["b"].quantile(0.9) * x, abs=1e-5)


def test_an_expression_that_was_read_has_its_reading():
    m = pb.Model()
    m.a, m.b = pb.Gamma(2, rate=1), pb.Gamma(3, rate=1)
    m.total = m.a + m.b
    summary = m.given(total=10).summary()
    assert (summary["a"]["mean"], summary["total"]["median"]) == pytest.approx((4, 10))


def test_a_count_of_members_over_a_threshold_is_a_table():
    m = pb.Model()
    m.x = pb.Normal(0, 1).each(4)
    count = m.given()[(m.x > 0).sum()]
    assert count.pmf(np.arange(5)) == pytest.approx(stats.binom.pmf(np.arange(5), 4, 0.5), abs=1e-3)
