"""Which form the distribution of `fn(x)` takes: a table, or a search through the function."""

from __future__ import annotations

from numbers import Real

import numpy as np
from scipy.special import ndtr

from plainbayes.distributions.accuracy import inherit, leaving_out
from plainbayes.distributions.arguments import as_whole
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.mapped import Mapped, MappedCount
from plainbayes.distributions.derived.ranges import log_between, mass_beyond, outward
from plainbayes.distributions.functions import Function, applied, values_of
from plainbayes.distributions.numerical.density import interpolated
from plainbayes.distributions.tables import keys
from plainbayes.distributions.tables.conversion import as_table, leaves_out_little, table_for
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import AccuracyError, LimitError, PlainBayesError
from plainbayes.numerics import Array

_LEVELS = ndtr(np.linspace(-8, 8, 2000))
_MOST_STEPS, _FEW_STEPS, _LONE_STEPS = 200_000, 200, 4
_FRACTIONS = np.sqrt([[0.07], [0.29], [0.61]])
# This many whole numbers on each side of the centre are all tried.
_HEAD = 20_000


def mapped(base: Distribution, fn: Function) -> Distribution:
    """The distribution of `fn(x)`: a table if `fn` is a step function."""
    cheap = interpolated(base)
    x = np.unique(cheap.raw_quantile(_LEVELS))
    # Quantiles are far apart in a valley, where the function may still turn.
    first, last = cheap.raw_quantile(np.array([1e-4, 1 - 1e-4]))
    x = np.union1d(x, np.linspace(first, last, 500))
    lower, upper = base.support()
    x = x[(x > lower) & (x < upper)]
    if len(x) < 2:
        return _of_one_float(base, fn)
    gaps = np.diff(x)
    here, beside = applied(fn, x[:-1] + gaps * 0.4), applied(fn, x[:-1] + gaps * 0.4001)
    masses = np.diff(cheap.raw_cdf(x))
    flat = masses[(here == beside) & (gaps > 1e-11 * abs(x[1:]))].sum()
    if flat > 0.9 * masses.sum() and (here != applied(fn, x[:-1] + gaps * 0.400001)).mean() < 1e-3:
        return _steps(base, fn, x)
    return Mapped(base, fn, x, has_atoms=bool(flat > 1e-6))


def _of_one_float(base: Distribution, fn: Function) -> Distribution:
    """Where the quantiles round to one float, only the support can show that nothing is lost."""
    lower, upper = base.support()
    if upper > np.nextafter(lower, np.inf):
        raise AccuracyError(
            f"The values of {base} round to one float, so a function cannot tell them apart. "
            "Shift or rescale the quantity, or state it on a log scale."
        )
    return Pmf([float(base.median())]).map(fn)


def mapped_count(base: Distribution, fn: Function) -> Distribution:
    """The distribution of `fn(k)`: a table, unless the values that it would leave out matter."""
    table = as_table(base)
    if not base.is_integer_valued or (table and _holds_the_variance(base, table, fn)):
        return (table or table_for(base, "map")).map(fn)

    def of_nearest(x: Array) -> Array:
        return applied(fn, as_whole(np.round(x)))

    lower, upper = base.support()
    head = np.round(base.bulk()[0]) + np.arange(-_HEAD, _HEAD)
    k = np.union1d(head, base.raw_quantile(_LEVELS)).astype(float)
    k = k[(k >= lower) & (k <= upper) & (abs(k) < np.inf)]
    y = of_nearest(k)
    is_number = isinstance(y[0], Real)
    if y.dtype == float and (bad := k[~np.isfinite(y) & (base.raw_logpmf(k) > -25)]).size:
        raise PlainBayesError(
            f"The function is not finite at {bad[0]:g}, which {base!r} can take. "
            "Truncate the distribution first."
        )
    changes = np.flatnonzero(y[1:] != y[:-1])
    has_settled = np.all(base.raw_sf(k[changes]) > 1e-12) and np.all(
        base.raw_cdf(k[changes]) > 1e-12
    )
    if len(changes) <= _FEW_STEPS and (has_settled or not is_number):
        return _steps(base, of_nearest, k)
    if is_number:
        turns = k[changes[1:][np.diff(y[changes + 1] > y[changes])]]
        # Beyond the head a function is tried at few places, so there it must be simple.
        if len(turns) <= _FEW_STEPS and np.count_nonzero(abs(turns - head.mean()) > _HEAD) <= 2:
            return MappedCount(base, fn, k, has_atoms=False)
    return (table or table_for(base, "map")).map(fn)


