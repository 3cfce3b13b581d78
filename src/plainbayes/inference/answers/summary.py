"""A posterior at a glance: a table with a row for each unknown."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.display.tables import Table
from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.symbolic import concrete
from plainbayes.errors import ImproperError
from plainbayes.inference.answers.plotting import member_names
from plainbayes.inference.conditionals.base import components

if TYPE_CHECKING:
    from plainbayes.inference.posterior import Posterior


def summary(posterior: Posterior, names: list[str], mass: float) -> Table:
    rows: dict[str, dict[str, Any]] = {}
    errors, notes = {}, []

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
        tail = round((1 - mass) / 2, 16)
        levels = np.array([0.5, tail, 1 - tail]).reshape(3, *(1,) * len(marginal.shape))
        columns = [marginal.mean(), marginal.std(), *marginal.quantile(levels)]
        error = getattr(marginal, "quantile_error", posterior.solution.error)
        figures = zip(*[np.atleast_1d(column).tolist() for column in columns], strict=True)
        for label, row in zip(labels or [name], figures, strict=True):
            rows[label] = dict(zip(("mean", "sd", "median", "lower", "upper"), row, strict=True))
            errors[label] = error * (row[1] if np.isfinite(row[1]) else row[4] - row[3])

    for name in names:
        quantity = posterior.quantity(name)
        try:
            marginal = posterior[name]
            add(name, marginal, member_names(name, quantity) if quantity.shape else None)
        except ImproperError:
            notes.append(f"{name} is improper, so it has no summary.")
            continue
        warning = (
            marginal.grid_warning()
            if isinstance(marginal, Pmf) and getattr(quantity, "table", None) is not None
            else None
        )
        notes += [f"{name}: {warning}"] if warning else []
    if errors:
        notes.insert(0, f"lower and upper bound the central {100 * mass:g}% of each.")
    return Table(rows, errors, notes, unscaled=["probability"])
