import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats
from scipy.special import logsumexp

import plainbayes as pb

LEVELS = np.array([1e-9, 0.05, 0.5, 0.95, 1 - 1e-6])


def test_a_list_and_a_batch_are_the_same_mixture():
    locs, weights, x = np.arange(6.0), np.arange(1, 7), np.linspace(-3, 9, 50_000)
    expected = stats.norm(locs, 0.5).pdf(x[:, None]) @ weights / 21
    mixed_kinds = [*pb.Normal(locs[:5], 0.5), pb.from_scipy(stats.norm(5, 0.5))]
    for components in (pb.Normal(locs, 0.5), list(pb.Normal(locs, 0.5)), mixed_kinds):
        mixture = pb.Mixture(components, weights)
        assert_allclose(mixture.pdf(x), expected)
        assert_allclose(mixture.weights, weights / 21)
        assert mixture.components[2] == pb.Normal(2, 0.5)
        assert stats.kstest(mixture.sample(3000, rng=0), mixture.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    "components",
    [
        pb.Normal(np.random.default_rng(0).normal(size=313), 0.3),
        pb.Normal([-1e6, 0, 1e6], [1e-3, 1, 1e3]),
        pb.Beta([0.05, 5, 300], [3, 5, 2]),
        pb.Gamma([0.1, 50, 1e6], rate=1),
        [pb.Cauchy(1e4, 1), pb.Normal(0, 1), pb.Uniform(3, 4)],
    ],
)
def test_quantiles_invert_the_cdf(components):
    mixture = pb.Mixture(components)
    x = mixture.quantile(LEVELS)
    spacing = 4 * abs(np.spacing(x))
    assert (mixture.cdf(x - spacing) <= LEVELS * (1 + 1e-10)).all()
    assert (mixture.cdf(x + spacing) >= LEVELS * (1 - 1e-10)).all()
    assert mixture.sf(mixture.quantile(1 - 1e-6)) == approx(1e-6, rel=1e-8)


def test_a_quantile_in_a_gap_is_where_the_gap_starts():
    mixture = pb.Mixture([pb.Uniform(0, 1), pb.Uniform(5, 6)])
    assert (mixture.median(), mixture.support(), mixture.kinks()) == (approx(1), (0, 6), (1, 5))


def test_two_humps_give_two_intervals(reference):
    expected = list(reference("hard_inputs")["hdi_two_humps"]["expected"].values())[1:]
    mixture = pb.Mixture([pb.Normal(-3, 0.7), pb.Normal(4, 1.2)], [0.65, 0.35])
    assert_allclose(np.ravel(mixture.hdr(0.9)), expected, rtol=1e-9)


def test_a_light_narrow_spike_is_the_mode():
    mixture = pb.Mixture(pb.Normal([0, 0.7312, 40], [1, 1e-7, 2]), [1, 1e-4, 1])
    assert mixture.mode() == approx(0.7312, abs=1e-10)


def test_many_humps_are_all_found():
    mixture = pb.Mixture(pb.Normal(10 * np.arange(150), 1), 1 + (np.arange(150) == 77) / 100)
    region = np.array(mixture.hdr(0.9))
    assert (len(region), mixture.mode()) == (150, approx(770))
    assert np.diff(mixture.cdf(region)).sum() == approx(0.9)


def test_a_batch_of_mixtures_answers_as_its_members_do():
    rng = np.random.default_rng(0)
    alphas, weights = rng.uniform(0.3, 40, (3000, 400)), rng.random(400)
    batch = pb.Mixture(pb.Normal(alphas, 2), weights)
    assert batch.shape == (3000,)
    assert_allclose(batch.cdf(20), stats.norm.cdf(20, alphas, 2) @ weights / weights.sum())
    few = pb.Mixture(pb.Beta(alphas[:5, :4], 3), rng.random((5, 4)))
    for question in ("mean", "std", "median", "mode"):
        assert_allclose(getattr(few, question)(), [getattr(one, question)() for one in few])
    assert_allclose(few.cdf(few.quantile(LEVELS[:, None])), np.tile(LEVELS, (5, 1)).T)
    assert_allclose(few.sample(20_000, rng=1).mean(axis=0), few.mean(), atol=0.01)


def test_no_component_is_lost_to_underflow():
    assert pb.Mixture(pb.Binomial(1000, [0.1, 0.6])).mean() == approx(350)
    mixture = pb.Mixture.from_logs(pb.Normal([0, 100], 1), [0, -2000])
    assert mixture.logpdf(100) == approx(-2000 + stats.norm.logpdf(0))
    assert mixture.logsf(150) == approx(logsumexp(stats.norm.logsf([150, 50]) - [0, 2000]))


def test_a_heavy_component_decides_the_moments():
    assert pb.Mixture([pb.Normal(0, 1), pb.Pareto(0.5, 1)], [1, 1e-9]).mean() == np.inf
    assert pb.Mixture([pb.Normal(0, 1), pb.StudentT(2, 0, 1)]).var() == np.inf
    assert np.isnan(pb.Mixture([pb.Normal(0, 1), pb.Cauchy(0, 1)]).mean())
    assert pb.Mixture([pb.Normal(0, 1), pb.Cauchy(0, 1)], [1, 0]).var() == 1


