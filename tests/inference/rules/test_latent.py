"""Latent Gaussian models, on simulated data, against importance sampling of a density by hand."""

import pickle
from functools import cache

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import betaln, expit, log_expit, logsumexp, softmax

import plainbayes as pb
from plainbayes.inference.conditionals.latent import Latent

RNG = np.random.default_rng(7)
ROWS = 120
X = RNG.normal(size=(ROWS, 13))
SITE, ITEM = np.arange(ROWS) % 6, RNG.integers(5, size=ROWS)
WON = RNG.random(ROWS) < expit(X @ RNG.normal(0, 0.3, 13) - 0.5)
COUNTS = RNG.poisson(np.exp(0.3 + RNG.normal(0, 0.8, 6)[SITE] + RNG.normal(0, 0.6, 5)[ITEM]))
TIMES = np.exp(1 + X[:, :6] @ RNG.normal(0, 0.3, 6)) * RNG.weibull(1.5, ROWS)
IS_ALIVE, TIMES = TIMES > 4, np.minimum(TIMES, 4)
normal = stats.norm.logpdf


def logistic(m):
    m.b = pb.Normal(0, 1).each(13)
    m.y = pb.Bernoulli(expit(X @ m.b))

    def density(u):
        return normal(u).sum(0) + log_expit(np.where(WON, 1, -1)[:, None] * (X @ u)).sum(0), u

    return WON, list(m.b), density


def crossed(m):
    m.a, m.s, m.t = pb.Normal(0, 2), pb.LogNormal(0, 0.5), pb.LogNormal(0, 0.5)
    m.u, m.z = pb.Normal(0, m.s).each(6), pb.Normal(0, 1).each(5)
    m.y = pb.Poisson(np.exp(m.a + m.u[SITE] + m.t * m.z[ITEM]))

    def density(u):
        a, (s, t), site, item = u[0], np.exp(u[1:3]), u[3:9], u[9:]
        logs = normal(a, 0, 2) + normal(u[1:3], 0, 0.5).sum(0)
        logs += normal(site, 0, s).sum(0) + normal(item, 0, t).sum(0)
        logs += stats.poisson.logpmf(COUNTS[:, None], np.exp(a + site[SITE] + item[ITEM])).sum(0)
        return logs, np.vstack([a, s, t, site, item / t])

    return COUNTS, [m.a, m.s, m.t, *m.u, *m.z], density


def one_slope(m):
    """Three unknowns beside a plate, for which quadrature would take seconds."""
    m.a, m.b, m.s = pb.Normal(0, 2), pb.Normal(0, 2), pb.LogNormal(0, 0.5)
    m.u = pb.Normal(0, m.s).each(6)
    m.y = pb.Poisson(np.exp(m.a + m.b * X[:, 0] + m.u[SITE]))

    def density(u):
        s, eta = np.exp(u[2]), u[0] + X[:, :1] * u[1] + u[3:][SITE]
        logs = normal(u[:2], 0, 2).sum(0) + normal(u[2], 0, 0.5) + normal(u[3:], 0, s).sum(0)
        logs += stats.poisson.logpmf(COUNTS[:, None], np.exp(eta)).sum(0)
        return logs, np.vstack([u[:2], s, u[3:]])

    return COUNTS, [m.a, m.b, m.s, *m.u], density


def survival(m):
    m.k, m.a, m.b = pb.LogNormal(0, 1), pb.Flat(), pb.Normal(0, 2).each(6)
    m.y = pb.Weibull(m.k, np.exp(m.a + X[:, :6] @ m.b))

    def density(u):
        k, t = np.exp(u[0]), np.log(TIMES)[:, None]
        z = k * (t - u[1] - X[:, :6] @ u[2:])
        rows = ~IS_ALIVE[:, None] * (u[0] + z - t) - np.exp(z)
        return normal(u[0]) + normal(u[2:], 0, 2).sum(0) + rows.sum(0), np.vstack([k, u[1:]])

    return pb.Censored(TIMES, right=IS_ALIVE), [m.k, m.a, *m.b], density


HEAVY = X[:, :5] @ RNG.normal(0, 0.5, 5) + RNG.standard_t(3, ROWS)
SOME_ZEROS = RNG.poisson(np.exp(1.5 + X[:, :5] @ RNG.normal(0, 0.3, 5))) * (RNG.random(ROWS) < 0.7)
SHARES = RNG.beta(*8 * expit(np.outer([1, -1], X[:, :5] @ RNG.normal(0, 0.5, 5))))


