"""Each kind of question, on each kind of posterior, against sums over fine grids or known forms."""

import itertools

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.special import expit

import plainbayes as pb

X = np.array([-2, -1, -0.5, 0.2, 0.5, 1, 1.5, 3])
HITS = np.array([0, 0, 1, 0, 1, 0, 1, 1])


@pytest.fixture(scope="module")
def logistic():
    """A model with two coupled unknowns, its posterior, and the density without the engine."""
    m = pb.Model()
    m.a, m.b = pb.Normal(0, 2), pb.Gamma(2, rate=1)
    m.y = pb.Bernoulli(expit(m.a + m.b * X))

    def density(a, b):
        p = expit(a[..., None] + b[..., None] * X)
        return np.exp(-(a**2) / 8 - b) * b * np.where(HITS, p, 1 - p).prod(axis=-1)

    return m, m.given(y=HITS), density


def total(density, weight=lambda a, b: 1, upper=lambda b: 14 + 0 * b):
    """∫∫ over b > 0 and a < upper(b), by Gauss-Legendre."""
    x, w = np.polynomial.legendre.leggauss(200)
    b = (8 + 8 * x)[:, None]
    half = (np.clip(upper(b), -14, 14) + 14) / 2
    a = -14 + half * (1 + x)
    return (density(a, b + 0 * a) * weight(a, b) * half * w * 8 * w[:, None]).sum()


@pytest.mark.parametrize(
    ("quantity", "a_at"),
    [
        (lambda a, b: a, lambda t, b: t + 0 * b),
        (lambda a, b: a - b, lambda t, b: t + b),
        (lambda a, b: expit(a + 2 * b), lambda t, b: np.log(t / (1 - t)) - 2 * b),
        (lambda a, b: a * b, lambda t, b: t / b),
    ],
)
def test_a_derived_quantity_has_the_right_moments_and_quantiles(logistic, quantity, a_at):
    m, post, density = logistic
    found, mass = post[quantity(m.a, m.b)], total(density)
    assert found.mean() == pytest.approx(total(density, quantity) / mass, abs=1e-6)
    assert found.var() == pytest.approx(
        total(density, lambda a, b: (quantity(a, b) - found.mean()) ** 2) / mass, abs=1e-6
    )
    assert found.quantile_error < 1e-3
    for level in (0.05, 0.9):
        t = found.quantile(level)
        assert total(density, upper=lambda b, t=t: a_at(t, b)) / mass == pytest.approx(
            level, abs=max(1e-6, found.quantile_error)
        )


def test_events_of_every_form_have_the_right_chance(logistic):
    m, post, density = logistic
    mass = total(density)

    def below(upper):
        return total(density, upper=upper) / mass

    assert post.prob(m.a < m.b) == pytest.approx(below(lambda b: b), abs=1e-6)
    assert post.prob(m.a + np.tanh(m.a) < 0) == pytest.approx(below(lambda b: 0 * b), abs=1e-6)
    inside = below(lambda b: b / 2) - below(lambda b: -b / 2)
    assert post.prob(abs(m.a) < m.b / 2) == pytest.approx(inside, abs=1e-6)
    assert post.prob((m.a > m.b / 2) | (m.a < -m.b / 2)) == pytest.approx(1 - inside, abs=1e-6)
    assert post.prob(m.a == m.b) == 0
    assert post.prob(m.a < np.array([-1, 1])) == pytest.approx(
        [below(lambda b: 0 * b - 1), below(lambda b: 0 * b + 1)], abs=1e-6
    )


def test_a_quantity_that_an_event_switches_is_a_mixture(logistic):
    m, post, density = logistic
    mass = total(density)
    part = (
        total(density, lambda a, b: b, lambda b: b)
        + total(density, lambda a, b: a)
        - total(density, lambda a, b: a, lambda b: b)
    )
    assert post[pb.where(m.a < m.b, m.b, m.a)].mean() == pytest.approx(part / mass, abs=1e-6)
    assert post[np.maximum(m.a, m.b)].mean() == pytest.approx(part / mass, abs=1e-6)
    loss = (total(density, lambda a, b: b - a, lambda b: b)) / mass
    assert post[np.maximum(m.b - m.a, 0)].mean() == pytest.approx(loss, abs=1e-6)


