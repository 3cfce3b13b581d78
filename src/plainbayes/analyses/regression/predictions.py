"""What a regression predicts for new rows, whose groups need not have been seen."""

from __future__ import annotations

import os
from collections.abc import Iterator

import numpy as np

from plainbayes.analyses.regression.declaration import Declaration
from plainbayes.analyses.regression.formula import readings_of
from plainbayes.analyses.regression.traced import Traced
from plainbayes.analyses.regression.variables import listing
from plainbayes.data.columns import Tabular, read_columns
from plainbayes.data.request import Options
from plainbayes.display.tables import Table
from plainbayes.display.text import rounded
from plainbayes.distributions import Distribution
from plainbayes.errors import PlainBayesError
from plainbayes.inference.answers.summary import note_on_error
from plainbayes.inference.posterior import Posterior
from plainbayes.numerics import Array
from plainbayes.numerics.estimates import Estimate

_MOST_COLUMNS_SHOWN = 4
# Digits below this share of an sd are of no use.
_FINEST = 2e-3


class Predictions:
    """The questions of a posterior about some new rows.

    A new group is one more member of its effects, with no data, so the model is declared again.
    """

    def __init__(
        self,
        declaration: Declaration,
        posterior: Posterior,
        rows: Tabular,
        with_trials: bool,
        options: Options,
    ) -> None:
        self._study = study = declaration.study
        trials = [study.outcome.trials] if with_trials and study.outcome.trials else []
        names = study.formula.readings | readings_of(trials) or study.outcome.readings
        wanted = {name: study.data.readings[name] for name in names}
        self._data = read_columns(rows, wanted, **options | {"keep_totals": True})
        self._notes = list(self._data.notes)
        skipped = np.setdiff1d(range(self._data.size), self._data.rows)
        if isinstance(rows, str | os.PathLike):  # A file may end in blank rows.
            skipped = skipped[skipped < self._data.rows[-1]]
        if len(skipped) and not options.get("skip_missing"):
            raise PlainBayesError(
                f"Row {skipped[0] + 1:,} of the new rows has no value in {listing(list(wanted))}. "
                "Fill it in, or leave it out."
            )
        known = len(self._notes)
        for name, grouping in {each.name: each for each in study.groupings}.items():
            labels = (grouping.labels(data).value for data in (self._data, study.data))
            if new := np.setdiff1d(*labels).tolist():
                self._notes.append(f"New to {name}, and so less certain: {listing(new, 5)}.")
        if len(self._notes) > known:
            declaration = Declaration(study, declaration.priors, self._data)
            posterior = declaration.solved()
        self._declaration, self._posterior = declaration, posterior

    def means(self) -> Distribution:
        return self._posterior[self._declaration.mean_of(self._data)]

    def outcomes(self) -> Distribution:
        if self._study.outcome.kind != "ordinal":
            return self._codes()
        scores = self._study.outcome.scores
        if np.ptp(gaps := np.diff(scores)) == 0:
            return self._codes() * gaps[0] + scores[0]
        declaration = Declaration(self._study, self._declaration.priors, self._data)
        codes = declaration.program.declare(
            "new codes", Traced(declaration.outcome_of(self._data), "")
        ).value
        steps = (gap * (codes > k) for k, gap in enumerate(gaps))
        return declaration.solved()[sum(steps, scores[0])]

    def table(self, mass: float) -> Table:
        """Each category's chance; or else the mean with its interval, and a new outcome's."""
        outcome, levels = self._study.outcome, levels_of(mass)
        if outcome.kind == "ordinal":
            new = self._codes()
            columns = {f"P({x})": new.pmf(k) for k, x in enumerate(outcome.categories)}
            error, note = new.error, f"The chance of each value of {outcome.variable.name}."
        else:
            linked = self._posterior[self._declaration.linked_mean_of(self._data)]
            middle, lower, upper = outcome.family.inverse_link(linked.quantile(levels))
            columns = {"expected": middle, "lower": lower, "upper": upper}
            what = outcome.quantity if outcome.is_chance else f"the mean of {outcome.quantity}"
            error = linked.quantile_error
            note = f"Expected is {what}, with its {100 * mass:.10g}% interval."
            if not outcome.is_chance:
                new = self._codes()
                columns |= zip(["new lower", "new upper"], new.quantile(levels[1:]), strict=True)
                error, note = max(error, new.quantile_error), f"{note} New is for one outcome."
        notes = [note, *self._notes, *self._on_extrapolation()]
        return table_of(self._labels(), columns, error, notes, "prediction")

    def _on_extrapolation(self) -> Iterator[str]:
        for name in readings_of(self._study.formula.predictors):
            new, old = self._data.values[name], self._study.data.values[name]
            if new.dtype.kind != "U" and (new.min() < old.min() or new.max() > old.max()):
                yield f"Some rows are outside the data's {name}, {old.min():g} to {old.max():g}."

    def _codes(self) -> Distribution:
        return self._posterior.predict(self._declaration.outcome_of(self._data))

    def _labels(self) -> list[str]:
        """Each row's place, and its values if they are few."""
        columns = [x.tolist() for x in self._data.values.values()]
        columns = columns if len(columns) <= _MOST_COLUMNS_SHOWN else []
        return [
            ", ".join([f"{place + 1}:", *map(rounded, cells)]).replace(":,", ":", 1).rstrip(":")
            for place, *cells in zip(self._data.rows.tolist(), *columns, strict=True)
        ]


def levels_of(mass: float) -> Array:
    """Those of the median and of a central interval, as a column."""
    return np.array([[1], [1 - mass], [1 + mass]]) / 2


def table_of(
    labels: list[str], columns: dict[str, Array], error: float, notes: list[str], heading: str
) -> Table:
    """Columns of chances, or a median with a "lower" and an "upper" about three sds apart."""
    cells = zip(*(column.tolist() for column in columns.values()), strict=True)
    rows = {x: dict(zip(columns, row, strict=True)) for x, row in zip(labels, cells, strict=True)}
    share = max(error, _FINEST) / 3
    errors = dict.fromkeys(rows, share)
    for label, row in rows.items() if "upper" in columns else ():
        # In a skewed row, each side has an error of its own size.
        middle = next(iter(row.values()))
        errors[label] = 2 * share * min(middle - row["lower"], row["upper"] - middle)
        row |= {name: Estimate(x, 2 * share * abs(x - middle)) for name, x in row.items()}
    return Table(rows, errors, [*notes, *note_on_error(error)], heading=heading)
