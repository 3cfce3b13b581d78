"""A smooth density, or a batch of them, by cubic interpolation on a stretched, even grid."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from plainbayes.display.formulas import Formula, call, number
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.parameterised import Interval
from plainbayes.distributions.protocol import Bulk
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.newton import newton
from plainbayes.numerics.tolerances import TINY
from plainbayes.numerics.transforms import from_line, stretch, to_line, unstretch

# The cubic through four even points, as coefficients of 1, s, s² and s³ from the second point.
_CUBIC = np.linalg.inv(np.vander(np.arange(-1.0, 3), increasing=True))


class Scale(NamedTuple):
    """x is mapped from between its limits to the line, standardised, and its tails drawn in."""

    lower: float
    upper: float
    centre: Array
    width: Array

    def to_t(self, x: Array) -> tuple[Array, Array]:
        """t, and log dx/dt."""
        w, log_slope = to_line(x, self.lower, self.upper)
        t = unstretch((w - self.centre) / self.width)
        return t, log_slope + np.log(self.width) + stretch(t)[1]

    def to_x(self, t: Array) -> Array:
        return from_line(self.centre + self.width * stretch(t)[0], self.lower, self.upper)[0]


class Gridded(Distribution):
    """`heights` follow the density of t, every `step` along a last axis centred on t = 0."""

    has_unknowns = False

    def __init__(self, scale: Scale, step: float, heights: Array) -> None:
        self.scale, self.step, self.shape = scale, step, heights.shape[:-1]
        self.heights = heights / (self.step * heights.sum(axis=-1, keepdims=True))

    def map_parameters(self, fn: Callable[[Any, int], Any]) -> Self:
        if not self.shape and isinstance(self.heights, np.ndarray):
            return self
        scale = self.scale._replace(centre=fn(self.scale.centre, 0), width=fn(self.scale.width, 0))
        # The heights are normalised already, and may now be expressions.
        other, heights = object.__new__(type(self)), fn(self.heights, 1)
        vars(other).update(scale=scale, step=self.step, shape=heights.shape[:-1], heights=heights)
        return other

    def support(self) -> Interval:
        return self.scale.lower, self.scale.upper

    def formula(self) -> Formula:
        if self.shape:
            return call("Density", members=self.shape[0])
        return call("Density", median=number(self.median(), 4))

    @cached_property
    def _cell_masses(self) -> Array:
        padded = np.pad(self.heights, [(0, 0)] * len(self.shape) + [(1, 2)])
        inner, outer = padded[..., 1:-2] + padded[..., 2:-1], padded[..., :-3] + padded[..., 3:]
        return np.maximum(13 * inner - outer, 0) * self.step / 24

    @cached_property
    def _below(self) -> Array:
        return self._cell_masses.cumsum(axis=-1) - self._cell_masses

    @cached_property
    def _above(self) -> Array:
        return self._cell_masses[..., ::-1].cumsum(axis=-1)[..., ::-1]

    def _at(self, table: Array, cell: Array) -> Array:
        return table[(*np.indices(self.shape, sparse=True), cell)]

    def _cubic(self, cell: Array) -> Array:
        return np.tensordot(_CUBIC, [self._at(self.heights, cell + k) for k in range(-1, 3)], 1)

    def _locate(self, x: Numbers) -> tuple[Array, Array, Array]:
        """The cell of each x, how far along it x is (beyond 0 to 1 off the grid), and log dx/dt."""
        t, log_slope = self.scale.to_t(np.clip(x, *self.support()))
        count = self.heights.shape[-1]
        place = t / self.step + count // 2
        cell = np.clip(np.nan_to_num(place), 1, count - 3).astype(np.intp)
        return cell, place - cell, log_slope

    def log_density(self, x: Numbers) -> Array:
        cell, s, log_slope = self._locate(x)
        height = np.maximum(_height(self._cubic(cell), s), 0)
        return np.where((s >= 0) & (s <= 1), np.log(height) - log_slope, -np.inf)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        cell, s, _ = self._locate(x)
        part = self.step * _integral(self._cubic(cell), np.clip(s, 0, 1))
        share = self._at(self._above, cell) - part if upper else self._at(self._below, cell) + part
        return np.where(s < 0, upper, np.where(s > 1, not upper, np.clip(share, 0, 1)))

    def raw_quantile(self, q: Array) -> Array:
        count = self.heights.shape[-1]
        cell = np.ones(np.broadcast_shapes(np.shape(q), self.shape), np.intp)
        for bit in 1 << np.arange(count.bit_length())[::-1]:
            further = np.minimum(cell + bit, count - 3)
            cell = np.where(self._at(self._below, further) < q, further, cell)
        rest, cubic = (q - self._at(self._below, cell)) / self.step, self._cubic(cell)

        def step(s: Array) -> Array:
            return (rest - _integral(cubic, s)) / np.maximum(_height(cubic, s), TINY)

        s, _ = newton(step, np.full(cell.shape, 0.5), 0.0, 1.0, most_steps=5)
        x = self.scale.to_x(self.step * (cell + s - count // 2))
        return np.where(q <= 0, self.scale.lower, np.where(q >= 1, self.scale.upper, x))

    def bulk(self) -> Bulk:
        low, middle, high = (self.scale.to_x(np.array(float(t))) for t in (-1, 0, 1))
        return middle, (high - low) / 2


def _height(cubic: Array, s: Array) -> Array:
    a, b, c, d = cubic
    return a + s * (b + s * (c + s * d))


def _integral(cubic: Array, s: Array) -> Array:
    a, b, c, d = cubic
    return s * (a + s * (b / 2 + s * (c / 3 + s * d / 4)))
