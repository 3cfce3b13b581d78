import numpy as np
from numpy.testing import assert_allclose

from plainbayes.numerics.jumps import find_jumps

GRID = np.linspace(-3, 3, 40)


def test_jumps_on_a_slope_are_placed_closely():
    found = find_jumps(lambda x: np.sin(x) + (x > 0.3) - 2 * (x > -np.e), GRID)
    assert_allclose(found, [-np.e, 0.3], atol=1e-10)


def test_a_smooth_function_has_none():
    assert not find_jumps(np.exp, GRID).size
