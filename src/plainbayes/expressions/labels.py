"""Values that are not numbers, such as names and dates."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from plainbayes.errors import PlainBayesError
from plainbayes.expressions.missing import is_masked
from plainbayes.numerics import Array

# What names a member, or is a category: text, a number, a date or a tuple.
Label = Hashable


def as_objects(items: Collection[object]) -> Array:
    """A flat array of the items themselves, even if they are tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


def boxed(label: object) -> Array:
    """An array with no axes that holds the label, even if that is a tuple."""
    return as_objects([label]).reshape(())


def as_labels(x: object) -> Array:
    """One label, or a list or an array of them, as an array of objects."""
    if is_masked(x):
        raise PlainBayesError("Some of these labels are masked, so missing. Drop or fill them.")
    if isinstance(x, list):
        return as_objects(x)
    if not hasattr(x, "__array__"):
        return boxed(x)
    array = np.asarray(x)
    # NumPy's own conversion would turn dates in nanoseconds into ints.
    return (
        as_objects(array.ravel()).reshape(array.shape)
        if array.dtype.kind in "Mm"
        else array.astype(object)
    )


def lookup_key(label: Label) -> Label:
    """The label, but for a time one form, whether it comes from Python, NumPy or pandas."""
    if isinstance(label, np.datetime64) or (
        isinstance(label, datetime.date) and getattr(label, "tzinfo", None) is None
    ):
        time = np.datetime64(label.isoformat() if isinstance(label, datetime.date) else label)
        return np.datetime64, np.datetime_as_string(time, unit="auto")
    return label


@dataclass(frozen=True, eq=False)
class Labels:
    """What `owner` calls the places on an axis: a pandas index if they `are_rows`, else a tuple."""

    values: Any
    owner: str
    are_rows: bool = False

    @cached_property
    def keys(self) -> list[Label]:
        keys = self.values.tolist() if self.are_rows else list(self.values)
        return keys if lookup_key(keys[0]) is keys[0] else list(map(lookup_key, keys))

    @property
    def are_numbers(self) -> bool:
        """Whether they are whole numbers with no name, which may count anything."""
        return isinstance(self.values[0], Integral) and getattr(self.values, "name", None) is None

    def equals(self, other: Labels) -> bool:
        if self.values is other.values:
            return True
        if self.are_rows and other.are_rows:
            return self.values.equals(other.values)
        return self.keys == other.keys

    def is_permutation_of(self, other: Labels) -> bool:
        """Whether these are the same labels, in any order."""
        is_as_long = len(self.values) == len(other.values)
        return is_as_long and (self.equals(other) or set(self.keys) == set(other.keys))

    def contradicts(self, other: Labels) -> bool:
        """Whether to pair by these unequal labels would be possible, and not go by position."""
        if self.are_rows and other.are_rows and not self.values.isin(other.values).any():
            return False
        places = dict(zip(self.keys, itertools.count()))
        if self.keys == other.keys or places.keys().isdisjoint(other.keys):
            return False
        if self.are_rows and other.are_rows:
            return True
        if self.are_numbers or other.are_numbers:
            return self.is_permutation_of(other)
        # A column may be called `const` where its coefficient is called `intercept`.
        has_moved = any(places.get(key, place) != place for place, key in enumerate(other.keys))
        return has_moved or self.are_rows or other.are_rows


def is_shuffled(first: Collection[Label] | None, second: Collection[Label] | None) -> bool:
    """Whether these are the same labels, in different orders."""
    if first is None or second is None or not len(first):
        return False
    a, b = Labels(first, "one"), Labels(second, "the other")
    return a.is_permutation_of(b) and not a.equals(b)
