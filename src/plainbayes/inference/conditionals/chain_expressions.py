"""Expressions whose values come from a pass along a hidden Markov chain."""

from __future__ import annotations

import copy
import math
from typing import Self

import numpy as np

from plainbayes.display.formulas import Formula, listed, template
from plainbayes.distributions.parametric.constraints import simplex
from plainbayes.expressions import Expression, Layout, Variable, in_order
from plainbayes.expressions.intervals import Span
from plainbayes.inference import narration
from plainbayes.numerics import Array
from plainbayes.numerics.forward_backward import Reduction, Trellis, products, trellis, work_of_pass
from plainbayes.numerics.logsums import log_sum

_CHANCES = simplex()


class AlongChain(Expression):
    """Its children are the chain's start, its transitions, and each state's log likelihoods.

    A group of chains is one long vector here, with the chains end to end.
    """

    _passes = 1

    def __init__(
        self, chain: Variable, children: tuple[Expression, ...], shape: tuple[int, ...]
    ) -> None:
        super().__init__(children, shape)
        self.chain, self.states, self.size = chain, len(children[0]), math.prod(chain.shape)
        self.workspace = self._passes * work_of_pass(self.size, self.states)

    def rebuilt(self, *children: Expression) -> Self:
        other = copy.copy(self)
        Expression.__init__(other, children, self.shape)
        return other

    def trellis(self, *values: Array) -> Trellis:
        """From the children's values. The axis of the chains comes before those of the points."""
        start, transitions, *logs = values
        start, transitions = (
            np.broadcast_to(x, (self.states,) * own + x.shape[own:])
            for own, x in ((1, start), (2, transitions))
        )
        is_valid = _CHANCES.holds(np.moveaxis(start, 0, -1))
        is_valid = is_valid & _CHANCES.holds(np.moveaxis(transitions, 1, -1)).all(axis=0)
        start = np.where(is_valid, start, 0.0)
        points = np.broadcast_shapes(*[x.shape[1:] for x in logs])
        emissions = np.stack([np.broadcast_to(x, (self.size, *points)) for x in logs], axis=1)
        emissions = np.where(emissions < np.inf, emissions, -np.inf)
        by_chain = emissions.reshape(-1, self.chain.shape[-1], self.states, *points)
        transitions = np.fmax(transitions, 0)[:, :, None]
        return trellis(start[:, None], transitions, np.moveaxis(by_chain, 0, 2))

    def write(self, *parts: Formula) -> Formula:
        given = listed([*in_order(self.variables), "data"])
        return template("p({} | {})", None, self.chain, given)


class ChainTotal(AlongChain):
    """The log probability of the data: summed over the paths, or with `np.max` for the best."""

    def __init__(
        self, chain: Variable, children: tuple[Expression, ...], reduce: Reduction = log_sum
    ) -> None:
        super().__init__(chain, children, ())
        self.reduce = reduce

    def compute(self, layout: Layout, *values: Array) -> Array:
        return self.trellis(*values).log_total(self.reduce).sum(axis=0)

    def by_value(self, most: int) -> list[Expression]:
        """The log likelihood if the chain stayed in each state."""
        return [logs.sum() for logs in self.children[2:]] if self.states <= most else []

    def write(self, *parts: Formula) -> Formula:
        return narration.marginal_likelihood(self.chain, self.variables)


class StateChances(AlongChain):
    """For each step and state, its probability given the data."""

    _passes = 3

    def __init__(self, total: ChainTotal) -> None:
        super().__init__(total.chain, total.children, (total.size, total.states))

    def compute(self, layout: Layout, *values: Array) -> Array:
        chances = np.moveaxis(self.trellis(*values).marginals(), 2, 0)
        return chances.reshape(self.size, *chances.shape[2:])

    def span(self, *spans: Span) -> Span:
        return 0.0, 1.0


class Links(AlongChain):
    """For some rising steps, the table of each one's state given the state at the one before.

    The rows are all the same for step 0. For any other first step, they are given the step before.
    """

    _passes, is_shared = 3, True

    def __init__(self, total: ChainTotal, steps: Array) -> None:
        super().__init__(total.chain, total.children, (len(steps), total.states, total.states))
        self.steps = steps

    def compute(self, layout: Layout, *values: Array) -> Array:
        links = np.moveaxis(self.trellis(*values).links(), 3, 0)
        links = links.reshape(self.size, *links.shape[2:])
        return products(links, np.append(self.steps[0] - 1, self.steps[:-1]), self.steps)

    def span(self, *spans: Span) -> Span:
        return 0.0, 1.0


class BestPath(AlongChain):
    """The likeliest states, taken together."""

    def __init__(self, total: ChainTotal) -> None:
        super().__init__(total.chain, total.children, total.chain.shape)

    def compute(self, layout: Layout, *values: Array) -> Array:
        return self.as_states(self.trellis(*values).path(None))

    def as_states(self, path: Array) -> Array:
        return path.swapaxes(0, 1).reshape(self.shape + path.shape[2:]) * 1.0
