"""One number for each value of a table, from an array, a dict or a function."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from plainbayes.distributions.arguments import as_floats
from plainbayes.distributions.tables import keys
from plainbayes.distributions.tables.storage import Tabulated
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array


def per_value(table: Tabulated, given: Any, name: str) -> Array:
    """Floats in the order of the table's values."""
    values = table._values
    if type(given) is not np.ndarray or given.dtype != float:
        if callable(given):
            given = applied(given, values)
        elif isinstance(given, (Mapping, Tabulated)) or _is_indexed_by(given, table):
            given = _looked_up(table, dict(given.items()), name)
        given = as_floats(given, name)
    if given.shape != values.shape:
        raise PlainBayesError(
            f"{name} has shape {given.shape}, but the table has {len(values)} distinct values. "
            "Give one number for each, in the order of .values, or a dict or a function."
        )
    return given


def checked(numbers: Array, values: Array, name: str, least: float = 0.0) -> Array:
    """The numbers, once it is known that each is at least `least` and below infinity."""
    for place in (numbers.argmin(), numbers.argmax()):
        if not least <= numbers[place] < np.inf:
            rule = "finite and at least 0" if least == 0 else "a finite number or -inf"
            flaw = "negative: " if -np.inf < numbers[place] < 0 else ""
            raise PlainBayesError(
                f"{name} of {values[place : place + 1].tolist()[0]!r} is {flaw}"
                f"{numbers[place]:g}. It must be {rule}."
            )
    return numbers


def applied(fn: Callable[[Any], Any], values: Array) -> Array:
    """`fn` of each value, whether `fn` takes the whole array or one value at a time."""

    def on_array(array: Array) -> Array | None:
        results = fn(array)
        results = keys.as_objects(results) if isinstance(results, list) else results
        return np.asarray(results) if getattr(results, "shape", ()) == array.shape else None

    def one_by_one() -> Array | None:
        results = [fn(value) for value in values.tolist()]
        results = [one.item() if getattr(one, "shape", None) == () else one for one in results]
        return None if isinstance(results[0], (list, np.ndarray)) else keys.as_objects(results)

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


def _is_indexed_by(given: Any, table: Tabulated) -> bool:
    """Whether this is a pandas Series whose index holds the values, so that it acts as a dict."""
    if (
        not hasattr(given, "to_dict")
        or type(getattr(given, "index", None)).__name__ == "RangeIndex"
    ):
        return False
    return all(key in table for key in getattr(given, "index", [None]))


def _looked_up(table: Tabulated, given: dict[Any, Any], name: str) -> Array:
    places = table._places(table._points(list(given), "update"))
    entries = as_floats(list(given.values()), name)
    missing = np.setdiff1d(np.arange(len(table)), places)
    if missing.size:
        raise PlainBayesError(
            f"{name} has no entry for {table._values[missing].tolist()[0]!r}. "
            "Give one for each value, with a likelihood of 0 where the data are impossible."
        )
    numbers = np.empty(len(table))
    numbers[places[places >= 0]] = entries[places >= 0]
    return numbers
