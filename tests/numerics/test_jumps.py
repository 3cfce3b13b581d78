import numpy as np
from numpy.testing import assert_allclose

from plainbayes.numerics.jumps import find_jumps

GRID = np.linspace(-3, 3, 40)


def test_jumps_on_a_slope_are_placed_closely():
    found = find_jumps(lambda x: np.sin(x) + (x > 0.3) - 2 * (x > -np.e), GRID)
    assert_allclose(found, [-np.e, 0.3], atol=1e-10)


def test_a_smooth_function_has_none():
    assert not find_jumps(np.exp, GRID).size


def test_no_jump_is_lost_to_rounding_far_from_zero():
    steps = 1e5 + np.arange(1000) + np.random.default_rng(0).uniform(0, 0.9, 1000)
    found = find_jumps(lambda x: steps.searchsorted(x) * 1.0, np.linspace(99_999, 101_001, 1500))
    assert_allclose(found, steps, rtol=0, atol=1e-9)
