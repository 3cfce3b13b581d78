import itertools
import math
import operator
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import plainbayes as pb

DIE = pb.Pmf(range(1, 7))
TENTHS = [Fraction(i, 10) for i in range(-7, 12) if i]
SUPPORTS = [
    [1, 2, 3, 4],
    [-6, 3, 9, 300],
    [5, 10**9],
    TENTHS,
    [Fraction(i, 4) for i in range(1, 9)],
    [1000 + x for x in TENTHS],
    [Fraction(1, 3), Fraction(22, 7), Fraction(1001, 13)],
    [Fraction(3, 10)],
]


def weighted(values):
    return {value: Fraction(1 + i % 3) for i, value in enumerate(values)}


def exactly(fn, *tables):
    """The distribution of `fn` of independent draws, by brute force in rationals."""
    sums = Counter()
    for items in itertools.product(*(table.items() for table in tables)):
        sums[fn(*(Fraction(x) for x, _ in items))] += math.prod(w for _, w in items)
    return {value: sums[value] / sums.total() for value in sorted(sums)}


def assert_same(table, expected):
    assert_allclose(table.values, np.array(list(expected), float), rtol=1e-11, atol=1e-12)
    assert_allclose(table.probs, np.array(list(expected.values()), float), rtol=1e-11)


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_arithmetic_matches_brute_force(op):
    for first, second in itertools.product(SUPPORTS, repeat=2):
        a, b = weighted(first), weighted(second)
        assert_same(op(pb.Pmf(a), pb.Pmf(b)), exactly(op, a, b))


def test_comparisons_match_brute_force():
    for first, second in itertools.product(SUPPORTS, repeat=2):
        a, b = weighted(first), weighted(second)
        for name, op in (
            ("prob_gt", operator.gt),
            ("prob_lt", operator.lt),
            ("prob_eq", operator.eq),
        ):
            found = getattr(pb.Pmf(a), name)(pb.Pmf(b))
            assert found == approx(float(exactly(op, a, b).get(True, 0)))


@pytest.mark.parametrize("values", SUPPORTS)
def test_repeated_draws_match_brute_force(values):
    a = weighted(values)
    assert_same(pb.Pmf(a).sum_of(3), exactly(lambda *x: sum(x), a, a, a))
    assert_same(pb.Pmf(a).max_of(3), exactly(max, a, a, a))
    assert_same(pb.Pmf(a).min_of(3), exactly(min, a, a, a))


def test_sums_of_grids_have_the_values_that_a_user_types():
    tenths, grid = pb.Pmf(np.linspace(0, 1, 11)), pb.Pmf(np.linspace(0, 1, 101))
    total = tenths + tenths
    assert (total[0.3], total.cdf(0.3), len(total)) == approx((4 / 121, 10 / 121, 21))
    assert (len(grid + grid), (grid - grid)[0], (grid - 0.35)[0]) == approx((201, 1 / 101, 1 / 101))
    assert tenths.prob_eq(pb.Pmf([i / 10 for i in range(11)])) == approx(1 / 11)


def test_a_sum_of_two_draws_is_not_one_draw_doubled():
    x = pb.Pmf([1, 2, 5], [0.2, 0.5, 0.3])
    found = (x + x).var(), (2 * x).var(), (x - x)[0], x.prob_gt(x), (-2 * x).cdf(-4)
    assert found == approx((4.82, 9.64, 0.38, 0.31, 0.8), rel=1e-12)


def test_whole_numbers_do_not_wrap_around():
    small, flags, huge = (
        pb.Pmf(np.array([100, 200], np.uint8)),
        pb.Pmf([True, False]),
        pb.Pmf([2**62, 2**62 + 2**40]),
    )
    assert ((small + small).mean(), (flags + flags).mean()) == approx((300, 1))
    assert (huge + huge).mean() == approx(2 * huge.mean())
    assert (huge * huge).mean() == approx(huge.mean() ** 2)
    assert huge.sum_of(8).mean() == approx(8 * huge.mean())


def ways_to_roll_at_most(total, dice):
    terms = range((total - dice) // 6 + 1)
    return sum((-1) ** j * math.comb(dice, j) * math.comb(total - 6 * j, dice) for j in terms)


@pytest.mark.parametrize("dice", [60, 1000, 2000])
def test_the_tails_of_many_dice_are_exact(dice):
    total = DIE.sum_of(dice)
    assert len(total) == 5 * dice + 1
    for low in (dice, dice + 20, 2 * dice, int(2.8 * dice), int(3.5 * dice)):
        expected = math.log(ways_to_roll_at_most(low, dice)) - dice * math.log(6)
        assert [total.logcdf(low), total.logsf(7 * dice - low - 1)] == approx(
            [expected] * 2, abs=1e-9
        )


def test_extremes_keep_rare_values():
    rare = pb.Pmf([0, 1, 2], [1, 1, 2e-30])
    assert rare.max_of(5)[2] == approx(5e-30, rel=1e-12, abs=0)
    assert rare.min_of(20).logpmf(2) == approx(20 * np.log(1e-30))
    assert rare.max_of(10**30)[2] == approx(1 - np.exp(-1))
    assert pb.Pmf([0, 1, 2], [0, 1, 1]).max_of(2).items() == [
        (0, 0),
        (1, approx(0.25)),
        (2, approx(0.75)),
    ]


def test_a_map_merges_results_and_may_give_labels():
    assert len(pb.Pmf(np.linspace(-1, 1, 201)).map(np.square)) == 101
    assert DIE.map(lambda x: x % 2).items() == [(0, approx(0.5)), (1, approx(0.5))]
    assert DIE.map(lambda x: "six" if x == 6 else "other")["six"] == approx(1 / 6)
    assert pb.Pmf(["a", "bcd"]).map(len).mean() == 2


@pytest.mark.parametrize(
    ("work", "words"),
    [
        (lambda: DIE / (DIE - 1), "not a finite number"),
        (lambda: DIE + pb.Pmf(["a"]), "label"),
        (lambda: DIE.sum_of(2.5), "whole number"),
        (lambda: DIE.max_of(0), "at least 1"),
        (lambda: DIE.sum_of(10**12), "limit"),
        (lambda: pb.Pmf(range(10**5)) * pb.Pmf(range(10**5)), "limit"),
        (lambda: DIE.truncate(7), "no probability"),
    ],
)
def test_what_cannot_be_done_is_refused(work, words):
    with pytest.raises(pb.PlainBayesError, match=words):
        work()
