"""The modes and widths of a great many one-dimensional log densities, all on arrays of one shape.

The arrays have the shape (members, nodes, points). A mode is found only to about a standard
deviation, which is all that a rule needs. The caller silences NumPy's warnings.
"""

from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.columns import EVERY, BatchFunction, Columns, left_of
from plainbayes.numerics.maximum import local_maxima
from plainbayes.numerics.tolerances import HUGE, TINY

_MOST_STEPS = 40
_MANY_POINTS = 4
_SCAN, _MOST_PEAKS = np.sinh(np.linspace(-7, 7, 57)), 4
_STENCIL = np.array([-3.0, -1.0, 0.0, 1.0, 3.0])
# A stencil can tell the width of a peak that is up to this many times its own.
_WIDEST = 2.5
# Near a wall, the log bends so many times as much at one point of the stencil as at another. On the
# plateau behind it, the log is within this depth of its top, as a Normal's is for 3 sds.
_LOPSIDED, _PLATEAU = 3.0, 5.0
# The search for its brow narrows by three, up to so many times, until the log bends by no more.
_AROUND, _MOST_ZOOMS, _GENTLE = np.arange(-3.0, 4), 15, 4.0
# A point that is this much lower in logs must bend e times as sharply to count as much.
_DISCOUNT = 2.0


class _Peaks(NamedTuple):
    """`wall` is ±1 where the density is level on one side and plunges on that one, and else 0."""

    centre: Array
    scale: Array
    wall: Array


def main_peaks(log_f: BatchFunction, centre: Array, scale: Array) -> tuple[Array, Array]:
    """Each integrand's peak and width; or one for all the points, if that suits them all.

    With shared nodes, whatever does not depend on the points is computed only once.
    """
    middle, width = centre.mean(axis=1, keepdims=True), scale.mean(axis=1, keepdims=True)
    are_alike = np.all((np.abs(centre - middle) < width) & (np.abs(scale - width) < width / 3))
    if centre.shape[1] < _MANY_POINTS or not are_alike:
        return _by_walls(log_f, _climb(log_f, centre, scale))

    def averaged(x: Array, _: Columns) -> Array:
        return log_f(x, EVERY).mean(axis=2, keepdims=True)

    centre, scale, *_ = shared = _climb(averaged, middle, width)
    logs = log_f(centre[:, None] + scale[:, None] * _STENCIL[1:4, None], EVERY)
    left, here, right = logs.swapaxes(0, 1)
    bend = 2 * here - left - right
    if np.all((bend > 0.5) & (bend < 2) & (np.abs(right - left) < 2 * bend)):
        centre, scale = _by_walls(averaged, shared)
        return centre, scale / np.sqrt(np.maximum(bend.max(axis=1, keepdims=True), 1))
    return _by_walls(log_f, _climb(log_f, *np.broadcast_arrays(centre, scale, here)[:2]))


def local_peaks(log_f: BatchFunction, centre: Array, scale: Array) -> list[tuple[Array, Array]]:
    """Each integrand's few highest peaks, from a wide scan. One with fewer repeats its highest."""
    logs = log_f(centre[:, None] + scale[:, None] * _SCAN[:, None], EVERY)
    tops = np.where(local_maxima(logs.swapaxes(1, 2)).swapaxes(1, 2), logs, -np.inf)
    count = np.clip((tops > -np.inf).sum(axis=1).max(), 1, _MOST_PEAKS)
    order = np.argsort(-tops, axis=1)[:, :count]
    order = np.where(np.take_along_axis(tops, order, 1) > -np.inf, order, order[:, :1])
    starts = centre[:, None] + scale[:, None] * _SCAN[order]
    widths = scale[:, None] * np.gradient(_SCAN)[order] / 3
    return [_by_walls(log_f, _climb(log_f, starts[:, i], widths[:, i])) for i in range(count)]