def test_a_prediction_averages_over_the_posterior(logistic):
    m, post, density = logistic
    expected = total(density, lambda a, b: stats.binom.pmf(7, 20, expit(a + b))) / total(density)
    assert post.predict(pb.Binomial(20, expit(m.a + m.b))).pmf(7) == pytest.approx(
        expected, abs=1e-6
    )
    means = [total(density, lambda a, b, x=x: expit(a + b * x)) / total(density) for x in X]
    assert post.predict(m.y).mean() == pytest.approx(means, abs=1e-6)


def test_a_prediction_far_narrower_than_the_gaps_between_nodes_is_smooth(logistic):
    m, post, _ = logistic
    levels = np.array([0.1, 0.5, 0.8])
    assert post.predict(pb.Normal(m.a, 1e-4)).quantile(levels) == pytest.approx(
        post["a"].quantile(levels), abs=1e-5
    )
    counts = post.predict(pb.Poisson(1e6 * m.b)).quantile(levels)
    assert counts / 1e6 == pytest.approx(post["b"].quantile(levels), abs=2e-5)


def test_the_joint_table_and_mode_are_those_of_the_density(logistic):
    _, post, density = logistic
    joint, mass = post.joint("a", "b"), total(density)
    covariance = total(density, lambda a, b: a * b) / mass - post["a"].mean() * post["b"].mean()
    assert joint.corr() == pytest.approx(covariance / post["a"].std() / post["b"].std(), abs=1e-6)
    heights = density(*np.meshgrid(*joint.values, indexing="ij"))
    assert np.abs(joint.probs - heights / heights.sum()).max() < 0.06 * joint.probs.max()
    best = optimize.minimize(
        lambda v: -np.log(density(*v[:, None])[0]), [0, 1], method="Nelder-Mead", tol=1e-12
    )
    assert list(post.mode().values()) == pytest.approx(best.x, abs=1e-6)


def test_a_small_chance_keeps_its_digits():
    m = pb.Model()
    m.a, m.b = pb.Normal(0, 1), pb.Normal(0, 1)
    m.y = pb.Normal(m.a + m.b, 1)
    assert m.given(y=0).prob(m.a - m.b > 14) == pytest.approx(stats.norm.sf(14 / 2**0.5), rel=1e-9)


def test_a_network_of_labels_agrees_with_enumeration():
    m = pb.Model()
    m.prize = pb.Pmf(["left", "middle", "right"])
    opens = {"left": pb.Pmf(["middle", "right"]), "middle": "right", "right": "middle"}
    m.opened = pb.choose(m.prize, opens)
    m.cheer = pb.Bernoulli(pb.choose(m.prize, {"left": 0.9, "middle": 0.2, "right": 0.1}))
    post = m.given(opened="right")
    assert post["prize"].probs == pytest.approx([1 / 3, 2 / 3, 0])
    assert post["cheer"].mean() == pytest.approx(0.9 / 3 + 0.2 * 2 / 3)
    assert post.prob((m.prize == "middle") & (m.cheer == 1)) == pytest.approx(0.2 * 2 / 3)
    assert post.mode() == {"prize": "middle", "cheer": 0}
    assert m.given()["opened"]["middle"] == pytest.approx(0.5)
    assert m.given().joint("prize", "opened").probs.sum(axis=1) == pytest.approx([1 / 3] * 3)
    assert set(post.sample(50, rng=0)["prize"]) == {"left", "middle"}
    assert post.summary()["prize = left"]["probability"] == pytest.approx(1 / 3)


