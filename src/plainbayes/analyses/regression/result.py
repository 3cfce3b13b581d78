"""A fitted regression: its sentence, tables and plots, and the questions that it answers."""

from __future__ import annotations

import copy
import os
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np

from plainbayes.analyses.regression import plotting
from plainbayes.analyses.regression.averages import Averages, Change
from plainbayes.analyses.regression.declaration import Declaration
from plainbayes.analyses.regression.predictions import Predictions, levels_of, table_of
from plainbayes.analyses.regression.priors import Priors
from plainbayes.analyses.regression.study import Study
from plainbayes.analyses.result import Facts, Result, Rows
from plainbayes.data.columns import Tabular
from plainbayes.data.request import Options
from plainbayes.display.formulas import listed
from plainbayes.display.tables import Table
from plainbayes.distributions import Distribution
from plainbayes.errors import AccuracyError, LimitError, PlainBayesError
from plainbayes.expressions import as_expression
from plainbayes.inference.answers.summary import errors_of, note_on_error, worst_error
from plainbayes.inference.checks.finding import Finding

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from plainbayes.inference.checks.calibration import Check
    from plainbayes.inference.checks.loo import Loo
    from plainbayes.inference.checks.sensitivity import Sensitivity

_EFFECTS_IN_ANSWER = 3


