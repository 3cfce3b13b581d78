"""Rows that each hold one level of a crossed factor, without a column for every level."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.least_squares import Remainder, Rows, compress


class Packing(NamedTuple):
    """Where a row's entries lie among `width` shared columns.

    After any local entries come those for the `columns`, and then those at the `positions`, which
    differ from row to row.
    """

    width: int
    columns: Array
    positions: list[Array]

    @property
    def entries(self) -> int:
        return len(self.columns) + len(self.positions)

    def unpack(self, rows: Array) -> Array:
        local, narrow, scattered = self._split(rows)
        found = np.zeros((len(rows), local.shape[1] + self.width, rows.shape[2]))
        found[:, : local.shape[1]], found[:, local.shape[1] + self.columns] = local, narrow
        for values, positions in scattered:
            found[:, local.shape[1] + positions, np.arange(len(positions))] += values
        return found

    def compress(self, rows: Array, sizes: Array) -> Rows:
        """As `compress` would the unpacked rows. What is left is known by its normal equations."""
        local, narrow, scattered = self._split(rows)
        (points, count, _), units, runs = local.shape, local.copy(), len(sizes)
        starts, run = sizes.cumsum() - sizes, np.arange(runs).repeat(sizes)
        kept = np.zeros((points, count + self.width, count, runs))
        kept[:, :count] = compress(units, sizes, count).local.reshape(points, count, count, runs)
        for column in range(count):
            norm, unit, along = kept[:, column, column], units[:, column], kept[:, count:, column]
            unit /= np.where(norm > 0, norm, 1.0).repeat(sizes, axis=1)
            along[:, self.columns] = np.add.reduceat(unit[:, None] * narrow, starts, axis=2)
            for values, positions in scattered:
                np.add.at(along, (np.arange(points)[:, None], positions, run), unit * values)
            # Where local columns are dependent, rounding leaves the units far from orthogonal.
            for earlier in range(column):
                overlap = np.add.reduceat(unit * units[:, earlier], starts, axis=1)
                along -= overlap[:, None] * kept[:, count:, earlier]
        kept, gram = kept.reshape(points, -1, count * runs), self._gram(narrow, scattered)
        return Rows(
            kept,
            Remainder(
                gram - kept[:, count:] @ kept[:, count:].mT,
                gram.diagonal(axis1=1, axis2=2),
                lambda: np.asarray(compress(self.unpack(rows), sizes, count).shared),
            ),
        )

    def _split(self, rows: Array) -> tuple[Array, Array, list[tuple[Array, Array]]]:
        local, narrow, rest = np.split(rows, [-self.entries, -len(self.positions)], axis=1)
        return local, narrow, list(zip(rest.swapaxes(0, 1), self.positions, strict=True))

    def _gram(self, narrow: Array, scattered: list[tuple[Array, Array]]) -> Array:
        width, columns = self.width, self.columns
        gram = np.zeros((len(narrow), width, width))
        gram[:, columns[:, None], columns] = narrow @ narrow.mT
        for values, positions in scattered:
            crossed = _sums(values[:, None] * narrow, positions, width)
            gram[:, columns] += crossed
            gram[:, :, columns] += crossed.mT
            for others, places in scattered:
                cells = _sums(values * others, positions * width + places, width**2)
                gram += cells.reshape(gram.shape)
        return gram


def _sums(values: Array, index: Array, size: int) -> Array:
    """The values along the last axis, added into `size` cells by their index."""
    count = math.prod(values.shape[:-1])
    cells = (index + size * np.arange(count)[:, None]).ravel()
    return np.bincount(cells, values.ravel(), count * size).reshape(*values.shape[:-1], size)
