"""How far the error of a distribution moves a probability, an expectation or a conditional."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import ndtr

from plainbayes.distributions.accuracy import Approximate, errors_of
from plainbayes.distributions.derived.ranges import log_between
from plainbayes.distributions.functions import Function, values_of
from plainbayes.distributions.protocol import Primitives
from plainbayes.errors import AccuracyError
from plainbayes.expressions import has_unknowns
from plainbayes.limits import WORST_ERROR
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.estimates import estimate

# Probabilities within this factor of a floor may have lost digits to what lies below it.
_MARGIN = 100.0
_LARGEST_FLOOR, _NEGLIGIBLE, _UNDERFLOW = 1e-6, 1e-100, 1e-290
# A tail that was left out is taken to add no more than the last stretch, this many times its mass.
FRINGE = 1e4
_SCORES = np.linspace(-4.5, 4.5, 37)
_SHARES = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def error_of(number: Numbers) -> float:
    """The absolute error that a number or an array states, or 0."""
    return getattr(number, "error", 0.0)


def chance_with_error(chance: Numbers, a: Approximate, b: object = None) -> Numbers:
    """A probability about `a` and `b`, which may be a value, with its error if one is inexact."""
    if a.is_exact and getattr(b, "is_exact", True):
        return chance
    errors = errors_of(a, b) if isinstance(b, Approximate) else errors_of(a)
    if errors is None or has_unknowns(chance):
        return chance
    return estimate(chance, np.maximum(errors["tail_error"], errors["quantile_error"] * chance))


@np.errstate(all="ignore")
def mean_with_error(mean: Numbers, d: Primitives, fn: Function) -> Numbers:
    """The mean of `fn(x)`, with an error that includes that of `d`, in proportion to fn's sd."""
    if d.is_exact:
        return mean
    error = d.quantile_error * np.abs(mean)
    if d.tail_error > _NEGLIGIBLE:
        values, shares = _values(d, fn)
        gaps = np.nan_to_num(abs(values - mean), nan=0.0, posinf=0.0) * np.sqrt(shares)
        error = d.quantile_error * np.hypot.reduce(gaps, axis=0)
    error = np.where(np.isfinite(mean), error + d.tail_error * (mean == 0), 0.0)
    return estimate(mean, np.maximum(error, error_of(mean)))


@np.errstate(all="ignore")
def narrowing(result: Primitives, d: Primitives, weight: Function) -> float:
    """E[w²] / E[w]² under `d`, where `result` is `d` times w. For a cut to a mass p it is 1/p."""
    if not d.is_proper or d.tail_error < _NEGLIGIBLE:
        return 1.0
    weights, shares = _values(result, weight)
    return float(np.nan_to_num(shares @ weights / d.raw_expect(weight), nan=np.inf, posinf=np.inf))


@np.errstate(all="ignore")
def narrowing_of_cut(d: Primitives, lower: Array, upper: Array) -> float:
    """The same for a cut. One that the support rules out has no error to magnify."""
    if d.has_unknowns or has_unknowns([lower, upper]) or not d.is_proper:
        return 1.0
    least, greatest = d.support()
    first, last = np.maximum(lower, least), np.minimum(upper, greatest)
    if np.any(first > last if d.has_jumps else first >= last):
        return 1.0
    return float(np.exp(-np.min(log_between(d, d.just_below(lower), upper))))


def require_enough_mass(d: Primitives, magnification: float) -> None:
    """Refuse to condition on so little of `d` that its error would swamp the result."""
    # Keeping half or more cannot spoil an error that was accepted, and so need not read it.
    if magnification > 2 and d.tail_error * magnification > WORST_ERROR:
        raise AccuracyError(
            f"This keeps about {1 / magnification:.1g} of the probability of {d!r}, which is known "
            f"only to within {d.tail_error:.1g}. For a posterior, give the condition as evidence "
            "instead, with post.given(event)."
        )


def require_known(d: Primitives, question: str, x: Array, answer: Array) -> None:
    """Refuse a log probability below the floor of `d`, and a 0 that may not be one."""
    is_log = question.startswith("log")
    is_small = answer < np.log(_LARGEST_FLOOR) if is_log else answer == 0
    if not np.any(is_small) or not (floor := d.probability_floor):
        return
    if not is_log:
        is_unknown = is_small & (floor > _UNDERFLOW) & d.may_be_below_floor(x)
    else:
        width = d.bulk()[1] if question == "logpdf" else 1.0
        is_low = answer + np.log(width) < np.log(_MARGIN * floor)
        is_unknown = np.where(answer > -np.inf, is_low, d.may_be_below_floor(x))
    if np.any(is_unknown):
        raise AccuracyError(
            f"The probabilities of {d!r} are known only down to about {floor:.1g}, and this "
            f"{question} is further out. Truncate the distributions that it was made from to the "
            "range that matters, before combining them."
        )


def require_known_tails(d: Primitives, share: float) -> None:
    """Refuse a mean of which this share comes from near or below the floor of `d`."""
    if share > WORST_ERROR:
        raise AccuracyError(
            f"The answer depends on the far tail of {d!r}, which is not known well enough. Bound "
            "the function, or truncate the distributions that this one was made from. For a "
            "posterior, ask for the expression itself, as in post[np.exp(m.x)]."
        )


def overflows(d: Primitives) -> AccuracyError:
    """The refusal of a mean that floats cannot follow to its end."""
    return AccuracyError(
        f"The function overflows where {d!r} times it still counts, so its mean cannot be found. "
        "Divide it by a constant inside the function, as in exp(x − 700) for exp(x), or truncate."
    )


def _values(d: Primitives, fn: Function) -> tuple[Array, Array]:
    """`fn` at points that stand for `d`, along a first axis, and the share of each."""
    table: Any = getattr(d, "resolved", d)
    if hasattr(table, "log_probs"):
        possible = table.probs > 0
        return values_of(fn, table.values[possible]), table.probs[possible]
    column = (-1, *[1] * len(d.shape))
    return values_of(fn, d.raw_quantile(ndtr(_SCORES).reshape(column))), _SHARES.reshape(column)
