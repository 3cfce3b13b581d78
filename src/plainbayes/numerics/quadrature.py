"""Adaptive quadrature of many one-dimensional integrals at once, in log space."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.panels import (
    EPS,
    LEAST_DECAY,
    WEIGHTS,
    Mesh,
    hidden_peaks,
    power_law,
    resolution,
    subdivide,
    trouble_spot,
    undo_rounding,
)

MAX_ROUNDS = 60
# Integrals are taken in blocks of about this many edges, whose arrays fit in the cache.
_BLOCK = 2000
# The first cuts, and how far the anchors are behind the centre, in units of the guessed scale.
_FIRST_CUTS = np.array([-15.0, -4.0, 0.0, 4.0, 15.0])
_SETBACK = 2.2
# A tail is followed for this many e-folds of the scale before its power law is trusted.
_LONG_WAY = 60.0
_LOG_WEIGHTS = np.log(WEIGHTS)
_LOWEST = -1e300


class Panels(NamedTuple):
    """Integrals and the rules that gave them. Rows of panels are sorted by `owner`.

    The mass beyond an open end of the mesh is part of the weight of the node at that end. For an
    integrand with signs, `log_total` is that of its absolute value; see `signed_total`.
    """

    log_total: Array
    error: Array
    diverges: Array
    owner: Array
    nodes: Array
    log_weights: Array
    log_values: Array
    signs: Array
    mesh: Mesh

    def shares(self) -> Array:
        """The weights, scaled to add up to 1 in each integral that is finite and not zero."""
        shift = np.where(np.isfinite(self.log_total), self.log_total, np.inf)
        return np.exp(self.log_weights - shift[self.owner, None])

    def average(self, values: Any) -> Array:
        """Each integral's weighted mean of `values`, which are given at the nodes."""
        return np.bincount(self.owner, (self.shares() * values).sum(axis=1), len(self.log_total))

    def signed_total(self) -> Array:
        """The integrals of an integrand with signs, where they do not diverge."""
        return self.average(self.signs) * np.exp(np.where(self.diverges, 0, self.log_total))


class _Aims(NamedTuple):
    tol: float
    max_panels: int
    searches: int
    noise: float
    depth: float | None


class _Samples(NamedTuple):
    """The nodes, log f, the log of f · dx, and f · dx scaled by each panel's greatest."""

    x: Array
    logs: Array
    heights: Array
    values: Array


class _Verdict(NamedTuple):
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


def integrate(
    log_f: Callable[[Array, Array], Any],
    edges: Any,
    *,
    centre: Any,
    scale: Any,
    tol: float = 1e-10,
    max_panels: int = 400,
    searches: int = 1,
    noise: float = 0.0,
    depth: float | None = None,
) -> Panels:
    """Integrate exp(log_f), refining each integral until its total, mean and variance settle.

    Parameters
    ----------
    log_f
        Gets x, of shape (panels, k), and the index of the integral that owns each row. It returns
        logs, where NaN counts as −inf, or for an integrand that may be negative (logs, signs).
    edges
        Shape (integrals, E), sorted: the limits, which may be infinite, and between them any known
        jumps, kinks or peaks.
    centre, scale
        A rough guess of where each integral's mass is.
    tol
        The relative error to aim for. Check `error`, since the work is bounded.
    max_panels
        An integral with this many panels, beyond those that its edges make, is refined no more.
    searches
        How many times to look more closely where nothing but zeros was found.
    noise
        How far the logs may be off. Wiggles of that size are not chased.
    depth
        If given, the panels are made fit for interpolation, and those that hold at least this
        share of the total get a small relative error of their own.
    """
    edges = np.array(edges, dtype=float, ndmin=2, copy=None)
    aims = _Aims(tol, max_panels + edges.shape[1], searches, noise, depth)
    size = _BLOCK // edges.shape[1] + 1
    with np.errstate(all="ignore"):
        if len(edges) <= size:
            return _refine(log_f, edges, centre, scale, aims)
        centre, scale = np.broadcast_to(centre, len(edges)), np.broadcast_to(scale, len(edges))

        def block(first: int) -> Panels:
            rows = slice(first, first + size)
            part = _refine(
                lambda x, owner: log_f(x, owner + first),
                *(edges[rows], centre[rows], scale[rows], aims),
            )
            return part._replace(owner=part.owner + first)

        blocks = [block(first) for first in range(0, len(edges), size)]
        mesh = Mesh(*_join(*(part.mesh for part in blocks)))
        return Panels._make([*_join(*(part[:-1] for part in blocks)), mesh])


