"""Integrating out a plate of group effects that have no closed form, each member on its own."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plainbayes.distributions.symbolic import members_of
from plainbayes.errors import AccuracyError
from plainbayes.expressions import Expression, Points, Variable, as_expression
from plainbayes.expressions.rows import owners_of, row_constants, take
from plainbayes.expressions.solving import Limit, limits_on
from plainbayes.expressions.vectors import Segments
from plainbayes.inference import narration
from plainbayes.inference.concavity import has_one_peak, is_log_concave
from plainbayes.inference.conditionals.base import members_picked, picks_of
from plainbayes.inference.conditionals.plate import Plate
from plainbayes.inference.conditionals.plate_expressions import LogIntegrals
from plainbayes.inference.conditionals.plate_terms import PlateTerms, integrals_in
from plainbayes.inference.plan import Plan
from plainbayes.inference.rules.barren import tightest
from plainbayes.inference.rules.links import in_logs
from plainbayes.inference.rules.sufficient_statistics import kinds_of_row, reduced
from plainbayes.inference.terms import Indicator, is_prior_of_vector, variables_of
from plainbayes.inference.traits import Traits, switches_of
from plainbayes.limits import MAX_COUPLED
from plainbayes.numerics import Array
from plainbayes.numerics.group_index import GroupIndex
from plainbayes.numerics.tolerances import AIM
from plainbayes.numerics.windows import FIRST_WINDOW

_MANY_MEMBERS, _FEW_MEMBERS = 200, 40


def integrate_plate(plan: Plan, keep: frozenset[Variable]) -> bool:
    """Given everything else, the members of a group are independent if no row holds two of them."""
    groups = [
        variable
        for variable in reversed(plan.unknowns)
        if variable.ndim == 1 and variable not in keep
    ]
    # The finest group goes first, so that it nests inside the others.
    if len(groups) > 1:
        groups.sort(key=lambda group: -_members_in_use(plan, group))
    for variable in groups:
        own, others = plan.uses(variable)
        if own is None or own.distribution.event_shape:
            continue
        if any(is_prior_of_vector(term) for term in others):
            continue
        if any(term.ndim > 1 or owners_of(term, variable) is None for term in [own, *others]):
            continue
        terms = [own, *(reduced(plan, term) for term in others)]
        events = [term.event for term in others if isinstance(term, Indicator)]
        switches = [event for term in terms for event in switches_of(term, with_edges=False)]
        is_proved = variable.is_discrete or Traits.MULTIMODAL not in plan.traits[variable]
        is_unimodal = is_proved or has_one_peak(terms, variable) or _are_concave(terms, {variable})
        if not variable.is_discrete and _needs_a_core(variable, terms, switches, is_unimodal):
            continue
        limits = [x for event in events + plan.edges for x in _member_limits(variable, event)]
        lower, upper = tightest(variable, limits, *map(as_expression, variable.range))
        switches = [] if variable.is_discrete else switches
        kinks = [(x.bound, own) for event in switches for x, own in _row_limits(variable, event)]
        rows = [(in_logs(plan, t), owners) for t in terms if (owners := owners_of(t, variable))]
        assert len(rows) == len(terms)
        whole = PlateTerms(variable, rows, own.distribution, lower, upper, kinks, not is_unimodal)
        whole.stated, whole.distinct = terms, _one_of_each_kind(whole)
        members = Plate(whole)
        if not members.log_integrals.variables:
            _check_now(plan, members, terms)
        plan.replace([own, *others], members.log_integrals)
        plan.remove(members)
        plan.say(narration.plate_integrated, variable, [own, *others])
        return True
    return False


def _members_in_use(plan: Plan, group: Variable) -> int:
    """How many are held by some row, apart from their own prior."""
    is_used = np.zeros(group.shape, bool)
    for term in plan.uses(group)[1]:
        owners = owners_of(term, group) if term.ndim < 2 else None
        is_used[... if owners is None else owners.index] = True
    return int(is_used.sum())


def _are_concave(terms: list[Expression], unknowns: set[Variable]) -> bool:
    """An integral is log-concave if its terms are, in its own unknown too (Prékopa)."""
    return all(
        _are_concave(term.terms.stated, {*unknowns, term.terms.variable})
        if isinstance(term, LogIntegrals) and set(term.children) == set(term.inputs)
        else is_log_concave(term, unknowns)
        for term in terms
    )


def _needs_a_core(
    variable: Variable, terms: list[Expression], switches: list[Expression], is_unimodal: bool
) -> bool:
    """A core searches and adapts as the members' rules cannot. It takes an event that is no limit,
    and other doubtful shapes where that leaves it few dimensions."""
    events = [term.event for term in terms if isinstance(term, Indicator)]
    if not all(_row_limits(variable, event) for event in events):
        return True
    if is_unimodal and all(_row_limits(variable, e) for e in switches if variable in e.variables):
        return False
    others = variables_of(terms) - {variable}
    dims = sum(math.prod(other.shape) for other in others if not other.is_discrete)
    if others or len(variable) > _FEW_MEMBERS:
        return len(variable) + dims <= 2
    picks = picks_of(variable, terms[1:])
    return len(members_picked(picks) if picks else variable) <= MAX_COUPLED


def _check_now(plan: Plan, members: Plate, terms: list[Expression]) -> None:
    """Integrals with no unknown left in them belong to no core, which would do this."""
    variable = members.variable
    is_short = variable.is_discrete and np.ptp(variable.range) < FIRST_WINDOW
    is_listed = is_short or variable.table is not None
    if not is_listed and not np.all(Points({})[members.log_integrals] > -np.inf):
        raise plan.no_mass([variable], terms)
    if not integrals_in([members.log_integrals]):
        return
    error = members.log_integrals.calibrate(
        Points({}), np.ones(1), (plan.settings.tol or AIM / 10) / 4
    )
    variables, limit = list(members.variables), plan.settings.limit
    if error > limit:
        raise AccuracyError(narration.inaccurate(variables, variables, error, limit))
    plan.inner_error = max(plan.inner_error, error)


def _one_of_each_kind(terms: PlateTerms) -> tuple[PlateTerms, Array] | None:
    """Members with the same prior and the same counts can share one rule."""
    group, size = terms.variable, terms.size
    is_plain = not (terms.kinks or terms.inner or terms.lower.shape or terms.upper.shape)
    if size < _MANY_MEMBERS or group.is_discrete or not is_plain:
        return None
    if not all(owners.is_one_each for _, owners in terms.rows):
        return None
    alike = {group: Variable("any member") * np.full(size, 2.0)}
    columns: Any = [row_constants(term.substitute(alike)) for term, _ in terms.rows]
    found = None if None in columns else kinds_of_row([x for own in columns for x in own], size)
    if found is None:
        return None
    examples, kinds = found
    fewer = Variable(group.name, examples.shape, within=group.range)
    owners = GroupIndex(np.arange(len(examples)), len(examples))
    rows = [(take(t.substitute({group: fewer.at(kinds)}), examples), owners) for t, _ in terms.rows]
    prior = members_of(terms.prior, examples, group.shape)
    limits = terms.lower, terms.upper
    return PlateTerms(fewer, rows, prior, *limits, (), terms.is_multimodal), kinds


def _member_limits(variable: Variable, event: Expression) -> list[Limit]:
    """The tightest limits on each member that an event about its rows sets."""
    found = []
    for limit, owners in _row_limits(variable, event):
        pick = np.maximum if limit.is_lower else np.minimum
        bound = limit.bound if owners.is_one_each else Segments(limit.bound, owners, pick).folded()
        found.append(limit._replace(bound=bound))
    return found


def _row_limits(variable: Variable, event: Expression) -> list[tuple[Limit, GroupIndex]]:
    """An event as limits, in each of its rows, on the one member that the row holds."""
    picks = picks_of(variable, [event]) if variable in event.variables else []
    places: Any = [variable] if picks is None else picks
    if len({x.signature for x in places}) != 1 or event.ndim > 1 or places[0].shape != event.shape:
        return []
    member = Variable(
        "member", event.shape, is_discrete=variable.is_discrete, within=variable.range
    )
    index = np.arange(event.shape[0]) if picks is None else np.atleast_1d(places[0].positions)
    owners, rows = GroupIndex(index, variable.shape[0]), np.zeros(len(index))
    limits = limits_on(member, event.substitute(dict.fromkeys(places, member))) or []
    return [
        (x._replace(bound=x.bound if x.bound.shape else x.bound + rows), owners) for x in limits
    ]
