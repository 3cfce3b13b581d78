"""Hierarchies and regressions, against dense linear algebra on a grid of the scales."""

from functools import reduce

import numpy as np
import pytest
from scipy import integrate, special, stats
from scipy.special import expit

import plainbayes as pb

RNG = np.random.default_rng(3)
GROUP = np.repeat(np.arange(6), [1, 3, 5, 2, 4, 7])
X = RNG.normal(size=len(GROUP))
Y = 1 + RNG.normal(size=6)[GROUP] + 0.5 * X + RNG.normal(0, 0.7, len(GROUP))
LOG_TAU = np.linspace(-16, 4, 401)


class Dense:
    """y = design · x + noise, where x has covariance `prior(tau)` and tau ~ HalfNormal(1)."""

    def __init__(self, design, prior):
        self.taus, self.means, self.covs, logs = np.exp(LOG_TAU), [], [], []
        for tau in self.taus:
            total = design @ prior(tau) @ design.T + 0.49 * np.eye(len(Y))
            gain = prior(tau) @ design.T @ np.linalg.inv(total)
            self.means.append(gain @ Y)
            self.covs.append(prior(tau) - gain @ design @ prior(tau))
            logs.append(stats.multivariate_normal(cov=total).logpdf(Y) + stats.halfnorm.logpdf(tau))
        weights = np.exp(logs) * self.taus * 0.05
        self.log_evidence, self.weights = np.log(weights.sum()), weights / weights.sum()

    def normals(self, c):
        return np.array(self.means) @ c, np.sqrt(np.maximum(np.array(self.covs) @ c @ c, 1e-300))

    def moments(self, c):
        means, sds = self.normals(c)
        mean = self.weights @ means
        return mean, np.sqrt(self.weights @ (sds**2 + (means - mean) ** 2))

    def cdf(self, c, x):
        return self.weights @ stats.norm.cdf(x, *self.normals(c))


@pytest.fixture(scope="module")
def intercepts():
    """x is (mu, slope, the six deviations)."""
    design = np.column_stack([np.ones(len(X)), X, np.eye(6)[GROUP]])
    return Dense(design, lambda tau: np.diag([25, 4] + [tau**2] * 6))


def centred(m):
    m.theta = pb.Normal(m.mu, m.tau).each(6)
    return m.theta[GROUP] + m.slope * X


def not_centred(m):
    m.z = pb.Normal(0, 1).each(6)
    m.theta = m.mu + m.tau * m.z
    return X * m.slope + m.theta[GROUP]


def by_matrix(m):
    m.theta = pb.Normal(m.mu, m.tau).each(6)
    return np.eye(6)[GROUP] @ m.theta + m.slope * X


def one_by_one(m):
    for j in range(6):
        m[f"t{j}"] = pb.Normal(m.mu, m.tau)
    m.theta = [m[f"t{j}"] for j in range(6)]
    return m.theta[GROUP] + m.slope * X


def hierarchy(mean):
    m = pb.Model()
    m.mu, m.slope, m.tau = pb.Normal(0, 5), pb.Normal(0, 2), pb.HalfNormal(1)
    m.y = pb.Normal(mean(m), 0.7)
    return m, m.given(y=Y)


@pytest.mark.parametrize("mean", [centred, not_centred, by_matrix, one_by_one])
def test_random_intercepts_leave_only_the_scale_however_they_are_written(intercepts, mean):
    m, post = hierarchy(mean)
    unit = np.eye(8)
    assert [core.variables for core in post.solution.cores] == [[m.tau]]
    assert post.log_evidence == pytest.approx(intercepts.log_evidence, abs=1e-6)
    expected = np.array([intercepts.moments(unit[0] + unit[2 + j]) for j in range(6)])
    assert post["theta"].mean() == pytest.approx(expected[:, 0], abs=1e-6)
    assert post["theta"].std() == pytest.approx(expected[:, 1], abs=1e-6)
    assert post["theta"][2].cdf(1) == pytest.approx(intercepts.cdf(unit[0] + unit[4], 1), abs=1e-6)
    assert post.prob(m.theta[0] < m.theta[3]) == pytest.approx(
        intercepts.cdf(unit[2] - unit[5], 0), abs=1e-6
    )
    assert post[m.theta.mean()].std() == pytest.approx(
        intercepts.moments(unit[0] + unit[2:].mean(0))[1], abs=1e-6
    )
    new = post.predict(pb.Normal(m.mu, m.tau))
    assert new.var() == pytest.approx(
        post["mu"].var() + intercepts.weights @ intercepts.taus**2, abs=1e-6
    )


