import numpy as np
import pytest
from scipy.special import softmax

from plainbayes.numerics.emulator import Emulator, Posterior, box_around, has_mass_outside
from plainbayes.numerics.modes import LaplaceFit

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def variance_component(groups, spread):
    """The log likelihood of a spread, for group means whose own noise has a variance of 1."""
    return lambda s: -groups * (np.log1p(s**2) + (1 + spread**2) / (1 + s**2)) / 2


def around_mode(log_likelihood, dims, lower=0.0):
    ends = np.full(dims, lower), np.full(dims, np.inf)
    posterior = Posterior(log_likelihood, lambda x: -(x**2).sum(axis=0) / 18, *ends)
    prior = LaplaceFit(np.full(dims, 0.5), np.eye(dims))
    mode = posterior.mode(prior._replace(axes=prior.axes / 4))
    return posterior, mode, box_around(posterior, mode), prior


@pytest.mark.parametrize(("groups", "spread"), [(4, 0), (8, 0.5), (50, 0.3), (5000, 2)])
def test_the_emulated_posterior_is_within_its_stated_error(groups, spread):
    first, second = variance_component(groups, spread), variance_component(12, 1)
    posterior, mode, box, prior = around_mode(lambda x: first(x[0]) + second(np.hypot(*x) / 2), 2)
    emulator = Emulator(posterior, mode, box, 1e-3, 200)
    assert emulator.error < 0.02
    assert not has_mass_outside(posterior, mode, box, prior)
    grid = np.reshape(np.meshgrid(*[np.arange(0.01, 16, 0.02)] * 2), (2, -1))
    right, found = (
        softmax(each.log_likelihood(grid) + posterior.log_prior(grid))
        for each in (posterior, emulator)
    )
    sd = np.sqrt(grid**2 @ right - (grid @ right) ** 2)
    assert np.all(np.abs(grid @ (found - right)) < emulator.error * sd)


def test_the_mirror_image_of_a_mode_is_noticed():
    log_likelihood = variance_component(200, 2)
    assert has_mass_outside(*around_mode(lambda x: log_likelihood(x[0]), 1, lower=-5.0))


def test_a_tail_that_is_too_long_has_no_box():
    flat = Posterior(lambda x: -np.log1p(x[0] ** 2), lambda x: 0 * x[0], *np.c_[[-np.inf, np.inf]])
    assert box_around(flat, flat.mode(LaplaceFit(np.zeros(1), np.eye(1)))) is None
