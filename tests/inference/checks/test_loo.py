"""What `loo` and `compare_models` report, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
from regression_models import MODELS, problems
from scipy import stats

import plainbayes as pb

X = np.linspace(-2, 2, 40)
Y = X**2 + np.random.default_rng(0).normal(0, 0.5, 40)


def polynomial(degree, y=Y, prior=None):
    m = pb.Model()
    m.b, m.sigma = (prior or pb.Normal(0, 3)).each(degree + 1), pb.HalfNormal(2)
    m.y = pb.Normal(np.vander(X, degree + 1) @ m.b, m.sigma)
    return m.given(y=y)


@pytest.mark.parametrize("name", ["sleepstudy", "cbpp", "owls", "wine"])
def test_reference_scores_are_met(name, shared):
    record = problems(shared)[name]
    found = MODELS[name](pd.read_csv(shared / record["data"]))[0].loo()
    assert found.elpd == pytest.approx(record["loo"]["elpd"], abs=0.5)
    assert found.se == pytest.approx(record["loo"]["se"], rel=0.03)


def test_the_most_surprising_rows_come_first_by_their_labels():
    m = pb.Model()
    m.mu = pb.Normal(0, 5)
    m.y = pb.Normal(m.mu, 1).each(["a", "<b>$x$", "c", "d"])
    found = m.given(y=[0.1, 6, None, -0.3]).loo()
    assert list(found) == ["y[<b>$x$]", "y[d]", "y[a]"]
    assert found.se == pytest.approx(np.sqrt(3) * np.std(np.asarray(found.pointwise)))
    assert f"is {found.elpd:.1f}" in repr(found)
    assert "<b>" not in found._repr_html_()
    ax = found.plot()
    ax.figure.canvas.draw()
    assert np.array_equal(ax.lines[0].get_ydata(), found.pointwise)


def test_every_outcome_counts_unless_one_is_named():
    m = pb.Model()
    m.p, m.rate = pb.Beta(1, 1), pb.Gamma(1, rate=1)
    m.k, m.n = pb.Binomial(5, m.p), pb.Poisson(m.rate)
    post = m.given(k=[1, 4], n=2)
    assert post.loo("n").elpd == pytest.approx(np.log(1 / 8))
    truth = stats.betabinom.logpmf([1, 4], 5, [5, 2], [2, 5]).sum()
    assert post.loo(m.k).elpd == pytest.approx(truth, abs=1e-4)
    assert post.loo().elpd == pytest.approx(truth + np.log(1 / 8), abs=1e-4)


def test_what_has_no_rows_to_leave_out_is_refused():
    m = pb.Model()
    m.mu = pb.Normal(0, 1)
    m.x = pb.Normal(m.mu, 1)
    m.y = pb.Normal(m.mu + m.x, 1)
    with pytest.raises(pb.PlainBayesError, match="needs rows of data"):
        m.given(m.mu > 0).loo()
    post = m.given(x=[1, 2], y=[2, 2])
    with pytest.raises(pb.PlainBayesError, match=r"mu has no data\. Name y"):
        post.loo("mu")
    with pytest.raises(pb.PlainBayesError, match="other evidence depends on them"):
        post.check("x")
    assert len(post.loo().pointwise) == 2


def test_models_are_ranked_with_the_error_of_each_difference():
    fits = {"line": polynomial(1), "square": polynomial(2), "cube": polynomial(3, prior=pb.Flat())}
    table = pb.compare_models(fits)
    gaps = fits["line"].loo().pointwise - fits["square"].loo().pointwise
    assert list(table) == ["square", "cube", "line"]
    assert table["line"]["difference"] == pytest.approx(gaps.sum())
    assert table["line"]["se"] == pytest.approx(np.sqrt(40) * gaps.std())
    assert table["line"]["log evidence"] == fits["line"].log_evidence
    assert table["cube"]["log evidence"] is None
    assert table.answer.endswith(
        "square predicts left-out rows best, but not clearly better than cube."
    )
    assert [x.get_text() for x in table.plot().get_yticklabels()] == list(table)


def test_models_of_different_data_are_not_compared():
    with pytest.raises(pb.PlainBayesError, match="different data"):
        pb.compare_models({"a": polynomial(1), "b": polynomial(1, 2 * Y)})
    with pytest.raises(pb.PlainBayesError, match="two or more posteriors by name"):
        pb.compare_models([polynomial(1), polynomial(2)])
    m = pb.Model()
    m.mu = pb.Gamma(2, rate=1)
    m.count, m.amount = pb.Poisson(m.mu), pb.Normal(m.mu, 1)
    with pytest.raises(pb.PlainBayesError, match="densities"):
        pb.compare_models({"a": m.given(count=[1, 2]), "b": m.given(amount=[1, 2])})
    rounded = m.given(amount=pb.Censored.between([0.5, 1.5], [1.5, 2.5]))
    assert len(pb.compare_models({"a": m.given(count=[1, 2]), "b": rounded})) == 2