def robust(m):
    m.s, m.b = pb.LogNormal(0, 1), pb.Cauchy(0, 2).each(5)
    m.y = pb.StudentT(4, X[:, :5] @ m.b, m.s)

    def density(u):
        rows = stats.t.logpdf(HEAVY[:, None], 4, X[:, :5] @ u[1:], np.exp(u[0]))
        logs = normal(u[0]) + stats.cauchy.logpdf(u[1:], 0, 2).sum(0) + rows.sum(0)
        return logs, np.vstack([np.exp(u[0]), u[1:]])

    return HEAVY, [m.s, *m.b], density


def inflated(m):
    m.p, m.a, m.b = pb.Uniform(0, 1), pb.Normal(0, 2), pb.Normal(0, 2).each(5)
    m.y = pb.ZeroInflated(pb.Poisson(np.exp(m.a + X[:, :5] @ m.b)), m.p)

    def density(u):
        p, y = expit(u[0]), SOME_ZEROS[:, None]
        rows = p * (y == 0) + (1 - p) * stats.poisson.pmf(y, np.exp(u[1] + X[:, :5] @ u[2:]))
        logs = np.log(p * (1 - p)) + normal(u[1:], 0, 2).sum(0) + np.log(rows).sum(0)
        return logs, np.vstack([p, u[1:]])

    return SOME_ZEROS, [m.p, m.a, *m.b], density


