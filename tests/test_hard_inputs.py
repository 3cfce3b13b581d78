"""Inputs on which other libraries have gone wrong in silence, stated as models."""

import functools

import numpy as np
import pytest
from scipy import integrate, special, stats

import plainbayes as pb

GRID = np.linspace(0, 1, 101)


@pytest.fixture
def m():
    return pb.Model()


@pytest.fixture
def check(reference, request):
    """Compare answers, in order, with those of the record that the test is named for."""
    record = reference("hard_inputs")[request.node.originalname.removeprefix("test_")]

    def compare(*answers):
        found = dict(zip(record["expected"], answers, strict=True))
        assert found == pytest.approx(record["expected"], rel=record["rtol"], abs=0)

    return compare


def two_arms(m, prior, trials, successes):
    m.a = m.b = prior
    m.won_a, m.won_b = pb.Binomial(trials[0], m.a), pb.Binomial(trials[1], m.b)
    return m.given(won_a=successes[0], won_b=successes[1])


def test_coin_long_runs(m, check):
    m.x = pb.Pmf(GRID)
    m.head = pb.Bernoulli(m.x)
    tosses = [1] * 1500 + [0] * 1400
    post = functools.reduce(lambda post, toss: post.given(head=toss), tosses, m.given())
    check(post["x"].mean(), post["x"].std(), post.prob(m.x == 0.52), post.log_evidence)


def test_a_roll_that_no_die_can_make_is_refused(m):
    m.sides = pb.Pmf([4, 8, 12])
    m.roll = pb.DiscreteUniform(1, m.sides)
    with pytest.raises(pb.ImpossibleDataError, match="15"):
        m.given(roll=3).given(roll=15)


def test_tenths_quantiles(m, check):
    m.t = pb.Pmf(range(1, 11))
    m.u = pb.Pmf([0, 1, 2], [1, 1, 1e-20])
    m.noise = pb.Normal(0 * m.t * m.u, 1)
    post = m.given(noise=0.3)
    check(*post["t"].quantile([0.3, 0.8, 0.9, 1]), post["u"].quantile(1))


def test_hdi_no_successes(m, check):
    m.p = pb.Beta(1, 1)
    m.k = pb.Binomial(24, m.p)
    check(*m.given(k=0)["p"].hdi(0.95))


def test_hdi_two_humps(m, check):
    m.hump = pb.Pmf({"left": 0.65, "right": 0.35})
    m.x = pb.choose(m.hump, {"left": pb.Normal(-3, 0.7), "right": pb.Normal(4, 1.2)})
    region = m.given()["x"].hdr(0.9)
    check(len(region), *np.ravel(region))


def test_kde_waiting_times(m, check):
    m.wait = pb.Kde([0.02, 0.05, 0.11, 0.3, 0.42, 0.9, 1.7], bandwidth=0.25, lower=0)
    m.vague_reading = pb.Normal(m.wait, 1e6)
    post = m.given(vague_reading=1)
    wait = post["wait"]
    check(post.prob(m.wait < 0), wait.pdf(0), post.prob(m.wait <= 0.1), wait.mean())


def test_beta_binomial_huge_shapes(m, check):
    m.p = pb.Beta(1e12, 2e12)
    m.k = pb.Binomial(60, m.p)
    check(m.given().predict(m.k).pmf(21))
    check(m.given().prob(m.k == 21))
    check(np.exp(m.given(k=21).log_evidence))


def test_billions_as_int64(m, check):
    m.p = pb.Beta(1, 1)
    m.k = pb.Binomial(np.int64(7_300_000_000), m.p)
    p = m.given(k=np.int64(3_100_000_000))["p"]
    check(p.mean(), p.std())


def test_log_tail_probabilities(m, check):
    m.x, m.y, m.g = pb.Poisson(3), pb.Poisson(1200), pb.Gamma(3, rate=2)
    check(*(m.given(e).log_evidence for e in (m.x > 400, m.x <= 40, m.y <= 4, m.g > 500)))


def test_tenths_lookup_and_sum(m, check):
    m.x = m.y = pb.Pmf(np.linspace(0, 1, 11))
    m.s = m.x + m.y
    prior = m.given()
    check(*map(prior.prob, [m.x == 0.3, m.x <= 0.3, m.s == 0.3, m.s <= 0.3]), len(prior["s"]))


def test_precise_reading_wide_prior(m, check):
    m.x = pb.Cauchy(0, 50)
    m.reading = pb.Normal(m.x, 0.002)
    post = m.given(reading=731.4)
    check(post["x"].mean(), post["x"].std(), post.log_evidence)


