"""How far each member of a group is pulled from its own data toward the prior that all share."""

from __future__ import annotations

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula
from plainbayes.distributions.symbolic import parents
from plainbayes.expressions import Expression, Variable
from plainbayes.expressions.rows import take
from plainbayes.inference.narration.board import Board, Note, value_of
from plainbayes.inference.narration.notation import MOST_ROWS, by_member, cells, names


def note_shrinkage(
    board: Board, variable: Variable, estimate: Expression, weight: Expression
) -> None:
    """For a group, keep each member's own `estimate` and its prior's `weight` for the end."""
    if variable.ndim == 1 and variable in board.post.graph.priors:
        board.postscripts[variable] = Note(_shrunk, variable, estimate, weight)


def _shrunk(board: Board, variable: Variable, estimate: Expression, weight: Expression) -> Step:
    first = np.arange(min(len(variable), MOST_ROWS))

    def mean(quantity: Expression) -> list[Formula]:
        quantity = take(quantity + np.zeros(variable.shape), first)
        if not quantity.variables:
            return cells(value_of(quantity)({}))
        marginal = board.marginal(quantity)
        return cells(marginal.mean(), marginal.error * marginal.std())

    columns = {} if estimate.variables else {"own estimate": mean(estimate)}
    columns |= {"weight on the prior": mean(weight), "posterior mean": mean(variable)}
    above = board.unknowns(parents(board.post.graph.priors[variable]) | weight.variables)
    averaged = f" These are averages over the posterior of {names(above)}." if above else ""
    return board.step(
        f"Each member of {variable} is shrunk from what its own data say toward the mean of its "
        f"prior. The less data it has, the more weight the prior gets.{averaged}",
        by_member(variable, board.formula(variable), columns),
    )
