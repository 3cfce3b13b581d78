"""Peaks that the model spells out are found, however far or narrow they are."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import plainbayes as pb


def scores(n):
    z = stats.norm.ppf((np.arange(n) + 0.5) / n)
    return z / z.std()


def on_grid(log_density, *axes):
    """The means of the axes, by brute force."""
    grids = np.meshgrid(*axes, indexing="ij", sparse=True)
    weights = special.softmax(log_density(*grids))
    return [(weights * grid).sum() for grid in grids]


@pytest.mark.parametrize("prior", ["normal", "laplace", "student"])
@pytest.mark.parametrize(("centre", "rows"), [(50, 300), (30, 100), (20, 60), (-80, 40)])
def test_prior_and_data_in_conflict_each_keep_their_peak(prior, centre, rows):
    ours, theirs = {
        "normal": (pb.Normal(0, 1), stats.norm()),
        "laplace": (pb.Laplace(0, 0.1), stats.laplace(0, 0.1)),
        "student": (pb.StudentT(200, 0, 1), stats.t(200)),
    }[prior]
    m = pb.Model()
    m.mu, m.sigma = ours, pb.Exponential(rate=1)
    m.y = pb.Normal(m.mu, m.sigma)

    def log_density(mu, w):
        squares = rows * (1 + (centre - mu) ** 2)
        return theirs.logpdf(mu) - np.exp(w) + (1 - rows) * w - squares / 2 * np.exp(-2 * w)

    truth, _ = on_grid(log_density, np.arange(-90, 60, 0.01), np.linspace(-1, 5, 400))
    assert m.given(y=centre + scores(rows))["mu"].mean() == pytest.approx(truth, abs=2e-3)


@pytest.mark.parametrize("settings", [33, 700, 50_000])
def test_a_far_peak_is_found_at_one_setting_among_many(settings):
    m = pb.Model()
    m.k = pb.DiscreteUniform(1, settings)
    is_odd_one = m.k == settings - 7
    m.x = pb.Normal(pb.where(is_odd_one, 1000, 0), pb.where(is_odd_one, 0.01, 1))
    m.y = pb.Cauchy(m.x, 1000)
    assert m.given(y=1000).prob(is_odd_one) == pytest.approx(2 / (settings + 1), rel=1e-4)


@pytest.mark.parametrize("form", ["mixture", "label"])
@pytest.mark.parametrize("y", [[0.0], [0.0, 0.7, -1.5]])
def test_each_row_of_a_narrow_component_has_its_peak(form, y):
    m = pb.Model()
    m.x = pb.Normal(0, 100)
    wide, narrow = pb.Cauchy(m.x, 30), pb.Normal(m.x - 237, 1e-3)
    if form == "mixture":
        m.y = pb.Mixture([wide, narrow])
    else:
        m.z = pb.Bernoulli(0.5).each(len(y))
        m.y = pb.choose(m.z, {0: wide, 1: narrow})
    x = np.linspace(-900, 900, 200_001)
    rows = stats.cauchy.pdf(np.c_[y], x, 30)
    smooth = stats.norm.pdf(x, 0, 100) * rows.prod(axis=0) * (x[1] - x[0])
    places = 237 + np.array(y)
    others = stats.cauchy.pdf(np.c_[y], places, 30)
    spikes = stats.norm.pdf(places, 0, 100) * others.prod(axis=0) / others.diagonal()
    truth = (smooth @ x + spikes @ places) / (smooth.sum() + spikes.sum())
    assert m.given(y=y)["x"].mean() == pytest.approx(truth, rel=1e-5)


@pytest.mark.parametrize("form", ["where", "index", "mixture"])
def test_two_components_that_can_swap_share_the_posterior(form):
    m = pb.Model()
    m.w, m.mu = pb.Uniform(), pb.Normal(0, 10).each(2)
    if form == "mixture":
        m.y = pb.Mixture([pb.Normal(m.mu[0], 1), pb.Normal(m.mu[1], 1)], [m.w, 1 - m.w])
    else:
        m.z = pb.Bernoulli(m.w).each(30)
        m.y = pb.Normal(pb.where(m.z == 1, m.mu[0], m.mu[1]) if form == "where" else m.mu[m.z], 1)
    post = m.given(y=np.r_[3 + scores(21), -3 + scores(9)])
    assert post["w"].mean() == pytest.approx(0.5, abs=1e-4)


def test_components_swap_their_scales_and_weights_with_their_means():
    m = pb.Model()
    m.w, m.mu, m.s = pb.Beta(2, 2), pb.Normal(0, 20).each(2), pb.LogNormal(0, 1).each(2)
    m.y = pb.Mixture([pb.Normal(m.mu[i], m.s[i]) for i in (0, 1)], [m.w, 1 - m.w])
    post = m.given(y=np.r_[15 + 0.3 * scores(60), -10 + 2 * scores(20)])
    assert post["w"].mean() == pytest.approx(0.5, abs=3e-3)
    assert np.ptp(post["mu"].mean()) < 0.1


def test_unequal_priors_weigh_each_order_of_the_components():
    centres, sizes, priors = np.array([-20, -5, 10, 30]), np.array([30, 20, 25, 25]), [-9, -3, 3, 9]
    m = pb.Model()
    m.mu = pb.Normal(priors, 20)
    m.y = pb.Mixture([pb.Normal(m.mu[i], 1) for i in range(4)])
    y = np.concatenate([centre + scores(n) for centre, n in zip(centres, sizes, strict=True)])
    orders = np.array(list(itertools.permutations(range(4))))
    x, n = centres[orders], sizes[orders]
    weights = special.softmax(stats.norm.logpdf(x, priors, np.sqrt(400 + 1 / n)).sum(axis=1))
    truth = weights @ ((n * x + np.array(priors) / 400) / (n + 1 / 400))
    assert m.given(y=y)["mu"].mean() == pytest.approx(truth, abs=0.05)


def test_too_many_mirror_images_are_refused():
    m = pb.Model()
    m.mu = pb.Normal(0, 50).each(6)
    m.y = pb.Mixture([pb.Normal(m.mu[i], 1) for i in range(6)])
    with pytest.raises(pb.LimitError, match="put them in order"):
        m.given(y=np.add.outer(np.arange(-50, 51, 20), scores(4)).ravel())


def test_each_member_of_a_large_group_keeps_both_of_its_peaks():
    y = np.linspace(4, 25, 60)
    m = pb.Model()
    m.u = pb.Normal(0.5, 4).each(60)
    m.y = pb.Normal(m.u**2, 0.2)
    u = np.linspace(-7, 7, 20_001)
    weights = special.softmax(
        stats.norm.logpdf(u, 0.5, 4) + stats.norm.logpdf(y[:, None], u**2, 0.2), axis=1
    )
    assert m.given(y=y)["u"].mean() == pytest.approx(weights @ u, abs=1e-5)


def test_a_spike_in_the_prior_of_a_large_group_is_kept():
    y = np.linspace(-2, 6, 60)
    m = pb.Model()
    m.u = pb.Mixture([pb.Normal(2, 1e-3), pb.Normal(0, 3)]).each(60)
    m.y = pb.Normal(m.u, 1)
    spike, slab = stats.norm.pdf(y, 2, np.hypot(1, 1e-3)), stats.norm.pdf(y, 0, 10**0.5)
    truth = (2 * spike + 0.9 * y * slab) / (spike + slab)
    assert m.given(y=y)["u"].mean() == pytest.approx(truth, abs=1e-5)


def test_a_count_with_gaps_is_summed_past_them():
    m = pb.Model()
    m.rate = pb.Pmf([1.0, 2.0])
    m.n = 4000 * pb.Poisson(m.rate)
    m.y = pb.Cauchy(m.n, 5000)
    k = np.arange(40)
    weights = (stats.poisson.pmf(k, 1) + stats.poisson.pmf(k, 2)) * stats.cauchy.pdf(
        9000, 4000 * k, 5000
    )
    assert m.given(y=9000)["n"].mean() == pytest.approx(4000 * k @ weights / weights.sum())


def test_each_side_of_an_or_is_searched():
    """The near side is a thin slab, and the far one holds most of the mass."""
    m = pb.Model()
    m.x = pb.StudentT(30, 0, 1).each(4)
    m.y = pb.Normal(m.x[1] * m.x[2] + m.x[3] + 1e-6 * m.x[0], 3)
    post = m.given(y=0)
    found = post.given((m.x[0] < -2.5) | (abs(m.x[0] - 0.1) < 1e-3)).log_evidence
    prior = stats.t(30)
    right = prior.cdf(-2.5) + prior.cdf(0.101) - prior.cdf(0.099)
    assert abs(found - post.log_evidence - np.log(right)) < 3 * found.error + 1e-3 < 0.2


@pytest.mark.parametrize("fold", [np.square, abs, lambda x: x * x])
@pytest.mark.parametrize("units", [1, 1024])
def test_a_peak_has_a_mirror_image_about_any_point(fold, units):
    m = pb.Model()
    m.a = pb.Flat()
    m.y = pb.InverseGamma(30, 0.5 + fold(m.a / units - 100))
    post = m.given(y=np.tile([0.9, 1.1, 1.0], 50) * fold(97.0) / 30)
    assert post["a"].mean() == pytest.approx(100 * units, rel=1e-6)


@pytest.mark.parametrize("centre", [0, 37, 200])
def test_a_scale_that_moves_with_its_location_has_a_narrow_peak_on_the_data(centre):
    y = -5.47 + np.exp(-5.47) * scores(12)
    m = pb.Model()
    m.b = pb.Cauchy(centre, 10)
    m.y = pb.Normal(m.b, np.exp(m.b))
    assert m.given(y=y)["b"].mean() == pytest.approx(-5.47, abs=1e-3)


def test_a_narrow_component_has_a_peak_at_each_setting_of_what_moves_it():
    places, x = [9, 700, 5200], np.linspace(0, 6000, 120_001)
    m = pb.Model()
    m.k = pb.Pmf(places)
    m.x = pb.Mixture([pb.Gamma(5, rate=1), pb.Normal(m.k, 0.3)], [0.99, 0.01])
    m.y = pb.Cauchy(m.x, 3000)
    prior = sum(0.99 * stats.gamma.pdf(x, 5) + 0.01 * stats.norm.pdf(x, k, 0.3) for k in places)
    joint = prior * stats.cauchy.pdf(2500, x, 3000)
    assert m.given(y=2500)["x"].mean() == pytest.approx(x @ joint / joint.sum(), rel=1e-6)


def test_a_spike_in_a_prior_counts_after_a_change_of_units():
    m, x = pb.Model(), np.sinh(np.linspace(-9, 9, 100_001)) / 10 + 7
    spiked = pb.Mixture([pb.StudentT(2, -2, 100), pb.Normal(7, 0.02)])
    m.x = spiked * 1024
    m.y = pb.StudentT(0.5, m.x / 1024, 1)
    m.z = pb.Normal(m.x / 1024, 60)
    joint = spiked.pdf(x) * stats.t.pdf(17.05, 0.5, x) * stats.t.pdf(19.52, 0.5, x)
    joint *= stats.norm.pdf(0, x, 60) * np.gradient(x)
    found = m.given(y=[17.05, 19.52], z=0)["x"].mean() / 1024
    assert found == pytest.approx(x @ joint / joint.sum(), rel=1e-6)


def test_the_other_sign_of_a_square_is_found_where_other_unknowns_must_follow_it():
    site, side = np.arange(20) % 5, np.arange(20) % 2
    m = pb.Model()
    m.a, m.spread = pb.Normal(0, 2.5), pb.HalfNormal(1)
    m.b, m.d = pb.Normal(0, 4).each(5), pb.Normal(0, m.spread).each(2)
    m.y = pb.Poisson(np.exp(m.a + m.b[site] + m.d[side]))
    m.z = pb.HalfNormal(m.spread + 0.5 + m.d[1] ** 2)
    counts = np.array([300, 40, 120, 60, 80])[site] * (1 + 19 * (1 - side))
    post = m.given(y=counts, z=np.linspace(2, 14, 20))
    rules = frozenset({"integrate_latent_gaussian", "integrate_plate"})
    whole = pb.Posterior(post.graph, post.evidence, rules)
    assert whole[m.d[1]].std() == pytest.approx(post[m.d[1]].std(), rel=0.02)


def test_a_scale_that_is_one_unknown_may_also_fit_the_data_closely():
    m = pb.Model()
    m.a, m.b = pb.LogNormal(0, 5), pb.LogNormal(0, 5)
    m.y = pb.Normal(np.log(m.a) * np.array([1, 0]).repeat(400) + np.log(m.b), m.b)
    post = m.given(y=np.repeat([-6.0, -16.0], 400))
    assert post["b"].median() == pytest.approx(np.exp(-16), rel=1e-3)


@pytest.mark.parametrize(
    ("prior", "twin"),
    [
        (pb.LogNormal(0, 25), stats.lognorm(25)),
        (pb.Weibull(0.012, 10), stats.weibull_min(0.012, scale=10)),
    ],
    ids=["LogNormal", "Weibull"],
)
def test_a_prior_with_a_huge_mean_does_not_hide_the_mass_from_the_search(prior, twin):
    m, rate = pb.Model(), np.linspace(1e-3, 30, 3001)
    m.rate = prior
    m.y = pb.Poisson(m.rate)
    joint = twin.pdf(rate) * stats.poisson.pmf(12, 3 * rate)
    assert m.given(y=[3, 4, 5])["rate"].mean() == pytest.approx(
        rate @ joint / joint.sum(), rel=1e-6
    )


def test_a_limit_that_bends_a_spike_into_a_thin_ridge_does_not_lose_the_slab():
    m, shares, means, sds = (
        pb.Model(),
        np.array([0.02, 0.98]),
        np.array([30, 1]),
        np.array([100, 1]),
    )
    m.a = pb.Mixture([*map(pb.Normal, means, sds)], shares).each(3)
    found = m.given(m.a.sum() > 1.5)[m.a[0]]
    # In each case the first member is linear in the sum, which is a cut Normal.
    cases = np.array(list(itertools.product((0, 1), repeat=3)))
    centre, spread = means[cases].sum(axis=1), np.linalg.norm(sds[cases], axis=1)
    cut, own = stats.truncnorm((1.5 - centre) / spread, np.inf), sds[cases[:, 0]] ** 2
    weights = shares[cases].prod(axis=1) * stats.norm.sf(1.5, centre, spread)
    firsts = means[cases[:, 0]] + own / spread * cut.mean()
    squares = firsts**2 + own + (own / spread) ** 2 * (cut.var() - 1)
    mean, square = np.average([firsts, squares], axis=1, weights=weights)
    assert found.std() == pytest.approx((square - mean**2) ** 0.5, rel=found.error)
