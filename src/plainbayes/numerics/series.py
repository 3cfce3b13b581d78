"""Sums over long or infinite ranges of whole numbers.

Terms are added one by one in windows where they change quickly. Between and beyond the windows the
sum is an integral (Euler-Maclaurin), and Gregory's end corrections join the two.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.interpolation import Interpolant
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.panel_errors import Logs
from plainbayes.numerics.quadrature import Panels, integrate
from plainbayes.numerics.tolerances import LOG_REMOTE, TOLERANCE
from plainbayes.numerics.windows import widening_sum

# The sum of the terms up to k, less their integral up to k, is Σⱼ GREGORY[j] · f(k − j).
GREGORY = (
    1 - np.array([1070017, 5537111, 932517, 6527875, 1494755, 4641093, 3349879, 3662753]) / 3628800
)
# A panel that is wider than this resolves nothing fine enough to upset those corrections.
_SLOW = 400.0
_MARGIN = 2 * len(GREGORY)
# The rounding error of log probabilities that are differences of log factorials.
_NOISE = 2e-10
_PROBES = np.round(3.0 ** np.arange(1, 26))
_LARGEST_WHOLE = 2.0**52
_MOST_TERMS = 1_000_000

Terms = Callable[[Array], Logs]


class SummationRule(NamedTuple):
    """Nodes and weights that stand for the terms of a sum; nodes in the tails are not whole.

    The first `len(log_terms)` nodes are the whole numbers in the windows, in order.
    """

    nodes: Array
    log_weights: Array
    signs: Array
    log_total: float
    error: float
    diverges: bool
    # The moment of order j exists if and only if j is less than this.
    finite_moments: float
    log_terms: Array
    # The integral outside the windows, unless it is negligible.
    rest: Panels | None


def summation_rule(
    log_f: Terms,
    lower: float,
    upper: float,
    *,
    start: float | None = None,
    head: int = 128,
    tol: float = TOLERANCE / 10,
    marks: ArrayLike = (),
) -> SummationRule:
    """A rule for Σ exp(log_f(k)), over the whole numbers k from `lower` to `upper`.

    `log_f` takes a 1-D array, is smooth between whole numbers but for a few jumps, and may return
    (logs, signs). `start` is a guess of where the mass is, and the `head` terms on each side of it
    are always added exactly, as are those around the `marks`, which are known spikes or jumps. It
    never raises for a sum that is zero or diverges.
    """
    with np.errstate(all="ignore"):
        lower, upper = float(np.ceil(lower)), float(np.floor(upper))
        start = 0.0 if start is None or not np.isfinite(start) else float(np.round(start))
        start = min(max(start, lower), upper)
        if upper - lower <= 8 * head:
            k = np.arange(lower, upper + 1)
            return _rule(k, *_terms(log_f, k))

        first, last = max(start - head, lower), min(start + head, upper)
        k = first + np.arange(last - first + 1)
        marks = np.concatenate([np.floor(marks), np.ceil(marks), [lower, upper]])
        probes = np.concatenate([first - _PROBES, last + _PROBES, marks])
        probes = probes[(probes >= lower) & (probes <= upper) & (abs(probes) < np.inf)]
        probes = probes[(probes < first) | (probes > last)]
        logs, signs = _terms(log_f, np.concatenate([k, probes]))
        if np.count_nonzero(np.diff(logs[: len(k)] > -np.inf)) > 4:
            return _with_gaps(log_f, lower, upper, start, head)
        # Each probe stands for a stretch as long as its distance, and counts in the variance.
        outside = logs[len(k) :] + 3 * np.log(abs(probes - start) / head)
        if outside.max(initial=-np.inf) < logs[: len(k)].max() + LOG_REMOTE:
            return _rule(k, logs[: len(k)], signs[: len(k)])

        centre = np.concatenate([k, probes])[logs.argmax()]
        centre = start if abs(centre - start) >= _PROBES[-1] else centre
        scale = max(abs(centre - start), 4.0)
        return _with_tails(log_f, lower, upper, (first, last), marks, centre, scale, tol)


def _with_gaps(log_f: Terms, lower: float, upper: float, start: float, reach: int) -> SummationRule:
    """Terms that skip values, as multiples of 3 do, have no integral and must all be added."""
    found = widening_sum(
        lambda k: _terms(log_f, k.ravel())[0][None, :, None],
        np.array([[lower]]),
        np.array([[upper]]),
        np.array([[start]]),
        size=8 * reach,
        widest=_MOST_TERMS,
        tol=np.exp(LOG_REMOTE),
        rim=0.05,
    )
    k = found.values.ravel()
    # A tail that has not faded may hold much more than its first stretch.
    return _rule(k, *_terms(log_f, k))._replace(error=min(1000 * found.error.item(), 1.0))


def _with_tails(
    log_f: Terms,
    lower: float,
    upper: float,
    head: tuple[float, float],
    marks: Array,
    centre: float,
    scale: float,
    tol: float,
) -> SummationRule:
    def outside(windows: Array, cuts: Array) -> Panels:
        """The integral everywhere but in the windows."""

        def masked(x: Array, _: Array) -> tuple[Array, Array]:
            rows = windows.ravel().searchsorted(x[:, x.shape[1] // 2]) % 2 == 0
            logs, signs = np.full(x.shape, -np.inf), np.ones(x.shape)
            if rows.any():
                logs[rows], signs[rows] = (
                    part.reshape(-1, x.shape[1]) for part in _terms(log_f, x[rows].ravel())
                )
            return logs, signs

        edges = np.unique(np.concatenate([[lower, upper], windows.ravel(), cuts]))
        return integrate(
            masked, edges, centre=centre, scale=scale, tol=tol, noise=max(tol, _NOISE), depth=1.0
        )

    marks = marks[(marks >= lower) & (marks <= upper) & (abs(marks) < _LARGEST_WHOLE)]
    windows = _merged(np.vstack([head, np.column_stack([marks, marks])]), lower, upper)
    rest = outside(windows, np.empty(0))
    if rest.diverges[0]:
        # One node stands for the infinite total.
        none, one = np.empty(0), np.ones(1)
        return SummationRule(one * centre, one * np.inf, one, np.inf, 0.0, True, 0.0, none, rest)
    quick = _quick_stretches(rest)
    if len(quick):
        windows = _merged(np.concatenate([windows, quick]), lower, upper)
        rest = outside(windows, np.concatenate([rest.mesh.near, rest.mesh.far]))

    k = np.concatenate([first + np.arange(last - first + 1) for first, last in windows])
    weights = np.ones(len(k))
    stops = np.cumsum(windows[:, 1] - windows[:, 0] + 1).astype(int)
    for (first, last), stop in zip(windows, stops, strict=True):
        if last - first < len(GREGORY):
            continue  # So far out, floats cannot tell whole numbers apart.
        if last < upper:
            weights[stop - len(GREGORY) : stop] -= GREGORY[::-1]
        if first > lower:
            weights[stop - int(last - first + 1) :][: len(GREGORY)] -= GREGORY
    return _rule(k, *_terms(log_f, k), np.log(weights), rest)


def _quick_stretches(panels: Panels) -> Array:
    """The ranges in which the nodes had to be close together, and the terms are not negligible."""
    mesh = panels.mesh
    arm, width = abs(mesh.near - mesh.anchor), abs(mesh.far - mesh.near)
    length = np.minimum(_SLOW / mesh.span() - arm, width)
    matters = panels.log_values.max(axis=1) > panels.log_total[0] + LOG_REMOTE
    ends = np.column_stack([mesh.near, mesh.near + np.copysign(length, mesh.far - mesh.near)])
    return np.sort(ends[(length > 0) & matters & (abs(mesh.near) < _LARGEST_WHOLE)], axis=1)


def _merged(ranges: Array, lower: float, upper: float) -> Array:
    """Disjoint windows with whole ends, which cover the ranges with a margin."""
    ranges = ranges[np.argsort(ranges[:, 0])]
    first = np.maximum(np.floor(ranges[:, 0]) - _MARGIN, lower)
    last = np.maximum.accumulate(np.minimum(np.ceil(ranges[:, 1]) + _MARGIN, upper))
    apart = first[1:] > last[:-1] + _MARGIN
    return np.column_stack([first[np.append(True, apart)], last[np.append(apart, True)]])


def _terms(log_f: Terms, k: Array) -> tuple[Array, Array]:
    found = log_f(k) if len(k) else k
    logs, signs = found if isinstance(found, tuple) else (found, 1.0)
    return np.fmax(logs, np.full(k.shape, -np.inf)), signs * np.ones(k.shape)


def _rule(
    k: Array, logs: Array, signs: Array, corrections: Numbers = 0.0, rest: Panels | None = None
) -> SummationRule:
    nodes, log_weights, error, moments = k, logs + corrections, 0.0, np.inf
    log_total = float(log_sum(log_weights))
    if rest is not None and rest.log_total[0] > -np.inf:
        kept = rest.log_weights > -np.inf
        nodes = np.concatenate([k, rest.nodes[kept]])
        log_weights = np.concatenate([log_weights, rest.log_weights[kept]])
        signs = np.concatenate([signs, rest.signs[kept]])
        log_total = float(np.logaddexp(log_total, rest.log_total[0]))
        error = float(rest.error[0] * np.exp(rest.log_total[0] - log_total))
        moments = Interpolant(rest).finite_moments()
    else:
        rest = None
    diverges = log_total == np.inf
    return SummationRule(nodes, log_weights, signs, log_total, error, diverges, moments, logs, rest)
