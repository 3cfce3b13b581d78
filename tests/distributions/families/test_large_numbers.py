"""Spreads whose squares no float holds, and counts that are too many to list."""

import numpy as np
import pytest
from scipy import stats

import plainbayes as pb

SCALED = {
    "sum": lambda s: pb.Normal(0, s) + pb.Laplace(0, s),
    "product": lambda s: pb.Normal(s, s) * pb.Laplace(1, 1),
    "mixture": lambda s: pb.Mixture([pb.Normal(0, s), pb.Laplace(s, s)]),
    "atoms": lambda s: pb.Bernoulli(0.5) * pb.Normal(s, s),
    "greatest": lambda s: pb.Normal(0, s).max_of(2),
    "cut": lambda s: pb.Normal(0, s).truncate(0),
    "map": lambda s: pb.Normal().map(lambda x: s * np.tanh(x)),
    "reweighted": lambda s: pb.Normal(0, s).reweight(np.ones_like),
    "kernels": lambda s: pb.Kde([0, s], lower=0),
}


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("make", SCALED.values(), ids=SCALED)
def test_the_standard_deviation_follows_the_scale(make, scale):
    assert make(scale).std() / scale == pytest.approx(make(1.0).std(), rel=1e-9)


@pytest.mark.parametrize(
    ("d", "std"),
    [
        (pb.Geometric(1e-200), 1e200),
        (pb.NegativeBinomial(4, 1e-200), 2e200),
        (pb.NegativeBinomial(mean=1e200, shape=4), 5e199),
        (pb.DiscreteUniform(0, 1e200), 1e200 / 12**0.5),
        (pb.BetaBinomial(1e200, 1, 1), 1e200 / 12**0.5),
        (pb.Beta(4, 1e200), 2e-200),
    ],
    ids=repr,
)
def test_a_family_has_a_standard_deviation_where_its_variance_is_out_of_range(d, std):
    assert d.std() == pytest.approx(std, rel=1e-12, abs=0)


@pytest.mark.parametrize(("n", "p", "mass"), [(3, 3e-5, 0.9), (1.5, 2e-5, 0.5), (40, 1e-4, 0.99)])
def test_the_shortest_interval_of_a_wide_count_has_the_best_whole_ends(n, p, mass):
    sums = np.append(0, stats.nbinom(n, p).pmf(np.arange(1_000_000)).cumsum())
    stops = sums.searchsorted(sums + mass)
    firsts = np.flatnonzero(stops < len(sums))
    lengths = stops[firsts] - firsts
    best = firsts[
        np.where(lengths == lengths.min(), sums[stops[firsts]] - sums[firsts], 0).argmax()
    ]
    assert pb.NegativeBinomial(n, p).hdi(mass) == (best, stops[best] - 1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pb.DiscreteUniform(2**60, 2**60 + 5),
        lambda: pb.PowerLaw(2, 2**60, 2**60 + 5),
        lambda: pb.Hypergeometric(2**60 + 5, 2**60, 3),
    ],
)
def test_whole_numbers_that_floats_cannot_tell_apart_are_refused(make):
    with pytest.raises(pb.PlainBayesError, match=r"2\^53"):
        make()
