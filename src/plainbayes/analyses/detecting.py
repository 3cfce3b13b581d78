"""How many happened, when only some are noticed?"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from plainbayes.analyses.arguments import CHANCE, POSITIVE, checked, if_given
from plainbayes.analyses.result import Result, Rows
from plainbayes.data.request import COUNT
from plainbayes.display import plots
from plainbayes.distributions import Binomial, Flat, Poisson, Uniform
from plainbayes.model import Model


def detect(
    count: int, efficiency: float, *, max_rate: float | None = None, interval: float = 0.9
) -> Detection:
    """How many events happened, and at what rate, if `count` of them were noticed?

    Parameters
    ----------
    efficiency
        The chance that an event is noticed.
    max_rate
        The highest that the rate could be, in events a period. By default there is no cap.

    Examples
    --------
    >>> round(detect(15, efficiency=0.1).summary()["events"]["mean"])
    159
    """
    count = checked(count, "The number noticed", COUNT)
    efficiency = checked(efficiency, "The efficiency", CHANCE)

    def solve(cap: float | None) -> Any:
        m = Model()
        m.rate = Flat(0) if cap is None else Uniform(0, cap)
        m.events = Poisson(m.rate)
        m.noticed = Binomial(m.events, efficiency)
        return m.given(noticed=count)

    return Detection(solve, count, if_given(max_rate, "The highest rate", POSITIVE), interval)


class Detection(Result):
    """The rows "rate", in the long run, and "events", in the period that was watched."""

    command = "detect"
    question = "How many happened, when only some are noticed?"

    def __init__(
        self, solve: Callable[[Any], Any], count: int, cap: float | None, interval: float
    ) -> None:
        assumed = f"every rate from 0 {f'to {cap:.15g}' if cap else 'up'} is equally likely."
        super().__init__(solve(cap), assumed, interval)
        self._count, self._moved = count, self._moved_by_cap("rate", cap, solve)

    @property
    def answer(self) -> str:
        table = self.summary()
        events = f"{table.shown('events', 'median')} happened, {self._likely('events')}"
        if "median" in self._moved:
            return f"At least {self._count} happened. How many more hangs on the cap."
        rate = f"{table.shown('rate', 'median')} a period, {self._likely('rate')}"
        return f"About {events}. The rate in the long run is about {rate}."

    def _rows(self) -> Rows:
        rate, events = (self._describe([name], self.posterior[name]) for name in ("rate", "events"))
        return rate | events

    def _draw(self) -> Any:
        left, right = plots.panels(2)
        self.posterior["events"].plot(left, interval=self.interval, xlabel="events that happened")
        return self.posterior["rate"].plot(right, interval=self.interval, xlabel="events a period")
