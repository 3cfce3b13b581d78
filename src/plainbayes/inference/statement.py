"""From a graph and its evidence to the terms of one log density."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from plainbayes.display.formulas import as_formula
from plainbayes.distributions import Distribution
from plainbayes.distributions.symbolic import concrete, members_of, parents, substituted, support_of
from plainbayes.errors import ImpossibleDataError, ImproperError, PlainBayesError
from plainbayes.expressions import Constant, Expression, Points, Variable, as_expression, in_order
from plainbayes.expressions.core import is_call
from plainbayes.expressions.linear import linear_pieces, slopes_of
from plainbayes.expressions.solving import conjuncts, limits_on
from plainbayes.inference import narration
from plainbayes.inference.conditionals.closed import Closed
from plainbayes.inference.evidence import Data, Evidence
from plainbayes.inference.graph import Graph, variable_for
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import (
    LogDensity,
    LogMass,
    Sealed,
    parameter_edges,
    variables_of,
    weighted,
)
from plainbayes.numerics import Array


def state(graph: Graph, evidence: Evidence, plan: Plan, keep_all: bool = False) -> None:
    """Fill an empty plan. Unknowns that no evidence depends on are set aside, unless `keep_all`."""
    priors, observations = _apply_data(graph, evidence, plan)
    likelihoods = [Sealed(plan.expand(each)) for each in evidence.log_likelihoods]
    events = [_checked_event(plan.expand(event), event) for event in evidence.events]
    readings = [(plan.expand(expression), value) for expression, value in evidence.readings]
    needed = set(variables_of([*observations, *likelihoods, *events, *(e for e, _ in readings)]))
    for variable, distribution in reversed(priors.items()):
        if variable not in needed and distribution.has_unknowns:
            cuts = [edge for edge in parameter_edges(distribution) if len(edge.variables) == 1]
            events += cuts
            needed |= variables_of(cuts)
        if keep_all or variable in needed:
            needed |= {variable, *parents(distribution)}
    for variable, distribution in priors.items():
        if variable in needed:
            plan.declare(variable, distribution)
        elif evidence and not distribution.is_proper:
            raise ImproperError(
                f"The posterior of {variable} cannot be normalised: its prior is improper, and no "
                "evidence depends on it. Give it a proper prior, or data."
            )
        else:
            plan.guides[variable] = distribution
            plan.conditionals.insert(0, Closed(variable, distribution))
    for term in observations + likelihoods:
        plan.learn(term)
    for event in events:
        plan.require(event)
    for expression, value in readings:
        _pin(plan, expression, value)
    plan.say(
        narration.model, graph, evidence, [v for v in priors if v not in needed], list(plan.terms)
    )


def _apply_data(
    graph: Graph, evidence: Evidence, plan: Plan
) -> tuple[dict[Variable, Distribution], list[Expression]]:
    """Put the data in the place of their variables; give the other priors, and the data's terms."""
    priors, terms = {}, []
    inexact: set[Variable] = set()
    for variable, distribution in graph.priors.items():
        given = parents(distribution)
        if not given.isdisjoint(inexact):
            _refuse_inexact(given & inexact)
        if not given.isdisjoint(plan.definitions):
            distribution = substituted(distribution, plan.definitions)
        if variable in evidence.data:
            for data in evidence.data[variable]:
                terms += _data_terms(variable, distribution, data)
            if data.is_exact and data.counts is None:
                plan.definitions[variable] = Constant(data.lower, variable.name)
            else:
                inexact.add(variable)
        elif distribution.shape not in ((), (1,), variable.shape[: len(distribution.shape)]):
            # A parent was seen many times, so there is one of these for each time.
            repeats = variable_for(variable.name, distribution)
            plan.definitions[variable], priors[repeats] = repeats, distribution
        else:
            priors[variable] = distribution
    others = variables_of([*evidence.events, *evidence.log_likelihoods])
    if not others.isdisjoint(inexact):
        _refuse_inexact(others & inexact)
    return priors, terms


def _refuse_inexact(variables: Any) -> None:
    name = in_order(variables)[0]
    raise PlainBayesError(
        f"Other parts of the model depend on {name}, so its data cannot be censored or counted. "
        f"Give each value, or state the bound as an event, such as m.{name} > 3."
    )


def _data_terms(variable: Variable, distribution: Distribution, data: Data) -> list[Expression]:
    inner = len(distribution.event_shape)
    rows = data.lower.shape[: data.lower.ndim - inner]
    try:
        shape = np.broadcast_shapes(rows, distribution.shape)
    except ValueError:
        shape = None
    if shape != rows:
        raise PlainBayesError(
            f"The data for {variable} have shape {rows}, but its parameters have shape "
            f"{distribution.shape}. Give one value for each."
        )
    if not math.prod(rows):
        return []
    _check_possible(variable, distribution, data)
    if data.is_exact and data.counts is None and len(rows) < 2:
        return [_checked(variable, LogDensity(distribution, Constant(data.lower, variable.name)))]
    counts = np.ones(rows).ravel() if data.counts is None else data.counts.ravel()
    lower, upper = (a.reshape(len(counts), *a.shape[len(rows) :]) for a in (data.lower, data.upper))
    kinds = np.zeros(len(counts)) if data.is_exact else _kinds(lower, upper)
    terms = []
    for kind in np.unique(kinds[counts > 0]):
        chosen = np.flatnonzero((kinds == kind) & (counts > 0))
        members = members_of(distribution, chosen, rows)
        if kind:
            least = np.floor(lower[chosen]) + 1 if distribution.is_discrete else lower[chosen]
            term: Expression = LogMass(
                members, _bound(least, variable), _bound(upper[chosen], variable)
            )
        else:
            term = LogDensity(members, Constant(lower[chosen], variable.name))
        is_counted = np.any(counts[chosen] != 1)
        terms.append(weighted(_checked(variable, term), counts[chosen] if is_counted else 1))
    return terms


