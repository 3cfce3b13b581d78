import numpy as np
import pytest
from numpy.testing import assert_allclose

from plainbayes.numerics.panels import NODES, WEIGHTS, Mesh, hidden_peaks, resolution, roughest_node


def test_the_rule_is_exact_for_polynomials_of_high_degree():
    degrees = np.arange(36)
    assert_allclose(WEIGHTS @ NODES[:, None] ** degrees, 1 / (degrees + 1), rtol=1e-8)


def test_a_close_anchor_makes_a_power_law_smooth():
    x, log_slopes = Mesh(*np.array([[0.0], [1e-6], [1], [0]])).place(NODES)
    assert np.exp(log_slopes - np.log(x) / 2) @ WEIGHTS == pytest.approx(2 - 2e-3, rel=1e-12)


def test_the_last_coefficients_tell_a_kink_from_a_smooth_curve_and_place_it():
    logs = np.array([np.sin(NODES), -3 * abs(NODES - 0.3)])
    smooth, kinked = resolution(np.exp(logs))[0]
    assert smooth < 1e-12 < 1e-4 < kinked
    nowhere, node = roughest_node(logs, np.exp(logs))
    assert nowhere == -1
    assert NODES[node - 1] < 0.3 < NODES[node + 1]


def test_a_peak_between_two_nodes_shows_in_their_logs():
    _, nodes, heights = hidden_peaks(-(((NODES[None] - 0.5) / 1e-3) ** 2) / 2)
    assert set(nodes) <= {9, 10}
    assert heights.max() >= 0
