"""The update of a scale, or of any unknown with a Gamma kernel in one of its powers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Protocol

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula, as_formula, call, number, words
from plainbayes.display.statements import Claim, equal, proportional, worked
from plainbayes.distributions import Distribution, Flat, LogUniform, Normal, StudentT, Uniform
from plainbayes.distributions.families.gamma_power import as_gamma_power, gamma_power
from plainbayes.distributions.parametric.notation import product, root, squared, total
from plainbayes.distributions.symbolic import parents, uncut
from plainbayes.expressions import Constant, Expression, Variable, as_expression, in_order
from plainbayes.expressions.linear import ONE
from plainbayes.expressions.powers import at_one, power_in
from plainbayes.inference.conditionals.scaled_gaussian import ScaledBlock
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.factors import conditions_of
from plainbayes.inference.narration.notation import density, given, line, names, one, probability
from plainbayes.inference.narration.updates import seen_so_far
from plainbayes.inference.narration.values import exp_of, value_of
from plainbayes.inference.narration.writer import Shown, family
from plainbayes.inference.terms import LogDensity, LogMass, unweighted
from plainbayes.numerics import Numbers

Quantity = Expression | Numbers
_LETTERS = "a h", "b r"


class Likelihood(Protocol):
    """A term with two statistics in each row, which `spelt` gives for any value."""

    @property
    def term(self) -> Expression: ...
    @property
    def family(self) -> Distribution: ...
    @property
    def spelt(self) -> Callable[[Expression], tuple[Quantity, Quantity]]: ...


def updated_power(
    board: Board,
    variable: Variable,
    prior: Distribution,
    matches: Sequence[Likelihood],
    statistics: tuple[Sequence[Quantity], Sequence[Quantity], float],
    posterior: Distribution,
    marginal: Expression,
) -> Step:
    """`statistics` are the prior's and the data's shape and rate, and then the power."""
    (start, sums, power), terms = statistics, [found.term for found in matches]
    x, seen = board.formula(variable), seen_so_far(board, variable, posterior, terms)
    blocks = [block for term in terms if (block := _block_behind(board, term))]
    seen = [words("the residuals")] if blocks and seen is not None else seen
    alpha, beta = (
        _let(board, letters, value, f"the prior's {name}")
        for letters, value, name in zip(("α α0", "β β0"), start, _names(power), strict=True)
    )
    a, b = _statistics(board, variable, matches, sums, power)

    def kernel(shape: Formula, rate: Formula, less: int = 1) -> Formula:
        return x ** (_times(power, shape) - less) * call("exp", -_rate_times(rate, x, power))

    before = density(x, board.unknowns(parents(prior)))
    after = density(
        x, [*board.unknowns(parents(posterior)), *(board.data if seen is None else seen)]
    )
    sides: list[tuple[Formula, list[Expression], Formula]] = [
        (before, [LogDensity(prior, variable)], kernel(alpha, beta)),
        (words("likelihood"), terms, kernel(a, b, less=0)),
        (after, [LogDensity(posterior, variable)], kernel(alpha + a, beta + b)),
    ]
    lines = [
        proportional(name.standing_for(exp_of(own)), written, over=[variable])
        for name, own, written in sides
    ]
    kind, result = uncut(posterior), _gamma_power(alpha + a, beta + b, power)
    kinds = names(dict.fromkeys(type(found.family).__name__ for found in matches))
    sentence = (
        f"Update {'each member of ' * bool(variable.shape)}{x}: {_kind_of_prior(prior)} prior and "
        f"{one(kinds)} likelihood give {one('Gamma' if power > 0 else 'InverseGamma')}"
        f"{'' if abs(power) == 1 else f' for {_raised(x, abs(power))}'}, since powers add."
    )
    if kind is posterior:
        lines.append(board.distributed(variable, posterior, result, seen=seen))
    else:
        sentence += " The prior's bounds then cut it."
        numbers = [] if parents(kind) or kind.shape else [board.distribution(kind)]
        lines.append(equal(words("before the cut"), result, *numbers))
        lines.append(board.distributed(variable, posterior, seen=seen))
    if marginal.variables:
        others = names(board.unknowns(marginal.variables))
        sentence += f" Integrating {x} out leaves the likelihood of {others}."
    if isinstance(marginal, LogDensity) and marginal.variables:
        value, compound = marginal.value, marginal.distribution
        name = given(board.name(value), conditions_of(board, value, compound))
        lines.append(Claim("~", [name, board.distribution(compound)]))
    elif marginal.variables or board.shows_evidence:
        gammas = call("Γ", alpha + a) / call("Γ", alpha)
        ratio = beta**alpha / (beta + b) ** (alpha + a) * gammas
        if kind is not posterior or as_gamma_power(prior) is None:
            ratio = words(f"(the integral over {x})")
        lines.append(_left_over(board, variable, terms, statistics, marginal, ratio))
    return board.step(sentence, alpha, beta, *lines)


def _names(power: float) -> tuple[str, str]:
    return "shape", "rate" if power > 0 else "scale"


def _block_behind(board: Board, term: Expression) -> ScaledBlock | None:
    """The block whose residuals the term stands for."""
    blocks = (x for x in board.post.solution.plan.conditionals if isinstance(x, ScaledBlock))
    return next((block for block in blocks if block.residuals is term), None)


def _kind_of_prior(prior: Distribution) -> str:
    base = uncut(prior)
    if isinstance(base, Flat | Uniform | LogUniform):
        return "a log-uniform" if isinstance(base, LogUniform) else "a flat"
    return one(type(base).__name__).replace("GammaPower", "conjugate")


def _statistics(
    board: Board,
    variable: Variable,
    matches: Sequence[Likelihood],
    sums: Sequence[Quantity],
    power: float,
) -> list[Formula]:
    """What the data add to the shape and to the rate."""
    if variable.shape:
        about = "what the data of each member add to the "
        return [
            _let(board, letters, value, about + name)
            for letters, value, name in zip(_LETTERS, sums, _names(power), strict=True)
        ]
    columns = zip(*[_totals(board, found) for found in matches], strict=True)
    return [
        board.define(letters, "", value_of(value), *worked(reduce(Formula.__add__, column)))
        for letters, value, column in zip(_LETTERS, sums, columns, strict=True)
    ]


def _totals(board: Board, found: Likelihood) -> list[Formula]:
    """One term's two statistics, as sums over its data."""
    if block := _block_behind(board, found.term):
        of = names(board.unknowns(block.variables))
        degrees = board.let("ν df", block.degrees, f"the degrees of freedom of the fit of {of}")
        return [
            degrees / 2,
            board.let("S R", block.squares, f"the sum of squares of the fit of {of}") / 2,
        ]
    counts, inner = unweighted(found.term)
    value = inner.children[0]
    if isinstance(inner, LogMass) and isinstance(value, Constant):
        name = board.keep(value, "l", "the limits that the censored values are over")
    else:
        name = board.name(value)
    datum = Shown(name)
    datum.within = value.range
    totals = []
    for rows in map(as_expression, found.spelt(datum)):
        written = board.formula(rows)
        if written.value == 0 or not found.term.shape:
            totals.append(written if written.value == 0 else board.weights(counts) * written)
        elif rows.shape or datum in rows.variables:
            totals.append(total(board.weights(counts) * written))
        else:
            size = (counts + np.zeros(found.term.shape)).sum()
            n = board.let(
                "n m k",
                size,
                f"the number of values of {name}" + " that count" * bool(size.variables),
            )
            totals.append(n / 2 if written.value == 0.5 else written * n)
    return totals


