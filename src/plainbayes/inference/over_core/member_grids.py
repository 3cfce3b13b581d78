"""The densities of a plate's members: each one's given the core, on a grid, averaged over that.

Where their spread may be near 0, they have a cusp that no Fourier series follows. The grid is
finest at the narrowest conditional, and widens in proportion to the distance from it.
"""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from plainbayes.distributions import Distribution
from plainbayes.distributions.numerical.gridded import Gridded, Scale
from plainbayes.expressions.operations import EVERYWHERE
from plainbayes.expressions.workload import blocks, work_of
from plainbayes.inference.conditionals.plate_expressions import MemberMoments
from plainbayes.inference.cores.core import Core
from plainbayes.inference.over_core.mixtures import CDF_PER_SD
from plainbayes.inference.routes import Approximation
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.cubature_kinds import QuadratureRule
from plainbayes.numerics.tolerances import FAIR_ERROR, TINY
from plainbayes.numerics.transforms import unstretch
from plainbayes.numerics.weighted_points import systematic_picks

_PILOT, _STEP, _SPLIT, _MOST_NODES = 32, 0.4, 4, 500
# The grid reaches this many sds past every conditional of the pilot.
_REACH = 12
# There is a cusp if the narrowest conditional has under this share of the usual width.
_NARROW = 0.3


def member_grids(core: Core, source: MemberMoments) -> Approximation[Distribution] | None:
    """For rows that are each linear in a member of their own, if some of them have a cusp."""
    if not (core.dims and source.has_densities):
        return None
    nodes = core.nodes(core.rule, source.variables)
    picks = systematic_picks(np.exp(nodes.log_shares), _PILOT)
    means, variances = nodes.points(picks)[source].reshape(2, -1, _PILOT)
    sds, narrowest = np.sqrt(variances), variances.argmin(axis=1, keepdims=True)
    scale = Scale(*EVERYWHERE, *(np.take_along_axis(x, narrowest, 1) for x in (means, sds)))
    if not np.any(scale.width[:, 0] < _NARROW * np.median(sds, axis=1)):
        return None
    farthest = unstretch((np.abs(means - scale.centre) + _REACH * sds) / scale.width).max()
    half = 2 * int(farthest / _STEP / 2 + 1)
    x = scale.to_x(_STEP * np.arange(-half, half + 1))
    log_cells, masses = scale.to_t(x)[1][..., None], {}

    def measure(rule: QuadratureRule) -> tuple[Array, Numbers]:
        nodes, masses[rule] = core.nodes(rule, source.variables), np.zeros((2, *x.shape))
        for block in blocks(len(nodes.log_shares), work_of([source])):
            logs = source.log_densities(nodes.points(block), x) + log_cells
            shares = np.exp(nodes.log_shares[block])
            # Each conditional keeps its share, even one that is narrower than a cell.
            masses[rule][0] += softmax(logs, axis=1) @ shares
            masses[rule][1, :, ::2] += softmax(logs[:, ::2], axis=1) @ shares
        return masses[rule][0].cumsum(axis=1), CDF_PER_SD

    _, error, rule = core.refine(measure, [source], _MOST_NODES, enough=FAIR_ERROR / 3)
    fine, coarse = masses[rule]
    shape = source.expression.shape
    flat = scale._replace(centre=scale.centre.reshape(shape), width=scale.width.reshape(shape))
    found = _gridded(flat, _STEP, fine.reshape(*shape, -1))
    rival = _gridded(flat, 2 * _STEP, coarse[:, ::2].reshape(*shape, -1))
    places = x.T.reshape(-1, *shape)
    # Halving the step gains a factor of 16 in a cubic, but only one of 2 at a cusp.
    misfit = np.abs(found.raw_cdf(places) - rival.raw_cdf(places)).max() / 2
    misfit += fine[:, [0, 1, -2, -1]].sum(axis=1).max()
    return Approximation(found, max(error + misfit / CDF_PER_SD, core.error))


def _gridded(scale: Scale, step: float, masses: Array) -> Distribution:
    """A tail falls many times over in one wide cell, so cells are split on the log scale."""
    from scipy.interpolate import PchipInterpolator  # slow to import

    count = masses.shape[-1]
    logs = PchipInterpolator(np.arange(count), np.log(np.fmax(masses, TINY)), axis=-1)
    return Gridded(scale, step / _SPLIT, np.exp(logs(np.arange(_SPLIT * (count - 1) + 1) / _SPLIT)))
