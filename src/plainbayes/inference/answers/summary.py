"""A posterior at a glance: a table with a row for each unknown."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from plainbayes.display.tables import Table
from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.sensitivity import error_of
from plainbayes.errors import AccuracyError, ImproperError, LimitError
from plainbayes.expressions import Expression
from plainbayes.expressions.calls import Columns, Stack, is_constant
from plainbayes.expressions.vectors import Component
from plainbayes.inference.answers.vectors import marginals_of
from plainbayes.inference.conditionals.base import member_names
from plainbayes.numerics import Numbers
from plainbayes.numerics.estimates import estimate

Rows = dict[str, dict[str, Any]]

_WORTH_A_NOTE = 1e-3
# An error of this many sds, as from a far tail, would leave no digit in a row's quantiles either.
_UNSURE = 1.0


def describe(
    labels: Sequence[str], distribution: Distribution, mass: float, **more: Numbers
) -> Rows:
    """A row for a distribution, or for each member of a batch, with `more` columns."""
    tail = round((1 - mass) / 2, 16)
    levels = np.array([0.5, tail, 1 - tail]).reshape(3, *[1] * len(distribution.shape))
    found = distribution.quantile(levels)
    columns = [distribution.mean(), distribution.std(), found[0], found[1], found[2]]
    names = ["mean", "sd", "median", "lower", "upper", *more]
    lists = [np.asarray(x).ravel().tolist() for x in [*columns, *more.values()]]
    if (error := distribution.error) > _UNSURE:
        lists[:2] = [
            [estimate(x, error * sd) for x, sd in zip(own, lists[1], strict=True)]
            for own in lists[:2]
        ]
    rows = zip(labels, *lists, strict=True)
    return {label: dict(zip(names, row, strict=True)) for label, *row in rows}


def worst_error(marginals: Iterable[Distribution]) -> float:
    """That of their rows, in sds. Moments that are too unsure for a row state their own."""
    return max(max(d.quantile_error, d.error if d.error <= _UNSURE else 0.0) for d in marginals)


def errors_of(rows: Rows, error: float) -> dict[str, float]:
    """Each row's absolute error, from one in standard deviations."""

    def spread(row: dict[str, Any]) -> float:
        is_known = math.isfinite(row["sd"]) and error_of(row["sd"]) <= row["sd"]
        return row["sd"] if is_known else row["upper"] - row["lower"]

    return {label: error * spread(row) for label, row in rows.items()}


def note_on_error(error: float) -> list[str]:
    """What to print under a table whose error, in standard deviations, is large enough to say."""
    note = f"The numbers may be off by about {error:.1g} of a standard deviation."
    return [note] if error > _WORTH_A_NOTE else []


class Named(NamedTuple):
    """A quantity as it was `written`, and with the data put in."""

    name: str
    written: Expression
    quantity: Expression


def _parts_of(
    name: str, table: Expression, quantity: Expression
) -> list[tuple[list[str], Expression]]:
    """A table of group effects by its columns, and a correlation matrix by its free entries."""
    if isinstance(quantity, Columns):
        rows = member_names(name, table)
        return [
            ([f"{row}[{j}]" for row in rows], Component.of(table, j)) for j in range(table.shape[1])
        ]
    is_square = isinstance(quantity, Stack) and quantity.shape == (len(quantity),) * 2
    if not is_square or not all(is_constant(row.at(i), 1) for i, row in enumerate(quantity)):
        return []
    pairs = list(combinations(range(len(table)), 2))
    is_symmetric = all(quantity.at(i).at(j) is quantity.at(j).at(i) for i, j in pairs)
    return [([f"{name}[{i}][{j}]"], table.at(i).at(j)) for i, j in pairs if is_symmetric]


def summary(
    quantities: list[Named],
    find: Callable[[str | Expression], Distribution],
    least_error: float,
    mass: float,
    is_overview: bool,
) -> Table:
    """An overview shows what it can, and says why any unknown is left out."""
    rows: Rows = {}
    errors: dict[str, float] = {}
    notes, worst = [], 0.0

    def add(name: str, marginal: Distribution, labels: list[str] | None) -> None:
        nonlocal worst
        if labels and (marginal.labels or len(marginal.shape + marginal.event_shape) > 1):
            for label, member in zip(labels, marginal, strict=True):
                size = (member.shape + member.event_shape or (0,))[0]
                add(label, marginals_of(member), [f"{label}[{i}]" for i in range(size)] or None)
            return
        error = worst_error([marginal]) or least_error
        worst = max(worst, error)
        for label in marginal.labels or ():
            chance = marginal.pmf([label])[0]
            rows[f"{name} = {label}"] = {"probability": estimate(chance, error * chance**0.5)}
        if marginal.labels is None:
            rows.update(described := describe(labels or [name], marginal, mass))
            errors.update(errors_of(described, error))

    for name, written, quantity in quantities:
        group = written if written.shape == quantity.shape else quantity
        if parts := _parts_of(name, group, quantity):
            for labels, part in parts:
                add(labels[0], marginals_of(find(part)), labels if part.shape else None)
            continue
        try:
            marginal = marginals_of(find(name))
            add(name, marginal, member_names(name, group) if group.shape else None)
        except ImproperError:
            notes.append(f"{name} is improper, so it has no summary.")
            continue
        except (AccuracyError, LimitError) as refusal:
            if not is_overview:
                raise
            notes.append(f"{name} is left out. {refusal}")
            continue
        is_on_grid = getattr(quantity, "table", None) is not None
        if is_on_grid and isinstance(marginal, Pmf) and (warning := marginal.grid_warning()):
            notes.append(f"{name}: {warning}")
    interval = [f"lower and upper bound the central {100 * mass:g}% of each."] if errors else []
    return Table(rows, errors, [*interval, *note_on_error(worst), *notes], unscaled=["probability"])
