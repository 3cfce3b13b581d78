import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import thinkplot
from thinkbayes2 import Cdf, Hist, MakeJoint, NormalPdf, Pmf


@pytest.fixture(autouse=True)
def ax():
    return thinkplot.Figure().gca()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_lines_carry_their_objects_labels(ax):
    thinkplot.Pdfs([Pmf({2: 3, 1: 1}, "table"), Pmf([1])], color="red")
    thinkplot.Pdf(NormalPdf(label="bell"), low=0, high=1, n=5)
    thinkplot.plot(pd.Series([4, 5], index=[7, 8]), style="--")
    thinkplot.decorate(xlabel="x")
    assert_allclose(ax.lines[0].get_xydata(), [[1, 0.25], [2, 0.75]])
    assert_allclose(ax.lines[3].get_xydata(), [[7, 4], [8, 5]])
    assert (ax.lines[0].get_color(), len(ax.lines[2].get_xdata())) == ("red", 5)
    assert (legend(ax), ax.get_xlabel()) == (["table", "bell"], "x")


def test_there_is_no_legend_without_a_label(ax):
    thinkplot.Hist(Pmf([1, 2]))
    thinkplot.Scatter([1], [2])
    thinkplot.Text(1, 2, "here")
    thinkplot.decorate()
    assert ax.get_legend() is None


@pytest.mark.parametrize(("align", "left"), [("center", 0.1), ("left", 1), ("right", -0.8)])
def test_bars_are_nine_tenths_of_the_least_gap(ax, align, left):
    thinkplot.Hist(Hist([1, 3, 3, 9]), align=align)
    assert_allclose(ax.patches[0].get_bbox().bounds, [left, 0, 1.8, 1])


def test_bars_of_strings_line_up(ax):
    thinkplot.Hist(Hist("abb"))
    thinkplot.Hist(Hist("b"))
    assert ax.patches[1].get_x() == ax.patches[2].get_x()


def test_an_outline_drops_to_zero_only_at_gaps(ax):
    thinkplot.Pmfs([Pmf([1, 2, 2, 5])], align="left")
    expected = [[1, 1, 2, 2, 3, 3, 5, 5, 6, 6], np.array([0, 1, 1, 2, 2, 0, 0, 1, 1, 0]) / 4]
    assert_allclose(ax.lines[0].get_data(), expected)


def test_a_staircase_says_which_scales_suit_it(ax):
    cdf = Cdf([1, 2])
    assert thinkplot.Cdf(cdf, complement=True) == {"xscale": "linear", "yscale": "linear"}
    assert_allclose(ax.lines[0].get_ydata(), [1, 0.5, 0.5, 0])
    thinkplot.Config(**thinkplot.Cdf(cdf, transform="weibull"), xlim=[1, 3], title="t", unknown=1)
    assert (ax.get_yscale(), ax.get_xlim(), ax.get_title()) == ("log", (1, 3), "t")


def test_a_map_has_zero_in_absent_cells(ax):
    joint = MakeJoint(Pmf([1, 2, 3, 3]), Pmf([5, 6]))
    joint.Remove((1, 6))
    thinkplot.Contour(joint, pcolor=True, imshow=True)
    for picture in (ax.collections[0], ax.images[0]):
        assert_allclose(picture.get_array() * 8, [[1, 1, 2], [0, 1, 2]])


def test_panels_are_remembered():
    first = thinkplot.preplot(12, rows=2, cols=3)
    thinkplot.Cdfs([Cdf([i]) for i in range(12)])
    assert len({tuple(line.get_color()) for line in first.lines}) == 12
    assert thinkplot.subplot(5).get_subplotspec().get_geometry() == (2, 3, 4, 4)


@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_saving_and_showing_clear_the_figure(tmp_path, capsys):
    for finish in (lambda: thinkplot.Save(tmp_path / "plot"), thinkplot.Show):
        thinkplot.Plot([1, 2], [3, 4])
        finish()
        assert not plt.gcf().axes
    assert sorted(path.name for path in tmp_path.iterdir()) == ["plot.pdf", "plot.png"]
    assert "plot.png" in capsys.readouterr().out