def shares(m):
    m.k, m.b = pb.LogNormal(2, 1), pb.Normal(0, 2).each(5)
    m.y = pb.Beta(mean=expit(X[:, :5] @ m.b), strength=m.k)

    def density(u):
        k, eta, y = np.exp(u[0]), X[:, :5] @ u[1:], SHARES[:, None]
        a, b = k * expit(eta), k * expit(-eta)
        rows = (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - betaln(a, b)
        return normal(u[0], 2) + normal(u[1:], 0, 2).sum(0) + rows.sum(0), np.vstack([k, u[1:]])

    return SHARES, [m.k, *m.b], density


@cache
@np.errstate(all="ignore")
def solved(build):
    """The posterior and its quantities; and their weighted values, and the log evidence."""
    m = pb.Model()
    data, quantities, density = build(m)
    dims = len(quantities)
    found = optimize.minimize(lambda u: -density(u[:, None])[0][0], np.zeros(dims))
    centre, covariance = found.x, 1.5 * found.hess_inv
    for power in (13, 14, 17):
        uniforms = stats.qmc.Sobol(dims + 1, rng=power).random_base2(power).T.clip(1e-12)
        z = stats.norm.ppf(uniforms[1:]) / np.sqrt(stats.gamma.ppf(uniforms[0], 6, scale=1 / 6))
        u = centre[:, None] + np.linalg.cholesky(covariance) @ z
        logs, values = density(u)
        logs = np.fmax(logs - stats.multivariate_t.logpdf(u.T, centre, covariance, 12), -np.inf)
        weights = softmax(logs)
        centre, covariance = u @ weights, np.cov(u, aweights=weights)
    assert weights @ weights < 1 / 30_000
    return m.given(y=data), quantities, values, weights, logsumexp(logs) - np.log(len(logs))


def moments(values, weights):
    mean = values @ weights
    return mean, np.sqrt((values - mean) ** 2 @ weights)


# About three standard errors of the importance sampler, in sds.
NOISE = 0.01
MODELS = pytest.mark.parametrize("build", [logistic, crossed, survival])


@pytest.mark.parametrize(
    "build", [logistic, crossed, one_slope, survival, robust, inflated, shares]
)
def test_marginals_are_within_their_stated_errors(build):
    post, quantities, values, weights, _ = solved(build)
    assert any(isinstance(each, Latent) for each in post.solution.plan.conditionals)
    assert 0 < post.error < 0.02
    for quantity, own in zip(quantities, values, strict=True):
        found, (mean, sd) = post[quantity], moments(own, weights)
        assert [found.mean(), found.std()] == pytest.approx(
            [mean, sd], abs=(found.error + NOISE) * sd
        )
        levels = [0.05, 0.5, 0.95]
        right = np.quantile(own, levels, weights=weights, method="inverted_cdf")
        slack = (found.quantile_error + 2 * NOISE) * sd
        assert found.quantile(levels) == pytest.approx(right, abs=slack)


@pytest.mark.parametrize("build", [logistic, crossed, robust, inflated, shares])
def test_the_evidence_is_within_its_stated_error(build):
    post, *_, log_evidence = solved(build)
    assert abs(post.log_evidence - log_evidence) < post.log_evidence.error + NOISE < 0.05


@MODELS
def test_events_and_derived_quantities_keep_the_dependence(build):
    post, (*_, a, b), (*_, x, y), weights, _ = solved(build)
    (first, _), (second, _) = moments(x, weights), moments(y, weights)
    chance = post.prob((a > first) & (b - a > second - first))
    assert abs(chance - ((x > first) & (y - x > second - first)) @ weights) < chance.error + NOISE
    found, (mean, sd) = post[np.exp(a + b)], moments(np.exp(x + y), weights)
    assert [found.mean(), found.std()] == pytest.approx([mean, sd], abs=(found.error + NOISE) * sd)


@MODELS
def test_draws_have_the_posteriors_moments_and_skew(build):
    post, _, values, weights, _ = solved(build)
    draws = np.vstack([each.T for each in post.sample(20_000, rng=0).values()])
    mean = values @ weights
    sd = np.sqrt((values - mean[:, None]) ** 2 @ weights)
    ours, theirs = ((each - mean[:, None]) / sd[:, None] for each in (draws, values))
    assert np.abs(ours.mean(axis=1)).max() < 0.035
    assert np.abs(np.cov(ours) - np.cov(theirs, aweights=weights)).max() < 0.07
    assert ours[-5:] ** 3 @ np.full(20_000, 5e-5) == pytest.approx(
        theirs[-5:] ** 3 @ weights, abs=0.12
    )


def test_a_prediction_averages_over_the_predictor():
    post, b, values, weights, _ = solved(logistic)
    found = post.predict(pb.Bernoulli(expit(2 * b[0] - b[1]))).mean()
    assert found == pytest.approx(expit(2 * values[0] - values[1]) @ weights, abs=2e-3)


def test_the_step_is_explained_and_the_posterior_can_be_pickled():
    post = solved(crossed)[0]
    assert "expectation propagation, given s and t" in " ".join(str(post.explain()).split())
    assert pickle.loads(pickle.dumps(post))["s"].mean() == post["s"].mean()


def test_a_large_bias_is_refused_where_nothing_else_applies():
    """Six like yes/no rows for each level, and large spreads: no Normal is near that posterior."""
    rng, m = np.random.default_rng(0), pb.Model()
    site, item = np.arange(360) % 60, rng.permutation(360) % 60
    m.u, m.v = pb.Normal(0, 8).each(60), pb.Normal(0, 1).each(60)
    m.y = pb.Bernoulli(expit(m.u[site] + m.v[item]))
    with pytest.raises(pb.PlainBayesError):
        m.given(y=(site % 3 == 0))


def test_flat_priors_on_equal_columns_are_improper():
    m = pb.Model()
    m.b = pb.Flat().each(14)
    m.y = pb.Bernoulli(expit(np.column_stack([X, X[:, 0]]) @ m.b))
    with pytest.raises(pb.ImproperError):
        m.given(y=WON)


def test_a_precision_has_no_mass_at_zero_though_its_prior_has_a_pole():
    """With large counts, each group's log mean is a Normal reading of its effect."""
    rng, m, site = np.random.default_rng(1), pb.Model(), np.arange(ROWS) % 12
    counts = rng.poisson(np.exp(7 + rng.normal(0, 0.2, 12)[site]))
    m.b, m.tau = pb.Normal(0, 1e-4).each(4), pb.Gamma(0.001, rate=0.001)
    m.u = pb.Normal(7, m.tau**-0.5).each(12)
    m.y = pb.Poisson(np.exp(X[:, :4] @ m.b + m.u[site]))
    post, totals = m.given(y=counts), np.bincount(site, counts)
    s = np.geomspace(0.01, 100, 3000)
    logs = normal(np.log(totals / 10)[:, None], 7, np.sqrt(s**2 + 1 / totals[:, None])).sum(0)
    weights = softmax(logs + stats.gamma.logpdf(s**-2, 0.001, scale=1000) - 2 * np.log(s))
    found, right = post[m.tau**-0.5], moments(s, weights)
    assert post.solution.plan.bias.moments
    assert [found.mean(), found.std()] == pytest.approx(right, abs=5e-3 * right[1])


def test_a_combination_that_is_always_zero_is_a_point():
    m = pb.Model()
    m.b = pb.Normal(0, 1).each(13)
    m.y = pb.Bernoulli(expit(np.vstack([X[1:], np.zeros(13)]) @ m.b))
    post = m.given(y=WON)
    assert post.solution.plan.bias.moments
    assert (post.prob(m.b > m.b[0])[0], post.prob(m.b >= m.b[0])[0]) == (0, 1)


def test_the_bias_is_in_every_error_and_grows_with_a_long_tail():
    post, b, *_ = solved(logistic)
    bias = post.solution.plan.bias
    assert post.joint(b[0], b[1]).corr().error > bias.moments
    assert post[np.exp(8 * b[0])].error > 10 * post[np.exp(b[0])].error > 10 * bias.moments
    with pytest.raises(pb.AccuracyError):
        post[b[0]].logsf(30)


@pytest.mark.parametrize("skipped", [(), ("integrate_latent_gaussian",)])
@pytest.mark.parametrize(("share", "has_leverage"), [(0.3, False), (0.45, False), (0.2, True)])
def test_a_close_fit_with_outliers_is_found_beside_one_wide_bell(share, has_leverage, skipped):
    """The wide bell is a peak too, and the one that a climb from the priors reaches."""
    rng, x = np.random.default_rng(1), X[:, :4].copy()
    is_wild = np.arange(ROWS) < share * ROWS
    y = x @ [1, 0.5, 0, -1] + 0.1 * rng.normal(size=ROWS) + 10 * is_wild
    x[is_wild, 0] -= 4 * has_leverage
    m = pb.Model(tol=0.03)
    m.a, m.b = pb.Normal(0, 10), pb.Normal(0, 5).each(4)
    m.s, m.df = pb.HalfNormal(5), pb.Gamma(2, rate=0.1)
    m.y = pb.StudentT(m.df, m.a + x @ m.b, m.s)
    prior = m.given()
    post = pb.Posterior(prior.graph, prior.evidence, frozenset(skipped)).given(y=y)
    assert [post["a"].mean(), *post["b"].mean()] == pytest.approx([0, 1, 0.5, 0, -1], abs=0.06)


def test_a_group_that_may_follow_either_of_its_rows_is_not_taken_for_one_peak():
    groups = np.arange(120) // 2
    y = np.repeat(np.random.default_rng(0).normal(0, 5, 60), 2) + np.tile([-0.2, 0.2], 60)
    y[:2] = -6, 6
    m = pb.Model()
    m.b, m.u = pb.Normal(0, 0.01).each(30), pb.Normal(0, 5).each(60)
    m.y = pb.StudentT(8, np.random.default_rng(1).normal(size=(120, 30)) @ m.b + m.u[groups], 0.3)
    with pytest.raises(pb.LimitError):
        m.given(y=y)


def test_a_cauchy_prior_keeps_its_tail_where_the_data_are_separated():
    m = pb.Model()
    m.b, m.c = pb.Normal(0, 1).each(4), pb.Cauchy(0, 2.5)
    m.y = pb.Bernoulli(expit(X[:, :4] @ m.b + m.c * (np.arange(ROWS) < 10) * WON))
    assert m.given(y=WON)["c"].mean() == np.inf


def test_sweeps_need_not_converge_where_there_is_no_mass():
    rng = np.random.default_rng(0)
    group = rng.integers(9, size=40)
    y = rng.normal(0, 0.7, 9)[group] + rng.standard_t(2, 40)
    m = pb.Model()
    m.mu, m.tau, m.sigma = pb.Normal(0, 4), pb.HalfNormal(3), pb.HalfNormal(2)
    m.df = pb.Gamma(2, rate=0.1)
    m.u = pb.Normal(0, m.tau).each(9)
    m.y = pb.StudentT(m.df, m.mu + m.u[group], m.sigma)
    post = m.given(y=y)
    (latent,) = (each for each in post.solution.plan.conditionals if isinstance(each, Latent))
    assert not latent.fit.solved.has_converged.all() and post.error < 0.05


def test_a_prior_whose_middle_would_overflow_the_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4))
    m = pb.Model()
    m.a, m.b, m.shape = pb.Normal(0, 7), pb.Normal(0, 3).each(4), pb.Gamma(1, rate=0.02)
    m.y = pb.Weibull(m.shape, np.exp(m.a + x @ m.b))
    post = m.given(y=50 * rng.weibull(1.3, 300))
    assert any(isinstance(each, Latent) for each in post.solution.plan.conditionals)
    assert post["shape"].mean() == pytest.approx(1.3, abs=3 * post["shape"].std())
