"""A linear-Gaussian block: its integral, and the Normal law of anything linear in its unknowns."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plainbayes.display.formulas import Formula, call, listed
from plainbayes.distributions import Normal
from plainbayes.errors import ImproperError, LimitError
from plainbayes.expressions import Constant, Expression, Points, Stack, Variable
from plainbayes.expressions.linear import ONE, Piece, linear_pieces, offset_of, pieces_of
from plainbayes.expressions.rows import take
from plainbayes.inference import narration
from plainbayes.inference.conditionals import Conditional, Law
from plainbayes.inference.graph import variable_for
from plainbayes.inference.terms import Sealed, flattened
from plainbayes.limits import MAX_COEFFICIENTS
from plainbayes.numerics import Array
from plainbayes.numerics.least_squares import Arrow, Rows, compress
from plainbayes.numerics.owners import Owners

if TYPE_CHECKING:
    from plainbayes.inference.plan import Plan


class Residual(NamedTuple):
    """Rows of Σ pieces ~ Normal(0, scale), each counted so many times."""

    pieces: list[Piece]
    scale: Expression
    counts: Array
    log_constant: float

    @classmethod
    def of(
        cls, pieces: list[Piece], scale: Expression, counts: Array, log_constant: float
    ) -> Residual:
        """The residual, with the known part of each row's scale moved into the pieces."""
        parts = linear_pieces(scale, set()) or []
        if len(parts) == 1 and np.all(parts[0].weights > 0):
            known, scale = parts[0].weights, parts[0].factor
            pieces = (
                [piece.times(Constant(1 / known)) for piece in pieces]
                if np.any(known != 1)
                else pieces
            )
            log_constant -= float(np.sum(counts * np.log(known)))
        return cls(pieces, scale, counts, log_constant - counts.sum() * math.log(2 * math.pi) / 2)

    @property
    def is_separable(self) -> bool:
        """Whether the unknown factors are the same in every row, so the rows can be reduced once."""
        return not self.scale.shape and not any(piece.factor.shape for piece in self.pieces)


class Layout:
    """Which columns each unknown has: those of one group are local, and the rest shared."""

    def __init__(self, variables: list[Variable], residuals: list[Residual]) -> None:
        self.local: list[Variable] = []
        for variable in sorted(variables, key=lambda v: -math.prod(v.shape)):
            is_like = variable.shape == (self.local[0].shape if self.local else variable.shape)
            if (
                variable.shape
                and is_like
                and all(_is_local([*self.local, variable], r) for r in residuals)
            ):
                self.local.append(variable)
        self.members = self.local[0].shape[0] if self.local else 0
        self.columns: dict[Variable | None, slice] = {}
        start = 0
        for variable in variables:
            if not any(variable is each for each in self.local):
                self.columns[variable] = slice(start, start + math.prod(variable.shape))
                start += math.prod(variable.shape)
        self.shared, self.columns[None] = start, slice(start, start + 1)
        self.place = {variable: column for column, variable in enumerate(self.local)}
        if start > MAX_COEFFICIENTS:
            raise LimitError(
                f"{listed(variables)} have {start:,} coupled coefficients, apart from one set of "
                f"group effects, and the limit is {MAX_COEFFICIENTS:,}. Use fewer, or a sampler."
            )


def _is_local(variables: list[Variable], residual: Residual) -> bool:
    pieces = [piece for piece in residual.pieces if piece.variable in set(variables)]
    if any(piece.is_matrix for piece in pieces) or len({p.variable for p in pieces}) < len(pieces):
        return False
    return all(np.all(piece.positions == pieces[0].positions) for piece in pieces)


