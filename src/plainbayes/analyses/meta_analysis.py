"""What do several studies say together? The random-effects, or Normal-Normal, model."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from plainbayes.analyses.arguments import POSITIVE
from plainbayes.analyses.plain_tables import plain_blocks, plain_table
from plainbayes.analyses.result import Facts, Result, Rows
from plainbayes.data.request import MEASUREMENT, Data, Options, Request, Totals, option
from plainbayes.data.totals import read_totals
from plainbayes.display import plots
from plainbayes.display.tables import Table
from plainbayes.display.text import percent
from plainbayes.distributions import Distribution, Flat, HalfNormal, Normal
from plainbayes.errors import PlainBayesError
from plainbayes.inference.answers.summary import worst_error
from plainbayes.inference.answers.vectors import marginals_of
from plainbayes.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_STUDIES = 5
_MOST_IN_FOREST = 36
# The last row of a published table, which is no study, though it is not the sum of the others.
_SUMMARY = re.compile(
    r"(overall|pooled|combined|summary|(sub|grand )?total|all|average|mean"
    r"|(random|fixed|common)[ -]effects?)"
    r"( (effect|estimate|studies|model))?\W*(\(.*\))?",
    re.IGNORECASE,
)


def read_studies(data: Data, group: str, estimate: str, error: str, reading: Options) -> Totals:
    """Each study's "estimate" and "error"."""
    numbers = {"estimate": (estimate, MEASUREMENT), "error": (error, POSITIVE)}
    # Estimates that add up to another do so by chance.
    totals = read_totals(data, Request([group], numbers), **reading | {"keep_totals": True})
    for (label,), rows in zip(totals.labels, totals.sums["rows"], strict=True):
        if rows > 1:
            raise PlainBayesError(
                f"{rows:,.0f} rows are called {label!r}. Give each study one row and its own name."
            )
        if _SUMMARY.fullmatch(label) and not reading.get("keep_totals"):
            raise PlainBayesError(
                f"The row called {label!r} looks like a summary of the others. Delete it or, if it "
                f"is a study, give {option('keep_totals')}."
            )
    return totals


