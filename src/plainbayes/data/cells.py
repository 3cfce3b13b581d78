"""Cells as numbers, by expressions that mean the same in every engine."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple

import narwhals as nw

from plainbayes.data.request import Kind, option
from plainbayes.errors import PlainBayesError

_YES = ["yes", "y", "true", "t"]
_NO = ["no", "n", "false", "f"]
_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-"]
_SPACES = " \t\r\n\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_OTHER_MARK = {".": ",", ",": "."}


class Notation(NamedTuple):
    """How numbers are written: the decimal `mark`, and whether thousands may be set apart."""

    mark: str
    is_grouped: bool

    @property
    def group_marks(self) -> str:
        return f"[{_OTHER_MARK[self.mark]} '’\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"

    @property
    def pattern(self) -> str:
        whole = "[0-9]+"
        if self.is_grouped:
            whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{self.group_marks}[0-9]{{3}})+)"
        mark = f"[{self.mark}]"
        return f"^[+-]?(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:e[+-]?[0-9]{{1,3}})?$"

    def reads(self, text: str) -> bool:
        return re.match(self.pattern, text) is not None


def choose_notation(
    samples: Iterable[tuple[Any, Kind]], separator: str | None, decimal: str | None
) -> Notation:
    """The notation that the sampled cells show. A later cell in another one is an error."""
    if decimal is not None:
        if decimal not in _OTHER_MARK:
            raise PlainBayesError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
        return Notation(decimal, True)
    texts = {
        (str(cell).strip(_SPACES + "\N{MINUS SIGN}").lower(), kind.is_whole)
        for cell, kind in samples
    }
    marked = {(text, is_whole) for text, is_whole in texts if not text.lstrip("+-").isdigit()}
    point, comma = ({c for c in marked if Notation(mark, True).reads(c[0])} for mark in ".,")
    if point == comma:
        mark = _mark_by_custom(sorted(c for c in point if re.search("[.,]", c[0])), separator)
    else:
        mark = "." if len(point) >= len(comma) else ","
    plain = Notation(mark, False)
    return Notation(mark, any(not plain.reads(text) for text, _ in point | comma))


def _mark_by_custom(doubtful: list[tuple[str, bool]], separator: str | None) -> str:
    """The decimal mark, if the only signs of it are such as 1,234, which each notation reads."""
    counts = [text for text, is_whole in doubtful if is_whole]
    if separator == ";":
        # Such files are written with either mark, and 1,000 is a whole number with both.
        counts = [text for text in counts if not text.endswith("000")]
        if counts or not doubtful:
            return "." if counts and "," in counts[0] else ","
    elif separator == "," or "," in "".join(counts) or all("." in text for text, _ in doubtful):
        return "."
    raise PlainBayesError(
        f"It is not clear whether the mark in {doubtful[0][0]!r} sets off decimals or "
        f"thousands. Give the decimal mark: {option('decimal', ',')}, or '.'."
    )


def is_text(dtype: Any) -> bool:
    """Whether a column must be parsed. All that is neither a number nor a boolean is."""
    return not (dtype.is_numeric() or dtype == nw.Boolean)


def as_string(column: Any) -> Any:
    """A column as text, in which a null stays null and does not become "None"."""
    return nw.when(~column.is_null()).then(column.cast(nw.String))


def as_words(column: Any) -> Any:
    """A column as lower-case text with no spaces around it."""
    words = column.cast(nw.String).str.strip_chars(_SPACES).str.to_lowercase()
    return words.str.replace_all("\N{MINUS SIGN}", "-", literal=True)


def parsed(words: Any, kind: Kind, notation: Notation) -> Any:
    """`as_words` of a column as floats: null for what is no number, since a bad cast raises."""
    digits = words
    if notation.is_grouped:
        digits = digits.str.replace_all(notation.group_marks, "")
    if notation.mark != ".":
        digits = digits.str.replace_all(notation.mark, ".", literal=True)
    number: Any = nw.when(words.str.contains(notation.pattern)).then(digits).cast(nw.Float64)
    if not kind.is_whole:
        return number
    number = nw.when(words.is_in(_NO)).then(nw.lit(0.0)).otherwise(number)
    return nw.when(words.is_in(_YES)).then(nw.lit(1.0)).otherwise(number)


def fits(number: Any, dtype: Any, kind: Kind) -> Any:
    """Where a number is of its kind: false or null for a missing one, and for NaN."""
    result = number >= kind.least
    if not dtype.is_integer() or kind.most == 1:
        result = result & (number <= kind.most)
    if kind.is_whole and not (dtype.is_integer() or dtype == nw.Boolean):
        result = result & (number == number.floor())
    return result


def is_missing(column: Any, dtype: Any, *, is_label: bool, is_duckdb: bool) -> Any:
    """Where a cell is empty. "NA" is missing among numbers, but is a label like any other."""
    if dtype.is_float():
        # DuckDB trusts a Parquet file's least and greatest values, which overlook NaN, and then
        # answers `is_nan` and comparisons without looking. It does look to write a cell as text.
        is_nan = column.cast(nw.String).str.ends_with("nan") if is_duckdb else column.is_nan()
        return column.is_null() | surely(is_nan)
    if not is_text(dtype) or dtype.is_nested() or dtype == nw.Binary:
        return column.is_null()
    return column.is_null() | surely(as_words(column).is_in([""] if is_label else _MISSING))


def every(conditions: Iterable[Any]) -> Any:
    return reduce(operator.and_, conditions)


def surely(condition: Any) -> Any:
    """A condition that is false, not null, where a cell is missing."""
    return condition.fill_null(False)
