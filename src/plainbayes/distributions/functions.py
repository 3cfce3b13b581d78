"""Calling a user's function, which may take an array or only one value at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.distributions.arguments import as_floats
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.labels import as_objects
from plainbayes.numerics import Array, Numbers

# A user's function, which may take and give numbers, labels, or arrays of either.
Function = Callable[[Any], Any]

# An infinite result beside one this large is an overflow, and not a true infinity.
NEAR_OVERFLOW = 1e250


def applied(fn: Function, values: Array) -> Array:
    """`fn` of each value, whether `fn` takes the whole array or one value at a time."""
    if not callable(fn):
        raise PlainBayesError(f"A function is needed here, not {fn!r}.")

    def on_array(array: Array) -> Array | None:
        results = fn(array)
        results = as_objects(results) if isinstance(results, list) else results
        return np.asarray(results) if getattr(results, "shape", ()) == array.shape else None

    def one_by_one() -> Array | None:
        results = [fn(value) for value in values.tolist()]
        results = [one.item() if getattr(one, "shape", None) == () else one for one in results]
        return None if isinstance(results[0], (list, np.ndarray)) else as_objects(results)

    # Floats go first, since powers of int64 overflow in silence.
    ways = [lambda: on_array(values.astype(float)), lambda: on_array(values.copy()), one_by_one]
    if values.dtype.kind != "i":
        ways = [one_by_one, ways[1]] if values.dtype == object else ways[1:]
    failure: Exception | None = None
    for way in ways:
        try:
            with np.errstate(all="ignore"):
                results = way()
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            failure = error if failure is None or way is one_by_one else failure
        else:
            if results is not None:
                return results
    raise failure or PlainBayesError(
        f"The function must return one result for each of the {len(values)} values."
    )


def values_of(fn: Function, x: Numbers) -> Array:
    """The same as floats, for an array of any shape."""
    if not np.size(x):
        return np.asarray(x)
    return as_floats(applied(fn, np.ravel(x)), "The function's result").reshape(np.shape(x))
