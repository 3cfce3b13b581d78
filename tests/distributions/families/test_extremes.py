"""Huge parameters and far tails, where SciPy is no reference and mpmath is."""

import mpmath as mp
import numpy as np
import pytest
from mpmath import loggamma as lg
from mpmath import mpf

import plainbayes as pb


@pytest.fixture(autouse=True)
def many_digits():
    with mp.workdps(70):
        yield


def log_choose(n, k):
    return lg(n + 1) - lg(k + 1) - lg(n - k + 1)


def log_beta(a, b):
    return lg(a) + lg(b) - lg(a + b)


LOG_DENSITIES = {
    pb.Poisson: lambda x, r: x * mp.log(r) - r - lg(x + 1),
    pb.Binomial: lambda x, n, p: log_choose(n, x) + x * mp.log(p) + (n - x) * mp.log(1 - p),
    pb.NegativeBinomial: lambda x, n, p: (
        log_choose(x + n - 1, x) + n * mp.log(p) + x * mp.log(1 - p)
    ),
    pb.BetaBinomial: lambda x, n, a, b: (
        log_choose(n, x) + log_beta(a + x, b + n - x) - log_beta(a, b)
    ),
    pb.Hypergeometric: lambda x, n, k, m: (
        log_choose(k, x) + log_choose(n - k, m - x) - log_choose(n, m)
    ),
    pb.Beta: lambda x, a, b: (a - 1) * mp.log(x) + (b - 1) * mp.log(1 - x) - log_beta(a, b),
    pb.Gamma: lambda x, a, r: a * mp.log(r) + (a - 1) * mp.log(x) - r * x - lg(a),
    pb.InverseGamma: lambda x, a, s: a * mp.log(s) - (a + 1) * mp.log(x) - s / x - lg(a),
    pb.StudentT: lambda x, v, m, s: (
        -(v + 1) / 2 * mp.log(1 + ((x - m) / s) ** 2 / v)
        - log_beta(v / 2, 0.5)
        - mp.log(s * mp.sqrt(v))
    ),
}


def exact_log_density(d, x):
    return LOG_DENSITIES[type(d)](mpf(x), *[mpf(float(value)) for value in d.parameters])


@pytest.mark.parametrize(
    ("d", "x"),
    [
        (pb.Poisson(1e12), 1e12 + 2e6),
        (pb.Poisson(1e30), 1e30),
        (pb.Poisson(3), 1e25),
        (pb.Poisson(9000.5), 9100.25),
        (pb.Binomial(1e30, 1e-29), 15),
        (pb.Binomial(1e30, 1e-20), 1e10 + 1e5),
        (pb.Binomial(7.3e9, 0.42), 3.06601e9),
        (pb.Binomial(1e15, 1 - 2.0**-45), 1e15 - 25),
        (pb.NegativeBinomial(16, 1e-20), 1e21),
        (pb.NegativeBinomial(1e12, 1 - 2.0**-36), 12),
        (pb.NegativeBinomial(1e-8, 0.01), 30),
        (pb.BetaBinomial(60, 1e12, 2e12), 21),
        (pb.BetaBinomial(60, 2, 1e25), 3),
        (pb.BetaBinomial(1e12, 2, 3), 4e11),
        (pb.BetaBinomial(1e30, 2, 3), 15),
        (pb.BetaBinomial(1e9, 3e8, 1e8), 7.5001e8),
        (pb.Hypergeometric(1e30, 14, 11), 1),
        (pb.Hypergeometric(1e12, 3e11, 1e11), 3e10 + 1e5),
        (pb.Hypergeometric(1e12, 5, 4e11), 2),
        (pb.Beta(3.1e9, 4.2e9), 0.42466),
        (pb.Beta(2.5, 1e15), 1e-15),
        (pb.Beta(1e-9, 1e-9), 0.3),
        (pb.Gamma(1e12, rate=2), 5e11 + 1e6),
        (pb.Gamma(1e-12, rate=2), 1e-5),
        (pb.InverseGamma(1e10, 3e10), 3.00001),
        (pb.StudentT(1e14), 2),
        (pb.StudentT(3), 1e200),
    ],
    ids=repr,
)
def test_densities_keep_their_digits(d, x):
    with np.errstate(all="ignore"):
        found = [d.log_density(np.float64(x)), *d.log_density(np.array([x, x], dtype=float))]
    assert found == pytest.approx([float(exact_log_density(d, x))] * 3, rel=1e-13, abs=2e-10)


