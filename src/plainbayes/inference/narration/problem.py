"""The first step, which states the model and the evidence."""

from __future__ import annotations

import math
from collections.abc import Hashable
from itertools import starmap

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula, as_formula, listed, symbol, words
from plainbayes.display.statements import FormulaTable
from plainbayes.distributions import Distribution
from plainbayes.distributions.choice import Choice
from plainbayes.distributions.symbolic import parents
from plainbayes.expressions import Constant, Expression, Variable, as_expression, in_order
from plainbayes.expressions.calls import is_call
from plainbayes.inference.evidence import Data, Evidence
from plainbayes.inference.graph import Graph
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.notation import (
    DATA,
    MOST_NAMED,
    MOST_ROWS,
    NOT_SEEN,
    definition,
    has_value,
    line,
    names,
    written_out,
)
from plainbayes.inference.terms import parameter_edges, unweighted
from plainbayes.numerics import Array

_MOST_LINES, _LONGEST_CHOICE = 30, 70
_LISTS = {"n": "n N", "scale": "σ s", "transitions": "A P"}


def declarations(graph: Graph, board: Board | None = None) -> list[Formula]:
    """A line for each name. On a board, long lists get letters."""
    named = [*graph.names.items()]
    shown = named if len(named) <= _MOST_LINES else named[:10]
    lines = [line for each in shown for line in _declaration(graph, board, *each)]
    return lines + [words(f"and {len(named) - 10:,} more")] * (shown is not named)


def _declaration(
    graph: Graph, board: Board | None, name: str, quantity: Expression
) -> list[Formula]:
    if not isinstance(quantity, Variable) or quantity.name != name:
        return [definition(symbol(name), board.call(quantity, name) if board else quantity)]
    prior = graph.priors[quantity]
    count = math.prod(quantity.shape[: quantity.ndim - len(prior.event_shape)])
    shown = board.distribution(prior) if board else prior
    table = []
    if board and isinstance(prior, Choice) and len(str(shown)) > _LONGEST_CHOICE:
        pairs = zip(prior.cases, prior.options, strict=True)
        rows = [[board.formula(case), board.distribution(option)] for case, option in pairs]
        table = [FormulaTable([words("if"), line("{} ~", quantity)], rows, keys=2)]
        shown = words("as in this table")
    pattern = "{} ~ {}, for each of {}" if count > 1 else "{} ~ {}"
    return [line(pattern, quantity, shown, count), *table]


def model(
    board: Board,
    graph: Graph,
    evidence: Evidence,
    set_aside: list[Variable],
    terms: list[Expression],
    cuts: list[Expression],
) -> Step:
    _name_lists(board, graph)
    lines, board.terms = declarations(graph, board), terms
    board.forget_names()
    sentences = [
        "Start from the model and the evidence."
        if evidence
        else "Start from the model. There is no evidence, so the posterior is the prior."
    ]
    facts, repeated = [], {v for v, batches in evidence.data.items() if batches[0].is_repeated}
    for variable, batches in evidence.data.items():
        for data in batches:
            facts.append(_fact(variable, data))
            sentences += _how_data_count(variable, data, graph.priors[variable], repeated)
    facts += [board.formula(event) for event in evidence.events]
    facts += [line("log likelihood = {}", board.formula(each)) for each in evidence.log_likelihoods]
    facts += [has_value(board.formula(e), value) for e, value in evidence.readings]
    families = [getattr(unweighted(term)[1], "distribution", None) for term in terms]
    limits = [edge for family in families if family for edge in parameter_edges(family)]
    edges = {str(edge): edge for edge in limits + cuts}
    if edges:
        sentences.append("The model has no mass where a parameter would be invalid.")
        needs = [board.formula(edge) for edge in [*edges.values()][:MOST_NAMED]]
        lines += [line("{}: {}", words("it needs"), each) for each in needs]
    set_aside = [variable for variable in set_aside if variable in graph.priors]
    if evidence and set_aside:
        sentences.append(
            f"No evidence depends on {names(board.unknowns(set_aside))}, which can wait."
        )
    facts = [line("{}: {}", DATA, fact) for fact in facts[:_MOST_LINES]]
    return board.step(" ".join(dict.fromkeys(sentences)), *lines, *facts)


def _name_lists(board: Board, graph: Graph) -> None:
    """Give the model's predictors, and its lists of parameters, their customary letters."""
    slopes: dict[Hashable, Constant] = {}
    for quantity in [*graph.names.values()][:_MOST_LINES]:
        prior = graph.priors.get(quantity) if isinstance(quantity, Variable) else None
        for role, letters in _LISTS.items():
            values = getattr(prior, "__dict__", {}).get(role)
            if isinstance(values, Constant) and values.shape:
                board.keep(values, letters)
        for value in prior.parameters if prior else [quantity]:
            nodes = reversed(as_expression(value).nodes())
            products = (node for node in nodes if is_call(node, np.multiply))
            factors = (child for each in products for child in each.children)
            slopes |= {x.kind: x for x in factors if isinstance(x, Constant) and x.ndim == 1}
    for count, values in enumerate(slopes.values(), 1):
        board.keep(values, f"x{count} z{count}" if len(slopes) > 1 else "x z c")


def _row_count(data: Data, rows: Array | bool = True) -> float:
    counts = 1 if data.counts is None else data.counts
    return float(np.sum(np.ones(data.lower.shape) * counts * rows))


def _how_data_count(
    variable: Variable, data: Data, prior: Distribution, repeated: set[Variable]
) -> list[str]:
    causes, is_group = in_order(parents(prior)), variable.ndim > len(prior.event_shape)
    shared = [cause for cause in causes if not cause.shape and cause not in repeated]
    own = [cause for cause in causes if cause.shape == variable.shape != () and is_group]
    sentences = []
    if data.is_repeated and shared:
        count = len(data.lower) if data.counts is None else data.counts.sum()
        sentences += [
            f"The {count:,.10g} values of {variable} are repeats that share one {names(shared)}."
        ] * int(count != 1)
    elif own:
        sentences.append(f"Each member of {variable} has its own {names(own)}.")
    if not data.is_exact:
        sentences.append(f"A censored value of {variable} counts by the probability of its range.")
    return sentences


def _fact(variable: Variable, data: Data) -> Formula:
    is_plain = data.counts is None or np.all(data.counts == ~data.unseen)
    is_short = is_plain and data.lower.ndim <= 1 and data.lower.size <= MOST_ROWS
    if is_short and (data.unseen.any() or not data.is_exact):
        readings = starmap(_reading, np.broadcast(data.lower, data.upper, data.unseen))
        return line("{} = [{}]", variable, listed(readings))
    if data.unseen.any():
        return line(
            "{} = {}, and {} not seen", variable, data.lower[~data.unseen], data.unseen.sum()
        )
    if data.is_exact and data.counts is not None:
        return line("{} = {}, with counts {}", variable, data.lower, data.counts)
    if data.is_exact:
        return definition(variable, written_out(data.lower))
    counts = _row_count(data), _row_count(data, data.lower != data.upper)
    return line("{1} values of {0}, with {2} censored", variable, *counts)


def _reading(lower: float, upper: float, is_unseen: bool) -> Formula:
    """A value, or the range that it is known to lie in."""
    if is_unseen:
        return NOT_SEEN
    if lower == upper:
        return as_formula(lower)
    if np.isinf(upper - lower):
        return line("(over {})", lower) if upper == np.inf else line("({} or less)", upper)
    return line("(over {}, up to {})", lower, upper)
