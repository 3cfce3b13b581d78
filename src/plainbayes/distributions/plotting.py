"""The picture of any distribution: which values to show, and in what form."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.display import plots
from plainbayes.display.plots import Style
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.families.categorical import Categorical
from plainbayes.distributions.parametric.plated import Series
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A name in the legend, or one for each member of a batch.
Names = Hashable | Iterable[Hashable]

_POINTS = 300
_MOST_CURVES = 5
# A table this short is drawn whole, even where its values have no chance.
_FEW_VALUES = 12
_TAIL = 5e-4
# How far past the central 90% a heavy tail is followed, in widths of that interval.
_REACH = 1.0
# How far past the posterior the prior and the likelihood are followed, in widths of its window.
_ROOM = 1.5
# A curve is followed until it is this faint; a numerical one, to this many times its error.
_FAINT, _MARGIN = 0.02, 100
_LIKELIHOOD: Style = {
    "color": "C1",
    "ms": 4,
    "lw": 2.5,
    "zorder": 1.9,
    "label": "likelihood (scaled)",
}
_OUTLINE: Style = {"fill": False, "edgecolor": "0.1", "linestyle": "--"}


def plot_distribution(
    d: Distribution,
    ax: Axes | None = None,
    *,
    label: Names = None,
    prior: Distribution | None = None,
    likelihood: bool = False,
    interval: float | None = 0.9,
    xlabel: Hashable | None = None,
    **style: Any,
) -> Axes:
    """Draw `d`, and return the axes.

    Few values are bars and many are a curve. A batch is a curve for each member or, where they
    are many, an interval for each.

    Parameters
    ----------
    label
        The name in the legend; for a batch, a name for each member.
    prior
        A distribution to draw behind, in grey. An improper one is drawn to an arbitrary scale.
    likelihood
        Whether to draw the likelihood too, which is `d` over the prior, scaled to a total of 1.
    interval
        The mass to shade, or None.
    style
        Passed to Matplotlib.
    """
    d.require_proper("plot", numeric=False)
    if isinstance(d, Series) and not d.shape:
        style |= {"xlabel": xlabel, "interval": interval}
        return plot_series(None, d.places, d.marginals(), ax, style)
    if d.event_shape:
        return _plot_vector(d, ax, label, xlabel, style)
    if d.shape:
        return _plot_batch(d, ax, label, interval, xlabel, style)
    ax = plots.axes(ax)
    if prior is not None and (prior.has_unknowns or prior.shape):
        prior = None
    name = str(label) if label is not None else None if prior is None else "posterior"
    if d.labels is not None:
        _plot_labels(d, prior, likelihood, ax, name, style)
    else:
        _plot_numbers(d, prior, likelihood, ax, name, interval, style)
    return plots.finish(ax, xlabel, "probability" if d.is_discrete else "density")


def _plot_labels(
    d: Distribution,
    prior: Distribution | None,
    likelihood: bool,
    ax: Axes,
    label: str | None,
    style: Style,
) -> None:
    values = d.labels or ()
    probs = np.array([d.pmf(value) for value in values])
    shown = np.sort(np.argsort(-probs, kind="stable")[: plots.MOST_BARS])
    labels = [values[i] for i in shown]
    plots.labelled_bars(labels, probs[shown], ax, label=label, **style)
    if prior is not None:
        before = np.array([prior.pmf(x) for x in labels])
        plots.labelled_bars(labels, before, ax, label="prior", **_OUTLINE)
        if likelihood:
            ratios = probs[shown] / np.where(before > 0, before, np.nan)
            places = [bar.get_center()[0] for bar in ax.containers[-1]]
            ax.plot(places, ratios / np.nansum(ratios), "D", **_LIKELIHOOD)


def _plot_numbers(
    d: Distribution,
    prior: Distribution | None,
    likelihood: bool,
    ax: Axes,
    label: str | None,
    interval: float | None,
    style: Style,
) -> None:
    lower, upper = window(d)
    # Show the others too, as far as that leaves the posterior a good part of the picture.
    widest = lower - _ROOM * (upper - lower), upper + _ROOM * (upper - lower)
    ends = list(window(prior)) if prior is not None and prior.is_proper else []
    places = ratios = np.zeros(0)
    if likelihood and prior is not None and not (d.has_atoms or prior.has_atoms):
        places, ratios = _likelihood(d, prior, *widest)
        ends += list(places[ratios > _FAINT])
    lower, upper = np.clip([min(lower, *ends, upper), max(lower, *ends, upper)], *widest)
    shade = d.interval(interval) if interval and not is_yes_or_no(d) else None
    x = _values_to_show(d, lower, upper, shade or ())
    y = _heights(d, x)
    has_bars = d.is_discrete and len(x) <= plots.MOST_BARS
    style = {"shade": shade, "shade_label": interval and plots.central(interval), **style}
    (plots.bars if has_bars else plots.curve)(x, y, ax, label=label, **style)
    if d.has_atoms:
        _mark_atoms(d, ax, lower, upper)
    if prior is None:
        return
    x = _values_to_show(prior, lower, upper, ()) if prior.is_proper else x
    heights = _heights(prior, x)
    if not prior.is_proper and heights.any():
        heights *= 0.25 * y.max() / heights.max()
    name = "prior" if prior.is_proper else "prior (improper, to any scale)"
    if has_bars and len(x) <= plots.MOST_BARS:
        plots.bars(x, heights, ax, label=name, **_OUTLINE)
    elif len(x):
        plots.curve(x, heights, ax, label=name, color=plots.GREY, linestyle="--", zorder=1)
    if (is_shown := (lower <= places) & (places <= upper)).sum() > 1:
        x, ratios = places[is_shown], ratios[is_shown]
        total = ratios.sum() if has_bars or hasattr(prior, "values") else np.trapezoid(ratios, x)
        ax.plot(x, ratios / total, "D" if has_bars else ":", **_LIKELIHOOD)


def _likelihood(
    d: Distribution, prior: Distribution, lower: float, upper: float
) -> tuple[Array, Array]:
    """The posterior over the prior, as a share of its greatest, wherever both are well known."""
    x = _values_to_show(prior if hasattr(prior, "values") else d, lower, upper, ())
    logs, is_known = [], np.ones(len(x), bool)
    for each in (d, prior):
        with np.errstate(all="ignore"):
            logs.append(each.raw_logpmf(x) if each.is_discrete else each.log_density(x))
            # The error of a numerical density is absolute.
            floor = np.log(_MARGIN * each.quantile_error) if each.is_proper else -np.inf
        top = np.max(logs[-1], where=logs[-1] < np.inf, initial=-np.inf)
        is_known &= logs[-1] >= top + min(floor, np.log(_FAINT))
    is_known &= np.isfinite(logs[1]) & (logs[0] < np.inf)
    ratios = logs[0][is_known] - logs[1][is_known]
    return x[is_known], np.exp(ratios - ratios.max(initial=-np.inf))


def _mark_atoms(d: Distribution, ax: Axes, lower: float, upper: float) -> None:
    """A probability has no height among densities, so the likeliest get a line in the legend."""
    x = np.unique([place for place in (*d.support(), *d.kinks()) if lower <= place <= upper])
    probs = np.atleast_1d(d.prob_eq(x))
    for i in np.argsort(-probs)[: min(np.count_nonzero(probs > 0.005), _MOST_CURVES)]:
        label = f"{probs[i]:.0%} at exactly {x[i]:.4g}"
        ax.axvline(x[i], color=plots.GREY, linestyle=":", label=label)


def window(d: Distribution) -> tuple[float, float]:
    """The range that holds all but the far tails, and reaches the support's ends if near."""
    # A picture needs no sure digits, for which a far quantile may take many integrals.
    with np.errstate(all="ignore"):
        ends = d.raw_quantile(np.array([_TAIL, 0.05, 0.95, 1 - _TAIL]))
    lower, low, high, upper = map(float, ends)
    reach = _REACH * (high - low) if high > low else np.inf
    lower, upper = max(lower, low - reach), min(upper, high + reach)
    least, most = map(float, d.support())
    near = max(0.25 * (upper - lower), 5 if d.is_discrete else 0)
    return least if lower - least <= near else lower, most if most - upper <= near else upper


