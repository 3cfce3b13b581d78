"""The density of an averaged conditional: which routes to try, and in what order."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

import numpy as np

from plainbayes.distributions import Distribution, Mixture
from plainbayes.distributions.mixtures.atoms import separated
from plainbayes.distributions.numerical.averages import log_average
from plainbayes.distributions.numerical.series import Series
from plainbayes.distributions.parametric.family import stacked
from plainbayes.distributions.symbolic import (
    at_points,
    concrete,
    parents,
    substituted,
)
from plainbayes.errors import AccuracyError
from plainbayes.expressions import Expression, Index, Points, Variable, as_expression
from plainbayes.expressions.discreteness import has_separate_values
from plainbayes.inference import narration
from plainbayes.inference.answers.averaging import Average
from plainbayes.inference.answers.batches import Batch, spread_to
from plainbayes.inference.answers.marginal import Marginal, Member
from plainbayes.inference.answers.query import Query
from plainbayes.inference.conditionals.base import ConditionalDistribution
from plainbayes.inference.conditionals.plate import Plate
from plainbayes.inference.conditionals.plate_expressions import MemberMoments
from plainbayes.inference.graph import variable_for
from plainbayes.inference.over_core.expectation import heaviest_node
from plainbayes.inference.over_core.member_grids import member_grids
from plainbayes.inference.over_core.mixtures import fine_mixture
from plainbayes.inference.over_core.plate_mixtures import plate_mixture
from plainbayes.inference.over_core.pruning import pruned
from plainbayes.inference.over_core.smoothing import smoothed
from plainbayes.inference.over_core.tables import tables_of_members
from plainbayes.inference.routes import Approximation, Route, most_accurate, within
from plainbayes.inference.terms import may_be_invalid
from plainbayes.inference.traits import is_rough
from plainbayes.limits import MAX_GROUP_DENSITIES
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.tolerances import AIM, FAIR_ERROR

# Past this many members, or at this error, one more integral a member is not worth its time.
_MANY_MEMBERS, GROUP_AIM = 100, 1e-3
# A mixture with few components is quick to query; one with many is a last resort.
_FEW_NODES, _MANY_NODES = 150, 1e5
# Members times nodes, past which quantiles take a noticeable time.
_MANY_COMPONENTS = 1e5
_MASS_AT_POLE = 1e-2
# A new integral has the member among its unknowns, and so about this many times the nodes.
_ONE_MORE_DIMENSION = 5


def density_of_average(
    query: Query, average: Average, member: Member
) -> Approximation[Distribution]:
    core, about = average.core, average.about
    outcome = most_accurate(_routes(query, average, member), core.plan.settings.skipped)
    refusal = partial(narration.inaccurate, about, core.variables, np.inf, core.limit)
    found, error = outcome.required(refusal)
    return Approximation(spread_to(found, average.quantity.shape), core.checked(error, about))


def _routes(query: Query, average: Average, member: Member) -> Iterator[Route[Distribution]]:
    core, law, size = average.core, average.law, math.prod(average.quantity.shape)
    is_costly = bool(average.quantity.shape) or law.distribution is None
    fair = core.plan.settings.tol or max(
        core.good_enough, GROUP_AIM if is_costly else min(10 * core.good_enough, GROUP_AIM)
    )
    is_discrete = has_separate_values(average.quantity)
    if law.source is not None:
        at_cusp = core.plan.settings.tol or max(fair, 2 * FAIR_ERROR)
        yield Route(partial(by_member_grids, average), within(at_cusp))
        yield Route(partial(member_tables if is_discrete else by_smoothing, average), within(fair))
    elif law.distribution is not None:
        coarse = cache(partial(by_mixture, average, _FEW_NODES))

        def by_few_nodes() -> Approximation[Distribution]:
            return _thinned(coarse(), fair) if not is_discrete else coarse()

        @cache
        def is_smooth() -> bool:
            return not (is_discrete or _is_below_rounding(average) or _has_pole(coarse().value))

        def is_final(found: Approximation[Distribution]) -> bool:
            if found.error <= core.good_enough:
                return True
            return found.error <= fair and (_is_large(coarse().value) or not is_smooth())

        yield Route(by_few_nodes, is_final)
        if size <= MAX_GROUP_DENSITIES and is_smooth():
            is_good = within(fair if is_costly else core.good_enough)
            yield Route(partial(by_smoothing, average), is_good)
        yield Route(partial(by_mixture, average, _MANY_NODES / size), within(fair))
    elif average.given_plate is not None:
        yield Route(partial(by_plate_mixture, average), within(fair))
    if size <= _MANY_MEMBERS or (law.source is None and law.distribution is None):
        work = size * core.work_of_rule * _ONE_MORE_DIMENSION
        find = partial(by_new_integrals, query, average, member)
        yield Route(find, within(fair), partial(core.allowance, work))


def by_mixture(average: Average, most_nodes: float) -> Approximation[Distribution]:
    moments = None
    with suppress(AccuracyError):  # moments can be out of reach where probabilities are not
        moments = average.moments if average.has_quick_moments else None
    return fine_mixture(average.core, average.conditional, average.quantity, moments, most_nodes)


def by_plate_mixture(average: Average) -> Approximation[Distribution] | None:
    solution, family = average.solution, average.given_plate
    assert family is not None
    plate, parameters = solution.first_eliminated(parents(family)), []
    for value in family.parameters:
        value = as_expression(value) + np.zeros(average.quantity.shape)
        if isinstance(plate, Plate) and plate.variable in value.variables:
            own = plate.distribution_of(value, solution.plan)
            value = own and own.source
        if value is None or any(variable.shape for variable in value.variables):
            return None
        parameters.append(value)
    core, moved = solution.core_for(parameters)
    return plate_mixture(core, family, moved)


def _is_large(found: Distribution) -> bool:
    components = len(found.weights) if isinstance(found, Mixture) else 0
    return math.prod(found.shape) * components > _MANY_COMPONENTS


def _thinned(found: Approximation[Distribution], fair: float) -> Approximation[Distribution]:
    """A long batch of mixtures with fewer components, if that loses little."""
    mixture, error = found
    is_long = len(mixture.shape) == 1 and mixture.shape[0] > _MANY_MEMBERS
    if isinstance(mixture, Mixture) and is_long and _is_large(mixture):
        few, loss = pruned(mixture)
        if loss <= max(error, fair / 5):
            return Approximation(few, max(error, loss))
    return found


def _is_below_rounding(average: Average) -> bool:
    """Whether the conditional is so narrow, for its place, that a rule inside it would be noise."""
    core, law = average.unfolded
    points = heaviest_node(core, law.parents)
    return bool(np.any(points[law.variance] < (1e-8 * points[law.mean]) ** 2))


def _has_pole(mixture: Distribution) -> bool:
    """Whether some member has real mass so near an edge that no grid could resolve it."""
    (lower, upper), near = map(np.asarray, mixture.support()), 1e-9 * mixture.bulk()[1]
    is_bounded = np.isfinite(lower).all(), np.isfinite(upper).all()
    below = is_bounded[0] and np.any(mixture.raw_cdf(lower + near) > _MASS_AT_POLE)
    return bool(below or (is_bounded[1] and np.any(mixture.raw_sf(upper - near) > _MASS_AT_POLE)))


def by_smoothing(average: Average) -> Approximation[Distribution]:
    """From a rule for each member at each of the core's nodes."""
    core, (distribution, *_, source) = average.unfolded
    if distribution is None:
        return smoothed(core, source, source.cloud, average.quantity.range, average.quantity.shape)
    draw = variable_for("draw", distribution, distribution.shape or (1,))
    terms = Plate.of(draw, distribution).terms
    source = MemberMoments(terms, draw, terms.rows[0][1])
    has_kinks = any(is_rough(as_expression(value)) for value in distribution.parameters)
    return smoothed(
        core, source, source.cloud, average.quantity.range, distribution.shape, has_kinks
    )


