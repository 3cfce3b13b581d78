"""Lining data up with a model: by label where they have a group's labels, else by position."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.symbolic import parents
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, Variable
from plainbayes.expressions.indexing import positions_of
from plainbayes.expressions.labels import Label
from plainbayes.expressions.missing import as_array, is_masked, unseen_in
from plainbayes.expressions.order import Axis, Labels, Order, column_names, order_of, paired
from plainbayes.numerics import Array


def in_label_order(variable: Variable, prior: Distribution, given: Any) -> tuple[Any, Order]:
    """The data with the members in the group's order, and the order of what goes by position."""
    order, members = order_of(given), variable.order[0] if variable.order else None
    known = members.labels if members else ()
    if isinstance(given, Mapping):
        # The vectors of a group's members pair up component by component.
        components = order_of(list(given.values())) if prior.event_shape else ()
        return _from_dict(variable, known, given), components
    if known and hasattr(given, "_fields"):
        return given, (Axis.of(given._fields, "a named tuple"),)
    if not known or not order or isinstance(given, list | tuple):
        return given, order
    index = order[0].labels[0] if order[0] else None
    if index and not index.are_numbers and (same := _with_keys(known, index)):
        is_sorted = index.equals(same)
        if not is_sorted and (_has_arrays(variable, prior) or not index.values.is_unique):
            paired([members, order[0]])
        rows = np.asarray(given) if is_sorted else np.asarray(given)[_places(index, same)]
        # A dataframe with a row for each member holds that member's repeats.
        return (rows.T, ()) if rows.ndim > variable.ndim else (rows, (None, *order[1:]))
    names = column_names(given) if variable.ndim == 1 else None
    columns = Labels(tuple(names or ()), "columns")
    # Numbered columns may be a group's labels, but those of rows only by chance.
    if names and (same := _with_keys(known, columns)) and not (same.are_rows and same.are_numbers):
        return _from_dict(variable, [same], {name: given[name] for name in names}), (order[0], None)
    return given, order


def _has_arrays(variable: Variable, prior: Distribution) -> bool:
    """Whether its parameters hold an array with a value a member, which may follow the data."""
    parts = (node for value in prior.parameters for node in value.nodes())
    return any(not part.variables and part.shape == variable.shape for part in parts)


def _with_keys(known: Iterable[Labels], given: Labels) -> Labels | None:
    """The member labels that are the given ones, in any order."""
    return next((labels for labels in known if labels.is_permutation_of(given)), None)


def _places(given: Labels, wanted: Labels) -> list[int]:
    places = {key: place for place, key in enumerate(given.keys)}
    return [places[key] for key in wanted.keys]


def _from_dict(
    variable: Variable, known: Sequence[Labels], given: Mapping[Label, ArrayLike]
) -> Sequence[ArrayLike] | Array:
    if not known or len(given) != variable.shape[0]:
        raise PlainBayesError(f"A dict for {variable.name} needs one value for each of its labels.")
    labels = tuple((_with_keys(known, Labels(tuple(given), "a dict")) or known[0]).values)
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
    if is_masked(members):
        return np.where(unseen_in(members), np.array(None), as_array(members)).swapaxes(0, 1)
    return np.stack(members, axis=1)


def axes_in(expressions: Iterable[Expression]) -> list[Axis | None]:
    """Every axis along which the parts of these expressions pair up."""
    nodes = (node for expression in expressions for node in expression.nodes())
    return [axis for node in nodes for axis in node.order + node.inner_order]


def require_one_order_a_group(axes: Iterable[Axis | None]) -> None:
    """Axes that hold the same group pair up through it, though no one expression has both."""
    distinct = [axis for axis in dict.fromkeys(axes) if axis and axis.groups]
    if len({labels for axis in distinct for labels in axis.labels}) < 2:
        return
    merged: dict[object, Axis | None] = {}
    for axis in distinct:
        if whole := paired([*map(merged.get, axis.groups), axis]):
            merged |= dict.fromkeys(whole.groups, whole)


def axes_of_repeats(
    priors: Mapping[Variable, Distribution], orders: Mapping[Variable, Order]
) -> list[Axis | None]:
    """A parent's repeats pair up with its descendants' repeats, or else with their members.

    `orders` are those of the data, with one more axis where a variable was seen repeatedly.
    """
    repeats: dict[Variable, Axis | None] = {}
    for variable, prior in priors.items():
        order = orders.get(variable, variable.order)
        inherited = [repeats[parent] for parent in parents(prior) if parent in repeats]
        if inherited or len(order) > variable.ndim:
            repeats[variable] = paired([*inherited, *order[:1]])
    return list(repeats.values())
