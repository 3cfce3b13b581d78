"""The one table of sums gives the same family for a pair, for repeats and for a batch."""

import numpy as np
import pytest

import plainbayes as pb
from plainbayes.distributions.derived.closed_forms import (
    sum_of_members,
    sum_of_pair,
    sum_of_repeats,
)

ADDITIVE = [
    pb.Normal(1, 2),
    pb.Cauchy(1, 2),
    pb.Poisson(1.5),
    pb.Gamma(2, rate=3),
    pb.Exponential(rate=3),
    pb.Binomial(4, 0.3),
    pb.Bernoulli(0.3),
    pb.NegativeBinomial(2, 0.4),
]


@pytest.mark.parametrize("d", ADDITIVE, ids=repr)
def test_a_closed_sum_is_the_convolution(d):
    x = np.array([1.0, 2.0, 5.0])
    # An average over one draw, which no closed form takes part in.
    convolved = [d.expect(lambda y, z=z: d.cdf(z - y)) for z in x]
    for total in (sum_of_pair(d, d), sum_of_repeats(d, 2), sum_of_members(d, 2)):
        assert total.cdf(x) == pytest.approx(convolved, rel=1e-8)


def test_members_add_only_if_they_share_what_they_must():
    assert sum_of_members(pb.Gamma([1, 2, 4], rate=3), 3) == pb.Gamma(7, rate=3)
    assert sum_of_members(pb.Normal([1, 2], [3, 4]), 2) == pb.Normal(3, 5)
    assert sum_of_members(pb.Gamma(2, rate=[1, 3]), 2) is None
    assert sum_of_pair(pb.Binomial(4, 0.3), pb.Binomial(4, 0.4)) is None
    assert sum_of_pair(pb.Poisson(1), pb.Normal()) is None
