"""What is known of each elementwise operation. Nothing is assumed of one that has no row here."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from enum import Enum, Flag, auto
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from plainbayes.display.formulas import Binding, Formula, call, cases, infix
from plainbayes.expressions import intervals
from plainbayes.expressions.intervals import EVERYWHERE, Span
from plainbayes.numerics import Array

# What a compiled program calls: arrays in, and an array out.
Function = Callable[..., Array]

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
    """One row of the table. Its functions, but for `span` and `write`, work on expressions.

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
    in_logs
        About what it does to the logs of its arguments' sizes, where one term outweighs the rest.
    identity
        The second argument that leaves the first as it is.
    is_exact
        Whether rounding never takes its value all the way to a limit, as it does for expit(40).
    opposite, mirrored
        For an event: its negation (by De Morgan's laws), and the same with its sides swapped.
    write
        Its formula from those of its arguments, if it is not written as a call.
    """

    trends: tuple[int, ...] = ()
    curvature: Curvature = Curvature.UNKNOWN
    inverse: Function | None = None
    slopes: Callable[..., tuple[Any, ...]] | None = None
    domain: Span = EVERYWHERE
    span: Callable[..., Span] | None = None
    smoothness: Smoothness = Smoothness.SMOOTH
    keeps_whole: bool = False
    same_as: Callable[..., Any] | None = None
    log: Callable[..., Any] | None = None
    log_complement: Callable[..., Any] | None = None
    exp: Callable[..., Any] | None = None
    in_logs: Function | None = None
    identity: float | None = None
    is_exact: bool = False
    is_event: bool = False
    opposite: Function | None = None
    mirrored: Function | None = None
    write: Callable[..., Formula] | None = None


def _relation(sign: str, opposite: Function, mirrored: Function | None = None) -> Operation:
    return _EVENT._replace(
        opposite=opposite, mirrored=mirrored, write=lambda x, y: infix(x, sign, y, Binding.RELATION)
    )


def _connective(word: str, opposite: Function) -> Operation:
    def write(x: Formula, y: Formula) -> Formula:
        return infix(x, word, y, Binding.RELATION)

    return _EVENT._replace(opposite=opposite, write=write)


def _exponential(base: float, inverse: Function) -> Operation:
    rate = math.log(base)
    return Operation(
        _UP, _CONVEX, inverse, lambda x: (rate * np.exp(rate * x),), log=lambda x: rate * x
    )


def _logarithm(base: float, inverse: Function) -> Operation:
    return Operation(_UP, _CONCAVE, inverse, lambda x: (1 / (x * math.log(base)),), _FROM_ZERO)


_UP, _DOWN, _BOTH_UP = (1,), (-1,), (1, 1)
_AFFINE, _CONVEX, _CONCAVE = Curvature.AFFINE, Curvature.CONVEX, Curvature.CONCAVE
_PLAIN = Operation(keeps_whole=True, is_exact=True)
_KINKED = _PLAIN._replace(smoothness=Smoothness.KINKED)
_STEPPED = Operation(_UP, smoothness=Smoothness.STEPPED)
_EVENT = Operation(smoothness=Smoothness.JUMPING, is_event=True)
_WAVE = Operation(span=lambda x: (-1, 1), smoothness=Smoothness.OSCILLATING)
_ROOT_2 = math.sqrt(2)

OPERATIONS: dict[Function | None, Operation] = {
    np.add: _PLAIN._replace(
        trends=_BOTH_UP,
        curvature=_AFFINE,
        slopes=lambda x, y: (1, 1),
        in_logs=np.logaddexp,
        identity=0,
        write=operator.add,
    ),
    np.subtract: _PLAIN._replace(
        trends=(1, -1),
        curvature=_AFFINE,
        slopes=lambda x, y: (1, -1),
        in_logs=np.logaddexp,
        identity=0,
        write=operator.sub,
    ),
    np.negative: _PLAIN._replace(
        trends=_DOWN,
        curvature=_AFFINE,
        inverse=np.negative,
        slopes=lambda x: (-1,),
        in_logs=np.positive,
        write=operator.neg,
    ),
    np.positive: Operation(_UP, _AFFINE, np.positive, lambda x: (1,), keeps_whole=True),
    np.multiply: _PLAIN._replace(
        slopes=lambda x, y: (y, x),
        span=intervals.product,
        in_logs=np.add,
        identity=1,
        write=operator.mul,
    ),
    np.divide: Operation(
        slopes=lambda x, y: (1 / y, -x / y**2),
        span=lambda x, y: intervals.product(x, intervals.reciprocal(y)),
        in_logs=np.subtract,
        identity=1,
        is_exact=True,
        write=operator.truediv,
    ),
    np.reciprocal: Operation(span=intervals.reciprocal, same_as=lambda x: 1 / x),
    np.power: Operation(
        slopes=lambda x, y: (y * x ** (y - 1), x**y * np.log(x)),
        span=intervals.power,
        identity=1,
        write=operator.pow,
    ),
    np.square: Operation(
        (0,),
        _CONVEX,
        span=lambda x: intervals.power(x, (2, 2)),
        keeps_whole=True,
        same_as=lambda x: x**2,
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
        slopes=lambda x: (np.exp(-x * x / 2) / math.sqrt(2 * math.pi),),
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
    np.abs: _KINKED._replace(
        trends=(0,), curvature=_CONVEX, span=intervals.absolute, in_logs=np.positive
    ),
    np.maximum: _KINKED._replace(trends=_BOTH_UP, curvature=_CONVEX),
    np.minimum: _KINKED._replace(trends=_BOTH_UP, curvature=_CONCAVE),
    **dict.fromkeys((np.floor, np.ceil, np.rint), _STEPPED._replace(is_exact=True)),
    **dict.fromkeys((np.trunc, np.sign), _STEPPED),
    np.floor_divide: Operation(smoothness=Smoothness.STEPPED),
    np.mod: _PLAIN._replace(span=intervals.remainder, smoothness=Smoothness.JUMPING),
    # Its jumps are those of its condition.
    np.where: Operation(
        span=lambda _, *options: intervals.hull(*options),
        is_exact=True,
        write=cases,
    ),
    np.less: _relation(" < ", np.greater_equal, np.greater),
    np.less_equal: _relation(" ≤ ", np.greater, np.greater_equal),
    np.greater: _relation(" > ", np.less_equal, np.less),
    np.greater_equal: _relation(" ≥ ", np.less, np.less_equal),
    np.equal: _relation(" = ", np.not_equal),
    np.not_equal: _relation(" ≠ ", np.equal),
    np.logical_and: _connective(" and ", np.logical_or),
    np.logical_or: _connective(" or ", np.logical_and),
    np.logical_xor: _EVENT,
    np.logical_not: _EVENT._replace(write=lambda x: call("not", x)),
}
ARITHMETIC: frozenset[Function] = frozenset(
    {np.add, np.subtract, np.negative, np.multiply, np.divide}
)
ORDERINGS: frozenset[Function] = frozenset({np.less, np.less_equal, np.greater, np.greater_equal})
COMPARISONS = ORDERINGS | {np.equal, np.not_equal}
_NOTHING_KNOWN = Operation(smoothness=Smoothness.UNKNOWN)


def mirrored(comparison: Function) -> Function:
    """The comparison that says the same with its sides swapped."""
    return OPERATIONS[comparison].mirrored or comparison


def operation_of(function: Function | None) -> Operation:
    return OPERATIONS.get(function, _NOTHING_KNOWN)


def span_of_call(function: Function, spans: tuple[Span, ...]) -> Span:
    """Limits on a function's value, from limits on its arguments."""
    row = operation_of(function)
    if row.span is not None:
        lower, upper = row.span(*spans)
    elif row.trends:
        least, greatest = row.domain
        spans = (max(spans[0][0], least), min(spans[0][1], greatest)), *spans[1:]
        pairs = list(zip(spans, row.trends, strict=True))
        lower, upper = (float(function(*[x[t * side > 0] for x, t in pairs])) for side in (-1, 1))
    else:
        return EVERYWHERE
    return (
        -math.inf if math.isnan(lower) else float(lower),
        math.inf if math.isnan(upper) else float(upper),
    )
