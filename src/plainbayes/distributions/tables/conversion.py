"""Discrete distributions as tables, where their values are few enough."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainbayes.distributions.arguments import as_whole
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import LimitError

_MOST_VALUES = 2_000_000
# The logs of the tails that a table may leave out: what floats cannot hold, or else cannot add.
_UNDERFLOW, _NEGLIGIBLE = -700.0, -40.0


def is_whole(d: Any) -> bool:
    """Whether all the values of a discrete distribution are whole numbers."""
    table = d if isinstance(d, Pmf) else getattr(d, "_table", None)
    return getattr(d, "_is_whole", True) if table is None else table.values.dtype.kind == "i"


def just_below(d: Distribution, x: Any) -> Any:
    """A point whose cdf under `d` is the probability of less than `x`."""
    if not d.is_discrete:
        return np.nextafter(x, -np.inf) if has_atoms(d) else x
    return np.ceil(x) - 1 if is_whole(d) else x * (1 - 1e-10 * np.sign(x)) - 1e-300


def smooth_log_tail(d: Distribution, x: Any, upper: bool) -> Any:
    """The log sf or cdf, with a cubic in place of its steps, so that sums can be integrated."""
    log_tail, k = d._logsf if upper else d._logcdf, np.floor(x)
    if not d.is_discrete or np.all(k == x):
        return log_tail(x)
    t, (a, b, c, e) = x - k, (log_tail(k + step) for step in (-1, 0, 1, 2))
    bend = (a - 2 * b + c) * (2 - t) + (b - 2 * c + e) * (1 + t)
    logs = b + t * (c - b) - t * (1 - t) * bend / 6
    return np.where(abs(bend) < 1, logs, b)


def has_atoms(d: Distribution) -> bool:
    """Whether a distribution that is not discrete still gives some single value a probability."""
    return getattr(d, "_has_atoms", False)


def as_table(d: Distribution, most: int = _MOST_VALUES, exact: bool = False) -> Pmf | None:
    """A single discrete distribution as a table, or None if it needs more than `most` values.

    Tails are left out where they underflow or, unless `exact`, where they are under 1e-17.
    """
    if isinstance(d, Pmf):
        return d
    if hasattr(d, "_as_table"):
        return d._as_table(most, exact)
    if getattr(d, "_table", None) is not None:
        return d._table  # type: ignore[attr-defined]
    with np.errstate(all="ignore"):
        first, last = (float(edge) for edge in d.support())
        if last - first > min(most, 5000):
            centre, width = d._bulk()
            steps = np.ceil(max(width, 1) * 1.5 ** np.arange(4, 36))
            steps = steps[steps < most]
            lows, highs = (np.clip(np.round(centre) + s * steps, first, last) for s in (-1, 1))
            below, above = d._logcdf(lows - 1), d._logsf(highs)
            for level in (_UNDERFLOW,) if exact else (_UNDERFLOW, _NEGLIGIBLE):
                first = lows[below < level].max(initial=-np.inf)
                last = highs[above < level].min(initial=np.inf)
                if last - first < (most if exact or level == _NEGLIGIBLE else most / 100):
                    break
            else:
                return None
        values = np.arange(first, last + 1)
        logs = d._logpmf(values)
        # Mass that is missing lies between the whole numbers.
        if abs(np.exp(logs).sum() - 1) > 1e-6:
            return None
        return Pmf.from_logs(as_whole(values), logs)


def table_for(d: Distribution, question: str) -> Pmf:
    """`as_table`, for a question that has no other way."""
    table = as_table(d)
    if table is None:
        raise LimitError(
            f"{question} needs a table of {d!r}, which would have more than {_MOST_VALUES:,} "
            "values. Truncate it first."
        )
    return table
