"""One rule each for the one-dimensional integrals of a plate, all on arrays of one shape.

That shape is (members, nodes, points). Callers estimate the error by comparing two steps.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.columns import EVERY, BatchFunction, Columns, in_columns
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.tail_decay import tail_decay
from plainbayes.numerics.tolerances import HUGE, LEAST_DECAY, TINY
from plainbayes.numerics.trapezoid import trapezoid

# In stretched standard deviations: how far a rule goes at first. Then the farthest it goes, in z.
_HALF_WIDTH, _FARTHEST = 4.8, 1e14
# How far below the peak, in logs, a tail may be cut; and about the share that this can lose.
_DEPTH = 17.0
CUT_OFF = float(np.exp(-_DEPTH))


class PlateRules(NamedTuple):
    """Nodes in order, the share of its integral that each has, and the logs of the integrals."""

    nodes: Array
    shares: Array
    log_totals: Array

    def at_each_of(self, count: int) -> PlateRules:
        """The same with a column for each point, even if the points all share one rule."""
        return PlateRules(*[np.broadcast_to(part, (*part.shape[:-1], count)) for part in self])


def line_rules(
    log_f: BatchFunction, centre: Array, scale: Array, step: float, power: int = 0, reach: float = 0
) -> PlateRules:
    """Stretched trapezoid rules, out to |z| = `reach` and as far as tails times |z|^power need.

    A `centre` and `scale` of shape (members, 1) give nodes that all the points share.
    """

    def nodes(z: Array, columns: Columns) -> Array:
        return in_columns(centre, columns)[:, None] + in_columns(scale, columns)[:, None] * z.T

    half = int(np.ceil(_HALF_WIDTH / step))
    lattice = trapezoid(
        lambda z, columns: log_f(nodes(z, columns), columns),
        np.arange(-half, half + 1)[None],
        step,
        leap=int(np.ceil(1 / step)),
        depth=_DEPTH,
        power=power,
        reach=(reach, _FARTHEST),
    )
    assert lattice is not None
    shares = lattice.log_weights
    np.exp(np.subtract(shares, lattice.top[:, None], out=shares), out=shares)
    totals = shares.sum(axis=1)
    shares /= np.maximum(totals, TINY)[:, None]
    return PlateRules(nodes(lattice.z, EVERY), shares, lattice.top + np.log(totals * scale))


def around_several(
    log_f: BatchFunction, places: list[tuple[Array, Array]], step: float, power: int
) -> PlateRules:
    """PlateRules around several centres, for integrands with features of very different widths.

    Each takes the part of the integrand that lies where its own nodes are closest together, but
    a centre where there is next to nothing leaves that to the others: a partition of unity.
    """
    parts = np.broadcast_arrays(*[part for place in places for part in place])
    centres, scales = np.array(parts[::2]), np.array(parts[1::2])
    heights = np.fmax(log_f(centres.swapaxes(0, 1), EVERY).swapaxes(0, 1), -HUGE)
    masses = heights + np.log(scales)
    claims = np.fmax(heights - heights.max(axis=0), masses - masses.max(axis=0)).clip(-_DEPTH, 0)

    def own_part(w: Array, columns: Columns, own: int) -> Array:
        at, widths, logs = (in_columns(x, columns)[:, :, None] for x in (centres, scales, claims))
        squares = [9 * width**2 + (w - x) ** 2 for x, width in zip(at, widths, strict=True)]
        odds = np.exp(logs - logs[own])
        rivals = (odds[i] * (squares[own] / x) ** 2 for i, x in enumerate(squares) if i != own)
        return log_f(w, columns) - np.log1p(sum(rivals))

    def rules(own: int) -> PlateRules:
        # Each has some share near the other centres too, perhaps across a valley.
        reach = (
            (np.abs(centres - centres[own]) + 2 * scales) / scales[own] * (claims[own] > -_DEPTH)
        )
        return line_rules(partial(own_part, own=own), *places[own], step, power, reach.max())

    return joined([rules(own) for own in range(len(places))])


def joined(parts: list[PlateRules]) -> PlateRules:
    """The rules for the sums of some integrals."""
    if len(parts) == 1:
        return parts[0]
    log_totals = log_sum(np.array([part.log_totals for part in parts]), axis=0)
    shares = [p.shares * np.exp(p.log_totals - np.fmax(log_totals, -HUGE))[:, None] for p in parts]
    nodes = [np.broadcast_to(part.nodes, part.shares.shape) for part in parts]
    return PlateRules(np.concatenate(nodes, axis=1), np.concatenate(shares, axis=1), log_totals)


def beyond_ends(terms: Array, nodes: Array, is_weighed: Array, least: Array) -> tuple[Array, Array]:
    """What each sum of `terms` lacks past the ends of its rules, and the error of that.

    A power tail goes on as a geometric series, and one that does not fall adds ±inf. A rule ends
    where the next one starts, or where its nodes cannot be weighed. Terms under `least` end a tail.
    """
    rest, error = np.zeros((2, len(terms), terms.shape[2]))
    for way in (1, -1):
        own, weighed = terms[:, ::way], is_weighed[:, ::way]
        is_end = weighed.copy()
        is_end[:, :-1] &= ~weighed[:, 1:] | (way * np.diff(nodes[:, ::way], axis=1) < 0)
        ends = np.array(np.unravel_index(np.flatnonzero(is_end), is_end.shape))
        member, node, point = ends[:, (ends[1] > 1) & (abs(own[*ends]) > least[ends[0], ends[2]])]
        last = own[member[:, None], node[:, None] + np.arange(-2, 1), point[:, None]]
        rate, drift = tail_decay(np.arange(3), np.log(np.abs(last)))
        more = last[:, -1] / np.where(rate > LEAST_DECAY, np.expm1(rate), 0.0)
        np.add.at(rest, (member, point), more)
        np.add.at(error, (member, point), np.abs(more) * np.fmin(10 * abs(drift / rate), 1))
    return rest, np.where(np.isfinite(rest), error, np.inf)


def listed_rules(nodes: Array, logs: Array) -> PlateRules:
    """Sums over the given values."""
    log_totals = log_sum(logs, axis=1)
    return PlateRules(nodes, np.exp(logs - np.fmax(log_totals, -HUGE)[:, None]), log_totals)


def pick(shares: Array, rng: np.random.Generator) -> Array:
    """One position along the second axis for each of the others, in proportion to the shares."""
    ends = shares.cumsum(axis=1)
    levels = rng.random(ends[:, -1].shape) * ends[:, -1]
    return np.minimum((ends <= levels[:, None]).sum(axis=1, keepdims=True), shares.shape[1] - 1)


def draw_between(rules: PlateRules, rng: np.random.Generator) -> Array:
    """One draw for each rule, with the log density taken as straight between its nodes."""
    nodes, shares = rules.nodes, np.maximum(rules.shares, TINY)
    rises = np.diff(np.log(shares), axis=1) + 1e-12
    cell = pick(shares[:, :-1] * np.expm1(rises) / rises * (np.diff(nodes, axis=1) > 0), rng)
    rise, left, right = (np.take_along_axis(a, cell, 1)[:, 0] for a in (rises, nodes, nodes[:, 1:]))
    return left + (right - left) * np.log1p(rng.random(rise.shape) * np.expm1(rise)) / rise
