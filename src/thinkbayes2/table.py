"""The mutable table of value to weight that Hist, Pmf, Suite and Joint all are."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

import plainbayes as pb
from thinkbayes2.columns import Columns, Floats, numbers_in
from thinkbayes2.weights import from_log, log_of, logs_of

if TYPE_CHECKING:
    from thinkbayes2.cdf import Cdf

NO_LEGEND = "_nolegend_"


class Labelled:
    """Something with a `label` for legends, which older programs call `name`."""

    label: Any = NO_LEGEND

    @property
    def name(self) -> Any:
        return self.label

    @name.setter
    def name(self, label: Any) -> None:
        self.label = label

    def _set_label(self, *choices: Any) -> None:
        self.label = next((label for label in choices if label is not None), self.label)


class Table(Labelled):
    """Weights by value. A table hashes by identity, but `==` compares contents.

    `obj` supplies weights if it is a dict, a table, a Cdf or a `plainbayes.Pmf`. Anything else
    is counted.
    """

    # Whether the weights are logs, as they are between Log and Exp.
    log = False
    # A table that was made from arrays has no dict until `_d` is asked for.
    _dict: dict[Any, Any] | None = None
    # The table as arrays, kept until it changes; never kept once a user holds the dict itself.
    _columns: Columns | None = None
    _is_shared = False

    def __init__(self, obj: Any = None, label: Any = None, *, name: Any = None) -> None:
        self._dict, self._columns = weights_in(obj), None
        self._set_label(label, name, obj.label if isinstance(obj, Labelled) else None)

    @classmethod
    def _holding(cls, weights: dict[Any, Any] | Columns, label: Any = None) -> Self:
        """A table of exactly these weights, not normalised."""
        table = cls.__new__(cls)
        if isinstance(weights, Columns):
            table._columns = weights
        else:
            table._dict = weights
        table._set_label(label)
        return table

    @property
    def _d(self) -> dict[Any, Any]:
        """The dict. Code that runs for each item skips this call, with `self._dict or self._d`."""
        if self._dict is None:
            self._dict = self._columns.to_dict() if self._columns else {}
        return self._dict

    @property
    def d(self) -> dict[Any, Any]:
        """The live dict behind the table."""
        self.d = self._d
        return self._d

    @d.setter
    def d(self, weights: dict[Any, Any]) -> None:
        self._dict, self._columns, self._is_shared = weights, None, True

    def _as_columns(self) -> Columns | None:
        """The table as arrays, if the weights are floats and the values all ints or all floats."""
        if self._columns:
            return self._columns
        weights = self._weights()
        has_floats = weights and isinstance(weights[0], float)
        return self._keep(Floats.of(weights)) if has_floats else None

    def _keep(self, weights: Floats) -> Columns | None:
        values = self._columns.values if self._columns else numbers_in(self._d)
        columns = None if values is None else Columns(values, weights)
        self._columns = None if self._is_shared else columns
        return columns

    def _weights(self) -> list[Any]:
        if self.log:
            raise pb.PlainBayesError("The weights are logs. Call Exp first.")
        return list((self._dict or self._d).values())

    def _store(self, weights: list[Any] | Floats) -> None:
        """Replace all the weights, in order."""
        d = self._dict or self._d
        if isinstance(weights, list):
            for i, value in enumerate(d):
                d[value] = weights[i]
            self._columns = None
        else:
            d.update(zip(d, weights.tolist(), strict=True))
            self._keep(weights)

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self._d == other._d

    def __len__(self) -> int:
        return len(self._columns.values if self._columns else self._d)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._d)

    def __contains__(self, x: Any) -> bool:
        return x in (self._dict or self._d)

    def __getitem__(self, x: Any) -> Any:
        return (self._dict or self._d).get(x, 0)

    def __setitem__(self, x: Any, weight: Any) -> None:
        (self._dict or self._d)[x] = weight
        self._columns = None

    def __delitem__(self, x: Any) -> None:
        del self._d[x]
        self._columns = None

    def __repr__(self) -> str:
        label = "" if self.label == NO_LEGEND else f", {self.label!r}"
        return f"{type(self).__name__}({self._d!r}{label})"

    def __str__(self) -> str:
        return repr(self) if self.label == NO_LEGEND else str(self.label)

    def to_plainbayes(self) -> pb.Pmf:
        """The same distribution as a `plainbayes.Pmf`; `plainbayes.Pmf(table)` calls this."""
        weights = list(self._d.values())
        return pb.Pmf.from_logs(list(self._d), weights if self.log else logs_of(weights))

    def GetDict(self) -> dict[Any, Any]:
        """The live dict behind the table."""
        return self.d

    def Items(self) -> Any:
        """The (value, weight) pairs, in the order of insertion."""
        return self._d.items()

    def Values(self) -> Any:
        """The values, in the order of insertion."""
        return self._d.keys()

    def Render(self, **options: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """The values, sorted if they can be, and their weights."""
        try:
            values = tuple(sorted(self._d))
        except TypeError:
            values = tuple(self._d)
        return values, tuple(map(self._d.__getitem__, values))

    def Print(self) -> None:
        """Print each value and its weight."""
        for value, weight in zip(*self.Render(), strict=True):
            print(value, weight)

    def Copy(self, label: Any = None) -> Self:
        """An object of the same class and attributes, with a table of its own."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _dict=dict(self._d), _is_shared=False)
        twin._set_label(label)
        return twin

    __copy__ = Copy

    def Scale(self, factor: Any) -> Self:
        """A copy with every value multiplied by `factor`."""
        twin = self.Copy()
        twin._dict = added_up((value * factor, weight) for value, weight in self._d.items())
        twin._columns = None
        return twin

    def Set(self, x: Any, y: Any = 0) -> None:
        """Set the weight of `x`."""
        self[x] = y

    def Incr(self, x: Any, term: Any = 1) -> None:
        """Add to the weight of `x`."""
        self[x] = (self._dict or self._d).get(x, 0) + term

    def Mult(self, x: Any, factor: Any) -> None:
        """Multiply the weight of `x`."""
        self[x] = (self._dict or self._d).get(x, 0) * factor

    def Remove(self, x: Any) -> None:
        """Delete `x`, which must be present."""
        del self[x]

    def Total(self) -> Any:
        """The sum of the weights."""
        return sum(self._d.values())

    def MaxLike(self) -> Any:
        """The largest weight."""
        return max(self._d.values())

    def Log(self, m: Any = None) -> None:
        """Replace each weight by log(weight / m), and drop zeros; `m` is the largest by default."""
        if self.log:
            raise pb.PlainBayesError("The weights are logs already. Call Exp first.")
        logs = dict(zip(self._d, logs_of(list(self._d.values())).tolist(), strict=True))
        shift = max(logs.values(), default=0) if m is None else log_of(m)
        self._d.clear()
        self._d.update({value: log - shift for value, log in logs.items() if log > -np.inf})
        self.log, self._columns = True, None

    def Exp(self, m: Any = None) -> None:
        """Replace each log weight by exp(log − m); `m` is the largest by default."""
        if not self.log:
            raise pb.PlainBayesError("The weights are not logs. Call Log first.")
        shift = max(self._d.values(), default=0) if m is None else m
        if shift == -np.inf:
            raise pb.ImpossibleDataError("The data have zero probability under every hypothesis.")
        self._store([from_log(log - shift) for log in self._d.values()])
        self.log = False

    def MakeCdf(self, label: Any = None) -> Cdf:
        """The cumulative distribution, scaled to end at 1."""
        from thinkbayes2.cdf import Cdf

        return Cdf(self, label=label)


