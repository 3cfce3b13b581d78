import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import k0, ndtr, voigt_profile, zeta

import plainbayes as pb

LEVELS = np.array([0.001, 0.2, 0.5, 0.95])


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (pb.Normal(1, 3) - pb.Normal(2, 4), "Normal(−1, 5)"),
        (pb.Poisson(1) + (2 + pb.Poisson(3)), "2 + Poisson(4)"),
        (15 + pb.Poisson(90), "15 + Poisson(90)"),
        (pb.Exponential(rate=2) + pb.Gamma(3, rate=2), "Gamma(4, rate=2)"),
        (pb.Bernoulli(0.3).sum_of(10), "Binomial(10, 0.3)"),
        (1 - 2 * pb.Uniform(0, 1), "Uniform(−1, 1)"),
        (1 - pb.Beta(2, 3), "Beta(3, 2)"),
        (2 / pb.Gamma(3, rate=2), "InverseGamma(3, 4)"),
        (pb.LogNormal(0, 3) / pb.LogNormal(1, 4), "LogNormal(−1, 5)"),
        (pb.Exponential(rate=2).min_of(3), "Exponential(rate=6)"),
        (pb.Normal(1, 2).map(np.exp), "LogNormal(1, 2)"),
    ],
    ids=repr,
)
def test_closed_forms_are_kept(result, text):
    assert repr(result) == text


CONTINUOUS = {
    "shift": (lambda: 3 + pb.Gamma(2, rate=1), stats.gamma(2, 3)),
    "mirror": (lambda: -pb.Weibull(2, 1), stats.weibull_max(2)),
    "sum": (lambda: pb.Exponential(rate=1) + pb.Normal(), stats.exponnorm(1)),
    "difference": (lambda: pb.Exponential(rate=1) - pb.Exponential(rate=1), stats.laplace()),
    "sum of twelve": (lambda: pb.Uniform(0, 1).sum_of(12), stats.irwinhall(12)),
    "ratio": (lambda: pb.Gamma(2, rate=1) / pb.Gamma(5, rate=1), stats.betaprime(2, 5)),
    "product": (lambda: pb.Beta(2, 3) * pb.Gamma(5, rate=1), stats.gamma(2)),
    "reciprocal": (lambda: 1 / pb.Beta(3, 1), stats.pareto(3)),
    "maximum": (lambda: pb.Uniform(0, 1).max_of(5), stats.beta(5, 1)),
    "minimum": (lambda: pb.Uniform(0, 1).min_of(5), stats.beta(1, 5)),
    "square": (lambda: pb.Normal().map(np.square), stats.chi2(1)),
    "falling map": (lambda: pb.Normal().map(lambda x: np.exp(-x)), stats.lognorm(1)),
    "wave": (lambda: pb.Uniform(1, 1 + 2 * np.pi).map(np.sin), stats.arcsine(-1, 2)),
}


@pytest.mark.parametrize(("make", "truth"), CONTINUOUS.values(), ids=CONTINUOUS)
def test_continuous_results_match_known_families(make, truth):
    d, x = make(), truth.ppf(LEVELS)
    assert_allclose(d.cdf(x), LEVELS, rtol=1e-8)
    assert_allclose(d.sf(x), 1 - LEVELS, rtol=1e-8)
    assert_allclose(d.pdf(x), truth.pdf(x), rtol=1e-7)
    assert_allclose(d.quantile(LEVELS), x, rtol=1e-7, atol=1e-9)
    assert_allclose([d.mean(), d.var()], truth.stats(), rtol=1e-8, atol=1e-10)
    assert_allclose(d.support(), truth.support(), atol=1e-12)
    assert stats.kstest(d.sample(2000, rng=1), truth.cdf).pvalue > 1e-4


def pairs(ufunc, a, b):
    k = np.arange(120)
    return pb.Pmf(ufunc.outer(k, k).ravel(), np.outer(a.pmf(k), b.pmf(k)).ravel())


POISSON, FEW = pb.Poisson(3), pb.Binomial(6, 0.3)
DISCRETE = {
    "sum": (lambda: POISSON + FEW, lambda: pairs(np.add, POISSON, FEW)),
    "difference": (lambda: POISSON - POISSON, lambda: pairs(np.subtract, POISSON, POISSON)),
    "product": (lambda: POISSON * FEW, lambda: pairs(np.multiply, POISSON, FEW)),
    "maximum": (lambda: POISSON.max_of(2), lambda: pairs(np.maximum, POISSON, POISSON)),
    "minimum": (lambda: POISSON.min_of(2), lambda: pairs(np.minimum, POISSON, POISSON)),
    "mirror": (lambda: 1 - 2 * POISSON, lambda: 1 - 2 * POISSON.on_grid(range(120))),
    "tenths": (lambda: POISSON / 10, lambda: POISSON.on_grid(range(200)) / 10),
}


