import numpy as np
import pytest
from numpy.testing import assert_allclose

from plainbayes.numerics.group_index import GroupIndex
from plainbayes.numerics.least_squares import Arrow, compress, triangle

RNG = np.random.default_rng(0)
INDEX, ROWS = np.arange(40) % 5, RNG.normal(size=(40, 5))
# The same problem written out: two columns for each of five members, then two shared ones.
DENSE = np.hstack([np.eye(5)[INDEX] * ROWS[:, :1], np.eye(5)[INDEX] * ROWS[:, 1:2], ROWS[:, 2:4]])
MEAN, (SQUARES,), *_ = np.linalg.lstsq(DENSE, -ROWS[:, 4])
COV = np.linalg.inv(DENSE.T @ DENSE)


@pytest.fixture
def arrow():
    halves = slice(20), slice(20, None)
    return Arrow(
        [compress(ROWS[half, :, None], GroupIndex(INDEX[half], 5), 2) for half in halves], 2
    )


def test_the_integral_is_that_of_the_dense_gaussian(arrow):
    truth = (np.linalg.slogdet(2 * np.pi * COV)[1] - SQUARES) / 2
    assert arrow.log_integral() == pytest.approx(truth, rel=1e-12)


def test_a_linear_combination_has_the_dense_mean_and_variance(arrow):
    local, shared = np.reshape([1.0, 2], (2, 1, 1, 1)), np.reshape([3.0, 4], (1, 2, 1))
    mean, loadings = arrow.project(np.array([[3]]), local, shared)
    weights = np.bincount([3, 8, 10, 11], [1, 2, 3, 4])
    assert mean == pytest.approx(weights @ MEAN)
    assert (loadings**2).sum() == pytest.approx(weights @ COV @ weights)


def test_draws_have_the_dense_mean_and_covariance(arrow):
    local, shared = arrow.solve(np.random.default_rng(1).normal(size=(12, 20_000)))
    z = np.linalg.solve(np.linalg.cholesky(COV), np.vstack([*local, shared]) - MEAN[:, None])
    assert_allclose(z @ z.T / 20_000, np.eye(12), atol=0.04)


def test_a_tall_matrix_is_factorised_in_blocks():
    tall = np.random.default_rng(2).normal(size=(20_000, 3))
    assert_allclose(triangle(tall).T @ triangle(tall), tall.T @ tall, atol=1e-8)
