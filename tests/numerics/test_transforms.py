import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from plainbayes.numerics.transforms import from_line, guess_on_line, stretch, to_line, unstretch

W = np.array([-8.0, -1, 0.5, 6])
LIMITS = [(2, 5), (2, np.inf), (-np.inf, 5), (-np.inf, np.inf)]


@pytest.mark.parametrize("limits", [*LIMITS, np.array(LIMITS).T])
def test_the_map_has_its_inverse_and_its_slope(limits):
    x, log_slope = from_line(W, *limits)
    slope = (from_line(W + 1e-4, *limits)[0] - from_line(W - 1e-4, *limits)[0]) / 2e-4
    assert_allclose(np.exp(log_slope), slope, rtol=1e-6)
    back, again = to_line(x, *limits)
    assert_allclose(back, W, rtol=1e-10)
    assert_allclose(again, log_slope, rtol=1e-10)


def test_the_unit_interval_keeps_its_digits_near_zero():
    w = np.array([-600.0, -30, 3])
    assert_allclose(from_line(w, 0, 1)[0], special.expit(w), rtol=1e-14)


def test_a_narrow_guess_follows_the_delta_method_and_one_outside_is_finite():
    assert_allclose(guess_on_line(0.2, 1e-5, 0, 1), [special.logit(0.2), 1e-5 / 0.16], rtol=1e-6)
    assert np.isfinite(guess_on_line(-3, 0.1, 0, 1)).all()


def test_the_stretch_has_its_inverse_and_its_slope():
    z, log_slope = stretch(W)
    assert_allclose(unstretch(z), W)
    assert_allclose(np.exp(log_slope), (stretch(W + 1e-4)[0] - stretch(W - 1e-4)[0]) / 2e-4)
