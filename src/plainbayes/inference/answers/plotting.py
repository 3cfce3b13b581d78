"""Pictures of a posterior: each unknown beside its prior, or data beside their prediction."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from plainbayes.display import plots
from plainbayes.display.plots import Style
from plainbayes.distributions import Categorical, Distribution
from plainbayes.distributions.plotting import is_yes_or_no, plot_states
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, Variable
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
    label = name if len(members.shape) > 1 else quantity.labels or member_names(name, quantity)
    return members.plot(ax, **({"xlabel": name, "label": label} | options))


def plot_series(
    name: str, steps: Array, vector: Distribution, ax: Axes | None, options: Style
) -> Axes:
    """Each member's distribution, along the steps."""
    members, style = marginals_of(vector), dict(options)
    xlabel, mass = style.pop("xlabel", "step"), style.pop("interval", None) or 0.9
    if is_yes_or_no(members):
        ax = plots.chances(steps, members.mean(), ax, is_series=True, name=name, **style)
        return plots.finish(ax, xlabel)
    if isinstance(members, Categorical):
        return plots.finish(plot_states(members, steps, ax, name, style), xlabel)
    bands = {plots.central(mass): members.interval(mass)}
    ax = plots.band(steps, members.median(), bands, ax, **{"label": "median", **style})
    return plots.finish(ax, xlabel, name)


def plot_fit(
    variable: Variable, data: Data, predicted: Distribution, ax: Axes | None, options: Style
) -> Axes:
    """The data, against what the model predicts for another such observation."""
    is_exact = np.broadcast_to(data.lower == data.upper, data.lower.shape)
    options = {"label": "predicted", "xlabel": variable.name} | options
    if variable.shape:
        seen = np.where(is_exact, data.lower, np.nan).reshape(-1, variable.shape[0]).mean(axis=0)
        return _plot_rows(
            marginals_of(predicted), seen, variable.labels, ax, options.pop("xlabel"), options
        )
    counts = (np.ones(data.lower.shape) if data.counts is None else data.counts).ravel()
    if not is_exact.all():
        times, above = _turnbull(data.lower.ravel(), data.upper.ravel(), counts)
        return _plot_survival(predicted, times, above, ax, options.pop("xlabel"), options)
    ax = plots.observed(data.lower.ravel(), ax, counts=counts, is_discrete=variable.is_discrete)
    return predicted.plot(ax, **({"alpha": 0.6} if variable.is_discrete else {}) | options)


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
    centres = means if np.isfinite(means).all() else predicted.median()
    lower, upper = predicted.interval()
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