class _Part:
    """One residual as a matrix: the layout's columns, and then columns that unknowns multiply."""

    def __init__(self, residual: Residual, layout: Layout) -> None:
        rows, local = len(residual.counts), len(layout.local)
        self.width, self.local = local + layout.shared + 1, local
        self.owners: Owners | None = None
        self.factors: list[Expression] = []
        # For each factor: the columns that it multiplies, and those that the product is added to.
        self.targets: list[tuple[slice, slice | None]] = []
        columns = [np.zeros((rows, self.width), order="F")]
        for piece in residual.pieces:
            if piece.variable in layout.place:
                column = layout.place[piece.variable]  # type: ignore[index]
                columns[0][:, column] = piece.weights
                self.owners = Owners(np.broadcast_to(piece.positions, rows), layout.members)
                source, target = slice(column, column + 1), None
            else:
                own = layout.columns[piece.variable]
                target, matrix = slice(local + own.start, local + own.stop), piece.matrix(rows)
                if not piece.factor.variables:
                    columns[0][:, target] += matrix
                    continue
                start = sum(each.shape[1] for each in columns)
                source = slice(start, start + matrix.shape[1])
                columns.append(matrix)
            if piece.factor.variables:
                self.factors.append(piece.factor)
                self.targets.append((source, target))
        matrix = np.hstack(columns) if len(columns) > 1 else columns[0]
        self.matrix = (matrix * np.sqrt(residual.counts)[:, None])[:, :, None]
        self.scale, self.counts, self.total = residual.scale, residual.counts, residual.counts.sum()
        self.reduced = (
            self._without_rounding(self._compress(self.matrix)) if residual.is_separable else None
        )

    def _compress(self, matrix: Array) -> Rows:
        if self.owners is None:
            return compress(matrix[:, self.local :], None, 0)
        return compress(matrix, self.owners, self.local)

    def _without_rounding(self, rows: Rows) -> Rows:
        """Rounding would make a perfect fit, or equal columns, look like very good information."""
        if rows.per_member or len(self.matrix) > len(rows.shared):
            sizes = np.sqrt((self.matrix[:, self.local :] ** 2).sum(axis=0))
            shared = np.where(np.abs(rows.shared) > 2e-15 * sizes, rows.shared, 0.0)
            return rows._replace(shared=shared[shared.any(axis=(1, 2))])
        return rows

    def at(self, scale: Array, factors: list[Array]) -> tuple[Rows, Array]:
        """The rows at some points, and the log of the Normals' constants there."""

        def combined(matrix: Array, skipped: int) -> Array:
            rows = matrix[:, : self.width - skipped] * inverse
            for (source, target), factor in zip(self.targets, factors, strict=True):
                if target is not None:
                    extra = matrix[:, source.start - skipped : source.stop - skipped]
                    rows[:, target.start - skipped : target.stop - skipped] += extra * (
                        factor[..., None, :] * inverse
                    )
                elif not skipped:
                    rows[:, source] *= factor[..., None, :]
            return rows

        inverse = 1 / scale[..., None, :]
        log_scale = self.counts @ np.log(scale) if scale.ndim > 1 else self.total * np.log(scale)
        if self.reduced is None:
            return self._compress(combined(self.matrix, 0)), -log_scale
        per_member = [combined(rows, 0) for rows in self.reduced.per_member]
        return Rows(per_member, combined(self.reduced.shared, self.local)), -log_scale


