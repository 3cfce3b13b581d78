"""Whether a moment exists follows from the form of the tails, however little mass is in them."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import plainbayes as pb
from plainbayes.numerics import cubature_kinds


def power_tailed(rows=20):
    m = pb.Model()
    m.mu = pb.Cauchy(0, 1)
    m.y = pb.Cauchy(m.mu, 1)
    return m, m.given(y=np.linspace(-1, 1, rows))


@pytest.mark.parametrize("rows", [20, 2000])
@pytest.mark.parametrize(
    ("function", "mean"),
    [
        (np.exp, np.inf),
        (lambda x: 1 - 2 ** (-x), -np.inf),
        (np.sinh, np.nan),
        (np.cosh, np.inf),
        (lambda x: np.exp(x / 100) + x, np.inf),
    ],
)
def test_an_exponential_outruns_any_power(rows, function, mean):
    m, post = power_tailed(rows)
    np.testing.assert_array_equal([post[function(m.mu)].mean(), post["mu"].expect(function)], mean)


def test_powers_have_moments_up_to_the_order_of_the_tail():
    m, post = power_tailed(5)
    assert np.isfinite([post[m.mu**10].mean(), post[m.mu**4].std()]).all()
    assert post[m.mu**12].mean() == post[m.mu**6].std() == np.inf


@pytest.mark.parametrize("function", [np.exp, lambda x: np.exp(np.asarray(x)), lambda x: x**-3.0])
def test_a_finite_expectation_is_not_lost_in_an_extrapolated_tail(function):
    m = pb.Model()
    m.x = pb.LogNormal(0, 1)
    m.y = pb.Poisson(m.x)

    def total(f):
        return integrate.quad(
            lambda x: f(x) * stats.lognorm.pdf(x, 1) * x**12 * np.exp(-3 * x),
            0,
            200,
            points=[4, 20],
        )[0]

    found = m.given(y=[3, 4, 5])["x"].expect(function)
    assert found == pytest.approx(total(function) / total(np.ones_like), rel=1e-6)
    assert 0 < found.error < 1e-4 * found


def test_a_log_normal_with_an_unknown_scale_predicts_an_infinite_mean():
    m = pb.Model()
    m.mu, m.sigma = pb.Normal(0, 1), pb.HalfCauchy(1)
    m.y = pb.LogNormal(m.mu, m.sigma)
    prediction = m.given(y=np.exp(np.linspace(-1, 1, 300))).predict("y")
    assert prediction.mean() == np.inf
    assert prediction.median() == pytest.approx(1, abs=1e-5)


def test_a_huge_moment_is_not_called_infinite():
    m = pb.Model()
    m.x = pb.LogNormal(0, 6)
    m.y = pb.Bernoulli(m.x / (1 + m.x))
    w = np.linspace(-100, 150, 20_001)
    logs = stats.norm.logpdf(w, 0, 6) - np.logaddexp(0, -w)
    truth = np.exp(logs + w).sum() / np.exp(logs).sum()
    assert m.given(y=1)["x"].mean() == pytest.approx(truth, rel=1e-4)


def test_a_bounded_unknown_that_is_pressed_against_its_edge_has_moments():
    m = pb.Model()
    m.a, m.e = pb.Normal(30, 0.3).truncate(-1, 4), pb.Normal(0, 0.05)
    m.y = pb.where(np.logical_not(m.a > 0.5), m.a, 30) * (m.a - 3) + m.e
    found = m.given(y=800.6)["a"]
    # The gap to the edge is exponential, at the slope of the log density there.
    slope = 30 * 770.6 / 0.05**2 + 26 / 0.3**2
    assert [4 - found.mean(), found.std()] == pytest.approx([1 / slope] * 2, rel=1e-4)


def test_a_tail_that_floats_cut_short_still_has_no_moments():
    """As `a` grows, `b` goes to 1 and the likelihood levels off, so `a` keeps its prior's tail."""
    m = pb.Model()
    m.a = pb.HalfCauchy(1)
    m.b = pb.Beta(m.a, 0.5)
    m.y = pb.Binomial(10, m.b**1.1)
    found = m.given(y=10)["a"]
    assert found.mean() == found.std() == np.inf


