"""What is each small group's rate, borrowing from the rest?"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Unpack

import numpy as np

from plainbayes.analyses.arguments import CHANCE, if_given
from plainbayes.analyses.meta_analysis import MetaAnalysis, read_studies
from plainbayes.analyses.outcomes import YesNo
from plainbayes.analyses.plain_tables import percent_axis, plain_blocks, plain_table
from plainbayes.analyses.result import Facts, Result, Rows, draw_rows
from plainbayes.data.request import Data, Options, option
from plainbayes.data.totals import read_totals
from plainbayes.display import plots
from plainbayes.display.tables import Table
from plainbayes.display.text import rounded
from plainbayes.distributions import Beta, Binomial, Distribution, LogNormal
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.inference.posterior import Posterior
from plainbayes.model import Model
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ASSUMED = (
    "the groups' rates come from one Beta distribution, whose mean is uniform from 0 to 1 and "
    "whose strength, in trials, is LogNormal(4, 3): likely anywhere from 0.4 to 7,600."
)
_POPULATION = ("mean", "strength")


def pool(
    data: Data,
    *,
    group: str,
    successes: str | None = None,
    trials: str | None = None,
    estimate: str | None = None,
    error: str | None = None,
    tol: float | None = 1e-3,
    interval: float = 0.9,
    **reading: Unpack[Options],
) -> Pooled | MetaAnalysis:
    """Each group's rate, drawn toward the others' as far as the data show that groups are alike.

    This is partial pooling, by a hierarchical Beta-Binomial model. Of estimates, it is a
    random-effects meta-analysis.

    Parameters
    ----------
    data
        A dataframe or a path.
    group, successes, trials
        Its columns. Without `trials`, a row is one trial.
    estimate, error
        Or, with a row for each study, the columns of its estimate and its standard error.
    tol
        The error allowed, in standard deviations. The default is about what the table shows;
        None aims as a `Model` does by default.
    reading
        See `plainbayes.data.request.Options`.

    Examples
    --------
    >>> pool("wards.csv", group="ward", successes="infected", trials="patients")  # doctest: +SKIP
    """
    m = Model(tol=if_given(tol, "The tolerance", CHANCE))
    if estimate is not None and error is not None and successes is None and trials is None:
        totals = read_studies(data, group, estimate, error, reading)
    elif successes is not None and estimate is None and error is None:
        totals = read_totals(data, YesNo.request([group], successes, trials), **reading)
    else:
        raise PlainBayesError(
            f"Name the outcome with {option('successes', 'COLUMN')} and perhaps --trials, or else "
            "with both --estimate and --error."
        )
    labels = [label for (label,) in totals.labels]
    if len(labels) < 2:
        raise PlainBayesError(
            f"Pooling needs at least two groups, but {group!r} has only {labels[0]!r}."
        )
    if successes is None:
        return MetaAnalysis(m, labels, totals, interval)
    wins, tries = YesNo.counts(totals.sums)
    m.mean = Beta(1, 1)
    m.strength = LogNormal(4, 3)
    m.rate = Beta(m.mean * m.strength, (1 - m.mean) * m.strength).each(labels)
    m.successes = Binomial(tries, m.rate)
    return Pooled(m.given(successes=wins), m.rate, labels, wins, tries, interval, totals.notes)


class Pooled(Result):
    """A row for each group, with its "successes", "trials" and "raw" rate too."""

    command = "pool"
    question = "What is each group's rate, borrowing from the rest?"
    _unscaled = ("successes", "trials")

    def __init__(
        self,
        posterior: Posterior,
        rate: Expression,
        labels: list[str],
        wins: Array,
        tries: Array,
        interval: float,
        notes: tuple[str, ...],
    ) -> None:
        super().__init__(posterior, _ASSUMED, interval, notes)
        self._rate, self._labels, self._wins, self._tries = rate, labels, wins, tries
        self._raw = np.divide(wins, tries, out=np.full(len(wins), np.nan), where=tries > 0)

    @cached_property
    def population(self) -> Table:
        """The "mean" of all groups' rates, and the "strength" of the pull toward it, in trials."""
        mean, strength = (self._describe([x], self.posterior[x]) for x in _POPULATION)
        return self._table(mean | strength)

    @property
    def answer(self) -> str:
        return self._sentence(self.summary(), self.population, "mean")

    def _report_blocks(self) -> list[str | Table]:
        groups, population = (
            plain_table(table, "Group", "rate", self.interval, True)
            for table in (self.summary(), self.population)
        )
        return plain_blocks(self, self._sentence(groups, population, "Rate"), groups)

    def _sentence(self, table: Table, population: Table, column: str) -> str:
        means = self._means
        low, high = (self._labels[i] for i in (means.argmin(), means.argmax()))
        return (
            f"Pooled, the rates of the {len(means):,} groups run from {table.shown(low, column)} "
            f"({low}) to {table.shown(high, column)} ({high}). Each is drawn toward the typical "
            f"rate of {population.shown('mean', column)}, as if by about "
            f"{rounded(self.population['strength']['median'], digits=2)} more trials."
        )

    @cached_property
    def _distinct(self) -> tuple[Array, Distribution, Array]:
        """Groups with the same counts share a posterior.

        This gives the first of each such set, their posteriors, and which set each group is in.
        """
        counts = np.column_stack([self._wins, self._tries])
        _, first, which = np.unique(counts, axis=0, return_index=True, return_inverse=True)
        rates = self.posterior[self._rate[[self._labels[i] for i in first]]]
        return first, rates, which.ravel()  # NumPy 2.0.0 gives a column.

    @cached_property
    def _error(self) -> float:
        _, rates, _ = self._distinct
        return max(
            rates.error, rates.quantile_error, *(self.posterior[x].error for x in _POPULATION)
        )

    def _rows(self) -> Rows:
        first, rates, which = self._distinct
        data = {
            "raw": np.where(self._tries > 0, self._raw, None)[first],
            "successes": self._wins[first].astype(int),
            "trials": self._tries[first].astype(int),
        }
        rows = list(self._describe([str(i) for i in first], rates, **data).values())
        return {label: rows[i] for label, i in zip(self._labels, which, strict=True)}

    def _facts(self) -> Facts:
        return {"population": self.population.rows}

    @property
    def _means(self) -> Array:
        return np.array([row["mean"] for row in self.summary().values()])

    def _draw(self) -> Axes:
        left, right = plots.panels(2, size=(4.8, 3.4 + 0.08 * min(len(self._labels), 40)))
        draw_rows(self.summary(), left, "mean", label="pooled", raw=self._raw, xlabel="rate")
        typical = self.population["mean"]["mean"]
        percent_axis(left.xaxis)
        percent_axis(right.yaxis)
        return plots.shrinkage(self._tries, self._raw, self._means, typical, right)
