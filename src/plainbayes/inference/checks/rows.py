"""The rows of data that can be left out, and the likelihood of each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plainbayes.display.formulas import as_formula, listed
from plainbayes.display.text import rounded
from plainbayes.distributions import (
    Bernoulli,
    Categorical,
    Distribution,
    MultivariateNormal,
    ZeroInflated,
)
from plainbayes.distributions.choice import Choice
from plainbayes.distributions.families.markov_chain import MarkovChain
from plainbayes.distributions.parametric.autoregressive import Autoregressive
from plainbayes.distributions.symbolic import members_of, parents, substituted, symbolic
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Constant, Expression, Variable, as_expression
from plainbayes.inference.checks.components import given_the_others, log_tails, without_component
from plainbayes.inference.evidence import Data, Evidence
from plainbayes.inference.graph import Graph, variable_for
from plainbayes.inference.observations import as_likelihood
from plainbayes.inference.queries import Key, Queries
from plainbayes.inference.terms import LogDensity, LogMass, variables_of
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
    # Where a row equals a point mass and yet came from a density, only a fit can score it.
    have_terms: bool

    @classmethod
    def of(cls, post: Queries, variable: Variable, kept: Variable | None = None) -> Rows:
        """All that were seen. Their `distribution` has the `shape` of the whole.

        It holds `kept` as that was declared. A chain that keeps itself has a row for each step.
        """
        prior = expanded(post, variable, kept)
        if prior.event_shape == (-1,):
            raise PlainBayesError(
                f"The values of {variable} are one draw from {post.graph.priors[variable]!r}, so "
                "they are not rows that can be left out. Compare such models by pb.bayes_factor."
            )
        (data,) = post.evidence.data[variable]
        if data.lower.ndim == 1 and data.counts is None:
            if isinstance(prior, Autoregressive | MultivariateNormal):
                prior = symbolic(given_the_others(prior, post.quantity(variable)))
            elif isinstance(prior, MarkovChain) and kept is variable:
                prior = symbolic(Categorical.unchecked(Constant(np.eye(prior.states)).at(variable)))
            if not prior.event_shape:
                data = data._replace(counts=np.ones(data.lower.shape) * ~data.unseen)
        shape = data.lower.shape[: data.lower.ndim - len(prior.event_shape)]
        counts = np.ones(shape).ravel() if data.counts is None else data.counts.ravel()
        lower, upper = (x.reshape(-1, *prior.event_shape) for x in (data.lower, data.upper))
        columns = np.arange(len(counts)), lower, upper, counts
        whole = cls(variable, prior, shape, *columns, bool(np.isneginf(data.beside_atoms).all()))
        return whole.at(np.flatnonzero(counts))

    def at(self, chosen: Array) -> Rows:
        positions, lower, upper, counts = (column[chosen] for column in self[3:7])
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
        """A vector is never censored, though some of its cells may be missing."""
        return np.ones(self.size, bool) if self.lower.ndim > 1 else self.lower == self.upper

    @property
    def are_states(self) -> bool:
        """Whether they are the steps of a chain, each of which is a sure reading of itself."""
        return self.variable in parents(self.distribution)

    @property
    def left_out(self) -> Array:
        """How much of each row goes: one of its repeats, or the whole of a smaller weight."""
        return np.minimum(self.counts, 1.0)

    def by_censoring(self) -> Iterator[Array]:
        """Sets of rows that can share one term."""
        kinds = np.zeros(self.size)
        if not self.is_exact.all():
            kinds = ~self.is_exact * (1 + np.isinf(self.lower) + 2 * np.isinf(self.upper))
        if isinstance(self.distribution, ZeroInflated) and self.distribution.has_atoms:
            kinds = np.where(self.is_exact & (self.lower == 0), -1, kinds)
        return (np.flatnonzero(kinds == kind) for kind in np.unique(kinds))

    def log_likelihood(self, members: Distribution) -> Expression:
        """That of each row under these distributions. The rows must be censored alike."""
        if self.is_exact.all() and isinstance(members, ZeroInflated) and members.has_atoms:
            source = LogDensity(Bernoulli.unchecked(members.p), Constant(1.0 * (self.lower == 0)))
            return source + self.log_likelihood(members.dist) if self.lower.any() else source
        if self.is_exact.all():
            if isinstance(members, Choice) and members.is_mixed:
                data = Data(self.lower, self.lower, None, False, ())
                members = as_likelihood(self.variable, members, data)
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
        if self.is_exact[row]:
            return as_formula(lower).text if np.ndim(lower) or self.variable.categories else lower
        if np.isinf(lower) or np.isinf(upper):
            return f"≤ {rounded(upper)}" if np.isinf(lower) else f"> {rounded(lower)}"
        return f"{rounded(lower)} to {rounded(upper)}"

    def are_steps(self, graph: Graph) -> bool:
        """Whether they are those of one series, and not separate draws."""
        return graph.priors[self.variable].event_shape != self.distribution.event_shape

    def without(self, row: int, post: Queries) -> tuple[Graph, Evidence]:
        """The model and its evidence with this row left out, and without what follows from it."""
        variable, gone = self.variable, _descendants(post.graph, self.variable)
        priors = {v: prior for v, prior in post.graph.priors.items() if v not in gone}
        fewer = dict(post.evidence.data)
        (data,) = fewer.pop(variable)
        if not self.are_steps(post.graph):
            counts = np.full(self.shape, 1.0 if data.counts is None else data.counts)
            counts.flat[self.positions[row]] -= self.left_out[row]
            data = data._replace(counts=counts)
        elif isinstance(priors[variable], MultivariateNormal):
            kept = np.delete(self.positions, row)
            margin, values = without_component(priors.pop(variable), kept), data.lower[kept]
            priors[variable := variable_for(variable.name, margin)] = margin
            data = Data(values, values, None, False, (None,))
        else:
            is_row = np.arange(*self.shape) == self.positions[row]
            data = data._replace(unseen=data.unseen | is_row)
        fewer[variable] = [data]
        return post.graph._replace(priors=priors), post.evidence._replace(data=fewer)


class Question(NamedTuple):
    """Chances that are wanted for each row: of at most each of `ends`, and of each of `values`.

    For rows that are vectors, the ends go with their components in turn.
    """

    ends: tuple[Array, ...] = ()
    values: tuple[Array, ...] = ()

    @property
    def work(self) -> int:
        """For each row, where that of a density is 1. A tail takes a special function."""
        return 5 * len(self.ends) + len(self.values)

    def at(self, chosen: Array) -> Question:
        return Question(*[tuple(column[chosen] for column in part) for part in self])

    def log_chances(self, members: Distribution) -> list[Expression]:
        if members.event_shape and self.ends:
            sets = np.reshape(self.ends, (-1, *members.event_shape, len(self.ends[0])))
            return [tail for ends in sets for tail in log_tails(members, ends.T)]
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
    if not (found := [rows for v in chosen if (rows := Rows.of(post, v, v)).size]):
        raise PlainBayesError(
            "This needs rows of data, as in m.given(y=[1, 2]), and the posterior has none. An "
            "event or a LogLikelihood has no rows to leave out."
        )
    return found


def outcomes_of(post: Queries) -> list[Variable]:
    """The variables that have data, on which no other evidence depends."""
    data, in_facts = post.evidence.data, _in_facts(post.evidence)
    used = in_facts.union(*[parents(post.graph.priors[v]) for v in informed(post)])
    return [variable for variable in post.graph.priors if variable in data and variable not in used]


def informed(post: Queries) -> set[Variable]:
    """The variables that have evidence at them or below them."""
    found = {*post.evidence.data, *_in_facts(post.evidence)}
    for variable, prior in reversed(post.graph.priors.items()):
        found |= parents(prior) if variable in found else set()
    return found


def readers_of(post: Queries, variable: Variable) -> list[Variable]:
    """The variables whose data bear on this one, or none if any other evidence does."""
    data, priors, known = post.evidence.data, post.graph.priors, informed(post)
    found = [v for v in priors if v in known and variable in parents(priors[v])]
    if variable in _in_facts(post.evidence) or not data.keys() >= set(found):
        return []
    return [variable] if variable in data else found


def _in_facts(evidence: Evidence) -> frozenset[Variable]:
    readings = (expression for expression, _ in evidence.readings)
    return variables_of([*evidence.events, *evidence.log_likelihoods, *readings])


def expanded(post: Queries, variable: Variable, kept: Variable | None = None) -> Distribution:
    """Its distribution, in terms of the unknowns of the solution and of `kept`."""
    prior, plan = post.graph.priors[variable], post.solution.plan
    return symbolic(substituted(prior, {v: plan.expand(v) for v in parents(prior) - {kept}}))


def _descendants(graph: Graph, variable: Variable) -> set[Variable]:
    found = {variable}
    for other, prior in graph.priors.items():
        if not parents(prior).isdisjoint(found):
            found.add(other)
    return found - {variable}
