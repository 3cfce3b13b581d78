"""The mean of a function over a table, which may overflow, or lean on tails that were left out."""

from __future__ import annotations

import numpy as np

from plainbayes.distributions.functions import NEAR_OVERFLOW, Function, values_of
from plainbayes.distributions.sensitivity import FRINGE, overflows, require_known_tails
from plainbayes.distributions.tables.storage import Tabulated
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array
from plainbayes.numerics.estimates import Estimate


def mean_of(table: Tabulated, fn: Function) -> float:
    """The mean of `fn(x)`."""
    values, probs = table.possible_part(in_logs=False)
    results = values_of(fn, values)
    if not np.isfinite(results).all():
        if np.isnan(results).any():
            bad = values[np.isnan(results)].tolist()[0]
            raise PlainBayesError(f"The function gives NaN at {bad!r}, so it has no mean.")
        infinite = np.isinf(results)
        if not _fades_before_overflow(table, results):
            with np.errstate(invalid="ignore"):
                return float(results[infinite].sum())
        results = np.where(infinite, 0.0, results)
    mean = float(probs.dot(results))
    if table.is_exact or not table.probability_floor:
        return mean
    order = np.argsort(probs)
    fringe = order[probs[order].cumsum() < FRINGE * table.probability_floor]
    doubt = probs[fringe].dot(abs(results[fringe]))
    require_known_tails(table, doubt / (probs.dot(abs(results)) or 1.0))
    return Estimate(mean, doubt)


@np.errstate(all="ignore")
def _fades_before_overflow(table: Tabulated, results: Array) -> bool:
    """Whether the infinite results are overflows, at values too unlikely for them to count."""
    sizes = abs(results)
    largest = np.where(sizes < np.inf, sizes, 0).argmax()
    if not NEAR_OVERFLOW < sizes[largest] < np.inf:
        return False
    terms = table.possible_part(in_logs=True)[1] + np.log(np.minimum(sizes, 1e308))
    top = terms[sizes < np.inf].max()
    if terms[sizes > NEAR_OVERFLOW].max() < top - 30:
        return True
    if terms[largest] < top:
        raise overflows(table)
    return False
