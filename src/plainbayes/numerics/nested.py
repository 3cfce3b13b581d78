"""Iterated quadrature: adaptive one-dimensional integrals inside one another.

This is slower than a product rule, but follows curved ridges, kinks, jumps and several peaks.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.cubature_rules import Nodes
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.quadrature import Panels, integrate
from plainbayes.numerics.tolerances import DEPTH, LOG_NOISY

# Given the outer coordinates as columns, and a centre and width in the next: where that has kinks.
Breaks = Callable[[Array, Array, float], Array | None]

_MOST_AT_ONCE = 2048
# Peaks that are this many standard deviations from a slice hold none of its mass.
_FAR = 8
# A Gaussian says where a ridge lies for about so many standard deviations.
_TRUSTED = 3
_DEPTH = DEPTH + 5


class OverBudgetError(Exception):
    """The integrand has been asked for more points than it may be."""


class _Slices(NamedTuple):
    """Each slice's key and number of panels; and the panels' nodes and their logs of shares."""

    keys: Array
    sizes: Array
    nodes: Array
    log_shares: Array

    def through(self, outer: Array) -> tuple[Array, Array, Array]:
        """The panels of the slices at these columns: the column, nodes and logs of each."""
        order = self.keys.argsort()
        found = order[self.keys.searchsorted(_keys(outer), sorter=order)]
        sizes = self.sizes[found]
        owner = np.arange(len(found)).repeat(sizes)
        rows = np.arange(len(owner)) + (self.sizes.cumsum()[found] - sizes.cumsum())[owner]
        return owner, self.nodes[rows], self.log_shares[rows]


def _keys(outer: Array) -> Array:
    """Each column's bytes, as one item."""
    return np.ascontiguousarray(outer.T).view(f"V{outer.itemsize * len(outer)}").ravel()


