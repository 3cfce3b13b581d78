"""How the rows of a table are read and checked, as steps that any engine can take."""

from __future__ import annotations

from typing import Any

import narwhals as nw

from plainbayes.data import cells
from plainbayes.data.engines import fetch
from plainbayes.data.notation import ROWS_SAMPLED, choose_notation
from plainbayes.data.request import Options, Request
from plainbayes.data.sources import Source
from plainbayes.errors import PlainBayesError


class Rows:
    """The types and the notation of a table's cells. It holds no data, so it can go to a worker.

    Attributes
    ----------
    keys
        The columns of labels.
    cell_of
        For each role, the column of its cells as they were given.
    """

    def __init__(self, frame: Any, source: Source, request: Request, options: Options) -> None:
        self.request, self.cells = request, source.cells
        self.keys = self.cells[: len(request.labels)]
        self.cell_of = dict(zip(request.numbers, self.cells[len(self.keys) :], strict=True))
        self.dtypes = dict(frame.collect_schema())
        for name, cell in zip(request.columns, self.cells, strict=True):
            if self.dtypes[cell].is_nested():
                raise PlainBayesError(f"{name!r} holds lists or records. Give one value a cell.")
            if self.dtypes[cell] == nw.Duration:
                raise PlainBayesError(f"{name!r} holds durations. Give numbers, such as seconds.")
        self._engine = frame.implementation
        self._kinds = {role: kind for role, (_, kind) in request.numbers.items()}
        self._texts = {r: c for r, c in self.cell_of.items() if cells.is_text(self.dtypes[c])}
        sample = self._sample(frame)
        self.notation = choose_notation(sample, source.separator, options.decimal)
        if self.notation.mark != "." and any(isinstance(cell, float) for cell, _ in sample):
            raise PlainBayesError(
                "A column mixes numbers with text that has decimal commas, so 1.125 could be read "
                "as 1125. Convert the whole column to numbers first."
            )

    def read(self, frame: Any) -> Any:
        """The cells, with a column of floats named for each role."""
        for cell in self.cells:
            if self.dtypes[cell] in (nw.Object, nw.Unknown):
                frame = frame.with_columns(cells.as_string(nw.col(cell)).alias(cell))
        if self._texts:
            words = {role: cells.as_words(nw.col(cell)) for role, cell in self._texts.items()}
            frame = frame.with_columns(**words)
        numbers = {role: self._as_float(role) for role in self.cell_of}
        return frame.with_columns(**numbers) if numbers else frame

    def read_sound(self, frame: Any) -> Any:
        """`read`, for only the rows that have every label and meet every check."""
        return self.read(frame).filter(self.is_sound())

    def checks(self) -> list[tuple[Any, str]]:
        """Each condition that a row that was read must meet, and what is wrong if it does not."""
        numbers = self.request.numbers
        checks = []
        for role, (name, kind) in numbers.items():
            fits = cells.fits(self._number(role), self.dtypes[self.cell_of[role]], kind)
            checks.append((fits, f"{name} must be {kind.meaning}"))
        names = {role: name for role, (name, _) in numbers.items()}
        rules = self.request.rules
        return checks + [(rule.holds(self._number), rule.breach.format(**names)) for rule in rules]

    def meets_checks(self) -> Any:
        return cells.surely(cells.every(check for check, _ in self.checks()))

    def is_sound(self) -> Any:
        filled = [~self.is_missing(cell) for cell in self.cells]
        return cells.every([*filled, self.meets_checks()] if self.cell_of else filled)

    def is_missing(self, column: str) -> Any:
        return self._is_empty(column, is_label=column in self.keys)

    def is_blank(self) -> Any:
        """Where a row has nothing in it, even in the columns that were not asked for."""
        return cells.every(self._is_empty(column, is_label=True) for column in self.dtypes)

    def _is_empty(self, column: str, is_label: bool) -> Any:
        dtype, is_duckdb = self.dtypes[column], self._engine.is_duckdb()
        return cells.is_missing(nw.col(column), dtype, is_label=is_label, is_duckdb=is_duckdb)

    def _as_float(self, role: str) -> Any:
        """Floats, since sums of small integers wrap and Spark cannot sum booleans."""
        if role in self._texts:
            return cells.parsed(nw.col(role), self._kinds[role], self.notation)
        cell = self.cell_of[role]
        # PyArrow refuses to cast an integer past 2^53, but it will divide one.
        must_divide = self._engine.is_pyarrow() and self.dtypes[cell].is_integer()
        return (nw.col(cell) / 1 if must_divide else nw.col(cell)).cast(nw.Float64)

    def _number(self, role: str) -> Any:
        """Counts that are integers are compared as they are, which is quicker than as floats."""
        cell = self.cell_of[role]
        is_integer_count = self._kinds[role].is_whole and self.dtypes[cell].is_integer()
        return nw.col(cell if is_integer_count else role)

    def _sample(self, frame: Any) -> list[tuple[Any, Any]]:
        """The first cells that are numbers written as text, each with its kind."""
        if not self._texts:
            return []
        kinds = [self._kinds[role] for role in self._texts]
        first = fetch(frame.select(*self._texts.values()).head(ROWS_SAMPLED))
        return [pair for row in first for pair in zip(row, kinds, strict=True)]
