"""The plan: what is left to integrate, how to get back what was removed, and the steps taken."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Concatenate, NamedTuple, ParamSpec

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.distributions import Distribution
from plainbayes.errors import AccuracyError, ImpossibleDataError, LimitError, PlainBayesError
from plainbayes.expressions import Expression, Points, Variable, as_expression, in_order
from plainbayes.expressions.base import Part
from plainbayes.expressions.curvature import AFFINE, curvature_of
from plainbayes.expressions.extremes import for_all_members
from plainbayes.expressions.feasibility import are_contradictory
from plainbayes.expressions.solving import conjuncts
from plainbayes.inference import narration
from plainbayes.inference.bias import Bias
from plainbayes.inference.concavity import is_log_concave
from plainbayes.inference.conditionals.base import Conditional
from plainbayes.inference.narration import Board, Note
from plainbayes.inference.repeats import Repeats, count_repeats
from plainbayes.inference.terms import Indicator, LogDensity, edges_of, variables_of
from plainbayes.inference.traits import Traits, no_traits, traits_of
from plainbayes.limits import MAX_COEFFICIENTS, MAX_COUPLED, MAX_HYPERPARAMETERS, WORST_ERROR
from plainbayes.numerics import Numbers

Facts = ParamSpec("Facts")

# Removing an unknown ties its neighbours together, and discrete ones then share one table.
MOST_TIED_DISCRETE = 3
_FORMS_WITH_NO_LIMIT = (
    "Normal priors on coefficients and group effects that enter each row through one linear "
    "predictor, under a family such as Normal, Student t, Poisson or Binomial, with at most "
    f"{MAX_HYPERPARAMETERS} other unknowns; one set of group effects of which each row uses one; "
)


class Settings(NamedTuple):
    """How a plan is to be solved. Nothing here is part of the problem."""

    # The error that the user asked for, in standard deviations.
    tol: float | None = None
    # Rules and routes that are not used, by name, so that tests can check them against the rest.
    skipped: frozenset[str] = frozenset()
    # An error that will do for this question, where that is more than a posterior's may be.
    slack: float = 0.0
    most_coupled: int = MAX_COUPLED
    # Whether events stay jumps, rather than become limits, and power tails are stretched.
    fallback_coordinates: bool = False
    # The linear bounds that are known to bind. Others are ignored, in the hope that they hold no
    # mass, unless this is None: then nobody will check, and so none is.
    binding_bounds: frozenset[str] | None = None

    @property
    def limit(self) -> float:
        """The error past which an integral is refused."""
        return max(self.tol or WORST_ERROR, self.slack)


class Plan:
    """A log density as a sum of terms, which rules rewrite in place until little is left."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

        # What is left to integrate.
        self.unknowns: dict[Variable, None] = {}
        self.terms: list[Expression] = []
        self._index: tuple[list[Expression], int, dict[Variable, list[Expression]]] = [], 0, {}
        self.log_constant = 0.0
        # The error of integrals that had no unknown left in them, and so went into that constant.
        self.inner_error = 0.0
        self.bias = Bias()

        # What is known of its shape.
        self.traits = no_traits()
        # Whether a prior is improper, so that even a faint level tail means an infinite total.
        self.may_diverge = False
        # Events that the terms already enforce, and that may serve as limits of integration.
        self.edges: list[Expression] = []
        # Every event that is known to hold, even of unknowns that have been removed.
        self.constraints: list[Expression] = []
        # The latest distribution of every variable that there has been, for its rough scale.
        self.initial_distributions: dict[Variable, Distribution] = {}

        # How to get back what was removed.
        self.conditionals: list[Conditional] = []
        self.definitions: dict[Variable, Expression] = {}
        self.repeated: Repeats = {}
        # Bounds that were ignored, which the solution must be checked against.
        self.assumed_within: dict[Expression, tuple[Numbers, Numbers]] = {}

        # For `explain`.
        self.first_priors: dict[Variable, Distribution] = {}
        self.steps: list[Note] = []

    def copy(self, settings: Settings | None = None) -> Plan:
        """A plan that can be rewritten separately, with other settings if they are given."""
        copy = Plan(self.settings)
        for name, value in vars(self).items():
            setattr(copy, name, value.copy() if isinstance(value, list | dict) else value)
        copy.settings = settings or self.settings
        return copy

    def declare(self, variable: Variable, distribution: Distribution) -> None:
        """Add an unknown, and the term for its distribution."""
        self.unknowns[variable] = None
        self.may_diverge |= not distribution.is_proper
        term = LogDensity(distribution, variable)
        self.initial_distributions[variable] = self.first_priors[variable] = term.distribution
        self.learn(term)

    def learn(self, term: Expression) -> None:
        """Add a term that says something new, noting its edges and how it is shaped."""
        if term.variables:
            edges = edges_of(term)
            self.edges += edges
            self.constraints += [term.event] if isinstance(term, Indicator) else edges
            self.note_traits(term)
        self.add(term)

    def note_traits(self, term: Expression) -> None:
        for variable, traits in traits_of(term).items():
            self.traits[variable] |= traits
        if not is_log_concave(term, term.variables):
            self._doubt_one_peak(term.variables)

    def _doubt_one_peak(self, variables: Iterable[Variable]) -> None:
        for variable in variables:
            self.traits[variable] |= Traits.MULTIMODAL

    def require(self, event: Expression, kind: type[Indicator] = Indicator) -> None:
        for part in conjuncts(event):
            rows = for_all_members(part)
            self.learn(kind(part if rows is None else rows))

    def add(self, term: Expression) -> None:
        """Add a term that stands in for others."""
        if term.variables:
            self.terms.append(term)
        else:
            self.log_constant += float(np.fmax(Points({}, 0)[term].sum(), -np.inf))

    def replace(self, old: Iterable[Expression], *new: Expression) -> None:
        gone = set(old)
        self.terms = [term for term in self.terms if term not in gone]
        # An integral of log-concave terms is log-concave (Prékopa), but others taint their result.
        if any(Traits.MULTIMODAL in self.traits[variable] for variable in variables_of(gone)):
            self._doubt_one_peak(variables_of(new))
        for term in new:
            self.add(term)

    def uses(self, variable: Variable) -> tuple[LogDensity | None, list[Expression]]:
        """The term for the variable's own distribution, and the other terms that it is in."""
        own, others = None, []
        for term in self._terms_with(variable):
            if own is None and isinstance(term, LogDensity) and term.value is variable:
                own = term
            else:
                others.append(term)
        return own, others

    def _terms_with(self, variable: Variable) -> list[Expression]:
        """By an index, once it is asked twice of the same list, which only ever grows."""
        terms, count, index = self._index
        if terms is not self.terms or count != len(terms):
            self._index = self.terms, len(self.terms), {}
            return [term for term in self.terms if variable in term.variables]
        for term in () if index else terms:
            for each in term.variables:
                index.setdefault(each, []).append(term)
        return index.get(variable, [])

    def remove(self, conditional: Conditional) -> None:
        """Record how some unknowns follow from the rest, now that no term holds them."""
        self.conditionals.append(conditional)
        for variable in conditional.variables:
            del self.unknowns[variable]
        self.edges = [
            edge for edge in self.edges if edge.variables.isdisjoint(conditional.variables)
        ]

    def define(self, variable: Variable, expression: Expression) -> None:
        """Put an expression in the place of an unknown, everywhere."""
        change = {variable: expression}
        self.unknowns.pop(variable, None)
        self.definitions = {key: e.substitute(change) for key, e in self.definitions.items()}
        self.definitions[variable] = expression
        self.substitute(change)

    def substitute(self, changes: Mapping[Part, Expression]) -> None:
        """Replace parts of the terms and edges."""
        old = variables_of(changes)
        self.edges = [
            e if old.isdisjoint(e.variables) else e.substitute(changes) for e in self.edges
        ]
        affected = [term for term in self.terms if not old.isdisjoint(term.variables)]
        self.replace(affected, *[term.substitute(changes) for term in affected])
        for part, expression in changes.items():
            for variable, heir in itertools.product(part.variables, expression.variables):
                self.traits[heir] |= self.traits[variable] & ~Traits.NON_CENTRED
            if curvature_of(expression, expression.variables) is not AFFINE:
                for heir, traits in traits_of(expression).items():
                    self.traits[heir] |= traits
                self._doubt_one_peak(expression.variables)

    def expand(self, expression: Expression) -> Expression:
        """The expression, in terms of the unknowns that have not been defined away."""
        if not expression.variables.isdisjoint(self.repeated):
            count_repeats(expression, self.repeated)
        if self.definitions.keys().isdisjoint(expression.variables):
            return expression
        return expression.substitute(self.definitions)

    def expand_distribution(self, distribution: Distribution) -> Distribution:
        return distribution.map_parameters(lambda value, _: self.expand(as_expression(value)))

    def no_mass(
        self, variables: list[Variable], terms: list[Expression], ran_out: bool = False
    ) -> PlainBayesError:
        """The error for a search that found nothing: the evidence is impossible only if proved."""
        known = [event.substitute(self.definitions) for event in self.constraints]
        if are_contradictory(known):
            return ImpossibleDataError(narration.impossible(variables, terms))
        return AccuracyError((narration.too_costly if ran_out else narration.not_found)(variables))

    def check_size(self, variables: list[Variable], count: int) -> None:
        """Refuse to integrate over more coupled unknowns than can be done."""
        is_discrete = all(variable.is_discrete for variable in variables)
        most = MAX_COEFFICIENTS if is_discrete else self.settings.most_coupled
        if count > most:
            names = ", ".join(f"{v}{list(v.shape) if v.shape else ''}" for v in variables[:8])
            advice = "" if is_discrete else _FORMS_WITH_NO_LIMIT
            raise LimitError(
                f"{count:,} unknowns ({names}{', …' * (len(variables) > 8)}) are coupled, and no "
                f"exact step removes them; the limit is {most:,}. What would work: {advice}"
                "fewer unknowns, or else a sampler."
            )

    def say(
        self,
        narrate: Callable[Concatenate[Board, Facts], Step],
        *facts: Facts.args,
        **named: Facts.kwargs,
    ) -> None:
        """Note a step. It is put into words only if someone asks."""
        self.steps.append(Note(narrate, *facts, **named))


def connected(
    terms: Iterable[Expression], among: Iterable[Variable]
) -> list[tuple[list[Variable], list[Expression]]]:
    """The variables in `among`, split into sets that share no term, each with its terms."""
    parts: dict[Variable, tuple[list[Variable], list[Expression]]] = {v: ([v], []) for v in among}
    for term in terms:
        found = {id(parts[v]): parts[v] for v in in_order(term.variables) if v in parts}
        if found:
            largest, *others = sorted(found.values(), key=lambda part: -len(part[0]))
            for variables, their_terms in others:
                largest[0].extend(variables)
                largest[1].extend(their_terms)
                parts.update(dict.fromkeys(variables, largest))
            largest[1].append(term)
    return [(in_order(v), t) for v, t in {id(part): part for part in parts.values()}.values()]
