"""Which picture each quantity of a posterior gets."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.display import plots
from plainbayes.display.plots import Style
from plainbayes.distributions import Distribution
from plainbayes.distributions.parametric.plated import Series
from plainbayes.distributions.plotting import plot_series
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, Variable
from plainbayes.inference.answers import plotting
from plainbayes.inference.answers.vectors import marginals_of
from plainbayes.inference.queries import Key, Queries
from plainbayes.inference.regression_plots import plot_regression, steps_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@np.errstate(all="ignore")
def plot(post: Queries, *names: Key, ax: Axes | None = None, **options: Any) -> Axes | list[Axes]:
    """Draw each unknown beside its prior, or an observed variable beside its prediction.

    Returns the axes, or a list of them if there are several.
    """
    keys = names or post.names
    sizes = (math.prod(post.graph.find(key).shape) for key in keys)
    rows = max((size for size in sizes if size <= plots.MOST_NAMED_ROWS), default=0)
    pairs = zip(keys, plotting.panels(len(keys), rows, ax), strict=True)
    drawn = [_plot(post, key, panel, options) for key, panel in pairs]
    return drawn if len(drawn) > 1 else drawn[0]


def _plot(post: Queries, key: Key, ax: Axes | None, options: Style) -> Axes:
    quantity = post.graph.find(key)
    if isinstance(quantity, Variable) and _has_prediction(post, quantity):
        data = post.evidence.data[quantity][-1]
        options = dict(options)
        x = options.pop("x", None)
        if drawn := plot_regression(post, quantity, data, x, ax, options):
            return drawn
        return plotting.plot_fit(quantity, data, post.predict(quantity), ax, options)
    if "x" in options:
        raise PlainBayesError(f"x= is for a vector that was observed, and {key} is not one.")
    if quantity.shape and (steps := steps_of(post, quantity)) is not None:
        return plot_series(str(key), steps, marginals_of(post[key]), ax, options)
    if quantity.shape:
        return plotting.plot_members(str(key), quantity, post[key], ax, options)
    if post.evidence and "prior" not in options:
        options = {"prior": _prior_of(post, quantity), "likelihood": True} | options
    return post[key].plot(ax, **({"xlabel": str(key)} | options))


def _has_prediction(post: Queries, variable: Variable) -> bool:
    """Whether it was observed. A lone series is drawn as it was seen, with its gaps filled."""
    if variable not in post.evidence.data:
        return False
    is_series = isinstance(post.graph.priors[variable], Series) and variable.ndim == 1
    return not is_series or post.evidence.data[variable][-1].is_repeated


def _prior_of(post: Queries, quantity: Expression) -> Distribution | None:
    """The prior of a quantity, if it has a proper one that is within reach."""
    declared = post.graph.priors.get(quantity)  # type: ignore[call-overload]
    if declared is not None and not parents(declared):
        return concrete(declared) if declared.is_proper else None
    try:
        prior = post.prior()[quantity]
        prior.interval()
    except PlainBayesError:
        return None
    return prior
