"""`compare` against SciPy's quadrature, exact sums and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import plainbayes as pb
from plainbayes.analyses import compare

COUNTS = {"group": "arm", "successes": "won", "trials": "shown"}


def average(d, fn):
    return integrate.quad(lambda q: fn(d.ppf(q)), 0, 1, epsabs=1e-11, epsrel=1e-11, limit=200)[0]


def column(result, name):
    return [row[name] for row in result.summary().values()]


def test_chances_and_losses_of_three_arms():
    result = compare({"A": (100, 1000), "B": (120, 1000), "C": (3, 20)}, prior=(0.5, 0.5))
    arms = [stats.beta(100.5, 900.5), stats.beta(120.5, 880.5), stats.beta(3.5, 17.5)]

    def integral(fn):
        return integrate.quad(fn, 0, 1, points=[0.08, 0.1, 0.12, 0.15], epsabs=1e-13)[0]

    def below(x, but=None):
        return np.prod([arm.cdf(x) for arm in arms if arm is not but])

    chances = [integral(lambda x, arm=arm: arm.pdf(x) * below(x, arm)) for arm in arms]
    greatest = integral(lambda x: 1 - below(x))
    assert column(result, "prob_best") == pytest.approx(chances, abs=1e-9)
    losses = [greatest - arm.mean() for arm in arms]
    assert column(result, "expected_loss") == pytest.approx(losses, abs=1e-9)
    assert result.best == "C"


def test_difference_lift_and_margin_are_measured_from_the_control():
    found = compare(["new=8/10", "Control=6/10"], margin=0.05).to_dict()
    new, old = stats.beta(9, 3), stats.beta(7, 5)
    difference, lift = found["difference"]["new"], found["lift"]["new"]
    within = average(old, lambda x: new.cdf(x + 0.05) - new.cdf(x - 0.05))
    assert difference["mean"] == pytest.approx(new.mean() - old.mean())
    assert difference["prob_within_margin"] == pytest.approx(within, abs=1e-7)
    assert average(old, lambda x: new.cdf(x + difference["lower"])) == pytest.approx(0.05, abs=1e-7)
    assert average(old, lambda x: new.cdf(x * (1 + lift["upper"]))) == pytest.approx(0.95, abs=1e-7)
    assert lift["mean"] == pytest.approx(0.75 * 11 / 6 - 1, rel=1e-6)


def test_the_rates_in_the_summary_are_those_of_the_model():
    result = compare({"A": (8, 10), "B": (0, 7), "C": (5, 10**9)}, prior=(0.5, 3))
    rates = result.posterior["rate"]
    assert column(result, "mean") == rates.mean().tolist()
    assert column(result, "upper") == rates.quantile(0.95).tolist()
    assert column(result, "prob_best") == pb.prob_best(rates).tolist()


def test_lower_can_be_better():
    high, low = (compare(["A=8/10", "B=6/10"], lower_is_better=x) for x in (False, True))
    assert (high.best, low.best) == ("A", "B")
    for name in ("prob_best", "expected_loss"):
        assert column(low, name) == pytest.approx(column(high, name)[::-1])


def test_the_worth_of_more_trials_is_the_sum_over_their_outcomes():
    y = np.arange(21)
    weights = np.outer(stats.betabinom(20, 9, 3).pmf(y), stats.betabinom(20, 7, 5).pmf(y))
    worth = (weights * np.maximum.outer((9 + y) / 32, (7 + y) / 32)).sum() - 0.75
    assert compare(["A=8/10", "B=6/10"], more=20).worth_of_more == pytest.approx(worth)


def test_endless_trials_are_worth_the_whole_loss():
    result = compare(["A=1/10", "B=2/10"], more=10**9)
    assert result.worth_of_more == pytest.approx(result.summary()["B"]["expected_loss"], rel=1e-6)


def test_an_extreme_prior_still_gives_the_choice():
    found = compare(["A=0/100", "B=0/100"], prior="0.001,0.001").summary()
    assert found["A"]["prob_best"] == pytest.approx(0.5, abs=1e-8)


def test_a_difference_that_cannot_be_found_is_noted_and_the_choice_stands(monkeypatch):
    def refuse(a, b):
        raise pb.AccuracyError

    monkeypatch.setattr(pb.Beta, "__sub__", refuse)
    found = compare(["A=8/10", "B=6/10"]).to_dict()
    assert (found["best"], found["difference"]) == ("A", {})
    assert "difference from A is left out for B" in found["notes"][0]


def test_counts_with_exposure():
    table = pd.DataFrame({"arm": list("AAB"), "faults": [3, 4, 2], "hours": [1.5, 2, 2.5]})
    result = compare(table, group="arm", events="faults", exposure="hours", more=5)
    a, b = stats.gamma(8, scale=1 / 3.5), stats.gamma(3, scale=1 / 2.5)
    assert result.summary()["A"]["prob_best"] == pytest.approx(average(a, b.cdf), abs=1e-8)
    y = np.arange(300)
    weights = np.outer(stats.nbinom(8, 3.5 / 8.5).pmf(y), stats.nbinom(3, 2.5 / 7.5).pmf(y))
    worth = (weights * np.maximum.outer((8 + y) / 8.5, (3 + y) / 7.5)).sum() - a.mean()
    assert result.worth_of_more == pytest.approx(worth)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1000, 1), (1.7e9, 1), (0, 1e-9)])
def test_measurements_give_one_answer_in_any_units_and_from_any_origin(origin, unit):
    x = np.random.default_rng(0).normal([[0], [0.5]], [[1], [2]], (2, 30))
    table = pd.DataFrame({"arm": np.repeat(["A", "B"], 30), "x": origin + unit * x.ravel()})
    a, b = (stats.t(29, arm.mean(), stats.sem(arm)) for arm in x)
    found = compare(table, group="arm", values="x", more=30).to_dict()
    assert found["summary"]["B"]["prob_best"] == pytest.approx(average(b, a.cdf), abs=1e-6)
    assert found["difference"]["B"]["sd"] / unit == pytest.approx(np.hypot(a.std(), b.std()), 1e-5)
    assert 0 < found["worth_of_more"] < min(r["expected_loss"] for r in found["summary"].values())


def test_revenue_agrees_with_the_bootstrap_when_orders_are_many_and_skewed():
    rng = np.random.default_rng(1)
    spent = rng.lognormal(3, 1.2, (2, 20_000)) * (rng.random((2, 20_000)) < [[0.05], [0.055]])
    table = pd.DataFrame({"arm": np.repeat(["A", "B"], 20_000), "spent": spent.ravel()})
    result = compare(table, group="arm", revenue="spent")
    means, errors = spent.mean(1), stats.sem(spent, axis=1)
    assert column(result, "mean") == pytest.approx(means, rel=0.005)
    assert column(result, "sd") == pytest.approx(errors, rel=0.03)
    chance = stats.norm.cdf((means[1] - means[0]) / np.hypot(*errors))
    assert result.summary()["B"]["prob_best"] == pytest.approx(chance, abs=0.01)


def test_an_arm_with_no_buyer_still_has_an_answer():
    table = pd.DataFrame({"arm": ["A"] * 50 + ["B"] * 50, "spent": [0] * 97 + [10, 20, 30]})
    result = compare(table, group="arm", revenue="spent")
    assert result.summary()["A"]["mean"] == pytest.approx(20 / 52)
    assert result.best == "B"


def test_each_segment_gets_the_answer_it_would_get_alone():
    table = pd.DataFrame(
        {
            "city": list("xxyyyz"),
            "arm": list("ABABCB"),
            "won": [8, 6, 1, 5, 4, 2],
            "shown": [10, 10, 20, 20, 9, 4],
        }
    )
    result = compare(table, by="city", **COUNTS)
    assert result.best == {"x": "A", "y": "C", "z": "B"}
    assert result.summary()["z / B"]["prob_best"] == 1
    for city in "xy":
        alone = compare(table[table.city == city], **COUNTS)
        for arm, row in alone.summary().items():
            assert result.summary()[f"{city} / {arm}"] == pytest.approx(row)
        assert result.differences[f"{city} / B"] == pytest.approx(alone.differences["B"])


def test_a_thin_segment_is_left_out_with_a_note():
    table = pd.DataFrame({"city": list("xxxxxxy"), "arm": list("AAABBBA"), "x": range(7)})
    result = compare(table, by="city", group="arm", values="x")
    assert list(result.summary()) == ["x / A", "x / B"]
    assert "'y / A'" in result.notes[0]


def test_every_kind_of_frame_gives_the_same_answer(as_frame):
    frame = as_frame(arm=list("BABA"), won=[1, 5, 5, 3], shown=[2, 5, 8, 5])
    assert compare(frame, **COUNTS).to_dict() == compare(["A=8/10", "B=6/10"]).to_dict()


@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        (["A=12/10", "B=1/2"], {}, "A=12/10 has more successes"),
        (["A=-1/10", "B=1/2"], {}, "successes of 'A' must be a whole number"),
        (dict.fromkeys(range(300), (1, 2)), {}, "at most 200 arms"),
        (["A=1/2"], {}, "at least two arms"),
        (["A=1/2", "A=1/3"], {}, "Two arms are called 'A'"),
        (["A=1/2", "B"], {}, "'B' is not an arm"),
        (["A=1/2", "B=1/3"], {"prior": "2"}, "two numbers of a Beta"),
        (["A=1/2", "B=1/3"], {"prior": "0,1"}, "above 0"),
        (["A=1/2", "B=1/3"], {"baseline": "C"}, "no arm 'C'.*'A', 'B'"),
        (["A=1/2", "B=1/3"], {"interval": 90}, "between 0 and 1"),
        (["A=1/2", "B=1/3"], {"group": "arm"}, "for a file or a dataframe"),
        ("any.csv", {"group": "arm"}, "one of --successes"),
        ("any.csv", {"group": "arm", "values": "x", "trials": "n"}, "goes with --successes"),
        ("any.csv", {**COUNTS, "skip_mising": True}, "no option 'skip_mising'"),
    ],
)
def test_bad_input_is_named(arms, options, message):
    with pytest.raises(pb.PlainBayesError, match=message):
        compare(arms, **options)


def test_a_segments_revenue_does_not_hang_on_the_prices_of_another():
    rng = np.random.default_rng(0)
    spent = (rng.random(400) < 0.2) * rng.gamma(4, 8, 400) * np.repeat([1, 150], 200)
    visits = pd.DataFrame({"shop": np.repeat(["us", "jp"], 200), "arm": list("AB") * 200})
    visits["spent"] = spent
    both = compare(visits, group="arm", revenue="spent", by="shop").summary()
    alone = compare(visits[:200], group="arm", revenue="spent").summary()
    assert both["us / A"] == pytest.approx(alone["A"], rel=1e-6)


def test_the_lowest_arm_does_not_hang_on_the_units():
    faults = pd.DataFrame({"arm": ["A", "B"], "seen": [5, 9], "bits": 1e18})
    result = compare(faults, group="arm", events="seen", exposure="bits", lower_is_better=True)
    assert column(result, "prob_best")[0] == pytest.approx(stats.beta(6, 10).cdf(0.5), rel=1e-9)


def test_an_arm_with_no_rival_is_no_winner_and_no_baseline():
    rows = pd.DataFrame({"shop": list("abb"), "arm": list("CAB"), "won": [1, 2, 9], "shown": 10})
    result = compare(rows, by="shop", **COUNTS)
    assert result.answer.startswith("Of 1 segments, the best choice is B in 1. ")
    assert "In 1 more there is a tie, or only one arm" in result.answer
    assert compare(rows.assign(won=2), by="shop", **COUNTS).answer.startswith("No arm is ahead")
    assert list(result.differences) == ["b / B"]
    with pytest.raises(pb.PlainBayesError, match="No segment has two arms"):
        compare(rows[:2], by="shop", **COUNTS)


SKEWED = {
    "clustered counts": ("events", lambda rng, n: rng.negative_binomial(0.3, 0.05, n)),
    "heavy-tailed counts": ("events", lambda rng, n: rng.poisson(rng.lognormal(0, 2, n))),
    "ten skewed orders": (
        "revenue",
        lambda rng, n: rng.lognormal(0, 2, n) * (rng.random(n) < 0.033),
    ),
    "heavy-tailed orders": (
        "revenue",
        lambda rng, n: rng.lognormal(0, 2, n) * (rng.random(n) < 0.3),
    ),
}


@pytest.mark.parametrize("data", SKEWED)
def test_identical_arms_seldom_show_a_winner(data):
    (role, draw), rng = SKEWED[data], np.random.default_rng(0)
    tests = 400
    rows = pd.DataFrame({"test": np.arange(600 * tests) // 600, "arm": ["A", "B"] * 300 * tests})
    rows["y"] = draw(rng, len(rows))
    chances = np.array(column(compare(rows, by="test", group="arm", **{role: "y"}), "prob_best"))
    assert np.sum(chances > 0.975) <= stats.binom(tests, 0.05).ppf(0.99)


def test_the_spread_of_a_rate_is_that_of_its_rows_in_every_kind_of_frame(as_frame):
    rng = np.random.default_rng(2)
    hours = rng.uniform(0, 8, (2, 3000))
    seen = rng.poisson(hours * rng.gamma(0.5, 6, hours.shape))
    frame = as_frame(arm=np.repeat(["A", "B"], 3000), seen=seen.ravel(), hours=hours.ravel())
    result = compare(frame, group="arm", events="seen", exposure="hours")
    resamples = rng.integers(3000, size=(1000, 3000))
    bootstrap = seen[:, resamples].sum(-1) / hours[:, resamples].sum(-1)
    assert column(result, "mean") == pytest.approx(bootstrap.mean(1), rel=0.005)
    assert column(result, "sd") == pytest.approx(bootstrap.std(1), rel=0.06)
    assert result.posterior["rate"].std() == pytest.approx(column(result, "sd"))
    assert "dispersion" in result.explain()


def test_a_prior_keeps_its_weight_where_the_rows_lose_theirs():
    rows = pd.DataFrame({"arm": ["A", "B"] * 50, "seen": [0] * 98 + [5000, 5000]})
    result = compare(rows, group="arm", events="seen", prior=(100, 50))
    assert column(result, "mean") == pytest.approx([2, 2], rel=0.01)


def test_one_huge_order_moves_no_other_arm_and_settles_nothing():
    rows = pd.DataFrame({"arm": ["A", "B"] * 300, "spent": [*range(10, 70), *[0] * 540]})
    usual = compare(rows, group="arm", revenue="spent")
    rows.loc[1, "spent"] = 10**6
    result = compare(rows, group="arm", revenue="spent")
    for name in ("mean", "lower", "upper"):
        assert result.summary()["A"][name] == pytest.approx(usual.summary()["A"][name])
    assert result.summary()["B"]["prob_best"] < 0.975
    assert (usual.notes, "'B' are too few or too skewed" in result.notes[0]) == ([], True)


@pytest.mark.parametrize(
    ("arms", "options", "best"),
    [
        (["A=30/900", "B=0/0"], {}, None),
        (["A=30/900", "B=0/12"], {}, None),
        (["A=870/900", "B=12/12"], {"lower_is_better": True}, None),
        (["A=30/900", "B=1/12"], {}, "B"),
        (["A=800/900", "B=2/2"], {}, "A"),
        (["A=800/900", "B=0/0"], {}, "A"),
        (["A=30/900", "B=0/0"], {"prior": (10, 90)}, "B"),
    ],
)
def test_an_arm_that_leads_only_by_the_default_prior_is_not_chosen(arms, options, best):
    result = compare(arms, **options)
    assert result.best == best
    assert result.answer.startswith("It is too soon to choose. B " if best is None else best)
