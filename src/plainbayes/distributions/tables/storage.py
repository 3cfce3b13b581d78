"""How a finite table is stored, and how it answers the questions of a distribution."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions import searches, sensitivity
from plainbayes.distributions.arguments import as_mass, plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.parameterised import Interval
from plainbayes.distributions.parametric.constraints import Argument
from plainbayes.distributions.tables import keys
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.labels import as_labels, lookup_key
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum_by_group, log_tail
from plainbayes.numerics.tolerances import EPS

# Probabilities below this are too close to underflow to be trusted without their logs.
SMALLEST = 1e-290
_MOST_LANDMARKS = 500


class Tabulated(Distribution):
    """Distinct values with their probabilities.

    Plain probabilities are several times faster than logs, so a table is held that way for as long
    as none underflows. After that `_in_logs` is set, and `_probs` is a rounded copy of `_logs`.
    """

    is_discrete = True
    has_unknowns = False
    shape = ()

    _values: Array
    _probs: Array
    _log_total: float
    _in_logs = False
    _log_evidence = 0.0

    @classmethod
    def _of(cls, values: Array, probs: Array) -> Self:
        """The table of values that are distinct and in order, and probabilities that sum to 1."""
        table = object.__new__(cls)
        table._values, table._probs = values, probs
        return table

    @classmethod
    def _of_logs(cls, values: Array, logs: Array) -> Self:
        """The same from log weights, of which the largest is finite; `_log_total` is their sum."""
        top = logs[logs.argmax()]
        logs = logs - top
        probs = np.exp(logs)
        total = probs.sum()
        probs /= total
        logs -= math.log(total)
        table = cls._of(values, probs)
        vars(table).update(_logs=logs, _in_logs=True, _log_total=float(top + math.log(total)))
        return table

    @classmethod
    def _merged(
        cls, values: Array, weights: Array, in_logs: bool = False, scale: float = 0
    ) -> Self:
        """The table of checked values, in any order and with repeats, and checked weights."""
        values, places = keys.distinct(values, scale)
        if not in_logs:
            try:
                with np.errstate(all="raise"):
                    sums = weights if places is None else np.bincount(places, weights)
                    return cls._of(values, sums / sums.sum())
            except FloatingPointError:
                with np.errstate(divide="ignore"):
                    weights = np.log(weights)
        logs = weights if places is None else log_sum_by_group(weights, places, len(values))
        return cls._of_logs(values, logs)

    @property
    def values(self) -> Array:
        """The values: numbers in increasing order, or labels in the order given."""
        return _frozen(self._values)

    @property
    def probs(self) -> Array:
        """The probability of each value."""
        return _frozen(self._probs)

    @property
    def log_probs(self) -> Array:
        """The log of each probability, which is exact even where `probs` has underflowed to 0."""
        return _frozen(self._logs)

    @property
    def log_evidence(self) -> float:
        """The log of the probability of all the data that this table was updated with."""
        return self._log_evidence

    @property
    def labels(self) -> tuple[Hashable, ...] | None:  # type: ignore[override]
        return self._labels if self._values.dtype.hasobject else None

    @property
    def is_integer_valued(self) -> bool:
        return self._values.dtype.kind == "i"

    def items(self) -> list[tuple[Any, float]]:
        """The pairs of a value and its probability."""
        return list(zip(self._values.tolist(), self._probs.tolist(), strict=True))

    def __getitem__(self, value: Any) -> Any:
        return self.pmf(value)

    def __contains__(self, value: ArrayLike) -> bool:
        try:
            return bool(self._places(self.checked_points(value, "in")) >= 0)
        except PlainBayesError:
            return False

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values.tolist())

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Tabulated)
            and self._values.tolist() == other._values.tolist()
            and np.array_equal(self._logs, other._logs)
        )

    def __hash__(self) -> int:
        return hash((len(self._values), self._logs.item(0)))

    @cached_property
    def _logs(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self._probs)

    @cached_property
    def _labels(self) -> tuple[Hashable, ...]:
        return tuple(self._values)

    @cached_property
    def _index(self) -> dict[Hashable, int]:
        return {lookup_key(label): place for place, label in enumerate(self._values)}

    @cached_property
    def _below(self) -> Array:
        """The mass before each value, and last the whole."""
        return _running_share(self._probs)

    @cached_property
    def _above(self) -> Array:
        """The mass from each value on, and last 0."""
        return _running_share(self._probs[::-1])[::-1]

    def _possible(self) -> Array:
        return self._logs > -np.inf if self._in_logs else self._probs > 0

    def possible_part(self, in_logs: bool) -> tuple[Array, Array]:
        """The values that have any probability, and those probabilities or their logs."""
        weights, kept = self._logs if in_logs else self._probs, self._possible()
        return (self._values, weights) if kept.all() else (self._values[kept], weights[kept])

    # Looking values up

    def checked_points(self, x: ArrayLike, question: str) -> Array:
        if self.labels is None:
            points = super().checked_points(x, question)
            given = keys.as_typed(np.asarray(x))
            # Whole numbers past 2^53 would lose digits as floats.
            return given[()] if given.dtype.kind in "if" else points
        return as_labels(x)

    def _places(self, x: Array) -> Array:
        """The position of each `x` among the values, or −1."""
        if self.labels is not None:
            x = as_labels(x)
            found = [self._index.get(lookup_key(label), -1) for label in x.flat]
            return np.array(found, int).reshape(x.shape)
        places = self._count_up_to(x) - 1
        return np.where(self._values[places] == keys.snapped(self._values, x), places, -1)

    def _count_up_to(self, x: Array, side: Literal["left", "right"] = "right") -> Array:
        return self._values.searchsorted(keys.snapped(self._values, x), side)

    def just_below(self, x: Array) -> Array:
        return super().just_below(x) if self.is_integer_valued else keys.just_below(self._values, x)

    def may_be_below_floor(self, x: Array) -> Array | bool:
        """Beyond an end at which the probabilities have faded."""
        if self.labels is not None:
            return False
        low, high = self._probs[[0, -1]] < sensitivity.FRINGE * self.probability_floor
        beyond = (low & (x < self._values[0])) | (high & (x >= self._values[-1]))
        return beyond & (abs(x) < np.inf)

    def landmarks(self) -> Array:
        return self._values[np.argsort(-self._probs)[:_MOST_LANDMARKS]]

    def log_density(self, x: Array) -> Array:
        places = self._places(x)
        return np.where(places >= 0, self._logs[places], -np.inf)

    raw_logpmf = log_density

    def pmf(self, x: Argument) -> Any:
        """The probability of exactly `x`, which is 0 for a value that is not in the table."""
        return self.checked_answer("pmf", self._pmf, x, ordered=False)

    def _pmf(self, x: Array) -> Array:
        places = self._places(x)
        return np.where(places >= 0, self._probs[places], 0.0)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return (self._above if upper else self._below)[self._count_up_to(x)]

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return (self._log_above if upper else self._log_below)[self._count_up_to(x)]

    @cached_property
    def _log_below(self) -> Array:
        return _log_running_share(self._logs, self._below, self._above)

    @cached_property
    def _log_above(self) -> Array:
        return _log_running_share(self._logs[::-1], self._above[::-1], self._below[::-1])[::-1]

    # Summaries

    def support(self) -> Interval:
        """The least and greatest values that have any probability."""
        self.require_ordered("support")
        least, greatest = self._values[np.flatnonzero(self._possible())[[0, -1]]].tolist()
        return least, greatest

    def mean(self) -> float:
        """The mean."""
        self.require_ordered("mean")
        return float(self._probs.dot(self._values))

    raw_mean = mean

    def raw_var(self) -> float:
        return self.raw_std() ** 2

    def raw_std(self) -> float:
        # Measured from the mode so that large values keep their digits; halved so none overflows.
        is_exact = self.is_integer_valued and abs(self._values[[0, -1]]).max() < 2**62
        mode = self.raw_mode()
        offsets = (self._values - mode) / 2 if is_exact else self._values / 2 - mode / 2
        offsets -= self._probs.dot(offsets)
        offsets *= np.sqrt(self._probs)
        unit = abs(offsets).max() or 1.0
        return unit * np.linalg.norm(offsets / unit) * 2

    def raw_mode(self) -> float:
        return self._values[self._probs.argmax()]

    def interval(self, mass: float = 0.9) -> Interval:
        """The interval that holds `mass` and leaves equal tails."""
        if type(mass) is not float or not 0 < mass < 0.998 or self.labels is not None:
            return super().interval(as_mass(mass))
        lower, upper = self._first_reaching(np.array(((1 - mass) / 2, (1 + mass) / 2))).tolist()
        return lower, upper

    def raw_quantile(self, q: Array) -> Array:
        found = self._first_reaching(q)
        if ((q > 0) & (q <= 0.999)).all():
            return found
        # 6e-17 is how far a level near 1 can be from the decimal that was typed.
        spare = (1 - q + 6e-17) * (1 + self._rounding())
        high = self._values[(-self._above[1:]).searchsorted(-spare)]
        least, greatest = self.support()
        return np.select([q == 0, q == 1, q > 0.999], [least, greatest, high], found)

    def _first_reaching(self, q: Array) -> Array:
        return self._values[self._below[1:].searchsorted(q * (1 - self._rounding()))]

    def _rounding(self) -> float:
        """How far short of a level, relatively, a running sum can fall by rounding alone."""
        return 1e-13 + len(self._values) * EPS / 2

    def raw_hdi(self, mass: float) -> Interval:
        if mass == 1:
            return self.support()
        first, last = searches.shortest_run(self._probs, mass, self._values)
        return self._values[first], self._values[last]

    def raw_hdr(self, mass: float) -> list[Interval]:
        possible = self._possible()
        probs = self._probs if mass < 1 else possible / possible.sum()
        runs = searches.likeliest_runs(probs, mass)
        return [(self._values[first], self._values[last]) for first, last in runs]

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        ends, u = self._below[1:], rng.random(shape)
        cells = 1 << 14
        if u.size < 4 * cells or len(ends) > cells // 4:
            return plain(self._values[ends.searchsorted(u, "right")])
        # A guide table (Chen and Asau): most cells of an even grid on [0, 1) lie within one
        # value's share, and need no search.
        guide = ends.searchsorted(np.arange(cells + 1) / cells, "right")
        u *= cells
        places = np.where(guide[:-1] == guide[1:], guide[:-1], -1).take(u.astype(np.intp))
        unsure = np.nonzero(places < 0)
        places[unsure] = ends.searchsorted(u[unsure] / cells, "right")
        return self._values.take(places)


def _frozen(array: Array) -> Array:
    array.setflags(write=False)
    return array


def _running_share(probs: Array) -> Array:
    sums = np.zeros(len(probs) + 1)
    np.add.accumulate(probs, out=sums[1:])
    sums /= sums[-1]
    return sums


def _log_running_share(logs: Array, shares: Array, rest: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        result = log_tail(shares, lambda: rest)
        lost = shares.searchsorted(SMALLEST)
        result[1:lost] = np.logaddexp.accumulate(logs[: lost - 1])
    return result
