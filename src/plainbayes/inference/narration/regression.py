"""Unknowns that are jointly Normal given the scales: a mean, a hierarchy or a regression."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula, Scope, call
from plainbayes.display.statements import Claim, equal, proportional, worked
from plainbayes.distributions import Normal
from plainbayes.distributions.parametric.notation import PI, root, squared, total
from plainbayes.expressions import Constant, Expression, Variable, in_order
from plainbayes.expressions.calls import is_constant
from plainbayes.expressions.linear import ONE
from plainbayes.expressions.powers import at_one
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.conditionals.scaled_gaussian import ScaledBlock
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.evidence import log_at
from plainbayes.inference.narration.factors import as_in_model, factored
from plainbayes.inference.narration.normal_equations import (
    Equations,
    Terms,
    Working,
    conditional,
    subject_of,
)
from plainbayes.inference.narration.normal_means import (
    Readings,
    WeightedMean,
    mean_letters,
    normal_prior,
    weighted_average,
)
from plainbayes.inference.narration.notation import (
    averaged_over,
    given,
    names,
    probability,
    symbols,
)
from plainbayes.inference.narration.scales import as_unit
from plainbayes.inference.narration.shrinkage import note_shrinkage
from plainbayes.inference.narration.values import exp_of, value_of
from plainbayes.inference.narration.writer import family
from plainbayes.inference.terms import LogDensity, size_of, variables_of

_AVERAGE = "The posterior mean is a weighted average of the prior mean and the data's estimate."


def gaussian_block(board: Board, block: Block, terms: Terms, bounded: list[LogDensity]) -> Step:
    """`terms` are the Normal ones, and `bounded` the other priors."""
    variables, scales = list(block.variables), in_order(block.factorised.variables)
    shown, others = names(board.unknowns(variables)), names(board.unknowns(scales))
    enters, result = "They enter" if variables[1:] else "Its members enter", "they are jointly"
    if size_of(variables) == 1:
        enters, result = "It enters", "it is"
    sentences = [
        f"Integrate out {shown} exactly." if scales else f"Update {shown}.",
        f"{enters} only the means of Normals, and linearly, so "
        f"{f'given {others} ' if scales else ''}{result} Normal.",
    ]
    if isinstance(block, ScaledBlock):
        unit = board.let("σ s", as_unit(block.scale, block.exponent))
        priors, data = _split(variables, terms)
        mean = _of_mean(board, block, priors, data, unit)
        how, (lines, squares, _) = (
            (_AVERAGE * bool(priors), mean) if mean else _by_matrices(board, block, terms, [], unit)
        )
        lines = [unit, *lines, *_through_squares(board, block, unit, squares, data)]
        sentences += [
            how,
            f"The integral, Z, is the likelihood of {others}. Its shape depends on the data only "
            "through their number and a sum of squares.",
        ]
        if block.scale in board.post.solution.core_of and block.degrees > 0:
            sentences.append(
                "It is written below as that of ν values with the same sum of squares."
            )
    else:
        how, lines = _with_any_scales(board, block, terms, bounded)
        sentences += [how, f"The integral, Z, is the likelihood of {others}." * bool(scales)]
    if wide := [term.value for term in bounded if np.isfinite(term.value.range).any()]:
        sentences.append(
            f"The bounds on {names(wide)} were checked, and cut off no mass that matters."
        )
    return board.step(" ".join(filter(None, sentences)), *lines)


def _split(variables: list[Variable], terms: Terms) -> tuple[Terms, Terms]:
    """The prior's terms, which include the steps of a series, and the data's."""
    data = [term for term in terms if subject_of(term).variables.isdisjoint(variables)]
    data = data or [term for term in terms if subject_of(term) not in set(variables)]
    priors = {term: rows for term, rows in terms.items() if term not in set(data)}
    return priors, {term: terms[term] for term in data}


def _with_any_scales(
    board: Board, block: Block, terms: Terms, bounded: list[LogDensity]
) -> tuple[str, list[Formula]]:
    variables, scales = list(block.variables), block.factorised.variables
    stated = {term.value: term for term in [*terms, *bounded] if type(term) is LogDensity}
    own = {variable: stated[variable] for variable in variables if variable in stated}
    rows = [term for term in terms if term not in set(own.values())]
    found = None
    if len(own) == len(variables) and not any(x.distribution.event_shape for x in own.values()):
        for variable in variables:
            _note_group(board, variable, own, rows)
        found = _one_by_one(board, block, own, rows)
    how, lines = found or ("", [])
    covariance = None
    if found is None and rows:
        how, (lines, _, covariance) = _by_matrices(board, block, terms, bounded, None)
    if scales or board.shows_evidence:
        log = 0.0 if scales else float(value_of(block.log_integral)({}))
        name = board.factor(variables, scales, log)
        product, _ = factored(board, [*own.values(), *as_in_model(board, rows)])
        integral = averaged_over(symbols(board.unknowns(variables)), product, is_sum=False)
        sides = [] if scales else [probability(log)]
        if covariance and not scales:
            sides[:0] = _at_the_peak(board, block, terms, bounded, covariance)
        lines.append(equal(name, integral, *sides))
    return how, lines


def _at_the_peak(
    board: Board, block: Block, terms: Terms, bounded: list[LogDensity], covariance: Formula
) -> list[Formula]:
    """Bayes's rule, solved for the evidence at the posterior mean."""
    priors, data = _split(list(block.variables), terms)
    point: Scope = {v: value_of(conditional(board, block, v).loc)({}) for v in block.variables}
    likelihood, prior = (
        board.let(letter, probability(log_at(own, point)), f"the {name} at the posterior mean")
        for letter, name, own in (("L", "likelihood", data), ("p0", "prior", [*priors, *bounded]))
    )
    peak = 1 / root(call("det", 2 * board.with_pi(PI) * covariance))
    return [likelihood * prior / board.let("p1", peak, "the posterior there")]


