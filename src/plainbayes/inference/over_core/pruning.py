"""A long batch of mixtures with most of its components taken out, and the same probabilities."""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import Mixture
from plainbayes.inference.over_core.mixtures import CDF_PER_SD
from plainbayes.inference.routes import Approximation
from plainbayes.numerics import Array

_RANK_CUTOFF = 1e-8
_MEMBERS_FITTED = 16
_SPREADS_FITTED = np.array([-5, -3, -2, -1.3, -0.6, 0, 0.6, 1.3, 2, 3, 4.5, 8])
_SPREADS_CHECKED = np.array([-1.65, -0.3, 0.9, 1.65, 2.6])


def pruned(mixture: Mixture) -> Approximation[Mixture]:
    """New weights, most of them 0, that keep the cdfs of some members; and the error in others.

    Components that are wide beside the gaps between them are nearly linear combinations of a few,
    and least squares with no negative weight finds those few.
    """
    from scipy.optimize import nnls

    centres, widths = (np.broadcast_to(each, mixture.shape) for each in mixture.bulk())

    def cdfs(members: Array, spreads: Array) -> Array:
        # Members may be alike, so each is asked at places of its own.
        shifts = np.linspace(-0.35, 0.35, len(members))
        x = centres[members] + (spreads[:, None] + shifts) * widths[members]
        return mixture.components[members].raw_cdf(x[..., None]).reshape(x.size, -1)

    # Evenly through the range of the centres, and of the widths, so the extremes are included.
    # Members may differ in neither, so some are also taken by their place in the batch.
    picks = np.column_stack([*map(_across, (centres, np.log(widths), np.arange(len(widths))))])
    fitted = cdfs(np.unique(picks[::2]), _SPREADS_FITTED)
    fitted = np.vstack([fitted, np.ones(fitted.shape[1])])
    # Scaled by the old weights, the fit prefers heavy components and ignores the negligible.
    root = np.sqrt(mixture.weights)
    _, sizes, directions = np.linalg.svd(fitted * root, full_matrices=False)
    directions = directions[sizes > _RANK_CUTOFF * sizes[0]]
    try:
        weights = root * nnls(directions, directions @ root, maxiter=50 * len(root))[0]
    except RuntimeError:  # The fit did not settle.
        return Approximation(mixture, np.inf)
    checked = cdfs(np.unique([*picks[1::2], picks[0], picks[-1]]), _SPREADS_CHECKED)
    error = np.abs(checked @ (weights - mixture.weights)).max()
    kept = np.flatnonzero(weights)
    few = Mixture(mixture.components[:, kept], weights[kept])
    return Approximation(few, float(error) / CDF_PER_SD)


def _across(values: Array) -> Array:
    goals = np.linspace(values.min(), values.max(), _MEMBERS_FITTED + 1)
    return np.abs(values - goals[:, None]).argmin(axis=1)
