"""What a quantity comes to: its distribution, and its chances or its mean and sd."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TypeGuard

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula, as_formula, exactly, number, words
from plainbayes.display.statements import equal, matrix, side_by_side
from plainbayes.distributions import Categorical, Distribution, Pmf
from plainbayes.distributions.accuracy import inherit
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import uncut
from plainbayes.expressions import Expression, Variable, as_expression
from plainbayes.expressions.discreteness import is_always_whole
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.factors import is_opaque
from plainbayes.inference.narration.notation import (
    MOST_NAMED,
    by_member,
    cells,
    figure,
    has_value,
    line,
    names,
)
from plainbayes.numerics import Numbers

_ROUNDING, MOST_ENTRIES, _MOST_STATES = 1e-12, 25, 5


def result(board: Board, about: Expression, marginal: Distribution) -> Step:
    title, is_stated = board.title(about), str(about) in map(str, board.stated)
    lines = [] if is_stated or few_values(marginal) else named_distribution(board, about, marginal)
    lines += summary_of(board, about, marginal)
    if has_moments(marginal) and not marginal.shape and not few_values(marginal):
        lower, upper = marginal.interval(0.9)
        error = (upper - lower) * _with_bias(board, about, marginal).quantile_error
        ends = figure(lower, error), figure(upper, error)
        lines.append(line("{}: {} to {}", words("central 90% interval"), *ends))
    return board.step(f"So, for {title}", *lines)


def results(board: Board, marginals: dict[Variable, Distribution]) -> Step:
    first = [*marginals.items()][:MOST_NAMED]
    lines = [each for pair in first for each in summary_of(board, *pair)]
    return board.step(f"So, for {names(variable for variable, _ in first)}", *lines)


def likewise(board: Board, first: Variable, marginals: dict[Variable, Distribution]) -> Step:
    lines = [line for pair in marginals.items() for line in named_distribution(board, *pair)]
    return board.step(f"Get {names(marginals)} in the same way as {first}", *lines)


def summary_of(board: Board, about: Expression, marginal: Distribution) -> list[Formula]:
    """The chance of each of a few values; else the mean and the sd."""
    x = board.formula(about)
    if pairs := few_values(marginal):
        return chance_lines(board, x, pairs, marginal.error)
    if marginal.event_shape and (members := getattr(marginal, "marginals", None)) is not None:
        marginal = members() if callable(members) else members
    if not has_moments(marginal):
        return [board.distributed(about, marginal)]
    marginal = _with_bias(board, about, marginal)
    mean, sd = marginal.mean(), marginal.std()
    error = np.where(np.isfinite(sd), sd, 0) * max(marginal.error, _ROUNDING)
    if len(marginal.shape) == 1 and about.shape == marginal.shape:
        columns = {"mean": cells(mean, error), "sd": cells(sd, error)}
        return _chances_by_member(board, about, marginal) or [by_member(about, x, columns)]
    if marginal.shape:
        write = matrix if len(marginal.shape) == 2 and np.size(mean) <= MOST_ENTRIES else as_formula
        return [equal(board.of(name, x), write(each)) for name, each in (("E", mean), ("sd", sd))]
    lines = (
        equal(board.of("E", x), figure(mean, error)),
        equal(board.of("sd", x), figure(sd, error)),
    )
    return [side_by_side(*lines)] if len(x.text) < 15 else [*lines]


def named_distribution(board: Board, about: Expression, marginal: Distribution) -> list[Formula]:
    """Its distribution, if that has a name."""
    is_named = isinstance(uncut(marginal), Family) and not marginal.shape
    return [board.distributed(about, marginal)] if is_named and can_show(marginal) else []


def can_show(distribution: Distribution | None) -> TypeGuard[Distribution]:
    """A conditional that only the engine's own arrays can spell out is better left unnamed."""
    if distribution is None or repr(distribution).startswith(("p(", "Marginal(", "Skewed(")):
        return False
    return not any(is_opaque(as_expression(each)) for each in distribution.parameters)


def has_moments(marginal: Distribution) -> bool:
    return marginal.labels is None and marginal.is_proper and not marginal.event_shape


def few_values(marginal: Distribution) -> list[tuple[Hashable, float]]:
    """The values and their chances, for a short table or for yes or no; else nothing."""
    if isinstance(marginal, Categorical) and not marginal.shape:
        return [*enumerate(marginal.probs)] if len(marginal.probs) <= MOST_NAMED else []
    if isinstance(marginal, Pmf):
        return [x for x in marginal.items() if x[1] > 0] * int(
            np.count_nonzero(marginal.probs) <= MOST_NAMED
        )
    is_single = marginal.is_integer_valued and not (marginal.shape or marginal.event_shape)
    if is_single and marginal.support() == (0, 1):
        return [(value, float(marginal.pmf(value))) for value in (0, 1)]
    return []


def chance_figures(board: Board, value: Numbers, error: float = 0.0) -> list[Formula]:
    """A probability, first as a fraction if it is a simple one."""
    slack = error + board.post.solution.plan.bias.of_chance(value)
    is_exact = not np.ndim(value) and slack < _ROUNDING
    if not (is_exact or np.ndim(value)) and 0 < value < slack:
        # A bare 0 would say that it is impossible.
        return [line("{} ± {}", number(0), number(slack, 1))]
    return [exactly(value), number(value)] if is_exact else [figure(value, slack)]


def chance_lines(
    board: Board, x: Formula, pairs: Iterable[tuple[Hashable, float]], error: float
) -> list[Formula]:
    return [
        equal(board.of("P", has_value(x, value)), *chance_figures(board, p, error))
        for value, p in pairs
    ]


def _chances_by_member(
    board: Board, about: Expression, marginal: Distribution
) -> list[Formula] | None:
    """For a vector of states, or of yes and no, whose means would say little."""
    if isinstance(marginal, Categorical) and np.shape(marginal.probs)[-1] <= _MOST_STATES:
        columns = dict(enumerate(np.transpose(marginal.probs)))
    elif about.range == (0, 1) and is_always_whole(about):
        columns = {1: marginal.mean()}
    else:
        return None
    shown = {f"chance of {k}": cells(p, marginal.error / 2) for k, p in columns.items()}
    return [by_member(about, board.formula(about), shown)]


def _with_bias(board: Board, about: Expression, marginal: Distribution) -> Distribution:
    """With the error of any approximate step, which limits the digits that are shown."""
    bias, is_unknown = board.post.solution.plan.bias, about in board.post.graph.priors
    return (
        inherit(marginal, bias.errors(None if is_unknown else marginal))
        if bias.quantiles
        else marginal
    )