def test_mass_that_rounds_to_a_limit_counts_in_the_error():
    m = pb.Model()
    m.s = pb.Uniform(0.2, 1)
    m.b = pb.Beta(2, m.s)
    m.y = pb.Binomial(10, m.b**1.1)
    s = np.linspace(0.2, 1, 2001)
    weights = special.beta(13, s) / special.beta(2, s)
    right = integrate.simpson(s * weights) / integrate.simpson(weights)
    found = m.given(y=10)["s"]
    assert abs(found.mean() - right) <= found.error * found.std() < 1e-3


def test_the_sd_of_a_count_that_is_all_but_certain_rests_on_a_settled_chance():
    m = pb.Model()
    m.b = pb.Normal(0, 1)
    m.rare = pb.Binomial(1, 0.02)
    m.y = pb.Bernoulli(special.expit(m.rare * (30 + 5 * m.b)))
    m.z = pb.Normal(m.b, 2)
    post = m.given(y=False, z=1)
    b = np.linspace(-15, 15, 30_001)
    weights = stats.norm.pdf(b) * stats.norm.pdf(1, b, 2)
    odds = 0.02 * (weights @ special.expit(-30 - 5 * b)) / (0.98 * weights.sum() / 2)
    assert post["rare"].std() == pytest.approx(np.sqrt(odds) / (1 + odds), rel=1e-4)
    assert "P(rare = 1 | data) = 0 ± " in str(post.explain())


def test_a_heavy_tail_survives_where_a_child_goes_out_with_its_parent():
    # As both grow, the likelihood falls to a floor and stays there, so the prior's tail is left.
    m = pb.Model()
    m.scale = pb.Pareto(2, 2)
    m.df = pb.InverseGamma(2, m.scale).truncate(0.5, np.inf)
    m.y = pb.Mixture([pb.Normal(0, 1), pb.StudentT(m.df, 0, 0.02)], [0.98, 0.02])
    found = m.given(y=[20.2, 20.4, -1.5, -0.3])["scale"]
    assert np.isfinite(found.mean())
    assert found.std() == np.inf


def test_a_peak_at_a_jump_does_not_keep_the_probes_short_of_the_tail():
    m = pb.Model()
    m.a = pb.StudentT(30, 4.6, 0.02)
    m.b = pb.StudentT(2, m.a, 0.02)
    m.y = pb.Mixture([pb.Uniform(0, 0.5 + 3.6 * m.b**2), pb.InverseGamma(0.5, 1.4)], [0.9, 0.1])
    assert m.given(y=[0.708] * 10)["b"].std() == np.inf


@pytest.mark.parametrize("powers", [[0.8, 0.85, 0.9], [0.5, 1.2, 1.6, 2.2]])
def test_rows_with_heavy_tails_each_get_their_own_moments(powers):
    m = pb.Model()
    m.x = pb.Pareto(2, 1)
    m.y = pb.Bernoulli(0.5 + 0.5 / m.x)
    found = m.given(y=1)[m.x ** np.array(powers)]

    def moment(k):
        return np.where(k < 2, (1 / (2 - k) + 1 / (3 - k)) / (1 / 2 + 1 / 3), np.inf)

    mean, square = moment(np.array(powers)), moment(2 * np.array(powers))
    sd = np.sqrt(square - np.where(mean < np.inf, mean, 0) ** 2)
    np.testing.assert_allclose([found.mean(), found.std()], [mean, sd], rtol=1e-5)


def test_a_variance_that_floats_cut_short_is_not_called_infinite():
    m = pb.Model()
    m.x = pb.Pareto(2, 1)
    m.y = pb.Bernoulli(0.5 + 0.5 / m.x)
    with pytest.raises(pb.AccuracyError, match="floats"):
        m.given(y=1)[m.x**0.99].std()


def test_scattered_points_do_not_lose_the_variance_in_a_tail_that_they_cannot_reach():
    m = pb.Model()
    m.a = pb.Cauchy(30, 4).each(2)
    m.y = pb.StudentT(0.5, m.a, 12)
    m.z = pb.Bernoulli(1 - np.exp(-np.exp(m.a.sum() + 1.5 * abs(m.a.max()))))
    post, quantity = m.given(y=[20, 22], z=1), 3 * m.a[0] + m.a[1]
    closed = frozenset([cubature_kinds.LATTICE, cubature_kinds.NESTED])
    truth, found = post[quantity], pb.Posterior(post.graph, post.evidence, closed)[quantity]
    assert abs(found.std() / truth.std() - 1) <= found.error + truth.error


