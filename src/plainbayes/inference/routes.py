"""Choosing among the routes to one numerical answer.

A route gives a value with its error, or declines: with None where it does not apply, and with an
`AccuracyError` or a `LimitError` where it applies but fails. Only the loop here catches those.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Generic, NamedTuple, TypeVar

from plainbayes.errors import AccuracyError, LimitError, PlainBayesError

T = TypeVar("T")
Allowance = Callable[[float], AbstractContextManager[object]]


class Approximation(NamedTuple, Generic[T]):
    value: T
    error: float


class Route(NamedTuple, Generic[T]):
    """No later route is tried if, after this one, the best result so far `is_enough`.

    A costly one runs within its `allowance`, which gets the error of the best result so far, and
    declines for the route if that is not worth the work.
    """

    find: Callable[[], Approximation[T] | None]
    is_enough: Callable[[Approximation[T]], bool]
    allowance: Allowance = nullcontext

    @property
    def name(self) -> str:
        """That of the function, which may have been given its arguments by `partial`."""
        return getattr(self.find, "func", self.find).__name__


class Outcome(NamedTuple, Generic[T]):
    """The `best` result and the `method` that gave it, and the first `reason` for a failure."""

    best: Approximation[T] | None
    method: str
    reason: PlainBayesError | None

    def required(self, otherwise: Callable[[], str]) -> Approximation[T]:
        if self.best is None:
            raise self.reason or AccuracyError(otherwise())
        return self.best


def within(tolerance: float) -> Callable[[Approximation[T]], bool]:
    return lambda found: found.error <= tolerance


def unless_within(tolerance: float) -> Allowance:
    """For a route that is worth trying only while the error is above the tolerance."""

    def allowance(error: float) -> AbstractContextManager[object]:
        if error <= tolerance:
            raise LimitError
        return nullcontext()

    return allowance


def most_accurate(routes: Iterable[Route[T]], skipped: Container[str] = ()) -> Outcome[T]:
    """Try the routes in turn, apart from those whose names are `skipped`."""
    best, method, reason = None, "", None
    for route in routes:
        try:
            with route.allowance(best.error if best else math.inf):
                found = None if route.name in skipped else route.find()
        except (AccuracyError, LimitError) as error:
            found, reason = None, reason or error
        if found is not None and (best is None or found.error < best.error):
            best, method = found, route.name
        if best is not None and route.is_enough(best):
            break
    return Outcome(best, method, reason)