def _values_to_show(d: Distribution, lower: float, upper: float, marks: Sequence[float]) -> Array:
    if hasattr(d, "values"):
        values = np.asarray(d.values, float)
        is_short = len(values) <= _FEW_VALUES
        return values if is_short else values[(lower <= values) & (values <= upper)]
    even = np.linspace(lower, upper, _POINTS)
    # Quantiles find the narrow peaks, and the values of a discrete one that are not whole.
    x = np.concatenate([even, d.quantile(np.linspace(0.005, 0.995, _POINTS // 3)), marks])
    if d.is_discrete:
        x = np.concatenate([x[_POINTS:], np.round(even)])
        x = x[d.pmf(x) > 0]
    else:
        edges = np.array([*d.support(), *d.kinks()], float)
        step = 1e-9 * (upper - lower)
        x = x[~np.isin(x, edges)] if d.has_atoms else x
        x = _with_steep_parts_filled(d, np.concatenate([x, edges - step, edges + step]))
    return np.unique(x[(lower <= x) & (x <= upper)])


def _with_steep_parts_filled(d: Distribution, x: Array) -> Array:
    """More points on the sides of narrow peaks, which would otherwise be drawn too wide."""
    x = np.unique(x[np.isfinite(x)])
    y = _heights(d, x)
    steep = np.flatnonzero(np.abs(np.diff(y)) > 0.02 * y.max())
    near = 0.5 ** np.arange(1, 16)
    shares = np.concatenate([near, 1 - near])
    return np.append(x, x[steep, None] + np.diff(x)[steep, None] * shares)


def _heights(d: Distribution, x: Array) -> Array:
    """The density, with a pole cut off where it would flatten the rest of the picture."""
    if not d.is_proper:
        return np.nan_to_num(_density(d, x), posinf=0.0)
    if d.is_discrete or not len(x):
        return np.asarray(d.pmf(x), float)
    y = _density(d, x)
    if np.isinf(_density(d, np.array(d.support(), float))).any():
        bulk = _density(d, d.quantile(np.array([0.1, 0.5, 0.9])))
        return np.minimum(y, 3 * bulk.max())
    return y


def _density(d: Distribution, x: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.exp(d.log_density(x))


def _plot_batch(
    d: Distribution,
    ax: Axes | None,
    label: Names,
    interval: float | None,
    xlabel: Hashable,
    style: Style,
) -> Axes:
    places = list(np.ndindex(d.shape))
    names = _names(label, d.shape)
    if is_yes_or_no(d):
        return plots.chances(names, np.ravel(d.mean()), ax, name=xlabel, **style)
    if len(places) > _MOST_CURVES and d.labels is not None:
        return _plot_states(d, names, ax, xlabel, style)
    if len(places) > _MOST_CURVES:
        median, lower, upper = map(np.ravel, (d.median(), *d.interval(interval or 0.9)))
        style = {"label": "median", "shade_label": plots.central(interval or 0.9), **style}
        return plots.intervals(names, median, lower, upper, ax, xlabel=xlabel, **style)
    ax = plots.axes(ax)
    if d.is_discrete:
        style = {"alpha": 0.6, **style}
    for place, name in zip(places, names, strict=True):
        plot_distribution(d[place], ax, label=name, interval=interval, xlabel=xlabel, **style)
    return ax


def is_yes_or_no(d: Distribution) -> bool:
    """Whether it, or each of its members, can only be 0 or 1."""
    if d.labels is not None or not d.is_discrete or not d.is_integer_valued:
        return False
    lower, upper = d.support()
    return bool(np.min(lower) == 0 and np.max(upper) == 1)


def plot_series(
    name: str | None, steps: Array, members: Distribution, ax: Axes | None, options: Style
) -> Axes:
    """Each member's distribution, along the steps."""
    style = dict(options)
    xlabel, mass = style.pop("xlabel", None) or "step", style.pop("interval", None) or 0.9
    if is_yes_or_no(members):
        ax = plots.chances(steps, members.mean(), ax, is_series=True, name=name, **style)
        return plots.finish(ax, xlabel)
    if isinstance(members, Categorical) or members.labels:
        return plots.finish(_plot_states(members, steps, ax, name, style), xlabel)
    bands = {plots.central(mass): members.interval(mass)}
    ax = plots.band(steps, members.median(), bands, ax, **{"label": "median", **style})
    return plots.finish(ax, xlabel, name)


def _plot_states(
    d: Distribution, members: plots.Labels, ax: Axes | None, name: Hashable, style: Style
) -> Axes:
    """For a batch with a few values, a heat map of each member's chance of each."""
    values = d.labels or range(int(np.max(d.support()[1])) + 1)
    probs = np.array([np.ravel(d.pmf(value)) for value in values]).T
    rows = values if len(values) > _FEW_VALUES else list(map(str, values))
    return plots.heat_map(members, rows, probs, ax, **{"ylabel": name, **style})


def _plot_vector(
    d: Distribution,
    ax: Axes | None,
    label: Names,
    xlabel: Hashable,
    style: Style,
) -> Axes:
    """Each component's mean, and one standard deviation to either side."""
    mean, sd = np.ravel(d.mean()), np.ravel(d.std())
    names, ends = _names(label, mean.shape), (mean - sd, mean + sd)
    return plots.intervals(names, mean, *ends, ax, label="mean ± sd", xlabel=xlabel, **style)


def _names(label: Names, shape: tuple[int, ...]) -> list[Hashable]:
    """One for each member: those given, or else the label and an index."""
    if isinstance(label, str) or not isinstance(label, Iterable):
        return [f"{label or ''}[{', '.join(map(str, place))}]" for place in np.ndindex(shape)]
    if len(names := list(label)) != math.prod(shape):
        raise PlainBayesError(f"Give one label for each of the {math.prod(shape)} distributions.")
    return names
