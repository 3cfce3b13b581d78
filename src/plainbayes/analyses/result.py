"""What every analysis returns: an answer that prints, plots and explains itself."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.analyses.arguments import MASS, share
from plainbayes.display import page, plots
from plainbayes.display.derivation import Derivation
from plainbayes.display.tables import Table
from plainbayes.display.text import printable
from plainbayes.distributions import Distribution
from plainbayes.inference.answers.summary import Rows, describe, errors_of, note_on_error
from plainbayes.inference.posterior import Posterior
from plainbayes.numerics import Numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Named values, as they go into JSON.
Facts = Mapping[str, object]
# The posterior under a cap, or under none.
Solve = Callable[[float | None], Posterior]

_LINE_WIDTH = 100
# A cap matters to a figure if doubling it moves the figure by more than this share.
_CAP_MATTERS = 0.05


class Result:
    """The answer to one question.

    Attributes
    ----------
    answer
        In a sentence or two.
    assumed
        The prior, in words.
    notes
        Warnings, and what was left out of the data.
    posterior
        Of the model behind the answer, for any further question.
    """

    command: str
    question: str
    # Columns of the summary that are not in the units of their row.
    _unscaled: tuple[str, ...] = ()

    def __init__(
        self, posterior: Posterior, assumed: str, interval: float, notes: Sequence[str] = ()
    ) -> None:
        self.posterior, self.assumed, self.notes = posterior, assumed, list(notes)
        self.interval = share(interval, "The interval", MASS)

    @property
    def answer(self) -> str:
        raise NotImplementedError

    def summary(self) -> Table:
        """The main table: `summary()[row][column]`, or `summary().to_frame()`."""
        return self._summary

    def tables(self) -> list[Table]:
        """The summary, and any tables that follow it."""
        return [self.summary()]

    def explain(self) -> Derivation:
        """How the answer was reached."""
        return self.posterior.explain()

    def plot(self) -> Figure:
        """Draw the answer in a new figure, and return the figure."""
        figure: Any = self._draw().figure
        return figure

    def to_dict(self) -> dict[str, Any]:
        """Everything in full, fit for JSON: what is infinite, undefined or unknown is None."""
        return _for_json(
            {
                "command": self.command,
                "answer": self.answer,
                "summary": self.summary().to_dict(),
                "interval": self.interval,
                **self._facts(),
                "prior": self.assumed,
                "notes": self.notes,
                "error": self._error,
            }
        )

    def report(self) -> str:
        """One HTML page with the answer, the plots and the derivation, that needs no network."""
        return page.report(self.question, self._report_blocks(), [self.plot()], self.explain())

    def blocks(self) -> list[str | Table]:
        """The paragraphs and tables that are printed, in order."""
        main: list[str | Table] = [self.answer, *self.tables(), f"Prior: {self.assumed}"]
        return main + [f"Note: {note}" for note in self.notes]

    def __repr__(self) -> str:
        return "\n\n".join(
            wrapped(block) if isinstance(block, str) else block.text() for block in self.blocks()
        )

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{page.body(self.blocks(), 40)}</div>'

    # What each analysis supplies

    def _rows(self) -> Rows:
        raise NotImplementedError

    def _facts(self) -> Facts:
        return {}

    def _report_blocks(self) -> list[str | Table]:
        """What a report shows, which may be put more plainly than what is printed."""
        return self.blocks()

    def _draw(self) -> Axes:
        """Draw the panels, and return any of them."""
        raise NotImplementedError

    # What they share

    @cached_property
    def _summary(self) -> Table:
        rows, interval = self._rows(), f"From lower to upper is a {self._percent} interval."
        return self._table(rows, interval, *note_on_error(self._error))

    @property
    def _error(self) -> float:
        return self.posterior.error

    @property
    def _percent(self) -> str:
        return f"{100 * self.interval:.10g}%"

    def _table(self, rows: Rows, *notes: str, heading: str = "") -> Table:
        errors = errors_of(rows, self._error) if self._error else None
        return Table(rows, errors, notes, unscaled=self._unscaled, heading=heading)

    def _describe(self, labels: Sequence[str], distribution: Distribution, **more: Numbers) -> Rows:
        """A row for a distribution, or for each member of a batch, with `more` columns."""
        return describe(labels, distribution, self.interval, **more)

    def _likely(self, label: str, table: Table | None = None) -> str:
        """A row's interval, in words."""
        table = self.summary() if table is None else table
        lower, upper = table.shown(label, "lower"), table.shown(label, "upper")
        if lower == upper:
            return f"with at least a {self._percent} chance of exactly {lower}"
        return f"with a {self._percent} chance of {lower} to {upper}"

    def _moved_by_cap(self, name: str, cap: float | None, solve: Solve) -> Rows:
        """Note how doubling an arbitrary `cap` moves the figures of `name`, and give those."""
        if cap is None:
            return {}
        row, wider = (
            self._describe([name], posterior[name])
            for posterior in (self.posterior, solve(2 * cap))
        )
        tables = self._table(row), self._table(wider)
        words = {"mean": "the mean", "median": "the median", "upper": "the upper end"}
        moved = {
            column: f"{word} from {' to '.join(table.shown(name, column) for table in tables)}"
            for column, word in words.items()
            if abs(wider[name][column] - row[name][column]) > _CAP_MATTERS * row[name][column]
        }
        if moved:
            self.notes.append(
                f"The answer depends on the cap of {cap:.15g}, and not only on the data: "
                f"doubling the cap moves {', '.join(moved.values())}."
            )
        return {column: wider[name][column] for column in moved}


def draw_rows(
    rows: Mapping[str, Mapping[str, float]], ax: Axes, centre: str = "median", **options: Any
) -> Axes:
    """A point and an interval for each row of a summary."""
    points, lower, upper = ([row[x] for row in rows.values()] for x in (centre, "lower", "upper"))
    return plots.intervals(list(rows), points, lower, upper, ax, **options)


def wrapped(text: str) -> str:
    """A paragraph as it is printed."""
    return textwrap.fill(
        printable(text), _LINE_WIDTH, break_long_words=False, break_on_hyphens=False
    )


def _for_json(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
