"""A check flags a wrong model for the right reason, and seldom a right one."""

import false_alarms
import numpy as np
import pandas as pd
import pytest
from regression_models import MODELS
from scipy import stats

import plainbayes as pb
from plainbayes.inference.checks import leave_one_out


def checked(simulate, seed=0):
    m = pb.Model()
    data = simulate(m, np.random.default_rng(seed))
    return m.given(y=data).check()


def test_statistics_are_those_of_the_exact_residuals():
    y = np.random.default_rng(0).normal(3, 1.3, 50)
    m = pb.Model()
    m.mu = pb.Flat()
    m.y = pb.Normal(m.mu, 1)
    found, z = m.given(y=y).check(), (y - y.mean()) * np.sqrt(50 / 49)
    truth = [
        z.std(),
        z.min(),
        z.max(),
        *(np.mean(abs(z) < stats.norm.isf(p)) for p in (0.25, 0.05)),
    ]
    assert [row["observed"] for row in found.values()] == pytest.approx(truth, abs=1e-4)


def test_zeros_are_counted_against_their_exact_chances():
    y = np.array([0] * 30 + [4, 5, 6, 3] * 10)
    m = pb.Model()
    m.rate = pb.Gamma(1, rate=1)
    m.y = pb.Poisson(m.rate)
    found = m.given(y=y).check()
    assert found["zeros"]["observed"] == 30
    assert found["zeros"]["expected"] == pytest.approx(np.sum((70 / 71) ** (181 - y)), rel=1e-4)
    assert "too many zeros" in found.answer
    counted = m.given(y=pb.Repeated(*np.unique(y, return_counts=True))).check()
    assert [x["p"] for x in counted.values()] == pytest.approx(
        [x["p"] for x in found.values()], abs=1e-4
    )


@pytest.mark.parametrize(
    ("simulate", "fault"),
    [
        (false_alarms.skewed_noise, "no row is as low as some should be"),
        (false_alarms.overdispersed, "vary more than predicted"),
        (false_alarms.extra_zeros, "too many zeros"),
    ],
)
def test_a_wrong_model_is_flagged(simulate, fault):
    found = checked(simulate, 3)
    assert not found.passed
    assert fault in found.answer


@pytest.mark.parametrize("simulate", false_alarms.RIGHT)
def test_a_right_model_passes_and_plots(simulate):
    found = checked(simulate)
    assert found.passed
    assert found.plot().has_data()


@pytest.mark.parametrize("simulate", [false_alarms.known_spread, false_alarms.pairs])
def test_false_alarms_are_rare_where_rows_depend_most_on_one_another(simulate):
    assert false_alarms.alarms(simulate, 150) <= 0.05


def test_labels_are_checked_by_their_counts():
    m = pb.Model()
    m.bowl = pb.Pmf(["a", "b"])
    m.y = pb.choose(m.bowl, {"a": pb.Pmf({"x": 9, "y": 1}), "b": pb.Pmf({"x": 8, "y": 2})})
    found = m.given(y=["x", "y"] * 50).check()
    assert found["rows of y"]["expected"] == pytest.approx(20)
    assert "too many rows of y" in found.answer


def test_vectors_are_checked_by_their_components():
    rng, m = np.random.default_rng(0), pb.Model()
    m.p = pb.Dirichlet([1, 1, 1])
    m.y = pb.Multinomial(40, m.p)
    assert m.given(y=rng.multinomial(40, [0.2, 0.3, 0.5], 20)).check().passed
    varied = rng.multinomial(40, rng.dirichlet([2, 3, 5], 20))
    assert "vary more than predicted" in m.given(y=varied).check().answer
    m.pair = pb.MultivariateNormal([0, 5], [[1, 1], [1, 4]])
    found = m.given(pair=[[0.5, 1], [3, 6]]).check()
    assert found["lowest residual"]["observed"] == pytest.approx(-2)
    assert found["highest residual"]["observed"] == pytest.approx(3)
    assert found.plot().has_data()


def test_rows_that_are_plainly_far_out_need_no_refit(monkeypatch):
    monkeypatch.delattr(leave_one_out, "_without")
    m = pb.Model()
    m.rate = pb.Gamma(1, rate=1e-4)
    m.y = pb.Poisson(m.rate)
    assert not m.given(y=[3_000, 9_000, 31_000, 47_000]).check().passed


def test_quine_needs_the_negative_binomial(shared):
    d = pd.read_csv(shared / "data/regression/quine.csv")
    assert MODELS["quine"](d)[0].check().passed
    x = pd.get_dummies(d[["Eth", "Sex", "Age", "Lrn"]], drop_first=True).to_numpy(float)
    m = pb.Model()
    m.intercept, m.b = pb.Normal(0, 5), pb.Normal(0, 2.5).each(6)
    m.days = pb.Poisson(np.exp(m.intercept + x @ m.b))
    assert "vary more than predicted" in m.given(days=d.Days).check().answer
