"""What all families share: validation, batches, immutability and unknown parameters."""

import doctest
import importlib
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.display.formulas import symbol
from plainbayes.distributions.derived.truncated import Truncated
from plainbayes.distributions.parametric.family import Family
from plainbayes.expressions import Expression, Points, Variable

# Each gives a valid member for any t from 1 to 4; whole parameters get a whole t.
MAKERS = [
    lambda t: pb.Bernoulli(t / 5),
    lambda t: pb.Binomial(3 * t, t / 5),
    lambda t: pb.Poisson(t),
    lambda t: pb.Geometric(t / 5),
    lambda t: pb.NegativeBinomial(t, 0.4),
    lambda t: pb.Hypergeometric(10 + t, 2 * t, 7),
    lambda t: pb.BetaBinomial(3 * t, t, 2),
    lambda t: pb.DiscreteUniform(0, t),
    lambda t: pb.PowerLaw(t - 2, 1, 40 * t),
    lambda t: pb.PowerLaw(t + 1),
    lambda t: pb.Uniform(0, t),
    lambda t: pb.Normal(0, t),
    lambda t: pb.Normal(t, 1),
    lambda t: pb.HalfNormal(t),
    lambda t: pb.LogNormal(0, t),
    lambda t: pb.StudentT(t),
    lambda t: pb.Cauchy(t, 2),
    lambda t: pb.HalfCauchy(t),
    lambda t: pb.Laplace(t, 2),
    lambda t: pb.Exponential(scale=t),
    lambda t: pb.Gamma(t, rate=2),
    lambda t: pb.InverseGamma(t, 2),
    lambda t: pb.Beta(t, 2),
    lambda t: pb.Weibull(t, 2),
    lambda t: pb.Pareto(2, t),
    lambda t: pb.Normal(0, 1).truncate(t),
    lambda t: pb.Gamma(t, rate=1).truncate(1, 3),
    lambda t: pb.Poisson(3).truncate(upper=t),
    lambda t: pb.Uniform(0, t).truncate(0.5),
]
every_family = pytest.mark.parametrize("make", MAKERS, ids=lambda make: repr(make(2)))
T = np.array([[1, 2], [3, 4]])
X = np.array([-1, 0, 0.5, 1, 2, 6])


@every_family
def test_a_batch_answers_as_its_members_do(make):
    batch = make(T)
    assert batch.shape == (2, 2)
    assert batch.sample(3, rng=0).shape == (3, 2, 2)
    questions = [(name,) for name in ("mean", "var", "mode", "interval", "hdi")]
    questions += [
        (name, X) for name in ("logpmf" if batch.is_discrete else "logpdf", "cdf", "logsf")
    ]
    for name, *arguments in questions:
        together = np.array(getattr(batch, name)(*[x[:, None, None] for x in arguments]))
        for i, j in np.ndindex(2, 2):
            assert_allclose(
                together[..., i, j], getattr(make(T[i, j]), name)(*arguments), rtol=1e-9
            )
    assert batch[1][0].median() == make(3).median()


@every_family
def test_unknown_parameters_give_expressions(make):
    t = Variable("t", is_discrete=True)
    d, points = make(t), Points({t: np.array([2.0, 3.0])})
    assert d.has_unknowns and d.shape == ()
    assert isinstance(d.sf(2), Expression)
    assert_allclose(points[d.sf(2)], [make(2).sf(2), make(3).sf(2)])
    assert "t" in d.density_formula(symbol("x")).text
    edges = [points[edge][0] if isinstance(edge, Expression) else edge for edge in d.support()]
    assert tuple(edges) == make(2).support()
    with pytest.raises(pb.PlainBayesError, match="unknown parameters"):
        d.sample()


