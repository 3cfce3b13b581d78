"""One rule each for a great many smooth one-dimensional integrals, all on arrays of one shape.

`log_f` takes and returns arrays of shape (members, nodes, points).
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.rules import stretch

LogFunction = Callable[[Array], Array]

_HALF_WIDTH = 4.8
_MOST_STEPS = 40
_MANY_POINTS = 4
_FARTHEST = 72.0
# The log of the height, relative to the peak, at which a tail may be cut.
_RIM = -17.0
# About the share of an integral that this can lose.
CUT_OFF = float(np.exp(_RIM))
FIRST_WINDOW, _MOST_WHOLE_NUMBERS = 64, 1 << 14
_SCAN, _MOST_PEAKS = np.sinh(np.linspace(-7, 7, 57))[:, None], 4
_STENCIL = np.array([-3.0, -1.0, 0.0, 1.0, 3.0])


class Rules(NamedTuple):
    """Nodes in order, the share of its integral that each has, and the logs of the integrals."""

    nodes: Array
    shares: Array
    log_totals: Array

    def at_each_of(self, count: int) -> Rules:
        """The same with a column for each point, even if the points all share one rule."""
        return Rules(*[np.broadcast_to(part, (*part.shape[:-1], count)) for part in self])


def peaks(log_f: LogFunction, centre: Array, scale: Array) -> tuple[Array, Array]:
    """Each integrand's peak and width; or one for all the points, if that suits them all.

    With shared nodes, whatever does not depend on the points is computed only once.
    """
    middle, width = centre.mean(axis=1, keepdims=True), scale.mean(axis=1, keepdims=True)
    are_alike = np.all((np.abs(centre - middle) < width) & (np.abs(scale - width) < width / 3))
    if centre.shape[1] < _MANY_POINTS or not are_alike:
        return _climb(log_f, centre, scale)
    centre, scale = _climb(lambda x: log_f(x).mean(axis=2, keepdims=True), middle, width)
    left, here, right = log_f(centre[:, None] + scale[:, None] * _STENCIL[1:4, None]).transpose(
        1, 0, 2
    )
    bend = 2 * here - left - right
    if np.all((bend > 0.5) & (bend < 2) & (np.abs(right - left) < 2 * bend)):
        return centre, scale / np.sqrt(np.maximum(bend.max(axis=1, keepdims=True), 1))
    return _climb(log_f, *np.broadcast_arrays(centre, scale, here)[:2])


def local_peaks(log_f: LogFunction, centre: Array, scale: Array) -> list[tuple[Array, Array]]:
    """Each integrand's few highest peaks, from a wide scan. One with fewer repeats its highest."""
    nodes = centre[:, None] + scale[:, None] * _SCAN
    logs = np.pad(log_f(nodes), [(0, 0), (1, 1), (0, 0)], constant_values=-np.inf)
    middle = logs[:, 1:-1]
    tops = np.where((middle > logs[:, :-2]) & (middle >= logs[:, 2:]), middle, -np.inf)
    count = np.clip((tops > -np.inf).sum(axis=1).max(), 1, _MOST_PEAKS)
    order = np.argsort(-tops, axis=1)[:, :count]
    order = np.where(np.take_along_axis(tops, order, 1) > -np.inf, order, order[:, :1])
    starts = centre[:, None] + scale[:, None] * _SCAN[order, 0]
    widths = scale[:, None] * np.gradient(_SCAN[:, 0])[order] / 3
    return [_climb(log_f, starts[:, i], widths[:, i]) for i in range(count)]


def _climb(log_f: LogFunction, centre: Array, scale: Array) -> tuple[Array, Array]:
    """Each integrand's peak and width, from parabolas through the best three of five points."""
    below, above = np.full(centre.shape, -np.inf), np.full(centre.shape, np.inf)
    for _ in range(_MOST_STEPS):
        logs = np.maximum(log_f(centre[:, None] + scale[:, None] * _STENCIL[:, None]), -1e300)
        best = logs.argmax(axis=1)
        middle = best.clip(1, 3)
        left, here, right = (
            np.take_along_axis(logs, middle[:, None] + i, 1)[:, 0] for i in (-1, 0, 1)
        )
        a, b, c = _STENCIL[middle - 1], _STENCIL[middle], _STENCIL[middle + 1]
        rise = (here - left) / (b - a)
        bend = 2 * (rise - (right - here) / (c - b)) / (c - a)
        is_inside, is_lost = best == middle, logs.max(axis=1) == -1e300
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
        width = np.where(bend > 0, bend**-0.5, np.inf).clip(np.where(is_inside, 0.03, 1), 4)
        is_settled = is_inside & (width > 0.5) & (width < 2.5) & (np.abs(vertex) < 1.5) | is_lost
        centre = np.where(is_lost, centre, np.clip(centre + scale * vertex, below, above))
        scale = np.where(is_lost, scale, scale * width)
        if is_settled.all():
            break
        scale = np.where(is_inside | is_lost, scale, np.minimum(scale, (above - below) / 3))
    return centre, scale


