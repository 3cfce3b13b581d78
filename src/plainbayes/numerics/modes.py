"""The modes of a log density in several dimensions, each with its Laplace approximation.

`log_f` takes points as the columns of an array. The caller silences NumPy's warnings.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.least_squares import triangle
from plainbayes.numerics.maximum import local_maxima, valley_depths
from plainbayes.numerics.tolerances import LOG_NEGLIGIBLE

MOST_STEPS = 80
_STEP_LENGTHS = np.array([1 / 256, 1 / 32, 1 / 8, 0.4, 1, 2, 4, 12, 64, 1024])
_ON_THE_WAY = np.array([0, 0.04, 0.12, 0.25, 0.4, 0.55, 0.7, 0.85, 1])
_FEW_LENGTHS = np.array([0.1, 0.4, 1, 2.5])
# A rule for one peak does not resolve another that is narrower by this factor.
_NARROW = 1 / 4


class LaplaceFit(NamedTuple):
    """The Laplace approximation at a mode: log f(centre + axes @ z) ≈ height − z²/2."""

    centre: Array
    axes: Array
    height: float = 0.0

    @property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.axes)[1])

    @property
    def log_mass(self) -> float:
        """Laplace's approximation to the log of the peak's mass, but for a constant."""
        return self.height + self.log_volume

    @property
    def spread(self) -> Array:
        """The standard deviation of each coordinate."""
        return np.sqrt((self.axes**2).sum(axis=1))

    def place(self, z: Array) -> Array:
        return self.centre[:, None] + self.axes @ z

    def star(self, distances: list[float]) -> Array:
        """The points at these distances from the centre, along each axis."""
        return self.place(np.kron(np.eye(len(self.centre)), distances))

    def whiten(self, points: Array) -> Array:
        try:
            return np.linalg.inv(self.axes) @ (points - self.centre[:, None])
        except np.linalg.LinAlgError:  # rounding flattened it, so any point is infinitely far off
            return np.full(points.shape, np.inf)

    def triangular(self) -> LaplaceFit:
        """The same Gaussian, with coordinate i depending on the first i + 1 axes alone."""
        lower = triangle(self.axes.T).T
        return self._replace(axes=lower * np.where(lower.diagonal() < 0, -1, 1))


def match_moments(points: Array, weights: Array) -> LaplaceFit:
    """The Gaussian with the mean and covariance of points whose weights sum to one."""
    centre = points @ weights
    root = triangle(((points - centre[:, None]) * np.sqrt(weights)).T)
    return LaplaceFit(centre, root.T)


def find_modes(
    log_f: ArrayFunction,
    reach: Array,
    effort: int,
    is_costly: bool = False,
    hints: Sequence[LaplaceFit] = (),
    climbs_all: bool = True,
) -> list[LaplaceFit]:
    """The peaks that matter, heaviest first; none if the density is zero wherever it was tried.

    Coordinates are scaled so that the search is mostly within a few units of zero, but goes out
    to ±`reach`. With `effort` 0 there is known to be one peak; else that many points are scanned.
    Climbs start from the `hints`, and from each point that beats its neighbours; or, unless it
    `climbs_all`, from those of them that a valley parts from the highest.
    """
    dims = len(reach)
    points = _scan(reach, effort or (1 if is_costly else 48), is_wide=bool(effort))
    heights = log_f(points)
    if not np.isfinite(heights).any():
        points = _scan(reach, 1 << 14, is_wide=True)
        heights = log_f(points)
    if not np.isfinite(heights).any():
        return distinct(climb(log_f, hints)) if hints else []
    starts, widths = _local_bests(points, heights) if effort else ([heights.argmax()], [0.5])
    is_simple = dims == 1 and len(starts) == 1 and not hints
    if is_simple and (peak := _resolved_peak(points[0], heights)):
        return [peak]
    pairs = zip(starts, widths, strict=True)
    bests = [LaplaceFit(points[:, i], np.eye(dims) * width, heights[i]) for i, width in pairs]
    lengths = step_lengths(is_costly)
    if climbs_all or dims == 1:
        return distinct(climb(log_f, [*bests, *hints], lengths=lengths))
    found = climb(log_f, [bests[0]._replace(axes=np.eye(dims) / 2), *hints], lengths=lengths)
    others = past_a_valley(log_f, bests[1:], found[0])
    return distinct(found + climb(log_f, others, lengths=lengths) if others else found)


def step_lengths(is_costly: bool) -> Array:
    """Those that a line search tries. Far points are the dearest, where any are dear."""
    return _FEW_LENGTHS if is_costly else _STEP_LENGTHS


def past_a_valley(
    log_f: ArrayFunction, starts: list[LaplaceFit], peak: LaplaceFit
) -> list[LaplaceFit]:
    """The hill-valley test: the starts whose straight way to the peak leads through a dip."""
    if not starts:
        return []
    centres = np.array([start.centre for start in starts]).T[:, :, None]
    way = centres + (peak.centre[:, None, None] - centres) * _ON_THE_WAY
    logs = log_f(way.reshape(len(way), -1)).reshape(len(starts), -1)
    return [starts[i] for i in np.flatnonzero(valley_depths(logs).max(axis=1) > 0.1)]


def climb(
    log_f: Callable[..., Array],
    starts: Sequence[LaplaceFit],
    spacing: float = 0.25,
    gap: float = 0.3,
    lengths: Array = _STEP_LENGTHS,
    steps: int = MOST_STEPS,
    are_distinct: bool = False,
) -> list[LaplaceFit]:
    """Newton's method from each start at once, until within √`gap` standard deviations of a peak.

    Derivatives are differences over `spacing` standard deviations, so no scale need be known.
    If the starts `are_distinct` problems, `log_f` also gets the start that each point belongs to.
    """

    def at(points: Array, own: Array) -> Array:
        count, dims, each = points.shape
        which = [own.repeat(each)] if are_distinct else []
        return log_f(points.transpose(1, 0, 2).reshape(dims, -1), *which).reshape(count, each)

    centres, axes = (np.array([start[part] for start in starts], float) for part in (0, 1))
    count, dims = centres.shape
    heights, setbacks = np.full(count, -np.inf), np.zeros(count)
    active = np.arange(count)
    stencil, to_slopes, to_bends = _stencil(dims)
    for _ in range(steps):
        x, basis = centres[active], axes[active]
        # Far from a peak the heights are huge, and differences need room to rise above rounding.
        depth = np.abs(np.where(np.isfinite(heights[active]), heights[active], 0.0))
        h = (spacing * np.maximum(1, 1e-5 * np.sqrt(depth)))[:, None, None]
        values = at(x[:, :, None] + h * (basis @ stencil), active)
        heights[active] = here = values[:, 0]
        is_clear: Array = np.abs(values).max(axis=1) < 1e150
        rises = np.where(is_clear[:, None], values - here[:, None], 0.0)
        bends, turn = np.linalg.eigh((rises @ to_bends).reshape(-1, dims, dims) / (h * h))
        slopes = ((rises @ to_slopes)[:, None, :] @ turn / h)[:, 0]
        stiffness = np.maximum(np.abs(bends), 0.01)
        # In a valley or on a saddle the slope may be nil, so the step gets a push.
        push = np.where(bends < -0.1, np.copysign(1, slopes), 0)
        step = slopes / stiffness + push / np.sqrt(stiffness)
        gain = (step * step * stiffness).sum(axis=1)
        basis = basis @ turn
        # With no curvature to go by, the shortest step that is tried must stay near.
        shortest = (bends.min(axis=1) < 0.25) * np.abs(step).max(axis=1) * _STEP_LENGTHS[0]
        step /= np.maximum(2 * shortest, 1)[:, None]
        move = (basis @ step[:, :, None])[:, :, 0]
        is_fitted = is_clear & ((bends > 0.25) & (bends < 4)).all(axis=1)
        is_stuck = ~is_clear
        wary = np.flatnonzero(is_clear & ((gain > 4) | (bends.min(axis=1) < 0.25)))
        if len(wary):
            tried = at(x[wary, :, None] + move[wary, :, None] * lengths, active[wary])
            is_higher = tried.max(axis=1) > here[wary]
            # The first summit on the way, since a higher one beyond belongs to another peak.
            is_summit = (tried > here[wary, None]) & (np.diff(tried, append=-np.inf) < 0)
            move[wary] *= (lengths[is_summit.argmax(axis=1)] * is_higher)[:, None]
            is_stuck[wary] = ~is_higher & (gain[wary] > gap)
        shrink = np.where(is_stuck[:, None], np.maximum(stiffness, 16), stiffness)
        centres[active] = x + move
        axes[active] = basis / np.sqrt(np.minimum(shrink, 1e10))[:, None, :]
        setbacks[active] += is_stuck
        is_done = is_fitted & (gain < gap)
        active = active[~is_done & (setbacks[active] < 12)]
        if not len(active):
            break
    return [LaplaceFit(*parts) for parts in zip(centres, axes, heights.tolist(), strict=True)]


def evolve(log_f: ArrayFunction, fit: LaplaceFit) -> LaplaceFit:
    """The highest point of a density with kinks, jumps or edges, on which `climb` would stall.

    This is the cross-entropy method: a Gaussian cloud of points, the same on every call, moves to
    its highest few and takes their shape.
    """
    (centre, axes, _), rng = fit, np.random.default_rng(0)
    dims = len(centre)
    best = fit._replace(height=float(log_f(centre[:, None])[0]))
    count = 200 + 30 * dims
    for _ in range(200 + 30 * dims):
        points = centre[:, None] + axes @ rng.standard_normal((dims, count))
        heights = log_f(points)
        top = np.argsort(-heights)[: min(count // 6, np.isfinite(heights).sum())]
        if not len(top):
            centre, axes = best.centre, axes * (0.5 if best.height > -np.inf else 1.5)
            continue
        if heights[top[0]] > best.height:
            best = LaplaceFit(points[:, top[0]], axes, float(heights[top[0]]))
        if len(top) > dims and np.ptp(heights[top]) < 1e-12 + 1e-15 * abs(best.height):
            break
        # Taken about the old centre, the shape stretches along the way, so it does not stop short.
        moves = (points[:, top] - centre[:, None]) / np.sqrt(len(top))
        centre = points[:, top].mean(axis=1)
        axes = triangle(np.hstack([axes / 2, moves * 0.87]).T).T
    return best


@cache
def _stencil(dims: int) -> tuple[Array, Array, Array]:
    """Offsets, and the matrices that take rises over them to the gradient and to −Hessian."""
    unit = np.eye(dims)
    first, second = np.triu_indices(dims, 1)
    half = np.vstack([unit, unit[first] + unit[second]])
    bends = np.zeros((len(half), dims, dims))
    for i in range(dims):
        bends[i, i, :] = bends[i, :, i] = 0.5
        bends[i, i, i] = -1
    pairs = dims + np.arange(len(first))
    bends[pairs, first, second] = bends[pairs, second, first] = -0.5
    slopes = np.vstack([unit / 2, np.zeros((len(first), dims))])
    rows = bends.reshape(len(half), -1)
    return (
        np.vstack([np.zeros(dims), half, -half]).T,
        np.vstack([np.zeros(dims), slopes, -slopes]),
        np.vstack([np.zeros(dims * dims), rows, rows]),
    )


@cache
def _even_points(dims: int, count: int) -> Array:
    """Points spread evenly over the unit cube from its middle: a Kronecker sequence."""
    if dims == 1:
        return (np.arange(count | 1)[None] + 0.5) / (count | 1)
    ratio = 2.0
    for _ in range(40):
        ratio = (1 + ratio) ** (1 / (dims + 1))
    return (0.5 + ratio ** -np.arange(1.0, dims + 1)[:, None] * np.arange(count)) % 1


def _scan(reach: Array, count: int, is_wide: bool) -> Array:
    near = 1.5 * ndtri(_even_points(len(reach), count))
    if not is_wide:
        return near
    farthest = np.arcsinh(np.minimum(reach, 1e12))[:, None]
    far = np.sinh(farthest * (2 * _even_points(len(reach), count // 2) - 1) * 0.999)
    return np.hstack([near, far[:, np.abs(far).max(axis=0) > np.abs(near).max()]])


def _resolved_peak(x: Array, heights: Array) -> LaplaceFit | None:
    """The parabola through the best three points of a scan, if they are close enough."""
    order = np.argsort(x)
    x, heights = x[order], heights[order]
    best = int(heights.argmax())
    if not 0 < best < len(x) - 1 or not heights[best] - heights[best - 1 : best + 2].min() < 4:
        return None
    a, b, c = x[best - 1 : best + 2].tolist()
    left, here, right = heights[best - 1 : best + 2].tolist()
    rise = (here - left) / (b - a)
    bend = 2 * (rise - (right - here) / (c - b)) / (c - a)
    if not bend > 0.1:
        return None
    return LaplaceFit(np.array([(a + b) / 2 + rise / bend]), np.array([[bend**-0.5]]), here)


def _local_bests(points: Array, heights: Array) -> tuple[Array, Array]:
    """The scanned points that beat their neighbours, and how far apart those are."""
    if len(points) == 1:
        order = np.argsort(points[0])
        is_best = local_maxima(heights[order])
        bests, widths, most = order[is_best], np.gradient(points[0, order])[is_best], 256
    else:
        top = np.argsort(-heights)[: min(len(heights) // 6, np.isfinite(heights).sum())]
        near = np.arcsinh(points[:, top])
        apart = ((near[:, :, None] - near[:, None, :]) ** 2).sum(axis=0)
        neighbours = np.argsort(apart, axis=1)[:, : 3 + 4 // len(points)]
        bests = top[neighbours.min(axis=1) == np.arange(len(top))]
        widths, most = np.full(len(bests), 0.1), max(6, 64 // len(points))
    kept = np.argsort(-heights[bests])[:most]
    return bests[kept], widths[kept]


def covered(
    fit: LaplaceFit, others: Sequence[LaplaceFit], distance: float = 1.0, narrowest: float = _NARROW
) -> bool:
    """Whether it is within so many standard deviations of another, and not far narrower."""
    others = [other for other in others if np.isfinite(other.log_volume)]
    if not others:
        return False
    axes = np.array([other.axes for other in others])
    offsets = fit.centre - np.array([other.centre for other in others])
    own = np.concatenate([offsets[:, :, None], np.broadcast_to(fit.axes, axes.shape)], axis=2)
    whitened = np.nan_to_num(np.linalg.solve(axes, own), nan=np.inf)
    near = whitened[(whitened[:, :, 0] ** 2).sum(axis=1) < distance**2, :, 1:]
    return bool(len(near)) and bool(np.linalg.svd(near, compute_uv=False)[:, -1].max() >= narrowest)


def distinct(
    fits: Sequence[LaplaceFit], parts: Sequence[LaplaceFit] = (), depth: float = -LOG_NEGLIGIBLE
) -> list[LaplaceFit]:
    """One fit for each peak that matters, heaviest first.

    `parts` are the peaks of some summands of the density. Those are kept that are so narrow that
    the rules for the others would miss them.
    """
    if len(fits) == 1 and not parts:
        return [fit for fit in fits if fit.height > -np.inf]
    # Highest first, so that a climb that stalled on a slope does not hide the peak above it.
    ranked = sorted((fit for fit in fits if fit.height > -np.inf), key=lambda f: -f.height)
    if not ranked:
        return []
    centres, axes = (np.array([fit[part] for fit in ranked]) for part in (0, 1))
    volumes = np.linalg.slogdet(axes)[1]
    masses = volumes + [fit.height for fit in ranked]
    is_open, kept, top = np.isfinite(masses), [], -np.inf
    for i, fit in enumerate(ranked):
        if is_open[i] and not masses[i] < top - depth:
            kept.append(fit)
            top = max(top, masses[i])
            is_open &= ~((fit.whiten(centres.T) ** 2).sum(axis=0) < 1)
    widest = max(kept, key=lambda fit: fit.log_volume, default=ranked[0])
    for part in sorted(parts, key=lambda part: -part.log_mass) if kept else ():
        if part.log_mass > top + LOG_NEGLIGIBLE / 2 and not covered(part, [widest], np.inf):
            kept += [] if covered(part, kept, 2) else [part]
    kept.sort(key=lambda fit: -fit.log_mass)
    return [fit for fit in kept if not fit.log_mass < top - depth] or ranked[:1]
