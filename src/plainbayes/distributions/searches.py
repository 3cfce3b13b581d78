"""Quantiles, modes and densest intervals of any distribution, from its cdf and its density.

A distribution of whole numbers is listed value by value where that is cheap, and else it is
searched through its smooth extension, as a continuous one is.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from plainbayes.distributions.arguments import as_whole, everywhere, select
from plainbayes.distributions.parameterised import Interval
from plainbayes.distributions.protocol import Primitives
from plainbayes.distributions.tables.keys import nearest
from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.maximum import local_maxima, valley_depths, zoom
from plainbayes.numerics.newton import invert_scores
from plainbayes.numerics.roots import Bracket, find_bracket, find_root
from plainbayes.numerics.tolerances import ROUNDING, TINY

# The most whole numbers that a search tabulates.
_MOST_VALUES = 200_000
# Past this level the sf keeps more digits than the cdf.
_FAR_LEVEL = 0.999
_NEAR = np.arange(-8.0, 9)
_TAIL_LEVELS = np.array([1e-12, 1e-9, 1e-6, 1e-4, 1e-3, 4e-3])
_PROBE_LEVELS = np.concatenate([_TAIL_LEVELS, np.arange(1, 64) / 64, 1 - _TAIL_LEVELS[::-1]])


def quantile(d: Primitives, q: Array, guess: Array | None = None) -> Array:
    """The least value whose cdf reaches `q`, by bracketing. A `guess` should be very close."""
    lower, upper = (np.asarray(edge, dtype=float) for edge in d.support())
    level = np.broadcast_to(
        np.where((q > 0) & (q < 1), q, 0.5), np.broadcast_shapes(q.shape, d.shape)
    )
    z, far = ndtri(level), level > _FAR_LEVEL
    start, step = _first_guess(d, z, guess)

    tails, sign = _tails(d, far), np.where(far, -1, 1)
    # 6e-17 is how far a level near 1 can be from the decimal that was typed.
    enough = np.where(far, (1 - level + 6e-17) * (1 + ROUNDING), level * (1 - ROUNDING))

    def surplus(x: Array) -> Array:
        return sign * (tails(x) - enough)

    def score(x: Array) -> Array:
        # On the scale of normal scores most cdfs are nearly straight.
        return sign * ndtri(np.minimum(tails(x), 1)) - z

    if d.is_integer_valued:
        bracket = find_bracket(surplus, np.round(start), np.ceil(step / 2), lower, upper)
        found = find_root(surplus, bracket, is_whole=True).above
    elif d.is_discrete:
        found = find_root(surplus, find_bracket(surplus, start, step, lower, upper)).above
    else:
        bracket = _on_one_side(score, find_bracket(score, start, step, lower, upper))
        found = find_root(score, bracket, ftol=1e-13).above
    found = np.where(abs(found) == np.finfo(float).max, found * np.inf, found)
    if d.has_atoms:
        # A search ends only close to a jump.
        near = found + np.inf
        for place in (lower, upper, *d.kinks()):
            near = np.where(abs(place - found) < abs(near - found), place, near)
        near = np.where(np.isfinite(near), near, found)
        is_atom = (surplus(d.just_below(near)) < 0) & (surplus(near) >= 0)
        found = np.where(is_atom, near, found)
    if d.is_discrete and np.any(q == 1):
        # All the mass may be on one value, as for a chance of 0.
        upper = np.where(d.raw_logsf(found) == -np.inf, found, upper)
    found = np.where(q == 0, lower, np.where(q == 1, upper, found))
    return as_whole(found) if d.is_integer_valued else found


def _on_one_side(f: ArrayFunction, bracket: Bracket) -> Bracket:
    """The bracket, cut at 0: only then can it be halved on a log scale, to a root like 1e-200."""
    below, above, f_below, f_above = bracket
    if not np.any(has_zero := (below < 0) & (above > 0)):
        return bracket
    middle = np.where(has_zero, 0.0, above)
    is_low = (f_middle := f(middle)) < 0
    return Bracket(
        *np.where(is_low, [middle, above, f_middle, f_above], [below, middle, f_below, f_middle])
    )


def _tails(d: Primitives, far: Array) -> Callable[[Array], Array]:
    """A function that gives the sf where `far` holds, and the cdf elsewhere."""
    if d.shape or not far.ndim:
        if far.all() or not far.any():
            return d.raw_sf if far.any() else d.raw_cdf
        return lambda x: np.where(far, d.raw_sf(x), d.raw_cdf(x))
    last, known = np.full(far.shape, np.inf), np.where(far, 0.0, 1.0)
    sides = [(side, tail) for side, tail in ((far, d.raw_sf), (~far, d.raw_cdf)) if side.any()]

    def where_moved(x: Array) -> Array:
        # Most of many searches end long before the slowest does.
        for side, tail in sides:
            points = x[moved := side & (x != last)]
            if d.is_discrete and len(points) > 200:
                points, which = np.unique(points, return_inverse=True)
                known[moved] = tail(points)[which]
            elif len(points):
                known[moved] = tail(points)
        last[...] = x
        return known

    return where_moved


def _first_guess(d: Primitives, z: Array, guess: Array | None) -> tuple[Array, Array]:
    """Where the search for the quantiles at normal scores `z` starts, and its first step."""
    if guess is None and not d.shape and z.size > 2000:
        # For many levels, it pays to interpolate among a few.
        scores = np.linspace(z.min(), z.max(), 200)
        knots = quantile(d, ndtr(scores)).astype(float)
        if np.isfinite(knots).all():
            step = np.interp(z, scores, np.gradient(knots)) / 20
            return np.interp(z, scores, knots), np.where(step > 0, step, 1.0)
    centre, width = d.bulk()
    start = np.where(np.isfinite(centre + width * z), centre + width * z, 0.0)
    step = np.where((width > 0) & (width < np.inf), width / 4, 1.0)
    if guess is None:
        return start, step
    usable = np.isfinite(guess)
    step = np.where(usable, 1e-9 * np.maximum(abs(guess), step), step)
    return np.where(usable, guess, start), step


def checked_quantile(d: Primitives, q: Array, guess: Array, cdf: Array | None = None) -> Array:
    """`guess` where the cdf confirms it, and else a search: SciPy's inverses fail at extremes."""
    cdf = d.raw_cdf(guess) if cdf is None else cdf
    confirmed = abs(cdf - q) <= 1e-11 * np.minimum(q, 1 - q) + 2e-16 * q
    return _searched_unless(confirmed, d, q, guess, guess)


