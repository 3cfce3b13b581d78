"""A posterior at a glance: a table with a row for each unknown."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.display.tables import Table
from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.symbolic import concrete
from plainbayes.errors import ImproperError
from plainbayes.inference.answers.whole_vectors import WholeVector
from plainbayes.inference.conditionals.base import member_names
from plainbayes.inference.conditionals.closed import components

if TYPE_CHECKING:
    from plainbayes.inference.posterior import Posterior


Rows = dict[str, dict[str, Any]]


def describe(labels: Sequence[str], distribution: Distribution, mass: float, **more: Any) -> Rows:
    """A row for a distribution, or for each member of a batch, with `more` columns."""
    tail = round((1 - mass) / 2, 16)
    levels = np.array([0.5, tail, 1 - tail]).reshape(3, *[1] * len(distribution.shape))
    found = distribution.quantile(levels)
    columns = [distribution.mean(), distribution.std(), found[0], found[1], found[2]]
    names = ["mean", "sd", "median", "lower", "upper", *more]
    lists = [np.asarray(x).ravel().tolist() for x in [*columns, *more.values()]]
    rows = zip(labels, *lists, strict=True)
    return {label: dict(zip(names, row, strict=True)) for label, *row in rows}


def errors_of(rows: Rows, error: float) -> dict[str, float]:
    """Each row's absolute error, from one in standard deviations."""
    return {
        label: error * (row["sd"] if math.isfinite(row["sd"]) else row["upper"] - row["lower"])
        for label, row in rows.items()
    }


def summary(posterior: Posterior, names: list[str], mass: float) -> Table:
    rows: Rows = {}
    errors: dict[str, float] = {}
    notes = []

    def add(name: str, marginal: Distribution, labels: list[str] | None) -> None:
        if marginal.labels is not None and labels is None:
            for label in marginal.labels:
                rows[f"{name} = {label}"] = {"probability": marginal.pmf([label])[0]}
            return
        if marginal.labels is not None or len(marginal.shape + marginal.event_shape) > 1:
            for label, member in zip(labels or (), marginal, strict=True):
                size = (member.shape + member.event_shape or (0,))[0]
                add(label, member, [f"{label}[{i}]" for i in range(size)] or None)
            return
        marginal = concrete(components(marginal) or marginal) if marginal.event_shape else marginal
        described = describe(labels or [name], marginal, mass)
        error = marginal.quantile_error or posterior.solution.error
        rows.update(described)
        errors.update(errors_of(described, error))

    for name in names:
        quantity = posterior.quantity(name)
        try:
            marginal = posterior[name]
            marginal = marginal.components if isinstance(marginal, WholeVector) else marginal
            add(name, marginal, member_names(name, quantity) if quantity.shape else None)
        except ImproperError:
            notes.append(f"{name} is improper, so it has no summary.")
            continue
        is_on_grid = isinstance(marginal, Pmf) and getattr(quantity, "table", None) is not None
        if is_on_grid and (warning := marginal.grid_warning()):
            notes.append(f"{name}: {warning}")
    if errors:
        notes.insert(0, f"lower and upper bound the central {100 * mass:g}% of each.")
    return Table(rows, errors, notes, unscaled=["probability"])