def test_a_long_chain_is_summed_one_link_at_a_time():
    seen = np.random.default_rng(1).random(150) < 0.4
    m = pb.Model()
    for t in range(len(seen)):
        m[f"z{t}"] = pb.Bernoulli(pb.where(m[f"z{t - 1}"] == 1, 0.8, 0.3) if t else 0.5)
        m[f"y{t}"] = pb.Bernoulli(0.1 + 0.7 * m[f"z{t}"])
    post = m.given(**{f"y{t}": value for t, value in enumerate(seen)})
    forward = None
    for value in seen:
        forward = np.array([0.5, 0.5]) if forward is None else forward @ [[0.7, 0.3], [0.2, 0.8]]
        forward = forward * stats.bernoulli.pmf(value, [0.1, 0.8])
    assert post.log_evidence == pytest.approx(np.log(forward.sum()))
    assert post["z149"].mean() == pytest.approx(forward[1] / forward.sum())


def test_two_unbounded_counts_with_a_known_sum_are_binomial():
    m = pb.Model()
    m.a, m.b = pb.Poisson(3), pb.Poisson(9)
    assert m.given(m.a + m.b == 400)["a"].pmf(90) == pytest.approx(stats.binom.pmf(90, 400, 0.25))
    assert m.given(m.a > m.b).log_evidence == pytest.approx(stats.skellam.logsf(0, 3, 9))


def test_an_unbounded_count_goes_with_a_continuous_unknown():
    m = pb.Model()
    m.n, m.logit = pb.PowerLaw(2), pb.Normal(0, 1)
    m.k = pb.Binomial(m.n, expit(m.logit))
    post = m.given(k=[16, 18, 22])
    n, x = np.arange(22, 6000)[:, None], np.linspace(-9, 7, 801)
    weights = n**-2.0 * np.exp(
        -(x**2) / 2 + sum(stats.binom.logpmf(k, n, expit(x)) for k in (16, 18, 22))
    )
    weights /= weights.sum()
    assert post["logit"].mean() == pytest.approx((weights * x).sum(), abs=1e-6)
    assert post["n"].mean() == pytest.approx((weights * n).sum(), rel=1e-6)


def test_shares_of_a_dirichlet_can_be_compared():
    m = pb.Model()
    m.p = pb.Dirichlet([1, 1, 1])
    m.seen = pb.Multinomial(6, m.p)
    post = m.given(seen=[3, 2, 1])
    assert post[m.p[0]] == pb.Beta(4, 5)
    assert post.prob(m.p[0] > m.p[1]) == pytest.approx(stats.beta(4, 3).sf(0.5), abs=1e-6)
    assert post[m.p[0] + m.p[1]].quantile(0.2) == pytest.approx(stats.beta(7, 2).ppf(0.2), abs=1e-6)
    assert post.predict(pb.Multinomial(9, m.p)).mean() == pytest.approx([4, 3, 2])
    assert post.mode()["p"] == pytest.approx([3 / 6, 2 / 6, 1 / 6])
    assert post.sample(3, rng=0)["p"].sum(axis=1) == pytest.approx([1] * 3)


def test_labels_of_a_mixture_are_summed_member_by_member():
    y = np.array([-1.2, 0.3, 2.8, 3.1, 1.6])
    m = pb.Model()
    m.share = pb.Beta(2, 2)
    m.z = pb.Bernoulli(m.share).each(len(y))
    m.y = pb.Normal(3 * m.z, 1)
    post = m.given(y=y)
    labels = np.array(list(itertools.product([0, 1], repeat=5)))
    ones = labels.sum(axis=1)
    weights = (
        stats.norm.pdf(y, 3 * labels).prod(axis=1)
        * stats.betabinom.pmf(ones, 5, 2, 2)
        / stats.binom.pmf(ones, 5, 0.5)
    )
    weights /= weights.sum()
    assert post["z"].mean() == pytest.approx(weights @ labels, abs=1e-7)
    assert post["z"].pmf(1) == pytest.approx(weights @ labels, abs=1e-7)
    assert post["share"].mean() == pytest.approx(weights @ (2 + ones) / 9, abs=1e-7)
    assert post[m.z.sum()].pmf(2) == pytest.approx(weights[ones == 2].sum(), abs=1e-7)


