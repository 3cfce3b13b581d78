"""Columns of results as a dataframe of any kind that plainbayes reads."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING, Any

import narwhals as nw

from plainbayes.display.text import Cell
from plainbayes.errors import PlainBayesError

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation
    from pyspark.sql import SparkSession


def as_frame(columns: dict[str, list[Cell]], kind: Any) -> Any:
    """A dataframe like `kind`: a frame, a column, a library or a library's name."""
    columns = {name: _of_one_type(values) for name, values in columns.items()}
    like = nw.from_native(kind, pass_through=True, allow_series=True)
    is_example = isinstance(like, nw.DataFrame | nw.LazyFrame | nw.Series)
    library: Any
    try:
        library = like.implementation if is_example else nw.Implementation.from_backend(kind)
        if library.is_duckdb():
            return _relation(columns)
        if library.is_spark_like():
            session = kind.sparkSession if is_example else _active_spark_session()
            table = nw.from_dict(columns, backend="pyarrow")
            return table.lazy(library, session=session).to_native()
        if library.is_dask():
            return nw.from_dict(columns, backend="pandas").lazy("dask").to_native()
        table = nw.from_dict(columns, backend=library)
        return (table.lazy() if isinstance(like, nw.LazyFrame) else table).to_native()
    except (ValueError, TypeError, ImportError, AssertionError) as error:
        shown = repr(kind) if isinstance(kind, str) else type(kind).__name__
        raise PlainBayesError(
            f"Cannot make a dataframe of the kind {shown}. Give a dataframe to be like, or "
            "'pandas', 'polars', 'pyarrow', 'duckdb', 'dask' or 'pyspark', and check that it is "
            "installed. Spark needs a running session."
        ) from error


def _relation(columns: dict[str, list[Cell]]) -> DuckDBPyRelation:
    """Built from parameters, since narwhals would need pandas for it."""
    import duckdb

    names = {f"column{i}": name for i, name in enumerate(columns)}
    picks = ", ".join(f"unnest(?) AS {name}" for name in names)
    relation: Any = duckdb.sql(f"SELECT {picks}", params=list(columns.values()))
    return nw.from_native(relation).rename(names).to_native()


def _active_spark_session() -> SparkSession | None:
    from pyspark.sql import SparkSession

    return SparkSession.getActiveSession()


def _of_one_type(values: list[Cell]) -> list[Cell]:
    """A column that strict dataframes accept: all whole numbers, all floats or all text."""
    present = [value for value in values if value is not None]
    if all(isinstance(value, int) and abs(value) < 2**63 for value in present):
        return values
    convert: type = float if all(isinstance(value, Real) for value in present) else str
    return [None if value is None else convert(value) for value in values]
