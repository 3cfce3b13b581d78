"""Running a query in the engine that holds the table, and bringing back its few rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import narwhals as nw

from plainbayes.data.request import Ceiling
from plainbayes.errors import LimitError

_ROWS_IN_A_BLOCK = 2**19

Records = list[tuple[Any, ...]]


def fetch(frame: Any, ceiling: Ceiling | None = None) -> Records:
    """The rows of a lazy frame, with None for a null."""
    if frame.implementation.is_duckdb() or frame.implementation.is_spark_like():
        # Their `collect` in narwhals would need PyArrow.
        query = (frame.head(ceiling.rows + 1) if ceiling else frame).to_native()
        found = query.fetchall() if frame.implementation.is_duckdb() else query.collect()
        return [tuple(row) for row in _under(ceiling, found)]
    table = _under(ceiling, frame.collect())
    return list(zip(*map(_with_nones, table.iter_columns()), strict=True))


def fetch_sums(
    frame: Any, query: Callable[[Any], Any], keys: list[str], ceiling: Ceiling
) -> Records:
    """`fetch(query(frame))`, for a query whose results on parts of a table add up by `keys`.

    pandas and PyArrow make a whole column of each step in a query, and Dask a set of tasks too. So
    they run it on one block of rows at a time, which bounds the memory and spares the scheduler.
    """

    def on_block(block: Any) -> Any:
        return query(nw.from_native(block)).to_native()

    def merge(parts: Any) -> Any:
        sums = nw.from_native(parts).group_by(keys).agg(nw.exclude(keys).sum())
        return _under(ceiling, sums).to_native()

    if frame.implementation.is_dask():
        import pandas as pd

        # Without `meta`, Dask would run the query on made-up rows to learn what is not needed.
        whole = frame.to_native().reduction(on_block, merge, meta=pd.DataFrame()).compute()
        return fetch(nw.from_native(whole).lazy())
    if not (frame.implementation.is_pandas_like() or frame.implementation.is_pyarrow()):
        return fetch(query(frame), ceiling)
    table, parts = frame.collect(), []
    if frame.implementation.is_pandas_like() and len(table) > ceiling.rows:
        # Every block would carry all of a column's categories, so those in use are counted first.
        for key in (key for key in keys if table.schema.get(key) == nw.Categorical):
            _under(ceiling, range(table[key].n_unique()))
    for start in range(0, max(len(table), 1), _ROWS_IN_A_BLOCK):
        parts.append(query(table[start : start + _ROWS_IN_A_BLOCK]))
        if sum(map(len, parts)) > ceiling.rows:
            # Counting the groups takes far less memory than adding them up.
            _under(ceiling, nw.concat([part.select(keys) for part in parts]).unique())
            parts = [nw.from_native(merge(nw.concat(parts)))]
    return fetch(nw.from_native(merge(nw.concat(parts))).lazy())


def _under(ceiling: Ceiling | None, table: Any) -> Any:
    if ceiling and len(table) > ceiling.rows:
        raise LimitError(ceiling.refusal)
    return table


def _with_nones(column: Any) -> list[Any]:
    """pandas has other values for a null: NaN, NA and NaT."""
    pairs = zip(column.to_list(), column.is_null().to_list(), strict=True)
    return [None if is_null else value for value, is_null in pairs]
