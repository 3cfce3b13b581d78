"""Cavities of discrete states, of which each row holds one: a mixture's label, or a chain's step.

They are found from the model as it was written, and so do not depend on how it was solved.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import log_softmax

from plainbayes.distributions.families.markov_chain import MarkovChain
from plainbayes.distributions.symbolic import parents
from plainbayes.expressions import Expression, Points, Variable, as_expression, in_order
from plainbayes.expressions.workload import work_of
from plainbayes.inference.checks.grids import Cavity, Given, averages, mass_beyond, row_terms
from plainbayes.inference.checks.rows import Question, Rows, expanded, readers_of
from plainbayes.inference.conditionals.chain import steps_of
from plainbayes.inference.conditionals.chain_expressions import ChainTotal
from plainbayes.inference.queries import Queries
from plainbayes.inference.terms import Density, LogDensity, variables_of
from plainbayes.numerics import Array
from plainbayes.numerics.group_index import GroupIndex
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.tolerances import LOG_NOISY

# A count is summed over so many of its sds, and a few more values.
_REACH, _FEW_VALUES, _MOST_VALUES = 10, 16, 2000


def state_cavity(post: Queries, rows: Rows, question: Question) -> Cavity | None:
    """None unless all that is known of some vector of states comes from such rows."""
    hidden = parents(post.graph.priors[rows.variable]).difference(post.evidence.data)
    vectors = [v for v in in_order(hidden) if v.shape and post.quantity(v).shape == v.shape]
    candidates = [rows.variable] if rows.are_states else [v for v in vectors if v.is_discrete]
    return next(filter(None, (_cavity(post, v, rows, question) for v in candidates)), None)


def _cavity(post: Queries, states: Variable, rows: Rows, question: Question) -> Cavity | None:
    plan, prior = post.solution.plan, expanded(post, states)
    is_chain, readers = isinstance(prior, MarkovChain), readers_of(post, states)
    if not readers or (prior.shape if is_chain else prior.event_shape):
        return None
    wholes = {variable: Rows.of(post, variable, states) for variable in readers}
    rows = rows._replace(distribution=wholes[rows.variable].distribution)
    parts = [whole.at(chosen) for whole in wholes.values() for chosen in whole.by_censoring()]
    likelihoods = [row_terms(plan, x.members, x, Question())[0] for x in parts]
    asked, size = row_terms(plan, rows.members, rows, question), math.prod(states.shape)
    spans = [steps_of(term, states) for term in [*likelihoods, asked[0]]]
    if any(np.any(first < last) for first, last in spans) or not all(x.have_terms for x in parts):
        return None
    values, is_cut = _values(post, states)
    if len(values) > _MOST_VALUES:
        return None
    *owners, own = (GroupIndex(np.maximum(last, 0), size) for _, last in spans)
    before: list[Expression] = [LogDensity(prior, states)]
    if isinstance(prior, MarkovChain):
        before = [chain := ChainTotal(states, tuple(map(as_expression, prior.parameters)))]
    shared = variables_of([*before, *likelihoods]) - {states}
    density = Density([*likelihoods, *asked])

    def at(points: Points) -> Given:
        given: dict[Expression, Array] = {v: points[v][..., None, :] for v in shared}
        given[states] = np.broadcast_to(values[:, None], (*states.shape, len(values), 1))
        here, emissions = Points(given, 2), np.zeros((size, len(values), 1))
        found = density.rows(here)
        for part, index in zip(parts, owners, strict=True):
            emissions = emissions + index.reduce(part.counts[:, None, None] * _finite(next(found)))
        if is_chain:
            chances = (points[x] for x in chain.children)
            trellis = chain.trellis(*chances, *emissions.swapaxes(0, 1))
            logs = np.moveaxis(trellis.forward() + trellis.backward() - trellis.emissions, 2, 0)
        else:
            logs = emissions + np.fmax(here[before[0]], -np.inf).reshape(size, len(values), -1)
        likelihood, powers = np.fmax(next(found), -np.inf), rows.left_out[:, None, None]
        logs = logs.reshape(size, len(values), -1)[own.index] - powers * _finite(likelihood)
        shares = np.exp(logs := log_softmax(logs, axis=1))
        log_density = log_sum(logs + powers * likelihood, axis=1)
        error = mass_beyond(shares[:, is_cut].sum(axis=1))
        return Given(log_density, averages(shares, list(found)), error)

    work = len(values) * (work_of([*likelihoods, *asked]) + 4 * rows.size) + 3 * work_of(before)
    return Cavity(shared, at, work)


def _finite(logs: Array) -> Array:
    """Up to a constant, and with a floor: a row that rules a state out can then be taken away."""
    return np.fmax(logs - np.fmax.reduce(logs, axis=1, keepdims=True), 100 * LOG_NOISY)


def _values(post: Queries, states: Variable) -> tuple[Array, Array]:
    """Those to sum over, and which of them are ends with more beyond."""
    lower, upper = states.range
    if states.table is not None:
        return states.table, np.zeros(len(states.table), bool)
    if upper - lower > _FEW_VALUES:
        marginal = post[states]
        mean, margin = marginal.mean(), _REACH * marginal.std() + _FEW_VALUES
        lower = np.fmax(lower, np.floor(np.min(mean - margin)))
        upper = np.fmin(upper, np.ceil(np.max(mean + margin)))
    values = lower + np.arange(min(upper - lower, _MOST_VALUES) + 1.0)
    return values, np.isin(values, [lower, upper]) & ~np.isin(values, states.range)
