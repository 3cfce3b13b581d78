"""Group effects whose spread may be near 0, against sums over a fine grid."""

import numpy as np
import pytest
from scipy import stats

import plainbayes as pb

COUNTS = np.array([2, 4, 3, 7, 1])


@pytest.fixture(scope="module")
def true_cdf():
    """Of the effects, as a table: for each spread, every member's is on a grid of its own."""
    a, x = np.linspace(-5, 6, 56)[:, None, None], np.linspace(-4, 4, 1601)
    z, spreads = np.linspace(-7, 7, 2241), (np.arange(100) + 0.5) / 100 * 6**0.5
    cdf, total = 0.0, 0.0
    for root in spreads:
        s = root**2
        joint = stats.poisson.pmf(COUNTS[:, None], np.exp(a + s * z)) * stats.norm.pdf(z)
        totals = joint.sum(axis=2)
        weights = root * stats.norm.pdf(s) * stats.norm.pdf(a[:, 0, 0], 0, 2) * totals.prod(axis=1)
        shares = np.einsum("a,amz->mz", weights, joint / np.fmax(totals, 1e-300)[..., None])
        cdf += np.array([np.interp(x, s * z, own.cumsum() - own / 2) for own in shares])
        total += weights.sum()
    return x, cdf.T / total


@pytest.mark.parametrize("is_centred", [True, False])
def test_effects_with_a_cusp_are_within_their_stated_error(is_centred, true_cdf):
    m = pb.Model()
    m.a, m.s = pb.Normal(0, 2), pb.HalfNormal(1)
    m.z = pb.Normal(0, m.s if is_centred else 1).each(5)
    m.u = m.z if is_centred else m.s * m.z
    m.y = pb.Poisson(np.exp(m.a + m.u))
    found = m.given(y=COUNTS)["u"]
    x, cdf = true_cdf
    assert found.quantile_error < 1e-2
    assert np.abs(found.cdf(x[:, None]) - cdf).max() < found.quantile_error
    levels = np.array([0.001, 0.025, 0.25, 0.5, 0.75, 0.975, 0.999])
    quantiles = np.array([np.interp(levels, own, x) for own in cdf.T]).T
    misses = np.abs(found.quantile(levels[:, None]) - quantiles) / found.std()
    assert misses.max() < found.quantile_error


def test_a_row_with_no_slope_on_its_effect_has_the_posterior_of_the_rest():
    m = pb.Model()
    m.a, m.s = pb.Normal(0, 2), pb.HalfNormal(1)
    m.u = pb.Normal(0, m.s).each(4)
    m.y = pb.Poisson(np.exp(m.a + m.u))
    post = m.given(y=[12, 24, 3, 37])
    assert post[m.a + np.arange(4) * m.u].median()[0] == pytest.approx(post["a"].median(), 1e-5)
