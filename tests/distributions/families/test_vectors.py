import itertools
import math

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import plainbayes as pb
from plainbayes.expressions import Expression, Points, Variable

COV = [[2, 0.6, 0], [0.6, 1, -0.3], [0, -0.3, 0.5]]
PROBS = [0.2, 0.5, 0.3]
CASES = [
    (pb.Dirichlet([4, 0.7, 2]), stats.dirichlet([4, 0.7, 2]), stats.beta(0.7, 6)),
    (pb.Multinomial(12, PROBS), stats.multinomial(12, PROBS), stats.binom(12, 0.5)),
    (
        pb.MultivariateNormal([1, 2, 3], COV),
        stats.multivariate_normal([1, 2, 3], COV),
        stats.norm(2),
    ),
]


@pytest.mark.parametrize(("d", "twin", "second"), CASES)
def test_densities_marginals_and_draws_match_scipy(d, twin, second):
    draws = d.sample(4000, rng=1)
    method = "logpmf" if d.is_discrete else "logpdf"
    logs = getattr(d, method)(draws)
    assert_allclose(logs[:20], [getattr(twin, method)(x) for x in draws[:20]], rtol=1e-11)
    assert getattr(d, method)(d.mode()) >= logs.max() - 1e-12
    assert_allclose(d[1].cdf([0.3, 4]), second.cdf([0.3, 4]))
    assert (d.mean()[1], d.var()[1]) == pytest.approx(second.stats())
    assert np.all(abs(draws.mean(0) - d.mean()) < 0.07 * d.std())
    assert_allclose(draws.std(0), d.std(), rtol=0.07)
    for question in (d.median, d.hdi, lambda: d.cdf(1), lambda: getattr(d, method)([1, 0])):
        with pytest.raises(pb.PlainBayesError):
            question()


@pytest.mark.parametrize(
    "batch",
    [
        pb.Dirichlet([[1, 2, 3], [4, 4, 2]]),
        pb.Multinomial([3, 9], PROBS),
        pb.MultivariateNormal([1, 2, 3], [COV, np.eye(3)]),
    ],
)
def test_a_batch_answers_as_its_members_do(batch):
    x = batch.sample(5, rng=0)
    assert x.shape == (5, 2, 3)
    for i, member in enumerate(batch):
        with np.errstate(all="ignore"):
            assert_allclose(batch.log_density(x * 1.0)[:, i], member.log_density(x[:, i] * 1.0))
        for question in ("mean", "var", "mode"):
            assert_allclose(getattr(batch, question)()[i], getattr(member, question)())


def test_cells_not_seen_are_summed_out():
    d = pb.Multinomial(10, [0.1, 0.2, 0.3, 0.4])
    expected = sum(stats.multinomial(10, d.probs).pmf([2, k, 3, 5 - k]) for k in range(6))
    assert d.pmf([2, None, 3, None]) == pytest.approx(expected)
    assert d.pmf([[None] * 4, [2, 2, 2, 2], [9, None, 3, None]]) == pytest.approx([1, 0, 0])


def test_huge_parameters_agree_with_the_two_share_families():
    x = 1 / 3 + 1e-7
    assert pb.Dirichlet([1e12, 2e12]).pdf([x, 1 - x]) == pytest.approx(
        pb.Beta(1e12, 2e12).pdf(x), rel=1e-8
    )
    assert pb.Multinomial(1e30, [1e-29, 1]).pmf([7, None]) == pytest.approx(
        stats.poisson(10).pmf(7)
    )
    assert np.isfinite(pb.Dirichlet([1e-4] * 3).sample(100, rng=0)).all()


def test_serial_numbers_are_distinct_and_in_range():
    d = pb.WithoutReplacement(5)
    assert d.pmf(list(itertools.product(range(7), repeat=3))).sum() == pytest.approx(1)
    assert d.pmf([[2, 2], [1, 6], [0, 1], [1, 2.5]]).tolist() == [0, 0, 0, 0]
    assert pb.WithoutReplacement(1e30).logpmf([60, 30, 90]) == pytest.approx(-90 * np.log(10))
    assert sorted(d.sample(5, rng=0)) == [1, 2, 3, 4, 5]
    assert d.parameter_floor(np.array([2.0, 4.0])) == {"population": 4}


@pytest.mark.parametrize("concentration", [1, 0.3])
def test_species_counts_sum_over_which_species_were_seen(concentration):
    twin = stats.dirichlet_multinomial([concentration] * 5, 8)
    found = pb.SpeciesCounts([2, 5], concentration).pmf([3, 3, 2])
    assert found == pytest.approx([0, math.comb(5, 3) * twin.pmf([3, 3, 2, 0, 0])])
    assert pb.SpeciesCounts(5, concentration).pmf([[3, 0, 3, 2]] * 2) == pytest.approx(
        [found[1]] * 2
    )


@pytest.mark.parametrize("species", [3, 9, 1e5, 1e25])
@pytest.mark.parametrize("concentration", [1, 0.3])
def test_new_species_is_accurate_for_any_number_of_species(species, concentration):
    with mp.workdps(70):
        n, c = mp.mpf(species), mp.mpf(concentration)
        rest = (n - 1) * c + 6
        expected = (n - 3) * (1 - mp.beta(c, rest + 10) / mp.beta(c, rest))
    found = pb.SpeciesCounts(species, concentration).new_species([3, 2, 1], 10)
    assert found == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize("concentration", [1, 0.3])
def test_an_unknown_number_of_species_gives_expressions(concentration):
    n = Variable("n", is_discrete=True)
    unknown, known = pb.SpeciesCounts(n, concentration), pb.SpeciesCounts(7, concentration)
    points = Points({n: np.array([7.0])})
    share = unknown.share({"lion": 3, "tiger": 2, "bear": 1}, "tiger")
    assert isinstance(share, pb.Beta) and isinstance(share.beta, Expression)
    assert points[share.beta] == pytest.approx(7 * concentration + 6 - concentration - 2)
    assert points[unknown.new_species([3, 2, 1], 10)] == pytest.approx(
        known.new_species([3, 2, 1], 10)
    )


def test_a_batch_of_covariances_has_mass_only_where_they_are_valid():
    good, x = np.array([[2, 0.5, 0], [0.5, 1, 0.3], [0, 0.3, 3]]), np.array([0.3, -1, 2])
    lopsided = good + np.eye(3, k=1)
    for others, valid in ([lopsided], [True, False]), ([-good, 2 * good], [True, False, True]):
        batch = pb.MultivariateNormal.unchecked(np.zeros(3), np.array([good, *others]))
        assert batch.valid().tolist() == valid
        assert batch.log_density(x)[0] == pytest.approx(
            stats.multivariate_normal(cov=good).logpdf(x)
        )


def test_a_covariance_that_is_singular_but_for_rounding_has_no_mass():
    m = pb.Model()
    m.r = pb.Pmf([0, 0.5, 1])
    m.y = pb.MultivariateNormal([0, 0], [[2, 2 * m.r], [2 * m.r, 2]])
    assert m.given(y=[1, 1]).prob(m.r == 1) == 0


def test_the_shape_of_an_unknown_covariance_is_checked():
    scale = Variable("scale")
    for matrix in np.ones((2, 3)), np.eye(3):
        with pytest.raises(pb.PlainBayesError, match="one row and one column for each mean"):
            pb.MultivariateNormal([0, 0], scale * matrix)