def _by_matrices(
    board: Board, block: Block, terms: Terms, bounded: list[LogDensity], unit: Formula | None
) -> tuple[str, Working]:
    equations = Equations(board, block, *_split(list(block.variables), terms), bounded, unit)
    how = "The mean solves the normal equations of least squares"
    how += ", to which the prior adds its precision." if equations.belief.parts else "."
    return how, equations.working()


def _through_squares(
    board: Board, block: ScaledBlock, unit: Formula, squares: Formula, data: Terms
) -> list[Formula]:
    values = sum(float(rows.counts.sum()) for rows in data.values())
    about = "the degrees of freedom"
    if block.degrees != values:
        about += f": {values:g} values, less {values - block.degrees:g} fitted under a flat prior"
    degrees = board.let("ν df", block.degrees, about)
    sides = [*worked(squares), *worked(board.formula(block.squares))]
    left = board.define("S R", "the sum of squares", lambda _: block.squares, *sides)
    name = board.factor(block.variables, [block.scale], 0.0)
    kernel = unit**-degrees * call("exp", -(left / (2 * squared(unit))))
    return [
        proportional(name.standing_for(exp_of([block.log_integral])), kernel, over=[block.scale])
    ]


def _of_mean(
    board: Board, block: ScaledBlock, priors: Terms, data: Terms, unit: Formula
) -> Working | None:
    """One mean of values that all have the same sd, with a prior that is worth κ of them."""
    (variable, *more), (term, *others) = block.variables, [*data, None]
    found = None if more or others[1:] or term is None else Readings.of(variable, term)
    if not found or variable.shape or (found.slope.range, found.offset.range) != ((1, 1), (0, 0)):
        return None
    if at_one(found.scale, block.scale).range != (1, 1):
        return None
    y = board.formula(found.value) if found.value.children else board.name(found.value)
    n = board.let("n k", found.total(ONE), f"the number of values of {y}")
    mean = board.let(mean_letters(y), found.total(found.value) / found.total(ONE), "their mean")
    squares = board.weights(found.counts) * squared(y - mean)
    squares = total(squares) if found.value.shape else squares
    lines, weight, centre = [n, mean], n, mean
    for own, rows in priors.items():
        start = board.let("μ0 m0", own.children[1], "the prior mean")
        worth = at_one(rows.scale, block.scale) ** -2
        kappa = board.let("κ k0", worth, "the number of values that the prior is worth")
        weight, centre = kappa + n, board.let("m μ", (kappa * start + n * mean) / (kappa + n))
        squares += kappa * n * squared(mean - start) / weight
    normal = family(Normal, centre, unit / root(weight))
    lines.append(board.distributed(variable, conditional(board, block, variable), normal))
    return Working(lines, squares, squared(unit) / weight)


