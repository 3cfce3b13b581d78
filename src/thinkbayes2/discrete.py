"""Hist, Pmf and Cdf: three forms of a discrete distribution, which convert into one another."""

from __future__ import annotations

import copy
import math
import operator
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, Generic, Self

import numpy as np
from numpy.typing import ArrayLike

import plainbayes as pb
from plainbayes.expressions.labels import as_objects
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.tolerances import EPS
from thinkbayes2.combining import Operator, V, combined
from thinkbayes2.table import Label, Labelled, Source, Table, by_rank
from thinkbayes2.weights import are_symbolic, normalised, require_numbers


class Hist(Table[V]):
    """Counts by value, never normalised."""

    def Freq(self, x: V) -> float:
        """The count of `x`."""
        return self[x]

    def Freqs(self, xs: Iterable[V]) -> list[float]:
        """The count of each of `xs`."""
        return [self[x] for x in xs]

    def MakeCdf(self, label: Label = None) -> Cdf[V]:
        """The cumulative distribution, scaled to end at 1."""
        return Cdf(self, label=label)


class Chance(float):
    """The probability that a comparison holds. It has no truth value, so nothing sorts by it."""

    __slots__ = ()

    def __bool__(self) -> bool:
        raise TypeError(
            "Comparing Pmfs gives a chance, which is neither true nor false. Compare that with a "
            "number, as in (a > b) > 0.5."
        )


class Pmf(Table[V]):
    """Probabilities by value, normalised on creation unless empty.

    Examples
    --------
    >>> die = Pmf([1, 2, 3, 4])
    >>> (die + die)[2]
    0.0625
    """

    # NumPy then leaves `np.float64(2) * pmf` to us.
    __array_ufunc__ = None

    def __init__(self, obj: Source[V] = None, label: Label = None, *, name: Label = None) -> None:
        Table.__init__(self, obj, label, name=name)
        if self.d:
            self.Normalize()

    def Prob(self, x: V, default: float = 0) -> float:
        """The weight of `x`."""
        return self.d.get(x, default)

    def Probs(self, xs: Iterable[V]) -> list[float]:
        """The weight of each of `xs`."""
        return [self.Prob(x) for x in xs]

    def Normalize(self, fraction: float = 1) -> float:
        """Scale the weights to sum to `fraction`, and return what they summed to before."""
        weights, total = normalised(list(self._weights().values()))
        self._store(weights if fraction == 1 else [weight * fraction for weight in weights])
        return total

    def MakeCdf(self, label: Label = None) -> Cdf[V]:
        """The cumulative distribution, scaled to end at 1."""
        return Cdf(self, label=label)

    def _require_values(self) -> None:
        if not self._weights():
            raise pb.PlainBayesError("The table is empty. Give it some values first.")

    # Summaries

    def Expect(self, func: Callable[[V], float]) -> float:
        """The sum of `func(value)` times its weight."""
        return sum(map(operator.mul, self._weights().values(), map(func, self.d)))

    def Mean(self) -> float:
        """The sum of each value times its weight."""
        return sum(map(operator.mul, self._weights().values(), self.d))

    def Var(self, mu: float | None = None) -> float:
        """The spread about `mu`, which is the mean by default."""
        centre = self.Mean() if mu is None else mu
        return self.Expect(lambda x: operator.sub(x, centre) ** 2)

    def Std(self, mu: float | None = None) -> float:
        """The square root of `Var`."""
        return math.sqrt(self.Var(mu))

    def MAP(self) -> V:
        """The value of greatest weight; a tie goes to the larger value."""
        top = self.MaxLike()
        tied: list[Any] = [value for value, weight in self.d.items() if weight == top]
        try:
            return max(tied)
        except TypeError:
            return tied[-1]

    MaximumLikelihood = Mode = MAP

    def Percentile(self, percentage: ArrayLike) -> V | list[V]:
        """The smallest value whose cumulative probability reaches `percentage`, from 0 to 100."""
        found = self._percentiles(np.ravel(percentage))
        return found if np.ndim(percentage) else found[0]

    def Median(self) -> V:
        """The 50th percentile."""
        return self._percentiles([50])[0]

    def CredibleInterval(self, percentage: float = 90) -> tuple[V, ...]:
        """The two percentiles that leave equal tails."""
        return tuple(self._percentiles(central_percents(percentage)))

    def _percentiles(self, percents: ArrayLike) -> list[V]:
        self._require_values()
        (values, weights), levels = self.Render(), as_fraction(percents)
        return [values[i] for i in np.where(levels > 0, by_rank(weights).quantile(levels), 0)]

    def ProbGreater(self, x: V | Table[V]) -> float:
        """The probability of exceeding `x`, a number or an independent Pmf."""
        return _chance_of_greater(self, _operand(x))

    def ProbLess(self, x: V | Table[V]) -> float:
        """The probability of falling short of `x`, a number or an independent Pmf."""
        return _chance_of_greater(_operand(x), self)

    def ProbEqual(self, x: V | Table[V]) -> float:
        """The probability of equalling `x`, a value or an independent Pmf."""
        other = _operand(x)
        return self.Expect(other.__getitem__) / (self.Total() * other.Total())

    def __gt__(self, other: V | Table[V]) -> float:
        return _as_chance(self.ProbGreater(other))

    def __lt__(self, other: V | Table[V]) -> float:
        return _as_chance(self.ProbLess(other))

    def __ge__(self, other: V | Table[V]) -> float:
        return _as_chance(self.ProbGreater(other) + self.ProbEqual(other))

    def __le__(self, other: V | Table[V]) -> float:
        return _as_chance(self.ProbLess(other) + self.ProbEqual(other))

    # Draws

    def Random(self) -> V:
        """One draw, from Python's `random`."""
        self._require_values()
        return random.choices(list(self.d), list(self.d.values()))[0]

    def Sample(self, n: int) -> Array:
        """An array of `n` draws, from NumPy's global generator."""
        return self.MakeCdf().Sample(n)

    # Independent draws combined

    def Max(self, k: int) -> Cdf[V]:
        """The distribution of the largest of `k` draws, as a Cdf."""
        return self.MakeCdf().Max(k)

    def AddPmf(self, other: Pmf[V]) -> Pmf[V]:
        """The distribution of the sum."""
        return _combine(operator.add, self, other)

    def __add__(self, other: V | Table[V]) -> Pmf[V]:
        return _combine(operator.add, self, other)

    def __radd__(self, other: V | Table[V]) -> Pmf[V]:
        # `sum` starts from 0, even where the values are strings.
        if type(other) is int and other == 0:
            return Pmf._holding(dict(self.d), self.label)
        return _combine(operator.add, other, self)

    def __sub__(self, other: V | Table[V]) -> Pmf[V]:
        return _combine(operator.sub, self, other)

    def __rsub__(self, other: V | Table[V]) -> Pmf[V]:
        return _combine(operator.sub, other, self)

    def __mul__(self, other: V | Table[V]) -> Pmf[V]:
        return _combine(operator.mul, self, other)

    def __rmul__(self, other: V | Table[V]) -> Pmf[V]:
        return _combine(operator.mul, other, self)

    def __truediv__(self, other: V | Table[V]) -> Pmf[V]:
        return _combine(operator.truediv, self, other)

    def __rtruediv__(self, other: V | Table[V]) -> Pmf[V]:
        return _combine(operator.truediv, other, self)


