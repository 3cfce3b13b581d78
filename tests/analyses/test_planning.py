"""`plan` against enumeration, and against experiments that are simulated and given to `compare`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.analyses import compare, plan


@pytest.mark.parametrize(
    ("rate", "lift", "n", "sure"),
    [(0.3, 0.5, 40, 0.93), (0.97, -0.2, 25, 0.99), (0.02, 3, 300, 0.7), (0.5, 0.9, 1, 0.8)],
)
def test_the_sums_are_those_over_every_outcome(rate, lift, n, sure):
    k = np.arange(n + 1)
    low, high = sorted([rate, rate * (1 + lift)])
    weights = np.outer(stats.binom.pmf(k, n, low), stats.binom.pmf(k, n, high))
    # The chance that one Beta is above another, as a sum of Beta-Binomial terms.
    best = np.cumsum(stats.betabinom.pmf(k, n + 1, k[:, None] + 1, n - k[:, None] + 1), axis=1)
    right = np.triu(weights, 1).sum() + np.trace(weights) / 2
    row = plan(rate=rate, lift=lift, sure=sure).at(n)
    assert row["prob_right"] == pytest.approx(right, abs=1e-10)
    assert row["prob_sure"] == pytest.approx(weights[best >= sure].sum(), abs=1e-10)
    assert row["expected_loss"] == pytest.approx((1 - right) * (high - low), abs=1e-10)


@pytest.mark.parametrize(("rate", "lift"), [(0.1, 0.2), (0.002, -0.5), (0.4, 0.002)])
def test_simulated_experiments_end_as_planned(rate, lift):
    result, tests = plan(rate=rate, lift=lift, sure=0.95, chance=0.6), 2000
    rates = sorted([rate, rate * (1 + lift)])
    won = np.random.default_rng(0).binomial(result.trials, rates, (tests, 2))
    rows = pd.DataFrame({"test": np.arange(2 * tests) // 2, "arm": ["worse", "better"] * tests})
    rows = rows.assign(won=won.ravel(), shown=result.trials)
    table = compare(rows, by="test", group="arm", successes="won", trials="shown").summary()
    chances = np.array([table[f"{i} / better"]["prob_best"] for i in range(tests)]).round(8)
    found = {"prob_sure": chances >= 0.95, "prob_right": (1 + np.sign(chances - 0.5)) / 2}
    for name, outcomes in found.items():
        planned = result.summary()[str(result.trials)][name]
        assert outcomes.mean() == pytest.approx(planned, abs=3.5 * stats.sem(outcomes))


def test_one_trial_fewer_misses_the_aim():
    result = plan(rate="5%", lift="-10%", chance=0.9)
    short, enough = (result.at(result.trials + i)["prob_right"] for i in (-1, 0))
    assert short < 0.9 <= enough
    assert plan(rate=0.05, lift=-0.1, loss=0.1 * 0.005).trials == result.trials


def test_a_tiny_loss_keeps_its_digits():
    k, worse, better = np.arange(5001), stats.binom(5000, 0.1), stats.binom(5000, 0.2)
    wrong = worse.pmf(k) @ (better.cdf(k - 1) + better.pmf(k) / 2)
    assert plan(rate=0.1, lift=1).at(5000)["expected_loss"] / wrong == pytest.approx(0.1)


def test_a_large_experiment_has_the_size_of_the_usual_formula():
    z, variance = stats.norm.ppf([0.975, 0.8]).sum(), 0.2 * 0.8 + 0.202 * 0.798
    found = plan(rate=0.2, lift=0.01, sure=0.975).to_dict()
    assert found["trials"] == pytest.approx(z**2 * variance / 0.002**2, rel=2e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": 5}, "between 0 and 1, such as 0.05 or 5%"),
        ({"lift": 0}, "must be another rate"),
        ({"lift": 10}, "from 0.1 to 1.1"),
        ({"lift": -1}, "above -1"),
        ({"chance": 0.5}, "above 0.5"),
        ({"chance": 0.9, "loss": 0.001}, "not at both"),
        ({"lift": 1e-6}, "over 1,000,000,000 trials"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(pb.PlainBayesError, match=message):
        plan(**{"rate": 0.1, "lift": 0.1, **options})