def exact_log_tail(d, x, upper):
    """Sum or integrate the density outwards from x, where it falls steeply."""
    x, sign = mpf(x + (upper and d.is_discrete)), 1 if upper else -1
    top = exact_log_density(d, x)

    def height(t):
        return mp.exp(exact_log_density(d, x + sign * t) - top)

    reach = abs(d.support()[upper] - x)
    if d.is_discrete:
        return top + mp.log(mp.fsum(height(j) for j in range(int(min(reach, 250)) + 1)))
    nudge = abs(x) * mpf(10) ** -20
    length = nudge / -mp.log(height(nudge))
    edges = sorted({min(length * j, reach) for j in (0, 2, 8, 25, 60)})
    return top + mp.log(mp.quad(height, edges, method="gauss-legendre", maxdegree=3))


@pytest.mark.parametrize(
    ("d", "x", "upper"),
    [
        (pb.Poisson(3), 400, True),
        (pb.Poisson(1200), 4, False),
        (pb.Poisson(1e6), 7e5, False),
        (pb.Binomial(5000, 0.1), 4000, True),
        (pb.Binomial(5000, 0.9), 1000, False),
        (pb.Binomial(1e15, 1e-14), 900, True),
        (pb.NegativeBinomial(2.5, 0.3), 5000, True),
        (pb.NegativeBinomial(3000, 0.3), 20, False),
        (pb.BetaBinomial(3000, 800, 2000), 2950, True),
        (pb.Hypergeometric(10000, 5000, 4000), 100, False),
        (pb.Hypergeometric(1e8, 5e7, 4e7), 1e7, False),
        (pb.Gamma(3, rate=2), 500, True),
        (pb.Gamma(500, rate=2), 5, False),
        (pb.Gamma(1e10, rate=1), 1e10 - 6e5, False),
        (pb.Gamma(1e10, rate=1), 1e10 + 6e5, True),
        (pb.Gamma(1e10, rate=1), 1e10 - 5e6, False),
        (pb.Gamma(1e10, rate=1), 1e10 + 5e6, True),
        (pb.InverseGamma(3, 2), 0.001, False),
        (pb.Beta(2000, 3000), 0.02, False),
        (pb.Beta(2000, 3000), 0.97, True),
        (pb.Beta(2, 1e15), 1e-12, True),
        (pb.Beta(3.1e9, 4.2e9), 0.425, True),
        (pb.Beta(3.1e9, 4.2e9), 0.42462, False),
        (pb.StudentT(400), -300, False),
        (pb.StudentT(1e12), 50, True),
    ],
    ids=repr,
)
def test_log_tails_are_right_where_probabilities_underflow(d, x, upper):
    found = d.logsf(x) if upper else d.logcdf(x)
    assert found == pytest.approx(float(exact_log_tail(d, x, upper)), rel=1e-10)


def test_log_tails_with_a_closed_form():
    assert pb.HalfNormal(2).logsf(200) == pytest.approx(float(mp.log(mp.erfc(100 / mp.sqrt(2)))))
    assert pb.Weibull(50, 1).logcdf(1e-10) == pytest.approx(-500 * np.log(10))
    assert pb.Cauchy().logsf(1e300) == pytest.approx(-np.log(np.pi * 1e300))
    assert pb.StudentT(1).logsf(1e300) == pytest.approx(-np.log(np.pi * 1e300))
    assert pb.Laplace().logsf(-100) == pytest.approx(-np.exp(-100) / 2, rel=1e-12, abs=0)
    assert pb.Exponential(rate=1).logcdf(100) == pytest.approx(-np.exp(-100), rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "d",
    [
        pb.Beta(1e12, 2e12),
        pb.Beta(0.5, 1e12),
        pb.Beta(1000, 1e9),
        pb.Beta(7, 1e17),
        pb.Gamma(1e10, rate=3),
        pb.Gamma(0.2, rate=1e-9),
        pb.StudentT(0.5),
        pb.StudentT(3),
        pb.StudentT(1e9),
        pb.InverseGamma(0.5, 1),
        pb.InverseGamma(1e10, 1),
        pb.Cauchy(),
    ],
    ids=repr,
)
def test_quantiles_invert_the_cdf_far_out(d):
    q = np.array([1e-40, 1e-9, 0.3, 0.5])
    assert d.cdf(d.quantile(q)) == pytest.approx(q, rel=1e-8, abs=0)
    assert d.sf(d.quantile(1 - 2.0**-30)) == pytest.approx(2.0**-30, rel=1e-8, abs=0)
    assert (d.quantile(0), d.quantile(1)) == d.support()


