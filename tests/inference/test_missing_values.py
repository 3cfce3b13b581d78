"""Masks, nulls and pandas' code −1 are refused wherever they enter, unless they are guarded."""

import operator

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb

X, Y = np.array([1.0, 2.0, 3.0]), np.array([0.5, 2.5, 2.0])
HIDDEN = [False, True, False]


def column(library, values):
    """The values, with the second one missing."""
    if library == "masked":
        return np.ma.array(values, mask=HIDDEN)
    if library == "list":
        return list(column("masked", values))
    values = [None if is_hidden else x for x, is_hidden in zip(values, HIDDEN, strict=True)]
    if library == "pandas":
        return pd.Series(values).convert_dtypes()
    module = pytest.importorskip(library)
    return module.Series(values) if library == "polars" else module.array(values)


@pytest.fixture(params=["masked", "list", "pandas", "polars", "pyarrow"])
def with_gap(request):
    return lambda values: column(request.param, np.asarray(values).tolist())


@pytest.fixture
def m():
    model = pb.Model()
    model.b = pb.Normal(1, 2)
    return model


def fit(m, likelihood, y=Y):
    m.y = likelihood
    return m.given(y=y)["b"].mean()


def switch(m):
    m.z = pb.Bernoulli(0.5)
    return m.z


USES = {
    "product": lambda m, x: fit(m, pb.Normal(m.b * x, 1)),
    "ufunc": lambda m, x: fit(m, pb.Normal(np.maximum(m.b, x), 1)),
    "comparison": lambda m, x: fit(m, pb.Normal(pb.where(m.b > x, 2, 0), 1)),
    "one case": lambda m, x: fit(m, pb.Normal(pb.where(switch(m) == 1, m.b * x, 0), 1)),
    "one option": lambda m, x: fit(
        m, pb.choose(switch(m), {0: pb.Normal(m.b, 1), 1: pb.Normal(m.b * x, 1)})
    ),
    "one component": lambda m, x: fit(m, pb.Mixture([pb.Normal(m.b * x, 1), pb.Normal(0, 5)])),
    "shift": lambda m, x: fit(m, m.b * x + pb.Exponential(rate=1)),
    "bound": lambda m, x: fit(m, pb.Normal(m.b, 1).truncate(np.minimum(-abs(m.b), x))),
    "rows of a matrix": lambda m, x: fit(m, pb.Normal(np.stack([m.b, 1]) @ [x, X], 1)),
    "sum": lambda m, x: fit(m, pb.Normal((m.b * x).sum(), 1)),
    "answer": lambda m, x: fit(m, pb.Normal(pb.Normal(m.b, 1).cdf(x), 1)),
    "parameter": lambda m, x: fit(m, pb.Normal(m.b, x)),
    "rows of a parameter": lambda m, x: fit(m, pb.Normal(m.b, [x, X]), [Y, Y]),
    "weights": lambda m, x: fit(m, pb.Mixture([pb.Normal(m.b * k, 1) for k in X], x)),
    "data": lambda m, x: fit(m, pb.Normal(m.b, 1), x),
    "rows of data": lambda m, x: fit(m, pb.Normal(m.b * X, 1), [Y, x]),
    "dict of data": lambda m, x: fit(m, pb.Normal(m.b, 1).each(["p", "q"]), {"p": Y, "q": x}),
    "censored": lambda m, x: fit(m, pb.Normal(m.b, 1), pb.Censored(x, right=HIDDEN)),
    "between": lambda m, x: fit(m, pb.Normal(m.b, 1), pb.Censored.between(-Y, x)),
    "counts": lambda m, x: fit(m, pb.Normal(m.b, 1), pb.Repeated(Y, x)),
    "event": lambda m, x: m.given(~(m.b > x))["b"].mean(),
    "prediction": lambda m, x: m.given().predict(pb.Normal(pb.where(m.b > x, 1, 0))).mean()[1],
    "chance": lambda m, x: m.given().prob((m.b > x) | (m.b < -5))[1],
}
REFUSAL = "missing|masked|NaN|nan|needs numbers"
# A mask among a vector's data says that a value was not seen.
WITHOUT_THE_ROW = {"rows of data": 21.75 / 24.25, "dict of data": 9.25 / 5.25}


@pytest.mark.parametrize("use", USES)
def test_a_missing_number_is_refused(m, use, with_gap):
    x = with_gap(X)
    if use in WITHOUT_THE_ROW and isinstance(x, list | np.ma.MaskedArray):
        assert USES[use](m, x) == pytest.approx(WITHOUT_THE_ROW[use])
        return
    with pytest.raises(pb.PlainBayesError, match=REFUSAL):
        USES[use](m, x)


