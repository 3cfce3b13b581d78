"""A formula's text, read as a person would, has the value that the formula computes."""

import pickle
import re

import numpy as np
import pytest

from plainbayes.display.formulas import (
    Binding,
    NoValueError,
    call,
    cases,
    exactly,
    infix,
    number,
    symbol,
    words,
)
from plainbayes.display.statements import Letter, worked
from plainbayes.distributions.parametric.notation import squared, total


def test_sums_collect_their_numbers():
    x, y = symbol("x"), symbol("y")
    assert str(10 + (2 - x) + (2 - y)) == "14 − x − y"
    assert str(x + 1 - 1) == "x"
    assert str(y - (x - 3)) == "y − (x − 3)"
    assert str(y - -x) == "y + x"
    assert str(y + -2 * x) == "y − 2·x"
    assert str(x ** (number(1) - 1) * y) == "y"
    assert str((-x) ** 2) == "(−x)²"
    assert str(symbol("1") * symbol("0") + 0) == "1·0"


def as_python(text):
    """Python's own conditional nests to the right, as "a if b, c if d, else e" does."""
    text = text.replace("−", "-").replace("·", "*").replace("^", "**").replace("²", "**2")
    return re.sub(", (else )?", " else ", text).replace("≤", "<=")


def test_the_text_of_a_formula_has_its_value():
    rng = np.random.default_rng(0)

    def grown(depth):
        if not depth:
            value = int(rng.integers(-3, 7))
            return symbol("x") if value > 4 else exactly(2 / 3) if value == 4 else number(value)
        a, b, c = grown(depth - 1), grown(rng.integers(depth)), grown(rng.integers(depth))
        # No two sides tie, so rounding cannot change a case.
        less = infix(b, " ≤ ", c + symbol("tie"), Binding.RELATION)
        options = [a + b, a - b, a * b, -a, a**2, squared(a), cases(less, a, c), cases(less, c, a)]
        options += [a / b] if abs(b.evaluate(scope)) > 1e-6 else []
        return options[rng.integers(len(options))]

    scope = {"x": 1.7, "tie": np.pi / 100}
    for formula in (grown(4) for _ in range(400)):
        read = eval(as_python(formula.text), dict(scope))
        if not re.search(r"\d\.\d", formula.text):  # numbers that were collected are rounded
            assert read == pytest.approx(float(formula.evaluate(scope)), rel=1e-9, abs=1e-9), (
                formula
            )


def test_a_sum_sign_is_closed_before_another_factor():
    x, y = symbol("x"), symbol("y")
    assert str(total(x) * y) == "(Σ x) · y"
    assert str(total(x * y)) == "Σ x·y"
    assert str(x / y * x) == "(x / y) · x"


def test_fractions_are_only_for_numbers_that_need_them():
    assert [str(exactly(x)) for x in (2 / 3, 0.75, 3, np.pi, 0.333333)] == [
        "2/3", "0.75", "3", "3.14159", "0.333333",
    ]  # fmt: skip


def test_working_puts_numbers_for_letters():
    n, s = Letter("n", sides=[number(9)]), Letter("σ", sides=[number(3)])
    assert list(map(str, worked(n / squared(s) + 1))) == ["n / σ² + 1", "9 / 3² + 1", "2"]


def test_words_and_unknown_symbols_have_no_value():
    for formula in (words("slope") * 2, symbol("x") + 1, call("unheard", 1)):
        with pytest.raises(NoValueError):
            formula.evaluate()


def test_what_is_shown_survives_pickling():
    formula = call("exp", -symbol("mu"))
    assert pickle.loads(pickle.dumps(formula)).latex == formula.latex
