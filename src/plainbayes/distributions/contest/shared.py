"""What both ways of holding a contest need."""

import numpy as np

from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.numerical.density import WORST_ERROR
from plainbayes.errors import AccuracyError
from plainbayes.numerics import Array


def sum_of_others(logs: Array) -> Array:
    """For each entry of the first axis, the sum of all the others, without subtracting."""
    sums = np.zeros(logs.shape)
    sums[1:] = logs[:-1].cumsum(axis=0)
    sums[:-1] += logs[:0:-1].cumsum(axis=0)[::-1]
    return sums


def checked(results: Array) -> Array:
    """The chances and losses, if the chances add up to 1."""
    miss = abs(results[0].sum(axis=0) - 1)
    if not everywhere(miss < WORST_ERROR):
        raise AccuracyError(
            f"The chances of being best miss a total of 1 by {np.max(miss):.1g}, since the options "
            "are too irregular to integrate. Truncate them, or use tables, from on_grid."
        )
    results[0] = np.minimum(results[0], 1)
    return results
