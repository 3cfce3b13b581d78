import numpy as np
from numpy.testing import assert_allclose
from scipy import special

from plainbayes.numerics.log_arrays import (
    from_log_odds,
    from_logs,
    log_complement_of,
    log_of,
    shortfall,
)


def test_chances_that_round_to_zero_or_one_keep_their_logs():
    odds = np.array([-5000.0, -1, 50, 5000])
    chances = from_log_odds(odds)
    assert_allclose(log_of(chances), special.log_expit(odds), rtol=1e-14)
    assert_allclose(log_complement_of(chances), special.log_expit(-odds), rtol=1e-14)


def test_only_a_true_zero_is_zero_and_the_shortfall_makes_up_the_rest():
    logs = np.array([-np.inf, -5000, 2])
    amounts = from_logs(logs)
    assert (amounts > 0).tolist() == [False, True, True]
    assert_allclose(np.log(amounts) + shortfall(amounts), logs)


def test_what_is_computed_from_them_does_not_carry_stale_logs():
    assert_allclose(log_of(2 * from_logs(np.zeros(2))), np.log(2))
