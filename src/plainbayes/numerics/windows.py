"""Sums over windows of whole numbers, which widen until the terms fade at both ends.

`log_f` takes and returns arrays of shape (rows, terms, columns), with one sum for each row and
column. The caller silences NumPy's warnings.
"""

from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.tolerances import AIM, EPS

FIRST_WINDOW, WIDEST_WINDOW = 64, 1 << 14
_VARIANCE_LEFT = AIM / 100


class Window(NamedTuple):
    """Whole numbers, the logs of their terms, and the log of each sum.

    `error` is the share of the sum at the ends that are not limits. It is NaN for such a window
    with no mass in it, which says nothing of the values beyond.
    """

    values: Array
    logs: Array
    log_totals: Array
    error: Array


def window(
    log_f: ArrayFunction,
    lower: Array,
    upper: Array,
    centre: Array,
    size: int,
    rim: float = 0.0,
    log_beyond: ArrayFunction | None = None,
) -> Window:
    """Up to `size` terms around each `centre`, shifted to lie within the limits.

    Where terms skip values, an end is this share of the window, its `rim`, and not just one term.
    Where they may fade and come back, `log_beyond` takes the window's values, and estimates the
    sums below and above them.
    """
    size = int(min(size, (upper - lower).max(initial=0) + 1))
    first = np.fmax(np.fmin(np.round(centre) - size // 2, upper - size + 1), lower)
    k = first[:, None] + np.arange(size)[:, None]
    logs = np.where(k <= upper[:, None], np.fmax(log_f(k), -np.inf), -np.inf)
    log_totals, end = log_sum(logs, axis=1), int(size * rim) + 1
    ends = np.array([log_sum(logs[:, :end], axis=1), log_sum(logs[:, -end:], axis=1)])
    ends = np.fmax(ends, log_beyond(k)) if log_beyond else ends
    below, above = np.where([first > lower, k[:, -1] < upper], np.exp(ends - log_totals), 0)
    return Window(k, logs, log_totals, below + above)


def variance_beyond(k: Array, logs: Array, lower: Numbers, upper: Numbers) -> Array:
    """About the share of each variance that lies between the windows' ends and the limits.

    A power tail holds about its first term times its distance, and any other tail holds less.
    """
    shares = np.exp(logs - log_sum(logs, axis=1)[:, None])
    distances = np.abs(k - (shares * k).sum(axis=1, keepdims=True))
    squares = shares * distances**2
    rests = np.moveaxis(squares[:, [0, -1]] * distances[:, [0, -1]], 1, 0)
    beyond = np.where([k[:, 0] > lower, k[:, -1] < upper], rests, 0).sum(axis=0)
    # A count with an sd under the aim is as good as certain.
    return np.asarray(beyond / (squares.sum(axis=1) + AIM**2))


def widening_sum(
    log_f: ArrayFunction,
    lower: Array,
    upper: Array,
    centre: Array,
    size: int = FIRST_WINDOW,
    widest: int = WIDEST_WINDOW,
    tol: float = EPS,
    rim: float = 0.0,
    log_beyond: ArrayFunction | None = None,
    for_variance: bool = False,
) -> Window:
    """Double the windows around their greatest terms, until the errors are under `tol`.

    Some columns of a row may have no mass. Check `error`, since the work is bounded. Windows that
    are `for_variance` must hold that too, and have an error of 1 while they do not.
    """
    while True:
        found = window(log_f, lower, upper, centre, size, rim, log_beyond)
        if for_variance:
            is_cut = variance_beyond(found.values, found.logs, lower, upper) > _VARIANCE_LEFT
            found = found._replace(error=np.where(is_cut, 1, found.error))
        is_lost = np.isnan(found.error).all(axis=-1).any()
        if size >= widest or not (is_lost or (found.error > tol).any()):
            return found
        greatest = found.values[:, 0] + found.logs.argmax(axis=1)
        centre, size = np.where(np.isnan(found.error), centre, greatest), min(2 * size, widest)
