"""A quick slice of benchmarks/honesty/formulas.py, and checks that it finds each kind of fault."""

import pytest
from honesty import formulas

import plainbayes as pb
from plainbayes.display.formulas import symbol
from plainbayes.inference.narration import Board, factors, notation
from plainbayes.inference.narration.letters import Letters

SEEDS = (
    *range(200, 203),
    *range(204, 207),
    211,
    213,
    215,
    216,
    *range(219, 227),
    228,
    231,
    233,
    238,
    249,
)


@pytest.mark.parametrize("seed", SEEDS)
def test_printed_formulas_give_the_engines_numbers(seed, monkeypatch):
    monkeypatch.setattr(formulas, "PATIENCE", 0)  # no time limit: a busy machine is no fault
    counts, report = formulas.judge(seed)
    assert counts["checked"]
    assert not report, report


def faults_of_a_die():
    m = pb.Model()
    m.sides, m.a = pb.DiscreteUniform(2, 12), pb.Beta(2, 2)
    m.roll, m.k = pb.DiscreteUniform(1, m.sides), pb.Binomial(5, m.a)
    m.z = pb.Poisson(m.sides)
    post = m.given(roll=11, k=2, z=9)
    return " ".join(formulas.faults(post.explain(), post))


def test_a_wrong_density_is_found(monkeypatch):
    assert not faults_of_a_die()
    monkeypatch.setattr(pb.Poisson, "density_formula", lambda d, x: d.parameter_formulas()[0] ** x)
    assert "false: p(z | sides)" in faults_of_a_die()


def test_a_dropped_support_is_found(monkeypatch):
    monkeypatch.setattr(factors, "within_support", lambda board, written, *_: written)
    assert "false: p(roll | sides) = 1 / sides" in faults_of_a_die()


def test_a_clash_is_found(monkeypatch):
    monkeypatch.setattr(Letters, "free", lambda _, choices, lasts=False: choices.split()[0])
    assert "a has two meanings" in faults_of_a_die()


def test_an_undefined_letter_is_found(monkeypatch):
    monkeypatch.setattr(Board, "let", lambda _, letters, *rest: symbol(letters.split()[0]))
    assert "α is undefined" in faults_of_a_die()


def test_a_wrong_factor_with_no_line_of_its_own_is_found(monkeypatch):
    m = pb.Model()
    m.N, m.r, m.s = pb.DiscreteUniform(20, 200), pb.Beta(1, 1), pb.Beta(1, 1)
    m.k = pb.Multinomial(m.N, [(1 - m.r) * (1 - m.s), m.r * (1 - m.s), (1 - m.r) * m.s, m.r * m.s])
    post = m.given(k=[None, 12, 9, 4])
    monkeypatch.setattr(factors, "exponential", lambda logs: notation.exponential(-logs))
    assert "false: " in " ".join(formulas.faults(post.explain("N"), post))