def test_a_mean_that_just_cancels_its_prior_is_left_to_the_data():
    logs = np.random.default_rng(0).normal(0, 1, 40)
    m = pb.Model()
    m.s = pb.HalfNormal(1)
    m.y = pb.LogNormal(0, m.s)
    found = m.given(y=np.exp(logs)).predict("y")

    def total(tilt):
        def weight(s):
            return np.exp(20 + (tilt - 1) * s**2 / 2 - logs @ logs / 2 / s**2) * s**-40.0

        return integrate.quad(weight, 0.1, 20, points=[1], epsabs=0)[0]

    assert [found.mean(), found.std()] == pytest.approx([total(1) / total(0), np.inf])


def test_a_function_of_a_ratio_has_quantiles_and_diverges_on_one_side():
    m = pb.Model()
    m.a, m.b = pb.Normal(0, 10), pb.Normal(0, 10)
    m.y = pb.Binomial(10, special.ndtr(m.a + m.b * np.log([10, 20, 40, 80, 160])))
    post = m.given(y=[0, 2, 4, 7, 10])
    dose, levels = post[np.exp(-m.a / m.b)], [0.025, 0.5, 0.975]
    assert dose.quantile(levels) == pytest.approx(np.exp(post[-m.a / m.b].quantile(levels)), 1e-5)
    assert dose.mean() == np.inf
    assert np.isnan(post[-m.a / m.b].mean())


def test_the_odds_ratio_of_two_betas_has_its_moments_however_it_is_written():
    m = pb.Model()
    m.a, m.b = pb.Beta(13, 89), pb.Beta(6, 96)
    found = m.given()[(m.b / (1 - m.b)) / (m.a / (1 - m.a))]
    first, second = stats.betaprime(6, 96), stats.betaprime(89, 13)
    mean, square = (first.moment(k) * second.moment(k) for k in (1, 2))
    assert [found.mean(), found.var()] == pytest.approx([mean, square - mean**2])


def test_a_pole_is_seen_through_squares_and_roots():
    m = pb.Model()
    m.a, m.b = pb.Normal(2, 1), pb.Normal(1, 1)
    post = m.given()
    for quantity in (m.a / m.b**2, m.a / m.b / m.b, m.a * np.exp(1 / m.b)):
        assert np.isnan(post[quantity].mean())
    assert (1 / pb.Normal(1, 1).map(np.abs)).mean() == np.inf

    def moment(centre, power):
        folded = stats.foldnorm(centre).pdf
        return integrate.quad(folded, 0, 15, weight="alg", wvar=(power, 0))[0]

    root = post[np.sqrt(abs(m.a / m.b))]
    assert [root.mean(), root.std()] == pytest.approx([moment(2, 0.5) * moment(1, -0.5), np.inf])


def test_a_tail_is_followed_without_the_unknown_that_it_bounds():
    m = pb.Model()
    m.a = pb.StudentT(1, 40, 0.02).each(2)
    m.y = pb.Normal(m.a[1], 1)
    assert m.given(y=0.4)[m.a.max()].mean() == np.inf


def test_a_tail_takes_a_child_along_and_leaves_the_grandchild_to_its_data():
    m = pb.Model()
    m.a = pb.Mixture([pb.Laplace(0, 3), pb.Cauchy(0, 0.02)], [0.9, 0.1])
    m.b = pb.InverseGamma(0.5, 0.5 + m.a**2)
    m.c = pb.Mixture([pb.Normal(0, m.b + 1), pb.Normal(1, 1)], [0.5, 0.5])
    m.y = pb.Normal(m.c, np.exp(m.c))
    assert np.isnan(m.given(y=[-17, 13.5, -7.2, 25.1, -21.3, -28.6])["a"].mean())


def test_a_sum_over_members_has_the_poles_of_each():
    m = pb.Model()
    m.b = pb.Normal(0, 2).each(2)
    m.y = pb.Binomial(10, special.expit(np.array([[1, 0], [1, 1], [0, 1]]) @ m.b))
    post = m.given(y=[6, 7, 5])
    assert np.isnan(post[(1 / m.b).sum()].mean())
    assert post[(1 / m.b**2).sum()].mean() == np.inf
    assert 0 < post[np.arctan(1 / m.b**2).sum()].mean() < np.pi