class Block(Conditional):
    def __init__(self, variables: list[Variable], residuals: list[Residual]) -> None:
        self.variables, self.layout = tuple(variables), Layout(variables, residuals)
        self.parts = [_Part(residual, self.layout) for residual in residuals]
        self.log_constant = sum(residual.log_constant for residual in residuals)
        self.rows = sum(len(residual.counts) for residual in residuals)
        inputs = [each for part in self.parts for each in (part.scale, *part.factors)]
        self.factorised = _Factorised(self, *inputs)
        self.work = self.factorised.workspace
        self.log_integral = Sealed(
            _LogIntegral(self.factorised),
            lambda: narration.chance_of_data(listed(variables), self.factorised.variables),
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
        layout, inputs = self.layout, self.factorised.children
        generic = [
            1.5
            + np.sin(
                min((v.serial for v in e.variables), default=0) + np.arange(math.prod(e.shape))
            ).reshape(*e.shape, 1)
            for e in inputs
        ]
        arrow, _ = self.factorise(generic)
        pivots = zip(layout.local, arrow.pivots, strict=False)
        free = [v for j, (v, rows) in enumerate(pivots) if not rows[:, j].all()] + layout.local[
            len(arrow.pivots) :
        ]
        triangle = arrow.shared[0, :-1, :-1]
        sizes = (triangle**2).sum(axis=0) + sum(
            (p[:, len(layout.local) : -1, 0] ** 2).sum(0) for p in arrow.pivots
        )
        triangle = triangle / np.sqrt(np.maximum(sizes, 1e-300))
        if layout.shared and np.abs(triangle.diagonal()).min() < 1e-13:
            _, strengths, directions = np.linalg.svd(triangle)
            involved = (
                np.abs(directions[strengths < max(1e-13, 2 * strengths[-1])]).max(axis=0) > 1e-6
            )
            free += [
                v for v, own in layout.columns.items() if v is not None and involved[own].any()
            ]
        if free:
            raise ImproperError(narration.not_pinned_down(free))

    def parents(self, plan: Plan) -> frozenset[Variable]:
        return plan.expand(self.factorised).variables

    def law(self, expression: Expression, plan: Plan) -> Law | None:
        pieces = linear_pieces(expression, set(self.variables))
        if pieces is None or expression.ndim > 1:
            return None
        rows = expression.shape[0] if expression.shape else 1
        moments = _Combinations(plan.expand(self.factorised), pieces, rows, is_joint=False).folded()
        mean, variance = (
            moments.at(i) if expression.shape else moments.at(i).at(0) for i in (0, 1)
        )
        return Law.of(Normal.unchecked(mean + offset_of(pieces), np.sqrt(variance)))

    def unfold(
        self, expressions: list[Expression], plan: Plan, into: Plan
    ) -> dict[Any, Expression]:
        own = set(self.variables)
        parts = _linear_parts(expressions, own)
        sizes = [math.prod(part.shape) for part in parts]
        used = [
            variable for variable in self.variables if any(variable in p.variables for p in parts)
        ]
        if sum(sizes) > sum(math.prod(variable.shape) for variable in used):
            parts, sizes = list(used), [math.prod(variable.shape) for variable in used]
        into.check_size(used, sum(sizes))
        singles = [
            take(p, i) if p.shape else p
            for p, size in zip(parts, sizes, strict=True)
            for i in range(size)
        ]
        pieces = linear_pieces(Stack(*singles), own)
        assert pieces is not None
        joint = _Combinations(
            plan.expand(self.factorised), pieces, len(singles), is_joint=True
        ).folded()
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

    def draw(self, points: Points, size: int, rng: np.random.Generator, plan: Plan) -> list[Array]:
        arrow, *_ = points[plan.expand(self.factorised)]
        local, shared = arrow.draw(size, rng)
        draws = dict(zip(self.layout.local, local, strict=True))
        return [
            draws[v] if v in draws else shared[self.layout.columns[v]].reshape(*v.shape, size)
            for v in self.variables
        ]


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
    """The block's triangular factor at each point. Its value is no array, so only its kin use it."""

    is_shared = True

    def __init__(self, block: Block, *inputs: Expression) -> None:
        super().__init__(inputs, ())
        self.block = block
        rows = sum(
            len(part.matrix)
            if part.reduced is None
            else len(part.reduced.shared) + sum(map(len, part.reduced.per_member))
            for part in block.parts
        )
        self.workspace = rows * block.parts[0].width

    def compute(self, points: Points, *values: Any) -> Any:
        flat, grid = flattened(self.children, values, points.rank)
        return (*self.block.factorise(flat), grid)

    def rebuilt(self, *children: Expression) -> Expression:
        return _Factorised(self.block, *children)

    def folded(self) -> Expression:
        return self

    def write(self, *parts: Formula) -> Formula:
        return listed(sorted(self.variables, key=lambda variable: variable.serial))


class _LogIntegral(Expression):
    def __init__(self, factorised: Expression) -> None:
        super().__init__((factorised,), ())

    def compute(self, points: Points, *values: Any) -> Any:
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
        self.pieces = [piece for piece in pieces if piece.variable is not None]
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

    def compute(self, points: Points, *values: Any) -> Any:
        (arrow, _, own_grid), layout = values[0], self.layout
        numbering = np.arange(math.prod(own_grid)).reshape(own_grid)
        (which, *factors), grid = flattened(
            (ONE, *self.children[1:]), (numbering, *values[1:]), points.rank
        )
        if numbering.size not in (1, len(which)):
            arrow = arrow.at(which)
        local = np.zeros((len(layout.local), *self.members.shape, len(which)))
        shared = np.zeros((self.rows, layout.shared, len(which)))
        for piece, factor in zip(self.pieces, factors, strict=True):
            if piece.variable not in layout.place:
                target, weights = shared[:, layout.columns[piece.variable]], piece.matrix(self.rows)
            elif self.is_rowwise:
                target, weights = local[layout.place[piece.variable]], piece.weights.reshape(-1, 1)
            else:
                target, weights = (
                    local[layout.place[piece.variable]],
                    piece.matrix(self.rows)[:, self.members[0]],
                )
            target += weights[:, :, None] * factor[..., None, :]
        means, loadings = arrow.project(self.members, local, shared)
        if not self.is_joint:
            return np.stack([means, (loadings**2).sum(axis=1)]).reshape(self.shape + grid)
        padding = np.zeros((len(which), self.rows, self.rows))
        root = np.linalg.qr(np.concatenate([np.nan_to_num(loadings.T), padding], axis=1), mode="r")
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
