"""The values that some of a core's unknowns take under a rule, with their shares."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from plainbayes.expressions import Expression, Points, Variable
from plainbayes.expressions.workload import blocks, without_repeats, work_of
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum_by_group
from plainbayes.numerics.tolerances import DEPTH

# In logs, how far below the heaviest node a tail is followed.
DEEPEST = 100.0


class Nodes:
    """Values of some unknowns at points whose shares sum to one."""

    def __init__(self, values: dict[Expression, Array], log_shares: Array) -> None:
        self.values, self.log_shares = values, log_shares
        self._shared: dict[Expression, Array] = {}

    @cached_property
    def _sources(self) -> tuple[Array, Array]:
        """The log shares of the points that were merged into these, and which each became."""
        return self.log_shares, np.arange(len(self.log_shares))

    def points(self, block: slice | Array = slice(None)) -> Points:
        return Points({variable: value[block] for variable, value in self.values.items()})

    def blocks(self, expressions: list[Expression]) -> Iterator[tuple[slice, Points]]:
        """The points in blocks, heaviest first. If they make one block, costly parts are kept."""
        parts = list(blocks(len(self.log_shares), work_of(expressions)))
        if len(parts) > 1:
            parts.sort(key=lambda block: -self.log_shares[block].max())
            yield from ((block, self.points(block)) for block in parts)
            return
        points = Points(self.values | self._shared)
        yield parts[0], points
        self._shared |= {node: x for node, x in points.values.items() if node.is_shared}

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
        return Nodes({v: x[mask] for v, x in self.values.items()}, self.log_shares[mask])
