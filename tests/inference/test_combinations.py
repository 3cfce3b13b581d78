"""Mechanisms used together, against known forms and sums over grids."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import plainbayes as pb


def test_two_long_counts_with_a_known_sum_split_binomially():
    m = pb.Model()
    m.a, m.b = pb.Poisson(3000), pb.Poisson(5000)
    post = m.given(m.a + m.b == 9000)
    assert (post["a"].mean(), post["a"].var()) == pytest.approx(stats.binom.stats(9000, 3 / 8))
    assert post.log_evidence == pytest.approx(stats.poisson.logpmf(9000, 8000))


def test_two_equal_waits_make_one_shorter_wait():
    m = pb.Model()
    m.a, m.b = pb.Geometric(0.001), pb.Geometric(0.002)
    assert m.given(m.a == m.b)["a"].mean() == pytest.approx(1 / (1 - 0.999 * 0.998))


@pytest.mark.parametrize(
    ("rounding", "lower"), [(np.floor, 37), (np.ceil, 36), (np.rint, 36.5), (round, 36.5)]
)
def test_a_rounded_reading_cuts_the_prior(rounding, lower):
    m = pb.Model()
    m.x = pb.Normal(0, 100)
    truth = stats.truncnorm(lower / 100, (lower + 1) / 100, scale=100)
    assert m.given(rounding(m.x) == 37)["x"].mean() == pytest.approx(truth.mean(), abs=1e-7)


def test_a_continuous_change_point_is_a_sum_over_the_stretches_between_the_times():
    counts = np.array([9, 7, 8, 11, 6, 3, 5, 2, 4, 4])
    m = pb.Model()
    m.s, m.a, m.b = pb.Uniform(0, 9), pb.Exponential(rate=0.2), pb.Exponential(rate=0.2)
    m.k = pb.Poisson(pb.where(np.arange(10) < m.s, m.a, m.b))
    post = m.given(k=counts)

    def log_chance(part):
        return special.gammaln(part.sum() + 1) - (part.sum() + 1) * np.log(len(part) + 0.2)

    shares = special.softmax([sum(map(log_chance, np.split(counts, [i]))) for i in range(1, 10)])
    assert post["s"].mean() == pytest.approx(shares @ (np.arange(9) + 0.5), abs=1e-6)
    assert post["s"].cdf(4.25) == pytest.approx(shares[:4].sum() + shares[4] / 4, abs=1e-6)
    assert "9 stretches" in " ".join(str(post.explain()).split())


def test_a_prediction_of_counts_has_the_probabilities_and_draws_of_the_whole_vector():
    m = pb.Model()
    m.p = pb.Dirichlet([0.5, 2, 1])
    m.k = pb.Multinomial(22, m.p)
    counts = m.given(k=[0, 12, 10]).predict(pb.Multinomial(3, m.p))
    truth = stats.dirichlet_multinomial([0.5, 14, 11], 3)
    assert counts.pmf([[0, 1, 2], [1, 1, 0]]) == pytest.approx([truth.pmf([0, 1, 2]), 0])
    assert counts.var() == pytest.approx(truth.var())
    assert set(counts.sample(50, rng=0).sum(axis=1)) == {3}
    assert pickle.loads(pickle.dumps(counts)).mean() == pytest.approx(truth.mean())


def test_the_density_of_a_multivariate_mean_is_joint():
    cov = np.array([[1, 0.8], [0.8, 1]])
    m = pb.Model()
    m.mu = pb.MultivariateNormal([0, 0], cov)
    m.y = pb.MultivariateNormal(m.mu, cov)
    truth = stats.multivariate_normal([0.5, 1], cov / 2)
    assert m.given(y=[1, 2])["mu"].pdf([0.3, 0.9]) == pytest.approx(truth.pdf([0.3, 0.9]))


def test_shares_in_groups_leave_only_their_concentration():
    counts = np.array([[5, 1, 0], [2, 2, 6], [9, 3, 1]])
    m = pb.Model()
    m.c = pb.Gamma(2, rate=1)
    m.p = pb.Dirichlet([m.c, m.c, m.c]).each(3)
    m.k = pb.Multinomial(counts.sum(axis=1), m.p)
    post, c = m.given(k=counts), np.linspace(1e-3, 40, 8000)
    alphas = c[:, None] * np.ones(3)
    logs = sum(stats.dirichlet_multinomial.logpmf(row, alphas, row.sum()) for row in counts)
    shares = special.softmax(logs + np.log(c) - c)
    assert post["c"].mean() == pytest.approx(shares @ c, abs=1e-6)
    assert post[m.p[0][0]].mean() == pytest.approx(shares @ ((c + 5) / (3 * c + 6)), abs=1e-6)
    assert post["p"].mean().sum(axis=1) == pytest.approx(1)
    assert post["p"].cdf(post["p"].median()) == pytest.approx(np.full((3, 3), 0.5))
    assert "p[2][1]" in str(post)


def test_a_contrast_between_groups_is_as_accurate_as_each_group():
    counts, hours = np.array([5, 1, 14, 3, 22]), np.array([94, 16, 126, 5, 10])
    m = pb.Model()
    m.b = pb.Gamma(3, rate=2)
    m.rate = pb.Gamma(2, rate=m.b).each(5)
    m.k = pb.Poisson(m.rate * hours)
    contrast = m.given(k=counts)[m.rate[4] - m.rate[:4].sum() / 4]
    b, signs = np.linspace(1e-3, 30, 8000)[:, None], np.array([-1, -1, -1, -1, 4]) / 4
    logs = stats.nbinom.logpmf(counts, 2, b / (b + hours)).sum(axis=1)
    shares = special.softmax(logs + stats.gamma.logpdf(b[:, 0], 3, scale=0.5))
    means, variances = stats.gamma.stats(2 + counts, scale=1 / (b + hours))
    mean = shares @ means @ signs
    assert contrast.mean() == pytest.approx(mean, abs=1e-7)
    assert contrast.var() == pytest.approx(
        shares @ (variances @ signs**2 + (means @ signs - mean) ** 2)
    )


def test_a_deep_expression_is_solved_and_a_deeper_one_refused():
    m = pb.Model()
    m.x = pb.Normal(0, 1)
    total = m.x
    for _ in range(1999):
        total = total + m.x
    m.y = pb.Normal(total / 2000, 1)
    assert m.given(y=3)["x"].mean() == pytest.approx(1.5)
    with pytest.raises(pb.LimitError, match="operations deep"):
        sum([m.x] * 10_000, total)


def test_masked_data_are_refused():
    m = pb.Model()
    m.rate = pb.Gamma(1, rate=1)
    m.k = pb.Poisson(m.rate)
    with pytest.raises(pb.PlainBayesError, match="missing"):
        m.given(k=np.ma.array([2, 99], mask=[0, 1]))


@pytest.mark.parametrize(
    ("shape", "scale", "seen"),
    [(lambda n: (n - 20000) ** 2, 1e5, 1e8), (lambda n: (-1.0) ** n, 1, 0.5), (np.cos, 0.5, 1)],
)
def test_a_long_count_keeps_every_peak(shape, scale, seen):
    m = pb.Model()
    m.n = pb.Geometric(1e-4)
    m.y = pb.Normal(shape(m.n), scale)
    n = np.arange(1.0, 400_000)
    shares = special.softmax(stats.geom.logpmf(n, 1e-4) + stats.norm.logpdf(seen, shape(n), scale))
    assert m.given(y=seen)["n"].mean() == pytest.approx(shares @ n, rel=1e-9)


def test_members_with_the_same_counts_share_a_rule_and_keep_their_answers():
    hits = np.random.default_rng(0).binomial(4, 0.3, 300)
    m = pb.Model()
    m.mu = pb.Normal(0, 2)
    m.effect = pb.Normal(m.mu, 0.8).each(300)
    m.k = pb.Binomial(4, special.expit(m.effect))
    post, mu, x = m.given(k=hits), np.linspace(-2, 0, 201), np.linspace(-9, 7, 801)
    joint = stats.norm.pdf(x, mu[:, None, None], 0.8) * stats.binom.pmf(
        np.arange(5)[:, None], 4, special.expit(x)
    )
    logs = np.log(joint.sum(axis=2) * 0.02)[:, hits].sum(axis=1) + stats.norm.logpdf(mu, 0, 2)
    means = special.softmax(logs) @ (joint @ x / joint.sum(axis=2))
    assert post["effect"].mean() == pytest.approx(means[hits], abs=1e-6)
    assert post.log_evidence == pytest.approx(special.logsumexp(logs) + np.log(0.01), abs=1e-6)


def test_rows_that_pick_their_group_keep_a_beta_conjugate():
    m = pb.Model()
    m.rate = pb.Beta(1, 1).each(["a", "b"])
    m.y = pb.Bernoulli(m.rate[["a", "b", "a"]])
    assert repr(m.given(y=[1, 0, 1])["rate"]) == repr(pb.Beta([3, 1], [1, 2]))


def test_members_with_no_shared_unknown_are_drawn_afresh_each_time():
    m = pb.Model()
    m.effect = pb.Normal(0, 1).each(4)
    m.y = pb.Bernoulli(special.expit(m.effect[[0, 1, 0, 2, 3]]))
    post = m.given(y=[1, 0, 1, 1, 0])
    draws = post.sample(4000, rng=0)["effect"]
    assert draws.mean(axis=0) == pytest.approx(post["effect"].mean(), abs=0.06)
    assert draws.std(axis=0) == pytest.approx(post["effect"].std(), abs=0.05)


@pytest.mark.parametrize("missing", [None, np.nan])
def test_a_missing_label_is_refused(missing):
    with pytest.raises(pb.PlainBayesError, match="missing"):
        pb.Beta(1, 1).each(["a", missing])


def test_a_vague_precision_gives_the_quantiles_of_its_sd():
    y = np.array([1, 2, 4, 3, 7, 5])
    m = pb.Model()
    m.mu, m.precision = pb.Flat(), pb.Gamma(0.001, rate=0.001)
    m.y = pb.Normal(m.mu, m.precision**-0.5)
    truth = stats.gamma(2.501, scale=1 / (0.001 + 3 * y.var())).isf([0.05, 0.5, 0.95]) ** -0.5
    assert m.given(y=y)[m.precision**-0.5].quantile([0.05, 0.5, 0.95]) == pytest.approx(truth)


def test_a_huge_offset_leaves_probabilities_as_they_were():
    def chance(offset):
        m = pb.Model()
        m.mu, m.sigma = pb.Normal(offset, 1000), pb.HalfNormal(10)
        m.y = pb.Normal(m.mu, m.sigma)
        return m.given(y=offset + np.array([1, 5, -3, 8, 2]))["mu"].cdf(offset + 1.5)

    # Floats near 1e11 are 1.5e-5 apart.
    assert chance(1e11) == pytest.approx(chance(0), abs=1.5e-5)


def test_repeated_counts_may_each_have_gaps():
    m = pb.Model()
    m.p = pb.Dirichlet([1, 2, 3, 4])
    m.k = pb.Multinomial(10, m.p)
    post = m.given(k=[[4, None, 1, None], [1, 2, 3, 4]])
    assert post[m.p[0]].mean() == pytest.approx(6 / 30)


def test_a_numerical_prior_is_not_trusted_far_in_its_tail():
    first, second = pb.Model(), pb.Model()
    first.rate = pb.HalfCauchy(2)
    first.k = pb.Poisson(first.rate)
    post = first.given(k=[3, 9])
    second.rate = post["rate"]
    second.k = pb.Poisson(second.rate)
    assert second.given(k=11)["rate"].mean() == pytest.approx(post.given(k=11)["rate"].mean())
    with pytest.raises(pb.AccuracyError, match=r"post\.given"):
        second.given(k=[40, 50, 45])


def test_labels_in_two_orders_are_not_paired_by_position():
    pd = pytest.importorskip("pandas")
    m = pb.Model()
    m.p, m.q = pb.Beta(1, 1).each(["b", "a"]), pb.Beta(1, 1).each(["a", "b"])
    trials = pd.Series({"a": 10, "b": 20})
    for use in (lambda: pb.Binomial(trials, m.p), lambda: trials * m.p):
        with pytest.raises(pb.PlainBayesError, match="order"):
            use()
    with pytest.raises(pb.PlainBayesError, match="order"):
        pb.Beta(trials, 1).each(["b", "a"])
    m.k = pb.Binomial([10, 20], m.p)
    with pytest.raises(pb.PlainBayesError, match="order"):
        m.given(k=pd.Series({"a": 1, "b": 5}))
    with pytest.raises(pb.PlainBayesError, match="order"):
        m.given()[m.p - m.q]
    with pytest.raises(pb.PlainBayesError, match="order"):
        m.given(k=pb.Censored(pd.Series({"a": 1, "b": 5}), right=[True, False]))


def test_a_label_that_is_all_but_certain_has_that_mean():
    m = pb.Model()
    m.mu, m.is_outlier = pb.Normal(0, 10), pb.Bernoulli(0.1).each(7)
    m.y = pb.Normal(m.mu, pb.where(m.is_outlier == 1, 10, 1))
    y, mu = np.array([1, 2, 1.5, 0, 15, 1, 2]), np.linspace(-60, 60, 4001)[:, None]
    usual, odd = 0.9 * stats.norm.pdf(y, mu, 1), 0.1 * stats.norm.pdf(y, mu, 10)
    shares = special.softmax(np.log(usual + odd).sum(axis=1) - mu[:, 0] ** 2 / 200)
    truth = shares @ (odd / (usual + odd))
    assert m.given(y=y)["is_outlier"].mean() == pytest.approx(truth, abs=1e-7)


def test_moments_that_lie_far_out_in_a_tail_keep_their_size():
    m = pb.Model()
    m.a = pb.StudentT(30, 0, 3)
    m.y = pb.Normal(m.a, 1)
    a = np.linspace(-30, 30, 6001)
    shares = special.softmax(stats.t.logpdf(a, 30, 0, 3) - a**2 / 2)
    mean, square = shares @ np.exp(5 * a), shares @ np.exp(10 * a)
    growth, sd = m.given(y=0)[np.exp(5 * m.a)], np.sqrt(square - mean**2)
    assert (growth.mean(), growth.std()) == pytest.approx((mean, sd), abs=1e-6 * sd)


def test_the_total_of_future_counts_is_closed():
    m = pb.Model()
    m.rate = pb.Gamma(2, rate=1)
    m.seen, m.future = pb.Poisson(m.rate), pb.Poisson(m.rate).each(5)
    total = m.given(seen=[3, 4])[m.future.sum()]
    assert total.pmf([0, 15]) == pytest.approx(stats.nbinom.pmf([0, 15], 9, 3 / 8))


def test_a_tuple_is_one_label():
    m = pb.Model()
    m.pair = pb.Pmf({("a", 1): 1, ("b", 2): 3})
    assert m.given().prob(m.pair == ("b", 2)) == pytest.approx(0.75)


def test_a_function_of_an_endless_count_is_right_in_its_tail():
    m = pb.Model()
    m.n = pb.PowerLaw(1)
    m.y = pb.DiscreteUniform(1, m.n)
    post = m.given(y=30)
    root, truth = post[np.sqrt(m.n)], 1 - special.zeta(2, 2501) / special.zeta(2, 30)
    assert root.cdf(50) == pytest.approx(truth, abs=1e-9)
    odd = special.zeta(2, 15.5) / 4 / special.zeta(2, 30)
    assert abs(post[m.n % 2].mean() - odd) <= post[m.n % 2].error < 1e-4
