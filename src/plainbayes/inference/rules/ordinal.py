"""Ratings as rows that each have one linear predictor, so that their cuts can be latent too.

For cuts a < b, expit(b − η) − expit(a − η) = expit(b − η) · expit(η − a) · (1 − exp(a − b)).
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy.special import expit

from plainbayes.distributions import Bernoulli, Exponential, OrderedLogit
from plainbayes.expressions import Constant, Expression, as_expression
from plainbayes.expressions.curvature import AFFINE, curvature_of
from plainbayes.expressions.rows import take
from plainbayes.inference.terms import (
    Indicator,
    LogDensity,
    LogMass,
    is_density_of,
    unweighted,
    weighted,
)


def with_ratings_factorised(terms: list[Expression]) -> list[Expression] | None:
    """The same product. A gap's own factor keeps its cuts in order, in place of any event.

    None if cuts that are free to cross are left, since only quadrature can follow that edge.
    """
    kept, implied = [], set()
    for term in terms:
        family = getattr(unweighted(term)[1], "distribution", None)
        cuts = as_expression(family.cuts) if isinstance(family, OrderedLogit) else None
        if cuts is None or not cuts.variables or curvature_of(cuts, cuts.variables) is not AFFINE:
            kept.append(term)
            continue
        if not (factors := _factors(term)):
            return None
        kept += factors
        implied |= {(lesser < greater).signature for lesser, greater in pairwise(cuts)}
    if not implied:
        return terms
    return [x for x in kept if not (isinstance(x, Indicator) and x.event.signature in implied)]


def _factors(term: Expression) -> list[Expression]:
    """Empty, unless the term is of known ratings, with some between each two cuts."""
    counts, density = unweighted(term)
    if not is_density_of(density, OrderedLogit) or term.ndim != 1:
        return []
    ratings, eta, cuts = density.children
    if not isinstance(ratings, Constant) or not isinstance(counts, Constant):
        return []
    values = np.broadcast_to(ratings.value, term.shape).astype(np.intp)
    weights = np.broadcast_to(counts.value, term.shape)
    between = np.bincount(values, weights, cuts.shape[-1] + 1)[1:-1]
    if cuts.ndim > 1 or not between.all():
        return []
    factors = []
    for is_above, rows in enumerate(map(np.flatnonzero, (values < len(cuts), values > 0))):
        if len(rows):
            excess = take(eta, rows, term.shape) - cuts.at(values[rows] - is_above)
            side = LogDensity(Bernoulli.unchecked(expit(excess)), as_expression(is_above))
            factors.append(weighted(side, weights[rows]))
    if len(lower := np.arange(len(between))):
        gaps = cuts.at(lower + 1) - cuts.at(lower)
        factors.append(
            weighted(LogMass(Exponential(rate=1), as_expression(-np.inf), gaps), between)
        )
    return factors
