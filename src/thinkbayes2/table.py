"""The mutable table of value to weight that Hist, Pmf, Suite and Joint all are."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, Sequence
from contextlib import suppress
from typing import Any, Generic, Self

import numpy as np

import plainbayes as pb
from thinkbayes2.combining import V, added_up
from thinkbayes2.weights import from_log, from_logs, log_of, logs_of

Label = str | None
# What a table is made from: a sample, or a dict, a table, a Cdf or a `plainbayes.Pmf`.
Source = Iterable[V] | None

NO_LEGEND = "_nolegend_"


class Labelled:
    """Something with a `label` for legends, which older programs call `name`."""

    label: str = NO_LEGEND

    @property
    def name(self) -> str:
        return self.label

    @name.setter
    def name(self, label: str) -> None:
        self.label = label

    def _set_label(self, *choices: Label) -> None:
        self.label = next((label for label in choices if label is not None), self.label)


class Table(Labelled, Generic[V]):
    """Weights by value. A table hashes by identity, but `==` compares contents.

    `obj` supplies weights if it is a dict, a table, a Cdf or a `plainbayes.Pmf`. Anything else
    is counted.
    """

    # Whether the weights are logs, as they are between Log and Exp.
    log = False

    def __init__(self, obj: Source[V] = None, label: Label = None, *, name: Label = None) -> None:
        self.d: dict[V, float] = weights_in(obj)
        self._set_label(label, name, obj.label if isinstance(obj, Labelled) else None)

    @classmethod
    def _holding(cls, weights: dict[V, float], label: Label = None) -> Self:
        """A table of exactly these weights, not normalised."""
        table = cls.__new__(cls)
        table.d = weights
        table._set_label(label)
        return table

    def _weights(self) -> dict[V, float]:
        """The dict, for work that makes no sense on logs."""
        if self.log:
            raise pb.PlainBayesError("The weights are logs. Call Exp first.")
        return self.d

    def _store(self, weights: list[float]) -> None:
        """Replace all the weights, in order, in the dict that a user may be holding."""
        self.d.update(zip(self.d, weights, strict=True))

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self.d == other.d

    def __len__(self) -> int:
        return len(self.d)

    def __iter__(self) -> Iterator[V]:
        return iter(self.d)

    def __contains__(self, x: V) -> bool:
        return x in self.d

    def __getitem__(self, x: V) -> float:
        return self.d.get(x, 0)

    def __setitem__(self, x: V, weight: float) -> None:
        self.d[x] = weight

    def __delitem__(self, x: V) -> None:
        del self.d[x]

    def __repr__(self) -> str:
        label = "" if self.label == NO_LEGEND else f", {self.label!r}"
        return f"{type(self).__name__}({self.d!r}{label})"

    def __str__(self) -> str:
        return repr(self) if self.label == NO_LEGEND else str(self.label)

    def to_plainbayes(self) -> pb.Pmf:
        """The same distribution as a `plainbayes.Pmf`; `plainbayes.Pmf(table)` calls this."""
        weights = list(self.d.values())
        return pb.Pmf.from_logs(list(self.d), weights if self.log else logs_of(weights))

    def GetDict(self) -> dict[V, float]:
        """The live dict behind the table."""
        return self.d

    def Items(self) -> ItemsView[V, float]:
        """The (value, weight) pairs, in the order of insertion."""
        return self.d.items()

    def Values(self) -> KeysView[V]:
        """The values, in the order of insertion."""
        return self.d.keys()

    def Render(self, **ignored: object) -> tuple[tuple[V, ...], tuple[float, ...]]:
        """The values, sorted if they can be, and their weights."""
        values: list[Any] = list(self.d)
        with suppress(TypeError):
            values = sorted(values)
        return tuple(values), tuple(map(self.d.__getitem__, values))

    def Print(self) -> None:
        """Print each value and its weight."""
        for value, weight in zip(*self.Render(), strict=True):
            print(value, weight)

    def Copy(self, label: Label = None) -> Self:
        """An object of the same class and attributes, with a table of its own."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), d=dict(self.d))
        twin._set_label(label)
        return twin

    __copy__ = Copy

    def Scale(self, factor: float) -> Self:
        """A copy with every value multiplied by `factor`."""
        twin = self.Copy()
        twin.d = added_up((operator.mul(x, factor), weight) for x, weight in self.d.items())
        return twin

    def Set(self, x: V, y: float = 0) -> None:
        """Set the weight of `x`."""
        self[x] = y

    def Incr(self, x: V, term: float = 1) -> None:
        """Add to the weight of `x`."""
        self[x] = self.d.get(x, 0) + term

    def Mult(self, x: V, factor: float) -> None:
        """Multiply the weight of `x`."""
        self[x] = self.d.get(x, 0) * factor

    def Remove(self, x: V) -> None:
        """Delete `x`, which must be present."""
        del self[x]

    def Total(self) -> float:
        """The sum of the weights."""
        return sum(self.d.values())

    def MaxLike(self) -> float:
        """The largest weight."""
        return max(self.d.values())

    def Log(self, m: float | None = None) -> None:
        """Replace each weight by log(weight / m), and drop zeros; `m` is the largest by default."""
        if self.log:
            raise pb.PlainBayesError("The weights are logs already. Call Exp first.")
        logs = dict(zip(self.d, logs_of(list(self.d.values())).tolist(), strict=True))
        shift = max(logs.values(), default=0) if m is None else log_of(m)
        self.d.clear()
        self.d.update({value: log - shift for value, log in logs.items() if log > -np.inf})
        self.log = True

    def Exp(self, m: float | None = None) -> None:
        """Replace each log weight by exp(log − m); `m` is the largest by default."""
        if not self.log:
            raise pb.PlainBayesError("The weights are not logs. Call Log first.")
        shift = max(self.d.values(), default=0) if m is None else m
        if shift == -np.inf:
            raise pb.ImpossibleDataError("The data have zero probability under every hypothesis.")
        self._store([from_log(log - shift) for log in self.d.values()])
        self.log = False


def weights_in(obj: Source[V]) -> dict[V, float]:
    """A new dict of the weights that `obj` supplies, or of the counts of its items."""
    if obj is None:
        return {}
    if isinstance(obj, pb.Pmf):
        return dict(zip(obj.values.tolist(), from_logs(obj.log_probs), strict=True))
    if isinstance(obj, Mapping):
        return dict(obj)
    if isinstance(obj, Table):
        return dict(obj._weights())
    if hasattr(obj, "Items"):
        return added_up(obj.Items())
    # A pandas Series is counted as pandas would count it: without what is missing.
    return _counted(obj.dropna() if hasattr(obj, "dropna") else obj)


def _counted(sample: Iterable[V]) -> dict[V, float]:
    try:
        # As Python numbers, the values of a uint8 array do not wrap around when they are added.
        items = iter(sample.tolist() if hasattr(sample, "tolist") else sample)
    except TypeError as error:
        raise pb.PlainBayesError(
            f"A table is made from a sequence, a dict or another table, not {sample!r}. "
            "For a Beta, use its MakePmf()."
        ) from error
    counts: dict[V, float] = dict(Counter(items))
    has_floats = any(issubclass(kind, (float, np.floating)) for kind in set(map(type, counts)))
    if has_floats and any(map(operator.ne, counts, counts)):
        raise pb.PlainBayesError("Some of the values are NaN. Drop those first.")
    return counts


def by_rank(weights: Sequence[float]) -> pb.Pmf:
    """A table of positions 0, 1, 2, ..., which stand in for values of any type."""
    return pb.Pmf.from_logs(np.arange(len(weights)), logs_of(weights))
