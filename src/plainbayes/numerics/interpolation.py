"""A function that was integrated, rebuilt from its panels: values, running totals and moments.

Each panel is a polynomial through its nodes, evaluated by barycentric interpolation.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import eval_legendre

from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.newton import newton
from plainbayes.numerics.panels import NODES, ORDER, TO_LEGENDRE, WEIGHTS, power_law, resolution
from plainbayes.numerics.quadrature import Panels
from plainbayes.numerics.tolerances import HUGE, TINY

_BLOCK = 4096
# A cell spans this many e-folds of the function, and a panel or a tail has at most so many cells.
_FOLDS, _MOST_CELLS = 7.0, 16
_BARYCENTRIC = 1 / (4 * (NODES[:, None] - NODES) + np.eye(ORDER)).prod(axis=1)
_ORDERS = np.arange(ORDER)[:, None]
_TO_RUNNING_TOTAL = TO_LEGENDRE @ (
    (eval_legendre(_ORDERS + 1, 2 * NODES - 1) - eval_legendre(_ORDERS - 1, 2 * NODES - 1))
    / (4 * _ORDERS + 2)
    + (_ORDERS == 0)
)


class _Cells(NamedTuple):
    """Parts of panels, from left to right, short enough for a polynomial to fit their totals."""

    panel: Array
    start: Array
    length: Array
    left: Array
    density: Array
    below: Array
    above: Array


class Interpolant:
    """The integrand of a single integral, divided by its total. The caller silences warnings."""

    def __init__(self, panels: Panels) -> None:
        order = np.argsort(np.minimum(panels.mesh.near, panels.mesh.far))
        self.mesh = mesh = panels.mesh.take(order)
        self.nodes, self.shares = panels.nodes[order], panels.shares()[order]
        self.logs = panels.log_values[order] - panels.log_total[0]
        self._height, (decay, self._drift) = power_law(mesh, self.nodes, self.logs)
        self._decay = np.where((mesh.opening != 0) & (decay > 0), decay, np.inf)

    def finite_moments(self) -> float:
        """The least order of a moment that diverges, judged by how the tails decay."""
        steepens = (self._decay > 2.5) & (self._drift > self._decay / 500)
        return round(float(self._decay[(self.mesh.opening > 0) & ~steepens].min(initial=np.inf)), 3)

    def is_heavy_and_curved(self) -> bool:
        """Whether a tail counts in the first moments, and is not the power law that they assume."""
        is_heavy = (self.mesh.opening > 0) & (self._decay < 5)
        return bool((is_heavy & (abs(self._drift) > 1e-7)).any())

    def moment(self, order: int, about: float, unit: float = 1.0) -> float:
        """The mean of ((x − about) / unit)^order, which may be infinite or undefined."""
        terms = (self.shares ** (1 / order) * (self.nodes - about) / unit) ** order
        for row in np.flatnonzero((self.mesh.opening > 0) & (self._decay < np.inf)):
            decay = self._decay[row]
            if round(decay, 3) > order:
                # The last node carries the mass of the tail, but x goes on growing there.
                tail = np.exp(self._height[row]) / decay / max(self.shares[row, -1], TINY)
                terms[row, -1] *= 1 + tail * order / (decay - order)
            else:
                terms[row, -1] = np.inf * np.sign(self.nodes[row, -1] - about) ** order
        return float(terms.sum())

    def log_value(self, x: Numbers) -> Array:
        """The log of the function at points within the limits."""
        return _in_blocks(self._log_value, x)

    def share(self, x: Numbers, upper: bool) -> Array:
        """The part of the total that lies above `x` if `upper`, else below."""
        cells = self._cells

        def block(x: Array) -> Array:
            cell = np.maximum(cells.left.searchsorted(x, "right") - 1, 0)
            place = self._fractions(cells.panel[cell], x) - cells.start[cell]
            place = np.fmin(np.fmax(place / cells.length[cell], 0), 1)
            return polynomial((cells.above if upper else cells.below)[cell], place).clip(0, 1)

        return _in_blocks(block, x)

    def quantile(self, q: Numbers) -> Array:
        """The inverse of `share`."""
        return _in_blocks(self._invert, q)

    def _invert(self, q: Array) -> Array:
        cells, high = self._cells, q > 0.5
        rising, falling = self._running_totals
        target = np.where(high, q - 1, q)
        step = np.where(high, falling.searchsorted(target), rising.searchsorted(target))
        cell, node = np.divmod(np.minimum(step, rising.size - 1), ORDER)
        totals = np.where(high[:, None], -cells.above[cell], cells.below[cell])
        density, rows, node = cells.density[cell], np.arange(len(q)), np.maximum(node, 1)
        least, most = np.where(node > 1, NODES[node - 1], 0.0), NODES[node]
        before, after = totals[rows, node - 1], totals[rows, node]
        start = least + (most - least) * np.fmin(
            np.fmax((target - before) / (after - before), 0), 1
        )

        def newton_step(place: Array) -> Array:
            basis = _basis(place)
            miss = target - np.einsum("ij,ij->i", basis, totals)
            return miss / np.einsum("ij,ij->i", basis, density)

        place, _ = newton(newton_step, start, least, most)
        return self._place(cells.panel[cell], cells.start[cell] + place * cells.length[cell])

    @cached_property
    def _running_totals(self) -> tuple[Array, Array]:
        below, above = self._cells.below.ravel(), self._cells.above.ravel()
        return np.maximum.accumulate(below), np.maximum.accumulate(-above)

    @cached_property
    def _fit(self) -> tuple[Array, Array, Array]:
        """What each panel interpolates (the logs, or else the values), which it is, and its top.

        The values are times dx/dt, or a small ripple would hold much mass in a long panel.
        """
        weighted = self.logs + self._span[:, None] * NODES
        top = weighted.max(axis=1, initial=-HUGE)
        values = np.exp(weighted - top[:, None])
        in_logs = resolution(self.logs)[0] < np.maximum(resolution(values)[0] * 1e3, 1e-9)
        return np.where(in_logs[:, None], self.logs, values), in_logs, top

    @cached_property
    def _ceilings(self) -> Array:
        """A negligible panel is never refined, so the polynomial of its logs may swing wildly."""
        in_logs, top = self._fit[1], self.logs.max(axis=1)
        return np.where(in_logs, top + 1 + np.fmin(top - self.logs.min(axis=1), 1e3) / 50, np.inf)

    def _log_value(self, x: Array) -> Array:
        mesh = self.mesh
        # The gap between an open end and its pole belongs to the panel.
        inner = np.where(mesh.opening < 0, mesh.anchor, mesh.near)
        panel = np.maximum(np.minimum(inner, mesh.far).searchsorted(x, "right") - 1, 0)
        return self._log_at(panel, self._fractions(panel, x))

    def _log_at(self, panel: Array, fractions: Array) -> Array:
        table, in_logs, top = self._fit
        inside = np.fmin(np.fmax(fractions, 0), 1)
        logs = np.minimum(polynomial(table.take(panel, axis=0), inside), self._ceilings[panel])
        if not in_logs.all():
            plain = np.log(np.maximum(logs, 0)) + top[panel] - self._span[panel] * inside
            logs = np.where(in_logs[panel], logs, plain)
        opening = self.mesh.opening[panel]
        past = opening * (fractions - inside) * self._span[panel]
        return logs - np.where(past > 0, past * (self._decay[panel] + opening), 0.0)

    @cached_property
    def _span(self) -> Array:
        return self.mesh.span()

    def _fractions(self, panel: Array, x: Array) -> Array:
        anchor, near = self.mesh.anchor[panel], self.mesh.near[panel]
        step = (x - near) / (near - anchor)
        folds = np.log1p(step)
        if (step < 0).any():
            folds = np.where(step < -0.5, np.log(abs((x - anchor) / (near - anchor))), folds)
        return folds / self._span[panel]

    def _place(self, panel: Array, fractions: Array) -> Array:
        anchor, near = self.mesh.anchor[panel], self.mesh.near[panel]
        folds, arm = fractions * self._span[panel], near - anchor
        return np.where(folds < 0, anchor + arm * np.exp(folds), near + arm * np.expm1(folds))

    @cached_property
    def _cells(self) -> _Cells:
        mesh, span = self.mesh, self._span
        folds = np.ptp(self.logs + span[:, None] * NODES, axis=1)
        counts = np.where(self._fit[1], np.ceil(folds / _FOLDS).clip(1, _MOST_CELLS), 2)
        panels, starts, lengths = [], [], []
        for panel, count in enumerate(counts.astype(int).tolist()):
            cuts = np.arange(count + 1) / count
            if self._decay[panel] < np.inf:
                tail = np.arange(1, _MOST_CELLS) * _FOLDS / (self._decay[panel] * span[panel])
                outward = mesh.opening[panel] > 0
                cuts = np.concatenate([cuts, 1 + tail] if outward else [-tail[::-1], cuts])
            cuts = cuts if mesh.far[panel] > mesh.near[panel] else cuts[::-1]
            panels += [panel] * (len(cuts) - 1)
            starts.append(cuts[:-1])
            lengths.append(cuts[1:] - cuts[:-1])
        owner, start, length = np.array(panels), np.concatenate(starts), np.concatenate(lengths)

        fractions = start[:, None] + length[:, None] * NODES
        logs = self._log_at(owner.repeat(ORDER), fractions.ravel()).reshape(fractions.shape)
        logs += np.log(abs(length * ((mesh.near - mesh.anchor) * span)[owner]))[:, None]
        density = np.exp(logs + fractions * span[owner, None])
        density /= (density @ WEIGHTS).sum()
        masses = density @ WEIGHTS
        before = np.concatenate([[0.0], masses[:-1].cumsum()])
        after = np.concatenate([masses[:0:-1].cumsum()[::-1], [0.0]])
        below = before[:, None] + density @ _TO_RUNNING_TOTAL
        above = after[:, None] + (density[:, ::-1] @ _TO_RUNNING_TOTAL)[:, ::-1]
        return _Cells(owner, start, length, self._place(owner, start), density, below, above)


def _basis(fractions: Array) -> Array:
    """Each node's weight in the polynomial through all of them, by the barycentric formula."""
    gaps = fractions[:, None] - NODES
    gaps += 1e-200
    terms = np.divide(_BARYCENTRIC, gaps, out=gaps)
    terms /= np.einsum("ij->i", terms)[:, None]
    return terms


def polynomial(rows: Array, fractions: Array) -> Array:
    """The polynomial through each row's values at the nodes, at that row's fraction of a panel."""
    return np.einsum("ij,ij->i", rows, _basis(fractions))


def _in_blocks(fn: ArrayFunction, x: Numbers) -> Array:
    flat = np.asarray(x, dtype=float).ravel()
    parts = [fn(flat[first : first + _BLOCK]) for first in range(0, flat.size, _BLOCK)]
    return np.concatenate([flat[:0], *parts]).reshape(np.shape(x))
