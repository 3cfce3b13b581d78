"""Every claim in the table of operations is true of the operation."""

import numpy as np
import pytest

from plainbayes.expressions.operations import OPERATIONS, Curvature, span_of_call

RNG = np.random.default_rng(0)
UFUNCS = {f: row for f, row in OPERATIONS.items() if isinstance(f, np.ufunc)}


def having(claim):
    rows = [(function, row) for function, row in UFUNCS.items() if getattr(row, claim)]
    return pytest.mark.parametrize(("function", "row"), rows, ids=[f.__name__ for f, _ in rows])


def arguments(function, row):
    """Values from inside the domain. Only a positive number has every power."""
    lower, upper = np.clip(row.domain, 0 if function is np.power else -2, 2)
    return RNG.uniform(lower + 0.05, upper - 0.05, (function.nin, 200))


@having("trends")
def test_trends(function, row):
    x = arguments(function, row)
    for trend, step in zip(row.trends, 0.04 * np.eye(function.nin), strict=True):
        assert np.all(trend * (function(*(x + step[:, None])) - function(*x)) >= 0)


@having("curvature")
def test_curvature(function, row):
    x, y = arguments(function, row), arguments(function, row)
    sag = (function(*x) + function(*y)) / 2 - function(*(x + y) / 2)
    assert Curvature.CONVEX not in row.curvature or np.all(sag > -1e-12)
    assert Curvature.CONCAVE not in row.curvature or np.all(sag < 1e-12)


@having("inverse")
def test_inverse(function, row):
    (x,) = arguments(function, row)
    assert row.inverse(function(x)) == pytest.approx(x)


@having("slopes")
def test_slopes(function, row):
    x = arguments(function, row)
    for slope, step in zip(row.slopes(*x), 1e-8 * np.eye(function.nin)[..., None], strict=True):
        found = (function(*(x + step)) - function(*(x - step))) / 2e-8
        np.testing.assert_allclose(found, slope, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("form", "of_value"),
    [
        ("same_as", np.positive),
        ("log", np.log),
        ("exp", np.exp),
        ("log_complement", lambda p: np.log1p(-p)),
    ],
)
def test_other_forms(form, of_value):
    for function, row in UFUNCS.items():
        if spelling := getattr(row, form):
            x = arguments(function, row)
            assert spelling(*x) == pytest.approx(of_value(function(*x))), function


@having("opposite")
def test_opposites_and_mirror_images(function, row):
    x, y = RNG.integers(2, size=(2, 50)).astype(bool)
    is_connective = function in (np.logical_and, np.logical_or)
    assert np.array_equal(
        row.opposite(~x, ~y) if is_connective else row.opposite(x, y), ~function(x, y)
    )
    assert np.array_equal((row.mirrored or function)(y, x), function(x, y))


@pytest.mark.parametrize("function", [f for f, row in UFUNCS.items() if not row.is_event])
def test_values_lie_within_the_span(function):
    for _ in range(20):
        ends = np.sort(arguments(function, UFUNCS[function])[:, :2])
        with np.errstate(all="ignore"):
            lower, upper = span_of_call(function, tuple(map(tuple, ends)))
        values = function(*RNG.uniform(*ends.T[..., None], (function.nin, 100)))
        assert np.all((values >= lower) & (values <= upper))
