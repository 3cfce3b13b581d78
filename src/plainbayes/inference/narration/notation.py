"""The pieces that derivations are written with."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from plainbayes.display.formulas import (
    Binding,
    Formula,
    as_formula,
    listed,
    number,
    symbol,
    template,
    words,
)
from plainbayes.distributions import Distribution
from plainbayes.distributions.symbolic import concrete
from plainbayes.expressions import Expression, Variable, in_order
from plainbayes.numerics import Numbers

# What a formula is made of. A distribution is shown as its constructor.
Part = Formula | Expression | Distribution | Numbers | str

DATA = words("data")
MOST_NAMED = 8


def line(pattern: str, *parts: Part) -> Formula:
    """A formula from a pattern in Unicode signs."""
    shown = [concrete(part) if isinstance(part, Distribution) else part for part in parts]
    return template(pattern, None, *shown, binding=Binding.RELATION)


def equal(*sides: Part) -> Formula:
    """A chain of equal things, without those that say nothing new."""
    return listed({side.text: side for side in map(as_formula, sides)}.values(), " = ")


def names(variables: Iterable[Part]) -> str:
    """The variables in words: "a, b and c"."""
    *others, last = [str(variable) for variable in variables] or ["nothing"]
    if len(others) >= MOST_NAMED:
        others, last = others[:3], f"{len(others) - 2} more"
    return f"{', '.join(others)} and {last}" if others else last


def one(kind: str) -> str:
    """The name of a family, with its article."""
    return f"an {kind}" if kind[0] in "AEIO" else f"a {kind}"


def symbols(variables: Iterable[Part]) -> Formula:
    variables = list(variables)
    return listed(variables if len(variables) <= MOST_NAMED else [*variables[:3], line("…")])


def name_of(value: Expression) -> Formula:
    """The name that data were given under, or else the formula of the value."""
    return symbol(name) if (name := getattr(value, "name", None)) else value.formula()


def given(subject: Part, conditions: Iterable[Part] = (DATA,)) -> Formula:
    """subject | conditions"""
    conditions = list(conditions)
    return line("{} | {}", subject, symbols(conditions)) if conditions else as_formula(subject)


def density(subject: Part, conditions: Iterable[Part] = (DATA,)) -> Formula:
    """p(subject | conditions)"""
    return template("p({})", None, given(subject, conditions))


def marginal_likelihood(removed: Part, variables: Iterable[Variable]) -> Formula:
    """Z, the factor that is left on the other unknowns once `removed` is integrated out."""
    pattern = "Z[{}]({})", r"Z_{{{}}}\left({}\right)"
    return template(*pattern, removed, symbols(in_order(variables)))


def averaged_over(over: Part, term: Formula, is_sum: bool) -> Formula:
    """The sum or the integral of a term."""
    term, over = term.within(Binding.PRODUCT), as_formula(over)
    if is_sum:
        return template("Σ[{}] {}", r"\sum_{{{}}} {}", over, term, binding=Binding.PRODUCT)
    step = over if re.fullmatch(r".\d*", over.text) else line("({})", over)
    return template("∫ {} d{}", r"\int {} \, d{}", term, step, binding=Binding.PRODUCT)


def summed(index: Formula, lower: Part, upper: Part, term: Formula) -> Formula:
    pattern = "Σ[{0} = {1} to {2}] {3}", r"\sum_{{{0} = {1}}}^{{{2}}} {3}"
    return template(*pattern, index, lower, upper, term, binding=Binding.PRODUCT)


def figure(value: Numbers, error: float = 0.0) -> Formula:
    """A number, or several, to the digits that the relative error allows."""
    digits = 6 if error < 1e-5 else 4 if error < 1e-3 else 3
    if np.ndim(value) == 1 and np.size(value) <= MOST_NAMED:
        return as_formula([number(each, min(digits, 4)) for each in np.asarray(value)])
    return as_formula(value) if np.ndim(value) else number(value, digits)


def moments_of(about: Expression, marginal: Distribution) -> Formula:
    error = marginal.error
    centre, spread = marginal.mean(), marginal.std()
    is_rounding = np.isfinite(spread) & (np.abs(centre) < 1e-12 * spread)
    mean, sd = figure(np.where(is_rounding, 0, centre), error), figure(spread, error)
    if isinstance(about, Variable):
        return line("E[{0}] = {1}, sd[{0}] = {2}", about, mean, sd)
    return line("mean = {}, sd = {}", mean, sd)


def quadrature(core: Any, error: float) -> str:
    """How a core was integrated, and how well."""
    peaks = f" around {len(core.modes)} peaks" if len(core.modes) > 1 else ""
    return (
        f"quadrature in {core.dims} dimension{'s' * (core.dims > 1)} ({core.rule.method}{peaks}, "
        f"with {core.rule.points.shape[1]:,} nodes and an estimated error of "
        f"{max(error, 1e-15):.0e} standard deviations)"
    )