class Nested:
    """∫ exp(log_f) over the coordinates of the modes' `fits`, after `given` fixed ones."""

    def __init__(
        self,
        log_f: ArrayFunction,
        fits: list[LaplaceFit],
        tol: float,
        *,
        given: int = 0,
        breaks: Breaks = lambda *_: None,
        most_points: float = np.inf,
        widen: float = 1.0,
    ) -> None:
        self.log_f, self.tol, self.given, self.breaks = log_f, tol, given, breaks
        self.fits = [fit.triangular() for fit in fits]
        self.dims = given + len(fits[0].centre)
        self.points_left, self.widen = most_points, widen
        self.diverges = False
        # For each inner coordinate, the rules of the slices that have been integrated over it.
        self._slices: dict[int, list[_Slices]] = {}

    def log_totals(self, outer: Array) -> Array:
        """The integral over the remaining coordinates, for each column of `outer`."""
        if len(outer) == self.dims:
            self.points_left -= outer.shape[1]
            if self.points_left < 0:
                raise OverBudgetError
            return self.log_f(outer)
        totals = []
        for block in _blocks(outer):
            panels = self._panels(block)
            totals.append(_log_totals(panels))
            if len(outer) in self._slices:
                sizes = np.bincount(panels.owner, minlength=block.shape[1])
                logs = panels.log_weights - panels.log_total[panels.owner, None]
                self._slices[len(outer)].append(_Slices(_keys(block), sizes, panels.nodes, logs))
        return np.concatenate(totals)

    def nodes(self) -> Nodes:
        """The points and weights of the whole integral."""
        self._slices = {level: [] for level in range(1, self.dims)}
        panels = self._panels(points := np.zeros((0, 1)))
        owner, x, logs = panels.owner, panels.nodes, panels.log_weights
        self.diverges = bool(panels.diverges.any())
        while True:
            rows, columns = np.nonzero(logs > np.fmax.reduce(logs, None, initial=-np.inf) - _DEPTH)
            if self.diverges or not len(rows):
                return np.zeros((self.dims, 0)), np.zeros(0)
            points, logs = (
                np.vstack([points[:, owner[rows]], x[rows, columns]]),
                logs[rows, columns],
            )
            if len(points) == self.dims:
                return points, logs
            parts = zip(*self._slices.pop(len(points)), strict=True)
            owner, x, log_shares = _Slices(*map(np.concatenate, parts)).through(points)
            logs = logs[owner, None] + log_shares

    def _panels(self, outer: Array) -> Panels:
        level, count = len(outer) - self.given, outer.shape[1]
        free, cuts = outer[self.given :], [np.full((count, 2), [-np.inf, np.inf])]
        guesses = [_conditional(fit, free) for fit in self.fits]
        (centre, scale), near = guesses[0], self._nearest(free)
        centres, scales = (np.array(each) for each in zip(*guesses, strict=True))
        centres, widths = np.take_along_axis(centres, near, 0).T, scales[near].T * self.widen
        if len(guesses) > 1:
            cuts += [centres + side * widths for side in (-4, 4)]
        if level:
            # A ridge may level off where the Gaussian's line runs on, so look there as well.
            levelled = np.array([_conditional(fit, free, _TRUSTED)[0] for fit in self.fits])
            levelled = np.take_along_axis(levelled, near, 0).T
            cuts.append(
                np.where(np.abs(levelled - centres) > 4 * widths, levelled, centre[:, None])
            )
        known = self.breaks(outer, centre, scale)
        if known is not None:
            cuts.append(np.where(np.isfinite(known), known, centre[:, None]))

        def log_f(x: Array, owner: Array) -> Array:
            return self.log_totals(_extended(outer, owner, x)).reshape(x.shape)

        edges = np.sort(np.hstack(cuts), axis=1)
        # Far along a funnel, a slice is level for any number of the peak's widths, and then falls.
        return integrate(
            log_f,
            edges,
            centre=centre,
            scale=scale * self.widen,
            tol=self.tol / 5**level,
            is_patient=len(outer) > 0,
        )

    def _nearest(self, outer: Array) -> Array:
        """For each slice, a column of the peaks that are nearest to it."""
        if len(self.fits) == 1:
            return np.zeros((1, outer.shape[1]), np.intp)
        distances = np.array([(_whitened(fit, outer) ** 2).sum(axis=0) for fit in self.fits])
        count = max((distances < _FAR**2).sum(axis=0).max(), 2)
        return np.argsort(distances, axis=0, kind="stable")[:count]


def _log_totals(panels: Panels) -> Array:
    """Where the logs are so low that rounding levels them, they only seem to diverge."""
    if not panels.diverges.any():
        return panels.log_total
    tops = np.full(len(panels.diverges), -np.inf)
    np.maximum.at(tops, panels.owner, panels.log_values.max(axis=1))
    return np.where(panels.diverges & (tops < LOG_NOISY), -np.inf, panels.log_total)


def _conditional(fit: LaplaceFit, outer: Array, reach: float = np.inf) -> tuple[Array, float]:
    """The Gaussian's centre and width in the next coordinate, given the outer ones.

    Its centre follows them for up to `reach` standard deviations.
    """
    level = len(outer)
    shift = fit.axes[level, :level] @ _whitened(fit, outer).clip(-reach, reach)
    return fit.centre[level] + shift, fit.axes[level, level]


def _whitened(fit: LaplaceFit, outer: Array) -> Array:
    level = len(outer)
    return (
        LaplaceFit(fit.centre[:level], fit.axes[:level, :level]).whiten(outer) if level else outer
    )


def _extended(outer: Array, owner: Array, x: Array) -> Array:
    return np.vstack([np.repeat(outer[:, owner], x.shape[1], axis=1), x.reshape(1, -1)])


def _blocks(points: Array) -> list[Array]:
    return [points[:, i : i + _MOST_AT_ONCE] for i in range(0, points.shape[1], _MOST_AT_ONCE)]
