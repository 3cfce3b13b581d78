"""How many exist, from the serial numbers seen?"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Unpack

import numpy as np

from plainbayes.analyses.arguments import POSITIVE_COUNT, if_given
from plainbayes.analyses.reading import Typed, tally
from plainbayes.analyses.result import Result, Rows, Solve
from plainbayes.data.request import Data, Options, option
from plainbayes.display import plots
from plainbayes.distributions import DiscreteUniform, PowerLaw, WithoutReplacement
from plainbayes.errors import ImpossibleDataError, ImproperError, PlainBayesError
from plainbayes.inference.evidence import Repeated
from plainbayes.inference.posterior import Posterior
from plainbayes.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EXPONENTS = {"uniform": 0, "power": 1}


def serials(
    numbers: Data | Typed,
    *,
    column: str | None = None,
    prior: str = "power",
    max: int | None = None,
    without_replacement: bool = False,
    interval: float = 0.9,
    **reading: Unpack[Options],
) -> Serials:
    """How many things exist, if they are numbered from 1 and these numbers were seen at random?

    This is the German tank problem.

    Parameters
    ----------
    numbers
        A list or a column of them; or a dataframe or a path, with one in each row.
    column
        The column of a table that holds them, unless it has only one.
    prior
        "power" weighs a total N by 1/N, so each tenfold range is as likely as the next;
        "uniform" weighs all totals alike.
    max
        The most that could exist. By default there is no cap.
    without_replacement
        Whether nothing could have been seen twice, as with captured tanks.
    reading
        See `plainbayes.data.request.Options`.

    Examples
    --------
    >>> serials([60, 30, 90]).summary()["total"]["median"]
    113
    """
    seen, notes = tally(numbers, column, "A serial number", POSITIVE_COUNT, reading)
    cap = if_given(max, "The most that could exist", POSITIVE_COUNT)
    _check(seen, prior, cap, without_replacement)
    values, times = list(seen), list(seen.values())
    data = values if sum(times) == len(values) else Repeated(values, times)

    def solve(cap: float | None) -> Posterior:
        m = Model()
        m.total = PowerLaw(_EXPONENTS[prior], 1, cap or math.inf)
        m.seen = WithoutReplacement(m.total) if without_replacement else DiscreteUniform(1, m.total)
        return m.given(seen=data)

    return Serials(solve, prior, cap, interval, notes)


def _check(seen: dict[int, int], prior: str, cap: float | None, without_replacement: bool) -> None:
    if not seen:
        raise PlainBayesError("Give at least one serial number.")
    if str(prior) not in _EXPONENTS:
        raise PlainBayesError(f"The prior must be 'uniform' or 'power', not {prior!r}.")
    if cap is not None and max(seen) > cap:
        raise ImpossibleDataError(
            f"Number {max(seen)} was seen, so the most that could exist cannot be {cap}. Raise it."
        )
    number, times = max(seen.items(), key=lambda pair: pair[1])
    if without_replacement and times > 1:
        raise ImpossibleDataError(
            f"Number {number} was seen {times} times, which needs replacement. "
            f"Check the numbers, or leave out {option('without_replacement')}."
        )
    if cap is None and sum(seen.values()) + _EXPONENTS[prior] < 2:
        raise ImproperError(
            f"At least {number} exist. One number says no more under a uniform prior with no cap, "
            f"as the posterior is improper. Give {option('prior', 'power')}, or a cap with --max."
        )


class Serials(Result):
    """The row "total", which has a "mode" too."""

    command = "serials"
    question = "How many exist, from the serial numbers seen?"

    def __init__(
        self,
        solve: Solve,
        prior: str,
        cap: float | None,
        interval: float,
        notes: tuple[str, ...],
    ) -> None:
        weights = "equally likely" if prior == "uniform" else "likely in proportion to 1/N"
        assumed = f"each total N from 1 {f'to {cap}' if cap else 'up'} is {weights}."
        super().__init__(solve(cap), assumed, interval, notes)
        self._moved = self._moved_by_cap("total", cap, solve)
        if math.isinf(self.summary()["total"]["mean"]):
            self.notes.append(
                "The mean is infinite: so few numbers cannot rule out huge totals, and any cap "
                "would decide it. The median and the interval need no cap."
            )

    @property
    def answer(self) -> str:
        row = self.summary()["total"]
        least = f"At least {row['mode']} exist"
        if "median" in self._moved:
            return f"{least}, and that is the likeliest total. How many more depends on the cap."
        if "upper" in self._moved:
            return f"{least}, and as likely as not no more than {row['median']}."
        return f"About {row['median']} exist (the median), {self._likely('total')}."

    def _rows(self) -> Rows:
        total = self.posterior["total"]
        return self._describe(["total"], total, mode=np.asarray(total.mode()))

    def _draw(self) -> Axes:
        (ax,) = plots.panels(1, size=(6.4, 4))
        return self.posterior["total"].plot(ax, interval=self.interval, xlabel="how many exist")
