"""The steps from a posterior to the probability of an event."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Binding, Formula, call, infix, number
from plainbayes.display.meanings import SIGNS
from plainbayes.display.statements import equal
from plainbayes.distributions import Distribution, Normal
from plainbayes.expressions import Expression, Variable, in_order
from plainbayes.inference.narration import identities
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.notation import (
    averaged_over,
    figure,
    given,
    has_value,
    summing_verb,
    symbols,
)
from plainbayes.inference.narration.summaries import (
    chance_figures,
    chance_lines,
    few_values,
    named_distribution,
    summary_of,
)
from plainbayes.numerics import Array, Numbers

# How the second side of a comparison must lie to the first, once a "less" is turned round.
_RELATIONS: dict[Callable[..., Array], str] = {
    np.greater: "<",
    np.less: "<",
    np.greater_equal: "≥",
    np.less_equal: "≥",
    np.equal: "=",
    np.not_equal: "≠",
}
_LONGEST_EVENT = 20


def either(board: Board, event: Expression, first: Expression, second: Expression) -> Step:
    whole, *parts = [board.of("P", each) for each in (event, first, second)]
    return board.step(
        "Split the event into two that cannot both happen", equal(whole, parts[0] + parts[1])
    )


def compared(
    board: Board,
    event: Expression,
    sides: tuple[Expression, Expression],
    pair: tuple[Distribution | Numbers, Distribution | Numbers],
    function: Callable[..., Array],
    probability: Numbers,
) -> Step:
    (a, b), relation = pair, _RELATIONS[function]
    error = sum(side.quantile_error for side in pair if isinstance(side, Distribution))
    chance, found = (
        board.of("P", event).standing_for(lambda _: probability),
        chance_figures(board, probability, error),
    )

    def known(quantity: Expression, marginal: Distribution) -> list[Formula]:
        if few_values(marginal):
            return summary_of(board, quantity, marginal)
        return named_distribution(board, quantity, marginal)

    if not (isinstance(a, Distribution) and isinstance(b, Distribution)):
        quantity = sides[0] if sides[0].variables else sides[1]
        marginal = a if isinstance(a, Distribution) else b
        assert isinstance(marginal, Distribution)
        sentence = f"Read the chance from the distribution of {board.title(quantity)}"
        if pairs := few_values(marginal):
            holds = SIGNS[relation]
            inside = [
                (x, p) for x, p in pairs if np.all(holds(b, x) if marginal is a else holds(x, a))
            ]
            lines = chance_lines(board, board.formula(quantity), inside, marginal.error)
            return board.step(
                sentence, *lines[: len(lines) * (len(lines) > 1)], equal(chance, *found)
            )
        is_above = (relation == "<") == (marginal is a)
        working = _area(board, quantity, marginal, b if marginal is a else a, is_above)
        working *= relation in "<≥"
        return board.step(sentence, *known(quantity, marginal), equal(chance, *working, *found))
    ordered = sides[::-1] if function in (np.less, np.greater_equal) else sides
    first, second, t = *map(board.formula, ordered), board.index("t u v")
    at = given(has_value(first, t), board.data)
    term = call("P" if a.is_discrete else "p", at)
    term *= board.of("P", infix(second, f" {relation} ", t, Binding.RELATION))
    whole = averaged_over(t, term, a.is_discrete)
    whole.binds = (t,)
    sentence = (
        f"Since {first} and {second} are independent{' given the data' * bool(board.data)}, take "
        f"each value {t} of {first}, and weigh it by the chance that {second} {relation} {t}"
    )
    lines = [*known(ordered[0], a), *known(ordered[1], b), equal(chance, whole)]
    betas = (a, b) if relation == "<" else (b, a)
    if relation in "<≥" and (finite_sum := identities.beta_comparison(board, chance, *betas)):
        greater = first if relation == "<" else second
        sentence += f". For two Betas that is a finite sum in their parameters, first {greater}'s"
        lines += finite_sum
    return board.step(sentence, *lines, equal(chance, *found))


def _area(
    board: Board, quantity: Expression, marginal: Distribution, edge: Any, is_above: bool
) -> list[Formula]:
    """The area under a density on one side of a number."""
    if marginal.is_discrete or marginal.shape or np.ndim(edge):
        return []
    if isinstance(marginal, Normal):
        centre, spread = number(marginal.loc), number(marginal.scale)
        gap = infix(edge, " − ", centre.within(Binding.PRODUCT), Binding.SUM)
        below = call("Φ", gap / spread)
        return [1 - below if is_above else below]
    lower, upper = marginal.support()
    if not isinstance(quantity, Variable) or not lower < edge < upper:
        return []
    ends = (edge, upper) if is_above else (lower, edge)
    x = board.formula(quantity)
    area = averaged_over(x, board.posterior(x), False, ends)
    return [area.standing_for(lambda _: (marginal.sf if ends[0] == edge else marginal.cdf)(edge))]


def chance_by_evidence(board: Board, event: Expression, solution: Any, probability: float) -> Step:
    chance, condition = board.of("P", event), board.formula(event)
    if solution is None:
        return board.step(
            "No values that the posterior allows make the event true", equal(chance, 0)
        )
    over = in_order(event.variables)
    if len(condition.text) > _LONGEST_EVENT:
        condition = board.let("A E", condition.within(Binding.SUM), "the event")
    whole = board.total(over, call("I", condition) * board.posterior(symbols(board.unknowns(over))))
    error = probability * (solution.error + board.post.solution.error)
    return board.step(
        f"{summing_verb(over)} the posterior wherever the event holds",
        equal(board.of("P", condition), whole, *chance_figures(board, probability, error)),
    )


def counted(board: Board, event: Expression, core: Any, probability: float, error: float) -> Step:
    return board.step(
        f"Add up the weights of the quasi-random nodes ({core.dims} dimensions) in the event",
        equal(board.of("P", event), figure(probability, error)),
    )


def multiplied(
    board: Board, event: Expression, is_any: bool, probability: float, error: float
) -> Step:
    how = "their chances of failing, take that from 1" if is_any else "their chances"
    return board.step(
        "The parts of the event are independent given the unknowns that they share. So multiply "
        f"{how}, and average over the posterior of those unknowns",
        equal(board.of("P", event), figure(probability, error)),
    )


def drawn(board: Board, event: Expression, count: int, probability: float, error: float) -> Step:
    return board.step(
        f"No integral for the event is within reach, so count it among {count:,} independent draws "
        f"with a fixed seed. The error is about {error:.0e}",
        equal(board.of("P", event), figure(probability, error)),
    )


def chance_found(board: Board, event: Expression, probability: Numbers, error: float) -> Step:
    return board.step("So", equal(board.of("P", event), *chance_figures(board, probability, error)))