def _kinds(lower: Array, upper: Array) -> Array:
    """0 for exact rows, and 1 to 4 for the kinds of censoring."""
    return (lower != upper) * (1 + (lower == -np.inf) + 2 * (upper == np.inf))


def _bound(values: Array, variable: Variable) -> Expression:
    return Constant(values[0] if np.isinf(values).all() else values, variable.name)


def _check_possible(variable: Variable, distribution: Distribution, data: Data) -> None:
    """Refuse data that no value of the unknowns could explain."""
    if variable.categories:
        known = set(variable.categories)
        is_wrong = np.array([label not in known for label in data.lower.flat]).reshape(
            data.lower.shape
        )
        _refuse_rows(
            variable, distribution, data, is_wrong, f"it can be {as_formula(variable.categories)}"
        )
        return
    lower, upper = (
        edge.value
        if isinstance(edge, Constant) and not distribution.event_shape
        else edge.range[side]
        for side, edge in enumerate(support_of(distribution))
    )
    slack = 1e-12 * np.abs(data.lower) if variable.table is not None else 0
    is_exact = data.lower == data.upper
    is_wrong = (data.upper + slack < lower) | (data.lower - slack > upper)
    is_wrong |= np.where(is_exact, np.isinf(data.lower), data.lower >= upper)
    if variable.is_discrete and variable.table is None:
        is_wrong |= is_exact & (data.lower != np.floor(data.lower))
    if is_wrong.any():
        first = np.flatnonzero(is_wrong)[0]
        ends = [
            as_formula(np.broadcast_to(end, is_wrong.shape).flat[first]) for end in (lower, upper)
        ]
        kind = "a whole number from " if variable.is_discrete and variable.table is None else ""
        _refuse_rows(
            variable, distribution, data, is_wrong, f"it can be {kind}{ends[0]} to {ends[1]}"
        )


def _refuse_rows(
    variable: Variable, distribution: Distribution, data: Data, is_wrong: Array, why: str
) -> None:
    if data.counts is not None and data.counts.shape == is_wrong.shape:
        is_wrong = is_wrong & (data.counts > 0)
    if is_wrong.any():
        first = np.flatnonzero(is_wrong)[0]
        lower, upper = as_formula(data.lower.flat[first]), as_formula(data.upper.flat[first])
        fact = (
            f"{variable} = {lower}"
            if lower.text == upper.text
            else f"{lower} < {variable} ≤ {upper}"
        )
        place = f" (at position {first})" if is_wrong.ndim else ""
        raise ImpossibleDataError(
            f"{fact}{place} is impossible under {variable} ~ {concrete(distribution)!r}: {why}. "
            "Check the data, or the model."
        )


def _checked(variable: Variable, term: Expression) -> Expression:
    if not term.variables and not np.all(Points({}, 0)[term] > -np.inf):
        raise ImpossibleDataError(
            f"The data for {variable} are impossible under {concrete(term.distribution)!r}. "  # type: ignore[attr-defined]
            "Check the data, or the model."
        )
    return term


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
            if len(slopes) == 1 or np.any(sum(p.times(p.factor).matrix(rows) for p in slopes)):
                return True
    return False


def _pin(plan: Plan, expression: Expression, value: float) -> None:
    """Condition on the exact value of a continuous expression, by solving it for one unknown."""
    expression = plan.expand(expression)
    candidates = [v for v in in_order(expression.variables) if not v.is_discrete and not v.shape]
    for solve, variable in itertools.product((_by_slope, _by_inverse), reversed(candidates)):
        if found := solve(expression, variable, value):
            solution, stretch = found
            plan.define(variable, solution)
            plan.learn(Sealed(np.log(abs(stretch))))
            plan.say(narration.solved_for, variable, expression, value, solution)
            return
    raise PlainBayesError(
        f"`{expression}` = {as_formula(value)} cannot be solved for one of its unknowns. "
        "Give it some noise, as in m.y = pb.Normal(expression, 0.01), and observe that."
    )


def _by_slope(expression: Expression, variable: Variable, value: float) -> Any:
    """The unknown that gives a linear expression this value, and how fast it moves with that."""
    slopes = slopes_of(linear_pieces(expression, {variable}))
    if not slopes:
        return None
    slope = sum(piece.coefficient for piece in slopes)
    return (value - expression.substitute({variable: as_expression(0)})) / slope, 1 / slope


def _by_inverse(expression: Expression, variable: Variable, value: float) -> Any:
    """The same where the expression only rises with the unknown, or only falls."""
    room = min(abs(value) or 1.0, *(abs(value - end) for end in expression.range))
    step = 1e-5 * room
    found = [limits_on(variable, expression > value + shift) for shift in (-step, 0, step)]
    if not step or any(limits is None or len(limits) > 1 for limits in found):
        return None
    before, at, after = (limit.bound for limits in found for limit in limits or ())
    return at, (after - before) / (2 * step)
