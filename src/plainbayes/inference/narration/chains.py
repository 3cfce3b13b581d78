"""Steps on Markov chains: the forward algorithm, and the pass back."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import (
    Binding,
    Formula,
    as_formula,
    call,
    infix,
    number,
    template,
    words,
)
from plainbayes.display.statements import FormulaTable, equal, proportional
from plainbayes.expressions import Expression, Variable, as_expression
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.notation import averaged_over, given, names, probability
from plainbayes.numerics import Array

_MOST_ROWS, _MOST_STATES = 8, 5


def _cell(table: Formula, row: object, column: object) -> Formula:
    return template("{}[{}, {}]", "{}_{{{},{}}}", table, row, column)


def _for_all(claim: Formula, *indices: Formula) -> Formula:
    claim.binds = indices
    return claim


def chain_summed(
    board: Board,
    chain: Variable,
    chances: Sequence[Expression],
    total: Expression | None,
    passes: tuple[Array, Array] | None,
) -> Step:
    """`total` is None with no evidence. `passes` are the logs of f and b, if they are known."""
    x, (start, transitions) = board.formula(chain), chances
    t, j, k = map(board.index, ("t s", "j i", "k l"))
    first = board.let("ν a", as_expression(start), "the chances of the first state")
    moves = board.let("A P", as_expression(transitions), "the chances of each move")
    known = f"P({x}[{t}] = {k}" + (f", and the data up to step {t})" if total is not None else ")")
    f = board.let("f F", about=f"the table of {known}, by {t} and {k}")
    opening = template("{}[{}]", "{}_{{{}}}", first, k)
    carried = averaged_over(j, _cell(f, t - 1, j) * _cell(moves, j, k), is_sum=True)
    last, results = chain.shape[-1] - 1, []
    if total is not None:
        about = f"the table of p(the data at step {t} | {x}[{t}] = {k}), by {t} and {k}"
        e = board.let("e g", about=about)
        opening, carried = opening * _cell(e, 0, k), _cell(e, t, k) * carried
        log = 0.0 if total.variables else float(total.folded().range[0])
        whole = averaged_over(k, _cell(f, last, k), is_sum=True)
        if chain.ndim > 1:
            whole = template("∏ {}", r"\prod {}", whole)
        sides = [whole] if total.variables else [whole, probability(log)]
        results = [_for_all(equal(board.factor([chain], total.variables, log), *sides), k)]
    others = board.unknowns((total if total is not None else transitions + start).variables)
    back = []
    if total is not None:
        # The pass back is told here, where its letters are known.
        about = f"the table of p(the data after step {t} | {x}[{t}] = {k}), by {t} and {k}"
        b = board.let("b h", about=about)
        ahead = _cell(moves, k, j) * _cell(e, t + 1, j) * _cell(b, t + 1, j)
        state = infix(template("{}[{}]", None, x, t), " = ", k, Binding.RELATION)
        chance = call("P", given(state, [*others, *board.data]))
        back = [
            _for_all(equal(_cell(b, last, k), 1), k),
            _for_all(equal(_cell(b, t, k), averaged_over(j, ahead, is_sum=True)), t, j, k),
            *([] if passes is None else _table(b, t, np.exp(passes[1]))),
            _for_all(proportional(chance, _cell(f, t, k) * _cell(b, t, k), over=[]), t, k),
        ]
    return board.step(
        f"Sum over the paths of {x} one step at a time, by the forward algorithm"
        + (f", given {names(others)}" if others else "")
        + ". A second pass, backward, gives the chance of each state" * bool(back)
        + (f". Each of its {len(chain):,} chains is taken alone" if chain.ndim > 1 else "")
        + (". Steps are counted from 0" if chain.labels and chain.ndim == 1 else ""),
        _for_all(equal(_cell(f, 0, k), opening), k),
        _for_all(equal(_cell(f, t, k), carried), t, j, k),
        *([] if passes is None else _table(f, t, np.exp(passes[0]))),
        *results,
        *back,
    )


def _table(f: Formula, t: Formula, values: Array) -> list[Formula]:
    if len(values) > _MOST_ROWS or values.shape[1] > _MOST_STATES:
        return []
    header = [words(t.text), *[_cell(f, words(t.text), k) for k in range(values.shape[1])]]
    rows = [[as_formula(step), *[number(p, 4) for p in row]] for step, row in enumerate(values)]
    return [FormulaTable(header, rows)]


def smoothed_states(board: Board, chain: Variable, span: int, total: Expression) -> Step:
    x, others = board.formula(chain), board.unknowns(total.variables)
    what = "state" if span == 1 else "move"
    source = "the two passes" if board.data else "that pass"
    return board.step(
        f"Read the chance of each {what} of {x} from {source}"
        + (f", and average it over the posterior of {names(others)}" if others else ""),
    )


def summed_along(board: Board, about: Expression, chain: Variable) -> Step:
    return board.step(
        f"Go along {board.formula(chain)} once more, with a table over the state and the total so "
        f"far, which ends as the distribution of {board.title(about)}"
    )