class Regression(Result):
    """A row for each coefficient, spread of group effects, and unknown of the family.

    Attributes
    ----------
    model
        The ordinary model behind it, in which each row is a name: `fit.model["x"] > 0`.
    data
        The columns as they were read, without any rows that were left out.
    """

    command = "regress"
    question = "How does an outcome depend on other columns?"

    def __init__(self, study: Study, priors: Priors, interval: float) -> None:
        self._study, self._declaration = study, Declaration(study, priors)
        self.model, self.data = self._declaration.program.model, study.data.values
        super().__init__(self._declaration.solved(), priors.in_words(), interval, study.notes)
        self._averages = Averages(self._declaration, self.posterior)
        self._appended: dict[str, Table] = {}

    def predict(
        self,
        new_rows: Tabular,
        kind: Literal["outcome", "mean"] = "outcome",
        **reading: Unpack[Options],
    ) -> Distribution:
        """A joint vector with a member for each row: a new outcome, or its mean.

        A group that was not seen gets an effect of its own, drawn as the others were. The mean of
        a binomial outcome is the chance of a success.

        Parameters
        ----------
        new_rows
            A dataframe, a path, or a dict of columns, with the columns right of the `~`.
        """
        if kind not in ("outcome", "mean"):
            raise PlainBayesError(f"kind must be 'outcome' or 'mean', not {kind!r}.")
        found = Predictions(self._declaration, self.posterior, new_rows, kind == "outcome", reading)
        return found.outcomes() if kind == "outcome" else found.means()

    def predictions(self, new_rows: Tabular, **reading: Unpack[Options]) -> Table:
        """A table of what `predict` gives, with a line for each row."""
        found = Predictions(self._declaration, self.posterior, new_rows, False, reading)
        return found.table(self.interval)

    def effect(self, column: str) -> Distribution:
        """The change in the mean outcome with a column, averaged over the data's rows.

        For numbers it is the slope; or with only two values, or a term that has no slope somewhere,
        the difference from least to greatest. For labels it is the difference from the baseline:
        a batch if there are several, of which "colour[red]" is one.
        """
        changes = self._averages.changes_named(column)
        found = self._averages.effects(changes)
        return found[0] if len(changes) == 1 else found

    @cached_property
    def effects(self) -> Table:
        """The median and interval of each predictor's `effect`, whose mean may be infinite."""
        changes, quantity = self._averages.changes, self._study.outcome.quantity
        if not changes:
            return Table({})
        try:
            found = self._averages.effects(changes)
            middle, lower, upper = found.quantile(levels_of(self.interval))
        except (AccuracyError, LimitError) as error:
            self.notes.append(f"The effects on {quantity} are left out. {error}")
            return Table({})
        return table_of(
            [x.label for x in changes],
            {"median": middle, "lower": lower, "upper": upper},
            found.quantile_error,
            [f"The average change in {quantity}: per unit, or from the baseline."],
            "effect",
        )

    def groups(self) -> Table:
        """How far each group's intercept and slopes are from the common ones."""
        found = [(x, self.posterior[effects]) for x, effects in self._declaration.group_effects()]
        if not found:
            raise PlainBayesError("The formula has no groups. Add a term such as (1 | site).")
        return self._of(found, "group")

    def loo(self) -> Loo:
        """How well each row is predicted from the others. `pb.compare_models` takes whole fits."""
        return self.posterior.loo()

    def check(self) -> Check:
        """Whether the outcomes look like what the model predicts."""
        return self.posterior.check()

    def sensitivity(self) -> Sensitivity:
        """How far each row of the summary moves if the priors are weaker or stronger."""
        return self.posterior.sensitivity(*self._declaration.rows)

    def code(self) -> str:
        """The same model as a plainbayes program, to edit.

        It reads the same file, or takes a dataframe as `data` and any array as `weights`.
        """
        study, lines = self._study, self._declaration.program.lines
        source = study.source
        arguments = [
            repr(os.fspath(source)) if isinstance(source, str | os.PathLike) else "data",
            repr(study.data.readings),
        ]
        arguments += [f"{name}={value!r}" for name, value in study.options.items()]
        reading = [f"table = read_columns({', '.join(arguments)})", *study.filtering]
        body = "\n".join([*reading, "data = table.values", "", *lines])
        imports = {
            "np.": "import numpy as np",
            "transforms.": "from formulae import transforms",
            "expit(": "from scipy.special import expit",
        }
        head = [line for sign, line in imports.items() if sign in body]
        head += ["import plainbayes as pb", "from plainbayes.data.columns import read_columns"]
        rows = ", ".join(map(repr, self._declaration.rows))
        return "\n".join([*head, "", body, f"print(post.summary({rows}))", ""])

    def with_tables(self, **tables: Table) -> Regression:
        """The same result, which also prints and reports these."""
        other = copy.copy(self)
        other._appended = self._appended | tables
        return other

    def blocks(self) -> list[str | Table]:
        found: list[str | Table] = []
        for block in super().blocks():
            found += [block.answer, block.summary()] if isinstance(block, Finding) else [block]
        return found

    @property
    def answer(self) -> str:
        study = self._study
        counts = [f"{self._study.count_of(x):,} groups by {x.name}" for x in study.groupings]
        within = f", in {listed(list(dict.fromkeys(counts)))}" if counts else ""
        article = "An" if study.outcome.kind == "ordinal" else "A"
        opening = (
            f"{article} {study.outcome.kind} regression of {study.outcome.variable.name} on "
            f"{len(study.data.rows):,} rows{within}."
        )
        if not self.effects:
            return opening
        clear = [x for x in self._averages.changes if self._clearness(x) > 1]
        clear = sorted(clear, key=self._clearness, reverse=True)
        if not clear:
            return f"{opening} Each effect's {self._percent} interval includes 0."
        told = "; ".join(map(self._in_words, clear[:_EFFECTS_IN_ANSWER]))
        more = len(clear) - _EFFECTS_IN_ANSWER
        rest = f" The intervals of {more} more also exclude 0." if more > 0 else ""
        rest = " One more interval excludes 0." if more == 1 else rest
        return f"{opening} On average, {study.outcome.quantity} is {told}.{rest}"

    def tables(self) -> list[Table]:
        is_news = self.effects and not self._averages.are_coefficients
        return [self.summary(), *[self.effects][: bool(is_news)], *self._appended.values()]

    def _clearness(self, change: Change) -> float:
        """How many half-widths of its interval an effect is from 0."""
        row = self.effects[change.label]
        return abs(row["upper"] + row["lower"]) / (row["upper"] - row["lower"] or np.inf)

    def _in_words(self, change: Change) -> str:
        is_rising = self.effects[change.label]["median"] > 0
        ends = ("lower", "upper") if is_rising else ("upper", "lower")
        size, *both = (self.effects.shown(change.label, x).lstrip("-") for x in ("median", *ends))
        way = "higher" if is_rising else "lower"
        return f"{size} {way} {change.words} ({self._percent} interval {' to '.join(both)})"

    def _of(self, found: list[tuple[list[str], Distribution]], heading: str, *notes: str) -> Table:
        """A table of distributions or batches, each with the labels of its rows."""
        rows: Rows = {}
        errors: dict[str, float] = {}
        for labels, each in found:
            rows |= (own := self._describe(labels, each))
            errors |= errors_of(own, worst_error([each]))
        worst = worst_error(each for _, each in found)
        return Table(rows, errors, [*notes, *note_on_error(worst)], heading=heading)

    @cached_property
    def _marginals(self) -> list[tuple[list[str], Distribution]]:
        """The coefficients as one vector, which takes one pass; then each other row."""
        rows, count = self._declaration.rows, len(self._declaration.coefficients)
        found = [([name], self.posterior[name]) for name in rows[count:]]
        if count:
            coefficients = as_expression([self.model[name] for name in rows[:count]])
            found.insert(0, (rows[:count], self.posterior[coefficients]))
        return found

    @cached_property
    def _summary(self) -> Table:
        scale = f"Coefficients are for {self._study.outcome.family.scale}."
        interval = f"From lower to upper is a {self._percent} interval."
        return self._of(self._marginals, "", f"{scale} {interval}")

    @property
    def _error(self) -> float:
        return worst_error(each for _, each in self._marginals)

    def _facts(self) -> Facts:
        priors = self._declaration.priors.used
        return {
            "family": self._study.outcome.kind,
            "rows": len(self._study.data.rows),
            "effects": self.effects.rows,
            **{name: table.rows for name, table in self._appended.items()},
            "priors": {name: repr(prior) for name, prior in priors.items()},
        }

    def _draw(self) -> Axes:
        return plotting.draw(self._averages, self.summary(), self.interval)