def _left_over(
    board: Board,
    variable: Variable,
    terms: list[Expression],
    statistics: tuple[Sequence[Quantity], Sequence[Quantity], float],
    marginal: Expression,
    ratio: Formula,
) -> Formula:
    """The probability of the data: a constant, times the `ratio` of the kernels' integrals."""
    (a, b), power = map(as_expression, statistics[1]), statistics[2]
    # Where nothing else is left, the blocks' constants complete the evidence.
    blocks = [x for term in terms if not marginal.variables and (x := _block_behind(board, term))]
    shift = sum(block.log_rest for block in blocks)
    # The likelihood over its kernel is the same everywhere, and is taken where neither is small.
    point = ((b + 1) / (abs(a) + 1)) ** (-1 / power) + np.zeros(variable.shape)
    logs = sum(term.substitute({variable: point}).sum() for term in terms) + as_expression(shift)
    logs -= (power * a * np.log(point) - b * point**power).sum()
    about = f"the factors of the likelihood that are free of {board.formula(variable)}"
    if logs.variables:
        constant: Formula = board.define("c k", about, exp_of([logs]))
    else:
        constant = board.let("c k", probability(float(value_of(logs)({}))), about)
    log = 0.0 if marginal.variables else float(np.sum(value_of(marginal)({}))) + shift
    removed = [variable, *[each for block in blocks for each in block.variables]]
    name = board.factor(removed, marginal.variables, log)
    name = name.standing_for(exp_of([marginal, as_expression(shift)]))
    sides = worked(constant * (product(ratio) if variable.shape else ratio))[:2]
    return equal(name, *sides, *[probability(log)] * (not marginal.variables))


