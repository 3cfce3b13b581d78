"""Arithmetic where floats run out: poles at the ends, endless counts and overflow."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import zeta

import plainbayes as pb

LEVELS = np.array([0.05, 0.5, 0.95])


def chance_of_at_most(a, b, limit):
    """P(a ≤ limit(b)) for two Betas, over each half of b in the log of the distance to its end."""

    def half(s, is_high):
        x = 1 - mp.exp(s) if is_high else mp.exp(s)
        own, other = b[::-1] if is_high else b
        density = mp.exp(own * s) * (1 - mp.exp(s)) ** (other - 1) / mp.beta(*b)
        return density * mp.betainc(*a, 0, min(max(limit(x), 0), 1), regularized=True)

    def edge(value):
        return mp.findroot(lambda x: limit(x) - value, 0.5)

    with mp.workdps(25):
        total = 0
        for is_high in (False, True):
            kinks = [1 - edge(v) if is_high else edge(v) for v in (0, 1)]
            cuts = [mp.log(x) for x in kinks if 1e-20 < x < 0.5]
            points = sorted([-mp.inf, -30, -8, -4, mp.log(0.5), *cuts])
            total += mp.quad(lambda s, is_high=is_high: half(s, is_high), points)
        return float(total)


@pytest.mark.parametrize(("a", "b"), [((20, 0.5), (15, 0.1)), ((0.05, 30), (0.3, 0.4))])
def test_betas_with_poles_are_subtracted_and_divided(a, b):
    difference, ratio = pb.Beta(*a) - pb.Beta(*b), pb.Beta(*a) / pb.Beta(*b)
    z = difference.quantile(0.3)
    assert chance_of_at_most(a, b, lambda x: x + z) == pytest.approx(0.3, rel=1e-8)
    z = ratio.quantile(0.7)
    assert chance_of_at_most(a, b, lambda x: x * z) == pytest.approx(0.7, rel=1e-8)


def test_mass_nearer_to_one_than_floats_can_tell_mirrors_mass_near_zero():
    low, high = pb.Beta(0.001, 100), pb.Beta(100, 0.001)
    assert_allclose((high - high).quantile(LEVELS), (low - low).quantile(LEVELS), rtol=1e-8)
    assert (high - high).sf(0) == pytest.approx(0.5)
    assert (low / low).quantile(LEVELS).tolist() == [0, 1, np.inf]
    # The log of each is all but exponential.
    assert (low / low).cdf(1e-100) == pytest.approx(0.5 * 1e-100**0.001, rel=1e-5)
    total = pb.Beta(30, 0.4).sum_of(2).quantile(LEVELS)
    assert_allclose(2 - total, pb.Beta(0.4, 30).sum_of(2).quantile(1 - LEVELS), rtol=1e-8)


def test_a_ratio_of_gammas_with_poles_is_a_beta_prime():
    ratio = pb.Gamma(0.02, rate=2) / pb.Gamma(0.5, rate=6)
    assert_allclose(ratio.quantile(LEVELS), stats.betaprime(0.02, 0.5, scale=3).ppf(LEVELS))


@pytest.mark.parametrize(
    ("d", "mean", "sd"),
    [
        (pb.StudentT(3000, 0, 0.1), np.inf, np.inf),
        (pb.LogNormal(0, 0.1), np.inf, np.inf),
        (pb.Normal(0, 100), np.inf, np.inf),
        (pb.Normal(0, 30), np.exp(450), np.inf),
        (pb.Exponential(rate=1.01), 101, np.inf),
        (pb.Exponential(rate=3), 1.5, 0.75**0.5),
        (pb.Geometric(0.5), np.inf, np.inf),
    ],
    ids=repr,
)
def test_the_moments_of_an_exponential_follow_the_tail_past_overflow(d, mean, sd):
    grown = d.map(lambda x: np.exp(x))
    assert (grown.mean(), grown.std()) == pytest.approx((mean, sd), rel=1e-8)


def test_a_function_of_an_endless_count_is_exact_in_its_tail():
    root, total = pb.PowerLaw(2, lower=30).map(np.sqrt), zeta(2, 30)
    assert_allclose(root.sf([50, 1e5]), zeta(2, [2501, 1e10 + 1]) / total, rtol=1e-10)
    assert_allclose(root.pmf([50, 50.001]), [2500.0**-2 / total, 0], rtol=1e-12)
    assert root.quantile(0.95) == np.sqrt(pb.PowerLaw(2, lower=30).quantile(0.95))
    assert (root.mean(), root.std()) == pytest.approx((zeta(1.5, 30) / total, np.inf))
    assert (1 / pb.PowerLaw(2)).mean() == pytest.approx(zeta(3) / zeta(2))
    assert pb.PowerLaw(4).map(np.square).std() == np.inf


def test_a_function_of_an_endless_count_may_turn_or_settle():
    count = pb.PowerLaw(2)
    distance = count.map(lambda k: abs(k - 30))
    assert distance.pmf(5) == pytest.approx(count.pmf([25, 35]).sum())
    assert distance.cdf(5) == pytest.approx(count.cdf(35) - count.cdf(24))
    assert (distance.quantile(0.1), distance.mode()) == (25, 29)
    assert count.map(lambda k: "many" if k > 10 else "few")["many"] == pytest.approx(count.sf(10))
    with pytest.raises(pb.LimitError, match="Truncate"):
        count.map(lambda k: k % 2)


def test_a_ratio_of_centred_normals_is_a_cauchy():
    ratio = pb.Normal(0, 2) / pb.Normal(0, 1)
    assert_allclose(ratio.quantile([0.01, 0.7]), stats.cauchy(0, 2).ppf([0.01, 0.7]), rtol=1e-9)


def test_a_product_has_a_density_where_its_logs_are_mostly_rounding():
    product = pb.Exponential(rate=3) * pb.Normal(1e6, 1e-3)
    assert product.pdf(-1) == 0
    assert product.hdi(0.9)[1] == pytest.approx(1e6 * np.log(10) / 3, rel=1e-6)


def test_a_ratio_is_found_when_one_side_is_all_but_certain():
    assert (pb.Normal(1, 1) / pb.Normal(1e6, 1)).cdf(2e-6) == pytest.approx(stats.norm.cdf(1))
    assert (pb.Normal(1e6, 1) / pb.Normal()).sf(1e6) == pytest.approx(stats.norm.cdf(1) - 0.5)


def test_a_count_plus_a_bounded_draw_is_integrated_across_its_kinks():
    total = pb.DiscreteUniform(-3, 9) + pb.Beta(2, 5)
    assert total.expect(np.square) == pytest.approx(total.var() + total.mean() ** 2, rel=1e-8)


def test_draws_from_a_cut_sum_follow_its_cdf():
    cut = (pb.Gamma(2, rate=1) + pb.Normal()).truncate(1, 3)
    assert stats.kstest(cut.sample(500, rng=0), cut.cdf).pvalue > 0.01


def test_a_weight_that_overflows_is_followed_or_refused():
    assert pb.Normal().reweight(lambda x: np.exp(50 * x)).mean() == pytest.approx(50)
    assert pb.Poisson(3).reweight(lambda k: 1000.0**k).mean() == pytest.approx(3000)
    with pytest.raises(pb.ImproperError):
        pb.StudentT(300).reweight(np.exp)
    smooth = pb.Kde([0.0, 1.0], bandwidth=1)
    assert smooth.reweight(lambda x: np.exp(50 * x)).mean() == pytest.approx(51)
    with pytest.raises(pb.PlainBayesError, match="overflows"):
        pb.Normal().reweight(lambda x: np.exp(0.49 * x * x))


def test_a_quantile_keeps_its_side_of_a_pole_at_zero():
    difference = pb.Beta(0.001, 100) - pb.Beta(0.001, 100)
    z = difference.quantile(0.3)
    assert -1e-200 < z < 0
    assert difference.cdf(z) == pytest.approx(0.3, rel=1e-9)
