"""Convolution of weights held as logarithms, with a small relative error in every entry.

An FFT has an absolute error, so only its large entries can be trusted. Multiplying entry i by
exp(θ·i), a tilt, commutes with convolution and makes other entries the large ones.
"""

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.tolerances import LOG_NEGLIGIBLE

# Up to this many products, the direct sum beats the FFT and its repairs.
DIRECT_PRODUCTS = 8_000_000
# An FFT's error is about 2e-16·‖a‖·‖b‖, so entries above this share of ‖a‖·‖b‖ have ten digits.
_TRUSTED = 2e-5
# Entries this far below the largest, in logs, cannot affect a trusted one.
_DEPTH = -LOG_NEGLIGIBLE - np.log(_TRUSTED)
# Products that span this much, in logs, fit in a float once they are centred.
_FLOAT_SPAN = 1360.0


def log_convolve(a: Array, b: Array) -> Array:
    """log Σᵢ exp(a[i] + b[k − i]) for each k; −inf stands for a weight of 0."""
    with np.errstate(all="ignore"):
        return _convolve(a, b)


def _convolve(a: Array, b: Array) -> Array:
    if len(a) * len(b) <= DIRECT_PRODUCTS or min(len(a), len(b)) <= 256:
        return _direct(a, b)
    if min(a.max(), b.max()) == -np.inf:
        return np.full(len(a) + len(b) - 1, -np.inf)
    # NaN marks the entries that are not yet known.
    logs = _trusted(a, b)
    if np.isnan(logs).any() and min(a.min(), b.min()) == -np.inf:
        logs[_fft(np.isfinite(a) * 1.0, np.isfinite(b) * 1.0) < 0.5] = -np.inf
    _fill_start(a, b, logs)
    _fill_start(a[::-1], b[::-1], logs[::-1])
    if not np.isnan(logs).any() or _fill_by_tilting(a, b, logs, _tilts(a, b)):
        return logs
    # No tilt lifts a deep valley or a power tail, but the halves of a table are tamer than it is.
    return _by_halves(a, b, len(a) >= len(b))


def _direct(a: Array, b: Array) -> Array:
    (low_a, high_a), (low_b, high_b) = _span(a), _span(b)
    if min(high_a, high_b) == -np.inf:
        return np.full(len(a) + len(b) - 1, -np.inf)
    if high_a - low_a + high_b - low_b < _FLOAT_SPAN:
        shift_a, shift_b = (low_a + high_a) / 2, (low_b + high_b) / 2
        return np.log(np.convolve(np.exp(a - shift_a), np.exp(b - shift_b))) + (shift_a + shift_b)
    if len(a) * len(b) > 20_000 and min(len(a), len(b)) > 8:
        return _by_halves(a, b, high_a - low_a >= high_b - low_b)
    short, long = sorted((a, b), key=len)
    logs = np.full(len(a) + len(b) - 1, -np.inf)
    for i, log_weight in enumerate(short):
        part = logs[i : i + len(long)]
        np.logaddexp(part, long + log_weight, out=part)
    return logs


def _span(logs: Array) -> tuple[float, float]:
    return logs.min(where=logs > -np.inf, initial=np.inf), logs.max()


def _by_halves(a: Array, b: Array, split_first: bool) -> Array:
    if not split_first:
        a, b = b, a
    half = len(a) // 2
    left, right = _convolve(a[:half], b), _convolve(a[half:], b)
    shared = len(b) - 1
    return np.concatenate([left[:half], np.logaddexp(left[half:], right[:shared]), right[shared:]])


def _fft(a: Array, b: Array) -> Array:
    size = len(a) + len(b) - 1
    padded = min(odd << (-(-size // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15, 25))
    spectrum = np.fft.rfft(a, padded)
    spectrum *= np.fft.rfft(b, padded)
    return np.fft.irfft(spectrum, padded)[:size]


def _trusted(a: Array, b: Array) -> Array:
    """The convolution by FFT, with NaN for the entries that are lost in its noise."""
    top_a, top_b = a.max(), b.max()
    a, b = np.exp(a - top_a), np.exp(b - top_b)
    sums = _fft(a, b)
    sums[sums < _TRUSTED * np.sqrt(a.dot(a) * b.dot(b))] = np.nan
    return np.log(sums) + (top_a + top_b)


def _fill_start(a: Array, b: Array, logs: Array) -> None:
    """Fill the gaps near the start, which depend only on the first entries of `a` and `b`."""
    gaps = np.flatnonzero(np.isnan(logs[:2000]))
    if gaps.size:
        size = gaps[-1] + 1
        logs[:size] = _direct(a[:size], b[:size])[:size]


def _tilts(a: Array, b: Array) -> Array:
    """For each entry of the convolution, the tilt that makes it the largest, if any does."""
    from scipy.optimize import isotonic_regression

    falls, skipped = [], 0
    for logs in (a, b):
        places = np.flatnonzero(logs > -np.inf)
        steps, skipped = np.diff(places), skipped + places[0]
        if steps.size:
            # These are the slopes of the least concave curve above the logs.
            hull = isotonic_regression(-np.diff(logs[places]) / steps, weights=steps).x
            falls.append(np.repeat(hull, steps))
    merged = np.sort(np.concatenate(falls))
    return np.pad(merged, (skipped, len(a) + len(b) - 1 - skipped - len(merged)), mode="edge")


def _fill_by_tilting(a: Array, b: Array, logs: Array, tilts: Array) -> bool:
    """Fill the gaps in `logs`, from the middle one outward, and say whether that worked."""
    # A task is a range of the result, with the ranges of a and b that can matter to it.
    tasks = [(0, len(logs), 0, len(a), 0, len(b))]
    while tasks:
        start, stop, a_start, a_stop, b_start, b_stop = tasks.pop()
        gaps = start + np.flatnonzero(np.isnan(logs[start:stop]))
        if not gaps.size:
            continue
        target = gaps[len(gaps) // 2]
        i, i_stop, i_peak = _window(a, a_start, a_stop, tilts[target])
        j, j_stop, j_peak = _window(b, b_start, b_stop, tilts[target])
        found = _trusted(
            a[i:i_stop] + tilts[target] * np.arange(i - i_peak, i_stop - i_peak),
            b[j:j_stop] + tilts[target] * np.arange(j - j_peak, j_stop - j_peak),
        )
        found -= tilts[target] * (np.arange(len(found)) + (i + j - i_peak - j_peak))
        np.copyto(logs[i + j :][: len(found)], found, where=np.isnan(logs[i + j :][: len(found)]))
        if np.isnan(logs[target]):
            return False
        tasks.append((start, target, a_start, i_stop, b_start, j_stop))
        tasks.append((target, stop, i, a_stop, j, b_stop))
    return True


def _window(logs: Array, start: int, stop: int, tilt: float) -> tuple[int, int, int]:
    """The range of entries that matter under a tilt, and the largest of them."""
    tilted = logs[start:stop] + tilt * np.arange(stop - start)
    peak = int(tilted.argmax())
    kept = np.flatnonzero(tilted > tilted[peak] - _DEPTH)
    return start + int(kept[0]), start + int(kept[-1]) + 1, start + peak
