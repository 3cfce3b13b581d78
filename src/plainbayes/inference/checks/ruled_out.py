"""Rows without which the posterior would have mass where it now has none.

No reweighting can find that mass, so such a row needs a refit. The greatest of some draws from
Uniform(0, θ) is one, and so is the only success among trials whose chance may be 0.
"""

from __future__ import annotations

import numpy as np

from plainbayes.expressions import Points, Variable, in_order
from plainbayes.expressions.calls import is_call
from plainbayes.inference.answers.draws import draw
from plainbayes.inference.checks.grids import Cavity
from plainbayes.inference.checks.rows import Rows
from plainbayes.inference.solution import Solution
from plainbayes.inference.terms import edges_of
from plainbayes.numerics import Array
from plainbayes.numerics.tolerances import DEPTH

_DRAWS, _MOST_VALUES, _MOST_CELLS = 400, 2000, 5_000_000
# An edge within so many sds of some draw may be what holds the posterior back.
_NEAR = 2.0
# Stands for the log of 0, so that sums can be taken apart again.
_IMPOSSIBLE = -1e9


def may_rule_out(solution: Solution, cavity: Cavity, rows: Rows) -> Array:
    """For each row, whether it may."""
    likelihood = rows.log_likelihood(rows.members)
    edges = [
        edge.children[0] - edge.children[1]
        for edge in edges_of(likelihood)
        if edge.shape == likelihood.shape and is_call(edge, np.greater_equal, np.less_equal)
        if not edge.variables.isdisjoint(cavity.parents)
    ]
    found, rng = np.zeros(likelihood.shape, bool), np.random.default_rng(0)
    for room in draw(solution, edges, _DRAWS, rng) if edges else ():
        found |= np.abs(room).min(axis=1) <= _NEAR * room.std(axis=1)
    for variable in cavity.parents:
        if variable.is_discrete and not variable.shape:
            found |= _decides(solution, cavity, variable)
    return found


def _decides(solution: Solution, cavity: Cavity, variable: Variable) -> Array:
    """Whether a row alone makes some value of a discrete unknown negligible."""
    variables, (lower, upper) = in_order(cavity.parents), variable.range
    most = min(_MOST_VALUES, max(_MOST_CELLS // cavity.work, 2))
    drawn = dict(
        zip(variables, draw(solution, list(variables), 1, np.random.default_rng(0)), strict=True)
    )
    values = variable.table
    if values is None:
        first = max(lower, drawn[variable][0] - most // 2)
        values = np.arange(first, min(upper + 1, first + most))
    logs = np.fmax(cavity.at(Points(drawn | {variable: values})).log_density, _IMPOSSIBLE)
    totals = logs.sum(axis=0)
    others = totals - logs
    is_revived = others > others.max(axis=1, keepdims=True) - DEPTH
    # A value that falls only a little further than that is still among the nodes.
    return np.asarray((is_revived & (totals < totals.max() - 1.5 * DEPTH)).any(axis=1))
