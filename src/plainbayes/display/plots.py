"""Plots from plain arrays. Each takes `ax=None` for empty axes, and returns the axes."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.display.formulas import as_formula
from plainbayes.display.text import printable
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Keywords that are passed on to Matplotlib.
Style = dict[str, Any]
Interval = tuple[float, float]
# Numbers, or names to be set out one after another.
Labels = Sequence[Hashable] | Array

MOST_BARS = 60
MOST_NAMED_ROWS = 40
_MOST_POINTS = 3000
_LONGEST_LABEL = 40
_MOST_COLUMNS = 3
_PANEL_SIZE, _FIGURE_SIZE = (4.8, 3.3), (6.4, 4.0)
_INCHES_A_NAME = 0.2
GREY = "0.55"


def plain(label: Hashable) -> str:
    """A label that Matplotlib shows as typed: no mathtext, and not hidden from the legend."""
    text = printable(label).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def axes(ax: Axes | None = None, size: tuple[float, float] = _FIGURE_SIZE) -> Axes:
    """`ax`; or else pyplot's current axes while they are empty, and then a new figure's."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    is_free = plt.get_fignums() and not plt.gca().has_data()
    return plt.gca() if is_free else panels(1, size)[0]


def panels(count: int, size: tuple[float, float] = _PANEL_SIZE) -> list[Axes]:
    """The axes of a new figure with `count` panels, each of `size` inches."""
    import matplotlib.pyplot as plt

    rows = math.ceil(count / _MOST_COLUMNS)
    columns = math.ceil(count / rows)
    figure = plt.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def finish(
    ax: Axes, xlabel: Hashable = None, ylabel: Hashable = None, title: Hashable = None
) -> Axes:
    """Name the axes, drop the needless frame, and show a legend if anything has a label."""
    from plainbayes.display.fonts import add_fallbacks
    from plainbayes.display.spacing import place_legend, space_ticks

    for write, text in ((ax.set_xlabel, xlabel), (ax.set_ylabel, ylabel), (ax.set_title, title)):
        if text is not None:
            write(plain(text))
    ax.spines[["top", "right"]].set_visible(False)
    space_ticks(ax)
    place_legend(ax)
    add_fallbacks(ax)
    return ax


def central(mass: float) -> str:
    """What to call a central interval in the legend."""
    return f"central {100 * mass:g}%"


def curve(
    x: ArrayLike,
    y: ArrayLike,
    ax: Axes | None = None,
    *,
    label: Hashable = None,
    shade: Interval | None = None,
    shade_label: Hashable = None,
    **style: Any,
) -> Axes:
    """A density as a line, shaded between the two ends of `shade`."""
    ax, x, y = axes(ax), np.asarray(x, float), np.asarray(y, float)
    ax.set_autoscaley_on(True)
    (line,) = ax.plot(x, y, label=_legend(label), **style)
    line.sticky_edges.y.append(0)
    ax.update_datalim([(x[0], 0)])
    if shade is not None:
        inside = (shade[0] <= x) & (x <= shade[1])
        fill: Style = {"color": line.get_color(), "alpha": 0.2, "linewidth": 0}
        ax.fill_between(x, y, where=inside, label=_legend(shade_label), **fill)
    return finish(ax)


def bars(
    values: ArrayLike,
    probs: ArrayLike,
    ax: Axes | None = None,
    *,
    label: Hashable = None,
    shade: Interval | None = None,
    shade_label: Hashable = None,
    **style: Any,
) -> Axes:
    """A bar at each number, paler outside `shade`."""
    from plainbayes.display.spacing import space_ticks

    ax, values = axes(ax), np.asarray(values, float)
    style.setdefault("width", 0.8 * max(least_gap(values), np.ptp(values) / 200))
    drawn, heights = ax.bar(values, probs, **style), np.nan_to_num(probs, nan=-np.inf)
    is_pale = (values < shade[0]) | (values > shade[1]) if shade else np.zeros(len(values), bool)
    for place in np.flatnonzero(is_pale):
        drawn[place].set_alpha(0.4 * (drawn[place].get_alpha() or 1))
    # The legend shows the bar that carries the label, so it must not be a pale one.
    drawn[int(np.argmax(np.where(is_pale, -np.inf, heights)))].set_label(_legend(label))
    if shade_label is not None and len(seen := np.flatnonzero(is_pale & (heights > 0))):
        drawn[seen[-1]].set_label(_legend(f"outside the {shade_label}"))
    space_ticks(ax, integer=bool(np.all(values == np.round(values))))
    return finish(ax)