def test_a_product_of_two_coefficients_uses_their_correlation(intercepts):
    m, post = hierarchy(centred)
    products = [
        mean[0] * mean[1] + cov[0, 1]
        for mean, cov in zip(intercepts.means, intercepts.covs, strict=True)
    ]
    assert post[m.mu * m.slope].mean() == pytest.approx(intercepts.weights @ products, abs=1e-6)


def test_random_slopes_go_member_by_member_too():
    m = pb.Model()
    m.tau, m.mu = pb.HalfNormal(1), pb.Normal(0, 5)
    m.level, m.slope = pb.Normal(m.mu, m.tau).each(6), pb.Normal(0, m.tau / 2).each(6)
    m.y = pb.Normal(m.level[GROUP] + m.slope[GROUP] * X, 0.7)
    post = m.given(y=Y)
    design = np.column_stack([np.ones(len(X)), np.eye(6)[GROUP], np.eye(6)[GROUP] * X[:, None]])
    truth = Dense(design, lambda tau: np.diag([25] + [tau**2] * 6 + [tau**2 / 4] * 6))
    expected = np.array([truth.moments(c) for c in np.eye(13)[7:]])
    assert post["slope"].mean() == pytest.approx(expected[:, 0], abs=1e-6)
    assert post["slope"].std() == pytest.approx(expected[:, 1], abs=1e-6)
    assert post.sample(20_000, rng=0)["slope"].std(axis=0) == pytest.approx(
        expected[:, 1], rel=0.04
    )


def test_a_correlated_prior_joins_the_block():
    cov = np.array([[2.0, -0.9], [-0.9, 1.0]])
    design = np.column_stack([np.ones(len(X)), X])
    m = pb.Model()
    m.beta = pb.MultivariateNormal([0, 0], cov)
    m.y = pb.Normal(design @ m.beta, 0.7)
    post_cov = np.linalg.inv(np.linalg.inv(cov) + design.T @ design / 0.49)
    post = m.given(y=Y)
    assert post["beta"].mean() == pytest.approx(post_cov @ design.T @ Y / 0.49)
    assert post[m.beta[0] - m.beta[1]].var() == pytest.approx(post_cov @ [1, -1] @ [1, -1])


@pytest.mark.parametrize("prior", [pb.Flat(), pb.Uniform(-1e3, 1e3)])
def test_hundreds_of_coefficients_have_their_student_t_posterior(prior):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(400, 150))
    y = design @ rng.normal(size=150) + rng.normal(size=400)
    m = pb.Model()
    m.beta, m.sigma = prior.each(150), pb.Flat(0)
    m.y = pb.Normal(design @ m.beta, m.sigma)
    fit, (squares,), *_ = np.linalg.lstsq(design, y)
    beta = m.given(y=y)["beta"]
    assert beta.mean() == pytest.approx(fit)
    assert beta.var() == pytest.approx(
        np.linalg.inv(design.T @ design).diagonal() * squares / (249 - 2)
    )


def test_a_bound_that_holds_mass_is_kept():
    m = pb.Model()
    m.a, m.b = pb.Flat(), pb.Uniform(0, 0.4)
    m.y = pb.Normal(m.a + m.b * X, 0.7)
    centred_x = X - X.mean()
    free = pb.Normal(centred_x @ Y / (centred_x @ centred_x), 0.7 / np.sqrt(centred_x @ centred_x))
    assert m.given(y=Y)["b"].mean() == pytest.approx(free.truncate(0, 0.4).mean(), abs=1e-7)


