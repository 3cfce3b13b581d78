"""The range of a sum or a product of members holds every value, and little more."""

import itertools

import numpy as np
import pytest

from plainbayes.expressions import Points, Variable, as_expression

FORMS = {
    "sum": lambda x, items, w: x.sum(),
    "mean": lambda x, items, w: x.mean(),
    "product": lambda x, items, w: x.prod(),
    "weighted sum": lambda x, items, w: (x * w[0]).sum(),
    "sum of a list": lambda x, items, w: items.sum(),
    "matrix first": lambda x, items, w: w @ x,
    "matrix last": lambda x, items, w: x @ w.T,
    "matrix and list": lambda x, items, w: w @ items,
    "sum of a table": lambda x, items, w: (x + np.zeros((2, 1))).sum(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_range_is_that_of_the_corners(form):
    rng = np.random.default_rng(0)
    for _ in range(50):
        size = rng.integers(1, 7)
        ends = np.sort(rng.normal(size=(size, 2)).round(1))
        picks = np.array(list(itertools.product([0, 1], repeat=size))).T
        x = Variable("x", (size,), within=tuple(ends[0]))
        items = [Variable("item", within=tuple(each)) for each in ends]
        corners = {item: each[pick] for item, each, pick in zip(items, ends, picks, strict=True)}
        expression = FORMS[form](x, as_expression(items), rng.normal(size=(3, size)).round(1))
        values = Points(corners | {x: ends[0][picks]})[expression]
        lower, upper = expression.range
        assert lower <= values.min() and values.max() <= upper
        assert (lower, upper) == pytest.approx((values.min(), values.max()), abs=1e-11)


def test_whole_and_infinite_ends_are_exact():
    flags, sizes = (
        Variable("flags", (4,), within=(0, 1)),
        Variable("sizes", (2,), within=(1, np.inf)),
    )
    assert (flags.sum().range, flags.mean().range, flags.prod().range) == ((0, 4), (0, 1), (0, 1))
    assert (flags @ (1 - flags)).range == (0, 4)
    assert (sizes.sum().range, sizes.prod().range) == ((2, np.inf), (1, np.inf))
    assert (np.array([[0, -3]]) @ sizes).range == (-np.inf, -3)
    assert ([1, -1] @ sizes).range == ([np.nan, 1] @ sizes).range == (-np.inf, np.inf)
