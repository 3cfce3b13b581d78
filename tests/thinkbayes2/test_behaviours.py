"""The behaviours that classic programs rely on, one test each, and the faults that they lose."""

import itertools
import math
import pickle
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import plainbayes as pb
from thinkbayes2 import Beta, Cdf, Dirichlet, Hist, Joint, MakeMixture, Pmf, Suite

GRID = [i / 100 for i in range(101)]


class Dice(Suite):
    def Likelihood(self, data, hypo):
        return Fraction(1, hypo) if data <= hypo else 0


class Coin(Suite):
    def Likelihood(self, data, hypo):
        return hypo if data == "H" else 1 - hypo

    def LogLikelihood(self, data, hypo):
        like = self.Likelihood(data, hypo)
        return math.log(like) if like else -math.inf


def test_updates_work_in_place_and_return_the_old_total():
    dice = Dice([4, 6, 8])
    live = dice.GetDict()
    assert dice.Update(6) == approx(7 / 72)
    assert live == approx({4: 0, 6: 4 / 7, 8: 3 / 7})
    assert dice.UpdateSet([7, 8]) == approx(3 / 7 / 64)
    dice[4] = 3
    assert (dice.Normalize(0.5), dice.Total(), len(dice)) == approx((4, 0.5, 3))


def test_a_table_acts_like_a_dict_with_zero_for_absent_values():
    pmf = Pmf()
    assert (pmf["a"], "a" in pmf) == (0, False)
    pmf["a"] += 2
    pmf["b"] = 3
    for value in pmf:
        pmf[value] *= 2
    assert (list(pmf), pmf["b"], len(pmf)) == (["a", "b"], 6, 2)
    del pmf["a"]
    assert list(pmf.Items()) == [("b", 6)]


def test_sequences_are_counted_and_tables_supply_weights():
    counts = Hist([1, 1, 1, 2])
    sources = [[1, 1, 2, 1], np.array([1, 2, 1, 1]), pd.Series([1, 1, 1, 2]), iter([1, 1, 1, 2])]
    for source in (*sources, {1: 6, 2: 2}, counts, Pmf(counts), Cdf(counts)):
        assert Pmf(source).d == {1: 0.75, 2: 0.25}
    assert (counts[1], Pmf("aab")["b"], Pmf(range(4))[0]) == (3, 1 / 3, 0.25)
    assert Pmf(itertools.product("ab", repeat=2))["a", "b"] == 0.25


def test_values_are_any_hashables_and_fractions_survive():
    values = ["a", (1, 2), Fraction(1, 3), Pmf([1]), Beta(), 0.1 + 0.2]
    pmf = Pmf(values)
    assert (pmf.Probs(values), pmf[0.3]) == ([1 / 6] * 6, 0)
    dice = Dice({4: Fraction(1), 6: Fraction(1), 8: Fraction(1)})
    assert dice.Update(6) == Fraction(7, 72)
    dice.UpdateSet([1] * 400)
    assert dice[8] == Fraction(3**401, 3**401 + 4**401)


def test_equal_tables_stay_separate_keys_and_may_change():
    class Hierarchy(Suite):
        def Likelihood(self, data, hypo):
            return hypo.Update(data)

    first, second = Dice([4, 8]), Dice([4, 8])
    meta = Hierarchy([first, second])
    assert (first == second, len(meta)) == (True, 2)
    first.Update(1)
    meta.Update(6)
    assert (meta[first], MakeMixture(meta)[8]) == approx((0.4, 1))


def test_operators_combine_independent_draws():
    die = Dice(range(1, 7))
    assert type(die + die) is Pmf
    found = (die + die)[7], (die - die)[0], (die * die)[12], (die / die)[2]
    assert found == approx((1 / 6, 1 / 6, 4 / 36, 3 / 36))
    assert (min(die + 1), max(die * 2), min(die / 2), min(die - 1)) == (2, 12, 0.5, 0)
    assert sum([die] * 3)[3] == approx(1 / 216)
    assert sum([Pmf("ab")] * 2)["ba"] == 0.25
    assert (0 + die == die, (0 + die).d is die.d) == (True, False)


