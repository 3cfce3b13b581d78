"""Exact sums, products, extremes and comparisons of independent tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from plainbayes.distributions.arguments import as_count
from plainbayes.distributions.tables import keys
from plainbayes.distributions.tables.storage import SMALLEST, Tabulated
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array
from plainbayes.numerics.convolution import DIRECT_PRODUCTS, log_convolve
from plainbayes.numerics.logsums import log_any

Table = TypeVar("Table", bound=Tabulated)
Term = TypeVar("Term")


class Lattice(NamedTuple):
    """Log weights on the points start, start + step, start + 2·step, ..."""

    start: float
    step: float
    logs: Array


def combine(ufunc: np.ufunc, a: Table, b: Table) -> Table:
    """The table of `ufunc(x, y)`, for independent draws x from `a` and y from `b`."""
    is_safe = _least(a) * _least(b) > SMALLEST
    if ufunc is np.add and is_safe and _is_run(a._values) and _is_run(b._values):
        size, start = len(a._values) + len(b._values) - 1, a._values.item(0) + b._values.item(0)
        if len(a._values) * len(b._values) <= DIRECT_PRODUCTS:
            probs = np.correlate(a._probs, b._probs[::-1], "full")
            return a._of(np.arange(start, start + size), probs)
    a.require_ordered("Arithmetic")
    b.require_ordered("Arithmetic")
    (x, p), (y, q) = a.possible_part(not is_safe), b.possible_part(not is_safe)
    if ufunc in (np.add, np.subtract) and min(len(x), len(y)) > 1:
        lattices = _common_lattice([a, b], [1, 1 if ufunc is np.add else -1], len(x) * len(y))
        if lattices:
            first, second = lattices
            logs = log_convolve(first.logs, second.logs)
            return _from_lattice(a, Lattice(first.start + second.start, first.step, logs))
    keys.check_size(len(x) * len(y), "Going through every pair of values")
    weights = np.multiply.outer(p, q) if is_safe else np.add.outer(p, q)
    scale = max(_size(x), _size(y)) if ufunc in (np.add, np.subtract) else 0.0
    return a._merged(_outer(ufunc, x, y), weights.ravel(), not is_safe, scale)


def sum_of(table: Table, n: int) -> Table:
    """The table of the sum of `n` draws, by exponentiation by squaring."""
    table.require_ordered("sum_of")
    n = as_count(n, "sum_of", least=0)
    if n == 0:
        return table._of(np.zeros(1, np.int64), np.ones(1))
    count = int(table._possible().sum())
    keys.check_size(n * (count - 1) + 1, f"The sum of {n:,} draws")
    lattices = _common_lattice([table], [1], count**2) if count > 1 else None
    if not lattices:
        return repeated(lambda a, b: combine(np.add, a, b), table, n)
    start, step, logs = lattices[0]
    keys.check_size(n * (len(logs) - 1) + 1, f"The sum of {n:,} draws")
    return _from_lattice(table, Lattice(n * start, step, repeated(log_convolve, logs, n)))


def extreme_of(table: Table, n: int, greatest: bool) -> Table:
    """The table of the greatest or least of `n` draws.

    With F the mass up to a value and p its own, Fⁿ − (F − p)ⁿ = Fⁿ · (1 − (1 − p/F)ⁿ), and the
    second form does not cancel.
    """
    question = "max_of" if greatest else "min_of"
    table.require_ordered(question)
    n = as_count(n, question, least=1)
    with np.errstate(all="ignore"):
        log_reach = table._log_below[1:] if greatest else table._log_above[:-1]
        log_share = np.fmin(table._logs - log_reach, 0)
        logs = float(n) * log_reach + log_any(log_share, float(n))
    return table._of_logs(table._values, logs)


def prob_gt(a: Tabulated, b: Tabulated) -> float:
    """P(x > y), for independent draws x from `a` and y from `b`."""
    a.require_ordered("A comparison")
    b.require_ordered("A comparison")
    x, y = a._values, b._values
    if x is y or (len(x) == len(y) and x.dtype == y.dtype and x.tobytes() == y.tobytes()):
        return min(float(a._probs.dot(b._below[:-1])), 1.0)
    return min(float(a._probs.dot(b._below[b._count_up_to(x, "left")])), 1.0)


def prob_eq(a: Tabulated, b: Tabulated) -> float:
    """P(x = y), for independent draws x from `a` and y from `b`."""
    if b.labels is None and a.labels is not None:
        a, b = b, a
    return min(float(a._probs.dot(b._pmf(a._values))), 1.0)


def _least(table: Tabulated) -> float:
    """The smallest probability."""
    return table._probs.item(table._probs.argmin())


def _size(values: Array) -> float:
    return max(-float(values[0]), float(values[-1]))


def _is_run(values: Array) -> bool:
    """Whether the values are consecutive whole numbers, far from overflow."""
    if values.dtype.kind != "i":
        return False
    first = values.item(0)
    return values.item(-1) - first == len(values) - 1 and abs(first) < 2**61


def repeated(add: Callable[[Term, Term], Term], term: Term, n: int) -> Term:
    """The sum of `n` terms, in about log₂ n additions."""
    total = term
    for bit in bin(n)[3:]:
        total = add(total, total)
        if bit == "1":
            total = add(total, term)
    return total


def _outer(ufunc: np.ufunc, x: Array, y: Array) -> Array:
    """`ufunc` of every pair: in whole numbers if both are and they cannot overflow."""
    with np.errstate(all="ignore"):
        results = ufunc.outer(x.astype(float), y.astype(float))
    if not np.isfinite(results).all():
        i, j = np.argwhere(~np.isfinite(results))[0]
        raise PlainBayesError(
            f"The result of {ufunc.__name__}({x[i]:g}, {y[j]:g}) is not a finite number, and that "
            "pair has some probability. Truncate the table to leave it out."
        )
    is_whole = x.dtype.kind == y.dtype.kind == "i" and ufunc in (np.add, np.subtract, np.multiply)
    if is_whole and abs(results).max() < 2.0**62:
        results = ufunc.outer(x, y)
    return keys.as_values(results.ravel())


def _common_lattice(tables: list[Tabulated], signs: list[int], pairs: int) -> list[Lattice] | None:
    """The signed tables on lattices of one step; None if going through the pairs is better."""
    parts = [table.possible_part(in_logs=True) for table in tables]
    parts = [(sign * x[::sign], logs[::sign]) for (x, logs), sign in zip(parts, signs, strict=True)]
    if max(_size(x) for x, _ in parts) > 2.0**61:
        return None
    offsets = [x - x[0] for x, _ in parts]
    step = _common_step(offsets)
    if not step or sum(float(x[-1]) for x in offsets) / step > min(4 * pairs, 10_000_000):
        return None
    lattices = []
    for (x, logs), offset in zip(parts, offsets, strict=True):
        if type(step) is int:
            places = offset // step if step > 1 else offset
        else:
            places = np.rint(offset / step).astype(np.intp)
            if abs(places * step - offset).max() > min(1e-6 * step, 1e-14 * _size(x)):
                return None
        if places[-1] >= len(logs):
            logs, given = np.full(places[-1] + 1, -np.inf), logs
            logs[places] = given
        lattices.append(Lattice(x.item(0), step, logs))
    return lattices


def _common_step(offsets: list[Array]) -> float | None:
    """The longest step that may divide all the offsets."""
    if all(x.dtype.kind == "i" for x in offsets):
        return 1 if any(x[1] == 1 for x in offsets) else int(np.gcd.reduce(np.concatenate(offsets)))
    gaps = np.concatenate([np.diff(x) for x in offsets])
    longest = max(float(x[-1]) for x in offsets)
    step = float(gaps.min())
    # Euclid's algorithm, for grids such as tenths and quarters.
    for _ in range(8):
        rests = abs(gaps - step * np.rint(gaps / step))
        rests = rests[rests > 1e-5 * step]
        if not rests.size:
            return longest / round(longest / step) if longest < 1e9 * step else None
        step = float(rests.min())
    return None


def _from_lattice(like: Table, lattice: Lattice) -> Table:
    start, step, logs = lattice
    places = np.flatnonzero(logs > -np.inf)
    if abs(start) + step * len(logs) > 2.0**62:
        start, step = float(start), float(step)
    values, logs = start + step * places, logs if len(places) == len(logs) else logs[places]
    if values.dtype.kind == "i":
        return like._of_logs(values, logs)
    values[abs(values) < min(1e-14 * abs(start), 1e-6 * step)] = 0.0
    return like._merged(values, logs, in_logs=True)
