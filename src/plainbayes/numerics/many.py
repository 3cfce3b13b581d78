"""One rule each for a great many smooth one-dimensional integrals, all on arrays of one shape.

`log_f` takes and returns arrays of shape (members, nodes, points).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.rules import stretch

LogFunction = Callable[[Array], Array]

_STEP, _HALF_WIDTH = 0.5, 10
_MOST_HALVINGS = 4
_MOST_NEWTON_STEPS = 50
_FARTHEST = 72.0
_RIM = np.exp(-22.0)
_MOST_WHOLE_NUMBERS = 1 << 14
_SIDES = np.array([-1.0, 0.0, 1.0])[:, None]


class Rules(NamedTuple):
    """Nodes in order, the share of its integral that each has, and the logs of the integrals."""

    nodes: Array
    shares: Array
    log_totals: Array


def peaks(log_f: LogFunction, centre: Array, scale: Array) -> tuple[Array, Array]:
    """Each integrand's peak and width, by Newton's method kept inside a bracket."""
    below, above, stride = np.full(centre.shape, -np.inf), np.full(centre.shape, np.inf), 3 * scale
    for _ in range(_MOST_NEWTON_STEPS):
        left, middle, right = log_f(centre[:, None] + scale[:, None] * _SIDES).transpose(1, 0, 2)
        slope, bend = (right - left) / 2, 2 * middle - left - right
        is_curved = (bend > 1e-3) & (bend < np.inf)
        is_rising = right > left
        step = np.where(is_curved, scale * slope / bend, np.where(is_rising, stride, -stride))
        is_lost = ~(np.fmax(left, right) > -np.inf)
        if np.all((is_curved & (slope * slope < 0.5 * bend) & (bend < 9) & (bend > 0.2)) | is_lost):
            return np.where(is_lost, centre, centre + step), np.where(
                is_lost, scale, scale / np.sqrt(bend)
            )
        # Only a neighbour that is higher shows for sure which side the peak is on.
        below, above = (
            np.where(right > middle, centre, below),
            np.where(left > middle, centre, above),
        )
        is_slow = is_curved & (bend > 1e4) & (np.abs(step) < scale)
        target = centre + np.where(
            is_slow, np.sign(step) * scale, np.clip(step, -10 * stride, 10 * stride)
        )
        target = np.where((target > below) & (target < above), target, (below + above) / 2)
        is_bracketed = above - below < np.inf
        centre = np.where(np.isfinite(target) & ~is_lost, target, centre)
        narrowing = np.where(is_curved, np.clip(bend, 0.1, 1e4), np.where(bend == np.inf, 16, 0.5))
        scale = np.minimum(scale / np.sqrt(narrowing), above - below)
        stride = np.where(is_bracketed, stride, 2 * stride)
    return centre, scale


def line_rules(
    log_f: LogFunction,
    centre: Array,
    scale: Array,
    tol: float,
    extra_halvings: int = 0,
    power: int = 0,
) -> Rules:
    """Stretched trapezoid rules, as wide as the tails need (times |z|^power) and as fine as `tol`."""

    def evaluate(t: Array) -> Array:
        z, log_slopes = stretch(t[:, None])
        return log_f(centre[:, None] + scale[:, None] * z) + log_slopes

    step, t = _STEP, _STEP * np.arange(-_HALF_WIDTH, _HALF_WIDTH + 1)
    logs = evaluate(t)
    while True:
        top = np.fmax(logs.max(axis=1, keepdims=True), -1e300)
        heights = np.exp(logs - top)
        sizes = np.abs(stretch(t[[0, -1]])[0]) ** power
        wider = [
            side
            for side in (0, -1)
            if heights[:, side].max() * sizes[side] > _RIM and abs(t[side]) < _FARTHEST
        ]
        if not wider:
            break
        for side in wider:
            more = t[side] + np.sign(t[side]) * step * np.arange(1, 2 * (len(t) // 10) + 1)
            pair = [(t, logs), (more, evaluate(more))]
            t = np.concatenate([each for each, _ in pair])
            order = np.argsort(t)
            t, logs = t[order], np.concatenate([each for _, each in pair], axis=1)[:, order]
    for halvings in range(_MOST_HALVINGS + extra_halvings + 1):
        totals = heights.sum(axis=1)
        gaps = 2 * heights[:, ::2].sum(axis=1) / np.maximum(totals, 1e-300) - (totals > 0)
        # Halving the step squares the error, and the members' errors partly cancel.
        if np.sqrt((gaps**4).sum(axis=0).max()) <= tol or halvings >= _MOST_HALVINGS:
            if not extra_halvings:
                break
            extra_halvings -= 1
        step, t = step / 2, np.linspace(t[0], t[-1], 2 * len(t) - 1)
        finer = np.empty((len(logs), len(t), logs.shape[2]))
        finer[:, ::2], finer[:, 1::2] = logs, evaluate(t[1::2])
        logs, top = finer, np.fmax(finer.max(axis=1, keepdims=True), -1e300)
        heights = np.exp(logs - top)
    totals = heights.sum(axis=1)
    nodes = centre[:, None] + scale[:, None] * stretch(t[:, None])[0]
    heights /= np.maximum(totals, 1e-300)[:, None]
    return Rules(nodes, heights, top[:, 0] + np.log(totals * step * scale))


def whole_number_rules(
    log_f: LogFunction, lower: Array, upper: Array, centre: Array
) -> Rules | None:
    """Sums over windows of whole numbers that hold the mass; None if those would be too long."""
    width = int(min((upper - lower).max() + 1, 64))
    while width <= _MOST_WHOLE_NUMBERS:
        first = np.maximum(np.minimum(np.round(centre) - width // 2, upper - width + 1), lower)
        nodes = first[:, None] + np.arange(width)[:, None]
        rules = listed_rules(log_f, nodes, nodes <= upper[:, None])
        is_cut = (first > lower) * rules.shares[:, 0] + (nodes[:, -1] < upper) * rules.shares[:, -1]
        if not is_cut.max() > 1e-15:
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
    cell = pick(np.exp(logs[:, :-1]) * np.expm1(rises) / rises, rng)
    rise, left, right = (
        np.take_along_axis(a, cell, 1)[:, 0] for a in (rises, rules.nodes, rules.nodes[:, 1:])
    )
    return left + (right - left) * np.log1p(rng.random(rise.shape) * np.expm1(rise)) / rise