def test_tables_mix_with_counts_and_with_each_other():
    inflated = pb.Mixture([pb.Pmf([0]), pb.Poisson(3)], [0.3, 0.7])
    assert (inflated.pmf(0), inflated.mode()) == (approx(0.3 + 0.7 * np.exp(-3)), 0)
    assert_array_equal(inflated.quantile([0, 0.5, 1]), [0, 2, np.inf])
    halves = pb.Mixture([pb.Pmf([0.5, 1.5]), pb.Pmf([1.5, 2.5])])
    assert (halves.median(), halves.mode(), halves.pmf(0.5)) == (1.5, 1.5, approx(0.25))
    assert halves.truncate(0.4, 1.6).mean() == approx(7 / 6)
    labelled = pb.Mixture([pb.Pmf(["a", "b"]), pb.Pmf(["b", "c"])])
    assert (labelled.pmf("b"), labelled.mode()) == (approx(0.5), "b")
    assert set(labelled.sample(99, rng=0)) == set("abc")


def test_vectors_mix():
    alphas, x = np.array([[1.0, 2, 3], [9, 1, 2]]), [0.2, 0.3, 0.5]
    twins = [stats.dirichlet(alpha) for alpha in alphas]
    for components in (pb.Dirichlet(alphas), list(pb.Dirichlet(alphas))):
        mixture = pb.Mixture(components)
        assert mixture.pdf(x) == approx(np.mean([twin.pdf(x) for twin in twins]))
        assert_allclose(mixture.mean(), np.mean([twin.mean() for twin in twins], axis=0))
        assert_allclose(mixture.sample(40_000, rng=0).std(axis=0), mixture.std(), rtol=0.02)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([pb.Normal(0, 1)] * 2, [1, -1]), "at least 0"),
        (([pb.Normal(0, 1)] * 2, [0, 0]), "zero"),
        (([pb.Normal(0, 1)] * 2, [1, 1, 1]), "2 components"),
        (([pb.Normal(0, 1), pb.Poisson(1)],), "one kind"),
        (([pb.Normal(0, 1), pb.Flat()],), "improper"),
        (([pb.Normal(0, 1), 3],), "list of distributions"),
        (([],), "list of distributions"),
    ],
)
def test_bad_mixtures_are_refused(arguments, words):
    with pytest.raises(pb.PlainBayesError, match=words):
        pb.Mixture(*arguments)


def test_weights_may_be_unknown():
    m = pb.Model()
    m.share = pb.Beta(1, 1)
    m.y = pb.Mixture([pb.Normal(-20, 1), pb.Normal(20, 1)], [m.share, 1 - m.share])
    assert m.given(y=[-21, -19, -20, 20])["share"].mean() == approx(4 / 6)


@pytest.mark.parametrize(
    "form", [lambda mu: pb.Normal([mu, 30], 1), lambda mu: [pb.Normal(mu, 1), pb.Normal(30, 1)]]
)
def test_parameters_may_be_unknown(form):
    m = pb.Model()
    m.mu = pb.Normal(0, 1)
    m.y = pb.Mixture(form(m.mu))
    assert m.given(y=[1, 2, 30])["mu"].mean() == approx(1)


def test_repeated_members_of_a_long_batch_have_their_own_quantiles():
    hits = np.random.default_rng(0).integers(0, 20, (300, 1))
    alphas, betas = hits + np.array([1, 2.5]), 20 - hits + np.array([3, 9.0])
    found = pb.Mixture(pb.Beta(alphas, betas), [1, 3]).quantile(np.array([[0.05], [0.9]]))
    levels = stats.beta(alphas, betas).cdf(found[..., None]) @ [0.25, 0.75]
    assert_allclose(levels, np.broadcast_to([[0.05], [0.9]], (2, 300)), rtol=1e-11)


def test_members_that_share_only_their_moments_are_told_apart():
    locs = np.tile([[-1.0, -1, 2, 0], [1, 1, -2, 0]], (150, 1))
    medians = pb.Mixture(pb.Normal(locs, 1)).median()
    assert_allclose(stats.norm(locs).cdf(medians[:, None]).mean(axis=1), 0.5, rtol=1e-11)


def test_a_light_narrow_peak_among_many_components_is_the_mode():
    locs, scales = np.append(np.linspace(0, 9, 300), 20), np.append(np.ones(300), 1e-6)
    mixture = pb.Mixture(pb.Normal(locs, scales), np.append(np.ones(300), 0.01))
    assert mixture.mode() == approx(20, abs=1e-9)
    assert len(mixture.hdr(0.9)) == 2


def test_quantiles_of_a_batch_whose_members_differ_only_in_their_tails():
    df = np.linspace(0.5, 9, 600).reshape(300, 2)
    levels = np.linspace(0.01, 1 - 1e-6, 300)
    found = pb.Mixture(pb.StudentT(df, 0, 1)).quantile(levels)
    assert_allclose(stats.t(df).cdf(found[:, None]).mean(axis=1), levels, rtol=1e-10)
    assert_allclose(pb.Mixture(pb.StudentT(df, 0, 1)).median(), 0, atol=1e-12)