def test_sixty_dice_tails(m, check):
    m.dice = pb.DiscreteUniform(1, 6).each(60)
    total = m.dice.sum()
    check(*map(m.given().prob, [total == 60, total == 210, total >= 340]))


def recaptured(prior):
    m = pb.Model()
    m.N = prior
    m.tagged = pb.Hypergeometric(m.N, 14, 11)
    return m.given(tagged=1)["N"]


def test_one_recapture_two_caps(check):
    low, high = (recaptured(pb.DiscreteUniform(24, cap)) for cap in (500, 5000))
    check(low.mean(), low.median(), high.mean(), high.median())


def test_one_recapture_without_a_cap_is_refused():
    with pytest.raises(pb.ImproperError, match="N"):
        recaptured(pb.PowerLaw(0, lower=24))


def test_ab_four_million_each(m, check):
    post = two_arms(m, pb.Beta(1, 1), [4_000_000, 4_000_000], [120_400, 121_150])
    check(post.prob(m.b > m.a), post[np.maximum(m.a - m.b, 0)].mean())


def test_ab_no_conversions(m, check):
    post = two_arms(m, pb.Beta(1, 1), [180, 260], [0, 0])
    check(post.prob(m.b > m.a), post[m.b - m.a].mean(), post[m.b / m.a].median())
    assert post[m.b / m.a].mean() == np.inf


def test_species_equal_counts(m, check):
    m.N = pb.DiscreteUniform(1, 40)
    m.counts = pb.SpeciesCounts(m.N)
    post = m.given(counts=[3, 3, 3, 3])
    is_new = post[pb.SpeciesCounts(m.N).new_species([3, 3, 3, 3], 1)]
    check(post["N"].mean(), post["N"].std(), post.prob(m.N == 4), is_new.mean())


def test_groups_agree_exactly(m, check):
    m.mu = pb.Flat()
    m.tau = pb.HalfNormal(1)
    m.theta = pb.Normal(m.mu, m.tau).each(5)
    m.estimate = pb.Normal(m.theta, [0.5, 0.8, 1, 1.2, 1.5])
    post = m.given(estimate=[2.4] * 5)
    check(post["mu"].mean(), post["tau"].mean(), post["mu"].std(), post["theta"][0].std())


def test_two_draws_or_one_doubled(m, check):
    m.x = m.y = pb.Pmf([1, 2, 5], [0.2, 0.5, 0.3])
    prior = m.given()
    chances = map(prior.prob, [m.x - m.y == 0, m.x > m.y, -2 * m.x <= -4])
    check(prior[m.x + m.y].var(), prior[m.x + m.x].var(), *chances)


def test_a_long_run_of_heads_is_undone_by_as_many_tails(m):
    m.x = pb.Pmf(GRID)
    m.head = pb.Bernoulli(m.x)
    assert m.given(head=[1] * 5000).given(head=[0] * 5000)["x"].mean() == pytest.approx(0.5)


def test_no_component_of_a_prediction_is_lost_to_underflow(m):
    m.p = pb.Pmf([0.1, 0.6])
    m.k = pb.Binomial(1000, m.p)
    assert m.given()["k"].mean() == pytest.approx(350)


def test_a_likelihood_below_the_smallest_float_is_kept(m):
    m.x = pb.Uniform(0, 1)
    post = m.given(pb.LogLikelihood(lambda x: 600 * np.log(x) + 500 * np.log1p(-x), m.x))
    assert post.prob(m.x > 0.5) == pytest.approx(stats.beta.sf(0.5, 601, 501), abs=1e-6)
    assert post.log_evidence == pytest.approx(special.betaln(601, 501), abs=1e-6)


def test_typed_decimals_match_in_spite_of_rounding(m):
    m.a = m.b = pb.Pmf([0.1, 0.2, 0.3])
    m.x = m.y = pb.Pmf(GRID)
    m.spaced, m.divided = pb.Pmf(np.linspace(0, 1, 11)), pb.Pmf(np.arange(11) / 10)
    prior = m.given()
    events = [m.a + m.b == 0.3, m.a + m.b <= 0.3, m.x == 0.35, m.spaced == m.divided]
    assert [prior.prob(e) for e in events] == pytest.approx([2 / 9, 1 / 3, 1 / 101, 1 / 11])
    assert len(prior[m.x + m.y]) == 201
    assert m.given(x=0.35).log_evidence == pytest.approx(-np.log(101))


