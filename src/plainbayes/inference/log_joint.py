"""From a graph and its evidence to the terms of the log joint density."""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import DiscreteUniform, Distribution, Exponential, Pmf
from plainbayes.distributions.choice import Choice, Point, by_case
from plainbayes.distributions.families.markov_chain import MarkovChain
from plainbayes.distributions.parametric.plated import Plated
from plainbayes.distributions.symbolic import parents, substituted, symbolic
from plainbayes.errors import ImpossibleDataError, ImproperError, PlainBayesError
from plainbayes.expressions import Constant, Expression, Operand, Variable, in_order
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.linear import linear_pieces, slopes_of
from plainbayes.expressions.solving import conjuncts
from plainbayes.inference import narration
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.evidence import Data, Evidence
from plainbayes.inference.expansions import expansion_of, with_gaps
from plainbayes.inference.graph import Graph, variable_for
from plainbayes.inference.narration.rewrites import expanded, factorised
from plainbayes.inference.observations import data_terms
from plainbayes.inference.plan import Plan
from plainbayes.inference.repeats import count_repeats, refuse_repeats
from plainbayes.inference.rules.chains import terms_of_path
from plainbayes.inference.rules.equations import condition_on_value
from plainbayes.inference.terms import (
    Indicator,
    LogDensity,
    Sealed,
    Validity,
    may_be_invalid,
    variables_of,
)
from plainbayes.inference.validity import require_known_numbers, validity_events


def state(graph: Graph, evidence: Evidence, plan: Plan, keep_all: bool = False) -> None:
    """Fill an empty plan. Barren nodes, with no evidence below them, stay out unless `keep_all`."""
    priors, observations, cuts = _apply_data(graph, evidence, plan, keep_all)
    if keep_all and None in plan.repeated.values():
        refuse_repeats(plan.repeated, frozenset())
    likelihoods = [Sealed(plan.expand(each)) for each in evidence.log_likelihoods]
    events = [_checked_event(plan.expand(event), event) for event in evidence.events]
    readings = [plan.expand(expression) for expression, _ in evidence.readings]
    needed = set(variables_of([*observations, *likelihoods, *events, *cuts, *readings]))
    for variable, distribution in reversed(priors.items()):
        if variable not in needed:
            cuts += validity_events(distribution, priors)
            needed |= variables_of(cuts)
        must_stay = isinstance(distribution, Plated) and not distribution.may_be_barren
        if keep_all or must_stay or variable in needed:
            needed |= {variable, *parents(distribution)}
    for variable, distribution in priors.items():
        if variable in needed:
            require_known_numbers(variable, distribution)
            plan.declare(variable, distribution)
        elif evidence and not distribution.is_proper:
            raise ImproperError(
                f"The posterior of {variable} cannot be normalised: its prior is improper, and no "
                "evidence depends on it. Give it a proper prior, or data."
            )
        else:
            plan.initial_distributions[variable] = distribution
            plan.conditionals.insert(0, Closed(variable, distribution))
    for term in observations + likelihoods:
        plan.learn(term)
    for event in events:
        plan.require(event)
    for event in cuts:
        plan.require(event, Validity)
    for expression, value in evidence.readings:
        condition_on_value(plan, expression, value)
    set_aside = [variable for variable in priors if variable not in needed]
    plan.say(narration.model, graph, evidence, set_aside, list(plan.terms), cuts)
    plan.steps.insert(0, plan.steps.pop())  # It is known last, but told first.