def least_gap(values: Array) -> float:
    """The distance between the two closest values, or 1 if there are not two."""
    return np.diff(np.sort(values)).min() if len(values) > 1 else 1.0


def labelled_bars(
    labels: Labels,
    probs: ArrayLike,
    ax: Axes | None = None,
    *,
    label: Hashable = None,
    **style: Any,
) -> Axes:
    """A bar for each label, in the order given, or where the axes have that label already."""
    from plainbayes.display.spacing import name_ticks

    mine, (width, height) = [_tick(name) for name in labels], _FIGURE_SIZE
    ax = axes(ax, (max(width, 1 + _INCHES_A_NAME * len(mine)), height))
    names = _named_ticks(ax)
    earlier, places = {name: i for i, name in enumerate(names)}, []
    for name in mine:
        places.append(earlier.pop(name, len(names)))
        names += [name] * (places[-1] == len(names))
    bars(places, probs, ax, label=label, **{"width": 0.8, **style})
    name_ticks(ax, names)
    return finish(ax)


def band(
    x: ArrayLike,
    y: ArrayLike,
    bands: Mapping[str, tuple[ArrayLike, ArrayLike]],
    ax: Axes | None = None,
    *,
    label: Hashable = None,
    **style: Any,
) -> Axes:
    """A line inside its `bands`: for each name in the legend, narrowest first, the two edges."""
    ax = axes(ax)
    (line,) = ax.plot(x, y, label=_legend(label), **style)
    for depth, (name, (lower, upper)) in enumerate(bands.items()):
        fill: Style = {"color": line.get_color(), "alpha": 0.3 / (1 + 1.5 * depth), "linewidth": 0}
        ax.fill_between(x, lower, upper, label=plain(name), **fill)
    return finish(ax)


def whiskers(
    x: ArrayLike,
    y: ArrayLike,
    bands: Mapping[str, tuple[ArrayLike, ArrayLike]],
    ax: Axes | None = None,
    *,
    label: Hashable = None,
    **style: Any,
) -> Axes:
    """As `band`, for values that lie on no one line: a dash inside its intervals at each x."""
    ax = axes(ax)
    (dashes,) = ax.plot(x, y, "_", label=_legend(label), **style)
    for depth, (name, (lower, upper)) in enumerate(bands.items()):
        stroke: Style = {
            "color": dashes.get_color(),
            "alpha": 0.45,
            "linewidth": 3 / (1 + 3 * depth),
        }
        ax.vlines(x, lower, upper, label=plain(name), zorder=1, **stroke)
    return finish(ax)


def chances(
    labels: Labels,
    probs: ArrayLike,
    ax: Axes | None = None,
    *,
    is_series: bool = False,
    name: Hashable = None,
    **style: Any,
) -> Axes:
    """The chance of yes for each member: a bar by its name, or a curve along many or a series."""
    from plainbayes.display.spacing import name_ticks

    count, title = len(labels), chance_that(name)
    if is_series or count > MOST_NAMED_ROWS:
        ax, x = axes(ax), np.asarray(labels) if is_series else np.arange(count)
        (line,) = ax.plot(x, probs, drawstyle="steps-mid", **{"linewidth": 1, **style})
        ax.fill_between(x, probs, step="mid", color=line.get_color(), alpha=0.2, linewidth=0)
        ax.set_ylim(0, 1.02)
        return finish(ax, "step" if is_series else "position", title)
    ax = axes(ax, size_for_rows(count, _FIGURE_SIZE))
    ax.barh(range(count), probs, **style)
    name_ticks(ax, [_tick(label) for label in labels], is_vertical=True)
    ax.set(xlim=(0, 1), ylim=(count - 0.5, -0.5))
    return finish(ax, title)


def chance_that(name: Hashable) -> str:
    """What to call the chance that something is 1, in few enough letters for an axis."""
    is_short = name is not None and len(str(name)) <= _LONGEST_LABEL
    return f"chance that {name} = 1" if is_short else "chance"


