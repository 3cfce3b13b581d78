"""Which of several independent draws is the greatest, and by how much each falls short.

With f and F for the densities and cdfs of the options,

    P(i is best) = ∫ fᵢ · ∏ⱼ≠ᵢ Fⱼ dx        E[best − i] = ∫ Fᵢ · (1 − ∏ⱼ≠ᵢ Fⱼ) dx

Neither subtracts nearly equal numbers, so small answers keep their relative accuracy.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.arithmetic import require_broadcast
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.distributions.numerical.averages import corners, log_average, log_integral, members
from plainbayes.distributions.numerical.density import WORST_ERROR, tabulated
from plainbayes.distributions.scores import SCORES
from plainbayes.distributions.tables.conversion import table_for
from plainbayes.errors import AccuracyError
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_complement

# The sizes of the fixed rules that are tried before an adaptive one.
_GRID_SIZES = (64, 192)
# With many options, the adaptive rule costs more than even these.
_FINE_GRID_SIZES, _MANY_OPTIONS = (768, 3072), 5
_BLOCK = 1 << 15


def contest(options: list[Any], with_losses: bool = True) -> tuple[Array, Array]:
    """Each option's chance of being best, with ties split evenly, and its expected loss.

    The options are along the first axis of both arrays, and their common batch along the others.
    """
    shape, family = require_broadcast(options), type(options[0])
    for option in options:
        option._require("chance of being best")
    with np.errstate(all="ignore"):
        if len(options) == 1:
            return np.ones((1, *shape)), np.zeros((1, *shape))
        if family in SCORES and all(type(option) is family for option in options):
            results = _of_one_family(SCORES[family], options, shape)
        elif shape and any(option.is_discrete for option in options):
            results = _one_by_one(options, shape, with_losses)
        else:
            results = _of_any(options, shape, with_losses)
    chances, losses = results.reshape(2, len(options), *shape)
    return np.minimum(chances, 1), losses


def _of_one_family(score: Any, options: list[Any], shape: tuple[int, ...]) -> Array:
    count, size = len(options), math.prod(shape)
    rows = [option.parameters for option in options]
    if shape:
        rows = [[np.broadcast_to(value, shape) for value in row] for row in rows]
    parameters = np.array(rows).reshape(count, 2, size, 1).swapaxes(0, 1)
    results, todo = np.empty((2, count, size)), np.arange(size)
    for points in _GRID_SIZES + (_FINE_GRID_SIZES if count >= _MANY_OPTIONS else ()):
        step, failed = max(_BLOCK // (count * points), 1), []
        for first in range(0, len(todo), step):
            block = todo[first : first + step]
            results[:, :, block], is_good = _on_grid(score(*parameters[:, :, block]), points)
            failed.append(block[~is_good])
        todo = np.concatenate([todo[:0], *failed])
        if not todo.size:
            return results
    results[:, :, todo] = _adaptively(score, parameters[:, :, todo])
    return results


def _integrands(score: Any, t: Array) -> Array:
    """The two integrands of each option at `t`: shape (2, options, members, points)."""
    density, below, above, slope = score.evaluate(t)
    if len(below) == 2:
        others_below, any_above = below[::-1], above[::-1]
    else:
        logs = _sum_of_others(np.where(above < 0.5, np.log1p(-above), np.log(below)))
        others_below, any_above = np.exp(logs), -np.expm1(logs)
    return np.array([density * others_below, below * any_above * slope])


@cache
def _grid(points: int) -> tuple[Array, Array]:
    """Even steps, and weights for: the total, two waves that are nearly too short, and the ends."""
    k = np.arange(points)
    waves = np.cos(3 * k), np.sin(3 * k)
    return k / (points - 1), np.column_stack([k >= 0, *waves, 1e6 * (k % (points - 1) == 0)])


def _on_grid(score: Any, points: int) -> tuple[Array, Array]:
    """The trapezoid rule on one grid that all the options share, and where it can be trusted."""
    steps, weights = _grid(points)
    lower = (score.centre - 7 * score.width - 24 * score.tails[0]).min(axis=0)
    upper = (score.centre + 7 * score.width + 24 * score.tails[1]).max(axis=0)
    last = score.centre.max(axis=0)
    middle = (score.centre.min(axis=0) + last) / 2
    unit = 4 * score.width.min(axis=0)
    start, stop = np.arcsinh((lower - middle) / unit), np.arcsinh((upper - middle) / unit)
    v = start + (stop - start) * steps
    terms = _integrands(score, middle + unit * np.sinh(v))
    terms *= np.cosh(v) * (unit * (stop - start) / (points - 1))
    sums = terms @ weights
    totals = sums[..., 0]
    # The rule errs by the size of waves half as long as these, which is at most about their square.
    is_smooth = abs(sums[..., 1:]).sum(axis=-1) <= 1e-5 * totals + 1e-290
    # The grid need not resolve the favourite, whose chance is what the others leave, nor the
    # others' losses, which exceed the favourite's by the differences of the means.
    means = score.mean[..., 0]
    favourite = means.argmax(axis=0), np.arange(means.shape[1])
    chances, losses = totals
    own, chances[favourite] = chances[favourite], 0.0
    rest = chances.sum(axis=0)
    chances[favourite] = np.where(rest < 0.5, 1 - rest, own)
    is_smooth[0][favourite] |= rest < 0.5
    losses[:] = losses[favourite] + (means[favourite] - means)
    is_good = is_smooth[0].all(axis=0) & is_smooth[1][favourite]
    # Steps that are many widths long could pass over an option and see nothing but zeros.
    is_seen = (stop - start) * (last - middle) < 8 * points * unit
    return totals, is_good & is_seen[:, 0] & (abs(chances.sum(axis=0) - 1) < 1e-9)


def _adaptively(score: Any, parameters: Array) -> Array:
    count, size = parameters.shape[1:3]
    whole, shape = score(*parameters), (2, count, size)
    centre, width = whole.centre[..., 0], whole.width[..., 0]

    def log_f(t: Array, rows: Array) -> Array:
        kind, option, member = np.unravel_index(rows, shape)
        terms = _integrands(score(*parameters[:, :, member]), t)
        return np.log(terms[kind, option, np.arange(len(rows))])

    places = [*centre, (centre.min(axis=0) + centre.max(axis=0)) / 2]
    bulk = centre, np.minimum(width, 1e3 * width.min(axis=0))
    return _checked(np.exp(log_integral(log_f, shape, (-np.inf, np.inf), places, bulk)))


def _one_by_one(options: list[Any], shape: tuple[int, ...], with_losses: bool) -> Array:
    results = np.empty((2, len(options), *shape))
    for index in np.ndindex(shape):
        chosen = [_member(option, index) for option in options]
        results[(..., *index)] = _of_any(chosen, (), with_losses)
    return results


def _member(d: Distribution, index: tuple[int, ...]) -> Distribution:
    own = index[len(index) - len(d.shape) :]
    return d[tuple(i % n for i, n in zip(own, d.shape, strict=True))] if d.shape else d


def _of_any(options: list[Any], shape: tuple[int, ...], with_losses: bool) -> Array:
    options = [getattr(d, "resolved", d) for d in options]
    options = [
        table_for(d, "A contest") if d.is_discrete else tabulated(d) if type(d) is Mixture else d
        for d in options
    ]
    columns = [members(d, shape) for d in options]
    places = [
        x for d in options for x in (d.values if d.is_discrete else [*corners(d), d._bulk()[0]])
    ]
    results = np.zeros((2, len(options), *shape))
    for i, option in enumerate(options):
        others = columns[:i] + columns[i + 1 :]

        def log_wins(x: Array, rows: Array, others: Any = others, option: Any = option) -> Array:
            return _log_wins([other(rows) for other in others], x, option.is_discrete)

        results[0, i] = np.exp(log_average(option, log_wins, shape, places=places))
    if with_losses:
        results[1] = _losses(options, shape, places)
    return _checked(results)


def _log_wins(others: list[Any], x: Array, may_tie: bool) -> Any:
    """The log chance that a draw of `x` is the one picked as best."""
    logs = sum(other._logcdf(x) for other in others)
    tables = [other for other in others if other.is_discrete and may_tie]
    if not tables:
        return logs
    # Ties are broken by a uniform draw u for each option; the mean over u is of a polynomial.
    u, weights = np.polynomial.legendre.leggauss(len(tables) // 2 + 1)
    ties = [np.exp(np.fmin(table._logpmf(x) - table._logcdf(x), 0)) for table in tables]
    return logs + np.log(math.prod(1 - tie[..., None] * (1 + u) / 2 for tie in ties) @ weights / 2)


def _losses(options: list[Any], shape: tuple[int, ...], places: list[Any]) -> Array:
    def log_shortfalls(x: Array, chosen: list[Any]) -> Array:
        logs = np.array([d._logcdf(x) for d in chosen])
        return logs + log_complement(_sum_of_others(logs))

    if all(d.is_discrete for d in options):
        x = np.unique(np.array(places, dtype=float))
        return np.exp(log_shortfalls(x[:-1], options)) @ np.diff(x)
    whole = (len(options), *shape)
    columns = [members(d, whole) for d in options]

    def log_f(x: Array, rows: Array) -> Array:
        logs = log_shortfalls(x, [column(rows) for column in columns])
        return logs[rows // math.prod(shape), np.arange(len(rows))]

    bulks = np.array([[np.broadcast_to(v, shape) for v in d._bulk()] for d in options])
    bulk = bulks[:, 0], bulks[:, 1].max(axis=0)
    return np.exp(log_integral(log_f, whole, (-np.inf, np.inf), places, bulk))


def _sum_of_others(logs: Array) -> Array:
    """For each entry of the first axis, the sum of all the others, without subtracting."""
    sums = np.zeros(logs.shape)
    sums[1:] = logs[:-1].cumsum(axis=0)
    sums[:-1] += logs[:0:-1].cumsum(axis=0)[::-1]
    return sums


def _checked(results: Array) -> Array:
    miss = abs(results[0].sum(axis=0) - 1)
    if not everywhere(miss < WORST_ERROR):
        raise AccuracyError(
            f"The chances of being best miss a total of 1 by {np.max(miss):.1g}, since the options "
            "are too irregular to integrate. Truncate them, or use tables, from on_grid."
        )
    return results
