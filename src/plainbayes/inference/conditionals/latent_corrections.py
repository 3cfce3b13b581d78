"""What expectation propagation leaves out, at one setting of the hyperparameters.

The posterior is EP's Normal times a factor for each row. Expanding that product gives a term for
each row, which holds the skewness, and one for each pair, which corrects the means and variances
(Opper, Paquet and Winther, 2013). Both are kept as functions of the Normal's standard noise.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plainbayes.expressions.workload import blocks
from plainbayes.inference.conditionals.latent_model import AtParameters, LatentModel
from plainbayes.inference.conditionals.projection import Loadings
from plainbayes.numerics import Array
from plainbayes.numerics.expectation_propagation import Sites, pair_terms, tilted

# About how many pairs of rows are summed, and the fewest rows in a chunk.
_PAIRS, _LEAST_CHUNK = 400_000, 32


class Corrections:
    """The noise has the mean `shift`, and a covariance of 1 + `stretch`."""

    def __init__(self, model: LatentModel, parameters: Array, sites: Sites, order: int) -> None:
        from scipy.sparse import coo_array

        problem, column = AtParameters(model, parameters), np.zeros(1, np.intp)
        self.points = model.points(parameters, sites)
        q = problem.marginals(sites, column)
        # Under a finer rule, what EP left of the first two moments is the error of its own.
        log_ratio, moments = tilted(problem, column, sites, q, 2 * order + 4, degree=6)
        self.log_total = float(
            (log_ratio - tilted(problem, column, sites, q, order).log_ratio).sum()
        )
        self.moments = h = moments[..., 0]
        self.rows = Loadings.stacked([x.standardised() for x in model.project(self.points)])
        self.shift, entries = np.zeros(self.rows.noises), []
        self.is_complete = model.rows**2 <= _PAIRS
        for own, other, count in self._pairs_of_chunks():
            (left, at), (right, other_at) = self.rows.dense(own), self.rows.dense(other)
            correlations = self.rows.at(own).correlations(self.rows.at(other))
            if other is own:
                np.fill_diagonal(correlations, 0)
            terms = pair_terms(correlations, h[:, own], h[:, other])
            log_total, by_mean, by_variance, linked = (count * each for each in terms)
            self.log_total += float(log_total.sum()) / 2
            self.shift[at] += left.T @ (by_mean + h[1, own] * (other is own))
            diagonal = by_variance + h[2, own] * (other is own)
            entries.append((left.T @ (diagonal[:, None] * left), at, at))
            entries.append((left.T @ linked @ right, at, other_at))
        values, first, second = (
            np.concatenate([each.ravel() for each in part])
            for part in zip(
                *[np.broadcast_arrays(x, i[:, None], j) for x, i, j in entries], strict=True
            )
        )
        stretch = coo_array((values, (first, second)), shape=(self.rows.noises,) * 2).tocsr()
        self.stretch = (stretch + stretch.T) / 2

    def _pairs_of_chunks(self) -> Iterator[tuple[Array, Array, int]]:
        """Rows of one member, or next in a series, are the most alike, so they share a chunk. The
        pairs between two chunks stand for those between any two."""
        rows = self.moments.shape[1]
        chunks = np.array_split(
            self.rows.by_member(), -(-rows // max(_PAIRS // rows, _LEAST_CHUNK))
        )
        for place, own in enumerate(chunks):
            yield own, own, 1
            if len(chunks) > 1:
                yield own, chunks[place - len(chunks) // 2], len(chunks) - 1

    def of(self, quantities: Loadings) -> Array:
        """The changes in their means and sds, in sds; and their skewness."""
        matrix, skewness = quantities.sparse(), []
        for block in blocks(len(quantities.shared), self.moments.shape[1] // 8 + 1):
            x = quantities.at(block).correlations(self.rows)
            skewness.append((x * x * x) @ self.moments[3])
        variance = ((matrix @ self.stretch) * matrix).sum(axis=1)
        return np.array([matrix @ self.shift, variance / 2, np.concatenate(skewness)])

    def kurtosis(self, quantities: Loadings) -> Array:
        x = quantities.correlations(self.rows)
        squares, (third, fourth) = x * x, self.moments[3:5]
        # The pairs' part, 3 Σ x²·h₃·ρ·x²·h₃, is a squared length in the space of the noise.
        weights = squares * third
        lengths = ((weights @ self.rows.shared) ** 2).sum(axis=1)
        lengths += ((weights @ self.rows.local) ** 2).sum(axis=1)
        return squares**2 @ fourth + 3 * (lengths - (weights**2).sum(axis=1))

    def transported(self, noise: Array) -> Array:
        """Standard noise in columns, moved so that it has the right first three cumulants."""
        local, shared = self.rows.local, self.rows.shared
        own, rest = np.split(noise, [local.shape[1]])
        push = self.moments[3, :, None] * ((local @ own + shared @ rest) ** 2 - 1) / 6
        bent = np.vstack([local.T @ push, shared.T @ push])
        return noise + self.shift[:, None] + self.stretch @ noise / 2 + bent
