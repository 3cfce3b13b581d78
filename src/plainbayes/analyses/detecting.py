"""How many happened, when only some are noticed?"""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from plainbayes.analyses.arguments import CHANCE, POSITIVE, checked, if_given
from plainbayes.analyses.reading import Typed, tally
from plainbayes.analyses.result import Result, Rows, Solve
from plainbayes.data.request import COUNT, Data, Options
from plainbayes.display import plots
from plainbayes.distributions import Binomial, Flat, Poisson, Uniform
from plainbayes.errors import PlainBayesError
from plainbayes.inference.posterior import Posterior
from plainbayes.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def detect(
    count: Data | Typed,
    efficiency: float,
    *,
    column: str | None = None,
    max_rate: float | None = None,
    interval: float = 0.9,
    **reading: Unpack[Options],
) -> Detection:
    """How many events happened, and at what rate, if `count` of them were noticed?

    The model is a thinned Poisson process.

    Parameters
    ----------
    count
        One number, or one for each of several equal periods: a list, a dataframe or a path.
    efficiency
        The chance that an event is noticed.
    column
        The column of a table that holds the counts, unless it has only one.
    max_rate
        The highest that the rate could be, in events per period. By default there is no cap.
    reading
        See `plainbayes.data.request.Options`.

    Examples
    --------
    >>> round(detect(15, efficiency=0.1).summary()["events"]["mean"])
    159
    """
    counts, notes = tally(count, column, "The number noticed", COUNT, reading)
    if not counts:
        raise PlainBayesError("Give at least one count.")
    noticed, periods = sum(n * times for n, times in counts.items()), sum(counts.values())
    if periods > 1:
        notes += (f"The events are those of all {periods:,} periods together.",)
    efficiency = checked(efficiency, "The efficiency", CHANCE)

    def solve(cap: float | None) -> Posterior:
        m = Model()
        m.rate = Flat(0) if cap is None else Uniform(0, cap)
        m.events = Poisson(m.rate * periods if periods > 1 else m.rate)
        m.noticed = Binomial(m.events, efficiency)
        return m.given(noticed=noticed)

    cap = if_given(max_rate, "The highest rate", POSITIVE)
    return Detection(solve, noticed, cap, interval, notes)


class Detection(Result):
    """The rows "rate", in the long run, and "events", in all the time that was watched."""

    command = "detect"
    question = "How many happened, when only some are noticed?"

    def __init__(
        self,
        solve: Solve,
        count: int,
        cap: float | None,
        interval: float,
        notes: tuple[str, ...],
    ) -> None:
        assumed = f"every rate from 0 {f'to {cap:.15g}' if cap else 'up'} is equally likely."
        super().__init__(solve(cap), assumed, interval, notes)
        self._count, self._moved = count, self._moved_by_cap("rate", cap, solve)

    @property
    def answer(self) -> str:
        table = self.summary()
        events = f"{table.shown('events', 'median')} happened, {self._likely('events')}"
        if "median" in self._moved:
            return f"At least {self._count} happened. How many more depends on the cap."
        rate = f"{table.shown('rate', 'median')} per period, {self._likely('rate')}"
        return f"About {events}. The rate in the long run is about {rate}."

    def _rows(self) -> Rows:
        rate, events = (self._describe([name], self.posterior[name]) for name in ("rate", "events"))
        return rate | events

    def _draw(self) -> Axes:
        left, right = plots.panels(2)
        self.posterior["events"].plot(left, interval=self.interval, xlabel="events that happened")
        return self.posterior["rate"].plot(
            right, interval=self.interval, xlabel="events per period"
        )
