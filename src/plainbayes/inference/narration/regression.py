"""Unknowns that are jointly Normal given the scales: a mean, a hierarchy or a regression."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import (
    Formula,
    NoValueError,
    Scope,
    Value,
    as_formula,
    call,
    template,
    words,
)
from plainbayes.display.statements import Claim, Letter, equal, matrix
from plainbayes.distributions import LogNormal, Normal
from plainbayes.distributions.parametric.notation import (
    inverse,
    root,
    squared,
    times,
    total,
    transposed,
)
from plainbayes.expressions import Call, Constant, Expression, Variable, as_expression, in_order
from plainbayes.expressions.calls import is_constant
from plainbayes.expressions.linear import ONE, Piece, linear_pieces, offset_of, slopes_of
from plainbayes.expressions.vectors import MatMul
from plainbayes.inference.narration.board import Board, family, value_of
from plainbayes.inference.narration.factors import factored
from plainbayes.inference.narration.normal_means import (
    Estimate,
    Readings,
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
from plainbayes.inference.narration.shrinkage import note_shrinkage
from plainbayes.inference.terms import LogDensity, size_of, unweighted, variables_of
from plainbayes.numerics import Array

# Matrices are written out for up to this many coefficients, and worked out for this many cells.
_MOST_SHOWN, _MOST_CELLS = 4, 2e7
ZERO = as_expression(0)
Working = tuple[str, list[Formula]]


def gaussian_block(
    board: Board, block: Any, bounded: list[Variable], terms: Sequence[Expression] = ()
) -> Step:
    """`terms` are the Normal terms that hold the block's unknowns, and the other priors."""
    variables, scales = list(block.variables), in_order(block.factorised.variables)
    priors: dict[Expression, LogDensity] = {t.value: t for t in terms if type(t) is LogDensity}
    own = {variable: priors[variable] for variable in variables if variable in priors}
    rows = [term for term in terms if term not in set(own.values())]
    shown, others = names(board.unknowns(variables)), names(board.unknowns(scales))
    enters, result = (
        ("It enters", "it is")
        if size_of(variables) == 1
        else ("These numbers enter", "they are jointly")
    )
    opening = f"Integrate out {shown} exactly" if scales else f"Update {shown}"
    sentence = (
        f"{opening}. {enters} only the means of Normals, and linearly, so "
        f"{f'for any one {others} ' if scales else ''}{result} Normal."
    )
    how = ""
    lines: list[Formula] = []
    if len(own) == len(variables) and rows:
        for variable in variables:
            _note_group(board, variable, own, rows)
        how, lines = _one_by_one(board, block, own, rows) or _by_matrices(board, block, own, rows)
    wide = [variable for variable in bounded if np.isfinite(variable.range).any()]
    if wide:
        how += f" The bounds on {names(wide)} were checked, and cut off no mass that matters."
    if scales or board.shows_evidence:
        log = 0.0 if scales else float(value_of(block.log_integral)({}))
        name = board.factor(variables, scales, log)
        product, _ = factored(board, [*own.values(), *rows])
        integral = averaged_over(symbols(board.unknowns(variables)), product, is_sum=False)
        sides = [integral] if terms else [words("the integral")]
        lines.append(equal(name, *sides, *[probability(log)] * (not scales)))
    if scales:
        how += f" The integral, Z, says how well each {others} explains the data."
    return board.step(f"{sentence} {how.strip()}".strip(), *lines)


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
        estimate, precision = Estimate.of(readings)
        note_shrinkage(board, variable, estimate, 1 / (1 + precision * prior[1] ** 2))


