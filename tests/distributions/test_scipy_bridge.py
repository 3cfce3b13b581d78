import numpy as np
import pytest
from scipy import special, stats

import plainbayes as pb


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (stats.gamma, "parameters given"),
        (stats.multivariate_normal([0, 0]), "univariate"),
        (stats.norm(0, -1), "not valid"),
        (stats.norm([0, 1]), "not a batch"),
        (stats.poisson(3, loc=0.5), "whole values"),
    ],
)
def test_what_cannot_be_wrapped_is_refused(source, message):
    with pytest.raises(pb.PlainBayesError, match=message):
        pb.from_scipy(source)


def test_missing_moments_follow_our_convention():
    assert np.isnan(pb.from_scipy(stats.t(1)).mean())
    assert pb.from_scipy(stats.t(2)).var() == pb.from_scipy(stats.levy()).mean() == np.inf


def test_a_table_of_values_becomes_a_pmf():
    table = pb.from_scipy(stats.rv_discrete(values=([0.5, 2.5], [0.25, 0.75])))
    assert (table.mean(), table.pmf(0.5)) == pytest.approx((2, 0.25))


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs a newer SciPy")
def test_the_newer_discrete_distributions_are_discrete():
    d = pb.from_scipy(stats.Binomial(n=10, p=0.3))
    assert (d.mode(), d.pmf(2.5), d.cdf(2.5)) == pytest.approx((3, 0, stats.binom.cdf(2, 10, 0.3)))


def test_zipf_becomes_a_power_law():
    assert pb.from_scipy(stats.zipf(2.5)) == pb.from_scipy(stats.zipf(a=2.5)) == pb.PowerLaw(2.5)


@pytest.mark.parametrize(
    ("source", "mean", "var"),
    [
        (stats.invweibull(0.7), np.inf, np.inf),
        (stats.invweibull(1.5), special.gamma(1 / 3), np.inf),
        (stats.fisk(0.9), np.inf, np.inf),
        (stats.levy_l(), -np.inf, np.inf),
        (stats.t(1), np.nan, np.nan),
        (stats.lognorm(5), np.exp(12.5), np.exp(25) * np.expm1(25)),
    ],
)
def test_the_tails_decide_which_moments_exist(source, mean, var):
    d = pb.from_scipy(source)
    assert (d.mean(), d.var()) == pytest.approx((mean, var), nan_ok=True)
