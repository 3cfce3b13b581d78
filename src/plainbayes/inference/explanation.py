"""The derivation of a posterior or of one answer, and the Bayes factor between two models."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from contextlib import suppress

import numpy as np

from plainbayes.display.derivation import Derivation, Step
from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.symbolic import Group
from plainbayes.errors import AccuracyError, LimitError, PlainBayesError
from plainbayes.expressions import Expression, Variable, in_order
from plainbayes.inference import narration
from plainbayes.inference.answers.marginalization import PosteriorQuery
from plainbayes.inference.answers.probabilities import chance
from plainbayes.inference.narration import Board, Note
from plainbayes.inference.queries import Key, Queries, prediction, titled
from plainbayes.numerics.estimates import Estimate


@np.errstate(all="ignore")
def explain(post: Queries, query: Key | Distribution | Group | None = None) -> Derivation:
    """The steps to the posterior, and then those for one event, expression or prediction."""
    board, asked = _board(post), PosteriorQuery(post.solution)
    steps = _to_posterior(board)
    subjects: Iterable[Expression] = []
    if isinstance(query, Distribution | Group):
        _predict(post, asked, query)
    elif query is not None and post.graph.find(query).is_event:
        _weigh(asked, post.quantity(query))
    elif query is not None:
        title = titled(query, post.graph.find(query))
        subjects = in_order(post.graph.find(query).variables)
        asked.say(narration.result, title, asked.marginal(post.quantity(query), title))
    else:
        subjects = _summarise(post, asked)
    answers = [note.told(board) for note in asked.steps]
    for note in filter(None, map(board.postscripts.get, subjects)):
        with suppress(AccuracyError, LimitError):  # it is an aside, which nobody asked for
            answers.append(note.told(board))
    return Derivation(step for step in steps + answers if step.words)


def _board(post: Queries, shows_evidence: bool = False) -> Board:
    return Board(post, PosteriorQuery(post.solution).marginal, shows_evidence)


def _to_posterior(board: Board) -> list[Step]:
    solution = board.post.solution
    cores = [Note(narration.integrated, core) for core in solution.cores]
    return [note.told(board) for note in [*solution.plan.steps, *cores]]


def _predict(post: Queries, asked: PosteriorQuery, distribution: Distribution | Group) -> None:
    is_vector = isinstance(distribution, Distribution) and bool(distribution.event_shape)
    found = prediction(post, asked.aside() if is_vector else asked, distribution)
    about = Variable("prediction", found.shape + found.event_shape)
    if is_vector and isinstance(distribution, Distribution):
        asked.say(narration.predicted, about, distribution, found)
    asked.say(narration.result, about, found)


def _weigh(asked: PosteriorQuery, event: Expression) -> None:
    found = chance(asked, event)
    last = asked.steps[-1] if asked.steps else None
    if last is None or last.facts[0] is not event or last.narrate is narration.either:
        asked.say(narration.chance_found, event, found, found.error)


def _summarise(post: Queries, asked: PosteriorQuery) -> list[Variable]:
    """Say how each unknown is got, and what it comes to."""
    if post.graph.improper and not post.evidence:
        return []
    unknowns = [variable for variable in post.graph.priors if variable not in post.evidence.data]
    first = unknowns[: narration.MOST_NAMED]
    found = {}
    alike: dict[Hashable, list[Variable]] = {}
    for variable in first:
        if variable in post.solution.core_of:
            found[variable] = post[variable]
            continue
        own = asked.aside()
        found[variable] = own.marginal(variable)
        # The members of one block are all averaged in the same way, which is told once.
        block, way = post.solution.first_eliminated([variable]), [x.narrate for x in own.steps]
        is_routine = block is not None and way and narration.mixed not in way
        group = alike.setdefault((block, *way) if is_routine else variable, [])
        if not group:
            asked.adopt(own)
        group.append(variable)
    for told, *others in alike.values():
        if others:
            asked.say(narration.likewise, told, {variable: found[variable] for variable in others})
    if found:
        asked.say(narration.results, found)
    return first


class BayesFactor(Estimate):
    """The ratio of two evidences: a float, with its `error` and with `explain()`."""

    models: tuple[Queries | Pmf, ...]

    @np.errstate(all="ignore")
    def explain(self) -> Derivation:
        """The steps to each model's evidence, and then their ratio."""
        steps = []
        for which, model in zip(("First", "Second"), self.models, strict=True):
            if isinstance(model, Queries):
                board, log = _board(model, shows_evidence=True), model.log_evidence
                start, *rest = _to_posterior(board)
                steps += [Step(f"{which} model. {start.words}", *start.formulas), *rest]
                steps.append(narration.evidence_found(board, log, getattr(log, "error", 0.0)))
        first, second = (model.log_evidence for model in self.models)
        steps.append(narration.odds(first, second, _error_of_logs(self.models)))
        return Derivation(step for step in steps if step.words)


def _error_of_logs(models: Iterable[Queries | Pmf]) -> float:
    return sum(getattr(model.log_evidence, "error", 0.0) for model in models)


def bayes_factor(first: Queries | Pmf, second: Queries | Pmf) -> BayesFactor:
    """How many times more probable the evidence is under the first model than under the second.

    The result is a float. Its `explain()` works out both evidences.

    Examples
    --------
    >>> import plainbayes as pb
    >>> fair, bent = pb.Model(), pb.Model()
    >>> fair.heads = pb.Binomial(10, 0.5)
    >>> bent.p = pb.Beta(1, 1)
    >>> bent.heads = pb.Binomial(10, bent.p)
    >>> round(pb.bayes_factor(fair.given(heads=5), bent.given(heads=5)), 3)
    2.707
    """
    if not all(isinstance(each, Queries | Pmf) for each in (first, second)):
        raise PlainBayesError("bayes_factor takes two results of given(), or two updated tables.")
    with np.errstate(over="ignore"):
        ratio = float(np.exp(first.log_evidence - second.log_evidence))
    error = _error_of_logs([first, second])
    factor = BayesFactor(ratio, ratio * error if error else 0.0)
    factor.models = first, second
    return factor
