"""Sums of a group's members, and events on several, against a plain grid. The data are made up."""

import numpy as np
import pytest
from scipy import signal, special, stats

import plainbayes as pb

SEEN, TRIALS = np.array([4, 9, 11, 14, 6]), 40


class Grid:
    """Each member's chances at `x`, for each setting of what they share, and its weight."""

    def __init__(self, x, priors, chances):
        tables = (priors / priors.sum(axis=1, keepdims=True)) * stats.binom.pmf(
            SEEN[:, None, None], TRIALS, chances
        )
        totals = tables.sum(axis=2, keepdims=True)
        self.x, self.tables, self.likelihood = x, tables / totals, totals[..., 0].prod(axis=0)

    def average(self, values):
        return self.likelihood @ values / self.likelihood.sum()

    def above(self, level):
        return self.tables[..., self.x > level].sum(axis=2)

    def cdf_of_sum(self, signs):
        """At the ends of the cells of the sum. Cells make it err by the square of their width."""
        table = np.ones((1, 1))
        for sign, own in zip(signs, self.tables, strict=False):
            table = signal.fftconvolve(table, own[:, ::sign], axes=1)
        step, first = self.x[1] - self.x[0], sum(min(sign * self.x) for sign in signs)
        return first + step * (np.arange(table.shape[1]) + 0.5), self.average(table).cumsum()


def middles(lower, upper, count):
    return lower + (upper - lower) * (np.arange(count) + 0.5) / count


def logit_normal(m):
    m.mu = pb.Uniform(-2, 0)
    m.t = pb.Normal(m.mu, 0.6).each(5)
    m.k = pb.Binomial(TRIALS, special.expit(m.t))
    x = middles(-7, 5, 4800)
    return Grid(x, stats.norm.pdf(x, middles(-2, 0, 200)[:, None], 0.6), special.expit(x)), -0.7


def beta_binomial(m):
    m.mu = pb.Uniform(0.1, 0.5)
    m.t = pb.Beta(mean=m.mu, strength=30).each(5)
    m.k = pb.Binomial(TRIALS, m.t)
    x, mu = middles(0, 1, 2000), middles(0.1, 0.5, 200)[:, None]
    return Grid(x, stats.beta.pdf(x, 30 * mu, 30 * (1 - mu)), x), 0.3


@pytest.fixture(scope="module", params=[logit_normal, beta_binomial])
def case(request):
    m = pb.Model()
    grid, level = request.param(m)
    return m, m.given(k=SEEN), grid, level


def test_all_or_any_of_the_members_pass_a_level(case):
    m, post, grid, level = case
    above = grid.above(level)
    first, second = np.exp(m.t[1]) > np.exp(level), 1 - 2 * level <= 1 - 2 * m.t[3]
    events = [m.t.max() > level, first & second & (m.t[2] > level)]
    truths = [1 - (1 - above).prod(axis=0), above[1] * (1 - above[3]) * above[2]]
    for event, truth in zip(events, truths, strict=True):
        found = post.prob(event)
        assert found == pytest.approx(grid.average(truth), rel=1e-4) and found.error < 1e-6
        assert "multiply their chances" in " ".join(str(post.explain(event)).split())


def test_how_many_members_pass_a_level(case):
    m, post, grid, level = case
    table = np.ones((1, 1))
    for chance in grid.above(level):
        table = signal.fftconvolve(table, np.column_stack([1 - chance, chance]), axes=1)
    found, truth = post[(m.t > level).sum()], grid.average(table)
    assert found.pmf(np.arange(6)) == pytest.approx(truth, abs=2e-5)
    assert found.mean() == pytest.approx(truth @ np.arange(6), abs=5e-5)
    assert found.quantile_error < 1e-5
    assert post.prob((m.t > level).sum() == 2) == pytest.approx(truth[2], abs=2e-5)
    seats = post[(m.t > level) @ np.array([0, 3, 0, 0, 1])]
    assert seats.pmf(4) == pytest.approx(grid.average(grid.above(level)[[1, 4]].prod(0)), abs=2e-5)


@pytest.mark.parametrize("signs", [(1, -1), (1, 1, 1, 1, 1)])
def test_a_sum_of_members(case, signs):
    m, post, grid, _ = case
    total = m.t[0] - m.t[1] if len(signs) == 2 else 5 * m.t.mean()
    found, (x, cdf) = post[total], grid.cdf_of_sum(signs)
    places = cdf.searchsorted([0.01, 0.2, 0.6, 0.97])
    assert found.cdf(x[places]) == pytest.approx(cdf[places], abs=2e-5)
    assert found.quantile_error < 1e-4
    assert post.prob(total <= x[places[1]]) == pytest.approx(cdf[places[1]], abs=2e-5)


def test_a_sum_keeps_to_its_range_and_a_rare_event_keeps_its_digits():
    m = pb.Model()
    grid, _ = beta_binomial(m)
    post = m.given(k=SEEN)
    assert post[m.t.sum()].quantile(0) == 0
    rare = post.prob(m.t.min() > 0.5)
    assert rare == pytest.approx(grid.average(grid.above(0.5).prod(axis=0)), rel=1e-2, abs=0)
    assert rare < 1e-10 and rare.error < 1e-5 * rare


def test_a_rare_event_among_many_normal_members_is_drawn_until_it_has_a_digit():
    m = pb.Model()
    m.mu = pb.Normal(0, 1)
    m.t = pb.Normal(m.mu, 1).each(8)
    m.y = pb.Normal(m.t, 1)
    post, mu = m.given(y=np.zeros(8)), middles(-4, 4, 400)
    below = special.ndtr((2.35 - mu / 2) / 0.5**0.5) ** 8
    truth = 1 - np.average(below, weights=stats.norm.pdf(mu, 0, 5**-0.5))
    found = post.prob(m.t.max() > 2.35)
    assert abs(found - truth) < found.error < truth / 10
