"""Tables, correlations, draws and reused marginals are as accurate as they say."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import betaln, expit, ndtr, softmax

import plainbayes as pb
from plainbayes.display.tables import Table
from plainbayes.distributions.accuracy import inherit
from plainbayes.numerics.estimates import estimate


def dose_response():
    m = pb.Model()
    m.a, m.b = pb.Normal(0, 5), pb.Normal(0, 5)
    m.k = pb.Binomial(20, expit(m.a + m.b * np.arange(4)))
    return m, {"k": [3, 6, 12, 15]}


@pytest.mark.parametrize(("place", "width"), [(0, 1), (3.5, 0.2), (5, 0.2), (6, 1)])
def test_the_error_of_a_numerical_prior_grows_as_the_data_move_into_its_tail(place, width):
    m, data = dose_response()
    prior, later = m.given(**data)["b"], pb.Model()
    reading, noise = prior.mean() + place * prior.std(), width * prior.std()
    later.b = prior
    later.new, m.new = pb.Normal(later.b, noise), pb.Normal(m.b, noise)
    post, truth = later.given(new=reading), m.given(**data, new=reading)["b"]
    assert post.error >= prior.quantile_error
    assert post["b"].mean() == pytest.approx(truth.mean(), abs=post["b"].error * truth.std())
    assert post["b"].std() == pytest.approx(truth.std(), rel=post.error)
    assert post.prob(later.b > reading).error >= prior.quantile_error


def test_a_numerical_prior_is_refused_where_its_error_would_swamp_the_answer():
    m, data = dose_response()
    later = pb.Model()
    later.b = prior = m.given(**data)["b"]
    later.new = pb.Normal(later.b, 0.2 * prior.std())
    with pytest.raises(pb.AccuracyError, match="far out in the tail"):
        later.given(new=prior.mean() + 6.5 * prior.std())


def test_the_evidence_states_its_error():
    m, data = dose_response()
    assert 0 < m.given(**data).log_evidence.error < 1e-5
    assert m.given().log_evidence.error == 0


def test_a_summary_shows_a_large_error_and_drops_the_digits_under_it():
    m = pb.Model()
    m.x = pb.Normal(0.123456, 1)
    m.rough = inherit(pb.Normal(0.123456, 9), 8e-3)
    post = m.given()
    assert "off by" not in str(post.summary("x"))
    assert "off by about 0.008 of a standard deviation" in str(post)
    assert [post.summary().shown(name, "mean") for name in ("x", "rough")] == ["0.12", "0.1"]


def test_a_number_in_a_table_shows_no_digit_under_its_own_error():
    rows = {"a": {"p": estimate(0.123456, 4e-3)}, "b": {"p": estimate(0.123456, 1e-9)}}
    table = Table(rows, unscaled=["p"])
    assert [table.shown(label, "p") for label in rows] == ["0.12", "0.1235"]


def test_a_correlation_states_its_error():
    m = pb.Model()
    m.rate = pb.HalfCauchy(1)
    m.k, m.noisy = pb.Poisson(m.rate), pb.Normal(m.rate, 1)
    post = m.given(k=[2, 3])
    corr, sd = post.joint("rate", "noisy").corr(), post["rate"].std()
    assert corr == pytest.approx(sd / np.hypot(sd, 1), abs=corr.error) and 0 < corr.error < 1e-6


def test_a_correlation_is_nan_only_where_there_is_none():
    m = pb.Model()
    m.x, m.wide, m.other = pb.Normal(0, 1), pb.Cauchy(0, 1), pb.LogNormal(0, 30)
    post = m.given()
    assert np.isnan(post.joint(m.x, m.x + m.wide).corr())
    assert np.isnan(post.joint(m.x, 0 * m.x).corr())
    assert post.joint(m.x, m.other).corr() == 0  # its sd overflows, but it is finite
    with pytest.raises(pb.AccuracyError, match="too large"):
        post.joint(m.other, 2 * m.other).corr()


def heavy_tails(m):
    m.x = pb.StudentT(0.5, 0, 1)
    m.y = pb.Bernoulli(0.25 + ndtr(m.x) / 2)
    return m.given(y=1)


def two_peaks(m):
    m.x = pb.Cauchy(0, 1)
    m.y = pb.Cauchy(m.x, 1)
    return m.given(y=40)


def a_long_sum(m):
    m.x = pb.DiscreteUniform(1, 10**7)
    m.y = pb.Normal(m.x, 1e6)
    return m.given(y=3e6)


@pytest.mark.parametrize("model", [heavy_tails, two_peaks, a_long_sum])
def test_draws_reach_every_part_of_the_posterior(model):
    post, levels = model(pb.Model()), np.array([1e-4, 1e-3, 0.1, 0.5, 0.9, 0.999, 0.9999])
    shares = (post.sample(200_000, rng=0)["x"][:, None] <= post["x"].quantile(levels)).mean(axis=0)
    assert np.all(abs(shares - levels) < 4 * np.sqrt(levels * (1 - levels) / 200_000))


def test_an_edge_that_moves_with_a_count_and_an_amount():
    m = pb.Model()
    m.n, m.size = pb.NegativeBinomial(30, 0.5), pb.Gamma(2, rate=100)
    m.y = pb.Uniform(0, (1 + m.n) * m.size)
    found = m.given(y=28.23)["n"]
    # The likelihood cancels the Gamma's power, which leaves an exponential to integrate.
    n = np.arange(600)
    shares = softmax(stats.nbinom.logpmf(n, 30, 0.5) - np.log1p(n) - 2823 / (1 + n))
    assert abs(found.mean() - n @ shares) <= found.error * found.std() < 0.1


def test_data_that_steepen_a_pole_count_in_the_error():
    m = pb.Model()
    m.p = pb.Beta(0.02, 2)
    post = m.given(pb.LogLikelihood(lambda p: 0.01 * np.log(p), m.p))
    gap = post.log_evidence - (betaln(0.03, 2) - betaln(0.02, 2))
    assert abs(gap) <= post.log_evidence.error < 1e-2


def test_a_mode_at_a_pole_is_the_edge_itself():
    m = pb.Model()
    m.p = pb.Beta(2, 0.5)
    m.y = pb.Normal(m.p, 1)
    assert m.given(y=0.8)["p"].mode() == 1


def test_a_quantile_in_a_heavy_tail_takes_its_own_integral():
    m = pb.Model()
    m.a, m.b = pb.HalfCauchy(1), pb.HalfCauchy(1)
    m.y = pb.Normal(np.arctan(m.a) + np.arctan(m.b), 1e5)  # couples them, and says next to nothing
    found = m.given(y=1)[np.maximum(m.a, m.b)]
    truth = stats.halfcauchy.ppf(0.995**0.5)
    assert found.quantile(0.995) == pytest.approx(truth, rel=1e-5)


def test_a_component_whose_scale_overflows_leaves_the_other_its_mass():
    m = pb.Model()
    m.b = pb.Cauchy(0, 30)
    m.y = pb.Mixture([pb.HalfNormal(10), pb.HalfNormal(np.exp(m.b))], [0.5, 0.5])
    b, step = np.linspace(-40, 60, 20_001, retstep=True)
    second = stats.cauchy.pdf(b, 0, 30) @ stats.halfnorm.pdf(6, 0, np.exp(b)) * step
    truth = np.log((stats.halfnorm.pdf(6, 0, 10) + second) / 2)
    assert m.given(y=6).log_evidence == pytest.approx(truth, abs=1e-7)


def test_a_quantile_in_a_thin_tail_of_a_rough_density():
    m = pb.Model()
    m.a = pb.Cauchy(30, 0.02).each(2)
    # The event all but surely holds, and it keeps the sum from its closed form.
    found = m.given(m.a.max() > 11.5)[2.5 * m.a[0] + m.a[1]]
    assert found.quantile(0.05) == pytest.approx(stats.cauchy(105, 0.07).ppf(0.05), abs=1e-3)


def test_a_joint_table_of_what_is_nearly_always_one_value():
    m = pb.Model()
    m.x = pb.Normal(0, 1)
    joint = m.given().joint(m.x, np.maximum(m.x, 4))
    assert joint.probs.sum() == pytest.approx(1)
    assert joint.probs[:, 0].sum() > 0.999


def test_a_correlation_of_minus_one():
    m = pb.Model()
    m.p = pb.Weibull(2, 0.1).truncate(0, 1)
    assert m.given().joint(0.02 * (1 - m.p), m.p).corr() == pytest.approx(-1, abs=1e-6)


def test_the_sd_of_an_event_that_is_all_but_certain():
    m = pb.Model()
    m.a = pb.Normal(0, 1)
    post = m.given()
    assert post[m.a - 10 <= pb.where(m.a > 0, m.a, 1 * m.a)].std() == 0
    m.k = pb.Binomial(10, 0.9)
    assert m.given(m.k == 1)[pb.where(m.k == 1, 40, 3)].std() == 0
    rare = post[np.sin(m.a) + m.a < np.sin(5.9) + 5.9]
    assert rare.std() == pytest.approx(ndtr(-5.9) ** 0.5, rel=1e-6, abs=0)


def test_the_opposite_of_an_all_but_certain_case_keeps_its_chance():
    m = pb.Model()
    m.a = pb.Gamma(30, rate=100).each(2)
    m.y = pb.Beta(m.a[[0]], 30)
    chance = m.given(y=[0.12]).prob(pb.where(m.a[1] < 1.3, 8, 0) <= 3.9)
    assert chance == pytest.approx(stats.gamma.sf(1.3, 30, scale=0.01), rel=1e-6, abs=0)


def test_a_quantity_whose_values_all_round_to_one_float():
    m = pb.Model()
    m.a = pb.Beta(3, 30).each(2)
    m.y = pb.BetaBinomial(12, 8 * m.a[[0]], 5)
    saturated = m.given(y=[0])[1 / (1 + np.exp(-(40 + 1.5 * m.a[1])))]
    assert saturated.median() == 1
    assert saturated.std() < 1e-16


def test_heavy_tails_in_three_dimensions_are_integrated_and_drawn():
    m = pb.Model()
    m.a, m.b, m.c = (pb.StudentT(1, 0, 1) for _ in range(3))
    post = m.given(pb.LogLikelihood(lambda *x: 0 * sum(x), m.a, m.b, m.c))
    assert abs(post.log_evidence) <= post.error < 1e-6
    tails = 2 * stats.cauchy.sf(np.abs(list(post.sample(200_000, rng=0).values())))
    assert np.sum(tails < 2e-4) == pytest.approx(120, abs=3 * 120**0.5)


def test_far_slices_with_two_peaks_under_one_mode():
    m = pb.Model()
    m.a = pb.Normal(0, 100)
    m.b = pb.Normal(m.a, 100)
    m.y = pb.Laplace(m.a, 1.5 + m.b * m.b)
    post, b = m.given(y=[-1.87, -0.405]), np.sinh(np.linspace(-7.5, 7.5, 1501))
    a, scale = b[:, None], 1.5 + b * b
    weights = (
        stats.norm.pdf(a, 0, 100) * stats.norm.pdf(b, a, 100) * np.hypot(1, a) * np.hypot(1, b)
    )
    weights *= stats.laplace.pdf(-1.87, a, scale) * stats.laplace.pdf(-0.405, a, scale)
    truth = np.cov(b, aweights=weights.sum(axis=1), ddof=0) ** 0.5
    assert post["a"].std() == pytest.approx(truth, rel=1e-5) and post.error < 1e-6


@pytest.mark.parametrize("law", [stats.invgamma(2), stats.halfcauchy(scale=100)])
def test_a_funnel_whose_far_slices_are_level_for_a_long_way(law):
    m = pb.Model()
    m.a = pb.InverseGamma(2, 1) if law.dist.name == "invgamma" else pb.HalfCauchy(100)
    m.b = pb.Normal(-2, m.a)
    a = np.exp(np.linspace(-25, 30, 5001))
    chances = ndtr(0.8 / a) + ndtr(-3.2 / a)
    truth = np.log(np.average(chances, weights=law.pdf(a) * a))
    assert m.given(abs(m.b) > 1.2).log_evidence == pytest.approx(truth, abs=1e-6)


def test_a_ridge_that_levels_off_beside_another():
    m, seen = pb.Model(), np.repeat([3, 0, 5, 2, 0, 6, 2, 5, 0, 2, 2, 2], 10)
    m.a, m.b = pb.Uniform(-3, 2), pb.Normal(-2, 1)
    m.y = pb.BetaBinomial(12, 0.5 + (m.a + m.b) ** 2, 30)
    total = np.linspace(-8, 8, 3201)
    likelihood = stats.betabinom.pmf(seen[:, None], 12, 0.5 + total**2, 30).prod(axis=0)
    truth = np.log(likelihood @ (ndtr(total + 5) - ndtr(total)) / 5 * 0.005)
    assert m.given(y=seen).log_evidence == pytest.approx(truth, abs=1e-7)


def test_a_funnel_of_proper_priors_under_counts_is_never_called_improper():
    m = pb.Model()
    m.a = pb.Beta(0.5, 5)
    m.b = pb.Laplace(-2, 8 * m.a)
    m.c = pb.Exponential(scale=1 / np.exp(m.b))
    m.d = pb.Uniform(0, m.c)
    m.y = pb.BetaBinomial(12, m.d * np.exp([2.1, -0.19, 0.34, -1.04, -1.51, 0.11, 1.43, -0.46]), 5)
    half = pb.Repeated([3, 0, 0, 0, 0, 0, 0, 0], 0.5)
    with pytest.raises(pb.AccuracyError):
        m.given(y=half).given(y=half)


def test_dividing_by_a_numerical_posterior_keeps_the_moments_that_it_has():
    waits = np.array([0.057, 0.192, 0.241, 0.289])

    def moment(power, times):
        def weight(c):
            return stats.weibull_min.pdf(c, 1.5, 0, 5) * c ** len(times) * np.exp(-c * times.sum())

        return (
            integrate.quad(lambda c: weight(c) * c**power, 0, 60)[0]
            / integrate.quad(weight, 0, 60)[0]
        )

    m = pb.Model()
    m.c = pb.Weibull(1.5, 5)
    m.wait = pb.Exponential(rate=m.c)
    first, second = (m.given(wait=each)["c"] for each in (waits[:2], waits))
    assert (1 / second).std() == pytest.approx((moment(-2, waits) - moment(-1, waits) ** 2) ** 0.5)
    assert (first / second).mean() == pytest.approx(moment(1, waits[:2]) * moment(-1, waits))
    with pytest.raises(pb.AccuracyError, match="far tail"):
        (1 / second.truncate(0, 5)).std()

    m = pb.Model()
    m.c = pb.Weibull(1.5, 5).each(2)
    m.wait = pb.Exponential(rate=m.c[[0, 0, 1, 1]])
    rates = m.given(wait=waits)["c"]
    assert (1 / rates).quantile(0.2) == pytest.approx(1 / rates.quantile(0.8))
    assert (1 / rates)[1].mean() == pytest.approx(moment(-1, waits[2:]))
    assert (1 / rates).mean() == pytest.approx([moment(-1, each) for each in np.split(waits, 2)])


def test_a_kink_is_seen_in_what_an_equation_puts_in_the_place_of_an_unknown():
    m = pb.Model()
    m.a, m.noise = pb.Normal(0, sd := 100 * np.exp(1.5)) * 1024, pb.Normal(0, 1)
    m.y = pb.where(m.a / 1024 < 0.5, 0.5, m.a / 1024) + m.noise
    found = m.given(y=1.213).log_evidence
    below = stats.norm.cdf(0.5, 0, sd) * stats.norm.pdf(1.213, 0.5)
    above = integrate.quad(lambda a: stats.norm.pdf(a, 0, sd) * stats.norm.pdf(1.213, a), 0.5, 20)
    assert found == pytest.approx(np.log(below + above[0]), abs=1e-9)


def test_a_quantile_on_a_point_mass_needs_no_integral_of_its_own():
    m = pb.Model()
    m.pa, m.pb, m.la, m.lb = (
        pb.Beta(31, 971),
        pb.Beta(42, 960),
        pb.Gamma(31, rate=1510),
        pb.Gamma(42, rate=2265),
    )
    assert m.given()[np.maximum(m.pa / m.la - m.pb / m.lb, 0)].median() == 0


def test_moments_with_no_sure_digit_leave_the_quantiles_theirs():
    rng, year = np.random.default_rng(7), np.tile(np.arange(2018, 2022), 20)
    site = np.arange(20).repeat(4)
    eta = 1 + rng.normal(0, 0.7, 20)[site] + (year - 2019.5) * rng.normal(0.1, 0.2, 20)[site]
    data = {"y": rng.poisson(np.exp(eta)), "year": year, "site": site}
    fit = pb.analyses.regress(data, "y ~ year + (1 + year | site)", family="poisson")
    table = fit.summary()
    assert fit.to_dict()["summary"]["corr(site)"]["sd"] is None
    assert table.to_frame().set_index("name")["sd"].isna().sum() == 1
    assert table.shown("corr(site)", "sd") == "?"
    assert float(table.shown("corr(site)", "median")) == pytest.approx(-1, abs=1e-4)


@pytest.mark.parametrize("threshold", [1.5, 5])
def test_the_far_side_of_a_where_is_found_though_every_unknown_must_move(threshold):
    rng = np.random.default_rng(0)
    x = rng.normal(size=40)
    m = pb.Model()
    m.dose, m.slope, m.noise = pb.Normal(0, 1), pb.Normal(0, 1), pb.HalfNormal(1)
    m.y = pb.StudentT(4, m.slope * x + pb.where(m.dose > threshold, 3 * np.sign(x), 0), m.noise)
    m.reading = pb.StudentT(30, m.dose, 1)
    found = m.given(y=x + 3 * np.sign(x) + rng.normal(0, 0.3, 40), reading=0.2)["dose"]
    # The rows rule out the near side, and say nothing more about the dose.
    doses = threshold + (np.arange(50_000) + 0.5) / 1e4
    weights = stats.norm.pdf(doses) * stats.t.pdf(0.2, 30, doses)
    assert abs(found.mean() - np.average(doses, weights=weights)) < found.error * found.std()


def test_a_member_of_a_reordered_group_is_cut_as_the_member_itself_is():
    m = pb.Model()
    m.wait = pb.Exponential(rate=0.5).each(2)
    swapped = m.wait[[1, 0]]
    found = m.given(swapped[0] < 1.3)[swapped[0] + swapped[1]]
    # Past the cut, the tail is exactly exponential.
    assert found.quantile(0.993) == pytest.approx(-2 * np.log(0.007 * -np.expm1(-0.65) / 0.65))
