"""Problems with several unknowns that depend on one another."""

import numpy as np
from scipy.special import expit, gamma

import plainbayes as pb


def evidence(post):
    return np.exp(post.log_evidence)


def two_men(m, book):
    m.A = book.prior(pb.Normal(178, 7.7), 154, 201.5, 96)
    m.B = book.prior(pb.Normal(178, 7.7), 154, 201.5, 96)
    return m.given(m.A > m.B)


def test_taller_of_two(m, book):
    post = two_men(m, book)
    book.check(
        post,
        evidence=evidence(post),
        p_A_eq_170=post.prob(m.A == 170),
        B_mean_given_A_170=post.given(A=170)["B"].mean(),
    )


def test_taller_again(m, book):
    m.C = book.prior(pb.Normal(163, 7.3), 139, 186.5, 96)
    first = two_men(m, book)
    second = first.given(m.A - m.C >= 15)
    book.check(second, evidence=pb.bayes_factor(second, first))


def test_reading_two_groups(m, book, data):
    m.mu = book.uniform(20, 80, 101).each(["treated", "control"])
    m.sigma = book.uniform(5, 30, 101).each(["treated", "control"])
    m.treated = pb.Normal(m.mu["treated"], m.sigma["treated"])
    m.control = pb.Normal(m.mu["control"], m.sigma["control"])
    m.diff = m.mu["treated"] - m.mu["control"]
    m.sigma_diff = m.sigma["control"] - m.sigma["treated"]
    post = m.given(treated=data[0], control=data[1])
    book.check(
        post,
        p_mu_treated_gt_control=post.prob(m.diff > 0),
        p_sigma_control_gt_treated=post.prob(m.sigma_diff > 0),
    )


def test_reading_from_summaries(m, book):
    m.mu = book.uniform(20, 80, 101)
    m.sigma = book.uniform(5, 30, 101)
    m.average = pb.Normal(m.mu, m.sigma / np.sqrt(23))
    chi_squared = pb.Gamma(22 / 2, scale=2)
    spread = pb.LogLikelihood(chi_squared.logpdf, 23 * 17.148733229699484**2 / m.sigma**2)
    post = m.given(spread, average=41.52173913043478)
    book.check(post, evidence=evidence(post))


def lifetimes(m, lam, k):
    m.lam, m.k = lam, k
    m.life = pb.Weibull(m.k, m.lam)
    m.mean_life = m.lam * gamma(1 + 1 / m.k)


def test_weibull_complete(m, book, data):
    lifetimes(m, book.uniform(0.1, 10.1, 101), book.uniform(0.1, 5.1, 101))
    post = m.given(life=data[0])
    book.check(lam=post["lam"], k=post["k"], evidence=evidence(post))


def test_weibull_right_censored(m, book, data):
    lifetimes(m, book.uniform(0.1, 10.1, 101), book.uniform(0.1, 5.1, 101))
    ended, running = data
    post = m.given(life=ended).given(life=pb.Censored(running, right=True))
    book.check(lam=post["lam"], k=post["k"], evidence=evidence(post))


def test_bulbs_predictive(m, book, data):
    lifetimes(m, book.uniform(1000, 2000, 51), book.uniform(1, 10, 51))
    m.dead = pb.Binomial(100, pb.Weibull(m.k, m.lam).cdf(1000))
    post = m.given(life=pb.Repeated(*data))
    book.check(
        post,
        expected_mean_life=post["mean_life"].mean(),
        p_dead_eq_20=post.prob(m.dead == 20),
        expected_mean_life_after_20_dead=post.given(dead=20)["mean_life"].mean(),
    )


def test_bulbs_interval_censored(m, book, data):
    lifetimes(m, book.uniform(1000, 2000, 51), book.uniform(1, 10, 51))
    hours, counts = data
    post = m.given(life=pb.Repeated(pb.Censored.between(hours - 12, hours), counts))
    book.check(post, expected_mean_life=post["mean_life"].mean())


def two_lists(m, p, q):
    """Counts of those on neither list, on the first alone, on the second alone, and on both."""
    m.found = pb.Multinomial(m.N, [(1 - p) * (1 - q), p * (1 - q), (1 - p) * q, p * q])


