"""The answer of `compare`: the choice between the arms, in sentences, tables and plots."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from plainbayes import limits
from plainbayes.analyses.outcomes import ARMS_NAMED, Measurements, Outcome, first_of, for_arms
from plainbayes.analyses.plain_tables import amount, percent_axis, plain_blocks, plain_table
from plainbayes.analyses.ranking import SURE, Questions, Ranking
from plainbayes.analyses.result import Facts, Result, Rows, draw_rows
from plainbayes.display import plots
from plainbayes.display.derivation import Derivation, Step
from plainbayes.display.formulas import template
from plainbayes.display.tables import Table
from plainbayes.display.text import percent, rounded
from plainbayes.distributions import Distribution
from plainbayes.errors import AccuracyError, LimitError, PlainBayesError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SLIGHT = 1e-6

T = TypeVar("T")

TOO_MANY_ARMS = (
    f"compare takes at most {limits.MAX_ARMS} arms, and there are more. "
    "Check the column of groups or, for many groups, use pool."
)


class Comparison(Result):
    """A row for each arm, or each "segment / arm", with its "prob_best" and "expected_loss".

    Each part is worked out when it is first wanted.

    Attributes
    ----------
    rough
        The rows whose data are too few or too skewed for their intervals to be relied on.
    """

    command = "compare"
    question = "Which is best, and what does a wrong choice cost?"

    def __init__(
        self,
        outcome: Outcome,
        cells: list[tuple[str, ...]],
        labels: list[str],
        questions: Questions,
        interval: float,
        notes: list[str],
        is_badly_split: bool,
    ) -> None:
        super().__init__(outcome.posterior, outcome.assumed, interval, [*notes, *outcome.notes])
        self._outcome, self._labels, self._asked = outcome, labels, questions
        self._unscaled = ("prob_best", "expected_loss", "prob_above", "prob_within_margin")
        self._unscaled += tuple(name for name in outcome.shown if name != "unadjusted")
        self._is_badly_split = is_badly_split
        self.rough = [labels[i] for i in np.flatnonzero(outcome.is_rough)]
        if self.rough:
            self.notes.append(
                f"The data of {first_of(self.rough)} are too few or too skewed to tell much, so "
                "the intervals and the chance of being best are rough."
            )
        self._is_segmented, self._arms = len(cells[0]) > 1, [cell[-1] for cell in cells]
        # For each segment, the places of its arms in the batch.
        self._segments: dict[str, list[int]] = {}
        for i, cell in enumerate(cells):
            self._segments.setdefault(cell[0] if self._is_segmented else "", []).append(i)
        controls = (arm for arm in self._arms if arm.casefold() == "control")
        fullest = max(self._segments.values(), key=len)
        if len(fullest) > limits.MAX_ARMS:
            raise LimitError(TOO_MANY_ARMS)
        if len(fullest) < 2:
            raise PlainBayesError(
                "No segment has two arms to compare. Check the column of segments."
            )
        self._ranking = Ranking(outcome, self._segments, questions)
        self.baseline = questions.baseline or next(controls, self._arms[fullest[0]])
        self._has_differences = len(cells) - len(self._segments) <= limits.MAX_DIFFERENCES
        if not self._has_differences:
            rule = (
                "Differences, lifts, margins and the worth of more trials are given for at most "
                f"{limits.MAX_DIFFERENCES} pairs of arms. For them, give fewer segments or arms."
            )
            if self._asked.margin is not None or self._asked.more:
                raise LimitError(rule)
            self.notes.append(rule)

    @property
    def _error(self) -> float:
        return self._outcome.values.error

    @property
    def best(self) -> str | dict[str, str | None] | None:
        """The arm with the least expected loss; with segments, a dict of them.

        It is None where that arm leads only because of the default prior.
        """
        choices = self._ranking.choices.items()
        return self._by_segment(
            {x: None if self._ranking.is_prior_led(x) else self._arms[i] for x, i in choices}
        )

    @cached_property
    def differences(self) -> Table:
        """Each arm's difference from the baseline, and the chance that it is above 0, or small."""

        def rows(label: str, value: Distribution, base: Distribution) -> Rows:
            difference, margin = value - base, self._asked.margin
            more = {"prob_above": value.prob_gt(base)}
            if margin is not None:
                more["prob_within_margin"] = difference.cdf(margin) - difference.cdf(-margin)
            return self._describe([label], difference, **more)

        return self._table_of_pairs(f"difference from {self.baseline}", rows)

    @cached_property
    def lifts(self) -> Table:
        """Each arm's relative difference from the baseline, where that is surely above 0."""

        def rows(label: str, value: Distribution, base: Distribution) -> Rows:
            return self._describe([label], value / base - 1) if base.cdf(0) < 1e-3 else {}

        note = "A lift of 0.1 is 10% more."
        if isinstance(self._outcome, Measurements):
            note += " It has no mean or sd, since the baseline could just be 0."
        return self._table_of_pairs(f"lift over {self.baseline}", rows, note)

    @cached_property
    def worth_of_more(self) -> float | dict[str, float] | None:
        """The expected value of sample information: how far `more` trials should cut the loss."""
        return self._by_segment(self._ranking.worths) if self._ranking.worths else None

    @property
    def answer(self) -> str:
        chances, losses = self._ranking.standings
        if self._is_segmented:
            winners = [i for name, i in self._ranking.choices.items() if self._ranking.is_won(name)]
            wins = Counter(self._arms[i] for i in winners).most_common(ARMS_NAMED)
            level = len(self._segments) - len(winners)
            if not winners:
                return "No arm is ahead of the others in any segment."
            rest = f" In {level:,} more there is a tie, or only one arm, or too little data."
            return (
                f"Of {len(winners):,} segments, the best choice is "
                f"{', '.join(f'{arm} in {count:,}' for arm, count in wins)}. "
                f"The choice is at least {SURE:.0%} sure in "
                f"{np.count_nonzero(chances[winners] >= SURE):,} of them."
            ) + rest * bool(level)
        choice, quantity = self._ranking.choices[""], self._outcome.quantity
        lead = "is best" if self._ranking.is_sure("") else "is the best choice so far"
        if not self._ranking.is_ahead(""):
            lead = "is tied for best"
        text = (
            f"{self._arms[choice]} {lead}: the chance that its {quantity} is the "
            f"{'lowest' if self._asked.lower_is_better else 'highest'} is "
            f"{percent(chances[choice])}. Choosing it has an expected loss of "
            f"{rounded(losses[choice], digits=2)} in the {quantity}."
        )
        if self._ranking.is_prior_led(""):
            text = (
                f"It is too soon to choose. {self._arms[choice]} has the least expected loss, "
                f"{rounded(losses[choice], digits=2)}, but only because of the default prior: its "
                "own data do not put it ahead. Add data, or give a prior that fits what you know."
            )
        return text + self._on_more(lambda worth: rounded(worth, digits=2))

    def _on_more(self, write: Callable[[float], str]) -> str:
        if not self._asked.more:
            return ""
        worth, loss = (
            self._ranking.worths[""],
            self._ranking.standings[1][self._ranking.choices[""]],
        )
        cut = write(worth) if worth > _SLIGHT * loss > 0 else "almost nothing"
        return (
            f" Another {self._asked.more:,} {self._outcome.unit} in each arm should cut that "
            f"loss by {cut}."
        )

    def tables(self) -> list[Table]:
        tables = [self.summary(), self.differences, self.lifts, self._table_of_worths()]
        return [table for table in tables if table]

    def _table_of_worths(self, write: Callable[[float], object] = float) -> Table:
        worths = self._ranking.worths if self._is_segmented else {}
        return Table(
            {x: {f"loss saved by {self._asked.more:,} more": write(worths[x])} for x in worths}
        )

    def _report_blocks(self) -> list[str | Table]:
        outcome, mass, is_share = self._outcome, self.interval, self._outcome.is_share
        arms = plain_table(self.summary(), "Arm", outcome.quantity, mass, is_share)
        arms.notes = (
            "The expected loss is how far an arm falls short of the best one, on average over "
            "all that the data leave possible.",
        )
        against = f"Against {self.baseline}"
        tables = [
            arms,
            plain_table(self.lifts, against, "lift", mass, True),
            plain_table(self.differences, against, "difference", mass, is_share),
            self._table_of_worths(self._plain_amount),
        ]
        advice = self._advice_by_segment() if self._is_segmented else self._recommendation()
        if self._is_badly_split:
            advice = f"Check how the arms were assigned first. If that is sound, then: {advice}"
        return plain_blocks(self, advice, *tables)

    def _advice_by_segment(self) -> str:
        sure = [
            f"“{self._arms[i]}” in “{name}”"
            for name, i in self._ranking.choices.items()
            if self._ranking.is_won(name) and self._ranking.is_sure(name)
        ]
        if len(sure) > ARMS_NAMED:
            return self.answer
        if not sure:
            return "No arm is surely the best in any segment yet."
        rest = len(self._segments) - len(sure)
        return f"Choose {', '.join(sure)}." + bool(rest) * (
            f" In {rest:,} other segment{'s' * (rest > 1)}, no arm is surely the best yet."
        )

    def _recommendation(self) -> str:
        choice, outcome = self._ranking.choices[""], self._outcome
        arm, (chance, loss) = (
            f"“{self._arms[choice]}”",
            (x[choice] for x in self._ranking.standings),
        )
        if self._ranking.is_prior_led(""):
            return "It is too soon to choose: an arm has too little data to show where it stands."
        if not self._ranking.is_ahead(""):
            lead = f"There is no winner yet: {arm} is tied for best."
        elif not self._ranking.is_sure(""):
            doubt = "not surely" if chance < SURE else "the figures are rough"
            lead = f"{arm} is ahead, but {doubt}. Choose it if you must choose now."
        else:
            lead = f"Choose {arm}."
        text = (
            f"{lead} The chance that its {outcome.quantity} is the "
            f"{'lowest' if self._asked.lower_is_better else 'highest'} is {percent(chance)}."
        )
        lifts = plain_table(self.lifts, "", "lift", self.interval, True)
        if self._labels[choice] in lifts and not self.rough:
            lift, likely = lifts[self._labels[choice]].values()
            text += f" Its lift over “{self.baseline}” is about {lift} (likely {likely})."
        more = self._on_more(self._plain_amount)
        return f"{text} Its expected loss is {self._plain_amount(loss)}.{more}"

    def _plain_amount(self, loss: float) -> str:
        """A loss that is far below the digits of any row needs no figure."""
        return (
            "almost nothing" if loss < self._least_shown else amount(loss, self._outcome.is_share)
        )

    @cached_property
    def _least_shown(self) -> float:
        return 1e-4 * min(row["upper"] - row["lower"] for row in self.summary().values())

    def explain(self) -> Derivation:
        chances, losses = self._ranking.standings
        sign = ", after a change of sign" * self._asked.lower_is_better
        best = Step(
            f"The arms are independent, with densities f and cdfs F{sign}. An arm is best where "
            "all the others fall below it, which is one integral",
            template(
                "P(i is best) = ∫ f_i(x) · ∏_(j≠i) F_j(x) dx",
                r"P(i \text{{ is best}}) = \int f_i(x) \prod_{{j \ne i}} F_j(x) \, dx",
            ),
            for_arms("P({} is best) = {}", self._labels, chances),
        )
        loss = Step(
            "An arm's expected loss is how far it falls short of the best, on average",
            template(
                "loss(i) = ∫ F_i(x) · (1 − ∏_(j≠i) F_j(x)) dx",
                r"\text{{loss}}(i) = \int F_i(x) \left(1 - \prod_{{j \ne i}} F_j(x)\right) dx",
            ),
            for_arms("loss({}) = {}", self._labels, losses),
        )
        return self._outcome.explain() + Derivation([best, loss])

    @cached_property
    def _pairs(self) -> list[tuple[str, Distribution, Distribution]]:
        """Each other arm's label and posterior, and the posterior of its segment's baseline."""
        if not self._has_differences:
            return []
        values = self._outcome.values
        return [
            (self._labels[arm], values[arm], values[base])
            for arms in self._segments.values()
            for base in arms
            if self._arms[base] == self.baseline
            for arm in arms
            if arm != base
        ]

    def _table_of_pairs(self, heading: str, describe: Callable[..., Rows], *notes: str) -> Table:
        """The choice stands without these rows, so one that cannot be had is only noted."""
        rows: Rows = {}
        for pair in self._pairs:
            try:
                rows |= describe(*pair)
            except AccuracyError:
                self.notes.append(
                    f"The {heading} is left out for {pair[0]}, as it cannot be found accurately."
                )
        return self._table(rows, *notes, heading=heading)

    def _by_segment(self, values: dict[str, T]) -> T | dict[str, T]:
        return values if self._is_segmented else values[""]

    def _rows(self) -> Rows:
        chances, losses = self._ranking.standings
        more = {"prob_best": chances, "expected_loss": losses, **self._outcome.shown}
        return self._describe(self._labels, self._outcome.values, **more)

    def _facts(self) -> Facts:
        facts: dict[str, object] = {"best": self.best, "baseline": self.baseline}
        facts |= {"difference": self.differences.rows, "lift": self.lifts.rows, "rough": self.rough}
        if self._asked.margin is not None:
            facts["margin"] = self._asked.margin
        if self._asked.more:
            facts |= {"more": self._asked.more, "worth_of_more": self.worth_of_more}
        return facts

    def _draw(self) -> Axes:
        has_one_difference = len(self._pairs) == 1
        height = 3.4 + 0.1 * np.clip(len(self._labels) - 12, 0, 28)
        left, *right = plots.panels(2 if self.differences else 1, size=(4.8, height))
        shown = {"interval": self.interval, "xlabel": self._outcome.quantity}
        self._outcome.values.plot(left, label=self._labels, **shown)
        for ax in right:
            if has_one_difference:
                _, value, base = self._pairs[0]
                (value - base).plot(ax, interval=self.interval, color="0.3")
            else:
                draw_rows(self.differences, ax, color="0.3")
            ax.axvline(0, color=plots.GREY, linewidth=1, linestyle="--")
            if self._outcome.is_share:
                percent_axis(ax.xaxis, "")
            units = ", in percentage points" * self._outcome.is_share
            plots.finish(ax, f"difference from {self.baseline}{units}")
        if self._outcome.is_share:
            percent_axis(left.xaxis)
        return left
