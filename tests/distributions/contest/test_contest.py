import numpy as np
import pytest
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.distributions.contest import contest


@pytest.mark.parametrize(
    "options",
    [pb.Beta([3, 40, 0.5], [9, 70, 2]), pb.Gamma([30, 2, 0.4], rate=[10, 1, 0.2])],
    ids=["Beta", "Gamma"],
)
def test_shared_nodes_agree_with_adaptive_quadrature(options):
    """An option that can never win takes the others off their family's own scale."""
    assert_allclose(contest(options), contest([*options, pb.Pmf([-1])])[:, :-1], rtol=1e-9)


def test_losses_of_rates_near_1_mirror_those_near_0():
    few, many = [19, 0.5], [2e11, 5e11]
    assert_allclose(contest(pb.Beta(many, few)), contest(pb.Beta(few, many))[:, ::-1], rtol=1e-9)


def test_a_gamma_with_a_huge_shape_keeps_its_lower_tail():
    # Their skewnesses cancel in the difference, which is Normal to about 1 / shape.
    shape = 4e8
    chances, losses = contest(pb.Gamma(shape, rate=[1, 1]))
    assert_allclose(chances, 0.5, rtol=1e-9)
    assert_allclose(losses, np.sqrt(shape / np.pi), rtol=1e-8)


def test_values_that_differ_only_by_rounding_tie():
    chances, _ = contest([pb.Pmf([0, 0.1 + 0.2]), pb.Pmf([0.3, 1])])
    assert_allclose(chances, [1 / 8, 7 / 8])


def test_an_empty_batch_has_no_answers():
    assert contest(pb.Beta(np.ones((0, 3)), 1)).shape == (2, 3, 0)
