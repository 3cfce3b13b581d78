"""The terms for the data of one variable, once the data are seen to be possible."""

from __future__ import annotations

import math

import numpy as np

from plainbayes.display.formulas import as_formula
from plainbayes.distributions import (
    Bernoulli,
    Categorical,
    Distribution,
    MultivariateNormal,
    ZeroInflated,
)
from plainbayes.distributions.choice import Choice, ObservedChoice, Point
from plainbayes.distributions.parametric.autoregressive import Autoregressive
from plainbayes.distributions.parametric.family import Continuous
from plainbayes.distributions.symbolic import concrete, members_of, parents, support_of, uncut
from plainbayes.errors import AccuracyError, ImpossibleDataError, PlainBayesError
from plainbayes.expressions import Constant, Expression, Points, Variable, as_expression
from plainbayes.expressions.discreteness import is_always_whole
from plainbayes.expressions.missing import CODE_OF_MISSING
from plainbayes.inference.evidence import Data
from plainbayes.inference.expansions import conditionals_of
from plainbayes.inference.terms import LogDensity, LogMass, weighted
from plainbayes.inference.validity import require_known_numbers
from plainbayes.numerics import Array


def data_terms(
    variable: Variable, distribution: Distribution, data: Data, filled: Expression | None = None
) -> list[Expression]:
    """The log likelihood of the data, as a term for each kind of censoring.

    If some were not seen, `filled` has unknowns in their places.
    """
    inner = len(distribution.event_shape)
    rows = data.lower.shape[: data.lower.ndim - inner]
    try:
        shape = np.broadcast_shapes(rows, distribution.shape)
    except ValueError:
        shape = None
    if shape != rows:
        raise PlainBayesError(
            f"The data for {variable} have shape {rows}, but its parameters have shape "
            f"{distribution.shape}. Give one value for each."
        )
    if not math.prod(rows):
        return []
    _check_possible(variable, distribution, data)
    if isinstance(distribution, Autoregressive) and not rows and data.counts is None:
        series = Constant(data.lower, variable.name) if filled is None else filled
        factors = distribution.factors(series.at)
        return [_checked(variable, LogDensity(*factor), False) for factor in factors]
    if isinstance(distribution, MultivariateNormal) and len(rows) == 1 and data.counts is None:
        # Means that are unknown can then be integrated out.
        columns = [Constant(x, f"{variable}[:, {j}]") for j, x in enumerate(data.lower.T)]
        if normals := as_expression(distribution.loc).variables and conditionals_of(
            distribution, columns
        ):
            pairs = zip(normals, columns, strict=True)
            return [_checked(variable, LogDensity(*pair), False) for pair in pairs]
    if isinstance(distribution, Choice) and distribution.is_mixed:
        distribution = as_likelihood(variable, distribution, data)
    if isinstance(distribution, ZeroInflated) and np.any(_is_telling(distribution, data)):
        return _by_source(variable, distribution, data)
    is_rounded = any(isinstance(x, Constant) and x.is_rounded for x in distribution.parameters)
    if data.is_exact and data.counts is None and len(rows) < 2:
        term: LogDensity | LogMass = LogDensity(distribution, Constant(data.lower, variable.name))
        return [_checked(variable, term, is_rounded)]
    counts = np.ones(rows).ravel() if data.counts is None else data.counts.ravel()
    lower, upper = (a.reshape(len(counts), *a.shape[len(rows) :]) for a in (data.lower, data.upper))
    kinds = np.zeros(len(counts)) if data.is_exact else _kinds(lower, upper)
    terms = []
    for kind in np.unique(kinds[counts > 0]):
        chosen = np.flatnonzero((kinds == kind) & (counts > 0))
        members = members_of(distribution, chosen, rows)
        if kind:
            least = np.floor(lower[chosen]) + 1 if distribution.is_integer_valued else lower[chosen]
            bounds = _bound(least, variable), _bound(upper[chosen], variable)
            term = LogMass(members, *bounds)
        else:
            term = LogDensity(members, Constant(lower[chosen], variable.name))
        is_counted = np.any(counts[chosen] != 1)
        terms.append(
            weighted(_checked(variable, term, is_rounded), counts[chosen] if is_counted else 1)
        )
    return terms


def _is_telling(inflated: ZeroInflated, data: Data) -> Array:
    """Which rows show whether they are extra zeros: all that are exact, but for a count of 0."""
    is_counted = True if data.counts is None else data.counts > 0
    return (data.lower == data.upper) & ((data.lower != 0) | inflated.has_atoms) & is_counted


def _by_source(variable: Variable, inflated: ZeroInflated, data: Data) -> list[Expression]:
    """Such a row is a trial and perhaps a plain draw, whose terms the rules know."""
    is_telling, is_zero = _is_telling(inflated, data), data.lower == 0
    counts, trials = 1.0 if data.counts is None else data.counts, np.asarray(is_zero * 1.0)
    parts = [
        (Bernoulli.unchecked(inflated.p), data._replace(lower=trials, upper=trials), is_telling),
        (inflated.dist, data, is_telling & ~is_zero),
        (inflated, data, ~is_telling),
    ]
    return [
        term
        for part, own, rows in parts
        for term in data_terms(variable, part, own._replace(counts=np.asarray(counts * rows)))
    ]


