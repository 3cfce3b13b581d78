"""Every distribution of numbers answers every question as an independent reference does.

To add one, add a line to CASES: how to make it, and its twin in scipy.stats.
"""

import pickle
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import plainbayes as pb
from plainbayes.distributions.families.beta_geometric import BetaGeometric
from plainbayes.distributions.families.gamma_power import GammaPower
from plainbayes.distributions.families.lomax import Lomax
from plainbayes.distributions.numerical.density import Density
from plainbayes.distributions.numerical.series import Series


def table(values, weights):
    return stats.rv_discrete(values=(values, np.divide(weights, np.sum(weights))))


def cut_table(twin, lower, upper):
    values = np.arange(lower, upper + 1)
    return table(values, twin.pmf(values))


def by_formula(pdf, cdf, lower=-np.inf, upper=np.inf):
    """A twin whose quantiles and moments come from SciPy's root finder and quadrature."""
    formulas = {"pdf": lambda _, x: pdf(x), "cdf": lambda _, x: cdf(x)}
    methods = {f"_{name}": formula for name, formula in formulas.items()}
    return type("Twin", (stats.rv_continuous,), methods)(a=lower, b=upper, momtype=0)


def cut(twin, lower, upper):
    mass = twin.cdf(upper) - twin.cdf(lower)
    return by_formula(
        lambda x: twin.pdf(x) / mass, lambda x: (twin.cdf(x) - twin.cdf(lower)) / mass, lower, upper
    )


def mixed(twins, weights, *edges):
    def total(method):
        return lambda x: sum(w * getattr(t, method)(x) for t, w in zip(twins, weights, strict=True))

    return by_formula(total("pdf"), total("cdf"), *edges)


