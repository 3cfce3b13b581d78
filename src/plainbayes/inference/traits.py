"""What a term's form says about the shape of the density, and so about how to integrate it."""

from __future__ import annotations

from collections import defaultdict
from enum import Flag, auto

import numpy as np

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
)
from plainbayes.expressions.calls import is_call, properties_of
from plainbayes.expressions.operations import COMPARISONS, Smoothness, operation_of
from plainbayes.expressions.vectors import Position
from plainbayes.inference.terms import Indicator, LogDensity, Marker, variables_of


class Traits(Flag):
    NONE = 0
    # There may be kinks or jumps.
    NON_SMOOTH = auto()
    # There may be jumps, between which a band can hide from a product rule.
    DISCONTINUOUS = auto()
    # One peak has not been proved, so the search for them must be wide.
    MULTIMODAL = auto()
    # There may be a great many peaks.
    OSCILLATING = auto()
    # Users' own code takes the unknown, so it must be given values that it can really have.
    OPAQUE = auto()
    # The unknown is drawn given others, with no data of its own, so it moves with them.
    NON_CENTRED = auto()
    # Its own density is wanted, so its limits should not move with other unknowns.
    OUTERMOST = auto()


_BY_SMOOTHNESS = {
    Smoothness.SMOOTH: Traits.NONE,
    Smoothness.OSCILLATING: Traits.OSCILLATING,
    Smoothness.KINKED: Traits.NON_SMOOTH,
    Smoothness.UNKNOWN: Traits.OPAQUE,
}


def no_traits() -> dict[Variable, Traits]:
    """A table in which every unknown starts with none."""
    return defaultdict(lambda: Traits.NONE)


def traits_of(term: Expression) -> dict[Variable, Traits]:
    found = no_traits()
    # An event that is required outright usually becomes a limit, and is judged if it does not.
    roots = term.event.children if isinstance(term, Indicator) else (term,)
    for node in {node: None for root in roots for node in root.nodes()}:
        if not (node.children and node.variables):
            continue
        traits = _traits(node)
        for variable in node.variables if traits else ():
            found[variable] |= traits
        for variable in _whole_only(node):
            found[variable] |= Traits.NON_SMOOTH
    return found


def _whole_only(node: Expression) -> frozenset[Variable]:
    """The unknowns in an argument that means nothing between whole numbers."""
    if isinstance(node, Index):
        return node.children[1].variables
    # Only the log density of a discrete distribution is smooth between its values.
    if isinstance(node, OfDistribution) and not isinstance(node, LogDensity):
        return variables_of(node.arguments if node.distribution.is_discrete else ())
    return frozenset()


def _traits(node: Expression) -> Traits:
    if isinstance(node, LogDensity):
        base = uncut(node.distribution)
        return Traits.NON_SMOOTH if not base.is_discrete and concrete(base).kinks() else Traits.NONE
    if isinstance(node, Position) or (isinstance(node, Call) and node.is_event):
        return Traits.NON_SMOOTH | Traits.DISCONTINUOUS
    if not isinstance(node, Apply | Call | Total):
        return Traits.NONE
    row = operation_of(node.operation) if isinstance(node, Total) else properties_of(node)
    return _BY_SMOOTHNESS.get(row.smoothness, Traits.NON_SMOOTH | Traits.DISCONTINUOUS)


def _is_kinked(node: Expression) -> bool:
    return properties_of(node).smoothness is Smoothness.KINKED


def is_rough(expression: Expression) -> bool:
    """Whether its form shows a kink or a jump in some continuous unknown."""
    return any(
        Traits.NON_SMOOTH in traits and not v.is_discrete
        for v, traits in traits_of(expression).items()
    )


def switches_of(term: Expression, with_edges: bool = True) -> list[Expression]:
    """Comparisons at whose boundaries the term has a kink or a jump."""
    poles = poles_in(term) if isinstance(term, Marker) else ()
    switches: list[Expression] = [below > 0 for below in poles]
    for node in term.nodes():
        if isinstance(node, Constant) or not node.variables:
            continue
        if isinstance(node, Call) and node.function in COMPARISONS:
            switches.append(Call(np.greater, *node.children))
        elif _is_kinked(node):
            switches.append(Call(np.greater, *(*node.children, as_expression(0))[:2]))
        elif (
            isinstance(node, OfDistribution)
            and node.arguments
            and not node.distribution.is_discrete
        ):
            places = tuple(map(as_expression, concrete(node.distribution).kinks()))
            if with_edges and not node.distribution.event_shape:
                places += tuple(edge for edge in support_of(node.distribution) if edge.variables)
            switches += [value > place for value in node.arguments for place in places]
    return [switch for switch in switches if switch.variables]


def poles_in(expression: Expression) -> list[Expression]:
    """The continuous factors of its denominators that may pass through 0."""
    found: list[Expression] = []
    for node in expression.nodes():
        if is_call(node, np.divide):
            found += _factors(node.children[1])
        elif is_call(node, np.power) and node.children[1].range[1] < 0:
            found += _factors(node.children[0])
    return [x for x in found if not x.is_all_discrete and x.range[0] < 0 < x.range[1]]


def _factors(product: Expression) -> list[Expression]:
    """The parts at whose zeros it is zero, even if it keeps its sign there, as a square does."""
    if is_call(product, np.multiply, np.absolute, np.sqrt, np.square, np.negative):
        return [factor for child in product.children for factor in _factors(child)]
    is_power = is_call(product, np.power) and product.children[1].range[0] > 0
    return _factors(product.children[0]) if is_power else [product]
