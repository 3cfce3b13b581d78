"""Values and weights that a table could pair up or look up wrongly."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import plainbayes as pb


def test_a_number_among_labels_can_equal_a_count():
    assert pb.Pmf([1, "a"]).prob_eq(pb.Bernoulli(0.5)) == approx(0.25)


def test_a_series_of_likelihoods_goes_by_its_index():
    counts = pd.Series([3, 3, 3, 2, 2, 1]).value_counts()
    assert pb.Pmf([1, 2, 3]).update(counts).probs == approx([1 / 6, 2 / 6, 3 / 6])
    assert pb.Pmf(["a", "b"], pd.Series({"b": 3, "a": 1}))["b"] == 0.75
    with pytest.raises(pb.PlainBayesError, match="no entry for 'a'"):
        pb.Pmf(["a", "b"]).update(pd.Series({"b": 0.3, "A": 0.2}))


@pytest.mark.parametrize(
    "pair_up",
    [
        pb.Beta,
        pb.Pmf,
        lambda a, b: pb.Kde(a, weights=b),
        lambda a, b: pb.Normal(a) - pb.Normal(b),
        lambda a, b: pb.Normal(a).cdf(b),
        lambda a, b: pb.Beta(a, 1).prob_gt(pb.Beta(b, 1)),
        lambda a, b: pb.Mixture(pb.Normal(a), b),
        lambda a, b: pb.Multinomial(3, a / 3).pmf(b),
    ],
)
def test_series_in_different_orders_are_refused(pair_up):
    series = pd.Series({"a": 1, "b": 2})
    pair_up(series, series)
    with pytest.raises(pb.PlainBayesError, match="different orders"):
        pair_up(series, series[::-1])


def test_a_bayes_table_pairs_likelihoods_with_hypotheses_as_typed():
    assert pb.bayes_table([3, 1], [0.9, 0.1]).posterior[3] == approx(0.9)


def test_a_single_precision_value_is_found_in_its_own_table():
    values = np.float32([0.2, 0.7])
    assert pb.Pmf(values).cdf(values).tolist() == [0.5, 1]


def test_a_grid_as_fine_as_rounding_does_not_collapse():
    assert len(pb.Pmf(1.7e9 + np.arange(1000) * 1e-6)) == 1000


def test_a_set_cannot_be_given_weights():
    with pytest.raises(pb.PlainBayesError, match="no order"):
        pb.Pmf({"a", "b"}, [1, 2])
