"""Which group becomes a plate, and in what order."""

import numpy as np
import pytest
from scipy import integrate, stats

import plainbayes as pb


@pytest.mark.parametrize(("rows", "groups_in_use"), [(20, 2), (60, 30)])
def test_hidden_labels_nest_inside_a_group_of_any_size(rows, groups_in_use):
    y, group = np.random.default_rng(0).uniform(0.05, 0.25, rows), np.arange(rows) % groups_in_use
    m = pb.Model()
    m.scale, m.label = pb.LogNormal(0, 1).each(30), pb.Bernoulli(0.5).each(rows)
    m.y = pb.choose(m.label, {1: pb.InverseGamma(30, m.scale[group]), 0: pb.Uniform(0, 0.3)})

    scales = np.linspace(0, 15, 3001)[1:]
    peaks = stats.invgamma.pdf(y[:, None], 30, scale=scales)
    truth = 0.0
    for member in range(groups_in_use):
        # Far from the data only the flat component is left, and the prior's total is 1.
        own, flat = peaks[group == member], (0.5 / 0.3) ** np.sum(group == member)
        excess = (0.5 * own + 0.5 / 0.3).prod(axis=0) - flat
        truth += np.log(flat + integrate.trapezoid(excess * stats.lognorm.pdf(scales, 1), scales))
    assert m.given(y=y).log_evidence == pytest.approx(truth, abs=1e-5)


def test_a_plate_over_a_large_table_is_refused_before_it_fills_the_memory():
    m = pb.Model()
    m.shape, m.flag = pb.LogNormal(0, 1).each(50), pb.Bernoulli(0.5).each(17)
    m.y = pb.Weibull(m.shape, 1 + np.random.default_rng(0).random((50, 17)) @ m.flag)
    with pytest.raises(pb.LimitError, match="131,072 settings"):
        m.given(y=np.linspace(1, 5, 50))
