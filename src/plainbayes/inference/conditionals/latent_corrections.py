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

# Every pair is summed among this many of the most skewed rows.
_MOST_SKEWED = 640
# Other pairs are sampled, in this many chunks of this many rows.
_CHUNKS, _CHUNK = 8, 250
# About how many correlations between quantities and rows are worked out, and the fewest rows.
_CORRELATIONS, _FEWEST_ROWS = 30_000_000, 4000


class Corrections:
    """The noise has the mean `shift`, and a covariance of 1 + `stretch`."""

    def __init__(self, model: LatentModel, parameters: Array, sites: Sites, order: int) -> None:
        from scipy.sparse import coo_array

        problem, column = AtParameters(model, parameters), np.zeros(1, np.intp)
        self.points = model.points(parameters, sites)
        q = problem.marginals(sites, column)
        # Under a finer rule, what EP left of the first two moments is the error of its own.
        log_ratio, moments = tilted(problem, column, sites, q, 2 * order + 4, degree=6)
        log_ratio -= tilted(problem, column, sites, q, order).log_ratio
        self.log_total, self.moments = float(log_ratio.sum()), moments[..., 0]
        rows = self.rows = Loadings.stacked([x.standardised() for x in model.project(self.points)])
        self.by_skewness, h = np.argsort(-np.abs(self.moments[3])), self.moments
        self.shift, entries = np.append(h[1] @ rows.local, h[1] @ rows.shared), []
        self.is_complete = model.rows <= _MOST_SKEWED
        for own, other, correlations, others, samples in self._sets_of_pairs():
            (left, at), (right, other_at) = rows.dense(own), rows.dense(other)
            terms = pair_terms(correlations, h[:, own], h[:, other])
            log_total, by_mean, by_variance, linked = (others * each for each in terms)
            # Rows that were passed over add to what all rows share, and not to these members.
            first, second = (np.where(x < rows.local.shape[1], 1, samples) for x in (at, other_at))
            self.log_total += samples * float(log_total.sum()) / 2
            self.shift[at] += first * (by_mean @ left)
            entries.append(
                (np.minimum.outer(first, first) * ((left.T * by_variance) @ left), at, at)
            )
            entries.append(
                (np.minimum.outer(first, second) * (left.T @ linked @ right), at, other_at)
            )
        cells = [np.reshape(np.broadcast_arrays(x, i[:, None], j), (3, -1)) for x, i, j in entries]
        values, *places = np.hstack(cells)
        stretch = coo_array((values, np.array(places, np.intp)), shape=(rows.noises,) * 2).tocsr()
        self.stretch = (stretch + stretch.T) / 2

    def _sets_of_pairs(self) -> Iterator[tuple[Array, Array, Array, float, float]]:
        """Two sets of rows, their correlations, and how many the second and first stand for.

        Rows of one member, or next in a series, are the most alike, so they share a chunk.
        """
        skewed, rows = self.by_skewness[:_MOST_SKEWED], self.rows
        correlations = rows.at(skewed).correlations(rows.at(skewed))
        yield skewed, skewed, correlations * (skewed[:, None] != skewed), 1, 1
        if self.is_complete:
            return
        is_done = np.isin(np.arange(len(self.by_skewness)), skewed)
        chunks = np.array_split(rows.by_member(), -(-len(is_done) // _CHUNK))
        places = np.unique(np.linspace(0, len(chunks) - 1, _CHUNKS, dtype=int))
        for place in places:
            own, far = chunks[place], chunks[place - len(chunks) // 2]
            for other, count in (own, 1), (far, len(chunks) - 1):
                is_new = (own[:, None] != other) & ~(is_done[own, None] & is_done[other])
                correlations = rows.at(own).correlations(rows.at(other)) * is_new
                yield own, other, correlations, count, len(chunks) / len(places)

    def of(self, quantities: Loadings) -> Array:
        """The changes in their means and sds, in sds; and their skewness."""
        matrix, (square, cube) = quantities.sparse(), self._sums(quantities, (2, 3))
        variance = ((matrix @ self.stretch) * matrix).sum(axis=1) + square
        return np.array([matrix @ self.shift, variance / 2, cube])

    def upward(self, quantities: Loadings) -> Array:
        """The part of the change in their sds that is from rows which curve upward."""
        return self._sums(quantities, (2,))[0] / 2

    def _sums(self, quantities: Loadings, powers: tuple[int, ...]) -> Array:
        """For each power k, Σ hₖ·xᵏ over the rows, where x is a quantity's correlation with one.

        Those that come through the shared unknowns alone are many and small, and may be sampled.
        """
        rows, h, count = self.rows, self.moments[list(powers)], len(quantities.shared)
        step = -(-len(rows.shared) // max(_CORRELATIONS // count, _FEWEST_ROWS))
        skewed, rest = np.split(self.by_skewness, [_MOST_SKEWED])
        chosen = np.append(skewed, rest[step // 2 :: step])
        weights = h[:, chosen] * np.where(np.arange(len(chosen)) < _MOST_SKEWED, 1, step)
        shared, sums = rows.shared[chosen], []
        for block in blocks(count, max(len(chosen) // 8, 1)):
            own = quantities.at(block)
            x = own.shared @ shared.T
            found = np.array([_power(x, k) @ each for k, each in zip(powers, weights, strict=True)])
            linked = (own.local @ rows.local.T).tocoo()
            first, second = linked.coords
            part = np.einsum("ij,ij->i", own.shared[first], rows.shared[second])
            for total, k, each in zip(found, powers, h, strict=True):
                gains = (_power(part + linked.data, k) - _power(part, k)) * each[second]
                total += np.bincount(first, gains, len(total))
            sums.append(found)
        return np.hstack(sums)

    def kurtosis(self, quantities: Loadings) -> Array:
        """The rows' own part, and 3 Σ x²·h₃·ρ·x²·h₃ over pairs of the most skewed rows."""
        skewed = self.by_skewness[:_MOST_SKEWED]
        rows = self.rows.at(skewed)
        weights = quantities.correlations(rows) ** 2 * self.moments[3, skewed]
        # The sum over all pairs is a squared length, in the space of the noise.
        pairs = ((weights @ rows.sparse()) ** 2).sum(axis=1) - (weights**2).sum(axis=1)
        return self._sums(quantities, (4,))[0] + 3 * pairs

    def transported(self, noise: Array) -> Array:
        """Standard noise in columns, moved so that it has the right first three cumulants."""
        local, shared = self.rows.local, self.rows.shared
        own, rest = np.split(noise, [local.shape[1]])
        z, (second, third) = local @ own + shared @ rest, self.moments[2:4, :, None]
        push = second * z / 2 + third * (z * z - 1) / 6
        bent = np.vstack([local.T @ push, shared.T @ push])
        return noise + self.shift[:, None] + self.stretch @ noise / 2 + bent


def _power(x: Array, k: int) -> Array:
    """NumPy's own is slow past a square."""
    return x * x if k == 2 else _power(x, k - 1) * x
