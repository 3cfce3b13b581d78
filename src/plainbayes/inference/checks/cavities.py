"""Each row's distribution given the other rows, and the unknowns that many rows share.

Whatever a row may have largely to itself, such as its group's effect, is integrated out here under
its cavity. What is left is moved little by any one row, and so can be reweighted.
"""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import Distribution, LogNormal, Normal
from plainbayes.expressions import Expression, Points, Variable, as_expression
from plainbayes.expressions.rows import owners_of
from plainbayes.expressions.workload import work_of
from plainbayes.inference.checks.grids import AtNodes, Cavity, Given, Grid, Integrator, row_terms
from plainbayes.inference.checks.latent_cavities import latent_cavity
from plainbayes.inference.checks.rows import Question, Rows
from plainbayes.inference.checks.state_cavities import state_cavity
from plainbayes.inference.conditionals.base import Conditional
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.conditionals.latent import Latent
from plainbayes.inference.conditionals.plate import Plate
from plainbayes.inference.plan import Plan
from plainbayes.inference.queries import Queries
from plainbayes.inference.terms import Density, LogDensity, variables_of
from plainbayes.inference.traits import Traits
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.tolerances import AIM, ROUNDING
from plainbayes.numerics.transforms import from_line, guess_on_line

_USUAL_NODES = 40
# Beside a log likelihood below this, the rest of a sum is lost in rounding.
_LOG_LOST = -1e-3 / ROUNDING


def cavity_of(post: Queries, rows: Rows, question: Question) -> Cavity | None:
    if (found := state_cavity(post, rows, question)) or rows.are_states:
        return found
    plan, members = post.solution.plan, rows.members
    own = variables_of(members.parameters)
    for i, conditional in enumerate(plan.conditionals):
        # Given one that was removed earlier, this one would have another distribution.
        earlier = (x for x in plan.conditionals[:i] if not own.isdisjoint(x.variables))
        if own.isdisjoint(conditional.variables) or any(
            not x.parents(plan).isdisjoint(conditional.variables) for x in earlier
        ):
            continue
        if isinstance(conditional, Latent):
            found = latent_cavity(plan, conditional, rows, question)
        else:
            found = _normal(plan, conditional, rows, question)
            found = found or _memberwise(plan, conditional, rows, question)
        if found:
            return found
    return plain_cavity(plan, members, rows, question)


def plain_cavity(plan: Plan, members: Distribution, rows: Rows, question: Question) -> Cavity:
    """For rows that are independent draws from the `members`."""
    density = Density(terms := row_terms(plan, members, rows, question))

    def at(points: Points) -> Given:
        logs, *chances = density.rows(points)
        return Given(rows.left_out[:, None] * logs, list(map(np.exp, chances)))

    return Cavity(variables_of(terms), at, work_of(terms) * (1 + question.work))


def _normal(plan: Plan, conditional: Conditional, rows: Rows, question: Question) -> Cavity | None:
    """A Normal row is taken out of a Normal mean by subtracting its precision."""
    members = rows.members
    if not isinstance(members, Normal | LogNormal) or not rows.is_exact.all():
        return None
    loc, scale = map(as_expression, members.parameters)
    if not scale.variables.isdisjoint(conditional.variables):
        return None
    fitted = conditional.distribution_of(loc, plan)
    if fitted is None or not isinstance(fitted.distribution, Normal):
        return None
    y, power = rows.lower if isinstance(members, Normal) else np.log(rows.lower), rows.left_out
    stand_ins = [Variable(name, (rows.size,)) for name in ("mean", "sd")]
    predicted = plain_cavity(plan, members.with_parameters(*stand_ins), rows, question)
    y, power, inputs = y[:, None], power[:, None], [fitted.mean, fitted.variance, scale]

    def at(points: Points) -> Given:
        mean, variance, sd = (points[x] + np.zeros((rows.size, 1)) for x in inputs)
        # One less the row's leverage, which is 0 if nothing else bears on its mean.
        rest = 1 - power * variance / sd**2
        rest = np.where(rest > ROUNDING / AIM, rest, np.nan)
        centre, spread = y - (y - mean) / rest, variance / rest
        whole = np.sqrt(sd**2 + spread)
        found = predicted.at(Points(dict(zip(stand_ins, (centre, whole), strict=True))))
        if np.all(power == 1):
            return found._replace(error=ROUNDING / rest)
        # Part of a row is a Normal curve of another width.
        part = sd**2 + power * spread
        logs = power * (np.log(whole / sd) + (y - centre) ** 2 * (whole**-2 - 1 / part) / 2)
        return Given(found.log_density + logs - np.log(part / sd**2) / 2, found.chances)

    return Cavity(variables_of(inputs), at, work_of(inputs) + predicted.work)


def _memberwise(plan: Plan, group: Conditional, rows: Rows, question: Question) -> Cavity | None:
    """Each row holds one member of a group, whose cavity is its posterior over that likelihood."""
    if not isinstance(group, Plate | Closed) or not group.is_group() or group.variable.ndim > 1:
        return None
    variable, members = group.variable, rows.members
    owners = owners_of(rows.log_likelihood(members), variable)
    if owners is None or variable.is_discrete:
        return None
    terms = row_terms(plan, members, rows, question)
    likelihood, chances = Density(terms[:1]), Density(terms[1:])
    shared = (group.parents(plan) | variables_of(terms)) - {variable}
    inputs = group.terms.inputs if isinstance(group, Plate) else []
    integrate = Integrator(is_smooth=Traits.NON_SMOOTH not in plan.traits[variable])
    moments = group.distribution_of(variable, plan)
    assert moments is not None

    def at_nodes(points: Points, x: Array, log_slope: Numbers) -> AtNodes:
        given: dict[Expression, Array]
        given = {v: points[plan.expand(v)][..., None, :] for v in {*shared, *inputs}}
        here = Points(given | {variable: x}, 2)
        if isinstance(group, Plate):
            log_f = group.terms.log_f(x, Points(given, 2))
        else:
            log_f = here[LogDensity(group.member(None, plan), variable)]
        logs = rows.left_out[:, None, None] * next(likelihood.rows(here))
        cavity = (log_f + log_slope)[owners.index] - np.where(logs > _LOG_LOST, logs, np.nan)
        return AtNodes(
            np.where(logs < np.inf, cavity, np.nan), logs, lambda: list(chances.rows(here))
        )

    def at(points: Points) -> Given:
        mean, variance = (
            points[x] + np.zeros((len(variable), 1)) for x in (moments.mean, moments.variance)
        )
        centre, scale = guess_on_line(mean, np.sqrt(variance), *variable.range)

        def evaluate(rule: Grid) -> AtNodes:
            line = centre[:, None] + scale[:, None] * rule.z.T
            return at_nodes(points, *from_line(line, *variable.range))

        return integrate(evaluate)

    work = 2 * group.work + _USUAL_NODES * rows.size * (2 + question.work)
    return Cavity(shared, at, work)
