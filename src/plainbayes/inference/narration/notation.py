"""The pieces that derivations are written with."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from plainbayes.display.formulas import (
    Binding,
    Formula,
    as_formula,
    call,
    infix,
    listed,
    number,
    template,
    words,
)
from plainbayes.display.statements import FormulaTable, matrix
from plainbayes.display.text import in_words
from plainbayes.distributions import Distribution
from plainbayes.distributions.symbolic import concrete
from plainbayes.expressions import Expression, Variable, in_order
from plainbayes.numerics import Array, Numbers

# What a formula is made of. A distribution is shown as its constructor.
Part = Formula | Expression | Distribution | Numbers | str

DATA, NOT_SEEN = words("data"), words("(not seen)")
MOST_NAMED = 8
MOST_ROWS = 12
_LONGEST_STATED = 80
# Past this, the log of a probability is shown in its place.
LARGEST_LOG = 700


def line(pattern: str, *parts: Part) -> Formula:
    """A formula from a pattern in Unicode signs. Unlike a claim, it cannot be checked."""
    shown = [concrete(part) if isinstance(part, Distribution) else part for part in parts]
    return template(pattern, None, *shown, binding=Binding.RELATION)


def definition(name: Part, value: Part) -> Formula:
    """name = value. An event gets brackets, or the line would read as a chain."""
    shown = as_formula(value)
    return line(
        "{} = {}", name, shown if shown.binding < Binding.RELATION else shown.within(Binding.SUM)
    )


def has_value(subject: Formula, value: object) -> Formula:
    """subject = value, as a fact or an event and not as a claim."""
    return infix(subject, " = ", value, Binding.RELATION)


def names(variables: Iterable[Part]) -> str:
    """The variables in words: "a, b and c"."""
    items = [str(variable) for variable in variables] or ["nothing"]
    return in_words(items, MOST_NAMED if len(items) <= MOST_NAMED else 4)


def one(kind: str) -> str:
    """The name of a family, with its article."""
    return f"an {kind}" if kind[0] in "AEIO" else f"a {kind}"


def summing_verb(over: list[Variable]) -> str:
    kinds = {"Sum" if variable.is_discrete else "Integrate" for variable in over}
    return kinds.pop() if len(kinds) == 1 else "Sum and integrate"


def symbols(variables: Iterable[Part]) -> Formula:
    variables = list(variables)
    return listed(variables if len(variables) <= MOST_NAMED else [*variables[:3], line("…")])


def given(subject: Part, conditions: Iterable[Part]) -> Formula:
    """subject | conditions"""
    conditions = list(conditions)
    return line("{} | {}", subject, symbols(conditions)) if conditions else as_formula(subject)


def density(subject: Part, conditions: Iterable[Part] = ()) -> Formula:
    """p(subject | conditions)"""
    return template("p({})", None, given(subject, conditions))


def marginal_likelihood(removed: Part, variables: Iterable[Variable]) -> Formula:
    """Z, the factor that is left on the other unknowns once `removed` is integrated out."""
    name, others = template("Z[{}]", "Z_{{{}}}", removed), in_order(variables)
    return template("{}({})", r"{}\left({}\right)", name, symbols(others)) if others else name


def averaged_over(
    over: Formula, term: Formula, is_sum: bool, ends: Sequence[Numbers] = ()
) -> Formula:
    """The sum or the integral of a term. An integral may have `ends`."""
    term = term.within(Binding.OPERATOR)
    if is_sum:
        return template("Σ[{}] {}", r"\sum_{{{}}} {}", over, term, binding=Binding.OPERATOR)
    step = over if re.fullmatch(r"[^d]\d*", over.text) else line("({})", over)
    if ends:
        patterns = "∫[{2} to {3}] {0} d{1}", r"\int_{{{2}}}^{{{3}}} {0} \, d{1}"
        return template(*patterns, term, step, *ends, binding=Binding.PRODUCT)
    return template("∫ {} d{}", r"\int {} \, d{}", term, step, binding=Binding.PRODUCT)


def exponential(logs: Formula) -> Formula:
    """exp(logs), in which each term that is a log becomes a factor or a divisor."""
    above, below, rest = number(1), number(1), number(0)
    for sign, term in logs.terms or [(1, logs)]:
        if not (term.rebuild and term.parts and term.text == f"log({term.parts[0]})"):
            rest = rest + term if sign > 0 else rest - term
        elif sign > 0:
            above *= term.parts[0]
        else:
            below *= term.parts[0]
    return (above if rest.value == 0 else above * call("exp", rest)) / below


def written_out(values: Array) -> Formula:
    """Numbers that a problem states, in full if they are few enough to work with by hand."""
    values = values * 1 if values.dtype == bool else values
    if values.dtype.kind not in "fiu" or not values.ndim:
        return as_formula(values)
    has_gaps = np.isnan(values).any()
    entries = np.where(np.isnan(values), np.array(NOT_SEEN), values) if has_gaps else values
    shown = as_formula(entries)
    if values.size <= 2 * MOST_ROWS and values.ndim in (1, 2):
        rows = [template("[{}]", None, listed(row)) for row in np.atleast_2d(entries)]
        whole = rows[0] if values.ndim == 1 else template("[{}]", None, listed(rows))
        if len(whole.text) <= _LONGEST_STATED:
            shown = matrix(values, digits=6) if values.ndim == 2 and not has_gaps else whole
    return shown.standing_for(lambda _: values)


def figure(value: Numbers, error: Numbers = 0.0) -> Formula:
    """A number, or several, to the digits that an absolute error leaves sure."""
    if np.ndim(value):
        if np.ndim(value) > 1 or np.size(value) > MOST_NAMED:
            return as_formula(np.asarray(value))
        return as_formula([figure(*pair) for pair in np.broadcast(value, error)])
    size, error = abs(float(value)), float(error)
    if not (0 < error < math.inf and size < math.inf):
        return number(value)
    if size < error:
        return number(0)
    return number(value, int(np.clip(math.log10(size / error), 2, 6)))


def probability(log: float, error: float = 0.0) -> Formula:
    """A probability or a density, from its log, which has this error."""
    if LARGEST_LOG < abs(log) < math.inf:
        return call("exp", figure(log, error))
    return figure(math.exp(log), error * math.exp(log))


def by_member(
    variable: Expression, title: Formula, columns: Mapping[str, Sequence[Formula]]
) -> Formula:
    """A table with a row for each of the first members of a group."""
    labels = variable.labels or (f"[{position}]" for position in range(len(variable)))
    rows = [[words(label), *row] for label, *row in zip(labels, *columns.values(), strict=False)]
    if len(variable) > len(rows):
        rows.append([words(f"and {len(variable) - len(rows):,} more"), *[words("")] * len(columns)])
    return FormulaTable([title, *map(words, columns)], rows)


def cells(values: Array, error: Numbers = 0.0) -> list[Formula]:
    """The first few values, to four digits at most."""
    first, errors = (each[:MOST_ROWS] for each in np.broadcast_arrays(values, error))
    pairs = zip(first, np.fmax(errors, 0.99e-4 * np.abs(first)), strict=True)
    return [words("none") if np.isnan(x) else figure(x, slack) for x, slack in pairs]
