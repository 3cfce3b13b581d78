"""Many distributions that change smoothly with a few inputs, as polynomials in a Normal score.

Each is a Hermite series in its score (a polynomial chaos expansion), whose coefficients are
polynomials in the inputs. So a hundred or so quadrature rules give draws at any number of points.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.polynomial.hermite_e import hermeval, hermevander
from scipy.special import factorial, ndtri

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.monomials import count_of_monomials, monomials
from plainbayes.numerics.tolerances import EPS, FAIR_ERROR

_IN_SCORE, _IN_INPUTS, _POINTS_A_TERM = 7, (2, 3, 4), 3
_NORMS = np.sqrt(factorial(np.arange(_IN_SCORE + 1)))[:, None, None]
# Beyond this score a polynomial may turn back.
_FARTHEST = 5.0


def hermite_series(nodes: Array, shares: Array) -> Array:
    """Orthonormal coefficients for rules of shape (members, nodes, points); and last, the misfit.

    Each series has its rule's mean and variance.
    """
    order = np.argsort(nodes, axis=1)
    x, shares = (np.take_along_axis(each, order, 1).swapaxes(1, 2) for each in (nodes, shares))
    mean = (shares * x).sum(axis=2)
    x = np.where(shares > 0, x - mean[..., None], 0)
    scores = ndtri(shares.cumsum(axis=2).clip(EPS, 1) - shares / 2).clip(-8, 8)
    design = hermevander(scores, _IN_SCORE) / _NORMS.ravel()
    weighted = design.mT * shares[:, :, None]
    gram = weighted @ design + 1e-9 * np.eye(_IN_SCORE + 1)
    found = np.linalg.solve(gram, weighted @ x[..., None])
    misfit = np.sqrt((shares * (x - (design @ found)[..., 0]) ** 2).sum(axis=2))
    rest = np.moveaxis(found[..., 1:, 0], -1, 0)
    rest *= np.sqrt((shares * x * x).sum(axis=2) / (rest * rest).sum(axis=0))
    return np.concatenate([[mean], rest, [misfit]])


def fitted_series(series_at: ArrayFunction, inputs: Array) -> Callable[[slice], Array] | None:
    """The `hermite_series` at any columns of the inputs, from those that are found at a few.

    None if leave-one-out residuals show it to be inaccurate, for as long as it would save work.
    """
    (dims, size), parts, done = inputs.shape, [], 0
    if 2 * _POINTS_A_TERM * dims > size or not np.isfinite(inputs).all():
        return None
    z = np.linalg.svd(inputs - inputs.mean(axis=1, keepdims=True), full_matrices=False)[2]
    z *= np.sqrt(size)
    # The farthest points are all but sure to be chosen, so that none lies far beyond the fit.
    chances = (1 + (z * z).mean(axis=0)) ** 3
    order = np.argsort(np.arange(1, size + 1) / chances)
    for degree in _IN_INPUTS:
        chosen = order[: _POINTS_A_TERM * count_of_monomials(dims, degree)]
        if 2 * len(chosen) > size:
            break
        parts.append(series_at(chosen[done:]))
        (*series, misfit), done = np.concatenate(parts, axis=-1), len(chosen)
        basis, root = np.linalg.qr(monomials(z[:, chosen], degree).T)
        scores, variances = series @ basis, np.square(series[1:]).sum(axis=0)
        left_out = (series - scores @ basis.T) / (1 - (basis**2).sum(axis=1))
        squares = ((left_out**2).sum(axis=0) + misfit**2) / variances
        if np.average(squares, 1, 1 / chances[chosen]).max() < FAIR_ERROR**2:
            return partial(_series_at, scores @ np.linalg.pinv(root).T, z, degree)
    return None


def _series_at(coefficients: Array, z: Array, degree: int, part: slice) -> Array:
    return np.tensordot(coefficients, monomials(z[:, part], degree), 1)


def draw_from(series: Array, rng: np.random.Generator) -> Array:
    scores = rng.standard_normal(series.shape[1:]).clip(-_FARTHEST, _FARTHEST)
    return np.asarray(hermeval(scores, series / _NORMS, tensor=False))
