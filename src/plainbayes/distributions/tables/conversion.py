"""Other distributions as tables: of all their likely values, or on a user's own grid."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions.accuracy import Errors, inherit_density
from plainbayes.distributions.arguments import as_points, as_whole
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.sensitivity import narrowing_of_cut
from plainbayes.distributions.tables.keys import as_values
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum

_MOST_VALUES = 2_000_000
# The logs of the tails that a table may leave out: what floats cannot hold, or else cannot add.
_UNDERFLOW, _NEGLIGIBLE = -700.0, -40.0


def as_table(d: Distribution, most: int = _MOST_VALUES, exact: bool = False) -> Pmf | None:
    """A single discrete distribution as a table, or None if it needs more than `most` values.

    Tails are left out where they underflow or, unless `exact`, where they are under 1e-17.
    """
    if isinstance(d, Pmf):
        return d
    if hasattr(d, "to_table"):
        return d.to_table(most, exact)
    if getattr(d, "_table", None) is not None:
        return d._table  # type: ignore[attr-defined]
    if hasattr(d, "resolved"):
        return as_table(d.resolved, most, exact)
    if not d.is_integer_valued:
        return None
    with np.errstate(all="ignore"):
        first, last = (float(edge) for edge in d.support())
        level = -np.inf
        if last - first > min(most, 5000):
            centre, width = d.bulk()
            steps = np.ceil(max(width, 1) * 1.5 ** np.arange(4, 36))
            steps = steps[steps < most]
            lows, highs = (np.clip(np.round(centre) + s * steps, first, last) for s in (-1, 1))
            below, above = d.raw_logcdf(lows - 1), d.raw_logsf(highs)
            for level in (_UNDERFLOW,) if exact else (_UNDERFLOW, _NEGLIGIBLE):
                first = lows[below < level].max(initial=-np.inf)
                last = highs[above < level].min(initial=np.inf)
                if last - first < (most if exact or level == _NEGLIGIBLE else most / 100):
                    break
            else:
                return None
        values = np.arange(first, last + 1)
        logs = d.raw_logpmf(values)
        # Mass that is missing lies between the whole numbers.
        if abs(np.exp(logs).sum() - 1) > 1e-6:
            return None
        table = Pmf.from_logs(as_whole(values), logs)
        if (first, last) != d.support():
            return table.adopt_errors(_of_leaving_out(d, table.shallow_copy(), np.exp(level)))
        return table if d.is_exact else table.adopt_errors(_of_leaving_out(d, None, 0.0))


def _of_leaving_out(d: Distribution, table: Pmf | None, mass: float) -> Errors:
    """The errors of a table of `d` that lacks at most this mass in its tails."""

    @np.errstate(all="ignore")
    def find(kind: str) -> float:
        if kind == "probability_floor":
            return max(mass, d.probability_floor)
        if kind == "tail_error":
            return mass
        is_heavy = table is not None and d.finite_moments < np.inf
        return 2 * abs(float(d.raw_std()) / table.raw_std() - 1) if table and is_heavy else 0.0

    return Errors(find)


def leaves_out_little(d: Distribution, table: Pmf, sizes: Array) -> bool:
    """Whether the tails of `d` beyond its table add next to nothing to the mean of `sizes`."""
    with np.errstate(all="ignore"):
        logs = np.log(sizes) + table.log_probs
    # A power tail holds about as much as its first term times its distance.
    beyond = logs[[0, -1]][table.values[[0, -1]] != d.support()] + np.log(len(logs))
    return bool(np.all((beyond < log_sum(logs) - 30) | (beyond == -np.inf)))


def table_for(d: Distribution, question: str) -> Pmf:
    """`as_table`, for a question that has no other way."""
    d.require_single(question)
    table = as_table(d)
    if table is None:
        raise LimitError(
            f"{question} needs a table of {d!r}, which would have more than {_MOST_VALUES:,} "
            "values. Truncate it first."
        )
    return table


def on_grid(d: Distribution, points: ArrayLike) -> Pmf:
    """A table on `points`, in proportion to the density of `d` there."""
    d.require_ordered("on_grid")
    d.require_single("on_grid")
    if isinstance(points, range) and points:
        points = as_values(points)
    x = as_points(points, "on_grid")
    if x.ndim != 1 or not x.size:
        raise PlainBayesError("on_grid takes a list of points, such as np.linspace(0, 1, 101).")
    d.require_kind(d.is_discrete)
    with np.errstate(all="ignore"):
        logs = d.raw_logpmf(d.checked_points(x, "on_grid")) if d.is_discrete else d.log_density(x)
    if logs.max() == np.inf:
        raise PlainBayesError(
            f"The density of {d!r} is infinite at {x[logs.argmax()]:g}. Leave that point out."
        )
    if logs.max() == -np.inf:
        raise PlainBayesError(f"No point of the grid is a possible value of {d!r}. Move the grid.")
    given = np.asarray(points)
    table = Pmf.from_logs(given.astype(np.int64) if given.dtype.kind in "iu" else x, logs)
    magnification = 1.0 if d.is_exact else narrowing_of_cut(d, x.min(), x.max())
    return inherit_density(table, d, magnification=magnification)
