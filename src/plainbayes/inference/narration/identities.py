"""Textbook formulas that hold for a result, though the engine reached it by a general route.

Each function gives no formulas where its conditions are not met.
"""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np
from scipy.special import betaln

from plainbayes.display.formulas import Binding, Formula, Scope, Value, call, cases, infix, number
from plainbayes.display.statements import equal, proportional, worked
from plainbayes.distributions import (
    Beta,
    Distribution,
    Gamma,
    Mixture,
    Poisson,
    PowerLaw,
    SpeciesCounts,
    Truncated,
    Uniform,
    WithoutReplacement,
)
from plainbayes.distributions.parametric.notation import choose, factorial, summed
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.expressions import Constant, Expression, Variable, as_expression
from plainbayes.expressions.calls import is_constant
from plainbayes.expressions.linear import linear_pieces
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.notation import DATA, density, given, line, symbols
from plainbayes.inference.narration.values import exp_of, value_of
from plainbayes.inference.terms import LogDensity

_LONGEST_SUM = 10_000


def of_whole_list(
    board: Board, term: Expression, terms: list[Expression]
) -> tuple[str, list[Formula]]:
    """What a likelihood for a whole list takes from it, in words and in formulas."""
    if not isinstance(term, LogDensity) or not isinstance(term.value, Constant):
        return "", []
    if isinstance(term.distribution, WithoutReplacement) and term.value.ndim == 1:
        return _serial_numbers(board, term, [other for other in terms if other is not term])
    if isinstance(term.distribution, SpeciesCounts) and term.value.ndim == 1:
        return _species(board, term)
    return "", []


def _likelihood(board: Board, term: LogDensity) -> Formula:
    conditions = board.unknowns(parents(term.distribution))
    return density(board.name(term.value), conditions).standing_for(exp_of([term]))


def _count(board: Board, letters: str, about: str, least: float = 0) -> Formula:
    """A letter for any whole number from `least` up."""
    return board.introduce(
        Variable(about, is_discrete=True, within=(least, np.inf)), letters, about
    )


def _serial_numbers(
    board: Board, term: LogDensity, others: list[Expression]
) -> tuple[str, list[Formula]]:
    data, (total,) = value_of(term.value)({}), term.children[1:]
    n, m = board.formula(total), board.let("m n", len(data), "the number of values seen")
    big = board.let("M L", data.max(), "the largest of them")
    sentence = "Only the number of values seen, and the largest of them, matter."
    chance = cases(
        infix(n, " ≥ ", big, Binding.RELATION), factorial(n - m) / factorial(n), number(0)
    )
    formulas = [m, big, equal(_likelihood(board, term), chance)]
    own = others[0] if len(others) == 1 else None
    prior = (
        concrete(own.distribution) if isinstance(own, LogDensity) and own.value is total else None
    )
    if not isinstance(prior, PowerLaw) or prior.has_unknowns or prior.exponent != 0:
        return sentence, formulas
    if prior.upper < np.inf or prior.lower > data.max() or len(data) <= 2:
        return sentence, formulas
    k: Any = _count(board, "k j", f"any whole number from {big} up", data.max())
    beyond = board.of("P", infix(n, " > ", k, Binding.RELATION))
    beyond = beyond.standing_for(lambda scope: board.post[total].sf(k.evaluate(scope)))
    mean = board.of("E", n).standing_for(lambda _: board.post[total].mean())
    return sentence + " With a flat prior and no cap, the sum telescopes.", [
        *formulas,
        equal(beyond, choose(big - 1, m - 1) / choose(k, m - 1)),
        equal(mean, *worked((big - 1) * (m - 1) / (m - 2))),
    ]


def _species(board: Board, term: LogDensity) -> tuple[str, list[Formula]]:
    family: Any = term.distribution
    data, n, name = (
        value_of(term.value)({}),
        board.formula(family.species),
        _likelihood(board, term),
    )
    sentence = (
        "The shares of the species are integrated out exactly (Dirichlet with multinomial), and "
        f"those seen could be any of the {n}."
    )
    if not is_constant(as_expression(family.concentration), 1):
        return sentence, [
            equal(name, board.stand_in(family).density_formula(board.name(term.value)))
        ]
    m = board.let("m s", int(np.count_nonzero(data)), "the number of species seen")
    big = board.let("N M", data.sum(), "the number of individuals")
    d = _count(board, "d k", "any count above 0", 1)
    t = _count(board, "t r", "any number of further individuals", 1)
    chance = factorial(big) * choose(n, m) * factorial(n - 1) / factorial(n + big - 1)
    return f"{sentence} Only the numbers of species and of individuals seen matter.", [
        m,
        big,
        equal(name, cases(infix(n, " ≥ ", m, Binding.RELATION), chance, number(0))),
        line(
            "{} ~ {}",
            given(line("the share of a species seen {} times", d), [n, *board.data]),
            call("Beta", 1 + d, n + big - d - 1),
        ),
        line(
            "E[{}] = {}",
            given(line("new species among {} more", t), [n, *board.data]),
            (n - m) * t / (n + big + t - 1),
        ),
    ]


