"""Integrals of prior times likelihood for every member of a plate, at many points at once.

Each member's trapezoid rule is centred and scaled at its own mode, as in the adaptive quadrature
of mixed models.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.batch_modes import local_peaks, main_peaks
from plainbayes.numerics.columns import BatchFunction, Columns, in_columns
from plainbayes.numerics.plate_rules import (
    PlateRules,
    around_several,
    draw_between,
    joined,
    line_rules,
    pick,
)
from plainbayes.numerics.transforms import from_line, guess_on_line

# A prior narrower than this, relative to its centre, is more than floats can resolve.
_NARROWEST = 1e-9


class PlateIntegrals:
    """`log_f(x, columns, with_prior)` is a batch function that is smooth between `edges`.

    `bulk` is the prior's rough centre and width, and `shape` is (members, points). If it may be
    multimodal, `parts` are its summands, such as a mixture's components, that have their own peaks.
    """

    def __init__(
        self,
        log_f: Callable[[Array, Columns, bool], Array],
        edges: list[Array],
        bulk: Sequence[Numbers],
        shape: tuple[int, int],
        is_multimodal: bool,
        parts: Sequence[BatchFunction],
    ) -> None:
        self.log_f, self.bulk, self.shape, self.parts = log_f, bulk, shape, parts
        self.pieces, self.is_multimodal = list(itertools.pairwise(edges)), is_multimodal

    def rules(self, step: float, power: int = 0) -> PlateRules:
        parts = [self._on_line(*piece, step, power) for piece in self.pieces]
        pairs = zip(parts, self.pieces, strict=True)
        return joined(
            [part._replace(nodes=from_line(part.nodes, *piece)[0]) for part, piece in pairs]
        )

    def draw(self, step: float, rng: np.random.Generator) -> Array:
        parts = [self._on_line(*piece, step, 0).at_each_of(self.shape[1]) for piece in self.pieces]
        pairs = zip(parts, self.pieces, strict=True)
        draws = np.hstack(
            [from_line(draw_between(part, rng)[:, None], *piece)[0] for part, piece in pairs]
        )
        log_totals = np.stack([part.log_totals for part in parts], axis=1)
        chosen = pick(np.exp(log_totals - log_totals.max(axis=1, keepdims=True)), rng)
        return np.take_along_axis(draws, chosen, 1)[:, 0]

    def _on_line(self, lower: Array, upper: Array, step: float, power: int) -> PlateRules:
        members, count = self.shape
        guess = guess_on_line(self.bulk[0], self.bulk[1], lower, upper)
        centre, scale = (np.broadcast_to(each, (members, 1, count))[:, 0] for each in guess)
        is_point = (scale < _NARROWEST * np.abs(centre))[:, None]
        scale, has_points = np.maximum(scale, _NARROWEST * np.abs(centre)), is_point.any()

        def placed(w: Array, columns: Columns) -> tuple[Array, Array, Array]:
            """The values, the log of their slope, and where there are none."""
            least, most = in_columns(lower, columns), in_columns(upper, columns)
            return *from_line(w, least, most), ~(least < most)

        def on_line(part: BatchFunction, w: Array, columns: Columns) -> Array:
            x, log_slope, _ = placed(w, columns)
            return np.fmax(part(x, columns) + log_slope, -np.inf)

        def log_f(w: Array, columns: Columns, with_prior: bool = True) -> Array:
            x, log_slope, is_empty = placed(w, columns)
            logs = self.log_f(x, columns, with_prior)
            if np.ndim(log_slope) or is_empty.any():
                logs = np.where(is_empty, -np.inf, np.fmax(logs + log_slope, -np.inf))
            if with_prior and has_points:
                width = scale[:, None, columns]
                z = (w - centre[:, None, columns]) / width
                narrow = (
                    self.log_f(x, columns, False) - z * z / 2 - np.log(np.sqrt(2 * np.pi) * width)
                )
                return np.where(is_point[..., columns] & ~is_empty, narrow, logs)
            return logs

        if not self.is_multimodal:
            return line_rules(log_f, *main_peaks(log_f, centre, scale), step, power)
        # With heavy tails, the prior and the data may each keep a peak of their own.
        wide = np.maximum(scale, np.abs(centre) * 1e-3 + 1)

        def data_alone(w: Array, columns: Columns) -> Array:
            z = (w - centre[:, None, columns]) / wide[:, None, columns]
            return log_f(w, columns, False) - np.hypot(1, z) / 30

        places = [(centre, scale), *local_peaks(data_alone, centre, wide)]
        for part in self.parts:
            places.append(main_peaks(partial(on_line, part), centre, scale))
        return around_several(log_f, places, step, power)
