"""One number for each value of a table, from an array, a dict or a function."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions.arguments import as_floats
from plainbayes.distributions.functions import Function, applied
from plainbayes.distributions.tables.storage import Tabulated
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array

PerValue = ArrayLike | Mapping[Any, float] | Tabulated | Function


def per_value(table: Tabulated, given: PerValue, name: str) -> Array:
    """Floats in the order of the table's values."""
    values = table._values
    if type(given) is not np.ndarray or given.dtype != float:
        if callable(given):
            given = applied(given, values)
        elif hasattr(given, "items") and _acts_as_dict(given, table):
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


def _acts_as_dict(given: object, table: Tabulated) -> bool:
    """Whether this is a dict, a table, or a pandas Series whose index holds the values."""
    if isinstance(given, (Mapping, Tabulated)):
        return True
    index: Any = getattr(given, "index", None)
    if not hasattr(index, "is_unique") or getattr(index, "step", None) == 1:
        return False
    # Numbers may be those of rows, but a few labels in common are no accident.
    return (any if table.labels and index.dtype.kind != "i" else all)(key in table for key in index)


def _looked_up(table: Tabulated, given: dict[Any, float], name: str) -> Array:
    places = table._places(table.checked_points(list(given), "update"))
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
