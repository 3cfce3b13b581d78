"""The classic Pmf: a mutable table of probabilities."""

from __future__ import annotations

import math
import operator
import random
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import plainbayes as pb
from thinkbayes2.cdf import Cdf, as_fraction, central_percents
from thinkbayes2.combining import combined
from thinkbayes2.normalising import Weights, normalised
from thinkbayes2.table import Table, by_rank


class Pmf(Table):
    """Probabilities by value, normalised on creation unless empty.

    Examples
    --------
    >>> die = Pmf([1, 2, 3, 4])
    >>> (die + die)[2]
    0.0625
    """

    # NumPy then leaves `np.float64(2) * pmf` to us.
    __array_ufunc__ = None

    def __init__(self, obj: Any = None, label: Any = None, *, name: Any = None) -> None:
        Table.__init__(self, obj, label, name=name)
        if self._d:
            self.Normalize()

    def Prob(self, x: Any, default: Any = 0) -> Any:
        """The weight of `x`."""
        return (self._dict or self._d).get(x, default)

    def Probs(self, xs: Iterable[Any]) -> list[Any]:
        """The weight of each of `xs`."""
        return [self.Prob(x) for x in xs]

    def Normalize(self, fraction: Any = 1) -> Any:
        """Scale the weights to sum to `fraction`, and return what they summed to before."""
        weights, total = normalised(self._current())
        self._store(weights)
        if fraction != 1:
            self._store([weight * fraction for weight in self._d.values()])
        return total

    def _current(self) -> Weights:
        """The weights, as an array if one is at hand."""
        return self._columns.weights if self._columns else self._weights()

    def _require_values(self) -> None:
        if not self._weights():
            raise pb.PlainBayesError("The table is empty. Give it some values first.")

    # Summaries

    def Expect(self, func: Callable[[Any], Any]) -> Any:
        """The sum of `func(value)` times its weight."""
        return sum(map(operator.mul, self._weights(), map(func, self._d)))

    def Mean(self) -> Any:
        """The sum of each value times its weight."""
        return sum(map(operator.mul, self._weights(), self._d))

    def Var(self, mu: Any = None) -> Any:
        """The spread about `mu`, which is the mean by default."""
        centre = self.Mean() if mu is None else mu
        return self.Expect(lambda x: (x - centre) ** 2)

    def Std(self, mu: Any = None) -> float:
        """The square root of `Var`."""
        return math.sqrt(self.Var(mu))

    def MAP(self) -> Any:
        """The value of greatest weight; a tie goes to the larger value."""
        top = self.MaxLike()
        tied = [value for value, weight in self._d.items() if weight == top]
        try:
            return max(tied)
        except TypeError:
            return tied[-1]

    MaximumLikelihood = Mode = MAP

    def Percentile(self, percentage: Any) -> Any:
        """The smallest value whose cumulative probability reaches `percentage`, from 0 to 100."""
        found = self._percentiles(np.ravel(percentage))
        return found if np.ndim(percentage) else found[0]

    def Median(self) -> Any:
        """The 50th percentile."""
        return self.Percentile(50)

    def CredibleInterval(self, percentage: float = 90) -> tuple[Any, ...]:
        """The two percentiles that leave equal tails."""
        return tuple(self._percentiles(central_percents(percentage)))

    def _percentiles(self, percents: Any) -> list[Any]:
        self._require_values()
        (values, weights), levels = self.Render(), as_fraction(percents)
        return [values[i] for i in np.where(levels > 0, by_rank(weights).quantile(levels), 0)]

    def ProbGreater(self, x: Any) -> float:
        """The probability of exceeding `x`, a number or an independent Pmf."""
        mine, theirs = ranked_together(self, x)
        return mine.prob_gt(theirs)

    def ProbLess(self, x: Any) -> float:
        """The probability of falling short of `x`, a number or an independent Pmf."""
        mine, theirs = ranked_together(self, x)
        return mine.prob_lt(theirs)

    def ProbEqual(self, x: Any) -> float:
        """The probability of equalling `x`, a value or an independent Pmf."""
        other = _as_table(x)
        return self.Expect(other.__getitem__) / (self.Total() * other.Total())

    # Draws

    def Random(self) -> Any:
        """One draw, from Python's `random`."""
        self._require_values()
        return random.choices(list(self._d), self._weights())[0]

    def Sample(self, n: int) -> Any:
        """An array of `n` draws, from NumPy's global generator."""
        return self.MakeCdf().Sample(n)

    # Independent draws combined

    def Max(self, k: int) -> Cdf:
        """The distribution of the largest of `k` draws, as a Cdf."""
        return self.MakeCdf().Max(k)

    def AddPmf(self, other: Pmf) -> Pmf:
        """The distribution of the sum."""
        return _combine(operator.add, self, other)

    def __add__(self, other: Any) -> Pmf:
        return _combine(operator.add, self, other)

    def __radd__(self, other: Any) -> Pmf:
        # `sum` starts from 0, even where the values are strings.
        if type(other) is int and other == 0:
            return Pmf._holding(self._columns or dict(self._d), self.label)
        return _combine(operator.add, other, self)

    def __sub__(self, other: Any) -> Pmf:
        return _combine(operator.sub, self, other)

    def __rsub__(self, other: Any) -> Pmf:
        return _combine(operator.sub, other, self)

    def __mul__(self, other: Any) -> Pmf:
        return _combine(operator.mul, self, other)

    def __rmul__(self, other: Any) -> Pmf:
        return _combine(operator.mul, other, self)

    def __truediv__(self, other: Any) -> Pmf:
        return _combine(operator.truediv, self, other)

    def __rtruediv__(self, other: Any) -> Pmf:
        return _combine(operator.truediv, other, self)


def ranked_together(a: Table, b: Any) -> tuple[pb.Pmf, pb.Pmf]:
    """Both on one scale of ranks, so that values of any type compare exactly."""
    b = _as_table(b)
    values = sorted(a._d.keys() | b._d.keys())
    return by_rank([a[x] for x in values]), by_rank([b[x] for x in values])


def _as_table(x: Any) -> Table:
    """A distribution as a table, and anything else as a table of that one value."""
    return x if isinstance(x, Table) else Table(x if isinstance(x, (Cdf, pb.Pmf)) else {x: 1})


def _combine(op: Callable[[Any, Any], Any], a: Any, b: Any) -> Pmf:
    return Pmf._holding(combined(op, _as_table(a), _as_table(b)))
