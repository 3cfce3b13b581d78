"""The log of an expression, and its log odds, in forms that neither overflow nor cancel.

However a link is spelt, it is a ratio of polynomials in a few positive factors with known logs,
such as exp(x) and ndtr(x). Terms cancel exactly in those polynomials. Where a negative term is
left, the Bernstein form, in a factor F and 1 − F, takes it out if anything can.
"""

from __future__ import annotations

import math
from collections import Counter
from functools import cache, partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from plainbayes.expressions.base import Constant, Expression, Variable
from plainbayes.expressions.calls import Call, Stack, as_expression, is_call, properties_of
from plainbayes.expressions.operations import OPERATIONS, Curvature, Operation
from plainbayes.expressions.vectors import Index, Total
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_complement, log_difference

# Each product of factors, by their numbers, with its coefficient. Factor ~i is 1 less factor i.
Polynomial = dict[tuple[int, ...], float]

_MOST_TERMS, _MOST_NODES = 24, 200
_ONE: Polynomial = {(): 1.0}


class Ratio(NamedTuple):
    top: Polynomial
    bottom: Polynomial = _ONE


def may_saturate(expression: Expression) -> bool:
    """Whether it holds an operation whose value can overflow, or round to its limit."""
    return any(node.variables and _saturates(node) for node in expression.nodes())


def _saturates(node: Expression) -> bool:
    if is_call(node, np.power):
        exponent = node.children[1]
        return bool(exponent.variables) or max(map(abs, exponent.range)) > 4
    if is_call(node, np.divide):
        # A share of a sum rounds to 1 once its part is far the greater.
        return is_call(node.children[1], np.add) and bool(node.children[1].variables)
    row = properties_of(node)
    is_link = row.same_as is not None and not is_call(node, np.square, np.sqrt, np.reciprocal)
    return is_link or row.log is not None or node.has_logs


def log_of(expression: Expression) -> Expression:
    """Its log, which is NaN where it is negative."""
    if _picks(expression) or is_call(expression, np.exp) or isinstance(expression, Variable):
        return _log_of_factor(expression, is_complement=False)
    factors = _Factors()
    ratio = factors.ratio(expression)
    return Call.of(np.log, expression) if ratio is None else factors.log(*ratio)


def log_odds_of(chance: Expression) -> Expression:
    """log p − log(1 − p), which is NaN outside 0 to 1."""
    factors = _Factors()
    ratio = None if _picks(chance) else factors.ratio(chance)
    if ratio is None:
        return _log_of_factor(chance, False) - _log_of_factor(chance, True)
    return factors.log(ratio.top, _sum(ratio.bottom, ratio.top, -1))


def _picks(node: Expression) -> bool:
    return isinstance(node, Stack | Index) or is_call(node, np.where)


def without_overflow(expression: Expression) -> Expression:
    """The expression, with each ratio of two things that can overflow taken from their logs."""
    ratios = (node for node in expression.nodes() if is_call(node, np.divide))
    both = (
        node for node in ratios if all(x.range[0] >= 0 and may_saturate(x) for x in node.children)
    )
    changes = {node: Call.of(np.exp, log_of(node)) for node in both}
    return expression.substitute(changes) if changes else expression


def log_size_of(expression: Expression) -> Expression:
    """About the log of its absolute value, for where that overflows and one term is all of it."""

    row, children = properties_of(expression), expression.children
    if row.log:
        return row.log(*children)
    if row.same_as:
        return log_size_of(row.same_as(*children))
    if is_call(expression, np.power):
        return children[1] * log_size_of(children[0])
    if row.in_logs and expression.depth < 20:
        return Call.of(row.in_logs, *map(log_size_of, children))
    return Call.of(np.log, abs(expression * 1.0))