def by_member_grids(average: Average) -> Approximation[Distribution] | None:
    core, law = average.unfolded
    return member_grids(core, law.source)


def member_tables(average: Average) -> Approximation[Distribution]:
    core, law = average.unfolded
    tables = tables_of_members(core, law.source)
    return Approximation(Batch(tables) if average.quantity.shape else tables[0], core.error)


def by_new_integrals(query: Query, average: Average, member: Member) -> Approximation[Distribution]:
    """With the quantity's own unknowns in the integral, one member at a time."""
    expression, solution = average.quantity, query.solution
    if expression.shape:
        return density_of_members(member, expression.shape[0])
    effects = solution.first_eliminated(expression.variables)
    closed = average.law.distribution
    if isinstance(effects, Plate) and isinstance(expression, Index) and closed is None:
        own = effects.member(expression.positions, solution.plan)
        if not parents(own):
            return Approximation(concrete(own), solution.error)
        return by_mixture(
            Average(solution, ConditionalDistribution.of(own), expression, average.about),
            _FEW_NODES,
        )
    unknown = [value for value in closed.parameters if value.variables] if closed else []
    if has_separate_values(expression) and len(unknown) == 1 and not unknown[0].shape:
        return _compound(average, unknown[0], query.marginal(unknown[0]))
    found = query.over_core(expression, average.about)
    if isinstance(found, Marginal):
        return found.resolution
    return Approximation(found, max(found.quantile_error, solution.error))


def _compound(
    average: Average, parameter: Expression, marginal: Distribution
) -> Approximation[Distribution]:
    """A count with one unknown parameter: each probability is an average over that parameter."""
    assert average.law.distribution is not None
    single, mixing = Variable("parameter"), getattr(marginal, "resolved", marginal)
    conditional = substituted(average.law.distribution, {parameter: single})
    parts, weights = [mixing], np.ones(1)
    if mixing.has_atoms:
        whole = separated(mixing)
        parts, weights = whole.parts, whole.weights

    def log_pmf(counts: Array) -> Array:
        def given(x: Array, rows: Array) -> Array:
            batch = at_points(conditional, Points({single: x}, 2))
            return np.where(batch.valid(), batch.log_density(counts[rows, None]), -np.inf)

        logs = [log_average(part, given, counts.shape, noise=AIM / 100) for part in parts]
        return log_sum(np.stack(logs, axis=-1) + np.log(weights), axis=-1)

    typical = at_points(conditional, Points({single: np.asarray(mixing.bulk()[0])}, 0))
    lower, upper = average.quantity.range
    series = Series(log_pmf, lower, upper, start=float(typical.raw_mean()), head=32, tol=AIM / 10)
    # Where no parameter is invalid, the probabilities must add up to 1 as they are.
    lost = 0.0 if may_be_invalid(average.law.distribution) else abs(series.log_total)
    return Approximation(series, max(series.error, lost, marginal.quantile_error))


def density_of_members(member: Member, size: int) -> Approximation[Distribution]:
    members = [member(position) for position in range(size)]
    error = max(each.quantile_error for each in members)
    return Approximation(stacked(members) or Batch(members), error)