class Hist(Table):
    """Counts by value, never normalised."""

    def Freq(self, x: Any) -> Any:
        """The count of `x`."""
        return self[x]

    def Freqs(self, xs: Iterable[Any]) -> list[Any]:
        """The count of each of `xs`."""
        return [self[x] for x in xs]


def weights_in(obj: Any) -> dict[Any, Any]:
    """A new dict of the weights that `obj` supplies, or of the counts of its items."""
    if obj is None:
        return {}
    if isinstance(obj, pb.Pmf):
        return dict(zip(obj.values.tolist(), Floats.from_logs(obj.log_probs).tolist(), strict=True))
    if isinstance(obj, Mapping):
        return dict(obj)
    if isinstance(obj, Table) and obj.log:
        raise pb.PlainBayesError("That table's weights are logs. Call its Exp first.")
    if hasattr(obj, "Items"):
        return added_up(obj.Items()) if not isinstance(obj, Table) else dict(obj._d)
    # A pandas Series is counted as pandas would count it: without what is missing.
    return _counted(obj.dropna() if hasattr(obj, "dropna") else obj)


def _counted(sample: Any) -> dict[Any, int]:
    try:
        # As Python numbers, the values of a uint8 array do not wrap around when they are added.
        items = iter(sample.tolist() if hasattr(sample, "tolist") else sample)
    except TypeError as error:
        raise pb.PlainBayesError(
            f"A table is made from a sequence, a dict or another table, not {sample!r}. "
            "For a Beta, use its MakePmf()."
        ) from error
    counts = dict(Counter(items))
    has_floats = any(issubclass(kind, (float, np.floating)) for kind in set(map(type, counts)))
    if has_floats and any(map(operator.ne, counts, counts)):
        raise pb.PlainBayesError("Some of the values are NaN. Drop those first.")
    return counts


def added_up(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """The total weight of each value among (value, weight) pairs."""
    totals: dict[Any, Any] = {}
    for value, weight in pairs:
        totals[value] = totals.get(value, 0) + weight
    return totals


def by_rank(weights: Any) -> pb.Pmf:
    """A table of positions 0, 1, 2, ..., which stand in for values of any type."""
    return pb.Pmf.from_logs(np.arange(len(weights)), logs_of(weights))