CASES = {
    "Bernoulli": (lambda: pb.Bernoulli(0.3), stats.bernoulli(0.3)),
    "Binomial": (lambda: pb.Binomial(20, 0.35), stats.binom(20, 0.35)),
    "Poisson": (lambda: pb.Poisson(7.3), stats.poisson(7.3)),
    "Geometric": (lambda: pb.Geometric(0.15), stats.geom(0.15)),
    "NegativeBinomial": (lambda: pb.NegativeBinomial(2.5, 0.3), stats.nbinom(2.5, 0.3)),
    "Hypergeometric": (lambda: pb.Hypergeometric(50, 38, 20), stats.hypergeom(50, 38, 20)),
    "BetaBinomial": (lambda: pb.BetaBinomial(15, 2, 3.5), stats.betabinom(15, 2, 3.5)),
    "BetaBinomial, U": (lambda: pb.BetaBinomial(15, 0.4, 0.6), stats.betabinom(15, 0.4, 0.6)),
    "BetaGeometric": (lambda: BetaGeometric(6.5, 9), stats.betanbinom(1, 6.5, 9, loc=1)),
    "DiscreteUniform": (lambda: pb.DiscreteUniform(-3, 9), stats.randint(-3, 10)),
    "PowerLaw": (lambda: pb.PowerLaw(6.5), stats.zipf(6.5)),
    "PowerLaw, capped": (lambda: pb.PowerLaw(1, upper=300), stats.zipfian(1, 300)),
    "PowerLaw, rising": (
        lambda: pb.PowerLaw(-1.5, 4, 200),
        table(np.arange(4, 201), np.arange(4, 201) ** 1.5),
    ),
    "Categorical": (
        lambda: pb.Categorical([0.31, 0.02, 0.44, 0.23]),
        table(range(4), [31, 2, 44, 23]),
    ),
    "OrderedLogit": (
        lambda: pb.OrderedLogit(0.4, [-1, 0.2, 2.5]),
        table(range(4), np.diff(stats.logistic(0.4).cdf([-np.inf, -1, 0.2, 2.5, np.inf]))),
    ),
    "ZeroInflated": (
        lambda: pb.ZeroInflated(pb.Binomial(20, 0.35), 0.3),
        table(range(21), 0.3 * (np.arange(21) == 0) + 0.7 * stats.binom(20, 0.35).pmf(range(21))),
    ),
    "Gamma, by mean": (lambda: pb.Gamma(3.5, mean=7), stats.gamma(3.5, 0, 2)),
    "Beta, by mean": (lambda: pb.Beta(mean=0.25, strength=10), stats.beta(2.5, 7.5)),
    "order statistic": (lambda: pb.Uniform(0, 1).each(6, ordered=True)[1], stats.beta(2, 5)),
    "Uniform": (lambda: pb.Uniform(-1, 4), stats.uniform(-1, 5)),
    "Normal": (lambda: pb.Normal(3, 2), stats.norm(3, 2)),
    "HalfNormal": (lambda: pb.HalfNormal(2), stats.halfnorm(0, 2)),
    "LogNormal": (lambda: pb.LogNormal(0.5, 0.7), stats.lognorm(0.7, 0, np.exp(0.5))),
    "LogUniform": (lambda: pb.LogUniform(0.5, 40), stats.loguniform(0.5, 40)),
    "StudentT": (lambda: pb.StudentT(5, 1, 2), stats.t(5, 1, 2)),
    "Cauchy": (lambda: pb.Cauchy(1, 2), stats.cauchy(1, 2)),
    "HalfCauchy": (lambda: pb.HalfCauchy(2), stats.halfcauchy(0, 2)),
    "Laplace": (lambda: pb.Laplace(1, 2), stats.laplace(1, 2)),
    "Exponential": (lambda: pb.Exponential(scale=2), stats.expon(0, 2)),
    "Gamma": (lambda: pb.Gamma(3.5, rate=2), stats.gamma(3.5, 0, 0.5)),
    "Gamma, spiked": (lambda: pb.Gamma(0.6, scale=2), stats.gamma(0.6, 0, 2)),
    "InverseGamma": (lambda: pb.InverseGamma(5.5, 2), stats.invgamma(5.5, 0, 2)),
    "Beta": (lambda: pb.Beta(2.5, 6), stats.beta(2.5, 6)),
    "Beta, U": (lambda: pb.Beta(0.6, 0.8), stats.beta(0.6, 0.8)),
    "Weibull": (lambda: pb.Weibull(1.7, 10), stats.weibull_min(1.7, 0, 10)),
    "Pareto": (lambda: pb.Pareto(5.5, 2), stats.pareto(5.5, 0, 2)),
    "Lomax": (lambda: Lomax(5.5, 2), stats.lomax(5.5, 0, 2)),
    "root of InverseGamma": (lambda: GammaPower(3.5, 4, -2), stats.gengamma(3.5, -2, 0, 2)),
    "root of Gamma": (lambda: GammaPower(0.9, 1, 1.7), stats.gengamma(0.9, 1.7)),
    "cut Normal": (lambda: pb.Normal(1, 2).truncate(0, 7), stats.truncnorm(-0.5, 3, 1, 2)),
    "cut Normal, far": (lambda: pb.Normal().truncate(9), stats.truncnorm(9, np.inf)),
    "cut Gamma": (
        lambda: pb.Gamma(16, rate=0.1).truncate(1, 180),
        cut(stats.gamma(16, 0, 10), 1, 180),
    ),
    "cut Beta": (lambda: pb.Beta(3, 5).truncate(0.4), cut(stats.beta(3, 5), 0.4, 1)),
    "cut Cauchy": (lambda: pb.Cauchy().truncate(-2, 30), cut(stats.cauchy(), -2, 30)),
    "cut Poisson": (lambda: pb.Poisson(4).truncate(1.5, 11), cut_table(stats.poisson(4), 2, 11)),
    "SciPy, old": (lambda: pb.from_scipy(stats.chi(3, 1, 2)), stats.chi(3, 1, 2)),
    "SciPy, old discrete": (lambda: pb.from_scipy(stats.skellam(3, 5)), stats.skellam(3, 5)),
    "SciPy, new": (lambda: pb.from_scipy(stats.Normal(mu=1, sigma=2)), stats.norm(1, 2)),
    "SciPy, new, shifted": (lambda: pb.from_scipy(2 * stats.Normal() + 1), stats.norm(1, 2)),
    "Pmf": (
        lambda: pb.Pmf([1, 2, 3, 4, 5], [3, 1, 7, 2, 4]),
        table([1, 2, 3, 4, 5], [3, 1, 7, 2, 4]),
    ),
    "Mixture": (
        lambda: pb.Mixture([pb.Normal(-3, 0.7), pb.Laplace(4, 1.2)], [0.65, 0.35]),
        mixed([stats.norm(-3, 0.7), stats.laplace(4, 1.2)], [0.65, 0.35]),
    ),
    "Mixture, batch": (
        lambda: pb.Mixture(pb.Beta([2, 30], [9, 8]), [0.4, 0.6]),
        mixed([stats.beta(2, 9), stats.beta(30, 8)], [0.4, 0.6], 0, 1),
    ),
    "Mixture, discrete": (
        lambda: pb.Mixture(pb.Binomial(30, [0.2, 0.7]), [0.3, 0.7]),
        table(range(31), stats.binom(30, [0.2, 0.7]).pmf(np.c_[:31]) @ [0.3, 0.7]),
    ),
    "Kde": (
        lambda: pb.Kde([0, 1, 5], bandwidth=0.8),
        mixed([stats.norm(x, 0.8) for x in (0, 1, 5)], [1 / 3] * 3),
    ),
    "Density": (
        lambda: Density(lambda x: 2.5 * np.log(x) - x, 0, np.inf, centre=1, scale=1),
        stats.gamma(3.5),
    ),
    "Series": (lambda: Series(lambda k: -5 * np.log(k), 1, np.inf), stats.zipf(5)),
    "shifted count": (lambda: 15 + pb.Poisson(9), stats.poisson(9, loc=15)),
    "negated": (lambda: 1 - pb.Weibull(1.7, 3), stats.weibull_max(1.7, 1, 3)),
    "sum": (lambda: pb.Uniform(0, 1) + pb.Uniform(0, 3), stats.trapezoid(0.25, 0.75, 0, 4)),
    "sum, smooth": (lambda: pb.Normal(0, 1) + pb.Exponential(scale=2), stats.exponnorm(2)),
    "difference": (lambda: pb.Poisson(3) - pb.Poisson(5), stats.skellam(3, 5)),
    "ratio": (lambda: pb.Gamma(3, rate=1) / pb.Gamma(7, rate=1), stats.betaprime(3, 7)),
    "maximum": (lambda: pb.Beta(2, 1).max_of(3), stats.beta(6, 1)),
    "minimum": (lambda: pb.Geometric(0.1).min_of(2), stats.geom(0.19)),
    "mapped": (lambda: pb.Gamma(3, rate=1).map(np.log), stats.loggamma(3)),
}
LEVELS = np.array([1e-4, 0.013, 0.21, 0.5, 0.77, 0.951, 0.9999])


