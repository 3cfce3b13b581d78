"""Running a query in the engine that holds the table, and bringing back its few rows."""

from __future__ import annotations

import narwhals as nw

from plainbayes.data.request import Record


def fetch(frame: nw.LazyFrame) -> list[Record]:
    """The rows of a lazy frame, with None for a null."""
    # The `collect` of narwhals would need PyArrow for these two.
    if frame.implementation.is_duckdb():
        return frame.to_native().fetchall()
    if frame.implementation.is_spark_like():
        return [tuple(row) for row in frame.to_native().collect()]
    return list(zip(*map(_with_nones, frame.collect().iter_columns()), strict=True))


def _with_nones(column: nw.Series) -> Record:
    """pandas has other values for a null: NaN, NA and NaT."""
    pairs = zip(column.to_list(), column.is_null().to_list(), strict=True)
    return tuple(None if is_null else value for value, is_null in pairs)
