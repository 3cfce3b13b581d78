"""Covariates, caps, the split of the arms, and the report of `compare`."""

import re

import experiments
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.analyses import compare


def users(n=2000, seed=0):
    rng = np.random.default_rng(seed)
    x, z, is_b = rng.normal(50, 10, n), rng.random(n) < 0.3, np.arange(n) % 2
    y = 100 + 0.5 * is_b + 0.8 * x + 5 * z + rng.normal(0, 4, n)
    return pd.DataFrame({"arm": np.where(is_b, "B", "A"), "y": y, "x": x, "z": z})


def adjusted(table, adjust=("x", "z"), **options):
    return compare(table, group="arm", values="y", adjust=adjust, **options)


def assert_same(first, second, rel=1e-7):
    for one, other in zip(first.summary().values(), second.summary().values(), strict=True):
        assert one == pytest.approx(other, rel=rel)


@pytest.mark.parametrize("imbalance", [0, 15])
def test_the_adjusted_difference_is_that_of_least_squares(imbalance):
    table = users()
    is_b = table.arm == "B"
    table["x"] += imbalance * is_b
    design = np.column_stack([np.ones(len(table)), is_b, table.x, table.z])
    fit, (squares,), *_ = np.linalg.lstsq(design, table.y)
    error = np.sqrt(squares / (len(table) - 4) * np.linalg.inv(design.T @ design)[1, 1])
    result = adjusted(table)
    assert result.differences["B"]["mean"] == pytest.approx(fit[1], abs=0.05 * error)
    assert result.differences["B"]["sd"] == pytest.approx(error, rel=0.01)
    assert ("'x' differs between the arms" in " ".join(result.notes)) == bool(imbalance)


def test_every_kind_of_frame_is_adjusted_and_capped_where_it_lives(as_frame, monkeypatch):
    from plainbayes.data import reduction

    table, sizes, fetch = users(400), [], reduction.fetch
    monkeypatch.setattr(reduction, "fetch", lambda x: sizes.append(len(rows := fetch(x))) or rows)
    found = adjusted(as_frame(**table.to_dict("list")), cap=150)
    assert sizes == [2, 2]
    assert_same(found, adjusted(table.assign(y=table.y.clip(upper=150))))


def test_a_covariates_units_origin_spelling_and_repeats_do_not_matter():
    table = users(300)
    other = table.assign(x=1.7e9 + 1000 * table.x, z=np.where(table.z, "yes", "no"))
    other = other.assign(twice=2 * table.x, constant=0.1, arm=["A", "B", "A ", " B"] * 75)
    result = adjusted(other, ["x", "z", "twice", "constant"])
    assert_same(result, adjusted(table), rel=1e-5)
    assert result.notes == []


def test_each_segment_has_its_own_slopes():
    first, second = users(200), users(100, seed=1).eval("y = y - 3 * x")
    both = pd.concat([first.assign(shop="p"), second.assign(shop="q")])
    found = adjusted(both, by="shop").summary()
    assert found["q / A"] == pytest.approx(adjusted(second).summary()["A"], rel=1e-6)


def test_an_outlier_does_not_move_another_arm_through_the_slopes():
    table = users()
    usual = adjusted(table).summary()["A"]
    table.loc[1, "y"] = 1e7
    result = adjusted(table)
    assert result.summary()["A"]["upper"] == pytest.approx(usual["upper"], abs=0.2 * usual["sd"])
    assert result.rough == ["B"]


@pytest.mark.parametrize("role", ["events", "values", "revenue"])
def test_a_cap_gives_the_answer_for_the_capped_rows(role):
    y = np.random.default_rng(0).geometric(0.2, 400) - 1
    table, options = pd.DataFrame({"arm": ["A", "B"] * 200, "y": y}), {"group": "arm", role: "y"}
    with_total = pd.concat([table, pd.DataFrame({"arm": ["Total"], "y": y.sum()})])
    result = compare(with_total, cap=9, **options)
    assert_same(result, compare(table.assign(y=np.minimum(y, 9)), **options))
    assert f"above 9 in {np.sum(y > 9)} of 400 rows" in result.notes[1]


