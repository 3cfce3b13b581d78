"""The modes and widths of a great many one-dimensional log densities, all on arrays of one shape.

The arrays have the shape (members, nodes, points). A mode is found only to about a standard
deviation, which is all that a rule needs. The caller silences NumPy's warnings.
"""

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.columns import EVERY, BatchFunction, Columns, left_of
from plainbayes.numerics.maximum import local_maxima
from plainbayes.numerics.tolerances import HUGE

_MOST_STEPS = 40
_MANY_POINTS = 4
_SCAN, _MOST_PEAKS = np.sinh(np.linspace(-7, 7, 57)), 4
_STENCIL = np.array([-3.0, -1.0, 0.0, 1.0, 3.0])


def main_peaks(log_f: BatchFunction, centre: Array, scale: Array) -> tuple[Array, Array]:
    """Each integrand's peak and width; or one for all the points, if that suits them all.

    With shared nodes, whatever does not depend on the points is computed only once.
    """
    middle, width = centre.mean(axis=1, keepdims=True), scale.mean(axis=1, keepdims=True)
    are_alike = np.all((np.abs(centre - middle) < width) & (np.abs(scale - width) < width / 3))
    if centre.shape[1] < _MANY_POINTS or not are_alike:
        return _climb(log_f, centre, scale)
    centre, scale = _climb(lambda x, _: log_f(x, EVERY).mean(axis=2, keepdims=True), middle, width)
    logs = log_f(centre[:, None] + scale[:, None] * _STENCIL[1:4, None], EVERY)
    left, here, right = logs.swapaxes(0, 1)
    bend = 2 * here - left - right
    if np.all((bend > 0.5) & (bend < 2) & (np.abs(right - left) < 2 * bend)):
        return centre, scale / np.sqrt(np.maximum(bend.max(axis=1, keepdims=True), 1))
    return _climb(log_f, *np.broadcast_arrays(centre, scale, here)[:2])


def local_peaks(log_f: BatchFunction, centre: Array, scale: Array) -> list[tuple[Array, Array]]:
    """Each integrand's few highest peaks, from a wide scan. One with fewer repeats its highest."""
    logs = log_f(centre[:, None] + scale[:, None] * _SCAN[:, None], EVERY)
    tops = np.where(local_maxima(logs.swapaxes(1, 2)).swapaxes(1, 2), logs, -np.inf)
    count = np.clip((tops > -np.inf).sum(axis=1).max(), 1, _MOST_PEAKS)
    order = np.argsort(-tops, axis=1)[:, :count]
    order = np.where(np.take_along_axis(tops, order, 1) > -np.inf, order, order[:, :1])
    starts = centre[:, None] + scale[:, None] * _SCAN[order]
    widths = scale[:, None] * np.gradient(_SCAN)[order] / 3
    return [_climb(log_f, starts[:, i], widths[:, i]) for i in range(count)]


def _climb(log_f: BatchFunction, centre: Array, scale: Array) -> tuple[Array, Array]:
    """Successive parabolic interpolation, through the best three of five points, or bisection."""
    below, above = np.full(centre.shape, -np.inf), np.full(centre.shape, np.inf)
    is_settled = np.zeros(centre.shape, bool)
    columns: Columns = EVERY
    centres, scales = np.empty((2, *centre.shape))
    for _ in range(_MOST_STEPS):
        x = centre[:, None] + scale[:, None] * _STENCIL[:, None]
        logs = np.maximum(log_f(x, columns), -HUGE)
        best = logs.argmax(axis=1)
        middle = best.clip(1, 3)
        around = middle[:, None] + np.arange(-1, 2)[:, None]
        left, here, right = np.take_along_axis(logs, around, 1).swapaxes(0, 1)
        a, b, c = _STENCIL[middle - 1], _STENCIL[middle], _STENCIL[middle + 1]
        rise = (here - left) / (b - a)
        bend = 2 * (rise - (right - here) / (c - b)) / (c - a)
        is_inside, is_lost = best == middle, logs.max(axis=1) == -HUGE
        # Past the stencil, a parabola is trusted only so far; with none, the search just widens.
        vertex = np.where(bend > 0, (a + b) / 2 + rise / bend, _STENCIL[best])
        vertex = np.where(
            is_inside, vertex, np.where(vertex * b > 3, vertex.clip(-30, 30), _STENCIL[best])
        )
        below = np.where(best > 0, np.maximum(below, centre + scale * _STENCIL[best - 1]), below)
        above = np.where(
            best < 4, np.minimum(above, centre + scale * _STENCIL[(best + 1) % 5]), above
        )
        # With several peaks, the bounds on either side may cross.
        is_lost |= above <= below
        # One that has settled stays, or it may be unsettled whenever the others are not.
        is_lost |= is_settled
        width = np.where(bend > 0, bend**-0.5, np.inf).clip(np.where(is_inside, 0.03, 1), 4)
        is_settled = is_inside & (width > 0.5) & (width < 2.5) & (np.abs(vertex) < 1.5) | is_lost
        # A step past the bounds halves them instead, or it would leap from one to the other.
        target = centre + scale * vertex
        is_past = ~is_inside & ((target < below) | (target > above))
        target = np.where(is_past, (below + above) / 2, np.clip(target, below, above))
        centre = np.where(is_lost, centre, target)
        scale = np.where(is_lost, scale, scale * width)
        # From the middle, the stencil ends at the bounds, past which another peak may lie.
        room = (above - below) / np.where(is_past, np.ptp(_STENCIL), 3)
        scale = np.where(is_inside | is_lost, scale, np.minimum(scale, room))
        centres[:, columns], scales[:, columns] = centre, scale
        if not (is_open := ~is_settled.all(axis=0)).any():
            break
        if (left := left_of(columns, is_open)) is not columns:
            columns, state = left, (centre, scale, below, above, is_settled)
            centre, scale, below, above, is_settled = (each[:, is_open] for each in state)
    return centres, scales
