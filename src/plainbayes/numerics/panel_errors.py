"""What the nodes of panels say about their integrals, and which panels need more work.

The caller silences NumPy's warnings.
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

# A tail is followed for this many e-folds of the scale before its power law is trusted.
_LONG_WAY = 60.0
_HIGHEST_REST = 300.0


class Aims(NamedTuple):
    """The options of `integrate`."""

    tol: float
    max_panels: int
    searches: int
    noise: float
    depth: float | None


class Samples(NamedTuple):
    """The nodes, log f, the log of f · dx, and f · dx scaled by each panel's greatest."""

    x: Array
    logs: Array
    heights: Array
    values: Array


class Verdict(NamedTuple):
    """What the nodes say about each panel. Masses and errors are in units of exp(top)."""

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


def examine(
    log_f: Callable, mesh: Mesh, owner: Array, scale: Array, aims: Aims
) -> tuple[Samples, Verdict]:
    """Evaluate the function on the panels, and assess each one."""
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
    if aims.depth is not None:
        log_error = np.fmin(resolution(lowered)[0], 1) * mass
        error = np.maximum(error, np.minimum(last, log_error) / 10)
        if aims.depth < 1:
            # Values far below a panel's top are lost in rounding, unless their logs are resolved.
            is_deep = lowered[:, 1:-1].min(axis=1) < -20
            # A density that fades towards an end is followed there only at 0, where floats allow.
            is_at_zero = abs(x[:, [0, -1]]) < 1e-8 * abs(mesh.far - mesh.near)[:, None]
            is_deep |= (is_at_zero & (lowered[:, [0, -1]] < -20)).any(axis=1)
            error = np.maximum(error, is_deep * log_error / 1000)
    noise = EPS * abs(top) + 8 * mesh.graininess() + aims.noise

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
        diverges[rows] |= beyond[3]
    verdict = Verdict(
        *(top, mass, mesh.near + shift, variance, error, noise),
        *(peak_height, peak_node, rest, rest_error, can_grow > 0, diverges, mesh.opening < 0),
    )
    return Samples(x, logs, heights, values), verdict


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


def judge(v: Verdict, owner: Array, count: int, aims: Aims) -> tuple[Array, ...]:
    """Each integral's log total, error and divergence, and the panels to split and to extend."""
    top = np.full(count, -HUGE)
    np.maximum.at(top, owner, v.top)
    unit = np.exp(v.top - top[owner]) * (v.top > -HUGE)
    total = np.bincount(owner, unit * (v.mass + v.rest), count)
    log_total = top + np.log(total)
    unit /= total[owner] + TINY
    share = unit * v.mass

    # An error counts for more where it moves the variance.
    mean = np.bincount(owner, share * v.mean, count) / np.bincount(owner, share, count)
    square = v.variance + (v.mean - mean[owner]) ** 2
    leverage = np.fmax(square / np.bincount(owner, share * square, count)[owner], 1)
    unit *= np.minimum(leverage, HUGE)

    hidden = np.exp(np.minimum(v.peak_height - log_total[owner], 0))
    inner, outer = np.fmax(unit * v.error, hidden), unit * v.rest_error
    outer[v.rest_error == np.inf] = 1
    error = np.bincount(owner, inner + outer, count)
    # A pole with next to no mass beside it is only noise.
    diverges = np.bincount(owner, v.diverges & ~(v.is_pole & (share < 1e-7)), count) > 0
    log_total[diverges] = np.inf
    unsettled = error > aims.tol
    if aims.depth is not None and aims.depth < 1:
        # An endless tail is followed until what is left of it is that small, too.
        shares = np.array([share, np.where(v.is_pole, share, unit * v.rest / leverage)])
        boost, rest_boost = np.maximum(1e-3 / np.maximum(shares, aims.depth) / leverage, 1)
        inner, outer = np.fmax(boost * unit * v.error, hidden), rest_boost * outer
        unsettled = np.bincount(owner, inner + outer, count) > aims.tol
    if not unsettled.any():
        return log_total, error, diverges, unsettled[owner], unsettled[owner]
    allowed = np.where(unsettled, aims.tol / 2 / np.bincount(owner, minlength=count), np.inf)[owner]
    improvable = (v.error > v.noise * v.mass) | ((hidden > allowed) & (v.noise < 0.01))
    # Where logs are so low that rounding swamps their differences, there is still a peak to climb.
    improvable |= (v.noise > 0.01) & (EPS * abs(v.top) > v.noise / 2)
    split, extend = (inner > allowed) & improvable, (outer > allowed) & v.rest_can_grow
    return log_total, error, diverges, split, extend
