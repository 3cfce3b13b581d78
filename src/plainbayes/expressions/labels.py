"""Values that are not numbers, such as names and dates, and the order of a group's labels."""

import datetime
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

from plainbayes.errors import PlainBayesError
from plainbayes.expressions.node import Node
from plainbayes.numerics import Array


def as_objects(items: Any) -> Array:
    """A flat array of the items themselves, even if they are tuples."""
    return np.fromiter(items, dtype=object, count=len(items))


def boxed(label: Any) -> Array:
    """An array with no axes that holds the label, even if that is a tuple."""
    return as_objects([label]).reshape(())


def as_labels(x: Any) -> Array:
    """One label, or a list or an array of them, as an array of objects."""
    if isinstance(x, list):
        return as_objects(x)
    if not hasattr(x, "__array__"):
        return boxed(x)
    x = np.asarray(x)
    # NumPy's own conversion would turn dates in nanoseconds into ints.
    return as_objects(x.ravel()).reshape(x.shape) if x.dtype.kind in "Mm" else x.astype(object)


def are_boxed_numbers(array: Array) -> bool:
    """Whether the objects are all numbers, as from a dataframe with columns of True and False."""
    return array.dtype == object and all(isinstance(x, Number | np.bool_) for x in array.flat)


def is_nan(label: Any) -> bool:
    """NaN and NaT differ from themselves, and pandas' NA cannot say."""
    return type(label).__name__ == "NAType" or label != label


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


def orders_of(value: Any) -> list[Any]:
    """The labels of a group's members, a series' index, or a dataframe's index and columns."""
    if isinstance(axes := getattr(value, "axes", None), list):
        return axes
    order = getattr(value, "order", value.labels if isinstance(value, Node) else None)
    return [] if order is None else [order]


def check_order(parts: Sequence[Any]) -> None:
    """Members pair up by position, so refuse a group beside its own labels in another order."""
    for group in parts:
        if isinstance(group, Node) and group.labels:
            orders = (order for part in parts for order in orders_of(part))
            if any(x is not group.labels and is_shuffled(group.labels, x) for x in orders):
                raise PlainBayesError(
                    f"`{group}` is used with a group or a series that has the same labels in a "
                    "different order, but members pair up by position. Put both in one order, as "
                    "with series.loc[labels], or mean that by passing series.to_numpy()."
                )
            return
