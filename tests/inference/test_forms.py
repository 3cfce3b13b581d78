"""Models that are written in less usual ways get the right answer, or a clear refusal."""

import datetime
import itertools

import numpy as np
import pytest
from scipy import integrate, special, stats

import plainbayes as pb


def mean_under(density, lower, upper):
    total = integrate.quad(density, lower, upper)[0]
    return integrate.quad(lambda x: x * density(x), lower, upper)[0] / total


@pytest.mark.parametrize(
    ("prior", "density", "upper"),
    [
        (pb.Pareto(2, 1) + 5, lambda t: (t - 5) ** -3, np.inf),
        (pb.Pareto(2, 1).max_of(3), lambda t: (1 - t**-2) ** 2 * t**-3, np.inf),
        (pb.Uniform(0, 10).max_of(3), lambda t: t**2, 10),
    ],
)
def test_a_prior_made_from_a_conjugate_family_is_not_taken_for_it(prior, density, upper):
    m = pb.Model()
    m.top = prior
    m.y = pb.Uniform(0, m.top)
    truth = mean_under(lambda t: density(t) / t**2, 7, upper)
    assert m.given(y=[3, 7])["top"].mean() == pytest.approx(truth, rel=1e-7)


def test_a_count_of_trials_that_is_not_whole_has_no_mass():
    m = pb.Model()
    m.n = pb.DiscreteUniform(1, 6)
    m.k = pb.Binomial(m.n / 2, 0.5)
    weights = np.array([0, 1 / 2, 0, 2 / 4, 0, 3 / 8])
    post = m.given(k=1)
    assert post["n"].pmf(np.arange(1, 7)) == pytest.approx(weights / weights.sum())
    assert "no mass" in post.explain()
    assert m.given()["n"].pmf(3) == 0


def test_a_continuous_count_of_trials_is_refused_until_it_is_rounded():
    m = pb.Model()
    m.n = pb.Uniform(0.5, 3.5)
    with pytest.raises(pb.PlainBayesError, match="whole number"):
        pb.Binomial(m.n, 0.5)
    m.k = pb.Binomial(np.rint(m.n), 0.5)
    assert m.given(k=1).prob(m.n > 2.5) == pytest.approx((3 / 8) / (11 / 8), abs=1e-6)


def test_a_table_of_unknowns_is_indexed_as_numpy_indexes():
    m, alphas = pb.Model(), np.array([[1.0, 2, 7], [3, 3, 4], [5, 4, 1]])
    m.p = pb.Dirichlet(alphas)
    post = m.given()
    for key in [(slice(None), 0), ([0, 1], [1, 2]), ([2, 2, 0], 1), (1, 2), (1, slice(1, None))]:
        assert post[m.p[key]].mean() == pytest.approx(alphas[key] / 10)


def test_an_unknown_index_must_name_a_member():
    m = pb.Model()
    m.label, m.other, m.k = pb.Pmf(["a", "z"]), pb.Pmf(["b"]), pb.DiscreteUniform(0, 2)
    m.named, m.plain = pb.Normal([0, 10], 1).each(["a", "b"]), pb.Normal([0, 10], 1)
    post = m.given()
    assert post[m.named[m.other]].mean() == pytest.approx(10)
    with pytest.raises(pb.PlainBayesError, match="no member 'z'"):
        post[m.named[m.label]].mean()
    with pytest.raises(pb.PlainBayesError, match="whole positions"):
        post[m.plain[m.k / 2]].mean()


def test_a_long_index_beside_a_continuous_unknown_is_summed_value_by_value():
    m, levels = pb.Model(), np.random.default_rng(0).normal(size=2500)
    m.k, m.scale = pb.DiscreteUniform(0, 2499), pb.Uniform(1, 2)
    m.y = pb.Laplace(pb.where(m.scale > 0, levels, 0)[m.k], m.scale)
    scales, weights = special.roots_sh_legendre(30)
    chances = stats.laplace.pdf(1.0, levels[:, None], 1 + scales) @ weights
    assert m.given(y=1.0)["k"].pmf(np.arange(2500)) == pytest.approx(chances / chances.sum())


