"""The posterior of two quantities together."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.display import plots
from plainbayes.display.tables import Table
from plainbayes.display.text import rounded
from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.plotting import window
from plainbayes.distributions.tables.conversion import as_table
from plainbayes.errors import AccuracyError, PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.inference.answers.query import Query
from plainbayes.inference.over_core.draws import weighted_points
from plainbayes.numerics import Array
from plainbayes.numerics.estimates import estimate
from plainbayes.numerics.tolerances import ROUNDING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELLS = 80
_MOST_VALUES = 1000
_MOST_PRINTED = 12


class Joint:
    """Two quantities: `probs[i, j]` is the probability of `values[0][i]` and `values[1][j]`.

    A discrete quantity has its own values. A continuous one is cut into 80 cells, named by their
    middles, that cover all but its far tails; such a table is for looking at, while `corr()` and
    `post.prob` are as accurate as any other answer.
    """

    def __init__(
        self,
        query: Query,
        first: Expression,
        second: Expression,
        names: tuple[str, str],
        bias: float,
    ) -> None:
        for quantity in (first, second):
            if quantity.shape:
                raise PlainBayesError(
                    f"joint takes single unknowns, but {quantity} is a vector. Pick a member."
                )
        self._query, self.names, self._bias = query, names, bias
        self._quantities = [query.solution.plan.expand(quantity) for quantity in (first, second)]
        self.marginals = tuple(query.marginal(quantity) for quantity in self._quantities)
        sources = [query.solution.sources(quantity) for quantity in self._quantities]
        self._is_independent = not sources[0] & sources[1]

    def corr(self) -> float:
        """The correlation of the two, with its `error`; nan if either is fixed or has no sd."""
        a, b = (marginal.std() for marginal in self.marginals)
        for name, marginal, sd in zip(self.names, self.marginals, (a, b), strict=True):
            if marginal.finite_moments <= 2 or (sd == 0 and _is_fixed(marginal)):
                return estimate(np.nan, 0.0)
            if not (0 < sd < np.inf or self._is_independent):
                raise AccuracyError(
                    f"The sd of {name} is too {'small' if sd == 0 else 'large'} for floats, so its "
                    "correlation cannot be found. Change its units, or take its log."
                )
        if self._is_independent:
            return estimate(0.0, 0.0)
        first, second = self._quantities
        # With unequal weights, the sum varies even where the correlation is −1.
        total = self._query.marginal(first / a + second / (2 * b))
        # The variance is 5/4 + corr, and it errs by twice the relative error of each sd.
        variance, of_parts = total.var(), sum(marginal.error for marginal in self.marginals)
        error = variance * (2 * total.error + of_parts) + of_parts + 2 * self._bias + ROUNDING
        return estimate(np.clip(variance - 1.25, -1, 1), error)

    @cached_property
    def _cells(self) -> list[tuple[Array, Array | None]]:
        return [_cells(marginal) for marginal in self.marginals]

    @property
    def values(self) -> tuple[Array, Array]:
        return self._cells[0][0], self._cells[1][0]

    @cached_property
    def probs(self) -> Array:
        if self._is_independent:
            pairs = zip(self.marginals, self._cells, strict=True)
            table = np.outer(*[_chances(marginal, *cells) for marginal, cells in pairs])
        else:
            with np.errstate(all="ignore"):
                table = self._tabulated()
        return table / table.sum()

    def _tabulated(self) -> Array:
        core, quantities = self._query.solution.core_for(self._quantities)
        points, logs = weighted_points(core, quantities)
        rows, columns = (
            _cell_of(points[q], *cells) for q, cells in zip(quantities, self._cells, strict=True)
        )
        shape = tuple(len(values) for values in self.values)
        is_inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
        cells = (rows * shape[1] + columns)[is_inside]
        weights = np.exp(logs - logs.max())[is_inside]
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw the table as a heat map, with the first quantity across, and return the axes."""
        options = {"xlabel": self.names[0], "ylabel": self.names[1]} | style
        return plots.heat_map(*self.values, self.probs, ax, **options)

    def _table(self) -> Table:
        (across, down), (first, second) = self.values, self.names
        if max(len(across), len(down)) <= _MOST_PRINTED:
            heads = [f"{second} = {value}" for value in down]
            rows = zip(across, self.probs, strict=True)
            return Table({f"{first} = {x}": dict(zip(heads, row, strict=True)) for x, row in rows})
        numeric = {
            name: d for name, d in zip(self.names, self.marginals, strict=True) if not d.labels
        }
        notes = [f"A table of {len(across)} × {len(down)} cells."]
        if len(numeric) == 2:
            corr: Any = self.corr()
            place = math.ceil(math.log10(max(corr.error, 1e-3)))
            notes.append(f"The correlation is {rounded(corr, place)}.")
        figures = {name: {"mean": d.mean(), "sd": d.std()} for name, d in numeric.items()}
        errors = {name: d.error * figures[name]["sd"] for name, d in numeric.items()}
        return Table(figures, errors, notes)

    def __repr__(self) -> str:
        return repr(self._table())

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()


def _is_fixed(marginal: Distribution) -> bool:
    """Whether it has only one value: by its range, or since that value holds all the mass."""
    lower, upper = marginal.support()
    return lower == upper or (marginal.is_discrete and marginal.pmf(marginal.mean()) == 1)


def _cells(marginal: Distribution) -> tuple[Array, Array | None]:
    """The values that name the cells, and the edges between them unless each is one value."""
    if isinstance(marginal, Pmf):
        return marginal.values, None
    table = as_table(marginal, _MOST_VALUES) if marginal.is_discrete else None
    if table is not None:
        return table.values[table.probs > 1e-12], None
    lower, upper = window(marginal)
    if marginal.is_discrete:
        edges = lower - 0.5 + np.ceil((upper - lower + 1) / _CELLS) * np.arange(_CELLS + 1)
    else:
        # One point mass may hold all of the window.
        upper += 0 if upper > lower else float(marginal.bulk()[1]) or 1
        edges = np.linspace(lower, upper, _CELLS + 1)
        # A cell holds its upper edge alone, and there may be a point mass on the lowest.
        edges[0] -= 1e-9 * (upper - lower)
    return (edges[:-1] + edges[1:]) / 2, edges


def _chances(marginal: Distribution, values: Array, edges: Array | None) -> Array:
    return marginal.pmf(values) if edges is None else np.diff(marginal.cdf(edges))


def _cell_of(x: Array, values: Array, edges: Array | None) -> Array:
    if values.dtype == object:
        places = {value: place for place, value in enumerate(values)}
        return np.array([places[value] for value in x])
    if edges is None:
        middles = (values[:-1] + values[1:]) / 2
        rounding = 1e-12 * np.abs(values).max() + 1e-300
        edges = np.concatenate([[values[0] - rounding], middles, [values[-1] + rounding]])
    return edges.searchsorted(x) - 1