@pytest.mark.parametrize(("make", "brute_force"), DISCRETE.values(), ids=DISCRETE)
def test_discrete_results_match_brute_force(make, brute_force):
    d, truth, x = make(), brute_force(), np.arange(-24, 25) / 2
    for question in ("pmf", "cdf", "sf"):
        assert_allclose(getattr(d, question)(x), getattr(truth, question)(x), rtol=1e-10)
    assert_allclose(d.quantile(LEVELS), truth.quantile(LEVELS))
    assert_allclose([d.mean(), d.var()], [truth.mean(), truth.var()], atol=1e-10)
    assert d.pmf(d.mode()) == pytest.approx(truth.probs.max())


def test_small_probabilities_keep_their_relative_accuracy():
    late = pb.Exponential(rate=1) + pb.Normal()
    assert_allclose(late.cdf(-20), stats.exponnorm(1).cdf(-20), rtol=1e-9)
    assert_allclose((POISSON - pb.Poisson(5)).pmf(40), stats.skellam(3, 5).pmf(40), rtol=1e-9)
    assert_allclose(pb.Normal().map(np.square).sf(100), stats.chi2(1).sf(100), rtol=1e-9)
    assert_allclose(pb.Normal().max_of(3).sf(30), 3 * ndtr(-30), rtol=1e-9)
    x = np.array([0, 1e5, -1e20])
    assert_allclose((pb.Cauchy() + pb.Normal()).pdf(x), voigt_profile(x, 1, 1), rtol=1e-8)


def test_products_and_ratios_across_zero():
    x = np.array([-3, 1e-6, 1])
    assert_allclose((pb.Normal() * pb.Normal()).pdf(x), k0(abs(x)) / np.pi, rtol=1e-8)
    ratio = pb.Normal() / pb.Normal()
    assert_allclose(ratio.cdf(x), stats.cauchy.cdf(x), rtol=1e-8)
    assert np.isnan(ratio.mean())


def test_heavy_discrete_tails_are_summed_in_full():
    assert (pb.PowerLaw(2) - pb.PowerLaw(2)).pmf(0) == pytest.approx(zeta(4) / zeta(2) ** 2)
    assert (pb.PowerLaw(2) + POISSON).mean() == np.inf


def test_a_count_plus_noise():
    k, x = np.arange(60), np.array([[0.0], [2.5], [7]])
    truth = ndtr((x - k) / 0.1) @ POISSON.pmf(k)
    for count in (POISSON, POISSON.on_grid(k)):
        assert_allclose((count + pb.Normal(0, 0.1)).cdf(x[:, 0]), truth, rtol=1e-10)


def test_mass_on_a_single_value_gives_everything_but_a_density():
    revenue, excess = pb.Bernoulli(0.2) * pb.LogNormal(), pb.Normal().map(lambda x: x.clip(0))
    assert_allclose(revenue.quantile([0.5, 0.9]), [0, 1])
    assert revenue.expect(np.sqrt) == pytest.approx(0.2 * np.exp(1 / 8))
    assert (revenue.prob_eq(0), excess.prob_eq(0)) == pytest.approx((0.8, 0.5))
    for d in (revenue, excess):
        with pytest.raises(pb.PlainBayesError, match="no density"):
            d.pdf(1)


def test_a_step_function_gives_a_table():
    k = np.arange(-300, 300)
    floors = pb.Normal(0, 100).map(np.floor)
    assert_allclose(floors.pmf(k), ndtr((k + 1) / 100) - ndtr(k / 100), rtol=1e-9)
    assert_array_equal(pb.Normal().map(np.sign).values, [-1, 1])
    assert pb.Normal().map(lambda x: "hi" if x > 1 else "lo")["hi"] == pytest.approx(ndtr(-1))


def test_batches_answer_as_their_members_do():
    a, b = pb.Beta(np.array([10, 20]), 50), pb.Beta(12, np.array([40, 50]))
    for make in (lambda a, b: a - b, lambda a, b: a / b, lambda a, _: a.max_of(3)):
        assert_allclose(make(a, b).median(), [make(a[i], b[i]).median() for i in (0, 1)])


