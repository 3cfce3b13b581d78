"""Functions of a hidden Markov chain's states, from one forward-backward pass at each node."""

from __future__ import annotations

import math
from functools import cache, reduce
from itertools import product
from operator import add, mul

import numpy as np

from plainbayes.distributions import Bernoulli, Categorical, Distribution, Mixture
from plainbayes.distributions.accuracy import inherit
from plainbayes.distributions.symbolic import parents
from plainbayes.errors import LimitError
from plainbayes.expressions import Constant, Expression, Points, Stack, Total
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.discreteness import has_separate_values, is_always_whole
from plainbayes.expressions.rows import take
from plainbayes.expressions.vectors import Component, Position
from plainbayes.inference.answers.batches import Batch
from plainbayes.inference.answers.marginal import Marginal
from plainbayes.inference.answers.query import Query
from plainbayes.inference.conditionals.chain import Chain, in_state, steps_of
from plainbayes.inference.conditionals.chain_expressions import Links, StateChances
from plainbayes.inference.cores.core import Core
from plainbayes.inference.narration.chains import smoothed_states, summed_along
from plainbayes.inference.over_core.expectation import expectation
from plainbayes.inference.over_core.mixtures import CDF_PER_SD
from plainbayes.inference.over_core.moments import Moments, moments
from plainbayes.inference.over_core.smoothing import smoothed
from plainbayes.inference.over_core.tables import table_of_values
from plainbayes.inference.routes import Approximation
from plainbayes.inference.solution import Solution
from plainbayes.inference.traits import is_rough
from plainbayes.limits import MAX_JOINT_CELLS
from plainbayes.numerics import Array
from plainbayes.numerics.budget import SECOND
from plainbayes.numerics.estimates import Estimate, Estimates, estimate
from plainbayes.numerics.forward_backward import score_distribution
from plainbayes.numerics.tolerances import LEAST_SPREAD

# Each state counts at least this much at each node, so that an unlikely one has a smooth density.
_LEAST_CHANCE = 1e-5


def of_steps(query: Query, expression: Expression, about: Expression) -> Distribution | None:
    """None, unless each row holds one step of a chain or two in a row; or it is their total."""
    chain = query.solution.first_eliminated(expression.variables)
    if not isinstance(chain, Chain):
        return None
    if isinstance(expression, Position) and is_always_whole(vector := expression.children[0]):
        # One number holds both the value and the step, and a tie goes to the earlier step.
        size = len(vector)
        coded = of_steps(query, (np.arange(size) - size * vector).min(), about)
        return coded and coded.map(lambda code: code % size)
    if is_call(expression, np.add) and not expression.shape:
        terms = _addends(expression)
        expression = Stack(*terms).sum() if len(terms) > 2 else expression
    is_total = isinstance(expression, Total) and expression.operation is not np.multiply
    rows = expression.children[0] if is_total else expression
    first, last = steps_of(rows, chain.variable)
    span = int((last - first).max()) + 1
    if span > 2 or last.min() < 0:
        return None
    if rows.variables != {chain.variable}:
        is_smooth = span == 1 and not is_total and rows.ndim < 2
        return _with_parameters(query, chain, rows, last, about) if is_smooth else None
    if is_total:
        assert isinstance(expression, Total)
        values = _values(chain, rows, last, 2)
        return _total(query, chain, expression.operation, values, last, about)
    chances, error = _chances(query.solution, chain, span, about)
    values = _values(chain, rows, last, span).reshape(*rows.shape, -1)
    found = _table(values, chances[last].reshape(values.shape))
    query.say(smoothed_states, chain.variable, span, chain.total(query.solution.plan))
    return inherit(found, error * math.sqrt(values.shape[-1] - 1)) if error else found


def _addends(total: Expression) -> list[Expression]:
    terms = []
    while is_call(total, np.add):
        total, term = total.children
        terms.append(term)
    return [total, *terms]


def chance_of_steps(
    query: Query, event: Expression, about: Expression
) -> Estimate | Estimates | None:
    """The same for an event, or for each in a vector of them."""
    found = of_steps(query, event, about) if len(event.variables) == 1 else None
    if found is None:
        return None
    return estimate(found.mean(), found.error * _spread(found.mean()))


def mixed_over_states(solution: Solution, distribution: Distribution) -> Distribution:
    """The distribution, with the state that each of its rows depends on averaged out."""
    chain = solution.first_eliminated(parents(distribution))
    mixed = chain.mixed(distribution, solution.plan) if isinstance(chain, Chain) else None
    return distribution if mixed is None else mixed


def _values(chain: Chain, rows: Expression, last: Array, span: int) -> Array:
    """Each row's value in each state; or in each pair of states, at its `last` two steps."""
    variable, states = chain.variable, np.arange(chain.states, dtype=float)
    steps = np.arange(math.prod(variable.shape)).reshape(variable.shape)
    # In one pass, the even steps take one state and the odd steps another.
    paths = np.array(list(product(states, repeat=span))).T[steps % span]
    values = np.broadcast_to(Points({variable: paths})[rows], (*rows.shape, paths.shape[-1]))
    if span == 1:
        return values
    pairs = values.reshape(*rows.shape, chain.states, chain.states)
    return np.where(last[..., None, None] % 2, pairs, pairs.swapaxes(-1, -2))


def _links(solution: Solution, chain: Chain) -> Expression:
    total = chain.total(solution.plan)
    if (cells := total.size * total.states**2) > MAX_JOINT_CELLS:
        raise LimitError(
            f"The moves of {chain.variable} take a table of {cells:,} cells; the limit is "
            f"{MAX_JOINT_CELLS:,}. Ask about single steps, or use post.sample()."
        )
    return Links(total, np.arange(total.size)).folded()


