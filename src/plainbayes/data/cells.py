"""Cells as numbers, by expressions that mean the same in every engine."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

import narwhals as nw

from plainbayes.data.notation import MISSING, NO, SPACES, YES, Notation
from plainbayes.data.request import Kind


def is_text(dtype: Any) -> bool:
    """Whether a column must be parsed. All that is neither a number nor a boolean is."""
    return not (dtype.is_numeric() or dtype == nw.Boolean)


def as_string(column: Any) -> Any:
    """A column as text, in which a null stays null and does not become "None"."""
    return nw.when(~column.is_null()).then(column.cast(nw.String))


def as_words(column: Any) -> Any:
    """A column as lower-case text with no spaces around it."""
    words = column.cast(nw.String).str.strip_chars(SPACES).str.to_lowercase()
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
    number = nw.when(words.is_in(NO)).then(nw.lit(0.0)).otherwise(number)
    return nw.when(words.is_in(YES)).then(nw.lit(1.0)).otherwise(number)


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
    return column.is_null() | surely(as_words(column).is_in([""] if is_label else MISSING))


def every(conditions: Iterable[Any]) -> Any:
    return reduce(operator.and_, conditions)


def surely(condition: Any) -> Any:
    """A condition that is false, not null, where a cell is missing."""
    return condition.fill_null(False)
