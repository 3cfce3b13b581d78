import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plainbayes as pb


def coin():
    m = pb.Model()
    m.p = pb.Beta(2, 2)
    m.k = pb.Binomial(10, m.p)
    return m


def test_a_variable_added_to_itself_is_doubled():
    m = coin()
    assert m.given()[m.p + m.p].var() == pytest.approx(4 * pb.Beta(2, 2).var())


def test_a_posterior_does_not_change_with_its_model():
    m = coin()
    post = m.given(k=8)
    m.later = pb.Normal(m.p, 1)
    assert post.names == ["p"]
    with pytest.raises(pb.PlainBayesError, match="declared after"):
        post[m.later]


def test_a_copy_of_a_model_grows_separately():
    m = coin()
    other = copy.copy(m)
    other.extra = other.p * 2
    assert "extra" in other
    assert not hasattr(m, "extra")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: setattr(m, "p", pb.Beta(1, 1)), "already declared"),
        (lambda m: setattr(m, "n", 10), "a known number needs no name"),
        (lambda m: setattr(m, "given", pb.Beta(1, 1)), "taken by the model"),
        (lambda m: setattr(m, "x", stats.norm()), "from_scipy"),
        (lambda m: setattr(m, "x", pb.Normal(coin().p, 1)), "another model"),
        (lambda m: m.given(kk=1), "Did you mean k"),
        (lambda m: m.given(k=8)["q"], "no q"),
        (lambda m: m.given(k=[3, np.nan]), "NaN.*position 1"),
        (lambda m: m.given(k=[3, None]), "missing"),
        (lambda m: m.given(k=["3"]), "must be numbers"),
        (lambda m: m.given(k=[[1, 2], [3, 4]]), "shape"),
        (lambda m: m.given(k=2.5), "2.5 is impossible"),
        (lambda m: m.given(k=[1, 11]), r"11 \(at position 1\) is impossible"),
        (lambda m: m.given([1, 2]), "Give data by name"),
        (lambda m: m.given(m.p > 2), "impossible"),
        (lambda m: m.given(m.p == 0.5), "probability zero"),
        (lambda m: m.given(m.k > 5, k=3), "impossible"),
        (lambda m: m.given(k=pb.Repeated([1, 2], [1, -1])), "not negative"),
        (lambda m: m.given(k=pb.Repeated([1, 2], [1, 1, 1])), "3 counts"),
        (lambda m: m.given(k=pb.Censored([10], right=[True])), "impossible"),
        (lambda m: m.given(k=pb.Censored([1, 2], right=[True])), "one True or False"),
        (lambda m: m.given(k=3).prob(m.p), "takes an event"),
        (lambda m: m.given(k=3)[np.log(m.p - 0.5)].mean(), "not defined|NaN|nan"),
        (lambda m: pb.choose(m.k, {0: 1, 1: 2}), "no option"),
        (lambda m: pb.Model(tol=0), "between 0 and 1"),
    ],
)
def test_a_mistake_names_its_cause_and_leaves_the_model_usable(mistake, message):
    m = coin()
    with pytest.raises(pb.PlainBayesError, match=message):
        mistake(m)
    assert list(m) == ["p", "k"]
    assert m.given(k=8)["p"] == pb.Beta(10, 4)


def test_further_data_are_further_repeats():
    m = coin()
    stepwise, at_once = m.given(k=8).given(k=[3, 4]), m.given(k=[8, 3, 4])
    assert stepwise["p"] == at_once["p"] == pb.Beta(17, 17)
    assert stepwise.log_evidence == pytest.approx(at_once.log_evidence)


def test_no_data_leave_the_prior():
    assert coin().given(k=[])["p"] == pb.Beta(2, 2)


def test_an_improper_prior_has_no_evidence():
    m = pb.Model()
    m.mu = pb.Flat()
    m.y = pb.Normal(m.mu, 2)
    post = m.given(y=[1, 2, 3, 6])
    assert post["mu"] == pb.Normal(3, 1)
    with pytest.raises(pb.PlainBayesError, match="improper"):
        _ = post.log_evidence
    assert "improper" in str(m.given())


