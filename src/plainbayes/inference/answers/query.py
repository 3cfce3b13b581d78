"""A question in progress, as the routes to its answer see it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Concatenate, ParamSpec, Self

from plainbayes.display.derivation import Step
from plainbayes.distributions import Distribution
from plainbayes.expressions import Expression
from plainbayes.inference.narration import Board, Note
from plainbayes.inference.solution import Solution

P = ParamSpec("P")


class Query(ABC):
    """Keeps the steps that were taken, and lets a route ask for the marginals of parts.

    `about` is an expression as the user knows it, for steps and messages.
    """

    def __init__(self, solution: Solution, steps: list[Note] | None = None) -> None:
        self.solution, self.steps = solution, [] if steps is None else steps
        # Whether no answer so far needs a density to be found numerically.
        self.is_exact = True

    def say(
        self, narrate: Callable[Concatenate[Board, P], Step], *facts: P.args, **more: P.kwargs
    ) -> None:
        self.steps.append(Note(narrate, *facts, **more))

    def aside(self, solution: Solution | None = None) -> Self:
        """A query for work on the way, whose steps are not part of the story."""
        return type(self)(solution or self.solution)

    def adopt(self, aside: Query) -> None:
        """Make the steps of work on the way part of the story after all."""
        self.steps += aside.steps
        self.is_exact &= aside.is_exact

    @abstractmethod
    def marginal(self, expression: Expression, about: Expression | None = None) -> Distribution:
        """The posterior distribution of an expression."""

    @abstractmethod
    def predict(self, distribution: Distribution, name: str = "prediction") -> Distribution:
        """The distribution of a new draw, which is an unknown that nothing depends on."""

    @abstractmethod
    def over_core(self, expression: Expression, about: Expression) -> Distribution:
        """The marginal from one core that has all of its unknowns, or past a few from draws."""
