"""Summing out a Markov chain by the forward algorithm, where each row of data holds one step."""

from __future__ import annotations

import math
from functools import reduce
from operator import add

import numpy as np
from scipy.special import gammaln

from plainbayes.display.derivation import Step
from plainbayes.distributions import Categorical, Multinomial
from plainbayes.distributions.families.markov_chain import MarkovChain
from plainbayes.expressions import Constant, Expression, Points, Variable, as_expression
from plainbayes.expressions.rows import take
from plainbayes.expressions.vectors import Segments
from plainbayes.inference.conditionals.chain import Chain, in_state, steps_of
from plainbayes.inference.conditionals.chain_expressions import BestPath, ChainTotal
from plainbayes.inference.narration import Board
from plainbayes.inference.narration.chains import chain_summed
from plainbayes.inference.plan import Plan
from plainbayes.inference.rules.links import in_logs
from plainbayes.inference.terms import LogDensity, is_density_of, is_prior_of_vector, variables_of
from plainbayes.numerics.forward_backward import Reduction
from plainbayes.numerics.group_index import GroupIndex
from plainbayes.numerics.logsums import log_sum


def sum_chain(plan: Plan, variable: Variable) -> bool:
    """Given the other unknowns, the sum over all the paths takes one pass along the steps."""
    if (total := _total(plan, variable, log_sum)) is None:
        return False
    own, others = plan.uses(variable)
    assert own is not None
    plan.replace([own, *others])
    if others:
        plan.note_traits(total)
        plan.add(total)
    plan.remove(Chain(total))
    plan.say(_told, total, bool(others))
    return True


def _told(board: Board, total: ChainTotal, has_evidence: bool) -> Step:
    passes = None
    if not total.variables and total.chain.ndim == 1:
        trellis = total.trellis(*[Points({}, 0)[x] for x in total.children])
        passes = trellis.forward()[..., 0], trellis.after()[..., 0]
    chances = total.children[:2]
    return chain_summed(board, total.chain, chances, total if has_evidence else None, passes)


def maximise_chain(plan: Plan, variable: Variable) -> bool:
    """For a joint mode: the best path, given the other unknowns, by the Viterbi algorithm."""
    if (total := _total(plan, variable, np.max)) is None:
        return False
    plan.replace([term for term in plan.terms if variable in term.variables], total)
    plan.note_traits(total)
    plan.edges = [edge for edge in plan.edges if variable not in edge.variables]
    plan.define(variable, BestPath(total).folded())
    return True


def terms_of_path(terms: list[Expression]) -> list[Expression]:
    """Of a chain that was seen, only the first state and the count of each move matter."""
    found = []
    for term in terms:
        if not is_density_of(term, MarkovChain) or term.distribution.shape or not term.variables:
            found.append(term)
            continue
        chain, seen = term.distribution, Points({}, 0)[term.value].astype(np.intp)
        assert isinstance(chain, MarkovChain)
        found.append(LogDensity(Categorical.unchecked(chain.start), Constant(seen[..., 0] * 1.0)))
        counts = np.zeros((chain.states, chain.states))
        np.add.at(counts, (seen[..., :-1], seen[..., 1:]), 1)
        # As Multinomials, which a Dirichlet prior is conjugate to, less their coefficients.
        totals = counts.sum(axis=1)
        moves = Multinomial.unchecked(totals, chain.transitions)
        found.append(LogDensity(moves, Constant(counts, "counts of each move")))
        found.append(Constant(gammaln(counts + 1).sum() - gammaln(totals + 1).sum()))
    return found


def _total(plan: Plan, variable: Variable, over_paths: Reduction) -> ChainTotal | None:
    prior = plan.initial_distributions[variable]
    if not isinstance(prior, MarkovChain) or prior.shape:
        return None
    _, others = plan.uses(variable)
    # The sum would tie together all the members of another vector that runs along the steps.
    beside = variables_of(others) - {variable}
    if any(math.prod(x.shape) > prior.states and x.shape == variable.shape for x in beside):
        return None
    if any(map(is_prior_of_vector, others)):
        return None
    size = math.prod(variable.shape)
    logs: list[list[Expression]] = [[] for _ in range(prior.states)]
    for term in others:
        rows = take(term, np.arange(math.prod(term.shape))) if term.shape else term
        first, last = steps_of(rows, variable)
        if np.any(first < last):
            return None
        # A row that holds no step may as well count at the first.
        owners = GroupIndex(np.maximum(np.ravel(last), 0), size)
        for state, parts in enumerate(logs):
            part = in_logs(plan, in_state(rows, variable, state))
            part = part if part.shape == owners.index.shape else part + np.zeros(last.size)
            parts.append(part if owners.is_one_each else Segments(part, owners).folded())
    sums = [reduce(add, parts or [Constant(np.zeros(size))]) for parts in logs]
    chances = as_expression(prior.start), as_expression(prior.transitions)
    return ChainTotal(variable, (*chances, *sums), over_paths)
