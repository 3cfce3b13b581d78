"""Where a cheap function jumps."""

import numpy as np

from plainbayes.numerics import Array, ArrayFunction

_ROUNDS, _MOST_JUMPS = 12, 10_000


def find_jumps(f: ArrayFunction, grid: Array) -> Array:
    """Most of the jumps of `f` within a sorted grid. The caller silences NumPy's warnings.

    Each interval is cut in eight, and the parts whose change stands out are cut again.
    """
    left, right = grid[:-1], grid[1:]
    for _ in range(_ROUNDS):
        # The ends stay exact: one rounded inward would lose a jump that is next to it.
        x = np.linspace(left, right, 9, axis=1)
        y = f(x.ravel()).reshape(x.shape)
        changes = np.diff(y)
        calmest = np.take_along_axis(changes, abs(changes).argmin(axis=1)[:, None], axis=1)
        excess = abs(changes - calmest)
        usual = 10 * np.sort(excess)[:, 1:2] + 1e-9 * abs(y[:, 1:])
        rows, parts = np.nonzero(excess > usual)
        if not 0 < len(rows) <= _MOST_JUMPS:
            return np.empty(0)
        left, right = x[rows, parts], x[rows, parts + 1]
    return left + (right - left) / 2
