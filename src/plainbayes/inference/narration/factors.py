"""The terms of a log density, as a product of named factors and a line that defines each."""

from __future__ import annotations

from functools import reduce

import numpy as np

from plainbayes.display.formulas import Binding, Formula, as_formula, call, template, words
from plainbayes.distributions import Pmf, SpeciesCounts, WithoutReplacement
from plainbayes.distributions.symbolic import parents
from plainbayes.expressions import Constant, Expression, Variable
from plainbayes.expressions.calls import is_constant
from plainbayes.inference.narration.legend import Legend
from plainbayes.inference.narration.notation import MOST_NAMED, density, given, line, name_of
from plainbayes.inference.terms import LogDensity, LogMass, unweighted

_LONGEST_DENSITY = 90


def factored(
    terms: list[Expression], legend: Legend, *, by_row: bool = False
) -> tuple[Formula, list[Formula]]:
    """The product, and the definitions. `by_row` leaves out the products over rows."""
    factors, definitions = [], []
    for term in terms if len(terms) <= MOST_NAMED else terms[:4]:
        counts, inner = unweighted(term)
        factor, definition = _named(inner, legend)
        if not is_constant(counts, 1):
            factor = factor ** (words("count") if counts.shape else counts.formula())
        if term.shape and not by_row:
            factor = template("∏ {}", None, factor.within(Binding.POWER), binding=Binding.PRODUCT)
        factors.append(factor)
        definitions += definition
    if len(terms) > MOST_NAMED:
        factors.append(words(f"({len(terms) - 4:,} more factors)"))
    return reduce(Formula.__mul__, factors, as_formula(1)), definitions


def _named(term: Expression, legend: Legend) -> tuple[Formula, list[Formula]]:
    # A term that was only rewritten for speed is shown by the original's own method.
    term = getattr(getattr(term, "shown", None), "__self__", term)
    if isinstance(term, Constant):
        return as_formula(np.exp(term.value)), []
    if not isinstance(term, LogDensity | LogMass):
        return term.formula(), []
    family = legend.distribution(term.distribution)
    if isinstance(term, LogMass):
        ends = term.arguments
        if ends[0].shape and str(ends[0]) == str(ends[1]):
            ends = Variable("lower"), Variable("upper")
        return LogMass(family, *ends).formula(), []
    value, conditions = term.arguments[0], legend.unknowns(parents(term.distribution))
    x = legend.formula(value) if value.variables else name_of(value)
    name, written = density(x, conditions), family.density_formula(x)
    if isinstance(family, SpeciesCounts | WithoutReplacement):
        return name, []
    if isinstance(family, Pmf) and np.ptp(family.probs) == 0:
        written = 1 / as_formula(len(family))
    if written.text == call("p", x).text or len(written.text) > _LONGEST_DENSITY:
        return name, [line("{} ~ {}", given(x, conditions), family)]
    return name, [line("{} = {}" if term.distribution.is_proper else "{} ∝ {}", name, written)]
