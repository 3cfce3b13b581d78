import numpy as np
import pytest
from scipy import integrate, special, stats
from scipy.integrate import quad

import plainbayes as pb
from plainbayes.distributions.symbolic import concrete
from plainbayes.inference.conditionals import plate


@pytest.mark.parametrize("df", [1.5, 2.2, 2.6])
def test_a_member_with_a_power_tail_has_its_true_moments(df):
    m = pb.Model()
    m.u = pb.StudentT(df, 0, 1).each(50)
    m.y = pb.Bernoulli(special.expit(m.u))
    u = m.given(y=np.arange(50) % 2)["u"]
    # By symmetry, one success leaves the prior's second moment as it was.
    mean = quad(lambda x: 2 * x * np.tanh(x / 2) * stats.t.pdf(x, df), 0, np.inf)[0]
    assert u.mean()[1] == pytest.approx(mean, abs=1e-6)
    assert u.std()[1] == pytest.approx(np.sqrt(stats.t.var(df) - mean**2), rel=1e-6)


def test_many_draws_of_members_follow_the_unknowns_that_they_share(monkeypatch):
    rng, fits, fit = np.random.default_rng(0), [], plate.fitted_series
    monkeypatch.setattr(plate, "fitted_series", lambda *x: fits.append(fit(*x)) or fits[-1])
    wins = rng.binomial(6, special.expit(rng.normal(0.5, 1.5, 80)))
    m = pb.Model()
    m.mu, m.sd = pb.Normal(0, 2), pb.HalfNormal(2)
    m.u = pb.Normal(m.mu, m.sd).each(80)
    m.y = pb.Binomial(6, special.expit(m.u))
    draws = m.given(y=wins).sample(20_000, rng=1)
    assert all(fits) and fits
    # Each draw's place in its own conditional, on a grid, is uniform.
    grid, member = np.linspace(-12, 16, 561)[:, None], wins.argmax()
    heights = stats.norm.pdf(grid, draws["mu"], draws["sd"]) * special.expit(grid) ** 6
    below = np.clip((draws["u"][:, member] - grid) / 0.05 + 0.5, 0, 1)
    levels = (heights * below).sum(axis=0) / heights.sum(axis=0)
    assert stats.kstest(levels, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(levels, draws["sd"])[0, 1]) < 0.04


def test_a_few_members_have_the_moments_that_they_have_among_all():
    rng = np.random.default_rng(0)
    m = pb.Model()
    m.tau = pb.HalfNormal(1)
    m.u = pb.Normal(0, m.tau).each(9)
    m.y = pb.Poisson(np.exp(m.u[np.arange(27) % 9]))
    post, picks = m.given(y=rng.poisson(2, 27)), np.array([7, 2, 2, 4])
    some, every = post[np.exp(m.u[picks])], post[np.exp(m.u)]
    assert some.mean() == pytest.approx(every.mean()[picks], rel=1e-5)
    assert some.quantile(0.9) == pytest.approx(every.quantile(0.9)[picks], rel=1e-3)


COUNTS = np.arange(20_000)
WITH_GAPS = {
    "zero-inflated": (
        lambda rate: pb.ZeroInflated(pb.Poisson(400 * rate), 0.97),
        lambda rate: 0.97 * (COUNTS == 0) + 0.03 * stats.poisson.pmf(COUNTS, 400 * rate),
    ),
    "mixture": (
        lambda rate: pb.Mixture([pb.Poisson(rate), pb.DiscreteUniform(700, 702)], [0.99, 0.01]),
        lambda rate: 0.99 * stats.poisson.pmf(COUNTS, rate) + 0.01 * (abs(COUNTS - 701) < 2) / 3,
    ),
    "scaled": (
        lambda rate: pb.Poisson(rate) * 300,
        lambda rate: stats.poisson.pmf(COUNTS / 300, rate),
    ),
}


@pytest.mark.parametrize("kind", WITH_GAPS)
def test_members_that_are_counts_are_summed_past_a_gap_in_their_prior(kind):
    (prior, chances), rates, seen = WITH_GAPS[kind], [1, 2, 4], np.array([600, 3, 40])
    m = pb.Model()
    m.rate = pb.Pmf(rates)
    m.n = prior(m.rate).each(3)
    m.y = pb.Normal(m.n, 800)
    rows = stats.norm.pdf(seen[:, None], COUNTS, 800)
    evidence = np.mean([np.prod(rows @ chances(rate)) for rate in rates])
    assert m.given(y=seen).log_evidence == pytest.approx(np.log(evidence), abs=1e-9)


def test_draws_of_a_plates_parents_have_their_marginals():
    m = pb.Model()
    m.mu, m.tau = pb.Normal(0, 2), pb.HalfNormal(1)
    m.effect = pb.Normal(m.mu, m.tau).each(8)
    m.k = pb.Binomial(30, special.expit(m.effect))
    post = m.given(k=3 * np.arange(8))
    drawn = post.sample(20_000, rng=0)
    for name in ("mu", "tau"):
        assert stats.kstest(drawn[name], post[name].cdf).pvalue > 0.01