def test_an_unknown_that_a_label_switches_off_has_a_mixed_posterior():
    m = pb.Model()
    m.is_real, m.size = pb.Bernoulli(0.5), pb.Normal(0, 2)
    m.y = pb.Normal(m.is_real * m.size, 1)
    post = m.given(y=2.5)
    odds = stats.norm(0, 5**0.5).pdf(2.5) / stats.norm.pdf(2.5)
    assert post["is_real"].mean() == pytest.approx(odds / (1 + odds))
    assert post[m.is_real * m.size].mean() == pytest.approx(2 * odds / (1 + odds))
    assert post.prob(m.is_real * m.size > 1) == pytest.approx(
        odds / (1 + odds) * stats.norm(2, 0.8**0.5).sf(1)
    )
    assert post[m.size + m.is_real].cdf(1) == pytest.approx(
        (stats.norm(0, 2).cdf(1) + odds * stats.norm(3, 0.8**0.5).cdf(1)) / (1 + odds), abs=1e-6
    )


def test_a_change_point_in_continuous_time_has_its_jumps_found():
    t, y = np.arange(1.0, 9), np.array([0.1, -0.4, 0.3, 0.9, 0.4, 1.3, 0.8, 1.1])
    m = pb.Model()
    m.when = pb.Uniform(0, 9)
    m.y = pb.Normal(pb.where(t > m.when, 1, 0), 0.5)
    middles = np.arange(0.5, 9)
    weights = stats.norm.pdf(y, t > middles[:, None], 0.5).prod(axis=1)
    assert m.given(y=y)["when"].mean() == pytest.approx(weights @ middles / weights.sum(), abs=1e-7)


def test_a_prior_that_is_infinite_at_its_edges_keeps_its_mass():
    m = pb.Model()
    m.p = pb.Beta(0.05, 0.1)
    m.y = pb.Normal(m.p, 0.5)

    def moment(order):
        return integrate.quad(
            lambda p: p**order * stats.norm.pdf(0.8, p, 0.5), 0, 1, weight="alg", wvar=(-0.95, -0.9)
        )[0]

    assert m.given(y=0.8)["p"].mean() == pytest.approx(moment(1) / moment(0), abs=1e-6)


@pytest.mark.parametrize(
    ("count", "has_mean", "has_variance"), [(2, False, False), (3, True, False), (4, True, True)]
)
def test_moments_exist_only_where_the_tails_allow(count, has_mean, has_variance):
    y = np.array([3.1, 4.7, 2.2, 5.9])[:count]
    m = pb.Model()
    m.mu, m.log_scale = pb.Flat(), pb.Flat()
    m.y = pb.Normal(m.mu, np.exp(m.log_scale))
    mu, truth = m.given(y=y)["mu"], stats.t(count - 1, y.mean(), stats.sem(y))
    assert mu.mean() == pytest.approx(y.mean() if has_mean else np.nan, nan_ok=True)
    assert mu.var() == pytest.approx(
        truth.var() if has_variance else np.inf if has_mean else np.nan, nan_ok=True
    )
    assert mu.quantile(0.9) == pytest.approx(truth.ppf(0.9))


@pytest.mark.parametrize(
    "declare",
    [
        lambda m: (
            setattr(m, "a", pb.Flat()),
            setattr(m, "b", pb.Flat()),
            pb.StudentT(4, m.a + m.b, 1),
        )[-1],
        lambda m: (setattr(m, "a", pb.Flat(0)), setattr(m, "b", pb.Flat(0)), pb.Poisson(m.a * m.b))[
            -1
        ],
        lambda m: (setattr(m, "a", pb.Flat()), setattr(m, "b", pb.Flat(0)), pb.Normal(m.a, m.b))[
            -1
        ],
        lambda m: (setattr(m, "a", pb.Flat()), pb.Normal(np.tanh(m.a), 1))[-1],
        lambda m: (
            setattr(m, "a", pb.Flat()),
            setattr(m, "b", pb.Normal(0, np.exp(m.a))),
            pb.Normal(m.b, 1),
        )[-1],
    ],
)
def test_a_posterior_with_no_finite_total_is_refused(declare):
    m = pb.Model()
    m.y = declare(m)
    with pytest.raises(pb.PlainBayesError, match="cannot be normalised"):
        m.given(y=[2, 3])