@cache
def made(name):
    return CASES[name][0]()


@pytest.fixture(params=CASES)
def name(request):
    return request.param


@pytest.fixture
def d(name):
    return made(name)


@pytest.fixture
def twin(name):
    return CASES[name][1]


def density(d, x):
    return d.pmf(x) if hasattr(d, "pmf") and getattr(d, "is_discrete", True) else d.pdf(x)


def held(d, lower, upper):
    return d.cdf(upper) - d.cdf(lower - 1 if d.is_discrete else lower)


def test_probabilities_match(d, twin):
    x = d.quantile(LEVELS)
    x = np.concatenate([x, x + 0.37])
    assert_allclose(density(d, x), density(twin, x), rtol=1e-8, atol=1e-14)
    whole = np.floor(x) if d.is_discrete else x
    for tail, log_tail in (("cdf", "logcdf"), ("sf", "logsf")):
        expected = getattr(twin, tail)(whole)
        assert_allclose(getattr(d, tail)(x), expected, rtol=1e-8, atol=1e-13)
        assert_allclose(np.exp(getattr(d, log_tail)(x)), expected, rtol=1e-8, atol=1e-13)


def test_quantiles_invert_the_cdf(d, twin):
    if d.is_discrete:
        assert_array_equal(d.quantile(LEVELS), twin.ppf(LEVELS))
        assert d.quantile(d.cdf(d.median())) == d.median()
    else:
        assert_allclose(twin.cdf(d.quantile(LEVELS)), LEVELS, rtol=1e-8)
    assert (d.quantile(0), d.quantile(1)) == d.support() == pytest.approx(twin.support())
    assert d.interval(0.8) == pytest.approx((d.quantile(0.1), d.quantile(0.9)), rel=1e-12)


def test_moments_match(d, twin):
    assert_allclose([d.mean(), d.var(), d.std() ** 2], [twin.mean(), *[twin.var()] * 2], rtol=1e-7)
    assert np.isfinite(d.var()) == (d.finite_moments > 2)