def smooth_quantile(d: Primitives, q: Array) -> Array:
    """`quantile` by Newton's method wherever that settles, for a density that is cheap."""
    level = np.broadcast_to(q, np.broadcast_shapes(q.shape, d.shape))
    far = level > _FAR_LEVEL
    tails, sign = _tails(d, far), np.where(far, -1, 1)
    found, is_settled = invert_scores(
        lambda x: sign * ndtri(tails(x)), d.log_density, ndtri(level), d.bulk(), d.support()
    )
    return _searched_unless(is_settled, d, q, found, None)


def _searched_unless(
    is_right: Array, d: Primitives, q: Array, found: Array, guess: Array | None
) -> Array:
    if everywhere(is_right):
        return found
    found, wrong = np.array(found), ~is_right
    guess = None if guess is None else select(guess, wrong)
    found[wrong] = quantile(d.members_where(wrong) if d.shape else d, select(q, wrong), guess)
    return found


def mode(d: Primitives) -> Array:
    """The most probable value."""
    tail = 1e-3
    while (values := _likely_values(d, tail)) is not None:
        logs = d.raw_logpmf(values)
        # No value in a tail can be likelier than the whole tail.
        if np.exp(logs.max()) >= tail:
            return as_whole(values[logs.argmax()])
        tail = np.exp(logs.max()) / 2
    values, logs = _outline(d)
    if not d.is_discrete:
        return values[logs.argmax()]
    values = np.floor(values[logs.argmax()]) + np.arange(2)
    return as_whole(values[d.raw_logpmf(values).argmax()])


