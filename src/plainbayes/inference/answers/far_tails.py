"""Quantiles beyond what a numerical density knows, from integrals of their own."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.roots import find_bracket, find_root

# The chance of being above a value, or else at most that value.
Tail = Callable[[float, bool], float]

MOST_POINTS = 8


def far_quantile(
    tail: Tail, level: float, start: float, width: float, within: tuple[float, float]
) -> float:
    """The quantile at a level near 0 or 1, where the log of its tail is nearly a straight line."""
    is_upper = level > 0.5
    sign, goal = (-1, np.log1p(-level)) if is_upper else (1, np.log(level))

    def excess(x: Array) -> Array:
        return np.asarray(sign * (np.log(tail(float(x), is_upper)) - goal))

    bracket = find_bracket(excess, np.asarray(start), width / 8, *within)
    return float(find_root(excess, bracket, 1e-6).above)
