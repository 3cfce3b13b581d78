import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, softmax

import plainbayes as pb
from plainbayes.inference import narration
from plainbayes.numerics import budget


def decay_curve(rows, tol=None):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, rows)
    k = rng.poisson(1 + 3 * np.exp(-(x**1.5)))
    m = pb.Model(tol=tol)
    m.a, m.b, m.c, m.d = (pb.LogNormal(0, 1) for _ in range(4))
    m.k = pb.Poisson(m.a + m.b * np.exp(-m.c * x**m.d))
    return m.given(k=k), x, k


def test_a_surrogate_is_within_its_stated_error():
    post, x, k = decay_curve(1500)
    (core,) = post.solution.cores
    assert core.surrogate and post.error < 1e-2
    # Right value: a product rule in the logs, on axes that roughly whiten them.
    draws = np.log([post.sample(2000, rng=0)[name] for name in "abcd"])
    z, weights = np.polynomial.hermite_e.hermegauss(13)
    index = np.indices((13,) * 4).reshape(4, -1)
    logs = draws.mean(axis=1)[:, None] + np.linalg.cholesky(np.cov(draws)) @ z[index]
    values = np.exp(logs)
    rates = (a + b * np.exp(-c * x[:, None] ** d) for a, b, c, d in np.hsplit(values, 169))
    heights = np.concatenate([k @ np.log(own) - own.sum(axis=0) for own in rates])
    heights += stats.norm.logpdf(logs).sum(axis=0)
    shares = softmax(heights + (np.log(weights) + z * z / 2)[index].sum(axis=0))
    many = post.sample(4000, rng=1)
    for name, own in zip("abcd", values, strict=True):
        mean = own @ shares
        sd = np.sqrt((own - mean) ** 2 @ shares)
        assert_allclose([post[name].mean(), post[name].std()], [mean, sd], 0, post.error * sd)
        assert abs(many[name].mean() - mean) < 4 * sd / np.sqrt(4000)
        assert many[name].std() == pytest.approx(sd, rel=0.06)


def test_work_past_the_budget_is_refused(monkeypatch):
    monkeypatch.setattr(budget, "_FOR_POOR", 1e5)
    with pytest.raises(pb.LimitError, match="no rule can be afforded"):
        decay_curve(1500)


def test_peaks_that_swap_and_curve():
    t = np.array([0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 24])
    m = pb.Model()
    m.ka, m.ke = pb.LogNormal(-1, 1.5), pb.LogNormal(-1, 1.5)
    m.v, m.s = pb.LogNormal(1.5, 2), pb.HalfNormal(0.5)
    level = 100 * m.ka / (m.v * (m.ka - m.ke)) * (np.exp(-m.ke * t) - np.exp(-m.ka * t))
    m.y = pb.LogNormal(np.log(level), m.s)
    d = m.given(y=[3.1, 4.5, 7.0, 7.9, 6.6, 6.9, 4.3, 3.6, 1.8, 0.33])["ka"]
    # Right value: log v integrated exactly, then a 3-D trapezoid rule over both peaks.
    assert d.error < 1e-2
    assert_allclose([d.mean(), d.std()], [0.8416452, 0.6424801], 0, d.error * 0.64)


def test_a_plate_within_a_plate():
    nt, kt = np.array([120, 80, 300, 45, 210, 150]), np.array([0, 1, 2, 0, 0, 3])
    nc, kc = np.array([118, 85, 290, 50, 200, 140]), np.array([2, 3, 5, 0, 4, 3])
    m = pb.Model()
    m.mu, m.tau = pb.Normal(0, 2.5), pb.HalfNormal(0.5)
    m.base, m.effect = pb.Normal(0, 10).each(6), pb.Normal(m.mu, m.tau).each(6)
    m.kc, m.kt = pb.Binomial(nc, expit(m.base)), pb.Binomial(nt, expit(m.base + m.effect))
    d = m.given(kc=kc, kt=kt)["mu"]
    # Right value: each baseline on a grid, each effect by Gauss-Hermite, then a trapezoid rule.
    assert d.error < 1e-2
    assert_allclose([d.mean(), d.std()], [-1.172002, 0.5348975], 0, d.error * 0.53)


def test_quantiles_are_not_fooled_by_a_coarse_product_rule():
    rng = np.random.default_rng(0)
    waits = np.round(np.append(rng.normal(55, 6, 100), rng.normal(80, 6, 170)))
    m = pb.Model()
    m.mu, m.w = pb.Normal(70, 20).each(2, ordered=True), pb.Beta(2, 2)
    m.a, m.b = pb.LogNormal(2, 0.5), pb.LogNormal(2, 0.5)
    m.y = pb.Mixture([pb.Normal(m.mu[0], m.a), pb.Normal(m.mu[1], m.b)], [m.w, 1 - m.w])
    post = m.given(y=waits)
    draws = post.sample(100_000, rng=0)
    for name in "ab":
        found = post[name].quantile([0.05, 0.5, 0.95])
        assert_allclose(
            found, np.quantile(draws[name], [0.05, 0.5, 0.95]), 0, post[name].std() / 50
        )


def student(y):
    m = pb.Model()
    m.mu, m.s = pb.Flat(), pb.Flat(0)
    m.y = pb.StudentT(4, m.mu, m.s)
    return m.given(y=y)


def test_a_flat_location_and_scale_have_the_moments_that_their_tail_allows():
    """With n rows, the scale's density falls as s^(1 − n)."""
    with pytest.raises(pb.ImproperError):
        student([1, 3.0])
    three, four = student([1, 2.5, 4]), student([1, 2, 4, 5.0])
    assert np.isnan(three["mu"].mean()) and three["s"].mean() == np.inf
    assert three["mu"].median() == pytest.approx(2.5, abs=1e-3)
    assert four["mu"].mean() == pytest.approx(3, abs=1e-3)
    assert four["s"].mean() < four["s"].std() == np.inf


def test_a_refusal_shows_an_error_that_is_over_the_limit():
    m = pb.Model()
    m.a = pb.Normal()
    text = narration.inaccurate([m.a], [m.a], 0.01004, 0.01)
    assert "about 0.01004." in text and "Model(tol=0.03)" in text and "group" not in text


def test_a_route_is_stopped_once_it_has_far_outrun_its_forecast():
    m = pb.Model()
    m.a, m.b = pb.Normal(0, 1), pb.Normal(0, 1)
    m.y = pb.Poisson(np.exp(m.a + m.b * np.linspace(-1, 1, 1000)))
    (core,) = m.given(y=np.arange(1000) % 3).solution.cores

    def grind():
        for _ in range(200):
            core.integrand.log_f(np.zeros((2, 1000)))

    with pytest.raises(pb.LimitError), core.allowance(1, 1e-4):
        grind()
    assert np.isfinite(core.integrand.log_f(np.zeros((2, 1))))
