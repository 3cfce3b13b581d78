"""Simple Monte Carlo with a fixed seed: the last resort for many continuous unknowns."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from plainbayes.expressions import Expression
from plainbayes.expressions.workload import work_of
from plainbayes.inference.answers.draws import finite_draws, work_of_draw
from plainbayes.inference.routes import Approximation
from plainbayes.inference.solution import Solution
from plainbayes.inference.terms import size_of
from plainbayes.numerics import Array
from plainbayes.numerics.budget import Budget
from plainbayes.numerics.rejection_sampling import UNCOVERED

T = TypeVar("T")

# A stated error is this many standard errors.
STANDARD_ERRORS = 3
_FEWEST, _USUAL, _MOST = 2000, 60_000, 1 << 20
# About how many numbers one batch of draws may hold.
_AT_ONCE = 1 << 21


def can_draw(solution: Solution, expression: Expression) -> bool:
    return _FEWEST * work_of_draw(solution, expression) <= Budget().most


def monte_carlo(
    solution: Solution,
    expression: Expression,
    add: Callable[[Array], Approximation[T]],
    aim: float = 0.0,
    enough: int = _USUAL,
) -> Approximation[T]:
    """`add` takes each batch of draws, and gives the result of them all so far.

    Batches go on until its error meets the `aim`, or more are not worth their work. They are
    worth all the work that an answer may take, until there are `enough` draws.
    """
    rng, work = np.random.default_rng(0), work_of_draw(solution, expression)
    budget = Budget(is_strict=bool(solution.plan.settings.tol))
    drawn = size_of(variable for each in solution.plan.conditionals for variable in each.variables)
    largest, count = max(_AT_ONCE // (work_of([expression]) + drawn), 1), 0
    most = np.inf if budget.is_strict else _MOST
    while True:
        size = int(min(max(count // 2, _FEWEST), largest, most - count))
        found = add(finite_draws(solution, [expression], size, rng)[0])
        count, budget.spent = count + size, budget.spent + size * work
        left = budget.left(found.error) if count >= enough else budget.most - budget.spent
        is_good = found.error <= aim and count >= _USUAL
        if (is_good or count >= most or left <= 0) and count >= _FEWEST:
            return found


def bias_of_draws(solution: Solution) -> float:
    """How far a chance that is counted in endless draws may be off."""
    return solution.error + UNCOVERED * any(core.dims for core in solution.cores)
