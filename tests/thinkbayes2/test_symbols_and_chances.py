"""Weights that are formulas, comparisons that are chances, and fractions of an event."""

import math
from itertools import product

import numpy as np
import pytest
import sympy

import plainbayes as pb
import thinkbayes2 as tb

p, q = sympy.symbols("p q")


class Screening(tb.Suite):
    def Likelihood(self, data, hypo):
        return data[hypo]


def same(a, b):
    return sympy.simplify(a - b) == 0


@pytest.mark.parametrize("prior", [p, sympy.Rational(1, 3)])
def test_an_update_with_symbols_is_bayes_rule(prior):
    suite = Screening({"ill": prior, "well": 1 - prior})
    evidence = suite.Update({"ill": q, "well": 1 - q})
    assert same(evidence, prior * q + (1 - prior) * (1 - q))
    assert same(suite["ill"], prior * q / evidence)


def test_many_updates_with_symbols_give_the_whole_evidence():
    suite = Screening({"ill": p, "well": 1 - p})
    assert same(suite.UpdateSet([{"ill": q, "well": 1}] * 2), p * q**2 + 1 - p)


def test_impossible_data_are_impossible_whatever_the_symbols_are():
    with pytest.raises(pb.ImpossibleDataError):
        Screening({"ill": p, "well": 1 - p}).Update({"ill": 0, "well": 0})


def test_summaries_and_arithmetic_keep_the_symbols():
    coin = tb.Pmf({0: 1 - p, 1: p})
    assert same((coin + coin)[1], 2 * p * (1 - p))
    assert same(coin.Var(), p * (1 - p))
    assert same(coin > tb.Pmf({0: 1 - q, 1: q}), p * (1 - q))
    assert same(coin <= 0, 1 - p)
    assert same(tb.MakeMixture(tb.Pmf({coin: q, tb.Pmf({1: 1}): 1 - q})).Mean(), q * p + 1 - q)


@pytest.mark.parametrize("question", ["Median", "MakeCdf", "to_plainbayes"])
def test_what_needs_numbers_says_so(question):
    with pytest.raises(ValueError, match="needs numbers"):
        getattr(tb.Pmf({0: 1 - p, 1: p}), question)()


def test_comparisons_give_the_chance():
    a, b = tb.Pmf(range(1, 7)), tb.Pmf(range(1, 5))
    pairs = np.array(list(product(a, b))).T
    expected = [f(*pairs).mean() for f in (np.greater, np.less, np.greater_equal, np.less_equal)]
    assert [a > b, a < b, a >= b, a <= b] == pytest.approx(expected)
    assert [a > 4, 4 > a, np.float64(4) <= a] == pytest.approx([1 / 3, 1 / 2, 1 / 2])  # noqa: SIM300


def test_a_chance_is_no_order_for_tables_of_tables():
    a, b = tb.Pmf([1, 9]), tb.Pmf([2, 3])
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(a > b)
    both = tb.Pmf([a, b])
    assert both.Render()[0] == (a, b)
    assert both.MAP() is b


def test_a_fraction_of_an_event_uses_the_gamma_function():
    expected = 1.5**0.33 * math.exp(-1.5) / math.gamma(1.33)
    assert tb.EvalPoissonPmf(0.33, 1.5) == pytest.approx(expected, rel=1e-12)
    found = tb.EvalPoissonPmf(np.array([0.33, 2, -1]), 1.5)
    assert found == pytest.approx([expected, 1.125 * math.exp(-1.5), 0], rel=1e-12)
    assert tb.EvalPoissonPmf(0.33, 0) == 0