def test_the_tails_of_one_member_that_is_a_count():
    m = pb.Model()
    m.n = pb.Binomial(3, 0.4).each(4)
    m.y = pb.Cauchy(m.n, 1)
    solution = m.given(y=[0.5, 2, 1, 3]).solution
    member = concrete(solution.first_eliminated([m.n]).member(1, solution.plan))
    chances = stats.binom.pmf(range(4), 3, 0.4) * stats.cauchy.pdf(2, range(4))
    assert member.cdf([0, 1, 2.5]) == pytest.approx(chances.cumsum()[:3] / chances.sum())
    assert np.shape(member.pmf(1)) == ()


def test_the_search_for_a_members_peak_does_not_stray_to_its_twin():
    m = pb.Model()
    m.mu = pb.Normal(1, 3)
    m.t = pb.Normal(m.mu, 1).each(3)
    m.y = pb.Normal(m.t**2, 0.3)
    y, (mu, t) = np.array([4, 9, 1]), np.tile(np.arange(-10, 10, 0.02), (2, 1))
    members = stats.norm.pdf(t, mu[:, None]) @ stats.norm.pdf(y, t[:, None] ** 2, 0.3) * 0.02
    truth = stats.norm.pdf(mu, 1, 3) @ members.prod(axis=1) * 0.02
    assert m.given(y=y).log_evidence == pytest.approx(np.log(truth), abs=1e-6)


def test_members_that_their_data_pin_far_from_where_the_prior_puts_them():
    y = np.array([1_500_000, 640_000, 710_000, 560_000, 530_000, 400_000])
    m = pb.Model()
    m.mu, m.tau, m.z = pb.Normal(0, 20), pb.HalfNormal(1), pb.Normal(0, 1).each(6)
    m.y = pb.Poisson(np.exp(m.mu + m.tau * m.z))
    # Such counts are Normal readings of their log rates, to far within the tolerance.
    tau = np.arange(0.005, 6, 0.01)
    readings = [stats.multivariate_normal(None, 400 + np.diag(t**2 + 1 / y)) for t in tau]
    shares = special.softmax([each.logpdf(np.log(y)) for each in readings] - tau**2 / 2)
    assert m.given(y=y)["tau"].mean() == pytest.approx(shares @ tau, abs=2e-3)


@pytest.mark.parametrize("half_width", [1e-9, 1e-4, 0.0217, 2])
def test_a_narrow_band_on_a_member_is_within_its_stated_error(half_width):
    m = pb.Model()
    m.a = pb.Weibull(1, 9).each(2)
    m.y = pb.Gamma(30, rate=m.a[[0, 1]])
    lower, upper = 7.8684 - half_width, 7.8684 + half_width
    chance = m.given(y=[4.577, 3.808]).prob((m.a[1] > lower) & (m.a[1] < upper))
    truth, _ = integrate.quad(stats.gamma(31, scale=1 / (3.808 + 1 / 9)).pdf, lower, upper)
    assert abs(chance - truth) <= chance.error < 1e-6 * truth


def test_studies_with_no_events_have_moments_under_a_heavy_tailed_spread():
    n, k = np.array([120, 80, 300, 45, 210, 150]), np.array([0, 0, 2, 0, 0, 9])
    m = pb.Model()
    m.mu, m.tau = pb.Normal(0, 10), pb.HalfCauchy(1)
    m.logit = pb.Normal(m.mu, m.tau).each(6)
    m.k = pb.Binomial(n, special.expit(m.logit))
    found = m.given(k=k)["logit"]

    t = np.arange(-22, 9, 0.01)
    x, mu = np.sinh(t) - 5, 2 * np.sinh(np.arange(-3.6, 3.6, 0.1)) - 6
    rows = np.exp(np.outer(k, special.log_expit(x)) + np.outer(n - k, special.log_expit(-x)))
    rows, total, sums = rows * np.cosh(t), 0, 0
    for tau in np.exp(np.arange(-4, 18, 0.2)):
        priors = np.exp(-(((x[:, None] - mu) / tau) ** 2) / 2) / tau
        integrals = np.array([rows, rows * x, rows * x * x]) @ priors + 1e-300
        weights = integrals[0].prod(axis=0) * np.hypot(2, mu + 6) * np.exp(-(mu**2) / 200)
        weights *= tau / (1 + tau**2)
        total, sums = total + weights.sum(), sums + integrals[1:] / integrals[0] @ weights
    mean, square = sums / total
    sd = np.sqrt(square - mean**2)
    assert found.error < 1e-3
    assert np.all(np.abs([found.mean() - mean, found.std() - sd]) <= found.error * sd)


def test_one_member_keeps_the_rule_that_was_tried_for_its_group():
    m, y = pb.Model(), np.array([0.9, 0.6, 1.5, 0.07, 1.7, 0.12, 1.2, 0.3])
    m.a = pb.Exponential(rate=100).each(2)
    m.y = pb.HalfNormal(m.a[np.arange(8) % 2])
    m.share = pb.Mixture([pb.Beta(m.a[0], 1), pb.Beta(3, 5)], [0.02, 0.98])
    m.hits = pb.Binomial(5000, m.share)
    found = m.given(y=y, hits=1816)[m.a[1]]
    a = np.linspace(0.02, 1, 5000)
    weights = special.softmax(stats.halfnorm.logpdf(y[1::2, None], scale=a).sum(axis=0) - 100 * a)
    assert found.std() == pytest.approx(np.sqrt(np.cov(a, aweights=weights, ddof=0)), rel=1e-6)
