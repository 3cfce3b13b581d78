import numpy as np
from numpy.testing import assert_allclose

from plainbayes.numerics.elimination_order import Elimination
from plainbayes.numerics.least_squares import Rows, SparseQR
from plainbayes.numerics.packed_rows import Packing

RNG = np.random.default_rng(0)
# The first groups have too few rows to tell their two local columns apart.
SIZES = np.array([1, 1, 2, 16, 30])
GROUP, FIRST, SECOND = np.arange(5).repeat(SIZES), *RNG.integers(1, 7, size=(2, 50))


def solved(rows, prior_weight):
    """By the packed rows, and by least squares on them in full, under a Normal prior."""
    packing, eye = Packing(8, np.array([0, 7]), [FIRST, SECOND]), np.eye(17)
    patterns = [np.tile([np.arange(5), 5 + np.arange(5)], 2), np.arange(10)[None]]
    priors = Rows(np.eye(9)[None, :, [0] * 10], prior_weight * np.eye(8)[None, :, :7])
    qr = SparseQR([packing.compress(rows[None], SIZES), priors], Elimination(patterns, 10, 2), 8)
    columns = [GROUP, 5 + GROUP, [10], 10 + FIRST, 10 + SECOND]
    dense = sum(eye[at] * x[:, None] for at, x in zip(columns, rows[[0, 1, 2, 4, 5]], strict=True))
    dense = np.vstack([dense, eye[:10], prior_weight * eye[10:]])
    mean = np.linalg.lstsq(dense, -np.append(rows[3], np.zeros(17)))[0]
    sd = np.linalg.norm(np.linalg.pinv(dense), axis=1)
    return (qr.loadings[-1, :-1, 0], np.linalg.norm(qr.loadings[:-1, :-1, 0], axis=0)), (mean, sd)


def test_packed_rows_give_the_dense_answer():
    assert_allclose(*solved(RNG.normal(size=(6, 50)), 1), rtol=1e-10)


def test_columns_that_only_a_weak_prior_separates_keep_their_digits():
    rows = RNG.normal(size=(6, 50))
    rows[[2, 4, 5]] = 1
    (mean, sd), (true_mean, true_sd) = solved(rows, 1e-7)
    assert_allclose(sd, true_sd, rtol=1e-6)
    assert_allclose(mean / sd, true_mean / sd, atol=1e-6)
