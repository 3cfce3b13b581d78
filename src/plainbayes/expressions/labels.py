"""Values that are not numbers, such as names and dates."""

import datetime
from collections.abc import Hashable
from typing import Any

import numpy as np

from plainbayes.errors import PlainBayesError
from plainbayes.expressions.missing import is_masked
from plainbayes.numerics import Array

# What names a member, or is a category: text, a number, a date or a tuple.
Label = Hashable


def as_objects(items: Any) -> Array:
    """A flat array of the items themselves, even if they are tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


def boxed(label: Any) -> Array:
    """An array with no axes that holds the label, even if that is a tuple."""
    return as_objects([label]).reshape(())


def as_labels(x: Any) -> Array:
    """One label, or a list or an array of them, as an array of objects."""
    if is_masked(x):
        raise PlainBayesError("Some of these labels are masked, so missing. Drop or fill them.")
    if isinstance(x, list):
        return as_objects(x)
    if not hasattr(x, "__array__"):
        return boxed(x)
    x = np.asarray(x)
    # NumPy's own conversion would turn dates in nanoseconds into ints.
    return as_objects(x.ravel()).reshape(x.shape) if x.dtype.kind in "Mm" else x.astype(object)


def lookup_key(label: Any) -> Any:
    """The label, but for a time one form, whether it comes from Python, NumPy or pandas."""
    if isinstance(label, np.datetime64) or (
        isinstance(label, datetime.date) and getattr(label, "tzinfo", None) is None
    ):
        time = np.datetime64(label.isoformat() if isinstance(label, datetime.date) else label)
        return np.datetime64, np.datetime_as_string(time, unit="auto")
    return label


def is_shuffled(first: Any, second: Any) -> bool:
    """Whether these are the same labels, in different orders."""
    if first is None or second is None or len(first) != len(second):
        return False
    are_indexes = hasattr(first, "equals") and hasattr(second, "equals")
    if first.equals(second) if are_indexes else tuple(first) == tuple(second):
        return False
    first, second = (list(map(lookup_key, labels)) for labels in (first, second))
    return first != second and set(first) == set(second)
