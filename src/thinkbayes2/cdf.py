"""The classic Cdf: sorted values and their cumulative probabilities."""

from __future__ import annotations

import copy
import random
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

import plainbayes as pb
from plainbayes.distributions.tables.keys import EPSILON
from plainbayes.expressions.labels import as_objects
from plainbayes.numerics import Array
from thinkbayes2.columns import Floats
from thinkbayes2.normalising import normalised
from thinkbayes2.table import Labelled, Table

if TYPE_CHECKING:
    from thinkbayes2.pmf import Pmf


class Cdf(Labelled):
    """A step function: `ps[i]` is the probability of at most `xs[i]`.

    `obj` is a sample, a dict, a table or a Cdf; or the values, if `ps` is given.
    """

    xs: Array
    ps: Array

    def __init__(
        self, obj: Any = None, ps: Any = None, label: Any = None, *, name: Any = None
    ) -> None:
        self._set_label(label, name, obj.label if isinstance(obj, Labelled) else None)
        if isinstance(obj, Cdf) and ps is None:
            obj, ps = obj.xs, obj.ps
        elif ps is None:
            obj, weights = Table(obj).Render()
            ps = _cumulative(weights) if obj else ()
        self.xs, self.ps = _as_array(list(obj)), np.array(ps, dtype=float)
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

    def __iter__(self) -> Iterator[Any]:
        return iter(self.xs)

    def __getitem__(self, x: Any) -> float:
        return self.Prob(x)

    def __repr__(self) -> str:
        return f"Cdf({self.xs}, {self.ps})"

    def to_plainbayes(self) -> pb.Pmf:
        """The same distribution as a `plainbayes.Pmf`."""
        return Table(self).to_plainbayes()

    def Items(self) -> list[tuple[Any, float]]:
        """Each value and the size of its step."""
        steps = np.diff(self.ps, prepend=0)
        return list(zip(np.asarray(self.xs).tolist(), steps.tolist(), strict=True))

    def MakePmf(self, label: Any = None) -> Pmf:
        """The Pmf of the steps."""
        from thinkbayes2.pmf import Pmf

        return Pmf(self, label)

    def Print(self) -> None:
        """Print each value and its cumulative probability."""
        for x, p in zip(self.xs, self.ps, strict=True):
            print(x, p)

    def Render(self, **options: Any) -> tuple[Array, Array]:
        """The corners of the staircase."""
        return np.repeat(self.xs, 2), np.repeat(np.append(0, self.ps), 2)[1:-1]

    def Copy(self, label: Any = None) -> Self:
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

    def Prob(self, x: Any) -> Any:
        """The probability of at most `x`."""
        if isinstance(x, (list, np.ndarray)):
            return self.Probs(x)
        count = np.searchsorted(self.xs, _as_array([x]), "right")[0]
        return float(self.ps[count - 1]) if count else 0.0

    def Probs(self, xs: Any) -> Array:
        """`Prob` of each of `xs`."""
        return np.append(0, self.ps)[np.searchsorted(self.xs, xs, "right")]

    def Value(self, p: float) -> Any:
        """The smallest value whose cumulative probability reaches `p`, from 0 to 1."""
        return self.Values([p]).tolist()[0]

    def Values(self, ps: Any = None) -> Array:
        """`Value` of each of `ps`, or else all the values."""
        if ps is None:
            return self.xs
        ps = np.asarray(ps, dtype=float)
        if not ((ps >= 0) & (ps <= 1)).all():
            raise pb.PlainBayesError("A probability is from 0 to 1. For a percent, use Percentile.")
        if not len(self):
            raise pb.PlainBayesError("The Cdf is empty, so it has no values.")
        # A running sum can fall a rounding error short of the level that it reaches in theory.
        levels = np.where(ps < 1, ps * (1 - (len(self) + 8) * EPSILON), 1)
        return np.asarray(self.xs)[np.searchsorted(self.ps, levels).clip(max=len(self) - 1)]

    ValueArray = Values

    def Percentile(self, percentage: float) -> Any:
        """`Value` of a percent."""
        return self.Value(as_fraction(percentage))

    def Median(self) -> Any:
        """The 50th percentile."""
        return self.Value(0.5)

    def CredibleInterval(self, percentage: float = 90) -> tuple[Any, ...]:
        """The two percentiles that leave equal tails."""
        return tuple(map(self.Percentile, central_percents(percentage)))

    def Mean(self) -> float:
        """The sum of each value times its step."""
        return float(np.diff(self.ps, prepend=0) @ self.xs)

    def Random(self) -> Any:
        """One draw, from Python's `random`."""
        return self.Value(random.random())

    def Sample(self, n: int) -> Array:
        """An array of `n` draws, from NumPy's global generator."""
        return self.Values(np.random.random(n))


def as_fraction(percents: Any) -> Any:
    percents = np.asarray(percents, dtype=float)
    if not ((percents >= 0) & (percents <= 100)).all():
        raise pb.PlainBayesError(f"A percent is from 0 to 100, not {percents}.")
    return percents / 100


def central_percents(percentage: float) -> tuple[float, float]:
    as_fraction(percentage)
    # Rounding recovers the decimal that was typed, as in 99.9.
    tail = round((100 - percentage) / 2, 12)
    return tail, 100 - tail


def _cumulative(weights: Any) -> Array:
    """The running sum, scaled to end at 1. From counts, it is exact."""
    if not all(isinstance(weight, int) and 0 < weight < 2**53 for weight in weights):
        weights, _ = normalised(list(weights))
    sums = np.cumsum(weights.array if isinstance(weights, Floats) else weights, dtype=float)
    return sums / sums[-1]


def _as_array(values: list[Any]) -> Array:
    """An array of numbers or of strings if that is what all the values are, else of objects."""
    kinds = set(map(type, values))
    for simple in ((int, float, np.number, np.bool_), str):
        if all(issubclass(kind, simple) for kind in kinds):
            return np.array(values)
    return as_objects(values)
