"""Gaussian blocks whose scales share one unknown, or that have MultivariateNormal terms."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Protocol

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula, NoValueError, Scope, Value, call, template
from plainbayes.display.statements import Claim, equal, matrix, proportional, worked
from plainbayes.distributions import LogNormal, MultivariateNormal, Normal
from plainbayes.distributions.parametric.notation import (
    inverse,
    root,
    squared,
    times,
    total,
    transposed,
)
from plainbayes.expressions import Constant, Expression, Variable, as_expression
from plainbayes.expressions.linear import ONE
from plainbayes.expressions.powers import at_one
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.conditionals.scaled_gaussian import ScaledBlock
from plainbayes.inference.narration.board import Board, family, value_of
from plainbayes.inference.narration.factors import exp_of, factored
from plainbayes.inference.narration.normal_means import Readings
from plainbayes.inference.narration.notation import (
    averaged_over,
    given,
    names,
    probability,
    symbols,
)
from plainbayes.inference.narration.regression import ZERO, Rows
from plainbayes.inference.narration.scales import as_unit
from plainbayes.inference.terms import LogDensity, is_density_of, size_of, unweighted
from plainbayes.numerics import Array

# Matrices are written out for up to this many coefficients, and worked out for this many cells.
_MOST_SHOWN, _MOST_CELLS = 5, 2e7
# The lines, and the sum of squares that the fit leaves.
Working = tuple[list[Formula], Formula]


class NormalRows(Protocol):
    """Independent rows of `difference` ~ Normal(0, `scale`)."""

    @property
    def difference(self) -> Expression: ...
    @property
    def scale(self) -> Expression: ...
    @property
    def counts(self) -> Array: ...


Terms = Mapping[Expression, NormalRows]


def solved_block(board: Board, block: Block, terms: Terms, flat: list[LogDensity]) -> Step:
    """`terms` are the Normal ones, and `flat` the other priors."""
    variables, scales = list(block.variables), block.factorised.variables
    priors = {t: rows for t, rows in terms.items() if _value(t) in set(variables)}
    data = {term: rows for term, rows in terms.items() if term not in priors}
    shown, others = names(board.unknowns(variables)), names(board.unknowns(scales))
    is_one = len(variables) == 1
    sentence = (
        f"Integrate out {shown} exactly. {'It enters' if is_one else 'They enter'} only the means "
        f"of Normals, and linearly, so {f'for any one {others} ' * bool(scales)}"
        f"{'it is' if is_one else 'they are jointly'} Normal."
    )
    sentence += (
        " Precisions add, and weigh the prior mean against the data."
        if priors
        else " A flat prior adds nothing, so the mean is the least-squares estimate."
    )
    unit = None
    if isinstance(block, ScaledBlock):
        unit = board.let("σ s", as_unit(block.scale, block.exponent))
    working = _of_mean(board, block, priors, data, unit) if unit else None
    lines, squares = working or _Equations(board, block, priors, data, unit).working()
    if wide := [term.value for term in flat if np.isfinite(term.value.range).any()]:
        sentence += f" The bounds on {names(wide)} were checked, and cut off no mass that matters."
    if unit and isinstance(block, ScaledBlock):
        sentence += f" The integral, Z, depends on {others} only through a sum of squares."
        lines += _through_squares(board, block, unit, squares, data)
        if block.scale in board.post.solution.core_of and block.degrees > 0:
            sentence += " It is written below as that of ν values with the same sum of squares."
    elif scales or board.shows_evidence:
        log = 0.0 if scales else float(value_of(block.log_integral)({}))
        whole, _ = factored(board, [*flat, *terms])
        integral = averaged_over(symbols(board.unknowns(variables)), whole, is_sum=False)
        name = board.factor(variables, scales, log)
        lines.append(equal(name, integral, *[probability(log)] * (not scales)))
        sentence += f" The integral, Z, says how well each {others} explains the data." * bool(
            scales
        )
    return board.step(sentence, *filter(None, [unit]), *lines)


def _value(term: Expression) -> Expression:
    return unweighted(term)[1].children[0]


def _through_squares(
    board: Board, block: ScaledBlock, unit: Formula, squares: Formula, data: Terms
) -> list[Formula]:
    values = sum(float(rows.counts.sum()) for rows in data.values())
    about = "the degrees of freedom"
    if block.degrees != values:
        about += f": {values:g} values, less one for each flat prior"
    degrees = board.let("ν df", block.degrees, about)
    sides = [*worked(squares), *worked(board.formula(block.squares))]
    left = board.define("S R", "the sum of squares", lambda _: block.squares, *sides)
    name = board.factor(block.variables, [block.scale], 0.0)
    kernel = unit**-degrees * call("exp", -(left / (2 * squared(unit))))
    return [
        proportional(name.standing_for(exp_of([block.log_integral])), kernel, over=[block.scale])
    ]


def _conditional(board: Board, block: Block, variable: Variable) -> Normal:
    law = block.distribution_of(variable, board.post.solution.plan)
    assert law is not None and isinstance(law.distribution, Normal)
    return law.distribution


def _of_mean(
    board: Board, block: Block, priors: Terms, data: Terms, unit: Formula
) -> Working | None:
    """One mean of values that all have the same sd, with a prior that is worth κ of them."""
    assert isinstance(block, ScaledBlock)
    (variable, *more), (term, *others) = block.variables, [*data, None]
    found = None if more or others[1:] or term is None else Readings.of(variable, term)
    if not found or variable.shape or (found.slope.range, found.offset.range) != ((1, 1), (0, 0)):
        return None
    if at_one(found.scale, block.scale).range != (1, 1):
        return None
    y = board.formula(found.value) if found.value.children else board.name(found.value)
    n = board.let("n k", found.total(ONE), f"the number of values of {y}")
    mean = board.let("ȳ x̄", found.total(found.value) / found.total(ONE), "their mean")
    squares = board.formula(found.counts) * squared(y - mean)
    squares = total(squares) if found.value.shape else squares
    lines, weight, centre = [n, mean], n, mean
    for own, rows in priors.items():
        start = board.let("μ0 m0", own.children[1], "the prior mean")
        worth = at_one(rows.scale, block.scale) ** -2
        kappa = board.let("κ k0", worth, "the number of values that the prior is worth")
        weight, centre = kappa + n, board.let("m μ", (kappa * start + n * mean) / (kappa + n))
        squares += kappa * n * squared(mean - start) / weight
    normal = family(Normal, centre, unit / root(weight))
    return [
        *lines,
        board.distributed(variable, _conditional(board, block, variable), normal),
    ], squares


class _Equations:
    """The normal equations. Under a shared scale, precisions are in units of its square."""

    def __init__(
        self, board: Board, block: Block, priors: Terms, data: Terms, unit: Formula | None
    ) -> None:
        self.board, self.block, self.priors, self.data, self.unit = board, block, priors, data, unit
        self.variables, self.in_units = list(block.variables), f", times {unit}²" * bool(unit)
        self.belief, self.design = self._rows(priors), self._rows(data)
        size = size_of(self.variables)
        self.is_small = size <= _MOST_SHOWN and self.design.size * size < _MOST_CELLS

    def _rows(self, terms: Terms) -> Rows:
        scale = getattr(self.block, "scale", None)
        parts = [
            (x.difference, ZERO, x.scale if scale is None else at_one(x.scale, scale), counts)
            for x in terms.values()
            for counts in [Constant(x.counts)]
        ]
        return Rows(self.variables, parts)

    def _numbers(self, meaning: Callable[[Scope], Value]) -> list[Formula]:
        """A value, if it is small and needs no unknown."""
        with suppress(NoValueError):
            return [matrix(meaning({}))] if self.is_small else []
        return []

    def _let(
        self, letters: str, about: str, meaning: Callable[[Scope], Value], *sides: Formula
    ) -> Formula:
        return self.board.define(letters, about, meaning, *sides, *self._numbers(meaning))

    def working(self) -> Working:
        board, unit, variables = self.board, self.unit, self.variables
        shown = symbols(board.unknowns(variables))
        w = (
            board.let("β w", template("({})", None, shown), "the coefficients")
            if variables[1:]
            else shown
        )
        lines, gram, pull, misfit = self._of_mean_vector() or self._of_design()
        conditionals = [_conditional(board, self.block, variable) for variable in variables]

        def engine(part: str, scope: Scope) -> Array:
            return np.hstack([value_of(getattr(x, part))(scope) for x in conditionals])

        if self.priors:
            ridge = self._let(
                "Λ L", f"the prior's precision matrix{self.in_units}", self.belief.gram
            )
            start = self._let("m0 μ0", "the prior mean", self.belief.solution)
            gram, pull = gram + ridge, pull + times(ridge, start)
        about = "the posterior covariance" + f", over {unit}²" * bool(unit)
        cov = self._let("V C", about, inverse(gram).evaluate, inverse(gram))
        m = self._let("m μ", "the posterior mean", partial(engine, "loc"), times(cov, pull))
        conditions = [*board.unknowns(self.block.factorised.variables), *board.data]
        whole, sds = squared(unit) * cov if unit else cov, root(call("diag", cov))
        name = template("sd[{}]", None, given(w, conditions)).standing_for(partial(engine, "scale"))
        spreads = [sds, *self._numbers(sds.evaluate)]
        lines += [
            Claim("~", [given(w, conditions), call("MultivariateNormal", m, whole)]),
            equal(name, *[unit * each if unit else each for each in spreads]),
        ]
        squares = misfit(m)
        if self.priors:
            squares += times(transposed(m - start), ridge, m - start)
        return lines, squares

    def _fitted(self, name: Formula, m: Formula) -> Formula:
        """The name, as that of the data's weighted sum of squares about the fit."""
        rows = self.design
        return name.standing_for(
            lambda scope: (
                rows.weights(scope)
                @ (rows.matrix(scope) @ m.evaluate(scope) - rows.target(scope)) ** 2
            )
        )

    def _pull(self, scope: Scope) -> Array:
        return self.design.matrix(scope).T @ (
            self.design.weights(scope) * self.design.target(scope)
        )

    def _of_mean_vector(
        self,
    ) -> tuple[list[Formula], Formula, Formula, Callable[[Formula], Formula]] | None:
        """Readings of the vector itself, with one covariance."""
        board, terms = self.board, list(self.data)
        counts, density = unweighted(terms[0]) if len(terms) == 1 else (ONE, ONE)
        if not isinstance(density, LogDensity) or density.children[1] is not self.variables[0]:
            return None
        if not isinstance(density.distribution, MultivariateNormal) or self.variables[1:]:
            return None
        y, cov = board.name(density.value), as_expression(density.distribution.cov)
        values = np.atleast_2d(value_of(density.value)({}))
        weights = value_of(counts)({}) + np.zeros(len(values))
        if isinstance(self.block, ScaledBlock):
            cov = at_one(cov, self.block.scale)
        about = f"the covariance of {y}" + f", over {self.unit}²" * bool(self.unit)
        noise = self._let("C A", about, value_of(cov))
        n = board.let("n k", weights.sum(), f"the number of values of {y}")
        mean = self._let("ȳ x̄", "their mean", lambda _: weights @ values / weights.sum())
        gram = n * inverse(noise)

        def misfit(m: Formula) -> Formula:
            each = times(transposed(y - m), inverse(noise), y - m)
            return self._fitted(total(each) if density.shape else each, m).within(each.binding)

        return [n, mean, noise], gram, n * times(inverse(noise), mean), misfit

    def _of_design(self) -> tuple[list[Formula], Formula, Formula, Callable[[Formula], Formula]]:
        board, terms = self.board, list(self.data)
        outcomes = names(dict.fromkeys(board.name(_value(term)).text for term in terms))
        about = (
            f"the design matrix: a row for each value of {outcomes}, a column for each coefficient"
        )
        x, first = board.let("X A", about=about), unweighted(terms[0])[1] if terms else ONE
        is_plain = len(terms) == 1 and isinstance(getattr(first, "distribution", None), Normal)
        value = _value(terms[0]) if terms else ONE
        if (
            is_plain
            and value.shape
            and np.array_equal(
                self._numbers_of(self.design.target), getattr(value, "value", np.nan)
            )
        ):
            y = board.name(value)
        else:
            are_logs = any(is_density_of(unweighted(term)[1], LogNormal) for term in terms)
            about = f"{'the logs of ' * are_logs}{outcomes}, less any offset in the mean"
            y = board.let("y z", about=about)
        is_even = is_plain and np.all(self._numbers_of(self.design.weights) == 1)
        about = f"the precision matrix of the noise{self.in_units}"
        weights = [] if is_even else [board.let("W P", about=about)]
        gram = times(transposed(x), *weights, x).standing_for(self.design.gram)
        pull = times(transposed(x), *weights, y).standing_for(self._pull)
        lines = [
            equal(each, *found) for each in (gram, pull) if (found := self._numbers(each.evaluate))
        ]

        def misfit(m: Formula) -> Formula:
            gap = y - times(x, m)
            return self._fitted(times(transposed(gap), *weights, gap), m)

        return [x, *lines], gram, pull, misfit

    @staticmethod
    def _numbers_of(meaning: Callable[[Scope], Array]) -> Array:
        with suppress(NoValueError):
            return meaning({})
        return np.array(np.nan)
