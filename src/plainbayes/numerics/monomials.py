"""Every monomial up to a total degree, in several dimensions."""

import math

import numpy as np

from plainbayes.numerics import Array


def count_of_monomials(dims: int, degree: int) -> int:
    return math.comb(dims + degree, degree)


def monomials(x: Array, degree: int) -> Array:
    """One in each row, by rising degree, at the columns of `x`."""
    table = np.ones((count_of_monomials(len(x), degree), x.shape[1]))
    # Where those of the last degree begin that hold no coordinate before each; and where all end.
    starts, end = [0] * len(x), 1
    for _ in range(degree):
        last = end
        for i, start in enumerate(starts):
            starts[i], end = end, end + last - start
            np.multiply(table[start:last], x[i], out=table[starts[i] : end])
    return table