def test_a_sum_with_unknown_parameters_is_a_likelihood():
    m = pb.Model()
    m.s = pb.DiscreteUniform(0, 35)
    m.k = pb.Binomial(m.s, 0.95) + pb.Binomial(35 - m.s, 0.4)
    s, j = np.arange(36)[:, None], np.arange(26)
    likelihood = (stats.binom.pmf(j, s, 0.95) * stats.binom.pmf(25 - j, 35 - s, 0.4)).sum(axis=1)
    assert_allclose(m.given(k=25)["s"].pmf(s[:, 0]), likelihood / likelihood.sum(), atol=1e-12)
    assert repr(m.s + pb.Poisson(0.9 * m.s)) == "s + Poisson(0.9·s)"


@pytest.mark.parametrize("step", [2, 1000, 0.5])
def test_a_scaled_count_is_a_prior(step):
    m = pb.Model()
    m.n = step * pb.Poisson(500)
    m.y = pb.Normal(m.n, 1e7 * step)
    assert m.given(y=500 * step)["n"].std() == pytest.approx(step * 500**0.5, rel=1e-8)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: pb.Normal() + "a", "must be a number"),
        (lambda: pb.Normal() + np.nan, "finite"),
        (lambda: pb.Normal() / 0, "divided by 0"),
        (lambda: pb.Normal() / POISSON, "not a finite number"),
        (lambda: pb.Flat() + pb.Normal(), "improper"),
        (lambda: pb.Dirichlet([1, 2]) + 1, "vector"),
        (lambda: pb.Normal(np.zeros(2), 1) + np.zeros(3), "broadcast"),
        (lambda: pb.Normal().sum_of(1.5), "whole number"),
        (lambda: pb.Normal().map(np.log), "NaN"),
        (lambda: POISSON.map(np.log), "not finite at 0"),
        (lambda: POISSON.map(3), "function"),
        (lambda: pb.PowerLaw(2).map(np.cos), "Truncate"),
    ],
)
def test_what_cannot_be_done_says_why(ask, message):
    with pytest.raises(pb.PlainBayesError, match=message):
        ask()


def test_comparisons_count_ties_and_add_up_to_one():
    other = pb.Poisson(5)
    assert POISSON.prob_gt(other) == pytest.approx(stats.skellam(3, 5).sf(0))
    assert POISSON.prob_lt(3) == pytest.approx(POISSON.cdf(2))
    kinds = [POISSON, FEW, pb.Pmf([0.5, 2]), pb.Normal(2, 1), pb.Gamma(2, rate=1), pb.Cauchy()]
    for a in kinds:
        for b in [*kinds, 2]:
            assert a.prob_gt(b) + a.prob_eq(b) + a.prob_lt(b) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("shapes", [(0.001, 100.001), (100.001, 0.001), (0.001, 0.001)])
def test_a_beta_with_poles_against_itself_is_even(shapes):
    d = pb.Beta(*shapes)
    assert d.prob_gt(d) == pytest.approx(0.5, abs=1e-9)


def test_arms_with_no_conversions(reference):
    case = reference("hard_inputs")["ab_no_conversions"]
    a, b = pb.Beta(1, 181), pb.Beta(1, 261)
    found = b.prob_gt(a), (b - a).mean(), (b / a).median()
    assert_allclose(found, list(case["expected"].values()), rtol=case["rtol"])
    assert (b / a).mean() == np.inf


def test_counts_too_wide_to_list_are_not_off_by_half_a_step():
    count = pb.Poisson(1e9)
    assert (count - count).cdf([-1, 0]).sum() == pytest.approx(1, abs=1e-8)
    assert count.max_of(2).mean() - 1e9 == pytest.approx((1e9 / np.pi) ** 0.5, abs=0.01)


def test_a_sum_of_many_draws_keeps_its_tails():
    x = np.array([12.0, 20, 33])
    assert_allclose(pb.Uniform(0, 1).sum_of(64).cdf(x), stats.irwinhall(64).cdf(x), rtol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda t: pb.Poisson(t) * (t - 1),
        lambda t: t - pb.PowerLaw(t + 2),
        lambda t: (pb.Pmf([0.5, 2]) + t) * (t - 1),
        lambda t: pb.Mixture([pb.Poisson(t) / 2, pb.Poisson(1)]),
        lambda t: pb.StudentT(t) + pb.Beta(2, 3),
    ],
)
def test_a_batch_of_results_agrees_with_its_members(make):
    t = np.array([0.4, 1.5, 3.0])
    for ask in (lambda d: d.prob_lt(1), lambda d: d.quantile(0.9995), lambda d: d.cdf(1)):
        assert_allclose(ask(make(t)), [ask(make(one)) for one in t.tolist()], rtol=1e-7, atol=1e-12)


def test_less_than_leaves_out_a_value_that_is_not_whole():
    count = pb.PowerLaw(2.5)
    assert (count / 3).prob_lt(1) == pytest.approx(count.cdf(2))