def test_an_improper_prior_that_no_evidence_reaches_is_refused():
    m = coin()
    m.loose = pb.Flat()
    with pytest.raises(pb.PlainBayesError, match="loose cannot be normalised"):
        m.given(k=1)


@pytest.mark.parametrize(
    "data",
    [
        [1, 5, 9],
        {"c": 9, "a": 1, "b": 5},
        pd.Series([5, 9, 1], index=["b", "c", "a"]),
        pd.Series([1, 5, 9]),
    ],
)
def test_a_labelled_group_takes_data_by_label_or_in_order(data):
    m = pb.Model()
    m.p = pb.Beta(1, 1).each(pd.Series(["a", "b", "a", "c"]))
    m.k = pb.Binomial(10, m.p)
    post = m.given(k=data)
    assert post["p"].mean() == pytest.approx(np.array([2, 6, 10]) / 12)
    assert post[m.p["b"]] == pb.Beta(6, 6)
    assert list(post.summary()) == ["p[a]", "p[b]", "p[c]"]


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_columns_of_other_frames_serve_as_labels_parameters_and_data(library):
    module = pytest.importorskip(library)
    columns = {"shop": ["x", "y", "x"], "hours": [1.0, 2.0, 3.0], "sales": [2, 0, 7]}
    frame = module.DataFrame(columns) if library == "polars" else module.table(columns)
    m = pb.Model()
    m.rate = pb.Gamma(1, rate=1).each(frame["shop"])
    m.sales = pb.Poisson(m.rate[frame["shop"]] * frame["hours"])
    assert m.given(sales=frame["sales"])["rate"].mean() == pytest.approx([10 / 5, 1 / 3])


def test_a_named_sum_can_be_observed_exactly():
    m = pb.Model()
    m.a, m.b = pb.Normal(0, 3), pb.Normal(0, 4)
    m.total = m.a + 2 * m.b
    post = m.given(total=10)
    assert post["a"].mean() == pytest.approx(10 * 9 / 73)
    assert post["b"].mean() == pytest.approx(10 * 32 / 73)
    assert post.log_evidence == pytest.approx(stats.norm(0, 73**0.5).logpdf(10))


def test_an_invalid_parameter_has_no_mass():
    m = pb.Model()
    m.rate = pb.Normal(1, 1)
    m.k = pb.Poisson(m.rate)
    post = m.given(k=0)
    assert post["rate"].mean() == pytest.approx(stats.halfnorm.mean())
    assert "no mass" in post.explain()


def test_posteriors_and_their_marginals_cross_to_other_processes():
    m = pb.Model()
    m.mu, m.tau = pb.Normal(0, 5), pb.HalfNormal(5)
    m.theta = pb.StudentT(4, m.mu, m.tau).each(["a", "b", "c"])
    m.y = pb.Normal(m.theta, 1)
    post = m.given(y=[1, 2, 6])
    assert pickle.loads(pickle.dumps(post))["tau"].mean() == post["tau"].mean()
    for name in ("tau", "theta"):
        restored = pickle.loads(pickle.dumps(post[name]))
        assert np.array_equal(restored.mean(), post[name].mean())
        assert np.array_equal(restored.quantile(0.3), post[name].quantile(0.3))


def test_arviz_takes_the_draws_with_group_labels():
    arviz = pytest.importorskip("arviz")
    m = pb.Model()
    m.p = pb.Beta(1, 1).each(["a", "b"])
    m.kind = pb.Pmf(["x", "y"])
    m.k = pb.Binomial(10, m.p)
    draws = m.given(k=[2, 7]).to_arviz(rng=0)
    table = arviz.summary(draws)
    assert float(table.loc["p[b]", "mean"]) == pytest.approx(8 / 12, abs=0.01)
    assert float(table.loc["p[a]", "r_hat"]) == pytest.approx(1, abs=0.01)
    assert arviz.plot_forest(draws) is not None