@every_family
def test_invalid_points_are_flagged_and_break_nothing(make):
    t = Variable("t", is_discrete=True)
    points = Points({t: np.array([2.0, np.nan, -np.inf, -50, 0, 1e300])})
    with np.errstate(all="ignore"):
        batch = make(t).map_parameters(lambda v, _: points[v] if isinstance(v, Expression) else v)
        assert batch.valid()[:2].tolist() == [True, False]
        assert batch.log_density(np.float64(2))[0] == pytest.approx(
            make(2).log_density(np.float64(2))
        )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pb.Normal(0, -1), "Normal's scale must be positive and finite, not -1"),
        (lambda: pb.Normal(Variable("mu"), 0), "scale must be positive"),
        (lambda: pb.Normal(np.nan, 1), "loc must be a finite number, not nan"),
        (lambda: pb.Normal("3", 1), "must be a number"),
        (lambda: pb.Normal(pb.Normal(), 1), "Name it in a model"),
        (lambda: pb.Normal([0, 1], [1, 2, 3]), "do not broadcast"),
        (lambda: pb.Normal(mu=1), r"Normal\(loc=0.0, scale=1.0\)"),
        (lambda: pb.Beta(1), r"Beta\(alpha, beta\)"),
        (lambda: pb.Binomial(2.5, 0.5), "whole number"),
        (lambda: pb.Binomial(5, [0.5, 1.5]), r"from 0 to 1, not 1.5 \(at position 1\)"),
        (lambda: pb.Poisson(pd.Series([1, None], dtype="Int64")), "rate must be"),
        (lambda: pb.Gamma(2, 3), "rate= or scale="),
        (lambda: pb.Gamma(-2, rate=3), "Gamma's shape"),
        (lambda: pb.Exponential(rate=1, scale=1), "rate= or scale="),
        (lambda: pb.Exponential(scale=0), "Exponential's scale"),
        (lambda: pb.Uniform(2, 2), "lower must be less than upper"),
        (lambda: pb.Hypergeometric(5, 6, 2), "at most the population"),
        (lambda: pb.Categorical([0.5, 0.6]), "sum to 1"),
        (lambda: pb.Dirichlet(3), "a list"),
        (lambda: pb.MultivariateNormal([0, 0], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: pb.MultivariateNormal([0, 0], np.eye(3)), "one row and one column"),
        (lambda: pb.Normal([0, 1]).cdf([1, 2, 3]), "does not fit a batch"),
        (lambda: pb.Normal()[0], "single distribution"),
        (lambda: pb.Flat().mean(), "improper"),
        (lambda: pb.Beta(0.5, 1).on_grid([0, 0.5]), "infinite at 0"),
        (lambda: pb.SpeciesCounts(2).share([3, 2, 1], 0), "3 species were seen"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(pb.PlainBayesError, match=message):
        make()


def test_a_family_is_an_immutable_value():
    alphas = np.array([1.0, 2.0])
    d = pb.Beta(alphas, 3)
    alphas[0] = 9
    assert d == pb.Beta(pd.Series([1, 2]), 3) == pickle.loads(pickle.dumps(d)) != pb.Beta(1, 3)
    assert len({d[0], pb.Beta(1, 3)}) == 1
    assert pickle.loads(pickle.dumps(pb.Flat(0))) == pb.Flat(0)
    with pytest.raises(AttributeError):
        d.alpha = 2
    with pytest.raises(ValueError, match="read-only"):
        d.alpha[0] = 2


def test_a_level_is_read_as_the_decimal_typed():
    tenths = np.arange(1, 11) / 10
    for d in (
        pb.DiscreteUniform(1, 10),
        pb.PowerLaw(0, 1, 10),
        pb.BetaBinomial(9, 1, 1),
        pb.Categorical([0.1] * 10),
    ):
        assert (d.quantile(tenths) - d.support()[0]).tolist() == list(range(10))
    assert pb.DiscreteUniform(1, 20).interval(0.9) == (1, 19)
    assert pb.DiscreteUniform(1, 100).interval(0.7) == (15, 85)
    assert pb.Geometric(0.9).quantile([0.9, 0.99, 0.999999]).tolist() == [1, 2, 6]


def test_a_grid_weighs_points_by_density():
    assert pb.Beta(2, 1).on_grid([0, 0.25, 0.75]).pmf([0.25, 0.75]) == pytest.approx([0.25, 0.75])
    assert pb.PowerLaw(1).on_grid([1, 2]).mean() == pytest.approx(4 / 3)


def test_the_examples_in_docstrings_run():
    families = [
        kind for kind in vars(pb).values() if isinstance(kind, type) and issubclass(kind, Family)
    ]
    for owner in [*families, Truncated, pb.from_scipy]:
        failed, attempted = doctest.testmod(importlib.import_module(owner.__module__))
        assert attempted and not failed, owner


def random_members(rng):
    """One member of each family, with parameters spread over many powers of ten."""
    a, b, scale = 10 ** rng.uniform([-0.5, -0.5, -8], [5, 5, 8])
    p, n = rng.beta(0.5, 0.5), int(10 ** rng.uniform(0, 4))
    yield from (pb.Binomial(n, p), pb.Poisson(a), pb.Geometric(p), pb.NegativeBinomial(a, p))
    yield from (pb.BetaBinomial(n, a, b), pb.Hypergeometric(2 * n, int(n * p), n))
    yield from (pb.PowerLaw(rng.normal(1, 3), n, n + int(100 * a)), pb.PowerLaw(1.5 + a, n))
    yield from (pb.Beta(1 + a, 1 + b), pb.Gamma(a, scale=scale), pb.InverseGamma(a, scale))
    yield from (pb.StudentT(a, 0, scale), pb.Weibull(a, scale), pb.Pareto(a, scale))
    yield pb.Gamma(a, scale=scale).truncate(upper=(1 + b) * scale)
    yield pb.Normal(0, scale).truncate(np.sqrt(a) * scale)


@pytest.mark.parametrize("seed", range(12))
def test_random_members_are_consistent(seed):
    rng = np.random.default_rng(seed)
    for d in random_members(rng):
        q = np.sort(rng.uniform(0.001, 0.999, 5))
        x = d.quantile(q)
        assert_allclose(d.cdf(x) + d.sf(x), 1, rtol=1e-9, err_msg=repr(d))
        if d.is_discrete:
            assert np.all((d.cdf(x - 1) < q) & (q <= d.cdf(x))), d
            assert_allclose(d.cdf(x) - d.cdf(x - 1), d.pmf(x), 1e-8, 1e-13, err_msg=repr(d))
        else:
            assert_allclose(d.cdf(x), q, rtol=1e-8, err_msg=repr(d))
        (lower, upper), (left, right) = d.hdi(0.9), d.interval(0.9)
        assert upper - lower <= (right - left) * (1 + 1e-9), d
        # A median is never more than a standard deviation from the mean.
        assert not abs(d.mean() - d.median()) > d.std() * (1 + 1e-9), d


def test_a_batch_too_large_to_tabulate_is_summed_in_parts():
    batch = pb.BetaBinomial([[300_000, 900_000, 5]], 1, 1)
    assert_allclose(batch.cdf([[2], [4]]), np.array([[3], [5]]) / (batch.n + 1), rtol=1e-8)
