"""A contest between members of one family, on one grid that they all share."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from plainbayes.distributions.contest.scores import Score
from plainbayes.distributions.contest.shared import checked, sum_of_others
from plainbayes.distributions.numerical.averages import log_integral
from plainbayes.numerics import Array

# The sizes of the fixed rules that are tried before an adaptive one.
_GRID_SIZES = (64, 192)
# With many options, the adaptive rule costs more than even these.
_FINE_GRID_SIZES, _MANY_OPTIONS = (768, 3072), 5
_BLOCK = 1 << 15


def of_one_family(score: Any, parameters: Array) -> Array:
    """The chances and losses, in the shape of the `parameters`: (2, options, *members)."""
    count = parameters.shape[1]
    sizes = _GRID_SIZES + (_FINE_GRID_SIZES if count >= _MANY_OPTIONS else ())
    if parameters.ndim == 2:
        # Without an axis of members, much of the work is on scalars, which is quicker.
        for points in sizes:
            results, is_good = _on_grid(score(parameters), points)
            if is_good:
                return results
        sizes = ()
    flat = parameters.reshape(2, count, -1)
    results, todo = np.empty(flat.shape), np.arange(flat.shape[-1])
    for points in sizes:
        step, failed = max(_BLOCK // (count * points), 1), [todo[:0]]
        for first in range(0, len(todo), step):
            block = todo[first : first + step]
            results[:, :, block], is_good = _on_grid(score(flat[:, :, block]), points)
            failed.append(block[~is_good])
        todo = np.concatenate(failed)
    if todo.size:
        results[:, :, todo] = _adaptively(score, flat[:, :, todo])
    return results.reshape(parameters.shape)


def _integrands(score: Score, t: Array, stretch: Any = 1.0) -> Array:
    """The two integrands of each option at `t`: shape (2, options, *members, points)."""
    density, below, above, slope = score.evaluate(t)
    if len(below) == 2:
        others_below, any_above = below[::-1], above[::-1]
    else:
        logs = sum_of_others(np.where(above < 0.5, np.log1p(-above), np.log(below)))
        others_below, any_above = np.exp(logs), -np.expm1(logs)
    return np.array([density * others_below, below * any_above * slope]) * stretch


@cache
def _grid(points: int) -> tuple[Array, Array]:
    """Even steps, and weights for: the total, two waves that are nearly too short, and the ends."""
    k = np.arange(points)
    waves = np.cos(3 * k), np.sin(3 * k)
    weights = np.column_stack([k >= 0, *waves, 1e6 * (k % (points - 1) == 0)])
    return k / (points - 1), weights / (points - 1)


def _on_grid(score: Score, points: int) -> tuple[Array, Array]:
    """The stretched trapezoid rule, and the members for which it can be trusted."""
    steps, weights = _grid(points)
    centre, width, (left, right) = score.centre, score.width, score.tails
    reach = 7 * width
    lower, first, narrowest = np.minimum.reduce([centre - reach - 24 * left, centre, width], 1)
    upper, last = np.maximum.reduce([centre + reach + 24 * right, centre], 1)
    middle, unit = (first + last) / 2, 4 * narrowest
    start = np.arcsinh((lower - middle) / unit)
    length = np.arcsinh((upper - middle) / unit) - start
    v = start[..., None] + length[..., None] * steps
    t = middle[..., None] + unit[..., None] * np.sinh(v)
    sums = _integrands(score, t, (unit * length)[..., None] * np.cosh(v)) @ weights
    # The rule errs by the size of waves half as long as those, which is at most about their square.
    totals = sums[..., 0]
    is_smooth = np.add.reduce(abs(sums[..., 1:]), -1) <= 1e-5 * totals + 1e-290
    if not is_smooth.all():
        _use_favourite(score.mean, totals, is_smooth)
    # Steps that are many widths long could pass over an option and see nothing but zeros.
    is_seen = length * (last - middle) < 8 * points * unit
    total = np.add.reduce(totals[0])
    totals[0] /= total
    return totals, np.logical_and.reduce(is_smooth, (0, 1)) & is_seen & (abs(total - 1) < 1e-9)


def _use_favourite(means: Array, totals: Array, is_smooth: Array) -> None:
    """Put in what the grid need not resolve.

    The favourite's chance is what the others leave, and their losses exceed its own by the
    differences of the means.
    """
    favourite = means.argmax(axis=0), *np.indices(means.shape[1:], sparse=True)
    chances, losses = totals
    own, chances[favourite] = chances[favourite], 0.0
    rest = chances.sum(axis=0)
    chances[favourite] = np.where(rest < 0.5, 1 - rest, own)
    is_smooth[0][favourite] |= rest < 0.5
    losses[:] = losses[favourite] + (means[favourite] - means)
    is_smooth[1] = is_smooth[1][favourite]


def _adaptively(score: Any, parameters: Array) -> Array:
    whole = score(parameters)
    centre, width = whole.centre, whole.width

    def log_f(t: Array, rows: Array) -> Array:
        kind, option, member = np.unravel_index(rows, parameters.shape)
        terms = _integrands(score(parameters[:, :, member]), t)
        return np.log(terms[kind, option, np.arange(len(rows))])

    places = [*centre, (centre.min(axis=0) + centre.max(axis=0)) / 2]
    bulk = centre, np.minimum(width, 1e3 * width.min(axis=0))
    return checked(np.exp(log_integral(log_f, parameters.shape, (-np.inf, np.inf), places, bulk)))