@pytest.mark.parametrize("use", USES)
def test_a_mask_that_hides_nothing_changes_nothing(m, use):
    plain = USES[use](m.__copy__(), X)
    assert USES[use](m, np.ma.array(X, mask=False)) == plain


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"])
def test_a_masked_array_may_come_first(m, name):
    combine = getattr(operator, name)
    m.k, m.u = pb.Pmf([1, 2]), pb.Pmf([1, 2]).each(3)
    for unknown in (m.k, m.u):
        found = m.given()[combine(np.ma.array(X, mask=False), unknown)].mean()
        assert found == pytest.approx((combine(X, 1) + combine(X, 2)) / 2)
    with pytest.raises(pb.PlainBayesError, match=r"missing.*position 1"):
        fit(m, pb.Normal(m.b + combine(column("masked", X), m.k), 1))


def test_what_would_drop_a_mask_is_refused(m):
    x = column("masked", X)
    for attempt in (
        lambda: x < m.b,
        lambda: np.ma.multiply(x, m.b),
        lambda: x[1] * m.b,
        lambda: m.b * x[1],
        lambda: pb.apply(np.add, m.b, x),
        lambda: pb.LogLikelihood(np.add, m.b, [x, X]),
    ):
        with pytest.raises(pb.PlainBayesError, match="masked"):
            attempt()


GUARDS = {
    "where": lambda m, x, seen: pb.Normal(pb.where(seen, m.b * x, 0), 1),
    "matrix": lambda m, x, seen: pb.Normal(pb.where(seen, np.stack([m.b, 0]) @ [x, X], 0), 1),
    "and": lambda m, x, seen: pb.Normal(pb.where(seen & (m.b - 99 < x), m.b * x, 0), 1),
    "or": lambda m, x, seen: pb.Normal(pb.where(~seen | (m.b - 99 > x), 0, m.b * x), 1),
}


@pytest.mark.parametrize("guard", GUARDS)
def test_a_guarded_row_is_left_out(m, guard, with_gap):
    found = fit(m, GUARDS[guard](m, with_gap(X), ~np.array(HIDDEN)))
    assert found == pytest.approx((0.25 + 0.5 + 6) / (0.25 + 1 + 9))


def test_an_observed_flag_guards_a_row_too(m):
    m.seen = pb.Bernoulli(0.5).each(3)
    m.y = pb.choose(m.seen, {0: pb.Normal(0, 1), 1: pb.Normal(m.b * column("masked", X), 1)})
    assert m.given(seen=[1, 0, 1], y=Y)["b"].mean() == pytest.approx(6.75 / 10.25)


def test_missing_flags_and_labels_are_refused(m, with_gap):
    m.u, m.t = pb.Normal(0, 1).each(3), pb.Normal(0, 1).each(["p", "q"])
    m.kind = pb.Pmf(["p", "q"])
    flags, labels, codes = map(with_gap, ([True, True, False], ["p", "q", "p"], [0, 1, 2]))
    for attempt in (
        lambda: pb.where(flags, m.b, 0),
        lambda: m.given().prob((m.b > 0) & flags),
        lambda: pb.Censored(Y, right=flags),
        lambda: m.u[flags],
        lambda: m.u[codes],
        lambda: m.t[labels],
        lambda: pb.Normal(0, 1).each(labels),
        lambda: pb.Normal(0, 1).each(codes),
        lambda: m.given(kind=labels),
        lambda: m.given().prob(m.kind != labels),
    ):
        with pytest.raises(pb.PlainBayesError, match="missing"):
            attempt()


SITES = ["a", "a", "b", None, "c"]


@pytest.mark.parametrize(
    "codes",
    [
        pd.Categorical(SITES).codes,
        pd.Series(SITES, dtype="category").cat.codes,
        pd.factorize(pd.Series(SITES))[0].tolist(),
        pd.Index(["a", "b", "c"]).get_indexer(["a", "b", "d"]),
    ],
)
def test_the_code_of_a_missing_label_is_refused(m, codes):
    m.u, m.numbered = pb.Normal(0, 1).each(3), pb.Normal(0, 1).each([0, 1, 2])
    m.table = [m.u, m.u + 1, m.u + 2]
    m.kind = pb.Categorical([0.2, 0.3, 0.5])
    for attempt in (
        lambda: m.u[codes],
        lambda: m.numbered[codes],
        lambda: m.table[codes, 0],
        lambda: m.table[0, codes],
        lambda: m.table[np.abs(codes), codes],
        lambda: pb.Normal(0, 1).each(codes),
        lambda: m.given(kind=codes),
    ):
        with pytest.raises(pb.PlainBayesError, match="code −1"):
            attempt()


def test_positions_written_by_hand_still_count_from_the_end(m):
    m.u = pb.Normal([10, 20, 30], 1)
    m.stance = pb.Normal([1, 2, 3], 1).each([-1, 0, 1])
    m.side = pb.Normal([4, 5], 1).each(np.array([-1, 1, 1]))
    post = m.given()
    picks = [m.u[-1], m.u[-2:], m.u[[0, -1]], m.u[(np.arange(3) - 1) % 3]]
    picks += [m.stance[np.array([-1, -1])], m.side[-1]]
    found = np.hstack([post[pick].mean() for pick in picks])
    assert found == pytest.approx([30, 20, 30, 10, 30, 30, 10, 20, 1, 1, 4])
