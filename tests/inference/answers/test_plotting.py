import matplotlib.pyplot as plt
import numpy as np
import pytest

import plainbayes as pb


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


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
    assert legend(bowl) == {"posterior", "prior"}
    assert legend(rate) == {"posterior", "prior", "central 90%"}
    assert [bar.get_height() for bar in bowl.containers[0]] == pytest.approx([0.6, 0.4])


def test_a_group_is_drawn_under_its_labels():
    m = pb.Model()
    m.p = pb.Beta(1, 1).each(["north", "south"])
    m.k = pb.Binomial([10, 20], m.p)
    post = m.given(k=[3, 9])
    assert legend(post.plot("p")) == {"north", "south", "central 90%"}
    assert list(lines(post.plot("k", ax=plt.figure().gca()))["data"][0]) == [3, 9]


def test_many_rows_are_drawn_against_their_predictions():
    m, x = pb.Model(), np.linspace(0, 1, 30)
    m.b = pb.Flat()
    m.y = pb.Normal(m.b * x, 1)
    predicted, seen = lines(m.given(y=2 * x).plot("y"))["data"]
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
