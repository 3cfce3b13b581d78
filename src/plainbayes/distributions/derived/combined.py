"""A function of two independent draws, by numerical convolution."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from itertools import product
from typing import Self

import numpy as np

from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived import rates
from plainbayes.distributions.derived.hermite_quantile import hermite_quantile
from plainbayes.distributions.derived.known import is_infinite
from plainbayes.distributions.derived.reciprocal import Reciprocal
from plainbayes.distributions.mixtures.kde import Kde
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.distributions.numerical.averages import corners, flat, log_average, members
from plainbayes.distributions.numerical.density import MOST_NESTING, Density, interpolated
from plainbayes.distributions.parameterised import Interval, ParameterMap, Places
from plainbayes.distributions.tables.conversion import as_table
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import AccuracyError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import log_complement, sharpen_log_tail
from plainbayes.numerics.special import Mask, repair
from plainbayes.numerics.tolerances import AIM, TINY, TOLERANCE

_MOST_KINKS, _MOST_STEPS, _MOST_VALUES = 25, 200, 20_000
# How far the panels of an interpolated operand may disagree, in its tails.
_SEAMS = 1e-7
# An answer must be this many times the floor of the operands.
_DIGITS_KEPT = 1e9


class Combined(Distribution):
    """A function of independent draws from `first` and `second`, symmetric in the two.

    Its moments follow from theirs. Each density or tail is an average, over the outer operand, of
    the inner operand's own, so small probabilities keep their relative accuracy.
    """

    _operation: np.ufunc
    may_hide_mass = True
    # Whether the operands are followed into their far tails, which is slower.
    _is_deep = False

    def __init__(self, first: Distribution, second: Distribution) -> None:
        self.first, self.second = first, second
        self.is_discrete = first.is_discrete and second.is_discrete
        self._worst_integral: list[float] = []
        self._cheap_forms: dict[int, Distribution] = {}
        self.nesting_depth = 1 + max(first.nesting_depth, second.nesting_depth)

    def map_parameters(self, fn: ParameterMap) -> Self:
        if self.first.is_single and self.second.is_single:
            # Then the copy can share its tables.
            return self
        return type(self)(self.first.map_parameters(fn), self.second.map_parameters(fn))

    def valid(self) -> Mask:
        return self.first.valid() & self.second.valid()

    @property
    def finite_moments(self) -> Numbers:
        return np.minimum(self.first.finite_moments, self.second.finite_moments)

    @property
    @np.errstate(all="ignore")
    def quantile_error(self) -> float:
        """The worst error of its integrals so far, or of one at its centre if there are none."""
        if self.has_unknowns:
            return 0.0
        if not self._worst_integral:
            self.raw_cdf(np.asarray(self.bulk()[0]))
        interpolants = [d.error for d in self._operands if isinstance(d, Density)]
        return max(TOLERANCE, *self._worst_integral, *interpolants)

    def _note(self, error: float) -> None:
        self._worst_integral[:] = [max([error, *self._worst_integral])]

    @property
    def tail_error(self) -> float:
        return 0.0

    def kinks(self) -> Places:
        if self.is_discrete:
            return ()
        pairs = list(product(_breaks(self.first), _breaks(self.second)))
        # Many kinks from many continuous terms leave each one too slight to matter.
        is_sharp = self.first.is_discrete or self.second.is_discrete
        pairs = pairs if is_sharp or len(pairs) <= _MOST_KINKS else []
        return tuple(self._operation(*pair) for pair in pairs[:_MOST_STEPS])

    def landmarks(self) -> Array:
        tables = [as_table(d, _MOST_VALUES) if d.is_discrete else None for d in self._operands]
        peaks = [
            np.append(t.values[t.probs > 1e-20] if t else d.landmarks(), d.bulk()[0])
            for d, t in zip(self._operands, tables, strict=True)
        ]
        step = max(len(peaks[0]) * len(peaks[1]) // 2000, 1)
        return np.unique(self._operation.outer(*peaks))[::step]

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self._operation(
            self.first.raw_sample(shape, rng), self.second.raw_sample(shape, rng)
        )

    @cached_property
    def _operands(self) -> tuple[Distribution, Distribution]:
        """The outer operand (the one with steps or poles, or the narrower), and the inner."""

        def rank(d: Distribution) -> tuple[bool, bool, float]:
            spread = np.mean(self._spread(d)) * (1e-3 if isinstance(d, Reciprocal) else 1)
            return not isinstance(d, Pmf), not d.is_discrete, spread

        first = self._cheap(self.first)
        second = first if self.second is self.first else self._cheap(self.second)
        outer, inner = sorted((first, second), key=rank)
        return outer, inner

    def _cheap(self, d: Distribution) -> Distribution:
        """An operand, interpolated or listed if it is costly."""
        if not _is_costly(d) or (self._is_deep and not isinstance(_inside(d), Combined)):
            return d
        if d.is_discrete and self._is_deep and (whole := as_table(d, _MOST_VALUES, exact=True)):
            return whole
        place = int(d is self.second)
        if place not in self._cheap_forms:
            form = as_table(d.without_far_tails, _MOST_VALUES) if d.is_discrete else interpolated(d)
            self._cheap_forms[place] = form or d
        return (
            self._cheap_forms[place]
            if self._is_deep
            else self._cheap_forms[place].without_far_tails
        )

    @cached_property
    def stand_in(self) -> Distribution | None:
        return cheap if (cheap := interpolated(self)) is not self else None

    @cached_property
    def _deeper(self) -> Combined | None:
        """The same with operands that reach further, if some stand in for the true ones."""
        is_last = self._is_deep or self.nesting_depth > MOST_NESTING
        if is_last or not any(map(_is_costly, (self.first, self.second))):
            return None
        deeper = type(self)(self.first, self.second)
        deeper._is_deep, deeper._cheap_forms = True, self._cheap_forms
        return deeper

    @property
    def without_far_tails(self) -> Self:
        if self.has_unknowns or self._deeper is None:
            return self
        copy = self.shallow_copy()
        vars(copy).update(_operands=self._operands, _deeper=None)
        return copy

    @cached_property
    @np.errstate(all="ignore")
    def _operands_floor(self) -> float:
        return max(d.probability_floor for d in self._operands)

    @property
    def probability_floor(self) -> float:
        return 0.0 if self.has_unknowns else (self._deeper or self)._operands_floor

    def _deepened(
        self, answer: Callable[[Combined, Array], Array], x: Array, unit: Numbers = 1.0
    ) -> Array:
        """A log answer, worked out again where it is too close to the floor of the operands.

        `unit` makes a probability of it, and is 0 where the answer is not needed.
        """
        logs = answer(self, x)
        if self._deeper is None:
            return logs
        lower, upper = self.support()
        is_low = logs + np.log(unit) < np.log(self._operands_floor * _DIGITS_KEPT)
        is_low &= (x >= lower) & (x <= upper) & (unit > 0)
        if self.shape:
            return np.where(is_low, answer(self._deeper, x), logs) if is_low.any() else logs
        return repair(logs, is_low, partial(answer, self._deeper), x)

    def log_density(self, x: Array) -> Array:
        x = np.asarray(x)
        unit: Numbers = 1.0
        if self._deeper and not self.is_discrete:
            lower, upper = self.support()
            unit = np.minimum(self.bulk()[1], np.minimum(x - lower, upper - x))
        return self._deepened(lambda d, x: d._log_density(x), x, unit)

    def _log_density(self, x: Array) -> Array:
        return self._average(x, None)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return np.exp(self._log_share(x, upper))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return sharpen_log_tail(self._log_share(x, upper), lambda: self._log_share(x, not upper))

    def _log_share(self, x: Array, upper: bool) -> Array:
        x = np.floor(x) if self.is_discrete else x
        lower, greatest = self.support()
        is_below, is_above = x < lower, x >= greatest
        x = np.where(is_below | is_above, self.bulk()[0], x)
        is_needed = 1.0 * ~(is_below | is_above)
        logs = self._deepened(lambda d, x: d._log_inner_tail(x, upper), x, is_needed)
        self._note(0.0)
        logs = np.where(is_below, 0.0 if upper else -np.inf, np.minimum(logs, 0))
        return np.where(is_above, -np.inf if upper else 0.0, logs)

    def _log_inner_tail(self, x: Array, upper: bool) -> Array:
        """The log tail at points within the support."""
        if self._rates:
            return rates.log_tail(*self._rates, x, upper, is_ratio=self._operation is np.multiply)
        logs = self._average(x, upper)
        if everywhere(logs < AIM):
            return logs
        # Mass that is too close to a pole for floats follows a power law in only one tail.
        other = self._average(x, not upper)
        if not everywhere(np.minimum(logs, other) < AIM):
            raise AccuracyError(f"{self!r} has too much mass at its poles. Truncate its parts.")
        return np.where(logs < AIM, logs, log_complement(other))

    def raw_quantile(self, q: Array) -> Array:
        if self.has_jumps or not everywhere((q > 0) & (q < 1)):
            return super().raw_quantile(q)
        if self._rates:
            return self._at_pile(q, super().raw_quantile(q))
        outer, inner = self._operands
        found = hermite_quantile(self, q, outer, partial(self._given, inner))
        return super().raw_quantile(q) if found is None else found

    def _at_pile(self, q: Array, found: Array) -> Array:
        """Alike rates pile up at a difference of 0 or a ratio of 1, which a search only nears."""
        pile = np.asarray(float(self._operation.identity))
        is_at_pile = abs(self.raw_cdf(pile) - q) < TOLERANCE * np.minimum(q, 1 - q)
        return np.where(is_at_pile, pile, np.where(abs(found) < 2 * TINY, 0.0, found))

    def _average(
        self, z: Array, upper: bool | None, swap: bool = False, within: Interval = (-np.inf, np.inf)
    ) -> Array:
        """The log of the upper or lower tail at `z`, or of the density if `upper` is None.

        It counts only the outer draws `within` a range; `swap` exchanges the operands.
        """
        outer, inner = self._operands[:: -1 if swap else 1]
        shape = np.broadcast_shapes(z.shape, self.shape)
        member, targets = members(inner, shape), flat(z, shape)[:, None]
        (lower, greatest), places = self._layout(z, [*corners(inner), inner.bulk()[0]], upper)
        return log_average(
            outer,
            lambda y, rows: self._given(member(rows), targets[rows], y, upper),
            shape,
            (np.maximum(lower, within[0]), np.minimum(greatest, within[1])),
            places,
            _SEAMS if Density in (type(outer), type(inner)) else TOLERANCE,
            float if upper is None else self._note,
        )

    @cached_property
    def _rates(self) -> rates.Pair | None:
        """The two rates, if this is a difference or a ratio that `rates` has a way for."""
        raise NotImplementedError

    def _given(self, inner: Distribution, z: Array, y: Array, upper: bool | None) -> Array:
        """The answer of `_average` where the outer draw is `y`."""
        raise NotImplementedError

    def _layout(
        self, z: Array, marks: list[Numbers], upper: bool | None
    ) -> tuple[Interval, list[Numbers]]:
        """The limits of the outer draw, and where it puts the inner one on each of the marks."""
        raise NotImplementedError

    def _spread(self, d: Distribution) -> Numbers:
        """How much of the result's width is due to this operand."""
        raise NotImplementedError


def _inside(d: Distribution) -> Distribution:
    return _inside(d.base) if hasattr(d, "base") else d


def _is_costly(d: Distribution) -> bool:
    """Whether each answer of an operand, or each in its far tails, is a sum or an integral."""
    if isinstance(d, Density):
        return d.without_far_tails is not d
    return isinstance(_inside(d), (Combined, Kde, Mixture)) and not (d.shape or d.has_atoms)


def _breaks(d: Distribution) -> list[Numbers]:
    """Where the density is not smooth, or the likeliest values."""
    if d.is_discrete and d.is_single and (table := as_table(d, _MOST_VALUES)):
        likeliest = np.argsort(-table.probs)[:_MOST_STEPS]
        return table.values[likeliest[table.probs[likeliest] > 1e-10]].tolist()
    return [place for place in (*d.support(), *d.kinks()) if not is_infinite(place)]