def _one_by_one(
    board: Board, block: Any, own: dict[Variable, LogDensity], rows: list[Expression]
) -> Working | None:
    """One unknown; or one group, and then the mean that its members are drawn around."""
    *above, variable = in_order(own)
    readings, prior = readings_of(variable, rows), normal_prior(own[variable].distribution)
    if len(above) > 1 or not readings or any(variable not in term.variables for term in rows):
        return None
    how = "The posterior mean is a weighted average of the prior mean and the data's estimate."
    if not above:
        found = weighted_average(board, prior, readings)
        result = board.distributed(variable, _conditional(board, block, variable), found.normal)
        return how if prior else "", [*found.lines, result]
    (top,), (estimate, precision) = above, Estimate.of(readings)
    is_nested = prior and prior[0] is top and not top.shape and top not in variables_of(rows)
    if not (prior and is_nested and variable.shape and precision.range[1] > 0):
        return None
    if not isinstance(estimate, Constant) or not np.isfinite(estimate.value).all():
        return None
    found = weighted_average(board, prior, readings)
    conditions = [*board.unknowns([top, *block.factorised.variables]), *board.data]
    lines = [*found.lines, Claim("~", [given(board.formula(variable), conditions), found.normal])]
    # With the members integrated out, their estimates are readings of the mean.
    variance = squared(board.formula(prior[1])) + found.variance
    weights = board.let("k q", 1 / variance, f"the precision of each estimate about {top}")
    gained, pull, start = (
        total(weights),
        total(weights * found.estimate),
        normal_prior(own[top].distribution),
    )
    if start:
        spread = squared(board.formula(start[1]))
        gained = 1 / spread + gained
        pull = pull if is_constant(start[0], 0) else board.formula(start[0]) / spread + pull
    whole = board.let("H K", gained, f"the precision of {top}")
    normal = family(Normal, pull / whole, 1 / root(whole))
    lines.append(board.distributed(top, _conditional(board, block, top), normal))
    return (
        f"The posterior mean of each member of {variable} is a weighted average of {top} and its "
        f"own data's estimate. Those estimates are in turn readings of {top}.",
        lines,
    )


def _conditional(board: Board, block: Any, variable: Variable) -> Normal:
    normal: Normal = block.distribution_of(variable, board.post.solution.plan).distribution
    return normal


def _by_matrices(
    board: Board, block: Any, own: dict[Variable, LogDensity], rows: list[Expression]
) -> Working:
    """The normal equations, with the prior's precision added."""
    variables = list(own)
    priors = [(v, *each) for v, term in own.items() if (each := normal_prior(term.distribution))]
    # A series' prior is rows too, whose values are its own members.
    steps = [x for x in map(difference, rows) if not x[1].variables.isdisjoint(variables)]
    data = [x for x in map(difference, rows) if x[1].variables.isdisjoint(variables)]
    if not data:
        return "", []
    design = Rows(variables, data)
    belief = Rows(variables, [(loc, v, scale, ONE) for v, loc, scale in priors] + steps)
    is_small = size_of(variables) <= _MOST_SHOWN and design.size * size_of(variables) < _MOST_CELLS

    let = board.define

    def in_numbers(formula: Formula) -> list[Formula]:
        """Its value, if that is small and needs no unknown."""
        try:
            return [matrix(formula.evaluate())] if is_small else []
        except NoValueError:
            return []

    shown = template("({})" if variables[1:] else "{}", None, symbols(board.unknowns(variables)))
    w = (
        board.let("β w", shown, "the coefficients")
        if variables[1:]
        else board.formula(variables[0])
    )
    outcomes = names(dict.fromkeys(board.name(value).text for _, value, _, _ in data))
    x: Formula = let(
        "X A",
        f"the design matrix: a row for each value of {outcomes}, a column for each coefficient",
        design.matrix,
    )
    (mean, value, scale, counts), *more = data
    if (
        not more
        and isinstance(mean, MatMul)
        and isinstance(mean.children[0], Constant)
        and mean.children[1] is variables[0]
        and not variables[1:]
    ):
        x = board.formula(mean.children[0])
    is_plain = not more and is_constant(offset_of(linear_pieces(mean, set(variables)) or []), 0)
    y = board.name(value)
    if not is_plain or not value.shape:
        y = let(
            "y z", f"{outcomes}, less any part of the mean that has no coefficient", design.target
        )
    gram, pull = times(transposed(x), x), times(transposed(x), y)
    if not more and not scale.shape and is_constant(counts, 1):
        noise = squared(board.let("σ s", scale, "the sd of the noise"))
    else:
        weights = let(
            "W V",
            "the diagonal matrix of each row's 1 / variance",
            design.diagonal,
        )
        noise = as_formula(1)
        gram, pull = times(transposed(x), weights, x), times(transposed(x), weights, y)
    lines = [
        *[x for x in (w, x) if isinstance(x, Letter)],
        *[equal(each, *found) for each in (gram, pull) if (found := in_numbers(each))],
    ]
    if belief.parts:
        ridge = let(
            "Λ L",
            f"{'' if noise.value else f'{noise} times '}the prior's precision matrix",
            lambda scope: noise.evaluate(scope) * belief.gram(scope),
        )
        if not (steps or any(v.shape for v in variables) or variables_of(x[1] for x in priors)):
            spreads = {v: noise / squared(board.formula(scale)) for v, _, scale in priors}
            ridge.sides = [call("diag", *[spreads.get(v, 0) for v in variables])]
        ridge.sides = [*ridge.sides, *in_numbers(ridge)]
        gram = gram + ridge
        if any(offset_of(pieces).range != (0, 0) for pieces in belief.pieces):
            centre = let("m0 μ0", "the prior mean", belief.solution)
            centre.sides = in_numbers(centre)
            pull = pull + times(ridge, centre)
    estimate, spread = times(inverse(gram), pull), noise * inverse(gram)

    def engine(part: str) -> Callable[[Scope], Array]:
        def at(scope: Scope) -> Array:
            normals = [_conditional(board, block, variable) for variable in variables]
            return np.hstack([value_of(getattr(each, part))(scope) for each in normals])

        return at

    m = let("m μ", "the posterior mean", engine("loc"), estimate, *in_numbers(estimate))
    cov = let("S C", "the posterior covariance", spread.evaluate, spread, *in_numbers(spread))
    conditions = [*board.unknowns(block.factorised.variables), *board.data]
    lines += [Claim("~", [given(w, conditions), call("MultivariateNormal", m, cov)])]
    sds = root(call("diag", cov))
    name = template("sd[{}]", None, given(w, conditions)).standing_for(engine("scale"))
    lines += [equal(name, sds, *in_numbers(sds))]
    how = "As in least squares, the mean solves the normal equations"
    return f"{how}, to which the prior adds its precision." if belief.parts else f"{how}.", lines


