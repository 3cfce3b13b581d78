import io
import warnings

import matplotlib.pyplot as plt
import pytest

import plainbayes as pb
import thinkplot
from thinkbayes2 import Pmf

# Matplotlib's usual font lacks this letter, and the STIX fonts that come with it have it.
RARE = "\N{SCRIPT SMALL G}"


@pytest.mark.parametrize(
    "draw",
    [
        lambda: pb.Pmf(["a", RARE]).plot(),
        lambda: pb.Normal(0, 1).plot(label=RARE),
        lambda: thinkplot.Hist(Pmf(["a", RARE])),
        lambda: thinkplot.decorate(title=RARE),
        lambda: thinkplot.Text(0.5, 0.5, RARE),
    ],
)
def test_a_label_falls_back_on_a_font_that_has_its_letters(draw):
    figure, families = plt.figure(), list(plt.rcParams["font.family"])
    draw()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(io.BytesIO())
    assert (caught, plt.rcParams["font.family"]) == ([], families)