def size_for_rows(count: int, least: tuple[float, float] = _PANEL_SIZE) -> tuple[float, float]:
    """The size of a panel, in inches, that has room for so many rows if they are named."""
    return least[0], max(least[1], 1 + _INCHES_A_NAME * count * (count <= MOST_NAMED_ROWS))


def points(
    x: ArrayLike, y: ArrayLike, ax: Axes | None = None, *, label: Hashable = "data", **style: Any
) -> Axes:
    """Data as dots, fainter where they are many, and thinned evenly where they are very many."""
    ax, step = axes(ax), max(math.ceil(np.size(x) / _MOST_POINTS), 1)
    x, y = np.asarray(x)[::step], np.asarray(y)[::step]
    faint = float(np.clip(10 / math.sqrt(len(x) + 1), 0.25, 0.9))
    style = {"color": "0.2", "markersize": 3.5, "mew": 0, "alpha": faint, "zorder": 1.5, **style}
    ax.plot(x, y, label=_legend(label), **{"marker": "o", "linestyle": "", **style})
    return finish(ax)


def heat_map(
    x: Labels,
    y: Labels,
    heights: ArrayLike,
    ax: Axes | None = None,
    *,
    xlabel: Hashable = None,
    ylabel: Hashable = None,
    key: str | None = "probability",
    **style: Any,
) -> Axes:
    """`heights[i, j]` at `(x[i], y[j])`, with a colour bar named `key`. Either may be labels."""
    ax = axes(ax)
    places = [_places(x, ax, is_vertical=False), _places(y, ax, is_vertical=True)]
    style = {"cmap": "Blues", "vmin": 0, "rasterized": True, **style}
    mesh = ax.pcolormesh(*places, np.asarray(heights, float).T, shading="nearest", **style)
    if key is not None:
        ax.figure.colorbar(mesh, ax=ax, label=plain(key)).outline.set_visible(False)
    return finish(ax, xlabel, ylabel)


def gain_curve(
    actions: Labels,
    gains: ArrayLike,
    best: Hashable,
    best_gain: float,
    ax: Axes | None = None,
    *,
    label: Hashable = None,
    xlabel: Hashable = "action",
    **style: Any,
) -> Axes:
    """The expected gain of each action, with the best one marked. Actions may be labels."""
    ax, gains = axes(ax), np.where(np.isfinite(gains), gains, np.nan)
    if _are_numbers(actions):
        order = np.argsort(np.asarray(actions))
        style.setdefault("marker", "." if len(actions) <= 20 else None)
        x, y = np.asarray(actions)[order], gains[order]
        colour = ax.plot(x, y, label=_legend(label), **style)[0].get_color()
        place = float(np.asarray(best))
    else:
        labelled_bars(actions, gains, ax, label=label, **style)
        place, colour = _named_ticks(ax).index(_tick(best)), "black"
    ax.plot([place], [best_gain], "o", color=colour)
    name = plain(f"best: {as_formula(best)}")
    ax.annotate(name, (place, best_gain), (0, 6), textcoords="offset points", ha="center")
    ax.margins(y=0.12)
    return finish(ax, xlabel, "expected gain")


def intervals(
    labels: Labels,
    centres: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    ax: Axes | None = None,
    *,
    label: Hashable = None,
    shade_label: Hashable = None,
    raw: ArrayLike | None = None,
    xlabel: Hashable = None,
    **style: Any,
) -> Axes:
    """A point and an interval for each group, beside its `raw` estimate if that is given.

    Groups too many to name are sorted, and those too many to tell apart are thinned evenly.
    """
    from plainbayes.display.spacing import name_ticks

    count = len(labels)
    ax, is_named = axes(ax, size_for_rows(count, _FIGURE_SIZE)), count <= MOST_NAMED_ROWS
    rows = np.arange(count) if is_named else np.unique(np.linspace(0, count - 1, 300).astype(int))
    shown = rows if is_named else np.argsort(centres)[rows]
    centres, lower, upper = (np.asarray(ends, float)[shown] for ends in (centres, lower, upper))
    size = 5 if is_named else 2
    (dots,) = ax.plot(centres, rows, "o", label=_legend(label), **{"markersize": size, **style})
    stroke: Style = {"color": dots.get_color(), "alpha": 0.5, "linewidth": size / 2.5}
    ax.hlines(rows, lower, upper, label=_legend(shade_label) or "", **stroke)
    if raw is not None:
        ax.plot(np.asarray(raw)[shown], rows, "x", color="0.3", markersize=size, label="raw")
    if is_named:
        name_ticks(ax, [_tick(name) for name in labels], is_vertical=True)
        ax.set_ylim(count - 0.5, -0.5)
    return finish(ax, xlabel, None if is_named else f"{count:,} groups, in order")


