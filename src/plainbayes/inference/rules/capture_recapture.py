"""A table of counts in which a chance p splits the cells in two, as in capture and recapture."""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import Beta, Binomial, Multinomial, Uniform
from plainbayes.expressions import Constant, Expression, Stack, Variable, as_expression
from plainbayes.expressions.linear import linear_pieces
from plainbayes.inference import narration
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import LogDensity, Sealed
from plainbayes.numerics import Array


def take_margin(plan: Plan, variable: Variable) -> bool:
    """If each cell has a factor p or 1 − p, the total of the first kind is Binomial(n, p)."""
    if variable.shape or variable.range[0] < 0 or variable.range[1] > 1:
        return False
    own, others = plan.uses(variable)
    if own is None or not isinstance(own.distribution, Beta | Uniform) or len(others) != 1:
        return False
    term = others[0]
    if not isinstance(term, LogDensity) or not isinstance(term.distribution, Multinomial):
        return False
    trials, probs = term.distribution.parameters
    has_p = _cells_with(variable, probs)
    if has_p is None or term.shape or not isinstance(term.value, Constant):
        return False
    counts = term.value.value
    hits, misses = counts[has_p].sum(), counts[~has_p].sum()
    if variable in trials.variables or (np.isnan(hits) and np.isnan(misses)):
        return False
    total, half = trials - misses if np.isnan(hits) else as_expression(hits), as_expression(0.5)
    margin = LogDensity(Binomial.unchecked(trials, variable), total)
    # How the counts fall within each kind does not depend on p, so any one value of it serves.
    evenly = margin.substitute({variable: half})
    # Under a name of their own, since the data do not have this distribution.
    cells = LogDensity(term.distribution, Constant(counts, "counts in the cells"))
    plan.replace([term], margin, cells.substitute({variable: half}), Sealed(-evenly))
    plan.say(narration.margin_taken, variable, total, margin.distribution)
    return True


def _cells_with(chance: Variable, probs: Expression) -> Array | None:
    """Which cells are multiples of the chance, if the others are multiples of its complement."""
    if not isinstance(probs, Stack) or not linear_pieces(probs, {chance}):
        return None
    has_p, has_complement = (
        np.array([cell.substitute({chance: end}).range == (0, 0) for cell in probs.children])
        for end in (as_expression(0), as_expression(1))
    )
    return has_p if np.all(has_p ^ has_complement) else None
