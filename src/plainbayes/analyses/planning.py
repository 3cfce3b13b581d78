"""How many trials does an experiment need? Sums over every outcome that it could have."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from plainbayes.analyses.arguments import MASS, POSITIVE, checked, share
from plainbayes.analyses.plain_tables import amount, brief_chance, percent_axis, plain_blocks
from plainbayes.analyses.result import Facts, Result
from plainbayes.data.request import Kind
from plainbayes.display import plots
from plainbayes.display.derivation import Derivation, Step
from plainbayes.display.formulas import number, template
from plainbayes.display.tables import Table
from plainbayes.display.text import percent, rounded
from plainbayes.distributions import Beta, Binomial
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.limits import MAX_PLANNED_TRIALS
from plainbayes.model import Model
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATE = Kind("between 0 and 1, such as 0.05 or 5%", 1e-12, 1 - 1e-12, False)
_LIFT = Kind("a relative change above -1, such as 0.1 or 10%", -1 + 1e-12, 1e12, False)
_SURE = Kind("above 0.5 and at most 0.999999, such as 0.95", 0.5 + 1e-6, 1 - 1e-6, False)
# The chance of the outcomes at each end that the sums leave out.
_TAIL = 1e-15
_MULTIPLES = (0.25, 0.5, 1, 2, 4)


def plan(
    *,
    rate: float,
    lift: float,
    chance: float | None = None,
    sure: float | None = None,
    loss: float | None = None,
    interval: float = 0.9,
) -> Plan:
    """The trials in each of two arms that it takes for `compare` to choose the better one.

    Parameters
    ----------
    rate
        The true rate of one arm.
    lift
        The other's relative difference from it: the least that matters. 0.1 is 10% more.
    chance
        The aim for the chance of a right decision: by default 0.95, or with `sure`, 0.8.
    sure
        A decision counts only if the arm's chance of being best is at least this. The aim is then
        what is usually called power. Without it, the arm that is ahead is chosen.
    loss
        Or the aim for the expected loss in the rate, from choosing the arm that is ahead.

    Examples
    --------
    >>> plan(rate=0.1, lift=0.2).trials
    1323
    """
    rate, lift = share(rate, "The rate", _RATE), share(lift, "The lift", _LIFT)
    if not abs(rate * lift) > 0 or rate * (1 + lift) >= 1:
        raise PlainBayesError(
            f"A lift of {lift:g} takes the rate from {rate:g} to {rate * (1 + lift):g}, which must "
            "be another rate under 1. Give the least relative change that matters: 0.1 is 10% more."
        )
    if loss is not None and (chance is not None or sure is not None):
        raise PlainBayesError("Aim at a loss, or at a chance of a right decision, but not at both.")
    sure = None if sure is None else share(sure, "--sure", _SURE)
    if loss is not None:
        aim = (
            "expected_loss",
            checked(loss, "The loss, in units of the rate (0.001 is 0.1 points),", POSITIVE),
        )
    elif sure is not None:
        aim = "prob_sure", share(0.8 if chance is None else chance, "The chance", MASS)
    else:
        aim = "prob_right", share(0.95 if chance is None else chance, "The chance", _SURE)
    return Plan(rate, lift, *aim, sure or 0.95, interval)


class Plan(Result):
    """A row for each of a few sizes around the answer.

    Its "prob_right" is the chance that the better arm comes out ahead, and "prob_sure" that
    `compare` is also sure of it. "expected_loss" is the chance that it does not, times the
    difference. "lower" and "upper" are the lift's interval, if the counts come out as expected.

    Attributes
    ----------
    trials
        The number that each arm needs.
    """

    command = "plan"
    question = "How many trials does an experiment need?"
    _unscaled = ("prob_right", "prob_sure", "expected_loss")

    def __init__(
        self, rate: float, lift: float, column: str, aim: float, sure: float, interval: float
    ) -> None:
        self._rates, self._lift, self._sure = (rate, rate * (1 + lift)), lift, sure
        self._column, self._aim = column, aim
        self._measures: dict[str, Callable[[int], float]] = {
            "prob_right": lambda n: 1 - self._prob_wrong(n),
            "prob_sure": self._prob_sure,
            "expected_loss": lambda n: abs(rate * lift) * self._prob_wrong(n),
        }
        sign = -1 if column == "expected_loss" else 1
        self.trials = _least(lambda n: sign * self._measures[column](n) >= sign * aim)
        m = Model()
        m.worse, m.better = self._successes(self.trials)
        assumed = (
            f"the true rates are {100 * rate:.6g}% and {100 * rate * (1 + lift):.6g}%. The two "
            "arms have equal sizes, and are compared once, at the end, under uniform priors."
        )
        super().__init__(m.given(), assumed, interval)

    def at(self, trials: int) -> dict[str, float]:
        """The row for any number of trials in each arm."""
        size = Kind("a whole number, 1 or more", 1, max(_MULTIPLES) * MAX_PLANNED_TRIALS, True)
        n = int(checked(trials, "The number of trials", size))
        before, after = (Beta(1 + n * rate, 1 + n * (1 - rate)) for rate in self._rates)
        lower, upper = (after / before - 1).interval(self.interval)
        row = {name: measure(n) for name, measure in self._measures.items()}
        return row | {"lower": float(lower), "upper": float(upper)}

    @property
    def answer(self) -> str:
        return self._sentence(is_share=False)

    def _sentence(self, is_share: bool) -> str:
        row, (before, after) = self.summary()[str(self.trials)], self._rates
        return (
            f"Run {self.trials:,} trial{'s' * (self.trials > 1)} in each arm, {2 * self.trials:,} "
            f"in all. If the rates are {100 * before:.6g}% and {100 * after:.6g}%, the chance that "
            f"the better arm comes out ahead is then {percent(row['prob_right'])}, and that you "
            f"are at least {100 * self._sure:.6g}% sure of it, {percent(row['prob_sure'])}. "
            "Choosing the arm that is ahead has an expected loss of "
            f"{amount(row['expected_loss'], is_share)}."
        )

    def _successes(self, n: int) -> tuple[Binomial, Binomial]:
        """Those of the worse arm, and of the better."""
        return Binomial(n, min(self._rates)), Binomial(n, max(self._rates))

    def _prob_wrong(self, n: int) -> float:
        """A tie is settled by a coin."""
        worse, better = self._successes(n)
        # A rare upset lies between the two, and past 40 sd its chance underflows.
        last = min(better.quantile(1 - _TAIL), worse.mean() + 40 * (worse.std() + 10))
        k = np.arange(worse.quantile(_TAIL), last + 1)
        return float(worse.pmf(k) @ (better.cdf(k) - better.pmf(k) / 2))

    def _prob_sure(self, n: int) -> float:
        worse, better = self._successes(n)
        k = np.arange(worse.quantile(_TAIL), worse.quantile(1 - _TAIL) + 1)
        return float(worse.pmf(k) @ better.sf(_successes_to_beat(k, n, self._sure) - 1))

    def explain(self) -> Derivation:
        row = self.summary()[str(self.trials)]
        right = Step(
            "With equal sizes, the arm with more successes is chosen, and a tie is a toss of a "
            "coin. Sum over the successes k of the worse arm",
            template(
                "P(right) = Σ_k P(worse = k) · (P(better > k) + P(better = k) / 2) = {}",
                r"P(\text{{right}}) = \sum_k P(\text{{worse}} = k) \left(P(\text{{better}} > k) + "
                r"\tfrac{{1}}{{2}} P(\text{{better}} = k)\right) = {}",
                number(row["prob_right"], 4),
            ),
        )
        sure = Step(
            f"Against k successes, it takes b(k) to give an arm a {100 * self._sure:.6g}% "
            "posterior chance of being best",
            template(
                "P(sure) = Σ_k P(worse = k) · P(better ≥ b(k)) = {}",
                r"P(\text{{sure}}) = \sum_k P(\text{{worse}} = k) \, "
                r"P(\text{{better}} \ge b(k)) = {}",
                number(row["prob_sure"], 4),
            ),
        )
        search = Step(
            "The expected loss is the chance of a wrong choice times the difference of the rates. "
            f"Bisection finds that {self.trials:,} trials meet the aim, and one fewer do not"
        )
        return self.posterior.explain() + Derivation([right, sure, search])

    @cached_property
    def _summary(self) -> Table:
        return self._table(
            {str(n): self.at(n) for n in self._sizes(np.array(_MULTIPLES))},
            f"From lower to upper is the lift's {self._percent} interval, given typical counts.",
            heading="trials",
        )

    def _sizes(self, multiples: Array) -> list[int]:
        return np.unique(np.ceil(multiples * self.trials)).astype(int).tolist()

    def _facts(self) -> Facts:
        facts = {"trials": self.trials, "rate": self._rates[0], "lift": self._lift}
        return facts | {"aim": {self._column: self._aim}, "sure": self._sure}

    def _report_blocks(self) -> list[str | Table]:
        rows = {
            f"{int(trials):,}": {
                "Chance that the better arm is ahead": brief_chance(row["prob_right"]),
                f"And {100 * self._sure:.6g}% sure": brief_chance(row["prob_sure"]),
                "Expected loss": f"{rounded(100 * row['expected_loss'], digits=2)} points",
            }
            for trials, row in self.summary().items()
        }
        table = Table(rows, heading="Trials in each arm")
        return plain_blocks(self, self._sentence(is_share=True), table)

    def _draw(self) -> Axes:
        left, right = plots.panels(2)
        sizes = self._sizes(np.linspace(0.05, math.sqrt(3), 30) ** 2)
        curves = [
            (left, "prob_right", "the better arm is ahead"),
            (left, "prob_sure", f"and {100 * self._sure:.6g}% sure"),
            (right, "expected_loss", None),
        ]
        for ax, name, label in curves:
            measure = self._measures[name]
            (line,) = ax.plot(sizes, [measure(n) for n in sizes], label=label)
            ax.plot(self.trials, measure(self.trials), "o", color=line.get_color())
        for ax, sign, name in (left, "%", "chance"), (right, "", "expected loss, in points"):
            ax.axvline(self.trials, color=plots.GREY, linewidth=1, linestyle="--")
            ax.set_ylim(bottom=0)
            ax.xaxis.set_major_formatter("{x:,.10g}")
            percent_axis(ax.yaxis, sign)
            plots.finish(ax, "trials in each arm", name)
        return left


def _least(is_enough: Callable[[int], bool]) -> int:
    """A size that is enough, where one fewer is not."""
    low, high = 0, 1
    while not is_enough(high):
        if high == MAX_PLANNED_TRIALS:
            raise LimitError(
                f"That would take over {MAX_PLANNED_TRIALS:,} trials in each arm. "
                "Look for a larger lift, or accept more risk."
            )
        low, high = high, min(4 * high, MAX_PLANNED_TRIALS)
    return bisect_left(range(high), True, low + 1, key=is_enough)


def _successes_to_beat(counts: Array, n: int, sure: float) -> Array:
    """For each of a run of `counts` in one arm, the least in the other that make it `sure` to be
    best, or n + 1 if none do.

    Under uniform priors, j successes beat i with a chance that is 1/2 at j = i. One more success
    for j adds h · (n + 1) · (i + j + 1) / (2 · (2n + 1) · (j + 1)) to it, where
    h = C(n, i) · C(n, j) / C(2n, i + j), and likewise one for i takes away. So the edge of the
    sure outcomes can be walked, with no integral.
    """
    j = int(counts[0])
    p = (j + 1) / (n + 2)  # Any will do: it cancels.
    h = float(Binomial(n, p).pmf(j) ** 2 / Binomial(2 * n, p).pmf(2 * j))
    chance, factor, edge = 0.5, (n + 1) / (4 * n + 2), np.full(len(counts), n + 1)
    for place, i in enumerate(range(j, j + len(counts))):
        while chance < sure and j < n:
            step = h * (i + j + 1) / (j + 1)
            chance, h, j = chance + factor * step, step * (n - j) / (2 * n - i - j), j + 1
        if chance < sure:
            break
        edge[place], step = j, h * (i + j + 1) / (i + 1)
        chance, h = chance - factor * step, step * (n - i) / (2 * n - i - j)
    return edge