@pytest.mark.parametrize(
    ("sizes", "split", "fits"),
    [
        ((5000, 5100), "50/50", True),
        ((5000, 5400), (1, 1), False),
        ((9000, 1020), "B=10%, A=90%", True),
        ((9000, 1020), pd.Series({"B": 9, "A": 1}), False),
        ((500, 490, 0), "1:1:1", False),
    ],
)
def test_sizes_that_do_not_fit_the_split_get_a_note(sizes, split, fits):
    result = compare({arm: (n // 9, n) for arm, n in zip("ABC", sizes, strict=False)}, split=split)
    assert ("do not fit the split" not in " ".join(result.notes)) == fits


def test_the_chance_of_a_mismatch_is_that_of_the_binomial_test():
    table = users(1000).assign(arm=["A"] * 440 + ["B"] * 560, shop=["p", "q"] * 500)
    note = compare(table, group="arm", values="y", by="shop", split=[0.5, 0.5]).notes[0]
    assert f"1 in {round(1 / stats.binomtest(440, 1000).pvalue, -2):,.0f}." in note


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": "y", "adjust": "Y"}, "'Y' is the outcome"),
        ({"values": "y", "adjust": "copy"}, "give the outcome of 'A' exactly"),
        ({"values": "y", "adjust": "city"}, "give a category as a column of 0 and 1"),
        ({"values": "y", "adjust": ["x"] * 13}, "at most 12 covariates"),
        ({"events": "z", "exposure": "y", "adjust": "x"}, "a row for each user"),
        ({"successes": "z", "adjust": "x", "prior": (1, 9)}, "takes no prior"),
        ({"successes": "z", "cap": 3}, "--cap goes with"),
        ({"values": "y", "cap": "99%"}, "The cap must be"),
        ({"values": "y", "split": "1,1,1"}, "one share for each of the arms 'A', 'B'"),
        ({"values": "y", "split": "A=1,B=0"}, "above 0"),
    ],
)
def test_bad_input_is_named(options, message):
    table = users(100).eval("copy = 2 * y + 1").assign(city="Oslo")
    with pytest.raises(pb.PlainBayesError, match=message):
        compare(table, group="arm", **options)


def test_the_skew_of_a_mean_is_that_of_its_rows():
    from plainbayes.analyses.outcomes import Measurements
    from plainbayes.data.totals import read_totals

    y = np.sort(np.random.default_rng(0).lognormal(size=90))
    table = pd.DataFrame({"arm": ["A"] * 60 + ["A "] * 30, "y": y})
    skew = read_totals(table, Measurements.request(["arm"], "y")).sums["skew"]
    assert skew == pytest.approx([stats.skew(y) / np.sqrt(90)])


def test_the_report_leads_with_advice_in_percentages_and_folds_the_derivation():
    page = compare({"A": (1000, 10_000), "B": (1200, 10_000)}).report()
    shown, folded = page.split("<body>")[1].split("<details>")
    assert re.search(
        r'"answer">Choose “B”\..* about \+20.0% \(likely \+12.\d% to \+28.\d%\)', shown
    )
    assert all(text in shown for text in ("<td>12.01%", "+2.00 points", "Chance of being best"))
    assert ("<math" in folded, "<math" in shown, "prob_best" in shown) == (True, False, False)


@pytest.mark.parametrize(
    ("arms", "options", "advice"),
    [
        (["A=10/100", "B=12/100"], {"more": 100}, "“B” is ahead, but not surely."),
        (["A=10/100", "B=10/100"], {}, "There is no winner yet"),
        (["A=10/100", "B=0/0"], {}, "It is too soon"),
        (["A=10/100", "B=90/300"], {"split": "1,1"}, "Check how the arms were assigned"),
    ],
)
def test_the_report_does_not_urge_a_doubtful_choice(arms, options, advice):
    assert f'"answer">{advice}' in compare(arms, **options).report()


def test_the_report_names_the_segments_with_a_sure_choice():
    table = pd.DataFrame({"shop": list("ppqq"), "arm": list("ABAB"), "won": [10, 40, 20, 21]})
    result = compare(table.assign(n=100), by="shop", group="arm", successes="won", trials="n")
    assert '"answer">Choose “B” in “p”. In 1 other segment, no arm' in result.report()


def test_a_slice_of_the_benchmark_has_few_false_winners():
    (row,) = experiments.run(100, "--revenue --adjust skewed 200", sizes=[200])
    assert float(row["false winners"][:-1]) <= 12
    assert 80 <= float(row["covered"][:-1]) <= 98


@pytest.mark.parametrize("arms", ["A=0/0 B=0/0", "A=60/1000 B=0/0 C=0/0", "A=60/1000 B=0/5 C=0/5"])
def test_arms_that_tie_by_the_default_prior_are_not_chosen(arms):
    assert compare(arms.split()).best is None


def test_a_few_trials_of_an_outcome_that_a_rival_shows_to_be_rare_are_rough():
    result = compare(["A=60/1000", "B=1/3"])
    assert (result.rough, compare(["A=600/1000", "B=1/3"]).rough) == (["B"], [])
    assert result.answer.startswith("B is the best choice so far")


def clicks(rows, rates):
    rng = np.random.default_rng(1)
    views = rng.geometric(0.05, rows)
    clicked = rng.binomial(views, rng.choice(rates, rows))
    table = pd.DataFrame({"arm": ["A", "B"] * (rows // 2), "clicks": clicked, "views": views})
    return table, compare(table, group="arm", successes="clicks", trials="views", more=500)


def test_users_with_rates_of_their_own_widen_the_answer_as_a_bootstrap_does():
    table, result = clicks(1000, [0.02, 0.5])
    weights = np.random.default_rng(0).exponential(size=(4000, 500))
    rates = weights @ table.clicks[::2].to_numpy() / (weights @ table.views[::2].to_numpy())
    row = result.summary()["A"]
    assert [row["mean"], row["sd"]] == pytest.approx([rates.mean(), rates.std()], rel=0.05)
    assert ("taken as users" in result.notes[0], "dispersion" in result.explain()) == (True, True)
    assert 0 < result.worth_of_more < min(x["expected_loss"] for x in result.summary().values())


@pytest.mark.parametrize(("rows", "rates", "notes"), [(1000, [0.2], 0), (60, [0.02, 0.5], 1)])
def test_rows_that_share_a_rate_or_may_be_days_count_as_their_totals(rows, rates, notes):
    table, result = clicks(rows, rates)
    assert_same(
        result, compare({arm: tuple(x) for arm, x in table.groupby("arm").sum().iterrows()})
    )
    assert len(result.notes) == notes
