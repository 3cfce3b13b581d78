"""The trapezoid rule after a sinh transform, on the cells of a lattice that hold mass.

Its error falls exponentially with the step for an analytic integrand. Callers estimate it by
comparing two steps. The caller silences NumPy's warnings.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.columns import EVERY, BatchFunction, Columns, left_of
from plainbayes.numerics.tolerances import DEPTH, HUGE
from plainbayes.numerics.transforms import stretch

# Each step is this much of the one before. So no two lattices share points, but for the origin,
# and their agreement is a real check.
FINER = 0.7


class Lattice(NamedTuple):
    """Sorted cells and their points z, as columns; and the logs of integrand times weight there."""

    cells: Array
    z: Array
    log_weights: Array
    # The greatest log weight of each integrand.
    top: Array


def trapezoid(
    log_f: BatchFunction,
    cells: Array,
    step: float,
    *,
    leap: int,
    depth: float = DEPTH,
    power: int = 0,
    reach: tuple[float, float] = (0.0, np.inf),
    most_points: float = np.inf,
    hastens: bool = True,
) -> Lattice | None:
    """One rule for a batch of integrands; None if it would take more than `most_points`.

    The region floods outward from the first `cells`, so it follows long tails and curved ridges.

    Parameters
    ----------
    log_f
        Takes z as columns, and returns an array of shape (rows, nodes, columns) for the batch. It
        is not asked again for columns whose integrands have all ended.
    leap
        By how many cells the region grows at first. If it `hastens`, that doubles each time.
    depth, power
        It grows until all the integrands, times |z|^power, are this far below their tops in logs.
    reach
        The least and the greatest |z| at which it may end.
    """
    dims = len(cells)
    fresh, sides = _distinct(_keys(cells)), np.outer([1, -1], _strides(dims)).ravel()
    seen, parts, top = fresh[:0], [], np.array(-HUGE)
    columns: Columns = EVERY
    while len(fresh):
        if len(seen) + len(fresh) > most_points:
            return None
        cells = _cells(fresh, dims)
        z, log_slopes = stretch(step * cells)
        logs = own = log_f(z, columns) + (log_slopes.sum(axis=0) + dims * np.log(step))[:, None]
        if columns is not EVERY:
            logs = np.full((*own.shape[:2], top.shape[1]), -np.inf)
            logs[..., columns] = own
        parts.append((cells, z, logs))
        seen, top = np.sort(np.append(seen, fresh), kind="stable"), np.fmax(top, logs.max(axis=1))
        side, rim = np.nonzero(_is_absent(fresh + sides[:, None], seen))
        distance = abs(z[:, rim]).max(axis=0)
        heights = (own[:, rim] - top[:, None, columns]).max(axis=0)
        is_high = heights > -(depth + np.log(distance + 1) * power)[:, None]
        is_high |= (distance < reach[0])[:, None]
        is_open = is_high.any(axis=1) & (distance < reach[1])
        if not is_open.any():
            break
        columns = left_of(columns, is_high.any(axis=0))
        ahead = sides[side[is_open], None] * np.arange(1, leap + 1)
        fresh = _distinct(fresh[rim[is_open], None] + ahead)
        fresh, leap = fresh[_is_absent(fresh, seen)], min((1 + hastens) * leap, 64 // dims**2)
    if len(parts) > 1:
        cells, z, logs = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
        order = np.argsort(_keys(cells), kind="stable")
        cells, z, logs = (each.take(order, axis=1) for each in (cells, z, logs))
    return Lattice(cells, z, logs, top)


def lattice_rules(
    log_f: ArrayFunction, dims: int, most_points: int, is_costly: bool = False
) -> Iterator[tuple[Array, Array]]:
    """Ever finer rules for one integrand in up to three dimensions: points and log weights."""
    step, corners = (0.3, 0.6, 0.85)[dims - 1], np.indices((2,) * dims).reshape(dims, -1, 1)
    # On a line, points cost less than another call does.
    cells, leap = (np.arange(-28, 29)[None], 8) if dims == 1 else (_ball(dims, step), 2)
    leap = 1 if is_costly and dims > 1 else leap
    while lattice := trapezoid(
        lambda z, _: log_f(z)[None, :, None],
        cells,
        step,
        leap=leap,
        most_points=most_points,
        hastens=not is_costly,
    ):
        logs = lattice.log_weights.ravel()
        depths = logs.max() - logs
        yield lattice.z[:, depths < DEPTH], logs[depths < DEPTH]
        # The next rule starts from the cells that cover this one's region.
        covering = np.floor(lattice.cells[:, depths < DEPTH + 4] / FINER).astype(np.int64)
        cells, step = (corners + covering[:, None]).reshape(dims, -1), step * FINER


@cache
def _ball(dims: int, step: float) -> Array:
    """The cells that hold the mass of a standard Normal."""
    half = int(4.9 / step) + 1
    cells = np.indices((2 * half + 1,) * dims).reshape(dims, -1) - half
    z, _ = stretch(cells * step)
    return cells[:, (z * z).sum(axis=0) <= 3 * DEPTH]


@cache
def _strides(dims: int) -> Array:
    """A cell is packed into one integer key, so that sets of them are sorted arrays."""
    return 1 << (60 // dims * np.arange(dims, dtype=np.int64)[::-1])


def _keys(cells: Array) -> Array:
    return _strides(len(cells)) @ (cells + (1 << (60 // len(cells) - 1)))


def _cells(keys: Array, dims: int) -> Array:
    return (keys // _strides(dims)[:, None]) % (1 << 60 // dims) - (1 << (60 // dims - 1))


def _distinct(keys: Array) -> Array:
    keys = np.sort(keys, axis=None)
    return keys[np.append(True, keys[1:] != keys[:-1])] if len(keys) else keys


def _is_absent(keys: Array, ordered: Array) -> Array:
    return ordered[np.minimum(ordered.searchsorted(keys), len(ordered) - 1)] != keys
