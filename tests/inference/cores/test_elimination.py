"""Networks of discrete unknowns, and counts given their total."""

from itertools import product

import numpy as np
import pytest
from honesty.formulas import faults
from scipy import stats

import plainbayes as pb
from plainbayes.inference.cores import factors


def random_network(size, seed):
    """Yes/no nodes with up to three parents; every setting of them; and the chance of each."""
    rng, m = np.random.default_rng(seed), pb.Model()
    settings = np.array(list(product((0, 1), repeat=size)))
    m.x0, joint = pb.Bernoulli(0.3), np.where(settings[:, 0], 0.3, 0.7)
    for i in range(1, size):
        above = rng.choice(i, min(i, rng.integers(1, 4)), replace=False)
        table = rng.choice([0, 0.1, 0.3, 0.5, 0.8, 0.9], (2,) * len(above))
        m[f"x{i}"] = pb.Bernoulli(
            pb.choose([m[f"x{j}"] for j in above], dict(np.ndenumerate(table)))
        )
        chance = table[tuple(settings[:, above].T)]
        joint = joint * np.where(settings[:, i], chance, 1 - chance)
    return m, settings, joint


@pytest.mark.parametrize("seed", range(10))
def test_the_marginals_of_a_network_agree_with_its_whole_table(seed):
    m, settings, joint = random_network(11, seed)
    seen = {i: settings[joint.argmax(), i] for i in (4, 9, 10)}
    joint = joint * np.all([settings[:, i] == value for i, value in seen.items()], axis=0)
    post = m.given(**{f"x{i}": value for i, value in seen.items()})
    assert np.exp(post.log_evidence) == pytest.approx(joint.sum())
    means = [post[f"x{i}"].mean() for i in range(11)]
    assert means == pytest.approx(joint @ settings / joint.sum(), abs=1e-12)
    gaps = [post[m[f"x{i}"] - m.x1].var() for i in (0, 2, 8)]
    right = [np.cov(settings[:, i] - settings[:, 1], aweights=joint, ddof=0) for i in (0, 2, 8)]
    assert gaps == pytest.approx(np.array(right), abs=1e-12)


def test_the_sprinkler():
    m = pb.Model()
    m.sky = pb.Pmf(["clear", "cloudy"])
    m.sprinkler = pb.Bernoulli(pb.choose(m.sky, {"clear": 0.5, "cloudy": 0.1}))
    m.rain = pb.Bernoulli(pb.choose(m.sky, {"clear": 0.2, "cloudy": 0.8}))
    table = {(0, 0): 0, (0, 1): 0.9, (1, 0): 0.9, (1, 1): 0.99}
    m.wet = pb.Bernoulli(pb.choose((m.sprinkler, m.rain), table))
    m.mood = pb.choose(
        (m.sky, m.rain > 0),
        {key: pb.Normal(key[1], 1) for key in product(m.sky.table, (True, False))},
    )
    post = m.given(wet=1)
    assert post.prob(m.rain) == pytest.approx(0.4581 / 0.6471)
    assert post["mood"].mean() == pytest.approx(0.4581 / 0.6471)
    assert faults(post.explain(m.rain == 1), post) == []


def test_a_table_must_have_a_row_for_every_setting():
    m = pb.Model()
    m.a, m.b = pb.Bernoulli(0.5), pb.Pmf(["x", "y"])
    with pytest.raises(pb.PlainBayesError, match=r"\(a, b\) can be \(1, x\)"):
        pb.choose((m.a, m.b), {(0, "x"): 1, (0, "y"): 2, (1, "y"): 3})
    with pytest.raises(pb.PlainBayesError, match="a tuple of 2 values"):
        pb.choose((m.a, m.b), {0: 1, 1: 2})


def chain_by_hand(size, noise=None):
    m = pb.Model()
    m.noise = noise or pb.Pmf([0.2])
    m.x0 = pb.Bernoulli(0.5)
    for t in range(1, size):
        m[f"x{t}"] = pb.Bernoulli(0.1 + 0.7 * m[f"x{t - 1}"])
        m[f"y{t}"] = pb.Bernoulli(pb.where(m[f"x{t}"] == 1, 1 - m.noise, m.noise))
    return m


@pytest.mark.parametrize(
    ("share_seen", "noise"), [(0, None), (0.5, None), (1, None), (1, pb.Beta(2, 8))]
)
def test_all_the_marginals_of_a_chain_take_linear_work(monkeypatch, share_seen, noise):
    steps, without = [], factors.without
    monkeypatch.setattr(factors, "without", lambda *given: steps.append(0) or without(*given))
    counts = []
    for size in (50, 100):
        steps.clear()
        seen = {f"y{t}": t % 3 % 2 for t in range(1, int(size * share_seen))}
        post = chain_by_hand(size, noise).given(**seen)
        post.summary(*[f"x{t}" for t in range(size)])
        counts.append(len(steps))
    assert 0 < counts[1] < 2.6 * counts[0]


