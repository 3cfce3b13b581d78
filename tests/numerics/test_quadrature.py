import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import betaln, gammaln, ndtr

from plainbayes.numerics.quadrature import integrate

INF = np.inf
LINE = [-INF, INF]
LOG_BELL = np.log(2 * np.pi) / 2


def one(log_f, edges=LINE, centre=0.0, scale=1.0, **options):
    return integrate(lambda x, _: log_f(x), [edges], centre=centre, scale=scale, **options)


def many(log_f, count, **options):
    return integrate(log_f, np.tile(LINE, (count, 1)), **{"centre": 0, "scale": 1} | options)


def beta(a, b):
    return lambda x: (a - 1) * np.log(x) + (b - 1) * np.log1p(-x)


HARD = {
    "narrow and far": (lambda x: -(((x - 731.4) / 0.002) ** 2) / 2, LINE, LOG_BELL + np.log(0.002)),
    "very far": (lambda x: -((x - 1e9) ** 2) / 2, LINE, LOG_BELL),
    "very wide": (lambda x: -((x / 1e12) ** 2) / 2, LINE, LOG_BELL + np.log(1e12)),
    "underflows": (lambda x: -x * x / 2 - 1e5, LINE, LOG_BELL - 1e5),
    "skewed": (lambda x: 0.1 * x - np.exp(x), LINE, gammaln(0.1)),
    "steep at an end": (lambda x: -1e12 * x, [0, INF], -np.log(1e12)),
    "power tails": (lambda x: -np.log1p(x * x), LINE, np.log(np.pi)),
    "barely converges": (lambda x: -1.01 * np.log(x), [1, INF], np.log(100)),
    "poles at both ends": (beta(0.1, 0.1), [0, 1], betaln(0.1, 0.1)),
    "mass beyond floats": (beta(0.001, 100), [0, 1], betaln(0.001, 100)),
    "kink": (lambda x: -abs(x - 0.3), LINE, np.log(2)),
    "jump from zero": (lambda x: np.where(x > 0.3, -x, np.nan), LINE, -0.3),
    "jump": (lambda x: (x > 0.3) - x * x / 2, LINE, LOG_BELL + np.log1p(np.expm1(1) * ndtr(-0.3))),
}


@pytest.mark.parametrize(("log_f", "edges", "truth"), HARD.values(), ids=HARD)
def test_hard_integrals_need_no_hints(log_f, edges, truth):
    panels = one(log_f, edges)
    assert abs(panels.log_total[0] - truth) < 1e-9
    assert panels.shares().sum() == pytest.approx(1, abs=1e-9)


def test_a_bell_with_a_fair_guess_takes_one_call_and_gives_its_moments():
    sizes = []
    panels = one(lambda x: sizes.append(x.size) or -((x - 0.3) ** 2) / 2, tol=1e-7)
    assert sizes == [80]
    assert_allclose([panels.average(panels.nodes**k)[0] for k in (1, 2)], [0.3, 1.09], rtol=1e-9)


@pytest.mark.parametrize(
    ("log_f", "edges"),
    [
        (lambda x: -np.log(x), [1, INF]),
        (lambda x: -np.log(x), [0, 1]),
        (lambda x: -1.5 * np.log1p(-x), [0, 1]),
        (lambda x: -10 * np.logaddexp(0, x), LINE),
        (lambda x: x * x, LINE),
    ],
)
def test_divergence_is_reported(log_f, edges):
    panels = one(log_f, edges)
    assert panels.diverges[0]
    assert panels.log_total[0] == INF


def test_zero_and_empty_integrals_sit_beside_others():
    edges = [[0, 0, 1], [2, 2, 2], [0, 0.5, 1]]
    panels = integrate(
        lambda x, owner: np.where(owner[:, None] == 2, -INF, 0 * x), edges, centre=0, scale=1
    )
    assert_allclose(np.exp(panels.log_total), [1, 0, 0])
    assert not panels.diverges.any()


def test_both_of_two_narrow_peaks_are_found():
    rng = np.random.default_rng(0)
    places, width = rng.uniform(-20, 20, (2, 1500, 1)), 10 ** rng.uniform(-4, 0, (1500, 1))
    panels = many(
        lambda x, i: np.logaddexp(*-(((x - places[:, i]) / width[i]) ** 2) / 2), 1500, scale=10
    )
    assert_allclose(panels.log_total, LOG_BELL + np.log(2 * width[:, 0]), atol=1e-9)
    assert (np.diff(panels.owner) >= 0).all()


@pytest.mark.parametrize("slope", [1.0, 1e9])
def test_the_error_estimate_covers_kinks_and_jumps(slope):
    places = np.random.default_rng(1).uniform(-3, 3, (500, 1))
    panels = many(lambda x, i: np.minimum(places[i] - x, slope * (x - places[i])), 500, tol=1e-6)
    assert (abs(panels.log_total - np.log1p(1 / slope)) < 5 * panels.error + 1e-8).all()


def test_work_is_bounded_and_the_error_says_so():
    rng = np.random.default_rng(2)
    panels = one(lambda x: rng.normal(0, 0.1, x.shape), [0, 1], max_panels=50)
    assert len(panels.owner) < 160
    assert panels.error[0] > 1e-3


def test_declared_noise_is_not_chased():
    rng = np.random.default_rng(3)
    assert len(one(lambda x: rng.normal(-x * x / 2, 1e-7), noise=1e-6).owner) < 20


def test_an_integrand_may_have_signs():
    panels = one(lambda x: (np.log(abs(np.cos(x))) - x * x / 2, np.sign(np.cos(x))))
    assert panels.average(panels.signs)[0] * np.exp(panels.log_total[0]) == pytest.approx(
        np.exp(LOG_BELL - 0.5), rel=1e-9
    )
