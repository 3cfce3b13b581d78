import numpy as np
import pytest
from scipy import special, stats

from plainbayes.numerics.polynomial_chaos import draw_from, fitted_series, hermite_series

NODES = np.linspace(-9, 6, 121)[None, :, None]


def series_of_log_gamma(shapes):
    shares = special.softmax(shapes * NODES - np.exp(NODES), axis=1)
    return hermite_series(np.broadcast_to(NODES, shares.shape), shares)


def test_draws_at_many_points_have_the_distribution_of_each():
    rng, asked = np.random.default_rng(0), []
    inputs = rng.normal(size=(2, 100_000))
    shapes = 3 * np.exp(0.1 * inputs[0] - 0.05 * inputs[0] * inputs[1].clip(-0.1, 0.1) ** 2)

    def series_at(columns):
        asked.extend(columns)
        return series_of_log_gamma(shapes[columns])

    (draws,) = draw_from(fitted_series(series_at, inputs)(slice(None)), rng)
    assert len(asked) < 50
    assert stats.kstest(stats.loggamma.cdf(draws, shapes), "uniform").pvalue > 0.01


def test_a_series_has_the_mean_and_variance_of_its_rule():
    mean, *rest, misfit = series_of_log_gamma(np.array([4.0]))[:, 0, 0]
    assert [mean, np.sum(np.square(rest))] == pytest.approx(stats.loggamma.stats(4), rel=1e-9)
    assert misfit < 1e-3


def test_a_jump_in_the_inputs_is_not_fitted():
    inputs = np.random.default_rng(0).normal(size=(1, 1000))
    shapes = np.where(inputs[0] > 0, 3, 3.3)
    assert fitted_series(lambda columns: series_of_log_gamma(shapes[columns]), inputs) is None


def test_two_peaks_are_not_fitted():
    inputs = np.random.default_rng(0).normal(size=(1, 1000))

    def series_at(columns):
        shares = special.softmax(-((abs(NODES) - 3) ** 2) + 0 * columns, axis=1)
        return hermite_series(np.broadcast_to(NODES, shares.shape), shares)

    assert fitted_series(series_at, inputs) is None
