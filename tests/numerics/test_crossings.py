import numpy as np
from numpy.testing import assert_allclose

from plainbayes.numerics.crossings import crossings


def found_for(f, count):
    grid = np.tile(np.linspace(-4, 4, 18), (count, 1))
    return crossings(f, grid, f(grid, np.arange(count)[:, None]))


def test_each_function_gets_its_own_roots():
    squares = np.array([2.0, 9, 25])
    found = found_for(lambda x, i: x * x - squares[i], 3)
    assert_allclose(found, np.outer([2**0.5, 3, np.nan], [-1, 1]), rtol=1e-14)


def test_two_roots_in_one_cell_give_a_place_between_them():
    ((place,),) = found_for(lambda x, _: (x - 1) * (x - 1.01), 1)
    assert 1 < place < 1.01
