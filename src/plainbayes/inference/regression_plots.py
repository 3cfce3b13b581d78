"""A regression's line and bands, against its predictor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.display import plots
from plainbayes.display.plots import Style
from plainbayes.distributions import Bernoulli, Binomial, Distribution, Poisson
from plainbayes.distributions.parametric.plated import Series
from plainbayes.distributions.symbolic import Answer, concrete, members_of, parents, substituted
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Call, Constant, Expression, Index, Variable, as_expression
from plainbayes.expressions.calls import properties_of
from plainbayes.expressions.order import require_one_order
from plainbayes.expressions.rows import row_constants, take
from plainbayes.inference.answers.vectors import marginals_of
from plainbayes.inference.evidence import Data
from plainbayes.inference.queries import Queries
from plainbayes.inference.terms import LogDensity
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID, _MOST_ROWS, _MOST_TRIED = 41, 500, 4
# A column that turns no more often than this along x is taken for a function of it.
_MOST_TURNS = 3
_LEVELS, _DRAWS = np.array([0.5, 0.05, 0.95]), 10_000


def plot_regression(
    post: Queries,
    variable: Variable,
    data: Data,
    x: ArrayLike | None,
    ax: Axes | None,
    style: Style,
) -> Axes | None:
    """None if no `x` is given, and the model does not show one thing that its rows go by."""
    family = post.graph.priors[variable]
    # A predictor may be a variable of the model that was observed.
    observed = parents(family) & post.evidence.data.keys()
    family = substituted(family, {each: post.quantity(each) for each in observed})
    if variable.ndim != 1 or family.labels or family.event_shape or not family.shape:
        return None
    line = _line_of(family)
    columns = _columns([line])
    name, steps = getattr(x, "name", None) or "x", steps_of(post, variable)
    if x is not None:
        along = _checked(x, variable)
    elif steps is not None:
        along, name = steps, "step"
    elif candidates := [x for x in (columns or [])[:_MOST_TRIED] if _is_predictor(x, columns)]:
        along = candidates[0]
    else:
        return None
    is_share = isinstance(family, Bernoulli | Binomial)
    trials = as_expression(family.n if isinstance(family, Binomial) else 1)
    is_curve = steps is not None or _is_predictor(along, columns)
    places, line, new = _rows_to_draw(along, line, None if is_share else family)
    middle, lower, upper = _quantiles(post, line)
    bands = {f"90% for {'the chance' if is_share else 'the line'}": (lower, upper)}
    if new is not None:
        bands["90% for new data"] = marginals_of(post.predict(new)).interval(0.9)
    style, ax = {"label": "median", "xlabel": name, **style}, plots.axes(ax)
    xlabel = style.pop("xlabel")
    (plots.band if is_curve else plots.whiskers)(places, middle, bands, ax, **style)
    if isinstance(trials, Constant):
        _plot_data(along, data, trials.value, ax)
    return plots.finish(ax, xlabel, f"{variable}, as a share" if is_share else variable.name)


def _plot_data(x: Array, data: Data, trials: Array, ax: Axes) -> None:
    """Each value as a dot, and each limit of a censored one as an arrowhead."""
    counts = 1 if data.counts is None else data.counts
    x, lower, upper, counts = np.broadcast_arrays(
        x, data.lower / trials, data.upper / trials, counts
    )
    for name, marker, y, is_kind in (
        ("data", "o", lower, lower == upper),
        ("more than this", "^", lower, lower < upper),
        ("at most this", "v", upper, lower < upper),
    ):
        if (rows := is_kind & np.isfinite(y) & (counts > 0)).any():
            size = {} if name == "data" else {"markersize": 5}
            plots.points(x[rows], y[rows], ax, label=name, marker=marker, **size)


def _quantiles(post: Queries, line: Expression) -> Array:
    """Each row's median and central 90%. They pass through a link, and are quicker without it."""
    if isinstance(line, Call) and properties_of(line).trends == (1,):
        return line.function(_quantiles(post, line.children[0]))
    if isinstance(line, Answer):
        # A family's mean can take an integral for each value of each row. Draws serve a picture.
        return np.quantile(post[line].sample(_DRAWS, rng=0), _LEVELS, axis=0)
    return np.asarray(marginals_of(post[line]).quantile(_LEVELS[:, None]))