def shortest_interval(d: Primitives, mass: float) -> Interval:
    """The shortest interval that holds `mass`."""
    if mass == 1:
        return d.support()
    values = _likely_values(d, (1 - mass) * 1e-6)
    if values is not None:
        first, last = shortest_run(np.exp(d.raw_logpmf(values)), mass)
        return as_whole(values[first]), as_whole(values[last])

    spare = round(1 - mass, 16)

    def ends(below: Array) -> Array:
        levels = np.stack([below, np.where(below < spare, np.minimum(below + mass, 1), 1)])
        return np.asarray(d.raw_quantile(levels), dtype=float)

    def growth(lower_and_upper: Array) -> Array:
        """Positive where sliding the interval to the right lengthens it."""
        left, right = d.log_density(lower_and_upper)
        return np.tanh(np.nan_to_num(left - right) / 2)

    # Steps of at most half the mass cannot pass over a peak that holds it.
    steps = 16 * (1 if d.turns_once else int(np.clip(np.ceil(spare / mass / 8), 1, 128)))
    below = np.linspace(0, spare, steps + 1)
    options = ends(below)
    slope = growth(options)
    i = np.flatnonzero((slope[:-1] < 0) & (slope[1:] >= 0))
    turns = Bracket(below[i], below[i + 1], slope[i], slope[i + 1])
    turns = find_root(lambda p: growth(ends(p)), turns, ftol=1e-12)
    options = np.hstack([ends(np.concatenate(turns[:2])), options[:, [steps // 2]], options])
    widths = options[1] - options[0]
    lower, upper = options[:, np.argmax(widths <= widths.min() * (1 + 1e-13))]
    return _best_whole_ends(d, lower, upper, mass) if d.is_discrete else (lower, upper)


def _best_whole_ends(d: Primitives, lower: float, upper: float, mass: float) -> Interval:
    """The shortest run whose ends are within a few steps of these."""
    if upper - lower > 2 * _NEAR.size and max(abs(lower), abs(upper)) < 2.0**52:
        firsts, lasts = lower + _NEAR, upper + _NEAR
        # The values between the two groups are one entry.
        between = 1 - d.raw_cdf(firsts[-1]) - d.raw_sf(lasts[0] - 1)
        probs = np.concatenate(
            [np.exp(d.raw_logpmf(firsts)), [between], np.exp(d.raw_logpmf(lasts))]
        )
        values = np.concatenate([firsts, [(lower + upper) / 2], lasts])
        lower, upper = values[list(shortest_run(probs, mass, values))]
    return as_whole(lower), as_whole(upper)


def densest_region(d: Primitives, mass: float) -> list[Interval]:
    """The intervals in which the density is above the height that makes them hold `mass`."""
    values = _likely_values(d, (1 - mass) * 1e-6) if mass < 1 else None
    if values is not None:
        runs = likeliest_runs(np.exp(d.raw_logpmf(values)), mass)
        return [(as_whole(values[first]), as_whole(values[last])) for first, last in runs]
    x, logs = _outline(d)
    logs = np.clip(logs, -1e4, 1e4)
    if mass == 1 or valley_depths(logs).max() < 1e-9:
        return [d.raw_hdi(mass)]

    def region(height: Array) -> Array:
        inside = logs >= height
        i = np.flatnonzero(inside[:-1] != inside[1:])
        low, high = i + inside[i], i + ~inside[i]
        edges = Bracket(x[low], x[high], logs[low] - height, logs[high] - height)
        found = find_root(lambda x: d.log_density(x) - height, edges, ftol=1e-13).above
        return np.concatenate([x[:1][inside[:1]], found, x[-1:][inside[-1:]]]).reshape(-1, 2)

    def surplus(height: Array) -> Array:
        starts, stops = region(height).T
        return np.diff(d.raw_cdf(np.column_stack([d.just_below(starts), stops]))).sum() - mass

    heights = np.unique(np.append(logs, logs.max() + 1))[::-1]
    ranks = Bracket(*np.array([0, len(heights) - 1, -mass, 1 - mass]))
    i = int(find_root(lambda i: surplus(heights[int(i)]), ranks, is_whole=True).above)
    high, low = heights[i - 1], heights[i]
    height = find_root(surplus, Bracket(high, low, surplus(high), surplus(low)), ftol=1e-12).above
    intervals = region(height)
    if d.is_discrete:
        intervals = as_whole(np.column_stack([np.ceil(intervals[:, 0]), np.floor(intervals[:, 1])]))
    return [(lower, upper) for lower, upper in intervals]


def shortest_run(probs: Array, mass: float, values: Array | None = None) -> tuple[int, int]:
    """The first and last index of the narrowest run that holds `mass`; if tied, the likeliest."""
    sums = np.concatenate([[0.0], np.cumsum(probs)])
    stops = np.searchsorted(sums, sums[:-1] + mass * (1 - 100 * ROUNDING))
    firsts = np.flatnonzero(stops < len(sums))
    if not firsts.size:
        return 0, len(probs) - 1
    lasts = np.maximum(stops[firsts] - 1, firsts)
    widths = lasts - firsts if values is None else values[lasts] - values[firsts]
    held = np.where(
        widths <= widths.min() + min(1e-9 * widths.min(), 0.5), sums[lasts + 1] - sums[firsts], 0
    )
    best = np.argmax(held >= held.max() * (1 - 100 * ROUNDING))
    return firsts[best], lasts[best]


def likeliest_runs(probs: Array, mass: float) -> list[tuple[int, int]]:
    """The first and last index of each run among the fewest entries that hold `mass`."""
    # Rounding keeps entries that tie in theory from being picked in a scattered order.
    order = np.argsort(-np.round(np.log(probs), 11), kind="stable")
    count = np.searchsorted(np.cumsum(probs[order]), mass * (1 - 100 * ROUNDING)) + 1
    chosen = np.zeros(len(probs) + 2, dtype=bool)
    chosen[order[:count] + 1] = True
    changes = np.flatnonzero(chosen[1:] != chosen[:-1])
    return list(zip(changes[::2], changes[1::2] - 1, strict=True))


def bulk_of(points: Array, shares: Array) -> tuple[float, float]:
    """The rough centre and width of weighted points."""
    order = np.argsort(points)
    levels = shares[order].cumsum()
    # Most of the mass may be on one point.
    for tail in (0.16, 1e-2, 1e-4, 1e-8, 0.0):
        low, middle, high = np.interp([tail, 0.5, 1 - tail], levels, points[order])
        if high > low:
            break
    return middle, (high - low) / 2


def _likely_values(d: Primitives, tail: float) -> Array | None:
    """All values but two tails, or None if they are too many or not discrete."""
    if not d.is_discrete:
        return None
    first, last = np.asarray(d.raw_quantile(np.array([tail, 1 - tail])), dtype=float)
    return np.arange(first, last + 1) if last - first < _MOST_VALUES else None


def _outline(d: Primitives) -> tuple[Array, Array]:
    """Points that include every peak and valley, and the log density at them."""
    lower, upper = d.support()
    known = [np.ravel(places) for places in (lower, upper, *d.kinks(), d.landmarks())]
    sketch = d.sketch()
    if sketch is not d:
        known.append(d.raw_quantile(np.append(_TAIL_LEVELS, 1 - _TAIL_LEVELS)))
    x = np.unique(np.concatenate([sketch.raw_quantile(_PROBE_LEVELS), *known]).astype(float))
    x = x[np.isfinite(x) & (x >= lower) & (x <= upper)]
    # A valley that is nearly empty holds no quantile.
    x = np.unique(np.concatenate([x, x[:-1] / 2 + x[1:] / 2]))

    kinks = np.array(() if d.is_discrete else d.kinks(), dtype=float)
    kinks = np.sort(kinks[(kinks > lower) & (kinks < upper)])

    def log_density(x: Array) -> Array:
        logs = d.log_density(x.ravel()).reshape(x.shape)
        if kinks.size:
            # Where one piece ends and another starts, both count at that very point.
            near, step = nearest(kinks, x), 1e-15 * abs(kinks).max() + TINY
            if (is_at := (abs(x - near) < step) & (logs < np.inf)).any():
                sides = (d.log_density(near[is_at] + side * step) for side in (-2, 2))
                logs = logs.copy()
                logs[is_at] = np.fmin(logs[is_at], np.fmax(*sides) + 1e-6)
        return np.where(np.isnan(logs), -np.inf, logs)

    logs = log_density(x)
    peaks, valleys = np.flatnonzero(local_maxima(logs)), np.flatnonzero(local_maxima(-logs))
    valleys = valleys[(valleys > 0) & (valleys < len(x) - 1)]
    i = np.concatenate([peaks, valleys])
    sign = np.where(np.arange(len(i)) < len(peaks), 1, -1)[:, None]
    left, right = x[np.maximum(i - 1, 0)], x[np.minimum(i + 1, len(x) - 1)]
    x[i] = zoom(lambda x: sign * log_density(x), left, x[i], right).place
    x = np.unique(x)
    return x, log_density(x)
