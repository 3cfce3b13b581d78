"""The change of variables, for a continuous distribution or a count that is too long to list."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise
from numbers import Real

import numpy as np

from plainbayes.display.formulas import Binding, Formula, call, template, words
from plainbayes.distributions import searches
from plainbayes.distributions.accuracy import Errors, leaving_out
from plainbayes.distributions.arguments import as_whole, everywhere
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.base import Integrated
from plainbayes.distributions.derived.ranges import log_between, mass_beyond, outward
from plainbayes.distributions.functions import Function, applied, values_of
from plainbayes.distributions.parameterised import Interval, Places
from plainbayes.distributions.protocol import Bulk
from plainbayes.distributions.sensitivity import chance_with_error
from plainbayes.distributions.tables.conversion import as_table, table_for
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.jumps import find_jumps
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.maximum import zoom
from plainbayes.numerics.roots import Bracket, find_root

_MOST_TURNS, _FEW_TURNS = 200, 2


class Mapped(Integrated):
    """`fn(base)`, worked out on each stretch where `fn` is monotone.

    The stretches are found on a fine grid `x`, which is extended far into the tails.
    """

    has_unknowns = False
    shape = ()
    may_hide_mass = True
    has_atoms = False

    def __init__(self, base: Distribution, fn: Function, x: Array, has_atoms: bool) -> None:
        super().__init__(base)
        self.fn, self.has_atoms = fn, has_atoms
        self._grid, y = x, self._at(x)
        if np.isnan(y).any():
            raise PlainBayesError(
                f"The function gives NaN at {x[np.isnan(y)][-1]:g}, which {base!r} can take. "
                "Truncate the distribution first."
            )
        masses = np.diff(base.raw_cdf(x), prepend=0.0)
        self._middle = searches.bulk_of(y, masses)
        self._flats = np.unique(y[1:][(y[1:] == y[:-1]) & (masses[1:] > 1e-12) & has_atoms])
        if not (has_atoms or self.is_discrete) and (piled := masses[1:][y[1:] == y[:-1]].sum()):
            # Too little to give up a density for, which then lacks it.
            self.adopt_errors(
                Errors(lambda kind: piled * (kind in ("quantile_error", "tail_error")))
            )
        self._stretches = self._split(*self._extended(x))
        turns = [points[0] for points, _, _ in self._stretches[1:]]
        self._ranges = list(pairwise(np.array([-np.inf, *turns, np.inf])))

    def _at(self, x: Numbers) -> Array:
        return values_of(self.fn, x)

    def _extended(self, x: Array) -> tuple[Array, Array]:
        """The grid, continued to each end of the support for as long as `fn` is simple there."""
        parts = []
        for edge, (inner, end) in zip(self.base.support(), (x[1::-1], x[-2:]), strict=True):
            points = np.concatenate([[inner, end], outward(edge, end, end - inner), [edge]])
            y = self._at(points)
            stop = int(np.logical_and.accumulate(~np.isnan(y)).sum())
            turns = _turns(y[:stop])[0]
            if turns.size or stop < len(y) - 1:
                first = turns[0] if turns.size else stop - 1
                # The turn itself may be on either side of the point that shows it.
                mass = mass_beyond(self.base, points[max(first - 1, 1)], upper=end > inner)
                if not (mass and 0 < len(turns) <= _FEW_TURNS):
                    stop = max(first + 1, 2)
                    if mass:
                        self.adopt_errors(leaving_out(mass))
            parts.append(points[:stop])
        x = np.unique(np.concatenate([x, *parts]))
        return x, self._at(x)

    def _split(self, x: Array, y: Array) -> list[tuple[Array, Array, float]]:
        """Each stretch's points, its values times its direction (so that they rise), and that."""
        turns, ways = _turns(y)
        if len(turns) > _MOST_TURNS:
            raise LimitError(
                f"The function turns more than {_MOST_TURNS} times over {self.base!r}. "
                "Truncate the distribution, or use on_grid."
            )
        if turns.size:
            way = ways[:-1, None]
            flat = 1e-16 * np.fmin(abs(y[turns - 1]), abs(y[turns + 1]))
            around = x[turns - 1], x[turns], x[turns + 1]
            x[turns] = zoom(lambda t: way * self._at(t), *around, flat=flat).place
            x = np.maximum.accumulate(x)
            y = self._at(x)
        bounds = pairwise([0, *turns, len(x) - 1])
        return [
            (x[i : j + 1], np.maximum.accumulate(way * y[i : j + 1]), way)
            for (i, j), way in zip(bounds, ways, strict=True)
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
            root = np.where(passes, root, np.where(step == 0, -np.inf, np.inf))
            found.append((root, passes, abs(above - below)))
        return found

    @cached_property
    def _flat_ends(self) -> Array:
        """Where the function starts or stops being constant: no slope is taken across these."""
        if not self._flats.size:
            return self._flats
        crossings = self._crossings(np.append(self._flats, np.nextafter(self._flats, -np.inf)))
        return np.concatenate([root[passes] for root, passes, _ in crossings])

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        logs = []
        for (start, stop), (_, _, way), (root, _, _) in zip(
            self._ranges, self._stretches, self._crossings(x), strict=True
        ):
            root = root.clip(start, stop)
            a, b = (root, stop) if upper == (way > 0) else (start, root)
            logs.append(log_between(self.base, a, b))
        return np.minimum(log_sum(logs, axis=0), 0)

    def prob_eq(self, other: object) -> Numbers:
        if self.has_jumps or not isinstance(other, Real):
            return super().prob_eq(other)
        with np.errstate(all="ignore"):
            return chance_with_error(float(self._flat_mass(np.asarray(other, float))), self)

    def just_below(self, x: Array) -> Array:
        if self.has_atoms:
            return super().just_below(x)
        return np.where(np.isin(x, self._plateaus), np.nextafter(x, -np.inf), x)

    def _flat_mass(self, z: Array) -> Array:
        """The probability of a value at which `fn` is constant, however small; else 0."""
        pairs = zip(self._crossings(np.nextafter(z, -np.inf)), self._crossings(z), strict=True)
        masses = [
            np.exp(
                log_between(self.base, np.minimum(a, b).clip(*ends), np.maximum(a, b).clip(*ends))
            )
            for ends, ((a, _, _), (b, _, _)) in zip(self._ranges, pairs, strict=True)
        ]
        return np.where(np.isin(z, self._plateaus), sum(masses), 0.0)

    @cached_property
    def _plateaus(self) -> Array:
        """The values that `fn` keeps from one point of the grid to the next."""
        return np.concatenate([way * y[1:][y[1:] == y[:-1]] for _, y, way in self._stretches])

    def _slope(self, x: Array, h: Array) -> Array:
        a, b, c, d = (self._at(x + k * h) for k in (-2, -1, 1, 2))
        return abs(8 * (c - b) - (d - a)) / (12 * h)

    def log_density(self, x: Array) -> Array:
        logs, width = [], self.base.bulk()[1]
        for (points, _, _), (root, passes, gap) in zip(
            self._stretches, self._crossings(np.asarray(x)), strict=True
        ):
            root = np.where(passes, root, points[len(points) // 2])
            corners = np.append(points[[0, -1]], self._flat_ends)
            h = np.minimum(gap, abs(root[..., None] - corners).min(axis=-1)) / 64
            h = np.minimum(h, abs(root) / 1000 + 1e-3 * width)
            slope = self._slope(root, h)
            # Where the function jumps over x, there is no density.
            passes = passes & (abs(self._at(root) - x) <= slope * h / 250 + 1e-14 * abs(x))
            # Close to an end the steps drown in rounding, and a slope from further in is better.
            noise = 1e-15 * (abs(x) + slope * abs(root)) / h
            if not everywhere(noise < 1e-8 * slope):
                h = np.sqrt(1e-13 * width * (abs(root) + width))
                inner = self._slope(np.clip(root, points[0] + 2 * h, points[-1] - 2 * h), h)
                is_better = ~(noise < 1e-8 * slope) & ~(abs(inner - slope) > noise) & (inner > 0)
                slope = np.where(is_better, inner, slope)
            own = self.base.log_density(root) - np.log(slope)
            logs.append(np.where(passes & (slope > 0), own, -np.inf))
        return log_sum(logs, axis=0)

    def support(self) -> Interval:
        ends = self._ends()
        return self.plain_support(ends.min(), ends.max())

    def kinks(self) -> Places:
        return tuple(np.unique([*self._ends(), *self._flats, *self._corners])[1:-1].tolist())

    @cached_property
    def _corners(self) -> Array:
        """The values on both sides of each jump, and those at the kinks of the base."""
        if self.is_discrete:
            return np.empty(0)
        with np.errstate(all="ignore"):
            x = find_jumps(self._at, self._grid)[:_MOST_TURNS]
            step = 1e-10 * np.interp(x, self._grid[1:], np.diff(self._grid)) + 1e-15 * abs(x)
            y = self._at(np.concatenate([x - step, x + step, self.base.kinks()[:_MOST_TURNS]]))
        lower, upper = self.support()
        return y[(y > lower) & (y < upper)]

    def _ends(self) -> Array:
        ends = np.concatenate([way * y[[0, -1]] for _, y, way in self._stretches])
        # The search for a turning point stops just short of a zero or a pole.
        beside = np.concatenate([abs(y[[1, -2]]) for _, y, _ in self._stretches])
        is_zero, is_pole = abs(ends) < 1e-15 * beside, abs(ends) > 1e12 * self._middle[1]
        is_turn = np.isin(np.arange(len(ends)), [0, len(ends) - 1], invert=True)
        is_zero &= beside < 1e12 * self._middle[1]
        return np.select(
            [is_turn & is_zero, is_turn & is_pole], [0, np.copysign(np.inf, ends)], ends
        )

    def formula(self) -> Formula:
        name = getattr(self.fn, "__name__", "fn").strip("<>")
        owner = self.base.formula().within(Binding.ATOM)
        return template("{}.{}", None, owner, call("map", words(name)))

    @cached_property
    @np.errstate(all="ignore")
    def finite_moments(self) -> Numbers:
        return self._integrated_moments

    def raw_map(self, fn: Function) -> Distribution:
        return self.base.map(lambda x: applied(fn, self._at(np.atleast_1d(x))))

    def raw_expect(self, fn: Function) -> Numbers:
        return self.base.expect(lambda x: applied(fn, self._at(x)))

    def raw_quantile(self, q: Array) -> Array:
        if len(self._stretches) > 1 or not np.all((q > 1e-6) & (q < 1)):
            found = super().raw_quantile(q)
            return np.where(abs(found) < 1e-300, 0.0, found)
        return self._at(self.base.raw_quantile(q if self._stretches[0][2] > 0 else 1 - q))

    def bulk(self) -> Bulk:
        return self._middle

    def landmarks(self) -> Array:
        return np.empty(0)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self._at(self.base.raw_sample(shape, rng))


class MappedCount(Mapped):
    """`fn(base)` for whole numbers. Between them the function is that of the nearest one."""

    is_integer_valued = False

    def _at(self, x: Numbers) -> Array:
        return values_of(self.fn, as_whole(np.round(x)))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return super().raw_log_tail(x + _rounding(x), upper)

    def log_density(self, x: Array) -> Array:
        before, after = self._crossings(x - _rounding(x)), self._crossings(x + _rounding(x))
        logs = []
        for (start, stop), (a, _, _), (b, _, _) in zip(self._ranges, before, after, strict=True):
            first, last = np.minimum(a, b).clip(start, stop), np.maximum(a, b).clip(start, stop)
            # For a single value the difference of two tails would cancel.
            is_one = np.floor(last) - np.floor(first) == 1
            logs.append(
                np.where(
                    is_one,
                    self.base.raw_logpmf(np.floor(last)),
                    log_between(self.base, first, last),
                )
            )
        return log_sum(logs, axis=0)

    raw_logpmf = log_density

    def just_below(self, x: Array) -> Array:
        return x - 3 * _rounding(x)

    def raw_quantile(self, q: Array) -> Array:
        if len(self._stretches) == 1 and self._stretches[0][2] > 0 and np.all(q < 1):
            return self._at(self.base.raw_quantile(q))
        near = searches.quantile(self, q)
        # The search ends within rounding of a value, which is on one side of a crossing.
        crossings = self._crossings(near + 2 * _rounding(near))
        values = [
            self._at(np.clip(root, x[0], x[-1]))
            for (x, _, _), (root, _, _) in zip(self._stretches, crossings, strict=True)
        ]
        best = np.take_along_axis(np.array(values), abs(values - near).argmin(axis=0)[None], 0)[0]
        return np.where((abs(best - near) <= 4 * _rounding(near)) & (q > 0), best, near)

    @cached_property
    def _likeliest(self) -> Array:
        """The values at the quantiles of the base, which include any that has a fair share."""
        k = self.base.raw_quantile(np.arange(1, 1000) / 1000)
        return np.unique(self._at(np.append(k, self.base.raw_mode())))

    def raw_mode(self) -> Numbers:
        return self._likeliest[self.log_density(self._likeliest).argmax()]

    def to_table(self, most: int, exact: bool) -> Distribution | None:
        table = as_table(self.base, most, exact)
        return table and table.map(self.fn)

    @cached_property
    def stand_in(self) -> Pmf:
        return table_for(self, "Ranking the values")


def _turns(y: Array) -> tuple[Array, Array]:
    """Where the values turn by more than rounding, and their direction on each stretch."""
    change = np.diff(y)
    moves = np.flatnonzero(abs(change) > 1e-14 * np.fmin(abs(y[1:]), abs(y[:-1])))
    signs = np.sign(change[moves])
    flips = np.flatnonzero(signs[1:] != signs[:-1])
    return moves[flips] + 1, np.append(signs[:1], signs[flips + 1])


def _rounding(x: Array) -> Array:
    """How far a number can be from a value of the function, and still be that value."""
    return np.where(np.isfinite(x), 1e-15 * abs(x) + 1e-300, 0.0)
