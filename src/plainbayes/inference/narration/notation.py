"""The pieces that derivations are written with."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

from plainbayes.display.formulas import (
    Binding,
    Formula,
    as_formula,
    listed,
    number,
    template,
    words,
)
from plainbayes.distributions.symbolic import concrete
from plainbayes.expressions import Expression, in_order
from plainbayes.expressions.core import is_constant
from plainbayes.inference.terms import unweighted

DATA = words("data")
_MOST_NAMED = 8


def line(pattern: str, *parts: Any) -> Formula:
    """A formula from a pattern in Unicode signs; a distribution is shown as its constructor."""
    shown = [concrete(part) if hasattr(part, "map_parameters") else part for part in parts]
    return template(pattern, None, *shown, binding=Binding.RELATION)


def names(variables: Iterable[Any]) -> str:
    """The variables in words: "a, b and c"."""
    *others, last = [str(variable) for variable in variables] or ["nothing"]
    if len(others) >= _MOST_NAMED:
        others, last = others[:3], f"{len(others) - 2} more"
    return f"{', '.join(others)} and {last}" if others else last


def symbols(variables: Iterable[Any]) -> Formula:
    variables = list(variables)
    return listed(variables if len(variables) <= _MOST_NAMED else [*variables[:3], line("…")])


def given(subject: Any, variables: Iterable[Any] = ()) -> Formula:
    """subject | variables, data"""
    return line("{} | {}", subject, listed([*in_order(variables)[:_MOST_NAMED], DATA]))


def density(subject: Any, variables: Iterable[Any] = ()) -> Formula:
    return template("p({})", None, given(subject, variables))


def chance_of_data(_: Any, variables: Iterable[Any]) -> Formula:
    variables = in_order(variables)
    return (
        template("p({} | {})", None, DATA, symbols(variables))
        if variables
        else template("p({})", None, DATA)
    )


def factor(term: Expression) -> Formula:
    """A term of a log density, as a factor of the density."""
    counts, inner = unweighted(term)
    formula = inner.formula()
    if not is_constant(counts, 1):
        formula = formula ** (words("count") if counts.shape else counts)
    if term.shape:
        return template("∏ {}", None, formula.within(Binding.ATOM), binding=Binding.PRODUCT)
    return formula


def product(terms: Iterable[Expression]) -> Formula:
    factors = [factor(term) for term in terms]
    if len(factors) > _MOST_NAMED:
        factors = [*factors[:4], words(f"({len(factors) - 4} more factors)")]
    return reduce(Formula.__mul__, factors, as_formula(1))


def figure(value: Any, error: float = 0.0) -> Formula:
    """A number, to the digits that its relative error allows."""
    digits = 6 if error < 1e-5 else 4 if error < 1e-3 else 3
    return number(value, digits) if not getattr(value, "shape", ()) else as_formula(value)


def accuracy(error: float) -> str:
    return f"an estimated error of {max(error, 1e-15):.0e} standard deviations"
