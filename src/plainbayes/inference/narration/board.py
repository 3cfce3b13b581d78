"""The blackboard on which one derivation is written."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any, Concatenate, ParamSpec, Protocol

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula, template
from plainbayes.display.meanings import from_log
from plainbayes.display.statements import Claim
from plainbayes.distributions import Distribution
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.expressions import Expression, Variable, in_order
from plainbayes.inference.evidence import Evidence
from plainbayes.inference.graph import Graph
from plainbayes.inference.narration.first_use import Explainer
from plainbayes.inference.narration.notation import (
    DATA,
    averaged_over,
    density,
    given,
    marginal_likelihood,
    symbols,
)
from plainbayes.inference.narration.values import with_numbers
from plainbayes.inference.narration.writer import Quantity, Writer

Facts = ParamSpec("Facts")

_LONGEST_LINE = 60


class Solved(Protocol):
    """A posterior."""

    graph: Graph
    evidence: Evidence
    solution: Any

    def __getitem__(self, key: Expression, /) -> Distribution: ...


class Note:
    """A step that was taken. It is put into words only if someone asks."""

    def __init__(
        self,
        narrate: Callable[Concatenate[Board, Facts], Step],
        *facts: Facts.args,
        **named: Facts.kwargs,
    ) -> None:
        self.narrate: Callable[..., Step] = narrate
        self.facts, self.named = facts, named

    def told(self, board: Board) -> Step:
        return self.narrate(board, *self.facts, **self.named)


class Board(Writer):
    """The lines and steps of one posterior's derivation, and what the steps so far have shown."""

    def __init__(
        self,
        post: Solved,
        marginal: Callable[[Expression], Distribution],
        shows_evidence: bool = False,
    ) -> None:
        super().__init__(post.graph, post.evidence)
        self.post, self.marginal, self.shows_evidence = post, marginal, shows_evidence
        # What the posterior is conditional on: "data" is always all of the evidence.
        self.data: list[Formula] = [DATA] if post.evidence else []
        # The terms of the model's log density, before any rule.
        self.terms: list[Expression] = []
        # The factors of the evidence that have been worked out, with their logs.
        self.factors: list[tuple[Formula, float]] = []
        # The latest factor, Z, that was left on each set of unknowns.
        self.remainders: dict[frozenset[Variable], Formula] = {}
        # The unknowns whose conditional distributions have been shown.
        self.stated: set[Expression] = set()
        # By an unknown's name, the data that its own factor has taken in, if not all.
        self.absorbed: dict[str, list[Formula]] = {}
        # By its signature, how a term is written that the engine's own form would only obscure.
        self.spellings: dict[int, Formula] = {}
        # The lines so far that give a distribution.
        self.distribution_lines: set[str] = set()
        # What there is to say of an unknown once the posterior is known.
        self.postscripts: dict[Expression, Note] = {}
        self._explainer = Explainer(self._letters)

    def step(self, sentence: str, *lines: Formula) -> Step:
        """The step, with all that is new in it explained.

        A letter may be given as a line, to be defined at that place.
        """
        self.distribution_lines.update(line.text for line in lines if " ~ " in line.text)
        return self._explainer.step(sentence, lines)

    def title(self, value: Expression) -> str:
        """What a sentence calls it. That defines its letter, if it has a new one."""
        return self._explainer.title(self.formula(value))

    def posterior(self, subject: Quantity, conditions: Iterable[Variable] = ()) -> Formula:
        """p(subject | conditions, data)"""
        return density(self.formula(subject), [*self.unknowns(conditions), *self.data])

    def total(self, variables: Collection[Variable], term: Formula) -> Formula:
        """The term, summed over those unknowns that are discrete and integrated over the rest."""
        for is_sum in (False, True):
            if own := [variable for variable in variables if variable.is_discrete == is_sum]:
                term = averaged_over(symbols(self.unknowns(own)), term, is_sum)
        return term

    def of(self, operator: str, subject: Quantity) -> Formula:
        """P(event | data), or else a summary such as E[x | data]."""
        inside = given(self.formula(subject), self.data)
        return template("P({})" if operator == "P" else operator + "[{}]", None, inside)

    def distributed(
        self,
        subject: Expression,
        distribution: Distribution,
        *spellings: Formula,
        seen: list[Formula] | None = None,
    ) -> Formula:
        """subject | the distribution's unknowns, data ~ spellings = distribution.

        If the distribution follows from only some of the data, or none, `seen` says which. The
        engine's own spelling is left out where there is another and it is not all numbers.
        """
        conditions = self.unknowns(parents(distribution))
        name = given(self.formula(subject), [*conditions, *(self.data if seen is None else seen)])
        if seen is None:
            self.stated.add(subject)
        else:
            self.absorbed[str(subject)] = seen
        if seen is None and not conditions and subject in self.post.graph.priors:
            name = name.standing_for(lambda _: self.post[subject])
        if spellings and distribution.shape and not conditions:
            numbers = concrete(distribution).formula()
            spellings = (*spellings, *[numbers] * (len(numbers.text) < _LONGEST_LINE))
        if spellings and (conditions or distribution.shape):
            hidden = spellings[-1].standing_for(with_numbers(distribution))
            return Claim("~", [name, *spellings, hidden])
        return Claim("~", [name, *spellings, self.distribution(distribution)])

    def factor(
        self, removed: Iterable[Variable], others: Iterable[Variable], log: float
    ) -> Formula:
        """What is left when unknowns are integrated out: Z, or p(data) if it is all of that.

        `log` is its log, which counts only where it holds no `others`.
        """
        removed, others = in_order(removed), in_order(others)
        name = self.renamed(marginal_likelihood(symbols(removed), others), [*removed, *others])
        if others:
            self.remainders[frozenset(others)] = name
            return name
        is_proper = all(prior.is_proper for prior in self.post.graph.priors.values())
        if (
            is_proper
            and self.data
            and abs(log - self.post.solution.log_total) < 1e-12 * (1 + abs(log))
        ):
            name = density(DATA)
        self.factors.append((name.standing_for(lambda _: from_log(log)), log))
        return self.factors[-1][0]
