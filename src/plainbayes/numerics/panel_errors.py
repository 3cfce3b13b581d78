"""Local error estimates for the panels of an adaptive quadrature, and which ones to refine.

A panel's error is read from the decay of its Legendre coefficients. The caller silences NumPy's
warnings.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.panels import (
    WEIGHTS,
    Mesh,
    hidden_peaks,
    power_law,
    resolution,
    undo_rounding,
)
from plainbayes.numerics.tolerances import EPS, HUGE, LEAST_DECAY, TINY

# The logs of an integrand, with its signs if it may be negative.
Logs = Array | tuple[Array, Array]
# It gets nodes of shape (panels, k), and the index of the integral that owns each panel.
PanelFunction = Callable[[Array, Array], Logs]

# A tail is followed for this many e-folds of the scale before its power law is trusted.
_LONG_WAY = 60.0
_HIGHEST_REST = 300.0


class Options(NamedTuple):
    """The options of `integrate`."""

    tol: float
    max_panels: int
    searches: int
    noise: float
    depth: float | None
    is_patient: bool


class Samples(NamedTuple):
    """The nodes, log f, the log of f · dx, and f · dx scaled by each panel's greatest."""

    x: Array
    logs: Array
    heights: Array
    values: Array


class LocalEstimates(NamedTuple):
    """Each panel's mass and error, and the `rest` beyond an open end.

    Masses and errors are in units of exp(top).
    """

    top: Array
    mass: Array
    mean: Array
    variance: Array
    error: Array
    noise: Array
    peak_height: Array
    peak_node: Array
    rest: Array
    rest_error: Array
    rest_can_grow: Array
    diverges: Array
    is_pole: Array


def estimate_locally(
    log_f: PanelFunction, mesh: Mesh, owner: Array, scale: Array, options: Options
) -> tuple[Samples, LocalEstimates]:
    """Evaluate the function on the panels, and estimate the mass and error of each."""
    x, heights, moved = mesh.nodes()
    logs = log_f(x, owner) if len(x) else x
    logs, signs = logs if isinstance(logs, tuple) else (logs, None)
    if np.shape(logs) != x.shape:
        logs = np.broadcast_to(logs, x.shape)
    diverges = np.zeros(len(x), dtype=bool)
    if not logs.max(initial=0) < np.inf:
        # A lone infinite value is a pole that a node happened to hit.
        diverges = (logs == np.inf).sum(axis=1) > 3
        logs = np.where(logs < np.inf, logs, -np.inf)
    heights += logs if moved is None else undo_rounding(logs, moved)
    top = heights.max(axis=1, initial=-HUGE)
    lowered = heights - top[:, None]
    # The floor keeps clear of subnormal numbers, which are slow.
    values = np.exp(np.maximum(lowered, -230.0))
    mass = values @ WEIGHTS

    offsets = x - mesh.near[:, None]
    moment = values * offsets
    shift = (moment @ WEIGHTS) / mass
    moment *= offsets
    variance = abs((moment @ WEIGHTS) / mass - shift * shift)

    if signs is not None:
        values = np.copysign(values, signs)
    last, ratio = resolution(values)
    # Where the coefficients fall fast, the rule gains from being exact to twice their degree.
    error = last * np.minimum(np.maximum(10 * ratio * ratio, 0.002), 1)
    if options.depth is not None:
        log_error = np.fmin(resolution(lowered)[0], 1) * mass
        error = np.maximum(error, np.minimum(last, log_error) / 10)
        if options.depth < 1:
            # Values far below a panel's top are lost in rounding, unless their logs are resolved.
            is_deep = lowered[:, 1:-1].min(axis=1) < -20
            # A density that fades towards an end is followed there only at 0, where floats allow.
            is_at_zero = abs(x[:, [0, -1]]) < 1e-8 * abs(mesh.far - mesh.near)[:, None]
            is_deep |= (is_at_zero & (lowered[:, [0, -1]] < -20)).any(axis=1)
            error = np.maximum(error, is_deep * log_error / 1000)
    noise = EPS * abs(top) + 8 * mesh.graininess() + options.noise

    peak_height, peak_node = np.full(len(x), -np.inf), np.full(len(x), -1)
    rows, nodes, tops = hidden_peaks(lowered)
    if rows.size:
        order = np.argsort(tops)
        rows, nodes = rows[order], nodes[order]
        peak_height[rows], peak_node[rows] = tops[order] + top[rows], nodes

    rest, rest_error, can_grow = np.zeros((3, len(x)))
    fading = lowered[:, -1] <= np.minimum(lowered[:, -2], -200)
    rows = np.flatnonzero((mesh.opening < 0) | ((mesh.opening > 0) & ~fading))
    if rows.size:
        beyond = _beyond(mesh.take(rows), x[rows], logs[rows], top[rows], scale[owner[rows]])
        rest[rows], rest_error[rows], can_grow[rows] = beyond[:3]
        diverges[rows] |= beyond[3] & ~(options.is_patient & (can_grow[rows] > 0))
    local = LocalEstimates(
        *(top, mass, mesh.near + shift, variance, error, noise),
        *(peak_height, peak_node, rest, rest_error, can_grow > 0, diverges, mesh.opening < 0),
    )
    return Samples(x, logs, heights, values), local


