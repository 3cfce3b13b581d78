"""Any dataframe or file as one kind of lazy frame, whose wanted columns are `cell0`, `cell1`…"""

from __future__ import annotations

import glob
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import narwhals as nw

from plainbayes.data.request import find_columns
from plainbayes.data.sheets import Sheet, is_gzipped
from plainbayes.data.sources import Files, Source
from plainbayes.errors import PlainBayesError

_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_PARQUET = "union_by_name = true, hive_partitioning = false"
# DuckDB's guesses lose rows in silence, so it is told everything, and reads every cell as text.
_CSV = """auto_detect = false, header = true, quote = '"', escape = '"', comment = '',
    strict_mode = true, hive_partitioning = false"""
# DuckDB takes a quote after two spaces for text. The error hands such a file to the tidy copy.
_CHECKED_CELL = """CASE WHEN NOT prefix(c{0}, '  ') THEN c{0}
    WHEN prefix(ltrim(c{0}), '"') THEN error('an indented quote') ELSE c{0} END"""

T = TypeVar("T")


def with_frame(source: Source, use: Callable[[Any], T]) -> T:
    """`use(frame)`. If no column is wanted, the frame keeps its own names."""
    if isinstance(source.table, Files):
        return _with_files(source, source.table, use)
    try:
        return use(_with_cells(_lazy(source.table), source))
    except nw.exceptions.DuplicateError:
        raise PlainBayesError("Two columns of the table have one name. Rename one.") from None


def _with_files(source: Source, files: Files, use: Callable[[Any], T]) -> T:
    import duckdb

    settings: dict[str, Any] = {**_OFFLINE, "temp_directory": str(files.folder)}
    try:
        with duckdb.connect(config=settings) as engine:
            engine.execute("SET enable_progress_bar = false")
            if not source.sheets:
                return use(_with_cells(_parquet(engine, files), source))
            if all(sheet.is_plain for sheet in source.sheets):
                # The copy then either mends the flaw, or names its line.
                with suppress(duckdb.Error):
                    return use(_text(engine, source.sheets, source, _CHECKED_CELL))
            folder = files.folder
            copies = [sheet.tidy_copy(folder / f"{i}.csv") for i, sheet in enumerate(source.sheets)]
            return use(_text(engine, copies, source, "c{0}"))
    except duckdb.Error as error:
        raise PlainBayesError(f"Cannot read {source.name}: {str(error).splitlines()[0]}") from None


def _lazy(data: Any) -> Any:
    frame = nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise PlainBayesError(
            f"The data must be a dataframe or the path of a file, not a {type(data).__name__}."
        )
    if frame.implementation.is_pyarrow():
        # It cannot group by a column whose chunks each have their own categories.
        frame = nw.from_native(frame.to_native().unify_dictionaries())
    return frame.lazy()


def _with_cells(frame: Any, source: Source) -> Any:
    if not source.wanted:
        return frame
    header = frame.collect_schema().names()
    positions = find_columns(source.wanted, header, source.name)
    given = {cell: header[i] for cell, i in zip(source.cells, positions, strict=True)}
    # Renaming, unlike selecting under new names, lets Dask read each file once.
    names = {old: f"other{i}" for i, old in enumerate(header)}
    names |= {old: cell for cell, old in given.items()}
    twins = {cell: nw.col(names[old]) for cell, old in given.items() if names[old] != cell}
    return frame.rename(names).with_columns(**twins) if twins else frame.rename(names)


def _parquet(engine: Any, files: Files) -> Any:
    paths = ", ".join(map(_path_in_sql, files.names))
    return nw.from_native(engine.sql(f"FROM read_parquet([{paths}], {_PARQUET})"))


def _text(engine: Any, sheets: Sequence[Sheet], source: Source, pick: str) -> Any:
    """The SQL names columns by position, so no header ever enters it."""
    queries = []
    for sheet in sheets:
        columns = [f"c{i}" for i in range(len(sheet.header))]
        positions = find_columns(source.wanted, sheet.header, sheet.name)
        picks = [f"{pick.format(i)} AS {c}" for i, c in zip(positions, source.cells, strict=True)]
        queries.append(
            f"""SELECT {", ".join([*picks, f"concat({', '.join(columns)}) AS whole_row"])}
            FROM read_csv({_path_in_sql(sheet.path)}, {_CSV},
                delim = '{sheet.separator}',
                compression = '{"gzip" if is_gzipped(sheet.path) else "none"}',
                columns = {{{", ".join(f"{column}: 'VARCHAR'" for column in columns)}}})"""
        )
    return nw.from_native(engine.sql(" UNION ALL ".join(queries)))


def _path_in_sql(path: Path) -> str:
    """DuckDB takes every path for a glob, so the signs of one are escaped."""
    return "'" + glob.escape(str(path.absolute())).replace("'", "''") + "'"
