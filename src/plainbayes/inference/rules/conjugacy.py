"""Updating an unknown in closed form, whatever other unknowns its parameters hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plainbayes.distributions import (
    Dirichlet,
    Distribution,
    Kde,
    Mixture,
    Truncated,
)
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import concrete, parents, support_of, uncut
from plainbayes.errors import ImproperError
from plainbayes.expressions import Call, Constant, Expression, Variable, as_expression, where
from plainbayes.expressions.calls import is_call, is_constant
from plainbayes.expressions.linear import linear_pieces, offset_of, slopes_of
from plainbayes.expressions.powers import at_one, power_in
from plainbayes.expressions.rows import take
from plainbayes.expressions.solving import greater, lesser, limits_on, may_vanish
from plainbayes.expressions.vectors import Segments
from plainbayes.inference import narration
from plainbayes.inference.narration.scales import diverges, updated_power
from plainbayes.inference.plan import MOST_TIED_DISCRETE, Plan
from plainbayes.inference.rules.conjugate_pairs import (
    by_bayes_rule,
    finish,
    swap_location,
    update_largest,
    update_shares,
)
from plainbayes.inference.rules.exponential_families import (
    BETA,
    GAMMA,
    KERNELS,
    NORMAL,
    RATES,
    Kernel,
    Link,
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
from plainbayes.numerics import Array
from plainbayes.numerics.group_index import GroupIndex
from plainbayes.numerics.tolerances import TINY


class Match(NamedTuple):
    """A likelihood whose `parameter` is slope · x[positions]^exponent + offset."""

    term: Expression
    family: Family
    parameter: str
    slope: Expression
    offset: Expression
    exponent: float
    owners: GroupIndex | None
    # Its two statistics for each row, and the power of x that the second multiplies.
    statistics: tuple[Expression, Expression]
    power: float | None
    # For a derivation: what a row with any value adds to a Gamma's shape and rate.
    spelt: Callable[[Expression], tuple[Statistic, Statistic]]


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
        start = kernel.start(family_of(own.distribution))
        if start is None:
            continue
        held = [case for case in cases if variable in case.variables]
        matches = [found for case in held if (found := _match(kernel, variable, case))]
        powers = {start.power, *(found.power for found in matches)} - {None}
        if len(matches) < len(held) or len(powers) > 1:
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
    name, seen, outlasted = kernel.likelihoods[type(family)]
    is_survival = isinstance(density, LogMass) and is_constant(density.arguments[-1], np.inf)
    statistics = seen if isinstance(density, LogDensity) else outlasted if is_survival else None
    rest = [getattr(family, other) for other in family.constraints if other != name]
    if not statistics or term.ndim > 1:
        return None
    if variable in variables_of([*rest, counts, *density.arguments]):
        return None
    # Integrating a scale out would give its neighbours heavy tails, which cost a quadrature more
    # than its own dimension does.
    has_neighbours = any(_is_costly(other, variable) for other in term.variables - {variable})
    if kernel is GAMMA and has_neighbours and not isinstance(family, RATES):
        return None
    link, positions = _link(getattr(family, name), variable)
    if link is None or not kernel.allows(link) or (has_neighbours and link.exponent != 1):
        return None
    if (found := statistics(family, value, link)) is None:
        return None
    owners = None
    if variable.shape:
        owners = GroupIndex(np.broadcast_to(positions, term.shape or 1), variable.shape[0])
    counted = _counted(term, found.a), _counted(term, found.b)

    def spelt(y: Expression) -> tuple[Statistic, Statistic]:
        a, b, power = statistics(family, y, link._replace(exponent=1.0)) or found
        return a / (power or 1), b

    return Match(term, family, name, *link, owners, counted, found.power, spelt)


def _is_costly(neighbour: Variable, variable: Variable) -> bool:
    """Whether it is left to a quadrature, to which the unknown would add only one dimension."""
    return not neighbour.is_discrete and (bool(neighbour.shape) or not variable.shape)


def _link(parameter: Expression, variable: Variable) -> tuple[Link | None, Array | int]:
    """How the parameter depends on the unknown, and which of its members each row holds."""
    pieces = linear_pieces(parameter, {variable})
    slopes = slopes_of(pieces)
    if pieces is not None and len(slopes) == 1 and not slopes[0].is_matrix:
        return Link(slopes[0].coefficient, offset_of(pieces)), slopes[0].positions
    if power := power_in(parameter, variable):
        slope = at_one(parameter, variable)
        slope = as_expression(slope.range[0]) if slope.range[0] == slope.range[1] else slope
        return Link(slope, as_expression(0), power.exponent), power.positions
    return None, 0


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
    power = matches[0].power
    start = start._replace(power=power)
    total = Statistics(as_expression(start.a + sums[0]), as_expression(start.b + sums[1]), power)
    posterior = _posterior(kernel, prior, start, total)
    if posterior is None:
        if len(plan.uses(variable)[1]) == len(likelihoods):
            _refuse_if_improper(kernel, variable, prior, total)
        return False
    marginal = None if own.may_be_invalid else _named_marginal(variable, prior, matches)
    if marginal is None:
        drawn = [unweighted(term)[1].children[0] for term in likelihoods]
        if any(value.variables and value.shape for value in drawn):
            return False
        point = kernel.centre(*total) + np.zeros(variable.shape)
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
    is_by_rate = all(isinstance(x.family, RATES) and x.exponent == 1 for x in matches)
    if power is None or is_by_rate:
        plan.say(narration.updated, variable, prior, matches, sums, posterior, marginal)
    else:
        shown = (start.a / power, start.b), (sums[0] / power, sums[1]), power
        plan.say(updated_power, variable, prior, matches, shown, posterior, marginal)
    return True


def _posterior(
    kernel: Kernel, prior: Distribution, start: Statistics, total: Statistics
) -> Distribution | None:
    """The family with these statistics, cut to the prior's range; None if there may be none."""
    family = kernel.posterior(*total)
    if not parents(family) and not np.all(concrete(family).valid()):
        return None
    # What a vague prior leaves to the data, they may not supply.
    for pair in zip(kernel.positives(*start), kernel.positives(*total), strict=True):
        first, last = map(as_expression, pair)
        if first.range[0] <= 0 and not first.variables:
            if may_vanish(last) if last.variables else last.range[0] < TINY:
                return None
            if last.range[1] <= 0:
                return None
    pull = as_expression(total.b)
    if kernel is NORMAL and start.a is kernel.flat.a and pull.variables and may_vanish(pull):
        return None
    ends, (least, greatest) = support_of(family), support_of(prior)
    lower, upper = greater(ends[0], least), lesser(ends[1], greatest)
    return family if lower is ends[0] and upper is ends[1] else Truncated(family, lower, upper)


