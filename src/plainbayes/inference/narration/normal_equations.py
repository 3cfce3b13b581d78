"""The normal equations of a Gaussian block, with the prior's precision added."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from plainbayes.display.formulas import Formula, NoValueError, Scope, Value, call, template
from plainbayes.display.statements import Claim, equal, matrix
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
from plainbayes.expressions.calls import Stack
from plainbayes.expressions.linear import ONE, Piece, linear_pieces, offset_of, slopes_of
from plainbayes.expressions.powers import at_one
from plainbayes.expressions.vectors import MatMul
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.conditionals.scaled_gaussian import ScaledBlock
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.factors import is_about
from plainbayes.inference.narration.normal_means import normal_prior
from plainbayes.inference.narration.notation import MOST_NAMED, MOST_ROWS, given, names, symbols
from plainbayes.inference.narration.values import value_of
from plainbayes.inference.terms import LogDensity, is_density_of, size_of, unweighted
from plainbayes.numerics import Array

# Matrices are written out for up to this many coefficients, and worked out for this many cells.
_MOST_SHOWN, _MOST_CELLS = 4, 2e7


class Working(NamedTuple):
    """The lines, the sum of squares that the fit leaves, and the posterior covariance."""

    lines: list[Formula]
    squares: Formula
    covariance: Formula


class NormalRows(Protocol):
    """Independent rows of `difference` ~ Normal(0, `scale`)."""

    @property
    def difference(self) -> Expression: ...
    @property
    def scale(self) -> Expression: ...
    @property
    def counts(self) -> Array: ...


Terms = Mapping[Expression, NormalRows]


def subject_of(term: Expression) -> Expression:
    """What a term is the density of."""
    return unweighted(term)[1].children[0]


def conditional(board: Board, block: Block, variable: Variable) -> Normal:
    conditional = block.distribution_of(variable, board.post.solution.plan)
    assert conditional is not None and isinstance(conditional.distribution, Normal)
    return conditional.distribution


class _DataPart(NamedTuple):
    """What the data add to the precision and to the right-hand side, and their misfit at a mean."""

    lines: list[Formula]
    gram: Formula
    pull: Formula
    misfit: Callable[[Formula], Formula]


class Equations:
    """Where one sd, the `unit`, is common to all the data, precisions are in units of its square.

    `bounded` are the priors that are flat, or Normal but for their bounds.
    """

    def __init__(
        self,
        board: Board,
        block: Block,
        priors: Terms,
        data: Terms,
        bounded: Sequence[LogDensity],
        unit: Formula | None,
    ) -> None:
        self.board, self.block, self.data = board, block, data
        self.variables, self.priors = list(block.variables), [*priors, *bounded]
        self.noise, *others = {x.scale.signature: x.scale for x in data.values()}.values()
        # The engine takes a vector's members each given the others, in rows that no reader knows.
        vectors = [v for v in board.post.evidence.data if board.post.graph.priors[v].event_shape]
        self.sources = {term: v for term in data for v in vectors if is_about(board, term, v)}
        self.is_independent = not (self.sources or any(_is_of(x, MultivariateNormal) for x in data))
        if unit is None and not (others or self.noise.shape) and self.is_independent:
            unit = board.let("σ s", self.noise, "the sd of the noise")
        self.unit = unit
        self.in_units = f", times {squared(unit)}" if unit else ""
        rows = [(x.difference, x.scale, x.counts) for x in priors.values()]
        for term in bounded:
            if start := normal_prior(term.distribution):
                rows.append((start[0] - term.value, start[1], np.ones(term.shape or 1)))
        self.belief, self.cut = self._rows(rows), " before any cut" * (len(rows) > len(priors))
        self.has_flat = len(rows) < len(self.priors)
        self.design = self._rows([(x.difference, x.scale, x.counts) for x in data.values()])
        size = size_of(self.variables)
        self.is_small = size <= _MOST_SHOWN and self.design.size * size < _MOST_CELLS

    def _rows(self, parts: list[tuple[Expression, Expression, Array]]) -> Rows:
        return Rows(self.variables, [(x, self._relative(s), Constant(n)) for x, s, n in parts])

    def _relative(self, scale: Expression) -> Expression:
        if isinstance(self.block, ScaledBlock):
            return at_one(scale, self.block.scale)
        if self.unit is None:
            return scale
        return ONE if scale.signature == self.noise.signature else scale / self.noise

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
        w = symbols(board.unknowns(variables))
        if variables[1:]:
            w = board.let("β w", template("({})", None, w), "the coefficients")
        lines, gram, pull, misfit = self._of_mean_vector() or self._of_design()
        lines = [*[w] * bool(variables[1:]), *lines]

        def engine(part: str, scope: Scope) -> Array:
            normals = [conditional(board, self.block, variable) for variable in variables]
            return np.hstack([value_of(getattr(each, part))(scope) for each in normals])

        ridge = start = None
        if self.belief.parts:
            about = f"the prior's precision matrix{self.cut}{self.in_units}"
            ridge = self._let("Λ L", about, self.belief.gram, *self._diagonal())
            gram = gram + ridge
            if any(offset_of(pieces).range != (0, 0) for pieces in self.belief.pieces):
                about = "a peak of the prior" if self.has_flat else "the prior mean"
                start = self._let("m0 μ0", about + self.cut, self.belief.solution)
                pull = pull + times(ridge, start)
        cov = self._let("V C", "", inverse(gram).evaluate, inverse(gram))
        m = self._let("m μ", "the posterior mean", partial(engine, "loc"), times(cov, pull))
        conditions = [*board.unknowns(self.block.factorised.variables), *board.data]
        whole, sds = squared(unit) * cov if unit else cov, root(call("diag", cov))
        name = template("sd[{}]", None, given(w, conditions)).standing_for(partial(engine, "scale"))
        scaled = unit * sds if unit else sds
        numbers = self._numbers(scaled.evaluate) or [
            unit * each for each in self._numbers(sds.evaluate) if unit
        ]
        lines += [
            Claim("~", [given(w, conditions), call("MultivariateNormal", m, whole)]),
            equal(name, scaled, *numbers),
        ]
        squares = misfit(m)
        if ridge:
            gap = m - start if start else m
            squares += times(transposed(gap), ridge, gap)
        return Working(lines, squares, whole)

    def _diagonal(self) -> list[Formula]:
        """The prior's precision, if the coefficients are few and independent under it."""
        board, own = self.board, {subject_of(term): term for term in self.priors}
        if len(self.priors) > MOST_NAMED or len(own) < len(self.priors):
            return []
        if own.keys() != set(self.variables) or isinstance(self.block, ScaledBlock):
            return []
        entries = []
        for variable in self.variables:
            term = own[variable]
            if not term.variables.isdisjoint(set(self.variables) - {variable}):
                return []
            if not isinstance(term, LogDensity) or term.distribution.event_shape:
                return []
            start, above = normal_prior(term.distribution), self.unit and squared(self.unit)
            entry = (above or 1) / squared(board.formula(start[1])) if start else board.formula(0)
            if variable.shape and not (start and start[1].shape):
                shown = template("{} for each {}", None, entry, board.formula(variable))
                entry = shown.made_of([entry], None, partial(np.full, len(variable)))
            entries.append(entry)
        return [call("diag", *entries)]

    def _fitted(self, name: Formula, m: Formula) -> Formula:
        """The name, as that of the data's weighted sum of squares about the fit."""
        rows = self.design
        return name.standing_for(
            lambda scope: (
                rows.weights(scope)
                @ (rows.matrix(scope) @ m.evaluate(scope) - rows.target(scope)) ** 2
            )
        )

    def _of_mean_vector(self) -> _DataPart | None:
        """Readings of the vector itself, with one covariance."""
        board, (seen, *others) = self.board, {self.sources.get(term) for term in self.data}
        if others or seen is None:
            return None
        draws, (data, *more) = board.post.graph.priors[seen], board.post.evidence.data[seen]
        if not isinstance(draws, MultivariateNormal) or draws.shape:
            return None
        loc = board.post.solution.plan.expand(as_expression(draws.loc))
        members = loc.children if isinstance(loc, Stack) else [loc]
        if [x.signature for x in members] != [x.signature for x in self.variables]:
            return None
        if more or (self.unit and data.counts is not None):
            return None
        y, values = board.name(Constant(data.lower, seen.name)), np.atleast_2d(data.lower)
        cov, about = as_expression(draws.cov), f"the covariance of {y}"
        if isinstance(self.block, ScaledBlock) and self.unit:
            cov, about = at_one(cov, self.block.scale), f"{about}, over {squared(self.unit)}"
        elif self.unit:
            return None
        noise = board.formula(cov)
        if cov.variables or not noise.symbols():
            noise = self._let("C A", about, value_of(cov))
        counts = np.ones(len(values)) if data.counts is None else data.counts
        n = board.let("n k", counts.sum(), f"the number of values of {y}")
        mean = self._let("ȳ x̄", "their mean", lambda _: counts @ values / counts.sum())

        def misfit(m: Formula) -> Formula:
            each = times(transposed(y - m), inverse(noise), y - m)
            return self._fitted(total(each) if data.is_repeated else each, m).within(each.binding)

        return _DataPart([n, mean], n * inverse(noise), n * times(inverse(noise), mean), misfit)

    def _of_design(self) -> _DataPart:
        board, terms, design = self.board, list(self.data), self.design
        value = subject_of(terms[0])
        subjects = (self.sources.get(term, subject_of(term)) for term in terms)
        outcomes = names(dict.fromkeys(board.name(subject).text for subject in subjects))
        is_plain = len(terms) == 1 and _is_of(terms[0], Normal)
        mean = unweighted(terms[0])[1].children[1]
        lines: list[Formula] = []
        if (
            is_plain
            and isinstance(mean, MatMul)
            and isinstance(mean.children[0], Constant)
            and [mean.children[1].signature] == [each.signature for each in self.variables]
        ):
            x = board.formula(mean.children[0])
        else:
            is_short = self.is_independent and design.size <= MOST_ROWS
            about = f"the design matrix, with a row for each value of {outcomes}"
            shown = self._numbers(design.matrix) if is_short else []
            x = board.define("X A", about, design.matrix, *shown)
            lines.append(x)
        if is_plain and np.array_equal(
            _known(design.target), np.ravel(getattr(value, "value", []))
        ):
            y = board.name(value)
        else:
            are_logs = any(_is_of(term, LogNormal) for term in terms)
            about = f"{'the logs of ' * are_logs}{outcomes}, less any offset in the mean"
            shown = self._numbers(design.target) * (design.size <= MOST_ROWS)
            y = board.define("y z", about, design.target, *shown * self.is_independent)
        is_even = self.is_independent and np.all(_known(design.weights) == 1)
        about = f"the precision matrix of the noise{self.in_units}"
        weights = [] if is_even else [board.let("W P", about=about)]
        gram = times(transposed(x), *weights, x).standing_for(design.gram)
        pull = times(transposed(x), *weights, y).standing_for(design.pull)
        lines += [
            equal(each, *found) for each in (gram, pull) if (found := self._numbers(each.evaluate))
        ]

        def misfit(m: Formula) -> Formula:
            gap = y - times(x, m)
            return self._fitted(times(transposed(gap), *weights, gap), m)

        return _DataPart(lines, gram, pull, misfit)


def _is_of(term: Expression, kind: type) -> bool:
    return is_density_of(unweighted(term)[1], kind)


def _known(meaning: Callable[[Scope], Array]) -> Array:
    with suppress(NoValueError):
        return meaning({})
    return np.array(np.nan)


class Rows:
    """Rows of difference ~ Normal(0, scale), with their counts, as dense matrices."""

    def __init__(self, variables: list[Variable], parts: Sequence[Sequence[Expression]]) -> None:
        self.variables, self.parts = variables, parts
        self.pieces = [linear_pieces(part[0], set(variables)) or [] for part in parts]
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
        return self._stacked([counts / scale**2 for _, scale, counts in self.parts], scope)

    def gram(self, scope: Scope) -> Array:
        rows = self.matrix(scope)
        return rows.T * self.weights(scope) @ rows

    def pull(self, scope: Scope) -> Array:
        return self.matrix(scope).T @ (self.weights(scope) * self.target(scope))

    def solution(self, scope: Scope) -> Array:
        return np.linalg.lstsq(self.matrix(scope), self.target(scope))[0]
