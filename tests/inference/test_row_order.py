"""Rows pair up by position, so labels that say otherwise are honoured or refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import plainbayes as pb

COLUMNS = {
    "x": [0.5, 1.0, 2.0, 3.5, 4.0, 5.0],
    "w": [1.0, 0.6, 2.0, 1.5, 0.8, 1.2],
    "y": [0.6, 1.2, 1.9, 3.2, 3.9, 5.5],
    "k": [0, 1, 1, 3, 2, 5],
    "flag": [False, True, False, False, True, True],
    "site": ["a", "b", "c", "a", "c", "c"],
    "code": [0, 1, 2, 0, 2, 2],
    "name": list("uvwxyz"),
}
INDEXES = {
    "default": pd.RangeIndex(6),
    "filtered": pd.Index([9, 2, 4, 17, 5, 11]),
    "text": pd.Index(list("pqrstu")),
    "repeated": pd.Index([0, 1, 2, 0, 1, 2]),
    "dates": pd.date_range("2024-01-01", periods=6),
    "levels": pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]]),
}
SHUFFLE = [3, 5, 0, 1, 4, 2]


class Arrays:
    """The same columns with no index."""

    def __getattr__(self, name):
        return np.array(COLUMNS[name])


def observed(likelihood, data=lambda second: second.y):
    def build(m, first, second):
        m.y = likelihood(m, first, second)
        return m.given(y=data(second))

    return build


def through(latent, likelihood):
    def build(m, first, second):
        m.u = latent(m, first)
        return observed(likelihood)(m, first, second)

    return build


def two_children_of_one_group(m, first, second):
    m.u = pb.Normal(m.b, 1).each(6)
    m.v = pb.Normal(0, 1).each(6)
    m.x, m.y, m.gap = pb.Normal(m.u, 1), pb.Normal(m.v, 1), pb.Normal(m.u - m.v, 1)
    return m.given(x=first.x, gap=np.zeros(6)).given(y=second.y)


def repeats_of_a_parent(m, first, second):
    m.x = pb.Normal(0, 3)
    m.y = pb.Normal(m.b * m.x, 1)
    return m.given(x=first.x, y=second.y)


def more_repeats_of_a_group(m, first, second):
    m.u = pb.Normal(m.b, 1).each(6)
    m.y = pb.Normal(m.u, 1)
    return m.given(y=first.x).given(y=second.y)


def named_event(m, first, second):
    m.is_over = m.b > first.x
    return m.given(is_over=second.x < 1.5)


def squares(b, x, y):
    return -((b[:, None] * x - y) ** 2).sum(axis=1)


def table(m, first, second):
    m.u = pb.Normal(m.b, 1).each(3)
    m.cells = [m.u, 2 * m.u]
    m.y = pb.Normal(m.cells[first.k % 2, first.code], 1)
    return m.given(y=second.y)


# Each takes two frames, whose rows it pairs up.
MODELS = {
    "predictor and data": observed(lambda m, p, q: pb.Normal(1 + m.b * p.x, 1)),
    "column first": observed(lambda m, p, q: pb.Normal(np.maximum(p.x, m.b), 1)),
    "two predictors": observed(
        lambda m, p, q: pb.Normal(m.b * p.x + q.w, 1), lambda q: COLUMNS["y"]
    ),
    "loc and scale": observed(lambda m, p, q: pb.Normal(m.b * q.x, p.w)),
    "scale by name": observed(lambda m, p, q: pb.Gamma(np.exp(m.b), scale=p.w)),
    "trials": observed(lambda m, p, q: pb.Binomial(p.k + 5, expit(m.b)), lambda q: q.k),
    "where": observed(lambda m, p, q: pb.Normal(pb.where(p.flag, m.b, 0), 1)),
    "known where": observed(lambda m, p, q: pb.Normal(m.b * pb.where(p.flag, p.x, 1.0), 1)),
    "list": observed(lambda m, p, q: pb.Normal(np.stack([m.b * p.x, 1]).sum(axis=0), 1)),
    "matrix": observed(lambda m, p, q: pb.Normal(np.dot(np.stack([m.b, 1]), [p.x, p.w]), 1)),
    "mixture": observed(lambda m, p, q: pb.Mixture([pb.Normal(m.b * p.x, 1), pb.Normal(0, 5)])),
    "cut": observed(lambda m, p, q: pb.Normal(m.b * p.x, 1).truncate(0)),
    "affine": observed(lambda m, p, q: m.b * p.x + pb.Laplace(0, 1)),
    "scale in a cut": observed(lambda m, p, q: pb.Normal(m.b, p.w).truncate(0)),
    "bound of a cut": observed(lambda m, p, q: pb.Normal(m.b, 1).truncate(p.x - 5)),
    "scale in a sum": observed(lambda m, p, q: pb.Normal(0, p.w) + m.b),
    "scale in a mixture": observed(lambda m, p, q: pb.Mixture([pb.Normal(m.b, p.w), pb.Normal()])),
    "weights": observed(
        lambda m, p, q: pb.Mixture(
            [pb.Normal(m.b, 1), pb.Normal(0, 5)],
            p[["x", "w"]] if isinstance(p, pd.DataFrame) else np.c_[p.x, p.w],
        )
    ),
    "choice": observed(
        lambda m, p, q: pb.choose(m.b > 0, {True: pb.Normal(p.x, 1), False: pb.Normal(0, 5)})
    ),
    "answer": observed(lambda m, p, q: pb.Normal(pb.Normal(m.b, 1).cdf(p.x), 1)),
    "apply": observed(
        lambda m, p, q: pb.Normal(pb.apply(lambda b, x: b[:, None] * x, m.b, p.x), 1)
    ),
    "censored": observed(
        lambda m, p, q: pb.Normal(m.b * p.x, 1), lambda q: pb.Censored(q.y, right=q.flag)
    ),
    "counts": observed(
        lambda m, p, q: pb.Normal(m.b * p.x, 1), lambda q: pb.Repeated(COLUMNS["y"], q.k)
    ),
    "list of rows": observed(lambda m, p, q: pb.Normal(m.b * p.x, 1), lambda q: [q.y, q.w]),
    "labels": through(
        lambda m, p: pb.Normal(m.b, 1).each(p.site),
        lambda m, p, q: pb.Normal(m.u[p.site], 1),
    ),
    "codes": through(
        lambda m, p: pb.Normal(m.b, 1).each(3), lambda m, p, q: pb.Normal(m.u[p.code], 1)
    ),
    "a member a row": through(
        lambda m, p: pb.Normal(m.b * np.arange(6), 1).each(p.name),
        lambda m, p, q: pb.Normal(m.u, 1),
    ),
    "latent vector": through(
        lambda m, p: pb.Normal(m.b * p.x, 1), lambda m, p, q: pb.Normal(2 * m.u, 1)
    ),
    "event": lambda m, p, q: m.given(m.b * p.x < q.y),
    "likelihood": lambda m, p, q: m.given(pb.LogLikelihood(squares, m.b, p.x, q.y)),
    "cells": table,
    "one group": two_children_of_one_group,
    "repeats": repeats_of_a_parent,
    "more repeats": more_repeats_of_a_group,
    "named event": named_event,
}


def slope(name, first, second):
    m = pb.Model()
    m.b = pb.Normal(0, 2)
    return MODELS[name](m, first, second)["b"].mean()


@pytest.mark.parametrize("name", MODELS)
def test_one_frame_gives_the_answer_of_plain_arrays(name):
    truth = slope(name, Arrays(), Arrays())
    for index in INDEXES.values():
        frame = pd.DataFrame(COLUMNS, index)
        assert slope(name, frame, frame.copy(deep=True)) == truth
    assert slope(name, frame, Arrays()) == slope(name, Arrays(), frame) == truth


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("name", MODELS)
def test_a_frame_in_another_order_is_refused_or_paired_by_label(name, index):
    frame = pd.DataFrame(COLUMNS, INDEXES[index])
    try:
        found = slope(name, frame, frame.iloc[SHUFFLE])
    except pb.PlainBayesError as error:
        assert "different orders" in str(error)
    else:
        assert index in ("text", "dates", "levels")
        assert found == pytest.approx(slope(name, frame, frame))


@pytest.mark.parametrize("name", MODELS)
def test_frames_that_were_filtered_differently_are_refused(name):
    first, second = (pd.DataFrame(COLUMNS, [0, gap, 3, 4, 5, 6]) for gap in (1, 2))
    with pytest.raises(pb.PlainBayesError, match="only some labels in common"):
        slope(name, first, second)


def test_frames_with_no_label_in_common_pair_up_by_position():
    before, after = pd.DataFrame(COLUMNS), pd.DataFrame(COLUMNS, range(6, 12))
    assert slope("predictor and data", before, after) == slope("predictor and data", before, before)


@pytest.mark.parametrize("likelihood", [pb.Normal, pb.Laplace, lambda loc, _: pb.Poisson(loc)])
@pytest.mark.parametrize("prior", [pb.Normal(3, 0.2), pb.Gamma(2, rate=1)])
def test_separate_tables_of_one_length_need_not_share_an_order(likelihood, prior):
    def means(first, second):
        m = pb.Model()
        m.b, m.u = prior, prior.each(["a", "b", "c"])
        m.y1, m.y2 = (likelihood(m.b * each.x, each.w) for each in (first, second))
        m.y3, m.y4 = (likelihood(m.u[each.site] * each.x, each.w) for each in (first, second))
        post = m.given(y1=first.k, y2=second.k, y3=first.k, y4=second.k)
        return [post["b"].mean(), *post["u"].mean(), post.predict("y2").mean().sum()]

    frame = pd.DataFrame(COLUMNS)
    assert means(frame, frame.iloc[SHUFFLE]) == pytest.approx(means(Arrays(), Arrays()))


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_the_columns_of_a_design_are_checked_against_the_coefficients(library):
    module = pytest.importorskip(library)
    design = (module.table if library == "pyarrow" else module.DataFrame)(
        {"const": [1.0, 1.0, 1.0], "dose": [0.0, 1.0, 2.0], "age": [5.0, 3.0, 4.0]}
    )
    m = pb.Model()
    m.beta = pb.Normal([1, 2, 3], 1).each(["intercept", "dose", "age"])
    m.swapped = pb.Normal(0, 1).each(["intercept", "age", "dose"])
    assert m.given()[np.dot(design, m.beta)].mean() == pytest.approx([16, 12, 17])
    with pytest.raises(pb.PlainBayesError, match="'dose' meets 'age'"):
        np.dot(design, m.swapped)


def test_two_designs_for_one_group_need_their_columns_in_one_order():
    frame, m = pd.DataFrame(COLUMNS), pb.Model()
    m.beta = pb.Normal(0, 1).each(2)
    m.y = pb.Normal(np.dot(frame[["x", "w"]], m.beta), 1)
    m.given(y=frame.y)
    m.forecast = np.dot(frame[["w", "x"]], m.beta)
    with pytest.raises(pb.PlainBayesError, match="different orders"):
        m.given(y=frame.y)


def test_a_question_is_checked_against_the_model_and_the_data():
    frame, m = pd.DataFrame(COLUMNS), pb.Model()
    m.beta, m.u = pb.Normal(0, 1).each(2), pb.Normal(0, 1).each(6)
    m.y, m.k = pb.Normal(np.dot(frame[["x", "w"]], m.beta), 1), pb.Normal(m.u, 1)
    post, swapped = m.given(y=frame.y, k=frame.k), np.dot(frame[["w", "x"]], m.beta)
    for ask in (
        lambda: post[swapped],
        lambda: post.predict(pb.Normal(swapped, 1)),
        lambda: post.prob(m.u > frame.x[::-1]),
    ):
        with pytest.raises(pb.PlainBayesError, match="different orders"):
            ask()


def test_counts_are_checked_against_the_labels_of_their_shares():
    m = pb.Model()
    m.shares = pb.Dirichlet(pd.Series({"a": 1, "b": 2, "c": 3}))
    m.counts = pb.Multinomial(6, m.shares)
    counts = pd.Series(COLUMNS["site"]).value_counts()
    truth = np.array([3, 3, 6]) / 12
    for given in (counts, counts.sort_index(), counts.to_dict()):
        assert m.given(counts=given)["shares"].mean() == pytest.approx(truth)
    with pytest.raises(pb.PlainBayesError, match="different orders"):
        m.given(counts=pb.Repeated(counts.to_frame().T, [2]))


def test_a_series_that_names_a_stranger_is_not_data_for_a_group():
    m = pb.Model()
    m.rate = pb.Gamma(1, rate=1).each(["a", "b", "c"])
    m.k = pb.Poisson(m.rate)
    with pytest.raises(pb.PlainBayesError, match="'c' meets 'd'"):
        m.given(k=pd.Series({"a": 1, "b": 2, "d": 3}))


def test_other_containers_of_labels_are_not_paired_by_position():
    m = pb.Model()
    m.rate = pb.Gamma(1, rate=1).each(["a", "b", "c"])
    m.k = pb.Poisson(m.rate)
    counts = pd.DataFrame(COLUMNS).value_counts(["site"])
    assert m.given(k=counts)["rate"].mean() == pytest.approx([1.5, 1, 2])
    with pytest.raises(pb.PlainBayesError, match="different orders"):
        m.given(k=next(pd.DataFrame({"c": [3], "a": [2], "b": [1]}).itertuples(index=False)))


def test_numbered_members_go_with_the_rows_of_their_frame():
    frame, m = pd.DataFrame({"id": [1, 2, 3], "n": [5, 6, 7], "k": [1, 2, 3]}), pb.Model()
    m.p = pb.Beta(1, 1).each(frame.id)
    m.k = pb.Binomial(frame.n, m.p)
    assert m.given(k=frame.k)[m.p[3]] == pb.Beta(4, 5)


def test_a_mask_keeps_the_order_of_the_rows_that_it_picks():
    frame, m = pd.DataFrame(COLUMNS), pb.Model()
    m.b = pb.Normal(0, 2)
    m.y = pb.Normal((m.b * frame.x)[frame.flag], 1)
    kept = frame[frame.flag]
    assert m.given(y=kept.y)["b"].mean() == pytest.approx(
        kept.x @ kept.y / (kept.x @ kept.x + 0.25)
    )
    for attempt in (lambda: m.given(y=kept.y[::-1]), lambda: (m.b * frame.x)[frame.flag[::-1]]):
        with pytest.raises(pb.PlainBayesError, match="different orders"):
            attempt()


def test_a_posterior_keeps_its_order_in_another_process():
    frame, m = pd.DataFrame(COLUMNS), pb.Model()
    m.b = pb.Normal(0, 2)
    post = pickle.loads(pickle.dumps(more_repeats_of_a_group(m, frame, frame)))
    with pytest.raises(pb.PlainBayesError, match="different orders"):
        post.given(y=frame.y[::-1])
