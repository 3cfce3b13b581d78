"""Random walks, AR(1) series and data with gaps, against dense Normal algebra."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import plainbayes as pb

Y = np.array([0.3, 1.1, 0.7, 2.0, 2.4, 1.9, 3.1])


def walk_covariance(size, scale, start, order):
    differences = np.vstack([np.eye(size)[:order] / start, np.diff(np.eye(size), order, 0) / scale])
    return np.linalg.inv(differences.T @ differences)


def ar_covariance(size, rho, scale):
    return scale**2 / (1 - rho**2) * rho ** abs(np.subtract.outer(range(size), range(size)))


SERIES = {
    "walk": (pb.RandomWalk(9, 0.7, start=pb.Normal(0, 3)), walk_covariance(9, 0.7, 3, 1)),
    "smooth": (pb.RandomWalk(9, 0.7, pb.Normal(0, 3), order=2), walk_covariance(9, 0.7, 3, 2)),
    "cubic": (pb.RandomWalk(9, 0.7, pb.Normal(0, 3), order=3), walk_covariance(9, 0.7, 3, 3)),
    "AR1": (pb.AR1(9, -0.6, 0.7), ar_covariance(9, -0.6, 0.7)),
}
each_series = pytest.mark.parametrize(("series", "cov"), SERIES.values(), ids=SERIES)


@each_series
def test_a_series_outside_a_model_is_its_multivariate_normal(series, cov):
    draws = series.sample(20_000, rng=0)
    assert_allclose(series.logpdf(draws[:3]), stats.multivariate_normal(cov=cov).logpdf(draws[:3]))
    assert_allclose([series.mean(), series.var()], [np.zeros(9), cov.diagonal()], atol=1e-7)
    assert series[4].std() == pytest.approx(cov[4, 4] ** 0.5)
    whitened = np.linalg.solve(np.linalg.cholesky(cov), draws.T)
    assert_allclose(np.cov(whitened), np.eye(9), atol=0.04)


@each_series
def test_smoothing_and_forecasts_are_exact(series, cov):
    m = pb.Model()
    m.x = series
    m.y = pb.Normal(m.x, 0.5)
    post = m.given(y=[*Y, None, None])
    seen = cov[:7, :7] + 0.25 * np.eye(7)
    gain = cov[:, :7] @ np.linalg.inv(seen)
    mean, left = gain @ Y, cov - gain @ cov[:7]
    assert_allclose([post["x"].mean(), post["x"].var()], [mean, left.diagonal()], rtol=1e-7)
    assert post.log_evidence == pytest.approx(stats.multivariate_normal(cov=seen).logpdf(Y))
    assert post.predict("y")[8].var() == pytest.approx(left[8, 8] + 0.25)
    assert post[m.y[7] + m.y[8]].var() == pytest.approx(left[7:, 7:].sum() + 0.5)
    assert post[m.y[2]].mean() == Y[2]
    assert_allclose(m.given()[m.x[5] - m.x[2]].var(), cov[5, 5] + cov[2, 2] - 2 * cov[2, 5])
    assert "each value given those before it" in str(post.explain())


def test_a_flat_start_is_the_limit_of_a_wide_one():
    def level(**start):
        m = pb.Model()
        m.s = pb.HalfNormal(1)
        m.x = pb.RandomWalk(range(2001, 2036), m.s, **start)
        m.y = pb.Normal(m.x, 0.5)
        post = m.given(y=np.tile(Y, 5))
        return post["x"][2004].mean(), post["x"][2001].std(), post["s"].mean()

    assert_allclose(level(), level(start=pb.Normal(0, 1e4)), rtol=1e-5)


def test_steps_follow_the_order_of_categories():
    days = pd.Series(pd.Categorical(["Wed", "Mon", "Wed"], categories=["Mon", "Tue", "Wed"]))
    assert pb.RandomWalk(days, 1, start=pb.Normal(0, 1))["Wed"].var() == pytest.approx(3)


def test_a_start_that_is_not_normal():
    m = pb.Model()
    m.x = pb.RandomWalk(7, 0.7, start=pb.Cauchy(-2, 0.3))
    m.y = pb.Normal(m.x, 0.5)
    first = np.linspace(-6, 6, 4001)
    cov = 0.49 * np.minimum.outer(range(7), range(7)) + 0.25 * np.eye(7)
    weights = stats.cauchy(-2, 0.3).pdf(first)
    weights *= stats.multivariate_normal(cov=cov).pdf(Y - first[:, None])
    assert m.given(y=Y)["x"][0].mean() == pytest.approx(weights @ first / weights.sum(), abs=1e-5)


@pytest.mark.parametrize("prior", [pb.Uniform(-1, 1), pb.Normal(0.5, 0.6)], ids=str)
@pytest.mark.parametrize("noise", [0, 0.5])
def test_the_correlation_of_a_series_with_a_gap(prior, noise):
    m = pb.Model()
    m.rho = prior
    m.x = pb.AR1(7, m.rho, 0.9)
    m.y = pb.Normal(m.x, noise or 1)
    post = m.given(**{"y" if noise else "x": np.ma.masked_array(Y, np.arange(7) == 3)})
    angles, kept = (np.arange(400) + 0.5) * np.pi / 400, np.arange(7) != 3
    rhos = np.cos(angles)
    covs = [(ar_covariance(7, rho, 0.9) + noise**2 * np.eye(7))[kept][:, kept] for rho in rhos]
    weights = [stats.multivariate_normal(cov=cov).pdf(Y[kept]) for cov in covs]
    weights *= prior.pdf(rhos) * np.sin(angles)
    assert post["rho"].mean() == pytest.approx(weights @ rhos / weights.sum(), abs=1e-5)


def test_a_forecast_as_a_new_walk():
    m = pb.Model()
    m.x = pb.RandomWalk(7, 0.7)
    m.y = pb.Normal(m.x, 0.5)
    post = m.given(y=Y)
    ahead = post.predict(pb.RandomWalk(3, 0.7, start=pb.Normal(m.x[-1], 0.7)))
    assert_allclose(ahead.var(), post["x"][6].var() + 0.49 * np.arange(1, 4))
    assert ahead.sample(5, rng=0).shape == (5, 3)


@pytest.mark.parametrize(
    "counts",
    [
        [4, None, 1],
        np.ma.masked_array([4, -9, 1], [0, 1, 0]),
        pd.Series([4, None, 1], dtype=object),
    ],
    ids=["None", "mask", "series"],
)
def test_what_was_not_seen_drops_out_and_is_predicted(counts):
    m = pb.Model()
    m.rate = pb.Gamma(2, rate=1)
    m.k = pb.Poisson(m.rate * np.array([1, 5, 2]))
    post = m.given(k=counts)
    assert post["rate"] == pb.Gamma(7, rate=4)
    assert post[m.k[1]].pmf(6) == pytest.approx(stats.nbinom(7, 4 / 9).pmf(6))
    post.plot("k")


def test_a_gap_in_a_predictor_is_imputed():
    m = pb.Model()
    m.x = pb.Normal(0, 1).each(3)
    m.y = pb.Normal(2 * m.x, 1)
    found = m.given(x=[1, None, 0], y=[2, 3, 0])[m.x[1]]
    assert_allclose([found.mean(), found.var()], [1.2, 0.2])


def test_a_label_that_was_not_seen():
    m = pb.Model()
    m.coin = pb.Pmf(["fair", "bent"])
    sides = {"fair": pb.Pmf(["H", "T"]), "bent": pb.Pmf(["H", "T"], [3, 1])}
    m.side = pb.choose(m.coin, sides).each(3)
    post = m.given(side=["H", None, "H"])
    assert post["coin"].pmf("bent") == pytest.approx(9 / 13)
    assert post.prob(m.side[1] == "H") == pytest.approx((9 * 0.75 + 4 * 0.5) / 13)


@pytest.mark.parametrize("data", [[1, np.nan, 2], [None, np.nan, 2], None])
def test_nan_is_no_gap(data):
    m = pb.Model()
    m.y = pb.Normal(0, 1).each(3)
    with pytest.raises(pb.PlainBayesError, match="missing"):
        m.given(y=data)


def test_a_level_with_no_rows_is_a_member():
    site = pd.Series(pd.Categorical(list("aabbcc"), categories=list("abcz")))
    m = pb.Model()
    m.mu = pb.Flat()
    m.u = pb.Normal(m.mu, 1).each(site)
    m.y = pb.Normal(m.u[site], 1)
    unseen = m.given(y=[1, 2, 3, 2, 0, -1])[m.u["z"]]
    assert_allclose([unseen.mean(), unseen.var()], [7 / 6, 1.5])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pb.RandomWalk(5, 1, order=0), "order must be"),
        (lambda: pb.RandomWalk(5, 1, order=6), "order must be"),
        (lambda: pb.RandomWalk(0, 1), "at least one"),
        (lambda: pb.RandomWalk(2.5, 1), "count or a list"),
        (lambda: pb.RandomWalk([3, 1, 3, 2], 1), "order of time"),
        (lambda: pb.AR1(pd.to_datetime(["2021", "2020", "2022"]), 0, 1), "order of time"),
        (lambda: pb.RandomWalk(5, -1), "scale must be positive"),
        (lambda: pb.RandomWalk(2, [1, 2]), "one number"),
        (lambda: pb.RandomWalk(5, 1, start=0), "start must be"),
        (lambda: pb.RandomWalk(5, 1).sample(), "improper"),
        (lambda: pb.AR1(5, 1, 1), "rho must be"),
        (lambda: pb.AR1(5, 0.5, 1).logpdf([1, 2]), "list of 5"),
        (lambda: pb.AR1(["a", "b"], 0.5, 1)["c"], "no member"),
    ],
)
def test_bad_arguments_are_refused(make, words):
    with pytest.raises(pb.PlainBayesError, match=words):
        make()
