"""Bayes's rule for a few discrete unknowns, as the table of prior, likelihood and posterior."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import logsumexp

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import (
    Binding,
    Formula,
    Scope,
    as_formula,
    exactly,
    fraction,
    infix,
    number,
    template,
    words,
)
from plainbayes.display.statements import FormulaTable, equal
from plainbayes.expressions import Expression, Points, Variable
from plainbayes.expressions.workload import work_of
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.evidence import log_at
from plainbayes.inference.narration.factors import as_in_model, as_stated, factored
from plainbayes.inference.narration.notation import MOST_ROWS, names, probability
from plainbayes.inference.narration.values import exp_of
from plainbayes.inference.terms import Density, LogDensity
from plainbayes.numerics import Array

_MOST_UNKNOWNS, _MOST_CELLS, _MOST_WORK = 5, 20_000, 2e7
# A likelihood whose log is further from 0 is shown relative to the largest.
_FARTHEST_LOG = 200


def bayes_table(
    board: Board, terms: list[Expression], domains: Mapping[Variable, Array], log_total: float
) -> Step | None:
    """The step, if the table is small enough to work out. `log_total` is the engine's total."""
    domains = {variable: _values(variable, values) for variable, values in domains.items()}
    count = math.prod(map(len, domains.values()))
    if len(domains) > _MOST_UNKNOWNS or count > min(_MOST_CELLS, _MOST_WORK / work_of(terms)):
        return None
    grids = np.meshgrid(*domains.values(), indexing="ij")
    columns = {variable: grid.ravel() for variable, grid in zip(domains, grids, strict=True)}
    own = [term for term in terms if _is_prior(as_stated(term), domains)]
    rest = [term for term in terms if term not in set(own)]
    priors, likelihoods = (
        np.fmax(Density(each).total(Points(columns)) + np.zeros(count), -np.inf)
        for each in (own, rest)
    )
    possible = np.flatnonzero(priors > -np.inf)
    priors, likelihoods = priors[possible], likelihoods[possible]
    if not abs(logsumexp(priors + likelihoods) - log_total) < 1e-9 * (1 + abs(log_total)):
        return None  # the engine's sum is over more than these values
    # The model's own likelihood differs from the engine's form of it by a constant.
    best = int(np.argmax(likelihoods))
    rest = [board.post.solution.plan.expand(term) for term in as_in_model(board, rest)]
    point: Scope = {variable: column[possible[best]] for variable, column in columns.items()}
    gap = log_at(rest, point) - likelihoods[best]
    likelihoods, log_total = likelihoods + gap, log_total + gap
    shift = likelihoods[best] if abs(likelihoods[best]) > _FARTHEST_LOG else 0.0
    log_sum = float(logsumexp(priors + likelihoods - shift))
    products = np.exp(priors + likelihoods - shift)
    table = np.array([np.exp(priors), np.exp(likelihoods - shift), products])
    table = np.vstack([table, products / math.exp(log_sum)]).T

    shown, which = np.arange(len(table)), ""
    if len(table) > MOST_ROWS:
        likeliest = np.argsort(-np.round(table[:, 3], 12), kind="stable")[: MOST_ROWS - 2]
        which = ". The table has the most probable values"
        if len(domains) == 1 and table[likeliest, 3].sum() < 0.5:
            # Neighbours of the peak would all look alike, so show it among some quantiles.
            which = ". The table has the most probable value, and others from across the range"
            levels = np.linspace(0.02, 0.98, MOST_ROWS - 3)
            likeliest = np.union1d(likeliest[:1], np.searchsorted(table[:, 3].cumsum(), levels))
        shown = np.sort(likeliest[products[likeliest] > 0])
    write, blank = _writer(table[shown]), [words("")] * (len(domains) - 1)
    rows = [
        [*[_label(each[possible[row]]) for each in columns.values()], *map(write, table[row])]
        for row in shown
    ]
    left_out = np.delete(table, shown, axis=0).sum(axis=0)
    is_proper = len(own) == len(domains) and all(as_stated(x).distribution.is_proper for x in own)  # type: ignore[attr-defined]
    if is_proper:  # the engine may not list the values that the data rule out
        left_out[0] = 1 - table[shown, 0].sum()
    if len(shown) < len(table) or left_out[0] > 1e-9:
        prior, _, product, posterior = map(write, left_out)
        rows.append([words("others"), *blank, prior, words(""), product, posterior])
    unknowns = board.unknowns(domains)
    header = [*unknowns, *map(words, ("prior", "likelihood", "product", "posterior"))]
    total = probability(log_sum + shift) if shift else write(math.exp(log_sum))
    name, (likelihood, definitions) = board.factor(domains, [], log_total), factored(board, rest)
    scaled = f". In the table, the likelihood is divided by {probability(shift)}" if shift else ""
    scaled += which
    if len(own) < len(domains):
        # An earlier step has merged a prior with a likelihood.
        weight, definitions = factored(board, [*own, *rest])
        rows = [[*row[: len(domains)], *row[-2:]] for row in rows]
        return board.step(
            f"Weigh each value of {names(unknowns)}, and divide by the total{scaled}",
            equal(words("weight").standing_for(exp_of([*own, *rest])), weight),
            *definitions,
            FormulaTable([*unknowns, words("weight"), header[-1]], rows, len(domains)),
            equal(name, words("the total of the weights"), total),
        )
    title = words("likelihood").standing_for(exp_of(rest))
    lines = [equal(title, likelihood), *definitions]
    if len(definitions) == 1 and definitions[0].text.startswith(f"{likelihood} = "):
        lines = [equal(title, *definitions[0].parts)]
    return board.step(
        f"Apply Bayes's rule to each value of {names(unknowns)}: multiply the prior by the "
        f"likelihood, and divide by the total of those products{scaled}",
        equal(words("prior").standing_for(exp_of(own)), factored(board, own)[0]),
        *lines,
        FormulaTable(header, rows, len(domains)),
        equal(name, words("the total of the products"), total),
        *_odds(unknowns, rows, table),
    )


