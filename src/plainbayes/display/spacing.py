"""Room for a plot's text: tick labels that stay apart, and a legend that covers nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.dates import AutoDateFormatter, AutoDateLocator, ConciseDateFormatter
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Patch
from matplotlib.ticker import AutoLocator, FixedLocator, MaxNLocator, ScalarFormatter

from plainbayes.display import text

# In font sizes: the width of a digit, that of an average letter, and a row of the legend.
_DIGIT, _LETTER, _ROW = 0.64, 0.53, 1.55
# A handle of the legend, with the gaps beside it.
_HANDLE = 3.2


def size_of(ax: Axes) -> tuple[float, float]:
    """The width and height of the axes, in points."""
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def _points(setting: Literal["xtick.labelsize", "legend.fontsize"]) -> float:
    return FontProperties(size=rcParams[setting]).get_size_in_points()


class SpacedLocator(MaxNLocator):
    """As many ticks as have room for their labels. Matplotlib's own allows for four digits."""

    def __init__(self, integer: bool = False) -> None:
        super().__init__(steps=[1, 2, 5, 10], integer=integer, min_n_ticks=1 if integer else 2)

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        ax, size = getattr(self.axis, "axes", None), _points("xtick.labelsize")
        for count in range(9, 0, -1):
            self.set_params(nbins=count)
            ticks = super().tick_values(vmin, vmax)
            if ax is None or len(ticks) < 2 or vmin == vmax:
                break
            longest = max(map(len, ax.xaxis.get_major_formatter().format_ticks(list(ticks))))
            gap = size_of(ax)[0] * (ticks[1] - ticks[0]) / abs(vmax - vmin)
            if gap >= size * max(_DIGIT * longest + 1, 3):
                break
        return ticks


def space_ticks(ax: Axes, integer: bool = False) -> None:
    """Keep the numbers or dates along the bottom apart, unless someone has chosen the ticks."""
    locator, formatter = ax.xaxis.get_major_locator(), ax.xaxis.get_major_formatter()
    is_default = type(locator) is AutoLocator or (integer and isinstance(locator, SpacedLocator))
    if is_default and isinstance(formatter, ScalarFormatter):
        ax.xaxis.set_major_locator(SpacedLocator(integer))
    elif isinstance(locator, AutoDateLocator) and isinstance(formatter, AutoDateFormatter):
        most = max(int(size_of(ax)[0] / (4.5 * _points("xtick.labelsize"))), 5)
        ax.xaxis.set_major_locator(dates := AutoDateLocator(minticks=2, maxticks=most))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(dates))


def name_ticks(ax: Axes, names: list[str], is_vertical: bool = False) -> None:
    """Put the names at 0, 1, 2, …, slanted or in smaller type where they would touch."""
    axis = ax.yaxis if is_vertical else ax.xaxis
    size, gap = _points("xtick.labelsize"), size_of(ax)[is_vertical] / len(names)
    axis.set_ticks(range(len(names)), names)
    is_crowded = not is_vertical and size * (_DIGIT * max(map(len, names)) + 0.5) > 0.9 * gap
    for label in axis.get_ticklabels():
        label.set_fontsize(min(size, gap / 1.45) if is_vertical or is_crowded else size)
        if is_crowded:
            angle = 45 if gap > 2.2 * size else 90
            label.set(rotation=angle, ha="right", va="center", rotation_mode="anchor")


def place_legend(ax: Axes) -> None:
    """List what has a label in a strip along the top, which the data are kept out of."""
    entries: dict[str, Artist] = {}
    for handle, name in zip(*ax.get_legend_handles_labels(), strict=True):
        # Shading of one meaning, in several colours, gets one entry.
        is_shading = name in entries and isinstance(handle, PolyCollection | Patch)
        entries.pop(name, None)
        entries[name] = Patch(color="0.5", alpha=handle.get_alpha(), lw=0) if is_shading else handle
    if not entries:
        return
    size, (width, height) = 0.9 * _points("legend.fontsize"), size_of(ax)
    if isinstance(ax.yaxis.get_major_locator(), FixedLocator):
        # The layout will take the room for the rows' names from the axes.
        width -= _DIGIT * size * max((len(x.get_text()) for x in ax.get_yticklabels()), default=0)
    widths = np.array([size * (_LETTER * text.width(name) + _HANDLE) for name in entries])
    columns = len(widths)
    while columns > 1 and sum(map(max, np.array_split(widths, columns))) > width + 2 * size:
        columns -= 1
    spacing = {"handlelength": 1.5, "handletextpad": 0.5, "columnspacing": 1.2, "borderaxespad": 0}
    handles, names = list(entries.values()), list(entries)
    ax.legend(
        handles, names, loc="upper center", ncols=columns, frameon=False, fontsize=size, **spacing
    )
    _clear_top(ax, min(size * (_ROW * math.ceil(len(names) / columns) + 1.2) / height, 0.6))


def _clear_top(ax: Axes, share: float) -> None:
    scale, limits = ax.yaxis.get_transform(), ax.get_ylim()
    bottom, top = scale.transform(np.array(limits))
    reach = np.max((scale.transform(ax.dataLim.intervaly) - bottom) / (top - bottom))
    # Past 1, the limits were chosen to crop the data.
    if 1 - share < reach <= 1.001:
        top = bottom + (top - bottom) * reach / (1 - share)
        ax.set_ylim(limits[0], scale.inverted().transform(np.array([top]))[0], auto=None)
    for line in ax.lines:
        if line.get_transform() is ax.get_xaxis_transform():
            line.set_ydata([0, 1 - share])
