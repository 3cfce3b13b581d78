"""The values that some of a core's unknowns take under a rule, with their shares."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from plainbayes.expressions import Expression, Points, Variable
from plainbayes.expressions.workload import blocks, without_repeats, work_of
from plainbayes.inference.terms import size_of
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum_by_group
from plainbayes.numerics.tolerances import DEPTH

# In logs, how far below the heaviest node a tail is followed.
DEEPEST = 100.0
# The most numbers of one costly function that are kept.
_MOST_KEPT = 1 << 22


class Nodes:
    """Values of some unknowns, and of costly functions of them, at points that have shares."""

    def __init__(self, values: dict[Expression, Array], log_shares: Array) -> None:
        self.values, self.log_shares = values, log_shares

    @cached_property
    def _sources(self) -> tuple[Array, Array]:
        """The log shares of the points that were merged into these, and which each became."""
        return self.log_shares, np.arange(len(self.log_shares))

    def points(self, block: slice | Array = slice(None)) -> Points:
        return Points({node: value[..., block] for node, value in self.values.items()})

    def keep(self, expressions: list[Expression]) -> None:
        """Evaluate their costly parts that other questions will need too, if there is room."""
        count = len(self.log_shares)
        for node in (x for each in expressions for x in each.nodes() if x.is_shared):
            if node not in self.values and node.variables and size_of([node]) * count <= _MOST_KEPT:
                parts = [self.points(block)[node] for block in blocks(count, work_of([node]))]
                self.values[node] = np.concatenate(parts, axis=-1)

    def blocks(self, expressions: list[Expression]) -> Iterator[tuple[slice, Points]]:
        """The points in blocks, heaviest first."""
        self.keep(expressions)
        parts = list(blocks(len(self.log_shares), work_of(expressions)))
        parts.sort(key=lambda block: -self.log_shares[block].max())
        return ((block, self.points(block)) for block in parts)

    def merged(self, variables: frozenset[Variable]) -> Nodes:
        """Only these unknowns, with each run of points that agree in them made one."""
        kept = [variable for variable in self.values if variable in variables]
        values, runs = without_repeats([self.values[v] for v in kept], len(self.log_shares))
        if runs[-1] + 1 == len(runs):
            return self
        logs = log_sum_by_group(self.log_shares, runs, runs[-1] + 1)
        found = Nodes(dict(zip(kept, values, strict=True)), logs)
        found._sources = self.log_shares, runs
        return found

    def lightest_shares(self) -> list[Array]:
        """The part of each share that comes from each of the two deepest fifths of the logs."""
        logs, runs = self._sources
        depths = logs.max() - logs
        fifths = np.ceil(depths * (5 / min(max(depths.max(), DEPTH), DEEPEST)))
        return [np.bincount(runs, np.exp(logs) * band) for band in (fifths == 4, fifths > 4)]

    def where(self, mask: Array) -> Nodes:
        if mask.all():
            return self
        return Nodes(self.points(mask).values, self.log_shares[mask])
