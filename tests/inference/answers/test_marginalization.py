"""Whichever route a question takes, its answer agrees with brute force."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import plainbayes as pb

COUNTS = np.arange(20, 100_001.0)
SHARES = stats.binom(COUNTS, 0.001).pmf(20) / stats.binom(COUNTS, 0.001).pmf(20).sum()


def normalised(logs):
    return np.exp(logs - special.logsumexp(logs))


def moments_of(values, shares):
    mean = np.sum(shares * values)
    return mean, np.sqrt(np.sum(shares * (values - mean) ** 2))


@pytest.fixture(scope="module")
def long_count():
    m = pb.Model()
    m.n = pb.DiscreteUniform(1, 100_000)
    m.k = pb.Binomial(m.n, 0.001)
    return m.n, m.given(k=20)


@pytest.mark.parametrize(
    "fn",
    [
        lambda n: (n > 20_000) * 3.0 + n / 1e4,
        lambda n: np.maximum(n - 25_000, 0) + np.log(n),
        lambda n: n % 2 + n % 3,
        lambda n: (n == 20_000) * n,
        lambda n: special.expit((n - 20_000) / 5) * np.log(n),
        np.log,
    ],
)
def test_a_function_of_a_long_count_sees_every_value(long_count, fn):
    n, post = long_count
    found, values = post[fn(n)], fn(COUNTS)
    assert (found.mean(), found.std()) == pytest.approx(moments_of(values, SHARES), rel=1e-6)
    cut = fn(np.array(21_000.0)) + 1e-7
    assert found.cdf(cut) == pytest.approx(SHARES @ (values <= cut), abs=1e-7)


def test_vectors_of_events_and_opaque_functions_of_a_long_count(long_count):
    n, post = long_count
    cuts = np.array([15_000, 25_000])
    truth = SHARES @ (COUNTS[:, None] > cuts)
    assert post[n > cuts].mean() == pytest.approx(truth)
    assert post.prob(np.log(n) > np.log(cuts + 0.5)) == pytest.approx(truth)
    assert post[pb.apply(lambda n: n % 2, n)].mean() == pytest.approx(SHARES @ (COUNTS % 2))
    assert post.joint(n, n > 25_000).probs.sum(axis=0)[1] == pytest.approx(truth[1], abs=2e-3)


@pytest.mark.parametrize(
    ("law", "twin", "other"), [(pb.Normal, stats.norm, 10), (pb.Binomial, stats.binom, 0.9)]
)
def test_a_prediction_that_is_narrow_in_a_long_count_has_no_lumps(long_count, law, twin, other):
    n, post = long_count
    x = np.array([14_000, 19_000, 23_000])
    truth = SHARES @ twin(COUNTS[:, None], other).cdf(x)
    assert post.predict(law(n, other)).cdf(x) == pytest.approx(truth, abs=1e-6)


def test_a_count_too_long_to_list_states_the_error_that_is_left():
    m = pb.Model()
    m.n = pb.Geometric(1e-9)
    odd = m.given()[m.n % 2]
    assert abs(odd.mean() - 0.5) / 0.5 <= odd.error < 1e-2
    assert abs(odd.cdf(0) - 0.5) <= odd.quantile_error < 1e-2


def test_a_long_count_beside_a_conjugate_chance():
    m = pb.Model()
    m.n, m.p = pb.DiscreteUniform(1, 100_000), pb.Beta(20, 80)
    m.k = pb.Binomial(m.n, m.p)
    post, n = m.given(k=2000), np.arange(2000, 100_001)
    shares = normalised(stats.betabinom(n, 20, 80).logpmf(2000))
    truth = shares @ stats.betabinom(n, 2020, 80 + n - 2000).pmf(1950)
    assert np.diff(post.predict("k").cdf([1949, 1950])) == pytest.approx(truth, rel=1e-5)
    rows = post.joint("n", "p").probs.sum(axis=1)
    assert np.abs(np.diff(rows, 2)).max() < rows.max() / 20


@pytest.mark.parametrize(
    "event",
    [
        lambda a, b: np.minimum(a, 0.3) >= 0.3,
        lambda a, b: np.maximum(a, 0) < np.maximum(b, 0),
        lambda a, b: (a > 0) * 1 + (b > 0) * 1 >= 1,
    ],
)
def test_ties_count_in_a_comparison_of_coupled_unknowns(event):
    m = pb.Model()
    m.a, m.b = pb.Normal(0, 1), pb.Normal(0, 1)
    m.y = pb.StudentT(5, m.a + m.b, 1)
    a, b = np.meshgrid(np.arange(-6, 6, 0.01) + 0.005, np.arange(-6, 6, 0.01) + 0.005)
    shares = normalised(stats.t(5).logpdf(a + b) - (a * a + b * b) / 2)
    truth = shares[event(a, b)].sum()
    assert m.given(y=0).prob(event(m.a, m.b)) == pytest.approx(truth, abs=3e-3)


def test_sides_with_point_masses_can_be_compared():
    m = pb.Model()
    m.z, m.g, m.h = pb.Bernoulli(0.5), pb.Gamma(2, rate=1), pb.Gamma(2, rate=1)
    m.a, m.b, m.third = pb.Normal(0, 1), pb.Normal(0, 1), pb.Pmf([0, 0.5, 1])
    post = m.given()
    assert post.prob(m.z * m.g > m.h) == pytest.approx(0.25)
    truth = 1 - stats.norm.sf(1) / 2
    assert post.prob(m.b * (np.maximum(m.a, 1) - 1) <= 0) == pytest.approx(truth, abs=1e-5)
    with pytest.raises(pb.PlainBayesError, match="takes an event"):
        post.prob(m.third)


def test_a_predicted_count_keeps_the_point_masses_of_its_parameter():
    m = pb.Model()
    m.z, m.rate = pb.Bernoulli(0.7), pb.LogNormal(8, 1)
    post, below = m.given(), stats.norm.cdf(np.log(2000.5) - 8)
    inflated = post.predict(pb.Poisson(m.z * m.rate))
    assert inflated.cdf([0, 2000]) == pytest.approx([0.3, 0.3 + 0.7 * below], abs=1e-4)
    capped = post.predict(pb.Poisson(np.minimum(m.rate, 3000)))
    assert capped.cdf(2000) == pytest.approx(below, abs=1e-4)


def test_a_joint_table_keeps_a_point_mass_on_its_lowest_edge():
    m = pb.Model()
    m.a, m.c = pb.Normal(0, 1), pb.Normal(0, 1)
    m.b = pb.Normal(m.a, 1)
    for other in (m.b, m.c):
        table = m.given().joint(np.maximum(m.a, 0), other)
        assert table.probs.sum(axis=1) @ table.values[0] == pytest.approx(0.3989, abs=0.03)


@pytest.mark.parametrize(
    ("event", "mode"),
    [
        (lambda a, b: abs(a - b) > 2, [2.5, 0.5]),
        (lambda a, b: (a < 0) | (b < 0), [2, 0]),
        (lambda a, b: a**2 + b**2 < 1.25, [1, 0.5]),
    ],
)
def test_the_mode_obeys_an_observed_event(event, mode):
    m = pb.Model()
    m.a, m.b = pb.Normal(2, 1), pb.Normal(1, 1)
    assert list(m.given(event(m.a, m.b)).mode().values()) == pytest.approx(mode, abs=1e-4)


def test_the_mode_of_a_group_of_counts_is_sought_where_the_posterior_is():
    m = pb.Model()
    m.n = pb.NegativeBinomial(2, 0.02).each(2)
    m.k = pb.Binomial(m.n, 0.13)
    n = np.arange(6000)[:, None]
    logs = stats.nbinom(2, 0.02).logpmf(n) + stats.binom(n, 0.13).logpmf([200, 10])
    assert m.given(k=[200, 10]).mode()["n"].tolist() == logs.argmax(axis=0).tolist()


def test_the_mode_is_found_across_jumps_and_kinks_and_on_a_narrow_peak():
    m = pb.Model()
    m.t, m.a, m.b = pb.Uniform(0, 10), pb.Gamma(2, rate=0.5), pb.Gamma(2, rate=0.5)
    m.y = pb.Poisson(pb.where(np.arange(10) < m.t, m.a, m.b))
    t, *rates = m.given(y=[4, 6, 3, 5, 7, 0, 1, 2, 0, 1]).mode().values()
    assert 4 <= t <= 5
    assert rates == pytest.approx([26 / 5.5, 5 / 5.5], abs=1e-4)

    m = pb.Model()
    m.a, m.b = pb.Laplace(0, 1), pb.Laplace(0, 1)
    m.y = pb.Normal([m.a + m.b, m.a - m.b], 1)
    assert list(m.given(y=[2.2, 1.8]).mode().values()) == pytest.approx([1.5, 0], abs=1e-4)

    m = pb.Model()
    m.mu = pb.Mixture([pb.Normal(0, 1), pb.Normal(3, 0.001)], [0.99, 0.01])
    m.s = pb.Gamma(5, rate=5)
    m.y = pb.Normal(m.mu, m.s)
    assert m.given(y=1.5).mode()["mu"] == pytest.approx(3, abs=1e-4)


def test_a_ratio_has_no_mean_only_where_it_really_has_a_pole():
    m = pb.Model()
    m.x = pb.Normal(0.1, 0.3)
    m.y = pb.StudentT(4, m.x, 1)
    post, x = m.given(y=0), np.linspace(-3, 3, 2000)
    shares = normalised(stats.norm(0.1, 0.3).logpdf(x) + stats.t(4).logpdf(x))
    assert post[(100**m.x - 1) / m.x].mean() == pytest.approx(shares @ ((100**x - 1) / x))
    for ratio in (100**m.x / m.x, m.x**-1, np.array([1, 2]) / m.x):
        assert np.isnan(post[ratio].mean()).all()

    m = pb.Model()
    m.b = pb.Normal(0, 5)
    m.y = pb.Normal(m.b**2, 0.5)
    assert m.given(y=16)[1 / m.b].std() == pytest.approx(0.25, abs=1e-3)


@pytest.mark.parametrize("spread", [2.5, 4])
def test_a_steep_function_of_a_member_has_its_finite_moments(spread):
    m = pb.Model()
    m.t = pb.Normal(0, spread).each(3)
    m.k = pb.Binomial(5, special.expit(m.t))
    post, t = m.given(k=[0, 2, 5]), np.linspace(-30, 90, 4000)
    shares = normalised(5 * special.log_expit(t) - (t / spread) ** 2 / 2)
    odds = post[np.exp(m.t[2])]
    assert (odds.mean(), odds.std()) == pytest.approx(moments_of(np.exp(t), shares), rel=1e-5)


def test_a_function_of_a_member_may_turn_or_have_a_pole():
    m = pb.Model()
    m.t = pb.Normal(0, 1).each(3)
    m.k = pb.Binomial(10, special.expit(m.t))

    def mass(edge):
        return integrate.quad(lambda t: np.exp(-t * t / 2) / np.cosh(t / 2) ** 10, 0, edge)[0]

    post = m.given(k=[2, 5, 9])
    assert post[m.t[1] ** 2].cdf(0.25) == pytest.approx(mass(0.5) / mass(12))
    assert np.isnan(post[1 / m.t[1]].mean())


def test_moments_that_lie_far_out_in_a_tail():
    m = pb.Model()
    m.scale = pb.LogNormal(4, 3)
    m.y = pb.Bernoulli(0.5 + 0.4 / (1 + m.scale))
    found, x = m.given(y=1)["scale"], np.linspace(-30, 60, 3000)
    shares = normalised(np.log(0.5 + 0.4 * special.expit(-x)) - (x - 4) ** 2 / 18)
    assert (found.mean(), found.std()) == pytest.approx(moments_of(np.exp(x), shares), rel=1e-6)


def test_a_slope_whose_bound_holds_no_mass_still_has_a_log():
    m, x = pb.Model(), np.linspace(0, 1, 50)
    m.b, m.a = pb.HalfNormal(5), pb.Normal(0, 5)
    m.y = pb.Normal(m.a + m.b * x, 0.5)
    post = m.given(y=2 * x)
    assert post[np.log(m.b)].median() == pytest.approx(np.log(post["b"].median()))


def test_a_prior_made_from_a_numerical_posterior_is_not_trusted_in_its_far_tail():
    m = pb.Model()
    m.x, m.s = pb.StudentT(30, 0, 1), pb.Gamma(5, rate=5)
    m.y = pb.Normal(m.x, m.s)
    earlier = m.given(y=np.random.default_rng(1).normal(size=200))["x"]
    for prior in (earlier + 0.01, earlier.truncate(-5, 5)):
        later = pb.Model()
        later.x = prior
        later.y = pb.Normal(later.x, 0.1)
        assert abs(later.given(y=0)["x"].mean()) < 0.1
        with pytest.raises(pb.AccuracyError, match="far out in the tail"):
            later.given(y=2.5)


def test_a_whole_vector_does_not_pass_for_independent_components():
    m = pb.Model()
    m.p = pb.Dirichlet([2, 3, 4])
    m.y = pb.Normal(m.p[0], 0.2)
    post = m.given(y=0.5)
    shares, later = post["p"], pb.Model()
    assert shares.sample(5, rng=0).sum(axis=1) == pytest.approx(1)
    assert shares.median()[1] == pytest.approx(post[m.p[1]].median(), abs=1e-4)
    later.p = shares
    assert (2 * shares).sample(5, rng=0).sum(axis=1) == pytest.approx(2)
    for question in (shares.mode, later.given):
        with pytest.raises(pb.PlainBayesError):
            question()


def test_a_contest_takes_point_masses_and_far_away_normals():
    m = pb.Model()
    m.z, m.g = pb.Bernoulli(0.95), pb.Gamma(2, rate=1)
    options = [m.given()[m.z * m.g], pb.Pmf([0])]
    assert pb.prob_best(options) == pytest.approx([0.975, 0.025])
    assert pb.expected_loss(options) == pytest.approx([0, 1.9])
    chances = pb.prob_best([pb.Normal(1e6, 0.0147), pb.Normal(1e6 + 3, 12.4)])
    assert chances[1] == pytest.approx(stats.norm.cdf(3 / np.hypot(0.0147, 12.4)))


@pytest.mark.parametrize("noise", [1.0, pb.Gamma(8, rate=8)])
def test_a_row_of_a_linear_model_with_no_spread_is_a_point(noise):
    m = pb.Model()
    m.a, m.b = pb.Normal(1, 1), pb.Normal(1, 1)
    if not isinstance(noise, float):
        m.s = noise
        noise = m.s
    m.y = pb.Normal(m.a + m.b * np.arange(4), noise)
    post, grid = m.given(y=[0.1, 1.2, 0.7, 1.4]), np.array([0.0, 1.0])
    rises = post.prob(m.b > 0)
    assert post[m.b * grid].cdf(0) == pytest.approx([1, 1 - rises], abs=1e-5)
    assert post.prob(m.a + m.b * grid >= m.a) == pytest.approx([1, rises], abs=1e-5)
    assert post.prob(m.a + m.b * 0 >= m.a) == 1


def test_members_are_compared_with_one_of_themselves():
    m = pb.Model()
    m.t = pb.Gamma([3, 4], rate=2).each(2)
    post, above = m.given(), stats.beta(4, 3).sf(0.5)
    assert post[m.t - m.t[0]].cdf(0) == pytest.approx([1, 1 - above])
    assert post.prob(m.t > m.t[0]) == pytest.approx([0, above])
    assert post.prob(m.t >= m.t[0]) == pytest.approx([1, above])
    assert post.prob(m.t / m.t[0] - 1 >= 0) == pytest.approx([1, above], abs=1e-5)


def test_a_batch_knows_its_members_point_masses_and_fractions():
    m = pb.Model()
    m.t, m.k = pb.Normal(0, 1).each(2), pb.Poisson(2).each(2)
    post = m.given()
    capped = post[np.minimum(m.t, 0)]
    assert [*capped.prob_lt(0), *capped.prob_eq(0)] == pytest.approx([0.5] * 4)
    assert post[m.k / 2].prob_lt(1) == pytest.approx([stats.poisson(2).cdf(1)] * 2)


@pytest.mark.parametrize(
    ("prior", "twin"),
    [(pb.Gamma(4, rate=2), stats.gamma(4, scale=0.5)), (pb.LogNormal(0, 1), stats.lognorm(1))],
)
def test_future_counts_that_share_a_rate_add_up(prior, twin):
    m = pb.Model()
    m.rate = prior
    m.week = pb.Poisson(m.rate).each(5)
    for day in range(5):
        m[f"day{day}"] = pb.Poisson(m.rate)
    post, truth = m.given(), twin.expect(lambda rate: stats.poisson.cdf(10, 5 * rate))
    total = sum(m[f"day{day}"] for day in range(5))
    for quantity, cut in [(total, 10), (m.week.mean(), 2), (m.week.sum() + 3, 13)]:
        found = post[quantity].cdf(cut), post.prob(quantity <= cut)
        assert found == pytest.approx((truth, truth), abs=1e-5)


def test_a_count_that_drives_another_is_not_added_as_independent():
    m = pb.Model()
    m.first = pb.Poisson(2)
    m.second = pb.Poisson(m.first + 1)
    assert m.given()[m.first + m.second].pmf(0) == pytest.approx(np.exp(-3))


def test_a_prediction_has_no_mass_where_its_parameter_is_invalid():
    m = pb.Model()
    m.a = pb.Normal(1, 1)
    post, valid = m.given(), stats.truncnorm(-1, np.inf, 1, 1)
    assert post.predict(pb.Poisson(m.a)).mean() == pytest.approx(valid.mean())
    assert post.predict(pb.Normal(0, m.a)).var() == pytest.approx(valid.moment(2))
    assert post.predict(pb.Uniform(0, m.a)).mean() == pytest.approx(valid.mean() / 2)
    rows = post.predict(pb.Poisson(m.a + np.array([0, 9])))
    assert rows.mean() == pytest.approx([valid.mean(), 10])


def test_a_count_with_a_light_tail_mixes_with_a_continuous_unknown():
    m = pb.Model()
    m.n, m.p = pb.Poisson(6), pb.Beta(2, 2)
    m.k = pb.Binomial(m.n, m.p)
    n = np.arange(3, 80)
    logs = stats.poisson(6).logpmf(n) + np.log(special.comb(n, 2) * special.comb(n, 3))
    shares = normalised(logs + special.betaln(7, 2 * n - 3))
    truth = shares @ stats.beta(7, 2 * n - 3).cdf(2.5 / n)
    assert m.given(k=[2, 3])[m.n * m.p].cdf(2.5) == pytest.approx(truth, abs=1e-5)


@pytest.mark.parametrize("size", [1, 10])
def test_a_pole_at_a_moving_limit_makes_the_mean_infinite(size):
    m = pb.Model()
    m.arrivals, m.service = pb.Gamma(3 * size, rate=size), pb.Gamma(4 * size, rate=size)
    post = m.given(m.arrivals < m.service)
    assert post[1 / (m.service - m.arrivals)].mean() == np.inf


@pytest.mark.parametrize(("spread", "gap"), [(1, 20), (0.01, 100), (1, 1e4)])
def test_a_peak_is_found_for_each_value_of_a_switch(spread, gap):
    m = pb.Model()
    m.z = pb.Bernoulli(0.5)
    m.a = pb.Normal(gap * m.z, spread)
    m.b = pb.Normal(m.a, 1)
    post = m.given()
    assert post[m.a * m.b].mean() == pytest.approx(gap**2 / 2 + spread**2)
    assert post.joint("a", "b").probs[:40].sum() == pytest.approx(0.5, abs=2e-3)


def test_a_far_peak_is_found_when_conditionals_are_unfolded():
    m = pb.Model()
    m.z = pb.DiscreteUniform(0, 39)
    m.a = pb.Normal(1000 * (m.z > 19), 1)
    m.b = pb.Normal(m.a, 1)
    assert m.given()[m.a * m.b].mean() == pytest.approx(1 + 1000**2 / 2)


def test_a_joint_table_keeps_the_lowest_of_huge_values():
    m = pb.Model()
    m.size = pb.Pmf(1e17 + 1e3 * np.arange(4))
    m.k = pb.Bernoulli(pb.where(m.size > 1e17, 0.9, 0.1))
    assert m.given().joint("size", "k").probs[0] == pytest.approx([0.225, 0.025])


def test_a_small_far_part_of_a_mixture_prior_is_found():
    m = pb.Model()
    m.a = pb.Mixture([pb.Normal(0, 0.3), pb.Normal(30, 0.3)], [0.98, 0.02])
    m.b = pb.Gamma(2, rate=1)
    m.y = pb.StudentT(5, m.a, 30 * m.b)
    # The datum is halfway between the parts, so it leaves their weights as they were.
    assert m.given(y=15).prob(m.a > 15) == pytest.approx(0.02, rel=1e-4)
    assert m.given(y=15)["a"].mean() == pytest.approx(0.6, abs=5e-3)


def test_a_member_of_a_slice_is_as_exact_as_the_member():
    m = pb.Model()
    m.a = pb.Laplace(0, 1).truncate(-1, 4).each(3)
    found = m.given()[m.a[:2][0] ** 2].quantile(0.995)
    assert found == pytest.approx(pb.Laplace(0, 1).truncate(-1, 4).quantile(0.995) ** 2, rel=1e-6)


def test_a_predicted_mixture_can_be_added_to():
    m = pb.Model()
    m.rate = pb.Gamma(2, rate=1)
    m.y = pb.Poisson(m.rate)
    mixed = pb.Mixture([pb.Poisson(m.rate), pb.DiscreteUniform(3000, 3001)], [0.9, 0.1])
    total = m.given(y=[3, 3, 4]).predict(mixed) + pb.Poisson(2)
    assert total.cdf(3000) == pytest.approx(0.9 + 0.05 * np.exp(-2), abs=1e-6)


def test_one_coefficient_in_a_list_of_values():
    m = pb.Model()
    m.s, m.b = pb.HalfNormal(1), pb.Normal(0, 1)
    m.y = pb.Normal(m.b, m.s)
    post = m.given(y=[0.3, 1, 2])
    listed, added = post[np.stack([np.exp(m.b), m.b**2]).sum()], post[np.exp(m.b) + m.b**2]
    allowed = (listed.quantile_error + added.quantile_error) * added.std()
    assert listed.median() == pytest.approx(added.median(), abs=allowed)


def test_the_rate_at_each_step_around_a_change_point():
    m, steps = pb.Model(), np.arange(40)
    seen = np.random.default_rng(0).poisson(np.where(steps < 15, 4, 2))
    m.k, m.a, m.b = pb.DiscreteUniform(1, 39), pb.Gamma(2, rate=1), pb.Exponential(rate=0.5)
    rate = pb.where(steps < m.k, m.a, m.b)
    m.y = pb.Poisson(rate)
    post, k = m.given(y=seen), steps[1:]
    before = stats.gamma.cdf(3, 2 + seen.cumsum()[:-1], scale=1 / (1 + k))
    after = stats.gamma.cdf(3, 1 + seen.sum() - seen.cumsum()[:-1], scale=1 / (40.5 - k))
    truth = np.where(steps[:, None] < k, before, after) @ post["k"].pmf(k)
    assert post[rate].cdf(3) == pytest.approx(truth, rel=1e-9)