def test_a_narrow_weibull_keeps_its_variance():
    for shape in (999, 1001, 1e8):
        h = 1 / mpf(shape)
        expected = mp.gamma(1 + 2 * h) - mp.gamma(1 + h) ** 2
        assert pb.Weibull(shape, 1).var() == pytest.approx(float(expected), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("d", "mean", "var"),
    [
        (pb.StudentT(1), np.nan, np.nan),
        (pb.StudentT(2, 3), 3, np.inf),
        (pb.Pareto(1), np.inf, np.inf),
        (pb.Pareto(2), 2, np.inf),
        (pb.InverseGamma(0.5), np.inf, np.inf),
        (pb.InverseGamma(2), 1, np.inf),
        (pb.PowerLaw(2), np.inf, np.inf),
        (pb.Cauchy().truncate(0), np.inf, np.inf),
        (pb.Cauchy().truncate(upper=3), -np.inf, np.inf),
    ],
    ids=repr,
)
def test_missing_moments_are_infinite_or_undefined(d, mean, var):
    np.testing.assert_equal([d.mean(), d.var()], [mean, var])


@pytest.mark.parametrize(
    ("d", "only"),
    [
        (pb.Poisson(0), 0),
        (pb.Bernoulli(1), 1),
        (pb.Binomial(5, 0), 0),
        (pb.Binomial(5, 1), 5),
        (pb.Binomial(0, 0.5), 0),
        (pb.Geometric(1), 1),
        (pb.NegativeBinomial(3, 1), 0),
        (pb.Hypergeometric(5, 2, 5), 2),
        (pb.Hypergeometric(0, 0, 0), 0),
        (pb.BetaBinomial(0, 2, 3), 0),
        (pb.DiscreteUniform(4, 4), 4),
        (pb.PowerLaw(2, 7, 7), 7),
        (pb.Categorical([0, 1, 0]), 1),
    ],
    ids=repr,
)
def test_a_certain_value_is_every_answer(d, only):
    assert d.pmf([only - 1, only, only + 1]) == pytest.approx([0, 1, 0])
    assert (d.mean(), d.var()) == pytest.approx((only, 0))
    assert {d.mode(), d.quantile(1), *d.interval(), *d.hdi(), *d.sample(5, rng=0)} == {only}


@pytest.mark.parametrize(
    "d",
    [
        pb.Poisson(1e19),
        pb.Binomial(1e20, 0.5),
        pb.NegativeBinomial(1e4, 1e-16),
        pb.Hypergeometric(1e12, 3e11, 1e11),
        pb.BetaBinomial(1e10, 3000, 4000),
    ],
    ids=repr,
)
def test_huge_counts_are_nearly_normal(d):
    for lower, upper in (d.interval(0.9), d.hdi(0.9), *d.hdr(0.9)):
        assert (upper - lower) / d.std() == pytest.approx(2 * 1.644854, rel=1e-3)
    assert np.std((d.sample(400, rng=0) - d.mean()) / d.std()) == pytest.approx(1, abs=0.15)


def test_the_reference_hard_inputs(reference):
    huge = pb.Beta(np.int64(3_100_000_001), np.int64(4_200_000_001))
    answers = {
        "hdi_no_successes": dict(zip(["lower", "upper"], pb.Beta(1, 25).hdi(0.95), strict=True)),
        "beta_binomial_huge_shapes": {"probability": pb.BetaBinomial(60, 1e12, 2e12).pmf(21)},
        "billions_as_int64": {"mean": huge.mean(), "sd": huge.std()},
        "log_tail_probabilities": {
            "log_P_X_gt_400": pb.Poisson(3).logsf(400),
            "log_P_X_le_40": pb.Poisson(3).logcdf(40),
            "log_P_Y_le_4": pb.Poisson(1200).logcdf(4),
            "log_P_G_gt_500": pb.Gamma(3, rate=2).logsf(500),
        },
    }
    records = reference("hard_inputs")
    for name, answer in answers.items():
        assert answer == pytest.approx(records[name]["expected"], rel=records[name]["rtol"], abs=0)
