"""The update of a Normal mean: a weighted average of the prior mean and the data's estimate."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from plainbayes.display.formulas import Binding, Formula, Symbol, as_formula, cases, infix, template
from plainbayes.distributions import Distribution, HalfNormal, LogNormal, Normal
from plainbayes.distributions.parametric.notation import root, squared
from plainbayes.distributions.symbolic import uncut
from plainbayes.expressions import Call, Constant, Expression, Variable, as_expression
from plainbayes.expressions.calls import is_constant
from plainbayes.expressions.linear import linear_pieces, offset_of, slopes_of
from plainbayes.expressions.vectors import Segments
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.values import value_of
from plainbayes.inference.narration.writer import family
from plainbayes.inference.terms import LogDensity, unweighted
from plainbayes.numerics import Array
from plainbayes.numerics.group_index import GroupIndex


class Readings(NamedTuple):
    """Rows of `value` ~ Normal(`mean`, `scale`), each with its member of x.

    The `mean` is `slope` · x + `offset`.
    """

    value: Expression
    mean: Expression
    slope: Expression
    offset: Expression
    scale: Expression
    counts: Expression
    owners: GroupIndex
    is_group: bool

    @staticmethod
    def of(variable: Variable, term: Expression) -> Readings | None:
        counts, density = unweighted(term)
        if not isinstance(density, LogDensity):
            return None
        if not isinstance(density.distribution, Normal | LogNormal) or term.ndim > 1:
            return None
        loc, scale = map(as_expression, density.distribution.parameters)
        is_plain = isinstance(density.distribution, Normal)
        value = density.value if is_plain else Call(np.log, density.value)
        if variable in value.variables:  # a Normal density is the same with the two swapped
            loc, value = value, loc
        if variable in value.variables:
            return None
        pieces = linear_pieces(loc, {variable})
        slopes = slopes_of(pieces)
        if pieces is None or len(slopes) != 1 or slopes[0].is_matrix:
            return None
        positions = slopes[0].positions if variable.shape else 0
        size = len(variable) if variable.shape else 1
        owners = GroupIndex(np.broadcast_to(positions, term.shape or 1), size)
        parts = value, loc, slopes[0].coefficient, offset_of(pieces), scale, counts
        return Readings(*parts, owners, bool(variable.shape))

    def total(self, rows: Expression) -> Expression:
        """The sum over the rows, or over each member's."""
        rows = self.counts * rows + np.zeros(len(self.owners.index))
        return Segments(rows, self.owners).folded() if self.is_group else rows.sum()

    @property
    def is_one_each(self) -> bool:
        is_single = np.array_equal(self.owners.index, np.arange(self.owners.size))
        return is_single and is_constant(self.counts, 1)

    def written_total(self, board: Board, rows: Formula, *parts: Expression) -> Formula:
        """`parts` are what the rows hold. If none varies, a Σ would not say what it runs over."""
        if self.is_one_each:
            return rows
        rows = board.weights(self.counts) * rows
        if not any(part.shape for part in (self.counts, *parts)):
            sizes = np.bincount(self.owners.index, minlength=self.owners.size)
            return as_formula(sizes if self.is_group else sizes[0]) * rows

        def compute(values: Array) -> Array:
            sums = self.owners.reduce(values + np.zeros(len(self.owners.index)), np.add)
            return sums if self.is_group else sums[0]

        inside = rows.within(Binding.OPERATOR)
        return template("Σ {}", None, inside, binding=Binding.OPERATOR, compute=compute)


class WeightedMean(NamedTuple):
    """What readings say of their mean: an estimate, with a precision."""

    estimate: Expression
    precision: Expression

    @staticmethod
    def of(readings: Sequence[Readings]) -> WeightedMean:
        precision = as_expression(sum(x.total((x.slope / x.scale) ** 2) for x in readings))
        if _is_plain_mean(readings):
            (own,) = readings
            return WeightedMean(own.total(own.value - own.offset) / own.total(own.slope), precision)
        pulls = sum(x.total(x.slope * (x.value - x.offset) / x.scale**2) for x in readings)
        return WeightedMean(pulls / precision, precision)


def _is_plain_mean(readings: Sequence[Readings]) -> bool:
    first = readings[0]
    is_even = not first.scale.shape or first.is_one_each
    return len(readings) == 1 and first.slope.range == (1, 1) and is_even


def normal_prior(prior: Distribution) -> tuple[Expression, Expression] | None:
    """Its mean and its sd, before any cut; None if it is flat."""
    base = uncut(prior)
    if not isinstance(base, Normal | HalfNormal):
        return None
    return as_expression(getattr(base, "loc", 0)), as_expression(base.scale)


def mean_letters(values: Formula) -> str:
    return "x̄ ȳ" if values.text == "x" else "ȳ x̄"