def _times(power: float, shape: Formula) -> Formula:
    return -_times(-power, shape) if power < 0 else number(power) * shape


def _raised(x: Formula, power: float) -> Formula:
    return squared(x) if power == 2 else x**power


def _rate_times(rate: Formula, x: Formula, power: float) -> Formula:
    return rate * _raised(x, power) if power > 0 else rate / _raised(x, -power)


def _gamma_power(shape: Formula, rate: Formula, power: float) -> Formula:
    written = gamma_power(Shown(shape), Shown(rate), power).formula()
    return written.standing_for(
        lambda scope: gamma_power(shape.evaluate(scope) * 1.0, rate.evaluate(scope) * 1.0, power)
    )


def student(
    board: Board,
    normal: Distribution,
    scale: Expression,
    priors: tuple[Distribution | None, Distribution | None],
    named: Distribution,
    about: Expression,
) -> Step:
    """A Normal, averaged over its scale. The `priors` are the scale's, and its unknown's."""
    y = board.formula(about)
    title, (variable, *_) = board.title(about), in_order(scale.variables - parents(named))
    power = None if variable.shape else power_in(scale, variable)
    found = as_gamma_power(priors[power is not None])
    assert found is not None and isinstance(normal, Normal)
    multiple = at_one(scale, variable) if power else ONE
    unit = board.let("σ s", as_unit(variable, power.exponent) if power else scale)
    centre = _let(board, "μ1 m1", normal.loc, f"the centre of {y}")
    ratio = f"its sd at a known {unit}, divided by {unit}"
    c = _let(board, "c d", multiple, ratio) if multiple.range != (1, 1) else 1
    whose = f"of {squared(unit)}{', given the data' * bool(board.data)}"
    alpha = _let(board, "α1 α2", found[0], f"the shape {whose}")
    beta = _let(board, "β1 β2", found[1], f"the scale {whose}")
    before = given(y, [*board.unknowns(parents(normal)), *board.data])
    conditions = [*board.unknowns(parents(named)), *board.data]
    result = [family(StudentT, 2 * alpha, centre, c * root(beta / alpha))]
    if parents(named) or named.shape:
        result.append(result[0].standing_for(board.distribution(named).evaluate))
    else:
        result.append(board.distribution(named))
    board.stated.add(about)
    return board.step(
        f"Average over {board.formula(variable)} to get {'each member of ' * bool(about.shape)}"
        f"{title}: a Normal whose variance is InverseGamma is a Student t",
        unit,
        Claim("~", [before, family(Normal, centre, c * unit)]),
        Claim("~", [given(squared(unit), conditions), call("InverseGamma", alpha, beta)]),
        Claim("~", [line("{}", given(y, conditions)), *result]),
    )


def as_unit(variable: Variable, exponent: float) -> Expression:
    """A power of an unknown, as a textbook writes it."""
    size = np.sqrt(variable) if abs(exponent) == 0.5 else variable ** abs(exponent)
    return as_expression(size if exponent > 0 else 1 / size)


def _let(board: Board, letters: str, value: Quantity, about: str = "") -> Formula:
    """A letter for numbers; or for a value that only the engine's own arrays can spell out."""
    value = as_expression(value)
    if any(node.workspace or node.is_shared for node in value.nodes()):
        return board.define(letters, about or "its value at the other unknowns", value_of(value))
    if isinstance(value, Constant):
        return board.define(letters, about, value_of(value), as_formula(value.value))
    return board.let(letters, value, about)


def diverges(subject: Expression, end: float, power: float, lacks: str) -> str:
    """Why a posterior is improper: its density goes as this power towards an end of its range."""
    x = as_formula(subject)
    where = f"for large {x}" if end == np.inf else f"near {end:g}"
    return (
        f"The posterior of {x} cannot be normalised: the data have {lacks}, so its density goes as "
        f"{(1 - x if end == 1 else x) ** power if power else 'a constant'} {where}, and its total "
        "is infinite. Give a proper prior that falls off there, or more data."
    )
