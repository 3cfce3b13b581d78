import numpy as np
import pytest
from scipy.special import softmax

from plainbayes.numerics.emulator import Goal, Posterior, box_around, emulate
from plainbayes.numerics.modes import LaplaceFit

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def variance_component(groups, spread):
    """The log likelihood of a spread, for group means whose own noise has a variance of 1."""
    return lambda s: -groups * (np.log1p(s**2) + (1 + spread**2) / (1 + s**2)) / 2


def emulated(log_likelihood, log_prior, lower, upper):
    posterior = Posterior(log_likelihood, log_prior, np.array(lower), np.array(upper))
    prior = LaplaceFit(np.full(len(lower), 0.5), np.eye(len(lower)))
    mode = posterior.mode(prior._replace(axes=prior.axes / 4))
    return posterior, emulate(posterior, mode, prior, Goal(1e-3, 0.05, 200))


def half_normal(x):
    return -(x**2).sum(axis=0) / 18


def assert_within_error(posterior, emulator, axes, most=0.02):
    assert emulator.error < most
    grid = np.reshape(np.meshgrid(*axes), (len(axes), -1))
    log_widths = sum(np.log(x).ravel() for x in np.meshgrid(*map(np.gradient, axes)))
    right, found = (
        softmax(each.log_likelihood(grid) + posterior.log_prior(grid) + log_widths)
        for each in (posterior, emulator)
    )
    sd = np.sqrt(grid**2 @ right - (grid @ right) ** 2)
    assert np.all(np.abs(grid @ (found - right)) < emulator.error * sd)


@pytest.mark.parametrize(("groups", "spread"), [(4, 0), (8, 0.5), (50, 0.3), (5000, 2)])
def test_the_emulated_posterior_is_within_its_stated_error(groups, spread):
    first, second = variance_component(groups, spread), variance_component(12, 1)
    both = emulated(
        lambda x: first(x[0]) + second(np.hypot(*x) / 2), half_normal, [0, 0], [np.inf] * 2
    )
    assert_within_error(*both, [np.arange(0.01, 16, 0.02)] * 2)


def test_a_ridge_that_bends_where_a_spread_is_0_is_followed():
    """With no spread, an AR(1) series says nothing of its correlation."""
    rng, lags = np.random.default_rng(0), np.abs(np.subtract.outer(*[np.arange(60)] * 2))
    y = rng.multivariate_normal(np.zeros(60), 0.4 * 0.9**lags + np.eye(60))
    power, waves = abs(np.fft.rfft(y)[1:, None]) ** 2 / 60, np.cos(np.arange(1, 31) * np.pi / 30)

    def whittle(x):
        spectrum = 1 + x[1] ** 2 / (1 - 2 * x[0] * waves[:, None] + x[0] ** 2)
        return -(np.log(spectrum) + power / spectrum).sum(axis=0)

    both = emulated(whittle, lambda x: half_normal(x[1:]), [-1, 0], [1, np.inf])
    assert_within_error(*both, [np.arange(-0.995, 1, 0.01), np.arange(0.005, 3, 0.01)], 0.05)


def test_a_likelihood_that_levels_off_toward_infinity_is_followed_there():
    both = emulated(
        lambda x: -300 * (1 / x[0] - 0.02) ** 2,
        lambda x: -np.log(x[0]) - (np.log(x[0]) - 1) ** 2 / 8,
        [0],
        [np.inf],
    )
    assert_within_error(*both, [np.exp(np.arange(-2, 25, 0.01))])


def test_the_mirror_image_of_a_mode_is_not_left_out():
    log_likelihood = variance_component(200, 2)
    _, emulator = emulated(lambda x: log_likelihood(x[0]), half_normal, [-5], [np.inf])
    peaks = np.array([[-2.0, 2.0]])
    assert emulator is None or np.ptp(emulator.log_likelihood(peaks)) < 3 * emulator.error


def test_a_tail_that_is_too_long_has_no_box():
    flat = Posterior(lambda x: -np.log1p(x[0] ** 2), lambda x: 0 * x[0], *np.c_[[-np.inf, np.inf]])
    assert box_around(flat, flat.mode(LaplaceFit(np.zeros(1), np.eye(1)))) is None
