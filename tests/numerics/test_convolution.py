import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from plainbayes.numerics.convolution import log_convolve


def shapes(n, rng):
    k = np.arange(n)
    return {
        "flat": np.zeros(n),
        "rough": rng.normal(0, 3, n),
        "wild": rng.normal(0, 400, n),
        "bell": -0.5 * ((k - 0.4 * n) / (n / 200)) ** 2,
        "geometric": -0.7 * k,
        "power tail": -4 * np.log1p(k),
        "two humps": np.logaddexp(
            -(((k - 0.1 * n) * 60 / n) ** 2), -(((k - 0.9 * n) * 90 / n) ** 2)
        ),
        "holes": np.where((k % 3 == 1) & (k > 9), -0.01 * k, -np.inf),
        "one point": np.where(k == n // 2, -3.0, -np.inf),
    }


def by_definition(a, b, k):
    i = np.arange(max(0, k - len(b) + 1), min(k + 1, len(a)))
    return logsumexp(a[i] + b[k - i])


NAMES = list(shapes(2, np.random.default_rng(0)))
PAIRS = [*zip(NAMES, NAMES, strict=True), *zip(NAMES, NAMES[3:] + NAMES[:3], strict=True)]


@pytest.mark.parametrize("sizes", [(1, 7), (300, 40), (4500, 3000)])
@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_every_entry_has_a_small_relative_error(first, second, sizes):
    rng = np.random.default_rng(1)
    a, b = shapes(sizes[0], rng)[first], shapes(sizes[1], rng)[second]
    logs = log_convolve(a, b)
    assert len(logs) == len(a) + len(b) - 1
    assert not np.isnan(logs).any()
    places = np.linspace(0, len(logs) - 1, 80).astype(int)
    assert_allclose(logs[places], [by_definition(a, b, k) for k in places], rtol=0, atol=1e-9)


def test_long_binomials_keep_both_tails():
    from scipy.stats import binom

    half = binom.logpmf(np.arange(50_001), 50_000, 0.3)
    whole = binom.logpmf(np.arange(100_001), 100_000, 0.3)
    assert_allclose(log_convolve(half, half), whole, rtol=0, atol=2e-9)
