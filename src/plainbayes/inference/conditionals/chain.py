"""A Markov chain that was summed out. Given the rest and the data, it is still a chain."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from plainbayes.distributions import Categorical, Distribution, Mixture
from plainbayes.distributions.choice import decided
from plainbayes.distributions.symbolic import symbolic
from plainbayes.expressions import (
    Constant,
    Expression,
    Index,
    Points,
    Stack,
    Variable,
    as_expression,
)
from plainbayes.expressions.calls import Columns
from plainbayes.expressions.rows import Ravel
from plainbayes.expressions.vectors import Component
from plainbayes.inference.conditionals.base import (
    Conditional,
    ConditionalDistribution,
    Context,
    declare_follower,
)
from plainbayes.inference.conditionals.chain_expressions import (
    BestPath,
    ChainTotal,
    Links,
    StateChances,
)
from plainbayes.inference.graph import variable_for
from plainbayes.numerics import Array

# For each row, the first and the last step that it depends on. With none, the first is the greater.
Steps = tuple[Array, Array]

_NO_STEP = np.iinfo(np.intp).max


class Chain(Conditional):
    """The states, given what the `total` holds."""

    def __init__(self, total: ChainTotal) -> None:
        self._total, self.variable, self.variables = total, total.chain, (total.chain,)
        self.work, self.states = total.workspace // total.states, total.states
        # For runs of one step and of two: their chances over the whole posterior, with the error.
        self.averaged: dict[int, tuple[Array, float]] = {}

    def total(self, plan: Context) -> ChainTotal:
        return self._total.rebuilt(*map(plan.expand, self._total.children))

    def parents(self, plan: Context) -> frozenset[Variable]:
        return self.total(plan).variables

    def chances(self, steps: Array, plan: Context) -> Expression:
        """The probability of each state at these steps."""
        return StateChances(self.total(plan)).folded().at(steps)

    def distribution_of(
        self, expression: Expression, plan: Context
    ) -> ConditionalDistribution | None:
        return None

    def mixed(self, distribution: Distribution, plan: Context) -> Distribution | None:
        """A distribution in which each row holds one step, as a mixture over that step's state."""
        chain, held = self.variable, distribution.parameters_with_ndim()
        spans = [steps_of(x, chain, own) for x, own in held if chain in x.variables]
        first, last = _hull(spans, distribution.shape)
        if distribution.event_shape or np.any(first < last):
            return None

        def component(state: int) -> Distribution:
            fixed = distribution.map_parameters(
                lambda x, _: in_state(as_expression(x), chain, state)
            )
            return decided(fixed)

        components = [component(state) for state in range(self.states)]
        return symbolic(Mixture(components, self.chances(last, plan)))

    def unfold(
        self, expressions: list[Expression], plan: Context, into: Context
    ) -> dict[Expression, Expression]:
        """Any of the steps form a chain of their own."""
        chain, parts = self.variable, _parts_with_steps(expressions, self.variable)
        steps = np.unique(np.concatenate([np.ravel(own) for own in parts.values()]))
        into.check_size([chain], len(steps))
        links, states = Links(self.total(plan), steps).folded(), list[Expression]()
        for place, step in enumerate(steps.tolist()):
            chances = links.at(place).at(states[-1]) if place else self.chances(step, plan)
            own = symbolic(Categorical.unchecked(chances))
            states.append(state := variable_for(_name_of_step(chain, step), own, ()))
            declare_follower(into, state, own)
        # The steps that nothing reads may be anything.
        stack, last = Stack(*states), len(steps) - 1
        picks = {
            part: steps_of(part, chain)[0] for part in [chain, *parts] if _is_pick(part, chain)
        }
        return {x: stack.at(np.minimum(steps.searchsorted(own), last)) for x, own in picks.items()}

    def draw(
        self, points: Points, size: int, rng: np.random.Generator, plan: Context
    ) -> list[Array]:
        paths = BestPath(self.total(plan))
        trellis = paths.trellis(*[points[child] for child in paths.children])
        return [paths.as_states(trellis.path(rng, (1, size)))]


