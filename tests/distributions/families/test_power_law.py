import math

import mpmath as mp
import numpy as np
import pytest

import plainbayes as pb
from plainbayes.errors import ImproperError
from plainbayes.expressions import Variable


@pytest.mark.parametrize("exponent", [-300, -40, -1, 0, 0.5, 1, 1 + 1e-9, 2, 3, 30, 120, 2000])
@pytest.mark.parametrize(("lower", "upper"), [(1, 10), (1, 97), (60, 500), (4000, 9000)])
def test_it_matches_a_direct_sum(exponent, lower, upper):
    k = np.arange(lower, upper + 1.0)
    weights = (k / (upper if exponent < 0 else lower)) ** -exponent
    probs = weights / math.fsum(weights)
    d = pb.PowerLaw(exponent, lower, upper)
    np.testing.assert_allclose(d.pmf(k), probs, rtol=1e-11, atol=1e-280)
    np.testing.assert_allclose(d.cdf(k), np.cumsum(probs), rtol=1e-11, atol=1e-280)
    assert d.mean() == pytest.approx(k @ probs, rel=1e-12)
    assert d.var() == pytest.approx((k - k @ probs) ** 2 @ probs, rel=1e-9, abs=1e-20)
    assert d.quantile(0.777) == k[np.searchsorted(np.cumsum(probs), 0.777)]


@pytest.mark.parametrize("exponent", [0.5, 1, 1.001, 2, 4])
def test_a_huge_cap_costs_no_accuracy(exponent):
    def total(s, last):
        if s < 0:  # mpmath would take time in proportion to `last`
            return mp.mpf(last + 0.5) ** (1 - s) / (1 - s) + mp.zeta(s, 90)
        return (
            mp.psi(0, last + 1) - mp.psi(0, 90) if s == 1 else mp.zeta(s, 90) - mp.zeta(s, last + 1)
        )

    d = pb.PowerLaw(exponent, 90, 1e15)
    with mp.workdps(40):
        whole = total(exponent, 10**15)
        assert d.mean() == pytest.approx(float(total(exponent - 1, 10**15) / whole), rel=1e-12)
        x = d.quantile(0.6)
        assert total(exponent, x - 1) < 0.6 * whole <= total(exponent, x) * (1 + 2e-14)


def test_it_gives_the_locomotive_posteriors():
    assert pb.PowerLaw(1, 60, 1000).mean() == pytest.approx(333.420, abs=1e-3)
    assert pb.PowerLaw(2, 60).interval() == (63, 1190)
    assert pb.PowerLaw(3, 90).interval() == (92, 400)
    assert pb.PowerLaw(3, 90).var() == np.inf
    assert pb.PowerLaw(2, 60).hdi(0.9)[0] == 60


def test_an_improper_one_has_weights_but_no_summaries():
    d = pb.PowerLaw(1)
    assert not d.is_proper
    assert d.pmf([1, 4]) == pytest.approx([1, 0.25])
    for question in (d.mean, d.interval, d.sample, d.mode):
        with pytest.raises(ImproperError, match="improper"):
            question()
    assert d.truncate(upper=10) == pb.PowerLaw(1, 1, 10)
    assert d.truncate(upper=10).is_proper


def test_an_unknown_exponent_that_is_too_low_is_invalid():
    s = Variable("s")
    batch = pb.PowerLaw(s).map_parameters(lambda v, _: np.array([0.5, 1.0]) if v is s else v)
    assert not batch.valid().any()
