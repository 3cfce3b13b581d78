import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from plainbayes.numerics.plate_rules import (
    around_several,
    beyond_ends,
    draw_between,
    line_rules,
    pick,
)

ZERO, ONE = np.zeros((1, 1)), np.ones((1, 1))


def test_each_member_gets_its_total_and_mean():
    shapes = np.array([[0.3, 1], [5, 400]])
    rules = line_rules(
        lambda x, _: shapes[:, None] * x - np.exp(x), np.log(shapes), shapes**-0.5, 0.1, power=1
    )
    assert_allclose(rules.log_totals, special.gammaln(shapes), atol=1e-7)
    assert_allclose((rules.shares * rules.nodes).sum(axis=1), special.digamma(shapes), atol=1e-6)


def test_a_spike_and_a_slab_each_get_a_rule():
    def log_f(x, _):
        return np.logaddexp(stats.norm.logpdf(x, 0, 10), stats.norm.logpdf(x, 3, 1e-3))

    rules = around_several(log_f, [(ZERO, 10 * ONE), (3 * ONE, ONE / 1000)], 0.05, 0)
    assert rules.log_totals == pytest.approx(np.log(2), abs=1e-6)


@pytest.mark.parametrize(("df", "variance"), [(2.05, 41), (2.5, 5), (2, np.inf), (1.5, np.inf)])
def test_a_power_tail_is_summed_past_the_last_node(df, variance):
    rules = line_rules(lambda x, _: stats.t.logpdf(x, df), ZERO, ONE, 0.2, power=2)
    squares = rules.shares * rules.nodes**2
    rest, error = beyond_ends(squares, rules.nodes, rules.shares > 0, ZERO)
    assert squares.sum() + rest.item() == pytest.approx(variance, rel=1e-8)
    assert (error < 1e-6) == (variance < np.inf)


def test_draws_follow_the_integrand():
    zeros = np.zeros((1, 4000))
    rules = line_rules(lambda x, _: stats.loggamma.logpdf(x, 2), zeros, zeros + 1, 0.2)
    draws = draw_between(rules, np.random.default_rng(0))
    assert stats.kstest(draws[0], stats.loggamma(2).cdf).pvalue > 0.01


def test_picks_follow_the_shares():
    shares = np.broadcast_to(np.array([2.0, 0, 6])[:, None], (1, 3, 10_000))
    counts = np.bincount(pick(shares, np.random.default_rng(0)).ravel())
    assert counts[1] == 0
    assert stats.binomtest(counts[0], 10_000, 0.25).pvalue > 0.01