def readings_of(variable: Variable, terms: Sequence[Expression]) -> list[Readings]:
    found = [Readings.of(variable, term) for term in terms if variable in term.variables]
    return [each for each in found if each] if all(found) else []


def _note_group(
    board: Board, variable: Variable, own: dict[Variable, LogDensity], rows: list[Expression]
) -> None:
    """Group effects, whose prior has an unknown mean or spread, or that an unknown multiplies."""
    prior = normal_prior(own[variable].distribution)
    below = [term for other, term in own.items() if other is not variable]
    readings = readings_of(variable, [*rows, *below]) if variable.shape and prior else []
    if prior and readings and variables_of([*prior, *[each.slope for each in readings]]):
        estimate, precision = WeightedMean.of(readings)
        note_shrinkage(board, variable, estimate, 1 / (1 + precision * prior[1] ** 2))


def _one_by_one(
    board: Board, block: Block, own: dict[Variable, LogDensity], rows: list[Expression]
) -> tuple[str, list[Formula]] | None:
    """One unknown; or one group, and then the mean that its members are drawn around."""
    *above, variable = in_order(own)
    readings, prior = readings_of(variable, rows), normal_prior(own[variable].distribution)
    if len(above) > 1 or not readings or any(variable not in term.variables for term in rows):
        return None
    estimate, precision = WeightedMean.of(readings)
    if not precision.range[1] > 0:
        return None
    if not above:
        found = weighted_average(board, own[variable].distribution, readings)
        result = board.distributed(variable, conditional(board, block, variable), found.normal)
        return _AVERAGE if prior else "", [*found.lines, result]
    (top,) = above
    is_nested = prior and prior[0] is top and not top.shape and top not in variables_of(rows)
    if not (prior and is_nested and variable.shape):
        return None
    if not isinstance(estimate, Constant) or not np.isfinite(estimate.value).all():
        return None
    found = weighted_average(board, own[variable].distribution, readings)
    conditions = [*board.unknowns([top, *block.factorised.variables]), *board.data]
    lines = [*found.lines, Claim("~", [given(board.formula(variable), conditions), found.normal])]
    # With the members integrated out, their estimates are readings of the mean.
    variance = squared(board.formula(prior[1])) + found.variance
    weights = board.let("k q", 1 / variance, f"the precision of each estimate about {top}")
    gained, pull = total(weights, len(variable)), total(weights * found.estimate)
    start = normal_prior(own[top].distribution)
    if start:
        spread = squared(board.formula(start[1]))
        gained = 1 / spread + gained
        pull = pull if is_constant(start[0], 0) else board.formula(start[0]) / spread + pull
    whole = board.let("H K", gained, f"the precision of {top}, from all {len(variable):,} members")
    normal = family(Normal, pull / whole, 1 / root(whole))
    lines.append(board.distributed(top, conditional(board, block, top), normal))
    return (
        f"The posterior mean of each member of {variable} is a weighted average of {top} and its "
        f"own data's estimate. Those estimates are in turn readings of {top}.",
        lines,
    )
