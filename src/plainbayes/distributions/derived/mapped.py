"""Any function of a continuous distribution."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import ndtr

from plainbayes.display.formulas import Binding, Formula, call, template, words
from plainbayes.distributions import searches
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.ranges import log_between
from plainbayes.distributions.functions import Function, applied, values_of
from plainbayes.distributions.numerical.density import interpolated
from plainbayes.distributions.tables import keys
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.roots import Bracket, find_peaks, find_root

_LEVELS = ndtr(np.linspace(-8, 8, 2000))
_MOST_STEPS, _MOST_TURNS = 200_000, 200


def mapped(base: Distribution, fn: Function) -> Distribution:
    """The distribution of `fn(x)`: a table if `fn` is a step function."""
    cheap = interpolated(base)
    x = np.unique(cheap._quantile(_LEVELS))
    # Quantiles are far apart in a valley, where the function may still turn.
    first, last = cheap._quantile(np.array([1e-4, 1 - 1e-4]))
    x = np.union1d(x, np.linspace(first, last, 500))
    lower, upper = base.support()
    x = x[(x > lower) & (x < upper)]
    gaps = np.diff(x)
    here, beside = applied(fn, x[:-1] + gaps * 0.4), applied(fn, x[:-1] + gaps * 0.4001)
    masses = np.diff(cheap._cdf(x))
    flat = masses[(here == beside) & (gaps > 1e-11 * abs(x[1:]))].sum()
    if flat > 0.9 * masses.sum() and (here != applied(fn, x[:-1] + gaps * 0.400001)).mean() < 1e-3:
        return _steps(base, fn, x)
    return Mapped(base, fn, x, has_atoms=bool(flat > 1e-6))


def _steps(base: Distribution, fn: Function, x: Array) -> Pmf:
    """The table of a step function, whose jumps are found by halving wherever it changes."""
    y = applied(fn, x)
    left, right, at_left, at_right = x[:-1], x[1:], y[:-1], y[1:]
    for _ in range(64):
        differ = at_left != at_right
        left, right, at_left, at_right = (v[differ] for v in (left, right, at_left, at_right))
        if len(left) > _MOST_STEPS:
            raise LimitError(
                f"The function has over {_MOST_STEPS:,} steps. Truncate {base!r} first."
            )
        if not len(left):
            return Pmf(y[:1])
        middle = left / 2 + right / 2
        at_middle = applied(fn, middle)
        left, right = np.append(left, middle), np.append(middle, right)
        at_left, at_right = np.append(at_left, at_middle), np.append(at_middle, at_right)
    jumps = np.sort(right[at_left != at_right])
    # A value that is taken at a single point, such as sign(0), has no probability.
    jumps = jumps[np.append(np.diff(jumps) > 1e-14 * (abs(jumps[1:]) + np.diff(x).min()), True)]
    ends = np.concatenate([x[:1], jumps, x[-1:]])
    values = applied(fn, ends[:-1] / 2 + ends[1:] / 2)
    logs = log_between(base, np.append(-np.inf, jumps), np.append(jumps, np.inf))
    return Pmf.from_logs(keys.whole_if_all(keys.as_values(values)), logs)


class Mapped(Distribution):
    """`fn(base)`, worked out on each stretch where `fn` only rises or only falls.

    The stretches are found on a fine grid `x`, which is extended far into the tails.
    """

    has_unknowns = False
    shape = ()

    def __init__(self, base: Distribution, fn: Function, x: Array, has_atoms: bool) -> None:
        self.base, self.fn, self._has_atoms = base, fn, has_atoms
        y = self._at(x)
        if np.isnan(y).any():
            raise PlainBayesError(
                f"The function gives NaN at {x[np.isnan(y)][-1]:g}, which {base!r} can take. "
                "Truncate the distribution first."
            )
        self._middle = searches.bulk_of(y, np.diff(base._cdf(x), prepend=0.0))
        self._stretches = self._split(*self._extended(x))

    def _at(self, x: Any) -> Array:
        return values_of(self.fn, x)

    def _extended(self, x: Array) -> tuple[Array, Array]:
        """The grid, continued to each end of the support for as long as `fn` does not turn."""
        lower, upper = self.base.support()
        parts = []
        for edge, end, inner in ((lower, x[0], x[1]), (upper, x[-1], x[-2])):
            if np.isfinite(edge):
                points = edge + (end - edge) * 0.5 ** np.arange(1, 1000)
            else:
                points = end + (end - inner) * 2.0 ** np.arange(1000)
            points = np.append(points[np.isfinite(points) & (points != edge)], edge)
            y = self._at(np.concatenate([[inner, end], points]))
            keeps = (y[2:] == y[1:-1]) | (np.sign(y[2:] - y[1:-1]) * np.sign(y[1] - y[0]) > 0)
            parts.append(points[np.logical_and.accumulate(keeps)])
        x = np.unique(np.concatenate([x, *parts]))
        return x, self._at(x)

    def _split(self, x: Array, y: Array) -> list[tuple[Array, Array, float]]:
        """Each stretch's points, its values times its direction (so that they rise), and that."""
        change = np.diff(y)
        moves = np.flatnonzero(abs(change) > 1e-14 * np.fmin(abs(y[1:]), abs(y[:-1])))
        signs = np.sign(change[moves])
        flips = np.flatnonzero(signs[1:] != signs[:-1])
        if len(flips) > _MOST_TURNS:
            raise LimitError(
                f"The function turns more than {_MOST_TURNS} times over {self.base!r}. "
                "Truncate the distribution, or use on_grid."
            )
        turns = moves[flips] + 1
        if turns.size:
            way = signs[flips][:, None]
            x[turns] = find_peaks(lambda t: way * self._at(t), x[turns - 1], x[turns], x[turns + 1])
            x = np.maximum.accumulate(x)
            y = self._at(x)
        bounds = pairwise([0, *turns, len(x) - 1])
        return [
            (x[i : j + 1], np.maximum.accumulate(way * y[i : j + 1]), way)
            for (i, j), way in zip(bounds, signs[np.append(0, flips + 1)], strict=True)
        ]

    def _crossings(self, z: Array) -> list[tuple[Array, Array, Array]]:
        """For each stretch: where it passes `z`, whether it does, and the grid's spacing there."""
        found = []
        for x, y, way in self._stretches:
            step = y.searchsorted(way * z, "right" if way > 0 else "left")
            i = step.clip(1, len(x) - 1)
            passes = step == i
            below, above = (x[i - 1], x[i]) if way > 0 else (x[i], x[i - 1])
            below, above = (
                np.nan_to_num(np.where(passes, v, x[len(x) // 2])) for v in (below, above)
            )

            def excess(t: Array) -> Array:
                gap = self._at(t) - z
                return np.where(gap == 0, -1e-300, gap)

            root = find_root(excess, Bracket(below, above, excess(below), excess(above))).below
            found.append(
                (
                    np.where(passes, root, np.where(step == 0, -np.inf, np.inf)),
                    passes,
                    abs(above - below),
                )
            )
        return found

    def _log_tail(self, x: Array, upper: bool) -> Any:
        turns = [-np.inf, *(points[0] for points, _, _ in self._stretches[1:]), np.inf]
        logs = []
        for (start, stop), (_, _, way), (root, _, _) in zip(
            pairwise(turns), self._stretches, self._crossings(x), strict=True
        ):
            root = root.clip(start, stop)
            a, b = (root, np.float64(stop)) if upper == (way > 0) else (np.float64(start), root)
            logs.append(log_between(self.base, a, b))
        return np.minimum(log_sum(logs, axis=0), 0)

    def log_density(self, x: Any) -> Any:
        self._require_density()
        logs = []
        for (points, _, _), (root, passes, gap) in zip(
            self._stretches, self._crossings(np.asarray(x)), strict=True
        ):
            root = np.where(passes, root, points[len(points) // 2])
            h = np.minimum(gap, np.minimum(root - points[0], points[-1] - root)) / 64
            h = np.minimum(h, abs(root) / 1000 + 1e-3 * self.base._bulk()[1])
            a, b, c, d = (self._at(root + k * h) for k in (-2, -1, 1, 2))
            # Where the function jumps over x, there is no density.
            passes = passes & (abs(self._at(root) - x) <= abs(d - a) / 1000 + 1e-14 * abs(x))
            slope = abs(8 * (c - b) - (d - a)) / (12 * h)
            own = self.base.log_density(root) - np.log(slope)
            logs.append(np.where(passes & (slope > 0), own, -np.inf))
        return log_sum(logs, axis=0)

    def support(self) -> tuple[Any, Any]:
        ends = self._ends()
        return self._as_support(ends.min(), ends.max())

    def kinks(self) -> tuple[Any, ...]:
        return tuple(np.unique(self._ends())[1:-1].tolist())

    def _ends(self) -> Array:
        ends = np.concatenate([way * y[[0, -1]] for _, y, way in self._stretches])
        # The search for a turning point stops just short of a zero or a pole.
        size = abs(ends) / self._middle[1]
        is_turn = np.isin(np.arange(len(ends)), [0, len(ends) - 1], invert=True)
        return np.select(
            [is_turn & (size < 1e-25), is_turn & (size > 1e12)],
            [0, np.copysign(np.inf, ends)],
            ends,
        )

    def formula(self) -> Formula:
        name = getattr(self.fn, "__name__", "fn").strip("<>")
        owner = self.base.formula().within(Binding.ATOM)
        return template("{}.{}", None, owner, call("map", words(name)))

    @property
    def finite_moments(self) -> Any:
        return np.inf if np.isfinite(self.var()) else 2.0 if np.isfinite(self.mean()) else 1.0

    def expect(self, fn: Function) -> Any:
        """The mean of `fn(x)`, where `fn` takes an array of values."""
        return self.base.expect(lambda x: applied(fn, self._at(x)))

    def _quantile(self, q: Array) -> Any:
        if len(self._stretches) > 1 or not np.all((q > 1e-6) & (q < 1)):
            found = super()._quantile(q)
            return np.where(abs(found) < 1e-300, 0.0, found)
        return self._at(self.base._quantile(q if self._stretches[0][2] > 0 else 1 - q))

    def _bulk(self) -> tuple[Any, Any]:
        return self._middle

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
        return self._at(self.base._sample(shape, rng))