def _refine(log_f: Callable, edges: Array, centre: Any, scale: Any, aims: _Aims) -> Panels:
    count = len(edges)
    mesh, owner, scale = _first_mesh(edges, centre, scale)
    samples, verdict = _examine(log_f, mesh, owner, scale, aims)
    for attempt in range(MAX_ROUNDS + 1):
        log_total, error, diverges, split, extend = _judge(verdict, owner, count, aims)
        if attempt < aims.searches and log_total.min(initial=0) == -np.inf:
            lost = (log_total == -np.inf)[owner]
            split, extend = split | lost, extend | (lost & (mesh.opening > 0))
        chosen = split | extend
        if chosen.any():
            chosen &= ((np.bincount(owner, minlength=count) < aims.max_panels) & ~diverges)[owner]
        if attempt == MAX_ROUNDS or not chosen.any():
            break
        logs, peak = samples.logs[chosen], verdict.peak_node[chosen]
        trouble = np.where(peak < 0, trouble_spot(logs, samples.values[chosen]), peak)
        children, parent = subdivide(mesh.take(chosen), logs, trouble, extend[chosen])
        owners = owner[chosen][parent]
        new_samples, new_verdict = _examine(log_f, children, owners, scale, aims)
        kept = np.concatenate([np.flatnonzero(~chosen), len(owner) + np.arange(len(owners))])
        owner = np.concatenate([owner, owners])
        kept = kept[np.argsort(owner[kept], kind="stable")]
        owner, mesh = owner[kept], Mesh(*_join(mesh, children)).take(kept)
        samples = _Samples(*(table[kept] for table in _join(samples, new_samples)))
        verdict = _Verdict(*(column[kept] for column in _join(verdict, new_verdict)))

    log_weights = samples.heights + _LOG_WEIGHTS
    ends = np.flatnonzero(verdict.rest)
    if ends.size:
        at = ends, np.where(mesh.opening[ends] > 0, -1, 0)
        log_rest = verdict.top[ends] + np.log(verdict.rest[ends])
        log_weights[at] = np.logaddexp(log_weights[at], log_rest)
    signs = 1 - 2 * (samples.values < 0).view(np.int8)
    x, logs = samples.x, samples.logs
    return Panels(log_total, error, diverges, owner, x, log_weights, logs, signs, mesh)


def _first_mesh(edges: Array, centre: Any, scale: Any) -> tuple[Mesh, Array, Array]:
    """Panels that widen away from the centre, the owner of each, and the scales as used."""
    lower, upper = edges[:, :1], edges[:, -1:]
    centre, scale = np.reshape(centre, (-1, 1)), np.reshape(scale, (-1, 1))
    centre = np.minimum(np.maximum(np.where(np.isfinite(centre), centre, 0.0), lower), upper)
    scale = np.where((scale > 0) & (scale < np.inf), scale, 1.0)
    scale = np.maximum(np.minimum(scale, upper - lower), 1e-13 * abs(centre) + 1e-290)
    cuts = centre + scale * _FIRST_CUTS
    if edges.shape[1] > 2:
        offsets = np.where(np.isfinite(edges), 2 * (edges - centre), 0.0)
        cuts[:, :1] = np.minimum(cuts[:, :1], centre + offsets.min(axis=1, keepdims=True))
        cuts[:, -1:] = np.maximum(cuts[:, -1:], centre + offsets.max(axis=1, keepdims=True))
    cuts = np.concatenate([np.minimum(np.maximum(cuts, lower), upper), edges], axis=1)
    cuts.sort(axis=1)
    widths = cuts[:, 1:] - cuts[:, :-1]
    owner, piece = np.nonzero((widths > 0) & (widths < np.inf) & (lower < upper))
    left, right, middle = cuts[owner, piece], cuts[owner, piece + 1], centre[owner, 0]
    rightward = left >= middle
    side = np.where(rightward, 1, -1)
    beyond = cuts[owner, np.minimum(piece + np.where(rightward, 2, -1), cuts.shape[1] - 1)]
    mesh = Mesh(
        middle - side * _SETBACK * scale[owner, 0],
        np.where(rightward, left, right),
        np.where(rightward, right, left),
        (beyond * side == np.inf) * 1.0,
    )
    return mesh, owner, scale[:, 0]


