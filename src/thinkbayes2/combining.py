"""Sums, products and mixtures of tables, in arrays wherever that changes no key."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import plainbayes as pb
from plainbayes.distributions.tables.keys import check_size
from plainbayes.numerics import Array
from thinkbayes2.columns import Columns, Floats
from thinkbayes2.table import Table, added_up

# With fewer terms than this, a loop is faster than arrays.
_FEW = 1000
_BLOCK = 2**14
_SLOTS, _SHIFT = 2**16, np.uint64(64 - 16)
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def combined(op: Callable[[Any, Any], Any], a: Table, b: Table) -> dict[Any, Any] | Columns:
    """The weights of `op(x, y)`, for independent x and y."""
    is_long = min(len(a), len(b)) > 1 and len(a) * len(b) > _FEW
    first, second = (_moderate(a), _moderate(b)) if is_long else (None, None)
    if not (first and second) or (op is operator.truediv and 0 in b):
        pairs = _python_items(b)
        return added_up((op(x, y), p * q) for x, p in _python_items(a) for y, q in pairs)
    (x, p), (y, q) = first, second
    if op in (operator.add, operator.sub) and not (x % 1).any() and not (y % 1).any():
        return _convolved(op, x, p, y, q)
    # plainbayes would merge results that differ by rounding, but here float keys match exactly.
    check_size(len(x) * len(y), "Going through every pair of values")
    rows = _blocks(len(x), len(y))
    return _grouped((op(x[i, None], y).ravel(), np.outer(p[i], q).ravel()) for i in rows)


def mixed(tables: list[Table], shares: list[Any]) -> dict[Any, Any] | Columns:
    """The weighted sum of tables."""
    is_long = sum(map(len, tables)) > max(_FEW, 30 * len(tables))
    parts = list(filter(None, map(Table._as_columns, tables))) if is_long else []
    if len(parts) < len(tables) or len({part.values.dtype for part in parts}) != 1:
        pairs = zip(tables, shares, strict=True)
        return added_up((x, share * p) for table, share in pairs for x, p in _items(table))
    factors = list(map(float, shares))
    blocks = _blocks(len(parts), len(parts[0].values))
    return _stacked(parts, factors) or _grouped(_joined(parts[i], factors[i]) for i in blocks)


def _blocks(count: int, width: int) -> list[slice]:
    """Slices of `count` rows, each small enough to stay in the processor's cache."""
    step = max(1, _BLOCK // width)
    return [slice(start, start + step) for start in range(0, count, step)]


def _joined(parts: list[Columns], shares: list[float]) -> tuple[Array, Array]:
    weights = [share * part.weights.array for part, share in zip(parts, shares, strict=True)]
    return np.concatenate([part.values for part in parts]), np.concatenate(weights)


def _stacked(parts: list[Columns], shares: list[float]) -> Columns | None:
    """The weighted sum, if the parts all have the same values or are runs of whole numbers."""
    grid, starts = parts[0].values, [0] * len(parts)
    if grid.dtype.kind == "i":
        firsts = [part.values.item(0) for part in parts]
        sizes = [len(part.values) for part in parts]
        low, high = min(firsts), max(map(operator.add, firsts, sizes))
        if len(grid) < high - low <= sum(sizes):
            grid, starts = low + np.arange(high - low), [first - low for first in firsts]
    totals, is_used, packed = np.zeros(len(grid)), np.zeros(len(grid), bool), grid.tobytes()
    for (values, weights), share, start in zip(parts, shares, starts, strict=True):
        if not packed.startswith(values.data, start * grid.itemsize):
            return None
        span = totals[start : start + len(values)]
        span += share * weights.array
        is_used[start : start + len(values)] = True
    return Columns(grid[is_used], Floats(totals[is_used]))


def _convolved(op: Any, x: Array, p: Array, y: Array, q: Array) -> Columns:
    kind, x, y = np.result_type(x, y), x.astype(np.int64), y.astype(np.int64)
    result = op(pb.Pmf(x, p), pb.Pmf(y, q))
    # Values that only weights of zero lead to stay in the table.
    values = result.values if p.all() and q.all() else op(pb.Pmf(x), pb.Pmf(y)).values
    logs = result.logpmf(values) + np.log(p.sum()) + np.log(q.sum())
    return Columns(values.astype(kind), Floats.from_logs(logs))


def _grouped(blocks: Iterable[tuple[Array, Array]]) -> Columns:
    """The total weight of each exact value, in increasing order of value."""
    # Each slot of a hash table goes to one value, which leaves few values to sort at the end.
    # An empty slot holds bits that do not hash to it. The last slot takes what is left over.
    owners, sums = np.zeros(_SLOTS, np.uint64), np.zeros(_SLOTS + 1)
    owners[0], is_owned = 1, np.zeros(_SLOTS, bool)
    left_over = []
    for values, weights in blocks:
        bits = (values + 0).view(np.uint64)  # Adding 0 turns -0.0 into 0.0.
        slots = (bits * _GOLDEN_RATIO >> _SHIFT).view(np.int64)
        missed = np.flatnonzero(owners.take(slots) != bits)
        new = missed[~is_owned[slots[missed]]]
        owners[slots[new]], is_owned[slots[new]] = bits[new], True
        missed = missed[owners[slots[missed]] != bits[missed]]
        left_over.append((bits[missed], weights[missed]))
        slots[missed] = _SLOTS
        np.add.at(sums, slots, weights)
    owned = np.flatnonzero(is_owned)
    bits, weights = map(np.concatenate, zip((owners[owned], sums[owned]), *left_over, strict=True))
    distinct, places = np.unique(bits.view(values.dtype), return_inverse=True)
    return Columns(distinct, Floats(np.bincount(places, weights)))


def _moderate(table: Table) -> tuple[Array, Array] | None:
    """The values and weights, if those are proper and products of these fit in an int64."""
    if not (columns := table._as_columns()):
        return None
    values, weights = columns.values, columns.weights.array
    is_proper = weights.min() >= 0 and 0 < weights.max() < 1e100
    return (
        (values, weights) if is_proper and -(2**31) < values.min() <= values.max() < 2**31 else None
    )


def _python_items(table: Table) -> list[tuple[Any, Any]]:
    """The items, with NumPy's integers as Python's, which do not wrap around."""
    return [(x.item() if isinstance(x, (np.integer, np.bool_)) else x, p) for x, p in _items(table)]


def _items(table: Table) -> Iterable[tuple[Any, Any]]:
    return zip(table, table._weights(), strict=True)