def test_expectations_match(d, twin):
    def bounded(x):
        return 1 / (1 + (x / 3) ** 2)

    if d.is_discrete:
        x = np.arange(-100, 3000)
        expected = bounded(x) @ twin.pmf(x)
    else:
        edges = [twin.support()[0], *d.quantile([0.1, 0.5, 0.9]), twin.support()[1]]
        pieces = pairwise(edges)
        with np.errstate(over="ignore"):
            expected = sum(
                integrate.quad(lambda x: bounded(x) * twin.pdf(x), *ab)[0] for ab in pieces
            )
    assert d.expect(bounded) == pytest.approx(expected, rel=1e-7)


def test_nothing_lies_outside_the_support(d):
    lower, upper = d.support()
    x = np.array([-np.inf, lower - 1, upper + 1, np.inf])
    assert_array_equal(density(d, x), 0)
    assert_allclose(d.cdf(x), [0, 0, 1, 1], rtol=1e-14)
    assert_allclose(d.logsf(x), [0, 0, -np.inf, -np.inf], atol=1e-14)


def test_no_value_is_likelier_than_the_mode(d, twin):
    x = d.quantile(np.linspace(0.001, 0.999, 300))
    if not d.is_discrete:
        x = np.append(x, d.mode() + np.array([-1e-4, 1e-4]) * np.ptp(x[[75, 225]]))
    with np.errstate(divide="ignore"):
        assert density(twin, d.mode()) >= density(twin, x).max() * (1 - 1e-12)


def test_no_interval_is_shorter_than_the_hdi(d):
    lower, upper = d.hdi(0.8)
    assert held(d, lower, upper) >= 0.8 - 1e-9
    below = np.linspace(0, 0.2, 101)[1:-1]
    assert upper - lower <= np.min(d.quantile(below + 0.8) - d.quantile(below)) * (1 + 1e-9)


def test_the_hdr_holds_the_likeliest_values(d):
    region = d.hdr(0.8)
    mass = sum(held(d, *piece) for piece in region)
    assert mass >= 0.8 - 1e-9 if d.is_discrete else mass == pytest.approx(0.8, abs=1e-8)
    x = d.quantile(np.linspace(0.001, 0.999, 300))
    inside = np.any([(x >= lower) & (x <= upper) for lower, upper in region], axis=0)
    assert density(d, x[inside]).min() >= density(d, x[~inside]).max(initial=0) * (1 - 1e-7)


def test_draws_follow_the_cdf(d):
    draws = d.sample((2, 2000), rng=0)
    x = d.quantile(LEVELS)
    # By the DKW inequality, a right sampler fails this with a chance under 1e-5.
    assert_allclose((draws.reshape(-1, 1) <= x).mean(0), d.cdf(x), atol=0.04)
    assert_array_equal(draws, d.sample((2, 2000), rng=np.random.default_rng(0)))


def test_truncating_conditions_on_the_range(d):
    lower, middle, upper = d.quantile([0.2, 0.5, 0.9])
    expected = held(d, lower, middle) / held(d, lower, upper)
    assert d.truncate(lower, upper).cdf(middle) == pytest.approx(expected, rel=1e-8)


def test_answers_are_python_numbers_or_arrays_of_the_same_shape(d):
    values = d.median(), d.mode(), *d.interval(), *d.hdi(), *d.hdr()[0], d.sample(rng=0)
    assert {type(value) for value in values} == {int if d.is_discrete else float}
    assert {type(x) for x in (d.mean(), d.std(), d.cdf(1), d.logsf(1), density(d, 1))} == {float}
    for shape in ((0,), (2, 3)):
        x = np.full(shape, 0.5)
        assert d.cdf(x).shape == d.quantile(x).shape == density(d, x).shape == shape


def test_pickling_keeps_the_answers(d):
    copy = pickle.loads(pickle.dumps(d))
    assert (repr(copy), copy.interval()) == (repr(d), d.interval())


def test_bad_arguments_are_refused(d):
    wrong_kind = d.pdf if d.is_discrete else d.pmf
    for question, argument in [
        (d.quantile, 95),
        (d.interval, 90),
        (d.hdi, 0),
        (d.cdf, np.nan),
        (d.cdf, "one"),
        (d.sample, -1),
        (d.sample, 10**12),
        (wrong_kind, 1),
    ]:
        with pytest.raises(pb.PlainBayesError):
            question(argument)
