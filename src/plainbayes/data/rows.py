"""How the rows of a table are parsed and checked, by expressions that every engine can run."""

from __future__ import annotations

import operator
from functools import reduce

import narwhals as nw
from narwhals.dtypes import DType

from plainbayes.data.engines import fetch
from plainbayes.data.notation import (
    MISSING_LABEL,
    MISSING_NUMBER,
    NO,
    SPACES,
    YES,
    Notation,
    choose_notation,
)
from plainbayes.data.request import LARGEST_COUNT, LARGEST_NUMBER, Kind, Request
from plainbayes.data.sources import Source
from plainbayes.errors import PlainBayesError

_ROWS_SAMPLED = 2000
_UNTYPED = (nw.Object, nw.Unknown)
TEXTUAL = (nw.String, nw.Categorical, nw.Enum, *_UNTYPED)


class Rows:
    """The types and the notation of a table's cells.

    Attributes
    ----------
    keys
        The columns of labels.
    cell_of
        For each role, the column of its cells as they were given.
    """

    def __init__(self, frame: nw.LazyFrame, source: Source, request: Request) -> None:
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
        self._texts = {r: c for r, c in self.cell_of.items() if _needs_parsing(self.dtypes[c])}
        decimal = source.options.get("decimal")
        self.notation = choose_notation(self._first_cells(frame), source.separator, decimal)
        if decimal is None and len({sheet.separator for sheet in source.sheets}) > 1:
            # Files that were saved in different ways may each have their own mark.
            self.notation = self.notation._replace(is_grouped=False)
        self._mixed = [role for role, cell in self._texts.items() if _may_be_mixed(frame, cell)]

    def read(self, frame: nw.LazyFrame) -> nw.LazyFrame:
        """The cells, with a column of floats named for each role."""
        for cell in self.cells:
            if self.dtypes[cell] in _UNTYPED:
                frame = frame.with_columns(as_string(nw.col(cell)).alias(cell))
        if self._texts:
            frame = frame.with_columns(**{role: _words(cell) for role, cell in self._texts.items()})
        numbers = {role: self._as_float(role) for role in self.cell_of}
        return frame.with_columns(**numbers) if numbers else frame

    def checks(self) -> list[tuple[nw.Expr, str]]:
        """Each condition that a row that was read must meet, and what is wrong if it does not."""
        names = {role: name for role, (name, _) in self.request.numbers.items()}
        checks = [
            (_fits(nw.col(role), kind), f"{names[role]} must be {kind.meaning}")
            for role, kind in self._kinds.items()
        ]
        checks += [(rule.holds(nw.col), rule.breach.format(**names)) for rule in self.request.rules]
        for role in self._mixed if self.notation.mark == "," else []:
            like_a_float = _words(self.cell_of[role]).str.contains(r"^[+-]?[0-9]+[.][0-9]{3}$")
            breach = (
                f"if {names[role]} mixes numbers with text that has decimal commas, 1.125 could be "
                "read as 1125, so convert the whole column to numbers"
            )
            checks.append((~surely(like_a_float), breach))
        return checks

    def meets_checks(self) -> nw.Expr:
        return surely(reduce(operator.and_, (check for check, _ in self.checks())))

    def is_valid(self) -> nw.Expr:
        """Where a row has every value and meets every check."""
        filled = [~self.is_missing(cell) for cell in self.cells]
        return reduce(operator.and_, [*filled, self.meets_checks()] if self.cell_of else filled)

    def is_missing(self, column: str) -> nw.Expr:
        """Where a cell has no value. "NA" is missing among numbers, but a label like any other."""
        return self._is_null_or(column, MISSING_LABEL if column in self.keys else MISSING_NUMBER)

    def is_blank(self) -> nw.Expr:
        """Where a row has nothing in it, even in the columns that were not asked for."""
        # Objects of any kind may be in those, and not all can be made text.
        objects = {x for x, dtype in self.dtypes.items() if dtype in _UNTYPED} - {*self.cells}
        gaps = (
            nw.col(x).is_null() if x in objects else self._is_null_or(x, [""]) for x in self.dtypes
        )
        return reduce(operator.and_, gaps)

    def _is_null_or(self, name: str, words: list[str]) -> nw.Expr:
        column, dtype = nw.col(name), self.dtypes[name]
        if dtype in TEXTUAL:
            return column.is_null() | surely(_words(name).is_in(words))
        if not dtype.is_float():
            return column.is_null()
        # DuckDB trusts a Parquet file's least and greatest values, which overlook NaN, and then
        # answers `is_nan` and comparisons without looking. It does look to write a cell as text.
        is_duckdb = self._engine.is_duckdb()
        is_nan = column.cast(nw.String).str.ends_with("nan") if is_duckdb else column.is_nan()
        return column.is_null() | surely(is_nan)

    def _as_float(self, role: str) -> nw.Expr:
        """Floats, since sums of small integers wrap and Spark cannot sum booleans."""
        if role in self._texts:
            return _parsed(nw.col(role), self._kinds[role], self.notation)
        cell = self.cell_of[role]
        # PyArrow refuses to cast an integer past 2^53, but it will divide one.
        must_divide = self._engine.is_pyarrow() and self.dtypes[cell].is_integer()
        return (nw.col(cell) / 1 if must_divide else nw.col(cell)).cast(nw.Float64)

    def _first_cells(self, frame: nw.LazyFrame) -> list[tuple[str, Kind]]:
        """The first cells that are numbers written as text, each with its kind."""
        if not self._texts:
            return []
        kinds = [self._kinds[role] for role in self._texts]
        first = fetch(frame.select(*self._texts.values()).head(_ROWS_SAMPLED))
        return [(str(cell), kind) for row in first for cell, kind in zip(row, kinds, strict=True)]


