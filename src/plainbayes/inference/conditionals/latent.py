"""The unknowns of a latent Gaussian model given its hyperparameters: nearly Normal, with a skew."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
from scipy.special import log_expit

from plainbayes.display.formulas import Formula, call, listed
from plainbayes.distributions.numerical.skewed import Skewed
from plainbayes.expressions import Expression, Layout, Points, Stack, Variable, in_order
from plainbayes.expressions.linear import Piece, linear_parts, linear_pieces, offset_of, slopes_of
from plainbayes.inference import narration
from plainbayes.inference.conditionals.base import Conditional, ConditionalDistribution, Context
from plainbayes.inference.conditionals.latent_fit import LatentFit
from plainbayes.inference.conditionals.linear_gaussian import Whitened, in_terms_of_noise
from plainbayes.inference.terms import Sealed, variables_of
from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.expectation_propagation import Sites
from plainbayes.numerics.tolerances import TINY


class Emulated(Expression):
    """A smooth function of the hyperparameters, which is fitted when it is first evaluated."""

    is_shared = True

    def __init__(
        self,
        name: str,
        fit: Callable[[], ArrayFunction],
        shape: tuple[int, ...],
        workspace: int,
        *given: Expression,
    ) -> None:
        super().__init__(given, shape)
        self.name, self.fit, self.workspace = name, fit, workspace

    def compute(self, layout: Layout, *values: Array) -> Array:
        grid = np.broadcast_shapes((1,) * layout.rank, *[value.shape for value in values])
        columns = [np.broadcast_to(value, grid).ravel() for value in values]
        return self.fit()(np.reshape(columns, (-1, math.prod(grid)))).reshape(self.shape + grid)

    def rebuilt(self, *children: Expression) -> Expression:
        return Emulated(self.name, self.fit, self.shape, self.workspace, *children)

    def write(self, *parts: Formula) -> Formula:
        return call(self.name, *parts)


class _Coskewness(Expression):
    """The log of 2 · expit(2h), for the mixed cubic terms h of an Edgeworth series in the noise.

    That is 1 + h to first order, but positive; and as h is odd, the total stays 1.
    """

    def __init__(self, cumulants: Expression, noise: Expression) -> None:
        super().__init__((cumulants, noise), ())

    def compute(self, layout: Layout, *values: Array) -> Array:
        cumulants, z = values
        cubic = np.einsum("abc...,a...,b...,c...->...", cumulants, z, z, z)
        cubic -= 3 * np.einsum("aab...,b...->...", cumulants, z)
        cubic -= np.einsum("aaa...,a...->...", cumulants, z * (z * z - 3))
        return np.log(2) + log_expit(cubic / 3)

    def rebuilt(self, *children: Expression) -> Expression:
        return _Coskewness(*children)

    def write(self, *parts: Formula) -> Formula:
        return call("coskewness", parts[1])


class Latent(Conditional):
    def __init__(self, fit: LatentFit) -> None:
        self.fit, self.model, self.variables = fit, fit.model, fit.model.block.variables
        self.work = self.model.block.work if self.model.hyperparameters else self.model.rows
        singles = (variable for variable in self.variables if not variable.shape)
        self._scalars: dict[Expression, int] = {v: i for i, v in enumerate(singles)}
        work = fit.emulator.work_of_likelihood if fit.emulator else 0
        self.log_integral = Sealed(
            Emulated(
                "log Z", cache(fit.log_integral), (), work, *self.model.hyperparameters
            ).folded(),
            lambda: narration.marginal_likelihood(
                listed(in_order(self.variables)), self.model.hyperparameters
            ),
        ).folded()

    def parents(self, plan: Context) -> frozenset[Variable]:
        return plan.expand(self.log_integral).variables

    def _emulated(
        self, name: str, shape: tuple[int, ...], fit: Callable[[], ArrayFunction]
    ) -> Expression:
        work = self.fit.emulator.work if self.fit.emulator else 0
        return Emulated(name, cache(fit), shape, work, *self.model.hyperparameters).folded()

    def distribution_of(
        self, expression: Expression, plan: Context
    ) -> ConditionalDistribution | None:
        pieces = linear_pieces(expression, set(self.variables)) if expression.ndim < 2 else None
        factors = variables_of(piece.factor for piece in slopes_of(pieces))
        if pieces is None or not factors <= set(self.model.hyperparameters):
            return None

        if expression in self._scalars:
            position = self._scalars[expression]
            mean, variance, skewness = (x.at(position) for x in plan.expand(self._of_scalars))
        else:
            mean, variance, skewness = plan.expand(self._moments(pieces, expression.shape))
        mean += offset_of(pieces)
        found = Skewed.unchecked(mean, np.sqrt(variance), skewness)
        return ConditionalDistribution(found, mean, variance)

    @cached_property
    def _of_scalars(self) -> Expression:
        """A fit costs little more for all the single coefficients than for one."""
        pieces = linear_pieces(Stack(*self._scalars), set(self.variables))
        return self._moments(pieces, (len(self._scalars),))

    def _moments(self, pieces: list[Piece] | None, shape: tuple[int, ...]) -> Expression:
        """The means of some combinations without their offsets, the variances and the skewness."""

        def moments() -> ArrayFunction:
            project = self.model.block.projector(slopes_of(pieces), math.prod(shape))
            normal = self.fit.normal(project)
            anchors = [each.of(project(each.points).standardised()) for each in self.fit.anchors]
            corrections = self.fit.between_anchors(anchors)

            def at(given: Array) -> Array:
                (mean, sd), (shift, stretch, skewness) = normal(given), corrections(given)
                variance = sd * sd * np.exp(2 * stretch)
                return np.array([mean + sd * shift, variance, skewness])

            return at

        return self._emulated("fit", (3, *shape), moments)

    def unfold(
        self, expressions: list[Expression], plan: Context, into: Context
    ) -> dict[Expression, Expression]:
        cumulants: list[Expression] = []

        def whitened(pieces: list[Piece], size: int) -> Whitened:
            joint, third = self._joint(pieces, size)
            cumulants.append(plan.expand(self._emulated("skewness", (size,) * 3, lambda: third)))
            mean, *root = plan.expand(self._emulated("fit", (1 + size, size), lambda: joint))
            own = [cumulants[0].at(i).at(i).at(i) for i in range(size)]
            return Whitened(mean, root, [Skewed.unchecked(0, 1, skewness) for skewness in own])

        parts = linear_parts(expressions, set(self.variables), set(self.model.hyperparameters))
        changes, noises = in_terms_of_noise(parts, self.variables, whitened, into)
        if len(noises) > 1:
            into.add(_Coskewness(cumulants[0], Stack(*noises)))
        return changes

    def _joint(self, pieces: list[Piece], size: int) -> tuple[ArrayFunction, ArrayFunction]:
        """Some combinations' means above their Cholesky factor; and the noise's cumulants."""
        project = self.model.block.projector(pieces, size, is_joint=True)
        roots = [np.nan_to_num(x.root / x.sd[:, None]) for x in map(project, self.fit.points)]
        normal, unit_root = self.fit.normal(project), self.fit.fitted(np.dstack(roots))
        moves, cumulants = [], []
        for anchor in self.fit.anchors:
            own = project(anchor.points)
            loadings, root = own.standardised(), np.nan_to_num(own.root[..., 0] / own.sd)
            whiten = np.linalg.pinv(root, 1e-6)
            noise, x = whiten @ loadings.sparse(), whiten @ loadings.correlations(anchor.rows)
            stretch = noise @ anchor.stretch @ noise.T
            factor = np.eye(size) + np.tril(stretch) - np.diag(stretch.diagonal()) / 2
            moves.append(np.column_stack([noise @ anchor.shift, factor]))
            cumulants.append((x[:, None] * x) @ (x * anchor.moments[3]).T)
        move = self.fit.between_anchors(moves)

        def joint(given: Array) -> Array:
            (mean, sd), rows = normal(given), unit_root(given)
            # A fit does not quite keep a row's length at 1.
            rows = np.nan_to_num(rows * (sd / np.linalg.norm(rows, axis=1))[:, None])
            moved = np.einsum("ijp,jkp->kip", rows, move(given))
            root, diagonal = moved[1:].swapaxes(0, 1), np.diag_indices(size)
            root[diagonal] = np.maximum(root[diagonal] ** 2, TINY)
            return np.concatenate([mean + moved[:1], root])

        return joint, self.fit.between_anchors(cumulants)

    @cached_property
    def _sites(self) -> ArrayFunction:
        """In a form that is smooth: the log precision, the slope at the mean, and that mean."""
        sites, mean, *_ = self.fit.solved
        pull = sites.shift - sites.precision * mean
        return self.fit.fitted(np.array([np.log(sites.precision), pull, mean]))

    def draw(
        self, points: Points, size: int, rng: np.random.Generator, plan: Context
    ) -> list[Array]:
        model, anchors = self.model, self.fit.anchors
        values = [points[plan.expand(v)] + np.zeros(size) for v in model.hyperparameters]
        given = np.array(values) if values else np.zeros((0, 1))
        noise = rng.standard_normal((anchors[0].rows.noises, size))
        nearest = self.fit.nearest_anchor(given) + np.zeros(size, np.intp)
        for place in np.unique(nearest):
            noise[:, nearest == place] = anchors[place].transported(noise[:, nearest == place])
        at = anchors[0].points
        if values:
            log_precision, pull, mean = self._sites(given)
            at = model.points(
                given, Sites(np.exp(log_precision), pull + np.exp(log_precision) * mean)
            )
        return model.block.from_noise(at[model.block.factorised][0], noise)
