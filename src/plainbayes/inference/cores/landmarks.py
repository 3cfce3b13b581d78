"""Where a whole number with a long range may have narrow peaks, which a scan would step over.

They are those that the model spells out: each component of its prior, and of each row of a mixture
that it bears on, at each setting of the other discrete unknowns.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import numpy as np

from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import at_points, support_of, uncut
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.inference.cores.elimination import Domain
from plainbayes.inference.cores.typical_values import TypicalValues
from plainbayes.inference.predictors import may_vary_by_row
from plainbayes.inference.terms import LogDensity, rough_bulk, summands_of
from plainbayes.numerics import Array
from plainbayes.numerics.batch_modes import main_peaks
from plainbayes.numerics.columns import Columns, in_columns

# With more settings than this, some are taken evenly.
_MOST_SETTINGS = 64
# A climb narrows far sooner than it widens, so it starts this many times as wide as its place.
_FIRST_WIDTH = 1e4


def landmarks_of(
    count: Variable, terms: list[Expression], listed: dict[Variable, Domain], typical: TypicalValues
) -> Array:
    """The other unknowns take the values that are `listed`, or else `typical` ones."""
    nodes = {x: None for term in terms for x in term.nodes() if count in x.variables}
    densities = (x for x in nodes if isinstance(x, LogDensity) and _may_hide_peaks(x))
    found = [x for node in densities for x in _of_density(count, node, listed, typical)]
    marks = np.round(np.concatenate([np.zeros(0), *map(np.ravel, found)]))
    return np.unique(marks[np.isfinite(marks)])


def _of_density(
    count: Variable, node: LogDensity, listed: dict[Variable, Domain], typical: TypicalValues
) -> Iterable[Array]:
    others = in_order(node.variables - {count})
    own = [variable for variable in others if variable in listed]
    sizes = [len(listed[variable].values) for variable in own]
    total = math.prod(sizes)
    picks = np.linspace(0, total - 1, min(total, _MOST_SETTINGS)).astype(np.intp)
    settings = {v: typical.of(v)[..., None].repeat(len(picks), -1) for v in others}
    places = np.unravel_index(picks, sizes) if own else ()
    settings |= {v: listed[v].values[at] for v, at in zip(own, places, strict=True)}
    if node.value is count:
        return _of_prior(node, settings, len(picks))
    return [_peaks(x, count, settings, len(picks), typical) for x in summands_of(node)]


def _may_hide_peaks(node: LogDensity) -> bool:
    """A family shows its one peak from afar, unless its support moves as a whole."""
    own = uncut(node.distribution)
    return not isinstance(own, Family) or bool(support_of(own)[0].variables)


def _of_prior(node: LogDensity, settings: dict[Variable, Array], size: int) -> Iterator[Array]:
    for i in range(size):
        prior = at_points(node.distribution, Points({v: x[..., i] for v, x in settings.items()}, 0))
        if np.all(prior.valid()):
            yield np.append(prior.landmarks(), rough_bulk(prior)[0])


def _peaks(
    logs: Expression,
    count: Variable,
    settings: dict[Variable, Array],
    size: int,
    typical: TypicalValues,
) -> Array:
    """The count at which each row of a component is highest, at each setting."""
    if count not in logs.variables or logs.ndim > 1:
        return np.zeros(0)
    logs = logs if may_vary_by_row(logs, count) else logs.sum()
    stand_in = Variable("count", logs.shape)
    rows, given = (
        logs.substitute({count: stand_in}),
        {v: x[..., None, :] for v, x in settings.items()},
    )

    def log_f(k: Array, columns: Columns) -> Array:
        own = {variable: in_columns(x, columns) for variable, x in given.items()}
        points = Points(own | {stand_in: k if logs.shape else k[0]}, 2)
        return np.fmax(points[rows] + 0 * k, -np.inf)

    shape = (math.prod(logs.shape), size)
    start = np.full(shape, typical.bulk(count)[0], float)
    centre, width = main_peaks(log_f, start, _FIRST_WIDTH * (np.abs(start) + 1))
    # A peak that is wide for its place is one that a scan finds.
    return np.where(width < np.abs(centre) / 20, centre, np.nan)