def test_subclasses_may_mix_bases_and_override():
    class Pairs(Suite, Joint):
        def __init__(self, size):
            self.size = size
            Suite.__init__(self, itertools.product(range(size), repeat=2))

        def Likelihood(self, data, hypo):
            return sum(hypo) == data

        def Update(self, data):
            self.last = data
            return Suite.Update(self, data)

    class Die(Pmf):
        def __init__(self, sides):
            Pmf.__init__(self)
            for side in range(sides):
                self.Set(side, 1)
            self.Normalize()

    class Shares(Dirichlet):
        pass

    pairs = Pairs(3)
    pairs.Update(1)
    twin = pairs.Copy("twin")
    twin.Remove((0, 0))
    assert (type(twin), twin.size, twin.last, twin.label, len(pairs)) == (Pairs, 3, 1, "twin", 9)
    assert (pairs.Marginal(0).d, Die(4).Mean(), Shares(4).n) == ({0: 0.5, 1: 0.5, 2: 0}, 1.5, 4)


def test_the_likelihood_gets_each_hypothesis_once_and_alone():
    calls = []

    class Spy(Suite):
        def Likelihood(self, data, hypo):
            calls.append((data, hypo))
            return 1e-300 if hypo == "a" else 1

    Spy("ab").UpdateSet([1, 2, 3])
    assert calls == list(itertools.product([1, 2, 3], "ab"))
    with pytest.raises(NotImplementedError, match="Likelihood"):
        Suite("ab").Update(1)


def test_a_beta_is_tabulated_by_density_unless_that_is_infinite():
    assert Beta(1, 2).MakePmf(3).d == approx({0: 2 / 3, 0.5: 1 / 3, 1: 0})
    spiked = Beta(0.5, 2).MakePmf(steps=11)
    assert list(spiked) == GRID
    assert spiked.Probs(GRID) == approx(np.diff(stats.beta(0.5, 2).cdf(GRID), prepend=0))


def test_percentiles_take_percents_and_give_values_of_the_table():
    for table in (Pmf(range(1, 11)), Cdf(range(1, 11))):
        assert [table.Percentile(p) for p in (0, 30, 31, 80, 90, 100)] == [1, 3, 4, 8, 9, 10]
        assert (table.CredibleInterval(80), table.Median()) == ((1, 9), 5)
    assert (Cdf(range(1, 11)).Value(0.8), Pmf("cab").Percentile(50)) == (8, "b")
    assert Pmf({0: 1, 1: 1, 2: 1e-20}).Percentile(100) == 2
    with pytest.raises(ValueError, match="from 0 to 1"):
        Cdf([1]).Value(50)


@pytest.mark.parametrize("source", [Pmf(range(1000)), Cdf(range(1000)), Beta(2, 3)])
def test_single_draws_and_samples_use_the_two_global_generators(source):
    def draws(python_seed, numpy_seed):
        random.seed(python_seed)
        np.random.seed(numpy_seed)
        return source.Random(), source.Sample(3).tolist(), Dirichlet(3).Random().tolist()

    assert np.equal(*(np.array(draws(*s), object) for s in [(1, 1), (1, 2)])).tolist() == [
        True,
        False,
        False,
    ]
    assert np.equal(*(np.array(draws(*s), object) for s in [(1, 1), (2, 1)])).tolist() == [
        False,
        True,
        True,
    ]


def test_name_is_an_alias_of_label():
    pmf = Pmf([1], name="old")
    assert (Pmf([1]).label, pmf.label, Cdf([1], name="c").label) == ("_nolegend_", "old", "c")
    pmf.name = "new"
    assert pmf.label == "new"


def one_at_a_time(coin, flips):
    return sum(math.log(coin.Update(flip)) for flip in flips)


def all_at_once(coin, flips):
    return coin.UpdateSet(flips).log


def by_hand(coin, flips):
    log_evidence = 0
    for flip in flips:
        for hypo in coin:
            coin[hypo] *= coin.Likelihood(flip, hypo)
        log_evidence += math.log(coin.Normalize())
    return log_evidence


