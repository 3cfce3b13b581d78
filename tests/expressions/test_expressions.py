import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import plainbayes as pb
from plainbayes.expressions import Points, Variable
from plainbayes.expressions.linear import linear_pieces
from plainbayes.expressions.rows import owners_of, take
from plainbayes.expressions.solving import conjuncts, limits_on

RNG = np.random.default_rng(0)
X, COLUMN, GROUP = RNG.normal(size=(6, 3)), RNG.normal(size=6), np.array([0, 2, 1, 1, 0, 2])
a, s, beta = Variable("a"), Variable("s", within=(0, np.inf)), Variable("beta", (3,))
VALUES = {a: RNG.normal(size=5), s: RNG.gamma(2, size=5), beta: RNG.normal(size=(3, 5))}
LINEAR = [
    lambda a, s, beta: a + beta[0] * COLUMN,
    lambda a, s, beta: X @ beta - 2 * a,
    lambda a, s, beta: beta @ X.T / s,
    lambda a, s, beta: (a + s * beta)[GROUP] * COLUMN,
    lambda a, s, beta: X @ (s * beta + 1) + np.sin(s),
    lambda a, s, beta: np.where(COLUMN > 0, a, -beta[GROUP]),
    lambda a, s, beta: beta.mean() * COLUMN + beta[1:].sum(),
    lambda a, s, beta: (X @ beta)[GROUP] * np.exp(s * COLUMN),
]


def one_at_a_time(function):
    return np.array([function(*[VALUES[v][..., i] for v in (a, s, beta)]) for i in range(5)]).T


@pytest.mark.parametrize("function", LINEAR)
def test_an_expression_has_the_value_that_numpy_gives_at_each_point(function):
    assert Points(VALUES)[function(a, s, beta)] == pytest.approx(one_at_a_time(function))


@pytest.mark.parametrize("function", LINEAR)
def test_linear_pieces_add_up_to_the_expression(function):
    points, total = Points(VALUES), 0
    for piece in linear_pieces(function(a, s, beta), {a, beta}):
        unknown = np.ones(5) if piece.variable is None else VALUES[piece.variable]
        assert piece.factor.variables <= {s}
        total = total + points[piece.factor] * (piece.matrix(6) @ np.atleast_2d(unknown))
    assert total == pytest.approx(one_at_a_time(function))


@pytest.mark.parametrize("expression", [a * beta, np.exp(a), 1 / a, abs(beta), X @ beta**2])
def test_what_is_not_linear_has_no_pieces(expression):
    assert linear_pieces(expression, {a, beta}) is None


@pytest.mark.parametrize("function", LINEAR)
def test_taking_rows_gives_those_rows(function):
    rows = np.array([4, 0, 4])
    assert Points(VALUES)[take(function(a, s, beta), rows)] == pytest.approx(
        one_at_a_time(function)[rows]
    )


def test_rows_have_an_owner_only_if_each_holds_one_member():
    assert owners_of(expit(a + beta[GROUP] * COLUMN), beta).index.tolist() == GROUP.tolist()
    assert owners_of(beta[GROUP] - beta[GROUP[::-1]], beta) is None
    assert owners_of(X @ beta, beta) is None


@pytest.mark.parametrize(
    "event",
    [
        s > a,
        3 - 2 * s <= a,
        np.log(s) + 1 < a,
        a > 2 / s,
        expit(s - 1) > a,
        s**-2 > a,
        ~(np.sqrt(s) > a),
    ],
)
def test_an_event_holds_just_where_its_limits_do(event):
    points = Points({a: RNG.normal(size=500), s: RNG.gamma(2, size=500)})
    (event,) = conjuncts(event)
    (limit,) = limits_on(s, event)
    with np.errstate(all="ignore"):
        assert np.array_equal((points[s] > points[limit.bound]) == limit.is_lower, points[event])


@pytest.mark.parametrize(
    "expression",
    [np.exp(a) * s, 1 - expit(a), s / (1 + a**2), -np.sqrt(s), np.sin(a) * 2 + 1, abs(a) - 3],
)
def test_values_lie_within_the_range(expression):
    values = Points({a: 5 * RNG.normal(size=500), s: RNG.gamma(2, size=500)})[expression]
    lower, upper = expression.range
    assert np.isfinite([lower, upper]).any()
    assert lower <= values.min() <= values.max() <= upper


def test_a_pandas_column_works_on_either_side():
    for expression in (pd.Series(COLUMN) * a, a * pd.Series(COLUMN)):
        assert Points(VALUES)[expression] == pytest.approx(np.outer(COLUMN, VALUES[a]))


def test_events_count_as_ones_and_zeros():
    assert Points(VALUES)[(a > -9) + (s > 0) - (s < 0)].tolist() == [2] * 5


def test_a_very_deep_expression_needs_no_recursion():
    total = a
    for _ in range(5000):
        total = total + 1
    assert Points(VALUES)[total] == pytest.approx(VALUES[a] + 5000)
    assert len(repr(total)) < 400


@pytest.mark.parametrize("function", [np.hypot, math.hypot])
def test_apply_takes_functions_of_arrays_and_of_single_numbers(function):
    assert Points(VALUES)[pb.apply(function, a, s)] == pytest.approx(np.hypot(VALUES[a], VALUES[s]))


def test_apply_finds_the_shape_of_its_result():
    outer = pb.apply(lambda b: b[:, :, None] * b[:, None, :], beta)
    assert outer.shape == (3, 3)
    assert Points(VALUES)[outer[0, 2]] == pytest.approx(VALUES[beta][0] * VALUES[beta][2])


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: bool(a > 0), "pb.where"),
        (lambda: 0 < a < 1, "& | ~"),
        (lambda: math.exp(a), "np.exp"),
        (lambda: np.sort(beta), "pb.apply"),
        (lambda: beta + COLUMN, "do not line up"),
        (lambda: X.T @ beta, "does not line up"),
        (lambda: beta[3], "positions 0 to 2"),
        (lambda: a[0], "each"),
    ],
)
def test_mistakes_come_with_advice(mistake, advice):
    with pytest.raises(pb.PlainBayesError) as caught:
        mistake()
    assert advice in str(caught.value)
