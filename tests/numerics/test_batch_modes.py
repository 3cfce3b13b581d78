import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from plainbayes.numerics.batch_modes import local_peaks, main_peaks


def test_modes_at_every_scale_are_found_from_one_guess():
    means, sds = np.array([[0.5], [-300], [1e4], [7]]), np.array([[1], [0.01], [500], [1e-5]])
    centre, scale = main_peaks(
        lambda x, _: stats.norm.logpdf(x, means[:, None], sds[:, None]), 0 * means, 0 * means + 1
    )
    assert (abs(centre - means) < sds / 100).all()
    assert_allclose(scale, sds, rtol=0.01)


@pytest.mark.parametrize(("spread", "columns"), [(0.2, 1), (20, 6)])
def test_points_share_a_mode_only_if_it_suits_them_all(spread, columns):
    means = spread * np.linspace(-1, 1, 6)
    centre, _ = main_peaks(
        lambda x, at: -((x - means[at]) ** 2) / 2, np.zeros((1, 6)), np.ones((1, 6))
    )
    assert centre.shape == (1, columns)
    assert (abs(centre - means) < 1).all()


def test_a_point_whose_mode_is_far_off_holds_back_no_other():
    means, asked = np.array([0, 1, 1e7, -1, 0.5]), []

    def log_f(x, columns):
        asked.append(x.shape[-1])
        return -np.hypot(1, x - means[columns])

    centre, _ = main_peaks(log_f, np.arange(5.0)[None] - 2, np.ones((1, 5)))
    assert (abs(centre - means) < 1).all()
    assert asked.count(1) > 3 * asked.count(5)


def test_a_scan_finds_a_second_mode():
    def log_f(x, _):
        return np.logaddexp(-((x + 2) ** 2), -((x - 40) ** 2) / 8 - 1)

    found = local_peaks(log_f, np.zeros((1, 1)), np.ones((1, 1)))
    assert_allclose(sorted(centre.item() for centre, _ in found), [-2, 40], atol=0.01)
