"""A latent Gaussian model: a Gaussian block, and rows that each depend on one linear predictor.

With a Normal site in the place of each such row, the whole is a Gaussian block again.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plainbayes.expressions import Expression, Points, Variable
from plainbayes.expressions.linear import Piece
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.conditionals.linear_gaussian_rows import Residual
from plainbayes.inference.conditionals.projection import Projection
from plainbayes.inference.terms import Density
from plainbayes.numerics import Array
from plainbayes.numerics.expectation_propagation import Marginals, Sites
from plainbayes.numerics.tolerances import EPS

# About how many numbers the problems that are solved together may take.
_AT_ONCE = 1 << 18


class Likelihood(NamedTuple):
    """The rows of a term, as a function of a `predictor` that stands for a `linear` expression."""

    logs: Expression
    predictor: Variable
    linear: Expression
    pieces: list[Piece]
    is_log_concave: bool


class LatentModel:
    def __init__(
        self,
        variables: list[Variable],
        residuals: list[Residual],
        likelihoods: list[Likelihood],
        hyperparameters: list[Variable],
    ) -> None:
        self.likelihoods, self.hyperparameters = likelihoods, hyperparameters
        self.is_log_concave = all(each.is_log_concave for each in likelihoods)
        sizes = [each.predictor.shape[0] for each in likelihoods]
        self.rows, self._cuts = sum(sizes), np.cumsum(sizes)[:-1]
        self._means, self._scales = (
            [Variable(name, (size,)) for size in sizes] for name in ("site's mean", "site's scale")
        )
        sites = [
            Residual.of([*own.pieces, Piece(None, None, -np.ones(()), mean)], scale, np.ones(n), 0)
            for own, mean, scale, n in zip(
                likelihoods, self._means, self._scales, sizes, strict=True
            )
        ]
        self.block = Block(variables, residuals + sites)
        self.predictors = [
            self.block.projector(own.pieces, own.predictor.shape[0]) for own in likelihoods
        ]
        self._density = Density(each.logs for each in likelihoods)

    def blocks(self, count: int) -> Iterator[Array]:
        """The columns of so many problems, a few at a time."""
        parts = min(-(-count * self.block.work // _AT_ONCE), count)
        return iter(np.array_split(np.arange(count), parts))

    def points(self, parameters: Array, sites: Sites) -> Points:
        """The block's inputs, for hyperparameters in the columns of an array."""
        values = dict(zip(self.hyperparameters, parameters, strict=True))
        values |= zip(self._means, np.split(sites.mean, self._cuts), strict=True)
        values |= zip(self._scales, np.split(sites.precision**-0.5, self._cuts), strict=True)
        return Points(values)

    def project(self, points: Points) -> list[Projection]:
        return [predictor(points) for predictor in self.predictors]

    def log_likelihood(self, parameters: Array, predictors: Array) -> Array:
        values = dict(zip(self.hyperparameters, parameters[:, None], strict=True))
        stand_ins = (each.predictor for each in self.likelihoods)
        values |= zip(stand_ins, np.split(predictors, self._cuts), strict=True)
        rows = self._density.rows(Points(values, 2))
        return np.concatenate([logs.reshape(-1, *predictors.shape[1:]) for logs in rows])


class AtParameters(NamedTuple):
    """The problem that expectation propagation solves, for each column of hyperparameters."""

    model: LatentModel
    parameters: Array

    def marginals(self, sites: Sites, columns: Array) -> Marginals:
        points = self.model.points(self.parameters[:, columns], sites)
        parts = self.model.project(points)
        mean, sd = (np.concatenate([getattr(x, name) for x in parts]) for name in ("mean", "sd"))
        # A row whose predictor is known has no effect, as any narrow rule will show.
        return Marginals(
            mean, np.where(sd == 0, EPS**0.5, sd), points[self.model.block.log_integral]
        )

    def log_likelihood(self, predictors: Array, columns: Array) -> Array:
        return self.model.log_likelihood(self.parameters[:, columns], predictors)
