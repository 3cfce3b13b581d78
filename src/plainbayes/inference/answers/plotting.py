"""Pictures of a posterior: each unknown beside its prior, or data beside their prediction."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from plainbayes.display import plots
from plainbayes.display.plots import Style
from plainbayes.distributions import Distribution
from plainbayes.distributions.plotting import is_yes_or_no, plot_series
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, Variable
from plainbayes.inference.answers.batches import Batch
from plainbayes.inference.answers.vectors import marginals_of
from plainbayes.inference.conditionals.base import member_names
from plainbayes.inference.evidence import Data
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS = 12
_MOST_ROWS = 20
_MOST_POINTS = 500
_TURNBULL_ROUNDS = 500


def panels(count: int, most_rows: int, ax: Axes | None) -> Sequence[Axes | None]:
    """Where to draw so many quantities."""
    if count == 1:
        return [ax]
    if not count or ax is not None or count > _MOST_PANELS:
        raise PlainBayesError(
            f"There are {count} unknowns, and a figure takes 1 to {_MOST_PANELS} (one, if ax "
            'is given). Name the ones to draw, as in post.plot("x").'
        )
    return plots.panels(count, plots.size_for_rows(most_rows))


def plot_members(
    name: str, quantity: Expression, vector: Distribution, ax: Axes | None, options: Style
) -> Axes:
    members = marginals_of(vector)
    if members.shape and members.event_shape:
        members = Batch([marginals_of(row) for row in members])
    label = quantity.labels or member_names(name, quantity)
    if len(members.shape) > 1:
        if is_yes_or_no(members) and quantity.ndim == 2:
            rows, style = quantity.labels or range(len(quantity)), {"vmax": 1, **options}
            style["key"] = plots.chance_that(name)
            ax = plots.heat_map(range(quantity.shape[1]), rows, members.mean().T, ax, **style)
            ax.invert_yaxis()
            return ax
        cells = ["".join(f"[{i}]" for i in at) for at in np.ndindex(members.shape[1:])]
        label = [row + cell for row in member_names(name, quantity) for cell in cells]
    return members.plot(ax, **({"xlabel": name, "label": label} | options))


def plot_fit(
    variable: Variable, data: Data, predicted: Distribution, ax: Axes | None, options: Style
) -> Axes:
    """The data, against what the model predicts for another such observation."""
    is_exact = np.broadcast_to(data.lower == data.upper, data.lower.shape)
    options = {"label": "predicted", "xlabel": variable.name} | options
    if variable.shape and variable.categories:
        return _plot_labelled_rows(variable.name, marginals_of(predicted), data, ax)
    if variable.shape:
        seen = np.where(is_exact, data.lower, np.nan).reshape(-1, *variable.shape).mean(axis=0)
        labels = variable.labels if variable.ndim == 1 else None
        return _plot_rows(
            marginals_of(predicted), seen.ravel(), labels, ax, options.pop("xlabel"), options
        )
    counts = (np.ones(data.lower.shape) if data.counts is None else data.counts).ravel()
    if not is_exact.all():
        times, above = _turnbull(data.lower.ravel(), data.upper.ravel(), counts)
        return _plot_survival(predicted, times, above, ax, options.pop("xlabel"), options)
    ax = plots.observed(data.lower.ravel(), ax, counts=counts, is_discrete=variable.is_discrete)
    return predicted.plot(ax, **({"alpha": 0.6} if variable.is_discrete else {}) | options)


def _plot_labelled_rows(name: str, predicted: Distribution, data: Data, ax: Axes | None) -> Axes:
    """Each row's chance of each label, with a dot on the one that was seen."""
    rows, labels = np.arange(math.prod(predicted.shape)), predicted.labels or ()
    ax = plot_series(name, rows, predicted, ax, {"xlabel": "row"})
    seen = np.where(data.unseen, np.array(None), data.lower).reshape(-1, len(rows))
    places, _, dots = np.nonzero([seen == label for label in labels])
    return plots.points(rows[dots], places, ax, label=None, color="C1", markersize=5)


def _plot_rows(
    predicted: Distribution,
    seen: Array,
    labels: Sequence[Hashable] | None,
    ax: Axes | None,
    xlabel: str,
    style: Style,
) -> Axes:
    """A few rows each get their own line, and many are ranged by what is predicted for them."""
    ax, means = plots.axes(ax), predicted.mean()
    centres = np.ravel(means if np.isfinite(means).all() else predicted.median())
    lower, upper = map(np.ravel, predicted.interval())
    marks: Style = {"color": "0.2", "markersize": 4, "label": "data"}
    if len(seen) <= _MOST_ROWS:
        plots.intervals(
            labels or range(len(seen)),
            centres,
            lower,
            upper,
            ax,
            shade_label=plots.central(0.9),
            **style,
        )
        ax.plot(seen, range(len(seen)), "x", **marks)
        return plots.finish(ax, xlabel)
    rows = np.argsort(centres)[:: -(-len(seen) // _MOST_POINTS)]
    bands = {plots.central(0.9): (lower[rows], upper[rows])}
    plots.band(centres[rows], centres[rows], bands, ax, **style)
    ax.plot(centres[rows], seen[rows], ".", **marks)
    return plots.finish(ax, f"predicted {xlabel}", xlabel)


def _plot_survival(
    predicted: Distribution, times: Array, above: Array, ax: Axes | None, xlabel: str, style: Style
) -> Axes:
    """Censored data have no histogram, so the share that is above each value is drawn instead."""
    ax = plots.axes(ax)
    x = np.linspace(min(times[0], predicted.quantile(0.001)), times[-1], 200)
    ax.step([x[0], *times], [1, *above], where="post", color="0.45", label="data")
    plots.curve(x, predicted.sf(x), ax, **style)
    return plots.finish(ax, xlabel, f"chance of more than this {xlabel}")


def _turnbull(lower: Array, upper: Array, counts: Array) -> tuple[Array, Array]:
    """The values named in censored data, and Turnbull's estimate of the share above each."""
    times = np.unique(np.append(upper[np.isfinite(upper)], lower[np.isfinite(lower)]))
    first = times.searchsorted(lower, "right") - (lower == upper)
    last = times.searchsorted(upper, "right") + np.isinf(upper)
    masses = np.full(len(times) + 1, 1 / (len(times) + 1))
    for _ in range(_TURNBULL_ROUNDS):
        # Each row's count is shared among the places where it could have been.
        below = np.append(0, masses.cumsum())
        weights = counts / counts.sum() / np.maximum(below[last] - below[first], 1e-300)
        changes = np.bincount(first, weights, len(below)) - np.bincount(last, weights, len(below))
        masses *= changes.cumsum()[:-1]
    return times, 1 - masses.cumsum()[:-1]