def steps_of(post: Queries, vector: Expression) -> Array | None:
    """The steps of the time series that the vector is, or that it follows from row by row."""
    pending = [vector]
    while pending:
        for each in pending.pop().variables:
            prior = post.graph.priors[each]
            if each.shape != vector.shape or each.ndim != 1:
                continue
            if isinstance(prior, Series):
                return prior.places
            pending += prior.parameters
    return None


def _checked(x: ArrayLike, variable: Variable) -> Array:
    values = np.asarray(x)
    if values.shape != variable.shape or values.dtype.kind not in "fiubM":
        raise PlainBayesError(
            f"x must hold one number or date for each of the {len(variable):,} rows of {variable}."
        )
    require_one_order(variable, x)
    return values


def _line_of(family: Distribution) -> Expression:
    """The chance, the location or the mean of each row."""
    name = "p" if isinstance(family, Bernoulli | Binomial) else "loc"
    name = "rate" if isinstance(family, Poisson) else name
    line = as_expression(
        getattr(family, name) if hasattr(family, name) else concrete(family).mean()
    )
    return line if line.shape else line + np.zeros(family.shape)


def _columns(expressions: Sequence[Expression]) -> list[Array] | None:
    """The known columns that vary over the rows, finest first; None if an unknown varies too."""
    found = [row_constants(expression) for expression in expressions]
    tables = [table.reshape(len(table), -1) for own in found for table in own or ()]
    if any(own is None for own in found) or any(table.dtype == object for table in tables):
        return None
    if any(isinstance(node, Index) and node.shape for each in expressions for node in each.nodes()):
        return None
    columns = [column * 1.0 for table in tables[::-1] for column in table.T]
    return sorted((x for x in columns if np.ptp(x)), key=lambda x: -len(np.unique(x)))


def _is_predictor(x: Array, columns: list[Array] | None) -> bool:
    """Whether it is a scale, and not just a pair of groups, from which all the columns follow."""
    return columns is not None and len(np.unique(x)) > 2 and all(_follows(c, x) for c in columns)


def _follows(column: Array, x: Array) -> bool:
    """Whether the column looks like a smooth function of x, as a power or a log of it does."""
    order = np.argsort(x, kind="stable")
    rises, is_tie = np.diff(column[order]), x[order][1:] == x[order][:-1]
    turns = np.count_nonzero(np.diff(np.sign(rises[rises != 0])))
    return not rises[is_tie].any() and int(turns) <= min(_MOST_TURNS, len(np.unique(x)) // 6)


def _rows_to_draw(
    x: Array, line: Expression, family: Distribution | None
) -> tuple[Array, Expression, Distribution | None]:
    """An even grid, if x is all that tells the rows apart; or else the rows, in its order."""
    parts = [line] if family is None else [line, LogDensity(family, Constant(0.0))]
    columns = _columns(parts)
    if (
        columns
        and _is_predictor(x, columns)
        and all(np.array_equal(column, x) for column in columns)
    ):
        grid = np.linspace(x.min(), x.max(), _GRID)
        known = (node for each in parts for node in each.nodes() if isinstance(node, Constant))
        changes = {node: _on_grid(node, grid) for node in known if node.shape[:1] == x.shape}
        return (
            grid,
            line.substitute(changes),
            None if family is None else substituted(family, changes),
        )
    rows = np.argsort(x, kind="stable")
    rows = rows[np.linspace(0, len(x) - 1, min(len(x), _MOST_ROWS)).astype(np.intp)]
    return x[rows], take(line, rows), None if family is None else members_of(family, rows, x.shape)


def _on_grid(table: Constant, grid: Array) -> Expression:
    """Each of its columns is either x, or the same in every row."""
    column = grid.reshape(-1, *[1] * (table.ndim - 1))
    return Constant(np.where(np.ptp(table.value * 1.0, axis=0) > 0, column, table.value[0]))
