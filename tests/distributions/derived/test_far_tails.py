"""What is interpolated or tabulated is right far out in its tails, or says that it cannot be."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import log_ndtr, ndtr, zeta

import plainbayes as pb

LEVELS = 10.0 ** -np.array([3, 12, 20, 30, 100, 280])


def gamma(shape, rate=1):
    """A Gamma for which no closed form is found."""
    return pb.Gamma(shape, rate=rate).truncate(1e-300)


@pytest.mark.parametrize(("shape", "terms"), [(2, 3), (1.3, 10), (2, 40)])
def test_a_nested_sum_keeps_its_digits_in_both_tails(shape, terms):
    total, truth = gamma(shape).sum_of(terms), stats.gamma(shape * terms)
    low, high = truth.ppf(LEVELS), truth.isf(LEVELS)
    assert_allclose([total.cdf(low), total.sf(high)], [LEVELS, LEVELS], rtol=1e-8)
    assert_allclose(total.logpdf([low, high]), truth.logpdf([low, high]), atol=1e-8)
    with pytest.raises(pb.AccuracyError, match="known only down to"):
        total.logsf(5000)


def test_a_long_chain_of_sums_says_where_it_ends():
    total = term = pb.Normal().truncate(-1e4)
    for _ in range(48):
        total = total + term
        total.cdf(0)
    assert total.sf(56) == pytest.approx(ndtr(-8), rel=1e-8, abs=0)
    with pytest.raises(pb.AccuracyError, match="known only down to"):
        total.logsf(140)


@pytest.mark.parametrize("n", [3, 6])
def test_a_sum_keeps_its_digits_at_an_edge_away_from_zero(n):
    gaps = 10.0 ** -np.arange(1, 8)
    found = pb.Uniform(1, 3).sum_of(n).sf(3 * n - gaps)
    # The rounding of the last point alone moves its probability by 1e-7.
    assert_allclose(found, (gaps / 2) ** n / math.factorial(n), rtol=1e-5)


def test_a_sum_of_clipped_draws_is_interpolated_in_spite_of_a_noisy_edge():
    clipped = pb.Normal(1, 2).map(lambda x: np.maximum(x, 1))
    total = clipped.sum_of(3)
    assert repr(total.parts[1]).startswith("Density")
    assert total.var() == pytest.approx(3 * clipped.var(), rel=1e-8)


def test_a_sum_with_exponential_tails_is_interpolated_deeply_enough():
    x = np.array([30, 45, 80])
    assert_allclose(pb.Laplace().sum_of(3).pdf(x), (x * x + 3 * x + 3) / 16 * np.exp(-x), rtol=1e-9)


def test_a_sum_with_a_mixture_is_exact_in_its_tails():
    total = pb.Mixture([pb.Normal(), pb.Normal()]) + pb.Normal().truncate(-1e4)
    x = np.array([20, 100, 1000])
    assert_allclose(total.logsf(x), log_ndtr(-x / 2**0.5), rtol=1e-10)


def test_a_nested_sum_of_counts_goes_past_its_first_tables():
    total = pb.Geometric(0.2) + pb.NegativeBinomial(2, 0.2) + pb.Geometric(0.2)
    assert total.logsf(902) == pytest.approx(stats.nbinom(4, 0.2).logsf(900), rel=1e-10)


@pytest.mark.parametrize(
    ("d", "truth"),
    [
        (pb.Normal(), stats.norm()),
        (pb.Gamma(3, rate=1), stats.gamma(3)),
        (pb.Exponential(rate=1), stats.expon()),
        (pb.LogNormal(), stats.lognorm(1)),
        (pb.Pareto(3), stats.pareto(3)),
    ],
    ids=lambda d: type(d).__name__,
)
def test_a_reweighted_distribution_keeps_its_tails(d, truth):
    same, lower = d.reweight(np.ones_like), truth.ppf(LEVELS)
    assert_allclose(same.sf(truth.isf(LEVELS)), LEVELS, rtol=1e-8)
    if truth.support()[0] <= 0:
        assert_allclose(same.cdf(lower), LEVELS, rtol=1e-8)
        assert_allclose(same.quantile(LEVELS), lower, rtol=1e-8)


def test_a_second_weight_may_pull_far_into_the_tail():
    d = pb.Normal()
    for centre in (0, 45):
        d = d.reweight(lambda x, centre=centre: np.exp(-((x - centre) ** 2) / 2))
    assert (d.mean(), d.var()) == pytest.approx((15, 1 / 3), rel=1e-8)


@pytest.mark.parametrize("n", [1, 3])
def test_a_weight_may_pull_a_count_to_where_its_probabilities_underflow(n):
    count, k = pb.Poisson(900).max_of(n), np.arange(70)
    logs = count.logpmf(k) - (k - 2) ** 2 / 8
    pulled = count.reweight(lambda k: np.exp(-((k - 2) ** 2) / 8))
    truth = np.average(k, weights=np.exp(logs - logs.max()))
    assert pulled.expect(lambda k: k) == pytest.approx(truth, rel=1e-9)
    assert pulled.error < 1e-9


GROWING = {
    "light": (lambda: pb.Normal().reweight(np.ones_like), lambda x: np.exp(20 * x), np.exp(200)),
    "barely light": (lambda: pb.Gamma(2, rate=1.1).reweight(np.sqrt), np.exp, 11**2.5),
    "barely heavy": (lambda: pb.Gamma(2, rate=0.9).reweight(np.sqrt), np.exp, np.inf),
    "heavy far out": (lambda: pb.LogNormal(0, 0.1).reweight(np.sqrt), np.exp, np.inf),
    "long sum": (lambda: gamma(2, 3).sum_of(40), np.exp, 1.5**80),
    "heavy sum": (lambda: pb.LogNormal(0, 0.1).sum_of(2), np.exp, np.inf),
    "heavy cut": (lambda: pb.LogNormal(0, 0.01).truncate(1), np.exp, np.inf),
    "heavy part": (lambda: pb.Mixture([pb.LogNormal(0, 0.1), pb.Normal()]), np.exp, np.inf),
    "kernels": (lambda: pb.Kde([0.0], bandwidth=30), np.exp, np.exp(450)),
    "slow growth": (lambda: pb.LogNormal(0, 0.1), lambda x: np.exp(np.sqrt(x)), np.inf),
    "fast growth": (pb.Normal, lambda x: np.exp(0.6 * x * x), np.inf),
    "spiky": (
        lambda: pb.Beta(0.5, 0.7) * pb.Poisson(4),
        lambda x: np.exp(x / 10),
        stats.beta(0.5, 0.7).expect(lambda p: np.exp(4 * np.expm1(p / 10))),
    ),
    "table": (lambda: pb.Poisson(3) / 2, lambda x: np.exp(6.3 * x), np.exp(3 * np.expm1(3.15))),
}


@pytest.mark.parametrize(("make", "fn", "truth"), GROWING.values(), ids=GROWING)
def test_whether_a_mean_is_finite_follows_the_true_tail(make, fn, truth):
    assert make().expect(fn) == pytest.approx(truth, rel=1e-7)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: pb.Normal().expect(lambda x: np.exp(0.49 * x * x)),
        lambda: pb.LogNormal(0, 25).truncate(1).mean(),
        lambda: pb.LogNormal(0, 25).reweight(np.ones_like).mean(),
        lambda: pb.LogNormal(0, 30).truncate(1).mean(),
    ],
)
def test_a_finite_mean_that_floats_cannot_follow_is_not_called_infinite(ask):
    with pytest.raises(pb.AccuracyError, match="overflows"):
        ask()


def test_a_scaled_power_law_keeps_its_tail():
    half = pb.PowerLaw(4) / 2
    assert half.var() == pytest.approx((zeta(2) / zeta(4) - (zeta(3) / zeta(4)) ** 2) / 4, 1e-12)
    assert half.expect(lambda x: x**3) == np.inf
    assert half.sf(1e7) == pytest.approx(zeta(4, 2e7 + 1) / zeta(4), rel=1e-10, abs=0)


def test_a_table_answers_for_the_tail_that_it_left_out():
    count = pb.PowerLaw(4)
    thinned, square = count * pb.Bernoulli(0.5), zeta(2) / zeta(4) / 2
    sd = (square - count.mean() ** 2 / 4) ** 0.5
    assert 0 < abs(thinned.std() / sd - 1) < thinned.error < 1e-4
    found = thinned.expect(np.square)
    assert abs(found - square) < found.error < 1e-2
    assert thinned.cdf([-1, 1e9]).tolist() == [0, 1]
    for ask in (lambda: thinned.expect(lambda x: x**3), lambda: thinned.sf(1e9)):
        with pytest.raises(pb.AccuracyError, match="runcate"):
            ask()


def test_a_table_that_ends_at_underflow_refuses_only_logs():
    half = pb.Poisson(3) / 2
    assert (half.sf(500), half.logpmf(-1), half.logpmf(0.3)) == (0, -np.inf, -np.inf)
    with pytest.raises(pb.AccuracyError, match="logsf"):
        half.logsf(500)


@pytest.mark.parametrize(
    ("ask", "truth"),
    [
        (lambda d: d.map(lambda x: x > 9).mean(), ndtr(-9)),
        (lambda d: d.map(lambda x: np.where(x > 9, -x, x)).cdf(-9), 2 * ndtr(-9)),
        (lambda d: d.map(lambda x: (x - 10) ** 2).cdf(1), ndtr(-9) - ndtr(-11)),
        (lambda d: d.map(lambda x: np.minimum(x, 6)).prob_eq(6), ndtr(-6)),
        (lambda d: d.map(lambda x: np.maximum(x, -9)).prob_eq(-9), ndtr(-9)),
        (lambda d: d.map(lambda x: np.maximum(x, -6)).prob_lt(-6), 0),
    ],
)
def test_a_map_finds_steps_turns_and_flats_in_the_tails(ask, truth):
    assert ask(pb.Normal()) == pytest.approx(truth, rel=1e-10, abs=0)


def test_endless_steps_are_not_given_a_chance_of_zero():
    with pytest.raises(pb.AccuracyError, match="known only down to"):
        pb.Normal().map(np.floor).sf(10)
