"""The values of a table: numbers, which match in spite of rounding, or labels."""

import reprlib
from collections.abc import Hashable, Iterable
from numbers import Number

import numpy as np

from plainbayes.distributions.parameterised import Parameterised
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.expressions.labels import as_objects
from plainbayes.expressions.missing import is_nan
from plainbayes.limits import MAX_TABLE_VALUES
from plainbayes.numerics import Array
from plainbayes.numerics.tolerances import EPS

# Numbers or labels.
Values = Iterable[Hashable | Array]

# Without this cap, one huge value would make the small ones beside it look like rounding.
_MOST_NOISE = 1e-9
_LONGEST_CHAIN = 16


def check_size(size: float, what: str = "The table") -> None:
    if size > MAX_TABLE_VALUES:
        raise LimitError(
            f"{what} would take {size:,.0f} entries, and the limit is {MAX_TABLE_VALUES:,}. "
            "Use fewer values, an evenly spaced grid, or a family in place of the table."
        )


def as_values(values: Values) -> Array:
    """A flat array of int64, of finite float64, or of objects if any value is not a number."""
    if isinstance(values, range):
        check_size(-((values.start - values.stop) // values.step))  # len() can overflow
        values = np.arange(values.start, values.stop, values.step)
    elif type(values) is not np.ndarray:
        values = _as_array(values)
    if values.ndim != 1 or not values.size:
        raise PlainBayesError(
            f"A table needs a flat list of at least one value, but the shape is {values.shape}."
        )
    kind = values.dtype.kind
    if kind in "ib" or (kind == "u" and values.max() < 2**63):
        return values.astype(np.int64, copy=False)
    if kind in "uf":
        return _finite(as_typed(values).astype(float, copy=False))
    if kind in "Mm":
        return as_objects(values)
    items = values.tolist()
    if all(isinstance(x, (Number, np.bool_)) and not isinstance(x, complex) for x in items):
        numbers = np.array(items)
        if numbers.dtype == object:
            # A Python int can be too large for a float.
            numbers = np.array([x if abs(x) < 1e308 else np.inf for x in items], dtype=float)
        return as_values(numbers)
    return as_objects(items)


def as_typed(x: Array) -> Array:
    """Short floats go through text, so that the single-precision 0.3 is the 0.3 a user types."""
    if x.dtype.kind != "f" or x.itemsize >= 8:
        return x
    distinct, places = np.unique(x, return_inverse=True)
    return distinct.astype(str).astype(float)[places].reshape(x.shape)


def whole_if_all(values: Array) -> Array:
    """Floats as int64, if they are all whole numbers that floats hold exactly."""
    if values.dtype == float and ((values == np.floor(values)) & (abs(values) < 2.0**53)).all():
        return values.astype(np.int64)
    return values


def _as_array(values: Values) -> Array:
    if isinstance(values, (str, bytes, Parameterised)) or not isinstance(values, Iterable):
        advice = (
            "Use .on_grid(points)." if isinstance(values, Parameterised) else "Put it in a list."
        )
        raise PlainBayesError(
            f"A table takes a list or a dict, not {reprlib.repr(values)}. {advice}"
        )
    if np.ma.is_masked(values):
        raise PlainBayesError("Some of the table's values are masked. Drop the missing values.")
    if hasattr(values, "__array__"):
        return np.asarray(values)
    items = list(values)
    return np.array(items) if set(map(type, items)) <= {int, float} else as_objects(items)


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        bad = values[~np.isfinite(values)][0]
        advice = "Drop the missing ones" if np.isnan(bad) else "Leave out those that overflow"
        raise PlainBayesError(f"A table's values must be finite, not {bad}. {advice}.")
    return values


def distinct(values: Array, scale: float = 0.0) -> tuple[Array, Array | None]:
    """The distinct values, and where each of those given went; None if each stayed in its place.

    Numbers come out sorted. `scale` is the size of the numbers that they were computed from.
    """
    if values.dtype == object:
        return _distinct_labels(values)
    if values.dtype.kind == "i" and (values[1:] > values[:-1]).all():
        return values.copy(), None
    order = None if (values[1:] >= values[:-1]).all() else values.argsort()
    ordered = values.copy() if order is None else values[order]
    starts = np.concatenate([[True], _differ(ordered, scale)])
    if order is None and starts.all():
        return ordered, None
    places = starts.cumsum() - 1
    if order is not None:
        places[order] = places.copy()
    return ordered[starts], places


def tally(values: Array) -> tuple[Array, Array]:
    """The distinct values, and how often each occurs."""
    if values.dtype.kind == "i":
        # One pass bounds the values from both sides: a negative one sets the sign bit.
        if 0 <= np.bitwise_or.reduce(values) < 4 * len(values) + 1000:
            counts = np.bincount(values)
            seen = counts.nonzero()[0]
            return seen, counts[seen]
        return np.unique(values, return_counts=True)
    found, places = distinct(values if values.dtype == object else np.sort(values))
    return found, np.ones(len(found)) if places is None else np.bincount(places)


def _distinct_labels(labels: Array) -> tuple[Array, Array | None]:
    index: dict[Hashable, int] = {}
    try:
        places = [index.setdefault(label, len(index)) for label in labels]
    except TypeError as error:
        raise PlainBayesError(f"A label must be hashable ({error}). Use a tuple.") from None
    if any(map(is_nan, index)):
        raise PlainBayesError("The table's values hold NaN or NaT. Drop the missing values.")
    return as_objects(index), None if len(index) == len(labels) else np.array(places)


def _differ(ordered: Array, scale: float) -> Array:
    """Which neighbours are different numbers. What rounding left of a 0 is set to 0, in place."""
    if ordered.dtype.kind == "i":
        return ordered[1:] != ordered[:-1]
    noise = _noise(ordered, scale)
    if scale or ordered[0] < 0:
        _clear_zero(ordered, noise)
    with np.errstate(over="ignore"):
        gaps = ordered[1:] - ordered[:-1]
    differ = gaps > noise + 4 * EPS * max(-ordered[0], ordered[-1])
    if not differ.all():
        close = np.flatnonzero(~differ & (gaps > 0))
        differ[close] = gaps[close] > _slack(ordered[close], noise)
        if len(close) > _LONGEST_CHAIN:
            # Close neighbours that together reach much further than rounding are a fine grid.
            firsts, lasts = ordered[np.append(True, differ)], ordered[np.append(differ, True)]
            is_grid = lasts - firsts > _LONGEST_CHAIN * _slack(firsts, noise)
            differ |= is_grid[differ.cumsum()] & (gaps > 0)
    return differ


def _noise(ordered: Array, scale: float = 0.0) -> float:
    """The most that building a grid can have moved a value; always far below the usual gap."""
    first, last, size = float(ordered[0]), float(ordered[-1]), len(ordered)
    drift = max(1e-13, size * EPS) * max(-first, last, scale)
    gap = (1e-6 * last - 1e-6 * first) / size if size > 1 else 4 * EPS * scale
    return min(drift, gap, _MOST_NOISE)


def _slack(values: Array, noise: float) -> Array:
    """How far another number can be from each value, and still be that value."""
    size = abs(values)
    slack = np.maximum(4 * EPS * size, np.minimum(noise, 1e-8 * size))
    return np.where(size < 2.0**53, np.minimum(slack, 0.25), slack)


def _clear_zero(ordered: Array, noise: float) -> None:
    start, stop = ordered.searchsorted((-noise, noise))
    near = ordered[start:stop]
    if near.size and near.any():
        around = abs(np.concatenate([ordered[:start][-1:], ordered[stop:][:1]]))
        # A difference that cancelled has few significant bits, and no neighbours of its own size.
        few_bits = not (np.frexp(near)[0] * 2**24 % 1).any()
        if few_bits and (around > 1e6 * abs(near).max()).all():
            near[:] = 0.0


def snapped(values: Array, x: Array) -> Array:
    """`x`, with each number that is one of the sorted `values` but for rounding replaced by it."""
    if values.dtype.kind == np.asarray(x).dtype.kind == "i":
        return x
    near = nearest(values, x)
    miss, noise = abs(near - x), _noise(values)
    doubtful = (miss > 0) & (miss <= noise + 4 * EPS * abs(near))
    if not doubtful.any():
        return x
    slack = np.where(near == 0, noise * (abs(x) > 1e-6 * noise), _slack(near, noise))
    return np.where(miss <= slack, near, x)


def nearest(values: Array, x: Array) -> Array:
    """The one of the sorted `values` that is closest to each `x`."""
    right = np.minimum(values.searchsorted(x), len(values) - 1)
    above, below = values[right], values[right - (right > 0)]
    return np.where(above - x <= x - below, above, below)


def just_below(values: Array, x: Array) -> Array:
    """A number that is only so far below `x` that the table does not take it for `x`."""
    x = snapped(values, x)
    return np.where(np.isinf(x), x, x - 1.5 * _slack(x, _noise(values)) - 1e-300)
