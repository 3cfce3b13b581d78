"""Any dataframe or file as one kind of lazy frame, whose wanted columns are `cell0`, `cell1`…"""

from __future__ import annotations

import glob
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import narwhals as nw

from plainbayes.data.request import find_columns
from plainbayes.data.sheets import Sheet
from plainbayes.data.sources import Files, Source
from plainbayes.errors import PlainBayesError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from narwhals.typing import IntoFrame

_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# DuckDB's guesses lose rows in silence, so it is told everything, and reads every cell as text.
_CSV = """auto_detect = false, header = true, quote = '"', escape = '"', comment = '',
    strict_mode = true, hive_partitioning = false, compression = 'none'"""

T = TypeVar("T")


def with_frame(source: Source, use: Callable[[nw.LazyFrame, Sequence[str]], T]) -> T:
    """`use(frame, header)`, where the header has the names that the table gives its columns."""
    if isinstance(source.table, Files):
        return _with_files(source, source.table, use)
    try:
        frame, header = _lazy(source.table, source.wanted)
        return use(_with_cells(frame, header, source), header)
    except nw.exceptions.DuplicateError:
        raise PlainBayesError("Two columns of the table have one name. Rename one.") from None


def _with_files(source: Source, files: Files, use: Callable[[nw.LazyFrame, Sequence[str]], T]) -> T:
    import duckdb

    try:
        with duckdb.connect(config={**_OFFLINE, "temp_directory": str(files.folder)}) as engine:
            engine.execute("SET enable_progress_bar = false")
            if not source.sheets:
                frame, header = _parquet(engine, files)
                return use(_with_cells(frame, header, source), header)

            def use_text(scans: list[str]) -> T:
                frame = nw.from_native(engine.sql(" UNION ALL ".join(scans)))
                return use(frame, source.sheets[0].header)

            if all(sheet.is_plain for sheet in source.sheets):
                # The copy then either mends the flaw, or names its line.
                with suppress(duckdb.Error):
                    return use_text([_in_place(sheet, source) for sheet in source.sheets])
            copies = {files.folder / f"{i}.csv": sheet for i, sheet in enumerate(source.sheets)}
            return use_text([_from_copy(sheet, path, source) for path, sheet in copies.items()])
    except duckdb.Error as error:
        raise PlainBayesError(f"Cannot read {source.name}: {str(error).splitlines()[0]}") from None


def _lazy(data: IntoFrame, wanted: Sequence[str]) -> tuple[nw.LazyFrame, list[str]]:
    frame = nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise PlainBayesError(
            f"The data must be a dataframe or the path of a file, not a {type(data).__name__}."
        )
    native: Any = frame.to_native()
    if frame.implementation.is_pyarrow():
        # It cannot group by a column whose chunks each have their own categories.
        frame = nw.from_native(native.unify_dictionaries())
    elif frame.implementation.is_pandas_like():
        # After a group-by, the labels are in the index.
        indexed = [x for x in native.index.names if x in wanted and x not in native.columns]
        native = native.reset_index(indexed) if indexed else native
        # Columns in several levels can be renamed only once each is one tuple.
        frame = nw.from_native(native.set_axis(native.columns.to_flat_index(), axis="columns"))
    return frame.lazy(), frame.collect_schema().names()


def _with_cells(frame: nw.LazyFrame, header: list[str], source: Source) -> nw.LazyFrame:
    columns = frame.collect_schema().names()
    positions = find_columns(source.wanted, header, source.name)
    given = {cell: columns[i] for cell, i in zip(source.cells, positions, strict=True)}
    # Renaming, unlike selecting under new names, lets Dask read each file once.
    names = {old: f"other{i}" for i, old in enumerate(columns)}
    names |= {old: cell for cell, old in given.items()}
    twins = {cell: nw.col(names[old]) for cell, old in given.items() if names[old] != cell}
    return frame.rename(names).with_columns(**twins) if twins else frame.rename(names)


def _parquet(engine: DuckDBPyConnection, files: Files) -> tuple[nw.LazyFrame, list[str]]:
    """Files in subfolders take columns from such names as `arm=A`, as Hive writes them."""
    paths, given = list(files.names), Path(files.pattern).expanduser()
    folders = {path.parent for path in paths}
    is_partitioned = len(folders) > 1 or (given.is_dir() and given not in folders)
    table = engine.sql(
        f"""FROM read_parquet([{", ".join(map(_path_in_sql, paths))}], union_by_name = true,
            hive_partitioning = {is_partitioned}, hive_types_autocast = false)"""
    )
    # DuckDB ignores case, so of the columns "N" and "n" it calls the second "n_1".
    schema = engine.sql(f"SELECT name FROM parquet_schema({_path_in_sql(paths[0])})")
    stored = {name for (name,) in schema.fetchall()}
    stems = {name: re.sub(r"_\d+$", "", name) for name in table.columns if name not in stored}
    header = [stems[name] if stems.get(name) in stored else name for name in table.columns]
    return nw.from_native(table), header


def _in_place(sheet: Sheet, source: Source) -> str:
    """A scan of the file itself, which fails at any row that only `Sheet.copy` reads rightly.

    Those are a row over several lines, which may come of stray quotes and misleads a parallel
    scan; a quote after spaces, which DuckDB takes for text; and the header over again.
    """
    positions = find_columns(source.wanted, sheet.header, sheet.name)
    is_header = (f"contains(c{i}, {_text_in_sql(sheet.header[i].strip())})" for i in positions)
    scan = _scan(sheet.path, len(sheet.header), positions, f"delim = '{sheet.separator}'")
    is_odd = (f"contains(whole_row, {_text_in_sql(sign)})" for sign in ("\n", "\r", '  "'))
    is_irregular = " OR ".join([*is_odd, " AND ".join(is_header)])
    return f"{scan} WHERE CASE WHEN {is_irregular} THEN error('an irregular row') ELSE true END"


def _from_copy(sheet: Sheet, path: Path, source: Source) -> str:
    positions = find_columns(source.wanted, sheet.header, sheet.name)
    sheet.copy(positions, path)
    return _scan(path, len(positions) + 1, range(len(positions)), "delim = ',', parallel = false")


def _scan(path: Path, width: int, positions: Sequence[int], settings: str) -> str:
    """The SQL names columns by position, so no header is ever a name in it."""
    columns = [f"c{i}" for i in range(width)]
    return f"""SELECT {", ".join(f"c{place} AS cell{i}" for i, place in enumerate(positions))},
        concat({", ".join(columns)}) AS whole_row
        FROM read_csv({_path_in_sql(path)}, {_CSV}, {settings},
            columns = {{{", ".join(f"{column}: 'VARCHAR'" for column in columns)}}})"""


def _text_in_sql(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _path_in_sql(path: Path) -> str:
    """DuckDB takes every path for a glob, so the signs of one are escaped."""
    return _text_in_sql(glob.escape(str(path.absolute())))