class Cdf(Labelled, Generic[V]):
    """A step function: `ps[i]` is the probability of at most `xs[i]`.

    `obj` is a sample, a dict, a table or a Cdf; or the values, if `ps` is given.
    """

    xs: Array
    ps: Array

    def __init__(
        self,
        obj: Source[V] = None,
        ps: ArrayLike | None = None,
        label: Label = None,
        *,
        name: Label = None,
    ) -> None:
        self._set_label(label, name, obj.label if isinstance(obj, Labelled) else None)
        if isinstance(obj, Cdf) and ps is None:
            ps, obj = obj.ps, obj.xs
        elif ps is None:
            obj, weights = Table(obj).Render()
            ps = _cumulative(weights) if obj else ()
        self.xs, self.ps = _as_array([] if obj is None else list(obj)), np.array(ps, dtype=float)
        if self.xs.shape != self.ps.shape:
            raise pb.PlainBayesError("A Cdf needs one cumulative probability for each value.")

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cdf) and all(
            map(np.array_equal, (self.xs, self.ps), (other.xs, other.ps))
        )

    def __len__(self) -> int:
        return len(self.xs)

    def __iter__(self) -> Iterator[V]:
        return iter(self.xs)

    def __getitem__(self, x: V | Array) -> Numbers:
        return self.Prob(x)

    def __repr__(self) -> str:
        return f"Cdf({self.xs}, {self.ps})"

    def to_plainbayes(self) -> pb.Pmf:
        """The same distribution as a `plainbayes.Pmf`."""
        return Table(self).to_plainbayes()

    def Items(self) -> list[tuple[V, float]]:
        """Each value and the size of its step."""
        steps = np.diff(self.ps, prepend=0)
        return list(zip(np.asarray(self.xs).tolist(), steps.tolist(), strict=True))

    def MakePmf(self, label: Label = None) -> Pmf[V]:
        """The Pmf of the steps."""
        return Pmf(self, label)

    def Print(self) -> None:
        """Print each value and its cumulative probability."""
        for x, p in zip(self.xs, self.ps, strict=True):
            print(x, p)

    def Render(self, **ignored: object) -> tuple[Array, Array]:
        """The corners of the staircase."""
        return np.repeat(self.xs, 2), np.repeat(np.append(0, self.ps), 2)[1:-1]

    def Copy(self, label: Label = None) -> Self:
        """A copy with arrays of its own."""
        twin = copy.copy(self)
        twin.xs, twin.ps = np.array(self.xs), np.array(self.ps)
        twin._set_label(label)
        return twin

    def Scale(self, factor: float) -> Self:
        """A copy with every value multiplied by `factor`."""
        twin = self.Copy()
        twin.xs = twin.xs * factor
        if factor < 0:
            twin.xs, twin.ps = twin.xs[::-1], 1 - np.append(0, twin.ps[:-1])[::-1]
        return twin

    def Max(self, k: int) -> Self:
        """The distribution of the largest of `k` draws."""
        twin = self.Copy()
        twin.ps **= k
        return twin

    def Prob(self, x: V | Array) -> Numbers:
        """The probability of at most `x`."""
        if isinstance(x, (list, np.ndarray)):
            return self.Probs(x)
        count = np.searchsorted(self.xs, _as_array([x]), "right")[0]
        return float(self.ps[count - 1]) if count else 0.0

    def Probs(self, xs: ArrayLike) -> Array:
        """`Prob` of each of `xs`."""
        return np.append(0, self.ps)[np.searchsorted(self.xs, xs, "right")]

    def Value(self, p: float) -> V:
        """The smallest value whose cumulative probability reaches `p`, from 0 to 1."""
        return self.Values([p]).tolist()[0]

    def Values(self, ps: ArrayLike | None = None) -> Array:
        """`Value` of each of `ps`, or else all the values."""
        if ps is None:
            return self.xs
        ps = np.asarray(ps, dtype=float)
        if not ((ps >= 0) & (ps <= 1)).all():
            raise pb.PlainBayesError("A probability is from 0 to 1. For a percent, use Percentile.")
        if not len(self):
            raise pb.PlainBayesError("The Cdf is empty, so it has no values.")
        # A running sum can fall a rounding error short of the level that it reaches in theory.
        levels = np.where(ps < 1, ps * (1 - (len(self) + 8) * EPS), 1)
        return np.asarray(self.xs)[np.searchsorted(self.ps, levels).clip(max=len(self) - 1)]

    ValueArray = Values

    def Percentile(self, percentage: float) -> V:
        """`Value` of a percent."""
        return self.Values(as_fraction([percentage])).tolist()[0]

    def Median(self) -> V:
        """The 50th percentile."""
        return self.Value(0.5)

    def CredibleInterval(self, percentage: float = 90) -> tuple[V, ...]:
        """The two percentiles that leave equal tails."""
        return tuple(map(self.Percentile, central_percents(percentage)))

    def Mean(self) -> float:
        """The sum of each value times its step."""
        return float(np.diff(self.ps, prepend=0) @ self.xs)

    def Random(self) -> V:
        """One draw, from Python's `random`."""
        return self.Value(random.random())

    def Sample(self, n: int) -> Array:
        """An array of `n` draws, from NumPy's global generator."""
        return self.Values(np.random.random(n))