def _chances(solution: Solution, chain: Chain, span: int, about: Expression) -> tuple[Array, float]:
    """At every step, those of each state, or of each move into it; and their error in sds."""
    if span not in chain.averaged:
        given = StateChances(chain.total(solution.plan)).folded()
        if span == 2:
            before = given.at(np.maximum(np.arange(len(given)) - 1, 0))
            # Each cell of a table of moves takes the chance of the state that its row is for.
            cells = np.arange(len(given) * chain.states).reshape(-1, chain.states, 1)
            given = take(before, cells) * _links(solution, chain)
        if isinstance(given, Constant):
            chain.averaged[span] = given.value, 0.0
        else:
            core, (moved,) = solution.core_for([given])
            chances, error = expectation(core, lambda at, _: at[moved], [moved], units=_spread)
            error = core.checked(max(error, core.error), about)
            chain.averaged[span] = np.clip(chances, 0, 1), error
    return chain.averaged[span]


def _spread(chances: Array) -> Array:
    """The sd of a yes/no quantity, in units of which the error of its chance counts."""
    return np.sqrt(np.maximum(chances * (1 - chances), LEAST_SPREAD**2))


def _table(values: Array, chances: Array) -> Distribution:
    """For each row, the distribution with these values and chances along the last axis."""
    if values.dtype == bool:
        return Bernoulli.unchecked(np.minimum((chances * values).sum(axis=-1), 1.0)[()])
    if np.all(values == np.arange(values.shape[-1])):
        return Categorical.unchecked(chances)
    if values.ndim == 1:
        return table_of_values(values, np.log(chances))
    return Batch([_table(*row) for row in zip(values, chances, strict=True)])


def _total(
    query: Query, chain: Chain, operation: np.ufunc, values: Array, last: Array, about: Expression
) -> Distribution | None:
    """A sum of whole numbers, a greatest or a least, by a pass that keeps it beside the state."""
    is_sum = operation is np.add
    if values.dtype == object or (is_sum and np.any(values % 1)):
        return None
    links = _links(query.solution, chain)
    scores, join = np.zeros(links.shape, np.intp), np.add if is_sum else np.maximum
    if is_sum:
        np.add.at(scores, last, values.astype(np.intp))
        least = scores.min(axis=(1, 2), keepdims=True)
        scores -= least
        totals = range(least.sum(), least.sum() + scores.max(axis=(1, 2)).sum() + 1)
    else:
        sign = 1.0 if operation is np.maximum else -1.0
        levels, ranks = np.unique(sign * values, return_inverse=True)
        np.maximum.at(scores, last, ranks.reshape(values.shape))
        totals = (sign * levels).tolist()
    if (work := scores.size * len(totals) // 20) > 10 * SECOND:
        return None
    if isinstance(links, Constant):
        chances, error = score_distribution(links.value, scores, join), 0.0
    else:
        core, (moved,) = query.solution.core_for([links])

        def cdf(points: Points, _: float) -> Array:
            return score_distribution(points[moved], scores, join).cumsum(axis=0)

        cumulative, error = expectation(
            core, cdf, [moved], units=CDF_PER_SD, work=moved.workspace, most_nodes=SECOND / work
        )
        chances = np.maximum(np.diff(cumulative, prepend=0), 0)
        error = core.checked(max(error, core.error), about)
    found = table_of_values(np.array(totals), np.log(chances))
    query.say(summed_along, about, chain.variable)
    return inherit(found, error) if error else found


def _with_parameters(
    query: Query, chain: Chain, rows: Expression, steps: Array, about: Expression
) -> Distribution | None:
    """At each node, a row takes one of a few values, each with the chance of its state."""
    solution, states, shape = query.solution, range(chain.states), rows.shape
    options = [in_state(rows, chain.variable, state) + np.zeros(shape) for state in states]
    if any(has_separate_values(option) or is_rough(option) for option in options):
        return None
    given = chain.chances(steps, solution.plan)
    weights = [Component.of(given, state) for state in states]

    @cache
    def unfolded() -> tuple[Core, list[Expression], list[Expression]]:
        core, moved = solution.core_for(options + weights)
        return core, moved[: len(options)], moved[len(options) :]

    def find_moments() -> Moments:
        core, values, chances = unfolded()
        mean = reduce(add, map(mul, values, chances))
        variance = reduce(add, [p * (x - mean) ** 2 for x, p in zip(values, chances, strict=True)])
        return moments(core, mean, variance, about)

    def find_density() -> Approximation[Distribution]:
        """A mixture of each value's densities, given that the chain is in its state."""
        averages, error = _chances(solution, chain, 1, about)
        parts = [
            _given_state(unfolded()[0], value, chance, averages[steps, state])
            for state, value, chance in zip(states, *unfolded()[1:], strict=True)
        ]
        error = max(error, _LEAST_CHANCE / CDF_PER_SD, *(part.error for part in parts))
        mixed = Mixture([part.value for part in parts], averages[steps])
        return Approximation(mixed, unfolded()[0].checked(error, about))

    query.is_exact = False
    return Marginal(rows, find_moments, find_density)


def _given_state(
    core: Core, value: Expression, chance: Expression, average: Array
) -> Approximation[Distribution]:
    tilt = (chance + _LEAST_CHANCE) / (average + _LEAST_CHANCE)

    def cloud(points: Points, _: float) -> tuple[Array, Array]:
        values, shares = np.broadcast_arrays(points[value], points[tilt])
        return values.reshape(average.size, 1, -1), shares.reshape(average.size, 1, -1)

    return smoothed(core, Stack(value, tilt), cloud, value.range, value.shape)