def through_a_copy(coin, flips):
    log_evidence = one_at_a_time(coin, flips[:1500])
    coin.d = pickle.loads(pickle.dumps(Pmf(pb.Pmf(coin.Copy())))).d
    return log_evidence + one_at_a_time(coin, flips[1500:])


@pytest.mark.parametrize("way", [one_at_a_time, all_at_once, by_hand, through_a_copy])
def test_long_runs_do_not_underflow(way):
    coin = Coin(GRID)
    log_evidence = way(coin, "H" * 1500 + "T" * 1400)
    x = np.array(GRID[1:-1])
    logs = 1500 * np.log(x) + 1400 * np.log1p(-x)
    weights = np.exp(logs - logs.max())
    assert coin.Probs(x) == approx(weights / weights.sum(), rel=1e-9, abs=1e-300)
    assert log_evidence == approx(logs.max() + np.log(weights.sum() / 101), rel=1e-12)


def test_log_weights_give_the_same_posterior():
    plain, logged = Coin(GRID), Coin(GRID)
    plain.UpdateSet("HHT")
    logged.Log()
    assert logged.LogUpdateSet("HHT") is None
    for misuse in (logged.Log, logged.Normalize, plain.Exp):
        with pytest.raises(ValueError, match="logs"):
            misuse()
    logged.Exp()
    logged.Normalize()
    assert logged.d == approx(plain.d)


@pytest.mark.parametrize("update", [lambda d: d.Update(15), lambda d: d.UpdateSet([3, 15])])
def test_impossible_data_leave_the_table_as_it_was(update):
    dice = Dice([4, 8, 12])
    with pytest.raises(ValueError, match="zero probability under every hypothesis"):
        update(dice)
    assert dice == Dice([4, 8, 12])


@pytest.mark.parametrize("like", [-0.5, math.nan, math.inf, None])
@pytest.mark.parametrize("size", [2, 500])
def test_a_bad_likelihood_is_refused(like, size):
    class Bad(Suite):
        def Likelihood(self, data, hypo):
            return like if hypo else 1.0

    with pytest.raises(ValueError, match=r"(?i)likelihood"):
        Bad(range(size)).Update(0)


def test_one_call_converts_each_way():
    ours = pb.Pmf(Pmf({"a": 1, "b": 3}))
    assert (ours["b"], Pmf(ours)["b"], pb.Pmf(Cdf([1, 2, 2, 2]))[2]) == approx([0.75] * 3)


@pytest.mark.parametrize("size", [3, 300])
@pytest.mark.parametrize("wrap", [lambda n: np.array([n]), lambda n: n * 10**400])
def test_a_likelihood_may_be_an_array_of_one_number_or_a_huge_int(size, wrap):
    class Rising(Suite):
        def Likelihood(self, data, hypo):
            return wrap(hypo)

    suite = Rising(range(size))
    suite.Update(None)
    assert (type(suite[1]), suite.Mean()) == (float, approx((2 * size - 1) / 3))


def test_missing_values_are_left_out_of_a_series_and_refused_elsewhere():
    assert Cdf(pd.Series([3, np.nan, 1, 2, np.nan])).ps.tolist() == [1 / 3, 2 / 3, 1]
    with pytest.raises(ValueError, match="NaN"):
        Cdf([3, np.nan, 1])


def test_tables_of_logs_are_neither_mixed_nor_added():
    logged = Pmf([1, 2])
    logged.Log()
    for misuse in (lambda: MakeMixture(Pmf([logged])), lambda: logged + 1):
        with pytest.raises(ValueError, match="logs"):
            misuse()


def test_a_cdf_takes_arrays_and_can_be_compared_with():
    die = Pmf(range(1, 7))
    assert Cdf(range(1, 7))[np.array([0, 3])].tolist() == [0, 0.5]
    assert (die.Percentile([5, 95]), die.ProbGreater(die.MakeCdf())) == ([1, 6], approx(15 / 36))