def beta_comparison(
    board: Board, chance: Formula, a: Distribution, b: Distribution
) -> list[Formula]:
    """P(a > b) for two Betas, as a finite sum."""
    if not (isinstance(a, Beta) and isinstance(b, Beta)) or a.shape or b.shape:
        return []
    if a.alpha % 1 or a.alpha > _LONGEST_SUM:
        return []
    a1, b1, a2, b2 = map(board.let, ("α1", "β1", "α2", "β2"), (*a.parameters, *b.parameters))
    i = board.index("i j")
    term = call("B", a2 + i, b1 + b2) / ((b1 + i) * call("B", 1 + i, b1) * call("B", a2, b2))
    return [a1, b1, a2, b2, equal(chance, summed(i, 0, a1 - 1, term))]


def likelihood_polynomial(
    board: Board, about: Expression, mixture: Mixture, log_total: float, prior: Distribution | None
) -> list[Formula]:
    """For a Beta prior that became a mixture of Betas, the likelihood that did it."""
    parts: Any = mixture.components
    prior = prior and concrete(prior)
    if not isinstance(parts, Beta) or not isinstance(prior, Beta | Uniform) or prior.has_unknowns:
        return []
    if prior.support() != (0, 1) or log_total != board.post.solution.log_total:
        return []
    alpha, beta = (prior.alpha, prior.beta) if isinstance(prior, Beta) else (1, 1)
    logs = mixture.log_weights + log_total + betaln(alpha, beta)
    sizes = np.exp(logs - betaln(parts.alpha, parts.beta))
    rows = [
        (number(float(f"{c:.9g}")), a, b)
        for c, a, b in np.broadcast(sizes, parts.alpha, parts.beta)
    ]
    x = board.formula(about)
    likelihood = density(DATA, [x])
    terms = [size * x ** (a - alpha) * (1 - x) ** (b - beta) for size, a, b in rows]
    weights = [size * call("B", a, b) for size, a, b in rows]
    return [
        equal(likelihood, reduce(Formula.__add__, terms)),
        line("weights ∝ {}", symbols(weights)),
        equal(
            density(DATA),
            reduce(Formula.__add__, weights) / call("B", alpha, beta),
            np.exp(log_total),
        ),
    ]


def poisson_of_cut_gamma(
    board: Board,
    about: Expression,
    count: Distribution | None,
    solution: Any,
    marginal: Distribution,
) -> tuple[str, list[Formula]]:
    """A Poisson count whose rate is a multiple of an unknown with a cut Gamma distribution."""
    if not isinstance(count, Poisson) or count.shape or len(parents(count)) != 1:
        return "", []
    (rate,) = parents(count)
    conditional = getattr(solution.first_eliminated([rate]), "distribution", None)
    pieces = linear_pieces(as_expression(count.rate), {rate}) or []
    if (
        not isinstance(conditional, Truncated)
        or parents(conditional)
        or rate.shape
        or len(pieces) != 1
    ):
        return "", []
    cut: Any = concrete(conditional)
    if not isinstance(cut.base, Gamma) or not isinstance(about, Variable):
        return "", []
    x, r = board.formula(about), board.formula(rate)
    a, b = (
        board.let("α1 α2", cut.base.alpha, f"the shape of {r}"),
        board.let("β1 β2", cut.base.rate, "its rate"),
    )
    c = board.let("c γ", pieces[0].coefficient.range[0], "its multiplier")
    upper, lower = (call("gammainc", x + a, (b + c) * end) for end in (cut.upper, cut.lower))
    kernel = choose(x + a - 1, x) * (c / (b + c)) ** x * (upper - lower)

    def chance(scope: Scope) -> Value:
        """The engine's, which has few sure digits in its tails."""
        found = marginal.pmf(x.evaluate(scope))
        return found if found > 1e-3 else np.nan

    name = board.posterior(x).standing_for(chance)
    mean, variance = board.of("E", r), board.of("Var", r)
    return "The integral is also a difference of incomplete gamma functions.", [
        a,
        b,
        proportional(name, kernel, over=[about]),
        equal(board.of("E", x), c * mean),
        equal(board.of("Var", x), c * mean + c**2 * variance),
    ]
