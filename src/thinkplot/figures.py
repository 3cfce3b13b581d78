"""Figures, panels and the settings of the current axes."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import figure
from matplotlib.axes import Axes

from plainbayes.display.fonts import add_fallbacks

_SETTINGS = (
    "title",
    "xlabel",
    "ylabel",
    "xscale",
    "yscale",
    "xticks",
    "yticks",
    "axis",
    "xlim",
    "ylim",
)
_DEFAULT_COLOURS = 10
# The rows and columns of panels that PrePlot last set up.
_grid = [1, 1]


def Figure(**options: Any) -> figure.Figure:
    """Start a new figure."""
    return plt.figure(**options)


def Clf() -> None:
    """Clear the figure, which also resets the colours."""
    plt.clf()


def PrePlot(num: int | None = None, rows: int | None = None, cols: int | None = None) -> Axes:
    """Prepare `num` colours; with `rows` or `cols`, start a grid of panels. Return the axes."""
    if rows or cols:
        _grid[:] = rows or 1, cols or 1
        plt.clf()
        plt.gcf().set_size_inches(4.8 * _grid[1], 3.6 * _grid[0])
        plt.gcf().set_layout_engine("tight")
        SubPlot(1)
    if num and num > _DEFAULT_COLOURS:
        plt.gca().set_prop_cycle(color=plt.get_cmap("viridis")(np.linspace(0, 0.9, num)))
    elif num:
        plt.gca().set_prop_cycle(None)
    return plt.gca()


def SubPlot(
    plot_number: int, rows: int | None = None, cols: int | None = None, **options: Any
) -> Axes:
    """Move to a panel, counted from 1, and return its axes."""
    return plt.subplot(rows or _grid[0], cols or _grid[1], plot_number, **options)


def Config(**options: Any) -> None:
    """Set the title, labels, scales, ticks, limits and legend; other keywords are ignored."""
    for setting in _SETTINGS:
        if options.get(setting) is not None:
            getattr(plt, setting)(options[setting])
    decorate(options.get("loc", "best"), options.get("legend", True))


def decorate(loc: Any = "best", legend: bool = True, **options: Any) -> None:
    """Set properties of the axes, and show a legend if anything has a label."""
    ax = plt.gca()
    ax.set(**options)
    if legend and ax.get_legend_handles_labels()[0]:
        ax.legend(loc=loc, frameon=False)
    add_fallbacks(ax)


def Show(clf: bool = True, **options: Any) -> None:
    """Configure the axes, show the figure, and clear it."""
    Config(**options)
    plt.show()
    # A window or a notebook has closed the figure by now, and clearing would open another.
    if clf and plt.get_fignums():
        Clf()


def Save(
    root: str | PathLike[str] | None = None,
    formats: Iterable[str] | None = None,
    clf: bool = True,
    **options: Any,
) -> None:
    """Configure the axes, write `root`.pdf and `root`.png or other `formats`, and clear."""
    Config(**options)
    for extension in ("pdf", "png") if formats is None else formats:
        if root:
            print(f"Writing {root}.{extension}")
            plt.savefig(f"{root}.{extension}", dpi=200, bbox_inches="tight")
    if clf:
        Clf()
