"""Means of positive functions under a whole batch of distributions at once, in log space."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.affine import Affine
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.distributions.numerical.density import cuts
from plainbayes.distributions.parameterised import Interval
from plainbayes.distributions.protocol import Bulk
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import AccuracyError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.quadrature import Panels, integrate
from plainbayes.numerics.series import SummationRule, summation_rule
from plainbayes.numerics.special import unit_for
from plainbayes.numerics.tolerances import AIM, EPS, LOG_NOISY, TOLERANCE
from plainbayes.numerics.windows import FIRST_WINDOW, WIDEST_WINDOW, window

# A function of points, of shape (rows, k), and of the flat index of the member for each row.
RowFunction = Callable[[Array, Array], Array]

_BLOCK = 1 << 18
# Up to this many values are all added, if they may have several peaks.
_SHORT = 4000
_FEW_COMPONENTS = 8


def flat(values: ArrayLike, shape: tuple[int, ...]) -> Array:
    """One float for each member of a batch of this shape."""
    return np.broadcast_to(np.asarray(values, dtype=float), shape).ravel()


def members(d: Distribution, shape: tuple[int, ...]) -> Callable[[Array], Distribution]:
    """A function from flat indices into a batch of this shape to a column of those members."""
    if not d.shape:
        return lambda _: d

    def flatten(value: Array, event_ndim: int) -> Array:
        if np.ndim(value) <= event_ndim:
            return value
        event = value.shape[value.ndim - event_ndim :]
        return np.broadcast_to(value, shape + event).reshape(-1, 1, *event)

    column = d.map_parameters(flatten)
    return lambda rows: column.map_parameters(lambda v, ndim: v[rows] if np.ndim(v) > ndim else v)


def corners(d: Distribution) -> list[Numbers]:
    """The places where the density of `d` starts, stops, bends or peaks."""
    return [*d.support(), *(d.kinks() if d.shape else cuts(d))]


def log_integral(
    log_f: RowFunction,
    shape: tuple[int, ...],
    limits: Interval,
    places: Sequence[Numbers],
    bulk: Bulk,
    noise: float = TOLERANCE,
    report: Callable[[float], object] = float,
) -> Array:
    """log ∫ exp(log_f) between the limits, for each member; `places` are where it is not smooth.

    `report` is told the worst relative error.
    """
    lower, upper, centre, scale = (flat(value, shape) for value in (*limits, *bulk))
    edges = _edges(shape, lower, upper, places)

    def attempt(log_f: RowFunction, budget: int) -> Panels:
        most = budget + 10 * len(places)
        return integrate(log_f, edges, centre=centre, scale=scale, noise=noise, max_panels=most)

    def without_noise(x: Array, rows: Array) -> Array:
        """Among logs so low that they are mostly rounding, a tail may seem not to fall."""
        logs = log_f(x, rows)
        return np.where(logs > LOG_NOISY, logs, -np.inf)

    # The far tails of an interpolated function are rough, and seldom worth a long chase.
    panels = attempt(log_f, 400 if noise <= TOLERANCE else 30)
    logs, errors = panels.log_total, panels.error
    if (is_doubtful := ~(logs < np.inf) | _is_refused(logs, errors)).any():
        panels = attempt(without_noise, 400)
        logs, errors = np.where(is_doubtful, [panels.log_total, panels.error], [logs, errors])
    report(_check(logs, errors))
    return logs.reshape(shape)


def log_average(
    d: Distribution,
    log_g: RowFunction,
    shape: tuple[int, ...],
    limits: Interval = (-np.inf, np.inf),
    places: Sequence[Numbers] = (),
    noise: float = TOLERANCE,
    report: Callable[[float], object] = float,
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
    if d.is_discrete and isinstance(d, Affine):
        # Sums run over neighbouring whole numbers, so they go over the base.
        moved: Any = members(d, shape)
        first, last = (d.to_base(limit) for limit in limits)
        limits = np.where(d.factor > 0, first, last), np.where(d.factor > 0, last, first)
        return log_average(
            d.base, lambda k, rows: log_g(moved(rows).from_base(k), rows), shape, limits
        )
    if d.is_discrete and isinstance(d, Mixture) and d.component_count <= _FEW_COMPONENTS:
        # A sum ends where its terms fade, which may be in the valley between two components.
        parts = [log_average(part, log_g, shape, limits) for part in d.one_by_one()]
        return log_sum(np.stack(parts, axis=-1) + d.log_weights, axis=-1)
    member, (least, greatest) = members(d, shape), d.support()
    lower, upper = np.maximum(least, limits[0]), np.minimum(greatest, limits[1])

    def log_f(x: Array, rows: Array) -> Array:
        return member(rows).log_density(x) + log_g(x, rows)

    if d.is_discrete:
        centre, width = d.bulk()
        width = width if d.turns_once else np.where(greatest - least < _SHORT, np.inf, width)
        arguments = (flat(v, shape) for v in (np.ceil(lower), np.floor(upper), centre, width))
        totals = np.full(math.prod(shape), -np.inf)
        for rows, _, logs in _sums(log_f, *arguments):
            totals[rows] = log_sum(logs, axis=1)
        return totals.reshape(shape)
    places = [*corners(d)[2:], *places]
    return log_integral(log_f, shape, (lower, upper), places, d.bulk(), noise, report)


def batch_moments(d: Distribution) -> tuple[Array, Array]:
    """The mean and variance of each member of a batch that has one peak and light tails."""
    (lower, upper), (centre, width) = d.support(), d.bulk()
    lower, upper, centre, width = (flat(v, d.shape) for v in (lower, upper, centre, width))
    member = members(d, d.shape)

    def log_f(x: Array, rows: Array) -> Array:
        return member(rows).log_density(x)

    if d.is_discrete:
        totals, unit = np.full((3, len(lower)), np.nan), np.ones(1)
        for rows, k, logs in _sums(log_f, lower, upper, centre, width):
            shares, offsets = np.exp(logs), k - centre[rows, None]
            totals[:, rows] = [(shares * offsets**j).sum(axis=1) for j in range(3)]
    else:
        edges = _edges(d.shape, lower, upper, list(d.kinks()))
        panels = integrate(log_f, edges, centre=centre, scale=width, tol=1e-12)
        unit = unit_for(width)
        offsets = (panels.nodes - centre[panels.owner, None]) / unit[panels.owner, None]
        totals = np.array([panels.average(offsets**j) for j in range(3)])
    shift, square = totals[1:] / totals[0]
    mean, var = centre + shift * unit, (square - shift**2) * unit * unit
    return mean.reshape(d.shape), var.reshape(d.shape)


def _edges(shape: tuple[int, ...], lower: Array, upper: Array, places: Sequence[Numbers]) -> Array:
    """A sorted row for each member: its limits, and the places moved to lie between them."""
    edges = np.empty((*shape, len(places) + 2))
    for column, place in enumerate([*places, -np.inf, np.inf]):
        edges[..., column] = place
    edges = edges.reshape(-1, len(places) + 2)
    return np.sort(np.fmin(np.fmax(edges, lower[:, None]), np.maximum(lower, upper)[:, None]))


def _sums(
    log_f: RowFunction, lower: Array, upper: Array, centre: Array, width: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Some members at a time, with the nodes and log weights of their sums over whole numbers.

    Windows serve many members at once. One that needs too wide a window gets a rule of its own.
    """
    todo, size = np.flatnonzero(lower <= upper), FIRST_WINDOW
    least_sizes = np.fmin(24 * width, upper - lower + 1)
    while todo.size and size <= WIDEST_WINDOW:
        is_ready = least_sizes[todo] <= size
        ready, unfinished = todo[is_ready], [todo[~is_ready]]
        for rows in _blocks(ready, size):
            terms = partial(_in_one_column, log_f, rows)
            found = window(terms, lower[rows, None], upper[rows, None], centre[rows, None], size)
            is_done = found.error[:, 0] < EPS
            yield rows[is_done], found.values[is_done, :, 0], found.logs[is_done, :, 0]
            unfinished.append(rows[~is_done])
        todo, size = np.concatenate(unfinished), size * 4
    for row in todo:
        rows = np.array([row])
        rule = _own_rule(log_f, rows, lower[row], upper[row], centre[row])
        yield rows, rule.nodes[None], rule.log_weights[None]


def _in_one_column(log_f: RowFunction, rows: Array, k: Array) -> Array:
    return log_f(k[..., 0], rows)[..., None]


def _own_rule(
    log_f: RowFunction, rows: Array, lower: float, upper: float, start: float
) -> SummationRule:
    rule = summation_rule(lambda k: log_f(k[None], rows)[0], lower, upper, start=start)
    _check(np.array(rule.log_total), np.array(rule.error))
    return rule


def _blocks(rows: Array, width: int) -> list[Array]:
    step = max(_BLOCK // width, 1)
    return [rows[first : first + step] for first in range(0, len(rows), step)]


def _is_refused(log_totals: Array, errors: Array) -> Array:
    return (log_totals > -50) & (log_totals < np.inf) & (errors > 100 * AIM)


def _check(log_totals: Array, errors: Array) -> float:
    """The worst error of the totals that are not negligible, unless it is too large."""
    if worst := errors[_is_refused(log_totals, errors)].max(initial=0):
        raise AccuracyError(
            f"These distributions are too irregular to combine: the error is about {worst:.1g}. "
            "Truncate them, or use tables, from on_grid."
        )
    return errors[(log_totals > -50) & (log_totals < np.inf)].max(initial=0)