class Average(NamedTuple):
    """The working, the Normal that it ends in, and the data's estimate with its variance."""

    lines: list[Formula]
    normal: Formula
    estimate: Formula
    variance: Formula


def weighted_average(
    board: Board,
    prior: Distribution,
    readings: Sequence[Readings],
    predicts: bool = False,
) -> Average:
    """If it `predicts`, the working has the spread that the prior gives to the estimate."""
    lines, estimate, gained = (_of_mean if _is_plain_mean(readings) else _of_rows)(board, readings)
    variance = (
        gained.parts[1] / gained.parts[0] if gained.rebuild is operator.truediv else 1 / gained
    )
    if (start := normal_prior(prior)) is None:
        precision = gained if isinstance(gained, Symbol) else board.let("precision", gained)
        return Average(
            [*lines, precision], family(Normal, estimate, 1 / root(precision)), estimate, variance
        )
    cut = "" if isinstance(prior, Normal) else ", before the cut"
    centre = board.let("μ0 m0", start[0], f"the prior mean{cut}")
    spread = board.let("τ s0", start[1], f"the prior sd{cut}")
    precision = board.let("precision", 1 / squared(spread) + gained)
    weight = board.let("w v", gained / precision, "the weight on the data")
    mean = board.let("mean μ1", weight * estimate + (1 - weight) * centre)
    lines += [centre, spread, precision, weight, mean]
    if predicts:
        about = f"the sd of {estimate} before it is seen"
        lines.append(board.let("s1 s2", root(squared(spread) + variance), about))
    return Average(lines, family(Normal, mean, 1 / root(precision)), estimate, variance)


def _of_mean(board: Board, readings: Sequence[Readings]) -> tuple[list[Formula], Formula, Formula]:
    """Where every row counts alike: the letters, the estimate, and its precision."""
    (own,) = readings
    name = board.name(own.value)
    left = name - board.formula(own.offset)
    noise = board.let(
        "σ s", own.scale, f"the sd of {'each value of ' * (not own.is_one_each)}{name}"
    )
    if own.is_one_each:
        return [noise], left, 1 / squared(noise)
    size = own.total(own.slope)
    each = " for each member" * own.is_group + ", in the rows that count" * bool(size.variables)
    count = board.let("n m k", size, f"the number of values of {name}{each}")
    means: Formula | Array
    if own.value.variables or own.offset.variables or not isinstance(size, Constant):
        means = _share(own.written_total(board, left, own.value, own.offset), count, [own])
    else:
        # A member with no rows gets no weight, so any number will do for its mean.
        means = value_of(own.total(own.value - own.offset))({}) / np.maximum(size.value, 1e-300)
        each += ", or 0 if it has none" * (not np.all(size.value))
    mean = board.let(mean_letters(name), means, f"the mean of {left}{each}")
    return [count, mean, noise], mean, count / squared(noise)


def _of_rows(board: Board, readings: Sequence[Readings]) -> tuple[list[Formula], Formula, Formula]:
    """Where rows differ in their noise or in their slope, as in weighted least squares."""
    gains, pulls = [], []
    for each in readings:
        name, slope, noise = board.name(each.value), *map(board.formula, (each.slope, each.scale))
        if each.scale.shape and not noise.symbols():
            noise = board.let("σ s", noise, f"the sd of each value of {name}")
        if each.slope.shape and not slope.symbols():
            slope = board.let("x c", slope, "the slope in each row")
        offset = board.formula(each.offset)
        if isinstance(each.value, Constant) and not (each.value.name or each.mean.shape):
            # With no datum to go by, the reader could not tell where the numbers come from.
            mean = f"({board.title(each.mean)})"
            slope = board.let("c k", slope, f"the slope of {mean}")
            offset = board.let("d b", offset, f"the intercept of {mean}")
            name = board.let(
                "r t", name, f"the mean of the Normal whose density is taken at {mean}"
            )
        left, noise = name - offset, squared(noise)
        gain, parts = (slope if slope.value == 1 else squared(slope)), (each.slope, each.scale)
        gains.append(each.written_total(board, gain / noise, *parts))
        pulls.append(
            each.written_total(board, slope * left / noise, *parts, each.value, each.offset)
        )
    gained = board.let("h g", reduce(Formula.__add__, gains), "the precision of the data")
    pull = as_formula(reduce(Formula.__add__, pulls))
    estimate = board.let("e u", _share(pull, gained, readings), "the data's estimate")
    return [gained, estimate], estimate, gained


def _share(total: Formula, weight: Formula, readings: Sequence[Readings]) -> Formula:
    """total / weight. Where no row bears on the mean, any number will do, as it gets no weight."""
    sizes = [each.counts * each.slope for each in readings]
    if not all(x.variables and x.range[0] <= 0 <= x.range[1] for x in sizes):
        return total / weight
    return cases(infix(weight, " > ", 0, Binding.RELATION), total / weight, as_formula(0))
