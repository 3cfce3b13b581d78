"""Lines, bars, staircases and maps. Keywords that are not named here go to Matplotlib."""

from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Real
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import ArrayLike

from plainbayes import PlainBayesError
from plainbayes.display import plots
from plainbayes.display.fonts import add_fallbacks
from plainbayes.display.plots import Style
from plainbayes.numerics import Array
from thinkbayes2 import Cdf as Cumulative
from thinkbayes2 import Pdf as Density
from thinkbayes2.table import Table

# What has a `Render` method.
Renderable = Table | Cumulative | Density
# Coordinates, which may be a pandas Series or the view of a dict.
Points = Collection[float] | Array

# How far a bar's left edge is to the left of its value, in widths.
_SHIFTS = {"left": 0.0, "center": 0.5, "right": 1.0}
# What each transform does to a CDF to make its family a straight line, and the scales it needs.
_TRANSFORMS: dict[str, tuple[Callable[[Array], Array], str, str]] = {
    "exponential": (lambda p: 1 - p, "linear", "log"),
    "pareto": (lambda p: 1 - p, "log", "log"),
    "weibull": (lambda p: -np.log1p(-p), "log", "log"),
    "gumbel": (lambda p: -np.log(p), "linear", "log"),
}


def Plot(
    obj: Renderable | Points, ys: Points | None = None, style: str = "", **options: Any
) -> None:
    """A line from xs and ys, a Series, or anything with `Render`."""
    plt.plot(*_coordinates(obj, ys), style, **_labelled(obj, options))


def Scatter(xs: Points, ys: Points | None = None, **options: Any) -> None:
    """Points from xs and ys, or from a Series."""
    plt.scatter(*_coordinates(xs, ys), **options)


def Text(x: float, y: float, s: str, **options: Any) -> None:
    """Text at a point."""
    add_fallbacks(plt.text(x, y, s, **options))


def Pdf(obj: Renderable, **options: Any) -> None:
    """A line through the points of a Pmf, or along a density."""
    grid = {key: options.pop(key) for key in ("xs", "low", "high", "n") if key in options}
    Plot(*obj.Render(**grid), **_labelled(obj, options))


def Hist(hist: Table, width: float | None = None, align: str = "center", **options: Any) -> None:
    """A bar for each value, by default 0.9 of the least gap wide."""
    xs, heights, gap = _along_axis(hist)
    width = 0.9 * gap if width is None else width
    plt.bar(xs - _shift(align) * width, heights, width, align="edge", **_labelled(hist, options))


def Pmf(pmf: Table, width: float | None = None, align: str = "center", **options: Any) -> None:
    """The outline of the bars, by default as wide as the least gap."""
    xs, heights, gap = _along_axis(pmf)
    width = gap if width is None else width
    lefts = xs - _shift(align) * width
    corners = np.column_stack([lefts, lefts, lefts + width, lefts + width])
    levels = heights[:, None] * np.array([0, 1, 1, 0])
    # The outline comes down to 0 only where there is a gap between two bars.
    drawn, touching = np.ones(corners.shape, bool), np.diff(xs) < 1.001 * width
    drawn[1:, 0] = drawn[:-1, 3] = ~touching
    Plot(corners[drawn], levels[drawn], **_labelled(pmf, options))


def Cdf(
    cdf: Cumulative | Table, complement: bool = False, transform: str | None = None, **options: Any
) -> dict[str, str]:
    """The staircase of a CDF. Return the `xscale` and `yscale` that suit it, for `Config`."""
    xs, ps = (cdf if isinstance(cdf, Cumulative) else Cumulative(cdf)).Render()
    scales = {axis: options.pop(axis, "linear") for axis in ("xscale", "yscale")}
    if transform is not None:
        if transform not in _TRANSFORMS:
            raise PlainBayesError(
                f"transform is one of {', '.join(_TRANSFORMS)}; not {transform!r}."
            )
        function, scales["xscale"], scales["yscale"] = _TRANSFORMS[transform]
        with np.errstate(divide="ignore"):
            ps = function(ps)
        xs, ps = xs[np.isfinite(ps)], ps[np.isfinite(ps)]
    elif complement:
        ps = 1 - ps
    Plot(xs, ps, **_labelled(cdf, options))
    return scales


def Pdfs(objs: Iterable[Renderable], **options: Any) -> None:
    """`Pdf` of each."""
    for obj in objs:
        Pdf(obj, **options)


def Pmfs(pmfs: Iterable[Table], **options: Any) -> None:
    """`Pmf` of each."""
    for pmf in pmfs:
        Pmf(pmf, **options)


def Cdfs(
    cdfs: Iterable[Cumulative | Table],
    complement: bool = False,
    transform: str | None = None,
    **options: Any,
) -> None:
    """`Cdf` of each."""
    for cdf in cdfs:
        Cdf(cdf, complement, transform, **options)


def Contour(
    obj: Table | Mapping[tuple[float, float], float],
    pcolor: bool = False,
    contour: bool = True,
    imshow: bool = False,
    **options: Any,
) -> None:
    """A map of a Joint, or of a dict keyed by (x, y); absent cells are 0."""
    weights = obj.GetDict() if hasattr(obj, "GetDict") else obj
    (xs, columns), (ys, rows) = (
        np.unique(axis, return_inverse=True) for axis in zip(*weights, strict=True)
    )
    heights = np.zeros((len(ys), len(xs)))
    heights[rows, columns] = list(weights.values())
    options.pop("label", None)
    if pcolor:
        plots.heat_map(xs, ys, heights.T, plt.gca(), key=None, **options)
    if imshow:
        dx, dy = plots.least_gap(xs) / 2, plots.least_gap(ys) / 2
        extent = (xs[0] - dx, xs[-1] + dx, ys[0] - dy, ys[-1] + dy)
        plt.imshow(heights, extent=extent, **{"origin": "lower", "aspect": "auto", **options})
    if contour:
        plt.clabel(plt.contour(xs, ys, heights, **options), fontsize=8)


def _labelled(obj: object, options: Style) -> Style:
    label = getattr(obj, "label", None)
    return {"label": None if label is None else str(label), **options}


def _coordinates(obj: Any, ys: Points | None) -> tuple[ArrayLike, ArrayLike]:
    if ys is not None:
        return _listed(obj), _listed(ys)
    if hasattr(obj, "Render"):
        return obj.Render()
    if hasattr(obj, "to_numpy"):
        return obj.index, obj.to_numpy()
    return range(len(obj)), obj


def _listed(values: Any) -> Any:
    """Matplotlib takes neither generators nor the views of a dict."""
    return list(values) if isinstance(values, Iterable) and not hasattr(values, "shape") else values


def _shift(align: str) -> float:
    if align not in _SHIFTS:
        raise PlainBayesError(f"align is center, left or right; not {align!r}.")
    return _SHIFTS[align]


def _along_axis(table: Table) -> tuple[Array, Array, float]:
    """Where the values go, their weights and the least gap. Labels go one after another."""
    values, weights = table.Render()
    if all(isinstance(value, Real) for value in values):
        xs = np.array(values, float)
    else:
        # Matplotlib remembers the labels, so that two tables on the same axes line up.
        names, axis = [plots.plain(value) for value in values], plt.gca().xaxis
        axis.update_units(names)
        xs = np.array(axis.convert_units(names), float)
        add_fallbacks(axis, "".join(names))
    return xs, np.array(weights, float), plots.least_gap(xs)