def as_string(column: nw.Expr) -> nw.Expr:
    """A column as text, in which a null stays null and does not become "None"."""
    return nw.when(~column.is_null()).then(column.cast(nw.String))


def surely(condition: nw.Expr) -> nw.Expr:
    """A condition that is false, not null, where a cell is missing."""
    return condition.fill_null(False)


def _needs_parsing(dtype: DType) -> bool:
    return not (dtype.is_numeric() or dtype == nw.Boolean)


def _may_be_mixed(frame: nw.LazyFrame, cell: str) -> bool:
    """Whether floats may lie among the text: as objects in pandas, or made text by Dask."""
    engine = frame.implementation
    return engine.is_dask() or (engine.is_pandas_like() and frame.to_native()[cell].dtype == object)


def _words(column: str) -> nw.Expr:
    """A column as lower-case text with no spaces around it."""
    words = nw.col(column).cast(nw.String).str.strip_chars(SPACES).str.to_lowercase()
    return words.str.replace_all("\N{MINUS SIGN}", "-", literal=True)


def _parsed(words: nw.Expr, kind: Kind, notation: Notation) -> nw.Expr:
    """`_words` as floats: null for what is no number, since a bad cast raises."""
    digits = words.str.replace_all(notation.ornaments, "")
    if notation.mark != ".":
        digits = digits.str.replace_all(notation.mark, ".", literal=True)
    digits = nw.when(words.str.contains(notation.pattern)).then(digits)
    # Most cells are bare digits, for which a lazy engine then skips the steps above.
    number = nw.when(words.str.contains("^[0-9]+$")).then(words).otherwise(digits).cast(nw.Float64)
    if not (kind.is_whole or kind.takes_words):
        return number
    number = nw.when(words.is_in(NO)).then(nw.lit(0.0)).otherwise(number)
    return nw.when(words.is_in(YES)).then(nw.lit(1.0)).otherwise(number)


def _fits(number: nw.Expr, kind: Kind) -> nw.Expr:
    """Where a number is of its kind: false or null for a missing one, and for NaN."""
    # The limit on a count is checked on its total, with a message of its own.
    most = LARGEST_NUMBER if kind.most == LARGEST_COUNT else kind.most
    is_within = (number >= kind.least) & (number <= most)
    return is_within & (number == number.floor()) if kind.is_whole else is_within
