import numpy as np
import pytest
from numpy.testing import assert_allclose

from plainbayes.numerics.maximum import local_maxima, maximise, valley_depths, zoom


def one(f, left, best, right, **options):
    return zoom(f, *np.array([[left], [best], [right]], float), **options)


def test_smooth_peaks_are_placed_to_more_than_half_the_digits():
    left, best, right = np.array([[0.5, 4], [1, 4], [9, 8]], dtype=float)
    found = zoom(lambda x: 3 * np.log(x) - x, left, best, right)
    assert_allclose(found.place, [3, 4], rtol=1e-10)
    assert (abs(found.place - [3, 4]) <= found.error).all()
    assert found.is_smooth.all()


@pytest.mark.parametrize(
    "f",
    [lambda x: -abs(x - 0.3), lambda x: np.where(x <= 0.3, x, -5), lambda x: -((x - 0.3) ** 4)],
    ids=["kink", "jump", "flat top"],
)
def test_peaks_that_no_parabola_fits_are_found_by_comparison(f):
    assert one(f, -1, 0, 1, flat=0).place == pytest.approx(0.3, abs=1e-13)


def test_a_known_spike_is_not_given_up_for_the_smooth_peak_beside_it():
    found = one(lambda x: -x * x + 2 * (abs(x - 0.123) < 1e-6), -1, 0.123, 1)
    assert found.place == pytest.approx(0.123, abs=1e-6)


def test_a_large_constant_does_not_spoil_the_place():
    found = one(lambda x: 1e9 - (x - 0.3) ** 2, -1, 0, 1, flat=0)
    assert abs(found.place - 0.3) < min(found.error, 3e-6)


def test_the_highest_peak_wins_though_the_scan_ranks_it_second():
    def f(x):
        return max(1 - x * x, 1.1 - 0.6 * (x - 5.5) ** 2)

    scan = np.arange(-3.0, 10)
    top = maximise(f, scan, np.array([f(x) for x in scan]))
    assert top == pytest.approx((5.5, 1.1, True))


def test_rough_heights_may_point_to_the_wrong_cell():
    scan = np.arange(10.0)
    assert maximise(lambda x: -((x - 6.2) ** 2), scan, -abs(scan - 2)).place == pytest.approx(6.2)


def test_maxima_and_valleys_of_a_list():
    heights = np.array([3, 1, 2, 2, -np.inf, -np.inf, 0, 5])
    assert np.flatnonzero(local_maxima(heights)).tolist() == [0, 2, 7]
    assert valley_depths(heights).tolist() == [0, 2, 1, 1, np.inf, np.inf, 3, 0]
