"""A regression's figure: the coefficients, and the fit against each predictor."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plainbayes.analyses.regression.averages import Averages
from plainbayes.analyses.regression.formula import readings_of
from plainbayes.data.request import as_text
from plainbayes.display import plots
from plainbayes.display.tables import Table
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS, _MOST_LINES, _MOST_LEVELS, _POINTS_OF_CURVE = 9, 4, 30, 25


def draw(averages: Averages, summary: Table, mass: float) -> Axes:
    """One panel for the coefficients, and one for each of the first predictors."""
    columns = averages.columns[: _MOST_PANELS - 1]
    first, *rest = plots.panels(1 + len(columns), size=(4.6, 3.6))
    for column, ax in zip(columns, rest, strict=True):
        _draw_fit(averages, column, mass, ax)
    return _draw_coefficients(averages, summary, mass, first)


def _draw_coefficients(averages: Averages, summary: Table, mass: float, ax: Axes) -> Axes:
    """Each is times its column's spread, since their own units would not share an axis."""
    design, names = averages.study.design, averages.declaration.coefficients
    spreads = {x: design.spreads[j] for j, x in names.items() if design.columns[j].term}
    label = "coefficient, per sd or per step" if spreads else None
    spreads = spreads or dict.fromkeys(summary, 1.0)
    middle, lower, upper = (
        [summary[x][end] * spreads[x] for x in spreads] for end in ("median", "lower", "upper")
    )
    ax.axvline(0, color="0.6", linewidth=0.8)
    return plots.intervals(
        list(spreads),
        middle,
        lower,
        upper,
        ax,
        label="median",
        shade_label=plots.central(mass),
        xlabel=label,
    )


def _draw_fit(averages: Averages, column: str, mass: float, ax: Axes) -> None:
    """The mean outcome as the column varies, averaged over the rows' other values."""
    study, levels = averages.study, (averages.levels(column) or [])[:_MOST_LEVELS]
    x, y = study.data.values[column], study.observed
    grid = levels or np.linspace(x.min(), x.max(), _POINTS_OF_CURVE).tolist()
    lines, seen = _lines(averages, column), study.outcome.is_seen(study.data)
    shown = np.isin(x, levels) if levels else np.ones(len(x), bool)
    if levels:
        places = (x[:, None] == np.array(levels)).argmax(axis=1)
        x = places + np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
    for i, (label, settings, is_own) in enumerate(lines):
        draws = [averages.mean(settings | {column: value}) for value in grid]
        middle, lower, upper = np.quantile(draws, [0.5, (1 - mass) / 2, (1 + mass) / 2], axis=1)
        colour = f"C{i}"
        dots = colour if settings else "0.4"
        plots.points(x[kept := is_own & shown & seen], y[kept], ax, label=None, color=dots)
        if (kept := is_own & shown & ~seen).any():
            plots.points(x[kept], y[kept], ax, label="censored", color="C8")
        if levels:
            at = np.arange(len(levels)) + 0.12 * (i - (len(lines) - 1) / 2)
            gaps = [middle - lower, upper - middle]
            ax.errorbar(at, middle, gaps, fmt="o", color=colour, label=plots.plain(label))
        else:
            bands = {plots.central(mass): (lower, upper)}
            plots.band(grid, middle, bands, ax, label=label, color=colour)
    if levels:
        ax.set_xticks(range(len(levels)), [plots.plain(as_text(level)) for level in levels])
    outcome = study.outcome
    plots.finish(ax, column, outcome.quantity if outcome.is_chance else outcome.variable.name)


def _lines(averages: Averages, column: str) -> list[tuple[str, dict[str, float | str], Array]]:
    """A line for each level of a factor that the column interacts with; or else one for all."""
    data = averages.study.data
    for columns in map(readings_of, averages.study.formula.terms):
        for other in (x for x in columns if column in columns and x != column):
            if (levels := averages.levels(other)) and len(levels) <= _MOST_LINES:
                return [
                    (f"{other} {as_text(x)}", {other: x}, data.values[other] == x) for x in levels
                ]
    return [("mean", {}, np.ones(len(data.rows), bool))]
