"""A linear-Gaussian block: its integral, and the Normal distribution of anything linear in it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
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
from plainbayes.numerics.least_squares import SparseQR


class Block(Conditional):
    """Unknowns that are jointly Normal, given those in the scales and factors of their rows."""

    def __init__(self, variables: list[Variable], residuals: list[Residual]) -> None:
        self.variables, self.layout = tuple(variables), Columns(variables, residuals)
        pairs = zip(residuals, self.layout.sparsities, strict=True)
        self.parts = [Part(residual, sparsity, self.layout) for residual, sparsity in pairs]
        self.log_constant: Any = sum(residual.log_constant for residual in residuals)
        self.rows = sum(len(residual.counts) for residual in residuals)
        inputs = [each for part in self.parts for each in (part.scale, *part.factors)]
        self.factorised = _Factorised(self, *inputs)
        self.work = self.factorised.workspace
        self.log_integral = Sealed(
            _LogIntegral(self.factorised),
            lambda: narration.marginal_likelihood(listed(variables), self.factorised.variables),
        )

    def factorise(self, inputs: list[Array]) -> tuple[SparseQR, Array]:
        values, rows, log_constant = iter(inputs), [], self.log_constant
        for part in self.parts:
            each, log_scale = part.at(next(values), [next(values) for _ in part.factors])
            rows.append(each)
            log_constant = log_constant + log_scale
        # An undefined slope or scale has no mass.
        for x in (x for x in inputs if np.isnan(x).any()):
            is_undefined = np.isnan(x).reshape(-1, x.shape[-1]).any(axis=0)
            log_constant = np.where(is_undefined, -np.inf, log_constant)
        return SparseQR(rows, self.layout.order, self.layout.dense + 1), log_constant

    def check_identified(self) -> None:
        """Only flat priors can leave a direction free, and then they do so whatever the scales."""
        qr, _ = self.factorise([_arbitrary_values(each) for each in self.factorised.children])
        is_free = qr.undetermined()
        if free := [v for v in self.variables if is_free[self.layout.of(v)].any()]:
            raise ImproperError(narration.not_identified(free))

    def parents(self, plan: Context) -> frozenset[Variable]:
        return plan.expand(self.factorised).variables

    def distribution_of(
        self, expression: Expression, plan: Context
    ) -> ConditionalDistribution | None:
        pieces = linear_pieces(expression, set(self.variables))
        if pieces is None or expression.ndim > 1:
            return None
        if picked := self.layout.picked_by(slopes_of(pieces), expression.shape):
            mean, variance = (each.at(picked[0]) for each in plan.expand(self._marginals))
            mean, variance = mean * picked[1], variance * picked[1] ** 2
        else:
            moments = self._combinations(pieces, math.prod(expression.shape), False, plan)
            mean, variance = (each if expression.shape else each.at(0) for each in moments)
        return ConditionalDistribution.of(
            Normal.unchecked(mean + offset_of(pieces), np.sqrt(variance))
        )

    @cached_property
    def _marginals(self) -> Expression:
        """The means and variances of all the unknowns, which one factorisation gives together."""
        whole = self.layout.whole
        projector = Projector(self.layout, linear_pieces(whole, {whole}) or [], len(whole), False)
        found = _Combinations(projector, False, self.factorised, *projector.factors)
        found.is_shared = True
        return found.folded()

    def _combinations(
        self, pieces: list[Piece], rows: int, is_joint: bool, plan: Context
    ) -> Expression:
        projector = Projector(self.layout, pieces, rows, is_joint)
        inputs = plan.expand(self.factorised), *projector.factors
        return _Combinations(projector, is_joint, *inputs).folded()

    def projector(
        self, pieces: list[Piece], rows: int, is_joint: bool = False
    ) -> Callable[[Points], Projection]:
        """A function for some combinations, offsets included, at points along one axis."""
        projector, offset = Projector(self.layout, pieces, rows, is_joint), offset_of(pieces)

        def project(points: Points) -> Projection:
            qr, _, _ = points[self.factorised]
            found = projector.at(qr.loadings, [points[factor] for factor in projector.factors])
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

    def from_noise(self, qr: SparseQR, noise: Array) -> list[Array]:
        values = qr.solve(noise)
        return [values[self.layout.of(v)].reshape(*v.shape, -1) for v in self.variables]


class Whitened(NamedTuple):
    """Some combinations, as their `mean` plus the rows of a triangular `root` times noise.

    Its diagonal is held squared, so that its square root is seen to be positive and smooth.
    """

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
        values.append(value + np.sqrt(root[i].at(i)) * noises[i])
    rest = iter(values)
    changes = {
        p: Stack(*[next(rest) for _ in range(p.shape[0])]) if p.shape else next(rest) for p in parts
    }
    return changes, noises


def _arbitrary_values(expression: Expression) -> Array:
    """Positive numbers at one point, between which no relation holds by chance.

    They are small, since a chain with a slope above 1 explodes, and would seem to be left free.
    """
    seed = min((variable.serial for variable in expression.variables), default=0)
    waves = np.sin(seed + np.arange(math.prod(expression.shape)))
    return (1.5 + waves.reshape(*expression.shape, 1)) / 32


class _Factorised(Expression):
    """The block's triangular factor at each point: no array, so only this file's nodes use it."""

    def __init__(self, block: Block, *inputs: Expression) -> None:
        super().__init__(inputs, ())
        self.block = block
        self.workspace = sum(part.work for part in block.parts)
        self.workspace += block.layout.order.work(block.layout.dense + 1)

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
        qr, log_constant, grid = values[0]
        return (qr.log_integral() + log_constant).reshape(grid)

    def rebuilt(self, *children: Expression) -> Expression:
        return _LogIntegral(*children)

    def write(self, *parts: Formula) -> Formula:
        return call("log Z", *parts)


class _Combinations(Expression):
    """The means of some linear combinations, and then their variances.

    If they are joint, the rows of a Cholesky factor stand for those, with its diagonal squared.
    """

    def __init__(self, projector: Projector, is_joint: bool, *inputs: Expression) -> None:
        rows = projector.rows
        super().__init__(inputs, (1 + rows if is_joint else 2, rows))
        self.projector, self.is_joint, self.workspace = projector, is_joint, projector.work

    def compute(self, layout: Layout, *values: Any) -> Any:
        qr, _, own_grid = values[0]
        numbering = np.arange(math.prod(own_grid)).reshape(own_grid)
        (which, *factors), grid = flattened(
            (ONE, *self.children[1:]), (numbering, *values[1:]), layout.rank
        )
        is_same = numbering.size in (1, len(which))
        found = self.projector.at(qr.loadings[..., slice(None) if is_same else which], factors)
        spread = found.root if self.is_joint else found.variance[None]
        if self.is_joint:
            spread[np.diag_indices(len(spread))] **= 2
        both = np.concatenate([found.mean[None], spread])
        return np.broadcast_to(both, (*self.shape, len(which))).reshape(self.shape + grid)

    def rebuilt(self, *children: Expression) -> Expression:
        return _Combinations(self.projector, self.is_joint, *children)

    def write(self, *parts: Formula) -> Formula:
        return call("fit", parts[0])