def _by_walls(log_f: BatchFunction, peaks: _Peaks) -> tuple[Array, Array]:
    """Where there is a wall, the place and width of its brow, at which the log bends most.

    A group with no events has one. Its rule must be as fine as the brow, however wide the plateau
    behind it, which the stretch then crosses in a few nodes.
    """
    (centre, cell, wall), found = peaks, np.array(peaks[:2])
    centre, is_open = centre + wall * cell, wall != 0
    columns: Columns = EVERY
    for _ in range(_MOST_ZOOMS):
        if not (is_left := is_open.any(axis=0)).any():
            break
        if (left := left_of(columns, is_left)) is not columns:
            columns, (centre, cell, is_open) = (
                left,
                (x[:, is_left] for x in (centre, cell, is_open)),
            )
        logs = np.maximum(log_f(centre[:, None] + cell[:, None] * _AROUND[:, None], columns), -HUGE)
        bends = np.maximum(-np.diff(logs, 2, axis=1), TINY)
        best = (np.log(bends) + logs[:, 1:-1] / _DISCOUNT).argmax(axis=1)
        bend = np.take_along_axis(bends, best[:, None], 1)[:, 0]
        centre = centre + cell * _AROUND[best + 1]
        width = cell / np.sqrt(bend.clip(1 / _GENTLE, _GENTLE))
        found[..., columns] = np.where(is_open, [centre, width], found[..., columns])
        is_open, cell = is_open & (bend > _GENTLE), cell / 3
    return found[0], found[1]


def _climb(log_f: BatchFunction, centre: Array, scale: Array) -> _Peaks:
    """Successive parabolic interpolation, through the best three of five points, or bisection."""
    below, above = np.full(centre.shape, -np.inf), np.full(centre.shape, np.inf)
    is_settled = np.zeros(centre.shape, bool)
    columns: Columns = EVERY
    found = np.empty((len(_Peaks._fields), *centre.shape))
    for _ in range(_MOST_STEPS):
        x = centre[:, None] + scale[:, None] * _STENCIL[:, None]
        logs = np.maximum(log_f(x, columns), -HUGE)
        best = logs.argmax(axis=1)
        middle = best.clip(1, 3)
        rises = np.diff(logs, axis=1) / np.diff(_STENCIL)[:, None]
        bends = -2 * np.diff(rises, axis=1) / (_STENCIL[2:] - _STENCIL[:-2])[:, None]
        rise, bend = (np.take_along_axis(x, middle[:, None] - 1, 1)[:, 0] for x in (rises, bends))
        a, b = _STENCIL[middle - 1], _STENCIL[middle]
        is_lopsided = bends.max(axis=1) > np.fmax(_LOPSIDED * abs(bends).min(axis=1), _WIDEST**-2)
        is_level = logs > logs.max(axis=1, keepdims=True) - _PLATEAU
        is_level = is_level[:, :3].all(axis=1) | is_level[:, -3:].all(axis=1)
        wall = is_lopsided * np.where(bends[:, -1] > bends[:, 0], 1, -1)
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
        wall *= ~is_lost
        is_lost |= is_settled | (is_lopsided & is_level)
        width = np.where(bend > 0, bend**-0.5, np.inf).clip(np.where(is_inside, 0.03, 1), 4)
        is_settled = (
            is_inside & (width > 0.5) & (width < _WIDEST) & (np.abs(vertex) < 1.5) | is_lost
        )
        # A step past the bounds halves them instead, or it would leap from one to the other.
        target = centre + scale * vertex
        is_past = ~is_inside & ((target < below) | (target > above))
        target = np.where(is_past, (below + above) / 2, np.clip(target, below, above))
        centre = np.where(is_lost, centre, target)
        scale = np.where(is_lost, scale, scale * width)
        # From the middle, the stencil ends at the bounds, past which another peak may lie.
        room = (above - below) / np.where(is_past, np.ptp(_STENCIL), 3)
        scale = np.where(is_inside | is_lost, scale, np.minimum(scale, room))
        found[..., columns] = centre, scale, wall * is_settled
        if not (is_open := ~is_settled.all(axis=0)).any():
            break
        if (left := left_of(columns, is_open)) is not columns:
            columns, state = left, (centre, scale, below, above, is_settled)
            centre, scale, below, above, is_settled = (each[:, is_open] for each in state)
    return _Peaks(*found)
