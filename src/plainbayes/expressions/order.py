"""The order of rows. Arrays pair up by position, so labels that say otherwise are refused.

Series, dataframes and groups label their axes. Expressions and batches carry those labels on, as
their `order`, and `require_one_order` is called wherever two of them meet.
"""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from plainbayes.errors import PlainBayesError
from plainbayes.expressions.labels import Label, Labels


@dataclass(frozen=True, eq=False)
class Axis:
    """All the labels that have met along an axis, and a token for each group that lies along it."""

    size: int
    labels: tuple[Labels, ...] = ()
    groups: frozenset[object] = frozenset()

    @staticmethod
    def of(values: Any, owner: str, are_rows: bool = False) -> Axis | None:
        if values is None or not len(values):
            return None
        if len(getattr(values, "levels", ())) == 1:
            values = values.get_level_values(0)  # as from frame.value_counts([column])
        values = values if are_rows else tuple(values)
        return Axis(len(values), (Labels(values, owner, are_rows),))


# A value's last axes, which line up from the right, as they do in broadcasting.
Order = tuple[Axis | None, ...]


def order_of(value: Any) -> Order:
    """The order of an expression, a batch, a series, a dataframe or a dict, or a list of those."""
    if isinstance(value, list | tuple):
        is_plain = not value or isinstance(value[0], int | float | str)
        kinds = () if is_plain else set(map(type, value))
        has_labels = any(hasattr(kind, "order") or hasattr(kind, "axes") for kind in kinds)
        return require_one_order(*value) if has_labels else ()
    # A dataframe has an attribute for each column, so only its type can be asked.
    kind = type(value)
    if hasattr(kind, "order"):
        return value.order or ()
    if hasattr(kind, "axes") and value.ndim == 1:
        owner = "a series" if value.name is None else f"the series {value.name!r}"
        return (Axis.of(value.index, owner, are_rows=True),)
    if hasattr(kind, "axes"):
        rows = Axis.of(value.index, "a dataframe's rows", are_rows=True)
        return rows, Axis.of(value.columns, "a dataframe's columns")
    if hasattr(kind, "indexes"):  # xarray
        indexes = value.indexes
        return tuple(Axis.of(indexes.get(dim), f"the axis {dim!r}", True) for dim in value.dims)
    if (names := column_names(value)) is not None:
        return None, Axis.of(names, "a dataframe's columns")
    return (Axis.of(value, "a dict"),) if isinstance(value, Mapping) else ()


def column_names(value: object) -> list[Label] | None:
    """The names of the columns, if this is a dataframe of pandas, Polars or Arrow."""
    for attribute in ("column_names", "columns"):
        if hasattr(type(value), attribute):
            return list(getattr(value, attribute))
    return None


def require_one_order(*values: object) -> Order:
    """The order of values that broadcast together. It raises if their labels disagree."""
    return broadcast_orders(map(order_of, values))


def broadcast_orders(orders: Iterable[Order]) -> Order:
    known = [order for order in orders if order]
    if len(known) < 2:
        return known[0] if known else ()
    ndim = max(map(len, known))
    return tuple(map(paired, zip(*[padded(order, ndim) for order in known], strict=True)))


def padded(order: Order, ndim: int) -> Order:
    """The order with an entry for each of so many axes."""
    return (None,) * (ndim - len(order)) + order


def paired(axes: Iterable[Axis | None]) -> Axis | None:
    """The one axis that these become when their places pair up."""
    distinct = [axis for axis in dict.fromkeys(axes) if axis]
    if len(distinct) < 2:
        return distinct[0] if distinct else None
    size = max(axis.size for axis in distinct)
    distinct = [axis for axis in distinct if axis.size == size]
    labels = list(distinct[0].labels)
    for new in (each for axis in distinct[1:] for each in axis.labels):
        if any(old.are_rows == new.are_rows and old.equals(new) for old in labels):
            continue
        for old in labels:
            if old.contradicts(new):
                raise _disagreement(old, new)
        labels.append(new)
    return Axis(size, tuple(labels), frozenset().union(*[axis.groups for axis in distinct]))


def paired_by_size(axes: Iterable[Axis | None]) -> dict[int, Axis | None]:
    """One axis for each length, where nothing else says which axes pair up."""
    known = [axis for axis in axes if axis]
    sizes = dict.fromkeys(axis.size for axis in known)
    return {size: paired(axis for axis in known if axis.size == size) for size in sizes}


def order_of_draws(parameters: Iterable[tuple[Order, int]], event_shape: tuple[int, ...]) -> Order:
    """The order of a distribution's values, from each parameter's order and `event_ndim`."""
    cuts = [(order, max(len(order) - ndim, 0)) for order, ndim in parameters]
    batch = broadcast_orders(order[:cut] for order, cut in cuts)
    events = paired_by_size(axis for order, cut in cuts for axis in order[cut:])
    return batch + tuple(events.get(size) for size in event_shape)


def _disagreement(first: Labels, second: Labels) -> PlainBayesError:
    shared = set(first.keys) & set(second.keys)
    places = [i for i, key in enumerate(first.keys) if key != second.keys[i]]
    place = next((i for i in places if first.keys[i] in shared), places[0])
    left, right = (reprlib.repr(next(iter(x.values[place:]))) for x in (first, second))
    is_shuffle = first.is_permutation_of(second)
    fault = "the same labels in different orders" if is_shuffle else "only some labels in common"
    return PlainBayesError(
        f"Rows pair up by position, but {first.owner} and {second.owner} have {fault}: {left} "
        f"meets {right} at position {place}. Put them in one order, as with .loc[labels], or pass "
        ".to_numpy() to go by position, as for a lag or an index that holds only row numbers."
    )
