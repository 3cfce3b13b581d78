"""Updating an unknown in closed form, whatever other unknowns its parameters hold."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plainbayes.distributions import (
    Dirichlet,
    Distribution,
    Exponential,
    Flat,
    Kde,
    Mixture,
    Truncated,
    Uniform,
)
from plainbayes.distributions.families.log_uniform import LogUniform
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import concrete, parents, support_of, uncut
from plainbayes.expressions import Call, Constant, Expression, Variable, as_expression, where
from plainbayes.expressions.calls import is_call, is_constant
from plainbayes.expressions.linear import linear_pieces, offset_of, slopes_of
from plainbayes.expressions.rows import take
from plainbayes.expressions.solving import greater, lesser, limits_on, may_vanish
from plainbayes.expressions.vectors import Segments
from plainbayes.inference import narration
from plainbayes.inference.plan import MOST_TIED_DISCRETE, Plan
from plainbayes.inference.rules.conjugate_pairs import (
    by_bayes_rule,
    finish,
    swap_location,
    update_largest,
    update_shares,
)
from plainbayes.inference.rules.exponential_families import (
    KERNELS,
    Kernel,
    Statistic,
    Statistics,
    compound,
)
from plainbayes.inference.rules.mixtures import family_of, unmix
from plainbayes.inference.rules.sufficient_statistics import reduced
from plainbayes.inference.terms import (
    Indicator,
    LogDensity,
    LogMass,
    UpdatedPrior,
    unweighted,
    variables_of,
    weighted,
)
from plainbayes.numerics.group_index import GroupIndex


class Match(NamedTuple):
    """A likelihood whose parameter is slope · x[positions] + offset."""

    term: Expression
    family: Family
    slope: Expression
    offset: Expression
    owners: GroupIndex | None
    statistics: tuple[Expression, Expression]


def update(plan: Plan, variable: Variable) -> bool:
    """Replace a prior and its likelihoods by the posterior and the probability of the data."""
    own, others = plan.uses(variable)
    likelihoods = [term for term in others if not isinstance(term, Indicator)]
    if own is None or not likelihoods or not _stays_simple(variable, likelihoods):
        return False
    if _gains_nothing(variable, others):
        return False
    if isinstance(own.distribution, Dirichlet):
        return update_shares(plan, variable, own, likelihoods)
    if variable.ndim > 1 or variable.table is not None:
        return False
    if any(pair(plan, variable, own, likelihoods) for pair in (update_largest, swap_location)):
        return True
    cases = [case for term in likelihoods for case in _cases(term)]
    for kernel in KERNELS if not variable.is_discrete else ():
        start = _prior_statistics(kernel, family_of(own.distribution))
        if start is None:
            continue
        held = [case for case in cases if variable in case.variables]
        matches = [found for case in held if (found := _match(kernel, variable, case))]
        if len(matches) < len(held):
            continue
        if isinstance(uncut(own.distribution), Mixture | Kde):
            return not variable.shape and unmix(plan, variable, own)
        bystanders = [_counted_rows(case) for case in cases if variable not in case.variables]
        return _update_kernel(plan, variable, own, likelihoods, bystanders, kernel, start, matches)
    return False


def _stays_simple(variable: Variable, likelihoods: list[Expression]) -> bool:
    neighbours = variables_of(likelihoods) - {variable}
    if any(other.shape and other.shape != variable.shape for other in neighbours):
        return False
    return len(likelihoods) == 1 or sum(v.is_discrete for v in neighbours) <= MOST_TIED_DISCRETE


def _gains_nothing(variable: Variable, terms: list[Expression]) -> bool:
    # Two unknowns that events hold in place would update each other for ever.
    if any(isinstance(term, UpdatedPrior) and isinstance(term.value, Variable) for term in terms):
        return True
    # An event that is no limit keeps this one in, and its update would seal the others in too.
    events = [term.event for term in terms if isinstance(term, Indicator)]
    neighbours = variables_of(term for term in terms if not isinstance(term, Indicator))
    return not variable.shape and any(
        len(event.variables & neighbours) > 1 and not limits_on(variable, event) for event in events
    )


def _cases(term: Expression) -> list[Expression]:
    """Split a term whose parameter is `where(case, a, b)` into one for a and one for b."""
    counts, density = unweighted(term)
    for node in density.children[1:] if isinstance(density, LogDensity) else ():
        if is_call(node, np.where) and node.children[0].is_all_discrete:
            case, *options = node.children
            parts = [density.substitute({node: option}) for option in options]
            shares = counts * (case * 1.0), counts * (1.0 - case)
            return [x for pair in zip(parts, shares, strict=True) for x in _cases(weighted(*pair))]
    return [term]


def _counted_rows(term: Expression) -> Expression:
    """The term without the rows that count for nothing, since those may be undefined."""
    counts = unweighted(term)[0]
    if not isinstance(counts, Constant) or counts.value.all():
        return term
    rows = np.flatnonzero(np.broadcast_to(counts.value, term.shape))
    return take(term, rows) if len(rows) else as_expression(0)


def _match(kernel: Kernel, variable: Variable, term: Expression) -> Match | None:
    counts, density = unweighted(term)
    if not isinstance(density, LogDensity | LogMass):
        return None
    family, value = density.distribution, density.arguments[0]
    if not isinstance(family, Family) or type(family) not in kernel.likelihoods:
        return None
    # To outlast a time is to see no event in it.
    is_survival = isinstance(family, Exponential) and is_constant(density.arguments[-1], np.inf)
    if isinstance(density, LogMass) and not is_survival:
        return None
    name, statistics = kernel.likelihoods[type(family)]
    parameter = getattr(family, name)
    rest = [getattr(family, other) for other in family.constraints if other != name]
    rest += [counts, *density.arguments]
    pieces = None if variable in variables_of(rest) else linear_pieces(parameter, {variable})
    slopes = slopes_of(pieces)
    if pieces is None or len(slopes) != 1 or slopes[0].is_matrix or term.ndim > 1:
        return None
    slope = slopes[0].coefficient
    offset = offset_of(pieces)
    if not kernel.allows(slope, offset):
        return None
    a, b = (
        (0, slope * Call.of(np.maximum, value, 0))
        if is_survival
        else statistics(family, value, slope, offset)
    )
    owners = None
    if variable.shape:
        owners = GroupIndex(
            np.broadcast_to(slopes[0].positions, term.shape or 1), variable.shape[0]
        )
    return Match(term, family, slope, offset, owners, (_counted(term, a), _counted(term, b)))


def _counted(term: Expression, statistic: Statistic) -> Expression:
    """What each row adds. One that counts for nothing adds nothing, even if it is undefined."""
    counts, statistic = unweighted(term)[0], as_expression(statistic)
    if statistic.shape not in ((), term.shape):
        statistic = statistic + np.zeros(term.shape)
    if counts.range[0] > 0 or np.isfinite(statistic.range).all():
        return counts * statistic
    return where(counts == 0, 0, counts * statistic)


def _summed(rows: Expression, found: Match) -> Expression:
    """The total over a likelihood's rows, or each member's total."""
    if found.owners is not None and found.owners.is_one_each:
        return rows
    if found.owners is None:
        return rows.sum() if rows.shape else rows * float(np.prod(found.term.shape))
    rows = rows if rows.shape else rows + np.zeros(len(found.owners.index))
    return Segments(rows, found.owners).folded()


def _prior_statistics(kernel: Kernel, family: Distribution) -> Statistics | None:
    if isinstance(family, Uniform | Flat):
        return kernel.flat
    return kernel.priors[type(family)](family) if type(family) in kernel.priors else None


def _update_kernel(
    plan: Plan,
    variable: Variable,
    own: LogDensity,
    likelihoods: list[Expression],
    bystanders: list[Expression],
    kernel: Kernel,
    start: Statistics,
    matches: list[Match],
) -> bool:
    prior = own.distribution
    sums = [sum(_summed(found.statistics[i], found) for found in matches) for i in (0, 1)]
    a, b = (as_expression(first + total) for first, total in zip(start, sums, strict=True))
    posterior = _posterior(kernel, prior, a, b)
    if posterior is None:
        return False
    marginal = None if own.may_be_invalid else _named_marginal(variable, prior, matches)
    if marginal is None:
        drawn = [unweighted(term)[1].children[0] for term in likelihoods]
        if any(value.variables and value.shape for value in drawn):
            return False
        point = kernel.centre(a, b) + np.zeros(variable.shape)
        if isinstance(posterior, Truncated):
            point = Call.of(np.minimum, np.maximum(point, posterior.lower), posterior.upper)
        # A fit that holds other unknowns is evaluated again and again, so it is worth shortening.
        is_repeated = bool(point.variables) and not variable.shape
        terms = [reduced(plan, found.term) if is_repeated else found.term for found in matches]
        fits = [
            _summed(term.substitute({variable: point}), found)
            for term, found in zip(terms, matches, strict=True)
        ]
        marginal = by_bayes_rule(variable, sum(fits), prior, posterior, point)
    finish(plan, variable, [own, *likelihoods], posterior, marginal, *bystanders)
    plan.say(narration.updated, variable, prior, matches, sums, posterior, marginal)
    return True


def _posterior(
    kernel: Kernel, prior: Distribution, a: Expression, b: Expression
) -> Distribution | None:
    """The family with these statistics, cut to the prior's range; None if there may be none."""
    family = kernel.posterior(a, b)
    if not parents(family) and not np.all(concrete(family).valid()):
        return None
    # Where the data may say nothing, a flat prior stays flat.
    is_vague = not prior.is_proper or isinstance(uncut(prior), Uniform | LogUniform)
    if is_vague and any(total.variables and may_vanish(total) for total in (a, b)):
        return None
    ends, (least, greatest) = support_of(family), support_of(prior)
    lower, upper = greater(ends[0], least), lesser(ends[1], greatest)
    return family if lower is ends[0] and upper is ends[1] else Truncated(family, lower, upper)


def _named_marginal(
    variable: Variable, prior: Distribution, matches: list[Match]
) -> Expression | None:
    """The density of the data as that of a family, where each member has just one observation."""
    term, family, slope, offset, owners, _ = matches[0]
    if len(matches) > 1 or not isinstance(term, LogDensity) or term.shape != variable.shape:
        return None
    if term.may_be_invalid:
        return None
    named = compound(prior, family, slope, offset) if owners is None or owners.is_one_each else None
    return None if named is None else LogDensity(named, term.value)
