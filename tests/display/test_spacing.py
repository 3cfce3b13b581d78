from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure

import plainbayes as pb
from plainbayes.display import plots

DAYS = np.datetime64("2024-01-01") + np.arange(60)
PICTURES = {
    "rates near 0.04": pb.Beta([12_000, 12_040], 288_000).plot,
    "long numbers": pb.Normal(-123_456, 3000).plot,
    "many digits": pb.Normal(0.04, 2e-5).plot,
    "counts": pb.Poisson(12).plot,
    "words": pb.Pmf({f"word {i}": 1 for i in range(25)}).plot,
    "rows": pb.Normal(np.arange(20), 1).plot,
    "rising": lambda ax: pb.Beta(3, 1).plot(ax, prior=pb.Beta(1, 1), likelihood=True),
    "long names": lambda ax: pb.Normal([0, 1, 2], 1).plot(ax, label=[x * 20 for x in "abc"]),
    "dates": lambda ax: plots.band(DAYS, np.ones(60), {"band": (np.zeros(60), np.full(60, 2))}, ax),
}


@pytest.mark.parametrize("layout", [None, "constrained"])
@pytest.mark.parametrize("name", PICTURES)
def test_no_text_is_over_data_or_other_text(name, layout):
    ax = PICTURES[name](Figure((4.8, 3.3), layout=layout).add_subplot())
    ax.figure.draw_without_rendering()
    for axis in (ax.xaxis, ax.yaxis):
        lower, upper = sorted(axis.get_view_interval())
        shown = [tick for tick in axis.get_major_ticks() if lower <= tick.get_loc() <= upper]
        boxes = [tick.label1.get_window_extent() for tick in shown]
        assert len(boxes) >= 2
        assert not any(first.overlaps(second) for first, second in pairwise(boxes))
    if legend := ax.get_legend():
        highest = ax.transData.transform(ax.dataLim.corners())[:, 1].max()
        assert legend.get_window_extent().y0 > highest
