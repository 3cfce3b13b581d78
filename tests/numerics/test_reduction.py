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


def test_every_rule_keeps_the_mean_of_a_density_with_a_long_tail():
    x, y = np.meshgrid(np.linspace(-14, 3, 90), np.linspace(-6, 6, 25))
    points = np.array([x.ravel(), y.ravel()])
    shares = np.exp(x - np.exp(2 * x) / 2 - (y - 2 * np.exp(x)) ** 2 / 2).ravel()
    shares /= shares.sum()
    rules = list(reduced_rules(points, shares))
    assert len(rules) > 3
    for nodes, logs in rules:
        assert_allclose(nodes @ np.exp(logs), points @ shares, atol=1e-2)