def test_dates_are_labels_however_they_are_spelt():
    days = np.array(["2020-01-02", "2020-01-01", "2020-01-02"], "datetime64[ns]")
    m = pb.Model()
    m.rate, m.day = pb.Gamma(1, rate=1).each(days), pb.Pmf(days)
    m.k = pb.Poisson(m.rate[days])
    post = m.given(k=[1, 5, 3], day=datetime.date(2020, 1, 1))
    assert post[m.rate[datetime.date(2020, 1, 1)]] == pb.Gamma(6, rate=2)
    assert post[m.rate[m.day]].mean() == 3


def test_row_numbers_are_not_taken_for_labels():
    pd = pytest.importorskip("pandas")
    m = pb.Model()
    m.p = pb.Beta(1, 1).each([2, 0, 1])
    m.k = pb.Binomial(10, m.p)
    with pytest.raises(pb.PlainBayesError, match="row numbers"):
        m.given(k=pd.Series([1, 5, 9]))
    named = pd.Series([1, 5, 9]).rename_axis("site")
    assert m.given(k=named)[m.p[2]] == pb.Beta(10, 2)


def test_an_event_is_given_as_true_or_false():
    m = pb.Model()
    m.x = pb.Normal(0, 1)
    m.is_high = m.x > 0
    with pytest.raises(pb.PlainBayesError, match="True or False"):
        m.given(is_high="no")


def test_a_chain_of_alternatives_is_as_exact_as_one_event():
    m = pb.Model()
    m.u = pb.Normal(0, 1).each(6)
    any_high = (m.u[0] > 1) | (m.u[1] > 1) | (m.u[2] > 1) | (m.u[3] > 1) | (m.u[4] > 1)
    truth = (1 - stats.norm.cdf(1) ** 5) / 2
    assert m.given().prob(any_high & (m.u[5] > 0)) == pytest.approx(truth, abs=1e-8)


def test_rounding_up_keeps_a_point_mass_on_its_side():
    m = pb.Model()
    m.x = pb.Normal(0, 1)
    assert m.given().prob(np.ceil(np.maximum(m.x, 0)) <= 0) == pytest.approx(0.5)


def test_the_complement_of_a_chance_is_conjugate():
    m = pb.Model()
    m.p = pb.Beta(2, 3)
    m.k = pb.Binomial(10, 1 - m.p)
    post = m.given(k=3)
    assert post["p"] == pb.Beta(9, 6)
    assert post.log_evidence == pytest.approx(stats.betabinom.logpmf(7, 10, 2, 3))


def test_a_monotone_function_of_unknowns_can_be_observed():
    m = pb.Model()
    m.a, m.b = pb.Gamma(3, rate=1), pb.Gamma(2, rate=1)
    m.y = np.log(m.a / m.b)
    post, ratio = m.given(y=0.5), np.exp(0.5)
    assert post.log_evidence == pytest.approx(stats.betaprime(3, 2).logpdf(ratio) + 0.5, abs=1e-7)
    assert post["b"].mean() == pytest.approx(5 / (1 + ratio), abs=1e-6)


def test_a_mixture_of_dirichlets_is_a_prior():
    m, alphas, counts = pb.Model(), np.array([[1, 1, 1], [10, 1, 1]]), [4, 1, 0]
    m.p = pb.Mixture([pb.Dirichlet(row) for row in alphas])
    m.k = pb.Multinomial(5, m.p)
    weights = np.array([stats.dirichlet_multinomial(row, 5).pmf(counts) for row in alphas])
    means = (alphas + counts) / (alphas + counts).sum(axis=1, keepdims=True)
    post = m.given(k=counts)
    assert post["p"].mean() == pytest.approx(weights @ means / weights.sum())
    assert post.log_evidence == pytest.approx(np.log(weights.mean()))


