"""Means of positive functions under a whole batch of distributions at once, in log space."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.numerical.density import TOLERANCE, WORST_ERROR, cuts
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import AccuracyError
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.quadrature import integrate
from plainbayes.numerics.series import summation_rule

# A function of points, of shape (rows, k), and of the flat index of the member for each row.
RowFunction = Callable[[Array, Array], Array]

_BLOCK = 1 << 18
_WIDEST_WINDOW = 20_000


def flat(values: Any, shape: tuple[int, ...]) -> Array:
    """One float for each member of a batch of this shape."""
    return np.broadcast_to(np.asarray(values, dtype=float), shape).ravel()


def members(d: Distribution, shape: tuple[int, ...]) -> Callable[[Array], Distribution]:
    """A function from flat indices into a batch of this shape to a column of those members."""
    if not d.shape:
        return lambda _: d

    def flatten(value: Any, event_ndim: int) -> Any:
        if np.ndim(value) <= event_ndim:
            return value
        event = value.shape[value.ndim - event_ndim :]
        return np.broadcast_to(value, shape + event).reshape(-1, 1, *event)

    column = d.map_parameters(flatten)
    return lambda rows: column.map_parameters(lambda v, ndim: v[rows] if np.ndim(v) > ndim else v)


def corners(d: Distribution) -> list[Any]:
    """The places where the density of `d` starts, stops, bends or peaks."""
    return [*d.support(), *(d.kinks() if d.shape else cuts(d))]


def log_integral(
    log_f: RowFunction,
    shape: tuple[int, ...],
    limits: Any,
    places: list[Any],
    bulk: Any,
    noise: float = TOLERANCE,
) -> Array:
    """log ∫ exp(log_f) between the limits, for each member; `places` are where it is not smooth."""
    lower, upper, centre, scale = (flat(value, shape) for value in (*limits, *bulk))
    upper = np.maximum(lower, upper)
    edges = np.empty((*shape, len(places) + 2))
    for column, place in enumerate([*places, -np.inf, np.inf]):
        edges[..., column] = place
    edges = np.fmin(np.fmax(edges.reshape(len(lower), -1), lower[:, None]), upper[:, None])
    edges.sort(axis=1)
    # The far tails of an interpolated function are rough, and not worth a long chase.
    budget = 400 if noise <= TOLERANCE else 30
    aims: Any = {"tol": TOLERANCE, "noise": noise, "max_panels": budget + 10 * len(places)}
    panels = integrate(log_f, edges, centre=centre, scale=scale, **aims)
    _check(panels.log_total, panels.error)
    return panels.log_total.reshape(shape)


def log_average(
    d: Distribution,
    log_g: RowFunction,
    shape: tuple[int, ...],
    limits: tuple[Any, Any] = (-np.inf, np.inf),
    places: Any = (),
    noise: float = TOLERANCE,
) -> Array:
    """log E[g(x)] for each member, where g is 0 outside `limits` and not smooth at `places`."""
    if isinstance(d, Pmf):
        possible = d.log_probs > -np.inf
        values, logs = d.values[possible] * 1.0, d.log_probs[possible]
        sums = [
            log_sum(logs + log_g(np.tile(values, (len(rows), 1)), rows), axis=1)
            for rows in _blocks(np.arange(math.prod(shape)), len(values))
        ]
        return np.concatenate([np.empty(0), *sums]).reshape(shape)
    member, (least, greatest) = members(d, shape), d.support()
    lower, upper = np.maximum(least, limits[0]), np.minimum(greatest, limits[1])

    def log_f(x: Array, rows: Array) -> Array:
        return member(rows).log_density(x) + log_g(x, rows)

    if d.is_discrete:
        arguments = (flat(v, shape) for v in (np.ceil(lower), np.floor(upper), *d._bulk()))
        return _log_sums(log_f, *arguments).reshape(shape)
    places = [*corners(d)[2:], *places]
    return log_integral(log_f, shape, (lower, upper), places, d._bulk(), noise)


def _log_sums(log_f: RowFunction, lower: Array, upper: Array, centre: Array, width: Array) -> Array:
    """Sums over whole numbers: together in ever wider windows, and then the rest one by one."""
    totals, todo = np.full(len(lower), -np.inf), np.flatnonzero(lower <= upper)
    size = int(np.fmin(24 * width[todo].max(initial=0), _WIDEST_WINDOW)) + 64
    while todo.size and size < _WIDEST_WINDOW:
        count, unfinished = int(min(size, (upper - lower)[todo].max() + 1)), []
        for rows in _blocks(todo, count):
            first = np.fmin(np.round(centre[rows]) - count // 2, upper[rows] - count + 1)
            k = np.fmax(first, lower[rows])[:, None] + np.arange(count)
            logs = np.where(k <= upper[rows, None], np.fmax(log_f(k, rows), -np.inf), -np.inf)
            totals[rows] = log_sum(logs, axis=1)
            is_small = logs[:, [0, -1]] < totals[rows, None] - 40
            is_limit = np.column_stack([k[:, 0] <= lower[rows], k[:, -1] >= upper[rows]])
            unfinished.append(rows[~(is_small | is_limit).all(axis=1)])
        todo, size = np.concatenate(unfinished), size * 8
    for rows in todo[:, None]:
        rule = summation_rule(
            lambda k, rows=rows: log_f(k[None], rows)[0],  # type: ignore[misc]
            lower[rows[0]],
            upper[rows[0]],
            start=centre[rows[0]],
        )
        _check(np.array(rule.log_total), np.array(rule.error))
        totals[rows] = rule.log_total
    return totals


def _blocks(rows: Array, width: int) -> list[Array]:
    step = max(_BLOCK // width, 1)
    return [rows[first : first + step] for first in range(0, len(rows), step)]


def _check(log_totals: Array, errors: Array) -> None:
    worst = errors[(log_totals > -50) & (log_totals < np.inf)].max(initial=0)
    if worst > 100 * WORST_ERROR:
        raise AccuracyError(
            f"These distributions are too irregular to combine: the error is about {worst:.1g}. "
            "Truncate them, or use tables, from on_grid."
        )