def shrinkage(
    sizes: ArrayLike, raw: ArrayLike, pooled: ArrayLike, centre: float, ax: Axes | None = None
) -> Axes:
    """How far each group's estimate moves toward the `centre`, against the group's size."""
    ax = axes(ax)
    shown = np.flatnonzero(np.asarray(sizes) > 0)
    shown = shown[:: max(len(shown) // 300, 1)]
    sizes, raw, pooled = (np.asarray(column)[shown] for column in (sizes, raw, pooled))
    ax.axhline(centre, color=GREY, linestyle="--", linewidth=1, label="typical")
    ax.vlines(sizes, raw, pooled, color="0.75", linewidth=0.8)
    ax.plot(sizes, raw, "x", color="0.3", markersize=4, label="raw")
    ax.plot(sizes, pooled, "o", markersize=4, label="pooled")
    if len(sizes) and sizes.max() > 20 * sizes.min():
        ax.set_xscale("log")
    return finish(ax, "trials", "rate")


def observed(
    data: ArrayLike,
    ax: Axes | None = None,
    *,
    counts: ArrayLike | None = None,
    is_discrete: bool = False,
) -> Axes:
    """Data in grey, on the scale of a density or of probabilities, to draw a prediction over."""
    ax, data = axes(ax), np.ravel(data)
    counts = np.ones(len(data)) if counts is None else np.ravel(counts)
    style: Style = {"color": "0.8", "label": "data", "zorder": 0}
    if not _are_numbers(data):
        labels = list(dict.fromkeys(data.tolist()))
        shares = [counts[data == label].sum() / counts.sum() for label in labels]
        return labelled_bars(labels, shares, ax, **style)
    values, index = np.unique(data.astype(float), return_inverse=True)
    if is_discrete and len(values) <= MOST_BARS:
        return bars(values, np.bincount(index, counts) / counts.sum(), ax, **style)
    if counts.sum() < 20 or len(values) == 1:
        ax.plot(values, 0 * values, "|", color="black", markersize=18, label="data", clip_on=False)
    else:
        bins: int | list[float] = int(np.clip(2 * counts.sum() ** (1 / 3), 5, MOST_BARS))
        if is_discrete:
            step = math.ceil((values[-1] - values[0] + 1) / bins)
            bins = np.arange(values[0] - 0.5, values[-1] + step, step).tolist()
        ax.hist(data.astype(float), bins, weights=counts, density=True, **style)
    return finish(ax)


def _legend(label: Hashable) -> str | None:
    return None if label is None else plain(label)


def _tick(label: Hashable) -> str:
    text = str(label)
    return plain(text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…")


def _named_ticks(ax: Axes) -> list[str]:
    from matplotlib.ticker import FixedLocator

    is_fixed = isinstance(ax.xaxis.get_major_locator(), FixedLocator)
    return [tick.get_text() for tick in ax.get_xticklabels()] if is_fixed else []


def _are_numbers(values: Labels) -> bool:
    return all(isinstance(x, int | float | np.number) and not isinstance(x, bool) for x in values)


def _places(values: Labels, ax: Axes, is_vertical: bool) -> Array:
    """Where values go along an axis: numbers at themselves, and labels one after another."""
    from plainbayes.display.spacing import name_ticks

    if _are_numbers(values):
        return np.asarray(values, float)
    if len(values) > MOST_BARS:
        are_dates = all(isinstance(x, date | np.datetime64) for x in values)
        return np.asarray(values, "datetime64[s]") if are_dates else np.arange(len(values))
    name_ticks(ax, [_tick(name) for name in values], is_vertical)
    return np.arange(len(values))
