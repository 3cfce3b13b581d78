"""A distribution as a table on a user's own grid."""

from typing import Any

import numpy as np

from plainbayes.distributions.arguments import as_points
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.tables.keys import as_values
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import PlainBayesError


def on_grid(d: Distribution, points: Any) -> Pmf:
    """A table on `points`, in proportion to the density of `d` there."""
    d._require_order("on_grid")
    if d.has_unknowns or d.shape:
        raise PlainBayesError(f"on_grid needs one distribution with known parameters, not {d!r}.")
    if isinstance(points, range) and points:
        points = as_values(points)
    x = as_points(points, "on_grid")
    if x.ndim != 1 or not x.size:
        raise PlainBayesError("on_grid takes a list of points, such as np.linspace(0, 1, 101).")
    logs = d.logpmf(x) if d.is_discrete else d.logpdf(x)
    if logs.max() == np.inf:
        raise PlainBayesError(
            f"The density of {d!r} is infinite at {x[logs.argmax()]:g}. Leave that point out."
        )
    if logs.max() == -np.inf:
        raise PlainBayesError(f"No point of the grid is a possible value of {d!r}. Move the grid.")
    given = np.asarray(points)
    return Pmf.from_logs(given.astype(np.int64) if given.dtype.kind in "iu" else x, logs)
