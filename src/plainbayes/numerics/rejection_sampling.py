"""Independent draws from a density in several dimensions, by rejection sampling."""

from __future__ import annotations

import numpy as np

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.transport import Transport

# The share of the mass that may lie above the envelope, and so be under-sampled.
UNCOVERED = 2e-4
# The points from which the envelope is found, in over three dimensions.
FIRST_TRIES = 8192


def rejection_sample(
    log_f: ArrayFunction, proposal: Transport, size: int, rng: np.random.Generator, most_tries: int
) -> Array | None:
    """`size` draws as columns, or None if they would take more than `most_tries` points."""
    kept, found, tries, ceiling = [], 0, 0, None
    count = FIRST_TRIES // (4 if proposal.dims <= 3 else 1)
    while found < size:
        points, log_proposal = proposal.sample(count, rng)
        logs = np.fmax(log_f(points) - log_proposal, -np.inf)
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
