"""What the engine computes, as the meaning of a formula that is to be checked against it."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from plainbayes.display.formulas import NoValueError, Scope, Value
from plainbayes.display.meanings import from_log
from plainbayes.distributions import Distribution
from plainbayes.expressions import Expression, Points, as_expression
from plainbayes.numerics import Numbers


def value_of(quantity: Expression | Numbers) -> Callable[[Scope], Value]:
    """The engine's own value for an expression, for a formula to be checked against."""
    expression = as_expression(quantity)

    def at(scope: Scope) -> Value:
        try:
            values = {v: np.asarray(scope[v])[..., None] for v in expression.variables}
        except KeyError:
            raise NoValueError(expression) from None
        return Points(values)[expression][..., 0][()]

    return at


def factor_of(term: Expression) -> Callable[[Scope], Value]:
    """The same for the factor whose log is the term, row by row."""
    logs = value_of(term)
    return lambda scope: from_log(logs(scope))


def exp_of(terms: Iterable[Expression]) -> Value:
    """The engine's value for the product of the terms, as the meaning of a formula."""
    values = [value_of(term) for term in terms]
    return lambda scope: from_log(sum(np.sum(value(scope)) for value in values))


def with_numbers(distribution: Distribution) -> Callable[[Scope], Distribution]:
    """The distribution, with numbers for its unknowns."""
    return lambda scope: distribution.map_parameters(lambda value, _: value_of(value)(scope) * 1.0)
