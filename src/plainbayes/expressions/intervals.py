"""Interval arithmetic: the least and greatest values of a result, from those of its operands."""

from __future__ import annotations

import math

import numpy as np

from plainbayes.numerics import Array

Span = tuple[float, float]
EVERYWHERE: Span = (-math.inf, math.inf)


def product(left: Span, right: Span) -> Span:
    corners = [a * b if a and b else 0.0 for a in left for b in right]
    return min(corners), max(corners)


def reciprocal(x: Span) -> Span:
    if x[0] >= 0:
        return np.divide(1, x[1]), np.divide(1, abs(x[0]))
    return (-np.divide(1, abs(x[1])), 1 / x[0]) if x[1] <= 0 else EVERYWHERE


def absolute(x: Span) -> Span:
    return max(x[0], -x[1], 0), max(-x[0], x[1])


def power(base: Span, exponent: Span) -> Span:
    if base[0] < 0 and exponent[0] == exponent[1] and exponent[0] % 1:
        base = 0.0, max(base[1], 0.0)
    if base[0] < 0 and not (exponent[0] == exponent[1] and exponent[0] % 2 == 0):
        return EVERYWHERE
    corners = [np.power(x, y) for x in absolute(base) for y in exponent]
    return min(corners), max(corners)


def hull(*options: Span) -> Span:
    return min(span[0] for span in options), max(span[1] for span in options)


def remainder(_: Span, divisor: Span) -> Span:
    return min(divisor[0], 0), max(divisor[1], 0)


def weighted_sum(weights: Array, spans: list[Span]) -> Span:
    """Limits on `weights @ x`, from those on the members of x."""
    if weights.dtype == object or all(span == EVERYWHERE for span in spans):
        return EVERYWHERE
    ends = np.broadcast_to(spans, (weights.shape[-1], 2))
    is_open = np.isinf(ends)
    ends = np.where(is_open, 0.0, ends)
    rising, falling = np.maximum(weights, 0.0), np.maximum(-1.0 * weights, 0.0)
    are_whole = np.all(ends == np.rint(ends)) and np.all(weights == np.rint(weights * 1.0))

    def furthest(side: int) -> float:
        sign, near, far = 2 * side - 1, ends[:, side], ends[:, 1 - side]
        sizes = rising @ abs(near) + falling @ abs(far)
        has_no_limit = np.any(rising @ is_open[:, side]) or np.any(falling @ is_open[:, 1 - side])
        if has_no_limit or not np.all(sizes < np.inf):
            return sign * math.inf
        # Added in another order, the terms may round further out, unless they are whole.
        slack = 0 if are_whole and np.all(sizes < 2**53) else (len(ends) + 1) * 2.0**-52
        sums = sign * (rising @ near - falling @ far) + slack * sizes
        return sign * float(np.max(sums, initial=-np.inf)) + 0.0

    return furthest(0), furthest(1)


def repeated_product(span: Span, count: int) -> Span:
    """The extremes have every factor at one end, or all but one."""
    ends = np.array(span, float)
    corners = [a ** (count - 1) * b if a and b else 0.0 for a in ends for b in ends]
    is_whole, slack = np.all(ends == np.rint(ends)), count * 2.0**-52
    lower, upper = (
        end if is_whole and abs(end) < 2**53 else end * (1 + side * np.sign(end) * slack)
        for side, end in ((-1, min(corners)), (1, max(corners)))
    )
    return float(lower), float(upper)
