"""Steps that put a vector's distribution in terms of simpler ones."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula
from plainbayes.distributions import Distribution
from plainbayes.expressions import Constant, Expression, Variable
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.notation import MOST_NAMED, line


def _drawn(board: Board, pairs: Iterable[tuple[Expression, Distribution]]) -> list[Formula]:
    first = itertools.islice(pairs, MOST_NAMED)
    return [line("{} ~ {}", board.formula(x), board.distribution(d)) for x, d in first]


def factorised(
    board: Board, about: Expression, how: str, factors: Iterable[tuple[Distribution, Expression]]
) -> Step:
    return board.step(
        f"Write the distribution of {board.formula(about)} as {how}",
        *_drawn(board, [(value, distribution) for distribution, value in factors]),
    )


def expanded(
    board: Board, variable: Variable, value: Expression, priors: dict[Variable, Distribution]
) -> Step:
    x = board.formula(variable)
    return board.step(
        f"Write {x} in terms of simpler unknowns",
        *_drawn(board, priors.items()),
        line("{} = {}", x, board.formula(value)),
    )


def whitened(
    board: Board, variable: Variable, noise: Variable, root: Expression, value: Expression
) -> Step:
    x = board.formula(variable)
    board.introduce(noise, "z u v", "independent standard Normals")
    if isinstance(root, Constant):
        board.keep(root, "L R", "the Cholesky factor of its covariance")
    return board.step(
        f"Write {x} in terms of independent unknowns",
        line("{} = {}", x, board.formula(value)),
    )


def rated(board: Board, about: Expression, rating: Distribution, found: Distribution) -> Step:
    return board.step(
        f"Average the chance that {board.title(about)} is under each cut over the posterior, and "
        "subtract",
        *_drawn(board, [(about, rating)]),
        board.distributed(about, found),
    )
