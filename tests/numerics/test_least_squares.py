import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from plainbayes.numerics.elimination_order import Elimination
from plainbayes.numerics.least_squares import Rows, SparseQR, compress, triangle

STEPS, ROWS = np.arange(23), np.arange(60)
SHUFFLED = np.random.default_rng(0).permutation(23)
# The unknowns that each row holds, besides two that are shared.
PATTERNS = {
    "groups": [ROWS % 23],
    "slopes": [ROWS % 11, 11 + ROWS % 11],
    "nested": [ROWS % 18, 18 + np.array([0] * 14 + [1, 2, 3, 4])[ROWS % 18]],
    "walk": [STEPS[1:], STEPS[:-1]],
    "second differences": [STEPS[2:], STEPS[1:-1], STEPS[:-2]],
    "shuffled ring": [SHUFFLED, np.roll(SHUFFLED, 1)],
    "ragged": [STEPS[1:], np.where(STEPS[1:] % 5, STEPS[:-1], -1)],
}


def factorised(patterns, values, size=23):
    parts = [
        Rows(rows[None], rows[None, len(pattern) :, :0])
        for pattern, rows in zip(patterns, values, strict=True)
    ]
    dense = []
    for pattern, rows in zip(patterns, values, strict=True):
        local = np.zeros((rows.shape[1], size + 1))
        local[np.arange(len(local)), pattern] = rows[: len(pattern)]
        dense.append(np.hstack([local[:, :-1], rows[len(pattern) :].T]))
    return SparseQR(
        parts, Elimination(patterns, size, 10), len(values[0]) - len(patterns[0])
    ), np.vstack(dense)


@pytest.mark.parametrize("name", PATTERNS)
def test_the_factor_is_that_of_the_dense_gaussian(name):
    rng, patterns = np.random.default_rng(1), [np.array(PATTERNS[name]), STEPS[None]]
    qr, dense = factorised(patterns, [rng.normal(size=(len(x) + 3, x.shape[1])) for x in patterns])
    mean, (squares,), *_ = np.linalg.lstsq(dense[:, :-1], -dense[:, -1])
    covariance = np.linalg.inv(dense[:, :-1].T @ dense[:, :-1])
    assert qr.log_integral() == pytest.approx(
        (np.linalg.slogdet(2 * np.pi * covariance)[1] - squares) / 2, rel=1e-11
    )
    assert_allclose(qr.loadings[-1, :-1, 0], mean, atol=1e-11)
    assert_allclose((qr.loadings[:-1, :-1, 0] ** 2).sum(axis=0), covariance.diagonal())
    root = qr.solve(np.eye(25)) - mean[:, None]
    assert_allclose(root @ root.T, covariance, atol=1e-10)
    assert (root.diagonal() > 0).all()
    assert not qr.undetermined().any()


@pytest.mark.parametrize("weight", [1e-40, 1e-8, 1e8, 1e16, 1e40])
@pytest.mark.parametrize("slopes", [[1, -1], [1, -2, 1], [1, -0.75]])
def test_a_chain_keeps_its_digits_however_tight_or_loose(slopes, weight):
    lag = len(slopes) - 1
    patterns = [np.array([STEPS[lag - i : 23 - i] for i in range(lag + 1)]), STEPS[None]]
    links = np.outer([*slopes, 0], np.full(23 - lag, weight))
    qr, dense = factorised(patterns, [links, np.array([np.ones(23), np.sin(STEPS)])])
    with mpmath.workdps(200):
        a, y = mpmath.matrix(dense[:, :-1]), mpmath.matrix(dense[:, -1])
        mean = -mpmath.lu_solve(a.T * a, a.T * y)
        log_det = mpmath.log(mpmath.det(a.T * a / (2 * mpmath.pi)))
        truth = -(log_det + mpmath.norm(a * mean + y) ** 2) / 2
    assert qr.log_integral()[0] == pytest.approx(float(truth), abs=1e-10)
    assert_allclose(qr.loadings[-1, :-1], np.array(mean.tolist(), float), atol=1e-12)


def test_a_walk_that_nothing_pins_is_undetermined():
    links = np.outer([1, -1, 0], 1.5 + np.sin(STEPS[1:]))
    assert factorised([np.array(PATTERNS["walk"])], [links])[0].undetermined().any()


@pytest.mark.parametrize("lag", [1, 2, 3])
def test_a_chain_is_halved_again_and_again(lag):
    steps = np.arange(4096)
    order = Elimination([np.array([steps[lag - i : 4096 - i] for i in range(lag + 1)])], 4096, 40)
    assert order.width <= 3 * lag
    assert len(order.levels) <= 14 * lag


def test_compressed_rows_have_the_same_sums_of_squares():
    rows = np.random.default_rng(3).normal(size=(1, 5, 12))
    (kept,), (rest,) = compress(rows.copy(), np.array([12]), 2)
    total = kept @ kept.T
    total[2:, 2:] += rest @ rest.T
    assert kept.shape == (5, 2)
    assert_allclose(total, rows[0] @ rows[0].T)


def test_nearly_equal_columns_of_a_tall_matrix_keep_their_digits():
    x, gap, y = np.linalg.qr(np.random.default_rng(4).normal(size=(100, 3)))[0].T
    rows = np.array([[x, x + 1e-7 * gap, y]])
    qr = SparseQR([Rows(rows[..., :0], rows)], Elimination([], 0, 0), 3)
    assert qr.shared[0].diagonal() == pytest.approx([1, 1e-7, 1], rel=1e-8)


def test_a_tall_matrix_is_factorised_in_blocks():
    tall = np.random.default_rng(2).normal(size=(20_000, 3))
    assert_allclose(triangle(tall).T @ triangle(tall), tall.T @ tall, atol=1e-8)
