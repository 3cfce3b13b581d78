"""The marginal of a function of too many continuous unknowns to integrate over, from draws."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.errors import LimitError
from plainbayes.expressions import Call, Expression, Index, Stack, Total
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.discreteness import has_separate_values
from plainbayes.expressions.solving import has_point_masses
from plainbayes.expressions.vectors import MatMul
from plainbayes.inference import narration
from plainbayes.inference.answers.linearised import beside_best_line
from plainbayes.inference.answers.marginal import Marginal
from plainbayes.inference.answers.monte_carlo import (
    STANDARD_ERRORS,
    bias_of_draws,
    can_draw,
    monte_carlo,
)
from plainbayes.inference.answers.query import Query
from plainbayes.inference.conditionals.latent import Latent
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.over_core.histogram import histogram_of
from plainbayes.inference.over_core.moments import Moments
from plainbayes.inference.predictors import predictors_of
from plainbayes.inference.routes import Approximation
from plainbayes.inference.solution import Solution
from plainbayes.inference.terms import size_of
from plainbayes.inference.traits import is_rough
from plainbayes.numerics import Array
from plainbayes.numerics.tolerances import QUANTILE_SLACK

# In more dimensions than this, Sobol points are slower than draws and no more accurate: for a
# function with kinks or jumps, and for a smooth one.
_MOST_IF_ROUGH, _MOST_IF_SMOOTH = 6, 16
_PILOT = 30_000
_LEVELS = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])


def by_draws(
    query: Query, expression: Expression, about: Expression, by_rules: Callable[[], Distribution]
) -> Marginal | None:
    """Moments that may be infinite are left to the marginal that is found `by_rules`."""
    solution, aside = query.solution, query.aside()
    is_closed = solution.plan.settings.tol or "by_draws" in solution.plan.settings.skipped
    if is_closed or expression.shape or not _is_beyond_rules(solution, expression):
        return None
    parts, is_discrete = _gaussian_parts(solution, expression), has_separate_values(expression)
    if not (parts or can_draw(solution, expression)):
        return None

    @cache
    def values() -> Array:
        found = np.zeros(0)

        def add(draws: Array) -> Approximation[Array]:
            nonlocal found
            found = np.append(found, draws)
            # The error falls as the root of the count, which saves sorting them all each time.
            error = _error_of(found[:_PILOT], is_discrete) * min(_PILOT / len(found), 1) ** 0.5
            return Approximation(found, error / QUANTILE_SLACK)

        return monte_carlo(solution, expression, add).value

    @cache
    def density() -> Approximation[Distribution]:
        if parts:
            found = beside_best_line(aside, expression, parts)
            return Approximation(found, found.quantile_error)
        found = histogram_of(values(), np.ones(len(values())), is_discrete)
        return Approximation(found, _error_of(values(), is_discrete) + bias_of_draws(solution))

    def moments() -> Moments:
        if not _has_variance(aside, expression):
            return Moments.of(by_rules())
        if parts:
            return Moments.of(density().value)
        x = values()
        kurtosis = np.mean(((x - x.mean()) / (x.std() or 1)) ** 4)
        noise = STANDARD_ERRORS * (max(1, kurtosis / 4) / len(x)) ** 0.5
        return Moments(x.mean(), x.var(), noise + bias_of_draws(solution))

    query.is_exact = False
    query.say(narration.from_draws, about, bool(parts))
    return Marginal(expression, moments, density)


def _is_beyond_rules(solution: Solution, expression: Expression) -> bool:
    """Whether it is in continuous unknowns alone, which would add many dimensions to the cores'."""
    variables = expression.variables
    if any(v.is_discrete for v in variables) or variables <= solution.core_of.keys():
        return False
    most = _MOST_IF_ROUGH if is_rough(expression) else _MOST_IF_SMOOTH
    if size_of(variables) + sum(core.dims for core in solution.cores) <= most:
        return False
    try:
        return solution.dims_of([expression]) > most
    except LimitError:
        return True


def _gaussian_parts(solution: Solution, expression: Expression) -> list[Expression]:
    """For a smooth function of a Gaussian block, the fewest linear parts that it depends on."""
    block = solution.first_eliminated(expression.variables)
    is_smooth = not (has_point_masses(expression) or is_rough(expression))
    if not (is_smooth and isinstance(block, Block | Latent)):
        return []
    used: list[Expression] = [v for v in block.variables if v in expression.variables]
    return min(used, predictors_of([expression], set(block.variables)), key=size_of)


def _error_of(draws: Array, is_discrete: bool) -> float:
    """Three standard errors: of a probability, or of the least sure quantile from 1% to 99%."""
    errors = STANDARD_ERRORS * np.sqrt(_LEVELS * (1 - _LEVELS) / len(draws))
    if is_discrete:
        return float(errors.max())
    lower, upper = np.quantile(draws, np.clip([_LEVELS - errors, _LEVELS + errors], 0, 1))
    # Where the sd is infinite, an error is in widths of the interval.
    unit = min(draws.std(), np.ptp(np.quantile(draws, [0.05, 0.95]))) or draws.std() or 1
    return float(max(errors.max(), (upper - lower).max() / 2 / unit))


def _has_variance(query: Query, node: Expression, is_part: bool = False) -> bool:
    """Draws cannot tell, but a bound can; and so can its parts, if it grows as they do."""
    if np.isfinite(node.range).all():
        return True
    if _is_piecewise_linear(node):
        return all(_has_variance(query, child, True) for child in node.children)
    return is_part and bool(np.isfinite(query.marginal(node).var()).all())


def _is_piecewise_linear(node: Expression) -> bool:
    if isinstance(node, MatMul) or is_call(node, np.multiply):
        return not all(child.variables for child in node.children)
    if is_call(node, np.divide):
        return not node.children[1].variables
    if isinstance(node, Total):
        return node.operation is not np.multiply
    if isinstance(node, Call):
        return is_call(node, np.add, np.subtract, np.negative, np.abs, np.maximum, np.minimum)
    return isinstance(node, Index | Stack)
