"""A linear-Gaussian block: its integral, and the Normal distribution of anything linear in it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from plainbayes.display.formulas import Formula, call, listed
from plainbayes.distributions import Distribution, Normal
from plainbayes.errors import ImproperError
from plainbayes.expressions import Expression, Layout, Points, Stack, Variable, in_order
from plainbayes.expressions.linear import (
    ONE,
    Piece,
    linear_parts,
    linear_pieces,
    offset_of,
    slopes_of,
)
from plainbayes.expressions.rows import take
from plainbayes.expressions.workload import flattened
from plainbayes.inference import narration
from plainbayes.inference.conditionals.base import Conditional, ConditionalDistribution, Context
from plainbayes.inference.conditionals.linear_gaussian_rows import Columns, Part, Residual
from plainbayes.inference.conditionals.projection import Projection, Projector
from plainbayes.inference.graph import variable_for
from plainbayes.inference.terms import Sealed, size_of
from plainbayes.numerics import Array
from plainbayes.numerics.least_squares import Arrow


class Block(Conditional):
    """Unknowns that are jointly Normal, given those in the scales and factors of their rows."""

    def __init__(self, variables: list[Variable], residuals: list[Residual]) -> None:
        self.variables, self.layout = tuple(variables), Columns(variables, residuals)
        self.parts = [Part(residual, self.layout) for residual in residuals]
        self.log_constant: Any = sum(residual.log_constant for residual in residuals)
        self.rows = sum(len(residual.counts) for residual in residuals)
        inputs = [each for part in self.parts for each in (part.scale, *part.factors)]
        self.factorised = _Factorised(self, *inputs)
        self.work = self.factorised.workspace
        self.log_integral = Sealed(
            _LogIntegral(self.factorised),
            lambda: narration.marginal_likelihood(listed(variables), self.factorised.variables),
        )

    def factorise(self, inputs: list[Array]) -> tuple[Arrow, Array]:
        values, rows, log_constant = iter(inputs), [], self.log_constant
        for part in self.parts:
            each, log_scale = part.at(next(values), [next(values) for _ in part.factors])
            rows.append(each)
            log_constant = log_constant + log_scale
        return Arrow(rows, len(self.layout.local)), log_constant

    def check_identified(self) -> None:
        """Only flat priors can leave a direction free, and then they do so whatever the scales."""
        columns, inputs = self.layout, self.factorised.children
        arrow, _ = self.factorise([_arbitrary_values(each) for each in inputs])
        pivots = zip(columns.local, arrow.pivots, strict=False)
        free = [v for j, (v, rows) in enumerate(pivots) if not rows[:, j].all()]
        free += columns.local[len(arrow.pivots) :]
        factor = arrow.shared[0, :-1, :-1]
        above = sum((p[:, len(columns.local) : -1, 0] ** 2).sum(axis=0) for p in arrow.pivots)
        factor = factor / np.sqrt(np.maximum((factor**2).sum(axis=0) + above, 1e-300))
        if columns.shared and np.abs(factor.diagonal()).min() < 1e-13:
            _, strengths, directions = np.linalg.svd(factor)
            weakest = directions[strengths < max(1e-13, 2 * strengths[-1])]
            moves = np.abs(weakest).max(axis=0) > 1e-6
            free += [
                v for v, own in self.layout.columns.items() if v is not None and moves[own].any()
            ]
        if free:
            raise ImproperError(narration.not_identified(free))

    def parents(self, plan: Context) -> frozenset[Variable]:
        return plan.expand(self.factorised).variables

    def distribution_of(
        self, expression: Expression, plan: Context
    ) -> ConditionalDistribution | None:
        pieces = linear_pieces(expression, set(self.variables))
        if pieces is None or expression.ndim > 1:
            return None
        rows = expression.shape[0] if expression.shape else 1
        moments = self._combinations(pieces, rows, False, plan)
        mean, variance = (
            moments.at(i) if expression.shape else moments.at(i).at(0) for i in (0, 1)
        )
        return ConditionalDistribution.of(
            Normal.unchecked(mean + offset_of(pieces), np.sqrt(variance))
        )

    def _combinations(
        self, pieces: list[Piece], rows: int, is_joint: bool, plan: Context
    ) -> Expression:
        projector = Projector(self.layout, pieces, rows, is_joint)
        factors = [piece.factor for piece in projector.pieces]
        return _Combinations(projector, is_joint, plan.expand(self.factorised), *factors).folded()

    def projector(
        self, pieces: list[Piece], rows: int, is_joint: bool = False
    ) -> Callable[[Points], Projection]:
        """A function for some combinations, offsets included, at points along one axis."""
        projector, offset = Projector(self.layout, pieces, rows, is_joint), offset_of(pieces)

        def project(points: Points) -> Projection:
            arrow, _, (count,) = points[self.factorised]
            found = projector.at(arrow, [points[p.factor] for p in projector.pieces], count)
            found.mean += points[offset]
            return found

        return project

    def unfold(
        self, expressions: list[Expression], plan: Context, into: Context
    ) -> dict[Expression, Expression]:
        own = set(self.variables)

        def whitened(pieces: list[Piece], size: int) -> Whitened:
            mean, *root = self._combinations(pieces, size, True, plan)
            return Whitened(mean, root, [Normal(0, 1)] * size)

        return in_terms_of_noise(linear_parts(expressions, own), self.variables, whitened, into)[0]

    def draw(
        self, points: Points, size: int, rng: np.random.Generator, plan: Context
    ) -> list[Array]:
        noise = rng.standard_normal((size_of(self.variables), size))
        return self.from_noise(points[plan.expand(self.factorised)][0], noise)

    def from_noise(self, arrow: Arrow, noise: Array) -> list[Array]:
        local, shared = arrow.solve(noise)
        draws = dict(zip(self.layout.local, local, strict=True))
        return [
            draws[v] if v in draws else shared[self.layout.columns[v]].reshape(*v.shape, -1)
            for v in self.variables
        ]


class Whitened(NamedTuple):
    """Some combinations, as their `mean` plus the rows of a triangular `root` times noise."""

    mean: Expression
    root: list[Expression]
    noise: Sequence[Distribution]


def in_terms_of_noise(
    parts: list[Expression],
    variables: tuple[Variable, ...],
    whitened: Callable[[list[Piece], int], Whitened],
    into: Context,
) -> tuple[dict[Expression, Expression], list[Variable]]:
    """Declare the fewest independent unknowns that give these linear parts; write each in those."""
    own = set(variables)
    used = [v for v in variables if any(v in part.variables for part in parts)]
    parts = list(used) if size_of(parts) > size_of(used) else parts
    into.check_size(used, size_of(parts))
    singles = [take(part, i) for part in parts for i in range(math.prod(part.shape))]
    means, root, priors = whitened(slopes_of(linear_pieces(Stack(*singles), own)), len(singles))
    noises, values = [], []
    for i, single in enumerate(singles):
        noises.append(variable_for(f"noise of {single}", priors[i]))
        into.declare(noises[-1], priors[i])
        value = means.at(i) + offset_of(linear_pieces(single, own) or [])
        value = sum((root[i].at(j) * noises[j] for j in range(i)), value)
        # Written so that the diagonal is seen to be positive.
        values.append(value + np.sqrt(root[i].at(i) ** 2) * noises[i])
    rest = iter(values)
    changes = {
        p: Stack(*[next(rest) for _ in range(p.shape[0])]) if p.shape else next(rest) for p in parts
    }
    return changes, noises


def _arbitrary_values(expression: Expression) -> Array:
    """Positive numbers at one point, between which no relation holds by chance."""
    seed = min((variable.serial for variable in expression.variables), default=0)
    return 1.5 + np.sin(seed + np.arange(math.prod(expression.shape))).reshape(*expression.shape, 1)


class _Factorised(Expression):
    """The block's triangular factor at each point: no array, so only this file's nodes use it."""

    is_shared = True

    def __init__(self, block: Block, *inputs: Expression) -> None:
        super().__init__(inputs, ())
        self.block = block
        self.workspace = sum(part.rows * part.width for part in block.parts)

    def compute(self, layout: Layout, *values: Any) -> Any:
        flat, grid = flattened(self.children, values, layout.rank)
        return (*self.block.factorise(flat), grid)

    def rebuilt(self, *children: Expression) -> Expression:
        return _Factorised(self.block, *children)

    def folded(self) -> Expression:
        return self

    def write(self, *parts: Formula) -> Formula:
        return listed(in_order(self.variables))


class _LogIntegral(Expression):
    def __init__(self, factorised: Expression) -> None:
        super().__init__((factorised,), ())

    def compute(self, layout: Layout, *values: Any) -> Any:
        arrow, log_constant, grid = values[0]
        return (arrow.log_integral() + log_constant).reshape(grid)

    def rebuilt(self, *children: Expression) -> Expression:
        return _LogIntegral(*children)

    def write(self, *parts: Formula) -> Formula:
        return call("log Z", *parts)


class _Combinations(Expression):
    """The means of some linear combinations, and then their variances.

    If they are joint, the rows of a Cholesky factor stand for those.
    """

    def __init__(self, projector: Projector, is_joint: bool, *inputs: Expression) -> None:
        rows = projector.rows
        super().__init__(inputs, (1 + rows if is_joint else 2, rows))
        self.projector, self.is_joint, self.workspace = projector, is_joint, projector.work

    def compute(self, layout: Layout, *values: Any) -> Any:
        arrow, _, own_grid = values[0]
        numbering = np.arange(math.prod(own_grid)).reshape(own_grid)
        (which, *factors), grid = flattened(
            (ONE, *self.children[1:]), (numbering, *values[1:]), layout.rank
        )
        if numbering.size not in (1, len(which)):
            arrow = arrow.at(which)
        found = self.projector.at(arrow, factors, len(which))
        spread = found.root if self.is_joint else found.variance[None]
        return np.concatenate([found.mean[None], spread]).reshape(self.shape + grid)

    def rebuilt(self, *children: Expression) -> Expression:
        return _Combinations(self.projector, self.is_joint, *children)

    def write(self, *parts: Formula) -> Formula:
        return call("fit", parts[0])
