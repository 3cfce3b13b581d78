"""Joint draws of the unknowns, of each row's log likelihood and of a prediction for it."""

from __future__ import annotations

import math

import numpy as np

from plainbayes.distributions.arguments import Seed, as_size
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.expressions.workload import blocks
from plainbayes.inference.answers.draws import samples
from plainbayes.inference.answers.export import Groups, as_result
from plainbayes.inference.checks.cavities import plain_cavity
from plainbayes.inference.checks.grids import Cavity
from plainbayes.inference.checks.rows import Question, Rows, expanded, outcomes_of
from plainbayes.inference.checks.state_cavities import state_cavity
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.graph import variable_for
from plainbayes.inference.queries import Queries
from plainbayes.limits import MAX_POINTWISE_DRAWS
from plainbayes.numerics import Array


@np.errstate(all="ignore")
def grouped_draws(
    post: Queries, size: tuple[int, int], rng: Seed
) -> tuple[Groups, dict[str, Expression]]:
    """By ArviZ's names for the groups; and the quantity that has the labels for each name."""
    solution, count = post.solution, math.prod(as_size(size, ()))
    described, wanted = dict(post.graph.names), [post.quantity(name) for name in post.names]
    outcomes = [
        Rows.of(post, v, v) for v in outcomes_of(post) if -1 not in post.graph.priors[v].event_shape
    ]
    outcomes = [
        _unrolled(rows)
        for rows in outcomes
        if rows.have_terms and 0 < _copies(rows).sum() * count <= MAX_POINTWISE_DRAWS
    ]
    likelihoods = [_likelihoods(post, rows) for rows in outcomes]
    for rows in outcomes:
        members = expanded(post, rows.variable) if rows.are_states else rows.members
        again = variable_for(rows.variable.name, members, None if rows.are_states else (rows.size,))
        solution = solution.with_leaf(Closed(again, members))
        wanted.append(again.at(rows.positions) if rows.are_states else again)
    shared = in_order({v for parts in likelihoods for _, cavity in parts for v in cavity.parents})
    drawn = iter(samples(solution, [*wanted, *shared], size, rng))
    groups: Groups = {"posterior": {name: next(drawn) for name in post.names}}
    predictions = [next(drawn) for _ in outcomes]
    values = {v: _points_last(x, count) for v, x in zip(shared, drawn, strict=True)}
    for rows, predicted, parts in zip(outcomes, predictions, likelihoods, strict=True):
        logs = np.empty((count, rows.size))
        for chosen, cavity in parts:
            for block in blocks(count, cavity.work):
                points = Points({v: values[v][..., block] for v in cavity.parents})
                logs[block, chosen] = cavity.at(points).log_density.T
        logs *= rows.counts / rows.left_out
        seen = (
            rows.lower
            if rows.is_exact.all()
            else np.where(np.isinf(rows.lower), rows.upper, rows.lower)
        )
        name, shape = rows.variable.name, rows.shape or (1,)
        if not np.array_equal(rows.positions, np.arange(math.prod(shape))):
            shape = (rows.size,)
        event = seen.shape[1:]
        described[name] = _described(rows, shape + event)
        groups.setdefault("log_likelihood", {})[name] = logs.reshape(*size, *shape)
        groups.setdefault("posterior_predictive", {})[name] = predicted.reshape(
            *size, *shape, *event
        )
        groups.setdefault("observed_data", {})[name] = as_result(
            rows.variable, seen.reshape(shape + event)
        )
    return groups, described


def _likelihoods(post: Queries, rows: Rows) -> list[tuple[Array, Cavity]]:
    """A row's own discrete state is summed out: given one that it reveals, it would seem sure."""
    found = []
    for chosen in rows.by_censoring():
        part, plan = rows.at(chosen), post.solution.plan
        cavity = state_cavity(post, part, Question())
        found.append((chosen, cavity or plain_cavity(plan, part.members, part, Question())))
    return found


def _points_last(draws: Array, count: int) -> Array:
    flat = np.moveaxis(draws.reshape(count, *draws.shape[2:]), 0, -1)
    return flat if flat.dtype == object else flat.astype(float)


def _copies(rows: Rows) -> Array:
    """A row that was seen several times is given that often, and any other weight is kept."""
    return np.ones(rows.size) if np.any(rows.counts % 1) else rows.counts


def _unrolled(rows: Rows) -> Rows:
    copies = _copies(rows)
    return rows._replace(counts=rows.counts / copies).at(
        np.repeat(np.arange(rows.size), copies.astype(int))
    )


def _described(rows: Rows, shape: tuple[int, ...]) -> Variable:
    """A variable of this shape, with the labels of its members if they are still its first axis."""
    variable, labels = rows.variable, None
    is_by_member = rows.shape == variable.shape[: len(rows.shape)] and len(rows.shape) == 1
    if variable.labels and is_by_member and len(set(rows.positions)) == rows.size:
        labels = tuple(variable.labels[i] for i in rows.positions)
    return Variable(
        variable.name, shape, labels=labels, table=variable.table, is_discrete=variable.is_discrete
    )
