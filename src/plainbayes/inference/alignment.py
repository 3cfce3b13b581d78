"""Data that come under a group's labels, in a dict, a series or a dataframe."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from plainbayes.distributions.base import Distribution
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Variable
from plainbayes.expressions.labels import is_shuffled, lookup_key, orders_of
from plainbayes.expressions.picking import positions_of


def common_orders(*columns: Any) -> list[Any]:
    """The labels of any series, frames or dicts among columns that pair up by position."""
    orders = [order for x in columns for order in ([x] if isinstance(x, dict) else orders_of(x))]
    if any(is_shuffled(first, second) for first, second in itertools.combinations(orders, 2)):
        raise PlainBayesError(
            "These series have the same labels in different orders, but they pair up by position. "
            "Put them in one order, as with .loc[labels]."
        )
    return orders


def require_order(variable: Variable, orders: list[Any]) -> None:
    """For data that can only go by position."""
    if any(is_shuffled(order, variable.order) for order in orders):
        raise PlainBayesError(
            f"The data for {variable} are not in the order of its labels, and the arrays that go "
            "with them pair up by position. Put them all in that order, as with .loc[labels], or "
            "pass series.to_numpy() if the index holds only row numbers."
        )


def in_label_order(variable: Variable, prior: Distribution, given: Any) -> Any:
    """The data as plain rows, with the members in the group's order."""
    if variable.order is not None:
        if isinstance(given, list):
            require_order(variable, common_orders(*given[:1]))
        given = _by_member(variable, prior, given)
    if not isinstance(given, Mapping):
        return given
    labels = () if variable.order is None else tuple(variable.order)
    if not labels or len(given) != len(labels):
        raise PlainBayesError(f"A dict for {variable.name} needs one value for each of its labels.")
    order = np.argsort(positions_of(list(given), labels, len(labels), variable.name))
    values = list(given.values())
    members = [values[position] for position in order]
    is_label = variable.categories and isinstance(members[0], tuple)
    if is_label or np.ndim(members[0]) < variable.ndim:
        return members
    if len(set(map(np.shape, members))) > 1:
        raise PlainBayesError(
            f"The members of {variable} have unequal numbers of values. Put them in one list, and "
            "index the group by the label of each, as in pb.Poisson(m.rate[labels])."
        )
    return np.stack(members, axis=1)


def _by_member(variable: Variable, prior: Distribution, given: Any) -> Any:
    """A series or a dataframe as a dict, if its index, or else its columns, are the labels."""

    def are_labels(axis: Any) -> bool:
        return len(axis) == variable.shape[0] and (
            set(map(lookup_key, axis)) == set(map(lookup_key, variable.order))
        )

    index: Any = getattr(given, "index", None)
    columns = getattr(given, "columns", ())
    has_index = hasattr(index, "is_unique")
    if has_index and given.ndim == 1 and not is_shuffled(index, variable.order):
        return given
    if has_index and index.is_unique and are_labels(index):
        # Whole numbers with no name may be mere row numbers.
        is_doubtful = index.dtype.kind in "iu" and not index.name
        parts = [node for value in prior.parameters for node in value.nodes()]
        if is_doubtful or any(not p.variables and p.shape == variable.shape for p in parts):
            require_order(variable, [index])
        if not is_doubtful:
            return dict(zip(index, given.to_numpy(), strict=True))
    if variable.ndim == 1 and are_labels(columns):
        return {label: given[label] for label in columns}
    return given