def _values(variable: Variable, listed: Array) -> Array:
    """All that the prior allows, if they are few; the engine may list only those the data do."""
    lower, upper = variable.range
    is_few = variable.table is None and upper - lower < 1000
    return np.arange(lower, upper + 1) if is_few else listed


def _is_prior(term: Expression, unknowns: Mapping[Variable, Array]) -> bool:
    return type(term) is LogDensity and term.value in unknowns


def _label(value: object) -> Formula:
    return exactly(value) if isinstance(value, float) and value >= 0 else as_formula(value)


def _writer(table: Array) -> Callable[[float], Formula]:
    """Fractions, where the problem needs them and they serve for every cell; else decimals."""
    needs_them = any("/" in exactly(value).text for value in table[:, :2].flat)
    needs_them |= any("/" in exactly(value, 12).text for value in table[:, 3])
    if needs_them and all(fraction(value) for value in table.flat):
        return lambda value: fraction(value) or number(value)
    return lambda value: number(float(f"{value:.12g}"), 4)


def _odds(unknowns: list[Formula], rows: list[list[Formula]], table: Array) -> list[Formula]:
    """For just two hypotheses, how much the data favour one."""
    if len(unknowns) > 1 or len(rows) != 2 or len(table) != 2 or not table[:, 1].all():
        return []
    first, second = (0, 1) if table[0, 1] >= table[1, 1] else (1, 0)
    name = infix(unknowns[0], " = ", rows[first][0], Binding.RELATION)
    ratio = rows[first][2] / rows[second][2]
    title = template("Bayes factor for {}", None, name.within(Binding.SUM))
    return [equal(title, ratio, number(table[first, 1] / table[second, 1], 4))]