def as_fraction(percents: ArrayLike) -> Array:
    percents = np.asarray(percents, dtype=float)
    if not ((percents >= 0) & (percents <= 100)).all():
        raise pb.PlainBayesError(f"A percent is from 0 to 100, not {percents}.")
    return percents / 100


def central_percents(percentage: float) -> tuple[float, float]:
    as_fraction(percentage)
    # Rounding recovers the decimal that was typed, as in 99.9.
    tail = round((100 - percentage) / 2, 12)
    return tail, 100 - tail


def _cumulative(weights: Sequence[float]) -> Array:
    """The running sum, scaled to end at 1. From counts, it is exact."""
    if not all(isinstance(weight, int) and 0 < weight < 2**53 for weight in weights):
        require_numbers(weights)
        weights, _ = normalised(list(weights))
    sums = np.cumsum(weights, dtype=float)
    return sums / sums[-1]


def _as_array(values: Sequence[object]) -> Array:
    """An array of numbers or of strings if that is what all the values are, else of objects."""
    kinds = set(map(type, values))
    for simple in ((int, float, np.number, np.bool_), str):
        if all(issubclass(kind, simple) for kind in kinds):
            return np.array(values)
    return as_objects(values)


def _chance_of_greater(a: Table[V], b: Table[V]) -> float:
    """Both are put on one scale of ranks, so that values of any type compare exactly."""
    values: list[Any] = list(a.d.keys() | b.d.keys())
    values.sort()
    first, second = [a[x] for x in values], [b[x] for x in values]
    if are_symbolic(first + second):
        return sum(map(operator.mul, first[1:], accumulate(second))) / (a.Total() * b.Total())
    return by_rank(first).prob_gt(by_rank(second))


def _as_chance(chance: float) -> float:
    return Chance(min(chance, 1.0)) if isinstance(chance, float) else chance


def _operand(x: V | Table[V]) -> Table[V]:
    """A distribution as a table, and anything else as a table of that one value."""
    return x if isinstance(x, Table) else Table(x if isinstance(x, (Cdf, pb.Pmf)) else {x: 1})


def _combine(op: Operator, a: V | Table[V], b: V | Table[V]) -> Pmf[V]:
    return Pmf._holding(combined(op, _operand(a)._weights(), _operand(b)._weights()))