@pytest.mark.parametrize(("seen", "noise"), [(1, None), (10, None), (40, pb.Beta(2, 8))])
def test_a_chain_by_hand_is_a_markov_chain(seen, noise):
    y = [t % 3 % 2 if t <= seen else None for t in range(1, 40)]
    by_hand = chain_by_hand(40, noise).given(**{f"y{t}": x for t, x in enumerate(y[:seen], 1)})
    m = pb.Model()
    m.noise = noise or pb.Pmf([0.2])
    m.x = pb.MarkovChain(40, [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]])
    m.y = pb.Bernoulli(pb.where(m.x[1:] == 1, 1 - m.noise, m.noise))
    means = [by_hand[f"x{t}"].mean() for t in range(40)]
    assert means == pytest.approx(m.given(y=y)["x"].mean(), abs=1e-6)


def test_two_counts_given_their_sum():
    m = pb.Model()
    m.skilled = pb.DiscreteUniform(0, 700)
    m.a, m.b = pb.Binomial(m.skilled, 0.8), pb.Binomial(700 - m.skilled, 0.3)
    k, n = np.arange(401), np.arange(701)[:, None]
    weights = (stats.binom.pmf(k, n, 0.8) * stats.binom.pmf(400 - k, 700 - n, 0.3)).sum(axis=1)
    right = weights @ n[:, 0] / weights.sum()
    assert m.given(m.a + m.b == 400)["skilled"].mean() == pytest.approx(right)


def test_the_chance_of_a_full_set_of_coupons_at_the_tenth_draw():
    m = pb.Model()
    m.wait = pb.Geometric(np.arange(1, 7) / 6)
    # 6! ways to name the coupons, times Stirling's number S(9, 5).
    assert np.exp(m.given(m.wait.sum() == 10).log_evidence) == pytest.approx(720 * 6951 / 6**10)
    with pytest.raises(pb.ImpossibleDataError):
        m.given(m.wait.sum() == 5)


@pytest.mark.parametrize(
    ("each", "count", "total", "whole"),
    [
        (pb.Geometric(0.2), 20, 80, stats.nbinom(20, 0.2, loc=20)),
        (pb.Geometric(0.5), 6, 300, stats.nbinom(6, 0.5, loc=6)),
        (pb.Poisson(200), 3, 640, stats.poisson(600)),
        (pb.Binomial(100, 0.3), 10, 350, stats.binom(1000, 0.3)),
        (pb.Binomial(500, 0.3), 4, 640, stats.binom(2000, 0.3)),
    ],
)
def test_like_counts_share_their_total_evenly(each, count, total, whole):
    m = pb.Model()
    m.x = each.each(count)
    post = m.given(m.x.sum() == total)
    assert post.log_evidence == pytest.approx(whole.logpmf(total))
    assert post["x"].mean() == pytest.approx(total / count)
    assert np.all(post.sample(20, rng=0)["x"].sum(axis=1) == total)


@pytest.mark.parametrize("draws", [20, 50])
def test_polyas_urn_is_as_likely_to_give_any_count(draws):
    m, red = pb.Model(), 0
    for i in range(draws):
        m[f"x{i}"] = pb.Bernoulli((1 + red) / (2 + i))
        red = red + m[f"x{i}"]
    assert m.given().prob(red == 7) == pytest.approx(1 / (draws + 1))
    assert m.given(red == 7)["x3"].mean() == pytest.approx(7 / draws)


def test_a_population_that_is_counted_over_four_years():
    arrivals, counts, n = [232.6, 418.2, 196.2, 85.6], [45, 98, 73, 38], np.arange(900)
    m, forward = pb.Model(), stats.poisson.pmf(n, 51.4)
    m.n0, surviving = pb.Poisson(51.4), stats.binom.pmf(n[:, None], n, 0.26)
    for t, (rate, count) in enumerate(zip(arrivals, counts, strict=True), 1):
        m[f"n{t}"] = pb.Binomial(m[f"n{t - 1}"], 0.26) + pb.Poisson(rate)
        m[f"y{t}"] = pb.Binomial(m[f"n{t}"], 0.2)
        forward = np.convolve(surviving @ forward, stats.poisson.pmf(n, rate))[: len(n)]
        forward *= stats.binom.pmf(count, n, 0.2)
    post = m.given(**{f"y{t}": count for t, count in enumerate(counts, 1)})
    assert post["n4"].mean() == pytest.approx(forward @ n / forward.sum())
    assert post.log_evidence == pytest.approx(np.log(forward.sum()))


def test_a_long_chain_can_be_given_its_total():
    m = pb.Model()
    m.s = pb.MarkovChain(150, [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]])
    post = m.given(m.s.sum() == 150 - 1)
    # The one 0 takes one switch at either end, and two anywhere else.
    weights = np.array([0.9, *[0.1] * 148, 0.9])
    assert 1 - post["s"].mean() == pytest.approx(weights / weights.sum())


def test_draws_without_replacement_tell_what_the_urn_holds():
    m, red = pb.Model(), 0
    m.held = pb.DiscreteUniform(0, 50)
    for i in range(30):
        m[f"x{i}"] = pb.Bernoulli(np.clip((m.held - red) / (50 - i), 0, 1))
        red = red + m[f"x{i}"]
    weights = stats.hypergeom.pmf(10, 50, np.arange(51), 30)
    assert m.given(red == 10)["held"].pmf(np.arange(51)) == pytest.approx(weights / weights.sum())


def test_rates_can_be_learnt_from_the_total_of_their_counts():
    m = pb.Model()
    m.p = pb.Beta(2, 2).each(8)
    m.x = pb.Binomial(20, m.p)
    assert m.given(m.x.sum() == 100)["p"].mean() == pytest.approx((2 + 100 / 8) / 24)
