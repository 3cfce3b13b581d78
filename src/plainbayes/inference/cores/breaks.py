"""Where the integrand has a kink or a jump along an axis, so that panels can end there."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.expressions.solving import roots_of
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.traits import switches_of
from plainbayes.numerics import Array
from plainbayes.numerics.crossings import crossings
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.transforms import stretch

_MOST_BREAKS = 4000
# Rows of a switch, times settings of its discrete unknowns, past which each jump is slight.
_MOST_SWITCHES = 64
_NEAR = stretch(np.linspace(-8, 8, 33))[0]
_WIDE = stretch(np.linspace(-9.1, 9, 24))[0]


class Breaks:
    """Each switch is solved for the last of its unknowns: by its form, or else for its roots."""

    def __init__(self, integrand: Integrand, peaks: list[LaplaceFit]) -> None:
        self.integrand, self.axes, self.peaks = integrand, integrand.coordinates.axes, peaks

    @cached_property
    def _by_level(self) -> list[tuple[list[Expression], list[Expression]]]:
        """For each axis, the values at which it breaks, and the gaps that are then zero."""
        levels = {axis.variable: level for level, axis in enumerate(self.axes)}
        found: list[tuple[list[Expression], list[Expression]]] = [([], []) for _ in self.axes]
        for event in (e for term in self.integrand.terms for e in switches_of(term)):
            counts = event.variables - levels.keys()
            if counts == event.variables or not counts <= self.integrand.sums.domains.keys():
                continue
            level = max(levels[variable] for variable in event.variables - counts)
            settings = math.prod(len(self.integrand.sums.domains[v].values) for v in counts)
            is_few = settings * math.prod(event.shape) <= _MOST_SWITCHES
            if roots := roots_of(self.axes[level].variable, *event.children):
                found[level][0].extend(roots if is_few or not counts else ())
            elif is_few and event.ndim < 2:
                found[level][1].append(event.children[0] - event.children[1])
        return found

    def places(self, level: int) -> list[Expression]:
        """The values of an axis's unknown at which the terms are not smooth, given earlier ones."""
        return self._by_level[level][0]

    def __call__(self, outer: Array, centre: Array, scale: float) -> Array | None:
        """For each column of `outer`, where the next coordinate breaks."""
        (places, gaps), count = self._by_level[len(outer)], outer.shape[1]
        found = [self._roots(gap, outer, centre, scale) for gap in gaps]
        if places:
            points, _ = self.integrand.coordinates.place(outer)
            x = np.vstack([self._rows(place, points, count) for place in places])
            x = np.unique(x, axis=0) if count == 1 else x
            if len(x) * min(count, 16) <= _MOST_BREAKS:
                found.append(self.axes[len(outer)].locate(x, points)[0].T)
        if not self.axes[len(outer)].is_fixed:
            found.append(self._needles(outer, scale))
        return np.hstack(found) if found else None

    def _needles(self, outer: Array, scale: float) -> Array:
        """A peak that stays put while its axis moves away grows too narrow for a search to find."""
        level, place = len(outer), self.integrand.coordinates.place
        u = self.axes[level].locate(self._flanks[level], place(outer)[0])[0]
        return np.where(np.abs(u[1] - u[0]) < scale, u, np.nan).reshape(-1, outer.shape[1]).T

    @cached_property
    def _around_peaks(self) -> Array:
        """For each axis, a row of the peaks' centres, and one for either side of them."""
        centres = np.array([peak.centre for peak in self.peaks]).T
        widths = np.array([peak.triangular().axes.diagonal() for peak in self.peaks]).T
        return np.stack([centres, centres - 4 * widths, centres + 4 * widths], axis=1)

    @cached_property
    def _flanks(self) -> list[Array]:
        """Each unknown on either side of each peak, given earlier ones: of shape (2, peaks, 1)."""
        points, _ = self.integrand.coordinates.place(self._around_peaks[:, 0])
        pairs = zip(self.axes, self._around_peaks[:, 1:], strict=True)
        return [axis.place(u, points)[0][..., None] for axis, u in pairs]

    def _rows(self, expression: Expression, points: Points, count: int) -> Array:
        """Its value in each of its rows, at each setting of its discrete unknowns."""
        domains = self.integrand.sums.domains
        counts = in_order(expression.variables & domains.keys())
        grids = np.meshgrid(*[domains[v].values for v in counts], indexing="ij")
        known = {v: x[None] for v, x in points.values.items() if isinstance(v, Variable)}
        known |= {v: grid.reshape(-1, 1) for v, grid in zip(counts, grids, strict=True)}
        values = Points(known, 2, snaps_ties=False)[expression]
        return np.broadcast_to(values, (*values.shape[:-1], count)).reshape(-1, count)

    def _roots(self, gap: Expression, outer: Array, centre: Array, scale: float) -> Array:
        count = outer.shape[1]

        def at(u: Array, columns: Array) -> Array:
            points, _ = self.integrand.coordinates.place(np.vstack([outer[:, columns], u]))
            return self._rows(gap, points, len(u))

        # With no outer coordinates there is one line, which can afford a far closer look.
        near, wide = (
            x if len(outer) else np.interp(np.arange(0, len(x) - 1, 1 / 32), np.arange(len(x)), x)
            for x in (_NEAR, _WIDE)
        )
        if (axis := self.axes[len(outer)]).is_bounded:
            # Limits that close in leave the unknown near one, however narrow its usual width.
            wide = np.append(wide, (wide - axis.centre) / axis.scale)
        # The peaks may lie in bands that are far too thin for those grids to find.
        fixed = np.append(wide, self._around_peaks[len(outer)])
        grid = np.sort(np.hstack([centre[:, None] + scale * near, np.tile(fixed, (count, 1))]))
        values = at(grid.ravel(), np.arange(count).repeat(grid.shape[1])).reshape(-1, grid.shape[1])
        rows = len(values) // count
        found = crossings(
            lambda u, which: at(u, which % count)[which // count, np.arange(len(u))],
            np.tile(grid, (rows, 1)),
            values,
        )
        return (
            found.reshape(rows, count, -1).swapaxes(0, 1).reshape(count, -1)
            if found.size
            else found[:count]
        )
