"""How far each member of a group is pulled from its own data toward the prior that all share."""

from __future__ import annotations

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula
from plainbayes.distributions.symbolic import parents
from plainbayes.expressions import Expression, Points, Variable
from plainbayes.expressions.linear import linear_pieces
from plainbayes.expressions.rows import owners_of, take
from plainbayes.inference.narration.board import Board, Note
from plainbayes.inference.narration.notation import MOST_ROWS, by_member, cells, names
from plainbayes.inference.narration.values import value_of
from plainbayes.inference.terms import size_of, variables_of

# A member's own estimate is sought within this many posterior sds, for up to this many rows.
_REACH, _MOST_ROWS_FITTED = 30, 100_000


def note_shrinkage(
    board: Board, variable: Variable, estimate: Expression, weight: Expression
) -> None:
    """For a group, keep each member's own `estimate` and its prior's `weight` for the end."""
    if variable.ndim == 1 and variable in board.post.graph.priors:
        board.postscripts[variable] = Note(_shrunk, variable, estimate, weight)


def note_pull(board: Board, variable: Variable, likelihoods: list[Expression]) -> None:
    """The same with no closed form, if each member's data say something of that member alone."""
    prior = board.post.graph.priors.get(variable)
    is_alone = variables_of(likelihoods) == {variable} and size_of(likelihoods) <= _MOST_ROWS_FITTED
    if prior is not None and parents(prior) and is_alone and not variable.is_discrete:
        board.postscripts[variable] = Note(_pulled, variable, likelihoods)


def _pulled(board: Board, variable: Variable, likelihoods: list[Expression]) -> Step:
    marginal = board.post[variable]
    mean, sd = marginal.mean(), marginal.std()
    # Close in on each member's maximum likelihood. One at the end of the first grid has none.
    best, reach = mean, _REACH * sd
    for depth in range(6):
        grid = np.clip(best[:, None] + reach[:, None] * np.linspace(-1, 1, 21), *variable.range)
        points, logs = Points({variable: grid}), np.zeros(grid.shape)
        for term in likelihoods:
            owners = owners_of(term, variable)
            assert owners is not None
            logs += owners.reduce(np.fmax(points[term], -np.inf), np.add)
        if not depth:
            is_endless = logs[:, [0, -1]].max(axis=1) >= logs.max(axis=1) - 1e-9
        best, reach = grid[np.arange(len(grid)), logs.argmax(axis=1)], reach / 10
    columns = {
        "own estimate": cells(np.where(is_endless, np.nan, best), 10 * reach),
        "posterior mean": cells(mean, marginal.error * sd),
    }
    return board.step(
        f"Each member of {variable} is shrunk from the value that makes its own data likeliest, if "
        "there is one nearby, toward the prior that all share",
        by_member(variable, board.formula(variable), columns),
    )


def _shrunk(board: Board, variable: Variable, estimate: Expression, weight: Expression) -> Step:
    first = np.arange(min(len(variable), MOST_ROWS))

    def mean(quantity: Expression) -> list[Formula]:
        quantity = take(quantity + np.zeros(variable.shape), first)
        if not quantity.variables:
            return cells(value_of(quantity)({}))
        marginal = board.marginal(quantity)
        return cells(marginal.mean(), marginal.error * marginal.std())

    is_linear = linear_pieces(estimate, estimate.variables) is not None
    columns = {"own estimate": mean(estimate)} if is_linear else {}
    columns |= {"weight on the prior": mean(weight), "posterior mean": mean(variable)}
    above = board.unknowns(
        parents(board.post.graph.priors[variable])
        | weight.variables
        | (estimate.variables if is_linear else set())
    )
    averaged = f" These are averages over the posterior of {names(above)}." if above else ""
    return board.step(
        f"Each member of {variable} is shrunk from what its own data say toward the mean of its "
        f"prior. A prior gets more weight where it is strong beside the data.{averaged}",
        by_member(variable, board.formula(variable), columns),
    )
