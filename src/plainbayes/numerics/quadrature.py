"""Adaptive Gauss-Lobatto quadrature of many one-dimensional integrals at once, in log space.

`panels.py` has the rule and how a panel is cut, and `panel_errors.py` the local error estimates.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.panel_errors import (
    LocalEstimates,
    Logs,
    Options,
    PanelFunction,
    Samples,
    estimate_locally,
    plan_refinement,
)
from plainbayes.numerics.panels import WEIGHTS, Mesh, roughest_node, subdivide
from plainbayes.numerics.tolerances import TOLERANCE

_MOST_ROUNDS = 60
# Integrals are taken in blocks of about this many edges, whose arrays fit in the cache.
_BLOCK = 2000
# The first cuts, and how far the anchors are behind the centre, in units of the guessed scale.
_FIRST_CUTS = np.array([-15.0, -4.0, 0.0, 4.0, 15.0])
_SETBACK = 2.2
_LOG_WEIGHTS = np.log(WEIGHTS)


class Panels(NamedTuple):
    """Integrals and the rules that gave them. Rows of panels are sorted by `owner`.

    The mass beyond an open end of the mesh is part of the weight of the node at that end. For an
    integrand with signs, `log_total` is that of its absolute value.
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

    def average(self, values: Numbers) -> Array:
        """Each integral's weighted mean of `values`, which are given at the nodes."""
        return np.bincount(self.owner, (self.shares() * values).sum(axis=1), len(self.log_total))


def integrate(
    log_f: PanelFunction,
    edges: ArrayLike,
    *,
    centre: Numbers,
    scale: Numbers,
    tol: float = TOLERANCE,
    max_panels: int = 400,
    searches: int = 1,
    noise: float = 0.0,
    depth: float | None = None,
    is_patient: bool = False,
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
    is_patient
        Whether a level tail is followed as far as floats go, before it is said to diverge.
    """
    edges = np.array(edges, dtype=float, ndmin=2, copy=None)
    options = Options(tol, max_panels + edges.shape[1], searches, noise, depth, is_patient)
    size = _BLOCK // edges.shape[1] + 1
    with np.errstate(all="ignore"):
        if len(edges) <= size:
            return _refine(log_f, edges, centre, scale, options)
        centre, scale = np.broadcast_to(centre, len(edges)), np.broadcast_to(scale, len(edges))

        def block(first: int) -> Panels:
            rows = slice(first, first + size)
            part = _refine(
                lambda x, owner: log_f(x, owner + first),
                *(edges[rows], centre[rows], scale[rows], options),
            )
            return part._replace(owner=part.owner + first)

        blocks = [block(first) for first in range(0, len(edges), size)]
        mesh = Mesh(*_join(*(part.mesh for part in blocks)))
        return Panels._make([*_join(*(part[:-1] for part in blocks)), mesh])


def in_rows(log_f: Callable[[Array], Logs]) -> PanelFunction:
    """The integrand of a single integral, from a function that takes a 1-D array."""

    def on_panels(x: Array, _: Array) -> Logs:
        found = log_f(x.ravel())
        if isinstance(found, tuple):
            return found[0].reshape(x.shape), found[1].reshape(x.shape)
        return np.reshape(found, x.shape)

    return on_panels


def _refine(
    log_f: PanelFunction, edges: Array, centre: Numbers, scale: Numbers, options: Options
) -> Panels:
    count = len(edges)
    mesh, owner, scale = _first_mesh(edges, centre, scale)
    samples, local = estimate_locally(log_f, mesh, owner, scale, options)
    for attempt in range(_MOST_ROUNDS + 1):
        log_total, error, diverges, split, extend = plan_refinement(local, owner, count, options)
        if attempt < options.searches and log_total.min(initial=0) == -np.inf:
            lost = (log_total == -np.inf)[owner]
            split, extend = split | lost, extend | (lost & (mesh.opening > 0))
        chosen = split | extend
        if chosen.any():
            chosen &= ((np.bincount(owner, minlength=count) < options.max_panels) & ~diverges)[
                owner
            ]
        if attempt == _MOST_ROUNDS or not chosen.any():
            break
        logs, peak = samples.logs[chosen], local.peak_node[chosen]
        roughest = np.where(peak < 0, roughest_node(logs, samples.values[chosen]), peak)
        children, parent = subdivide(mesh.take(chosen), logs, roughest, extend[chosen])
        owners = owner[chosen][parent]
        new_samples, new_local = estimate_locally(log_f, children, owners, scale, options)
        kept = np.concatenate([np.flatnonzero(~chosen), len(owner) + np.arange(len(owners))])
        owner = np.concatenate([owner, owners])
        kept = kept[np.argsort(owner[kept], kind="stable")]
        owner, mesh = owner[kept], Mesh(*_join(mesh, children)).take(kept)
        samples = Samples(*(table[kept] for table in _join(samples, new_samples)))
        local = LocalEstimates(*(column[kept] for column in _join(local, new_local)))

    log_weights = samples.heights + _LOG_WEIGHTS
    ends = np.flatnonzero(local.rest)
    if ends.size:
        at = ends, np.where(mesh.opening[ends] > 0, -1, 0)
        log_rest = local.top[ends] + np.log(local.rest[ends])
        log_weights[at] = np.logaddexp(log_weights[at], log_rest)
    signs = 1 - 2 * (samples.values < 0).view(np.int8)
    x, logs = samples.x, samples.logs
    return Panels(log_total, error, diverges, owner, x, log_weights, logs, signs, mesh)


def _first_mesh(edges: Array, centre: Numbers, scale: Numbers) -> tuple[Mesh, Array, Array]:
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


def _join(*records: Sequence[Array]) -> list[Array]:
    return [np.concatenate(parts) for parts in zip(*records, strict=True)]
