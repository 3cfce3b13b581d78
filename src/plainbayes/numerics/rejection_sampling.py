"""Independent draws from a density in several dimensions, by rejection sampling."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.cubature_rules import Nodes, proposal_bend, sinh_normal, sobol_uniforms
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.transforms import stretch, unstretch

# The share of the mass that may lie above the envelope, and so be under-sampled.
UNCOVERED = 2e-4
# The points from which the envelope is found, in over three dimensions.
FIRST_TRIES = 8192


class Proposal:
    """A mixture of sinh-Normals: one on each mode, one on the whole, two more for long tails."""

    def __init__(
        self, log_f: ArrayFunction, peaks: list[LaplaceFit], whole: LaplaceFit, has_long_tails: bool
    ) -> None:
        masses = np.array([peak.log_mass for peak in peaks])
        self.log_f, self.dims = log_f, len(whole.centre)
        self.fits, self.bends = [*peaks, whole], [proposal_bend(self.dims)] * (len(peaks) + 1)
        self.weights = np.append(np.exp(masses - log_sum(masses)), 2)
        if has_long_tails:
            self.fits += [whole._replace(axes=whole.axes * (1 + 2 / self.dims)), peaks[0]]
            self.bends += [self.bends[0], 0.15 + 0.1 * self.dims]
            self.weights = np.append(self.weights, [0.6, 0.6])
        self.weights /= self.weights.sum()

    def weigh(self, uniforms: Array) -> Nodes:
        """Points for uniforms of shape (dims + 1, count), and the log of density over proposal."""
        normal = ndtri(uniforms[1:])
        parts = list(zip(self.fits, self.bends, self.weights, strict=True))
        chosen = np.minimum(self.weights.cumsum().searchsorted(uniforms[0]), len(parts) - 1)
        points, log_proposal = np.empty(normal.shape), np.full(len(chosen), -np.inf)
        for i, (fit, bend, _) in enumerate(parts):
            points[:, chosen == i] = fit.place(stretch(normal[:, chosen == i], bend)[0])
        for fit, bend, weight in parts:
            _, log_inverse = sinh_normal(unstretch(fit.whiten(points), bend), bend)
            log_proposal = np.logaddexp(log_proposal, np.log(weight) - log_inverse - fit.log_volume)
        return points, self.log_f(points) - log_proposal

    def cloud(self, count: int, most: int) -> Nodes:
        """Evenly spread points with their log weights, the same on every call."""
        return self.weigh(
            sobol_uniforms(self.dims + 1, min(count, 1 << int(np.log2(most))), seed=0)
        )

    def draw(self, size: int, rng: np.random.Generator, most_tries: int) -> Array | None:
        """`size` draws as columns, or None if they would take more than `most_tries` points."""
        kept, found, tries, ceiling = [], 0, 0, None
        count = FIRST_TRIES // (4 if self.dims <= 3 else 1)
        while found < size:
            points, logs = self.weigh(rng.random((self.dims + 1, count)).clip(1e-16))
            ceiling = _ceiling(logs) if ceiling is None else ceiling
            kept.append(points[:, np.log(rng.random(count)) < logs - ceiling])
            found, tries = found + kept[-1].shape[1], tries + count
            needed = 1.1 * (size - found) * tries / max(found, 1)
            if found < size and tries + needed > most_tries:
                return None
            count = int(min(needed + 64, 1 << 18))
        return np.hstack(kept)[:, :size]


def _ceiling(logs: Array) -> float:
    """The lowest envelope, in logs, that leaves almost no mass above it."""
    weights = np.sort(np.exp(logs - logs.max()))[::-1]
    excess = weights.cumsum() - weights * np.arange(1, len(weights) + 1)
    level = weights[excess <= UNCOVERED * weights.sum()][-1]
    return float(logs.max() + np.log(level) + 0.1)
