"""The rows of a table with their numbers read and checked, still in the table's own engine."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import narwhals as nw

from plainbayes.data import cells
from plainbayes.data.request import Options, Request, option
from plainbayes.data.sheets import as_text
from plainbayes.data.sources import Source, fetch
from plainbayes.errors import PlainBayesError

_ROWS_SAMPLED_FOR_NOTATION = 2000
_BETWEEN = "\x1f"


class Flaw(NamedTuple):
    """The `rows` that fail one check or, if `breach` is None, lack a value; and their `sums`."""

    breach: str | None
    rows: int
    example: list[str]
    sums: list[float]


class Rows:
    """Queries about the rows. None of them brings back more than a few.

    The columns of `frame` have our own names: `cell0`, `cell1`… as they were given, labels first,
    and a float column named for each role.
    """

    def __init__(self, source: Source, request: Request, options: Options) -> None:
        self.source, self.request = source, request
        self.cells = [f"cell{i}" for i in range(len(source.columns))]
        self.keys = self.cells[: len(request.labels)]
        self.cell_of = dict(zip(request.numbers, self.cells[len(self.keys) :], strict=True))
        self.table = _renamed(source, self.cells)
        self.schema = self.table.collect_schema()
        self.dtypes = {cell: self.schema[cell] for cell in self.cells}
        for name, dtype in zip(request.columns, self.dtypes.values(), strict=True):
            if dtype.is_nested():
                raise PlainBayesError(f"{name!r} holds lists or records. Give one value a cell.")
            if dtype == nw.Duration:
                raise PlainBayesError(f"{name!r} holds durations. Give numbers, such as seconds.")
        self._is_empty = partial(
            cells.is_missing, is_duckdb=source.frame.implementation.is_duckdb()
        )
        self.notation = self._choose_notation(options)
        self.frame = self._read(self.table.select(self.cells))

    @property
    def checks(self) -> list[tuple[Any, str]]:
        """Each condition that a row must meet, and what is wrong if it does not."""
        numbers = self.request.numbers
        checks = []
        for role, (name, kind) in numbers.items():
            fits = cells.fits(self._checked(role), self.dtypes[self.cell_of[role]], kind)
            checks.append((fits, f"{name} must be {kind.meaning}"))
        names = {role: name for role, (name, _) in numbers.items()}
        rules = self.request.rules
        return checks + [(rule.holds(self._checked), rule.breach.format(**names)) for rule in rules]

    @property
    def numbers_are_sound(self) -> Any:
        return _all(check for check, _ in self.checks)

    def sound(self) -> Any:
        """The rows that have every label, and meet every check."""
        return self.frame.filter(self._is_sound())

    def flaws(self) -> list[Flaw]:
        """What is wrong with the other rows, blank ones aside: missing values come last."""
        blanks = [
            self._is_empty(nw.col(name), dtype, is_label=True)
            for name, dtype in self.schema.items()
        ]
        frame = self._read(self.table.filter(~_all(blanks)).select(self.cells))
        frame = frame.filter(~self._is_sound())
        # A check is excused only by a gap in the cells that it reads.
        gaps = [self._is_missing(cell) for cell in self.cell_of.values()]
        excuses = gaps + [reduce(operator.or_, gaps) for _ in self.request.rules]
        breaches = [*(why for _, why in self.checks), None]
        failed = nw.lit(len(excuses))
        for i, ((check, _), excuse) in reversed(
            list(enumerate(zip(self.checks, excuses, strict=True)))
        ):
            failed = nw.when(~(cells.surely(check) | excuse)).then(nw.lit(i)).otherwise(failed)
        # Large tables have no order, so every engine names the row that sorts first as text.
        texts = [cells.as_string(nw.col(cell)).fill_null("") for cell in self.cells]
        frame = frame.with_columns(failed=failed, text=nw.concat_str(texts, separator=_BETWEEN))
        sums = [nw.col(role).sum() for role in self.request.numbers]
        found = fetch(frame.group_by("failed").agg(nw.len(), nw.col("text").min(), *sums))
        return [
            Flaw(breaches[int(i)], int(count), self._split(text), numbers)
            for i, count, text, *numbers in sorted(found)
        ]

    def error(self, flaws: list[Flaw]) -> PlainBayesError:
        """The error that names one of the flawed rows, and counts them."""
        flaw, row = flaws[0], self.describe(flaws[0].example)
        if flaw.breach is None:
            return PlainBayesError(
                f"{flaw.rows:,} {'row has' if flaw.rows == 1 else 'rows have'} a missing value. "
                f"{row} is one. Fill them in, or leave such rows out with {option('skip_missing')}."
            )
        more = sum(flaw.rows for flaw in flaws if flaw.breach) - 1
        others = f" {more:,} more cannot be right either." if more else ""
        is_doubtful = any(
            cells.Notation(mark, True).reads(text) and not self.notation.reads(text)
            for mark in ".,"
            for text in flaw.example[len(self.keys) :]
        )
        advice = f", or give the decimal mark: {option('decimal', ',')}" if is_doubtful else ""
        return PlainBayesError(
            f"{row} cannot be right: {flaw.breach}.{others} Correct the data{advice}."
        )

    def describe(self, values: Sequence[Any]) -> str:
        """A row by its values, and by its line if it is in a text file."""
        texts = [as_text(value).strip() for value in values]
        place = self.source.find_line(self.request.columns, texts)
        pairs = zip(self.request.columns, texts, strict=True)
        return f"{place} ({', '.join(f'{name} = {text[:60]!r}' for name, text in pairs)})"

    def _split(self, text: str) -> list[str]:
        """The cells of a joined row, with floats and booleans spelled one way for all engines."""
        texts = [part.strip() for part in text.split(_BETWEEN, len(self.cells) - 1)]
        for i, dtype in enumerate(self.dtypes.values()):
            if dtype.is_float() and texts[i]:
                texts[i] = as_text(float(texts[i]))
            elif dtype == nw.Boolean:
                texts[i] = texts[i].capitalize()
        return texts

    def _is_sound(self) -> Any:
        filled = [~self._is_missing(cell) for cell in self.cells]
        return _all([*filled, *(cells.surely(check) for check, _ in self.checks)])

    def _is_missing(self, cell: str) -> Any:
        return self._is_empty(nw.col(cell), self.dtypes[cell], is_label=cell in self.keys)

    def _checked(self, role: str) -> Any:
        """Integers are compared as they are, which is quicker than as floats."""
        cell = self.cell_of[role]
        return nw.col(cell if self.dtypes[cell].is_integer() else role)

    def _read(self, frame: Any) -> Any:
        for cell, dtype in self.dtypes.items():
            if dtype in (nw.Object, nw.Unknown):
                frame = frame.with_columns(cells.as_string(nw.col(cell)).alias(cell))
        texts = {r: cell for r, cell in self.cell_of.items() if cells.is_text(self.dtypes[cell])}
        if texts:
            frame = frame.with_columns(**{r: cells.as_words(nw.col(c)) for r, c in texts.items()})
        # Floats, since sums of small integers wrap and Spark cannot sum booleans.
        numbers = {
            role: cells.parsed(nw.col(role), kind, self.notation)
            if role in texts
            else nw.col(self.cell_of[role]).cast(nw.Float64)
            for role, (_, kind) in self.request.numbers.items()
        }
        return frame.with_columns(**numbers) if numbers else frame

    def _choose_notation(self, options: Options) -> cells.Notation:
        kinds = {
            self.cell_of[role]: kind
            for role, (_, kind) in self.request.numbers.items()
            if cells.is_text(self.dtypes[self.cell_of[role]])
        }
        sample = []
        if kinds:
            sample = fetch(self.table.select(*kinds).head(_ROWS_SAMPLED_FOR_NOTATION))
        pairs = (pair for row in sample for pair in zip(row, kinds.values(), strict=True))
        separator = self.source.sheets[0].separator if self.source.sheets else None
        return cells.choose_notation(pairs, separator, options.decimal)


def _renamed(source: Source, cells: list[str]) -> Any:
    """Renaming, unlike selecting under new names, lets Dask read each file once."""
    names = {name: f"other{i}" for i, name in enumerate(source.frame.collect_schema())}
    pairs = list(zip(source.columns, cells, strict=True))
    names |= dict(pairs)
    copies = {cell: nw.col(names[name]) for name, cell in pairs if names[name] != cell}
    frame = source.frame.rename(names)
    return frame.with_columns(**copies) if copies else frame


def _all(conditions: Iterable[Any]) -> Any:
    return reduce(operator.and_, conditions)
