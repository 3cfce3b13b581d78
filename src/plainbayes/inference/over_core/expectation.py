"""The posterior expectation of any function of a core's unknowns."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from plainbayes.expressions import Expression, Points, Variable
from plainbayes.expressions.workload import blocks, work_of
from plainbayes.inference.cores.core import Core
from plainbayes.inference.routes import Approximation
from plainbayes.inference.terms import variables_of
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.cubature_kinds import QuadratureRule

# A function's values at some points, whose axis comes last. If it holds integrals of its own, the
# number says how many times closer together than usual their nodes should be.
NodeFunction = Callable[[Points, float], Array]

# The log of the least share for which a node is worth a costly function.
LIGHTEST = -30.0


def expectation(
    core: Core,
    function: NodeFunction,
    of: Sequence[Expression],
    *,
    units: Numbers | Callable[[Array], Numbers] = 1.0,
    work: int | None = None,
    most_nodes: float = math.inf,
    is_smooth: bool = True,
) -> Approximation[Array]:
    """Σ share · function, under ever finer rules until it settles; the error is in `units`.

    The function depends on the expressions in `of`. One that costs more than they do states its
    `work` at one point.
    """
    # Inner integrals grow finer with the rule, so that the gap between rules covers their error.
    variables, closenesses = variables_of(of), itertools.count(1, 0.25)

    def measure(rule: QuadratureRule) -> tuple[Array, Numbers]:
        nodes, closeness = core.nodes(rule, variables), next(closenesses)
        nodes = nodes.where(nodes.log_shares > LIGHTEST) if work else nodes
        shares = np.exp(nodes.log_shares)
        parts = [
            (function(nodes.points(block), closeness) * shares[block]).sum(axis=-1)
            for block in blocks(len(shares), work or work_of(of))
        ]
        total = np.sum(parts, axis=0)
        return total, units(total) if callable(units) else units

    value, error, _ = core.refine(measure, of, most_nodes, is_smooth)
    return Approximation(value, error)


def mean_of(core: Core, quantity: Expression, is_smooth: bool = True) -> Approximation[Array]:
    """The expectation of a bounded quantity, such as an event."""
    return expectation(core, lambda points, _: points[quantity], [quantity], is_smooth=is_smooth)


def holds_at_nodes(core: Core, event: Expression, lightest: float = LIGHTEST) -> bool:
    """Whether the event holds at every node whose share has a log above `lightest`."""
    nodes = core.nodes(core.rule, event.variables)
    nodes = nodes.where(nodes.log_shares > lightest)
    return all(np.all(points[event]) for _, points in nodes.blocks([event]))


def count_of_nodes(core: Core, variables: Iterable[Variable]) -> int:
    """At how many points, at the least, an expectation evaluates a function of these unknowns."""
    return len(core.nodes(core.rule, variables).log_shares)


def some_nodes(core: Core, variables: Iterable[Variable], count: int) -> Points:
    """About `count` of those points, by which to judge what a function costs."""
    nodes = core.nodes(core.rule, variables)
    return nodes.points(slice(None, None, len(nodes.log_shares) // count + 1))


def heaviest_node(core: Core, variables: Iterable[Variable]) -> Points:
    nodes = core.nodes(core.rule, variables)
    return nodes.points(np.array([nodes.log_shares.argmax()]))
