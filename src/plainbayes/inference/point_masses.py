"""Data that equal a point mass of a mixed choice.

A point mass outweighs any density, so the hypotheses that explain the most rows by point masses
take all of the probability. Mostly some explain every such row. But the rest of the evidence may
rule that out, as when y = [0, 1.5] must both come from one option.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Protocol, TypeVar

import numpy as np

from plainbayes.distributions.choice import Choice
from plainbayes.errors import ImpossibleDataError, PlainBayesError
from plainbayes.expressions import Expression, Variable
from plainbayes.inference.evidence import Evidence
from plainbayes.inference.graph import Graph
from plainbayes.numerics import Numbers


class _HasChances(Protocol):
    def prob(self, event: Expression) -> Numbers: ...


Solved = TypeVar("Solved", bound=_HasChances)

# The log weight of a density beside a point mass, while the two compete. It only picks the rows.
_ALL_BUT_IMPOSSIBLE = -1e6


def with_most_point_masses(
    find: Callable[[Graph, Evidence], Solved], graph: Graph, evidence: Evidence
) -> Solved:
    """The posterior in which as many rows come from point masses as can."""
    try:
        return find(graph, evidence)
    except ImpossibleDataError:
        priors = {variable: graph.priors[variable] for variable in evidence.data}
        mixed = {
            v: prior for v, prior in priors.items() if isinstance(prior, Choice) and prior.is_mixed
        }
        if not mixed:
            raise
    trial = find(graph, _weighed(evidence, dict.fromkeys(mixed, _ALL_BUT_IMPOSSIBLE)))
    weights = {
        variable: np.where(trial.prob(_is_discrete(choice)) > 1e-12, -np.inf, 0.0)
        for variable, choice in mixed.items()
    }
    try:
        return find(graph, _weighed(evidence, weights))
    except ImpossibleDataError:
        raise PlainBayesError(
            f"Some values of {', '.join(map(str, mixed))} equal a point of pb.choose, and either "
            "of two sets of them could have come from it, but not both. Give the points some "
            "width, as in pb.Normal(0, 0.01)."
        ) from None


def _is_discrete(choice: Choice) -> Expression:
    pairs = zip(choice.cases, choice.options, strict=True)
    return reduce(operator.or_, [case for case, option in pairs if option.is_discrete])


def _weighed(evidence: Evidence, weights: Mapping[Variable, Numbers]) -> Evidence:
    changed = {
        variable: [data._replace(beside_atoms=weight) for data in evidence.data[variable]]
        for variable, weight in weights.items()
    }
    return evidence._replace(data=evidence.data | changed)
