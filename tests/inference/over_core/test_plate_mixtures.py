import numpy as np
import pytest
from scipy import special, stats

import plainbayes as pb
from plainbayes.inference.answers import average_density

COUNTS = np.array([0, 3, 1, 7, 2, 4, 12, 1])
MU, Z = np.linspace(-3, 4, 281)[:, None], np.linspace(-7, 7, 281)


@pytest.fixture(scope="module")
def post():
    m = pb.Model()
    m.mu = pb.Normal(0, 2)
    m.u = pb.Normal(m.mu, 0.8).each(8)
    m.y = pb.Poisson(np.exp(m.u))
    m.again = pb.Poisson(2 * np.exp(m.u))
    m.new_u = pb.Normal(m.mu, 0.8)
    m.new_y = pb.Poisson(np.exp(m.new_u))
    return m.given(y=COUNTS)


def grids():
    """The weights of mu, each group's weights of z given mu, and the rate."""
    rate, prior = np.exp(MU + 0.8 * Z), special.softmax(-(Z**2) / 2)
    joint = stats.poisson.pmf(COUNTS[:, None, None], rate) * prior
    totals = joint.sum(axis=-1, keepdims=True)
    weights = stats.norm.pdf(MU, 0, 2) * totals.prod(axis=0)
    return weights / weights.sum(), joint / totals, prior, rate


def test_each_group_is_predicted_from_its_own_nodes(post, monkeypatch):
    weights, own, _, rate = grids()
    monkeypatch.setattr(average_density, "by_new_integrals", lambda *_: None)
    found = post["again"]
    for k in (0, 4, 20):
        right = (weights * own * stats.poisson.cdf(k, 2 * rate)).sum(axis=(1, 2))
        assert found.cdf(k) == pytest.approx(right, abs=found.quantile_error)
    assert found.quantile_error < 2e-3


def test_a_new_group_is_predicted_with_its_spread(post):
    weights, _, prior, rate = grids()
    found = post["new_y"]
    for k in (0, 4, 20):
        right = (weights * prior * stats.poisson.cdf(k, rate)).sum()
        assert found.cdf(k) == pytest.approx(right, abs=found.quantile_error + 1e-9)
    assert found.quantile_error < 2e-3
