"""A linear-Gaussian block: its integral, and the Normal distribution of anything linear in it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula, call, listed
from plainbayes.distributions import Normal
from plainbayes.errors import ImproperError
from plainbayes.expressions import Expression, Layout, Points, Stack, Variable, in_order
from plainbayes.expressions.linear import ONE, Piece, linear_pieces, offset_of, pieces_of, slopes_of
from plainbayes.expressions.rows import take
from plainbayes.expressions.workload import flattened
from plainbayes.inference import narration
from plainbayes.inference.conditionals.base import Conditional, ConditionalDistribution, Context
from plainbayes.inference.conditionals.linear_gaussian_rows import Columns, Part, Residual
from plainbayes.inference.graph import variable_for
from plainbayes.inference.terms import Sealed
from plainbayes.numerics import Array
from plainbayes.numerics.least_squares import Arrow, triangle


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
        moments = _Combinations(plan.expand(self.factorised), pieces, rows, is_joint=False).folded()
        mean, variance = (
            moments.at(i) if expression.shape else moments.at(i).at(0) for i in (0, 1)
        )
        return ConditionalDistribution.of(
            Normal.unchecked(mean + offset_of(pieces), np.sqrt(variance))
        )

    def unfold(
        self, expressions: list[Expression], plan: Context, into: Context
    ) -> dict[Expression, Expression]:
        own = set(self.variables)
        parts = _linear_parts(expressions, own)
        sizes = [math.prod(part.shape) for part in parts]
        used = [v for v in self.variables if any(v in part.variables for part in parts)]
        if sum(sizes) > sum(math.prod(variable.shape) for variable in used):
            parts, sizes = list(used), [math.prod(variable.shape) for variable in used]
        into.check_size(used, sum(sizes))
        singles = [take(part, i) for part in parts for i in range(math.prod(part.shape))]
        pieces = linear_pieces(Stack(*singles), own)
        assert pieces is not None
        factorised = plan.expand(self.factorised)
        joint = _Combinations(factorised, pieces, len(singles), is_joint=True).folded()
        noises, values = [], []
        for i, single in enumerate(singles):
            noises.append(variable_for(f"noise of {single}", Normal(0, 1)))
            into.declare(noises[-1], Normal(0, 1))
            value = joint.at(0).at(i) + offset_of(linear_pieces(single, own) or [])
            value = sum((joint.at(1 + i).at(j) * noises[j] for j in range(i)), value)
            values.append(value + np.sqrt(joint.at(1 + i).at(i)) * noises[i])
        rest = iter(values)
        return {
            p: Stack(*[next(rest) for _ in range(p.shape[0])]) if p.shape else next(rest)
            for p in parts
        }

    def draw(
        self, points: Points, size: int, rng: np.random.Generator, plan: Context
    ) -> list[Array]:
        arrow, *_ = points[plan.expand(self.factorised)]
        local, shared = arrow.draw(size, rng)
        draws = dict(zip(self.layout.local, local, strict=True))
        return [
            draws[v] if v in draws else shared[self.layout.columns[v]].reshape(*v.shape, size)
            for v in self.variables
        ]


def _arbitrary_values(expression: Expression) -> Array:
    """Positive numbers at one point, between which no relation holds by chance."""
    seed = min((variable.serial for variable in expression.variables), default=0)
    return 1.5 + np.sin(seed + np.arange(math.prod(expression.shape))).reshape(*expression.shape, 1)


def _linear_parts(expressions: list[Expression], unknowns: set[Variable]) -> list[Expression]:
    """The largest parts of the expressions that are linear in the unknowns."""
    pieces: dict[Any, Any] = {}
    found: dict[Expression, None] = {}
    pending = list(expressions)
    while pending:
        node = pending.pop()
        if node.variables.isdisjoint(unknowns) or node in found:
            continue
        if node.fold(lambda each, *parts: pieces_of(each, parts, unknowns), pieces) is None:
            pending += node.children
        else:
            found[node] = None
    return list(found)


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

    If they are joint, the rows of a Cholesky factor with its diagonal squared stand for those.
    """

    def __init__(self, factorised: Any, pieces: list[Piece], rows: int, is_joint: bool) -> None:
        self.pieces = slopes_of(pieces)
        shape = (1 + rows if is_joint else 2, rows)
        super().__init__((factorised, *[piece.factor for piece in self.pieces]), shape)
        self.layout, self.rows, self.is_joint = factorised.block.layout, rows, is_joint
        local = [piece for piece in self.pieces if piece.variable in self.layout.place]
        self.is_rowwise = not is_joint and all(
            not p.is_matrix and np.all(p.positions == local[0].positions) for p in local
        )
        if not local:
            self.members = np.zeros((rows, 0), np.intp)
        elif self.is_rowwise:
            self.members = np.broadcast_to(local[0].positions, rows)[:, None]
        else:
            is_used = sum(np.abs(piece.matrix(rows)).sum(axis=0) for piece in local)
            self.members = np.tile(np.flatnonzero(is_used), (rows, 1))
        self.workspace = rows * (self.members.shape[1] + 1) * (self.layout.shared + 2)

    def compute(self, layout: Layout, *values: Any) -> Any:
        (arrow, _, own_grid), columns = values[0], self.layout
        numbering = np.arange(math.prod(own_grid)).reshape(own_grid)
        (which, *factors), grid = flattened(
            (ONE, *self.children[1:]), (numbering, *values[1:]), layout.rank
        )
        if numbering.size not in (1, len(which)):
            arrow = arrow.at(which)
        local = np.zeros((len(columns.local), *self.members.shape, len(which)))
        shared = np.zeros((self.rows, columns.shared, len(which)))
        for piece, factor in zip(self.pieces, factors, strict=True):
            if piece.variable not in columns.place:
                target, weights = (
                    shared[:, self.layout.columns[piece.variable]],
                    piece.matrix(self.rows),
                )
            elif self.is_rowwise:
                target, weights = local[columns.place[piece.variable]], piece.weights.reshape(-1, 1)
            else:
                target = local[columns.place[piece.variable]]
                weights = piece.matrix(self.rows)[:, self.members[0]]
            target += weights[:, :, None] * factor[..., None, :]
        means, loadings = arrow.project(self.members, local, shared)
        if not self.is_joint:
            return np.stack([means, (loadings**2).sum(axis=1)]).reshape(self.shape + grid)
        padding = np.zeros((len(which), self.rows, self.rows))
        root = triangle(np.concatenate([np.nan_to_num(loadings.T), padding], axis=1))
        root *= np.where(root.diagonal(axis1=1, axis2=2) < 0, -1, 1)[:, :, None]
        root[:, np.arange(self.rows), np.arange(self.rows)] **= 2
        return np.concatenate([means[None], root.T]).reshape(self.shape + grid)

    def rebuilt(self, *children: Expression) -> Expression:
        pieces = [
            p._replace(factor=factor) for p, factor in zip(self.pieces, children[1:], strict=True)
        ]
        return _Combinations(children[0], pieces, self.rows, self.is_joint)

    def write(self, *parts: Formula) -> Formula:
        return call("fit", parts[0])