class _Factors:
    """The positive factors that have been met so far."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}
        self._nodes: list[Expression] = []
        # A recurrence reaches each of its steps by very many paths.
        self.ratio = cache(self._ratio)
        self._log_of = cache(lambda i: _log_of_factor(self._nodes[max(i, ~i)], is_complement=i < 0))

    def _ratio(self, node: Expression) -> Ratio | None:
        if isinstance(node, Constant) and not node.shape and node.value.dtype != object:
            return Ratio({(): float(node.value)} if node.value else {})
        found = self._expanded(node) if len(node.nodes()) <= _MOST_NODES else None
        if (
            found
            and max(map(len, found)) <= _MOST_TERMS
            and min(found.bottom.values(), default=0) > 0
        ):
            return found
        if not node.range[0] >= 0:
            return None
        number = self._numbers.setdefault(node.signature, len(self._nodes))
        self._nodes += [node] * (number == len(self._nodes))
        return Ratio({(number,): 1.0})

    def _expanded(self, node: Expression) -> Ratio | None:
        if not isinstance(node, Call):
            return None
        if same_as := properties_of(node).same_as:
            return self.ratio(same_as(*node.children))
        function, children = node.function, node.children
        if function is np.exp and (opened := _exp_of_logs(children[0])) is not None:
            return self.ratio(opened)
        if function is np.power and children[1].range in ((-1, -1), (-2, -2), (2, 2)):
            base = self.ratio(children[0] if children[1].range[0] > 0 else 1 / children[0])
            return (
                Ratio(*[_product(x, x) for x in base])
                if base and children[1].range[0] != -1
                else base
            )
        if function is np.negative:
            function, children = np.subtract, (as_expression(0), *children)
        if function not in (np.add, np.subtract, np.multiply, np.divide):
            return None
        a, b = map(self.ratio, children)
        if a is None or b is None:
            return None
        if function in (np.multiply, np.divide):
            top, bottom = b if function is np.multiply else b[::-1]
            return Ratio(_product(a.top, top), _product(a.bottom, bottom))
        sign = 1 if function is np.add else -1
        if a.bottom == b.bottom:
            return Ratio(_sum(a.top, b.top, sign), a.bottom)
        top = _sum(_product(a.top, b.bottom), _product(b.top, a.bottom), sign)
        return Ratio(top, _product(a.bottom, b.bottom))

    def log(self, top: Polynomial, bottom: Polynomial) -> Expression:
        return self._log_of_sum(top) - self._log_of_sum(bottom)

    def _log_of_sum(self, polynomial: Polynomial) -> Expression:
        for number in sorted({number for term in polynomial for number in term}):
            is_signed = min(polynomial.values(), default=0) < 0
            if is_signed and len(polynomial) <= _MOST_TERMS and self._nodes[number].range[1] <= 1:
                polynomial = _bernstein(polynomial, number)
        sides = [
            [
                self._log_of_term(term, sign * size)
                for term, size in polynomial.items()
                if sign * size > 0
            ]
            for sign in (1, -1)
        ]
        gains, losses = (
            as_expression(reduce(partial(Call.of, np.logaddexp), logs) if logs else -np.inf)
            for logs in sides
        )
        return Call.of(log_gap, gains, losses) if sides[1] else gains

    def _log_of_term(self, term: tuple[int, ...], size: float) -> Expression:
        logs = [power * self._log_of(number) for number, power in Counter(term).items()]
        return sum(logs, as_expression(math.log(size)))


def _exp_of_logs(exponent: Expression) -> Expression | None:
    """exp of a sum that holds a log, as a product in which the two have cancelled."""
    if undo := properties_of(exponent).exp:
        return undo(*exponent.children)
    if not is_call(exponent, np.add, np.subtract, np.negative):
        return None
    found = [_exp_of_logs(child) for child in exponent.children]
    if all(each is None for each in found):
        return None
    *first, last = (
        as_expression(np.exp(x)) if own is None else own
        for x, own in zip(exponent.children, found, strict=True)
    )
    left = first[0] if first else 1
    return left * last if is_call(exponent, np.add) else left / last


def _log_of_factor(node: Expression, is_complement: bool) -> Expression:
    def inner(part: Expression) -> Expression:
        return log_of(1 - part if is_complement else part)

    row, children = properties_of(node), node.children
    if node.has_logs:
        return node.log(is_complement)
    if own := row.log_complement if is_complement else row.log:
        return own(*children)
    if row.log:
        # Where exp(x) may pass 1, its complement is NaN, as the log of −x is.
        return Call.of(log_of_any, log_of(-row.log(*children)))
    if is_call(node, np.where):
        return Call.of(np.where, children[0], *map(inner, children[1:]))
    if isinstance(node, Stack):
        return Stack(*map(inner, children))
    if isinstance(node, Index):
        return Index.of(inner(children[0]), children[1])
    if is_call(node, np.power) and children[0].range[0] >= 0:
        base, power = children
        logs = power * (log_expit(log_odds_of(base)) if base.range[1] <= 1 else log_of(base))
        # 0 to the power 0 is 1.
        logs = logs if power.range[0] > 0 else Call.of(np.where, power == 0, 0, logs)
        return Call.of(log_of_any, np.log(-logs)) if is_complement else logs
    if isinstance(node, Total) and node.operation in (np.add, np.multiply) and not is_complement:
        return Total(log_of(children[0]), np.logaddexp if node.operation is np.add else np.add)
    return Call.of(np.log1p, -node) if is_complement else Call.of(np.log, node * 1.0)


def _sum(a: Polynomial, b: Polynomial, sign: float = 1) -> Polynomial:
    total = dict(a)
    for term, size in b.items():
        before = total.pop(term, 0.0)
        # 1 − 0.2 − 0.8 is meant to be 0.
        if abs(before + sign * size) > 1e-15 * abs(size):
            total[term] = before + sign * size
    return total


def _product(a: Polynomial, b: Polynomial) -> Polynomial:
    rows = ({tuple(sorted(s + t)): x * y for t, y in b.items()} for s, x in a.items())
    return reduce(_sum, rows, {})


def _bernstein(polynomial: Polynomial, number: int) -> Polynomial:
    """Each term times F + (1 − F), until all are of one degree in the two."""
    one: Polynomial = {(number,): 1.0, (~number,): 1.0}
    degree = max(term.count(number) for term in polynomial)
    rows = (
        reduce(_product, [one] * (degree - term.count(number)), {term: size})
        for term, size in polynomial.items()
    )
    return reduce(_sum, rows, {})


def log_gap(log_a: Array, log_b: Array) -> Array:
    """log(a − b), and NaN where b is the greater."""
    return np.where(log_a >= log_b, log_difference(log_a, log_b), np.nan)


def log_of_any(log_rate: Array) -> Array:
    """log(1 − exp(−rate)), the chance of any event."""
    return np.where(log_rate < -40, log_rate, log_complement(-np.exp(log_rate)))


OPERATIONS[log_gap] = Operation()
OPERATIONS[log_of_any] = Operation((1,), Curvature.CONCAVE)
