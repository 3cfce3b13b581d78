"""Sums, products and mixtures of tables, in arrays wherever that changes no key."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

import plainbayes as pb
from plainbayes.distributions.tables.keys import check_size
from plainbayes.numerics import Array
from thinkbayes2.table import Table, added_up, weights_in

Weights = dict[Any, Any]

# With fewer terms than this, a loop is faster than arrays.
_FEW = 1000
_HASH_BITS = 16
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def combined(op: Callable[[Any, Any], Any], a: Table, b: Table) -> Weights:
    """The weights of `op(x, y)`, for independent x and y."""
    is_long = min(len(a), len(b)) > 1 and len(a) * len(b) > _FEW
    first, second = (a._arrays(), b._arrays()) if is_long else (None, None)
    if not (_is_moderate(first) and _is_moderate(second)) or (op is operator.truediv and 0 in b):
        pairs = _python_items(b)
        return added_up((op(x, y), p * q) for x, p in _python_items(a) for y, q in pairs)
    assert first and second
    (x, p), (y, q) = first, second
    if op in (operator.add, operator.sub) and not (x % 1).any() and not (y % 1).any():
        return _convolved(op, x, p, y, q)
    # plainbayes would merge results that differ by rounding, but here float keys match exactly.
    check_size(len(x) * len(y), "Going through every pair of values")
    return _grouped(op(x[:, None], y).ravel() + 0, np.outer(p, q).ravel())


def mixed(parts: list[tuple[Table, Any]]) -> Weights:
    """The weighted sum of tables."""
    size = sum(len(table) for table, _ in parts)
    # Most mixtures are of tables with the same values, whose weights add up as arrays.
    runs: list[tuple[Array, Array]] = []
    for table, share in parts:
        arrays = table._arrays() if size > max(_FEW, 30 * len(parts)) else None
        if arrays is None or (runs and arrays[0].dtype != runs[0][0].dtype):
            return added_up((x, share * p) for table, share in parts for x, p in table.Items())
        values, weights = arrays[0], arrays[1] * float(share)
        if runs and runs[-1][0].tobytes() == values.tobytes():
            runs[-1][1][:] += weights
        else:
            runs.append((values, weights))
    if len(runs) == 1:
        return dict(zip(runs[0][0].tolist(), runs[0][1].tolist(), strict=True))
    return _grouped(*map(np.concatenate, zip(*runs, strict=True))) if runs else {}


def _convolved(op: Any, x: Array, p: Array, y: Array, q: Array) -> Weights:
    kind, x, y = np.result_type(x, y), x.astype(np.int64), y.astype(np.int64)
    weights, total = weights_in(op(pb.Pmf(x, p), pb.Pmf(y, q))), float(p.sum() * q.sum())
    if not (p.all() and q.all()):
        weights = dict.fromkeys(op(pb.Pmf(x), pb.Pmf(y)), 0.0) | weights
    key = int if kind == np.int64 else float
    return {key(value): weight * total for value, weight in weights.items()}


def _grouped(values: Array, weights: Array) -> Weights:
    """The total weight of each exact value, in increasing order of value."""
    if values.dtype.kind == "i" and int(values.max()) - int(values.min()) < len(values):
        slots = values - values.min()
    else:
        slots = values.view(np.uint64) * _GOLDEN_RATIO
        slots >>= np.uint64(64 - _HASH_BITS)
        slots = slots.view(np.int64)
    # Each slot goes to one of the values that hash to it, which leaves few values to sort.
    owners = np.full(slots.max() + 1, values[0])
    owners[slots] = values
    left = np.flatnonzero(owners.take(slots) != values)
    slots[left] = len(owners)
    sums = np.bincount(slots, weights)[: len(owners)]
    distinct, places = np.unique(np.append(owners, values[left]), return_inverse=True)
    totals = np.bincount(places, np.append(sums, weights[left]))
    return dict(zip(distinct.tolist(), totals.tolist(), strict=True))


def _is_moderate(arrays: tuple[Array, Array] | None) -> bool:
    """Whether these are proper weights, on values whose products fit in an int64."""
    if arrays is None:
        return False
    values, weights = arrays
    return (
        -(2**31) < values.min() <= values.max() < 2**31 and 0 <= weights.min() <= weights.max() > 0
    )


def _python_items(table: Table) -> list[tuple[Any, Any]]:
    """The items, with NumPy's integers as Python's, which do not wrap around."""
    return [(x.item() if isinstance(x, (np.integer, np.bool_)) else x, p) for x, p in table.Items()]
