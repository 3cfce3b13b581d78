import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri

from plainbayes.numerics.cubature_rules import sobol_uniforms
from plainbayes.numerics.monomials import monomials
from plainbayes.numerics.reduction import reduced_rules


def test_monomials_are_all_there_once():
    found = monomials(np.array([[2.0], [3.0], [5.0]]), 2)[:, 0]
    assert found.tolist() == [1, 2, 3, 5, 4, 6, 10, 9, 15, 25]


def test_a_few_nodes_average_a_smooth_function():
    points = ndtri(sobol_uniforms(4, 1 << 14, 0))
    rules = {len(logs): (x, logs) for x, logs in reduced_rules(points, np.full(1 << 14, 2.0**-14))}
    x, logs = rules[256]
    assert np.exp(logs).sum() == pytest.approx(1)
    # As many draws would be off by 0.03.
    assert_allclose(np.exp(logs) @ np.exp(x.sum(axis=0) / 4), np.exp(1 / 8), atol=1.5e-3)
