"""A posterior at a glance: a table, or a panel for each unknown."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.display import plots
from plainbayes.display.tables import Table
from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.errors import ImproperError, PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.inference.conditionals import components

if TYPE_CHECKING:
    from plainbayes.inference.posterior import Posterior

_MOST_PANELS = 12


def member_names(name: str, quantity: Expression) -> list[str]:
    labels = quantity.labels or range(quantity.shape[0])
    return [f"{name}[{label}]" for label in labels]


def summary(posterior: Posterior, names: list[str], mass: float) -> Table:
    rows: dict[str, dict[str, Any]] = {}
    errors, notes = {}, []

    def add(name: str, marginal: Distribution, labels: list[str] | None) -> None:
        if marginal.labels is not None and labels is None:
            for label in marginal.labels:
                rows[f"{name} = {label}"] = {"probability": marginal.pmf([label])[0]}
            return
        if (
            marginal.labels is not None
            or len(marginal.shape + marginal.event_shape) > 1
            or (labels and not _is_plain(marginal))
        ):
            for label, member in zip(labels or (), marginal, strict=True):
                add(
                    label,
                    member,
                    [f"{label}[{i}]" for i in range(len(member))]
                    if member.shape + member.event_shape
                    else None,
                )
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
        quantity, marginal = posterior.quantity(name), posterior[name]
        if not marginal.is_proper:
            notes.append(f"{name} is improper, so it has no summary.")
            continue
        add(name, marginal, member_names(name, quantity) if quantity.shape else None)
        warning = (
            marginal.grid_warning()
            if isinstance(marginal, Pmf) and getattr(quantity, "table", None) is not None
            else None
        )
        notes += [f"{name}: {warning}"] if warning else []
    if errors:
        notes.insert(0, f"lower and upper bound the central {100 * mass:g}% of each.")
    return Table(rows, errors, notes, unscaled=["probability"])


def _is_plain(batch: Distribution) -> bool:
    return bool(batch.shape + batch.event_shape)


def plot(posterior: Posterior, names: list[Any], ax: Any, options: dict[str, Any]) -> Any:
    if len(names) == 1:
        return _plot_one(posterior, names[0], ax, options)
    if not names or ax is not None or len(names) > _MOST_PANELS:
        raise PlainBayesError(
            f"There are {len(names)} unknowns, and a figure takes 1 to {_MOST_PANELS} (one, if ax is "
            'given). Name the ones to draw, as in post.plot("x").'
        )
    panels = plots.panels(len(names))
    return [
        _plot_one(posterior, name, panel, options)
        for name, panel in zip(names, panels, strict=True)
    ]


def _plot_one(posterior: Posterior, key: Any, ax: Any, options: dict[str, Any]) -> Any:
    quantity, name = posterior.graph.find(key), str(key)
    if quantity in posterior.evidence.data:
        return _plot_fit(posterior, quantity, ax, options)
    marginal = posterior[key]
    if quantity.shape:
        marginal = concrete(components(marginal) or marginal) if marginal.event_shape else marginal
        labels = (
            [str(label) for label in quantity.labels]
            if quantity.labels
            else member_names(name, quantity)
        )
        return marginal.plot(ax, **({"label": labels, "xlabel": name} | options))
    defaults = {"xlabel": name}
    if posterior.evidence and "prior" not in options:
        defaults |= {"prior": _prior(posterior, quantity), "label": "posterior"}  # type: ignore[dict-item]
    return marginal.plot(ax, **(defaults | options))


def _prior(posterior: Posterior, quantity: Expression) -> Distribution | None:
    """The prior of a quantity, if it has a proper one that is within reach."""
    declared = posterior.graph.priors.get(quantity)  # type: ignore[call-overload]
    if declared is not None and not parents(declared):
        return concrete(declared) if declared.is_proper else None
    try:
        prior = posterior.prior()[quantity]
        prior.interval()
    except (ImproperError, PlainBayesError):
        return None
    return prior


def _plot_fit(posterior: Posterior, variable: Any, ax: Any, options: dict[str, Any]) -> Any:
    """The data, against what the model predicts for another such observation."""
    data, predicted = posterior.evidence.data[variable][-1], posterior.predict(variable)
    is_exact = np.broadcast_to(data.lower == data.upper, data.lower.shape)
    if variable.shape:
        predicted = (
            concrete(components(predicted) or predicted) if predicted.event_shape else predicted
        )
        seen = np.where(is_exact, data.lower, np.nan).reshape(-1, variable.shape[0]).mean(axis=0)
        labels = [str(label) for label in variable.labels or range(variable.shape[0])]
        return plots.intervals(
            labels,
            predicted.median(),
            *predicted.interval(),
            ax,
            raw=seen,
            label="predicted",
            xlabel=variable.name,
            **options,
        )
    counts = np.ones(data.lower.shape) if data.counts is None else data.counts
    if not is_exact.all():
        return _plot_survival(
            predicted, data.lower.ravel(), data.upper.ravel(), counts.ravel(), variable.name, ax
        )
    ax = plots.observed(
        data.lower.ravel(), ax, counts=counts.ravel(), is_discrete=variable.is_discrete
    )
    return predicted.plot(ax, **({"label": "predicted", "xlabel": variable.name} | options))


def _plot_survival(
    predicted: Distribution, lower: Any, upper: Any, counts: Any, name: str, ax: Any
) -> Any:
    """Censored data have no histogram, so the share that is above each value is drawn instead."""
    times = np.unique(np.append(upper[np.isfinite(upper)], lower[np.isfinite(lower)]))
    first, last = (
        times.searchsorted(lower, "right") - (lower == upper),
        times.searchsorted(upper, "right") + np.isinf(upper),
    )
    # Turnbull's estimate: each row's count is shared among the places where it could have been.
    masses = np.full(len(times) + 1, 1 / (len(times) + 1))
    for _ in range(500):
        below = np.append(0, masses.cumsum())
        weights = counts / counts.sum() / np.maximum(below[last] - below[first], 1e-300)
        masses *= (
            np.bincount(first, weights, len(below)) - np.bincount(last, weights, len(below))
        ).cumsum()[:-1]
    ax = plots.axes(ax)
    ax.step(times, 1 - masses.cumsum()[:-1], where="post", color="0.45", label="data")
    x = np.linspace(min(times[0], predicted.quantile(0.001)), times[-1], 200)
    plots.curve(x, predicted.sf(x), ax, label="predicted")
    return plots.finish(ax, name, f"chance of more than this {name}")
