"""Each row's prediction from all the others: by reweighting, or by a refit where that is unsure."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.linalg import norm

from plainbayes.display.progress import Progress
from plainbayes.distributions.symbolic import members_of, substituted
from plainbayes.errors import AccuracyError, ImproperError, LimitError
from plainbayes.expressions import Constant
from plainbayes.expressions.rows import row_constants
from plainbayes.inference.answers.draws import draw
from plainbayes.inference.checks.cavities import cavity_of
from plainbayes.inference.checks.components import given_the_others
from plainbayes.inference.checks.reweighting import Scores, reweighted
from plainbayes.inference.checks.rows import Question, Rows
from plainbayes.inference.checks.ruled_out import may_rule_out
from plainbayes.inference.conditionals.latent import Latent
from plainbayes.inference.point_masses import with_most_point_masses
from plainbayes.inference.queries import Queries
from plainbayes.inference.rules.sufficient_statistics import kinds_of_row
from plainbayes.inference.solution import Solution
from plainbayes.inference.terms import LogDensity
from plainbayes.limits import MAX_REFIT_SECONDS
from plainbayes.numerics import Array
from plainbayes.numerics.budget import SECOND
from plainbayes.numerics.tolerances import AIM

# The work of the calls in any fit, and of EP's sweeps for each number in its factorisation.
_WORK_OF_FIT, _SWEEPS = SECOND / 100, 100
# What is spent on refits that only add digits.
_FOR_DIGITS = SECOND
# Draws for a chance, and the share of the smaller tail by which they may miss it.
_DRAWS, _FAIR_SHARE = 4000, 0.2


@np.errstate(all="ignore")
def leave_one_out(
    post: Queries,
    rows: Rows,
    question: Question,
    aim: float = 10 * AIM,
    is_far: Callable[[Array], Array] | None = None,
) -> Scores:
    """A row that weighs less than 1 gets the log probability of that much of it.

    A refit would put a row further out still, so none is made if its chances show that it `is_far`.
    """
    examples, kinds = _distinct(rows)
    rows, question, solution = rows.at(examples), question.at(examples), post.solution
    scores = Scores.unknown(rows.size, sum(map(len, question)))
    aim = solution.plan.settings.tol or aim
    for chosen in rows.by_censoring() if rows.have_terms else ():
        part = rows.at(chosen)
        cavity = cavity_of(post, part, question.at(chosen))
        if cavity and (found := reweighted(solution, cavity, aim)):
            found.error[may_rule_out(solution, cavity, part)] = np.inf
            if is_far:
                found.error[is_far(found.chances) & np.isfinite(found.log_density)] = 0
            scores.put(chosen, found)
    _refit(post, rows, question, scores, aim)
    return scores.at(kinds)


def _refit(post: Queries, rows: Rows, question: Question, scores: Scores, aim: float) -> None:
    """The rows whose errors are past the limit; and more, if a second's work gains a digit."""
    solution, progress = post.solution, Progress(f"Refitting without rows of {rows.variable}")
    order = np.argsort(-scores.error)
    errors = np.where(scores.error > 2 * _error_of_total(solution), scores.error, 0)[order]
    needed, spent, work = (
        int(np.sum(errors > solution.plan.settings.limit)),
        0.0,
        _work_of(solution),
    )
    with progress:
        for done, row in enumerate(order):
            left = errors[done + int(max(_FOR_DIGITS - spent, 0) / work) :]
            gains = errors[done] > aim and 10 * norm(left) < norm(errors[needed:])
            if done >= needed and not (gains and spent + work <= _FOR_DIGITS):
                break
            _require_time(needed, work)
            fewer = _without(post, rows, row)
            if (found := _by_refit(post, fewer, rows, question, row)).error < scores.error[row]:
                scores.put(row, found)
            # Without a row, a model may lose an exact step, and so take far longer.
            spent += _work_of(fewer.solution)
            work = spent / (done + 1)
            progress.advance(1)


def _distinct(rows: Rows) -> tuple[Array, Array]:
    """One row of each kind, and the kind of each row."""
    columns = row_constants(LogDensity(rows.members, Constant(rows.lower)))
    found = columns and kinds_of_row([*columns, rows.upper, rows.left_out], rows.size)
    return found or (np.arange(rows.size),) * 2


def _work_of(solution: Solution) -> float:
    work = _WORK_OF_FIT + sum(core.integrand.meter.spent() for core in solution.cores)
    fits = [each.fit for each in solution.plan.conditionals if isinstance(each, Latent)]
    return work + sum(_SWEEPS * fit.model.block.work * fit.parameters.shape[1] for fit in fits)


def _require_time(refits: int, work: float) -> None:
    if refits * work > MAX_REFIT_SECONDS * SECOND:
        raise LimitError(
            f"{refits:,} rows each change the posterior so much that the model must be fitted "
            f"again without them, and that would take about {refits * work / SECOND / 60:,.0f} "
            "minutes. Hold out some rows instead, and score them with post.predict()."
        )


def _error_of_total(solution: Solution) -> float:
    return solution.error + solution.plan.bias.evidence


def _without(post: Queries, rows: Rows, row: int) -> Queries:
    try:
        return with_most_point_masses(Queries, *rows.without(row, post))
    except ImproperError:
        raise ImproperError(
            f"Without {rows.name(row)} the posterior is improper, so nothing predicts that row. "
            "Give a proper prior to the unknown that only it bears on."
        ) from None
    except AccuracyError as refusal:
        raise AccuracyError(
            f"Without {rows.name(row)} the model cannot be fitted. {refusal}"
        ) from None


def _by_refit(post: Queries, fewer: Queries, rows: Rows, question: Question, row: int) -> Scores:
    """The row's probability is the factor by which it changes the evidence."""
    chances = _chances(post, fewer, rows.at(np.array([row])), question.at(np.array([row])))
    log_density = post.solution.log_total - fewer.solution.log_total
    error = _error_of_total(post.solution) + _error_of_total(fewer.solution)
    return Scores(np.array(log_density), chances, np.array(error), np.zeros(()))


def _chances(post: Queries, fewer: Queries, row: Rows, question: Question) -> Array:
    """Averages over draws; but from the prediction itself in a tail, which few draws reach."""
    if not any(map(len, question)):
        return np.zeros(0)
    variable, position = row.variable, row.positions[0]
    if row.are_steps(post.graph) and variable in fewer.graph.priors:
        step = fewer[variable.at(position)]
        return np.hstack([*map(step.cdf, question.ends), *(step.pmf(x) for x in question.values)])
    # A parent that was observed many times has a value for each row.
    data = {v: x for v, x in fewer.solution.plan.definitions.items() if not x.variables}
    whole = substituted(post.graph.priors[variable], data)
    if row.are_steps(post.graph):
        whole = given_the_others(whole, post.quantity(variable))
    member = members_of(whole, position, row.shape)
    logs = draw(fewer.solution, question.log_chances(member), _DRAWS, np.random.default_rng(0))
    drawn = np.exp(logs).reshape(len(logs), -1)  # one far in a tail may overflow to NaN
    chances, errors = np.nanmean(drawn, axis=1), np.nanstd(drawn, axis=1) / np.sqrt(_DRAWS)
    for i, (end,) in enumerate(() if member.event_shape else question.ends):
        is_sure = errors[i] < _FAIR_SHARE * min(chances[i], 1 - chances[i])
        if variable.range[0] <= end < variable.range[1] and not is_sure:
            with suppress(AccuracyError, LimitError):
                chances[i] = fewer.predict(member).cdf(end)
    return np.asarray(chances)