def _examine(
    log_f: Callable, mesh: Mesh, owner: Array, scale: Array, aims: _Aims
) -> tuple[_Samples, _Verdict]:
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
    top = heights.max(axis=1, initial=_LOWEST)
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
        error = np.maximum(error, np.fmin(last, resolution(lowered)[0] * mass) / 10)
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
    verdict = _Verdict(
        *(top, mass, mesh.near + shift, variance, error, noise),
        *(peak_height, peak_node, rest, rest_error, can_grow > 0, diverges, mesh.opening < 0),
    )
    return _Samples(x, logs, heights, values), verdict


def _beyond(mesh: Mesh, x: Array, logs: Array, top: Array, scale: Array) -> tuple[Array, ...]:
    """The mass past each open end, its error, whether the end can move, and whether it diverges."""
    height, decay, drift = power_law(mesh, x, logs)
    distance, limit = mesh.reach()
    can_grow = mesh.opening * np.log(limit / distance) > 1
    is_far = mesh.opening * np.log(distance / scale) > _LONG_WAY
    decays, is_zero = decay > LEAST_DECAY, height == -np.inf
    rest = np.exp(height - top) / np.where(decays, decay, 1.0)
    doubt = np.where(is_far | (mesh.opening < 0), np.fmin(10 * abs(drift) / decay, 1), 1.0)
    error = np.where(decays | is_zero, rest * doubt, np.where(can_grow, np.inf, rest))
    settled = ~can_grow | (is_far & (drift < LEAST_DECAY))
    diverges = settled & ~is_zero & (np.maximum(decay, decay - drift) <= LEAST_DECAY)
    return rest, error, can_grow, diverges


def _judge(v: _Verdict, owner: Array, count: int, aims: _Aims) -> tuple[Array, ...]:
    """Each integral's log total, error and divergence, and the panels to split and to extend."""
    top = np.full(count, _LOWEST)
    np.maximum.at(top, owner, v.top)
    unit = np.exp(v.top - top[owner]) * (v.top > _LOWEST)
    total = np.bincount(owner, unit * (v.mass + v.rest), count)
    log_total = top + np.log(total)
    unit /= total[owner] + 1e-300
    share = unit * v.mass

    # An error counts for more where it moves the variance.
    mean = np.bincount(owner, share * v.mean, count) / np.bincount(owner, share, count)
    square = v.variance + (v.mean - mean[owner]) ** 2
    leverage = np.fmax(square / np.bincount(owner, share * square, count)[owner], 1)
    if aims.depth is not None:
        leverage = np.maximum(leverage, 1e-3 / np.maximum(share, aims.depth))
    unit *= np.minimum(leverage, 1e300)

    hidden = np.exp(np.minimum(v.peak_height - log_total[owner], 0))
    inner, outer = np.fmax(unit * v.error, hidden), unit * v.rest_error
    outer[v.rest_error == np.inf] = 1
    error = np.bincount(owner, inner + outer, count)
    # A pole with next to no mass beside it is only noise.
    diverges = np.bincount(owner, v.diverges & ~(v.is_pole & (share < 1e-7)), count) > 0
    log_total[diverges] = np.inf
    unsettled = error > aims.tol
    if not unsettled.any():
        return log_total, error, diverges, unsettled[owner], unsettled[owner]
    allowed = np.where(unsettled, aims.tol / 2 / np.bincount(owner, minlength=count), np.inf)[owner]
    improvable = (v.error > v.noise * v.mass) | ((hidden > allowed) & (v.noise < 0.01))
    # Where logs are so low that rounding swamps their differences, there is still a peak to climb.
    improvable |= (v.noise > 0.01) & (EPS * abs(v.top) > v.noise / 2)
    split, extend = (inner > allowed) & improvable, (outer > allowed) & v.rest_can_grow
    return log_total, error, diverges, split, extend


def _join(*records: Any) -> list[Array]:
    return [np.concatenate(parts) for parts in zip(*records, strict=True)]
