"""Sequences of ever finer rules for ∫ exp(log_f) around one peak, in that peak's own units.

Each function yields rules as pairs: points as columns, and the log of weight times integrand.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.special import ndtri

from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import Frame, LogFunction, fit_frame

Nodes = tuple[Array, Array]

# Points whose weight is below exp(−DEPTH) of the largest are left out.
DEPTH = 25.0
# The lattice is even within this many standard deviations, and geometric beyond.
_BEND = 3.0
_FINER = 0.7


def stretch(t: Array, bend: float = _BEND) -> tuple[Array, Array]:
    """z = bend · sinh(t / bend), which makes heavy tails short, and log dz/dt."""
    return bend * np.sinh(t / bend), np.log(np.cosh(t / bend))


def unstretch(z: Array, bend: float = _BEND) -> Array:
    return bend * np.arcsinh(z / bend)


def hermite_rules(log_f: LogFunction, dims: int, most_points: int) -> Iterator[Nodes]:
    """Gauss-Hermite products, which need the fewest points where the peak is nearly a bell."""
    for order in (5, 7, 10, 14, 19) if dims <= 3 else (3, 4, 5, 7, 9, 12, 16):
        if order**dims > min(most_points, 1 << 18):
            return
        z, log_weights = _hermite(order, dims)
        yield z, log_weights + log_f(z)


@cache
def _hermite(order: int, dims: int) -> Nodes:
    z, weights = np.polynomial.hermite_e.hermegauss(order)
    index = np.indices((order,) * dims).reshape(dims, -1)
    index = index[:, np.log(weights)[index].sum(axis=0) > -DEPTH]
    return z[index], (np.log(weights) + z * z / 2)[index].sum(axis=0)


def lattice_rules(log_f: LogFunction, dims: int, most_points: int) -> Iterator[Nodes]:
    """The trapezoid rule in stretched coordinates, on the cells that hold mass.

    The region grows outward from the peak until its rim is negligible, so it follows long tails
    and curved ridges. No two of the lattices share points, so their agreement is a real check.
    """
    step, bits = (0.3, 0.6, 0.85)[dims - 1], 60 // dims
    strides = 1 << (bits * np.arange(dims, dtype=np.int64)[::-1])
    middle = 1 << (bits - 1)
    corners = strides @ np.indices((2,) * dims).reshape(dims, -1)
    sides = np.concatenate([strides, -strides])

    def cells_of(keys: Array) -> Array:
        return (keys // strides[:, None]) % (1 << bits) - middle

    # On a line, points cost less than another call does.
    first = np.arange(-28, 29)[None] if dims == 1 else _ball(dims, round(4.9 / step, 2))
    fresh = np.sort(strides @ (first + middle))
    while True:
        seen, parts, leap, floor = fresh[:0], [], 1, -np.inf
        while len(fresh):
            if len(seen) + len(fresh) > most_points:
                return
            z, log_slopes = stretch(step * cells_of(fresh))
            logs = log_f(z) + log_slopes.sum(axis=0)
            parts.append((fresh, z, logs))
            seen = np.sort(np.concatenate([seen, fresh]), kind="stable")
            floor = max(floor, logs.max() - DEPTH)
            rim = fresh[logs > floor] + sides[:, None]
            side, place = np.nonzero(_is_absent(rim, seen))
            leap = min(2 * leap, 64 // dims**2)
            fresh = _distinct(
                rim[side, place, None] + sides[side, None] * np.arange(leap + (dims == 1) * 6)
            )
            fresh = fresh[_is_absent(fresh, seen)]
        keys, z, logs = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
        yield z[:, logs > floor], logs[logs > floor] + dims * np.log(step)
        step *= _FINER
        cells = np.floor(cells_of(keys[logs > floor - 4]) / _FINER).astype(np.int64)
        fresh = _distinct(corners[:, None] + strides @ (cells + middle))


def _distinct(keys: Array) -> Array:
    keys = np.sort(keys, axis=None)
    return keys[np.append(True, keys[1:] != keys[:-1])] if len(keys) else keys


def _is_absent(keys: Array, ordered: Array) -> Array:
    return ordered[np.minimum(ordered.searchsorted(keys), len(ordered) - 1)] != keys


@cache
def _ball(dims: int, radius: float) -> Array:
    half = int(radius) + 1
    cells = np.indices((2 * half + 1,) * dims).reshape(dims, -1) - half
    # Stretching acts on each axis alone, so the diagonals need more cells to go as far.
    z, _ = stretch(cells * 4.9 / radius)
    return cells[:, (z * z).sum(axis=0) <= 75]


def sobol_uniforms(dims: int, count: int, seed: int) -> Array:
    """Scrambled Sobol points inside the unit cube, as columns."""
    from scipy.stats import qmc

    return qmc.Sobol(dims, rng=np.random.default_rng(seed)).random(count).T + 2.0**-31


def bell_bend(dims: int) -> float:
    """Tails that are too heavy waste points, and the waste multiplies over the dimensions."""
    return 1 + dims**0.5


def heavy_bell(normal: Array, bend: float) -> Nodes:
    """Standard Normal points, stretched, and the log of 1 / their density."""
    z, log_slopes = stretch(normal, bend)
    return z, (log_slopes + (normal * normal + np.log(2 * np.pi)) / 2).sum(axis=0)


def sobol_rules(log_f: LogFunction, dims: int, most_points: int) -> Iterator[Nodes]:
    """Quasi-random rules, under a bell that is fitted to the mass and not just to the peak."""
    frame, count = Frame(np.zeros(dims), np.eye(dims)), 2048

    def rule(seed: int) -> Nodes:
        z, log_weights = heavy_bell(ndtri(sobol_uniforms(dims, count, seed)), bell_bend(dims))
        points = frame.place(z)
        return points, log_weights + log_f(points) + frame.log_volume - np.log(count)

    for seed in range(8):
        points, log_weights = rule(seed)
        if not np.isfinite(log_weights).sum() > 4 * dims:
            frame = frame._replace(axes=2 * frame.axes)
            continue
        power = 1.0
        while effective_share(power * log_weights) * count < 8 * dims and power > 1e-3:
            power /= 2
        fitted = fit_frame(points, np.exp(power * log_weights - log_sum(power * log_weights)))
        frame = fitted.triangular()
        if effective_share(log_weights) > 0.3:
            break
    while count <= most_points:
        yield rule(count)
        count *= 2 if count < 16384 else 4


def effective_share(log_weights: Array) -> float:
    """The effective number of points, as a share of their number."""
    return float(np.exp(2 * log_sum(log_weights) - log_sum(2 * log_weights))) / len(log_weights)
