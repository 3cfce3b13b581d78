"""Missing values in what users pass: masks, None, NaN, pandas' NA, and its code −1."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection
from numbers import Number

import numpy as np

from plainbayes.numerics import Array

CODE_OF_MISSING = "pandas gives the code −1 to a label that is missing or unknown"
_LISTS = (list, tuple, deque)


def is_nan(label: object) -> bool:
    """NaN and NaT differ from themselves, and pandas' NA cannot say."""
    return type(label).__name__ == "NAType" or label != label


def is_missing(label: object) -> bool:
    return label is None or is_nan(label)


def missing_in(array: Array) -> Array:
    """Which entries are missing."""
    if array.dtype != object:
        return array != array
    return np.fromiter(map(is_missing, array.flat), bool, array.size).reshape(array.shape)


def is_masked(value: object) -> bool:
    """Whether a mask hides any entry, here or in the rows of a list. `np.array` would show it."""
    if isinstance(value, _LISTS):
        if not value or type(value[0]) in (int, float):
            return False  # among plain numbers, NumPy makes it NaN
        kinds = set(map(type, value))
        is_nested = any(issubclass(kind, (*_LISTS, np.ma.MaskedArray)) for kind in kinds)
        return is_nested and any(map(is_masked, value))
    return isinstance(value, np.ma.MaskedArray) and bool(np.ma.is_masked(value))


def unseen_in(value: object) -> Array:
    """Which entries are None or masked, which says that they were not seen. NaN does not."""
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.getmaskarray(value) | unseen_in(value.data)
    if isinstance(value, _LISTS):
        kinds = set(map(type, value))
        if not any(issubclass(kind, (*_LISTS, np.ndarray)) for kind in kinds):
            return np.array([x is None for x in value] if type(None) in kinds else False)
        parts = [unseen_in(item) for item in value]
        is_regular = len({part.shape for part in parts} - {()}) < 2
        return np.array(np.broadcast_arrays(*parts)) if is_regular else np.array(False)
    if isinstance(getattr(value, "dtype", None), np.dtypes.ObjectDType):
        array = np.asarray(value)
        return np.fromiter((x is None for x in array.flat), bool).reshape(array.shape)
    return np.array(value is None)


def as_array(value: object) -> Array:
    """A new array, in which a masked number is NaN and a masked label is None."""
    value = _unmasked(value)
    array = np.array(value)
    if array.dtype.kind == "U":
        return np.array(value, object)  # or a NaN in a list of names would become "nan"
    # As from a dataframe with columns of True and False.
    are_boxed = array.dtype == object and all(isinstance(x, Number | np.bool_) for x in array.flat)
    return array.astype(float) if are_boxed else array


def _unmasked(value: object) -> object:
    if isinstance(value, _LISTS) and is_masked(value):
        return [_unmasked(item) for item in value]
    if isinstance(value, np.ma.MaskedArray) and is_masked(value):
        gap = np.array(np.nan if value.dtype.kind in "biuf" else None)
        return np.where(value.mask, gap, value.data)
    return value


def may_be_codes(given: object, distinct: Collection[object]) -> bool:
    """Whether this could be a column of codes. A list that repeats nothing was written by hand."""
    return not isinstance(given, list | tuple | range | dict) or len(distinct) < len(given)
