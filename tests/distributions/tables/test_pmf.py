import datetime
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats

import plainbayes as pb

GRID = np.linspace(0, 1, 101)


@pytest.mark.parametrize(
    "table",
    [
        lambda: pb.Pmf([5, 2, 5, 5]),
        lambda: pb.Pmf({5: 3, 2: 1}),
        lambda: pb.Pmf([5, 2, 5], [1, 1, 2]),
        lambda: pb.Pmf(x for x in (5.0, 2, 5, 5)),
        lambda: pb.Pmf(pd.Series([5, 2, 5, 5], index=[9, 8, 7, 6])),
        lambda: pb.Pmf(np.array([5, 2, 5, 5], np.uint8)),
        lambda: pb.Pmf({Fraction(5): Fraction(3), Fraction(2): Fraction(1)}),
        lambda: pb.Pmf([2, 5], [0.5e308, 1.5e308]),
        lambda: pb.Pmf([2, 5, 5, 5], [1e308] * 4),
        lambda: pb.Pmf([2, 5], [1e-320, 3e-320]),
        lambda: pb.Pmf.from_logs([5, 2, 5], np.log([1, 1, 2]) - 5000),
        lambda: pickle.loads(pickle.dumps(pb.Pmf(pb.Pmf({5: 3, 2: 1})))),
    ],
)
def test_repeats_add_up_and_numbers_are_sorted(table):
    assert_array_equal(table().values, [2, 5])
    assert_allclose(table().probs, [0.25, 0.75], rtol=1e-11)


def test_labels_keep_their_order():
    table = pb.Pmf(["pear", ("a", 1), "pear", None, 3])
    assert table.labels == tuple(table) == ("pear", ("a", 1), None, 3)
    assert (table["pear"], table["a", 1], table["plum"], table.mode()) == (0.4, 0.2, 0, "pear")
    assert_array_equal(table.pmf(["pear", 3]), [0.4, 0.2])
    assert set(table.sample(200, rng=0)) == set(table.labels)
    assert pb.Pmf([(1, 2), (3, 4)]).sample(rng=0) in [(1, 2), (3, 4)]
    with pytest.raises(pb.PlainBayesError, match="labels"):
        table.mean()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([1, 2, 3], [0.5, -0.2, 0.7]), "of 2 is negative"),
        (([1, 2], [1, np.nan]), "nan"),
        (([1, 2], [1, np.inf]), "finite"),
        (([1, 2], [0, 0]), "zero"),
        (([1, 2], [1]), "one weight for each"),
        (([1, np.nan],), "missing"),
        ((["a", np.nan],), "missing"),
        (([],), "at least one"),
        (([[1], [2]],), "hashable"),
        ((np.ones((2, 2)),), "flat"),
        ((pb.Normal(0, 1),), "on_grid"),
        (("abc",), "list"),
        ((range(10**12),), "limit"),
    ],
)
def test_bad_tables_are_refused(arguments, words):
    with pytest.raises(pb.PlainBayesError, match=words):
        pb.Pmf(*arguments)


def test_a_table_cannot_be_changed():
    values = np.array([1.0, 2.0])
    table = pb.Pmf(values, [1, 1])
    values[0] = 9
    assert table.values[0] == 1
    for array in (table.values, table.probs):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


@pytest.mark.parametrize(
    "likelihood",
    [
        [0, 1 / 6, 1 / 8],
        {8: 1 / 8, 4: 0, 6: 1 / 6, 20: 1},
        pd.Series({8: 1 / 8, 4: 0, 6: 1 / 6}),
        lambda sides: (sides >= 6) / sides,
        lambda sides: 1 / sides if sides >= 6 else 0,
        lambda sides: (sides >= 6) * sides**-1,
    ],
)
def test_a_likelihood_may_take_any_form(likelihood):
    posterior = pb.Pmf([4, 6, 8]).update(likelihood)
    assert_allclose(posterior.probs, [0, 4 / 7, 3 / 7])
    assert posterior.log_evidence == approx(np.log(7 / 72))
    assert posterior.support() == (6, 8)


def test_a_function_of_labels_may_take_one_or_all():
    prior = pb.Pmf([(1, 2), (3, 4)])
    assert prior.update(lambda pair: pair[0])[3, 4] == 0.75
    assert pb.Pmf(["a", "b"]).update(lambda v: np.where(v == "a", 3, 1))["a"] == 0.75


def test_powers_of_whole_values_do_not_overflow():
    assert pb.Pmf([10, 20]).update(lambda n: n**30)[10] == approx(1 / (1 + 2**30))


