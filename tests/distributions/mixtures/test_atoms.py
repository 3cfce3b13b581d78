"""Distributions that are partly piled on single values."""

import numpy as np
import pytest
from scipy import integrate, stats

import plainbayes as pb

SPEND = pb.Bernoulli(0.3) * pb.Exponential(rate=1)
EXCESS = pb.Normal().map(lambda x: np.maximum(x, 0))


@pytest.mark.parametrize(
    ("make", "place", "mass"),
    [
        (lambda: EXCESS.map(np.negative), 0, 0.5),
        (lambda: EXCESS.max_of(2), 0, 0.25),
        (lambda: EXCESS + SPEND, 0, 0.35),
        (lambda: SPEND * 0.1 + 0.3, 0.3, 0.7),
        (lambda: SPEND * SPEND, 0, 0.91),
        (lambda: SPEND.map(np.floor), 0, 1 - 0.3 / np.e),
        (lambda: SPEND.truncate(0, 1), 0, 0.7 / (1 - 0.3 / np.e)),
        (lambda: SPEND.truncate(0.1), 0, 0),
        (lambda: SPEND.reweight(lambda x: 1 + x), 0, 0.7 / 1.3),
        (lambda: pb.Mixture([SPEND, pb.Normal()]), 0, 0.35),
        (lambda: pb.Normal().map(lambda x: x - np.clip(x, -1, 1)), 0, 0.6826894921370859),
    ],
)
def test_an_atom_is_carried_through(make, place, mass):
    assert make().prob_eq(place) == pytest.approx(mass, rel=1e-8)


def test_a_sum_of_many_is_a_binomial_mixture_of_gammas():
    buyers = np.arange(1, 7)
    truth = 0.7**6 + stats.binom(6, 0.3).pmf(buyers) @ stats.gamma(buyers).cdf(2.5)
    total = SPEND.sum_of(6)
    assert total.cdf(2.5) == pytest.approx(truth, rel=1e-8)
    assert total.quantile([0.1, truth]) == pytest.approx([0, 2.5], rel=1e-7, abs=0)


def test_noise_smooths_an_atom_away():
    truth = 0.7 * stats.norm.pdf(0.5) + 0.3 * stats.exponnorm(1).pdf(0.5)
    assert (SPEND + pb.Normal()).pdf(0.5) == pytest.approx(truth, rel=1e-8)


def test_comparisons_count_the_ties():
    tail = integrate.quad(lambda x: np.exp(-x) * stats.norm.cdf(x), 0, np.inf)[0]
    assert SPEND.prob_gt(EXCESS) == pytest.approx(0.3 * tail, rel=1e-8)
    assert SPEND.prob_eq(EXCESS) == pytest.approx(0.35)
    assert SPEND.prob_lt(EXCESS) == pytest.approx(0.65 - 0.3 * tail, rel=1e-8)


def test_a_model_refuses_to_treat_it_as_a_density():
    m = pb.Model()
    m.x = SPEND.truncate(0, 5)
    m.y = pb.Normal(m.x, 1)
    with pytest.raises(pb.PlainBayesError, match="no density"):
        m.given(y=0)["x"].mean()