def test_too_many_coupled_unknowns_are_refused_by_name():
    m = pb.Model()
    m.beta = pb.Cauchy(0, 1).each(60)
    m.y = pb.Bernoulli(expit(np.random.default_rng(0).normal(size=(100, 60)) @ np.tanh(m.beta)))
    with pytest.raises(pb.PlainBayesError, match=r"60 unknowns \(beta.*What would work"):
        m.given(y=np.arange(100) % 2)


def test_a_tolerance_that_cannot_be_met_raises():
    m = pb.Model(tol=1e-9)
    m.beta = pb.Laplace(0, 1).each(7)
    m.y = pb.Bernoulli(expit(np.random.default_rng(0).normal(size=(9, 7)) @ m.beta))
    with pytest.raises(pb.PlainBayesError, match="cannot be found to 1e-09"):
        m.given(y=np.arange(9) % 2)


def test_a_product_and_a_ratio_of_unknowns_that_change_sign_have_quantiles():
    m = pb.Model()
    m.a, m.b = pb.Normal(0.3, 1), pb.Normal(0.5, 1)
    post = m.given(pb.LogLikelihood(lambda a, b: -((a - b) ** 2) / 2, m.a, m.b))
    precision = np.array([[2, -1], [-1, 2]])
    centre = np.linalg.solve(precision, [0.3, 0.5])

    def below(a_at):
        def given_b(b):
            a = stats.norm(centre[0] + (b - centre[1]) / 2, 0.5**0.5)
            return stats.norm(centre[1], (2 / 3) ** 0.5).pdf(b) * (a.cdf if b > 0 else a.sf)(
                a_at(b)
            )

        return integrate.quad(given_b, -7, 7, points=[0])[0]

    product, ratio = post[m.a * m.b], post[m.a / m.b]
    assert product.cdf(0.3) == pytest.approx(below(lambda b: 0.3 / b), abs=product.quantile_error)
    assert ratio.cdf(0.3) == pytest.approx(below(lambda b: 0.3 * b), abs=ratio.quantile_error)
    assert max(product.quantile_error, ratio.quantile_error) < 1e-3
    assert np.isnan(ratio.mean())


def test_a_printed_table_names_what_it_leaves_out_and_a_summary_raises(monkeypatch):
    m = pb.Model()
    m.a, m.b = pb.Beta(1, 1), pb.Beta(2, 2)
    m.y = pb.Binomial(10, m.a)
    post = m.given(y=3)
    find = type(post).__getitem__

    def refusing(self, name):
        if name == "b":
            raise pb.AccuracyError("Too costly.")
        return find(self, name)

    monkeypatch.setattr(type(post), "__getitem__", refusing)
    assert "0.333" in repr(post) and "b is left out. Too costly." in repr(post)
    with pytest.raises(pb.AccuracyError):
        post.summary()


def test_the_greatest_of_unlike_members_has_its_moments_and_cdf():
    m, shapes = pb.Model(), [2, 3, 4, 5]
    m.a = pb.Gamma(shapes, rate=1)
    post = m.given()
    mean = integrate.quad(lambda x: 1 - stats.gamma.cdf(x, shapes).prod(), 0, 60)[0]
    assert post[m.a.max()].mean() == pytest.approx(mean, abs=1e-6)
    assert post[m.a.max()].cdf(5) == pytest.approx(stats.gamma.cdf(5, shapes).prod(), abs=1e-6)


def test_an_expression_that_is_written_again_is_not_worked_out_again(logistic):
    m, post, _ = logistic
    assert post[m.a * m.b + 1] is post[m.a * m.b + 1]
    assert post[m.a * m.b + 2].mean() == pytest.approx(post[m.a * m.b + 1].mean() + 1)