def test_time_stamps_lose_no_digits():
    def spread_of_slope(origin):
        m = pb.Model()
        m.a, m.b, m.sigma = pb.Flat(), pb.Flat(), pb.HalfNormal(5)
        m.y = pb.Normal(m.a + m.b * (origin + np.arange(len(Y))), m.sigma)
        return m.given(y=origin + Y)["b"].std()

    assert spread_of_slope(1.7e9) == pytest.approx(spread_of_slope(0), rel=1e-6)


def test_effects_with_no_closed_form_have_right_quantiles_and_comparisons():
    trials, hits = np.array([10, 25, 8]), np.array([0, 9, 7])
    m = pb.Model()
    m.mu = pb.Normal(0, 2)
    m.e = pb.Normal(m.mu, 0.8).each(3)
    m.k = pb.Binomial(trials, expit(m.e))
    post = m.given(k=hits)
    e, mu = np.linspace(-10, 10, 4001), np.linspace(-6, 6, 121)[:, None]
    each = np.array(
        [
            stats.norm.pdf(e, mu, 0.8) * stats.binom.pmf(k, n, expit(e))
            for k, n in zip(hits, trials, strict=True)
        ]
    )
    weights = stats.norm.pdf(mu[:, 0], 0, 2) * each.sum(axis=2).prod(axis=0)
    each, weights = each / each.sum(axis=2, keepdims=True), weights / weights.sum()
    cdfs = each.cumsum(axis=2) - each / 2
    assert post["e"].cdf(-0.5) == pytest.approx(cdfs[:, :, 1900] @ weights, abs=5e-6)
    assert post[expit(m.e)].mean() == pytest.approx(each @ expit(e) @ weights, abs=1e-7)
    assert post.prob(m.e[0] > m.e[1]) == pytest.approx(
        (each[0] * cdfs[1]).sum(axis=1) @ weights, abs=5e-6
    )
    assert post.prob(m.e > -0.5) == pytest.approx(1 - cdfs[:, :, 1900] @ weights, abs=5e-6)


def test_an_edge_that_moves_with_each_member_is_in_its_limits():
    m = pb.Model()
    m.top = pb.Pareto(3, 1).each(2)
    m.y = pb.Uniform(0, m.top[[0, 0, 1, 1, 1]])
    top = m.given(y=[1.5, 2, 0.3, 0.5, 4])["top"]
    assert top.mean() == pytest.approx(stats.pareto([5, 6], scale=[2, 4]).mean())
    assert top.std() == pytest.approx(stats.pareto([5, 6], scale=[2, 4]).std())


def test_groups_within_groups_agree_with_the_exact_block():
    school, y = np.array([0, 0, 1, 1, 1]), np.array([0.3, 1.1, -0.8, 0.1, -1.9])

    m = pb.Model()
    m.mu = pb.Normal(0, 1)
    m.school = pb.Normal(m.mu, 0.6).each(2)
    m.room = pb.Normal(m.school[school], 0.5)
    m.y = pb.Normal(m.room, 0.4)
    exact = m.given(y=y)
    numerical = pb.Posterior(
        exact.graph, exact.evidence, frozenset({"integrate_gaussian_blocks", "update"})
    )
    assert [core.variables for core in numerical.solution.cores] == [[m.mu]]
    for name in ("mu", "school", "room"):
        assert numerical[name].mean() == pytest.approx(exact[name].mean(), abs=1e-6)
        assert numerical[name].std() == pytest.approx(exact[name].std(), abs=1e-6)


