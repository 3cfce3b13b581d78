"""The steps that put a model in a simpler form, which has the same posterior."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable
from functools import reduce

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Binding, Formula, call, words
from plainbayes.display.statements import equal
from plainbayes.distributions import Distribution, Poisson
from plainbayes.distributions.symbolic import parents
from plainbayes.expressions import Constant, Expression, Variable
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.factors import conditions_of, factored
from plainbayes.inference.narration.notation import (
    MOST_NAMED,
    definition,
    given,
    has_value,
    line,
    names,
    probability,
)
from plainbayes.inference.narration.tables import bayes_table
from plainbayes.inference.narration.values import value_of
from plainbayes.inference.terms import Indicator, LogDensity, LogMass, unweighted
from plainbayes.numerics import Array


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


def options_named(
    board: Board, variable: Variable, chosen: Expression, priors: dict[Variable, Distribution]
) -> Step:
    x = board.formula(variable)
    for own in priors:
        about = f"{x} under option {own.name.rpartition('_')[2]}, in the order written above"
        board.introduce(own, own.name.replace(" ", "_"), about)
    return board.step(
        f"The options of {x} are not of one kind, so give each its own unknown",
        *[line("{} ~ {}", board.formula(v), board.distribution(d)) for v, d in priors.items()],
        definition(x, board.formula(chosen)),
    )


def solved_for(
    board: Board, variable: Variable, expression: Expression, value: float, solution: Expression
) -> Step:
    x, why = board.formula(variable), ""
    if expression is variable:
        return board.step(f"Put the value that was seen in the place of {x}", has_value(x, value))
    if not variable.is_discrete:
        why = ". Its density is then divided by the size of the equation's slope in it"
    return board.step(
        f"Solve an equation for {x}, and put the solution in its place{why}",
        has_value(board.formula(expression), value),
        definition(x, board.formula(solution)),
    )


def reduced(board: Board, term: Expression, shorter: Expression, is_summarised: bool) -> Step:
    found = [node.name for node in term.nodes() if isinstance(node, Constant) and node.name]
    subject = f"the {term.shape[0]:,} rows" + (f" of {found[0]}" if found else "")
    if not is_summarised:
        return board.step(
            f"For speed, count how often each of {subject} occurs: {shorter.shape[0]:,} differ."
        )
    values = unweighted(shorter)[1].children[0]
    if isinstance(values, Constant) and values.name:
        board.keep(values, values.name, f"the values that stand in for {values.name}")
    return board.step(
        f"For speed, reduce {subject} to their sufficient statistics: the likelihood depends on "
        f"nothing else, so {shorter.shape[0]:,} weighted values stand in for them."
    )


def thinned(
    board: Board, variable: Variable, seen: Expression, noticed: Distribution, missed: Distribution
) -> Step:
    why = (
        "a thinned Poisson is Poisson: those noticed and those missed are independent counts, "
        "and each has its chance times the rate"
        if isinstance(noticed, Poisson)
        else "a thinned Binomial is Binomial: two chances in a row multiply"
    )
    x, name, others = board.formula(variable), board.name(seen), conditions_of(board, seen, noticed)
    rest = board.distribution(missed).within(Binding.SUM)
    return board.step(
        f"Sum out {x} ({why})",
        line("{} ~ {}", given(name, others), board.distribution(noticed)),
        line("{} ~ {} + {}", given(x, [*others, name]), board.formula(seen), rest),
    )


def stretched(board: Board, variable: Variable, stretch: Variable, edges: Array) -> Step:
    x = board.formula(variable)
    return board.step(
        f"Integrate out {x}. It is only compared with fixed numbers, so the likelihood is "
        f"level on each of the {len(edges) - 1:,} stretches between them. What is left is a sum "
        "over the stretches, each weighted by its prior mass",
        equal(words("the ends of the stretches"), edges),
        board.introduce(stretch, "j k l", f"the number of the stretch that {x} is in, from 0"),
    )


def subtotalled(board: Board, expression: Expression, count: int) -> Step:
    return board.step(
        f"A table over all of {names(board.unknowns(expression.variables))} would be large. So "
        f"combine them a few at a time, in {count:,} subtotals, each of which needs only a small "
        "table."
    )


def margin_taken(board: Board, variable: Variable, total: Expression, margin: Distribution) -> Step:
    x = board.formula(variable)
    count = board.let("k t", total, f"the total of the cells that have {x} as a factor")
    return board.step(
        f"Add up the cells that have {x} as a factor. The others have 1 − {x}, so "
        f"only that total says anything about {x}. Given the total, the chance of the cells is the "
        f"same at any {x}: it is their mass at {x} = 0.5, over that of the total",
        line("{} ~ {}", given(count, board.unknowns(parents(margin))), board.distribution(margin)),
    )


def confined(
    board: Board, variable: Variable, events: list[Expression], cut: Distribution, mass: Expression
) -> Step:
    if (
        isinstance(mass, LogMass)
        and np.ptp(variable.range) < 100
        and variable.is_discrete
        and not (mass.variables or variable.shape)
    ):
        terms = [LogDensity(mass.distribution, variable), *map(Indicator, events)]
        values = np.arange(variable.range[0], variable.range[1] + 1)
        if table := bayes_table(board, terms, {variable: values}, float(value_of(mass)({}))):
            return table
    x, others = board.formula(variable), board.unknowns(mass.variables)
    event = reduce(operator.and_, events[:MOST_NAMED])
    lines = [board.distributed(variable, cut)]
    if others:
        # The engine's limits for a count are rounded, and unfit to print.
        lines = [] if variable.is_discrete else lines
        is_whole = len(events) <= MOST_NAMED and isinstance(mass, LogMass)
        if is_whole:
            known = [*others, *board.absorbed.get(variable.name, [])]
            board.spellings[mass.signature] = call("P", given(board.formula(event), known))
        kept = [factored(board, [mass])[0]]
    else:
        log = float(np.sum(value_of(mass)({})))
        board.factors.append((probability(log), log))
        kept = [factored(board, [mass])[0], probability(log)]
    return board.step(
        f"Cut the distribution of {x} to the values that meet a condition, and divide by the mass "
        "that is kept." + f" That mass is the likelihood of {names(others)}." * bool(others),
        line("{}: {}", words("condition"), board.formula(event)),
        *lines,
        equal(words("the mass kept"), *kept),
    )
