import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import plainbayes as pb


def lines(ax):
    return {line.get_label(): line.get_xydata().T for line in ax.lines}


def legend(ax):
    return {text.get_text() for text in ax.get_legend().get_texts()}


def test_each_unknown_gets_a_panel_with_its_prior():
    m = pb.Model()
    m.p, m.bowl = pb.Beta(2, 2), pb.Pmf(["one", "two"])
    m.k = pb.Binomial(10, m.p)
    m.vanilla = pb.Bernoulli(pb.choose(m.bowl, {"one": 0.75, "two": 0.5}))
    rate, bowl = m.given(k=8, vanilla=1).plot()
    x, y = lines(rate)["posterior"]
    assert y == pytest.approx(pb.Beta(10, 4).pdf(x))
    assert legend(bowl) == {"posterior", "prior", "likelihood (scaled)"}
    assert legend(rate) == legend(bowl) | {"central 90%"}
    assert [bar.get_height() for bar in bowl.containers[0]] == pytest.approx([0.6, 0.4])


def test_a_group_is_drawn_under_its_labels():
    m = pb.Model()
    m.p = pb.Beta(1, 1).each(["north", "south"])
    m.k = pb.Binomial([10, 20], m.p)
    post = m.given(k=[3, 9])
    assert legend(post.plot("p")) == {"north", "south", "central 90%"}
    assert list(lines(post.plot("k", ax=plt.figure().gca()))["data"][0]) == [3, 9]


def test_many_rows_are_drawn_against_their_predictions():
    m, table = pb.Model(), np.random.default_rng(0).random((30, 2))
    m.b = pb.Flat().each(2)
    m.y = pb.Normal(table @ m.b, 1)
    predicted, seen = lines(m.given(y=table @ [2, 3]).plot("y"))["data"]
    assert predicted == pytest.approx(seen)


def test_censored_data_are_drawn_as_kaplan_and_meier_would():
    m = pb.Model()
    m.rate = pb.Gamma(1, rate=1)
    m.t = pb.Exponential(rate=m.rate)
    drawn = lines(m.given(t=pb.Censored([1, 2, 3, 4], right=[0, 1, 0, 1])).plot("t"))
    assert drawn["data"][1] == pytest.approx([1, 3 / 4, 3 / 4, 3 / 8, 3 / 8], abs=1e-3)
    t, chance = drawn["predicted"]
    assert chance == pytest.approx((11 / (11 + t)) ** 3, abs=1e-5)


def test_one_axes_cannot_take_several_unknowns():
    m = pb.Model()
    m.a, m.b = pb.Normal(0, 1), pb.Normal(0, 1)
    with pytest.raises(pb.PlainBayesError, match="Name the ones to draw"):
        m.given().plot(ax=plt.gca())


X = np.linspace(0, 10, 12)


def line_model(*columns):
    m = pb.Model()
    m.b = pb.Flat().each(1 + len(columns))
    m.y = pb.Normal(m.b[0] + sum(m.b[i] * x for i, x in enumerate(columns, 1)), 2)
    return m


def test_a_regression_draws_its_line_and_bands_against_x():
    ax = line_model(X).given(y=1 + 3 * X).plot("y")
    x, y = lines(ax)["median"]
    assert y == pytest.approx(1 + 3 * x)
    assert lines(ax)["data"] == pytest.approx(np.array([X, 1 + 3 * X]))
    leverage = 1 / len(X) + (10 - X.mean()) ** 2 / (len(X) * X.var())
    tops = [band.get_paths()[0].vertices[:, 1].max() for band in ax.collections]
    assert tops == pytest.approx(stats.norm.ppf(0.95, 31, 2 * np.sqrt([leverage, 1 + leverage])))
    assert legend(ax) == {"median", "90% for the line", "90% for new data", "data"}


def test_a_polynomial_is_a_curve_in_its_one_predictor():
    x, y = lines(line_model(X, X**2).given(y=(X - 4) ** 2).plot("y"))["median"]
    assert x == pytest.approx(X)
    assert y == pytest.approx((X - 4) ** 2)


def test_several_predictors_need_x_to_be_named():
    other = np.arange(12.0) * 5 % 12
    post = line_model(X, other).given(y=X + other)
    assert post.plot("y", x=other).lines[0].get_linestyle() == "None"
    assert "x" not in post.plot("y").get_xlabel()
    with pytest.raises(pb.PlainBayesError, match="each of the 12 rows"):
        post.plot("y", x=[1, 2])


def test_a_logistic_regression_draws_shares():
    m = pb.Model()
    m.b = pb.Normal(0, 3)
    m.k = pb.Binomial([4, 5, 8], expit(m.b * np.array([-1.0, 0, 2])))
    post = m.given(k=[1, 2, 6])
    drawn = lines(post.plot("k"))
    assert drawn["data"][1] == pytest.approx([1 / 4, 2 / 5, 6 / 8])
    x, y = drawn["median"]
    assert y == pytest.approx(expit(post["b"].median() * x), abs=1e-3)


