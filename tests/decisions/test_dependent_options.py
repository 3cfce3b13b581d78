"""Options from one posterior compete with their dependence."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, ndtr

import plainbayes as pb

Y, SE = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])


def schools(tol=None):
    m = pb.Model(tol)
    m.mu, m.tau = pb.Normal(0, 5), pb.HalfCauchy(5)
    m.theta = pb.Normal(m.mu, m.tau).each(8)
    m.y = pb.Normal(m.theta, SE)
    return m, m.given(y=Y)


def coefficients(tol=None, count=3):
    """A few coefficients, and their exact posterior."""
    x, y = np.array([[1, 1, 0], [1, 0.9, 1], [0, 1, 1], [1, 1, 1]]), np.array([2, 3, 2, 3])
    x = np.hstack([x, np.eye(4)])[:, :count]
    m = pb.Model(tol)
    m.b = pb.Normal(0, 5).each(count)
    m.y = pb.Normal(x @ m.b, 0.5)
    cov = np.linalg.inv(x.T @ x / 0.25 + np.eye(count) / 25)
    return m.given(y=y)["b"], cov @ x.T @ y / 0.25, cov


def standings(values, weights=None):
    """By brute force, from rows of values."""
    best = values.max(axis=1, keepdims=True)
    wins = (values == best) / (values == best).sum(axis=1, keepdims=True)
    return np.average(wins, 0, weights), np.average(best - values, 0, weights)


def assert_within_errors(options, truth, slack=(1e-12, 1e-12)):
    for found, right, more in zip(pb.best_and_loss(options), truth, slack, strict=True):
        error = getattr(found[0] if isinstance(found, list) else found, "error", 0.0)
        assert np.asarray(found) == pytest.approx(right, abs=error + more)


def test_members_that_share_a_parent_match_a_grid():
    tau, mu = np.exp(np.arange(-14, 6, 0.25))[:, None, None], np.arange(-20, 30, 1.5)[:, None]
    weights = stats.norm.pdf(Y, mu, np.hypot(tau, SE)).prod(axis=2, keepdims=True)
    weights = weights * stats.norm.pdf(mu, 0, 5) * stats.cauchy.pdf(tau, 0, 5) * tau
    sd = (tau**-2 + SE**-2.0) ** -0.5
    centre, z = sd**2 * (mu / tau**2 + Y / SE**2), np.arange(-7, 7.01, 0.25)
    chances, best = [], 0.0
    for i in range(8):
        x = (centre[..., i, None] + sd[..., i, None] * z)[..., None]
        below = 2 * ndtr((x - centre[:, :, None]) / sd[:, :, None])
        wins = weights * stats.norm.pdf(z) / 4 * below.prod(axis=3) / below[..., i] / 2**7
        chances.append(wins.sum() / weights.sum())
        best += (wins * x[..., 0]).sum() / weights.sum()
    losses = best - (weights * centre).sum(axis=(0, 1)) / weights.sum()
    theta = schools()[1]["theta"]
    assert pb.prob_best(theta).error < 1e-6
    assert_within_errors(theta, (chances, losses), slack=(1e-6, 1e-5))
    assert pb.prob_best(dict(enumerate(theta)))[0] == pytest.approx(chances[0], abs=1e-6)


def test_two_correlated_options_are_exact():
    b, mean, cov = coefficients()
    gap, sd = mean[0] - mean[1], np.sqrt(cov[0, 0] + cov[1, 1] - 2 * cov[0, 1])
    loss = sd * stats.norm.pdf(gap / sd) - gap * ndtr(-gap / sd)
    chances = ndtr(np.array([gap, -gap]) / sd)
    assert_within_errors([b[0], b[1]], (chances, [loss, loss + gap]))


def orthants(mean, cov):
    gaps = [np.delete(np.eye(len(mean)), i, axis=0) - x for i, x in enumerate(np.eye(len(mean)))]
    normals = [stats.multivariate_normal(g @ mean, g @ cov @ g.T, seed=0) for g in gaps]
    return [each.cdf(np.zeros(len(mean) - 1)) for each in normals]


def test_three_correlated_options_are_integrated():
    b, mean, cov = coefficients()
    chances = pb.prob_best(b)
    assert chances == pytest.approx(orthants(mean, cov), abs=chances.error) and chances.error < 1e-6


def test_draws_state_an_error_that_holds_and_bow_to_tol():
    b, mean, cov = coefficients(count=5)
    chances, truth = pb.prob_best(b), orthants(mean, cov)
    assert chances == pytest.approx(truth, abs=chances.error) and 1e-4 < chances.error < 1e-2
    assert np.array_equal(chances, pb.prob_best(b))
    assert pb.prob_best(coefficients(1e-3, 5)[0]).error <= 1e-3
    with pytest.raises(pb.AccuracyError, match="Raise tol"):
        pb.prob_best(coefficients(1e-6, 5)[0])


def test_a_hopeless_option_is_not_called_impossible():
    assert pb.prob_best(coefficients()[0] - [0, 0, 50])[2] > 0
    m = pb.Model()
    m.a, m.b = pb.Normal(0, 1), pb.Normal(0, 1)
    m.y = pb.Poisson(np.exp(1e-9 * (m.a + m.b)))  # couples them, and says next to nothing
    post = m.given(y=1)
    rare = pb.prob_best([post[m.a - 12], post["b"]])[0]
    assert rare == pytest.approx(ndtr(-12 / np.sqrt(2)), rel=1e-3, abs=0)


@pytest.mark.parametrize("sign", [1, -1])
def test_counts_that_share_a_rate_are_summed_and_split_their_ties(sign):
    m, exposures = pb.Model(), np.array([0.5, 0.6, 1.0])
    m.rate = pb.Gamma(5, rate=4)
    counts = np.array(list(itertools.product(range(36), repeat=3)))
    totals = counts.sum(axis=1)
    weights = stats.nbinom.pmf(totals, 5, 4 / (4 + exposures.sum()))
    weights *= stats.multinomial.pmf(counts, totals, exposures / exposures.sum())
    options = sign * m.given().predict(pb.Poisson(m.rate * exposures))
    assert pb.prob_best(options).error < 1e-7
    assert_within_errors(options, standings(sign * counts, weights), slack=(1e-9, 1e-9))


def test_dice_are_enumerated():
    m = pb.Model()
    m.dice = pb.DiscreteUniform(1, 6).each(3)
    rolls = np.array(list(itertools.product(range(1, 7), repeat=3)))
    dice = m.given(m.dice[0] + m.dice[1] > m.dice[2] + 4)["dice"]
    kept = rolls[rolls[:, 0] + rolls[:, 1] > rolls[:, 2] + 4]
    assert_within_errors(dice, standings(kept))
    assert_within_errors([*dice, 5], standings(np.c_[kept, np.full(len(kept), 5)]))


def test_too_many_discrete_values_are_refused_and_not_drawn():
    m = pb.Model()
    m.k = pb.Multinomial(10_000, np.full(12, 1 / 12))
    with pytest.raises(pb.AccuracyError, match="values too many"):
        pb.prob_best(m.given()["k"])


def test_predictions_given_together_share_their_unknowns():
    m = pb.Model()
    m.mu = pb.Normal(0, 100)
    post = m.given()
    options = {"a": post.predict(pb.Normal(m.mu + 1, 1)), "b": post.predict(pb.Normal(m.mu, 1))}
    assert pb.prob_best(options)["a"] == pytest.approx(ndtr(0.5**0.5))


def test_a_common_part_with_no_mean_cancels_but_a_scale_with_none_is_refused():
    m = pb.Model()
    m.mu, m.tau = pb.Cauchy(0, 1), pb.HalfCauchy(1)
    m.shifted, m.scaled = pb.Normal(m.mu, 1).each(3), pb.Normal(0, m.tau).each(3)
    assert pb.expected_loss(m.given()["shifted"]) == pytest.approx([1.5 / np.sqrt(np.pi)] * 3)
    with pytest.raises(pb.AccuracyError, match="tails are too long"):
        pb.expected_loss(m.given()["scaled"])


def test_batches_of_options_compete_member_by_member():
    theta = schools()[1]["theta"]
    chances = pb.prob_best({"first": theta[:2], "second": theta[2:4]})["first"]
    assert chances == pytest.approx([pb.prob_best(theta[[i, i + 2]])[0] for i in range(2)])


def rates(m):
    m.mu = pb.Uniform()
    m.v = pb.Beta(30 * m.mu, 30 * (1 - m.mu)).each(3)
    m.y = pb.Binomial(8, m.v)
    return m.given(y=[1, 2, 5])


def effects(m):
    m.mu = pb.Normal(0, 2)
    m.v = pb.Normal(m.mu, 0.5).each(3)
    m.y = pb.Binomial(8, expit(m.v))
    return m.given(y=[1, 2, 5])


def shares(m):
    m.v = pb.Dirichlet([1, 1, 1])
    m.y = pb.Multinomial(8, m.v)
    return m.given(y=[1, 2, 5])


def cases(m):
    m.z = pb.Bernoulli(0.5)
    m.v = pb.Normal(m.z * np.array([0, 1, 3]), 1)
    m.y = pb.Normal(m.v, 2)
    return m.given(y=[1, 0, 1])


@pytest.mark.parametrize("model", [rates, effects, shares, cases])
@pytest.mark.parametrize("ask", [lambda post: post["v"], lambda post: post.predict("y")])
def test_every_kind_of_vector_agrees_with_its_draws(model, ask):
    options = ask(model(pb.Model()))
    draws = options.sample(60_000, rng=1)
    assert_within_errors(options, standings(draws), slack=(0.008, 0.03 * draws.std(axis=0).max()))


def test_an_option_from_elsewhere_is_independent_of_the_rest():
    b, mean, cov = coefficients()
    rng = np.random.default_rng(1)
    draws = np.c_[rng.multivariate_normal(mean, cov, 200_000), rng.gamma(2, 1, 200_000)]
    assert_within_errors([*b, pb.Gamma(2, rate=1)], standings(draws), slack=(0.004, 0.01))
    with pytest.raises(pb.PlainBayesError, match="several posteriors"):
        pb.prob_best([*b, *coefficients()[0]])


def test_independent_options_pass_on_their_errors():
    m = pb.Model()
    m.rate = pb.HalfCauchy(2)
    m.k = pb.Poisson(m.rate)
    options = [m.given(k=3)["rate"], m.given(k=5)["rate"]]
    assert pb.prob_best(options)[0].error >= options[0].quantile_error > 0
    assert type(pb.prob_best([pb.Beta(1, 2), pb.Beta(2, 1)])[0]) is float
