"""Choosing among the routes to one numerical answer.

A route gives a value with its error, or declines: with None where it does not apply, and with an
`AccuracyError` or a `LimitError` where it applies but fails. Only the loop here catches those.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from typing import Generic, NamedTuple, TypeVar

from plainbayes.errors import AccuracyError, LimitError, PlainBayesError

T = TypeVar("T")


class Approximation(NamedTuple, Generic[T]):
    value: T
    error: float


class Route(NamedTuple, Generic[T]):
    """No later route is tried if, after this one, the best result so far `is_enough`.

    A costly route says whether it `is_worthwhile`, given the error of the best result so far.
    """

    find: Callable[[], Approximation[T] | None]
    is_enough: Callable[[Approximation[T]], bool]
    is_worthwhile: Callable[[float], bool] = lambda _: True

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


def most_accurate(routes: Iterable[Route[T]], skipped: Container[str] = ()) -> Outcome[T]:
    """Try the routes in turn, apart from those whose names are `skipped`."""
    best, method, reason = None, "", None
    for route in routes:
        is_open = route.name not in skipped and (best is None or route.is_worthwhile(best.error))
        try:
            found = route.find() if is_open else None
        except (AccuracyError, LimitError) as error:
            found, reason = None, reason or error
        if found is not None and (best is None or found.error < best.error):
            best, method = found, route.name
        if best is not None and route.is_enough(best):
            break
    return Outcome(best, method, reason)