def test_a_time_series_is_drawn_along_its_steps():
    m = pb.Model()
    m.level = pb.RandomWalk(range(2000, 2004), 1)
    m.y = pb.Normal(m.level, 1)
    post = m.given(y=[5, 1, 3, None])
    for name in ("level", "y"):
        steps, medians = lines(post.plot(name))["median"]
        assert list(steps) == [2000, 2001, 2002, 2003]
        assert medians == pytest.approx(post["level"].mean())


def test_prior_likelihood_and_posterior_are_seen_together():
    m = pb.Model()
    m.mu = pb.Normal(0, 1)
    m.y = pb.Normal(m.mu, 1)
    post = m.given(y=3)
    x, y = lines(post.plot())["likelihood (scaled)"]
    assert y == pytest.approx(stats.norm.pdf(3, x), rel=0.02)
    assert legend(post.plot(likelihood=False)) == {"posterior", "prior", "central 90%"}


def test_yes_or_no_members_show_their_chances():
    m = pb.Model()
    m.ill = pb.Bernoulli(0.5).each(["a", "b"])
    m.test = pb.Bernoulli(0.1 + 0.8 * m.ill)
    ax = m.given(test=[1, 0]).plot("ill")
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.9, 0.1])
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["a", "b"]


def test_a_second_plot_does_not_draw_over_the_first():
    first, second = pb.Normal(0, 1).plot(), pb.Normal(0, 1).plot()
    assert first.figure is not second.figure
    empty = plt.figure().gca()
    assert pb.Normal(0, 1).plot() is empty


def test_each_transition_of_a_chain_gets_an_interval():
    m = pb.Model()
    m.moves = pb.Dirichlet([1, 1, 1]).each(3)
    m.s = pb.MarkovChain(4, [1, 0, 0], m.moves)
    post = m.given(s=[0, 1, 1, 2])
    ax = post.plot()
    assert ax.get_yticklabels()[1].get_text() == "moves[0][1]"
    assert lines(ax)["median"][0][1] == pytest.approx(0.5)
    assert list(lines(post.plot("s"))["median"][1]) == [0, 1, 1, 2]


def test_a_series_that_was_seen_is_drawn_with_its_forecast():
    m = pb.Model()
    m.y = pb.AR1(4, 0.5, 1)
    assert lines(m.given(y=[1, 4, None, None]).plot("y"))["median"][1] == pytest.approx(
        [1, 4, 2, 1]
    )


def test_a_chain_of_several_states_is_a_heat_map_along_its_dates():
    days = np.arange("2024-01-01", "2024-04-01", dtype="datetime64[D]")
    ax = pb.MarkovChain(days, [1, 0, 0], np.roll(np.eye(3), 1, axis=1)).plot()
    assert ax.collections[0].get_array()[:, :3].tolist() == np.eye(3).tolist()
    assert ax.get_xlim()[0] == pytest.approx(days[0].astype(int) - 0.5)


def test_several_chains_are_rows_of_a_heat_map():
    m, y = pb.Model(), np.array([[1, 0, 1], [0, 0, 1]])
    m.s = pb.MarkovChain(3, [0.5, 0.5], np.full((2, 2), 0.5)).each(2)
    m.y = pb.Bernoulli(0.1 + 0.8 * m.s)
    post = m.given(y=y)
    assert np.array(post.plot("s").collections[0].get_array()) == pytest.approx(0.1 + 0.8 * y)
    assert list(lines(post.plot("y"))["data"][0]) == list(y.flat)


def test_labels_that_were_seen_are_dots_on_their_chances():
    m = pb.Model()
    m.s = pb.Bernoulli(0.5).each(3)
    m.y = pb.choose(m.s, {0: pb.Pmf({"in": 3, "out": 1}), 1: pb.Pmf({"in": 1, "out": 3})})
    ax = m.given(y=["out", "in", None]).plot("y")
    assert np.array(ax.collections[0].get_array()[1]) == pytest.approx([5 / 8, 3 / 8, 1 / 2])
    assert sorted(ax.lines[0].get_xydata().tolist()) == [[0, 1], [1, 0]]


def test_ratings_are_drawn_about_their_mean():
    m, x = pb.Model(), np.arange(5.0)
    m.b = pb.Normal(0, 1)
    m.y = pb.OrderedLogit(m.b * x, [0, 2])
    post = m.given(y=[0, 0, 1, 2, 2])
    places, medians = lines(post.plot("y"))["median"]
    eta = post["b"].median() * places
    assert medians == pytest.approx(expit(eta) + expit(eta - 2), abs=0.02)
