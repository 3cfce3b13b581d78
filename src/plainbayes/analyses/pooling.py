"""What is each small group's rate, borrowing from the rest?"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Unpack

import numpy as np

from plainbayes.analyses.arguments import CHANCE, if_given
from plainbayes.analyses.outcomes import YesNo
from plainbayes.analyses.result import Facts, Result, Rows, draw_rows
from plainbayes.data.request import Data, Options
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
    successes: str,
    trials: str | None = None,
    tol: float | None = 1e-3,
    interval: float = 0.9,
    **reading: Unpack[Options],
) -> Pooled:
    """Each group's rate, drawn toward the others' as far as the data show that groups are alike.

    This is partial pooling, by a hierarchical Beta-Binomial model.

    Parameters
    ----------
    data
        A dataframe or a path.
    group, successes, trials
        Its columns. Without `trials`, a row is one trial.
    tol
        The error allowed, in standard deviations. The default is about what the table shows;
        None aims as a `Model` does by default.
    reading
        See `plainbayes.data.request.Options`.

    Examples
    --------
    >>> pool("wards.csv", group="ward", successes="infected", trials="patients")  # doctest: +SKIP
    """
    totals = read_totals(data, YesNo.request([group], successes, trials), **reading)
    labels = [label for (label,) in totals.labels]
    wins, tries = YesNo.counts(totals.sums)
    if len(labels) < 2:
        raise PlainBayesError(
            f"Pooling needs at least two groups, but {group!r} has only {labels[0]!r}."
        )
    m = Model(tol=if_given(tol, "The tolerance", CHANCE))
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
        table, means = self.summary(), self._means
        low, high = (self._labels[i] for i in (means.argmin(), means.argmax()))
        return (
            f"Pooled, the rates of the {len(means):,} groups run from {table.shown(low, 'mean')} "
            f"({low}) to {table.shown(high, 'mean')} ({high}). Each is drawn toward the typical "
            f"rate of {self.population.shown('mean', 'mean')}, as if by about "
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
        return max(rates.quantile_error, *(self.posterior[x].error for x in _POPULATION))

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
        return plots.shrinkage(self._tries, self._raw, self._means, typical, right)
