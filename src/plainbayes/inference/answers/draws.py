"""Independent joint draws by ancestral sampling: from each core, and then each conditional."""

from __future__ import annotations

import math

import numpy as np

from plainbayes.distributions.arguments import Seed, Size, as_generator, as_size
from plainbayes.errors import AccuracyError
from plainbayes.expressions import Expression, Points
from plainbayes.expressions.workload import work_of
from plainbayes.inference.answers.export import as_result
from plainbayes.inference.over_core.draws import draws
from plainbayes.inference.solution import Solution
from plainbayes.numerics import Array

_TRIES = 5


def draw(
    solution: Solution, expressions: list[Expression], size: int, rng: np.random.Generator
) -> list[Array]:
    """Draws of the expressions, each with the draws along its last axis."""
    plan = solution.plan
    values: dict[Expression, Array] = {}
    for core in solution.cores:
        values |= draws(core, size, rng)
    for conditional in reversed(plan.conditionals):
        given = {variable: values[variable] for variable in conditional.parents(plan)}
        found = conditional.draws(given, size, rng, plan)
        values.update(zip(conditional.variables, found, strict=True))
    points = Points(values)
    return [
        np.broadcast_to(points[plan.expand(e)], (*plan.expand(e).shape, size)) for e in expressions
    ]


def finite_draws(
    solution: Solution, expressions: list[Expression], size: int, rng: np.random.Generator
) -> list[Array]:
    """Draws as floats, for a summary that one undefined value would spoil."""
    found = [values * 1.0 for values in draw(solution, expressions, size, rng)]
    for expression, values in zip(expressions, found, strict=True):
        if not np.isfinite(values).all():
            raise AccuracyError(
                f"`{expression}` is undefined or overflows for some values that the posterior "
                "allows. Check for a log or a root of a negative number, or ask about its log."
            )
    return found


def samples(solution: Solution, quantities: list[Expression], size: Size, rng: Seed) -> list[Array]:
    """Draws as users get them: along the first axes, and integers where they are whole."""
    shape = as_size(size, (sum(math.prod(quantity.shape) for quantity in quantities),))
    count = math.prod(shape)
    found = draw(solution, quantities, max(count, 1), as_generator(rng))
    return [
        as_result(quantity, np.moveaxis(values, -1, 0)[:count].reshape(shape + quantity.shape))
        for quantity, values in zip(quantities, found, strict=True)
    ]


def work_of_draw(solution: Solution, expression: Expression) -> int:
    """About how many numbers one draw takes. A core's density is tried a few times for each."""
    own = work_of([expression]) + sum(each.work for each in solution.plan.conditionals)
    return own + int(_TRIES * sum(core.work_of_try for core in solution.cores))
