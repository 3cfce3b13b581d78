"""Posteriors by brute force, in plain NumPy and SciPy. It shares no code with plainbayes.

The log density is a sum of terms on a product of Gauss-Legendre grids. A term that leaves out some
axes stays small, so sparse models with many unknowns are cheap too.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

_gauss = cache(np.polynomial.legendre.leggauss)
_NEGLIGIBLE = 1e-14


class Axis(NamedTuple):
    """A continuous unknown. It is mapped to a line u, and u = centre + scale·sinh(v)."""

    lower: float = -np.inf
    upper: float = np.inf
    breaks: tuple = ()
    centre: float = 0.0
    scale: float = 1.0
    reach: tuple = ()

    def to_line(self, x):
        if self.upper < np.inf:
            return logit((x - self.lower) / (self.upper - self.lower))
        return np.log(x - self.lower) if self.lower > -np.inf else x

    def from_line(self, u):
        """The value, and its derivative."""
        if self.upper < np.inf:
            width = self.upper - self.lower
            return self.lower + width * expit(u), width * expit(u) * expit(-u)
        return (self.lower + np.exp(u), np.exp(u)) if self.lower > -np.inf else (u, 1.0)

    def grid(self, panels, order):
        """Nodes, weights, and the nodes on the line."""
        far = 1e15 if self.lower == -np.inf else 33
        inside = np.array([x for x in self.breaks if self.lower < x < self.upper])
        ends, breaks = (
            np.arcsinh((np.array(u) - self.centre) / self.scale)
            for u in (self.reach or (-far, far), self.to_line(inside))
        )
        edges = np.union1d(np.linspace(*ends, panels + 1), breaks.clip(*ends))
        half, (nodes, weights) = np.diff(edges)[:, None] / 2, _gauss(order)
        v = (edges[:-1, None] + half * (1 + nodes)).ravel()
        u = self.centre + self.scale * np.sinh(v)
        x, slope = self.from_line(u)
        return x, (half * weights).ravel() * self.scale * np.cosh(v) * slope, u

    def focused(self, grid, shares, has_moments):
        """The same axis, centred on the mass, and without the parts that hold none."""
        x, _, u = grid
        low, middle, high = np.interp([0.16, 0.5, 0.84], shares.cumsum() - shares / 2, u)
        if has_moments:
            spread = shares * (x - shares @ x) ** 2
            shares = shares + spread / max(spread.sum(), 1e-300)
        first, last = np.flatnonzero(shares > _NEGLIGIBLE)[[0, -1]]
        reach = u[max(first - 2, 0)], u[min(last + 2, len(u) - 1)]
        return self._replace(centre=middle, scale=high - low, reach=reach)


class Whole(NamedTuple):
    """An unknown whole number."""

    lower: int
    upper: int
    breaks: tuple = ()

    def grid(self, *_):
        values = np.arange(self.lower, self.upper + 1.0)
        return values, np.ones(len(values)), values

    def focused(self, *_):
        return self


class Table:
    """The posterior on one grid. `log_terms` gets one broadcast array an axis, by name."""

    def __init__(self, axes, log_terms, panels, order=10):
        self.grids = {name: axis.grid(panels, order) for name, axis in axes.items()}
        nodes, weights, _ = (np.ix_(*arrays) for arrays in zip(*self.grids.values(), strict=True))
        self.values = dict(zip(axes, nodes, strict=True))
        by_axes = {}
        for term in log_terms(**self.values):
            by_axes[_axes_of(term)] = by_axes.get(_axes_of(term), 0) + term
        self._operands, self.log_total = [], 0.0
        for used, logs in by_axes.items():
            peak = np.nanmax(logs)
            self._operands += [np.exp(np.fmax(np.squeeze(logs) - peak, -np.inf)), used]
            self.log_total += peak
        for position, weight in enumerate(weights):
            self._operands += [weight.ravel(), (position,)]
        self._summed = cache(self._summed)
        self.log_total += np.log(self._summed((0,)).sum())

    def _summed(self, kept):
        return np.einsum(*self._operands, kept, optimize=("greedy", 10**8))

    def shares(self, name):
        weights = self._summed(_axes_of(self.values[name]))
        return weights / weights.sum()

    def average(self, values):
        weights = self._summed(_axes_of(values))
        return np.sum(weights * np.squeeze(values), where=weights > 0) / weights.sum()

    def moments(self, *parts, variance=0.0):
        """The mean and sd of a sum of parts, plus noise of some variance."""
        means = [self.average(part) for part in parts]
        parts = [part - mean for part, mean in zip(parts, means, strict=True)]
        spread = sum(self.average(a * b) for a in parts for b in parts)
        return sum(means), np.sqrt(spread + self.average(variance))

    def density(self, name, at):
        """The marginal density, roughly."""
        nodes, weights, _ = self.grids[name]
        return np.interp(at, nodes, self.shares(name) / weights)


def _axes_of(array):
    return tuple(axis for axis, size in enumerate(np.shape(array)) if size > 1)


def finer_tables(axes, log_terms, has_moments=True):
    """Ever finer tables, after rough ones that find the mass."""
    continuous = sum(isinstance(axis, Axis) for axis in axes.values())
    rough, panels, most = {0: (1, 1, 2), 1: (400, 60, 3000), 2: (24, 10, 70)}.get(
        continuous, (5, 4, 10)
    )
    for _ in range(3):
        table = Table(axes, log_terms, rough)
        axes = {
            name: axis.focused(table.grids[name], table.shares(name), has_moments)
            for name, axis in axes.items()
        }
    # The order rises too, or a panel that lies between two breaks would never change.
    for order in range(10, 32, 2):
        if panels <= most:
            yield Table(axes, log_terms, panels, order)
        panels = int(1.2 * panels) + (order > 10)
