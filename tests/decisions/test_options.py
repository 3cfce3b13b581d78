import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import betainc, betaln, ndtr

import plainbayes as pb


def by_scipy(arms, lower, upper):
    def total(f):
        points = [arm.median() for arm in arms]
        return integrate.quad(f, lower, upper, points=points, epsabs=1e-12, limit=200)[0]

    def wins(arm):
        others = [other for other in arms if other is not arm]
        return lambda x: arm.pdf(x) * np.prod([other.cdf(x) for other in others])

    best = sum(total(lambda x, win=win: x * win(x)) for win in map(wins, arms))
    return [total(wins(arm)) for arm in arms], [best - arm.mean() for arm in arms]


def test_betas_match_direct_integration():
    shapes = [(k + 0.5, 1000.5 - k) for k in (100, 120, 110)]
    truth = by_scipy([stats.beta(*shape) for shape in shapes], 0.02, 0.25)
    assert_allclose(pb.best_and_loss([pb.Beta(*shape) for shape in shapes]), truth, atol=1e-11)


def test_different_families_match_direct_integration():
    truth = by_scipy([stats.norm(1, 2), stats.laplace(2, 1), stats.gamma(3)], -40, 60)
    options = [pb.Normal(1, 2), pb.Laplace(2, 1), pb.Gamma(3, rate=1)]
    assert_allclose(pb.best_and_loss(options), truth, atol=1e-8)


def test_random_pairs_of_betas_keep_relative_accuracy():
    rng = np.random.default_rng(0)
    a = rng.integers(1, 200, 300)
    b, c, d = 10 ** rng.uniform(-1.5, 3.5, (3, 300))
    i = np.arange(200)[:, None]
    terms = betaln(c + i, b + d) - np.log(b + i) - betaln(1 + i, b) - betaln(c, d)
    found = pb.prob_best([pb.Beta(a, b), pb.Beta(c, d)])[0]
    assert_allclose(found, (np.exp(terms) * (i < a)).sum(axis=0), rtol=1e-8, atol=1e-250)


def test_random_pairs_of_gammas_and_normals_keep_relative_accuracy():
    a, r, b, s = 10 ** np.random.default_rng(1).uniform(-2, 2.5, (4, 300))
    found = pb.prob_best([pb.Gamma(a, rate=r), pb.Gamma(b, rate=s)])[0]
    assert_allclose(found, betainc(b, a, s / (r + s)), rtol=1e-8, atol=1e-250)
    chances, losses = pb.best_and_loss([pb.Normal(a, r), pb.Normal(b, s)])
    z = (a - b) / np.hypot(r, s)
    assert_allclose(chances[0], ndtr(z), rtol=1e-8, atol=1e-250)
    loss = np.hypot(r, s) * (stats.norm.pdf(z) - z * ndtr(-z))
    assert_allclose(losses[0], loss, rtol=1e-8, atol=1e-250)


def test_ties_are_split_evenly():
    tables = [pb.Pmf([1, 2]), pb.Pmf([0, 2, 2]), pb.Binomial(2, 0.5).on_grid(range(3)), pb.Pmf([1])]
    chances, losses = np.zeros((2, 4))
    for outcome in itertools.product(*(table.items() for table in tables)):
        values, probs = np.transpose(outcome)
        wins = values == values.max()
        chances += probs.prod() * wins / wins.sum()
        losses += probs.prod() * (values.max() - values)
    assert_allclose(pb.best_and_loss([*tables[:2], pb.Binomial(2, 0.5), 1]), [chances, losses])


def test_a_certain_option_beside_an_uncertain_one():
    chances, losses = pb.best_and_loss({"bet": pb.Uniform(0, 4), "cash": 1})
    assert chances == pytest.approx({"bet": 0.75, "cash": 0.25})
    assert losses == pytest.approx({"bet": 1 / 8, "cash": 9 / 8})


@pytest.mark.parametrize("family", [lambda x: pb.Beta(x, 5), pb.Poisson, pb.HalfNormal])
def test_a_batch_holds_its_options_on_the_last_axis(family):
    values = np.array([[1.0, 2, 3], [4, 4, 1]])
    for ask in (pb.prob_best, pb.expected_loss):
        assert_allclose(ask(family(values)), [ask([family(x) for x in row]) for row in values])


def test_an_option_with_no_mean_makes_the_loss_infinite():
    assert pb.expected_loss([pb.HalfCauchy(1), pb.Normal()])[1] == np.inf


def test_millions_of_trials(reference):
    case = reference("hard_inputs")["ab_four_million_each"]
    arms = [pb.Beta(1 + k, 4_000_001 - k) for k in (120_400, 121_150)]
    found = pb.prob_best(arms)[1], pb.expected_loss(arms)[1]
    assert_allclose(found, list(case["expected"].values()), rtol=case["rtol"])


@pytest.mark.parametrize("options", [[], "ab", ["a", "b"], pb.Normal(), [pb.Flat(), 1], [np.nan]])
def test_bad_options_raise(options):
    with pytest.raises(pb.PlainBayesError):
        pb.prob_best(options)


def test_a_thousand_options_share_their_chances():
    chances = pb.prob_best(pb.Beta(np.arange(1000) % 50 + 1.0, 500)).reshape(20, 50)
    assert_allclose(chances.sum(axis=1), 1 / 20, rtol=1e-9)
    assert (np.diff(chances) > 0).all()


def test_rates_from_a_trillion_trials_compare_as_normals_do():
    half = 5e11
    chances = pb.prob_best([pb.Beta(half, half), pb.Beta(half + 5e5, half - 5e5)])
    assert chances[1] == pytest.approx(stats.norm.cdf(0.5**0.5), abs=1e-8)


def test_a_count_with_a_long_tail_competes_with_a_density():
    k = np.arange(1, 100_000.0)
    right = stats.zipf.pmf(k, 4) @ stats.norm.cdf(k, 2, 1)
    assert pb.prob_best([pb.PowerLaw(4), pb.Normal(2, 1)])[0] == pytest.approx(right, abs=1e-9)