def _refuse_if_improper(
    kernel: Kernel, variable: Variable, prior: Distribution, total: Statistics
) -> None:
    """Raise if the prior reaches an end of the range at which the kernel's integral diverges."""
    # A high power of the data may have underflowed to 0.
    if kernel is NORMAL or abs(total.power or 1) > 2:
        return
    if not isinstance(total.a, Constant) or not isinstance(total.b, Constant):
        return
    a, b = (np.broadcast_to(x.value, variable.shape) for x in (total.a, total.b))
    if kernel is BETA:
        ends = {0.0: (a <= 0, a), 1.0: (b <= 0, b)}
    else:
        # The exponential brings the density down at one end, unless b is 0.
        is_rising = (total.power or 1) > 0
        ends = {
            0.0: ((a <= 0) & (is_rising | (b == 0)), a),
            np.inf: ((a >= 0) & ((not is_rising) | (b == 0)), a),
        }
    lower, upper = support_of(prior)
    for end, (members, powers) in ends.items():
        if members.any() and lower.range[1] <= end <= upper.range[0]:
            first = int(members.argmax())
            subject = take(variable, first) if variable.shape else variable
            if kernel is BETA:
                lacks = "no trials of one outcome"
            elif b.flat[first] == 0:
                lacks = "no exposure" if total.power == 1 else "no spread"
            else:
                lacks = "too few values or events"
            raise ImproperError(diverges(subject, end, powers.flat[first] - 1, lacks))


def _named_marginal(
    variable: Variable, prior: Distribution, matches: list[Match]
) -> Expression | None:
    """The density of the data as that of a family, where each member has just one observation."""
    term, family, parameter, slope, offset, exponent, owners, *_ = matches[0]
    if len(matches) > 1 or not isinstance(term, LogDensity) or term.shape != variable.shape:
        return None
    if term.may_be_invalid:
        return None
    if owners is not None and not owners.is_one_each:
        return None
    named = compound(prior, family, slope, offset, exponent, parameter)
    return None if named is None else LogDensity(named, term.value)