def bugs(book):
    return pb.Pmf(range(32, 350, 5)) if book.on_grid else pb.DiscreteUniform(32, 350)


def test_bears_unknown_detection(m, book):
    m.N = pb.DiscreteUniform(50, 500)
    m.p = book.prior(pb.Uniform(0, 1), 0, 0.99, 100)
    two_lists(m, m.p, m.p)
    post = m.given(found=[None, 19, 15, 4])
    book.check(post, evidence=evidence(post))


def test_lincoln_known_rates(m, book):
    m.N = bugs(book)
    two_lists(m, 0.2, 0.15)
    post = m.given(found=[None, 17, 12, 3])
    book.check(post, evidence=evidence(post))


def test_lincoln_three_parameters(m, book):
    m.N = bugs(book)
    m.p0 = m.p1 = book.uniform(0, 1, 51)
    two_lists(m, m.p0, m.p1)
    post = m.given(found=[None, 17, 12, 3])
    book.check(post, evidence=evidence(post))


def test_shuttle_logistic(m, book, data):
    temperatures, which, launches = np.unique(data[0], False, True, True)
    m.a = book.uniform(-5, 1, 101)
    m.b = book.uniform(-0.8, 0.1, 101)
    m.damaged = pb.Binomial(launches, expit(m.a + m.b * (temperatures - 70)))
    post = m.given(damaged=np.bincount(which, data[1]))
    book.check(
        {"a": post["a"], "b": post["b"]} | {f"joint_mode_{k}": v for k, v in post.mode().items()},
        evidence=evidence(post),
        p_damage_at_70=post[expit(m.a)].mean(),
        mean_of_exp_b=post[np.exp(m.b)].mean(),
        p_no_damage_at_31=post.predict(pb.Bernoulli(expit(m.a + m.b * (31 - 70)))).pmf(0),
    )


def test_snowfall_regression(m, book, data):
    m.slope = book.uniform(-0.5, 1.5, 51)
    m.intercept = book.uniform(54, 75, 41)
    m.sigma = book.uniform(20, 35, 31)
    m.snow = pb.Normal(m.intercept + m.slope * (np.arange(1968, 2020) - 1994), m.sigma)
    post = m.given(snow=data[0])
    book.check(
        post,
        evidence=evidence(post),
        p_2030_gt_100=post.predict(pb.Normal(m.intercept + m.slope * 36, m.sigma)).sf(100),
        p_slope_le_0=post.prob(m.slope <= 0),
    )


def standardised_columns(rows_below_diagonal, size):
    """Made-up data with exactly these correlations."""
    correlations = np.eye(len(rows_below_diagonal) + 1)
    correlations[np.tril_indices_from(correlations, -1)] = np.concatenate(rows_below_diagonal)
    noise = np.random.default_rng(0).normal(size=(size, len(correlations)))
    orthonormal = np.linalg.qr(noise - noise.mean(axis=0))[0]
    return np.sqrt(size - 1) * orthonormal @ np.linalg.cholesky(correlations).T


def test_happiness_eight_parameters(m, continuum, data):
    y, *predictors = standardised_columns(data[:6], 153).T
    m.b = pb.Uniform(-4, 4).each(7)
    m.sigma = pb.Uniform(0, 2)
    m.y = pb.Normal(np.column_stack([np.ones(153), *predictors]) @ m.b, m.sigma)
    post = m.given(y=y)
    slopes = {f"b{i}": post["b"][i] for i in range(1, 7)}
    continuum.check(slopes, sigma=post["sigma"], p_b5_gt_0=post.prob(m.b[5] > 0))


def test_yeast_count(m, continuum):
    m.c = pb.Normal(2, 0.4)
    m.taken = pb.Normal(1, 0.01).each(3)
    m.water = pb.Normal(9, 0.05).each(3)
    m.volume = pb.Gamma(400, scale=0.0001 / 400)
    m.cells = pb.Poisson(1e9 * m.c * (m.taken / (m.taken + m.water)).prod() * m.volume)
    m.counted = pb.Binomial(m.cells, 5 / 25)
    post = m.given(counted=49)
    continuum.check(c=post["c"], evidence=evidence(post), aim=1e-3)