def test_a_choice_can_be_between_a_point_and_a_density():
    m = pb.Model()
    m.coin = pb.Pmf(["fair", "biased"])
    m.p = pb.choose(m.coin, {"fair": 0.5, "biased": pb.Beta(1, 1)})
    m.k = pb.Binomial(250, m.p)
    post, fair = m.given(k=140), stats.binom.pmf(140, 250, 0.5)
    chance = fair / (fair + 1 / 251)
    assert post.names == ["coin", "p"]
    assert post["coin"]["fair"] == pytest.approx(chance)
    assert post["p"].mean() == pytest.approx(chance / 2 + (1 - chance) * 141 / 252)


def test_many_dice_can_be_given_their_total():
    m, die = pb.Model(), np.ones(6) / 6
    m.dice = pb.DiscreteUniform(1, 6).each(12)
    post = m.given(m.dice.sum() == 50)
    eleven = np.polynomial.polynomial.polypow(np.append(0, die), 11)
    weights = eleven[50 - np.arange(1, 7)] / 6
    assert post[m.dice[3]].probs == pytest.approx(weights / weights.sum())
    assert post.log_evidence == pytest.approx(np.log(weights.sum()))
    assert post["dice"].mean() == pytest.approx(np.full(12, 50 / 12))
    assert (post.sample(20, rng=0)["dice"].sum(axis=1) == 50).all()
    assert post.mode()["dice"].sum() == 50


def test_the_count_of_hidden_labels_has_its_distribution():
    m, y = pb.Model(), np.random.default_rng(0).normal(1, 1.4, 16)
    m.p = pb.Beta(1, 1)
    m.z = pb.Bernoulli(m.p).each(16)
    m.y = pb.Normal(2 * m.z, 1)
    labels = np.array(list(itertools.product([0, 1], repeat=16)))
    counts = labels.sum(axis=1)
    logs = special.betaln(1 + counts, 17 - counts) - ((y - 2 * labels) ** 2).sum(axis=1) / 2
    truth = np.bincount(counts, special.softmax(logs))
    assert m.given(y=y)[m.z.sum()].pmf(np.arange(17)) == pytest.approx(truth, abs=1e-7)


def test_the_joint_mode_of_a_widely_spread_count_is_found():
    m = pb.Model()
    m.n, m.p = pb.DiscreteUniform(1, 10**10), pb.Beta(1000, 1000)
    m.k = pb.Binomial(m.n, m.p)
    n = np.arange(19_900_000, 20_100_000, 50)
    p = (10**7 + 999) / (n + 1998)
    best = n[np.argmax(stats.binom.logpmf(10**7, n, p) + stats.beta.logpdf(p, 1000, 1000))]
    assert m.given(k=10**7).mode()["n"] == pytest.approx(best, abs=100)


def test_a_mean_that_is_led_by_overflowing_values_is_infinite():
    m = pb.Model()
    m.mu, m.log_sigma = pb.Normal(0, 100), pb.Normal(0, 5)
    m.y = pb.LogNormal(m.mu, np.exp(m.log_sigma))
    found = m.given(y=[1e6, 3e6, 2e7, 5e6, 1e7, 4e6, 9e6, 2e6])[np.exp(m.mu)]
    assert (found.mean(), found.std()) == (np.inf, np.inf)


def test_a_posterior_with_a_point_mass_is_no_prior():
    m, later = pb.Model(), pb.Model()
    m.z = pb.Normal(0, 1)
    m.y = pb.StudentT(3, m.z, 1)
    later.x = m.given(y=0)[np.maximum(m.z, 0)]
    later.y = pb.Normal(later.x, 1)
    with pytest.raises(pb.PlainBayesError, match="piled on single values"):
        later.given(y=0)


def test_a_power_that_cancels_is_no_power():
    m = pb.Model()
    m.n, m.b = pb.Bernoulli(0.5), pb.Uniform(0, 10)
    m.y = pb.Binomial(m.n, 1 / (1 + m.b / m.b))
    assert m.given(y=[0, 0]).prob(m.n == 1) == pytest.approx(0.2)
