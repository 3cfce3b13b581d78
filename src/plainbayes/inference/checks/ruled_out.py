"""Rows without which the posterior would have mass where it now has none.

No reweighting can find that mass, so such a row needs a refit. The greatest of some draws from
Uniform(0, θ) is one, and so is the only success among trials whose chance may be 0.
"""

from __future__ import annotations

import math

import numpy as np

from plainbayes.expressions import Expression, Points, Variable
from plainbayes.expressions.calls import is_call
from plainbayes.inference.answers.draws import draw
from plainbayes.inference.solution import Solution
from plainbayes.inference.terms import edges_of
from plainbayes.numerics import Array
from plainbayes.numerics.tolerances import DEPTH

_DRAWS, _MOST_VALUES, _MOST_CELLS = 400, 2000, 5_000_000
# An edge within so many sds of some draw may be what holds the posterior back.
_NEAR = 2.0
# Stands for the log of 0, so that sums can be taken apart again.
_IMPOSSIBLE = -1e9


def may_rule_out(solution: Solution, likelihood: Expression) -> Array:
    """For each row of the log likelihood, whether it may."""
    edges = [
        edge.children[0] - edge.children[1]
        for edge in edges_of(likelihood)
        if edge.shape == likelihood.shape and is_call(edge, np.greater_equal, np.less_equal)
    ]
    found, rng = np.zeros(likelihood.shape, bool), np.random.default_rng(0)
    for room in draw(solution, edges, _DRAWS, rng) if edges else ():
        found |= np.abs(room).min(axis=1) <= _NEAR * room.std(axis=1)
    for variable in likelihood.variables:
        if variable.is_discrete and not variable.shape:
            found |= _decides(solution, likelihood, variable)
    return found


def _decides(solution: Solution, likelihood: Expression, variable: Variable) -> Array:
    """Whether a row alone makes some value of a discrete unknown negligible."""
    variables, (lower, upper) = sorted(likelihood.variables, key=lambda v: v.serial), variable.range
    most = min(_MOST_VALUES, max(_MOST_CELLS // math.prod(likelihood.shape), 2))
    drawn = dict(
        zip(variables, draw(solution, list(variables), 1, np.random.default_rng(0)), strict=True)
    )
    values = variable.table
    if values is None:
        first = max(lower, drawn[variable][0] - most // 2)
        values = np.arange(first, min(upper + 1, first + most))
    logs = np.fmax(Points(drawn | {variable: values})[likelihood], _IMPOSSIBLE)
    totals = logs.sum(axis=0)
    others = totals - logs
    is_revived = others > others.max(axis=1, keepdims=True) - DEPTH
    # A value that falls only a little further than that is still among the nodes.
    return np.asarray((is_revived & (totals < totals.max() - 1.5 * DEPTH)).any(axis=1))