def test_weights_need_not_add_up_to_one(m):
    m.x = m.y = pb.Pmf([1, 2, 3], [1, 2, 1])
    prior = m.given()
    assert (prior["x"].median(), *prior["x"].interval(0.9)) == (2, 1, 3)
    assert prior.prob(m.x > m.y) == pytest.approx(0.3125)


def test_the_summary_says_when_a_grid_is_too_coarse(m):
    assert "grid" in str(two_arms(m, pb.Pmf(GRID), [100_000, 100_000], [3100, 3300]))


def test_the_continuum_resolves_what_a_grid_cannot(m):
    post = two_arms(m, pb.Uniform(0, 1), [100_000, 100_000], [3100, 3300])
    assert post.prob(m.b > m.a) == pytest.approx(0.9945, abs=5e-5)
    assert post["a"].interval(0.9) == pytest.approx(stats.beta.interval(0.9, 3101, 96_901))


def test_the_summary_says_when_the_mass_is_at_the_edge_of_a_grid(m):
    m.x = pb.Pmf(10 * GRID)
    m.y = pb.Normal(m.x, 1)
    assert "edge" in str(m.given(y=12))


@pytest.mark.parametrize(("values", "mean"), [(np.uint8([100, 200]), 300), ([True, False], 1)])
def test_narrow_types_do_not_wrap_round(m, values, mean):
    m.a = m.b = pb.Pmf(values)
    assert m.given()[m.a + m.b].mean() == pytest.approx(mean)


def test_a_far_tail_of_a_thousand_dice_keeps_its_digits(m):
    m.dice = pb.DiscreteUniform(1, 6).each(1000)
    exact = functools.reduce(np.convolve, [np.full(6, 1 / 6)] * 1000)[3200:].sum()
    assert m.given().prob(m.dice.sum() >= 4200) == pytest.approx(exact, rel=1e-9, abs=0)


def test_a_small_spread_about_a_huge_mean_is_found(m):
    y = np.random.default_rng(0).normal(1.7e9, 1, 1000)
    m.mu, m.variance = pb.Flat(), pb.InverseGamma(1, 1)
    m.y = pb.Normal(m.mu, np.sqrt(m.variance))
    exact = stats.invgamma(1 + 999 / 2, scale=1 + 500 * np.var(y - 1.7e9))
    found = m.given(y=y)["variance"]
    assert (found.mean(), found.std()) == pytest.approx(
        (exact.mean(), exact.std()), abs=1e-6 * exact.std()
    )


def test_more_successes_than_trials_are_refused(m):
    m.p = pb.Beta(5, 5)
    m.k = pb.Binomial(10, m.p)
    with pytest.raises(pb.ImpossibleDataError, match="12"):
        m.given(k=12)


def test_a_small_chance_of_being_best_is_not_zero(m):
    post = two_arms(m, pb.Beta(0.5, 0.5), [10_000, 10_000], [1000, 1200])
    a, b = stats.beta(1000.5, 9000.5), stats.beta(1200.5, 8800.5)
    chance = integrate.quad(lambda x: a.pdf(x) * b.cdf(x), 0.07, 0.15, epsabs=0)[0]
    loss = integrate.quad(lambda x: a.sf(x) * b.cdf(x), 0.07, 0.15, epsabs=0)[0]
    assert post.prob(m.a > m.b) == pytest.approx(chance, rel=1e-6)
    assert post[np.maximum(m.a - m.b, 0)].mean() == pytest.approx(loss, rel=1e-3)


def test_identical_arms_are_even_under_a_spiked_prior(m):
    post = two_arms(m, pb.Beta(0.001, 0.001), [100, 100], [0, 0])
    assert post.prob(m.a > m.b) == pytest.approx(0.5, abs=1e-6)


def test_comparing_two_means_does_not_depend_on_the_origin():
    def chance_that_b_is_greater(y):
        m = pb.Model()
        m.mu, m.sigma = pb.Flat().each(2), pb.Flat(0).each(2)
        m.y = pb.Normal(m.mu, m.sigma)
        return m.given(y=y).prob(m.mu[1] > m.mu[0])

    y = np.random.default_rng(0).normal([0, 0.3], 1, (50, 2))
    a, b = (stats.t(48, column.mean(), column.std() / np.sqrt(48)) for column in y.T)
    exact = integrate.quad(lambda x: a.pdf(x) * b.sf(x), -3, 3)[0]
    assert chance_that_b_is_greater(y) == pytest.approx(exact, abs=1e-6)
    assert chance_that_b_is_greater(y + 1000) == pytest.approx(exact, abs=1e-6)
