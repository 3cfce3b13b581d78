"""The textbook's conjugate results come out by name, and agree with its formulas."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import plainbayes as pb
from plainbayes.inference.posterior import Posterior

Y = np.array([9.8, 11.2, 10.4, 12.1, 8.7, 10.9, 11.5, 9.3])
N, T = len(Y), np.arange(8.0)
X, GROUP = np.c_[np.ones(N), T], np.arange(N) % 2
LEVELS = np.array([0.01, 0.3, 0.95])
GAMMA, INVERSE, REFERENCE = pb.Gamma(3, rate=2), pb.InverseGamma(3, 4), pb.LogUniform()


def assert_is(found, name, twin):
    assert repr(found).startswith(name + "(")
    assert found.error == 0
    for level in LEVELS:
        assert_allclose(found.quantile(level), twin.ppf(level), rtol=1e-9)


def one_unknown(prior, likelihood):
    m = pb.Model()
    m.t = prior
    m.y = likelihood(m.t)
    return m


# For each: the prior, the likelihood, and the density of one value in mpmath.
def normal(y, sd):
    return mpmath.npdf(y, 10, sd)


def weibull(y, scale):
    return 1.7 / scale * (y / scale) ** 0.7 * mpmath.exp(-((y / scale) ** 1.7))


PAIRS = {
    "variance": (INVERSE, lambda t: pb.Normal(10, np.sqrt(t)), lambda y, t: normal(y, t**0.5)),
    "precision": (GAMMA, lambda t: pb.Normal(10, t**-0.5), lambda y, t: normal(y, t**-0.5)),
    "scaled precision": (
        GAMMA,
        lambda t: pb.Normal(10, 1 / np.sqrt(3 * t)),
        lambda y, t: normal(y, (3 * t) ** -0.5),
    ),
    "log variance": (
        INVERSE,
        lambda t: pb.LogNormal(2, t**0.5),
        lambda y, t: mpmath.npdf(mpmath.log(y), 2, t**0.5) / y,
    ),
    "half normal": (
        INVERSE,
        lambda t: pb.HalfNormal(t**0.5),
        lambda y, t: 2 * mpmath.npdf(y, 0, t**0.5),
    ),
    "mean wait": (INVERSE, lambda t: pb.Exponential(scale=t), lambda y, t: mpmath.exp(-y / t) / t),
    "gamma mean": (
        INVERSE,
        lambda t: pb.Gamma(2, mean=t),
        lambda y, t: 4 * y / t**2 * mpmath.exp(-2 * y / t),
    ),
    "inverse gamma": (
        GAMMA,
        lambda t: pb.InverseGamma(2, t),
        lambda y, t: t**2 / y**3 * mpmath.exp(-t / y),
    ),
    "laplace": (
        INVERSE,
        lambda t: pb.Laplace(10, t),
        lambda y, t: mpmath.exp(-abs(y - 10) / t) / (2 * t),
    ),
    "pareto": (GAMMA, lambda t: pb.Pareto(t, 8), lambda y, t: t * (8 / y) ** t / y),
    "lomax": (GAMMA, lambda t: pb.Lomax(t, 8), lambda y, t: t * (8 / (8 + y)) ** t / (8 + y)),
    "weibull": (
        INVERSE,
        lambda t: pb.Weibull(1.7, t ** (1 / 1.7)),
        lambda y, t: weibull(y, t ** (1 / 1.7)),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_gamma_kernel_keeps_the_priors_family_and_has_the_exact_evidence(name):
    prior, likelihood, density = PAIRS[name]
    m = one_unknown(prior, likelihood)
    post = m.given(y=Y[:4])
    assert type(post["t"]) is type(prior)

    def joint(t):
        before = 4 * t**2 * mpmath.exp(-2 * t) if prior is GAMMA else 32 / t**4 * mpmath.exp(-4 / t)
        return before * mpmath.fprod(density(y, t) for y in Y[:4].tolist())

    edges = [0, *post["t"].quantile(LEVELS), mpmath.inf]
    total = mpmath.quad(lambda t: joint(t) / joint(edges[2]), edges) * joint(edges[2])
    assert post.log_evidence == pytest.approx(float(mpmath.log(total)), abs=1e-9)
    assert_allclose(post["t"].pdf(edges[1:4]), [float(joint(t) / total) for t in edges[1:4]], 1e-9)
    later = one_unknown(post["t"], likelihood).given(y=Y[4:])
    for whole in (m.given(y=Y), post.given(y=Y[4:])):
        assert_allclose(later["t"].parameters, whole["t"].parameters, rtol=1e-12)
        assert post.log_evidence + later.log_evidence == pytest.approx(whole.log_evidence)


def test_a_standard_deviation_is_the_root_of_an_inverse_gamma():
    m = one_unknown(REFERENCE, lambda t: pb.Normal(10, t))
    post, squares = m.given(y=Y), np.sum((Y - 10) ** 2)
    assert_is(post["t"], "√InverseGamma", stats.gengamma(N / 2, -2, scale=np.sqrt(squares / 2)))
    assert_is(post[m.t**2], "InverseGamma", stats.invgamma(N / 2, scale=squares / 2))
    assert_is(post[1 / m.t**2], "Gamma", stats.gamma(N / 2, scale=2 / squares))
    assert_is(post.predict(m.y), "StudentT", stats.t(N, 10, np.sqrt(squares / N)))
    first = m.given(y=Y[:3])["t"]
    later = one_unknown(first, lambda t: pb.Normal(10, t)).given(y=Y[3:])
    assert_allclose(later["t"].parameters, post["t"].parameters, rtol=1e-12)


@pytest.mark.parametrize("count", [0, 1, 2, N])
@pytest.mark.parametrize("by_precision", [False, True])
def test_the_normal_inverse_gamma_model(count, by_precision):
    m, y = pb.Model(), Y[:count]
    m.t = pb.Gamma(3, rate=4) if by_precision else INVERSE
    variance = 1 / m.t if by_precision else m.t
    m.mu = pb.Normal(9, np.sqrt(variance / 2))
    m.y = pb.Normal(m.mu, np.sqrt(variance))
    post = m.given(y=y[:1]).given(y=y[1:]) if count > 1 else m.given(y=y)
    weight, mean = 2 + count, (2 * 9 + y.sum()) / (2 + count)
    shape, scale = 3 + count / 2, 4 + (np.sum((y - mean) ** 2) + 2 * (mean - 9) ** 2) / 2
    assert_is(post[variance], "InverseGamma", stats.invgamma(shape, scale=scale))
    assert_is(post["mu"], "StudentT", stats.t(2 * shape, mean, np.sqrt(scale / shape / weight)))
    spread = np.sqrt(scale / shape * (1 + 1 / weight))
    assert_is(post.predict(m.y), "StudentT", stats.t(2 * shape, mean, spread))
    if count:
        marginal = stats.multivariate_t(np.full(count, 9), 4 / 3 * (np.eye(count) + 1 / 2), df=6)
        assert post.log_evidence == pytest.approx(marginal.logpdf(y), abs=1e-10)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (0, 1e-30), (0, 1e30), (1e4, 1)])
def test_the_reference_prior_gives_students_interval(origin, unit):
    m, y = pb.Model(), origin + unit * Y
    m.mu, m.sigma = pb.Flat(), REFERENCE
    m.y = pb.Normal(m.mu, m.sigma)
    post = m.given(y=y)
    assert_is(post["mu"], "StudentT", stats.t(N - 1, y.mean(), stats.sem(y)))
    assert post.error == 0
    expected = stats.ttest_1samp(y, origin + 10 * unit, alternative="greater").pvalue
    assert post.prob(m.mu < origin + 10 * unit) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("as_vector", [False, True])
def test_two_means_with_one_variance_give_the_pooled_t_test(as_vector):
    m = pb.Model()
    m.sigma = REFERENCE
    if as_vector:
        m.mu = pb.Flat().each(2)
        m.y = pb.Normal(m.mu[GROUP], m.sigma)
        post, (a, b) = m.given(y=Y), m.mu
    else:
        m.a, m.b = pb.Flat(), pb.Flat()
        m.y, m.z = pb.Normal(m.a, m.sigma), pb.Normal(m.b, m.sigma)
        post, a, b = m.given(y=Y[::2], z=Y[1::2]), m.a, m.b
    test = stats.ttest_ind(Y[::2], Y[1::2], alternative="greater")
    assert post.prob(a < b) == pytest.approx(test.pvalue, abs=1e-6)
    interval = stats.ttest_ind(Y[::2], Y[1::2]).confidence_interval(0.9)
    assert post[a - b].interval(0.9) == pytest.approx(tuple(interval), rel=1e-9)


def test_a_line_under_the_reference_prior_is_least_squares():
    m = pb.Model()
    m.a, m.b, m.sigma = pb.Flat(), pb.Flat(), REFERENCE
    m.y = pb.Normal(m.a + m.b * T, m.sigma)
    post, fit = m.given(y=Y), stats.linregress(T, Y)
    assert_is(post["a"], "StudentT", stats.t(N - 2, fit.intercept, fit.intercept_stderr))
    assert_is(post["b"], "StudentT", stats.t(N - 2, fit.slope, fit.stderr))
    draws = post.sample(4000, rng=0)
    correlation = -T.mean() / np.sqrt(np.mean(T**2))
    assert np.corrcoef(draws["a"], draws["b"])[0, 1] == pytest.approx(correlation, abs=0.04)
    assert stats.kstest(draws["b"], post["b"].cdf).statistic < 0.04


def test_a_regression_with_a_correlated_conjugate_prior():
    m, before, spread = pb.Model(), np.array([9.0, 0.5]), np.array([[100, 5], [5, 10.0]])
    m.v = INVERSE
    m.beta = pb.MultivariateNormal(before, m.v * spread)
    m.y = pb.Normal(X @ m.beta, np.sqrt(m.v))
    post, cov = m.given(y=Y), np.linalg.inv(X.T @ X + np.linalg.inv(spread))
    mean, whole = cov @ (X.T @ Y + np.linalg.solve(spread, before)), np.eye(N) + X @ spread @ X.T
    shape, scale = 3 + N / 2, 4 + (Y - X @ before) @ np.linalg.solve(whole, Y - X @ before) / 2
    assert_is(post["v"], "InverseGamma", stats.invgamma(shape, scale=scale))
    twin = stats.t(2 * shape, mean, np.sqrt(scale / shape * cov.diagonal()))
    assert_is(post["beta"], "StudentT", twin)
    marginal = stats.multivariate_t(X @ before, 4 / 3 * whole, df=6)
    assert post.log_evidence == pytest.approx(marginal.logpdf(Y), abs=1e-9)


@pytest.mark.parametrize(("size", "count"), [(2, 0), (2, 1), (3, 5), (40, 3)])
def test_a_multivariate_normal_mean(size, count):
    rng = np.random.default_rng(size)
    before, noise = (stats.wishart(size + 3, np.eye(size)).rvs(random_state=rng) for _ in "ab")
    m, centre, y = pb.Model(), rng.normal(size=size), rng.normal(size=(count or 1, size))
    m.mu = pb.MultivariateNormal(centre, before)
    m.y = pb.MultivariateNormal(m.mu, noise)
    post, n = m.given(y=y if count else y[0]), len(y)
    cov = np.linalg.inv(np.linalg.inv(before) + n * np.linalg.inv(noise))
    mean = cov @ (np.linalg.solve(before, centre) + np.linalg.solve(noise, y.sum(axis=0)))
    for found, expected in ((post["mu"], cov), (post.predict(m.y), cov + noise)):
        assert found.error == 0
        assert_allclose([found.mean(), found.var()], [mean, expected.diagonal()], 1e-9, 1e-11)
        assert repr(found).startswith("MultivariateNormal(")
        assert_allclose([found.mode(), *found.cov], [mean, *expected], 1e-9, 1e-11)
    whole = np.kron(np.eye(n), noise) + np.kron(np.ones((n, n)), before)
    evidence = stats.multivariate_normal(np.tile(centre, n), whole).logpdf(y.ravel())
    assert post.log_evidence == pytest.approx(evidence, abs=1e-8)


def test_correlated_errors_of_unknown_size_give_generalised_least_squares():
    m, correlation = pb.Model(), 0.5 ** abs(T - T[:, None])
    m.beta, m.sigma = pb.Flat().each(2), REFERENCE
    m.y = pb.MultivariateNormal(X @ m.beta, m.sigma**2 * correlation)
    weights = np.linalg.inv(correlation)
    cov = np.linalg.inv(X.T @ weights @ X)
    mean = cov @ X.T @ weights @ Y
    variance = (Y - X @ mean) @ weights @ (Y - X @ mean) / (N - 2)
    twin = stats.t(N - 2, mean, np.sqrt(variance * cov.diagonal()))
    assert_is(m.given(y=Y)["beta"], "StudentT", twin)


def test_predictions_have_their_names():
    waits = one_unknown(GAMMA, lambda t: pb.Exponential(rate=t)).given(y=Y)
    assert_is(waits.predict("y"), "Lomax", stats.lomax(3 + N, scale=2 + Y.sum()))
    tries = one_unknown(pb.Beta(2, 3), pb.Geometric).given(y=[3, 1, 4])
    assert tries.predict("y") == pb.BetaGeometric(5, 8)
    kinds = one_unknown(pb.Dirichlet([1, 1, 2]), pb.Categorical).given(y=[0, 0, 2, 1])
    assert kinds.predict("y") == pb.Categorical([3 / 8, 2 / 8, 3 / 8])


@pytest.mark.parametrize(
    ("prior", "likelihood", "y", "cause"),
    [
        (pb.Beta(0, 0), lambda p: pb.Binomial(10, p), 0, r"as t\^−1 near 0"),
        (pb.Beta(0, 0), lambda p: pb.Binomial(10, p), 10, r"as \(1 − t\)\^−1 near 1"),
        (REFERENCE, pb.Poisson, [0, 0], r"as t\^−1 near 0"),
        (REFERENCE, lambda s: pb.Normal(3, s), [3, 3], "no spread"),
        (pb.Uniform(0, 5), lambda s: pb.Normal(3, s), [3, 3], "no spread"),
        (pb.Flat(0), lambda s: pb.Normal(3, s), 4, r"as t\^−1 for large t"),
    ],
)
def test_an_improper_posterior_is_refused_with_its_cause(prior, likelihood, y, cause):
    with pytest.raises(pb.ImproperError, match=cause):
        one_unknown(prior, likelihood).given(y=y)


@pytest.mark.parametrize("y", [[0.3], [0.3, 0.3], [0.1] * 3, [1e9 + 0.1] * 50])
def test_a_mean_and_a_variance_need_two_different_values(y):
    m = pb.Model()
    m.mu, m.sigma = pb.Flat(), REFERENCE
    m.y = pb.Normal(m.mu, m.sigma)
    with pytest.raises(pb.ImproperError, match=r"sigma.*no spread"):
        m.given(y=y)


def test_a_prior_in_another_power_is_left_to_quadrature():
    post = one_unknown(GAMMA, lambda t: pb.Normal(10, t)).given(y=Y)
    off = Posterior(post.graph, post.evidence, frozenset({"update"}))
    assert post["t"].error > 0
    assert post["t"].mean() == off["t"].mean()