@pytest.mark.parametrize(
    ("likelihood", "words"),
    [
        ([1, -1], "negative"),
        ([1, np.nan], "nan"),
        ([1, np.inf], "finite"),
        ([1, 2, 3], "2 distinct values"),
        ({4: 1}, "no entry for 6"),
        ([0, 0], "zero probability under every hypothesis"),
        (None, "either"),
    ],
)
def test_bad_likelihoods_are_refused(likelihood, words):
    with pytest.raises(pb.PlainBayesError, match=words):
        pb.Pmf([4, 6]).update(likelihood)


def test_long_runs_do_not_underflow(reference):
    table = pb.Pmf(GRID)
    for likelihood in [GRID] * 1500 + [1 - GRID] * 1400:
        table = table.update(likelihood)
    found = [table.mean(), table.std(), table[0.52], table.log_evidence]
    assert_allclose(
        found, list(reference("hard_inputs")["coin_long_runs"]["expected"].values()), 1e-9
    )


def test_a_hypothesis_comes_back_from_far_below_the_smallest_float():
    table = pb.Pmf([1, 2])
    for likelihood in [[1e-150, 1]] * 9 + [[1, 1e-150]] * 9:
        table = table.update(likelihood)
    assert_allclose(table.probs, [0.5, 0.5], rtol=1e-11)


def test_a_huge_log_likelihood_keeps_the_prior():
    table = pb.Pmf([1, 2], [1, 2]).update(log_likelihood=[-1e18, -1e18])
    assert_allclose(table.probs, [1 / 3, 2 / 3])
    assert table.log_evidence == -1e18


def test_a_likelihood_that_underflowed_points_to_logs():
    with pytest.raises(pb.ImpossibleDataError, match="log_likelihood"):
        pb.Pmf(GRID).update(GRID**600 * (1 - GRID) ** 500)
    table = pb.Pmf(GRID).update(log_likelihood=lambda q: 600 * np.log(q) + 500 * np.log1p(-q))
    assert table.mean() == approx(601 / 1102)