def as_likelihood(variable: Variable, choice: Choice, data: Data) -> Choice:
    """A value that a discrete option may give is from one, until `point_masses.py` finds not."""
    x, is_atom = data.lower, np.zeros(data.lower.shape, bool)
    for case, option in zip(choice.cases, choice.options, strict=True):
        if not option.is_discrete:
            continue
        if not parents(option):
            could_give = concrete(option).raw_logpmf(x) > -np.inf
        elif (
            is_always_whole(*option.parameters)
            if isinstance(option, Point)
            else option.is_integer_valued
        ):
            lower, upper = support_of(option)
            could_give = (x % 1 == 0) & (x >= lower.range[0]) & (x <= upper.range[1])
        else:
            raise PlainBayesError(
                f"{variable} cannot be observed, since one of its options is exactly an unknown. "
                "Give that option some noise, as in pb.Normal(m.x, 0.01)."
            )
        is_atom |= could_give & (case.value if isinstance(case, Constant) else True)
    observed = ObservedChoice(choice.cases, choice.options)
    observed.log_weight = Constant(np.where(is_atom, data.beside_atoms, 0.0))
    return observed


def _kinds(lower: Array, upper: Array) -> Array:
    """0 for exact rows, and 1 to 4 for the kinds of censoring."""
    return (lower != upper) * (1 + (lower == -np.inf) + 2 * (upper == np.inf))


def _bound(values: Array, variable: Variable) -> Expression:
    return Constant(values[0] if np.isinf(values).all() else values, variable.name)


def _check_possible(variable: Variable, distribution: Distribution, data: Data) -> None:
    """Refuse data that no value of the unknowns could explain."""
    if variable.categories:
        known = set(variable.categories)
        is_wrong = np.reshape([label not in known for label in data.lower.flat], data.lower.shape)
        why = f"it can be {as_formula(variable.categories)}"
        _refuse_rows(variable, distribution, data, is_wrong, why)
        return
    lower, upper = (
        edge.value
        if isinstance(edge, Constant) and not distribution.event_shape
        else edge.range[side]
        for side, edge in enumerate(support_of(distribution))
    )
    forgives_rounding = variable.table is not None or distribution.has_atoms
    slack = 1e-12 * np.abs(np.nan_to_num(data.lower)) if forgives_rounding else 0
    is_exact = data.lower == data.upper
    is_wrong = (data.upper + slack < lower) | (data.lower - slack > upper)
    is_wrong |= np.where(is_exact, np.isinf(data.lower), data.lower >= upper)
    if variable.is_discrete and variable.table is None:
        is_wrong |= is_exact & (data.lower != np.floor(data.lower))
    if is_wrong.any():
        first = np.flatnonzero(is_wrong)[0]
        ends = [
            as_formula(np.broadcast_to(end, is_wrong.shape).flat[first]) for end in (lower, upper)
        ]
        kind = "a whole number from " if variable.is_discrete and variable.table is None else ""
        why = f"it can be {kind}{ends[0]} to {ends[1]}"
        if isinstance(distribution, Categorical | Bernoulli) and data.lower.flat[first] == -1:
            why += f", and {CODE_OF_MISSING}"
        _refuse_rows(variable, distribution, data, is_wrong, why)


def _refuse_rows(
    variable: Variable, distribution: Distribution, data: Data, is_wrong: Array, why: str
) -> None:
    if data.counts is not None and data.counts.shape == is_wrong.shape:
        is_wrong = is_wrong & (data.counts > 0)
    if is_wrong.any():
        first = np.flatnonzero(is_wrong)[0]
        lower, upper = as_formula(data.lower.flat[first]), as_formula(data.upper.flat[first])
        is_exact = lower.text == upper.text
        fact = f"{variable} = {lower}" if is_exact else f"{lower} < {variable} ≤ {upper}"
        place = f" (at position {first})" if is_wrong.ndim else ""
        raise ImpossibleDataError(
            f"{fact}{place} is impossible under {variable} ~ {concrete(distribution)!r}: {why}. "
            "Check the data, or the model."
        )


def _checked(variable: Variable, term: LogDensity | LogMass, is_rounded: bool) -> Expression:
    """The term, unless it is a constant with no mass. That may be a proof, or only rounding."""
    require_known_numbers(variable, term.distribution)
    if term.variables or np.all(Points({}, 0)[term] > -np.inf):
        return term
    known = concrete(term.distribution)
    if is_rounded or _leaves_the_floats(term):
        raise AccuracyError(
            f"The data for {variable} have a probability under {known!r} that is 0 or too small "
            "for a float. Check the data, their units, and the model."
        )
    raise ImpossibleDataError(
        f"The data for {variable} are impossible under {known!r}. Check the data, or the model."
    )


def _leaves_the_floats(term: LogDensity | LogMass) -> bool:
    """Whether a number on the way overflows or underflows, or the term is surely finite."""
    family = uncut(concrete(term.distribution))
    if isinstance(family, Continuous) and np.all(family.valid()):
        least, greatest = concrete(term.distribution).support()
        lower, upper = (Points({}, 0)[term.arguments[end]] for end in (0, -1))
        if np.all((lower < greatest) & (upper > least)):
            return True
    try:
        with np.errstate(over="raise", under="raise"):
            Points({}, 0)[term]
    except FloatingPointError:
        return True
    return False
