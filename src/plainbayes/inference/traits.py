"""What a term's form says about the shape of the density, and so about how to integrate it."""

from __future__ import annotations

from collections import defaultdict
from enum import Flag, auto

import numpy as np
from scipy import special

from plainbayes.distributions import Cauchy, StudentT
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import OfDistribution, concrete, support_of, uncut
from plainbayes.expressions import (
    Apply,
    Call,
    Constant,
    Expression,
    Index,
    Total,
    Variable,
    as_expression,
    where,
)
from plainbayes.expressions.core import COMPARISONS, is_call
from plainbayes.expressions.vectors import Position
from plainbayes.expressions.whole import is_step
from plainbayes.inference.terms import Indicator, LogDensity, repeated, variables_of

_MONOTONE = {
    *(np.add, np.subtract, np.negative, np.positive, np.exp, np.expm1, np.log, np.log1p, np.sqrt),
    *(np.where, np.tanh, special.expit, special.logit, special.ndtr, repeated),
}
_CURVES = (np.exp, np.power, np.log, special.expit)
_CORNERS = frozenset({np.abs, np.maximum, np.minimum})


class Traits(Flag):
    NONE = 0
    # There may be kinks or jumps.
    ROUGH = auto()
    # There may be several peaks, so the search for them must be wide.
    PEAKED = auto()
    # Users' own code takes the unknown, so it must be given values that it can really have.
    OPAQUE = auto()
    # The unknown is drawn given others, with no data of its own, so it moves with them.
    FOLLOWS = auto()
    # Its own density is wanted, so its limits should not move with other unknowns.
    OUTERMOST = auto()


def no_traits() -> dict[Variable, Traits]:
    """A table in which every unknown starts with none."""
    return defaultdict(lambda: Traits.NONE)


def traits_of(term: Expression) -> dict[Variable, Traits]:
    found = no_traits()
    # An event that is required outright usually becomes a limit, and is judged if it does not.
    roots = term.event.children if isinstance(term, Indicator) else (term,)
    curved: set[Expression] = set()
    for node in {node: None for root in roots for node in root.nodes()}:
        if not (node.children and node.variables):
            continue
        if is_call(node, *_CURVES) or not curved.isdisjoint(node.children):
            curved.add(node)
        traits = _traits(node, curved)
        for variable in node.variables if traits else ():
            found[variable] |= traits
        for variable in _whole_only(node):
            found[variable] |= Traits.ROUGH
    return found


def _whole_only(node: Expression) -> frozenset[Variable]:
    """The unknowns in an argument that means nothing between whole numbers."""
    if isinstance(node, Index):
        return node.children[1].variables
    # Only the log density of a discrete distribution is smooth between its values.
    if isinstance(node, OfDistribution) and not isinstance(node, LogDensity):
        return variables_of(node.arguments if node.distribution.is_discrete else ())
    return frozenset()


def _traits(node: Expression, curved: set[Expression]) -> Traits:
    if isinstance(node, Apply):
        return Traits.PEAKED | Traits.OPAQUE
    if isinstance(node, Position) or (isinstance(node, Total) and node.operation in _CORNERS):
        return Traits.ROUGH | Traits.PEAKED
    if isinstance(node, LogDensity):
        base = uncut(node.distribution)
        traits = Traits.ROUGH if not base.is_discrete and concrete(base).kinks() else Traits.NONE
        is_bell = isinstance(base, Family) and not isinstance(base, Cauchy | StudentT)
        is_table = base.is_discrete and not base.parameters
        return traits if is_bell or is_table else traits | Traits.PEAKED
    if is_call(node, np.add, np.subtract) and curved.issuperset(node.children):
        return Traits.PEAKED
    if not isinstance(node, Call) or node.function in _MONOTONE:
        return Traits.NONE
    if is_step(node) or is_call(node, np.mod, *_CORNERS) or node.is_event:
        return Traits.ROUGH | Traits.PEAKED
    unknown = [child for child in node.children if child.variables]
    if is_call(node, np.multiply, np.divide):
        is_signed = [child.range[0] < 0 < child.range[1] for child in unknown]
        return Traits.PEAKED if len(unknown) == 2 and all(is_signed) else Traits.NONE
    if is_call(node, np.power) and node.children[0].range[0] >= 0:
        return Traits.NONE
    return Traits.PEAKED


def without_corners(expression: Expression) -> Expression:
    """The expression with its outermost abs, minimum or maximum written as a `where`."""
    for node in reversed(expression.nodes()):
        if is_call(node, *_CORNERS) and not node.shape and not node.is_all_discrete:
            first, second = (*node.children, -node.children[0])[:2]
            rival = 0 if is_call(node, np.abs) else second
            is_first = first < rival if is_call(node, np.minimum) else first > rival
            return expression.substitute({node: where(is_first, first, second)})
    return expression


def is_rough(expression: Expression) -> bool:
    """Whether its form shows a kink or a jump in some continuous unknown."""
    return any(
        Traits.ROUGH in traits and not v.is_discrete for v, traits in traits_of(expression).items()
    )


def switches_of(term: Expression, with_edges: bool = True) -> list[Expression]:
    """Comparisons at whose boundaries the term has a kink or a jump."""
    switches = []
    for node in term.nodes():
        if isinstance(node, Constant) or not node.variables:
            continue
        if isinstance(node, Call) and node.function in COMPARISONS:
            switches.append(Call(np.greater, *node.children))
        elif isinstance(node, Call) and node.function in _CORNERS:
            switches.append(Call(np.greater, *(*node.children, as_expression(0))[:2]))
        elif (
            isinstance(node, OfDistribution)
            and node.arguments
            and not node.distribution.is_discrete
        ):
            places = concrete(node.distribution).kinks()
            if with_edges and not node.distribution.event_shape:
                places += tuple(edge for edge in support_of(node.distribution) if edge.variables)
            switches += [value > place for value in node.arguments for place in places]
    return [switch for switch in switches if switch.variables]
