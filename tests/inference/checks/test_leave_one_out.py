"""Each row's score is what a fit without that row gives it, by every route."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit, softmax

import plainbayes as pb
from plainbayes.inference.checks import leave_one_out
from plainbayes.inference.checks.rows import Question, observed

X = np.array([-1.2, -0.7, -0.1, 0.3, 0.8, 1.1, 1.9, 6.0])
GROUP = np.array([0, 1, 1, 2, 2, 2, 3, 3])
COUNTS = [90, 3, 7, 20, 31, 25, 0, 2]
READINGS = [-0.9, -1.1, 0.4, 0.1, 1.2, 0.7, 2.2, 4.0]


def line(m):
    m.a, m.b, m.sigma = pb.Normal(0, 3), pb.Normal(0, 3), pb.HalfNormal(2)
    m.y = pb.Normal(m.a + m.b * X, m.sigma)
    return READINGS


def log_normal_groups(m):
    m.tau = pb.HalfCauchy(2)
    m.u = pb.Normal(0, m.tau).each(4)
    m.y = pb.LogNormal(m.u[GROUP], 0.5)
    return np.exp(READINGS).tolist()


def conjugate_groups(m):
    m.rate = pb.Exponential(rate=10)
    m.u = pb.Gamma(1.5, rate=m.rate).each(4)
    m.y = pb.Poisson(m.u[GROUP])
    return COUNTS


def plate(m):
    m.tau = pb.HalfNormal(2)
    m.u = pb.Normal(2, m.tau).each(4)
    m.y = pb.Poisson(np.exp(m.u[GROUP]))
    return COUNTS


def hidden_labels(m):
    m.z, m.mu = pb.Bernoulli(0.4).each(8), pb.Normal(2, 1)
    m.y = pb.Normal(m.z * m.mu, 0.7)
    return READINGS


def named_kinds(m):
    m.mu, m.kind = pb.Normal(2, 1), pb.Pmf({"usual": 2, "wild": 1}).each(8)
    m.y = pb.choose(m.kind, {"usual": pb.Normal(m.mu, 1), "wild": pb.Cauchy(0, 1)})
    return READINGS


def ordered_means(m):
    m.mu, m.z = pb.Normal(0, 3).each(2, ordered=True), pb.Bernoulli(0.4).each(8)
    m.y = pb.Normal(m.mu[m.z], 1)
    return READINGS


def occupancy(m):
    m.p, m.present = pb.Beta(3, 3), pb.Bernoulli(0.6).each(4)
    m.y = pb.Bernoulli(m.present[GROUP] * m.p)
    return [1, 0, 1, 1, 1, 0, 0, 0]


def hidden_totals(m):
    m.p, m.n = pb.Beta(20, 20), pb.Poisson(9).each(4)
    m.y = pb.Binomial(m.n[GROUP], m.p)
    return [6, 2, 7, 4, 4, 3, 0, 5]


def hurdle(m):
    m.mu, m.buys = pb.Normal(0, 3), pb.Bernoulli(0.5).each(8)
    m.y = pb.choose(m.buys, {0: 0, 1: pb.LogNormal(m.mu, 1)})
    return [0, 1.2, 0, 0.4, 3.1, 0.9, 0, 2.2]


def hidden_chain(m):
    m.mu, m.state = pb.Normal(2, 1), pb.MarkovChain(8, [0.7, 0.3], [[0.8, 0.2], [0.1, 0.9]])
    m.y = pb.Normal(m.state * m.mu, 0.7)
    return [*READINGS[:3], None, *READINGS[4:]]


def chain_with_a_gap(m):
    m.p = pb.Beta(3, 3)
    m.y = pb.MarkovChain(8, [0.7, 0.3], [[1 - m.p, m.p], [0.4, 0.6]])
    return [0, 0, 1, None, 1, 0, 1, 1]


def change_point(m):
    m.change, m.later = pb.DiscreteUniform(1, 7), pb.Normal(1, 2)
    m.y = pb.Normal(pb.where(np.arange(8) < m.change, -1, m.later), 1)
    return READINGS


def heavy_tails(m):
    m.a = pb.Normal(0, 10)
    m.y = pb.Cauchy(m.a + 0 * X, 0.3)
    return READINGS


def extra_zeros(m):
    m.p, m.mu = pb.Beta(1, 1), pb.Normal(0, 3)
    m.y = pb.ZeroInflated(pb.LogNormal(m.mu + 0 * X, 1), m.p)
    return [0, 1.2, 0, 0.4, 3.1, 0.9, 0, 2.2]


def series(m):
    m.rho = pb.Uniform(-1, 1)
    m.y = pb.AR1(8, m.rho, 1.2)
    return [*READINGS[:3], None, *READINGS[4:]]


def smooth_series(m):
    m.scale = pb.HalfNormal(2)
    m.y = pb.RandomWalk(8, m.scale, start=pb.Normal(0, 2), order=2)
    return READINGS


def refitted(m, data):
    """By the public interface: the evidence with each row, and with None in its place."""
    whole = m.given(y=data).log_evidence
    fewer = ([*data[:i], None, *data[i + 1 :]] for i, x in enumerate(data) if x is not None)
    return np.array([whole - m.given(y=each).log_evidence for each in fewer])


@pytest.fixture
def refits(monkeypatch):
    """The rows that are refitted, where none is for the sake of more digits alone."""
    rows, without = [], leave_one_out._without

    def noted(post, part, row):
        rows.append(row)
        return without(post, part, row)

    monkeypatch.setattr(leave_one_out, "_without", noted)
    monkeypatch.setattr(leave_one_out, "_FOR_DIGITS", 0)
    return rows


@pytest.mark.parametrize(
    "declare",
    [
        line,
        log_normal_groups,
        conjugate_groups,
        plate,
        hidden_labels,
        named_kinds,
        ordered_means,
        occupancy,
        hidden_totals,
        hurdle,
        hidden_chain,
        chain_with_a_gap,
        change_point,
        heavy_tails,
        extra_zeros,
        series,
        smooth_series,
    ],
)
def test_integration_matches_refitting(declare, refits):
    m = pb.Model()
    data = declare(m)
    found, truth = m.given(y=data).loo(), refitted(m, data)
    assert len(refits) <= 2
    assert np.all(np.abs(found.pointwise - truth) <= found.errors_by_row + 3e-6)
    assert abs(found.elpd - truth.sum()) <= found.error + 1e-5 < 0.02


def test_an_outlier_gets_the_students_t_of_the_other_rows():
    y = np.array([0.3, -1.1, 0.8, 0.2, -0.4, 1.5, 300.0])
    m = pb.Model()
    m.mu, m.sigma = pb.Flat(), pb.LogUniform()
    m.y = pb.Normal(m.mu, m.sigma)
    others = [np.delete(y, i) for i in range(7)]
    truth = stats.t(5, np.mean(others, 1), np.std(others, 1, ddof=1) * np.sqrt(7 / 6))
    post = m.given(y=y)
    assert post.loo().pointwise == pytest.approx(truth.logpdf(y), abs=1e-4)
    places = leave_one_out.leave_one_out(post, *observed(post, None), Question((y,))).chances[0]
    assert places == pytest.approx(truth.cdf(y), abs=1e-2)
    assert 1 - places[-1] < 1e-9


def test_a_group_of_one_row_is_predicted_by_its_prior(refits):
    m = pb.Model()
    m.u = pb.Normal(5, 2).each(3)
    m.y = pb.Poisson(np.exp(m.u))
    y = [0, 150, 20_000]

    def chance(k):
        centre, width = np.log(k + 0.5), 15 / np.sqrt(k + 1)
        density = lambda u: stats.norm.pdf(u, 5, 2) * stats.poisson.pmf(k, np.exp(u))  # noqa: E731
        return integrate.quad(density, centre - width, centre + width, points=[centre])[0]

    assert m.given(y=y).loo().pointwise == pytest.approx(np.log([*map(chance, y)]), abs=1e-4)
    assert not refits


def test_the_row_that_sets_an_edge_is_refitted(refits):
    y = np.random.default_rng(0).uniform(0, 3, 60)
    m = pb.Model()
    m.top = pb.Pareto(1, 0.1)
    m.y = pb.Uniform(0, m.top)
    tops = np.array([np.delete(y, i).max() for i in range(60)])
    truth = np.log(60 / 61) + 60 * np.log(tops) - 61 * np.log(y.max())
    assert m.given(y=y).loo().pointwise == pytest.approx(truth, abs=1e-5)
    assert y.argmax() in refits
    assert len(refits) < 8


def test_a_hypothesis_that_one_row_rules_out_comes_back():
    m = pb.Model()
    m.bowl = pb.Pmf(["a", "b"])
    m.y = pb.choose(m.bowl, {"a": pb.Pmf({"plain": 1}), "b": pb.Pmf({"plain": 1, "mint": 1})})
    found = m.given(y=["plain", "mint", "plain"]).loo()
    assert np.exp(found.pointwise) == pytest.approx([1 / 2, 1 / 10, 1 / 2])
    assert found["y[1]"]["observed"] == "mint"


def test_a_kind_of_chain_that_one_step_rules_out_comes_back():
    m = pb.Model()
    m.moves = pb.Bernoulli(0.5)
    m.y = pb.MarkovChain(5, [0.5, 0.5], [[1 - m.moves / 4, m.moves / 4], [0.5, 0.5]])
    y = [0, 0, 1, 0, 0]
    assert m.given(y=y).loo().pointwise == pytest.approx(refitted(m, y))


def test_other_outcomes_inform_a_rows_hidden_label(refits):
    m = pb.Model()
    m.mu, m.z = pb.Normal(2, 1), pb.Bernoulli(0.4).each(8)
    m.y, m.flag = pb.Normal(m.z * m.mu, 0.7), pb.Bernoulli(0.1 + 0.8 * m.z)
    flagged = m.given(flag=[0, 1, 0, 0, 1, 0, 1, 1])
    found = flagged.given(y=READINGS).loo("y").pointwise
    assert found == pytest.approx(refitted(flagged, READINGS), abs=1e-4)
    assert len(refits) <= 1


@pytest.mark.parametrize("last", [0.4, 25], ids=["usual", "outlier"])
def test_one_normal_vector_has_a_row_for_each_component(last):
    kernel, y = np.exp(-((X[:, None] - X) ** 2)) + 0.3 * np.eye(8), np.append(READINGS[:7], last)
    m = pb.Model()
    m.variance = pb.InverseGamma(2, 2)
    m.y = pb.MultivariateNormal(np.zeros(8), m.variance * kernel)
    post, others = m.given(y=y), [np.delete(np.arange(8), i) for i in range(8)]
    margins = [stats.multivariate_t(None, kernel[i][:, i], 4).logpdf(y[i]) for i in others]
    truth = stats.multivariate_t(None, kernel, 4).logpdf(y) - margins
    assert post.loo().pointwise == pytest.approx(truth, abs=1e-4)
    assert post.check().passed == (last < 1)


def test_mass_that_only_a_row_holds_off_is_not_missed():
    """Without either row the noise may be tiny, where no rule for the two of them has nodes."""
    m = pb.Model()
    m.mu, m.noise = pb.Flat(), pb.Exponential(rate=1)
    m.y = pb.Normal(m.mu, m.noise)
    truth = integrate.quad(lambda s: stats.norm.pdf(0.2, 0, s * 2**0.5) * np.exp(-s), 0, 40)[0]
    assert m.given(y=[1.8, 2.0]).loo().pointwise == pytest.approx(np.log(truth), abs=1e-5)


def test_a_multinomial_may_have_cells_that_were_not_seen():
    m = pb.Model()
    m.p = pb.Dirichlet([1, 1, 1])
    m.y = pb.Multinomial(20, m.p)
    found = m.given(y=[5, None, None]).loo()
    assert found.elpd == pytest.approx(stats.betabinom.logpmf(5, 20, 1, 2), abs=1e-5)


def test_one_repeat_of_a_counted_row_is_left_out():
    values, counts = np.arange(5), np.array([109, 65, 22, 0, 1])
    m = pb.Model()
    m.rate = pb.Gamma(1, rate=1)
    m.y = pb.Poisson(m.rate)
    found = m.given(y=pb.Repeated(values, counts)).loo()
    truth = stats.nbinom.logpmf(values, 1 + values @ counts - values, 197 / 198)
    assert found.pointwise == pytest.approx(truth[counts > 0], abs=1e-5)
    assert found.elpd == pytest.approx(counts @ truth, abs=1e-3)
    assert found.se == pytest.approx(m.given(y=np.repeat(values, counts)).loo().se, rel=1e-4)


@pytest.mark.parametrize("declare", [line, conjugate_groups])
def test_a_row_of_less_weight_is_left_out_whole(declare):
    m, weights = pb.Model(), np.array([0.5, 1, 2.5, 0.2, 1, 3, 0.9, 1])
    y = declare(m)
    post, gone = m.given(y=pb.Repeated(y, weights)), np.minimum(weights, 1)
    fewer = [m.given(y=pb.Repeated(y, weights - each)).log_evidence for each in np.diag(gone)]
    assert post.loo().pointwise == pytest.approx(
        (post.log_evidence - np.array(fewer)) / gone, abs=1e-4
    )


def test_censored_rows_get_the_chance_of_their_intervals():
    lower = np.array([0.4, 1.1, 2.0, -np.inf, 0.5, 0.9])
    upper = np.array([0.4, 1.1, np.inf, 0.3, 1.5, 0.9])
    m = pb.Model()
    m.shape, m.scale = pb.Gamma(4, rate=2), pb.LogNormal(0, 1)
    m.y = pb.Weibull(m.shape, m.scale)
    post = m.given(y=pb.Censored.between(lower, upper))
    fewer = [pb.Censored.between(np.delete(lower, i), np.delete(upper, i)) for i in range(6)]
    truth = [post.log_evidence - m.given(y=each).log_evidence for each in fewer]
    assert post.loo().pointwise == pytest.approx(truth, abs=1e-4)
    assert post.loo()["y[2]"]["observed"] == "> 2"


def test_many_shared_unknowns_are_averaged_by_draws(refits):
    y = np.random.default_rng(1).integers(0, 6, 300)
    m = pb.Model()
    m.p = pb.Dirichlet(np.ones(6))
    m.y = pb.Categorical(m.p)
    found = m.given(y=y).loo()
    assert np.all(np.abs(found.pointwise - np.log(np.bincount(y)[y] / 305)) < found.errors_by_row)
    assert abs(found.elpd - np.log(np.bincount(y)[y] / 305).sum()) < found.error < 1
    assert not refits


def mixed_counts(m, rng):
    x, group = rng.normal(size=(60, 5)), np.append(np.arange(3), rng.integers(3, 12, 57))
    m.b, m.tau = pb.Normal(0, 2).each(5), pb.HalfNormal(1)
    m.u = pb.Normal(0, m.tau).each(12)
    m.y = pb.Poisson(np.exp(2 + x @ m.b + m.u[group]))
    return rng.poisson(np.exp(2 + x.sum(1) / 3 + rng.normal(size=12)[group] / 2))


def an_effect_for_each_large_count(m, rng):
    x = rng.normal(size=(60, 5))
    m.b, m.tau = pb.Normal(0, 2).each(5), pb.HalfNormal(1)
    m.u = pb.Normal(0, m.tau).each(60)
    m.y = pb.Poisson(np.exp(7 + x @ m.b + m.u))
    return rng.poisson(np.exp(7 + x[:, 0] + rng.normal(size=60)))


def repeated_trials(m, rng):
    x = rng.integers(0, 2, (400, 5))
    m.b = pb.Normal(0, 2).each(5)
    m.y = pb.Bernoulli(expit(x @ m.b))
    return (rng.random(400) < expit(x[:, 0] - x[:, 1])) * 1


def ratings(m, rng):
    x = rng.normal(size=(200, 3))
    m.b, m.cuts = pb.Normal(0, 2).each(3), pb.Normal(0, 5).each(3, ordered=True)
    m.y = pb.OrderedLogit(x @ m.b, m.cuts)
    return np.digitize(rng.logistic(x[:, 0]), [-1.5, 0, 1.5])


@pytest.mark.parametrize(
    "declare", [mixed_counts, an_effect_for_each_large_count, repeated_trials, ratings]
)
def test_cavities_of_expectation_propagation_match_refitting(declare, refits):
    m = pb.Model()
    y = declare(m, np.random.default_rng(0)).tolist()
    post = m.given(y=y)
    assert post.solution.plan.bias.moments, "the model no longer takes that step"
    found = post.loo()
    assert len(refits) <= 2
    for i in {0, 1, 10, int(found.pointwise.argmin())}:
        fewer = m.given(y=[*y[:i], None, *y[i + 1 :]]).log_evidence
        gap = abs(post.log_evidence - fewer - found.pointwise[i])
        assert gap < min(found.errors_by_row[i] + fewer.error + post.log_evidence.error, 0.03)


def test_the_bias_of_expectation_propagation_does_not_add_up_over_the_rows():
    rng, m = np.random.default_rng(1), pb.Model()
    x = rng.normal(size=(300, 5))
    m.b = pb.Normal(0, 2.5).each(5)
    m.y = pb.Bernoulli(expit(x @ m.b))
    y = rng.random(300) < expit(x[:, :3].sum(axis=1))
    post = m.given(y=y)
    assert post.solution.plan.bias.moments, "the model no longer takes that step"
    # The oracle is a Gauss-Hermite rule in all five coefficients, around their posterior.
    nodes, weights = np.polynomial.hermite_e.hermegauss(7)
    places = np.indices([7] * 5).reshape(5, -1)
    draws = post.sample(4000, rng=0)["b"]
    b = draws.mean(axis=0)[:, None] + np.linalg.cholesky(np.cov(draws.T)) @ nodes[places]
    chances = expit((2 * y[:, None] - 1) * (x @ b))
    logs = np.log(chances).sum(0) + (np.log(weights) + nodes**2 / 2)[places].sum(0)
    truth = -np.log((1 / chances) @ softmax(logs - (b**2).sum(0) / 12.5))
    found = post.loo()
    assert np.all(np.abs(found.pointwise - truth) < found.errors_by_row)
    assert abs(found.elpd - truth.sum()) < min(found.error, 0.01)


def test_a_row_that_alone_makes_the_posterior_proper_is_named():
    m = pb.Model()
    m.a, m.b = pb.Flat(), pb.Flat()
    m.y = pb.Normal(m.a + m.b * (GROUP == 0), 1)
    with pytest.raises(pb.ImproperError, match=r"Without y\[0\]"):
        m.given(y=READINGS).loo()


def test_refits_that_would_take_too_long_are_refused_at_once(monkeypatch):
    monkeypatch.setattr(leave_one_out, "MAX_REFIT_SECONDS", 1e-3)
    m = pb.Model()
    m.n = pb.DiscreteUniform(1, 100)
    m.y = pb.DiscreteUniform(1, m.n)
    with pytest.raises(pb.LimitError, match="Hold out some rows"):
        m.given(y=[30, 60]).loo()
