"""The rows of data that can be left out, and the likelihood of each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plainbayes.display.formulas import as_formula, listed
from plainbayes.display.text import rounded
from plainbayes.distributions import Bernoulli, Distribution, ZeroInflated
from plainbayes.distributions.choice import Choice
from plainbayes.distributions.parametric.autoregressive import Autoregressive
from plainbayes.distributions.symbolic import members_of, parents, symbolic
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Constant, Expression, Variable, as_expression
from plainbayes.inference.checks.series import given_neighbours
from plainbayes.inference.evidence import Evidence
from plainbayes.inference.graph import Graph
from plainbayes.inference.queries import Key, Queries
from plainbayes.inference.terms import LogDensity, LogMass
from plainbayes.numerics import Array


class Rows(NamedTuple):
    """Some rows of one `variable`, at these `positions` among its data once those are flattened.

    Each was above `lower` and at most `upper`, or exact, and was seen `counts` times.
    """

    variable: Variable
    distribution: Distribution
    shape: tuple[int, ...]
    positions: Array
    lower: Array
    upper: Array
    counts: Array

    @classmethod
    def of(cls, post: Queries, variable: Variable) -> Rows:
        """All that were seen. Their `distribution` has the `shape` of the whole."""
        prior = symbolic(post.solution.plan.expand_distribution(post.graph.priors[variable]))
        if prior.event_shape == (-1,):
            raise PlainBayesError(
                f"The values of {variable} are one draw from {post.graph.priors[variable]!r}, so "
                "they are not rows that can be left out. Compare such models by pb.bayes_factor."
            )
        (data,) = post.evidence.data[variable]
        if isinstance(prior, Autoregressive) and data.lower.ndim == 1 and data.counts is None:
            prior = symbolic(given_neighbours(prior, post.quantity(variable)))
            data = data._replace(counts=np.ones(variable.shape) * ~data.unseen)
        shape = data.lower.shape[: data.lower.ndim - len(prior.event_shape)]
        counts = np.ones(shape).ravel() if data.counts is None else data.counts.ravel()
        lower, upper = (x.reshape(-1, *prior.event_shape) for x in (data.lower, data.upper))
        whole = cls(variable, prior, shape, np.arange(len(counts)), lower, upper, counts)
        return whole.at(np.flatnonzero(counts))

    def at(self, chosen: Array) -> Rows:
        positions, lower, upper, counts = (column[chosen] for column in self[3:])
        return self._replace(positions=positions, lower=lower, upper=upper, counts=counts)

    @property
    def size(self) -> int:
        return len(self.positions)

    @property
    def members(self) -> Distribution:
        """The distribution of each row."""
        return members_of(self.distribution, self.positions, self.shape)

    @property
    def is_exact(self) -> Array:
        return np.asarray(np.reshape(self.lower == self.upper, (self.size, -1)).all(axis=1))

    @property
    def have_terms(self) -> bool:
        """Where a point mass competes with a density, only a fit can tell which a row came from."""
        return not (isinstance(self.distribution, Choice) and self.distribution.is_mixed)

    @property
    def left_out(self) -> Array:
        """How much of each row goes: one of its repeats, or the whole of a smaller weight."""
        return np.minimum(self.counts, 1.0)

    def by_censoring(self) -> Iterator[Array]:
        """Sets of rows that can share one term."""
        kinds = np.zeros(self.size)
        if not self.is_exact.all():
            kinds = ~self.is_exact * (1 + np.isinf(self.lower) + 2 * np.isinf(self.upper))
        if self.distribution.has_atoms:
            kinds = np.where(self.is_exact & (self.lower == 0), -1, kinds)
        return (np.flatnonzero(kinds == kind) for kind in np.unique(kinds))

    def log_likelihood(self, members: Distribution) -> Expression:
        """That of each row under these distributions. The rows must be censored alike."""
        if self.is_exact.all() and isinstance(members, ZeroInflated) and members.has_atoms:
            source = LogDensity(Bernoulli.unchecked(members.p), Constant(1.0 * (self.lower == 0)))
            return source + self.log_likelihood(members.dist) if self.lower.any() else source
        if self.is_exact.all():
            return LogDensity(members, Constant(self.lower))
        least = np.floor(self.lower) + 1 if members.is_integer_valued else self.lower
        ends = (Constant(x[0] if np.isinf(x).all() else x) for x in (least, self.upper))
        return LogMass(members, *ends)

    def name(self, row: int) -> str:
        """As in y[3], with the labels of a group in the place of positions."""
        indices = np.unravel_index(self.positions[row], self.shape) if self.shape else ()
        place: list[object] = list(indices)
        axis = len(self.shape) + len(self.distribution.event_shape) - self.variable.ndim
        if self.variable.labels and axis < len(place):
            place[axis] = self.variable.labels[indices[axis]]
        return self.variable.name + "".join(f"[{each}]" for each in place)

    def shown(self, row: int) -> object:
        """The value of a row, or what is known of it."""
        lower, upper = self.lower[row], self.upper[row]
        if np.all(lower == upper):
            return as_formula(lower).text if np.ndim(lower) or self.variable.categories else lower
        if np.isinf(lower) or np.isinf(upper):
            return f"≤ {rounded(upper)}" if np.isinf(lower) else f"> {rounded(lower)}"
        return f"{rounded(lower)} to {rounded(upper)}"

    def are_steps(self, graph: Graph) -> bool:
        """Whether they are those of one series, and not separate draws."""
        return graph.priors[self.variable].event_shape != self.distribution.event_shape

    def without(self, row: int, post: Queries) -> tuple[Graph, Evidence]:
        """The model and its evidence with this row left out, and without what follows from it."""
        (data,) = post.evidence.data[self.variable]
        if self.are_steps(post.graph):
            data = data._replace(
                unseen=data.unseen | (np.arange(*self.shape) == self.positions[row])
            )
        else:
            counts = np.full(self.shape, 1.0 if data.counts is None else data.counts)
            counts.flat[self.positions[row]] -= self.left_out[row]
            data = data._replace(counts=counts)
        fewer = post.evidence.data | {self.variable: [data]}
        gone = _descendants(post.graph, self.variable)
        priors = {v: prior for v, prior in post.graph.priors.items() if v not in gone}
        return post.graph._replace(priors=priors), post.evidence._replace(data=fewer)


class Question(NamedTuple):
    """Chances that are wanted for each row: of at most each of `ends`, and of each of `values`."""

    ends: tuple[Array, ...] = ()
    values: tuple[Array, ...] = ()

    def at(self, chosen: Array) -> Question:
        return Question(*[tuple(column[chosen] for column in part) for part in self])

    def log_chances(self, members: Distribution) -> list[Expression]:
        tails = [LogMass(members, as_expression(-np.inf), Constant(x)) for x in self.ends]
        return [*tails, *(LogDensity(members, Constant(x)) for x in self.values)]


def observed(post: Queries, name: Key | None) -> list[Rows]:
    """The rows of the variable that is named, or else of each outcome."""
    outcomes = outcomes_of(post)
    if name is not None and (quantity := post.graph.find(name)) not in set(outcomes):
        why = "has no data"
        if quantity in post.evidence.data:
            why = "has data, but other evidence depends on them, so no row can be left out alone"
        hint = f"Name {listed(outcomes)}." if outcomes else "Give data, as in m.given(y=[1, 2])."
        raise PlainBayesError(f"{name} {why}. {hint}")
    chosen = [v for v in outcomes if name is None or v is post.graph.find(name)]
    if not (found := [rows for v in chosen if (rows := Rows.of(post, v)).size]):
        raise PlainBayesError(
            "This needs rows of data, as in m.given(y=[1, 2]), and the posterior has none. An "
            "event or a LogLikelihood has no rows to leave out."
        )
    return found


def outcomes_of(post: Queries) -> list[Variable]:
    """The variables that have data, on which no other evidence depends."""
    evidence = post.evidence
    facts = [*evidence.events, *evidence.log_likelihoods, *(e for e, _ in evidence.readings)]
    used = frozenset().union(*[fact.variables for fact in facts])
    return [
        variable
        for variable in post.graph.priors
        if variable in evidence.data and variable not in used
        if _descendants(post.graph, variable).isdisjoint({*used, *evidence.data})
    ]


def _descendants(graph: Graph, variable: Variable) -> set[Variable]:
    found = {variable}
    for other, prior in graph.priors.items():
        if not parents(prior).isdisjoint(found):
            found.add(other)
    return found - {variable}