def difference(term: Expression) -> tuple[Expression, Expression, Expression, Expression]:
    """The mean, the value, the scale and the counts of a Normal term."""
    counts, density = unweighted(term)
    assert isinstance(density, LogDensity)
    mean, scale = map(as_expression, density.distribution.parameters)
    is_log = isinstance(density.distribution, LogNormal)
    return mean, Call(np.log, density.value) if is_log else density.value, scale, counts


class Rows:
    """Rows of value ~ Normal(mean, scale), with their counts, as dense matrices."""

    def __init__(self, variables: list[Variable], parts: Sequence[Sequence[Expression]]) -> None:
        self.variables, self.parts = variables, parts
        self.pieces = [linear_pieces(x[0] - x[1], set(variables)) or [] for x in parts]
        self.sizes = [max(math.prod(each.shape) for each in part) for part in parts]
        self.size = sum(self.sizes)

    def matrix(self, scope: Scope) -> Array:
        def columns(variable: Variable, pieces: list[Piece], size: int) -> Array:
            own = [piece for piece in slopes_of(pieces) if piece.variable is variable]
            found = [np.reshape(value_of(x.factor)(scope), (-1, 1)) * x.matrix(size) for x in own]
            return sum(found, np.zeros((size, math.prod(variable.shape))))

        pairs = zip(self.pieces, self.sizes, strict=True)
        return np.block([[columns(v, *pair) for v in self.variables] for pair in pairs])

    def _stacked(self, quantities: list[Expression], scope: Scope) -> Array:
        pairs = zip(quantities, self.sizes, strict=True)
        return np.hstack([value_of(each)(scope) + np.zeros(size) for each, size in pairs])

    def target(self, scope: Scope) -> Array:
        return -self._stacked([offset_of(pieces) for pieces in self.pieces], scope)

    def weights(self, scope: Scope) -> Array:
        return self._stacked([counts / scale**2 for _, _, scale, counts in self.parts], scope)

    def diagonal(self, scope: Scope) -> Value:
        from scipy.sparse import diags_array

        return diags_array(self.weights(scope))

    def gram(self, scope: Scope) -> Array:
        rows = self.matrix(scope)
        return rows.T * self.weights(scope) @ rows

    def solution(self, scope: Scope) -> Array:
        return np.linalg.lstsq(self.matrix(scope), self.target(scope))[0]
