"""Interval arithmetic: limits on a function's value, from limits on its arguments."""

import math
from typing import Any

import numpy as np

Span = tuple[float, float]
EVERYWHERE: Span = (-math.inf, math.inf)

_RISING = frozenset(
    {"add", "positive", "exp", "expm1", "exp2", "log", "log1p", "log2", "log10", "sqrt", "cbrt"}
    | {"expit", "logit", "ndtr", "tanh", "arctan", "sinh", "floor", "ceil", "rint", "sign"}
    | {"exp10", "maximum", "minimum", "logaddexp"}
)


def span_of_call(function: Any, spans: tuple[Span, ...]) -> Span:
    lower, upper = _span(function, function.__name__, spans)
    return (
        -math.inf if math.isnan(lower) else float(lower),
        math.inf if math.isnan(upper) else float(upper),
    )


def _span(function: Any, name: str, spans: tuple[Span, ...]) -> Span:
    (low, high), last = spans[0], spans[-1]
    if name == "sqrt":
        return math.sqrt(max(low, 0)), math.sqrt(max(high, 0))
    if name in _RISING:
        return function(*[span[0] for span in spans]), function(*[span[1] for span in spans])
    if name == "where":
        return min(span[0] for span in spans[1:]), max(span[1] for span in spans[1:])
    if name == "whole":
        return low, high
    if name == "negative":
        return -high, -low
    if name == "subtract":
        return low - last[1], high - last[0]
    if name == "multiply":
        return _product(spans[0], last)
    if name == "divide" and last[0] >= 0:
        return _product(spans[0], (np.divide(1, last[1]), np.divide(1, abs(last[0]))))
    if name == "absolute":
        return max(low, -high, 0), max(-low, high)
    if name == "power" and (low >= 0 or (last[0] == last[1] and last[0] % 2 == 0)):
        corners = [
            np.power(base, power) for base in _span(np.abs, "absolute", spans) for power in last
        ]
        return min(corners), max(corners)
    if name in ("sin", "cos"):
        return -1, 1
    return (0, math.inf) if name in ("square", "hypot") else EVERYWHERE


def _product(left: Span, right: Span) -> Span:
    corners = [a * b if a and b else 0.0 for a in left for b in right]
    return min(corners), max(corners)
