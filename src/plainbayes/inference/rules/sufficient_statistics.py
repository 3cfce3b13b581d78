"""Making terms cheaper without changing them: fewer rows that give the same total."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from plainbayes.distributions import (
    Exponential,
    Gamma,
    LogNormal,
    Normal,
    Uniform,
)
from plainbayes.distributions.symbolic import members_of
from plainbayes.expressions import Constant, Expression
from plainbayes.expressions.labels import Label
from plainbayes.expressions.rows import row_constants, take
from plainbayes.inference import narration
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import LogDensity, unweighted, weighted
from plainbayes.numerics import Array
from plainbayes.numerics.group_index import GroupIndex

# The weighted mean of each kind of row, and two values for each kind.
Average = Callable[[Array], Array]
Pair = tuple[Array, Array]

_FEW_ROWS = 16


def reduce_rows(plan: Plan) -> None:
    plan.terms = [reduced(plan, term) for term in plan.terms]


def reduced(plan: Plan, term: Expression) -> Expression:
    """The same term in fewer rows, where sufficient statistics or repeated rows allow that."""
    counts, inner = unweighted(term)
    if term.ndim != 1 or term.shape[0] <= _FEW_ROWS or not isinstance(counts, Constant):
        return term
    if "reduce_rows" in plan.settings.skipped or inner.shape != term.shape:
        return term
    weights = np.broadcast_to(counts.value, term.shape)
    shorter = _pseudo_observations(inner, weights) if isinstance(inner, LogDensity) else None
    is_summarised = shorter is not None
    if shorter is None:
        classes = kinds_of_row(row_constants(inner), len(weights))
        if classes is None:
            return term
        shorter = weighted(take(inner, classes[0]), np.bincount(classes[1], weights))
    plan.say(narration.reduced, inner, shorter, is_summarised)
    return shorter


def kinds_of_row(columns: list[Array] | None, rows: int) -> tuple[Array, Array] | None:
    """One row of each distinct kind and the kind of each row, if there are far fewer kinds."""
    if columns is None or any(column.dtype == object and column.ndim > 1 for column in columns):
        return None
    kinds, count = np.zeros(rows, np.intp), 1
    for array in columns:
        for column in np.broadcast_to(array, (rows, *array.shape[1:])).reshape(rows, -1).T:
            if column.dtype == object:
                numbering: dict[Label, int] = {}
                column = np.array([numbering.setdefault(x, len(numbering)) for x in column])
            if rows > 8192 and len(np.unique(column[:: rows // 4096])) > 4090:
                return None
            values = np.unique(column)
            kinds = kinds * len(values) + np.searchsorted(values, column)
            if count > 1:
                values, kinds = np.unique(kinds, return_inverse=True)
            count = len(values)
            if count > 0.7 * rows:
                return None
    examples = np.empty(count, np.intp)
    examples[kinds] = np.arange(rows)
    return examples, kinds


def _pseudo_observations(density: LogDensity, weights: Array) -> Expression | None:
    """Two values for each setting of the parameters, with the same sufficient statistics."""
    family, data = density.distribution, density.value
    if type(family) not in _PAIRS or not isinstance(data, Constant) or not data.shape:
        return None
    columns = [row_constants(parameter) for parameter in family.parameters]
    if any(each is None for each in columns):
        return None
    classes = kinds_of_row([column for each in columns for column in each or ()], len(weights))
    if classes is None or 4 * len(classes[0]) > len(weights):
        return None
    examples, kinds = classes
    totals = np.bincount(kinds, weights)

    def average(values: Array) -> Array:
        return np.bincount(kinds, weights * values) / totals

    pair = _PAIRS[type(family)](data.value, average, kinds)
    if pair is None or not np.isfinite(pair).all():
        return None
    members = members_of(family, np.tile(examples, 2), data.shape)
    values = Constant(np.concatenate(pair), data.name)
    return weighted(LogDensity(members, values), np.tile(totals / 2, 2))


def _same_mean_and_variance(x: Array, average: Average, kinds: Array) -> Pair | None:
    mean = average(x)
    mean += average(x - mean[kinds])
    spread = np.sqrt(average((x - mean[kinds]) ** 2))
    # Far from zero, rounding the pair would lose digits that many rows can resolve.
    is_safe = (spread == 0) | (np.abs(mean) * np.sqrt(len(x)) < 1e8 * spread)
    return (mean - spread, mean + spread) if is_safe.all() else None


def _same_in_logs(x: Array, average: Average, kinds: Array) -> Pair | None:
    pair = _same_mean_and_variance(np.log(x), average, kinds)
    return pair and (np.exp(pair[0]), np.exp(pair[1]))


def _same_mean_and_log(x: Array, average: Average, kinds: Array) -> Pair | None:
    mean = average(x)
    log_ratio = 2 * average(np.log(x / mean[kinds]))
    larger = 1 + np.sqrt(-np.expm1(np.minimum(log_ratio, 0)))
    return mean * np.exp(log_ratio) / larger, mean * larger


def _same_ends(x: Array, average: Average, kinds: Array) -> Pair | None:
    owners = GroupIndex(kinds, kinds.max() + 1)
    return owners.reduce(x, np.minimum), owners.reduce(x, np.maximum)


_PAIRS: dict[type, Callable[[Array, Average, Array], Pair | None]] = {
    Normal: _same_mean_and_variance,
    LogNormal: _same_in_logs,
    Gamma: _same_mean_and_log,
    Exponential: lambda x, average, kinds: (average(x), average(x)),
    Uniform: _same_ends,
}
