"""Sums, products and mixtures of dicts of weights, in arrays wherever that changes no key."""

import operator
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

import plainbayes as pb
from plainbayes.distributions.tables.keys import check_size
from plainbayes.numerics import Array
from thinkbayes2.weights import from_logs, packed

# The type of a table's values.
V = TypeVar("V", bound=Hashable)
# It works on whatever the values are, and on arrays or `pb.Pmf`s of them.
Operator = Callable[[Any, Any], Any]

# With fewer terms than this, a loop is faster than arrays.
_FEW = 1000


class Columns(NamedTuple):
    """Values, of type int64 or float64, and their weights."""

    values: Array
    weights: Array


def added_up(pairs: Iterable[tuple[V, float]]) -> dict[V, float]:
    """The total weight of each value among (value, weight) pairs."""
    totals: dict[V, float] = {}
    for value, weight in pairs:
        totals[value] = totals.get(value, 0) + weight
    return totals


def combined(op: Operator, a: dict[V, float], b: dict[V, float]) -> dict[V, float]:
    """The weights of `op(x, y)`, for independent x and y."""
    is_long = min(len(a), len(b)) > 1 and len(a) * len(b) > _FEW
    first, second = (_moderate(a), _moderate(b)) if is_long else (None, None)
    if not (first and second) or (op is operator.truediv and 0 in b):
        pairs = _python_items(b)
        return added_up((op(x, y), p * q) for x, p in _python_items(a) for y, q in pairs)
    (x, p), (y, q) = first, second
    if op in (operator.add, operator.sub) and not (x % 1).any() and not (y % 1).any():
        return _convolved(op, first, second)
    # plainbayes would merge results that differ by rounding, but here float keys match exactly.
    check_size(len(x) * len(y), "Going through every pair of values")
    return _grouped(op(x[:, None], y).ravel(), np.outer(p, q).ravel())


def mixed(tables: list[dict[V, float]], shares: list[float]) -> dict[V, float]:
    """The weighted sum of tables."""
    is_long = sum(map(len, tables)) > max(_FEW, 100 * len(tables))
    parts = list(filter(None, map(_as_columns, tables))) if is_long else []
    if len(parts) < len(tables) or len({part.values.dtype for part in parts}) != 1:
        pairs = zip(tables, shares, strict=True)
        return added_up((x, share * p) for table, share in pairs for x, p in table.items())
    weights = [float(share) * part.weights for part, share in zip(parts, shares, strict=True)]
    return _grouped(np.concatenate([part.values for part in parts]), np.concatenate(weights))


def _convolved(op: Operator, a: Columns, b: Columns) -> dict[V, float]:
    x, y, p, q = a.values.astype(np.int64), b.values.astype(np.int64), a.weights, b.weights
    result = op(pb.Pmf(x, p), pb.Pmf(y, q))
    # Values that only weights of zero lead to stay in the table.
    values = result.values if p.all() and q.all() else op(pb.Pmf(x), pb.Pmf(y)).values
    weights = from_logs(result.logpmf(values) + np.log(p.sum()) + np.log(q.sum()))
    values = values.astype(np.result_type(a.values, b.values))
    return dict(zip(values.tolist(), weights, strict=True))


def _grouped(values: Array, weights: Array) -> dict[V, float]:
    """The total weight of each exact value, in increasing order of value."""
    if values.dtype.kind == "i" and int(values.max()) - int(values.min()) < len(values):
        places = values - values.min()
        (used,) = np.bincount(places).nonzero()
        distinct, totals = values.min() + used, np.bincount(places, weights)[used]
    else:
        distinct = np.unique(values)
        totals = np.bincount(distinct.searchsorted(values), weights)
    return dict(zip(distinct.tolist(), totals.tolist(), strict=True))


def _as_columns(table: dict[V, float]) -> Columns | None:
    """The table as arrays, if the weights are floats and the values all ints or all floats."""
    value, weight = next(iter(table.items()), (None, None))
    if not isinstance(weight, float) or not isinstance(value, (int, float, np.integer)):
        return None
    are_floats = isinstance(value, float) and set(map(type, table)) <= {float, np.float64}
    try:
        return Columns(packed(table, "d" if are_floats else "q"), packed(table.values(), "d"))
    except TypeError:
        return None


def _moderate(table: dict[V, float]) -> Columns | None:
    """The columns, if the weights are proper and products of the values fit in an int64."""
    if not (columns := _as_columns(table)):
        return None
    values, weights = columns
    is_proper = weights.min() >= 0 and 0 < weights.max() < 1e100
    return columns if is_proper and -(2**31) < values.min() <= values.max() < 2**31 else None


def _python_items(table: dict[V, float]) -> list[tuple[Hashable, float]]:
    """The items, with NumPy's integers as Python's, which do not wrap around."""
    return [(x.item() if isinstance(x, (np.integer, np.bool_)) else x, p) for x, p in table.items()]