def test_a_count_of_hidden_labels():
    rng = np.random.default_rng(0)
    y = rng.normal(3 * (rng.random(80) < 0.3), 1)
    m = pb.Model()
    m.w = pb.Beta(1, 1)
    m.z = pb.Bernoulli(m.w).each(80)
    m.y = pb.Normal(3 * m.z, 1)
    post = m.given(y=y)
    # Right value: the likelihood of each count, from a product of polynomials, times its prior.
    ways = reduce(np.convolve, stats.norm.pdf(y[:, None], [0, 3]))
    counts = np.arange(81)
    truth = ways * special.beta(1 + counts, 81 - counts)
    truth /= truth.sum()
    assert post[m.z.sum()].mean() == pytest.approx(counts @ truth, rel=1e-6)
    assert post[(m.z == 0).sum()].cdf(80 - counts[::-1]) == pytest.approx(
        truth[::-1].cumsum(), abs=1e-6
    )
    assert post.prob(m.z.sum() > 27) == pytest.approx(truth[28:].sum(), rel=1e-5)
    assert "convolve" in str(post.explain(m.z.sum()))


def test_variable_selection_weighs_every_subset_of_the_predictors():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 5))
    y = 0.5 * x[:, 0] + rng.normal(size=30)
    m = pb.Model()
    m.z, m.b = pb.Bernoulli(0.3).each(5), pb.Normal(0, 2).each(5)
    m.y = pb.Normal(x @ (m.z * m.b), 1)
    post, subsets = m.given(y=y), np.indices((2,) * 5).reshape(5, -1).T
    logs = [stats.multivariate_normal.logpdf(y, cov=np.eye(30) + 4 * x * z @ x.T) for z in subsets]
    logs += stats.bernoulli.logpmf(subsets, 0.3).sum(axis=1)
    assert post.log_evidence == pytest.approx(special.logsumexp(logs), abs=1e-9)
    assert post["z"].mean() == pytest.approx(special.softmax(logs) @ subsets, abs=1e-9)
    assert "z" in str(post.explain())


def test_a_new_axis_normalises_the_rows_of_a_table():
    m = pb.Model()
    m.b = pb.Normal(0, 1)
    x, y = np.array([-1, 0.5, 2]), [0, 1, 1]
    odds = np.exp(np.column_stack([0 * x, m.b * x]))
    m.y = pb.Categorical(odds / odds.sum(axis=1)[:, None])
    b = np.linspace(-9, 9, 2001)
    shares = stats.norm.pdf(b) * expit(np.outer(b, x * [-1, 1, 1])).prod(axis=1)
    assert m.given(y=y)["b"].mean() == pytest.approx(b @ shares / shares.sum())
    assert m.y[None, :].shape == (1, 3)


@pytest.mark.parametrize("family", [pb.Normal, pb.LogNormal])
def test_members_that_share_nothing_are_solved_one_by_one(family):
    y, arm = np.random.default_rng(0).lognormal(size=60), np.arange(60) % 6
    m, alone = pb.Model(), pb.Model()
    m.mu, m.sigma = pb.Normal(0, 5).each(6), pb.HalfNormal(2).each(6)
    alone.mu, alone.sigma = pb.Normal(0, 5), pb.HalfNormal(2)
    m.y, alone.y = family(m.mu[arm], m.sigma[arm]), family(alone.mu, alone.sigma)
    post, each = m.given(y=y), [alone.given(y=y[arm == j]) for j in range(6)]
    assert [core.dims for core in post.solution.cores] == [1] * 6
    assert post.log_evidence == pytest.approx(sum(x.log_evidence for x in each), abs=1e-6)
    assert post["mu"].std() == pytest.approx([x["mu"].std() for x in each], rel=1e-5)


def test_a_weighted_average_of_many_chances():
    rng = np.random.default_rng(0)
    sizes, shares = rng.integers(3, 40, 30), rng.dirichlet(np.ones(30))
    m = pb.Model()
    m.b = pb.Normal(0, 1.5).each(30)
    m.y = pb.Normal(m.b, 2 / np.sqrt(sizes))
    y, variances = rng.normal(0, 1.5, 30), 1 / (1 / 1.5**2 + sizes / 4)
    m.tau = pb.Normal(m.b.sum(), 1e4)  # ties them into one block, and says next to nothing
    found = m.given(y=y, tau=0)[shares @ expit(m.b)]
    draws = expit(rng.normal(variances * sizes / 4 * y, variances**0.5, (400_000, 30))) @ shares
    levels, sd = [0.05, 0.5, 0.95], draws.std()
    assert 1e-3 < found.quantile_error < 0.03
    assert found.mean() == pytest.approx(draws.mean(), abs=found.error * sd)
    assert found.quantile(levels) == pytest.approx(
        np.quantile(draws, levels), abs=found.quantile_error * sd
    )