def test_a_name_for_a_gap_in_the_data_is_an_unknown():
    m = pb.Model()
    m.mu = pb.Normal(0, 1)
    m.y = pb.Normal(m.mu, 1).each(3)
    m.first, m.total = m.y[0], m.y.sum()
    assert m.given(y=[1, None, 5]).mode() == pytest.approx({"mu": 2, "total": 8})


def test_a_pole_past_a_valley_leaves_no_joint_mode():
    m = pb.Model()
    m.a, m.b = pb.Normal(0, 1), pb.Gamma(0.5, rate=0.1)
    m.y = pb.Normal(m.a + m.b * np.array([-1, 0, 1]), 0.5)
    with pytest.raises(pb.PlainBayesError, match="no joint mode"):
        m.given(y=[-3, 0, 3]).mode()


def test_a_weak_pole_at_an_upper_limit_leaves_no_joint_mode():
    m = pb.Model()
    m.p, m.s = pb.Beta(2, 0.5), pb.LogNormal(-1, 0.1)
    m.y, m.k = pb.Normal(m.p, m.s), pb.Bernoulli(m.p)
    post = m.given(y=[0.5, 0.6, 0.4, 0.55])
    with pytest.raises(pb.PlainBayesError, match="no joint mode"):
        post.given(k=1).mode()
    m.far = pb.Beta(2, 0.5) * 0.001 + 1000
    m.z = pb.StudentT(4, m.far * m.s, 1e3)
    with pytest.raises(pb.PlainBayesError, match="no joint mode"):
        m.given(k=0, y=0.5, z=1).mode()
    # One failure takes the pole away.
    assert 0.3 < post.given(k=0).mode()["p"] < 0.7


@pytest.mark.parametrize("least", [0, 1e-4])
def test_a_peak_close_to_the_limit_of_a_wide_prior_is_no_pole(least):
    m, seen = pb.Model(), 1e-3 * np.array([1, 2, 3, 2.5, 0.4])
    m.mu, m.s = pb.Normal(0, 100), pb.Uniform(least, 1e6)
    m.y = pb.Normal(m.mu, m.s)
    assert m.given(y=seen).mode()["s"] == pytest.approx(seen.std(), rel=1e-4)


def test_the_joint_mode_does_not_rest_where_the_density_levels_off_by_a_limit():
    m = pb.Model()
    m.b = pb.Uniform(0, 10).each(2)
    m.c = pb.HalfCauchy(m.b[0]).truncate(0.5, np.inf)
    m.z = pb.Uniform(-3, m.c)
    mode = m.given(z=[0.131, -1.279, -0.2025, -2.913, 0.9386, 1.054, -0.0503, 0.2291]).mode()
    best = optimize.minimize_scalar(
        lambda b: stats.halfcauchy.logsf(0.5, 0, b) - stats.halfcauchy.logpdf(1.054, 0, b),
        bounds=(0.01, 10),
    )
    assert [mode["b"][0], mode["c"]] == pytest.approx([best.x, 1.054], abs=1e-4)


def test_the_mode_is_a_pole_at_an_upper_limit_however_narrow_the_posterior_is():
    m = pb.Model()
    m.p = pb.Beta(30, 0.5)
    m.y = pb.Binomial(4800, 1 - (1 - 0.8 * (1 - m.p)))
    assert m.given(y=0)["p"].mode() == 1


def test_a_bump_only_just_above_the_level_at_a_limit_is_the_mode():
    m = pb.Model()
    m.p = pb.Mixture([pb.Beta(0.5, 1), pb.Beta(0.14, 5)], [0.2, 0.8]).each(2)
    m.y = pb.NegativeBinomial(0.5, m.p[[0, 1, 0, 1]])
    p = np.linspace(1e-5, 1, 100_000)
    heights = p * (0.2 * stats.beta.pdf(p, 0.5, 1) + 0.8 * stats.beta.pdf(p, 0.14, 5))
    assert m.given(y=[4, 0, 0, 0]).mode()["p"][1] == pytest.approx(p[heights.argmax()], abs=1e-4)