@pytest.mark.parametrize("size", [10, 49, 1000, 1_000_000])
def test_quantiles_on_a_step_take_the_value_that_reaches_it(size):
    table, counts = pb.Pmf(range(1, size + 1)), np.linspace(1, size, 10).astype(int)
    assert_array_equal(table.quantile(counts / size), counts)
    assert table.interval(0.8) == (-(-size // 10), -(-9 * size // 10))


def test_the_last_quantile_is_the_last_possible_value():
    assert pb.Pmf([0, 1, 2, 3], [1, 1, 1e-20, 0]).quantile(1) == 2
    assert pb.Pmf([0, 1, 2], [0, 1, 1]).quantile(0) == 1


def test_weights_need_not_sum_to_one():
    table = pb.Pmf([1, 2, 3], [1, 2, 1])
    assert (table.median(), table.interval(), table.prob_gt(table)) == (2, (1, 3), 0.3125)


@pytest.mark.parametrize(
    "grid",
    [GRID, np.linspace(-1, 1, 201), np.arange(-5, 5, 0.01), GRID.astype(np.float32), 1e6 + GRID],
)
def test_a_typed_decimal_finds_its_grid_point(grid):
    table, typed = pb.Pmf(grid), np.array([float(f"{x:.2f}") for x in grid])
    assert_allclose(table.pmf(typed), 1 / len(grid))
    assert_allclose(table.cdf(typed), np.arange(1, len(grid) + 1) / len(grid))
    assert not table.pmf(typed + 1e-6).any()
    assert len(table.truncate(typed[30], typed[70])) == 41
    assert table.update(dict.fromkeys(typed, 1)).mean() == approx(table.mean())


@pytest.mark.parametrize(
    "values",
    [
        [0, 1e-20, 1],
        [-1e30, 1, 2, 1e30],
        [2.0**-50, 1],
        [1e6, 1e6 + 0.001, 1e20],
        np.logspace(-30, 0, 31),
        2.0 ** -np.arange(80),
        1e15 + np.arange(5),
        1.7e9 + GRID / 10,
    ],
)
def test_values_that_truly_differ_stay_apart(values):
    table = pb.Pmf(values)
    assert_array_equal(table.values, np.sort(values))
    assert_allclose(table.pmf(values), 1 / len(values))


def test_a_tiny_value_is_not_zero():
    assert pb.Pmf([1e-20, 1]).prob_gt(0) == 1
    assert pb.Pmf([0, 1e14])[1] == 0


def test_huge_whole_numbers_keep_every_digit():
    table = pb.Pmf({2**60: 1, 2**60 + 1: 3})
    assert (table[2**60], table[2**60 + 1], table.cdf(2**60)) == (0.25, 0.75, 0.25)


def test_tables_are_equal_by_their_contents():
    assert {pb.Pmf([1, 2]), pb.Pmf({2: 5, 1: 5})} == {pb.Pmf([1.0, 2.0])}
    assert pb.Pmf([1, 2]) not in (pb.Pmf([1, 3]), pb.Pmf([1, 2, 2]), 1)


def test_far_tails_are_exact_in_logs():
    k = np.arange(3001)
    table = pb.Pmf.from_logs(k, stats.binom.logpmf(k, 3000, 0.5))
    assert table.logcdf(1) == table.logsf(2998) == approx(np.log(3001) - 3000 * np.log(2))
    assert table.logcdf(2000) == approx(-stats.binom.sf(2000, 3000, 0.5), rel=1e-9, abs=0)
    assert table.truncate(None, 1)[0] == approx(1 / 3001)


def test_the_spread_of_large_values_keeps_its_digits():
    assert pb.Pmf([10**15, 10**15 + 1]).std() == approx(0.5)
    assert pb.Pmf([-1e200, 1e200]).std() == approx(1e200)


def test_the_densest_values_may_be_in_several_runs():
    table = pb.Pmf(range(7), [1, 30, 20, 1, 1, 40, 7])
    assert (table.hdr(0.9), table.hdi(0.5)) == ([(1, 2), (5, 5)], (1, 2))


@pytest.mark.parametrize("size", [5000, 400_000])
def test_draws_follow_the_table(size):
    table = pb.Pmf(range(50), np.arange(50) % 7)
    counts = np.bincount(table.sample(size, rng=3), minlength=50)
    possible = table.probs > 0
    assert not counts[~possible].any()
    assert stats.chisquare(counts[possible], size * table.probs[possible]).pvalue > 1e-3


def test_reweighting_is_not_evidence():
    table = pb.Pmf([1, 3]).reweight(lambda x: x)
    assert (table[3], table.log_evidence, table.expect(lambda x: x * x)) == (0.75, 0, 7)


def test_a_poor_grid_is_reported():
    cut_off = pb.Normal(12, 1).on_grid(np.linspace(0, 10, 101))
    too_coarse = pb.Beta(3101, 96901).on_grid(GRID)
    assert "upper edge" in cut_off.grid_warning()
    assert "one point, 0.03" in too_coarse.grid_warning()
    assert cut_off.grid_warning() in str(cut_off)
    for fine in (pb.Pmf(GRID), pb.Beta(5, 10).on_grid(GRID), pb.Pmf({1: 999, 2: 1})):
        assert fine.grid_warning() is None


def test_tables_display_their_values_as_text():
    assert "0.3 " in str(pb.Pmf(np.linspace(0, 1, 11)))
    assert repr(pb.Pmf({1: 1, 2: 3})) == "Pmf({1: 0.25, 2: 0.75})"
    assert "&lt;b&gt;" in pb.Pmf(["<b>", "c"])._repr_html_()
    assert len(str(pb.Pmf(range(10**5))).splitlines()) < 20


def test_a_bayes_table_shows_the_working():
    table = pb.bayes_table({"first": 1, "second": 1}, {"first": 0.75, "second": 0.5})
    assert table["first"] == approx(
        {"prior": 0.5, "likelihood": 0.75, "product": 0.375, "posterior": 0.6}
    )
    assert (table.evidence, table.posterior["second"]) == approx((0.625, 0.4))
    assert "0.625" in str(table)


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_dates_are_labels_in_any_of_their_forms(unit):
    days = np.array(["2020-01-01", "2020-01-02"], f"datetime64[{unit}]")
    table = pb.Pmf(days, [1, 3])
    assert table.pmf(days).tolist() == [0.25, 0.75]
    assert table[np.datetime64("2020-01-02")] == table[datetime.date(2020, 1, 2)] == 0.75
    assert table[datetime.datetime(2020, 1, 2, 12)] == 0
    assert table.mode() == days[1]
    assert table.sample(rng=0) in days


def test_durations_are_labels_and_missing_labels_are_refused():
    waits = np.array([1, 2, 2], "timedelta64[ns]")
    assert pb.Pmf(waits).pmf(waits[:2]) == approx([1 / 3, 2 / 3])
    for labels in (np.array(["2020-01-01", "NaT"], "M8[D]"), pd.array(["a", None], "string")):
        with pytest.raises(pb.PlainBayesError, match="missing"):
            pb.Pmf(labels)