class MetaAnalysis(Result):
    """A row for each study's effect, with its own "estimate" and "error" too."""

    command = "pool"
    question = "What do the studies say together?"
    _unscaled = ("prob_above",)

    def __init__(self, m: Model, labels: list[str], totals: Totals, interval: float) -> None:
        estimates, errors = totals.sums["estimate"], totals.sums["error"]
        # Scaled to the data, so that units and origin do not matter.
        scale = 2 * np.hypot(estimates.std(ddof=1), np.median(errors))
        m.mean = Flat()
        m.spread = HalfNormal(scale)
        m.effect = Normal(m.mean, m.spread).each(labels)
        m.estimate = Normal(m.effect, errors)
        assumed = (
            "the studies' effects come from one Normal distribution, whose mean is flat and whose "
            f"sd, the spread, is HalfNormal({scale:.3g}): twice as wide as the estimates' scatter "
            "and their typical error together. Each estimate misses its effect by a Normal error."
        )
        super().__init__(m.given(estimate=estimates), assumed, interval, totals.notes)
        self._labels, self._data = labels, {"estimate": estimates, "error": errors}
        self._new = Normal(m.mean, m.spread)
        if len(labels) < _FEW_STUDIES:
            self.notes.append(
                f"{len(labels)} studies are too few to show their spread well, so the prior on it "
                "bears on every interval."
            )

    @cached_property
    def prediction(self) -> Distribution:
        """The true effect in a new study, before that study's own error."""
        return self.posterior.predict(self._new)

    @cached_property
    def population(self) -> Table:
        """The "mean" effect, the "spread" between studies, and the effect in a "new study"."""
        rows = self._describe(["mean"], mean := self.posterior["mean"], prob_above=mean.sf(0))
        rows |= self._describe(["spread"], self.posterior["spread"])
        rows |= self._describe(["new study"], self.prediction, prob_above=self.prediction.sf(0))
        return self._table(rows, "prob_above is the chance that it is above 0.")

    @property
    def answer(self) -> str:
        table = self.population
        return (
            f"Across {len(self._labels):,} studies, the mean effect is "
            f"{table.shown('mean', 'mean')}, {self._likely('mean', table)}; the chance that it is "
            f"above 0 is {percent(table['mean']['prob_above'])}. The studies' true effects differ "
            f"with an sd of about {table.shown('spread', 'median')}, so that of a new study is "
            f"less sure, {self._likely('new study', table)}."
        )

    def tables(self) -> list[Table]:
        return [self.population, self.summary()]

    @cached_property
    def _effects(self) -> Distribution:
        return marginals_of(self.posterior["effect"])

    @cached_property
    def _error(self) -> float:
        parts = self._effects, self.posterior["mean"], self.posterior["spread"], self.prediction
        return worst_error(parts)

    def _rows(self) -> Rows:
        return self._describe(self._labels, self._effects, **self._data)

    def _facts(self) -> Facts:
        return {"population": self.population.rows}

    def _report_blocks(self) -> list[str | Table]:
        names = "Mean effect", "Spread between studies (sd)", "Effect in a new study"
        rows = {
            name: {key.replace("prob_above", "prob_positive"): x for key, x in row.items()}
            for name, row in zip(names, self.population.values(), strict=True)
        }
        rows[names[1]]["mean"] = rows[names[1]]["median"]  # As in the sentence.
        together = plain_table(Table(rows), "", "estimate", self.interval, False)
        studies = plain_table(self.summary(), "Study", "pooled effect", self.interval, False)
        mean, _, new = (list(row.values()) for row in together.values())
        advice = (
            f"Across {len(self._labels):,} studies, the mean effect is about {mean[0]} (likely "
            f"{mean[1]}), and the chance that it is above 0 is {mean[2]}. Effects differ from "
            f"study to study, so in a new one it is likely to be {new[1]}."
        )
        return plain_blocks(self, advice, together, studies)

    def _draw(self) -> Axes:
        """A forest plot. Of many studies it shows some, evenly spaced by their effects."""
        table, count = self.summary(), len(self._labels)
        shown, title = np.arange(count), None
        if count > _MOST_IN_FOREST:
            ranks = np.linspace(0, count - 1, _MOST_IN_FOREST).round().astype(int)
            shown = np.argsort(self._effects.mean())[ranks]
            title = f"{_MOST_IN_FOREST} of the {count:,} studies, in order"
        rows = [table[self._labels[i]] for i in shown]
        mean, new = self.population["mean"], self.population["new study"]
        (ax,) = plots.panels(1, size=(7.5, 1.8 + 0.3 * (len(shown) + 2)))
        names = [*(self._labels[i] for i in shown), "mean effect", "a new study"]
        centres, lower, upper = (
            [row[x] for row in [*rows, mean, new]] for x in ("mean", "lower", "upper")
        )
        plots.intervals(
            names, centres, lower, upper, ax, label=f"pooled, {plots.central(self.interval)}"
        )
        own = Normal(self._data["estimate"][shown], self._data["error"][shown])
        above, end = np.arange(len(shown)) - 0.28, len(shown)
        ax.hlines(above, *own.interval(self.interval), color="0.7", linewidth=1)
        ax.plot(own.mean(), above, "s", color="0.4", markersize=3.5, label="the study alone")
        corners = [mean[x] for x in ("lower", "mean", "upper", "mean")]
        ax.fill(corners, end + np.array([0, -0.3, 0, 0.3]), color="C0", zorder=3)
        ax.axhline(end - 0.55, color="0.8", linewidth=0.8)
        if ax.get_xlim()[0] < 0 < ax.get_xlim()[1]:
            ax.axvline(0, color=plots.GREY, linewidth=1, linestyle="--", zorder=0)
        return plots.finish(ax, "effect", title=title)
