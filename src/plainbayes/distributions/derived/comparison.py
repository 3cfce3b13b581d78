"""The chance that one independent draw is above, or equal to, another."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np

from plainbayes.distributions.arguments import as_points, plain
from plainbayes.distributions.base import Distribution, Operand
from plainbayes.distributions.contest import contest
from plainbayes.distributions.derived import arithmetic
from plainbayes.distributions.families.normal import Normal
from plainbayes.distributions.mixtures.atoms import separated
from plainbayes.expressions import as_expression, has_unknowns
from plainbayes.expressions.order import require_one_order
from plainbayes.numerics import Numbers


def prob_gt(a: Operand, b: Operand) -> Numbers:
    """P(a > b), where each is a distribution or a number."""
    require_one_order(a, b)
    if not isinstance(b, Distribution):
        assert isinstance(a, Distribution)
        return a.sf(b)
    if not isinstance(a, Distribution):
        if has_unknowns(a) or b.has_unknowns:
            return b.cdf(np.ceil(as_expression(a)) - 1 if b.is_discrete else a)
        b.require_proper("prob_lt")
        return b.cdf(b.just_below(as_points(a, "prob_lt", b.shape)))
    if a.has_atoms:
        return separated(a).average(lambda part: part.prob_gt(b))
    if b.has_atoms:
        return separated(b).average(a.prob_gt)
    if a.is_discrete or b.is_discrete or a.has_unknowns or b.has_unknowns or _are_normal(a, b):
        return _difference(a, b).sf(0)
    return plain(contest([a, b], with_losses=False)[0][0])


def prob_eq(a: Distribution, b: Any) -> Numbers:
    """P(a = b), where `b` is a distribution or a value."""
    if a.has_atoms and not a.shape:
        return separated(a).average(lambda part: part.prob_eq(b))
    if not isinstance(b, Distribution):
        if a.is_discrete:
            return a.pmf(b)
        return a.cdf(b) - prob_gt(b, a) if a.has_atoms else 0.0 * a.cdf(b)
    if b.has_atoms:
        return separated(b).average(a.prob_eq)
    if a.labels is not None or b.labels is not None:
        table, other = (a, b) if a.labels is not None else (b, a)
        labels = [x for x in table.labels or () if other.labels or isinstance(x, Real)]
        return float(table.pmf(labels) @ other.prob_eq(labels)) if labels else 0.0
    difference = _difference(a, b)
    if difference.is_discrete:
        return difference.pmf(0)
    return plain(np.zeros(difference.shape))


def _difference(a: Distribution, b: Distribution) -> Distribution:
    for d in (a, b):
        d.require_ordered("A comparison")
    return arithmetic.combine(np.subtract, a, b)


def _are_normal(a: Distribution, b: Distribution) -> bool:
    return type(a) is type(b) is Normal
