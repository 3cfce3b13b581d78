import numpy as np
import pytest
from matplotlib.figure import Figure

import plainbayes as pb
from plainbayes.display import plots


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_few_values_are_bars_of_their_probabilities(ax):
    assert pb.Binomial(2, 0.5).plot(ax) is ax
    assert [bar.get_height() for bar in ax.patches] == pytest.approx([0.25, 0.5, 0.25])


@pytest.mark.parametrize(
    "d",
    [
        pb.Gamma(16, rate=0.1),
        pb.Poisson(5000),
        pb.Normal(1.7e9, 1),
        pb.Mixture([pb.Normal(0, 1e-3), pb.Normal(50, 5)], [1, 1]),
    ],
    ids=repr,
)
def test_a_curve_holds_nearly_all_the_mass(ax, d):
    x, y = d.plot(ax).lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.02)


def test_the_interval_is_shaded(ax):
    d = pb.Beta(9, 3)
    x = d.plot(ax, interval=0.8).collections[0].get_paths()[0].vertices[:, 0]
    assert (x.min(), x.max()) == pytest.approx(d.interval(0.8))


def test_heavy_tails_and_poles_leave_the_bulk_in_view(ax):
    assert pb.Cauchy(0, 1).plot(ax).get_xlim()[1] < 30
    assert pb.Beta(0.5, 0.5).plot(ax).get_ylim()[1] < 10


@pytest.mark.parametrize("prior", [pb.Uniform(0, 500), pb.Flat(0)], ids=repr)
def test_the_prior_is_drawn_beside_the_posterior(ax, prior):
    names = pb.Gamma(16, rate=0.1).plot(ax, prior=prior).get_legend_handles_labels()[1]
    assert [name.split()[0] for name in names] == ["posterior", "central", "prior"]


def test_a_small_batch_is_curves_and_a_large_one_intervals(ax):
    assert len(pb.Normal([1, 2, 3], 1).plot(ax).lines) == 3
    other = pb.Normal(np.arange(30), 1).plot(Figure().add_subplot())
    assert len(other.collections[0].get_segments()) == 30


def test_labels_are_drawn_as_typed(ax):
    broken = r"$\frac{$"
    pb.Pmf({broken: 1, "b": 3}).plot(ax, label="_" + broken, xlabel=broken)
    ax.figure.draw_without_rendering()  # As mathtext, the label would raise here.
    assert [bar.get_height() for bar in ax.patches] == pytest.approx([0.25, 0.75])
    assert len(ax.get_legend().get_texts()) == 1


def test_a_label_keeps_its_place_when_more_is_drawn(ax):
    plots.observed(np.array(["b", "c", "b"], dtype=object), ax)
    pb.Pmf({"a": 1, "b": 3}).plot(ax, prior=pb.Pmf(["b", "a"]))
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["b", "c", "a"]
    assert [bar.get_center()[0] for bar in ax.patches] == pytest.approx([0, 1, 2, 0, 2, 0])


def test_data_are_on_the_scale_of_a_prediction(ax):
    plots.observed(np.random.default_rng(0).normal(size=200), ax)
    assert sum(bar.get_height() * bar.get_width() for bar in ax.patches) == pytest.approx(1)


def test_a_heat_map_has_x_along_its_first_axis(ax):
    plots.heat_map([1, 2, 3], ["a", "b"], [[1, 2], [3, 4], [5, 6]], ax)
    assert ax.collections[0].get_array().tolist() == [[1, 3, 5], [2, 4, 6]]