def _apply_data(
    graph: Graph, evidence: Evidence, plan: Plan, is_for_mode: bool
) -> tuple[dict[Variable, Distribution], list[Expression], list[Expression]]:
    """Put the data in the place of their variables.

    Returns the other priors, the data's terms, and what mixed choices need in order to be valid.
    """
    priors: dict[Variable, Distribution] = {}
    terms: list[Expression] = []
    cuts: list[Expression] = []
    inexact: set[Variable] = set()
    for variable, distribution in graph.priors.items():
        given, own = parents(distribution), variable
        if not given.isdisjoint(inexact):
            _refuse_inexact(given & inexact)
        if not given.isdisjoint(plan.repeated):
            _inherit_repeats(plan, variable, distribution, evidence.data.get(variable))
            if plan.repeated[variable] is None:
                continue
        if not plan.definitions.keys().isdisjoint(given):
            known = {v: plan.definitions[v] for v in given if v in plan.definitions}
            distribution = substituted(distribution, known)
        if variable in evidence.data:
            data = evidence.data[variable][-1]
            if data.unseen.any() and isinstance(distribution, MarkovChain):
                # The chain stays hidden, and the states that were seen are its evidence.
                own = plan.definitions[variable] = variable_for(variable.name, distribution)
                priors[own], seen = distribution, np.flatnonzero(~data.unseen)
                terms.append(Indicator(own.at(seen) == Constant(data.lower[seen], variable.name)))
                continue
            if data.unseen.any():
                plan.repeated.pop(variable, None)
                plan.definitions[variable], gaps = with_gaps(variable, distribution, data)
                priors |= gaps
                terms += data_terms(variable, distribution, data, plan.definitions[variable])
                continue
            for data in evidence.data[variable]:
                terms += terms_of_path(data_terms(variable, distribution, data))
            plan.repeated.pop(variable, None)
            if data.is_repeated:
                plan.repeated[variable] = len(data.lower)
            if data.is_exact and data.counts is None:
                plan.definitions[variable] = Constant(data.lower, variable.name)
            else:
                inexact.add(variable)
        else:
            if plan.repeated.get(variable):
                own = plan.definitions[variable] = variable_for(variable.name, distribution)
            if isinstance(distribution, Choice) and distribution.is_mixed:
                cuts += validity_events(distribution, priors)
                plan.definitions[variable], options = _by_option(plan, own, distribution)
                priors |= options
            elif expansion := expansion_of(own, distribution, is_for_mode):
                priors |= expansion.priors
                if expansion.value is own:
                    parts = [(prior, each) for each, prior in expansion.priors.items()]
                    plan.say(factorised, own, "a sum, one part at a time", parts)
                else:
                    plan.definitions[variable] = expansion.value
                    plan.say(expanded, own, *expansion)
            else:
                priors[own] = distribution
    others = [*evidence.events, *evidence.log_likelihoods, *(e for e, _ in evidence.readings)]
    if not variables_of(others).isdisjoint(inexact):
        _refuse_inexact(variables_of(others) & inexact)
    return priors, terms, cuts


def _inherit_repeats(
    plan: Plan, variable: Variable, distribution: Distribution, data: list[Data] | None
) -> None:
    try:
        plan.repeated[variable] = count_repeats(LogDensity(distribution, variable), plan.repeated)
    except PlainBayesError:
        if data:
            raise
        plan.repeated[variable] = None  # It matters only if someone asks about it.
    # Its parent's repeats could be meant for its own repeats, and not for its members.
    if data and data[0].is_repeated and not plan.repeated[variable]:
        refuse_repeats(plan.repeated, parents(distribution))


def _by_option(
    plan: Plan, variable: Variable, choice: Choice
) -> tuple[Expression, dict[Variable, Distribution]]:
    """A mixed choice as an expression in one new unknown for each option, and their priors."""
    values: list[Operand] = []
    priors = {}
    for number, (case, option) in enumerate(zip(choice.cases, choice.options, strict=True), 1):
        if isinstance(option, Point) or (isinstance(option, Pmf) and len(option) == 1):
            values.append(option.value if isinstance(option, Point) else option.values[0])
            continue
        if may_be_invalid(option):
            # Where it is not chosen, its parameters may be anything.
            spare = DiscreteUniform(0, 0) if option.is_discrete else Exponential(rate=1)
            option = symbolic(Choice([case, ~case], [option, spare]))
        own = variable_for(f"{variable}_{number}", option, variable.shape, variable.labels)
        priors[own] = option
        values.append(own)
    chosen = by_case(choice.cases, values, is_covered=True)
    chosen = chosen if chosen.shape == variable.shape else chosen + np.zeros(variable.shape)
    plan.say(narration.options_named, variable, chosen, priors)
    return chosen, priors


def _refuse_inexact(variables: frozenset[Variable]) -> None:
    name = in_order(variables)[0]
    raise PlainBayesError(
        f"Other parts of the model depend on {name}, so its data cannot be censored or counted. "
        f"Give each value, or state the bound as an event, such as m.{name} > 3."
    )


def _checked_event(event: Expression, as_written: Expression) -> Expression:
    for part in conjuncts(event):
        if isinstance(part, Constant) and not part.value.all():
            raise ImpossibleDataError(f"`{as_written}` is impossible, given the data.")
        if is_call(part, np.equal) and never_tie(*part.children):
            raise PlainBayesError(
                f"`{as_written}` has probability zero, since it is about continuous unknowns. Give "
                "a range, or name the quantity and give its value as data: given(name=value)."
            )
    return event


def never_tie(left: Expression, right: Expression) -> bool:
    """Whether the gap between two sides always moves with some continuous unknown."""
    if left.is_all_discrete and right.is_all_discrete:
        return False
    gap = left - right
    for variable in [each for each in gap.variables if not each.is_discrete]:
        slopes = slopes_of(linear_pieces(gap, {variable}))
        if slopes and not any(piece.factor.variables for piece in slopes):
            rows = gap.shape[0] if gap.shape else 1
            scaled = [piece.times(piece.factor) for piece in slopes]
            if np.any(sum(p.matrix(rows) for p in scaled) if scaled[1:] else scaled[0].weights):
                return True
    return False