def line_rules(
    log_f: LogFunction, centre: Array, scale: Array, step: float, power: int = 0, reach: float = 0
) -> Rules:
    """Stretched trapezoid rules, out to |z| = `reach` and as far as tails times |z|^power need."""

    def evaluate(cells: Array) -> tuple[Array, Array]:
        z, log_slopes = stretch(step * cells[:, None])
        nodes = centre[:, None] + scale[:, None] * z
        return nodes, log_f(nodes) + log_slopes

    ends = [-int(np.ceil(_HALF_WIDTH / step)), int(np.ceil(_HALF_WIDTH / step))]
    parts = [evaluate(np.arange(ends[0], ends[1] + 1))]
    top = np.fmax(parts[0][1].max(axis=1), -1e300)
    for side, sign in ((0, -1), (-1, 1)):
        more = int(np.ceil(1 / step))
        while abs(ends[side]) * step < _FARTHEST:
            end = abs(stretch(np.asarray(step * ends[side]))[0])
            height = (parts[side][1][:, side] - top).max() + power * np.log(end)
            if end >= reach and not height > _RIM:
                break
            part = evaluate((ends[side] + sign * np.arange(1, more + 1))[::sign])
            parts = [part, *parts] if sign < 0 else [*parts, part]
            top = np.fmax(top, part[1].max(axis=1))
            ends[side], more = ends[side] + sign * more, more * 3 // 2 + 1
    nodes, logs = (
        parts[0]
        if len(parts) == 1
        else (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
    )
    heights = np.exp(logs - top[:, None])
    totals = heights.sum(axis=1)
    heights /= np.maximum(totals, 1e-300)[:, None]
    return Rules(nodes, heights, top + np.log(totals * step * scale))


def around_several(
    log_f: LogFunction, places: list[tuple[Array, Array]], step: float, power: int
) -> Rules:
    """Rules around several centres, for integrands with features of very different widths.

    Each takes the part of the integrand that lies where its own nodes are closest together, but
    a centre where there is next to nothing leaves that to the others.
    """
    parts = np.broadcast_arrays(*[part for place in places for part in place])
    centres, scales = np.array(parts[::2]), np.array(parts[1::2])
    heights = np.fmax(log_f(centres.swapaxes(0, 1)).swapaxes(0, 1), -1e300)
    masses = heights + np.log(scales)
    claims = np.fmax(heights - heights.max(axis=0), masses - masses.max(axis=0)).clip(_RIM, 0)

    def own_part(w: Array, own: int) -> Array:
        distances = 9 * scales[:, :, None] ** 2 + (w - centres[:, :, None]) ** 2
        logs = claims[:, :, None] - 2 * np.log(distances)
        return log_f(w) + logs[own] - log_sum(logs, axis=0)

    def rules(own: int) -> Rules:
        # Each has some share near the other centres too, perhaps across a valley.
        reach = (np.abs(centres - centres[own]) + 2 * scales) / scales[own] * (claims[own] > _RIM)
        return line_rules(partial(own_part, own=own), *places[own], step, power, reach.max())

    return joined([rules(own) for own in range(len(places))])


def joined(parts: list[Rules]) -> Rules:
    """The rules for the sums of some integrals."""
    if len(parts) == 1:
        return parts[0]
    log_totals = log_sum(np.array([part.log_totals for part in parts]), axis=0)
    shares = [p.shares * np.exp(p.log_totals - np.fmax(log_totals, -1e300))[:, None] for p in parts]
    nodes = [np.broadcast_to(part.nodes, part.shares.shape) for part in parts]
    return Rules(np.concatenate(nodes, axis=1), np.concatenate(shares, axis=1), log_totals)


def whole_number_rules(
    log_f: LogFunction, lower: Array, upper: Array, centre: Array
) -> Rules | None:
    """Sums over windows of whole numbers that hold the mass; None if those would be too long."""
    width = int(min((upper - lower).max() + 1, FIRST_WINDOW))
    while width <= _MOST_WHOLE_NUMBERS:
        first = np.maximum(np.minimum(np.round(centre) - width // 2, upper - width + 1), lower)
        nodes = first[:, None] + np.arange(width)[:, None]
        rules = listed_rules(log_f, nodes, nodes <= upper[:, None])
        is_cut = (first > lower) * rules.shares[:, 0] + (nodes[:, -1] < upper) * rules.shares[:, -1]
        # A window with no mass in it says nothing of the values beyond it.
        is_lost = (rules.log_totals == -np.inf) & (upper - lower >= width)
        if not is_cut.max() > 1e-15 and not (
            is_lost.all(axis=-1).any() and width < _MOST_WHOLE_NUMBERS
        ):
            return rules
        best = np.take_along_axis(nodes + 0 * rules.shares, rules.shares.argmax(axis=1)[:, None], 1)
        centre, width = best[:, 0], 2 * width
    return None


def listed_rules(log_f: LogFunction, nodes: Array, is_allowed: Array | bool = True) -> Rules:
    """Sums over the given values."""
    logs = np.where(is_allowed, log_f(nodes), -np.inf)
    log_totals = log_sum(logs, axis=1)
    return Rules(nodes, np.exp(logs - np.fmax(log_totals, -1e300)[:, None]), log_totals)


def pick(shares: Array, rng: np.random.Generator) -> Array:
    """One position along the second axis for each of the others, in proportion to the shares."""
    ends = shares.cumsum(axis=1)
    levels = rng.random(ends[:, -1].shape) * ends[:, -1]
    return np.minimum((ends <= levels[:, None]).sum(axis=1, keepdims=True), shares.shape[1] - 1)


def draw_between(rules: Rules, rng: np.random.Generator) -> Array:
    """One draw for each rule, with the log density taken as straight between its nodes."""
    logs = np.log(np.maximum(rules.shares, 1e-300))
    rises = np.diff(logs, axis=1) + 1e-12
    cell = pick(
        np.exp(logs[:, :-1]) * np.expm1(rises) / rises * (np.diff(rules.nodes, axis=1) > 0), rng
    )
    rise, left, right = (
        np.take_along_axis(a, cell, 1)[:, 0] for a in (rises, rules.nodes, rules.nodes[:, 1:])
    )
    return left + (right - left) * np.log1p(rng.random(rise.shape) * np.expm1(rise)) / rise
