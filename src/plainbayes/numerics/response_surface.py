"""Polynomials that stand in for costly smooth functions, where a posterior has its mass.

They are fitted by weighted least squares on scattered points, so that the cost grows slowly with
the dimension, and leave-one-out residuals give their error.
"""

from __future__ import annotations

import itertools
from functools import cache

import numpy as np

from plainbayes.numerics import Array, ArrayFunction

# A point counts by its posterior density to this power, so that the tails are fitted too.
TEMPERING = 1 / 6
# How fast the coefficients are expected to fall with their degree, and the penalties to try.
_DECAY, _PENALTIES = 4, np.logspace(-20, -4, 9)


@cache
def exponents(dims: int, degree: int) -> Array:
    """The monomials up to a total degree, one in each row."""
    every = itertools.product(range(degree + 1), repeat=dims)
    return np.array([each for each in every if sum(each) <= degree], np.intp, ndmin=2)


def basis(x: Array, degree: int) -> Array:
    """Products of Chebyshev polynomials, at columns of coordinates from −1 to 1."""
    powers = exponents(len(x), degree)
    products = np.ones((len(powers), *x.shape[1:]))
    for own, coordinate in zip(powers.T, x, strict=True):
        values = np.polynomial.chebyshev.chebvander(coordinate, degree)
        products *= np.moveaxis(values, -1, 0).reshape(degree + 1, *coordinate.shape)[own]
    return products


def polynomial(coefficients: Array, dims: int, degree: int) -> ArrayFunction:
    """One polynomial, as a matrix between the bases of two halves of the coordinates.

    Those are far shorter than the whole basis.
    """
    half = dims // 2
    if not half:
        return lambda x: coefficients @ basis(x, degree)
    first, second = (
        np.unique(powers, axis=0, return_inverse=True)[1].ravel()
        for powers in np.hsplit(exponents(dims, degree), [half])
    )
    matrix = np.zeros((first.max() + 1, second.max() + 1))
    matrix[first, second] = coefficients
    return lambda x: (matrix @ basis(x[half:], degree) * basis(x[:half], degree)).sum(axis=0)


class Regression:
    """The ridge regression on points `x`, at which the log posterior has these `heights`.

    The penalty keeps high degrees from swinging between the points. It is chosen by leave-one-out
    on the `values`.
    """

    def __init__(self, x: Array, heights: Array, degree: int, values: Array) -> None:
        self.degree, self._design = degree, basis(x, degree)
        self._weights = np.exp(2 * TEMPERING * (heights - heights.max()))
        sizes = (1.0 + exponents(len(x), degree).sum(axis=1)) ** -_DECAY
        scaled = sizes[:, None] * self._design * self._weights
        terms, singular, points = np.linalg.svd(scaled, full_matrices=False)
        kept = singular**2 / (singular**2 + _PENALTIES[:, None])
        leverages, targets = kept @ points**2, (values - values[heights.argmax()]) * self._weights
        misses = (targets - (kept * (points @ targets)) @ points) / np.maximum(1 - leverages, 1e-9)
        best = (misses**2).sum(axis=1).argmin()
        self._inverse = (points.T * kept[best] / singular) @ terms.T * sizes
        self._leverage = leverages[best]

    def coefficients(self, values: Array) -> Array:
        """For values whose last axis runs over the points."""
        level = values[..., self._weights.argmax()]
        found = ((values - level[..., None]) * self._weights) @ self._inverse
        found[..., 0] += level
        return found

    def spread(self, x: Array, shares: Array) -> float:
        """The variance that unit noise leaves in a fit, over other points with these shares."""
        terms = basis(x, self.degree) * np.sqrt(shares)
        return float(np.sum(self._inverse @ (terms @ terms.T) * self._inverse))

    def error(self, values: Array, spread: float) -> Array:
        """The root mean square error of their fit, over points that have this `spread`."""
        misses = (values - self.coefficients(values) @ self._design) * self._weights
        # The part of a residual that leaving its point out would show.
        noise = np.mean(misses**2 / np.maximum(1 - self._leverage, 1e-9), axis=-1)
        return np.sqrt(noise * (1 + spread))