def _beyond(mesh: Mesh, x: Array, logs: Array, top: Array, scale: Array) -> tuple[Array, ...]:
    """The mass past each open end, its error, whether the end can move, and whether it diverges."""
    height, tail = power_law(mesh, x, logs)
    decay, drift = tail
    distance, limit = mesh.reach()
    can_grow = mesh.opening * np.log(limit / distance) > 1
    is_far = mesh.opening * np.log(distance / scale) > _LONG_WAY
    decays, is_zero = decay > LEAST_DECAY, height == -np.inf
    # Among logs that are mostly rounding, the height can seem far above the panel's top.
    rest = np.exp(np.minimum(height - top, _HIGHEST_REST)) / np.where(decays, decay, 1.0)
    doubt = np.where(is_far | (mesh.opening < 0), np.fmin(10 * abs(drift) / decay, 1), 1.0)
    error = np.where(decays | is_zero, rest * doubt, np.where(can_grow, np.inf, rest))
    settled = ~can_grow | (is_far & (drift < LEAST_DECAY))
    diverges = settled & ~is_zero & tail.is_level()
    return rest, error, can_grow, diverges


def plan_refinement(
    local: LocalEstimates, owner: Array, count: int, options: Options
) -> tuple[Array, ...]:
    """Each integral's log total, error and divergence, and the panels to split and to extend."""
    top = np.full(count, -HUGE)
    np.maximum.at(top, owner, local.top)
    unit = np.exp(local.top - top[owner]) * (local.top > -HUGE)
    total = np.bincount(owner, unit * (local.mass + local.rest), count)
    log_total = top + np.log(total)
    unit /= total[owner] + TINY
    share = unit * local.mass

    # An error counts for more where it moves the variance.
    mean = np.bincount(owner, share * local.mean, count) / np.bincount(owner, share, count)
    square = local.variance + (local.mean - mean[owner]) ** 2
    leverage = np.fmax(square / np.bincount(owner, share * square, count)[owner], 1)
    unit *= np.minimum(leverage, HUGE)

    hidden = np.exp(np.minimum(local.peak_height - log_total[owner], 0))
    inner, outer = np.fmax(unit * local.error, hidden), unit * local.rest_error
    outer[local.rest_error == np.inf] = 1
    error = np.bincount(owner, inner + outer, count)
    # A pole with next to no mass beside it is only noise.
    diverges = np.bincount(owner, local.diverges & ~(local.is_pole & (share < 1e-7)), count) > 0
    log_total[diverges] = np.inf
    unsettled = error > options.tol
    if options.depth is not None and options.depth < 1:
        # An endless tail is followed until what is left of it is that small, too.
        shares = np.array([share, np.where(local.is_pole, share, unit * local.rest / leverage)])
        boost, rest_boost = np.maximum(1e-3 / np.maximum(shares, options.depth) / leverage, 1)
        inner, outer = np.fmax(boost * unit * local.error, hidden), rest_boost * outer
        unsettled = np.bincount(owner, inner + outer, count) > options.tol
    if not unsettled.any():
        return log_total, error, diverges, unsettled[owner], unsettled[owner]
    allowed = np.where(unsettled, options.tol / 2 / np.bincount(owner, minlength=count), np.inf)[
        owner
    ]
    improvable = (local.error > local.noise * local.mass) | (
        (hidden > allowed) & (local.noise < 0.01)
    )
    # Where logs are so low that rounding swamps their differences, there is still a peak to climb.
    improvable |= (local.noise > 0.01) & (EPS * abs(local.top) > local.noise / 2)
    split, extend = (inner > allowed) & improvable, (outer > allowed) & local.rest_can_grow
    return log_total, error, diverges, split, extend
