import json
import pickle

import numpy as np

from plainbayes.numerics.estimates import estimate


def test_an_estimate_is_a_float_that_keeps_its_error():
    chance = pickle.loads(pickle.dumps(estimate(0.25, 1e-7)))
    assert (chance, chance.error, json.dumps(chance)) == (0.25, 1e-7, "0.25")


def test_an_array_keeps_its_largest_error_until_it_is_computed_with():
    chances = pickle.loads(pickle.dumps(estimate([0.25, 0.75], [1e-7, 1e-5])))
    assert chances.error == chances[:1].error == 1e-5
    assert repr(chances) == "array([0.25, 0.75])"
    assert type(2 * chances) is np.ndarray
    assert type(chances.sum()) is np.float64