def _holds_the_variance(base: Distribution, table: Pmf, fn: Function) -> bool:
    if tuple(table.values[[0, -1]]) == base.support():
        return True
    try:
        y = values_of(fn, table.values)
    except PlainBayesError:  # The results are labels.
        return True
    return leaves_out_little(base, table, (y - table.probs @ y) ** 2)


def _steps(base: Distribution, fn: Function, x: Array) -> Pmf:
    """The table of a step function, on a grid that is refined until fresh points bear it out."""
    x, unknown = _with_far_steps(base, fn, x)
    while len(x) < 50 * _MOST_STEPS:
        jumps = _jumps(fn, x)
        if jumps is None:
            break
        ends = np.concatenate([x[:1], jumps, x[-1:]])
        values = applied(fn, ends[:-1] / 2 + ends[1:] / 2)
        # Between two points the function may leave a value and come back to it.
        fresh = (x[:-1] + np.diff(x) * _FRACTIONS).ravel()
        is_wrong = applied(fn, fresh) != values[jumps.searchsorted(fresh, "right")]
        if not (is_wrong & (fresh != np.tile(x[:-1], 3)) & (fresh != np.tile(x[1:], 3))).any():
            logs = log_between(base, np.append(-np.inf, jumps), np.append(jumps, np.inf))
            table = Pmf.from_logs(keys.whole_if_all(keys.as_values(values)), logs)
            return inherit(table, leaving_out(unknown)) if unknown else table
        x = np.union1d(x, fresh)
    raise LimitError(f"The function has over {_MOST_STEPS:,} steps. Truncate {base!r} first.")


def _with_far_steps(base: Distribution, fn: Function, x: Array) -> tuple[Array, float]:
    """The grid with any lone steps in the tails beyond it, and the mass of tails that have more."""
    parts, unknown = [x], 0.0
    for edge, (inner, end) in zip(base.support(), (x[1::-1], x[-2:]), strict=True):
        points = np.append(end, outward(edge, end, end - inner))
        try:
            y = applied(fn, points)
            changes = np.flatnonzero(y[1:] != y[:-1])
        except (ArithmeticError, LookupError, ValueError):
            # A function need not be defined where there is next to no probability.
            changes = np.arange(len(points))
        if changes.size and (mass := mass_beyond(base, points[changes[0]], upper=end > inner)):
            points = points[: changes[-1] + 3]
            if len(changes) <= _LONE_STEPS and _jumps(fn, np.sort(points), _FEW_STEPS) is not None:
                parts.append(points)
            else:
                unknown += mass
    return np.unique(np.concatenate(parts)), unknown


def _jumps(fn: Function, x: Array, most: int = _MOST_STEPS) -> Array | None:
    """The jumps, found by halving wherever the function changes; None if they are too many."""
    y = applied(fn, x)
    left, right, at_left, at_right = x[:-1], x[1:], y[:-1], y[1:]
    for _ in range(64):
        differ = at_left != at_right
        left, right, at_left, at_right = (v[differ] for v in (left, right, at_left, at_right))
        if len(left) > most:
            return None
        if not len(left):
            return left
        middle = left / 2 + right / 2
        at_middle = applied(fn, middle)
        left, right = np.append(left, middle), np.append(middle, right)
        at_left, at_right = np.append(at_left, at_middle), np.append(at_middle, at_right)
    jumps = np.sort(right[at_left != at_right])
    # A value that is taken at a single point, such as sign(0), has no probability.
    return jumps[np.append(np.diff(jumps) > 1e-14 * (abs(jumps[1:]) + np.diff(x).min()), True)]
