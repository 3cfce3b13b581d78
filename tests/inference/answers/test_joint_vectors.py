"""A vector from a posterior or a prediction stays joint, and keeps its labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import plainbayes as pb
from plainbayes.inference.answers.batches import Batch

LABELS = [2, 1, 5]
X = np.array([[1, 1, 0], [1, 0.9, 1], [0, 1, 1], [1, 1, 1]])


def normal_hierarchy(m, labels):
    m.mu, m.tau = pb.Normal(0, 5), pb.HalfNormal(1)
    m.v = pb.Normal(m.mu, m.tau).each(labels)
    m.y = pb.Normal(m.v, 2)
    return m.given(y=[1, 0, 3])


def beta_hierarchy(m, labels):
    m.mu = pb.Uniform()
    m.v = pb.Beta(30 * m.mu, 30 * (1 - m.mu)).each(labels)
    m.y = pb.Binomial(5, m.v)
    return m.given(y=[1, 0, 3])


def effects_with_no_closed_form(m, labels):
    m.mu = pb.Normal(0, 2)
    m.v = pb.Normal(m.mu, 0.5).each(labels)
    m.y = pb.Binomial(5, expit(m.v))
    return m.given(y=[1, 0, 3])


def regression(m, labels):
    m.v = pb.Normal(0, 5).each(labels)
    m.y = pb.Normal(X @ m.v, 0.5)
    return m.given(y=[1, 0, 2, 1])


def poisson_regression(m, labels):
    m.v = pb.Normal(0, 1).each(labels)
    m.y = pb.Poisson(np.exp(X @ m.v))
    return m.given(y=[1, 0, 2, 1])


def finite_mixture(m, labels):
    m.z = pb.Bernoulli(0.5)
    m.v = pb.Normal(3 * m.z, 1).each(labels)
    m.y = pb.Normal(m.v, 3)
    return m.given(y=[1, 0, 3])


def hidden_labels(m, labels):
    m.w = pb.Beta(0.5, 0.5)
    m.v = pb.Bernoulli(m.w).each(labels)
    m.y = pb.Normal(m.v, 1)
    return m.given(y=[1, 0, 0.5])


def independent_rates(m, labels):
    m.v = pb.Beta(1, 1).each(labels)
    m.y = pb.Binomial(10, m.v)
    return m.given(y=[1, 5, 9])


def independent_effects(m, labels):
    m.v = pb.Normal(0, 1).each(labels)
    m.y = pb.Poisson(np.exp(m.v))
    return m.given(y=[1, 0, 3])


DEPENDENT = [
    normal_hierarchy,
    beta_hierarchy,
    effects_with_no_closed_form,
    regression,
    poisson_regression,
    finite_mixture,
    hidden_labels,
]
MODELS = [*DEPENDENT, independent_rates, independent_effects]


@pytest.mark.parametrize("model", MODELS)
def test_whole_number_labels_mean_what_they_do_in_the_model(model):
    post = model(m := pb.Model(), LABELS)
    v, means = post["v"], [post[m.v[label]].mean() for label in LABELS]
    for same in (v, pickle.loads(pickle.dumps(v))):
        assert [same[label].mean() for label in LABELS] == pytest.approx(means, abs=1e-5)
        assert [member.mean() for member in same] == pytest.approx(means, abs=1e-5)
        assert same[[5, 2]][2].mean() == pytest.approx(means[0], abs=1e-5)
        assert same[1:][1].mean() == pytest.approx(means[1], abs=1e-5)
        assert same[[True, False, True]].mean() == pytest.approx(means[::2], abs=1e-5)
        with pytest.raises(pb.PlainBayesError, match="no member 0"):
            same[0]
    assert v.hdi()[0] == pytest.approx([v[label].hdi()[0] for label in LABELS], abs=1e-3)
    assert [row["mean"] for row in post.summary("v").values()] == pytest.approx(means, abs=1e-5)
    assert list(post.summary("v")) == ["v[2]", "v[1]", "v[5]"]


@pytest.mark.parametrize("model", [regression, independent_rates, poisson_regression])
def test_other_labels_leave_whole_numbers_as_positions(model):
    post = model(pb.Model(), ["a", "b", "c"])
    assert post["v"]["c"].mean() == post["v"][2].mean() == post["v"][-1].mean()
    assert "v[b]" in str(post)
    with pytest.raises(pb.PlainBayesError, match="different orders"):
        post["v"].cdf(pd.Series(0.5, index=["b", "a", "c"]))


@pytest.mark.parametrize("model", DEPENDENT)
def test_draws_and_sums_keep_the_dependence(model):
    post = model(pb.Model(), LABELS)
    v, truth = post["v"], post.sample(40_000, rng=1)["v"]
    assert abs(truth.sum(axis=1).var() / truth.var(axis=0).sum() - 1) > 0.3
    cov = np.cov(truth.T)
    assert np.cov(v.sample(40_000, rng=2).T) == pytest.approx(cov, abs=0.04 * cov.max())
    assert np.sum(v).std() == pytest.approx(truth.sum(axis=1).std(), rel=0.02)
    weighted = (1 - [1, -2, 3] * v)[[5, 1]]
    exact = (1 - np.array([3, -2]) * truth[:, [2, 1]]).sum(axis=1).std()
    assert weighted.sum().std() == pytest.approx(exact, rel=0.02)
    assert weighted.sample(40_000, rng=3).sum(axis=1).std() == pytest.approx(exact, rel=0.03)


def test_regression_coefficients_sum_with_their_covariance():
    v = regression(pb.Model(), 3)["v"]
    cov = np.linalg.inv(X.T @ X / 0.25 + np.eye(3) / 25)
    assert v.scale == pytest.approx(np.sqrt(cov.diagonal()))
    assert v.sum().var() == pytest.approx(cov.sum())
    assert (v[1:] - v[:2]).var()[0] == pytest.approx(cov[0, 0] + cov[1, 1] - 2 * cov[0, 1])
    assert v[[0, 0]].sum().var() == pytest.approx(4 * cov[0, 0])
    assert [v.sample(size).shape for size in (None, 0, (2, 4))] == [(3,), (0, 3), (2, 4, 3)]


def test_independent_members_stay_a_batch_of_their_family():
    v = independent_rates(pb.Model(), LABELS)["v"]
    assert type(v) is pb.Beta and v == pb.Beta([2, 6, 10], [10, 6, 2]) and v[1] == pb.Beta(6, 6)
    assert v.sum().var() == pytest.approx(v.var().sum())
    twice = v[[1, 1]].sample(3, rng=0)
    assert np.array_equal(twice[:, 0], twice[:, 1])


def test_a_plain_batch_sums_along_an_axis():
    batch = pb.Poisson([[1, 2, 3], [4, 5, 6]])
    assert batch.sum() == pb.Poisson(21) and batch.sum(axis=1) == pb.Poisson([6, 15])


@pytest.mark.parametrize("how", ["vector", "each", "name"])
def test_predicted_rows_share_their_unknowns(how):
    m = pb.Model()
    m.mu = pb.Normal(0, 100)
    m.y = pb.Normal(m.mu, 10).each(1000)
    post = m.given(y=np.full(1000, 50.0))
    new = {"vector": pb.Normal(m.mu + np.zeros(1000), 10), "each": pb.Normal(m.mu, 10).each(1000)}
    rows, sd = post.predict(new.get(how, "y")), np.sqrt(1e6 / (10 + 1e-4) + 1e5)
    assert rows.sum().std() == pytest.approx(sd)
    assert rows.sample(4000, rng=0).sum(axis=1).std() == pytest.approx(sd, rel=0.05)


@pytest.mark.parametrize("link", [False, True])
def test_many_predicted_counts_sum_as_their_draws_do(link):
    m, counts = pb.Model(), np.random.default_rng(0).binomial(4, 0.4, 25)
    m.mu = pb.Uniform()
    m.v = (pb.Normal(m.mu, 1) if link else pb.Beta(9 * m.mu, 9 * (1 - m.mu))).each(25)
    m.k = pb.Binomial(4, expit(m.v) if link else m.v)
    post = m.given(k=counts)
    for vector in (post["v"], 1 - post.predict("k")):
        total, draws = vector.sum(), vector.sample(6000, rng=0).sum(axis=1)
        assert total.mean() == pytest.approx(draws.mean(), abs=0.05 * draws.std())
        assert total.std() == pytest.approx(draws.std(), rel=0.035)
    places = np.quantile(draws, [0.05, 0.5, 0.95])
    assert total.cdf(places) == pytest.approx((draws[:, None] <= places).mean(axis=0), abs=0.025)


def test_the_table_of_a_sum_of_counts_matches_an_integral():
    m, trials = pb.Model(), np.array([3, 5])
    m.p = pb.Beta(2, 3)
    total = m.given().predict(pb.Binomial(trials, m.p * [1, 0.5])).sum()
    nodes, weights = np.polynomial.legendre.leggauss(20)
    truth = sum(
        np.convolve(stats.binom.pmf(range(4), 3, p), stats.binom.pmf(range(6), 5, p / 2))
        * (weight / 2 * stats.beta.pdf(p, 2, 3))
        for p, weight in zip((nodes + 1) / 2, weights, strict=True)
    )
    assert total.pmf(np.arange(9)) == pytest.approx(truth, abs=total.quantile_error)
    assert total.quantile_error < 1e-6


def test_predictions_keep_their_labels():
    post = beta_hierarchy(m := pb.Model(), LABELS)
    mean = post[m.v[1]].mean()
    assert post.predict("y")[1].mean() == pytest.approx(5 * mean)
    assert post.predict(pb.Binomial(8, m.v) / 8)[1].mean() == pytest.approx(mean)
    assert post.predict(pb.Poisson([3, 4]).each([1, 0]))[0] == pb.Poisson(4)


def test_a_line_is_one_line():
    m, x = pb.Model(), np.arange(4.0)
    m.a, m.b = pb.Normal(0, 5), pb.Normal(0, 5)
    m.y = pb.Poisson(np.exp(m.a + m.b * x))
    lines = m.given(y=[2, 3, 6, 7])[m.a + m.b * x].sample(10, rng=0)
    assert np.diff(lines, 2) == pytest.approx(0, abs=1e-12)


def test_rows_of_shares_sum_to_one_however_they_are_picked():
    m = pb.Model()
    m.c = pb.Gamma(2, rate=1)
    m.p = pb.Dirichlet(m.c * np.ones(3)).each([1, 0])
    m.k = pb.Multinomial(6, m.p)
    p = m.given(k=[[5, 1, 0], [2, 2, 2]])["p"]
    assert p.sample(4, rng=0).sum(axis=2) == pytest.approx(1)
    assert p[1].sample(4, rng=0).sum(axis=1) == pytest.approx(1)
    assert p[1, 0].mean() == p[1][0].mean() > 0.5
    assert p[:, 0].mean() == pytest.approx(p.mean()[:, 0])


def test_predicted_draws_have_no_mass_where_a_parameter_is_invalid():
    m = pb.Model()
    m.a = pb.Normal(1, 1)
    counts, mean = m.given().predict(pb.Poisson(m.a).each(3)), stats.truncnorm(-1, np.inf, 1).mean()
    assert counts.sum().mean() == pytest.approx(3 * mean)
    assert counts.sample(50_000, rng=0).mean(axis=0) == pytest.approx([mean] * 3, abs=0.04)
    assert m.given().predict(pb.Poisson(m.a + np.array([6, 9]))).sum().mean() == pytest.approx(17)
    with pytest.raises(pb.PlainBayesError, match="no joint distribution"):
        m.given().predict(pb.Poisson(m.a + np.array([0, 9]))).sample()


@pytest.mark.parametrize(
    "derive",
    [lambda v: pickle.loads(pickle.dumps(v)), lambda v: v + pb.Normal(0, 1), lambda v: v.max_of(2)],
)
def test_a_batch_that_lost_its_joint_distribution_says_so(derive):
    lost = derive(regression(pb.Model(), LABELS)["v"])
    assert lost[1].mean() == pytest.approx(lost.mean()[1])
    for question in (lost.sample, lost.sum, lost[:2].sample, lambda: pb.prob_best(list(lost))):
        with pytest.raises(pb.PlainBayesError, match="depend on one another"):
            question()
    assert lost.marginals.sample(2).shape == (2, 3)


def test_only_independent_members_can_be_a_prior():
    def updated(prior):
        later = pb.Model()
        later.v = prior
        later.y = pb.Bernoulli(later.v)
        return later.given(y={5: 1, 2: 0, 1: 0})["v"]

    assert updated(independent_rates(pb.Model(), LABELS)["v"]) == pb.Beta([2, 6, 11], [11, 7, 2])
    v = beta_hierarchy(pb.Model(), LABELS)["v"]
    with pytest.raises(pb.PlainBayesError, match=r"post\.given"):
        updated(v)
    mean, square = v[5].mean(), v[5].var() + v[5].mean() ** 2
    assert updated(v.marginals).mean()[2] == pytest.approx(square / mean, abs=1e-5)


def test_a_batch_of_unlike_members_takes_arithmetic():
    members = [stats.norm(), stats.gamma(2), stats.beta(1, 2)]
    batch = 1 - 2 * Batch([pb.Normal(0, 1), pb.Gamma(2, rate=1), pb.Beta(1, 2)])
    assert batch.sf(0.5) == pytest.approx([each.cdf(0.25) for each in members])
    assert batch[[2, 0]].mean() == pytest.approx([1 / 3, 1])
