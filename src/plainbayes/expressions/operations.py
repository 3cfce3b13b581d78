"""What is known of each elementwise operation. Nothing is assumed of one that has no row here."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import Enum, Flag, auto
from typing import Any, NamedTuple

import numpy as np
from scipy import special

Span = tuple[float, float]
EVERYWHERE: Span = (-math.inf, math.inf)
_FROM_ZERO: Span = (0.0, math.inf)


class Curvature(Flag):
    UNKNOWN = 0
    CONVEX = auto()
    CONCAVE = auto()
    AFFINE = CONVEX | CONCAVE


class Smoothness(Enum):
    SMOOTH = auto()
    OSCILLATING = auto()
    KINKED = auto()
    # Level between jumps, with whole numbers as its values.
    STEPPED = auto()
    JUMPING = auto()
    UNKNOWN = auto()


class Operation(NamedTuple):
    """One row of the table. Its functions, but for `span`, take and give expressions.

    Attributes
    ----------
    trends
        For each argument: +1 if the value never falls as it rises, −1 if it never rises, else 0.
    domain
        The values of the first argument for which it is defined.
    span
        Its range from those of its arguments, where the trends do not give that.
    slopes
        Its derivative in each argument.
    same_as
        The same value in more basic operations, for taking its log.
    log, log_complement
        The log of its value, and of 1 less its value, where those would be lost to rounding.
    exp
        For one that is itself a log, what it is the log of.
    """

    trends: tuple[int, ...] = ()
    curvature: Curvature = Curvature.UNKNOWN
    inverse: Callable[..., Any] | None = None
    slopes: Callable[..., tuple[Any, ...]] | None = None
    domain: Span = EVERYWHERE
    span: Callable[..., Span] | None = None
    smoothness: Smoothness = Smoothness.SMOOTH
    keeps_whole: bool = False
    same_as: Callable[..., Any] | None = None
    log: Callable[..., Any] | None = None
    log_complement: Callable[..., Any] | None = None
    exp: Callable[..., Any] | None = None


def _product(left: Span, right: Span) -> Span:
    corners = [a * b if a and b else 0.0 for a in left for b in right]
    return min(corners), max(corners)


def _reciprocal(x: Span) -> Span:
    if x[0] >= 0:
        return np.divide(1, x[1]), np.divide(1, abs(x[0]))
    return (-np.divide(1, abs(x[1])), 1 / x[0]) if x[1] <= 0 else EVERYWHERE


def _size(x: Span) -> Span:
    return max(x[0], -x[1], 0), max(-x[0], x[1])


def _power(base: Span, power: Span) -> Span:
    if base[0] < 0 and power[0] == power[1] and power[0] % 1:
        base = 0.0, max(base[1], 0.0)
    if base[0] < 0 and not (power[0] == power[1] and power[0] % 2 == 0):
        return EVERYWHERE
    corners = [np.power(x, y) for x in _size(base) for y in power]
    return min(corners), max(corners)


def _either(_: Span, *options: Span) -> Span:
    return min(span[0] for span in options), max(span[1] for span in options)


def _remainder(_: Span, divisor: Span) -> Span:
    return min(divisor[0], 0), max(divisor[1], 0)


def _bell(x: Any) -> Any:
    return np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def _exponential(base: float, inverse: Any) -> Operation:
    rate = math.log(base)
    return Operation(
        _UP, _CONVEX, inverse, lambda x: (rate * np.exp(rate * x),), log=lambda x: rate * x
    )


def _logarithm(base: float, inverse: Any) -> Operation:
    return Operation(_UP, _CONCAVE, inverse, lambda x: (1 / (x * math.log(base)),), _FROM_ZERO)


_UP, _DOWN, _BOTH_UP = (1,), (-1,), (1, 1)
_AFFINE, _CONVEX, _CONCAVE = Curvature.AFFINE, Curvature.CONVEX, Curvature.CONCAVE
_KINKED: Any = {"smoothness": Smoothness.KINKED, "keeps_whole": True}
_ROUNDING = Operation(_UP, smoothness=Smoothness.STEPPED)
_WAVE = Operation(span=lambda x: (-1, 1), smoothness=Smoothness.OSCILLATING)
_ROOT_2 = math.sqrt(2)

OPERATIONS: dict[Any, Operation] = {
    np.add: Operation(_BOTH_UP, _AFFINE, slopes=lambda x, y: (1, 1), keeps_whole=True),
    np.subtract: Operation((1, -1), _AFFINE, slopes=lambda x, y: (1, -1), keeps_whole=True),
    np.negative: Operation(_DOWN, _AFFINE, np.negative, lambda x: (-1,), keeps_whole=True),
    np.positive: Operation(_UP, _AFFINE, np.positive, lambda x: (1,), keeps_whole=True),
    np.multiply: Operation(slopes=lambda x, y: (y, x), span=_product, keeps_whole=True),
    np.divide: Operation(
        slopes=lambda x, y: (1 / y, -x / y**2), span=lambda x, y: _product(x, _reciprocal(y))
    ),
    np.reciprocal: Operation(span=_reciprocal, same_as=lambda x: 1 / x),
    np.power: Operation(slopes=lambda x, y: (y * x ** (y - 1), x**y * np.log(x)), span=_power),
    np.square: Operation(
        (0,), _CONVEX, span=lambda x: _power(x, (2, 2)), keeps_whole=True, same_as=lambda x: x**2
    ),
    np.sqrt: Operation(
        _UP, _CONCAVE, np.square, lambda x: (0.5 / x**0.5,), _FROM_ZERO, same_as=lambda x: x**0.5
    ),
    np.cbrt: Operation(_UP, smoothness=Smoothness.UNKNOWN),
    np.hypot: Operation((0, 0), _CONVEX, span=lambda x, y: _FROM_ZERO),
    np.exp: _exponential(math.e, np.log),
    np.exp2: _exponential(2, np.log2),
    special.exp10: _exponential(10, np.log10),
    np.expm1: Operation(
        _UP, _CONVEX, np.log1p, lambda x: (np.exp(x),), same_as=lambda x: np.exp(x) - 1
    ),
    np.log: _logarithm(math.e, np.exp)._replace(exp=lambda x: x),
    np.log2: _logarithm(2, np.exp2),
    np.log10: _logarithm(10, special.exp10),
    np.log1p: Operation(
        _UP, _CONCAVE, np.expm1, lambda x: (1 / (1 + x),), (-1, math.inf), exp=lambda x: 1 + x
    ),
    np.logaddexp: Operation(_BOTH_UP, _CONVEX, exp=lambda x, y: np.exp(x) + np.exp(y)),
    special.expit: Operation(
        _UP,
        inverse=special.logit,
        slopes=lambda x: (special.expit(x) * special.expit(-x),),
        same_as=lambda x: np.exp(x) / (1 + np.exp(x)),
    ),
    special.logit: Operation(
        _UP, inverse=special.expit, slopes=lambda x: (1 / (x * (1 - x)),), domain=(0, 1)
    ),
    special.log_expit: Operation(_UP, _CONCAVE, exp=special.expit),
    np.tanh: Operation(
        _UP,
        inverse=np.arctanh,
        slopes=lambda x: (np.cosh(x) ** -2,),
        same_as=lambda x: 2 * special.expit(2 * x) - 1,
    ),
    special.ndtr: Operation(
        _UP,
        inverse=special.ndtri,
        slopes=lambda x: (_bell(x),),
        log=special.log_ndtr,
        log_complement=lambda x: special.log_ndtr(-x),
    ),
    special.ndtri: Operation(_UP, domain=(0, 1)),
    special.log_ndtr: Operation(_UP, _CONCAVE, exp=special.ndtr),
    special.erf: Operation(_UP, same_as=lambda x: 2 * special.ndtr(_ROOT_2 * x) - 1),
    special.erfc: Operation(_DOWN, same_as=lambda x: 2 * special.ndtr(-_ROOT_2 * x)),
    special.gammaln: Operation(),
    np.sin: _WAVE,
    np.cos: _WAVE,
    np.arctan: Operation(_UP),
    np.arctanh: Operation(_UP, domain=(-1, 1)),
    np.arcsinh: Operation(_UP),
    np.sinh: Operation(_UP, same_as=lambda x: (np.exp(x) - np.exp(-x)) / 2),
    np.cosh: Operation(
        (0,), _CONVEX, span=lambda x: (1, math.inf), same_as=lambda x: (np.exp(x) + np.exp(-x)) / 2
    ),
    np.abs: Operation((0,), _CONVEX, span=_size, **_KINKED),
    np.maximum: Operation(_BOTH_UP, _CONVEX, **_KINKED),
    np.minimum: Operation(_BOTH_UP, _CONCAVE, **_KINKED),
    **dict.fromkeys((np.floor, np.ceil, np.rint, np.trunc, np.sign), _ROUNDING),
    np.floor_divide: Operation(smoothness=Smoothness.STEPPED),
    np.mod: Operation(span=_remainder, smoothness=Smoothness.JUMPING, keeps_whole=True),
    # Its jumps are those of its condition.
    np.where: Operation(span=_either),
}
_NOTHING_KNOWN = Operation(smoothness=Smoothness.UNKNOWN)


def operation_of(function: Any) -> Operation:
    return OPERATIONS.get(function, _NOTHING_KNOWN)


def span_of_call(function: Any, spans: tuple[Span, ...]) -> Span:
    """Interval arithmetic: limits on a function's value, from limits on its arguments."""
    row = operation_of(function)
    if row.span is not None:
        lower, upper = row.span(*spans)
    elif row.trends:
        least, greatest = row.domain
        spans = (max(spans[0][0], least), min(spans[0][1], greatest)), *spans[1:]
        pairs = list(zip(spans, row.trends, strict=True))
        lower, upper = (function(*[x[t * side > 0] for x, t in pairs]) for side in (-1, 1))
    else:
        return EVERYWHERE
    return (
        -math.inf if math.isnan(lower) else float(lower),
        math.inf if math.isnan(upper) else float(upper),
    )
