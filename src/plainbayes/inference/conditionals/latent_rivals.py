"""Whether a latent Gaussian model with rows that are not log-concave has a second mode."""

from __future__ import annotations

import numpy as np

from plainbayes.inference.conditionals.latent_model import AtParameters, LatentModel
from plainbayes.numerics import Array
from plainbayes.numerics.emulator import Posterior
from plainbayes.numerics.expectation_propagation import Sites
from plainbayes.numerics.modes import LaplaceFit, find_modes, past_a_valley
from plainbayes.numerics.rival_modes import Modes, Rivals

# The log of the share of the mass that a second mode may have.
_LOG_SLIGHT = -14.0
# The starts of the trimmed fit, and about how many numbers they may take together.
_MOST_STARTS, _WORK = 96, 1e6
# The search for its hyperparameters: how many points, and their unit and reach in e-folds.
_EFFORT, _UNIT, _REACH = 48, 2.5, 5.0


def has_rival(model: LatentModel, posterior: Posterior, mode: LaplaceFit, sites: Sites) -> bool:
    """At the hyperparameters' `mode`, which has these `sites`; or at any that suit a trimmed fit.

    The second kind has a small scale and a long tail, where the first has one wide bell for all.
    """
    centre = mode.centre[:, None]
    values, log_prior = posterior.place(centre) if len(centre) else (centre, np.zeros(1))
    rivals = Rivals(AtParameters(model, values), sites)
    if rivals.log_share() > _LOG_SLIGHT:
        return True
    in_rows = frozenset().union(*[each.logs.variables for each in model.likelihoods])
    moves = _UNIT * np.eye(len(centre))[:, [each in in_rows for each in model.hyperparameters]]
    if not moves.size:
        return False
    starts = int(np.clip(_WORK / model.block.work, 1, _MOST_STARTS))
    trimmed, fitted = rivals.trimmed_fit(model.block.layout.dense, starts)

    def by_rows(z: Array) -> Array:
        values, log_priors = posterior.place(centre + moves @ z)
        rows = model.log_likelihood(values, fitted[..., None] + np.zeros(z.shape[1]))
        return np.fmax(rows.sum(axis=(0, 1)) + log_priors, -np.inf)

    def by_laplace(values: Array) -> Array:
        columns = np.arange(values.shape[1])
        return Modes.near(trimmed.at(0 * columns), AtParameters(model, values), columns).log_mass

    heights = posterior._replace(log_likelihood=by_laplace).heights
    for peak in find_modes(by_rows, np.full(moves.shape[1], _REACH), _EFFORT, climbs_all=False):
        other = mode._replace(centre=mode.centre + moves @ peak.centre)
        gain = heights(other.centre[:, None]) - rivals.mode.log_mass - log_prior
        if gain > -_LOG_SLIGHT or (gain > _LOG_SLIGHT and past_a_valley(heights, [other], mode)):
            return True
    return False