def _name_of_step(chain: Variable, step: int) -> str:
    first, *rest = np.unravel_index(step, chain.shape)
    return f"{chain}[{(chain.labels or range(len(chain)))[first]}]" + "".join(
        f"[{i}]" for i in rest
    )


def steps_of(expression: Expression, chain: Variable, inner: int = 0) -> Steps:
    """The first and the last step that each row depends on. The last `inner` axes are one row's."""

    def visit(node: Expression, *found: Steps) -> Steps:
        if node is chain:
            return (np.arange(math.prod(chain.shape)).reshape(chain.shape),) * 2
        if chain not in node.variables:
            return _hull([(np.array(_NO_STEP), np.array(-1))], node.shape)
        first, last = found[0]
        if isinstance(node, Index) and node.positions is not None:
            return first[node.positions], last[node.positions]
        if isinstance(node, Index) and chain not in node.children[0].variables:
            rest = (..., *[None] * (node.ndim - node.children[1].ndim))
            return _hull([(found[1][0][rest], found[1][1][rest])], node.shape)
        if isinstance(node, Component):
            return first[..., node.column], last[..., node.column]
        if isinstance(node, Ravel):
            return first.reshape(node.shape), last.reshape(node.shape)
        if isinstance(node, Stack | Columns):
            firsts, lasts = (np.broadcast_arrays(*ends) for ends in zip(*found, strict=True))
            axis = int(isinstance(node, Columns))
            return np.stack(firsts, axis), np.stack(lasts, axis)
        if (owners := _owners(node, chain)) is not None:
            return owners, owners
        axes = node.row_axes or [child.ndim for child in node.children]
        return _hull(list(map(_by_row, found, axes)), node.shape)

    return _by_row(expression.fold(visit), inner)


def _owners(node: Expression, chain: Variable) -> Array | None:
    """For the integrals of a plate whose members each hold one step: those steps."""
    return node.owners_in(chain) if hasattr(node, "owners_in") else None


def _by_row(steps: Steps, inner: int) -> Steps:
    axes = tuple(range(-inner, 0))
    return steps[0].min(axis=axes), steps[1].max(axis=axes)


def _hull(found: list[Steps], shape: tuple[int, ...]) -> Steps:
    firsts, lasts = zip(*found, strict=True)
    first, last = reduce(np.minimum, firsts), reduce(np.maximum, lasts)
    return np.broadcast_to(first, shape), np.broadcast_to(last, shape)


def in_state(expression: Expression, chain: Variable, state: int) -> Expression:
    """The expression if every step is in one state. Rows that are then all alike may become one."""
    holders = [node for node in expression.nodes() if chain in node.variables]
    picks = [node for node in holders if node is chain or _is_pick(node, chain)]
    # Only what works row by row can take one value in the place of all the rows'.
    by_row = (x.row_axes or (isinstance(x, Index) and x.positions is None) for x in holders)
    if sum(map(bool, by_row)) + len(picks) == len(holders):
        return expression.substitute(dict.fromkeys(picks, Constant(float(state))))
    return expression.substitute({chain: Constant(np.full(chain.shape, float(state)))})


def _is_pick(node: Expression, chain: Variable) -> bool:
    """Whether it is just some of the states, at known places."""
    while isinstance(node, Ravel | Component) or (
        isinstance(node, Index) and node.positions is not None
    ):
        node = node.children[0]
    return node is chain


def _parts_with_steps(expressions: list[Expression], chain: Variable) -> dict[Expression, Array]:
    """The parts through which the expressions read the chain, each with the steps it reads."""
    found, pending, seen = {}, [x for x in expressions if chain in x.variables], set()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if _is_pick(node, chain) or _owners(node, chain) is not None:
            found[node] = steps_of(node, chain)[0]
        else:
            pending += [child for child in node.children if chain in child.variables]
    return found
