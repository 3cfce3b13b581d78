"""The evidence of a model, and the Bayes factor between two."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula, Scope, as_formula, number, words
from plainbayes.display.statements import equal, worked
from plainbayes.distributions import Distribution
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.expressions import Constant, Expression, Variable
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.factors import factored
from plainbayes.inference.narration.notation import DATA, density, probability
from plainbayes.inference.narration.values import value_of
from plainbayes.inference.terms import LogDensity, variables_of

# The customary words for a Bayes factor up to each size.
_STRENGTHS = {3: "weak", 10: "moderate", 30: "strong", 100: "very strong", math.inf: "extreme"}


def log_at(terms: Iterable[Expression], point: Scope) -> float:
    return float(sum(np.sum(value_of(term)(point)) for term in terms))


def by_identity(
    board: Board,
    variable: Variable,
    prior: Distribution,
    likelihoods: list[Expression],
    posterior: Distribution,
) -> list[Formula]:
    """Bayes's rule solved for the evidence, which holds at any one value of the unknown."""
    known = concrete(posterior)
    point = known.mean() if known.event_shape else known.median()
    at = f"(at {board.formula(variable)} = {as_formula(point)})"
    parts: dict[str, list[Expression]] = {
        "likelihood": likelihoods,
        "prior": [LogDensity(prior, variable)],
        "posterior": [LogDensity(posterior, variable)],
    }
    logs = [log_at(own, {variable: point}) for own in parts.values()]
    likelihood, before, after = (
        board.let(letters, probability(log), f"the {name} {at}")
        for letters, name, log in zip(("L", "p0", "p1"), parts, logs, strict=True)
    )
    return worked(likelihood * before / after)[:2]


def evidence_found(board: Board, log_evidence: float, error: float) -> Step:
    """The product of the factors that the steps left, and of those that held no unknown."""
    factors, lines = list(board.factors), []
    for variable, batches in board.post.evidence.data.items():
        prior = board.post.graph.priors[variable]
        for data in batches if not parents(prior) else ():
            if data.is_exact and data.counts is None and not data.unseen.any():
                term = LogDensity(prior, Constant(data.lower, variable.name))
                factor, definitions = factored(board, [term])
                factors.append((factor, float(np.sum(value_of(term)({})))))
                lines += [
                    equal(*each.parts[:1], *worked(each.parts[-1]))
                    if data.lower.size == 1
                    else each
                    for each in definitions
                ]
    rest = log_evidence - sum(log for _, log in factors)
    if not factors and (closed := _only_update(board)):
        sides = by_identity(board, *closed)
        sentence = "Bayes's rule gives the evidence as likelihood · prior / posterior, at any value"
        return board.step(sentence, equal(density(DATA), *sides, probability(log_evidence, error)))
    if abs(rest) > 1e-9 * (1 + abs(log_evidence)):
        about = "the total of the prior times the likelihood, over all the unknowns"
        about = about if variables_of(board.terms) else "the likelihood, which has no unknown"
        factors.append((words("(the other factors)" if factors else about), rest))
    written = reduce(Formula.__mul__, [factor for factor, _ in factors], number(1))
    numbers = reduce(Formula.__mul__, [probability(log, error) for _, log in factors], number(1))
    name = density(DATA)
    if written.text == name.text:
        return board.step("")
    return board.step(
        "The evidence is the probability, or the density, that the model gives to the data",
        *lines,
        equal(name, written, numbers, probability(log_evidence, error)),
    )


def _only_update(board: Board) -> tuple[Variable, Distribution, list[Expression], Family] | None:
    """The only unknown with its prior, likelihoods and posterior, if that has a closed form."""
    variable, *others = variables_of(board.terms) or [None]
    if variable is None or others or variable not in board.post.graph.priors:
        return None
    rest = [term for term in board.terms if getattr(term, "value", None) is not variable]
    posterior = getattr(board.post.solution.first_eliminated([variable]), "distribution", None)
    if not isinstance(posterior, Family) or posterior.shape or parents(posterior):
        return None
    return variable, board.post.graph.priors[variable], rest, posterior


def odds(first: float, second: float, error: float) -> Step:
    """From the logs of two evidences to their ratio."""
    gap = first - second
    names = [density(DATA, [words(f"{which} model")]) for which in ("first", "second")]
    values = [probability(log, error) for log in (first, second)]
    strength = next(word for size, word in _STRENGTHS.items() if not abs(gap) > math.log(size))
    verdict = "The data favour neither."
    if abs(gap) > error + 1e-12:
        verdict = (
            f"The data are {probability(abs(gap), max(error, 0.99e-3))} times as probable under "
            f"the {'first' if gap > 0 else 'second'} model, which is {strength} evidence for it."
        )
    return Step(
        "The Bayes factor is the ratio of the two evidences, by which the odds on the first model "
        f"are multiplied. {verdict}",
        *[equal(*pair) for pair in zip(names, values, strict=True)],
        equal(words("Bayes factor"), values[0] / values[1], probability(gap, error)),
    )
