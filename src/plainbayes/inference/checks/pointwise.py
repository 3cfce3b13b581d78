"""Joint draws of the unknowns, of each row's log likelihood and of a prediction for it."""

from __future__ import annotations

import math

import numpy as np

from plainbayes.distributions.arguments import Seed, as_size
from plainbayes.expressions import Expression, Variable
from plainbayes.inference.answers.draws import samples
from plainbayes.inference.answers.export import Groups, as_result
from plainbayes.inference.checks.rows import Rows, outcomes_of
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.graph import variable_for
from plainbayes.inference.queries import Queries
from plainbayes.inference.rules.links import in_logs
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
        Rows.of(post, v) for v in outcomes_of(post) if -1 not in post.graph.priors[v].event_shape
    ]
    outcomes = [
        x for x in outcomes if x.have_terms and 0 < _copies(x).sum() * count <= MAX_POINTWISE_DRAWS
    ]
    outcomes = [_unrolled(rows) for rows in outcomes]
    for rows in outcomes:
        members = rows.members
        again = variable_for(rows.variable.name, members, (rows.size,))
        solution = solution.with_leaf(Closed(again, members))
        parts = [rows.at(chosen) for chosen in rows.by_censoring()]
        wanted += [again, *(in_logs(solution.plan, x.log_likelihood(x.members)) for x in parts)]
    drawn = iter(samples(solution, wanted, size, rng))
    groups: Groups = {"posterior": {name: next(drawn) for name in post.names}}
    for rows in outcomes:
        predicted, logs = next(drawn), np.empty((*size, rows.size))
        for chosen in rows.by_censoring():
            logs[..., chosen] = next(drawn) * rows.counts[chosen]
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