def test_shares_of_a_dirichlet_add_up_and_compete_exactly():
    m, alphas = pb.Model(), np.array([9, 8, 5, 3, 2, 1])
    m.p = pb.Dirichlet(alphas)
    post, draws = m.given(), np.random.default_rng(0).dirichlet(alphas, 400_000)
    assert post[m.p[0] + m.p[3]].cdf(0.4) == pytest.approx(stats.beta.cdf(0.4, 12, 16), abs=1e-6)
    assert post.prob(m.p[4] > m.p[2]) == pytest.approx(stats.beta.sf(0.5, 2, 5), rel=1e-6)
    first = integrate.quad(
        lambda x: stats.gamma.pdf(x, 9) * stats.gamma.cdf(x, alphas[1:]).prod(), 0, np.inf
    )[0]
    assert pb.prob_best(post["p"])[0] == pytest.approx(first, abs=1e-8)
    wins, losses = np.eye(6)[draws.argmax(axis=1)], draws.max(axis=1, keepdims=True) - draws
    assert pb.prob_best(post["p"]) == pytest.approx(wins.mean(axis=0), abs=3e-3)
    assert pb.expected_loss(post["p"]) == pytest.approx(losses.mean(axis=0), abs=1e-3)


def test_the_greatest_and_a_rank_among_many_members():
    y, scales = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    m = pb.Model()
    m.mu = pb.Normal(0, 5)
    m.theta = pb.Normal(m.mu, 6).each(8)
    m.y = pb.Normal(m.theta, scales)
    post = m.given(y=y)
    cov = np.linalg.inv(np.linalg.inv(25 + 36 * np.eye(8)) + np.diag(1 / scales**2))
    draws = np.random.default_rng(5).multivariate_normal(cov @ (y / scales**2), cov, 2_000_000)
    greatest, rank = post[m.theta.max()], post[(m.theta > m.theta[0]).sum()]
    tops, levels = draws.max(axis=1), [0.02, 0.5, 0.98]
    assert greatest.mean() == pytest.approx(tops.mean(), abs=greatest.error * tops.std())
    assert greatest.quantile(levels) == pytest.approx(
        np.quantile(tops, levels), abs=greatest.quantile_error * tops.std()
    )
    shares = np.bincount((draws > draws[:, :1]).sum(axis=1)) / len(draws)
    assert rank.pmf(np.arange(8)) == pytest.approx(shares, abs=rank.quantile_error)
    assert max(greatest.quantile_error, rank.quantile_error) < 0.03
    assert "draws" in str(post.explain(m.theta.max()))
    with pytest.raises(pb.AccuracyError, match="undefined"):
        post[np.log(m.theta.max() - m.theta.mean() - 4)].median()


def test_draws_do_not_make_a_heavy_tailed_greatest_seem_light():
    m = pb.Model()
    m.mu = pb.Normal(0, 1)
    m.x = pb.Cauchy(m.mu, 1).each(8)
    greatest = m.given()[m.x.max()]
    assert 3 < greatest.median() < 4.5
    assert greatest.std() == np.inf


def test_the_greatest_of_more_members_than_a_batch_has_draws():
    m = pb.Model()
    m.mu = pb.Normal(0, 1)
    m.u = pb.Normal(m.mu, 1).each(1500)
    m.y = pb.Normal(m.u, 1)
    greatest = m.given(y=np.zeros(1500))[m.u.max()]
    # The members are all but independent, each with a variance of 1/2.
    truth = stats.norm.ppf(0.5 ** (1 / 1500)) * 0.5**0.5
    assert greatest.median() == pytest.approx(truth, abs=0.02)
