"""`pool` of estimates, against a sum over a grid of the spread."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import plainbayes as pb
from plainbayes.analyses import pool

Y, SE = np.array([0.9, 0.1, -0.4, 0.35, 1.6, 0.2]), np.array([0.5, 0.1, 0.3, 0.15, 0.8, 0.2])


def pooled(y=Y, se=SE, names=None, **options):
    table = pd.DataFrame({"study": names or range(len(y)), "y": y, "se": se})
    return pool(table, group="study", estimate="y", error="se", **options)


@pytest.mark.parametrize("count", [2, 6])
def test_the_mean_the_spread_each_effect_and_a_new_one_match_a_grid(count):
    y, se = Y[:count], SE[:count]
    scale = 2 * np.hypot(y.std(ddof=1), np.median(se))
    tau = (np.arange(20_000) + 0.5) / 20_000 * 8 * scale
    w = 1 / (se**2 + tau[:, None] ** 2)
    mean, variance = w @ y / w.sum(1), 1 / w.sum(1)
    logs = (np.log(w) - w * (y - mean[:, None]) ** 2).sum(1) + np.log(variance) - (tau / scale) ** 2
    weights, pull = special.softmax(logs / 2), w[:, 0] * se[0] ** 2
    result = pooled(y, se)
    given_tau = [
        (result.population["mean"], mean, variance),
        (result.population["new study"], mean, variance + tau**2),
        (result.summary()["0"], y[0] + pull * (mean - y[0]), pull * tau**2 + pull**2 * variance),
    ]
    for row, centres, variances in given_tau:
        assert row["mean"] == pytest.approx(weights @ centres, abs=1e-3 * row["sd"])
        below = stats.norm.cdf(row["upper"], centres, np.sqrt(variances))
        assert weights @ below == pytest.approx(0.95, abs=2e-4)
    assert result.population["spread"]["mean"] == pytest.approx(weights @ tau, rel=1e-3)
    assert ("too few" in " ".join(result.notes)) == (count == 2)


def test_units_and_origin_do_not_matter():
    usual, moved = pooled().prediction, pooled(1e-6 * (Y + 1000), 1e-6 * SE).prediction
    ends = 1e6 * np.array(moved.interval(0.9)) - 1000
    assert ends == pytest.approx(usual.interval(0.9), abs=1e-3)


def test_the_forest_plot_names_each_study_the_mean_and_a_new_study():
    figure = pooled(names=list("abcdef")).plot()
    names = [tick.get_text() for tick in figure.axes[0].get_yticklabels()]
    assert names == [*"abcdef", "mean effect", "a new study"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": list("abcdea")}, "2 rows are called 'a'"),
        ({"names": [*"abcde", "Overall (random)"]}, "looks like a summary"),
        ({"se": SE * [1, 1, 0, 1, 1, 1]}, "se must be a finite number above 0"),
        ({"successes": "y"}, "or else with both --estimate and --error"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(pb.PlainBayesError, match=message):
        pooled(**options)
