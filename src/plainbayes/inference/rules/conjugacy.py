"""Updating an unknown in closed form, whatever other unknowns its parameters hold."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from plainbayes.distributions import (
    Categorical,
    Cauchy,
    Dirichlet,
    DiscreteUniform,
    Distribution,
    Exponential,
    Flat,
    Kde,
    Laplace,
    Mixture,
    Multinomial,
    Pareto,
    Pmf,
    PowerLaw,
    StudentT,
    Truncated,
    Uniform,
)
from plainbayes.distributions.symbolic import (
    concrete,
    members_of,
    parents,
    substituted,
    support_of,
    symbolic,
)
from plainbayes.errors import ImproperError
from plainbayes.expressions import Constant, Expression, Variable, as_expression
from plainbayes.expressions.core import is_constant
from plainbayes.expressions.linear import linear_pieces, offset_of
from plainbayes.expressions.solving import greater, is_call, lesser, may_vanish
from plainbayes.expressions.spans import EVERYWHERE
from plainbayes.expressions.vectors import Segments
from plainbayes.inference import narration
from plainbayes.inference.graph import variable_for
from plainbayes.inference.plan import Plan
from plainbayes.inference.rules.kernels import KERNELS, Kernel, compound
from plainbayes.inference.rules.reduction import reduced
from plainbayes.inference.terms import (
    Indicator,
    LogDensity,
    LogMass,
    Sealed,
    unweighted,
    variables_of,
    weighted,
)
from plainbayes.numerics.owners import Owners

# Removing an unknown ties its neighbours together, and discrete ones then share one table.
_MOST_DISCRETE = 3


class Match(NamedTuple):
    """A likelihood whose parameter is slope · x[positions] + offset."""

    term: Expression
    family: Any
    slope: Expression
    offset: Expression
    owners: Owners | None
    statistics: tuple[Any, Any]


def update(plan: Plan, variable: Variable) -> bool:
    """Replace a prior and its likelihoods by the posterior and the probability of the data."""
    own, others = plan.uses(variable)
    likelihoods = [term for term in others if not isinstance(term, Indicator)]
    if own is None or not likelihoods or not _stays_simple(variable, likelihoods):
        return False
    if isinstance(own.distribution, Dirichlet):
        return _update_shares(plan, variable, own, likelihoods)
    if variable.ndim > 1 or variable.table is not None:
        return False
    if _update_largest(plan, variable, own, likelihoods) or _mirror(
        plan, variable, own, likelihoods
    ):
        return True
    cases = [case for term in likelihoods for case in _cases(term)]
    for kernel in KERNELS if not variable.is_discrete else ():
        matches = [match(kernel, variable, case) for case in cases if variable in case.variables]
        if None not in matches and _prior_statistics(kernel, _first_part(own.distribution)):
            bystanders = [case for case in cases if variable not in case.variables]
            return _update_kernel(plan, variable, own, likelihoods, bystanders, kernel, matches)
    return False


def _stays_simple(variable: Variable, likelihoods: list[Expression]) -> bool:
    neighbours = variables_of(likelihoods) - {variable}
    if any(other.shape and other.shape != variable.shape for other in neighbours):
        return False
    return len(likelihoods) == 1 or sum(v.is_discrete for v in neighbours) <= _MOST_DISCRETE


def _cases(term: Expression) -> list[Expression]:
    """Split a term whose parameter is `where(case, a, b)` into one for a and one for b."""
    counts, density = unweighted(term)
    for node in density.children[1:] if isinstance(density, LogDensity) else ():
        if is_call(node, np.where) and all(v.is_discrete for v in node.children[0].variables):
            case, *options = node.children
            parts = [density.substitute({node: option}) for option in options]
            shares = counts * (case * 1.0), counts * (1.0 - case)
            return [x for pair in zip(parts, shares, strict=True) for x in _cases(weighted(*pair))]
    return [term]


def match(kernel: Kernel, variable: Variable, term: Expression) -> Match | None:
    counts, density = unweighted(term)
    if not isinstance(density, LogDensity | LogMass):
        return None
    family, value = density.distribution, density.arguments[0]
    # To outlast a time is to see no event in it.
    is_survival = isinstance(family, Exponential) and is_constant(density.arguments[-1], np.inf)
    if type(family) not in kernel.likelihoods or not (
        isinstance(density, LogDensity) or is_survival
    ):
        return None
    name, statistics = kernel.likelihoods[type(family)]
    parameter = getattr(family, name)
    rest = [
        counts,
        *density.arguments,
        *(getattr(family, n) for n in family.constraints if n != name),
    ]  # type: ignore[attr-defined]
    pieces = None if variable in variables_of(rest) else linear_pieces(parameter, {variable})
    slopes = [piece for piece in pieces or () if piece.variable is not None]
    if pieces is None or len(slopes) != 1 or slopes[0].is_matrix or term.ndim > 1:
        return None
    slope = slopes[0].factor * slopes[0].weights
    offset = offset_of(pieces)
    if not kernel.allows(slope, offset):
        return None
    a, b = (
        (0, slope * np.maximum(value, 0))
        if is_survival
        else statistics(family, value, slope, offset)
    )
    owners = None
    if variable.shape:
        owners = Owners(np.broadcast_to(slopes[0].positions, term.shape or 1), variable.shape[0])
    return Match(term, family, slope, offset, owners, (counts * a, counts * b))


def _summed(rows: Expression, found: Match) -> Expression:
    """The total over a likelihood's rows, or each member's total."""
    if found.owners is not None and found.owners.is_one_each:
        return rows
    if found.owners is None:
        return rows.sum() if rows.shape else rows * float(np.prod(found.term.shape))
    return Segments(
        rows if rows.shape else rows + np.zeros(len(found.owners.index)), found.owners
    ).folded()


def _first_part(prior: Any) -> Any:
    """The family of a prior, under any cut and any mixing."""
    prior = prior.base if isinstance(prior, Truncated) else prior
    if not isinstance(prior, Mixture | Kde) or parents(prior):
        return prior
    parts = prior.components
    if isinstance(parts, Distribution):
        return parts
    is_one_family = len({type(part) for part in parts}) == 1 and hasattr(parts[0], "constraints")
    if not is_one_family or prior.shape or isinstance(parts[0], Uniform):
        return prior
    columns = zip(*[concrete(part).parameters for part in parts], strict=True)
    return parts[0].unchecked(*map(np.array, columns))


def _prior_statistics(kernel: Kernel, family: Any) -> tuple[Any, Any] | None:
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
    matches: Any,
) -> bool:
    prior = own.distribution
    if isinstance(getattr(prior, "base", prior), Mixture | Kde):
        return not variable.shape and _unmix(plan, variable, own)
    sums = [sum(_summed(found.statistics[i], found) for found in matches) for i in (0, 1)]
    start: Any = _prior_statistics(kernel, _first_part(prior))
    a, b = (as_expression(first + total) for first, total in zip(start, sums, strict=True))
    uncut = kernel.posterior(a, b)
    if not parents(uncut) and not np.all(concrete(uncut).valid()):
        return False
    # Where the data may say nothing, a flat prior stays flat, which is no member of the family.
    if any(
        first == 0 and total.variables and may_vanish(total)
        for first, total in zip(kernel.flat, (a, b), strict=True)
        if start is kernel.flat
    ):
        return False
    ends = support_of(uncut)
    least, greatest = support_of(prior)
    lower, upper = greater(ends[0], least), lesser(ends[1], greatest)
    posterior = uncut if lower is ends[0] and upper is ends[1] else Truncated(uncut, lower, upper)
    first = matches[0]
    is_single = (
        len(matches) == 1
        and isinstance(first.term, LogDensity)
        and first.term.shape == variable.shape
    )
    named = None
    if is_single and (first.owners is None or first.owners.is_one_each):
        named = compound(prior, first.family, first.slope, first.offset)
    drawn = [unweighted(term)[1].children[0] for term in likelihoods]
    if named is not None:
        marginal: Expression = LogDensity(named, first.term.value)
    elif any(value.variables and value.shape for value in drawn):
        return False
    else:
        point = kernel.centre(a, b)
        point = point if posterior is uncut else np.minimum(np.maximum(point, lower), upper)
        if point.shape != variable.shape:
            point = point + np.zeros(variable.shape)
        fits = [
            _summed(reduced(plan, found.term).substitute({variable: point}), found)
            if variable.shape == () and found.term.shape and point.variables
            else _summed(found.term.substitute({variable: point}), found)
            for found in matches
        ]
        marginal = _by_bayes_rule(variable, sum(fits), prior, posterior, point)
    _finish(plan, variable, [own, *likelihoods], posterior, marginal, *bystanders)
    plan.say(narration.updated, variable, prior, matches, sums, posterior, marginal)
    return True


def _by_bayes_rule(
    variable: Variable, fit: Any, prior: Distribution, posterior: Distribution, point: Expression
) -> Expression:
    """p(data) = p(data | x) · p(x) / p(x | data), which holds at any one x."""
    logs = fit + LogDensity(prior, point) - LogDensity(posterior, point)
    return Sealed(logs, lambda: narration.chance_of_data(variable, logs.variables))


def _finish(
    plan: Plan,
    variable: Variable,
    old: list[Expression],
    posterior: Distribution,
    *terms: Expression,
) -> None:
    own = LogDensity(posterior, variable)
    plan.replace(old, own, *terms)
    plan.guides[variable] = own.distribution


def _unmix(plan: Plan, variable: Variable, own: LogDensity) -> bool:
    """Name the component of a mixed prior, so that each component is updated on its own."""
    prior = concrete(own.distribution)
    mixture: Any = getattr(prior, "base", prior)
    parts, (lower, upper) = _first_part(prior), prior.support()
    log_weights = np.log(mixture.weights)
    if np.any(lower > parts.support()[0]) or np.any(upper < parts.support()[1]):
        parts = Truncated(parts, lower, upper)
        log_weights = log_weights + parts.log_mass
    count = len(log_weights)
    chooser = Pmf.from_logs(np.arange(count), log_weights)
    component = variable_for(f"component of {variable}", chooser)
    plan.declare(component, chooser)

    def chosen(value: Any, _: int) -> Expression:
        value = as_expression(value)
        return value.at(component) if value.shape else value

    plan.replace([own], LogDensity(parts.map_parameters(chosen), variable))
    plan.say(narration.unmixed, variable, prior, members_of(parts, 0, (count,)), count)
    return True


def _mirror(plan: Plan, variable: Variable, own: LogDensity, likelihoods: list[Expression]) -> bool:
    """With a flat prior and one reading from a symmetric family, the two can change places."""
    reading = likelihoods[0]
    if (
        not isinstance(own.distribution, Flat)
        or variable.range != EVERYWHERE
        or len(likelihoods) > 1
    ):
        return False
    if not isinstance(reading, LogDensity) or not isinstance(
        reading.distribution, StudentT | Cauchy | Laplace
    ):
        return False
    family = reading.distribution
    holders = [child for child in reading.children if variable in child.variables]
    if (
        family.loc is not variable
        or len(holders) > 1
        or reading.shape != variable.shape
        or reading.may_be_invalid
    ):
        return False
    posterior = substituted(family, {variable: reading.value})
    _finish(plan, variable, [own, reading], posterior)
    plan.say(narration.mirrored, variable, posterior)
    return True


def _update_shares(
    plan: Plan, variable: Variable, own: LogDensity, likelihoods: list[Expression]
) -> bool:
    """A Dirichlet adds the counts of each kind."""
    prior: Any = own.distribution
    totals, kinds = np.zeros(variable.shape), variable.shape[-1]
    for term in likelihoods:
        counts, density = unweighted(term)
        family = getattr(density, "distribution", None)
        if not isinstance(density, LogDensity) or not isinstance(family, Categorical | Multinomial):
            return False
        if family.probs is not variable or not isinstance(counts, Constant):
            return False
        if not isinstance(density.value, Constant) or np.isnan(density.value.value).any():
            return False
        seen = density.value.value
        if isinstance(family, Categorical) and variable.ndim == 1:
            totals += np.bincount(
                np.ravel(seen).astype(int), np.ravel(counts.value * np.ones(seen.shape)), kinds
            )
        else:
            seen = seen[..., None] == np.arange(kinds) if isinstance(family, Categorical) else seen
            totals += (counts.value[..., None] * seen).reshape(-1, *variable.shape).sum(axis=0)
    if variable.ndim > 1 and parents(prior):
        return False
    posterior = Dirichlet.unchecked(prior.alphas + totals)
    alphas = posterior.alphas
    point = (
        Constant(alphas.value / alphas.value.sum(-1, keepdims=True))
        if not alphas.variables
        else alphas / alphas.sum()
    )
    fit = sum(term.substitute({variable: point}).sum() for term in likelihoods)
    marginal = _by_bayes_rule(
        variable, fit / max(np.prod(variable.shape[:-1]), 1), prior, posterior, point
    )
    _finish(plan, variable, [own, *likelihoods], posterior, marginal)
    plan.say(narration.updated_shares, variable, prior, totals, posterior)
    return True


def _update_largest(
    plan: Plan, variable: Variable, own: LogDensity, likelihoods: list[Expression]
) -> bool:
    """Values drawn evenly from below an unknown x have likelihood x^−m, for x over the largest."""
    prior = concrete(own.distribution)
    family = getattr(prior, "base", prior)
    allowed: Any = (PowerLaw, DiscreteUniform) if variable.is_discrete else (Pareto, Uniform, Flat)
    if variable.shape or prior.has_unknowns or not isinstance(family, allowed):
        return False
    seen, largest = 0.0, -np.inf
    for term in likelihoods:
        counts, density = unweighted(term)
        even: Any = getattr(density, "distribution", None)
        if (
            not isinstance(density, LogDensity)
            or type(even) is not allowed[1]
            or even.upper is not variable
        ):
            return False
        if len(term.variables) > 1 or not is_constant(even.lower, int(variable.is_discrete)):
            return False
        seen += float((counts + np.zeros(term.shape)).sum().range[0])
        largest = max(largest, density.value.range[1])
    before = family.exponent if isinstance(family, PowerLaw) else getattr(family, "alpha", -1) + 1
    lower, upper = max(prior.support()[0], largest), prior.support()[1]
    if lower > upper - 1e-300 * (not variable.is_discrete) or lower <= 0:
        return False
    if before + seen <= 1 and upper == np.inf:
        raise ImproperError(
            f"The posterior of {variable} cannot be normalised: it falls only as {variable}^−"
            f"{before + seen:g}, whose total is infinite. Cap the prior, make it fall faster, or "
            "add more data."
        )
    if variable.is_discrete:
        posterior: Distribution = PowerLaw(before + seen, lower, upper)
    elif before + seen > 1 and lower < upper:
        posterior = Pareto(before + seen - 1, lower).truncate(None, upper)
    else:
        return False
    point = as_expression(lower)
    fit = sum(term.substitute({variable: point}).sum() for term in likelihoods)
    marginal = _by_bayes_rule(variable, fit, prior, symbolic(posterior), point)
    _finish(plan, variable, [own, *likelihoods], posterior, marginal)
    plan.say(narration.updated_largest, variable, before, seen, largest, posterior)
    return True
