import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import plainbayes as pb
from plainbayes.analyses import bid, pool

WON, SHOWN = np.array([0, 2, 9, 30, 1, 0]), np.array([8, 30, 20, 200, 3, 0])
COLUMNS = {"group": "ward", "successes": "won", "trials": "shown"}


def test_pooled_rates_match_a_sum_over_a_grid():
    table = pd.DataFrame({"ward": list("abcdef"), "won": WON, "shown": SHOWN})
    result = pool(table, **COLUMNS)
    nodes, sizes = np.polynomial.legendre.leggauss(200)
    z = np.linspace(-6, 6, 200)
    mean, strength = (nodes[:, None, None] + 1) / 2, np.exp(4 + 3 * z[:, None])
    a, b = mean * strength, (1 - mean) * strength
    logs = (special.betaln(a + WON, b + SHOWN - WON) - special.betaln(a, b)).sum(-1)
    weights = special.softmax(logs + np.log(np.outer(sizes, stats.norm.pdf(z))))[..., None]
    rows = list(result.summary().values())
    means = (weights * (a + WON) / (strength + SHOWN)).sum((0, 1))
    for row, mean in zip(rows, means, strict=True):
        assert row["mean"] == pytest.approx(mean, abs=1e-3 * row["sd"])
    below = weights * special.betainc(a + WON, b + SHOWN - WON, [row["upper"] for row in rows])
    assert below.sum((0, 1)) == pytest.approx(0.95, abs=1e-4)
    assert [row["raw"] for row in rows[:5]] == pytest.approx(WON[:5] / SHOWN[:5])
    assert result.to_dict()["summary"]["f"]["raw"] is None
    assert "nan" not in str(result)


@pytest.mark.parametrize("rate", [0, 0.1])
def test_groups_that_are_alike_are_drawn_close_together(rate):
    won = np.random.default_rng(0).binomial(50, rate, 200)
    table = pool(pd.DataFrame({"ward": range(200), "won": won, "shown": 50}), **COLUMNS).summary()
    assert [row["mean"] for row in table.values()] == pytest.approx([rate] * 200, abs=0.03)


def test_one_group_cannot_be_pooled():
    with pytest.raises(pb.PlainBayesError, match="at least two groups"):
        pool(pd.DataFrame({"ward": ["a"], "won": [1], "shown": [2]}), **COLUMNS)


def test_the_best_bid_wins_most_in_a_simulation_of_the_game():
    rng = np.random.default_rng(0)
    prices = rng.normal(100, 15, 40).round()
    bids = (prices - rng.normal(5, 10, 40)).round()
    table = pd.DataFrame({"price": prices, "bid": bids})
    result = bid(table, guess=90, price="price", bid="bid", bonus_within=2)
    price = stats.gaussian_kde(prices).resample(400_000, seed=rng)[0]
    weights = stats.norm.pdf(90, price, np.std(prices - bids))
    rival = rng.choice(prices - bids, len(price))

    def gain(amount):
        miss = price - amount
        wins = (miss >= 0) & ((rival < 0) | (rival > miss))
        return np.average(wins * price * np.where(miss <= 2, 2, 1), weights=weights)

    assert result.best_gain == pytest.approx(gain(result.best_bid), rel=0.01)
    assert gain(result.best_bid) > max(gain(result.best_bid + step) for step in (-4, 4))


def test_rounds_that_never_vary_are_refused():
    with pytest.raises(pb.PlainBayesError, match="must both vary"):
        bid(pd.DataFrame({"p": [5, 5], "b": [3, 4]}), guess=4, price="p", bid="b")


@pytest.mark.parametrize(("guess", "is_far"), [(0, True), (90, False), (135, False), (900, True)])
def test_a_guess_far_from_the_past_prices_gets_a_note(guess, is_far):
    table = pd.DataFrame({"p": [80, 95, 100, 110, 130], "b": [70, 99, 85, 100, 110]})
    notes = bid(table, guess=guess, price="p", bid="b").notes
    assert any("far from every past price, which run from 80 to 130" in x for x in notes) == is_far


def test_misses_that_differ_only_by_rounding_are_refused():
    rounds = pd.DataFrame({"price": [1.3, 27.9, 45.38], "bid": [1.2, 27.8, 45.28]})
    with pytest.raises(pb.PlainBayesError, match="must both vary"):
        pb.analyses.bid(rounds, guess=25, price="price", bid="bid")
